"""The engine "auto" starts on the CPU, and moves the universe to a GPU when that saves time.

A GPU engine that cannot start, or whose kernel fails its self-test, falls back to the next engine.
The engine "gpu" does the same, but starts on a GPU and never uses the CPU.
"""

import logging
import time
from collections.abc import Callable
from functools import cache

from gpulife.backends.auto import gpu_selection, migration
from gpulife.backends.auto.forwarding import ForwardingBackend
from gpulife.backends.auto.placement import create_on_engine, plan_placement
from gpulife.backends.base import Backend, BackendConfig
from gpulife.backends.dense.host import HostBackend
from gpulife.backends.grid import GridBackend
from gpulife.backends.partitioned.streamed import StreamedBackend
from gpulife.engines.registry import GPU_ENGINES, join_reasons, load_engine_class
from gpulife.errors import EngineError, GpulifeError, KernelError, NoGpuError, SizeError
from gpulife.geometry import Box, Grid
from gpulife.rules import Rule

_log = logging.getLogger("gpulife")


def _check_gpu_support(config: BackendConfig, grid: Grid, rule: Rule) -> bool:
    """Return whether the first GPU engine that can run `grid` must stream, or raise SizeError."""
    reasons = []
    for name in gpu_selection.list_candidates(config):
        try:
            return gpu_selection.select_devices(name, config, grid, rule)[1]
        except GpulifeError as error:
            reasons.append(str(error))
    raise SizeError(join_reasons(reasons))


def _estimate_generation_cost(backend: HostBackend, step_length: int) -> float:
    if isinstance(backend, StreamedBackend):
        return backend.active_cell_count
    return backend.scheduler.estimate_generation_cost(step_length)


class AutoBackend(ForwardingBackend):
    def __init__(self, config: BackendConfig, grid: Grid, rule: Rule, first_row: int = 0) -> None:
        super().__init__(config, grid, rule)
        self._first_row = first_row
        self._untried_gpu_engines = gpu_selection.list_candidates(config)
        self._errors: list[str] = []
        self._policy = migration.MigrationPolicy(rule, config.threads)
        self._planned_generations = 0
        self._gpu_must_stream = False
        if config.engine == "gpu":
            self.check_support(config, grid, rule)
            self._set_backend(self._start_next_gpu() or self._fall_back_to_cpu())
            return
        try:
            self._set_backend(self._create_backend("cpu"))
        except SizeError:
            if not (backend := self._start_next_gpu()):
                raise
            self._set_backend(backend)

    @classmethod
    def create(
        cls, config: BackendConfig, grid: Grid, rule: Rule, first_row: int = 0
    ) -> GridBackend:
        if config.engine == "gpu":
            return cls(config, grid, rule, first_row)
        if config.engine == "auto" and gpu_selection.list_candidates(config):
            # Below some size, launching kernels takes longer than stepping on the CPU.
            policy = migration.MigrationPolicy(rule, config.threads)
            if policy.estimate_saving(grid.width * grid.height, migration.MAX_GENERATIONS):
                return cls(config, grid, rule, first_row)
        name = "cpu" if config.engine == "auto" else config.engine
        return create_on_engine(name, config, grid, rule, first_row)

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        cls.requires_streaming(config, grid, rule)

    @classmethod
    def requires_streaming(cls, config: BackendConfig, grid: Grid, rule: Rule) -> bool:
        """Return whether `grid` would start streamed. Raise GpulifeError if it cannot run."""
        if config.engine == "gpu":
            load_engine_class("gpu", config.node_rank)
            return _check_gpu_support(config, grid, rule)
        if config.engine != "auto":
            return plan_placement(config.engine, config, grid, rule) is not None
        try:
            return plan_placement("cpu", config, grid, rule) is not None
        except SizeError as cpu_error:
            try:
                return _check_gpu_support(config, grid, rule)
            except SizeError:
                raise cpu_error from None

    def _create_backend(self, name: str, source: GridBackend | None = None) -> GridBackend:
        """Return a backend on engine `name`, with the cells of `source`."""
        is_on_host = isinstance(source, HostBackend)
        backend = create_on_engine(
            name, self.config, self.grid, self.rule, self._first_row, is_on_host
        )
        if isinstance(source, HostBackend):
            # The host may have no memory for a copy.
            if isinstance(backend, StreamedBackend):
                backend.adopt_cells(source)
            else:
                backend.copy_from(source)
        elif source:
            backend.copy_without_kernels(source)
        return backend

    def _start_next_gpu(
        self,
        source: GridBackend | None = None,
        requires_speedup: bool = False,
        allows_streaming: bool = True,
    ) -> GridBackend | None:
        """Return a backend with the cells of `source`, on the next GPU engine that works."""
        config, grid, rule, policy = self.config, self.grid, self.rule, self._policy
        # An engine that fails may already have started the driver, so its time counts too.
        start_time = time.perf_counter()
        while self._untried_gpu_engines:
            name = self._untried_gpu_engines.pop(0)
            if requires_speedup and gpu_selection.is_rejected(name, policy.rate_key):
                continue
            try:
                engine, self._gpu_must_stream = gpu_selection.select_devices(
                    name, config, grid, rule, isinstance(source, HostBackend)
                )
                migration.record_gpu_startup(time.perf_counter() - start_time)
                if self._gpu_must_stream and not allows_streaming:
                    self._untried_gpu_engines.insert(0, name)
                    return None
                if requires_speedup and not gpu_selection.is_faster_than_cpu(
                    name, config, rule, grid.wraps, policy
                ):
                    continue
                backend = self._create_backend(engine, source)
                # A lost device must show before the only other copy of the cells is freed.
                backend.synchronize()
                return backend
            except NoGpuError:
                continue
            except GpulifeError as error:
                self._errors.append(str(error))
        return None

    def _fall_back_to_cpu(self) -> GridBackend:
        if self.config.engine == "gpu":
            raise EngineError(f"no GPU engine is usable: {join_reasons(self._errors)}")
        backend = self._create_backend("cpu", self._backend)
        self._warn_about_fallback()
        return backend

    def _warn_about_fallback(self) -> None:
        if self._errors:
            _warn_once(join_reasons(self._errors))

    def _find_migration_source(self) -> HostBackend | None:
        """Return the current backend if it is on the CPU, and a GPU may yet replace it."""
        backend = self._backend
        can_move = self._untried_gpu_engines and backend.engine_name == "cpu"
        return backend if can_move and isinstance(backend, HostBackend) else None

    def move_to_gpu(self, allows_streaming: bool = True) -> None:
        """Move the cells to the first GPU engine that works and is faster than the CPU."""
        source = self._find_migration_source()
        if not source or (self._gpu_must_stream and not allows_streaming):
            return
        if backend := self._start_next_gpu(source, True, allows_streaming):
            self._set_backend(backend)
        elif not self._untried_gpu_engines:
            self._warn_about_fallback()

    def _migrate_if_worthwhile(self, generations: int, step_length: int) -> None:
        if source := self._find_migration_source():
            cost = _estimate_generation_cost(source, step_length)
            if self._policy.should_migrate(cost, generations, max(1, step_length)):
                area = self.grid.width * self.grid.height
                self.move_to_gpu(
                    isinstance(source, StreamedBackend)
                    or migration.repays_streaming(cost / area, step_length)
                )

    def _call_backend[T](self, operation: Callable[[GridBackend], T]) -> T:
        """Return the result of `operation`, moving to the next engine after each KernelError."""
        while True:
            try:
                return operation(self._backend)
            except KernelError as error:
                self._errors.append(str(error))
            backend = self._start_next_gpu(self._backend, self.config.engine != "gpu")
            self._set_backend(backend or self._fall_back_to_cpu())

    def advance(self, max_generations: int, step_length: int) -> int:
        if not self._find_migration_source():
            return self._call_backend(lambda backend: backend.advance(max_generations, step_length))
        self._migrate_if_worthwhile(max(max_generations, self._planned_generations), step_length)
        start_time = time.perf_counter()
        generations = self._call_backend(
            lambda backend: backend.advance(max_generations, step_length)
        )
        if source := self._find_migration_source():
            seconds = time.perf_counter() - start_time
            # Only now is the cost of this batch known: it is 0 if the universe had settled.
            cost = _estimate_generation_cost(source, step_length)
            self._policy.record_step(cost, generations)
            if not (isinstance(source, StreamedBackend) or source.scheduler.is_tracking):
                self._policy.record_timing(cost * generations, seconds)
        self._planned_generations -= generations
        return generations

    def prepare_kernels(self, generations: int) -> None:
        self._planned_generations = generations
        self._migrate_if_worthwhile(generations, generations)
        self._call_backend(lambda backend: backend.prepare_kernels(generations))

    def fill_unwrapped_box(self, box: Box, density: float, seed: int) -> None:
        generations = self.config.expected_generations
        generations = migration.DEFAULT_JOB_GENERATIONS if generations is None else generations
        # Moving first lets the GPU generate the soup, instead of receiving it.
        cost = box.width * box.height
        if self._find_migration_source() and self._policy.should_migrate(cost, generations):
            # A streamed soup is generated on the host anyway.
            self.move_to_gpu(allows_streaming=False)
        self._call_backend(lambda backend: backend.fill_unwrapped_box(box, density, seed))

    def copy_from(self, source: Backend) -> None:
        if source.engine_name in GPU_ENGINES:
            self.move_to_gpu(allows_streaming=False)
        self._call_backend(lambda backend: backend.copy_from(source))

    def set_rule(self, rule: Rule) -> None:
        self._backend.set_rule(rule)
        self.rule, self._policy = rule, migration.MigrationPolicy(rule, self.config.threads)


@cache
def _warn_once(reasons: str) -> None:
    _log.warning("Using the cpu engine although a GPU driver is present: %s", reasons)
