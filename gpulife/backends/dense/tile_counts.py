"""A cache of each tile's population. Only tiles whose cells may have changed are recounted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.dense.tile_set import TileSet
from gpulife.backends.grid import Occupancy
from gpulife.engines.base import TileCounts, TileRuns, list_all_runs
from gpulife.engines.host import HostEngine
from gpulife.engines.jit import kernel
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, WORD_BITS, Box, Grid, Viewport, count_blocks
from gpulife.raster import Packed, ViewImage

MAX_SCANNED_TILES = 8
"""With more occupied tiles on an axis, only the widest gap between tiles is read cell by cell."""

_Indices = NDArray[np.intp]


class _BufferCounts:
    """The cached counts for one of the engine's two buffers."""

    def __init__(self, grid: Grid) -> None:
        self.counts: TileCounts = np.zeros((grid.tile_row_count, grid.word_count), np.uint16)
        self.row_totals = np.zeros(grid.tile_row_count, np.int64)
        self.stale_tiles = TileSet(grid)
        self.is_all_stale = False


class TileCountCache:
    """Requires an empty engine, and a notification of every change to it."""

    def __init__(self, engine: HostEngine) -> None:
        self._engine = engine
        self._front, self._back = _BufferCounts(engine.grid), _BufferCounts(engine.grid)

    def invalidate_box(self, box: Box) -> None:
        self._front.stale_tiles.mark_box(box)

    def invalidate_all(self) -> None:
        self._front.is_all_stale = self._back.is_all_stale = True

    def invalidate_back_runs(self, runs: TileRuns) -> None:
        self._back.stale_tiles.mark_runs(runs)

    def swap_buffers(self) -> None:
        self._front, self._back = self._back, self._front

    def _refresh_counts(self) -> _BufferCounts:
        front = self._front
        runs, _ = front.stale_tiles.pop_runs()
        if front.is_all_stale:
            runs = list_all_runs(self._engine.grid)
        # If an interrupt arrives before the counts are stored, they must remain stale.
        front.is_all_stale = True
        if len(runs):
            _store_counts(front.counts, front.row_totals, runs, self._engine.count_tiles(runs))
        front.is_all_stale = False
        return front

    def get_occupancy(self) -> Occupancy | None:
        """Return the populations of tile rows and of tiles, or None if every tile is stale."""
        if self._front.is_all_stale:
            return None
        front = self._refresh_counts()
        return Occupancy(front.row_totals, front.counts)

    def get_counts(self) -> TileCounts:
        return self._refresh_counts().counts

    def count_population(self) -> int:
        return int(self._refresh_counts().row_totals.sum())

    def find_occupied_runs(self) -> TileRuns:
        """Return zero or more runs that cover every non-empty tile."""
        if self._front.is_all_stale:
            return list_all_runs(self._engine.grid)
        front = self._refresh_counts()
        rows = np.flatnonzero(front.row_totals)
        is_occupied = front.counts[rows] > 0
        starts = is_occupied.argmax(axis=1)
        stops = is_occupied.shape[1] - is_occupied[:, ::-1].argmax(axis=1)
        return np.stack([rows, starts, stops - starts], axis=1)

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        front, grid = self._refresh_counts(), self._engine.grid
        tile_rows = np.flatnonzero(front.row_totals)
        if not len(tile_rows):
            return None
        is_occupied = front.counts[tile_rows] > 0
        tile_columns = np.flatnonzero(is_occupied.any(axis=0))

        def find_occupied_xs(column: int) -> _Indices:
            rows = tile_rows[is_occupied[:, column]]
            word = np.bitwise_or.reduce(self._read_tiles(rows[0], rows[-1], column, column), None)
            return _list_set_bits(word, column)

        def find_occupied_ys(row: int) -> _Indices:
            cells = self._read_tiles(row, row, tile_columns[0], tile_columns[-1])
            return row * TILE_SIZE + np.flatnonzero(cells.any(axis=(0, 2)))

        x, width = _compute_extent(tile_columns, find_occupied_xs, grid.width, across_seam)
        y, height = _compute_extent(tile_rows, find_occupied_ys, grid.height, across_seam)
        return Box(x, y, width, height)

    def _read_tiles(self, top: int, bottom: int, left: int, right: int) -> Packed:
        """Return the cells of tile rows [top, bottom] and tile columns [left, right]."""
        rows = slice(top * TILE_SIZE, min((bottom + 1) * TILE_SIZE, self._engine.grid.height))
        return self._engine.front_buffer[:, rows, left : right + 1]

    def render_view(self, viewport: Viewport) -> ViewImage:
        """Return `Engine.render_view` from the cached counts. Requires shift >= TILE_SHIFT."""
        front = self._refresh_counts()
        image = np.zeros((viewport.row_count, viewport.column_count), np.uint8)
        left, top, shift = viewport.left, viewport.top, viewport.shift - TILE_SHIFT
        block_totals = np.empty(count_blocks(self._engine.grid.word_count, shift), np.int64)
        _render_counts(front.counts, front.row_totals, left, top, shift, block_totals, image)
        return image


def compute_wrapped_box(grid: Grid, column_mask: Packed, row_mask: Packed) -> Box | None:
    """Return the bounding box across the seam, from a bit for each occupied column and row."""
    if not column_mask.any():
        return None

    def compute_axis_extent(mask: Packed, axis_size: int) -> tuple[int, int]:
        return _compute_extent(
            np.flatnonzero(mask), lambda index: _list_set_bits(mask[index], index), axis_size, True
        )

    x, width = compute_axis_extent(column_mask, grid.width)
    y, height = compute_axis_extent(row_mask, grid.height)
    return Box(x, y, width, height)


def _list_set_bits(word: Any, word_index: int) -> _Indices:
    bits = word >> np.arange(WORD_BITS, dtype=np.uint64) & 1
    return word_index * WORD_BITS + np.flatnonzero(bits)


def _compute_extent(
    tiles: _Indices, find_coordinates: Callable[[Any], _Indices], axis_size: int, across_seam: bool
) -> tuple[int, int]:
    """Return (start, length) on one axis, from the indices of its occupied `tiles`."""
    first, last = find_coordinates(tiles[0])[0], find_coordinates(tiles[-1])[-1]
    if across_seam:
        if len(tiles) > MAX_SCANNED_TILES:
            gap_index = np.argmax(np.diff(tiles))
            tiles = tiles[gap_index : gap_index + 2]
        coordinates = np.concatenate([find_coordinates(tile) for tile in tiles])
        gaps = np.diff(coordinates, prepend=coordinates[0])
        if gaps.max() > first + axis_size - last:
            return int(coordinates[gaps.argmax()]), int(axis_size - gaps.max() + 1)
    return int(first), int(last - first + 1)


@kernel
def _store_counts(counts: Any, row_totals: Any, runs: Any, new_counts: Any) -> None:
    tile_index = 0
    for run_index in range(len(runs)):
        row, start = runs[run_index, 0], runs[run_index, 1]
        for column in range(start, start + runs[run_index, 2]):
            row_totals[row] += np.int64(new_counts[tile_index]) - np.int64(counts[row, column])
            counts[row, column] = new_counts[tile_index]
            tile_index += 1


@kernel
def _render_counts(
    counts: Any, row_totals: Any, left: int, top: int, shift: int, block_totals: Any, image: Any
) -> None:
    """Fill `image` with blocks of 2**shift tiles on a side. `block_totals` is a scratch row."""
    row_count, column_count = counts.shape
    area_shift = min(2 * (shift + TILE_SHIFT), 63)  # A longer shift of an int64 is undefined.
    for y in range(image.shape[0]):
        first_row = (top + y) % count_blocks(row_count, shift) << shift
        is_empty = True
        for row in range(first_row, min(row_count, first_row + (1 << shift))):
            if row_totals[row]:
                if is_empty:
                    block_totals[:] = 0
                is_empty = False
                for column in range(column_count):
                    block_totals[column >> shift] += counts[row, column]
        for x in range(0 if is_empty else image.shape[1]):
            block = left + x if left + x < len(block_totals) else left + x - len(block_totals)
            image[y, x] = count_blocks(255 * block_totals[block], area_shift)
