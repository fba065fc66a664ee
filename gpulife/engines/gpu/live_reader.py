"""Loads the live bits of 32 cells from any position of the grid's periodic or dead extension."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from gpulife.engines.gpu.columns import HALF_BITS, StepArguments
from gpulife.engines.gpu.ir import DType, Value

ALL_ONES = 2**32 - 1

MAX_WIDTH = 2**30
"""Positions are 32-bit integers, which wrap if they are negative."""

_BIAS = 4096
"""Makes every position non-negative: it exceeds three times the largest radius."""


class RowSource(NamedTuple):
    row_index: Value
    mask: Value
    """All ones, or zero if the row counts as dead."""


class ColumnSource(NamedTuple):
    """32 cells are the tail of one stored half, the head of the next, and the start of the row."""

    first_address: Value
    shift: Value
    second_address: Value
    second_factor: Value
    start_factor: Value
    mask: Value | int


class LiveReader:
    """Rows above `first_row` count as dead, so that running sums can start from zero."""

    def __init__(
        self, arguments: StepArguments[Value], plane_count: int, wraps: bool, first_row: Value
    ) -> None:
        self.builder = builder = first_row.builder
        self.wraps, self._arguments, self._plane_count = wraps, arguments, plane_count
        self.width, self._height, self._pitch, self._repeat_mask, self._one = (
            builder.emit_call("extract_low", value)
            for value in (
                *(arguments.width, arguments.height, arguments.word_count * 8),
                *(arguments.repeat_mask, arguments.opaque_one),
            )
        )
        self._x_bias, self._y_bias = (
            divmod(size + _BIAS, size)[0] * size for size in (self.width, self._height)
        )
        self._first_row = first_row if wraps else first_row.select(first_row < self._height)
        self._row_count = ALL_ONES - _BIAS if wraps else self._height - self._first_row
        self._all_ones = builder.declare_variable(ALL_ONES, DType.UINT32)

    def wrap_x(self, x: Value) -> Value:
        return (x + self._x_bias) % self.width

    def emit_low_mask(self, bit_count: Value) -> Value:
        """Return a value whose lowest `bit_count` bits, up to all of them, are set."""
        mask = (self._one << (bit_count & HALF_BITS - 1)) - 1
        return mask.select(bit_count < HALF_BITS, ALL_ONES)

    def clamp_x(self, x: Value) -> Value:
        """Return the position from 0 to the width that is nearest to `x`."""
        return x.minimum(self.width).select(x < 2 * MAX_WIDTH)

    def locate_row(self, y: Value) -> RowSource:
        mask = self._all_ones.select(y - self._first_row < self._row_count)
        return RowSource((y + self._y_bias) % self._height if self.wraps else y & mask, mask)

    def locate_columns(self, x: Value) -> ColumnSource:
        first_x = self.wrap_x(x)
        shift, tail_count = first_x & HALF_BITS - 1, self.width - first_x
        address = self.locate_half(first_x)
        has_second = -shift + HALF_BITS < tail_count
        start_factor = self._repeat_mask << (tail_count & HALF_BITS - 1)
        mask: Value | int = ALL_ONES
        if not self.wraps:
            start, stop = self.clamp_x(x), self.clamp_x(x + HALF_BITS)
            mask = self.emit_low_mask(stop - start) << (start - x & HALF_BITS - 1)
        return ColumnSource(
            address,
            shift,
            address + (self._one * 4).select(has_second),
            (self._one << (shift ^ HALF_BITS - 1) << 1).select(has_second),
            start_factor.select(tail_count < HALF_BITS),
            mask,
        )

    def locate_half(self, x: Value) -> Value:
        """Return the address in the first row of the stored half that contains cell `x`."""
        return self._arguments.front_buffer + (x >> 5) * 4

    def load_planes(self, address: Value, row_index: Value) -> list[Value]:
        emit = self.builder.emit_call
        address = emit("index_row", address, row_index, self._pitch)
        offsets = (self._arguments.plane_bytes * plane for plane in range(self._plane_count))
        return [emit("load_u32", address + offset) for offset in offsets]

    def load_stored_half(self, address: Value, row: RowSource) -> Value:
        first, *others = self.load_planes(address, row.row_index)
        return first & (reduce(or_, others) ^ ALL_ONES) if others else first

    def load_halves(self, columns: list[ColumnSource], row: RowSource) -> list[Value]:
        """Return the live bits of each of `columns`. Multiplying spares the ALU the shifts."""
        start, halves = self.load_stored_half(self._arguments.front_buffer, row), []
        for source in columns:
            bits = self.load_stored_half(source.first_address, row) >> source.shift
            bits += self.load_stored_half(source.second_address, row) * source.second_factor
            halves.append(bits + start * source.start_factor & row.mask & source.mask)
        return halves
