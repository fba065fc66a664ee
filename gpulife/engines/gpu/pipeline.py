"""A software pipeline in registers. Each stage advances one generation and lags by one row.

    rows y, y+1 --> generation 1 --> rows y-1, y --> generation 2 --> rows y-2, y-1 --> ...
                    holds the two                    holds the two
                    previous rows                    previous rows

A lane holds part of each row as 32-bit halves. With two halves, it gets the cells on either side
from the adjacent lanes by warp shuffles. With more, its outer cells are its own halo. Rows are
processed in pairs, so that the two can share gates.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from gpulife.engines.gpu.ir import DType, KernelBuilder, Value
from gpulife.rules.circuit import Circuit, CircuitEmitter

type Row = list[list[Value]]
"""The planes, or the row signals, of each half word from west to east."""

type BoundaryMask = Callable[[Value, int], Value]
"""Takes neighbour bits and their half index, and clears the bits outside the grid."""


class _StageState(NamedTuple):
    older_signals: Row
    newer_signals: Row
    newer_planes: Row


class Pipeline:
    """Construct it before the row loop, and call its methods inside the loop body."""

    def __init__(
        self,
        builder: KernelBuilder,
        circuit: Circuit,
        depth: int,
        half_count: int,
        multiplier_shift_count: int,
        opaque_one: Value,
    ) -> None:
        """`multiplier_shift_count` (0 to 2) horizontal shifts are multiplies, to offload the ALU.

        `opaque_one` is a run-time 1, which stops the compiler from reducing them to shifts.
        """
        self._builder, self._half_count = builder, half_count
        self._multiplier_shift_count = multiplier_shift_count
        # With a single factor, the assembler would share one wide product and then move its
        # halves. So `multiply_low` uses a copy that the assembler cannot prove equal.
        self._two, self._two_copy, self._top_bit, self._top_bit_copy = (
            builder.emit_call("extract_low", one << shift)
            for shift in (1, 31)
            for one in (opaque_one, opaque_one * opaque_one)
        )
        self._zero = builder.declare_variable(0, DType.UINT32)
        self._emitter = CircuitEmitter(circuit, partial(emit_gate, self._zero))
        signal_count, plane_count = len(circuit.row.outputs), len(circuit.cell.outputs)
        row_sizes = signal_count, signal_count, plane_count
        self._stages = [_StageState(*map(self._declare_row, row_sizes)) for _ in range(depth)]
        self._delayed_rows = [self._declare_row(plane_count), self._declare_row(plane_count)]
        self._loop_variables = self._flatten_state()

    def emit_stage(
        self, stage_index: int, rows: Sequence[Row], boundary_masks: Sequence[BoundaryMask]
    ) -> list[Row]:
        """Take `rows` y and y + 1 of one generation, and return rows y - 1 and y of the next."""
        older, newer, newer_planes = self._stages[stage_index]
        upper, lower = map(self._emit_row_signals, rows, boundary_masks)
        self._stages[stage_index] = _StageState(upper, lower, rows[1])
        return [
            self._emit_cells(older, newer, upper, newer_planes, 0),
            self._emit_cells(newer, upper, lower, rows[0], 1),
        ]

    def delay_rows(self, rows: list[Row]) -> list[Row]:
        """Store the pair `rows`, and return the pair from the previous call."""
        previous_rows, self._delayed_rows = self._delayed_rows, rows
        return previous_rows

    def commit_state(self) -> None:
        """Assign the loop-carried variables for the next iteration."""
        # A rule may pass a signal through unchanged, so a new value can alias a loop variable.
        variables, copy_value = self._loop_variables, self._builder.declare_variable
        assignments = [
            (variable, copy_value(value, DType.UINT32) if value in variables else value)
            for variable, value in zip(variables, self._flatten_state(), strict=True)
            if value != variable
        ]
        for variable, value in assignments:
            variable.assign(value)

    def _declare_row(self, size: int) -> Row:
        declare = partial(self._builder.declare_variable, self._zero, DType.UINT32)
        return [[declare() for _ in range(size)] for _ in range(self._half_count)]

    def _flatten_state(self) -> list[Value]:
        rows = [row for stage in self._stages for row in stage] + self._delayed_rows
        return [value for row in rows for half in row for value in half]

    def _emit_row_signals(self, planes: Row, apply_mask: BoundaryMask) -> Row:
        centre = [
            [apply_mask(bits, index) for bits in self._emitter.emit_live(half)]
            for index, half in enumerate(planes)
        ]
        # Each neighbour bit is shifted on its own, across all halves.
        shifted = [self._emit_neighbours(halves) for halves in zip(*centre, strict=True)]
        west, east = (zip(*side, strict=True) for side in zip(*shifted, strict=True))
        return list(map(self._emitter.emit_row, west, centre, east))

    def _emit_neighbours(self, live: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
        """Return the west and the east neighbours of each half of `live`."""
        west: Sequence[Value]
        east: Sequence[Value]
        if self._half_count == 2:
            west, east = self._emit_west_neighbours(*live), self._emit_east_neighbours(*live)
        else:
            emit, zero = self._builder.emit_call, self._zero
            west = [emit("funnel_shift_left", *pair) for pair in pairwise([zero, *live])]
            east = [emit("funnel_shift_right", *pair) for pair in pairwise([*live, zero])]
        return west, east

    def _emit_cells(self, above: Row, centre: Row, below: Row, planes: Row, parity: int) -> Row:
        halves = zip(above, centre, below, planes, strict=True)
        return [self._emitter.emit_cell(*inputs, parity) for inputs in halves]

    def _emit_west_neighbours(self, low: Value, high: Value) -> tuple[Value, Value]:
        emit = self._builder.emit_call
        if self._multiplier_shift_count < 1:
            carry = emit("shuffle_from_west", high)
            return emit("funnel_shift_left", carry, low), emit("funnel_shift_left", low, high)
        carry = emit("shuffle_from_west", emit("multiply_high", high, self._two))
        return self._emit_multiply_add(
            low, self._two, carry, emit("multiply_low", high, self._two_copy)
        )

    def _emit_east_neighbours(self, low: Value, high: Value) -> tuple[Value, Value]:
        emit, top_bit = self._builder.emit_call, self._top_bit
        if self._multiplier_shift_count < 2:
            carry = emit("shuffle_from_east", low)
            return emit("funnel_shift_right", low, high), emit("funnel_shift_right", high, carry)
        carry = emit("shuffle_from_east", emit("multiply_low", low, self._top_bit_copy))
        return self._emit_multiply_add(high, top_bit, emit("multiply_high", low, top_bit), carry)

    def _emit_multiply_add(self, *operands: Value) -> tuple[Value, Value]:
        low, high = self._builder.emit_intrinsic("multiply_add_halves", *operands)
        return low, high


def emit_gate(zero: Value, truth_table: int, inputs: Sequence[Value]) -> Value:
    # A gate always has three inputs: replicate `truth_table` over the unused leading ones.
    entry_count = 1 << len(inputs)
    full_table = sum(truth_table << start for start in range(0, 8, entry_count))
    return zero.builder.emit_call(f"gate_{full_table:02x}", *[zero] * (3 - len(inputs)), *inputs)
