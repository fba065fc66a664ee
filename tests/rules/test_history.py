"""The notation of History rules, and their circuits against the reference."""

import itertools
import pickle
import random

import numpy as np
import pytest

from gpulife.errors import RuleError
from gpulife.rules import Rule
from gpulife.rules.circuit import CircuitEmitter
from gpulife.rules.compiler import compile_rule
from gpulife.rules.notation import format_rulestring
from tests.rules.test_compiler import create_gate_evaluator, pack_bits
from tests.support.history_rules import generate_marked_states

RANDOM_MAP = format_rulestring(random.Random(0).getrandbits(511) << 1, 2)
BASE_RULESTRINGS = [
    *("Life", "B2-a/S12", "B13/S012V", "B2/S34H", "B/S0123456H", "B/S012345678", "B/S"),
    *("MAPMQbK3g", "MAPFgFoF2gXgH5oF4B+gH4A6A", RANDOM_MAP),
]


@pytest.mark.parametrize("rulestring", BASE_RULESTRINGS)
def test_rulestring_and_pickle_round_trip(rulestring):
    rule = Rule(rulestring + "History")
    assert Rule(str(rule)) == pickle.loads(pickle.dumps(rule)) == rule
    assert rule != rule.remove_marks()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b3s23 history", "LifeHistory"),
        ("HighLifeSuper", "B36/S23History"),
        ("B0123478/S01234678History", "LifeHistory"),
        ("B/S01234VHistory", "B/S01234VHistory"),
    ],
)
def test_canonical_rulestring(text, expected):
    assert str(Rule(text)) == expected


def test_b0_requires_survival_on_all_neighbours():
    with pytest.raises(RuleError, match="B0 needs S4"):
        Rule("B01/S2VHistory")


@pytest.mark.parametrize(
    ("rulestring", "expected"),
    [
        ("B/S012345678History", [[2, 2, 2], [2, 6, 2], [2, 2, 2]]),
        ("B/S0123456HHistory", [[2, 2, 1], [2, 6, 2], [1, 2, 2]]),
        ("B/S01234VHistory", [[1, 2, 1], [2, 6, 2], [1, 2, 1]]),
    ],
)
def test_boundary_kills_within_the_neighbourhood(rulestring, expected):
    states = np.pad(np.array([[6]], np.uint8), 2, constant_values=1)
    assert Rule(rulestring).family.compute_next_states(states).tolist() == expected


@pytest.mark.parametrize("fan_in", [2, 3])
@pytest.mark.parametrize("rulestring", BASE_RULESTRINGS)
def test_circuit_matches_reference_with_shared_gates(rulestring, fan_in):
    rule, block_count = Rule(rulestring + "History"), 4096
    states = generate_marked_states(4 * block_count, 4, boundary_density=0.07)
    expected = np.pad(rule.family.compute_next_states(states), 1)

    def pack_planes(cells, y, x):
        return [pack_bits(cells[y, x::4] >> plane & 1) for plane in range(3)]

    emitter = CircuitEmitter(
        compile_rule(rule, fan_in, should_optimize=False),
        create_gate_evaluator((1 << block_count) - 1, fan_in),
    )
    bits = [[emitter.emit_live(pack_planes(states, y, x)) for x in range(4)] for y in range(4)]
    for x, y in itertools.product((0, 1), repeat=2):
        rows = [emitter.emit_row(*line[x : x + 3], x) for line in bits[y : y + 3]]
        actual = emitter.emit_cell(*rows, pack_planes(states, y + 1, x + 1), y)
        assert actual == pack_planes(expected, y + 1, x + 1)
