"""Creates the dense backend that suits an engine."""

from typing import Any

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.backend import DenseBackend
from gpulife.backends.dense.device import DeviceBackend
from gpulife.backends.dense.host import HostBackend
from gpulife.engines.base import DeviceEngine, Engine
from gpulife.engines.host import HostEngine
from gpulife.geometry import Grid
from gpulife.rules import Rule


def create_dense_backend(
    engine_class: type[Engine], config: BackendConfig, rule: Rule, grid: Grid, first_row: int
) -> DenseBackend[Any]:
    engine = engine_class(grid, rule, config.threads)
    if isinstance(engine, DeviceEngine):
        return DeviceBackend(config, engine, first_row)
    assert isinstance(engine, HostEngine)
    return HostBackend(config, engine, first_row)
