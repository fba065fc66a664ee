"""Minimizes a stage by simulated annealing over equivalent circuits.

Each move picks a gate, computes its care set (the cases in which it affects an output), and
resubstitutes it: it is replaced by another signal, one gate or two that agree with it on that set.
Unreferenced gates are removed. A move that raises the cost is accepted with some probability.
Inversion is free here, because `simplify_stage` pushes inversions to the outputs.

A signal's value is an int with one bit per case. The only source of randomness is a seeded
`random()`, whose sequence is the same on every platform, so a rule always gets the same circuit.
"""

import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from gpulife.rules import matching
from gpulife.rules.circuit import PAIR_CASE_COUNT, Gate, Stage
from gpulife.rules.matching import SignalValues
from gpulife.rules.netlist import NOT, simplify_stage

Signals = tuple[int, ...]
GateFunction = Callable[[int, int, int], int]

_ZERO_SIGNAL = -1
"""The constant 0, which also fills the unused inputs of a gate."""
_MAX_TRIPLE_ATTEMPTS = 3
_MOVE_OVERHEAD = 20
"""The fixed work units per move, in addition to one unit per signal."""


class _Node(NamedTuple):
    function: GateFunction
    a: int
    b: int
    c: int
    table: int


_Nodes = dict[int, _Node]


class _Candidate(NamedTuple):
    nodes: _Nodes
    """The gates by signal, in topological order."""
    outputs: Signals
    values: SignalValues
    cost: int
    """The total gate count of two mirrored cells."""


@cache
def _create_gate_function(table: int, all_ones: int) -> GateFunction:
    """Return `table` as a function in algebraic normal form, which avoids negative ints."""
    for shift, low_mask in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        table ^= (table & low_mask) << shift
    k, kc, kb, kbc, ka, kac, kab, kabc = ((table >> bit & 1) * all_ones for bit in range(8))
    if not table & 0xAA:
        return lambda a, b, c: k ^ kb & b ^ a & (ka ^ kab & b)
    return lambda a, b, c: (
        k ^ kc & c ^ b & (kb ^ kbc & c) ^ a & (ka ^ kac & c ^ b & (kab ^ kabc & c))
    )


class Annealer:
    """Minimizes `stage`, whose inputs have the values `input_values` over `case_count` cases.

    `pair_values` maps each input that two mirrored cells both read to its value in the first cell
    and in the second, over `PAIR_CASE_COUNT` cases. A gate that the cells share costs half.
    """

    def __init__(
        self,
        stage: Stage,
        input_values: Sequence[int],
        case_count: int,
        fan_in: int,
        pair_values: dict[int, tuple[int, int]] | None = None,
        seed: int = 0,
    ) -> None:
        self._input_count, self._case_count, self._fan_in = len(input_values), case_count, fan_in
        self._targets = stage.evaluate_outputs(input_values, case_count)
        self._pair_values = pair_values or {}
        self._random = random.Random(seed).random
        self._case_mask = (1 << case_count) - 1
        # The two pair values occupy the bits above the cases, so one simulation covers all three.
        self._all_ones = (1 << case_count + 2 * PAIR_CASE_COUNT) - 1
        values = dict(enumerate(input_values)) | {_ZERO_SIGNAL: 0}
        for signal, (direct, mirrored) in self._pair_values.items():
            values[signal] |= (mirrored << PAIR_CASE_COUNT | direct) << case_count
        gates = enumerate(stage.gates, self._input_count)
        nodes = {signal: self._create_node(*gate) for signal, gate in gates}
        self._next_signal = self._input_count + len(nodes)
        self._current = self._best = self._build_candidate({}, nodes, stage.outputs, values)

    @property
    def best_cost(self) -> float:
        """Gates per cell of the best circuit so far."""
        return self._best.cost / 2

    def run_moves(self, work_budget: int, temperature: float) -> None:
        """Continue the search for `work_budget` work units.

        `temperature` is the initial probability of accepting a move that adds half a gate.
        """
        remaining_work = work_budget
        while remaining_work > 0 and self._current.nodes:
            remaining_work -= len(self._current.values) + _MOVE_OVERHEAD
            if candidate := self._propose_move(self._choose_item(list(self._current.nodes))):
                probability = temperature * (0.5 + 0.5 * remaining_work / work_budget)
                cost_increase = candidate.cost - self._current.cost
                if all(self._random() < probability for _ in range(cost_increase)):
                    self._current = candidate
                    if candidate.cost < self._best.cost:
                        self._best = candidate

    def build_best_stage(self) -> Stage:
        nodes, outputs, values, _ = self._best
        signals = [*range(self._input_count), _ZERO_SIGNAL, *nodes]
        index_map = {signal: index for index, signal in enumerate(signals)}
        gates = [Gate(0, ())]
        for _, a, b, c, table in nodes.values():
            gates.append(Gate(table, (index_map[a], index_map[b], index_map[c])))
        for output, target in zip(outputs, self._targets, strict=True):
            is_inverted = values[output] & self._case_mask != target
            gates.append(Gate(NOT if is_inverted else 0b10, (index_map[output],)))
        new_outputs = tuple(range(len(signals), len(signals) + len(outputs)))
        return simplify_stage(Stage(tuple(gates), new_outputs), self._input_count, self._fan_in)

    def _choose_item[Item](self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]

    def _create_node(self, table: int, inputs: Signals) -> _Node:
        unused_count = 3 - len(inputs)
        if unused_count:
            table = sum((table >> (index >> unused_count) & 1) << index for index in range(8))
        a, b, c = *inputs, *[_ZERO_SIGNAL] * unused_count
        return _Node(_create_gate_function(table, self._all_ones), a, b, c, table)

    def _propose_move(self, signal: int) -> _Candidate | None:
        nodes, outputs, values, _ = self._current
        flipped = {signal: values[signal] ^ self._all_ones}
        unaffected, fan_out = {}, {}
        for other, node in nodes.items():
            function, a, b, c, _ = node
            if a in flipped or b in flipped or c in flipped:
                flipped[other] = function(
                    flipped.get(a, values[a]), flipped.get(b, values[b]), flipped.get(c, values[c])
                )
                fan_out[other] = node
            elif other != signal:
                unaffected[other] = node
        care_set = 0
        for output in outputs:
            care_set |= (values[output] ^ flipped.get(output, values[output])) & self._case_mask
        divisors = {s: value & care_set for s, value in values.items() if s not in flipped}
        on_set = values[signal] & care_set
        off_set = on_set ^ care_set

        equivalents = matching.find_equivalents(divisors, on_set, off_set)
        if equivalents and self._random() < 0.9:
            other = self._choose_item(equivalents)
            invert = divisors[other] != on_set
            fan_out = {s: self._replace_input(n, signal, other, invert) for s, n in fan_out.items()}
            outputs = tuple(other if output == signal else output for output in outputs)
            return self._build_candidate(unaffected, fan_out, outputs, values)

        if new_nodes := self._resubstitute_gate(signal, divisors, on_set, off_set):
            return self._build_candidate(unaffected, new_nodes | fan_out, outputs, values)
        return None

    def _replace_input(self, node: _Node, old: int, new: int, invert: bool) -> _Node:
        inputs = node.a, node.b, node.c
        if old not in inputs:
            return node
        flip_mask = sum(4 >> index for index in range(3) if invert and inputs[index] == old)
        table = sum((node.table >> (index ^ flip_mask) & 1) << index for index in range(8))
        return self._create_node(table, tuple(new if s == old else s for s in inputs))

    def _resubstitute_gate(
        self, signal: int, divisors: SignalValues, on_set: int, off_set: int
    ) -> _Nodes:
        """Return one or two gates on `divisors` that replace `signal`, or none on failure."""
        find_inputs = self._find_input_pair if self._fan_in == 2 else self._find_input_triple
        if self._random() < 0.6 and (inputs := find_inputs(signal, divisors, on_set, off_set)):
            return {signal: self._fit_node(inputs, divisors, on_set, off_set)}

        # Choose all but one input of the outer gate. The inner gate must resolve each remaining
        # conflict, in either polarity.
        outer_inputs = self._choose_outer_inputs(signal, divisors, on_set, off_set)
        inner_on = inner_off = 0
        for sets in matching.find_conflicts([divisors[s] for s in outer_inputs], on_set, off_set):
            high, low = sets if self._random() < 0.5 else sets[::-1]
            inner_on, inner_off = inner_on | high, inner_off | low
        care_set = inner_on | inner_off
        masked = {other: value & care_set for other, value in divisors.items()}
        if not care_set or not (inputs := find_inputs(signal, masked, inner_on, inner_off)):
            return {}
        inner, node = self._next_signal, self._fit_node(inputs, masked, inner_on, inner_off)
        self._next_signal += 1
        divisors[inner] = node.function(divisors[node.a], divisors[node.b], divisors[node.c])
        outer_node = self._fit_node((*outer_inputs, inner), divisors, on_set, off_set)
        return {inner: node, signal: outer_node}

    def _choose_outer_inputs(
        self, signal: int, divisors: SignalValues, on_set: int, off_set: int
    ) -> Signals:
        if self._fan_in == 3:
            return self._choose_divisor(signal, divisors), self._choose_divisor(signal, divisors)
        if self._random() < 0.5:
            covers = matching.find_covers(divisors, on_set, off_set)
            covers += matching.find_covers(divisors, off_set, on_set)
            if covers:
                return (self._choose_item(covers)[0],)
        return (self._choose_divisor(signal, divisors),)

    def _choose_divisor(self, signal: int, divisors: SignalValues) -> int:
        """Return a random divisor, usually from the first three levels of `signal`'s fan-in."""
        depth = self._choose_item((0, 0, 1, 1, 2, 2, 2, 3))
        if not depth:
            return self._choose_item(list(divisors))
        for _ in range(depth):
            if node := self._current.nodes.get(signal):
                signal = self._choose_item(node[1:3] if node.c == _ZERO_SIGNAL else node[1:4])
        return signal

    def _find_input_pair(
        self, signal: int, divisors: SignalValues, on_set: int, off_set: int
    ) -> Signals:
        """Return a random feasible pair of inputs other than `signal`'s current one, or ()."""
        node = self._current.nodes[signal]
        current = (node.a, node.b), (node.b, node.a)
        pairs = [p for p in matching.find_pairs(divisors, on_set, off_set) if p not in current]
        return self._choose_item(pairs) if pairs else ()

    def _find_input_triple(
        self, signal: int, divisors: SignalValues, on_set: int, off_set: int
    ) -> Signals:
        """Return two random inputs and, if they have conflicts, a third that resolves them."""
        current = set(self._current.nodes[signal][1:4])
        for _ in range(_MAX_TRIPLE_ATTEMPTS):
            a, b = self._choose_divisor(signal, divisors), self._choose_divisor(signal, divisors)
            conflicts = matching.find_conflicts([divisors[a], divisors[b]], on_set, off_set)
            if not conflicts:
                return a, b
            third_inputs = list(divisors)
            for conflict in conflicts:
                mask = conflict[0] | conflict[1]
                third_inputs = [c for c in third_inputs if divisors[c] & mask in conflict]
            if third_inputs := [c for c in third_inputs if {a, b, c} != current]:
                return a, b, self._choose_item(third_inputs)
        return ()

    def _fit_node(
        self, inputs: Signals, divisors: SignalValues, on_set: int, off_set: int
    ) -> _Node:
        """Return a gate that is 1 on `on_set` and 0 on `off_set`, with random don't-cares."""
        table = 0
        subsets = matching.partition_cases([divisors[s] for s in inputs], on_set | off_set)
        for index, subset in enumerate(subsets):
            if subset & on_set or (not subset and self._random() < 0.5):
                table |= 1 << index
        return self._create_node(table, inputs)

    def _build_candidate(
        self, unchanged: _Nodes, changed: _Nodes, outputs: Signals, old_values: SignalValues
    ) -> _Candidate:
        """Simulate `changed`, remove the gates that `outputs` do not use, and compute the cost."""
        nodes, values = unchanged | changed, old_values.copy()
        for signal, (function, a, b, c, _) in changed.items():
            values[signal] = function(values[a], values[b], values[c])
        used, unused = set(outputs), []
        for signal, node in reversed(nodes.items()):
            if signal in used:
                used.update(node[1:4])
            else:
                unused.append(signal)
        for signal in unused:
            del nodes[signal]
        for signal in [s for s in values if s >= self._input_count and s not in nodes]:
            del values[signal]
        cost = 2 * len(nodes) - self._count_shared_gates(nodes, outputs, values)
        return _Candidate(nodes, outputs, values, cost)

    def _count_shared_gates(self, nodes: _Nodes, outputs: Signals, values: SignalValues) -> int:
        """Return the number of gates that the second cell of a pair does not emit."""
        if not self._pair_values:
            return 0
        pair_signals, pair_gates, required = {_ZERO_SIGNAL, *self._pair_values}, [], set(outputs)
        for signal, (_, a, b, c, _) in nodes.items():
            if a in pair_signals and b in pair_signals and c in pair_signals:
                pair_signals.add(signal)
                pair_gates.append(signal)
            else:
                required.update((a, b, c))
        mask = (1 << PAIR_CASE_COUNT) - 1
        emitted = {values[signal] >> self._case_count & mask for signal in pair_gates}
        shared_count = 0
        for signal in reversed(pair_gates):
            mirrored = values[signal] >> self._case_count + PAIR_CASE_COUNT
            if signal in required and mirrored not in emitted and mirrored ^ mask not in emitted:
                required.update(nodes[signal][1:4])
            else:
                shared_count += 1
        return shared_count
