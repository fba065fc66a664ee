"""Decides when moving a universe from the CPU to a GPU saves more time than it takes.

The moment is the break-even point: when the time that a GPU would have saved so far, plus what it
would save on the steps that are known to follow, exceeds its start-up time. The CPU's rate and the
start-up time are measured on this machine and cached; until then they are estimates.
"""

import json
import time

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.factory import create_dense_backend
from gpulife.backends.partitioned.stream_plan import MAX_CPU_HALO_HEIGHT
from gpulife.engines.parallel import get_thread_count
from gpulife.engines.registry import load_engine_class
from gpulife.geometry import Box, Grid
from gpulife.rules import Rule
from gpulife.system import disk_cache

DEFAULT_JOB_GENERATIONS = 1024
"""The assumed lifetime of a soup, if the caller states none."""

MAX_GENERATIONS = 2**64
"""Longer steps count as this long, so that the products fit a float."""

_CACHE_NAMESPACE = "timings"
_DEFAULT_CORE_RATE, _DEFAULT_RANGE_CORE_RATE = 1e11, 1e10
_DEFAULT_STARTUP_SECONDS = 0.5
_SELF_TEST_SECONDS = 0.1
# What a GPU takes for launches, however few the cells. Each step has at least one tile pass.
_GPU_STEP_SECONDS, _GPU_GENERATION_SECONDS = 70e-6, 5e-6
_COPY_GENERATIONS = 16
"""Uploading the cells takes about as long as this many generations on the CPU."""
_RATE_SAMPLE_COUNT, _MIN_SAMPLE_SECONDS = 4, 1e-3
_SCRATCH_SIDE = 8192

_is_gpu_started = False


def load_timing(key: str) -> float | None:
    entry = disk_cache.load_entry(_CACHE_NAMESPACE, key)
    return float(json.loads(entry)) if entry else None


def store_timing(key: str, value: float) -> None:
    disk_cache.store_entry(_CACHE_NAMESPACE, key, json.dumps(value).encode())


def record_gpu_startup(seconds: float) -> None:
    """Record the time to create a GPU engine. Only the first in a process starts the driver."""
    global _is_gpu_started
    if not _is_gpu_started:
        _is_gpu_started = True
        store_timing("gpu startup", seconds)


def repays_streaming(active_fraction: float, step_length: int) -> bool:
    """Return whether a sweep's transfers take less time than its generations take on the CPU."""
    return active_fraction * min(step_length, MAX_CPU_HALO_HEIGHT) > _COPY_GENERATIONS


class MigrationPolicy:
    """Costs are in the units of `TileCosts`: cell updates of a dense step on the CPU."""

    def __init__(self, rule: Rule, threads: int | None) -> None:
        self._rule, self._threads = rule, threads
        thread_count = get_thread_count(threads)
        self.rate_key = f"cpu rate {rule} {thread_count}"
        cached_rate = load_timing(self.rate_key)
        core_rate = _DEFAULT_CORE_RATE if rule.radius == 1 else _DEFAULT_RANGE_CORE_RATE
        self.cpu_rate = cached_rate or core_rate * thread_count / rule.plane_count
        self._rate_samples: list[float] | None = None if cached_rate else []
        self._startup_seconds = load_timing("gpu startup") or _DEFAULT_STARTUP_SECONDS
        self._saved_seconds = 0.0

    def estimate_saving(
        self, generation_cost: float, generations: int, step_length: int = MAX_GENERATIONS
    ) -> float:
        """Return the seconds that a GPU would save on `generations`, in steps of `step_length`."""
        generations = min(generations, MAX_GENERATIONS)
        cpu_seconds = generation_cost / self.cpu_rate
        # A GPU is typically tens of times as fast; assuming less errs on the side of the CPU.
        saving_per_generation = 0.8 * cpu_seconds - _GPU_GENERATION_SECONDS
        step_count = max(1, generations / step_length)
        return max(0.0, generations * saving_per_generation - step_count * _GPU_STEP_SECONDS)

    def record_step(self, generation_cost: float, generations: int) -> None:
        self._saved_seconds += self.estimate_saving(generation_cost, generations)

    def record_timing(self, cost: float, seconds: float) -> None:
        """Sample the CPU's rate from a dense batch. The cost of a tile pass is only an estimate."""
        if cost > _MIN_SAMPLE_SECONDS * self.cpu_rate:
            self._record_rate(cost / seconds)

    def _record_rate(self, rate: float) -> None:
        if self._rate_samples is not None:
            self._rate_samples.append(rate)
            if len(self._rate_samples) == _RATE_SAMPLE_COUNT:
                # The maximum, because some samples include compilation.
                self.cpu_rate, self._rate_samples = max(self._rate_samples), None
                store_timing(self.rate_key, self.cpu_rate)

    def measure_cpu_rate(self) -> float:
        """Return `cpu_rate`. If it is still an estimate, time a scratch soup first."""
        if self._rate_samples is not None:
            side, config = _SCRATCH_SIDE, BackendConfig(threads=self._threads)
            grid = Grid(side, side, self._rule.plane_count)
            backend = create_dense_backend(load_engine_class("cpu"), config, self._rule, grid, 0)
            backend.fill_box(Box(0, 0, side, side), 0.5, 1)
            while self._rate_samples is not None:
                start_time = time.perf_counter()
                backend.engine.step(backend.pass_depth)
                self._record_rate(side**2 * backend.pass_depth / (time.perf_counter() - start_time))
        return self.cpu_rate

    def should_migrate(
        self, generation_cost: float, generations: int, step_length: int = MAX_GENERATIONS
    ) -> bool:
        """Return whether to move now, given that at least `generations` follow."""
        startup_seconds = _SELF_TEST_SECONDS + self._startup_seconds * (not _is_gpu_started)
        copy_seconds = _COPY_GENERATIONS * generation_cost / self.cpu_rate
        saving = self.estimate_saving(generation_cost, generations, step_length)
        return saving > 0 and self._saved_seconds + saving > startup_seconds + copy_seconds
