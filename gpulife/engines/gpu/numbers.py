"""Bit-sliced numbers in a kernel: value k holds bit k of the integers of 32 cells."""

from collections.abc import Sequence
from functools import partial

from gpulife.engines.gpu.ir import DType, KernelBuilder, Value
from gpulife.engines.gpu.pipeline import emit_gate
from gpulife.rules import bit_slices

type Number = list[Value]
type Term = bit_slices.Term[Value]


def create_gate_emitter(builder: KernelBuilder) -> bit_slices.GateEmitter[Value]:
    return partial(emit_gate, builder.declare_variable(0, DType.UINT32))


def declare_number(builder: KernelBuilder, bit_count: int) -> Number:
    return [builder.declare_variable(0, DType.UINT32) for _ in range(bit_count)]


def assign_number(variables: Number, number: Sequence[Value | int]) -> None:
    for variable, bits in zip(variables, number, strict=True):
        variable.assign(bits)


def emit_sum(terms: Sequence[Term], bit_count: int) -> Number:
    return bit_slices.emit_sum(create_gate_emitter(terms[0][0].builder), terms, bit_count)
