"""A fake NVIDIA driver library that runs beneath the real cuda-bindings and interprets PTX.

The bindings resolve every driver function through cuGetProcAddress. A C shim with that one function
returns the methods of `FakeDriver`, so the bindings marshal every argument as for a real device.

Work on the default stream runs at once. A copy on another stream runs only when that stream is
synchronized, and it is a fault if the two streams use one allocation with no wait in between.
"""

# ruff: noqa: N802

import ctypes
import shutil
import subprocess
import tempfile
import threading
from collections import defaultdict
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache, partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest import mock

import numpy as np

from gpulife.engines import registry
from gpulife.engines.gpu import array_kernels, fill_kernel, kernel_cache, reductions, tile_kernels
from gpulife.engines.gpu.cuda.compiler import Compiler
from gpulife.engines.gpu.cuda.driver import load_bindings, open_device
from gpulife.engines.gpu.ir import Block, DType, Operation, Reference
from gpulife.engines.registry import has_nvidia_driver
from gpulife.errors import EngineError
from tests.support.ptx import OFFSET_BITS, DeviceFault, DeviceMemory, PtxKernel
from tests.support.tools import require_dependency

KERNEL_GENERATORS = [
    function
    for module in (array_kernels, fill_kernel, reductions, tile_kernels)
    for name, function in vars(module).items()
    if name.startswith("generate_")
]
"""Of every kernel that is independent of the rule."""

DEVICE_NAME = "Fake GPU"
MEMORY_BYTES = 16 << 30

# An H100 scaled to 4 of its 132 multiprocessors, so that small grids also get tall row blocks.
ATTRIBUTES = {
    "COMPUTE_CAPABILITY_MAJOR": 9,
    "COMPUTE_CAPABILITY_MINOR": 0,
    "MULTIPROCESSOR_COUNT": 4,
    "CLOCK_RATE": 1_980_000,
    "MEMORY_CLOCK_RATE": 2_619_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 5120 * 4 // 132,
    "INTEGRATED": 0,
}
CONTEXT_HANDLE = 0xC0
"""The primary context of device 0. Each further device has the next value."""
_LOADER_MODULE = "cuda.bindings._internal.driver"
_SHIM_SOURCE = """
int (*resolve)(const char *, void **);
int cuGetProcAddress_v2(const char *name, void **function) { return resolve(name, function); }
"""


class _CopyEndpoint(ctypes.Structure):
    _fields_ = (
        *(("x", c_size_t), ("y", c_size_t), ("memory_type", c_int), ("host", c_uint64)),
        *(("device", c_uint64), ("array", c_void_p), ("pitch", c_size_t)),
    )


class _CopyDescriptor(ctypes.Structure):
    """CUDA_MEMCPY2D."""

    _fields_ = (
        ("source", _CopyEndpoint),
        ("target", _CopyEndpoint),
        ("width", c_size_t),
        ("height", c_size_t),
    )


_SIGNATURES = {}


def _export_function(*argument_types, needs_context=True):
    """Register a driver function. It returns None, or an error name without CUDA_ERROR_."""

    def register_method(method):
        _SIGNATURES[method.__name__] = argument_types, needs_context
        return method

    return register_method


def _write_output(address, value, ctype=c_uint64):
    ctype.from_address(address).value = value


def _view_host_bytes(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


class FakeDriver:
    def __init__(self):
        self.has_device = False
        self.device_count = 1
        self.memory = DeviceMemory()
        self.faults = []
        self.launch_count = 0
        self.sync_count = 0
        """Calls that block the host until the device is idle."""
        self.transfer_bytes = 0
        """Bytes copied between the host and a device."""
        self.async_transfer_bytes = 0
        """The part of `transfer_bytes` that may overlap with kernels."""
        self.is_lost = False
        """If true, launches and asynchronous copies fail."""
        self.pinned_memory = {}
        self._stream_queues = {}
        """For each non-blocking stream, its pending (allocation id, target, source)."""
        self._stream_handles = count(0x57)
        self._busy_allocations = defaultdict(set)
        """For each context, the allocations that its default stream may still be using."""
        self._allocation_contexts = {}
        self.gl_buffers = None
        """ModernGL buffers by OpenGL name, or None if OpenGL interop is unavailable."""
        self.registered_buffers = {}
        self._modules = {}
        self._module_contexts = {}
        self._thread_local = threading.local()
        self._lock = threading.RLock()
        self._exports = {
            name.encode(): CFUNCTYPE(c_int, *types)(
                partial(self._dispatch_call, name, needs_context)
            )
            for name, (types, needs_context) in _SIGNATURES.items()
        }
        self.resolver = CFUNCTYPE(c_int, c_char_p, c_void_p)(self._resolve_function)

    def _resolve_function(self, name, result):
        _write_output(result, ctypes.cast(self._exports.get(name), c_void_p).value, c_void_p)
        return 0

    def _dispatch_call(self, name, needs_context, *arguments):
        try:
            if needs_context and self._get_context_stack()[-1] is None:
                raise DeviceFault(f"{name} was called with no current context")
            with self._lock:
                error = getattr(self, name)(*arguments)
        except BaseException as fault:  # It cannot propagate through C, so it is raised later.
            self.faults.append(fault)
            error = "LAUNCH_FAILED"
        return int(getattr(load_bindings().CUresult, f"CUDA_ERROR_{error}")) if error else 0

    def _get_context_stack(self):
        return vars(self._thread_local).setdefault("contexts", [None])

    def _get_free_bytes(self):
        return MEMORY_BYTES - sum(map(len, list(self.memory.allocations.values())))

    def _record_default_stream_use(self, *addresses):
        allocation_ids = {address >> OFFSET_BITS for address in addresses}
        for queue in list(self._stream_queues.values()):
            if any(allocation_id in allocation_ids for allocation_id, _, _ in queue):
                raise DeviceFault("the default stream uses memory that has a pending copy")
        self._busy_allocations[self._get_context_stack()[-1]] |= allocation_ids

    def _synchronize_default_stream(self):
        self.sync_count += 1
        self._busy_allocations.pop(self._get_context_stack()[-1], None)

    def _enqueue_copy(self, stream, device_address, host_address, size, is_upload):
        if self.is_lost:
            return "LAUNCH_FAILED"
        context, allocation_id = self._get_context_stack()[-1], device_address >> OFFSET_BITS
        assert self._allocation_contexts[allocation_id] == context
        if allocation_id in self._busy_allocations[context]:
            raise DeviceFault("an asynchronous copy uses memory that the default stream may use")
        if not any(
            start <= host_address <= start + len(memory) - size
            for start, memory in list(self.pinned_memory.items())
        ):
            raise DeviceFault("an asynchronous copy uses pageable memory")
        self.transfer_bytes += size
        self.async_transfer_bytes += size
        ends = self.memory.view_bytes(device_address, size), _view_host_bytes(host_address, size)
        return self._stream_queues[stream].append((allocation_id, *ends[:: 1 if is_upload else -1]))

    @_export_function(c_uint, needs_context=False)
    def cuInit(self, flags):
        return None if self.has_device else "NO_DEVICE"

    @_export_function(c_void_p, needs_context=False)
    def cuDriverGetVersion(self, result):
        _write_output(result, load_bindings().CUDA_VERSION, c_int)

    @_export_function(c_void_p, needs_context=False)
    def cuDeviceGetCount(self, result):
        _write_output(result, self.device_count, c_int)

    @_export_function(c_void_p, c_int, needs_context=False)
    def cuDeviceGet(self, result, ordinal):
        if ordinal >= self.device_count:
            return "INVALID_DEVICE"
        return _write_output(result, ordinal, c_int)

    @_export_function(c_void_p, c_int, c_int, needs_context=False)
    def cuDeviceGetName(self, result, size, device):
        _write_output(result, DEVICE_NAME.encode(), ctypes.c_char * size)

    @_export_function(c_void_p, c_int, c_int, needs_context=False)
    def cuDeviceGetAttribute(self, result, attribute, device):
        name = load_bindings().CUdevice_attribute(attribute).name
        _write_output(result, ATTRIBUTES[name.removeprefix("CU_DEVICE_ATTRIBUTE_")], c_int)

    @_export_function(c_void_p, c_int, needs_context=False)
    def cuDevicePrimaryCtxRetain(self, result, device):
        _write_output(result, CONTEXT_HANDLE + device)

    @_export_function(c_void_p, needs_context=False)
    def cuCtxGetCurrent(self, result):
        _write_output(result, self._get_context_stack()[-1] or 0)

    @_export_function(c_void_p, needs_context=False)
    def cuCtxSetCurrent(self, context):
        self._get_context_stack()[-1] = context

    @_export_function(c_void_p, needs_context=False)
    def cuCtxPushCurrent(self, context):
        self._get_context_stack().append(context)

    @_export_function(c_void_p)
    def cuCtxPopCurrent(self, result):
        _write_output(result, self._get_context_stack().pop())

    @_export_function(c_void_p, c_void_p)
    def cuMemGetInfo(self, free, total):
        _write_output(free, self._get_free_bytes())
        _write_output(total, MEMORY_BYTES)

    @_export_function(c_void_p, c_size_t)
    def cuMemAlloc(self, result, size):
        if not 0 < size <= self._get_free_bytes():
            return "OUT_OF_MEMORY" if size else "INVALID_VALUE"
        address = self.memory.allocate(size)
        self._allocation_contexts[address >> OFFSET_BITS] = self._get_context_stack()[-1]
        return _write_output(result, address)

    @_export_function(c_uint64)
    def cuMemFree(self, address):
        self.memory.free(address)

    @_export_function(c_void_p, c_size_t, c_uint)
    def cuMemHostAlloc(self, result, size, flags):
        memory = np.full(size, 0xA5, np.uint8)
        self.pinned_memory[memory.ctypes.data] = memory
        _write_output(result, memory.ctypes.data)

    @_export_function(c_void_p)
    def cuMemFreeHost(self, address):
        del self.pinned_memory[address]

    @_export_function(c_uint64, c_void_p, c_size_t, c_void_p)
    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        return self._enqueue_copy(stream, target, source, size, is_upload=True)

    @_export_function(c_void_p, c_uint64, c_size_t, c_void_p)
    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        return self._enqueue_copy(stream, source, target, size, is_upload=False)

    @_export_function(c_uint64, ctypes.c_ubyte, c_size_t)
    def cuMemsetD8(self, address, value, size):
        self._record_default_stream_use(address)
        contents, allocation_id = self.memory.view_bytes(address, size), address >> OFFSET_BITS
        if value == 0 and size == len(self.memory.allocations[allocation_id]):
            self.memory.allocations[allocation_id] = np.zeros(size, np.uint8)
        else:
            contents[:] = value

    @_export_function(c_uint64, c_void_p, c_size_t)
    def cuMemcpyHtoD(self, target, source, size):
        self._record_default_stream_use(target)
        self.transfer_bytes += size
        self.memory.view_bytes(target, size)[:] = _view_host_bytes(source, size)

    @_export_function(c_void_p, c_uint64, c_size_t)
    def cuMemcpyDtoH(self, target, source, size):
        self.transfer_bytes += size
        self._record_default_stream_use(source)
        self._synchronize_default_stream()
        _view_host_bytes(target, size)[:] = self.memory.view_bytes(source, size)

    @_export_function(c_uint64, c_uint64, c_size_t, c_void_p)
    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        contexts = {self._allocation_contexts.get(end >> OFFSET_BITS) for end in (target, source)}
        assert contexts - {None} == {self._get_context_stack()[-1]}
        self._record_default_stream_use(target, source)
        self.memory.view_bytes(target, size)[:] = self.memory.view_bytes(source, size)

    @_export_function(c_void_p)
    def cuMemcpy2DUnaligned(self, address):
        copy = _CopyDescriptor.from_address(address)
        self.transfer_bytes += copy.width * copy.height
        self._record_default_stream_use(copy.source.device, copy.target.device)
        if copy.target.memory_type == 1:
            self._synchronize_default_stream()

        def view_rows(endpoint):
            assert endpoint.x == endpoint.y == 0
            assert copy.width <= endpoint.pitch < 2**31
            size = (copy.height - 1) * endpoint.pitch + copy.width
            accessors = {
                1: (_view_host_bytes, endpoint.host),
                2: (self.memory.view_bytes, endpoint.device),
            }
            view_bytes, start = accessors[endpoint.memory_type]
            shape = copy.height, copy.width
            return np.ndarray(shape, np.uint8, view_bytes(start, size), strides=(endpoint.pitch, 1))

        view_rows(copy.target)[:] = view_rows(copy.source)

    @_export_function(c_void_p, c_uint)
    def cuStreamCreate(self, result, flags):
        handle = next(self._stream_handles)
        if flags == load_bindings().CUstream_flags.CU_STREAM_NON_BLOCKING:
            self._stream_queues[handle] = []
        _write_output(result, handle)

    @_export_function(c_void_p)
    def cuStreamSynchronize(self, stream):
        if stream not in self._stream_queues:
            self._synchronize_default_stream()
            return
        queue, self._stream_queues[stream] = self._stream_queues[stream], []
        for _, target, source in queue:
            target[:] = source

    @_export_function(c_void_p)
    def cuStreamDestroy(self, stream):
        assert stream
        self._stream_queues.pop(stream, None)

    @_export_function(c_void_p, c_void_p)
    def cuModuleLoadData(self, result, image):
        kernel = PtxKernel(ctypes.string_at(image).decode())
        self._modules[id(kernel)] = kernel
        self._module_contexts[id(kernel)] = self._get_context_stack()[-1]
        _write_output(result, id(kernel))

    @_export_function(c_void_p, c_void_p, c_char_p)
    def cuModuleGetFunction(self, result, module, name):
        if self._modules[module].entry_name != name.decode():
            return "NOT_FOUND"
        return _write_output(result, module)

    @_export_function(c_void_p, c_void_p, c_int, c_size_t)
    def cuOccupancyMaxActiveBlocksPerMultiprocessor(
        self, result, function, block_size, shared_bytes
    ):
        _write_output(result, 3, c_int)

    @_export_function(c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p)
    def cuLaunchKernel(self, function, *launch_arguments):
        grid_x, grid_y, grid_z, block_x, block_y, block_z = launch_arguments[:6]
        shared_bytes, stream, parameters, extra = launch_arguments[6:]
        assert (grid_y, grid_z, block_y, block_z) == (1, 1, 1, 1)
        assert (shared_bytes, stream, extra) == (0, None, None)
        if not (0 < grid_x < 2**31 and 0 < block_x <= 1024):
            return "INVALID_VALUE"
        if self.is_lost:
            return "LAUNCH_FAILED"
        kernel = self._modules[function]
        addresses = (c_uint64 * len(kernel.parameters)).from_address(parameters)
        self.launch_count += 1
        arguments = [c_uint64.from_address(address).value for address in addresses]
        context = self._get_context_stack()[-1]
        assert self._module_contexts[function] == context
        assert self._allocation_contexts.get(arguments[0] >> OFFSET_BITS, context) == context
        self._record_default_stream_use(*arguments)
        return kernel.launch(self.memory, grid_x, block_x, arguments)

    @_export_function(c_void_p, c_void_p, c_uint, c_int, needs_context=False)
    def cuGLGetDevices(self, count, devices, capacity, device_list):
        if self.gl_buffers is None:
            return "INVALID_GRAPHICS_CONTEXT"
        _write_output(count, 1, c_uint)
        return _write_output(devices, 0, c_int)

    @_export_function(c_void_p, c_uint, c_uint)
    def cuGraphicsGLRegisterBuffer(self, result, name, flags):
        self.registered_buffers[name] = SimpleNamespace(
            buffer=self.gl_buffers[name], mapped_address=None
        )
        _write_output(result, name)

    @_export_function(c_void_p)
    def cuGraphicsUnregisterResource(self, resource):
        assert self.registered_buffers.pop(resource).mapped_address is None

    @_export_function(c_uint, c_void_p, c_void_p)
    def cuGraphicsMapResources(self, count, resources, stream):
        registration = self.registered_buffers[c_uint64.from_address(resources).value]
        assert (count, registration.mapped_address) == (1, None)
        registration.mapped_address = self.memory.allocate(registration.buffer.size)

    @_export_function(c_void_p, c_void_p, c_void_p)
    def cuGraphicsResourceGetMappedPointer(self, address, size, resource):
        _write_output(address, self.registered_buffers[resource].mapped_address)
        _write_output(size, self.registered_buffers[resource].buffer.size)

    @_export_function(c_uint, c_void_p, c_void_p)
    def cuGraphicsUnmapResources(self, count, resources, stream):
        registration = self.registered_buffers[c_uint64.from_address(resources).value]
        registration.buffer.write(
            self.memory.view_bytes(registration.mapped_address, registration.buffer.size)
        )
        self.memory.free(registration.mapped_address)
        registration.mapped_address = None


@cache
def has_real_gpu():
    try:
        return open_device().name != DEVICE_NAME
    except EngineError:
        return False


@cache
def _install_driver():
    """Return the process-wide `FakeDriver`: the bindings never unload their first library."""
    driver = FakeDriver()
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, "fake_driver.so"))
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
        subprocess.run(command, input=_SHIM_SOURCE, text=True, check=True)
        library = ctypes.CDLL(path)
    c_void_p.in_dll(library, "resolve").value = ctypes.cast(driver.resolver, c_void_p).value
    loaded_library = SimpleNamespace(_handle_uint=library._handle)
    with mock.patch(f"{_LOADER_MODULE}.load_nvidia_dynamic_lib", return_value=loaded_library):
        load_bindings().cuInit(0)
    return driver


def require_engine_class(name):
    """Return the class of GPU engine `name`. Its compiler is a requirement of the test."""
    engine_class = resolve_name(registry._ENGINES[name].class_path)
    try:
        engine_class.compiler.locate_library()
        load_bindings()
    except EngineError as error:
        require_dependency(False, str(error))
    return engine_class


@contextmanager
def use_gpu_or_fake_driver(name):
    """Make engine `name` usable. Yield the `FakeDriver`, or None on a real GPU."""
    require_engine_class(name)
    if has_real_gpu():
        yield None
        return
    require_dependency(
        not has_nvidia_driver(), "an NVIDIA driver without a usable GPU blocks the fake driver"
    )
    require_dependency(shutil.which("cc"), "the fake driver needs a C compiler")
    require_dependency(find_spec(_LOADER_MODULE), "the fake driver needs a newer cuda-bindings")
    driver = _install_driver()
    try:
        with (
            mock.patch.object(Compiler, "output_format", "ptx"),
            mock.patch.object(driver, "has_device", True),
            mock.patch.object(registry, "has_nvidia_driver", lambda: True),
        ):
            yield driver
    finally:
        faults, driver.faults = driver.faults, []
        if faults:
            raise faults[0]


def break_kernel(monkeypatch, compiler, kernel_name):
    """Make `compiler` miscompile `kernel_name`: bit 1 of each stored value is inverted."""

    def mutate_statements(statements):
        for statement in statements:
            if isinstance(statement, Block):
                statement = statement._replace(body=tuple(mutate_statements(statement.body)))
            elif statement.opcode.startswith(("store_", "atomic_")):
                address, value = statement.operands
                faulty_value = Reference("faulty", DType.UINT64)
                operands = value._replace(dtype=DType.UINT64), Reference(2, DType.UINT64)
                yield Operation("^", (faulty_value,), operands)
                statement = statement._replace(operands=(address, value._replace(value="faulty")))
            yield statement

    def build_faulty_kernel(kernel, architecture, build_kernel=compiler.build_kernel):
        if kernel.name == kernel_name:
            variables = (*kernel.variables, Reference("faulty", DType.UINT64))
            kernel = kernel._replace(
                body=tuple(mutate_statements(kernel.body)), variables=variables
            )
        return build_kernel(kernel, architecture)

    monkeypatch.setattr(compiler, "build_kernel", build_faulty_kernel)
    monkeypatch.setattr(kernel_cache, "_kernels", {})
