"""The dense backend for a GPU engine: the host launches kernels, and reads back only scalars."""

from gpulife.backends.base import Backend
from gpulife.backends.dense.backend import DenseBackend
from gpulife.backends.dense.tile_counts import compute_wrapped_box
from gpulife.backends.grid import Occupancy
from gpulife.engines.base import (
    ACTIVE_PASS_COUNT,
    DeviceEngine,
    TileCounts,
    TileRuns,
    compute_tile_reach,
    list_all_runs,
)
from gpulife.geometry import Box, Viewport, ceil_div, compute_tile_range
from gpulife.raster import DeviceImage, Packed, ViewImage

MIN_TUNING_JOB_SECONDS = 60
"""Tuning compiles for several seconds, to gain some tens of percent."""

_FORECAST_GENERATIONS = 1 << 20
"""The present cost is extrapolated no further, because the universe may settle."""

_MIN_OCCUPANCY_FRACTION = 1 / 256
"""Counting every tile costs about as much as downloading this fraction of the grid."""


class _DeviceActiveTiles:
    """Implements `ActiveTiles`. Between two waits for the device, its tile count is an estimate."""

    def __init__(self, engine: DeviceEngine) -> None:
        self._engine, self._tiles = engine, engine.create_tile_set()
        self.tile_count = 0
        self._is_empty = True
        self._generations_since_sync = 0

    def prepare_kernels(self, include_passes: bool) -> None:
        """Do nothing: the engine prepares the kernels of its tile set."""

    def mark_box(self, box: Box) -> None:
        grid, reach = self._engine.grid, compute_tile_reach(self._engine.rule)
        columns = compute_tile_range(box.x, box.width, reach, grid.width)
        rows = compute_tile_range(box.y, box.height, reach, grid.height)
        self._tiles.mark_tiles(columns, rows, ACTIVE_PASS_COUNT)
        self.tile_count += (columns[1] - columns[0] + 1) * (rows[1] - rows[0])
        self._is_empty = False

    def unmark_rows(self, tile_rows: range, stepped_runs: TileRuns) -> None:
        columns = 0, self._engine.grid.word_count
        self._tiles.mark_tiles(columns, (tile_rows.start, tile_rows.stop), 0)

    def select_tiles(self) -> int | None:
        return self.tile_count or (0 if self._is_empty else None)

    def run_passes(self, depth: int, max_pass_count: int) -> int:
        interval = self._engine.min_sync_interval
        pass_count = min(max_pass_count, ceil_div(interval - self._generations_since_sync, depth))
        self._tiles.run_passes(depth, pass_count)
        self._generations_since_sync += depth * pass_count
        if self._generations_since_sync >= interval:
            self.tile_count, self._generations_since_sync = self._tiles.count_last_pass(), 0
            self._is_empty = not self.tile_count
        return pass_count

    def restart_tracking(self, pass_count: int) -> None:
        grid = self._engine.grid
        self._tiles.mark_tiles((0, grid.word_count), (0, grid.tile_row_count), pass_count)
        self.tile_count, self._is_empty, self._generations_since_sync = 0, False, 0
        self.run_passes(1, 1)

    def swap_buffers(self) -> None:
        self._engine.swap_buffers()

    def record_dense_step(self) -> None:
        """Do nothing: no counts are cached."""


class DeviceBackend(DenseBackend[DeviceEngine]):
    """Reductions read the whole grid, which takes half as long as one dense generation."""

    _untuned_seconds = 0.0

    def _create_active_tiles(self) -> _DeviceActiveTiles:
        return _DeviceActiveTiles(self.engine)

    def advance(self, max_generations: int, step_length: int) -> int:
        if self.engine.is_tuned:
            return super().advance(max_generations, step_length)
        seconds_per_generation = self._tune_if_worthwhile(max_generations, step_length)
        generations = super().advance(max_generations, step_length)
        self._untuned_seconds += min(generations, _FORECAST_GENERATIONS) * seconds_per_generation
        return generations

    def prepare_kernels(self, generations: int) -> None:
        self._tune_if_worthwhile(generations, generations)
        super().prepare_kernels(generations)

    def _tune_if_worthwhile(self, generations: int, step_length: int) -> float:
        """Tune if the past and the next `generations` repay it. Return the seconds a generation."""
        seconds = self.scheduler.estimate_generation_cost(step_length) / self.engine.update_rate
        job_seconds = self._untuned_seconds + min(generations, _FORECAST_GENERATIONS) * seconds
        if not self.engine.is_tuned and job_seconds > MIN_TUNING_JOB_SECONDS:
            self.engine.tune_kernels()
            self._untuned_seconds = 0
        return seconds

    def count_population(self) -> int:
        return self.engine.count_population()

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        if not across_seam:
            return self.engine.compute_bounding_box()
        return compute_wrapped_box(self.grid, *self.read_projections())

    def read_projections(self) -> tuple[Packed, Packed]:
        return self.engine.read_projections()

    def compute_digest_sums(self) -> tuple[int, int]:
        return self.engine.compute_digest_sums(None, self._first_row)

    def compute_row_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        return self.engine.compute_digest_sums(list_all_runs(self.grid)[tile_rows], self._first_row)

    def count_tiles(self, tile_rows: range) -> TileCounts:
        runs = list_all_runs(self.grid)[tile_rows]
        return self.engine.count_tiles(runs).reshape(len(tile_rows), -1)

    def get_occupancy(self, box: Box) -> Occupancy | None:
        grid = self.grid
        if box.width * box.height < _MIN_OCCUPANCY_FRACTION * grid.width * grid.height:
            return None
        counts = self.count_tiles(range(grid.tile_row_count))
        return Occupancy(counts.any(axis=1), counts)

    def render_view(self, viewport: Viewport) -> ViewImage:
        return self.engine.render_view(viewport)

    def render_device_view(self, viewport: Viewport) -> DeviceImage | None:
        return self.engine.render_device_view(viewport)

    def fill_unwrapped_box(self, box: Box, density: float, seed: int) -> None:
        self._record_edit(box)
        self.engine.fill_box(box, density, seed, self._first_row)

    def erase_box(self, box: Box) -> None:
        self.fill_box(box, 0, 0)

    def find_peer_engine(self, backend: Backend) -> DeviceEngine | None:
        """Return the engine of `backend` if `copy_rows` can read it."""
        backend = backend.delegate
        if isinstance(backend, DeviceBackend) and type(backend.engine) is type(self.engine):
            return backend.engine
        return None

    def copy_from(self, source: Backend) -> None:
        if engine := self.find_peer_engine(source):
            self.scheduler.activate_all()
            self.engine.copy_rows(engine, 0, 0, self.grid.height)
        else:
            super().copy_from(source)
