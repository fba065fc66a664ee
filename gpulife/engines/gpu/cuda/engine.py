"""What the `cuda` and `cupy` engines share. They differ only in their compiler."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from gpulife.engines.gpu import launch_config
from gpulife.engines.gpu.cells import GpuImage
from gpulife.engines.gpu.cuda import driver
from gpulife.engines.gpu.cuda.compiler import Compiler
from gpulife.engines.gpu.engine import GpuEngine
from gpulife.engines.gpu.ir import Kernel
from gpulife.engines.gpu.launch_config import KernelConfigs
from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.geometry import Viewport
from gpulife.rules.circuit import count_gates_per_cell


class CudaDriverEngine(GpuEngine):
    compiler: ClassVar[Compiler]
    device: driver.Device
    max_width = 2**33
    """The driver's 2D copies need a pitch below 2**31 bytes."""

    @classmethod
    def count_devices(cls) -> int:
        return driver.count_devices()

    @classmethod
    def open_device(cls) -> driver.Device:
        return driver.open_device(cls.device_index)

    @classmethod
    def get_device_name(cls) -> str:
        name = super().get_device_name()
        cls.compiler.locate_library()
        return name

    def compile_kernel(self, kernel: Kernel) -> driver.DeviceKernel:
        binary = self.compiler.build_kernel(kernel, self.device.properties.architecture)
        return driver.DeviceKernel(self.device, binary, len(kernel.parameters))

    def get_version_key(self) -> str:
        return f"{self.device.properties} {self.device.driver_version} {self.compiler.version_key}"

    def estimate_update_rate(self) -> float:
        return 32 * self.device.properties.alu_rate / (count_gates_per_cell(self.circuit) + 2)

    def list_depths(self) -> list[int]:
        properties = self.device.properties
        return launch_config.list_pipeline_depths(self.circuit, properties, self.grid.wraps)[-3:]

    def select_configs(self, depth: int | None = None) -> KernelConfigs:
        properties = self.device.properties
        return launch_config.select_kernel_configs(self.circuit, properties, self.grid.wraps, depth)

    def list_variants(self, config: KernelConfig) -> Iterable[KernelConfig]:
        return [replace(config, multiplier_shift_count=count) for count in range(3)]

    def render_device_view(self, viewport: Viewport) -> GpuImage:
        image = self._render_image(viewport)
        self.synchronize()
        return image

    def create_pinned_staging(self) -> "_PinnedStaging":
        return _PinnedStaging(self)

    def transfer_rows(self, memory: driver.PinnedBuffer, rows: range, is_upload: bool) -> None:
        """Copy `rows` between the front buffer and `memory`, which has the same layout."""
        ranges = (
            range(*(self._compute_byte_offset(plane, row, 0) for row in (rows.start, rows.stop)))
            for plane in range(self.grid.plane_count)
        )
        memory.copy_ranges(self._front_buffer.pointer, ranges, is_upload)


class _PinnedStaging:
    """Implements `Staging`."""

    def __init__(self, engine: CudaDriverEngine) -> None:
        self._engine, grid = engine, engine.grid
        self._memory = driver.PinnedBuffer(engine.device, grid.packed_bytes)
        self.cells = self._memory.array.view(np.uint64).reshape(grid.plane_count, grid.height, -1)

    def upload_rows(self, rows: range) -> None:
        self._engine.transfer_rows(self._memory, rows, is_upload=True)

    def download_rows(self, rows: range) -> None:
        self._engine.transfer_rows(self._memory, rows, is_upload=False)
