"""Steps a surface whose edges are shifted or twisted: as a torus, and then corrects its border.

    beyond the edge   | depth |      A patch is a copy of the tiling around a segment of an edge.
    ------------------+-------+      After depth / radius generations its middle third is still
    border            | depth |      exact, and replaces the cells that the torus computed wrongly.
                      | depth |

The patches of two opposite edges lie side by side in one small grid. Under a rule that lacks the
symmetry of a twist, the cells beyond the edge evolve differently, so a batch is one generation.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.auto.backend import AutoBackend
from gpulife.backends.grid import GridBackend
from gpulife.backends.stamping import merge_cells
from gpulife.edges import EdgeJoin, Subregion
from gpulife.errors import KernelError, SizeError
from gpulife.geometry import TILE_SIZE, WORD_BITS, Box, Grid, ceil_div, count_words
from gpulife.pattern.transforms import orient_cells
from gpulife.raster import Packed
from gpulife.rules.symmetry import has_symmetry

_DEPTH_DIVISOR = 256
"""Deeper patches need fewer transfers, but add six parts in this many to the work."""
_SEGMENT_LENGTH = 1024
_MAX_SPARSE_FRACTION = 1 / 4
"""With more of its cells active, or of its segments occupied, a grid's edges are patched whole."""
_MAX_PATCH_BACKEND_COUNT = 16


class _Border(NamedTuple):
    """The cells within the depth of a segment of an edge."""

    box: Box
    subregions: list[Subregion]
    """The tiling within the depth of `box`."""


class _Segments(NamedTuple):
    borders: list[_Border]
    tile_indices: tuple[NDArray[np.int64], NDArray[np.int64]]
    """The rows and columns of the tiles that each border depends on, here or on the torus."""
    starts: NDArray[np.int64]
    """The first of each border's `tile_indices`."""


class _Patches(NamedTuple):
    cells: Packed
    grid: Grid
    borders: list[tuple[Box, int, int]]
    """Each border in the universe, with its x and y in `cells`."""


class SeamPatcher:
    def __init__(self, torus: GridBackend, join: EdgeJoin) -> None:
        self._torus, self._join = torus, join
        is_altered = join.alters_left_edge, join.alters_top_edge
        self._axes = [axis for axis in (0, 1) if is_altered[axis]]
        """0 stands for the left and right edges, and 1 for the top and bottom edges."""
        self._orientations = {join.get_orientation(0, 1), join.get_orientation(1, 0)}
        self._patch_backends: dict[tuple[str, Grid], GridBackend] = {}
        self._batch_limits: deque[int] = deque(maxlen=2)
        """From the last batches: the torus may end one early, which wastes the patches' depth."""

    def prepare_kernels(self, generations: int) -> None:
        self._torus.prepare_kernels(generations)
        if generations := min(generations, self._compute_max_batch()):
            for patches in self._read_all_patches(generations):
                self._step_patches(patches, generations)

    def advance(self, max_generations: int, step_length: int) -> int:
        """Do `Backend.advance` on the surface whose cells the torus holds."""
        torus, max_batch = self._torus, self._compute_max_batch()
        batch_length = min(max_generations, max_batch)
        all_patches = self._read_all_patches(batch_length)
        if not all_patches and torus.is_settled:
            # The cells have period 1 or 2, and none is near enough to an edge to cross it.
            return torus.advance(max_generations, step_length)
        generations = torus.advance(batch_length, min(step_length, max_batch))
        self._batch_limits.append(generations if generations < batch_length else 2 * max_batch)
        for patches in all_patches if generations else ():
            cells = self._step_patches(patches, generations)
            for box, x, y in patches.borders:
                torus.stamp_unwrapped_box(box, cells[:, y:], x, "replace")
        return generations

    def _compute_max_batch(self) -> int:
        torus, rule = self._torus, self._torus.rule
        if not all(has_symmetry(rule, orientation) for orientation in self._orientations):
            return 1
        side = max(torus.grid.width, torus.grid.height)
        generations = (torus.active_cell_count or 0) // (side * _DEPTH_DIVISOR * rule.radius)
        generations = min(generations, max(self._batch_limits, default=generations))
        return max(torus.pass_depth, 1 << generations.bit_length() >> 1)

    def _read_all_patches(self, generations: int) -> list[_Patches]:
        # Few distinct depths need few engines.
        depth = self._torus.rule.radius << (generations - 1).bit_length()
        return [
            self._read_patches(borders, axis, depth)
            for axis in self._axes
            if (borders := self._select_borders(axis, depth))
        ]

    def _select_borders(self, axis: int, depth: int) -> list[_Border]:
        """Return equal boxes that cover all cells within `depth` of the edges that can change."""
        torus, grid = self._torus, self._torus.grid
        area, box = grid.width * grid.height, Box(0, 0, grid.width, grid.height)
        is_sparse = (torus.active_cell_count or 0) <= _MAX_SPARSE_FRACTION * area
        if is_sparse and not torus.rule.fills_empty_space and (tiles := torus.get_occupancy(box)):
            borders, indices, starts = _plan_segments(grid, self._join, axis, depth)
            is_occupied = np.logical_or.reduceat(tiles.tiles[indices] != 0, starts)
            if np.count_nonzero(is_occupied) <= _MAX_SPARSE_FRACTION * len(borders):
                return [borders[index] for index in np.flatnonzero(is_occupied)]
        return _plan_borders(grid, self._join, axis, depth, max(grid.width, grid.height))

    def _read_patches(self, borders: Sequence[_Border], axis: int, depth: int) -> _Patches:
        _, _, width, height = borders[0].box.align_outwards(1, depth)
        slot_count, plane_count = 1 << (len(borders) - 1).bit_length(), self._torus.grid.plane_count
        x_stride, y_stride = (0, height) if axis else (width, 0)
        grid = Grid(slot_count * x_stride or width, slot_count * y_stride or height, plane_count)
        cells = np.zeros((plane_count, grid.height, count_words(grid.width)), np.uint64)
        positions = []
        for index, (box, subregions) in enumerate(borders):
            x, y = depth + index * x_stride, depth + index * y_stride
            read_subregions(self._torus, subregions, cells, x - box.x, y - box.y)
            positions.append((box, x, y))
        return _Patches(cells, grid, positions)

    def _step_patches(self, patches: _Patches, generations: int) -> Packed:
        try:
            return self._step_on_engine(self._torus.engine_name, patches, generations)
        except (KernelError, SizeError):
            # The torus has already advanced, so this batch must be completed.
            return self._step_on_engine("cpu", patches, generations)

    def _step_on_engine(self, engine: str, patches: _Patches, generations: int) -> Packed:
        torus, grid, backends = self._torus, patches.grid, self._patch_backends
        if not (backend := backends.pop((engine, grid), None)):
            config = torus.config._replace(
                backend="auto", engine=engine, skip_settled=False, memory_limit=None
            )
            backend = AutoBackend.create(config, grid, torus.rule)
        backends[engine, grid] = backend
        if len(backends) > _MAX_PATCH_BACKEND_COUNT:
            del backends[next(iter(backends))]
        if backend.rule != torus.rule:
            backend.set_rule(torus.rule)
        backend.write_words(0, 0, patches.cells)
        while generations:
            generations -= backend.advance(generations, generations)
        return backend.view_words(0, grid.height, 0, grid.word_count)


def read_subregions(
    torus: GridBackend, subregions: Iterable[Subregion], cells: Packed, dx: int, dy: int
) -> None:
    """Write each of `subregions` to `cells`, at its target translated by (dx, dy)."""
    for target, source, orientation in subregions:
        first_word, column = divmod(source.x, WORD_BITS)
        word_count = count_words(column + source.width)
        # Orienting whole words leaves all shifting to the one pass of `merge_cells`.
        words = torus.view_words(source.y, source.height, first_word, word_count)
        words = orient_cells(words, word_count * WORD_BITS, orientation)
        if orientation.flips_x:
            column = word_count * WORD_BITS - column - source.width
        if orientation.transposes:
            words, column = words[:, column:], 0
        merge_cells(cells, target.translate(dx, dy), words, column, "or")


@lru_cache(maxsize=64)
def _plan_borders(grid: Grid, join: EdgeJoin, axis: int, depth: int, length: int) -> list[_Border]:
    """Return the borders of two opposite edges, in segments of `length` that may overlap."""
    across, along = (grid.height, grid.width) if axis else (grid.width, grid.height)
    thickness, length = min(depth, across), min(length, along)
    starts = [min(start, along - length) for start in range(0, along, length)]
    boxes = [
        Box(start, edge, length, thickness) if axis else Box(edge, start, thickness, length)
        for edge in sorted({0, across - thickness})
        for start in starts
    ]
    return [
        _Border(box, list(join.split_box(box.align_outwards(1, depth), grid.width, grid.height)))
        for box in boxes
    ]


@lru_cache(maxsize=64)
def _plan_segments(grid: Grid, join: EdgeJoin, axis: int, depth: int) -> _Segments:
    borders = _plan_borders(grid, join, axis, depth, _SEGMENT_LENGTH)
    torus_borders = _plan_borders(grid, EdgeJoin(), axis, depth, _SEGMENT_LENGTH)
    tiles = [
        np.hstack([_list_tiles(box) for _, box, _ in border.subregions + torus_border.subregions])
        for border, torus_border in zip(borders, torus_borders, strict=True)
    ]
    rows, columns = np.hstack(tiles)
    return _Segments(borders, (rows, columns), np.cumsum([0, *(t.shape[1] for t in tiles[:-1])]))


def _list_tiles(box: Box) -> NDArray[np.int64]:
    """Return the row and, below it, the column of each tile that `box` overlaps."""
    rows, columns = (
        slice(start // TILE_SIZE, ceil_div(start + length, TILE_SIZE))
        for start, length in ((box.y, box.height), (box.x, box.width))
    )
    return np.mgrid[rows, columns].reshape(2, -1)
