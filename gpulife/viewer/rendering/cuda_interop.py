"""Copies an engine's image to a texture without a round trip through host memory."""

from typing import Any, Self

import moderngl

from gpulife.engines.gpu.cuda.driver import Device, load_bindings, open_device
from gpulife.errors import GpulifeError
from gpulife.raster import DeviceImage

_INITIAL_BUFFER_BYTES = 1 << 20
_MAX_DEVICE_COUNT = 16


class CudaInteropBuffer:
    """An OpenGL buffer that CUDA can write. Use it where the OpenGL context is current."""

    def __init__(self, gl_context: moderngl.Context, device: Device) -> None:
        self._gl_context = gl_context
        self._device = device
        self._buffer, self._resource = self._register_buffer(_INITIAL_BUFFER_BYTES)
        # On the default stream, a frame would wait behind every step that the engine has queued.
        flags = int(load_bindings().CUstream_flags.CU_STREAM_NON_BLOCKING)
        self._stream = device.call_in_context("cuStreamCreate", flags)

    @classmethod
    def try_create(cls, gl_context: moderngl.Context, device_index: int) -> Self | None:
        """Return None unless CUDA device `device_index` renders `gl_context` and has interop."""
        try:
            device = open_device(device_index)
            list_type = load_bindings().CUGLDeviceList.CU_GL_DEVICE_LIST_ALL
            count, handles = device.call_in_context("cuGLGetDevices", _MAX_DEVICE_COUNT, list_type)
            is_renderer = int(device.handle) in map(int, handles[:count])
            return cls(gl_context, device) if is_renderer else None
        except GpulifeError:
            return None

    def upload_image(self, image: DeviceImage, texture: moderngl.Texture) -> None:
        """Write `image` at the origin of `texture`, which has one byte per texel."""
        row_count, column_count = image.shape
        byte_count, call = row_count * column_count, self._device.call_in_context
        if byte_count > self._buffer.size:
            replacement = self._register_buffer(2 * byte_count)
            self._release_buffer()
            self._buffer, self._resource = replacement
        call("cuGraphicsMapResources", 1, self._resource, self._stream)
        try:
            pointer, _ = call("cuGraphicsResourceGetMappedPointer", self._resource)
            call("cuMemcpyDtoDAsync", pointer, image.pointer, byte_count, self._stream)
        finally:
            call("cuGraphicsUnmapResources", 1, self._resource, self._stream)
        # The engine reuses the memory of `image` as soon as the caller releases it.
        call("cuStreamSynchronize", self._stream)
        texture.write(self._buffer, viewport=(0, 0, column_count, row_count), alignment=1)

    def close(self) -> None:
        """Call before the OpenGL context is released."""
        self._release_buffer()
        self._device.release_handle("cuStreamDestroy", self._stream)

    def _register_buffer(self, byte_count: int) -> tuple[moderngl.Buffer, Any]:
        flag = load_bindings().CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD
        buffer = self._gl_context.buffer(reserve=byte_count, dynamic=True)
        try:
            return buffer, self._device.call_in_context(
                "cuGraphicsGLRegisterBuffer", buffer.glo, int(flag)
            )
        except GpulifeError:
            buffer.release()
            raise

    def _release_buffer(self) -> None:
        self._device.release_handle("cuGraphicsUnregisterResource", self._resource)
        self._buffer.release()
