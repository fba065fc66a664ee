"""Runs a kernel on the threads of the pool."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from gpulife.engines import thread_pool
from gpulife.engines.jit import HELPER_OPTIONS, emit_call, unpack_tuple
from gpulife.system import numba_internals
from gpulife.system.cpu_limits import get_cpu_count

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def get_thread_count(limit: int | None) -> int:
    """Return `limit`, by default the usable CPU count, capped by the size of the pool."""
    return min(limit or get_cpu_count(), thread_pool.MAX_THREAD_COUNT)


class ParallelKernel(NamedTuple):
    """Wraps a kernel `(pool_address, worker_count, *arguments)` that calls `run_on_threads`."""

    launcher: Callable[..., None]

    def run(self, worker_count: int, *arguments: Any) -> None:
        if worker_count <= 1:
            self.launcher(0, 1, *arguments)
            return
        pool = thread_pool.get_pool()
        with pool.lock:
            pool.start_threads(worker_count)
            self.launcher(pool.address, worker_count, *arguments)


@cache
def _create_helper_dispatcher(function: Callable[..., None]) -> Any:
    return njit(**HELPER_OPTIONS)(function)


@intrinsic
def run_on_threads(
    _typing_context: Any, _pool_address: Any, _worker_count: Any, worker: Any, arguments: Any
) -> Any:
    """Call the kernel `worker(worker_index, work_counter, *arguments)` on each worker thread.

    Worker 0 is this thread, and the only one if the pool address is 0. Any other worker may be
    absent, so workers get their work items from `fetch_and_increment(work_counter)`.
    """
    argument_types = (types.int64, types.int64, *arguments)
    dispatcher = _create_helper_dispatcher(worker.dispatcher.py_func)
    dispatcher.compile(argument_types)
    overload = dispatcher.overloads[argument_types]

    def generate_ir(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        pool_address, worker_count, _, argument_tuple = values
        # The frame holds the work counter, followed by the arguments.
        frame_type = ir.LiteralStructType([_INT64, argument_tuple.type])
        with builder.goto_entry_block():
            frame = builder.alloca(frame_type)
        builder.store(builder.insert_value(frame_type(None), argument_tuple, 1), frame)
        entry = ir.Function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [_INT64] * 2),
            f"{builder.function.name}.worker",
        )
        entry.linkage = "internal"
        entry_builder = ir.IRBuilder(entry.append_basic_block())
        entry_frame = entry_builder.inttoptr(entry.args[1], frame.type)
        tuple_pointer = entry_builder.gep(entry_frame, [_INT32(0), _INT32(1)], inbounds=True)
        numba_internals.emit_overload_call(
            context,
            entry_builder,
            overload,
            [*entry.args, *unpack_tuple(entry_builder, entry_builder.load(tuple_pointer))],
        )
        entry_builder.ret_void()

        frame_address = builder.ptrtoint(frame, _INT64)
        has_pool = builder.icmp_signed("!=", pool_address, _INT64(0))
        with builder.if_else(has_pool) as (parallel_branch, serial_branch):
            with parallel_branch:
                entry_address = builder.ptrtoint(entry, _INT64)
                dispatch_address = builder.load(builder.inttoptr(pool_address, _INT64.as_pointer()))
                emit_call(
                    builder,
                    dispatch_address,
                    [pool_address, entry_address, frame_address, worker_count],
                )
            with serial_branch:
                builder.call(entry, [_INT64(0), frame_address])

    return types.void(types.int64, types.int64, worker, arguments), generate_ir
