"""Compiler options and intrinsics for the host's Numba kernels."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from gpulife import geometry
from gpulife.engines import hashing
from gpulife.system import numba_internals

# Kernels allocate nothing, so their arrays need no reference counting.
_OPTIONS = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    **numba_internals.NO_REFERENCE_COUNTING,
}
HELPER_OPTIONS = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "pipeline_class": numba_internals.LinkOnlyCompiler,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on its first call, or load it from the disk cache."""
    return numba_internals.jit_with_cache(function, nogil=True, **_OPTIONS)


def compile_callback(function: Callable[..., None], argument_count: int) -> Any:
    """Compile `function`, whose arguments are int64, to a C function with an `address`."""
    signature = types.void(*[types.int64] * argument_count)
    return numba_internals.compile_cfunc_with_cache(
        function, signature, error_model="numpy", **numba_internals.NO_REFERENCE_COUNTING
    )


def kernel_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels. It compiles faster than it would as a kernel."""
    register_jitable(**HELPER_OPTIONS)(function)
    return function


def inlined_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel_helper`, for a hot function that LLVM would consider too large to inline."""
    register_jitable(forceinline=True, **HELPER_OPTIONS)(function)
    return function


for _function in (
    geometry.ceil_div,
    geometry.round_up,
    geometry.count_blocks,
    hashing.mix_bits,
    hashing.compute_word_index,
    hashing.compute_digest_terms,
):
    kernel_helper(_function)


_POINTER = ir.IntType(8).as_pointer()
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def unpack_tuple(builder: Any, aggregate: Any) -> list[Any]:
    return [builder.extract_value(aggregate, i) for i in range(len(aggregate.type.elements))]


@intrinsic
def fetch_and_increment(_typing_context: Any, _address: Any) -> Any:
    """Atomically increment the int64 at an address, and return its previous value."""

    def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        counter = builder.inttoptr(values[0], _INT64.as_pointer())
        return builder.atomic_rmw("add", counter, _INT64(1), "monotonic")

    return types.int64(types.int64), generate_ir


@intrinsic
def popcount(_typing_context: Any, _word: Any) -> Any:
    def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), generate_ir


def emit_call(builder: Any, address: Any, arguments: list[Any]) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)


@intrinsic
def call_address(_typing_context: Any, _address: Any, arguments: Any) -> Any:
    """Call the void function at an address with `arguments`, a tuple of integers."""

    def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        emit_call(builder, values[0], unpack_tuple(builder, values[1]))

    return types.void(types.int64, arguments), generate_ir


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Emit a prefetch of the cache line at `pointer` into the L2 cache."""
    signature = ir.FunctionType(ir.VoidType(), [_POINTER, _INT32, _INT32, _INT32])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
    builder.call(function, [pointer, _INT32(0), _INT32(2), _INT32(1)])


@intrinsic
def prefetch(_typing_context: Any, _address: Any) -> Any:
    def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        emit_prefetch(builder, builder.inttoptr(values[0], _POINTER))

    return types.void(types.int64), generate_ir


@intrinsic
def copy_bytes(_typing_context: Any, _destination: Any, _source: Any, _byte_count: Any) -> Any:
    def generate_ir(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        destination, source = (builder.inttoptr(address, _POINTER) for address in values[:2])
        memcpy = builder.module.declare_intrinsic("llvm.memcpy", [_POINTER, _POINTER, _INT64])
        is_volatile = ir.IntType(1)(0)
        builder.call(memcpy, [destination, source, values[2], is_volatile])

    return types.void(types.int64, types.int64, types.int64), generate_ir
