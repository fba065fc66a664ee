"""Decides whether "auto" may use a GPU engine, before any cells are allocated on it.

A device that cannot help is remembered for an hour, in this process and in the disk cache, because
finding that out starts its driver.
"""

import platform
import time

from gpulife.backends.auto import migration
from gpulife.backends.auto.placement import plan_placement
from gpulife.backends.base import BackendConfig
from gpulife.engines.base import DeviceEngine
from gpulife.engines.registry import (
    list_detected_gpu_engines,
    load_engine_class,
    load_hardware_engine,
    plan_engines,
)
from gpulife.errors import EngineError, NoGpuError, SizeError
from gpulife.geometry import Grid
from gpulife.rules import Rule

REJECTION_SECONDS = 3600
MIN_ESTIMATED_SPEEDUP, MIN_MEASURED_SPEEDUP = 2, 1.25

_rejection_times: dict[str, float] = {}


def _format_rejection_key(name: str, condition: str) -> str:
    # The machines of a cluster may share one cache directory.
    return f"rejected {name} {platform.node()} {condition}"


def is_rejected(name: str, condition: str = "") -> bool:
    key = _format_rejection_key(name, condition)
    if key not in _rejection_times:
        _rejection_times[key] = migration.load_timing(key) or 0
    return 0 <= time.time() - _rejection_times[key] < REJECTION_SECONDS


def _record_rejection(name: str, condition: str = "") -> None:
    key = _format_rejection_key(name, condition)
    _rejection_times[key] = time.time()
    migration.store_timing(key, _rejection_times[key])


def list_candidates(config: BackendConfig) -> list[str]:
    """Return the GPU engines that are worth starting, in order of preference."""
    names = list_detected_gpu_engines()
    return [name for name in names if config.engine == "gpu" or not is_rejected(name)]


def select_devices(
    name: str, config: BackendConfig, grid: Grid, rule: Rule, is_allocated: bool = False
) -> tuple[str, bool]:
    """Return `name`, with all its devices if one is too small, and whether it must stream.

    Raise GpulifeError if it cannot run `grid`. See `plan_placement` for `is_allocated`.
    """
    try:
        load_hardware_engine(name, config.node_rank)
    except NoGpuError:
        _record_rejection(name)
        raise
    try:
        plan_engines(name, grid, rule, config.node_rank, config.memory_limit)
    except SizeError:
        if config.backend != "mpi":  # There, the other devices belong to other ranks.
            name = f"{name}:all"
        return name, plan_placement(name, config, grid, rule, is_allocated) is not None
    return name, False


def is_faster_than_cpu(
    name: str, config: BackendConfig, rule: Rule, wraps: bool, policy: migration.MigrationPolicy
) -> bool:
    """Only a discrete GPU is expected to be faster, so only a slow one raises EngineError."""
    engine = load_engine_class(name, config.node_rank)(Grid(1, 1, rule.plane_count, wraps), rule)
    assert isinstance(engine, DeviceEngine)
    is_discrete = engine.get_device_kind() == "discrete"
    trusts_estimate = is_discrete and engine.has_device_specific_estimate
    if trusts_estimate and engine.update_rate >= MIN_ESTIMATED_SPEEDUP * policy.cpu_rate:
        return True
    if engine.measure_update_rate() >= MIN_MEASURED_SPEEDUP * policy.measure_cpu_rate():
        return True
    _record_rejection(name, policy.rate_key)
    if is_discrete:
        raise EngineError(f"the {engine.get_device_name()} is not faster than the CPU")
    return False
