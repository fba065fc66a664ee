"""A rule as a circuit of bitwise gates, the only form in which the fast engines use a rule.

    planes of a cell ---- live ----> its neighbour bits: live, and in a History rule, boundary
    west, centre, east -- row -----> row signals, computed once and used by three rows
    above, middle, below, planes -- cell --> planes of the next generation

Adjacent cells can share gates. If the rule is mirror-symmetric, every second row is flipped
vertically and every second column horizontally. A gate that reads only `middle` and `below` (or
`centre` and `east`), and is symmetric in them, then has the same value for both cells of a pair.
`CircuitEmitter` emits such a gate, and the gates that only it reads, once.

A case is one assignment of the inputs. A signal's value is its truth table: one bit per case.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import batched, count, permutations
from typing import NamedTuple

PAIR_CASE_COUNT = 64
"""The cases of the six cells that a mirrored pair both read, with one neighbour bit each."""


class Gate(NamedTuple):
    """A function of up to three signals. `inputs[0]` is the high bit of the index into `table`."""

    table: int
    inputs: tuple[int, ...]


@dataclass(frozen=True)
class Stage:
    """Signals are numbered from 0: the stage's inputs first, then one per gate."""

    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]

    def evaluate_signals(self, input_values: Sequence[int], case_count: int) -> list[int]:
        """Return the value of every signal, including the inputs."""
        values = list(input_values)
        for table, inputs in self.gates:
            values.append(evaluate_gate(table, [values[signal] for signal in inputs], case_count))
        return values

    def evaluate_outputs(self, input_values: Sequence[int], case_count: int) -> list[int]:
        values = self.evaluate_signals(input_values, case_count)
        return [values[output] for output in self.outputs]


@dataclass(frozen=True)
class Circuit:
    live: Stage
    row: Stage
    cell: Stage
    is_symmetric: bool
    """Whether the rule is invariant under both horizontal and vertical reflection."""

    @cached_property
    def mirrored_row_gates(self) -> dict[int, int]:
        bit_count = len(self.live.outputs)
        centre, east, *_ = _split_variables(6, bit_count)
        return _map_mirrored_gates(self.row, centre, east, 0, PAIR_CASE_COUNT**bit_count)

    @cached_property
    def mirrored_cell_gates(self) -> dict[int, int]:
        bit_count, plane_count = len(self.live.outputs), len(self.cell.outputs)
        middle, below = evaluate_row_pair(self.row, bit_count)
        case_count = PAIR_CASE_COUNT**bit_count
        return _map_mirrored_gates(self.cell, middle, below, plane_count, case_count)


def create_variables(variable_count: int) -> list[int]:
    """Return the truth table of each bit of the case index, least significant first."""
    all_ones = (1 << (1 << variable_count)) - 1
    return [all_ones // ((1 << (1 << bit)) + 1) << (1 << bit) for bit in range(variable_count)]


def evaluate_gate(table: int, input_values: Sequence[int], case_count: int) -> int:
    if not input_values:
        return (table & 1) * ((1 << case_count) - 1)
    selector, *rest = input_values
    high = evaluate_gate(table >> (1 << len(rest)), rest, case_count)
    return selector & high | ~selector & evaluate_gate(table, rest, case_count)


def _split_variables(group_count: int, group_size: int) -> list[tuple[int, ...]]:
    return list(batched(create_variables(group_count * group_size), group_size))


def evaluate_row_pair(row_stage: Stage, bit_count: int = 1) -> list[list[int]]:
    """Return the output values of `row_stage` for two rows of cells with `bit_count` bits each."""
    rows = _split_variables(2, 3 * bit_count)
    return [row_stage.evaluate_outputs(row, PAIR_CASE_COUNT**bit_count) for row in rows]


def _map_mirrored_gates(
    stage: Stage, near: Sequence[int], far: Sequence[int], plane_count: int, case_count: int
) -> dict[int, int]:
    """Map each gate that reads only the pair to the other cell's gate with the same value.

    `near` and `far` are the values of the pair's two input groups, over `case_count` cases.
    """
    outer, planes = [0] * len(near), [0] * plane_count
    direct = stage.evaluate_signals([*outer, *near, *far, *planes], case_count)
    mirrored = stage.evaluate_signals([*outer, *far, *near, *planes], case_count)
    input_count = 3 * len(near) + plane_count
    pair_signals = set(range(len(near), 3 * len(near)))
    for signal, gate in enumerate(stage.gates, input_count):
        if pair_signals.issuperset(gate.inputs):
            pair_signals.add(signal)
    gates = sorted(signal for signal in pair_signals if signal >= input_count)
    by_value = {mirrored[signal]: signal for signal in gates}
    return {signal: by_value[direct[signal]] for signal in gates if direct[signal] in by_value}


@cache
def _permute_table(table: int, order: tuple[int, ...]) -> int:
    """Return the table of the equivalent gate whose input i is the original input `order[i]`."""
    top_bit = len(order) - 1
    result = 0
    for index in range(1 << len(order)):
        old_index = sum(
            (index >> (top_bit - new) & 1) << (top_bit - old) for new, old in enumerate(order)
        )
        result |= (table >> old_index & 1) << index
    return result


class CircuitEmitter[Signal: Hashable]:
    """Instantiates `circuit` by calling `emit_gate(table, inputs)` once per distinct gate.

    Use a new instance for each basic block.
    """

    def __init__(
        self, circuit: Circuit, emit_gate: Callable[[int, Sequence[Signal]], Signal]
    ) -> None:
        self._circuit = circuit
        self._emit_gate = emit_gate
        self._gate_cache: dict[tuple[int, tuple[Signal, ...]], Signal] = {}
        self._pair_cache: dict[Hashable, dict[int, Signal]] = {}

    def emit_live(self, planes: Sequence[Signal]) -> list[Signal]:
        """Return the neighbour bits of a cell, which the engine shifts to its neighbours."""
        signals = self._emit_stage(self._circuit.live, planes, {})
        return [signals[output] for output in self._circuit.live.outputs]

    def emit_row(
        self,
        west: Sequence[Signal],
        centre: Sequence[Signal],
        east: Sequence[Signal],
        column: int = 0,
    ) -> list[Signal]:
        """Return the row signals of three cells' bits. Columns 2k and 2k + 1 form a pair."""
        if column % 2 and self._circuit.is_symmetric:
            west, east = east, west
        stage, mirrored_gates = self._circuit.row, self._circuit.mirrored_row_gates
        return self._emit_paired_stage(stage, mirrored_gates, west, centre, east, [])

    def emit_cell(
        self,
        above: Sequence[Signal],
        middle: Sequence[Signal],
        below: Sequence[Signal],
        planes: Sequence[Signal],
        row: int = 0,
    ) -> list[Signal]:
        """Return the next state's planes, from row signals. Rows 2k and 2k + 1 form a pair."""
        if row % 2 and self._circuit.is_symmetric:
            above, below = below, above
        stage, mirrored_gates = self._circuit.cell, self._circuit.mirrored_cell_gates
        return self._emit_paired_stage(stage, mirrored_gates, above, middle, below, planes)

    def _emit_paired_stage(
        self,
        stage: Stage,
        mirrored_gates: dict[int, int],
        outer: Sequence[Signal],
        near: Sequence[Signal],
        far: Sequence[Signal],
        planes: Sequence[Signal],
    ) -> list[Signal]:
        other_cell = self._pair_cache.get((id(stage), *far, *near), {})
        shared = {s: other_cell[gate] for s, gate in mirrored_gates.items() if gate in other_cell}
        signals = self._emit_stage(stage, [*outer, *near, *far, *planes], shared)
        self._pair_cache[id(stage), *near, *far] = signals
        return [signals[output] for output in stage.outputs]

    def _emit_stage(
        self, stage: Stage, inputs: Sequence[Signal], shared: dict[int, Signal]
    ) -> dict[int, Signal]:
        signals = dict(enumerate(inputs)) | shared
        gates = list(enumerate(stage.gates, len(inputs)))
        used = set(stage.outputs)
        for signal, gate in reversed(gates):
            if signal in used and signal not in shared:
                used.update(gate.inputs)
        for signal, (table, gate_inputs) in gates:
            if signal in used and signal not in shared:
                signals[signal] = self._intern_gate(table, tuple(signals[s] for s in gate_inputs))
        return signals

    def _intern_gate(self, table: int, inputs: tuple[Signal, ...]) -> Signal:
        for order in permutations(range(len(inputs))):
            key = (_permute_table(table, order), tuple(inputs[i] for i in order))
            if key in self._gate_cache:
                return self._gate_cache[key]
        self._gate_cache[table, inputs] = self._emit_gate(table, inputs)
        return self._gate_cache[table, inputs]


def count_gates_per_cell(circuit: Circuit) -> float:
    """Return the amortized gate count of `circuit` when cells are computed in 2×2 blocks."""
    signal_ids = count()
    emitted_tables: list[int] = []

    def allocate_signals(signal_count: int) -> list[int]:
        return [next(signal_ids) for _ in range(signal_count)]

    def emit_gate(table: int, inputs: Sequence[int]) -> int:
        emitted_tables.append(table)
        return next(signal_ids)

    emitter = CircuitEmitter(circuit, emit_gate)
    plane_count = len(circuit.cell.outputs)
    bits = [allocate_signals(len(circuit.live.outputs)) for _ in range(4)]
    rows = [allocate_signals(len(circuit.row.outputs)) for _ in range(4)]
    for i in (0, 1):
        emitter.emit_live(allocate_signals(plane_count))
        emitter.emit_row(bits[i], bits[i + 1], bits[i + 2], i)
        emitter.emit_cell(rows[i], rows[i + 1], rows[i + 2], allocate_signals(plane_count), i)
    return len(emitted_tables) / 2
