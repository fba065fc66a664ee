"""A small universe that holds the visible cells of a large one, and a margin.

+--------------------------+    Cells outside the copy are unknown, and their effect travels
| invalid: age x radius    |    one radius per generation. An edge that is also the universe's
|   +------------------+   |    border, or an axis that spans a whole torus, stays exact.
|   |    +--------+    |   |
|   |    |viewport|    |   |
"""

from dataclasses import replace
from typing import NamedTuple

from gpulife.errors import GpulifeError
from gpulife.geometry import TILE_SIZE, Box, Viewport, round_up
from gpulife.history import Action, Fill, Stamp, Step, Stroke, Toggle
from gpulife.imaging.tiling import Tiling
from gpulife.raster import ViewImage
from gpulife.universe import Universe
from gpulife.viewer.simulation.frame_state import RenderedView

MARGIN = 1280
"""Cells on each side of the viewport. It allows panning throughout the engine's longest pass."""
MAX_COPY_AREA = 1 << 26
"""In cells, at radius 1. One thread steps this many in about a millisecond."""


class _AxisRange(NamedTuple):
    """The copied cells along one axis."""

    start: int
    length: int
    period: int | None
    is_start_exact: bool
    is_end_exact: bool

    @classmethod
    def create(cls, start: int, length: int, size: int | None, wraps: bool) -> "_AxisRange":
        """Add the margin to a range of cells. `size` is None on an infinite axis."""
        start, length = start - MARGIN, round_up(length + 2 * MARGIN, TILE_SIZE)
        if size is None:
            return cls(start, length, None, False, False)
        if not wraps:
            start, stop = max(0, start), min(size, start + length)
            return cls(start, stop - start, None, start == 0, stop == size)
        if length >= size:
            return cls(0, size, size, True, True)
        return cls(start % size, length, size, False, False)

    def find_offset(self, start: int, length: int, inset: int) -> int | None:
        """Return the offset of a range in the copy, or None within `inset` of an inexact edge."""
        offset = (start - self.start) % self.period if self.period else start - self.start
        is_inside = (self.is_start_exact or offset >= inset) and (
            self.is_end_exact or offset + length + inset <= self.length
        )
        return offset if is_inside else None

    def find_block_offset(self, first: int, count: int, shift: int, inset: int) -> int | None:
        """Like `find_offset`, in blocks. Return None also if the copy's blocks are not aligned."""
        block_size, period = 1 << shift, self.period
        has_partial_block = period and self.start + self.length > period and period % block_size
        if has_partial_block or self.start % block_size:
            return None
        offset = self.find_offset(first << shift, count << shift, inset)
        return offset and offset >> shift


class RegionCopy:
    def __init__(self, source: Universe, x: _AxisRange, y: _AxisRange) -> None:
        self._x, self._y, self._start_generation = x, y, source.generation
        # One thread, because the engine occupies the pool for a whole pass.
        self._universe = universe = Universe(
            x.length,
            y.length,
            source.rule,
            "cpu",
            threads=1,
            wraps=bool(x.period or y.period),
            skip_settled=False,
        )
        universe.generation = source.generation
        universe.stamp(source.get_region((x.start, y.start, x.length, y.length)), 0, 0)
        # Compile now, so that the window's thread never does.
        universe.prepare()
        universe.render_view(Viewport(0, 0, 1, 1, 0))

    @classmethod
    def try_create(cls, source: Universe, viewport: Viewport) -> "RegionCopy | None":
        """Return a copy that covers `viewport`, or None if it would be too large or inexact."""
        left, top, column_count, row_count, shift = viewport
        tiling = Tiling.from_topology(source.topology)
        # The copy must lie between seams that are not a torus's, as the last check ensures.
        width, height, wraps, _ = Tiling() if tiling.is_joined else tiling
        x = _AxisRange.create(left << shift, column_count << shift, width, wraps)
        y = _AxisRange.create(top << shift, row_count << shift, height, wraps)
        if x.length * y.length * source.rule.radius > MAX_COPY_AREA or not _locate_viewport(
            x, y, viewport, 0
        ):
            return None
        # Under B0, an infinite universe's cells are relative to a background that a grid lacks.
        if source.rule.fills_empty_space and not (tiling.width and tiling.height):
            return None
        left, top, *lengths = tiling.bounds
        for axis, start, length in zip((x, y), (left, top), lengths, strict=True):
            if not (axis.period or start <= axis.start <= start + length - axis.length):
                return None
        return cls(source, x, y)

    def _compute_inset(self, generations: int = 0) -> int:
        """Return the depth of the invalid cells after `generations` more."""
        age = self._universe.generation - self._start_generation
        return (age + generations) * self._universe.rule.radius

    def covers_viewport(self, viewport: Viewport, generations: int = 0) -> bool:
        """Return whether `viewport` stays exact for `generations` more."""
        return bool(_locate_viewport(self._x, self._y, viewport, self._compute_inset(generations)))

    def render_view(self, viewport: Viewport) -> RenderedView[ViewImage] | None:
        """Return the view, or None if `viewport` is not covered."""
        universe, local = (
            self._universe,
            _locate_viewport(self._x, self._y, viewport, self._compute_inset()),
        )
        return local and RenderedView(viewport, universe.render_view(local), universe.generation)

    def try_apply(self, action: Action) -> bool:
        """Apply `action`, or return False and change nothing if only the engine can."""
        try:
            if local_action := self._translate_action(action):
                local_action.apply_to(self._universe)
        except GpulifeError:
            return False
        return local_action is not None

    def _translate_action(self, action: Action) -> Step | Toggle | Stamp | Stroke | Fill | None:
        match action:
            case Step():
                return action
            case Toggle(x, y) if offset := self._find_offset(Box(x, y, 1, 1)):
                return Toggle(*offset)
            case Stamp(pattern, x, y):
                offset = self._find_offset(Box(x, y, pattern.width, pattern.height))
                return offset and replace(action, x=offset[0], y=offset[1])
            case Stroke(points):
                xs, ys = zip(*points, strict=True)
                box = Box(min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)
                if offset := self._find_offset(box):
                    dx, dy = offset[0] - box.x, offset[1] - box.y
                    return replace(action, points=[(x + dx, y + dy) for x, y in points])
            # A soup depends on the absolute position of its cells.
            case Fill(box, 0) if offset := self._find_offset(Box(*box)):
                return replace(action, box=(*offset, box[2], box[3]))
        return None

    def _find_offset(self, box: Box) -> tuple[int, int] | None:
        x, y = self._x.find_offset(box.x, box.width, 0), self._y.find_offset(box.y, box.height, 0)
        return None if x is None or y is None else (x, y)


def _locate_viewport(
    x: _AxisRange, y: _AxisRange, viewport: Viewport, inset: int
) -> Viewport | None:
    """Return `viewport` in the coordinates of the copy, or None if it is not covered."""
    left, top, column_count, row_count, shift = viewport
    column = x.find_block_offset(left, column_count, shift, inset)
    row = y.find_block_offset(top, row_count, shift, inset)
    return None if column is None or row is None else viewport._replace(left=column, top=row)
