"""Lists the GPUs that wgpu can use, fastest kind first."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

from gpulife.engines.base import DeviceKind
from gpulife.errors import EngineError

_KINDS: dict[str, DeviceKind] = {
    "DiscreteGPU": "discrete",
    "IntegratedGPU": "integrated",
    "Unknown": "integrated",
    "CPU": "software",
}
_BACKENDS = ["Metal", "Vulkan", "D3D12"]
"""In order of preference. OpenGL is omitted: starting it prints warnings without a display."""


def get_adapter_kind(adapter: Any) -> DeviceKind:
    return _KINDS.get(adapter.info["adapter_type"], "integrated")


@cache
def list_adapters() -> list[Any]:
    """Return each GPU once, or else the software adapters."""
    try:
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras
    except (ImportError, OSError, RuntimeError) as error:
        raise EngineError(f"wgpu cannot be loaded: {error}") from error
    # Without this directory, Mesa's device selection layer prints Wayland's errors.
    is_headless = not {"XDG_RUNTIME_DIR", "NODEVICE_SELECT"} & os.environ.keys()
    if is_headless:
        os.environ["NODEVICE_SELECT"] = "1"
    # wgpu logs each API that the machine lacks.
    was_disabled, wgpu.logger.disabled = wgpu.logger.disabled, True
    try:
        # The program may have started wgpu already, for its own use.
        with suppress(RuntimeError):
            set_instance_extras(backends=["Primary"], flags=[])
        adapters = wgpu.gpu.enumerate_adapters_sync()
    finally:
        wgpu.logger.disabled = was_disabled
        if is_headless:
            del os.environ["NODEVICE_SELECT"]
    return select_adapters(adapters)


def select_adapters(adapters: list[Any]) -> list[Any]:
    """Remove the duplicates that several APIs report, and sort by kind."""
    selected: list[Any] = []
    for backend in _BACKENDS:
        # Identical GPUs have equal ids, so a duplicate is one that an earlier API reported.
        known_ids = set(map(_get_ids, selected))
        selected += [
            adapter
            for adapter in adapters
            if adapter.info["backend_type"] == backend and _get_ids(adapter) not in known_ids
        ]
    hardware = [adapter for adapter in selected if get_adapter_kind(adapter) != "software"]
    return sorted(hardware, key=lambda adapter: get_adapter_kind(adapter) != "discrete") or selected


def _get_ids(adapter: Any) -> tuple[int, int]:
    return adapter.info["vendor_id"], adapter.info["device_id"]
