"""The base class of the Numba and CuPy compilers, with a disk cache of their binaries."""

from abc import ABC, abstractmethod
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, NamedTuple

from gpulife.engines.gpu.ir import Kernel
from gpulife.errors import EngineError, KernelError
from gpulife.system import disk_cache

_CACHE_NAMESPACE = "gpu"

INSTALL_REMEDY = (
    'install gpulife with the extra "cuda13", '
    'or with "cuda12" for a driver older than 580 or a GPU older than Turing'
)


class KernelBinary(NamedTuple):
    image: bytes
    """What the driver loads as a module."""
    entry_name: str


class Compiler(ABC):
    library_name: ClassVar[str]
    """For error messages."""

    module_name: ClassVar[str]
    """A top-level module that only this library provides."""

    output_format = "cubin"
    """Or "ptx", which the driver also loads."""

    def locate_library(self) -> Path:
        """Return the library's path without importing it. Raise EngineError if it is missing."""
        spec = find_spec(self.module_name)
        if spec is None or spec.origin is None:
            raise EngineError(f"{self.library_name} is not installed: {INSTALL_REMEDY}")
        return Path(spec.origin)

    def build_kernel(self, kernel: Kernel, architecture: int) -> KernelBinary:
        """Return `kernel` compiled for sm_`architecture`, from the disk cache if possible."""
        key = f"{self.version_key} {architecture} {self.output_format} {kernel}"
        if entry := disk_cache.load_entry(_CACHE_NAMESPACE, key):
            entry_name, _, image = entry.partition(b"\0")
            return KernelBinary(image, entry_name.decode())
        try:
            binary = self._compile_kernel(kernel, architecture)
        except Exception as error:  # The three layers of third-party compilers share no base class.
            raise KernelError(
                f"{self.library_name} cannot compile for sm_{architecture} "
                f"({type(error).__name__}: {error}): {INSTALL_REMEDY}"
            ) from error
        entry = f"{binary.entry_name}\0".encode() + binary.image
        disk_cache.store_entry(_CACHE_NAMESPACE, key, entry)
        return binary

    @abstractmethod
    def _compile_kernel(self, kernel: Kernel, architecture: int) -> KernelBinary: ...

    @cached_property
    def version_key(self) -> str:
        """Text that changes when the library is reinstalled or the GPU code is edited."""
        library_path = self.locate_library()
        source_hash = disk_cache.hash_sources(Path(__file__).parents[1])
        bindings_version = version("cuda-bindings")
        return f"{library_path} {library_path.stat().st_mtime_ns} {source_hash} {bindings_version}"


def list_compiler_options(kernel: Kernel, architecture: int) -> list[str]:
    """Return the NVRTC or nvJitLink options that compile `kernel` for sm_`architecture`."""
    register_options = [f"-maxrregcount={kernel.max_registers}"] if kernel.max_registers else []
    return [f"-arch=sm_{architecture}", *register_options]
