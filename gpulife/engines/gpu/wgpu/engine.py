"""The `wgpu` engine, and its choice of step kernels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from gpulife.engines.base import DeviceKind
from gpulife.engines.gpu.engine import GpuEngine
from gpulife.engines.gpu.ir import Kernel
from gpulife.engines.gpu.launch_config import MAX_GATES_PER_KERNEL, KernelConfigs, measure_circuit
from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.engines.gpu.wgpu.adapters import list_adapters
from gpulife.errors import EngineError, NoGpuError
from gpulife.system import disk_cache

if TYPE_CHECKING:
    from gpulife.engines.gpu.wgpu.device import WgpuDevice, WgpuKernel

_DEFAULT_REGISTER_COUNT, _MAX_REGISTER_COUNT = 128, 200
"""For the pipeline's state. WebGPU reports no register count, so tuning tries deeper kernels."""
_DEPTHS = 1, 2, 4, 8
_DENSE_WORDS_PER_LANE = 2
_DEEP_ROWS_PER_LANE, _SINGLE_STEP_ROWS_PER_LANE = 256, 64
_NVIDIA_VENDOR_ID = 0x10DE
_LIFE_GATE_COUNT = 8
_ESTIMATED_LIFE_RATES = {"discrete": 3e12, "integrated": 3e11, "software": 1e10}


@cache
def _open_device(index: int) -> "WgpuDevice":
    if index >= (adapter_count := WgpuEngine.count_devices()):
        raise EngineError(f"the GPU index must be below {adapter_count}, got {index}")
    # Imported here because it needs wgpu, whose absence `list_adapters` reports.
    from gpulife.engines.gpu.wgpu.device import WgpuDevice

    return WgpuDevice(list_adapters()[index])


@cache
def _compute_source_key() -> str:
    return f"{version('wgpu')} {disk_cache.hash_sources(Path(__file__).parents[1])}"


class WgpuEngine(GpuEngine):
    name = "wgpu"
    device: "WgpuDevice"
    max_width = 2**26
    """The step kernel's 32-bit arithmetic adds 32 times the width to a position."""
    has_wide_atomics = False
    has_device_specific_estimate = False

    @classmethod
    def count_devices(cls) -> int:
        if not (adapters := list_adapters()):
            raise NoGpuError(
                "wgpu found no GPU: install the GPU's driver for Vulkan, Metal or Direct3D 12"
            )
        return len(adapters)

    @classmethod
    def open_device(cls) -> "WgpuDevice":
        return _open_device(cls.device_index)

    @classmethod
    def get_device_kind(cls) -> DeviceKind:
        return cls.open_device().kind

    @classmethod
    def get_max_packed_bytes(cls) -> int:
        return cls.open_device().max_buffer_bytes

    def compile_kernel(self, kernel: Kernel) -> "WgpuKernel":
        return self.device.load_kernel(kernel)

    def get_version_key(self) -> str:
        return f"{self.device.driver_version} {_compute_source_key()}"

    def estimate_update_rate(self) -> float:
        _, gate_count, _ = measure_circuit(self.circuit)
        return _ESTIMATED_LIFE_RATES[self.device.kind] * min(1, _LIFE_GATE_COUNT / gate_count)

    def _compute_max_depth(self, words_per_lane: int, register_count: int) -> int:
        _, gate_count, registers_per_word = measure_circuit(self.circuit)
        half_count = KernelConfig(1, words_per_lane=words_per_lane).half_count
        by_registers = 2 * register_count // (half_count * registers_per_word)
        return max(1, min(by_registers, MAX_GATES_PER_KERNEL // (2 * half_count * gate_count)))

    def list_depths(self, register_count: int = _MAX_REGISTER_COUNT) -> list[int]:
        max_depth = self._compute_max_depth(_DENSE_WORDS_PER_LANE, register_count)
        return [depth for depth in _DEPTHS if depth <= max_depth][-3:]

    def select_configs(self, depth: int | None = None) -> KernelConfigs:
        depth = depth or self.list_depths(_DEFAULT_REGISTER_COUNT)[-1]
        # Only NVIDIA runs every three-input gate as one instruction.
        fan_in = 3 if self.device.vendor_id == _NVIDIA_VENDOR_ID else 2
        dense = (
            KernelConfig(
                generations,
                words_per_lane=_DENSE_WORDS_PER_LANE,
                fan_in=fan_in,
                prefetches=True,
                max_rows_per_lane=_DEEP_ROWS_PER_LANE
                if generations > 1
                else _SINGLE_STEP_ROWS_PER_LANE,
            )
            for generations in sorted({depth, 1}, reverse=True)
        )
        # A tile pass has an odd depth, and one more stage.
        stage_count = min(self._compute_max_depth(1, _DEFAULT_REGISTER_COUNT), _DEPTHS[-1])
        tiled = (
            KernelConfig(generations, is_tiled=True, words_per_lane=1, fan_in=fan_in)
            for generations in sorted({1, max(1, stage_count // 2 * 2 - 1)})
        )
        return KernelConfigs(tuple(dense), tuple(tiled))

    def list_variants(self, config: KernelConfig) -> Iterable[KernelConfig]:
        return [
            replace(config, fan_in=fan_in, words_per_lane=word_count)
            for fan_in in (2, 3)
            for word_count in (1, _DENSE_WORDS_PER_LANE)
        ]
