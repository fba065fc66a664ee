"""The camera of a video: it fits a box or follows a pattern, and can zoom out from single cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from gpulife.geometry import Box, Viewport, count_blocks
from gpulife.imaging.tiling import Tiling
from gpulife.imaging.views import View
from gpulife.rules import Rule, Surface, Topology

MIN_VISIBLE_CELLS, ZOOM_START_CELLS = 30, 45
"""The cells along the frame's shorter side: at the closest fit, and where a zoom starts."""
_ZOOM_RANGE = 0.05, 0.9
"""The fractions of the zoom's frames at which the camera starts and stops moving."""
_MARGIN, _MIN_MARGIN = 0.1, 0.03
"""The target and the minimum gap around a followed pattern, as fractions of its side."""
_FOLLOW_RATE = 0.15
"""The fraction of the distance to its target that an edge of the view covers in a frame."""
_FOCUS_SEARCH_BLOCKS = 64


class ViewSource(Protocol):
    """The part of `Universe` that a video reads."""

    @property
    def generation(self) -> int: ...

    @property
    def rule(self) -> Rule: ...

    @property
    def surface(self) -> Surface | None: ...

    @property
    def topology(self) -> Topology: ...

    def bounding_box(self) -> Box | None: ...

    def render_view(self, viewport: Viewport) -> View: ...


class CameraPose(NamedTuple):
    centre: tuple[Fraction, ...]
    """(x, y) in cells. A float has too little precision for the infinite plane."""
    scale: float
    """Pixels per cell."""


@dataclass
class VideoCamera:
    """The fields are JSON values, which a checkpoint stores."""

    focus: Sequence[int]
    """The cell at which a zoom starts."""
    zoom_frame_count: int
    frame_index: int = 0
    extent: Sequence[int] | None = None
    """The box that has contained the pattern in every frame."""
    edges: Sequence[float] | None = None
    """(left, top, right, bottom) of the cells to fit, relative to `focus`."""

    @classmethod
    def create(cls, universe: ViewSource, box: Box | None, zoom_frame_count: int) -> "VideoCamera":
        """If `box` is None, the camera follows the pattern. `zoom_frame_count` 0 is no zoom."""
        initial_box = box or universe.bounding_box() or Box(0, 0, 1, 1)
        return cls(_find_focus(universe, initial_box), zoom_frame_count)

    def advance_frame(
        self, universe: ViewSource, box: Box | None, frame_size: Sequence[int]
    ) -> CameraPose:
        """Return the pose of the next frame."""
        edges = self._compute_edges(box) if box else self._follow_pattern(universe)
        offset = (edges[:2] + edges[2:]) / 2
        cells_per_pixel = max(
            *(edges[2:] - edges[:2]) / frame_size, MIN_VISIBLE_CELLS / min(frame_size)
        )
        initial_cells_per_pixel = ZOOM_START_CELLS / min(frame_size)
        if self.frame_index < self.zoom_frame_count and cells_per_pixel > initial_cells_per_pixel:
            position = np.interp(self.frame_index / self.zoom_frame_count, _ZOOM_RANGE, (0, 1))
            ratio = cells_per_pixel / initial_cells_per_pixel
            factor = ratio ** (position**2 * (3 - 2 * position))
            # Panning in proportion to the view's width keeps the focus in the frame.
            offset *= (factor - 1) / (ratio - 1)
            cells_per_pixel = initial_cells_per_pixel * factor
        self.frame_index += 1
        centre = tuple(self.focus[axis] + Fraction(offset[axis]) for axis in (0, 1))
        return CameraPose(centre, float(1 / cells_per_pixel))

    def _compute_edges(self, box: Box) -> np.ndarray:
        x, y = box.x - self.focus[0], box.y - self.focus[1]
        return np.array([x, y, x + box.width, y + box.height], float)

    def _follow_pattern(self, universe: ViewSource) -> np.ndarray:
        extent = Box(*self.extent) if self.extent else Box(self.focus[0], self.focus[1], 1, 1)
        self.extent = extent = extent.include_box(universe.bounding_box() or extent)
        outwards = np.array([-1, -1, 1, 1])
        sides = outwards * np.tile(np.array(extent[2:], float), 2)
        edges, required = (
            self._compute_edges(extent) + margin * sides for margin in (_MARGIN, _MIN_MARGIN)
        )
        if self.edges:
            edges += (1 - _FOLLOW_RATE) * (self.edges - edges)
        edges = outwards * np.maximum(outwards * edges, outwards * required)
        self.edges = edges.tolist()
        return np.asarray(edges)


def render_unwrapped_view(universe: ViewSource, viewport: Viewport) -> View:
    """Return `render_view` of a `viewport` whose indices and counts may exceed the grid's."""
    tiling = Tiling.from_topology(universe.topology)
    if not (universe.surface or tiling.wraps):
        return universe.render_view(viewport)
    grid, shift = tiling.covering_grid, viewport.shift
    x_period, y_period = count_blocks(grid.width, shift), count_blocks(grid.height, shift)
    left = viewport.left % x_period if tiling.width else viewport.left
    top = viewport.top % y_period if tiling.height else viewport.top
    counts = min(viewport.column_count, x_period), min(viewport.row_count, y_period)
    period = Viewport(left, top, *counts, shift)
    is_composed = tiling.is_composed(period)
    view = (
        tiling.compose_view(period, universe.render_view)
        if is_composed
        else universe.render_view(period)
    )
    padding = (0, viewport.row_count - counts[1]), (0, viewport.column_count - counts[0])
    return np.pad(view, padding, "wrap")


def _find_focus(universe: ViewSource, box: Box) -> tuple[int, int]:
    """Return a live cell near the centre of `box`, or else the centre."""
    centre = box.x + box.width // 2, box.y + box.height // 2
    while True:
        shift = (max(box.width, box.height) // _FOCUS_SEARCH_BLOCKS).bit_length()
        viewport = Viewport(*box, 0).coarsen(shift)
        rows, columns = np.nonzero(render_unwrapped_view(universe, viewport))
        if not len(rows):
            return centre
        left, top = viewport.left, viewport.top
        dx, dy = (centre[0] >> shift) - left, (centre[1] >> shift) - top
        index = np.hypot(columns - float(dx), rows - float(dy)).argmin()
        x, y = left + int(columns[index]) << shift, top + int(rows[index]) << shift
        if not shift:
            return x, y
        box = Box(x, y, 1 << shift, 1 << shift)
