import itertools
import random

import numpy as np
import pytest

from gpulife.errors import ArgumentError
from gpulife.rules import Rule
from gpulife.rules.circuit import Circuit, CircuitEmitter, Gate, Stage, count_gates_per_cell
from gpulife.rules.compiler import compile_rule
from gpulife.rules.synthesis import synthesize_circuit
from tests.rules.samples import RULESTRING_GENERATORS

TWO_INPUT_GATES = {(0, 0), (0, 1), (1, 0b01), (2, 0b1000), (2, 0b1110), (2, 0b0110)}
TWO_INPUT_GATES |= {(2, 0b0010), (2, 0b0100)}


def create_gate_evaluator(all_ones, fan_in):
    def evaluate_gate(table, inputs):
        assert len(inputs) <= fan_in
        assert fan_in == 3 or (len(inputs), table) in TWO_INPUT_GATES
        result = 0
        for index, invert_masks in enumerate(itertools.product((all_ones, 0), repeat=len(inputs))):
            term = all_ones * (table >> index & 1)
            for invert_mask, signal in zip(invert_masks, inputs, strict=True):
                term &= signal ^ invert_mask
            result |= term
        return result

    return evaluate_gate


def pack_bits(bits):
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def check_block(rule, fan_in, circuit):
    """Check every 4×4 configuration, with the four inner cells sharing gates."""
    cells = (np.arange(1 << 16) >> np.arange(16)[:, None] & 1).reshape(4, 4, -1)
    bits = [[pack_bits(cell) for cell in line] for line in cells]
    emitter = CircuitEmitter(circuit, create_gate_evaluator((1 << (1 << 16)) - 1, fan_in))
    for x in (0, 1):
        rows = [emitter.emit_row(*zip(line[x : x + 3]), x) for line in bits]
        for y in (0, 1):
            index = (1 << np.arange(9)[::-1]) @ cells[y : y + 3, x : x + 3].reshape(9, -1)
            result = emitter.emit_cell(*rows[y : y + 3], [bits[y + 1][x + 1]], y)
            assert result == [pack_bits(rule.table[index])], (rule, fan_in)


def check_circuit(rule, fan_in, circuit):
    """Check every neighbourhood with every centre state, at each row and column parity."""
    neighbourhood_index, centre = np.divmod(np.arange(512 * rule.state_count), rule.state_count)
    states = np.array([neighbourhood_index >> bit & 1 for bit in reversed(range(9))])
    if rule.state_count > 2:
        non_live_states = np.random.default_rng(0).choice(
            [0, *range(2, rule.state_count)], states.shape
        )
        states = np.where(states, 1, non_live_states)
    states[4] = centre
    is_live_next = rule.table[neighbourhood_index & ~16 | (centre == 1) << 4]
    aged = np.where(centre, (centre + 1) % rule.state_count, 0)
    expected = np.where((centre < 2) & (is_live_next == 1), 1, aged)
    all_ones = (1 << len(centre)) - 1

    def pack_planes(cells):
        return [pack_bits(cells >> plane & 1) for plane in range(rule.plane_count)]

    evaluate_gate = create_gate_evaluator(all_ones, fan_in)
    for row, column in itertools.product((0, 1), repeat=2):
        emitter = CircuitEmitter(circuit, evaluate_gate)
        live = [emitter.emit_live(pack_planes(cells)) for cells in states]
        rows = [emitter.emit_row(*live[start : start + 3], column) for start in (0, 3, 6)]
        actual = emitter.emit_cell(*rows, pack_planes(centre), row)
        assert actual == pack_planes(expected), (rule, fan_in)
    if rule.state_count == 2:
        check_block(rule, fan_in, circuit)


parametrize_fan_in = pytest.mark.parametrize("fan_in", [2, 3])


@pytest.mark.parametrize(
    ("rulestring", "fan_in", "max_gate_count"),
    [
        ("Life", 2, 16),
        ("Life", 3, 8),
        ("Day & Night", 2, 24),
        ("AntiLife", 3, 12),
        ("Brian's Brain", 2, 20),
        ("Star Wars", 3, 14),
        ("B2ein3cijn4cnrwy5cnq6e/S1c2-ai3acny4anqy5c6ek8", 2, 100),
    ],
)
def test_circuit_is_correct_and_within_gate_limit(
    rulestring, fan_in, max_gate_count, cache_directory
):
    circuit = compile_rule(Rule(rulestring), fan_in)
    check_circuit(Rule(rulestring), fan_in, circuit)
    assert count_gates_per_cell(circuit) <= max_gate_count


@parametrize_fan_in
@pytest.mark.parametrize("family", RULESTRING_GENERATORS)
def test_random_rule_circuit_is_correct(family, fan_in):
    generator = random.Random(fan_in)
    for work_budget in (0, 20_000, 40_000):
        rule = Rule(RULESTRING_GENERATORS[family](generator))
        check_circuit(rule, fan_in, synthesize_circuit(rule.truth_table, fan_in, work_budget))


@parametrize_fan_in
@pytest.mark.parametrize(
    "rulestring",
    [
        "B/S",
        "B012345678/S012345678",
        "B/S012345678",
        "B012345678/S",
        "B0/S8",
        "B1357/S02468",
        "MAPAAD//w",  # the cell to the north
        "MAP//8AAA",  # its inverse
    ],
)
def test_degenerate_rule_circuit_is_correct(rulestring, fan_in):
    rule = Rule(rulestring)
    check_circuit(rule, fan_in, synthesize_circuit(rule.truth_table, fan_in, 10_000))


@parametrize_fan_in
@pytest.mark.parametrize("state_count", [3, 4, 5, 6, 7, 8, 9, 16, 21, 24, 129, 255, 256])
def test_generations_circuit_is_correct(state_count, fan_in):
    rule = Rule(f"23/3/{state_count}")
    check_circuit(rule, fan_in, compile_rule(rule, fan_in))


@pytest.mark.parametrize("rulestring", ["2/13/5V", "34/2/3H", "//3"])
def test_generations_circuit_is_correct_for_other_neighbourhoods(rulestring, cache_directory):
    check_circuit(Rule(rulestring), 3, compile_rule(Rule(rulestring), 3))


def test_shared_gate_counts_as_half():
    pass_through = Stage((), (0,))
    row = Stage((Gate(0b0110, (1, 2)), Gate(0b0110, (0, 3))), (4,))
    cell = Stage((Gate(0b0110, (1, 2)), Gate(0b0110, (0, 4))), (5,))
    assert count_gates_per_cell(Circuit(pass_through, row, cell, is_symmetric=True)) == 3
    assert count_gates_per_cell(Circuit(pass_through, row, cell, is_symmetric=False)) == 4


def test_synthesis_is_deterministic():
    truth_table = Rule("tlife").truth_table
    assert synthesize_circuit(truth_table, 2, 30_000) == synthesize_circuit(truth_table, 2, 30_000)


def test_unsupported_fan_in_is_rejected():
    with pytest.raises(ArgumentError, match="2 or 3"):
        compile_rule(Rule("Life"), 4)
