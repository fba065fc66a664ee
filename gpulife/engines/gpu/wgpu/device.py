"""Implements `Device` with wgpu: buffers, launches, and their division into submissions."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray

from gpulife.engines.gpu.device import is_strided
from gpulife.engines.gpu.ir import THREADS_PER_BLOCK, Kernel, KernelBuilder, Pointer, Value
from gpulife.engines.gpu.wgpu.adapters import get_adapter_kind
from gpulife.engines.gpu.wgpu.wgsl import WgslModule
from gpulife.errors import EngineError, KernelError, SizeError
from gpulife.geometry import ceil_div, round_up
from gpulife.system.memory import get_free_memory
from gpulife.system.signals import DeferredInterrupt

MAX_BUFFER_BYTES = {"discrete": 1 << 29, "integrated": 1 << 27, "software": 1 << 27}
"""A launch covers at most one buffer, which the slowest such GPU steps in well under a second.

Windows resets a display GPU after a submission of two seconds.
"""
MAX_SUBMISSION_BYTES, MAX_SUBMISSION_COMMANDS = 1 << 26, 64
"""Commands are batched up to these limits, on the sizes of their buffers and on their number."""
MAX_QUEUED_SUBMISSIONS, MAX_QUEUED_SECONDS = 64, 0.25
"""Every read and Ctrl-C waits for the queue, so the host stays this little ahead of the device."""
_RESIDENT_WARP_COUNTS = {"discrete": 2048, "integrated": 512, "software": 256}
"""Estimates, because WebGPU reports no core count."""
_MAX_BLOCKS_PER_DIMENSION = 65535
_STORAGE_USAGE = "STORAGE|COPY_SRC|COPY_DST"


class WgpuDevice:
    def __init__(self, adapter: Any) -> None:
        info, limits = adapter.info, adapter.limits
        self.name: str = info["device"]
        self.kind, self.vendor_id = get_adapter_kind(adapter), info["vendor_id"]
        self.driver_version = f"{info['backend_type']} {info['description']}"
        self.max_buffer_bytes: int = min(
            limits["max-storage-buffer-binding-size"],
            limits["max-buffer-size"],
            MAX_BUFFER_BYTES[self.kind],
        )
        self.handles: dict[int, Any] = {}
        """The wgpu buffer for each pointer."""
        self._pointers = count(1)
        self._released_pointers: deque[int] = deque()
        self._lock = threading.Lock()
        self._failure: str | None = None
        self._encoder: Any = None
        self._command_count = self._command_bytes = self._submission_count = 0
        self._queued_bytes, self._max_queued_bytes = 0, MAX_SUBMISSION_BYTES
        with self.call_driver():
            names = "max-storage-buffer-binding-size", "max-buffer-size"
            self.handle = adapter.request_device_sync(
                required_limits=dict.fromkeys(names, self.max_buffer_bytes)
            )
            self._fence = self.handle.create_buffer(size=4, usage=_STORAGE_USAGE)

    @contextmanager
    def call_driver(self) -> Iterator[None]:
        """Serialize the body's calls. After an error, commands may be lost, so all later fail."""
        # Ctrl-C would leave a command half encoded.
        with DeferredInterrupt(), self._lock:
            if self._failure is None:
                try:
                    self._destroy_released_buffers()
                    yield
                    return
                except (wgpu.GPUError, RuntimeError) as error:
                    self._failure = " ".join(str(error).split())
            raise EngineError(
                f"the {self.name} was lost ({self._failure}); unless the cells were streamed, "
                "restart from a checkpoint, or use the cpu engine"
            )

    def get_free_bytes(self) -> int:
        """WebGPU reports no memory size, so for a discrete GPU this is only an estimate."""
        return get_free_memory()

    def allocate_buffer(self, size: int) -> "WgpuBuffer":
        if size > self.max_buffer_bytes:
            raise SizeError(
                f"a buffer on the {self.name} holds at most {self.max_buffer_bytes:,} bytes, "
                f"got {size:,}"
            )
        with self.call_driver():
            try:
                handle = self.handle.create_buffer(size=round_up(size, 8), usage=_STORAGE_USAGE)
            except wgpu.GPUOutOfMemoryError:
                raise SizeError(
                    f"cannot allocate {size:,} bytes: the {self.name} is out of memory; "
                    "use a smaller universe, or the cpu engine"
                ) from None
            self.handles[pointer := next(self._pointers)] = handle
        buffer = WgpuBuffer(self, pointer, size)
        weakref.finalize(buffer, self._release_buffer, pointer).atexit = False
        return buffer

    def _release_buffer(self, pointer: int) -> None:
        self._released_pointers.append(pointer)
        # A finalizer may run on the thread that holds the lock. The next call then does this.
        if not self._lock.locked():
            with suppress(EngineError), self.call_driver():
                pass

    def _destroy_released_buffers(self) -> None:
        while self._released_pointers:
            self.submit_commands()
            self.handles.pop(self._released_pointers.pop()).destroy()

    @contextmanager
    def encode_command(self, byte_count: int) -> Iterator[Any]:
        """Yield the command encoder, for a command that accesses up to `byte_count` bytes."""
        with self.call_driver():
            self._encoder = self._encoder or self.handle.create_command_encoder()
            yield self._encoder
            self._command_count += 1
            self._command_bytes += byte_count
            self._queued_bytes += byte_count
            if (
                self._command_count >= MAX_SUBMISSION_COMMANDS
                or self._command_bytes >= MAX_SUBMISSION_BYTES
            ):
                self.submit_commands()
            if (
                self._submission_count >= MAX_QUEUED_SUBMISSIONS
                or self._queued_bytes >= self._max_queued_bytes
            ):
                self._drain_queue()

    def _drain_queue(self) -> None:
        """Wait for all commands, and scale the queue's limit to last `MAX_QUEUED_SECONDS`."""
        byte_count, start_time = self._queued_bytes, time.perf_counter()
        self.read_bytes(self._fence, 0, 4)
        # At most doubled: a short wait may only mean that the device kept up with the host.
        scale = 1 / max(0.5, (time.perf_counter() - start_time) / MAX_QUEUED_SECONDS)
        self._max_queued_bytes = max(MAX_SUBMISSION_BYTES, int(byte_count * scale))

    def submit_commands(self) -> None:
        """Call inside `call_driver`."""
        if encoder := self._encoder:
            self._encoder, self._command_count, self._command_bytes = None, 0, 0
            self.handle.queue.submit([encoder.finish()])
            self._submission_count += 1

    def read_bytes(self, handle: Any, offset: int, size: int) -> NDArray[np.uint8]:
        """Wait for all commands, and read a wgpu buffer. Call inside `call_driver`."""
        self.submit_commands()
        self._submission_count = self._queued_bytes = 0
        data = self.handle.queue.read_buffer(handle, offset, round_up(size, 4))
        return np.frombuffer(data, np.uint8, size)

    def load_kernel(self, kernel: Kernel) -> "WgpuKernel":
        return WgpuKernel(self, kernel)

    def synchronize(self) -> None:
        with self.call_driver():
            self.read_bytes(self._fence, 0, 4)

    @cached_property
    def copy_kernel(self) -> "WgpuKernel":
        """WebGPU has no strided copy between buffers."""
        kernel = WgpuKernel(self, _generate_copy_kernel())
        source, target = self.allocate_buffer(128), self.allocate_buffer(128)
        words = np.arange(1, 17, dtype=np.uint64) * np.uint64(0x100000001)
        source.upload(words)
        kernel.launch(6, _CopyArguments(source.pointer, 8, 40, target.pointer, 16, 32, 2, 3))
        expected = np.zeros_like(words)
        expected[[2, 3, 6, 7, 10, 11]] = words[[1, 2, 6, 7, 11, 12]]
        target.download(words)
        if not np.array_equal(words, expected):
            raise KernelError(f"the copy kernel failed its self-test on the {self.name}")
        return kernel


class WgpuBuffer:
    def __init__(self, device: WgpuDevice, pointer: int, size: int) -> None:
        self._device, self._handle = device, device.handles[pointer]
        self.pointer, self.size = pointer, size

    def clear(self, size: int) -> None:
        with self._device.encode_command(size) as encoder:
            encoder.clear_buffer(self._handle, 0, round_up(size, 4))

    def copy_from(self, source: "WgpuBuffer", source_offset: int, offset: int, size: int) -> None:
        with self._device.encode_command(size) as encoder:
            encoder.copy_buffer_to_buffer(source._handle, source_offset, self._handle, offset, size)

    def upload(self, array: NDArray[Any], offset: int = 0, pitch: int = 0) -> None:
        device = self._device
        if is_strided(array, pitch):
            staging = device.allocate_buffer(array.nbytes)
            staging.upload(array)
            self._copy_rows(array, staging.pointer, 0, array[0].nbytes, self.pointer, offset, pitch)
            return
        with device.call_driver():
            # A write takes effect before the commands that have not been submitted.
            device.submit_commands()
            device.handle.queue.write_buffer(self._handle, offset, np.ascontiguousarray(array))
            # Submit the write, or its staging memory would accumulate.
            device.handle.queue.submit([])

    def download(self, array: NDArray[Any], offset: int = 0, pitch: int = 0) -> None:
        device = self._device
        if is_strided(array, pitch):
            staging = device.allocate_buffer(array.nbytes)
            self._copy_rows(array, self.pointer, offset, pitch, staging.pointer, 0, array[0].nbytes)
            staging.download(array)
            return
        with device.call_driver():
            data = device.read_bytes(self._handle, offset, array.nbytes)
        array[...] = data.view(array.dtype).reshape(array.shape)

    def _copy_rows(self, array: NDArray[Any], *locations: int) -> None:
        row_count, word_count = array.shape
        self._device.copy_kernel.launch(array.size, (*locations, word_count, row_count))


class WgpuKernel:
    def __init__(self, device: WgpuDevice, kernel: Kernel) -> None:
        module = WgslModule(kernel)
        self._device, self._buffer_indices = device, module.buffer_indices
        self.resident_warp_count = _RESIDENT_WARP_COUNTS[device.kind]
        with device.call_driver():
            try:
                shader = device.handle.create_shader_module(code=module.text)
                self._pipeline = device.handle.create_compute_pipeline(
                    layout="auto", compute={"module": shader, "entry_point": "main"}
                )
            except wgpu.GPUError as error:
                raise KernelError(f"wgpu cannot compile {kernel.name!r}: {error}") from None
            self._layout = self._pipeline.get_bind_group_layout(0)
            # Bound for a null pointer, which the kernel does not access.
            self._null_handles = {
                index: device.handle.create_buffer(size=8, usage=_STORAGE_USAGE)
                for index in module.buffer_indices
            }
        # A run repeats the same launches.
        self._get_bind_group = lru_cache(1024)(self._create_bind_group)

    def _create_bind_group(self, arguments: tuple[int, ...]) -> tuple[Any, int]:
        """Return the bindings for `arguments`, and the size of their largest buffer."""
        device, values = self._device, np.zeros(round_up(len(arguments), 2), np.uint64)
        values[: len(arguments)] = arguments
        handles = [device.handle.create_buffer_with_data(data=values, usage="UNIFORM")]
        for index in self._buffer_indices:
            pointer = arguments[index]
            handles.append(device.handles[pointer] if pointer else self._null_handles[index])
        entries = [
            {"binding": binding, "resource": {"buffer": handle}}
            for binding, handle in enumerate(handles)
        ]
        group = device.handle.create_bind_group(layout=self._layout, entries=entries)
        return group, max(handle.size for handle in handles)

    def launch(self, thread_count: int, arguments: Sequence[int]) -> None:
        block_count = ceil_div(thread_count, THREADS_PER_BLOCK)
        row_count = ceil_div(block_count, _MAX_BLOCKS_PER_DIMENSION)
        with self._device.call_driver():
            bind_group, byte_count = self._get_bind_group(tuple(arguments))
        with self._device.encode_command(byte_count) as encoder:
            compute_pass = encoder.begin_compute_pass()
            compute_pass.set_pipeline(self._pipeline)
            compute_pass.set_bind_group(0, bind_group)
            compute_pass.dispatch_workgroups(ceil_div(block_count, row_count), row_count)
            compute_pass.end()


class _CopyArguments[T](NamedTuple):
    source: Pointer[T]
    source_offset: T
    source_pitch: T
    destination: Pointer[T]
    offset: T
    pitch: T
    word_count: T
    row_count: T


def _generate_copy_kernel() -> Kernel:
    builder = KernelBuilder("copy_rows")
    copy: _CopyArguments[Value] = builder.declare_arguments(_CopyArguments)
    row, column = divmod(builder.emit_global_thread_index(), copy.word_count)
    with builder.emit_block("if", row < copy.row_count):
        source = copy.source + copy.source_offset + row * copy.source_pitch + column * 8
        destination = copy.destination + copy.offset + row * copy.pitch + column * 8
        builder.emit_intrinsic("store_u64", destination, builder.emit_call("load_u64", source))
    return builder.build_kernel()
