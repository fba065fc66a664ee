"""What `GpuEngine` requires of a GPU API. Copies and launches execute in call order."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray


class Buffer(Protocol):
    """Device memory that is freed with this object. Offsets, pitches and sizes are in bytes."""

    size: int
    pointer: int
    """The kernel argument that refers to this buffer. It is never 0."""

    def clear(self, size: int) -> None: ...

    def copy_from(self, source: Any, source_offset: int, offset: int, size: int) -> None:
        """Copy from `source`, another buffer on the same device."""

    def upload(self, array: NDArray[Any], offset: int = 0, pitch: int = 0) -> None:
        """Copy `array` to `offset`. A non-zero `pitch` is the row stride on the device."""

    def download(self, array: NDArray[Any], offset: int = 0, pitch: int = 0) -> None:
        """Wait for the queued work, then copy from `offset` into the contiguous `array`."""


class LoadedKernel(Protocol):
    resident_warp_count: int
    """The number of warps that fills the device."""

    def launch(self, thread_count: int, arguments: Sequence[int]) -> None:
        """Launch at least `thread_count` threads asynchronously."""


class Device(Hashable, Protocol):
    name: str
    driver_version: str

    def get_free_bytes(self) -> int: ...

    def allocate_buffer(self, size: int) -> Buffer:
        """Raise SizeError if the device is out of memory."""

    def synchronize(self) -> None: ...


def is_strided(array: NDArray[Any], pitch: int) -> bool:
    return len(array) > 1 and pitch > array[0].nbytes
