"""A multiset of tiles, whose operations scale with the marked tiles and not with the grid area."""

from typing import Any

import numpy as np
from numba import int64

from gpulife.engines.base import QUADRANT_SIZE, QuadrantMasks, TileRuns
from gpulife.engines.jit import kernel, kernel_helper
from gpulife.geometry import TILE_SIZE, Box, Grid, compute_tile_range

kernel_helper(compute_tile_range)


class TileSet:
    """Marking a tile sets its `count`: the number of calls of `pop_runs` that will return it."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._counts = np.zeros((grid.tile_row_count, grid.word_count), np.uint8)
        # For each tile row, the columns [start, stop) outside which every count is 0.
        self._spans = np.zeros((grid.tile_row_count, 2), np.int64)
        self._runs = np.empty((0, 3), np.int64)

    def mark_box(self, box: Box, margin: int = 0, count: int = 1) -> None:
        """Mark the tiles within `margin` cells of `box`, which lies within the grid."""
        grid = self._grid
        _mark_box(self._counts, self._spans, grid.width, grid.height, *box, margin, count)

    def mark_runs(self, runs: TileRuns, count: int = 1) -> None:
        _mark_runs(self._counts, self._spans, runs, count)

    def mark_neighbours(
        self, runs: TileRuns, quadrants: QuadrantMasks, margin: int, count: int
    ) -> None:
        """Mark the tiles within `margin` cells of the `quadrants` of the tiles of `runs`."""
        grid = self._grid
        _mark_neighbours(
            self._counts, self._spans, grid.width, grid.height, runs, quadrants, margin, count
        )

    def pop_runs(self) -> tuple[TileRuns, int]:
        """Return the marked tiles as zero or more runs, and their number. Decrement their counts.

        The runs are valid until the next call.
        """
        run_count, tile_count = _pop_runs(self._counts, self._spans, self._runs)
        if run_count > len(self._runs):
            self._runs = np.empty((run_count + run_count // 4, 3), np.int64)
            return self.pop_runs()
        return self._runs[:run_count], tile_count


@kernel_helper
def _mark_run(counts: Any, spans: Any, row: int, start: int, stop: int, count: int) -> None:
    for column in range(start, stop):
        counts[row, column] = count
    spans[row, 0] = min(start, spans[row, 0]) if spans[row, 1] else start
    spans[row, 1] = max(stop, spans[row, 1])


@kernel
def _mark_runs(counts: Any, spans: Any, runs: Any, count: int) -> None:
    for index in range(len(runs)):
        start = runs[index, 1]
        _mark_run(counts, spans, runs[index, 0], start, start + runs[index, 2], count)


@kernel
def _mark_box(
    counts: Any,
    spans: Any,
    grid_width: int,
    grid_height: int,
    x: int,
    y: int,
    width: int,
    height: int,
    margin: int,
    count: int,
) -> None:
    row_count, column_count = counts.shape
    left, right = compute_tile_range(x, width, margin, grid_width)
    top, bottom = compute_tile_range(y, height, margin, grid_height)
    for unwrapped_row in range(top, bottom):
        row = unwrapped_row if 0 <= unwrapped_row < row_count else unwrapped_row % row_count
        _mark_run(counts, spans, row, max(left, 0), min(right, column_count), count)
        if left < 0:
            _mark_run(counts, spans, row, left + column_count, column_count, count)
        if right > column_count:
            _mark_run(counts, spans, row, int64(0), right - column_count, count)


@kernel
def _mark_neighbours(
    counts: Any,
    spans: Any,
    width: int,
    height: int,
    runs: Any,
    quadrants: Any,
    margin: int,
    count: int,
) -> None:
    tile_index = 0
    side = int64(QUADRANT_SIZE)
    for run_index in range(len(runs)):
        for column in range(runs[run_index, 1], runs[run_index, 1] + runs[run_index, 2]):
            for quadrant_row in range(2):
                row_mask = quadrants[tile_index] >> 2 * quadrant_row & 3
                if row_mask:
                    x = column * TILE_SIZE + (side if row_mask == 2 else 0)
                    y = runs[run_index, 0] * TILE_SIZE + quadrant_row * side
                    box_width = TILE_SIZE if row_mask == 3 else side
                    _mark_box(counts, spans, width, height, x, y, box_width, side, margin, count)
            tile_index += 1


@kernel
def _pop_runs(counts: Any, spans: Any, runs: Any) -> tuple[int, int]:
    """Return the run and tile counts. If `runs` may be too short, return only a length for it."""
    max_run_count = run_count = tile_count = 0
    for row in range(len(spans)):
        # In the worst case, every second tile of a span is marked.
        max_run_count += spans[row, 1] - spans[row, 0] + 1 >> 1
    if max_run_count > len(runs):
        return max_run_count, 0
    for row in range(len(spans) if max_run_count else 0):
        start, stop = spans[row, 0], spans[row, 1]
        if not stop:
            continue
        spans[row, 0] = spans[row, 1] = 0
        is_in_run = False
        for column in range(start, stop):
            if not counts[row, column]:
                is_in_run = False
                continue
            if not is_in_run:
                runs[run_count, 0], runs[run_count, 1], runs[run_count, 2] = row, column, 0
                run_count += 1
                is_in_run = True
            runs[run_count - 1, 2] += 1
            tile_count += 1
            counts[row, column] -= 1
            if counts[row, column]:
                if not spans[row, 1]:
                    spans[row, 0] = column
                spans[row, 1] = column + 1
    return run_count, tile_count
