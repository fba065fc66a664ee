"""Wrappers of the CUDA driver API, for both engines and the viewer: devices, memory and launches.

All calls use the device's primary context, which other libraries share, and its default stream, so
copies and launches execute in call order. Only `PinnedBuffer` has a stream of its own.
"""

import ctypes
import threading
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.engines.gpu.cuda.compiler import INSTALL_REMEDY, KernelBinary
from gpulife.engines.gpu.device import is_strided
from gpulife.engines.gpu.ir import THREADS_PER_BLOCK, WARP_SIZE
from gpulife.engines.gpu.launch_config import DeviceProperties
from gpulife.errors import EngineError, GpulifeError, SizeError
from gpulife.geometry import ceil_div
from gpulife.system.memory import get_free_memory

_REMEDIES = {
    "CUDA_ERROR_NO_DEVICE": "no NVIDIA GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES",
    "CUDA_ERROR_STUB_LIBRARY": "the toolkit's stub was loaded; remove it from the library path",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "the NVIDIA driver was updated; restart the computer",
    "CUDA_ERROR_INVALID_IMAGE": f"the driver is older than the compiler; {INSTALL_REMEDY}",
    "CUDA_ERROR_NO_BINARY_FOR_GPU": f"the driver is older than the compiler; {INSTALL_REMEDY}",
}
_OUT_OF_MEMORY = "the GPU is out of memory; use a smaller universe, or the cpu engine"


@cache
def load_bindings() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise EngineError(f"cuda-bindings is not installed: {INSTALL_REMEDY}") from error
    return driver


def call_driver(function_name: str, *arguments: Any) -> Any:
    """Call `function_name` and check its status. Return its single output, or a list of them."""
    function = getattr(load_bindings(), function_name)
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:  # The bindings load the driver library on their first call.
        raise EngineError("no NVIDIA driver with CUDA 12 or later was found") from error
    if status:
        if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
            raise SizeError(f"{function_name} failed: {_OUT_OF_MEMORY}")
        remedy = _REMEDIES.get(status.name, "use the cpu engine, which needs no GPU")
        raise EngineError(f"{function_name} failed with {status.name}: {remedy}")
    return results[0] if len(results) == 1 else results


class Device:
    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.handle = call_driver("cuDeviceGet", ordinal)
        self.name = call_driver("cuDeviceGetName", 256, self.handle).partition(b"\0")[0].decode()

        def get_attribute(name: str) -> int:
            key = getattr(load_bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(call_driver("cuDeviceGetAttribute", key, self.handle))

        major, minor = (get_attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        transfers_per_second = 2 * 1000 * get_attribute("MEMORY_CLOCK_RATE")
        self.properties = DeviceProperties(
            architecture=10 * major + minor,
            multiprocessor_count=get_attribute("MULTIPROCESSOR_COUNT"),
            clock_hz=1000 * get_attribute("CLOCK_RATE"),
            bandwidth=transfers_per_second * get_attribute("GLOBAL_MEMORY_BUS_WIDTH") // 8,
        )
        self.driver_version = str(int(call_driver("cuDriverGetVersion")))
        self._is_integrated = bool(get_attribute("INTEGRATED"))
        self._context = call_driver("cuDevicePrimaryCtxRetain", self.handle)

    def call_in_context(self, function_name: str, *arguments: Any) -> Any:
        """Use `call_driver` in this device's context, then restore the caller's context."""
        call_driver("cuCtxPushCurrent", self._context)
        try:
            return call_driver(function_name, *arguments)
        finally:
            load_bindings().cuCtxPopCurrent()

    def get_free_bytes(self) -> int:
        # An integrated GPU uses host memory, and the driver counts the page cache as allocated.
        if self._is_integrated:
            return get_free_memory()
        return int(self.call_in_context("cuMemGetInfo")[0])

    def allocate_buffer(self, size: int) -> "DeviceBuffer":
        return DeviceBuffer(self, size)

    def synchronize(self) -> None:
        self.call_in_context("cuStreamSynchronize", 0)

    def release_handle(self, function_name: str, handle: Any) -> None:
        """Free `handle` with `function_name`. Errors are ignored: a finalizer cannot raise them."""
        with suppress(GpulifeError):
            self.call_in_context(function_name, handle)


_get_device = cache(Device)


def count_devices() -> int:
    """Return the number of devices in CUDA_VISIBLE_DEVICES."""
    call_driver("cuInit", 0)
    return int(call_driver("cuDeviceGetCount"))


def open_device(ordinal: int = 0) -> Device:
    if ordinal >= (device_count := count_devices()):
        raise EngineError(f"the GPU index must be below {device_count}, got {ordinal}")
    return _get_device(ordinal)


class DeviceBuffer:
    """Implements `Buffer`."""

    def __init__(self, device: Device, size: int) -> None:
        self.device = device
        self.size = size
        try:
            self.pointer = int(device.call_in_context("cuMemAlloc", size))
        except SizeError as error:
            free_bytes = device.get_free_bytes()
            message = f"cannot allocate {size:,} bytes with {free_bytes:,} free: {_OUT_OF_MEMORY}"
            raise SizeError(message) from error
        weakref.finalize(self, device.release_handle, "cuMemFree", self.pointer).atexit = False

    def clear(self, size: int) -> None:
        self.device.call_in_context("cuMemsetD8", self.pointer, 0, size)

    def copy_from(self, source: "DeviceBuffer", source_offset: int, offset: int, size: int) -> None:
        pointers = self.pointer + offset, source.pointer + source_offset
        self.device.call_in_context("cuMemcpyDtoDAsync", *pointers, size, 0)

    def upload(self, array: NDArray[Any], offset: int = 0, pitch: int = 0) -> None:
        array = np.ascontiguousarray(array)
        if is_strided(array, pitch):
            self._copy_rows(array, offset, pitch, host_role="src", device_role="dst")
        else:
            self.device.call_in_context(
                "cuMemcpyHtoD", self.pointer + offset, array.ctypes.data, array.nbytes
            )

    def download(self, array: NDArray[Any], offset: int = 0, pitch: int = 0) -> None:
        if is_strided(array, pitch):
            self._copy_rows(array, offset, pitch, host_role="dst", device_role="src")
        else:
            self.device.call_in_context(
                "cuMemcpyDtoH", array.ctypes.data, self.pointer + offset, array.nbytes
            )

    def _copy_rows(
        self, array: NDArray[Any], offset: int, pitch: int, host_role: str, device_role: str
    ) -> None:
        memory_types, descriptor = load_bindings().CUmemorytype, load_bindings().CUDA_MEMCPY2D()
        descriptor.Height, descriptor.WidthInBytes = len(array), array[0].nbytes
        for field, value in {
            f"{host_role}MemoryType": memory_types.CU_MEMORYTYPE_HOST,
            f"{host_role}Host": array.ctypes.data,
            f"{host_role}Pitch": array[0].nbytes,
            f"{device_role}MemoryType": memory_types.CU_MEMORYTYPE_DEVICE,
            f"{device_role}Device": self.pointer + offset,
            f"{device_role}Pitch": pitch,
        }.items():
            setattr(descriptor, field, value)
        self.device.call_in_context("cuMemcpy2DUnaligned", descriptor)


class PinnedBuffer:
    """Page-locked host memory, whose copies overlap the launches on the default stream.

    Nothing orders those copies after earlier launches, so the caller synchronizes first.
    """

    def __init__(self, device: Device, size: int) -> None:
        self._device = device
        try:
            self._address = int(device.call_in_context("cuMemHostAlloc", size, 0))
        except SizeError as error:
            raise SizeError(f"cannot page-lock {size:,} bytes of host memory") from error
        memory = (ctypes.c_char * size).from_address(self._address)
        # Every view of `array` keeps `memory` alive.
        weakref.finalize(
            memory, device.release_handle, "cuMemFreeHost", self._address
        ).atexit = False
        self.array = np.frombuffer(memory, np.uint8)
        # A stream without this flag would wait for the default stream, and delay it.
        flags = load_bindings().CUstream_flags.CU_STREAM_NON_BLOCKING
        self._stream = device.call_in_context("cuStreamCreate", flags)
        weakref.finalize(
            self, device.release_handle, "cuStreamDestroy", self._stream
        ).atexit = False

    def copy_ranges(self, pointer: int, ranges: Iterable[range], is_upload: bool) -> None:
        """Copy byte `ranges` to or from the same offsets from `pointer`, and wait for that."""
        call = self._device.call_in_context
        for offsets in ranges:
            host, device = self._address + offsets.start, pointer + offsets.start
            if is_upload:
                call("cuMemcpyHtoDAsync", device, host, len(offsets), self._stream)
            else:
                call("cuMemcpyDtoHAsync", host, device, len(offsets), self._stream)
        call("cuStreamSynchronize", self._stream)


class DeviceKernel:
    """A kernel loaded on a device, for the lifetime of the process."""

    def __init__(self, device: Device, binary: KernelBinary, parameter_count: int) -> None:
        self._device = device
        module = device.call_in_context("cuModuleLoadData", binary.image)
        self._handle = device.call_in_context(
            "cuModuleGetFunction", module, binary.entry_name.encode()
        )
        block_count: int = device.properties.multiprocessor_count * device.call_in_context(
            "cuOccupancyMaxActiveBlocksPerMultiprocessor", self._handle, THREADS_PER_BLOCK, 0
        )
        self.resident_warp_count = block_count * THREADS_PER_BLOCK // WARP_SIZE

        # cuLaunchKernel takes the address of an array of pointers to the arguments.
        self._arguments = np.zeros(parameter_count, np.uint64)
        offsets = 8 * np.arange(parameter_count, dtype=np.uint64)
        self._pointers = self._arguments.ctypes.data + offsets
        self._pointers_address = self._pointers.ctypes.data
        self._arguments_lock = threading.Lock()

    def launch(self, thread_count: int, arguments: Sequence[int]) -> None:
        shape = (ceil_div(thread_count, THREADS_PER_BLOCK), 1, 1, THREADS_PER_BLOCK, 1, 1)
        with self._arguments_lock:
            self._arguments[:] = arguments
            self._device.call_in_context(
                "cuLaunchKernel", self._handle, *shape, 0, 0, self._pointers_address, 0
            )
