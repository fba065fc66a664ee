"""The dense backend for an engine in host memory, which caches the population of each tile."""

import numpy as np

from gpulife.backends.base import StampMode
from gpulife.backends.dense.backend import DenseBackend
from gpulife.backends.dense.tile_counts import TileCountCache
from gpulife.backends.dense.tile_set import TileSet
from gpulife.backends.grid import Occupancy, Region
from gpulife.backends.stamping import merge_cells
from gpulife.engines.base import (
    ACTIVE_PASS_COUNT,
    TileCounts,
    TileRuns,
    compute_tile_reach,
    list_all_runs,
)
from gpulife.engines.host import HostEngine
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, WORD_BITS, Box, Viewport, ceil_div, count_words
from gpulife.raster import Packed, ViewImage


class _HostActiveTiles:
    """Implements `ActiveTiles`, one pass at a time."""

    def __init__(self, engine: HostEngine, count_cache: TileCountCache) -> None:
        self._engine, self._count_cache = engine, count_cache
        self._tiles = TileSet(engine.grid)
        self._runs: TileRuns = np.zeros((0, 3), np.int64)
        self.tile_count = 0

    def prepare_kernels(self, include_passes: bool) -> None:
        tiles, no_runs = TileSet(self._engine.grid), np.zeros((0, 3), np.int64)
        if include_passes:
            tiles.mark_runs(no_runs)
            tiles.mark_neighbours(no_runs, np.zeros(0, np.uint8), 0, ACTIVE_PASS_COUNT)
        tiles.pop_runs()

    def mark_box(self, box: Box) -> None:
        self._tiles.mark_box(box, compute_tile_reach(self._engine.rule), ACTIVE_PASS_COUNT)
        self.tile_count += (count_words(box.width) + 1) * ceil_div(box.height, TILE_SIZE)

    def unmark_rows(self, tile_rows: range, stepped_runs: TileRuns) -> None:
        self._count_cache.invalidate_back_runs(stepped_runs)
        self._tiles.mark_runs(list_all_runs(self._engine.grid)[tile_rows], 0)

    def select_tiles(self) -> int:
        self._runs, tile_count = self._tiles.pop_runs()
        self.tile_count = tile_count + len(self._runs)
        return self.tile_count

    def run_passes(self, depth: int, max_pass_count: int) -> int:
        changed_quadrants = self._engine.step_tiles(depth, self._runs)
        self._count_cache.invalidate_back_runs(self._runs)
        self.swap_buffers()
        if depth == 1 and self._engine.rule.radius == 1:
            # The buffers now hold consecutive generations, so no tile needs the extra pass.
            self._tiles.mark_runs(self._runs, 0)
        reach = compute_tile_reach(self._engine.rule)
        self._tiles.mark_neighbours(self._runs, changed_quadrants, reach, ACTIVE_PASS_COUNT)
        return 1

    def restart_tracking(self, pass_count: int) -> None:
        self._tiles, self._runs = TileSet(self._engine.grid), list_all_runs(self._engine.grid)
        self._tiles.mark_runs(self._runs, pass_count - 1)
        self.run_passes(1, 1)

    def swap_buffers(self) -> None:
        self._engine.swap_buffers()
        self._count_cache.swap_buffers()

    def record_dense_step(self) -> None:
        self._count_cache.invalidate_all()


class HostBackend(DenseBackend[HostEngine]):
    def _create_active_tiles(self) -> _HostActiveTiles:
        self._count_cache = TileCountCache(self.engine)
        return _HostActiveTiles(self.engine, self._count_cache)

    def _record_edit(self, box: Box) -> None:
        super()._record_edit(box)
        self._count_cache.invalidate_box(box)

    def prepare_kernels(self, generations: int) -> None:
        self.engine.expect_updates(self.scheduler.active_cell_count * generations)
        super().prepare_kernels(generations)

    def view_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        return self.engine.front_buffer[:, top : top + row_count, first_word:][:, :, :word_count]

    def stamp_unwrapped_box(self, box: Box, source: Packed, column: int, mode: StampMode) -> None:
        self._record_edit(box)
        merge_cells(self.engine.front_buffer, box, source, column, mode)

    def count_population(self) -> int:
        return self._count_cache.count_population()

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        return self._count_cache.compute_bounding_box(across_seam)

    def compute_digest_sums(self) -> tuple[int, int]:
        return self.compute_row_digest_sums(range(self.grid.tile_row_count))

    def compute_row_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        runs = self._count_cache.find_occupied_runs()
        runs = runs[slice(*np.searchsorted(runs[:, 0], (tile_rows.start, tile_rows.stop)))]
        return self.engine.compute_digest_sums(runs, self._first_row) if len(runs) else (0, 0)

    def count_tiles(self, tile_rows: range) -> TileCounts:
        return self._count_cache.get_counts()[tile_rows.start : tile_rows.stop]

    def read_projections(self) -> tuple[Packed, Packed]:
        grid = self.grid
        column_mask = np.zeros(grid.word_count, np.uint64)
        row_mask = np.zeros(grid.tile_row_count, np.uint64)
        for x, y, cells in Region(self, Box(0, 0, grid.width, grid.height)).iter_blocks():
            column_mask[x // WORD_BITS :][: cells.shape[2]] |= np.bitwise_or.reduce(cells, (0, 1))
            rows = np.flatnonzero(cells.any(axis=(0, 2))).astype(np.uint64)
            row_mask[y // TILE_SIZE] |= np.bitwise_or.reduce(1 << rows)
        return column_mask, row_mask

    def get_occupancy(self, box: Box) -> Occupancy | None:
        return self._count_cache.get_occupancy()

    def render_view(self, viewport: Viewport) -> ViewImage:
        if viewport.shift >= TILE_SHIFT:
            return self._count_cache.render_view(viewport)
        occupancy = self._count_cache.get_occupancy()
        return self.engine.render_view(viewport, occupancy.tiles if occupancy else None)
