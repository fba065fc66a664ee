"""The table of engines, with the checks of whether each is present and capable."""

import ctypes
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from gpulife.engines.base import DeviceEngine, Engine
from gpulife.engines.partition_layout import PartitionLayout, plan_partitions
from gpulife.errors import EngineError, NoGpuError, SizeError
from gpulife.geometry import Grid, ceil_div
from gpulife.rules import Rule
from gpulife.system.memory import format_size


@cache
def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _probe_nvidia() -> str | None:
    return None if has_nvidia_driver() else "an NVIDIA driver"


@cache
def has_gpu_device() -> bool:
    """Return whether a GPU may be present. On Linux, a driver has a device file."""
    names = "dri/renderD*", "nvidiactl", "dxg"
    return sys.platform != "linux" or any(any(Path("/dev").glob(name)) for name in names)


class _Entry(NamedTuple):
    class_path: str
    is_gpu: bool = False
    probe: Callable[[], str | None] = lambda: None
    """Returns what the machine lacks, or None. It must not import the engine's libraries."""
    has_hardware: Callable[[], bool] = lambda: True
    """If false, only a software driver is possible. It has the same restriction."""


_ENGINES = {
    "cuda": _Entry("gpulife.engines.gpu.cuda.numba_compiler:CudaEngine", True, _probe_nvidia),
    "cupy": _Entry("gpulife.engines.gpu.cuda.cupy_compiler:CupyEngine", True, _probe_nvidia),
    "wgpu": _Entry(
        "gpulife.engines.gpu.wgpu.engine:WgpuEngine", True, has_hardware=lambda: has_gpu_device()
    ),
    "cpu": _Entry("gpulife.engines.cpu.engine:CpuEngine"),
    "reference": _Entry("gpulife.engines.reference:ReferenceEngine"),
}
ENGINE_NAMES = tuple(_ENGINES)
GPU_ENGINES = tuple(name for name, entry in _ENGINES.items() if entry.is_gpu)


def load_engine_class(name: str, node_rank: int = 0) -> type[Engine]:
    """Return the first of `load_devices(name, node_rank)`."""
    return load_devices(name, node_rank)[0]


def load_devices(name: str, node_rank: int = 0) -> list[type[Engine]]:
    """Import engine `name`. Return its class for each device, or raise EngineError.

    A GPU engine's name may end in devices, as in "cuda:1", "cuda:0,1" or "wgpu:all". Without any,
    the processes on a machine take the devices round-robin by `node_rank`.
    """
    if name == "gpu":
        return [_load_best_gpu_engine(node_rank)]
    base_name, separator, suffix = str(name).partition(":")
    is_suffix_valid = re.fullmatch("all|[0-9]{1,9}(,[0-9]{1,9})*", suffix)
    if base_name not in _ENGINES or (
        separator and not (base_name in GPU_ENGINES and is_suffix_valid)
    ):
        choices = ", ".join(("auto", "gpu", "hashlife", *ENGINE_NAMES))
        raise EngineError(
            f"unknown engine {name!r}: choose {choices}, or GPUs as in cuda:1, cuda:0,1 or wgpu:all"
        )
    if missing := _ENGINES[base_name].probe():
        raise EngineError(f"the {base_name} engine needs {missing}, and none is installed")
    engine_class: type[Engine] = resolve_name(_ENGINES[base_name].class_path)
    devices = [engine_class]
    if issubclass(engine_class, DeviceEngine):
        devices = [*map(engine_class.select_device, _list_indices(engine_class, suffix, node_rank))]
    for device in devices:
        device.get_device_name()
    return devices


def _list_indices(engine_class: type[DeviceEngine], suffix: str, node_rank: int) -> list[int]:
    device_count = engine_class.count_devices()
    if suffix not in ("", "all"):
        indices = [int(index) for index in suffix.split(",")]
        if len(set(indices)) < len(indices):
            raise EngineError(f"the GPU indices must be distinct, got {suffix}")
        return indices
    if not suffix and not node_rank:
        return [0]
    # Devices share the rows equally, so an integrated GPU would delay a discrete one.
    kinds = [engine_class.select_device(index).get_device_kind() for index in range(device_count)]
    indices = [index for index, kind in enumerate(kinds) if kind == kinds[0]]
    return indices if suffix else [indices[node_rank % len(indices)]]


def load_hardware_engine(name: str, node_rank: int = 0) -> type[Engine]:
    """Return `load_engine_class(name)`, or raise NoGpuError if it would run in software."""
    if not _ENGINES[name].has_hardware():
        raise NoGpuError(f"the {name} engine found no GPU device")
    engine_class = load_engine_class(name, node_rank)
    if issubclass(engine_class, DeviceEngine) and engine_class.get_device_kind() == "software":
        device_name = engine_class.get_device_name()
        raise NoGpuError(f"the {name} engine found only a software driver, {device_name}")
    return engine_class


def _load_best_gpu_engine(node_rank: int) -> type[Engine]:
    reasons = []
    for name in GPU_ENGINES:
        try:
            return load_hardware_engine(name, node_rank)
        except EngineError as error:
            reasons.append(str(error))
    raise EngineError(f"no GPU engine is usable: {join_reasons(reasons)}")


def join_reasons(reasons: list[str]) -> str:
    return "; ".join(dict.fromkeys(reasons))


def load_verified_engine(name: str, rule: Rule) -> type[Engine]:
    """Return `load_engine_class(name)`. A GPU engine must first pass a self-test under `rule`."""
    engine_class = load_engine_class(name)
    if issubclass(engine_class, DeviceEngine):
        engine_class(Grid(1, 1, rule.plane_count), rule).prepare_kernels(1, include_tiles=False)
    return engine_class


def list_detected_gpu_engines() -> list[str]:
    """Return the GPU engines whose driver is present, in order of preference."""
    entries = {name: _ENGINES[name] for name in GPU_ENGINES}
    return [name for name, entry in entries.items() if not entry.probe() and entry.has_hardware()]


def _plan_layout(devices: list[type[Engine]], grid: Grid, radius: int) -> PartitionLayout:
    limits = [limit for device in devices if (limit := device.get_max_packed_bytes())]
    return plan_partitions(grid, len(devices), min(limits, default=None), radius)


def _compute_required_bytes(devices: list[type[Engine]], grid: Grid, radius: int = 1) -> int:
    """Return the memory that each of `devices` needs for its partitions of `grid`."""
    layout, compute_bytes = _plan_layout(devices, grid, radius), devices[0].compute_required_bytes
    engine_count = ceil_div(layout.partition_count, len(devices))
    shared_bytes = (engine_count - 1) * compute_reserved_bytes(devices[0])
    return engine_count * compute_bytes(layout.get_max_engine_grid()) - shared_bytes


def compute_reserved_bytes(engine_class: type[Engine]) -> int:
    """Return the memory for code and views, which the engines on a device share."""
    return engine_class.compute_required_bytes(Grid(0, 0))


def get_available_bytes(engine_class: type[Engine], memory_limit: int | None) -> int:
    """Return the free bytes, at most `memory_limit` beyond the engine's reserve for its code."""
    free_bytes = engine_class.get_free_bytes()
    if memory_limit is None:
        return free_bytes
    return min(free_bytes, memory_limit + compute_reserved_bytes(engine_class))


def find_max_side(fits_grid: Callable[[Grid], bool], plane_count: int) -> int:
    """Return the side of the largest square grid that `fits_grid` accepts without SizeError."""
    side = 0
    for bit in reversed(range(32)):
        candidate = side | 1 << bit
        with suppress(SizeError):
            if fits_grid(Grid(candidate, candidate, plane_count)):
                side = candidate
    return side


def _compute_max_side(devices: list[type[Engine]], plane_count: int, free_bytes: int) -> int:
    return find_max_side(
        lambda grid: _compute_required_bytes(devices, grid) <= free_bytes, plane_count
    )


def compute_max_side(engine_class: type[Engine], plane_count: int = 1) -> int:
    """Return the side of the largest square grid that fits one device, in partitions if need be."""
    return _compute_max_side([engine_class], plane_count, engine_class.get_free_bytes())


def check_memory(
    devices: list[type[Engine]], grid: Grid, memory_limit: int | None = None, radius: int = 1
) -> None:
    """Raise SizeError if `grid` does not fit the free memory of `devices`, or `memory_limit`."""
    free = min(get_available_bytes(device, memory_limit) for device in devices)
    # A grid that is too large even without halos gets this error, however wide it is.
    required = devices[0].compute_required_bytes(grid) // len(devices)
    if required <= free:
        required = _compute_required_bytes(devices, grid, radius)
    if required > free:
        side = _compute_max_side(devices, grid.plane_count, free)
        share = f" on each of {len(devices)} GPUs" * (len(devices) > 1)
        bound = f"the {devices[0].name} engine has {format_size(free)} free"
        if memory_limit is not None and memory_limit <= free:
            bound = f"the memory limit is {format_size(memory_limit)}"
            required -= compute_reserved_bytes(devices[0])
        raise SizeError(
            f"a {grid.width}x{grid.height} universe needs {format_size(required)}{share} and "
            f"{bound}, enough for {side}x{side}"
        )


def plan_engines(
    name: str, grid: Grid, rule: Rule, node_rank: int = 0, memory_limit: int | None = None
) -> tuple[list[type[Engine]], PartitionLayout]:
    """Return `load_devices(name)` and their layout, if they can run `rule` on `grid`.

    It allocates nothing.
    """
    devices = load_devices(name, node_rank)
    check_memory(devices, grid, memory_limit, rule.radius)
    layout = _plan_layout(devices, grid, rule.radius)
    for device in devices:
        device.check_support(layout.get_max_engine_grid(), rule)
    return devices, layout
