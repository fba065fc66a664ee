"""Generates the vector code that advances two whole rows by one generation, buffer to buffer.

above   . . . . . . . .      Four input rows give two output rows. The words to the west and
upper   [first] ... [last]   east come from unaligned loads, or at either end of a row from
lower   [first] ... [last]   its other end. The last vector overlaps the previous one, so a
below   . . . . . . . .      row needs no padding.
"""

from typing import Any

from llvmlite import ir

from gpulife.engines.cpu.ir_builder import INT64, Value, VectorFunction
from gpulife.engines.cpu.target import Target
from gpulife.engines.jit import emit_prefetch
from gpulife.geometry import WORD_BITS
from gpulife.rules.circuit import Circuit, CircuitEmitter


def generate_row_module(circuit: Circuit, target: Target) -> Any:
    """Return an LLVM module that defines the function `sweep`.

    Its arguments are (above, upper, lower, below, new_upper, new_lower, plane_bytes, width, wraps).
    A row must be at least one vector long. `new_lower` is written first, so a caller with only
    one row can pass the same address for both outputs.
    """
    module = ir.Module()
    _SweepEmitter(VectorFunction(module, "sweep", 9, target), circuit).emit_body()
    return module


class _SweepEmitter:
    def __init__(self, code: VectorFunction, circuit: Circuit) -> None:
        self._code, self._circuit = code, circuit
        builder = code.builder
        *addresses, plane_bytes, width, wraps = code.arguments
        pointers = [code.cast_to_pointer(address) for address in addresses]
        planes = range(len(circuit.cell.outputs))
        plane_offsets = [builder.mul(plane_bytes, INT64(plane)) for plane in planes]
        rows = [[code.add_offset(row, offset) for offset in plane_offsets] for row in pointers]
        self._input_rows, self._output_rows = rows[:4], rows[4:]
        # The hardware prefetcher cannot track six interleaved streams.
        stride = builder.sub(addresses[3], addresses[1])
        self._next_rows = [code.add_offset(plane, stride) for row in rows[2:] for plane in row]
        last_cell = builder.sub(width, INT64(1))
        self._last_bit = builder.urem(last_cell, INT64(WORD_BITS))
        self._last_word_offset = builder.mul(builder.udiv(last_cell, INT64(WORD_BITS)), INT64(8))
        self._wraps = wraps

    def emit_body(self) -> None:
        code, builder = self._code, self._code.builder
        vector_bytes = INT64(code.target.vector_bytes)
        last_offset = builder.add(builder.sub(self._last_word_offset, vector_bytes), INT64(8))
        is_one_vector = builder.icmp_signed("==", last_offset, INT64(0))
        with builder.if_else(is_one_vector) as (then_branch, else_branch):
            with then_branch:
                self._emit_vector(INT64(0), is_first=True, is_last=True)
            with else_branch:
                self._emit_vector(INT64(0), is_first=True, is_last=False)
                inner_count = builder.udiv(builder.sub(last_offset, INT64(1)), vector_bytes)
                with (
                    builder.if_then(builder.icmp_signed(">", inner_count, INT64(0))),
                    code.emit_loop(inner_count, [vector_bytes]) as offsets,
                ):
                    self._emit_vector(offsets[0], is_first=False, is_last=False)
                    offsets[0] = builder.add(offsets[0], vector_bytes)
                self._emit_vector(last_offset, is_first=False, is_last=True)
        code.emit_return()

    def _insert_lane(self, lane: int, word: Value, vector: Value) -> Value:
        return self._code.builder.insert_element(vector, word, INT64(lane))

    def _emit_vector(self, offset: Value, is_first: bool, is_last: bool) -> None:
        """Emit the code that computes the vector at `offset` of both output rows."""
        code, builder, last_lane = self._code, self._code.builder, self._code.target.lane_count - 1
        emitter: CircuitEmitter[Value] = CircuitEmitter(self._circuit, code.emit_gate)
        padding_bits = builder.sub(INT64(WORD_BITS - 1), self._last_bit)
        for pointer in self._next_rows:
            emit_prefetch(builder, code.add_offset(pointer, offset))
        states, signals = [], []
        for row in self._input_rows:
            west_words, state, east_words = (
                [code.load(code.add_offset(plane, offset), displacement) for plane in row]
                for displacement in (-8, 0, 8)
            )
            wrapped_cells = state
            if is_first:
                words = (code.load(plane, self._last_word_offset, is_scalar=True) for plane in row)
                west_words = [
                    self._insert_lane(
                        0, builder.mul(builder.shl(word, padding_bits), self._wraps), vector
                    )
                    for word, vector in zip(words, west_words, strict=True)
                ]
            if is_last:
                # The row's first cell is the east neighbour of its last cell.
                first_cells = (
                    builder.and_(code.load(plane, 0, is_scalar=True), self._wraps) for plane in row
                )
                zero = code.vector_type(None)
                wrapped_cells = [
                    self._insert_lane(last_lane, builder.shl(cell, self._last_bit), zero)
                    for cell in first_cells
                ]
                east_words = [self._insert_lane(last_lane, INT64(0), plane) for plane in east_words]
            centre = emitter.emit_live(state)
            pairs = zip(emitter.emit_live(east_words), centre, strict=True)
            east = [code.emit_funnel_shift(high, low, WORD_BITS - 1) for high, low in pairs]
            if is_last:
                east = list(map(builder.or_, east, emitter.emit_live(wrapped_cells)))
            pairs = zip(centre, emitter.emit_live(west_words), strict=True)
            west = [code.emit_funnel_shift(high, low, 1) for high, low in pairs]
            states.append(state)
            signals.append(emitter.emit_row(west, centre, east))
        for index in (1, 0):
            above, middle, below = signals[index : index + 3]
            state = emitter.emit_cell(above, middle, below, states[index + 1], index)
            for vector, plane in zip(state, self._output_rows[index], strict=True):
                if is_last:
                    word_mask = builder.lshr(INT64(-1), padding_bits)
                    mask = self._insert_lane(last_lane, word_mask, code.create_constant(-1))
                    vector = builder.and_(vector, mask)
                code.store(vector, plane, offset)
