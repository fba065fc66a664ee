"""Generates the vector code that advances a scratch block: a bitmap eight vectors wide.

    plain       vector i, byte n, bit j   holds cell  8 * (i * vector_bytes + n) + j
    transposed  vector j, byte n, bit i   holds the same cell

Shifting bits to reach a cell's neighbours would cost nearly as much as the rule, so each row is
transposed when it is copied in and again when it is copied out. The neighbours of vector j are
then vectors j - 1 and j + 1. Only vectors 0 and 7 need a shift, by one byte, which puts invalid
cells into the halo at the left and right edges.

A row stores its planes consecutively, eight vectors each.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from gpulife.engines.cpu.ir_builder import Value, VectorFunction
from gpulife.engines.cpu.target import Target
from gpulife.rules.circuit import Circuit, CircuitEmitter

VECTORS_PER_ROW = 8
UNROLL_ROWS = 4
"""Rows per loop iteration. With 2, register moves take a sixth of the time."""
_SELECT = 0xCA
"""The truth table of `first ? second : third`."""


def generate_block_module(circuit: Circuit, target: Target) -> Any:
    """Return an LLVM module that defines the functions `transpose` and `advance`."""
    module = ir.Module()
    _emit_transpose(VectorFunction(module, "transpose", 3, target))
    _emit_advance(VectorFunction(module, "advance", 3, target), circuit)
    return module


def _emit_transpose(code: VectorFunction) -> None:
    """Emit transpose(source, destination, group_count), an involution on groups of 8 vectors."""
    builder, vector_bytes = code.builder, code.target.vector_bytes
    *addresses, group_count = code.arguments
    with code.emit_loop(group_count, [*map(code.cast_to_pointer, addresses)]) as pointers:
        vectors = [code.load(pointers[0], index * vector_bytes) for index in range(VECTORS_PER_ROW)]
        for distance, low_bits in ((1, 0x55), (2, 0x33), (4, 0x0F)):
            mask = code.create_constant(low_bits * 0x0101010101010101)
            shift = code.create_constant(distance)
            for index in (index for index in range(VECTORS_PER_ROW) if not index & distance):
                low, high = vectors[index], vectors[index + distance]
                if code.target.fan_in == 3:
                    new_low = code.emit_gate(_SELECT, [mask, low, builder.shl(high, shift)])
                    new_high = code.emit_gate(_SELECT, [mask, builder.lshr(low, shift), high])
                else:
                    delta = builder.and_(builder.xor(builder.lshr(low, shift), high), mask)
                    new_low = builder.xor(low, builder.shl(delta, shift))
                    new_high = builder.xor(high, delta)
                vectors[index], vectors[index + distance] = new_low, new_high
        for index, vector in enumerate(vectors):
            code.store(vector, pointers[1], index * vector_bytes)
        group_bytes = VECTORS_PER_ROW * vector_bytes
        pointers[:] = [code.add_offset(pointer, group_bytes) for pointer in pointers]
    code.emit_return()


def _emit_advance(code: VectorFunction, circuit: Circuit) -> None:
    """Emit advance(source, destination, iteration_count), which computes one generation.

    It writes iteration_count * UNROLL_ROWS rows, and also reads the row above and the row below.
    """
    *addresses, iteration_count = code.arguments
    for left_column in range(0, VECTORS_PER_ROW, 2):
        source, destination = map(code.cast_to_pointer, addresses)
        _ColumnPair(code, circuit, left_column).emit_loop(source, destination, iteration_count)
    code.emit_return()


class _ColumnPair:
    """Emits a loop down two adjacent columns of vectors, keeping the row signals in registers."""

    def __init__(self, code: VectorFunction, circuit: Circuit, left_column: int) -> None:
        self._code = code
        self._circuit = circuit
        self._left_column = left_column
        self._planes = range(len(circuit.cell.outputs))
        self._vector_bytes = code.target.vector_bytes

    def _compute_offset(self, row: int, plane: int, column: int) -> int:
        return ((row * len(self._planes) + plane) * VECTORS_PER_ROW + column) * self._vector_bytes

    def _load_state(self, source: Value, row: int, column: int) -> list[Value]:
        offsets = (self._compute_offset(row, plane, column) for plane in self._planes)
        return [self._code.load(source, offset) for offset in offsets]

    def _emit_live_bits(
        self, emitter: CircuitEmitter[Value], source: Value, row: int, column: int
    ) -> list[Value]:
        """Return the neighbour bits of `column`, which is from -1 to VECTORS_PER_ROW."""
        vectors = emitter.emit_live(self._load_state(source, row, column % VECTORS_PER_ROW))
        return [self._shift_outer_column(vector, column) for vector in vectors]

    def _shift_outer_column(self, live: Value, column: int) -> Value:
        code, builder, vector_bytes = self._code, self._code.builder, self._vector_bytes
        if column < 0:
            low, high, start = builder.shl(live, code.create_constant(1)), live, vector_bytes - 1
        elif column == VECTORS_PER_ROW:
            low, high, start = live, builder.lshr(live, code.create_constant(1)), 1
        else:
            return live
        byte_vector = ir.VectorType(ir.IntType(8), vector_bytes)
        low, high = builder.bitcast(low, byte_vector), builder.bitcast(high, byte_vector)
        shifted = code.shuffle(low, high, [*range(start, start + vector_bytes)])
        return builder.bitcast(shifted, code.vector_type)

    def _emit_signals(self, emitter: CircuitEmitter[Value], source: Value, row: int) -> list[Value]:
        """Return the row signals of the left column, followed by those of the right column."""
        west, left, right, east = (
            self._emit_live_bits(emitter, source, row, self._left_column + column)
            for column in range(-1, 3)
        )
        return emitter.emit_row(west, left, right, 0) + emitter.emit_row(left, right, east, 1)

    def emit_loop(self, source: Value, destination: Value, iteration_count: Value) -> None:
        code = self._code
        emitter: CircuitEmitter[Value] = CircuitEmitter(self._circuit, code.emit_gate)
        above, centre = (self._emit_signals(emitter, source, row) for row in (-1, 0))
        with code.emit_loop(iteration_count, [source, destination, *above, *centre]) as variables:
            source, destination, *signals = variables
            window = [signals[: len(above)], signals[len(above) :]]
            emitter = CircuitEmitter(self._circuit, code.emit_gate)
            for row in range(UNROLL_ROWS):
                window.append(self._emit_signals(emitter, source, row + 1))
                self._emit_output_row(emitter, source, destination, row, window[row:])
            stride = self._compute_offset(UNROLL_ROWS, 0, 0)
            next_pointers = [code.add_offset(pointer, stride) for pointer in (source, destination)]
            variables[:] = [*next_pointers, *window[-2], *window[-1]]

    def _emit_output_row(
        self,
        emitter: CircuitEmitter[Value],
        source: Value,
        destination: Value,
        row: int,
        window: Sequence[Any],
    ) -> None:
        signal_count = len(self._circuit.row.outputs)
        for index, column in enumerate((self._left_column, self._left_column + 1)):
            above, centre, below = (
                signals[index * signal_count :][:signal_count] for signals in window
            )
            state = self._load_state(source, row, column)
            for plane, vector in enumerate(emitter.emit_cell(above, centre, below, state, row)):
                self._code.store(vector, destination, self._compute_offset(row, plane, column))
