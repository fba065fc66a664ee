"""Times kernel configurations on the user's device, and caches the fastest with its costs.

The search changes one parameter at a time, so it compiles about five kernels. The timings use a
soup on a scratch engine, because random bits draw more power than zeros and so lower the clock.
"""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import astuple, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpulife.engines.base import TileCosts
from gpulife.engines.gpu.launch_config import (
    KernelConfigs,
)
from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.errors import KernelError, SizeError
from gpulife.geometry import TILE_SIZE, WORD_BITS, Box
from gpulife.system import disk_cache

if TYPE_CHECKING:
    from gpulife.engines.gpu.engine import GpuEngine

SCRATCH_SIDES = (65536, 32768, 16384, 8192)
"""The first that fits is used. A smaller grid would fit the device's cache."""

SAMPLE_COUNT, PASSES_PER_SAMPLE = 3, 4

_MIN_PASS_SECONDS = 1e-3
"""The timing of a shorter pass is dominated by the latency of waiting for the device."""

_MIN_GAIN = 1.02
"""A smaller speedup is within the noise, and does not replace the current configuration."""

_CACHE_NAMESPACE = "gpu-tuning"

# The estimates for a job that is too short to tune.
_SECONDS_PER_PASS = 40e-6
_SECONDS_PER_TILE = 2e-10

_CALLS_PER_TILE_PASS = 4
"""The driver calls that `per_call` covers. A dense pass is one call."""


class Tuning(NamedTuple):
    configs: KernelConfigs
    update_rate: float
    tile_costs: TileCosts


def estimate_tuning(configs: KernelConfigs, rate: float, radius: int = 1) -> Tuning:
    """Return the tuning that an estimated `rate` suggests, without a measurement."""
    tile_costs = TileCosts(
        per_call=_SECONDS_PER_PASS * rate,
        per_tile=_SECONDS_PER_TILE * rate,
        # With so few rows, a lane spends half of its time or more on warm-up.
        per_tile_generation=(TILE_SIZE + max(TILE_SIZE, 2 * radius)) * WORD_BITS,
        dense_pass_overhead=3 * (radius == 1),
    )
    return _create_tuning(configs, rate, tile_costs)


def _create_tuning(configs: KernelConfigs, rate: float, tile_costs: TileCosts) -> Tuning:
    min_cost = tile_costs.per_call / _CALLS_PER_TILE_PASS / configs.dense[0].generations
    return Tuning(configs, rate, tile_costs._replace(min_dense_generation=min_cost))


def load_tuning(key: str) -> Tuning | None:
    if not (entry := disk_cache.load_entry(_CACHE_NAMESPACE, key)):
        return None
    config_lists, rate, tile_costs = json.loads(entry)
    dense, tiled = (tuple(KernelConfig(*fields) for fields in configs) for configs in config_lists)
    return Tuning(KernelConfigs(dense, tiled), rate, TileCosts(*tile_costs))


def store_tuning(key: str, tuning: Tuning) -> None:
    disk_cache.store_entry(_CACHE_NAMESPACE, key, json.dumps(tuning, default=astuple).encode())


def measure_untuned_rate(key: str, create_engine: Callable[[int], "GpuEngine"]) -> float:
    """Return the rate of the default deep kernel. It is measured once, and cached under `key`.

    `create_engine` receives the side of a scratch grid.
    """
    if entry := disk_cache.load_entry(_CACHE_NAMESPACE, f"rate {key}"):
        return float(entry)
    rate = 0.0
    for side in reversed(SCRATCH_SIDES):
        try:
            engine = create_engine(side)
        except SizeError:
            if not rate:
                raise
            break
        config = engine.kernel_configs.dense[0]
        rate = _measure_rate(engine, config)
        if side**2 * config.generations >= _MIN_PASS_SECONDS * rate:
            break
    disk_cache.store_entry(_CACHE_NAMESPACE, f"rate {key}", json.dumps(rate).encode())
    return rate


def _measure_rate(engine: "GpuEngine", config: KernelConfig) -> float:
    width, height = engine.grid.width, engine.grid.height
    engine.fill_box(Box(0, 0, width, height), 0.5, 1, 0)
    seconds = _measure_pass(engine, partial(engine.run_dense_passes, config))
    return width * height * config.generations / seconds


def measure_tuning(engine: "GpuEngine") -> Tuning:
    """Return the fastest tuning for the rule and device of `engine`, whose cells it overwrites."""
    rates = {}

    def measure_rate(config: KernelConfig) -> float:
        if config not in rates:
            rates[config] = 0.0
            with suppress(KernelError):  # A variant that fails its self-test is not a candidate.
                rates[config] = _measure_rate(engine, config)
        return rates[config]

    def select_fastest(best: KernelConfig, variants: Iterable[KernelConfig]) -> KernelConfig:
        for config in variants:
            if measure_rate(config) > _MIN_GAIN * measure_rate(best):
                best = config
        return best

    deep, single = engine.kernel_configs.dense[0], engine.kernel_configs.dense[-1]
    deep = select_fastest(deep, (engine.select_configs(d).dense[0] for d in engine.list_depths()))
    deep = select_fastest(deep, engine.list_variants(deep))
    deep = select_fastest(deep, [replace(deep, max_rows_per_lane=n) for n in (256, 1024)])
    single = select_fastest(
        single, [replace(single, max_rows_per_lane=n) for n in (16, 32, 128, 512)]
    )
    dense = (deep, *engine.select_configs(deep.generations).dense[1:-1], single)
    configs = engine.kernel_configs._replace(dense=dense if deep.generations > 1 else (single,))
    rate, single_rate = measure_rate(configs.dense[0]), measure_rate(single)
    if not (rate and single_rate):
        raise KernelError(f"no step kernel passed its self-test on the {engine.device.name}")
    per_call, per_tile, per_tile_generation = (rate * cost for cost in _measure_tile_passes(engine))
    overhead = max(0.0, rate / single_rate - 1)
    return _create_tuning(
        configs, rate, TileCosts(per_call, per_tile, per_tile_generation, overhead)
    )


def _measure_tile_passes(engine: "GpuEngine") -> tuple[float, float, float]:
    """Return the seconds per pass, per tile, and per tile and generation."""
    grid, tile_set = engine.grid, engine.create_tile_set()
    min_depth, max_depth = engine.tile_depths[0], engine.tile_depths[-1]

    def measure_rectangle(depth: int, column_count: int, row_count: int) -> tuple[float, int]:
        def run_passes(pass_count: int) -> None:
            for _ in range(pass_count):
                tile_set.mark_tiles((0, column_count), (0, row_count), 1)
                tile_set.run_passes(depth, 1)

        return _measure_pass(engine, run_passes), tile_set.count_last_pass()

    engine.clear_buffers()
    per_call, _ = measure_rectangle(max_depth, 1, 1)
    engine.fill_box(Box(0, 0, grid.width, grid.height), 0.5, 1, 0)
    shallow, deep = (
        max(0.0, seconds - per_call) / tile_count
        for seconds, tile_count in (
            measure_rectangle(depth, grid.word_count, grid.tile_row_count)
            for depth in (min_depth, max_depth)
        )
    )
    per_generation = max(0.0, deep - shallow) / max(1, max_depth - min_depth)
    return per_call, max(0.0, shallow - per_generation * min_depth), per_generation


def _measure_pass(engine: "GpuEngine", run_passes: Callable[[int], None]) -> float:
    """Return the minimum seconds per pass. The first sample may include compilation."""
    durations = []
    for _ in range(SAMPLE_COUNT):
        engine.synchronize()
        start_time = time.perf_counter()
        run_passes(PASSES_PER_SAMPLE)
        engine.synchronize()
        durations.append(time.perf_counter() - start_time)
    return min(durations) / PASSES_PER_SAMPLE
