"""Arrays in CUDA memory, to and from other libraries by DLPack (https://dmlc.github.io/dlpack).

NumPy creates the capsules, so their destructors are C functions that any thread may call.
"""

import ctypes
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpulife.errors import ArgumentError

CPU_DEVICE = 1, 0
CUDA_DEVICE_TYPE = 2
_LEGACY_DEFAULT_STREAM = 1
_VERSIONED_HEADER_BYTES = 32
"""A `DLManagedTensorVersioned` has its version, context, deleter and flags before the tensor."""
_FLAGS_OFFSET, _IS_COPIED_FLAG = 24, 2
_DTYPE_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}

_get_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """`DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("dimension_count", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("lane_count", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def _locate_tensor(capsule: Any) -> tuple[_Tensor, int | None]:
    """Return the tensor in `capsule`, and the address of its flags if it has any."""
    address = _get_capsule_pointer(capsule, name := _get_capsule_name(capsule))
    if name == b"dltensor":
        return _Tensor.from_address(address), None
    return _Tensor.from_address(address + _VERSIONED_HEADER_BYTES), address + _FLAGS_OFFSET


class _Buffer(Protocol):
    pointer: int

    def download(self, array: NDArray[Any]) -> None: ...


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A contiguous array whose kernels have finished. A consumer keeps `buffer` alive."""

    buffer: _Buffer
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    device_index: int

    def to_host(self) -> NDArray[Any]:
        array = np.empty(self.shape, self.dtype)
        self.buffer.download(array)
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("copy=False is impossible: the array is on a GPU")
        return np.asarray(self.to_host(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA_DEVICE_TYPE, self.device_index

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device == CPU_DEVICE and copy is not False:
            return mark_as_copy(self.to_host().__dlpack__(max_version=max_version))
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(
                f"an array on CUDA device {self.device_index} can be shared there or copied to "
                f"the CPU, got {dl_device=}, {copy=}"
            )
        interface = {"shape": self.shape, "typestr": self.dtype.str, "version": 3}
        interface["data"] = self.buffer.pointer, False
        # NumPy does not read the memory. The array's base is the namespace, which owns the buffer.
        owner = SimpleNamespace(__array_interface__=interface, buffer=self.buffer)
        capsule = np.asarray(owner).__dlpack__(max_version=max_version)
        _locate_tensor(capsule)[0].device[:] = self.__dlpack_device__()
        return capsule


def mark_as_copy(capsule: Any) -> Any:
    """Tell the consumer of `capsule` that nothing else refers to its memory."""
    if flags_address := _locate_tensor(capsule)[1]:
        ctypes.c_uint64.from_address(flags_address).value |= _IS_COPIED_FLAG
    return capsule


@dataclass(frozen=True, eq=False)
class BorrowedArray:
    """Another library's 2-D array in CUDA memory, valid in the default stream while this lives."""

    capsule: Any
    pointer: int
    shape: tuple[int, int]
    byte_strides: tuple[int, int]
    type_name: str
    """As in NumPy: "u1", "b1", "f4" and so on."""
    device_index: int


def borrow_cuda_array(array: Any) -> BorrowedArray | None:
    """Return a view of `array`, or None unless it is a non-empty 2-D array on a CUDA device."""
    if _get_device(array)[0] != CUDA_DEVICE_TYPE:
        return None
    capsule = _call_producer(array.__dlpack__, stream=_LEGACY_DEFAULT_STREAM, max_version=(1, 0))
    tensor = _locate_tensor(capsule)[0]
    if tensor.dimension_count != 2 or tensor.lane_count != 1 or not all(tensor.shape[:2]):
        return None
    (height, width), item_bytes = tensor.shape[:2], tensor.type_bits // 8
    row_stride, column_stride = tensor.strides[:2] if tensor.strides else (width, 1)
    return BorrowedArray(
        capsule,
        tensor.data + tensor.byte_offset,
        (height, width),
        (row_stride * item_bytes, column_stride * item_bytes),
        f"{_DTYPE_KINDS.get(tensor.type_code, '?')}{item_bytes}",
        tensor.device[1],
    )


def convert_to_numpy(array: ArrayLike) -> NDArray[Any]:
    """Return `array` in host memory, which may be any library's, on any device."""
    is_on_cpu = _get_device(array) == CPU_DEVICE
    if is_on_cpu and (hasattr(array, "__array__") or not hasattr(array, "__dlpack__")):
        return np.asarray(_call_producer(np.asarray, array))
    return np.asarray(_call_producer(np.from_dlpack, array, device="cpu"))


def _get_device(array: Any) -> tuple[int, int]:
    return array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else CPU_DEVICE


def _call_producer(function: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except (BufferError, RuntimeError, TypeError) as error:
        raise ArgumentError(f"cannot read the array: {error}") from error
