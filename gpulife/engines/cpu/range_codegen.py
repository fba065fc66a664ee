"""The two row functions of `range_pass`, in LLVM IR. They depend on no rule.

A counter is an unsigned integer that wraps on overflow, and holds every count of the neighbourhood.
A bit address is 8 times a byte address, plus a bit index.
"""

from typing import Any

from llvmlite import ir

from gpulife.engines.cpu.ir_builder import INT64, Value, VectorFunction
from gpulife.engines.cpu.target import Target
from gpulife.geometry import WORD_BITS


class _CounterFunction(VectorFunction):
    """A function that operates on vectors of counters, one for each cell."""

    def __init__(
        self, module: Any, name: str, argument_count: int, target: Target, counter_bytes: int
    ) -> None:
        super().__init__(module, name, argument_count, target)
        self.counter_bytes, self.lane_count = counter_bytes, target.vector_bytes // counter_bytes
        self.vector_type = ir.VectorType(ir.IntType(8 * counter_bytes), self.lane_count)
        self.zero = self.vector_type(None)
        self.first_cells = range(0, WORD_BITS, self.lane_count)
        """For each vector of a word, the index of its first cell."""

    def emit_mask(self, word: Value, first_cell: int) -> Value:
        builder = self.builder
        bits = builder.trunc(builder.lshr(word, INT64(first_cell)), ir.IntType(self.lane_count))
        return builder.bitcast(bits, ir.VectorType(ir.IntType(1), self.lane_count))

    def emit_counter_offset(self, word_offset: Value, first_cell: int) -> Value:
        """Return the byte offset of a counter, from the byte offset of its cell's word."""
        cell = self.builder.add(self.builder.mul(word_offset, INT64(8)), INT64(first_cell))
        return self.builder.mul(cell, INT64(self.counter_bytes))

    def emit_prefix_sums(self, vector: Value) -> Value:
        lane_count = self.lane_count
        for distance in (1 << bit for bit in range(lane_count.bit_length() - 1)):
            indices = range(lane_count - distance, 2 * lane_count - distance)
            vector = self.builder.add(vector, self.shuffle(self.zero, vector, indices))
        return vector


def generate_range_module(counter_bytes: int, edge_row_count: int, target: Target) -> Any:
    """Return the module for rules whose differences are the sum of `edge_row_count` rows."""
    module = ir.Module()
    _emit_add_corners(_CounterFunction(module, "add_corners", 6, target, counter_bytes))
    _emit_apply_rule(
        _CounterFunction(module, "apply_rule", 7, target, counter_bytes), edge_row_count
    )
    return module


def _emit_add_corners(function: _CounterFunction) -> None:
    """Emit counters += a - b - c + d, for four rows of cells that are given by bit address."""
    builder = function.builder
    counter_address, word_count, *bit_addresses = function.arguments
    counters = function.cast_to_pointer(counter_address)
    rows = []
    for bit_address in bit_addresses:
        shift = builder.and_(bit_address, INT64(7))
        pointer = function.cast_to_pointer(builder.lshr(bit_address, INT64(3)))
        rows.append((pointer, shift, builder.sub(INT64(8), shift)))
    with function.emit_loop(word_count, [INT64(0)]) as variables:
        [offset], words = variables, []
        for pointer, right_shift, left_shift in rows:
            # The two loads overlap in all but one byte.
            low = function.load(pointer, offset, is_scalar=True)
            high = function.load(function.add_offset(pointer, 1), offset, is_scalar=True)
            words.append(builder.or_(builder.lshr(low, right_shift), builder.shl(high, left_shift)))
        for first_cell in function.first_cells:
            counter_offset = function.emit_counter_offset(offset, first_cell)
            vector = function.load(counters, counter_offset)
            for word, is_positive in zip(words, (True, False, False, True), strict=True):
                negated_bits = builder.sext(function.emit_mask(word, first_cell), vector.type)
                vector = (builder.sub if is_positive else builder.add)(vector, negated_bits)
            function.store(vector, counters, counter_offset)
        variables[0] = builder.add(offset, INT64(8))
    function.emit_return()


def _emit_apply_rule(function: _CounterFunction, edge_row_count: int) -> None:
    """Emit: count = the prefix sum of the edge rows; output = whether it is in an interval.

    An interval is four vectors: the start and the length for birth, then for survival.
    """
    builder, lane_count = function.builder, function.lane_count
    word_count, interval_count, *addresses = function.arguments
    live, output, intervals, *edge_rows = map(function.cast_to_pointer, addresses)
    vector_bytes = function.target.vector_bytes
    with function.emit_loop(word_count, [INT64(0), function.zero]) as variables:
        offset, carry = variables
        live_word, counts = function.load(live, offset, is_scalar=True), []
        for first_cell in function.first_cells:
            counter_offset = function.emit_counter_offset(offset, first_cell)
            vectors = [function.load(row, counter_offset) for row in edge_rows[:edge_row_count]]
            sums = function.emit_prefix_sums(builder.add(*vectors) if vectors[1:] else vectors[0])
            counts.append(builder.add(carry, sums))
            carry = builder.add(carry, function.shuffle(sums, sums, [lane_count - 1] * lane_count))
        with function.emit_loop(interval_count, [intervals, INT64(0)]) as state:
            interval, word = state
            limits = [function.load(interval, index * vector_bytes) for index in range(4)]
            for first_cell, count in zip(function.first_cells, counts, strict=True):
                is_live = function.emit_mask(live_word, first_cell)
                start, length = (builder.select(is_live, limits[i + 2], limits[i]) for i in (0, 1))
                is_inside = builder.icmp_unsigned("<", builder.sub(count, start), length)
                bits = builder.zext(builder.bitcast(is_inside, ir.IntType(lane_count)), INT64)
                word = builder.or_(word, builder.shl(bits, INT64(first_cell)))
            state[:] = function.add_offset(interval, 4 * vector_bytes), word
        function.store(word, output, offset)
        variables[:] = builder.add(offset, INT64(8)), carry
    function.emit_return()
