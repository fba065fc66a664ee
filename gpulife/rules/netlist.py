"""Builds and simplifies stages."""

from collections.abc import Sequence

from gpulife.rules import matching
from gpulife.rules.circuit import Gate, Stage, create_variables, evaluate_gate

AND, OR, XOR, AND_NOT, NOT = 0b1000, 0b1110, 0b0110, 0b0100, 0b01
_PARITY, _MAJORITY = 0b1001_0110, 0b1110_1000

_SignalGroups = Sequence[Sequence[int]]


class Netlist:
    """A stage under construction, with the value of every signal over the reachable cases.

    A gate may have any table: `simplify_stage` maps the gates to those that hardware has.
    """

    def __init__(self, input_values: Sequence[int], case_count: int, fan_in: int) -> None:
        self._values = list(input_values)
        self._gates: list[Gate] = []
        self._case_count = case_count
        self._fan_in = fan_in

    def add_gate(self, table: int, *inputs: int) -> int:
        """Return the gate's signal, which is an existing signal if one has the same value."""
        value = evaluate_gate(table, [self._values[signal] for signal in inputs], self._case_count)
        if value not in self._values:
            self._values.append(value)
            self._gates.append(Gate(table, inputs))
        return self._values.index(value)

    def build_adder(self, a: int, b: int, c: int | None = None) -> tuple[int, int]:
        """Return (sum, carry) of a half or full adder. Gates on only `a` and `b` come first."""
        if c is None:
            return self.add_gate(XOR, a, b), self.add_gate(AND, a, b)
        if self._fan_in == 3:
            return self.add_gate(_PARITY, a, b, c), self.add_gate(_MAJORITY, a, b, c)
        partial_sum, first_carry = self.build_adder(a, b)
        sum_bit, second_carry = self.build_adder(partial_sum, c)
        return sum_bit, self.add_gate(OR, first_carry, second_carry)

    def build_adder_tree(self, *columns: Sequence[int]) -> list[int]:
        """Return the bits of a sum in which each signal in `columns[i]` has weight 2**i."""
        sum_bits: list[int] = []
        pending = [list(column) for column in columns]
        while pending and (column := pending.pop(0)):
            pending = pending or [[]]
            while len(column) > 1:
                sum_bit, carry = self.build_adder(*column[:3])
                column[:3] = []
                column.append(sum_bit)
                if self._values[carry]:
                    pending[0].append(carry)
            sum_bits += column
        return sum_bits

    def build_decision_diagram(self, target: int, selector_groups: _SignalGroups) -> int:
        """Return a signal with the value `target`, reusing existing signals where possible.

        Each node splits on the selector with the lowest impurity, from the first group that has
        a non-constant selector.
        """
        signal = self._separate_sets(target, target ^ (1 << self._case_count) - 1, selector_groups)
        return signal if self._values[signal] == target else self.add_gate(NOT, signal)

    def _separate_sets(self, on_set: int, off_set: int, selector_groups: _SignalGroups) -> int:
        """Return a signal that is 1 on `on_set` and 0 on `off_set`, or its complement."""
        care_set = on_set | off_set
        if not on_set or not off_set:
            return self.add_gate(0)
        divisors = {signal: value & care_set for signal, value in enumerate(self._values)}
        if equivalents := matching.find_equivalents(divisors, on_set, off_set):
            return equivalents[0]
        if pairs := matching.find_pairs(divisors, on_set, off_set):
            return self._fit_gate(pairs[0], on_set, off_set)

        def compute_impurity(selector: int) -> float:
            return sum(
                (subset & on_set).bit_count() * (subset & off_set).bit_count() / subset.bit_count()
                for subset in matching.partition_cases([divisors[selector]], care_set)
            )

        groups = ([s for s in g if divisors[s] not in (0, care_set)] for g in selector_groups)
        selector = min(next(filter(None, groups)), key=compute_impurity)
        subsets = matching.partition_cases([divisors[selector]], care_set)
        low, high = (self._separate_sets(on_set & s, off_set & s, selector_groups) for s in subsets)
        if self._fan_in == 3:
            return self._fit_gate((selector, low, high), on_set, off_set)
        terms = (
            self._fit_gate((selector, cofactor), on_set & subset, care_set ^ on_set & subset)
            for cofactor, subset in zip((low, high), subsets, strict=True)
        )
        return self.add_gate(OR, *terms)

    def _fit_gate(self, inputs: Sequence[int], on_set: int, off_set: int) -> int:
        subsets = matching.partition_cases([self._values[s] for s in inputs], on_set | off_set)
        return self.add_gate(sum(1 << i for i, s in enumerate(subsets) if s & on_set), *inputs)

    def build_stage(self, *outputs: int) -> Stage:
        input_count = len(self._values) - len(self._gates)
        return simplify_stage(Stage(tuple(self._gates), outputs), input_count, self._fan_in)


def simplify_stage(stage: Stage, input_count: int, fan_in: int) -> Stage:
    """Return `stage` without unused gates or gate inputs, each gate scheduled as late as possible.

    Inversions are pushed to the outputs, so every other gate maps all-zero inputs to 0.
    The only such two-input gates are AND, OR, XOR and AND-NOT.
    """
    gates: list[Gate] = []
    # Old signal -> (new signal, or None for constant 0; 1 if inverted).
    literal_map: dict[int, tuple[int | None, int]] = {s: (s, 0) for s in range(input_count)}

    def intern_gate(gate: Gate) -> int:
        if gate not in gates:
            gates.append(gate)
        return input_count + gates.index(gate)

    def map_signal(signal: int) -> tuple[int | None, int]:
        if signal not in literal_map:
            old_table, old_inputs = stage.gates[signal - input_count]
            literals = [map_signal(old) for old in old_inputs]

            def compute_table(inputs: list[int]) -> int:
                variables: dict[int | None, int] = dict(
                    zip(reversed(inputs), create_variables(len(inputs)), strict=True)
                )
                case_count = 1 << len(inputs)
                all_ones = (1 << case_count) - 1
                values = [variables.get(new, 0) ^ invert * all_ones for new, invert in literals]
                return evaluate_gate(old_table, values, case_count)

            inputs = list(dict.fromkeys(new for new, _ in literals if new is not None))
            table = compute_table(inputs)
            inputs = [
                new
                for bit, (new, mask) in enumerate(
                    zip(reversed(inputs), create_variables(len(inputs)), strict=True)
                )
                if (table ^ table << (1 << bit)) & mask
            ][::-1]
            table = compute_table(inputs)
            is_inverted = table & 1
            if len(inputs) > 1:
                table ^= is_inverted * ((1 << (1 << len(inputs))) - 1)
                inputs = [intern_gate(Gate(table, tuple(inputs)))]
            literal_map[signal] = (inputs[0] if inputs else None), is_inverted
        return literal_map[signal]

    def map_output(signal: int) -> int:
        new, is_inverted = map_signal(signal)
        if new is None:
            return intern_gate(Gate(is_inverted, ()))
        if is_inverted and fan_in == 3 and new >= input_count:
            table, inputs = gates[new - input_count]
            return intern_gate(Gate(table ^ (1 << (1 << len(inputs))) - 1, inputs))
        return intern_gate(Gate(NOT, (new,))) if is_inverted else new

    outputs = [map_output(signal) for signal in stage.outputs]
    return _remove_unused_gates(gates, outputs, input_count)


def _remove_unused_gates(gates: Sequence[Gate], outputs: Sequence[int], input_count: int) -> Stage:
    used_gates: list[Gate] = []
    index_map = {signal: signal for signal in range(input_count)}

    def visit_signal(signal: int) -> int:
        if signal not in index_map:
            table, inputs = gates[signal - input_count]
            used_gates.append(Gate(table, tuple(map(visit_signal, inputs))))
            index_map[signal] = input_count + len(used_gates) - 1
        return index_map[signal]

    new_outputs = tuple(map(visit_signal, outputs))
    return Stage(tuple(used_gates), new_outputs)


def renumber_stage(stage: Stage, input_signals: Sequence[int], first_gate_signal: int) -> Stage:
    """Return `stage` reading `input_signals`, with its gates numbered from `first_gate_signal`."""
    index_map = [*input_signals, *range(first_gate_signal, first_gate_signal + len(stage.gates))]
    gates = (Gate(table, tuple(index_map[s] for s in inputs)) for table, inputs in stage.gates)
    return Stage(tuple(gates), tuple(index_map[output] for output in stage.outputs))
