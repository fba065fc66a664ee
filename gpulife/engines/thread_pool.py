"""A pool of native worker threads that does not slow down when other programs use the cores.

Numba's OpenMP pool waits at a barrier for every thread, including one that has no core, and can
be configured only through the process's environment. Here the caller works too, and waits only
for the threads that joined the job. A waiting thread spins briefly and then sleeps.

The state is a table of int64 with one cache line per row: the job, then one row per thread.
"""

import ctypes
import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import int32, int64, types
from numba.extending import intrinsic

from gpulife.engines.jit import call_address, compile_callback, kernel_helper
from gpulife.system.numba_internals import get_numba_target

MAX_THREAD_COUNT: int = numba.config.NUMBA_NUM_THREADS

_SPIN_COUNT = 2048
"""About 50 microseconds, which spans the interpreter's work between consecutive kernels."""

# Byte offsets of the shared fields.
_DISPATCH, _ACQUIRE_LOCK, _RELEASE_LOCK = 0, 8, 16
_OPEN_SLOT_COUNT, _ENTRY, _FRAME, _WORKER_COUNT = 64, 72, 80, 88
_FINISHED_COUNT = 128
_THREAD_ROWS, _ROW_BYTES = 192, 64
# Byte offsets within the row of a thread. Thread 0 is the caller.
_IS_ASLEEP, _LOCK = 0, 8

_INT64 = ir.IntType(64)


class ThreadPool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Held by the caller for the duration of a job."""
        self._thread_count = 1
        # Never freed, because the threads run until the process exits.
        allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(
            ("PyMem_RawCalloc", ctypes.pythonapi)
        )
        byte_count = _THREAD_ROWS + MAX_THREAD_COUNT * _ROW_BYTES
        self.address: int = (allocate(1, byte_count + _ROW_BYTES) + _ROW_BYTES - 1) & -_ROW_BYTES
        self._dispatch = compile_callback(_dispatch_job, 4)
        self._serve = compile_callback(_serve_jobs, 2)
        self._set_field(_DISPATCH, self._dispatch.address)
        # CPython's locks are portable, need no GIL, and may be released by any thread.
        allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(
            ("PyThread_allocate_lock", ctypes.pythonapi)
        )
        acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
            ("PyThread_acquire_lock", ctypes.pythonapi)
        )
        release_lock = ctypes.pythonapi["PyThread_release_lock"]
        self._set_field(_ACQUIRE_LOCK, ctypes.cast(acquire_lock, ctypes.c_void_p).value or 0)
        self._set_field(_RELEASE_LOCK, ctypes.cast(release_lock, ctypes.c_void_p).value or 0)
        for index in range(MAX_THREAD_COUNT):
            acquire_lock(lock := allocate_lock(), 1)
            self._set_field(_THREAD_ROWS + index * _ROW_BYTES + _LOCK, lock)

    def _set_field(self, offset: int, value: int) -> None:
        ctypes.c_int64.from_address(self.address + offset).value = value

    def start_threads(self, thread_count: int) -> None:
        """Grow the pool to `thread_count` threads, including the caller."""
        while self._thread_count < thread_count:
            arguments = (self.address, self._thread_count)
            # Counted first, so that Ctrl-C in `start` cannot give two threads one index.
            self._thread_count += 1
            # At the process's thread limit, jobs run on the threads that did start.
            with suppress(RuntimeError):
                threading.Thread(
                    target=self._serve.ctypes, args=arguments, name="gpulife-pool", daemon=True
                ).start()


@cache
def get_pool() -> ThreadPool:
    return ThreadPool()


if hasattr(os, "register_at_fork"):  # A forked child has none of the threads.
    os.register_at_fork(after_in_child=get_pool.cache_clear)


def _dispatch_job(pool: int, entry: int, frame: int, worker_count: int) -> None:
    """Call `entry(worker_index, frame)` here, and on each thread that joins before it returns."""
    _exchange(pool + _ENTRY, entry)
    _exchange(pool + _FRAME, frame)
    _exchange(pool + _WORKER_COUNT, worker_count)
    _exchange(pool + _FINISHED_COUNT, 0)
    _exchange(pool + _OPEN_SLOT_COUNT, worker_count - 1)
    _wake_children(pool, 0)
    call_address(entry, (int64(0), frame))
    joined_count = worker_count - 1 - max(0, _exchange(pool + _OPEN_SLOT_COUNT, 0))
    _wait_until_at_least(pool, 0, pool + _FINISHED_COUNT, joined_count)


def _serve_jobs(pool: int, thread_index: int) -> None:
    while True:
        _wait_until_at_least(pool, thread_index, pool + _OPEN_SLOT_COUNT, 1)
        # The job's fields are stable from a successful claim until this thread has finished.
        worker_index = _fetch_and_add(pool + _OPEN_SLOT_COUNT, -1)
        if worker_index > 0:
            _wake_children(pool, thread_index)
            call_address(_load_atomic(pool + _ENTRY), (worker_index, _load_atomic(pool + _FRAME)))
            _fetch_and_add(pool + _FINISHED_COUNT, 1)
            _wake_thread(pool, 0)


@kernel_helper
def _wait_until_at_least(pool: int, thread_index: int, address: int, minimum: int) -> None:
    row = pool + _THREAD_ROWS + thread_index * _ROW_BYTES
    while True:
        for _ in range(_SPIN_COUNT):
            if _load_atomic(address) >= minimum:
                return
            _pause_processor()
        _exchange(row + _IS_ASLEEP, 1)
        # If another thread has cleared the flag, it releases the lock, which must be consumed.
        if _load_atomic(address) < minimum or not _exchange(row + _IS_ASLEEP, 0):
            call_address(_load_atomic(pool + _ACQUIRE_LOCK), (_load_atomic(row + _LOCK), int32(1)))


@kernel_helper
def _wake_thread(pool: int, thread_index: int) -> None:
    row = pool + _THREAD_ROWS + thread_index * _ROW_BYTES
    if _load_atomic(row + _IS_ASLEEP) and _exchange(row + _IS_ASLEEP, 0):
        call_address(_load_atomic(pool + _RELEASE_LOCK), (_load_atomic(row + _LOCK),))


@kernel_helper
def _wake_children(pool: int, thread_index: int) -> None:
    """Wake threads in a binary tree, so that the caller makes at most two system calls."""
    for child in range(2 * thread_index + 1, 2 * thread_index + 3):
        if child < _load_atomic(pool + _WORKER_COUNT):
            _wake_thread(pool, child)


def _define_atomic(operation: str) -> Any:
    @intrinsic
    def apply_operation(_typing_context: Any, _address: Any, _operand: Any) -> Any:
        def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            pointer = builder.inttoptr(values[0], _INT64.as_pointer())
            return builder.atomic_rmw(operation, pointer, values[1], "seq_cst")

        return types.int64(types.int64, types.int64), generate_ir

    return apply_operation


_exchange, _fetch_and_add = _define_atomic("xchg"), _define_atomic("add")


@intrinsic
def _load_atomic(_typing_context: Any, _address: Any) -> Any:
    def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(values[0], _INT64.as_pointer()), "seq_cst", 8)

    return types.int64(types.int64), generate_ir


@intrinsic
def _pause_processor(_typing_context: Any) -> Any:
    def generate_ir(_context: Any, builder: Any, _signature: Any, _values: Any) -> None:
        triple = get_numba_target()[0]
        if triple.startswith("x86"):
            name, arguments = "llvm.x86.sse2.pause", []
        elif triple.startswith(("aarch64", "arm64")):
            name, arguments = "llvm.aarch64.isb", [ir.IntType(32)(15)]
        else:
            return
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)

    return types.void(), generate_ir
