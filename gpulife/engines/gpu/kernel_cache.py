"""Compiles, loads and self-tests each kernel once in a process, just before its first use."""

import threading
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from gpulife.engines.gpu.device import LoadedKernel
from gpulife.engines.gpu.ir import Kernel
from gpulife.errors import EngineError, KernelError

if TYPE_CHECKING:
    from gpulife.engines.gpu.engine import GpuEngine

_kernels: dict[Hashable, LoadedKernel] = {}
# Reentrant, because a self-test uses the kernel under test, and may load others.
_lock = threading.RLock()


def load_verified_kernel(
    engine: "GpuEngine",
    key: Hashable,
    generate_kernel: Callable[[], Kernel],
    run_self_test: Callable[[], bool],
) -> LoadedKernel:
    """Return the kernel that `key` identifies. Raise KernelError if it cannot be trusted."""
    key = engine.name, engine.device, key
    with _lock:
        if key not in _kernels:
            kernel, has_passed = generate_kernel(), False
            try:
                _kernels[key] = engine.compile_kernel(kernel)
                has_passed = run_self_test()
            except EngineError as error:
                raise KernelError(str(error)) from error
            finally:
                if not has_passed:
                    _kernels.pop(key, None)
            if not has_passed:
                raise KernelError(
                    f"the kernel {kernel.name!r} of the {engine.name} engine failed its self-test "
                    f"on the {engine.device.name}: use the cpu engine"
                )
        return _kernels[key]
