"""Partitions that live once in host memory, and pass through an engine to be stepped.

Between sweeps the host holds one whole generation, so everything but stepping is `HostBackend`'s.
"""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.factory import create_dense_backend
from gpulife.backends.dense.host import HostBackend
from gpulife.backends.partitioned.host_store import HostStore
from gpulife.backends.partitioned.partition import TESTED_GENERATIONS
from gpulife.backends.partitioned.stream_plan import MAX_CPU_HALO_HEIGHT, StreamPlan
from gpulife.backends.partitioned.sweep import Sweep, TileRowMask, Worker, get_tile_rows
from gpulife.backends.step_length import align_step_length
from gpulife.engines.base import DeviceEngine, Engine
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.engines.parallel import get_thread_count
from gpulife.errors import GpulifeError, KernelError
from gpulife.geometry import TILE_SIZE, Box, ceil_div
from gpulife.rules import Rule
from gpulife.system.progress import publish_progress
from gpulife.system.signals import DeferredInterrupt, is_stop_pending

PROGRESS_INTERVAL_SECONDS = 1.0
_TRANSFER_SECONDS_PER_CELL = 4e-11
"""Two crossings of the bus and two copies on the host, with a margin."""

_log = logging.getLogger("gpulife")


class StreamedBackend(HostBackend):
    """If its GPU fails, it finishes the sweep on the CPU, and later steps raise KernelError."""

    engine: HostStore

    def __init__(
        self, config: BackendConfig, plan: StreamPlan, rule: Rule, first_row: int = 0
    ) -> None:
        self.layout, self._window_grid = plan.layout, plan.window_grid
        super().__init__(config, HostStore(plan.layout.grid, rule, config.threads), first_row)
        self.engine_name = plan.worker_classes[0].name
        self._failure: KernelError | None = None
        self.workers = self._create_workers(plan.worker_classes)
        self._sweep_depth = self.layout.halo_height // rule.radius
        if isinstance(engine := self.workers[0].backend.engine, DeviceEngine):
            # A longer sweep would only delay Ctrl-C.
            depth = max(MAX_CPU_HALO_HEIGHT, engine.update_rate * _TRANSFER_SECONDS_PER_CELL)
            self._sweep_depth = min(self._sweep_depth, align_step_length(depth, TILE_SIZE))

    def _create_workers(self, engine_classes: list[type[Engine]]) -> list[Worker]:
        locks = {engine_class: threading.Lock() for engine_class in engine_classes}
        return [
            Worker(
                create_dense_backend(cls, self.config, self.rule, self._window_grid, 0), locks[cls]
            )
            for cls in engine_classes
        ]

    def adopt_cells(self, source: HostBackend) -> None:
        """Share the buffer of `source`, which must not be changed or stepped afterwards."""
        self.engine.front_buffer = source.engine.front_buffer
        self._record_edit(Box(0, 0, self.grid.width, self.grid.height))

    def _reset_tile_state(self) -> None:
        super()._reset_tile_state()
        self._is_changing: TileRowMask = np.full(
            self.grid.tile_row_count, not self.scheduler.is_settled
        )
        """False for a tile row that equals its state two generations later."""

    def _record_edit(self, box: Box) -> None:
        self._count_cache.invalidate_box(box)
        # An edit also changes the future of the tile rows beside it.
        tile_rows = get_tile_rows(range(box.y, box.y + box.height))
        margin = ceil_div(TESTED_GENERATIONS * self.rule.radius, TILE_SIZE) + 1
        indices = np.arange(tile_rows.start - margin, tile_rows.stop + margin)
        self._is_changing.put(indices, True, "wrap" if self.grid.wraps else "clip")

    def retest_tiles(self, tile_rows: range, valid_rows: range) -> None:
        """Do nothing: every edit activates its rows."""

    def set_rule(self, rule: Rule) -> None:
        for worker in self.workers:
            worker.backend.set_rule(rule)
        self.rule = rule
        self._is_changing[:] = True

    @property
    def pass_depth(self) -> int:
        return self._sweep_depth

    @property
    def is_settled(self) -> bool:
        return not self._is_changing.any()

    @property
    def active_cell_count(self) -> int:
        indices = self._list_partitions(self._is_changing)
        return self.grid.width * sum(len(self.layout.get_rows(index)) for index in indices)

    def _list_partitions(self, mask: TileRowMask) -> list[int]:
        """Return the partitions that contain a tile row of `mask`."""
        indices = range(self.layout.partition_count)
        return [i for i in indices if mask[get_tile_rows(self.layout.get_rows(i))].any()]

    def _dilate_mask(self, mask: TileRowMask, generations: int) -> TileRowMask:
        """Return the tile rows that those of `mask` can affect in `generations`."""
        # The last tile row may be a single row of cells.
        margin = ceil_div(generations * self.rule.radius + -self.grid.height % TILE_SIZE, TILE_SIZE)
        padded = np.pad(mask, margin, "wrap" if self.grid.wraps else "constant")
        return np.convolve(padded, np.ones(2 * margin + 1, bool), "valid")

    def prepare_kernels(self, generations: int) -> None:
        # The size of a worker's job decides whether it optimizes or tunes its kernels.
        visit_count = max(1, len(self._list_partitions(self._is_changing)))
        try:
            for worker in self.workers:
                worker.backend.scheduler.activate_all()
                worker.backend.prepare_kernels(generations * visit_count)
        except GpulifeError as error:
            raise self._record_gpu_failure(error) from None

    def _record_gpu_failure(self, error: GpulifeError) -> KernelError:
        """Release the workers, and return the error of all later steps."""
        if not isinstance(self.workers[0].backend.engine, DeviceEngine):
            raise error
        self.workers = []
        self._failure = KernelError(
            f"the {self.engine_name} engine failed, but the streamed cells are intact: {error}"
        )
        return self._failure

    def advance(self, max_generations: int, step_length: int) -> int:
        if self._failure:
            raise self._failure
        if self.is_settled and max_generations > 1:
            return max_generations // 2 * 2
        generations = min(max_generations, self._sweep_depth)
        indices = self._list_partitions(self._dilate_mask(self._is_changing, generations))
        if generations % 2 and len(indices) < self.layout.partition_count:
            # The store holds one phase of a settled row, so an odd sweep skips only empty ones.
            if generations > 1:
                return self.advance(generations - 1, step_length)
            is_occupied = self._count_cache.get_counts().any(axis=1) | self.rule.fills_empty_space
            indices = self._list_partitions(self._dilate_mask(self._is_changing | is_occupied, 1))
        is_changing = self._is_changing.copy()
        self._run_sweep(indices, generations, is_changing if self.can_skip_periods else None)
        self._is_changing = self._dilate_mask(is_changing, generations)
        if not self.can_skip_periods:
            self._is_changing[:] = True
        return generations

    def _run_sweep(
        self, indices: list[int], generations: int, is_changing: TileRowMask | None
    ) -> None:
        """Advance all of `indices`, or else none and raise."""
        for rows in map(self.layout.get_rows, indices):
            self._count_cache.invalidate_box(Box(0, rows.start, self.grid.width, len(rows)))
        thread_count = get_thread_count(self.config.threads)
        with DeferredInterrupt(), ThreadPoolExecutor(thread_count) as copy_pool:
            cells = self.engine.front_buffer
            sweep = Sweep(cells, self.layout, indices, generations, is_changing, copy_pool)
            try:
                with publish_progress(sweep.describe_progress):
                    self._run_with_fallback(sweep)
            except BaseException as cause:
                if sweep.completed_count or sweep.is_corrupt:
                    self.engine.discard_cells(f"the cells were lost in a step: {cause!r}")
                    self._count_cache.invalidate_all()
                    self._is_changing[:] = True
                raise

    def _run_with_fallback(self, sweep: Sweep) -> None:
        try:
            self._run_workers(sweep)
            return
        except GpulifeError as error:
            if sweep.is_corrupt:
                raise
            failure = self._record_gpu_failure(error)
        if not sweep.completed_count:
            raise failure
        _log.warning("The %s engine failed: finishing the sweep on the CPU.", self.engine_name)
        self.workers = self._create_workers([CpuEngine])
        self._run_workers(sweep)
        self.workers = []

    def _run_workers(self, sweep: Sweep) -> None:
        with ThreadPoolExecutor(len(self.workers)) as executor:
            futures = [executor.submit(sweep.run_visits, worker) for worker in self.workers]
            reported_progress = None
            while wait(futures, PROGRESS_INTERVAL_SECONDS).not_done:
                progress = sweep.describe_progress()
                if (is_stop_pending() or self._failure) and progress != reported_progress:
                    _log.warning("Finishing the %s.", reported_progress := progress)
        for future in futures:
            future.result()
