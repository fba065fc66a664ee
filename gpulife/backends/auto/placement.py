"""Decides how one engine holds a grid: whole, in resident partitions, or streamed."""

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.factory import create_dense_backend
from gpulife.backends.grid import GridBackend
from gpulife.backends.partitioned.resident import ResidentBackend
from gpulife.backends.partitioned.stream_plan import StreamPlan, plan_streaming
from gpulife.backends.partitioned.streamed import StreamedBackend
from gpulife.engines.registry import load_devices, plan_engines
from gpulife.errors import SizeError
from gpulife.geometry import Grid
from gpulife.rules import Rule


def plan_placement(
    name: str, config: BackendConfig, grid: Grid, rule: Rule, is_allocated: bool = False
) -> StreamPlan | None:
    """Return None if engine `name` can hold `grid`, or else how to stream it, or raise SizeError.

    With `is_allocated`, a streamed backend will adopt cells that are already in host memory.
    """
    try:
        plan_engines(name, grid, rule, config.node_rank, config.memory_limit)
    except SizeError as error:
        return _plan_streaming(name, config, grid, rule, is_allocated, str(error))
    return None


def _plan_streaming(
    name: str, config: BackendConfig, grid: Grid, rule: Rule, is_allocated: bool, reason: str
) -> StreamPlan:
    devices = load_devices(name, config.node_rank)
    try:
        return plan_streaming(devices, grid, rule, config.memory_limit, is_allocated)
    except SizeError as error:
        raise SizeError(f"{reason}; {error}") from None


def create_on_engine(
    name: str,
    config: BackendConfig,
    grid: Grid,
    rule: Rule,
    first_row: int,
    is_allocated: bool = False,
) -> GridBackend:
    try:
        devices, layout = plan_engines(name, grid, rule, config.node_rank, config.memory_limit)
        if layout.partition_count > 1:
            return ResidentBackend(config, layout, rule, devices, first_row)
        return create_dense_backend(devices[0], config, rule, grid, first_row)
    except SizeError as error:
        # WebGPU reports no memory size, so only an allocation may show that the grid is too large.
        reason = str(error)
    plan = _plan_streaming(name, config, grid, rule, is_allocated, reason)
    return StreamedBackend(config, plan, rule, first_row)
