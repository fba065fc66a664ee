"""Finds every usable pair of an engine and a device."""

from dataclasses import dataclass
from typing import Literal

from gpulife.engines.base import DeviceEngine, DeviceKind, Engine
from gpulife.engines.registry import (
    ENGINE_NAMES,
    compute_max_side,
    load_engine_class,
    load_verified_engine,
)
from gpulife.errors import GpulifeError
from gpulife.rules import Rule

GPU_KINDS = "discrete", "integrated"


@dataclass(frozen=True)
class Target:
    engine: str
    """The `engine` argument of `Universe`. It has a device index unless that is 0."""
    device: str
    """Equal for the engines of one device. The second of two identical GPUs ends in " #2"."""
    kind: DeviceKind | Literal["cpu"]
    max_side: int
    is_memory_known: bool = True
    """If false, `max_side` is only an upper bound."""
    driver_version: str | None = None


def probe_targets(rule: Rule) -> tuple[list[Target], dict[str, str]]:
    """Return the usable targets, and the error messages of the others by engine."""
    targets, unavailable_reasons = [], {}
    for name in ENGINE_NAMES:
        device_names: list[str] = []
        for engine in _list_device_engines(name):
            try:
                engine_class = load_verified_engine(engine, rule)
                device_names.append(device := engine_class.get_device_name())
                # No identifier is common to all APIs, so a GPU is matched by name and by order.
                if (number := device_names.count(device)) > 1:
                    device += f" #{number}"
                targets.append(_create_target(engine, device, engine_class, rule))
            except GpulifeError as error:
                unavailable_reasons[engine] = str(error)
    return targets, unavailable_reasons


def _list_device_engines(name: str) -> list[str]:
    """Return `name` for each device. If it cannot be loaded, loading it again gives the reason."""
    try:
        engine_class = load_engine_class(name)
    except GpulifeError:
        return [name]
    device_count = engine_class.count_devices() if issubclass(engine_class, DeviceEngine) else 1
    return [name, *(f"{name}:{index}" for index in range(1, device_count))]


def _create_target(engine: str, device: str, engine_class: type[Engine], rule: Rule) -> Target:
    max_side = compute_max_side(engine_class, rule.plane_count)
    if not issubclass(engine_class, DeviceEngine):
        return Target(engine, device, "cpu", max_side)
    kind = engine_class.get_device_kind()
    # WebGPU reports no memory size. The other kinds of device use the host's memory.
    is_memory_known = (engine_class.name, kind) != ("wgpu", "discrete")
    return Target(
        engine, device, kind, max_side, is_memory_known, engine_class.get_driver_version()
    )
