"""Builds an LLVM function that operates on vectors of 64-bit words. Offsets are in bytes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from gpulife.engines.cpu.target import Target

Value = Any
INT64 = ir.IntType(64)
_INT32 = ir.IntType(32)


class VectorFunction:
    """A void function whose arguments, including addresses, are 64-bit integers."""

    def __init__(self, module: Any, name: str, argument_count: int, target: Target) -> None:
        self.function = ir.Function(
            module, ir.FunctionType(ir.VoidType(), [INT64] * argument_count), name
        )
        self.function.attributes.add("nounwind")
        # Otherwise spilled vectors straddle cache lines.
        self.function.attributes.alignstack = 64
        self.arguments = self.function.args
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.target = target
        self.vector_type = ir.VectorType(INT64, target.lane_count)

    def cast_to_pointer(self, address: Value) -> Value:
        return self.builder.inttoptr(address, ir.IntType(8).as_pointer())

    def add_offset(self, pointer: Value, offset: Value | int) -> Value:
        return self.builder.gep(pointer, [INT64(offset) if isinstance(offset, int) else offset])

    def load(self, pointer: Value, offset: Value | int, is_scalar: bool = False) -> Value:
        value_type = INT64 if is_scalar else self.vector_type
        pointer = self.builder.bitcast(self.add_offset(pointer, offset), value_type.as_pointer())
        return self.builder.load(pointer, align=1)

    def store(self, vector: Value, pointer: Value, offset: Value | int) -> None:
        pointer = self.builder.bitcast(self.add_offset(pointer, offset), vector.type.as_pointer())
        self.builder.store(vector, pointer, align=1)

    def create_constant(self, word: int) -> Value:
        """Return a vector with `word` in every lane."""
        return self.vector_type([word] * self.target.lane_count)

    def shuffle(self, first: Value, second: Value, indices: Sequence[int]) -> Value:
        mask = ir.VectorType(_INT32, len(indices))(list(indices))
        return self.builder.shuffle_vector(first, second, mask)

    def emit_funnel_shift(self, high: Value, low: Value, shift: int) -> Value:
        """Return high << shift | low >> (64 - shift), in each lane."""
        name = f"llvm.fshl.v{self.target.lane_count}i64"
        return self._call_intrinsic(name, [high, low, self.create_constant(shift)])

    def _call_intrinsic(self, name: str, operands: Sequence[Value]) -> Value:
        signature = ir.FunctionType(self.vector_type, [operand.type for operand in operands])
        function = self.builder.module.declare_intrinsic(name, fnty=signature)
        return self.builder.call(function, operands)

    def emit_gate(self, table: int, inputs: Sequence[Value]) -> Value:
        """Apply truth table `table` to up to three `inputs`; the first is the index's high bit."""
        if len(inputs) == 3 and self.target.has_ternary_logic and self.target.lane_count > 1:
            name = f"llvm.x86.avx512.pternlog.q.{64 * self.target.lane_count}"
            return self._call_intrinsic(name, [*inputs, _INT32(table)])
        if table in (0, (1 << (1 << len(inputs))) - 1):
            return self.create_constant(-1 if table else 0)
        # Shannon expansion on the first input.
        first, *rest = inputs
        cofactor_bits = 1 << len(rest)
        all_ones = (1 << cofactor_bits) - 1
        low_cofactor, high_cofactor = table & all_ones, table >> cofactor_bits
        builder = self.builder
        if high_cofactor == low_cofactor:
            return self.emit_gate(high_cofactor, rest)
        if not rest:
            return first if high_cofactor else builder.not_(first)
        if high_cofactor == low_cofactor ^ all_ones:
            return builder.xor(first, self.emit_gate(low_cofactor, rest))
        if high_cofactor == all_ones:
            return builder.or_(first, self.emit_gate(low_cofactor, rest))
        if low_cofactor == 0:
            return builder.and_(first, self.emit_gate(high_cofactor, rest))
        low_term = builder.and_(builder.not_(first), self.emit_gate(low_cofactor, rest))
        if high_cofactor == 0:
            return low_term
        return builder.or_(builder.and_(first, self.emit_gate(high_cofactor, rest)), low_term)

    @contextmanager
    def emit_loop(
        self, iteration_count: Value, initial_values: Sequence[Value]
    ) -> Iterator[list[Value]]:
        """Emit a do-while loop. Yield its variables, for the body to set to their next values."""
        builder = self.builder
        preheader, body = builder.block, self.function.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        initial_values = [iteration_count, *initial_values]
        phis = [builder.phi(value.type) for value in initial_values]
        variables = phis[1:]
        yield variables
        remaining = builder.sub(phis[0], INT64(1))
        next_values = [remaining, *variables]
        for phi, initial_value, next_value in zip(phis, initial_values, next_values, strict=True):
            phi.add_incoming(initial_value, preheader)
            phi.add_incoming(next_value, builder.block)
        exit_block = self.function.append_basic_block()
        builder.cbranch(builder.icmp_signed(">", remaining, INT64(0)), body, exit_block)
        builder.position_at_end(exit_block)

    def emit_return(self) -> None:
        self.builder.ret_void()
