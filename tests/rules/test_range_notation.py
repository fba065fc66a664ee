"""The notations of Larger than Life, and its reference against bgolly."""

import pickle
import re

import numpy as np
import pytest

from gpulife import Rule, Universe, load_pattern, save
from gpulife.errors import RuleError
from gpulife.rules.range_family import Shape
from tests.support.golly import run_bgolly
from tests.support.range_rules import generate_graded_states

BOSCO = "R5,C0,M1,S34..58,B34..45,NM"


@pytest.mark.parametrize(
    ("rulestring", "expected"),
    [
        (BOSCO, BOSCO),
        ("5,34,45,34,58", BOSCO),
        ("bosco's rule", BOSCO),
        ("r5, c1, m1, s34..58, b34..45, nm", BOSCO),
        ("R5,C2,M0,S33..57,B34..45,NM", "R5,C0,M0,S33..57,B34..45,NM"),
        ("R5,C2,S33-57,B34-45", "R5,C0,S33-57,B34-45"),
        ("R5,C2,S57,40-56,33-41,B34,35-45,36,NM", "R5,C0,S33-57,B34-45"),
    ],
)
def test_notations_of_one_rule_are_equal_and_format_as_in_golly(rulestring, expected):
    rule = Rule(rulestring)
    assert (str(rule), rule.radius, rule.state_count) == (expected, 5, 2)
    assert rule == Rule(BOSCO)
    assert hash(rule) == hash(Rule(BOSCO))
    assert str(pickle.loads(pickle.dumps(rule))) == expected


@pytest.mark.parametrize("rulestring", ["R2,C256,S,B,NN", "R500,C0,S0,2,5-9,B7,NC", "R2,C3,S24,B"])
def test_canonical_hrot_rulestring_round_trips(rulestring):
    assert str(Rule(rulestring)) == rulestring


@pytest.mark.parametrize(
    ("rulestring", "expected"),
    [
        ("1,3,3,3,4", "B3/S23"),
        ("R1,C0,M0,S2..3,B3..3,NC", "B3/S23"),
        ("R1,C0,M1,S1..1,B1..1,NN", "B1/S0V"),
        ("R1,C4,S3-5,B2", "345/2/4"),
    ],
)
def test_range_one_is_a_table_rule(rulestring, expected):
    assert Rule(rulestring) == Rule(expected)
    assert str(Rule(rulestring)) == expected


@pytest.mark.parametrize(
    ("rulestring", "message"),
    [
        ("R0,C0,S1,B1", "from 1 to 500, got 0"),
        ("R501,C0,S1,B1", "from 1 to 500, got 501"),
        ("R2,C257,S1,B1", "from 2 to 256, got 257"),
        ("R2,C0,S25,B1", "at most 24, got 25"),
        ("R2,C0,M1,S1..14,B1..2,NN", "at most 13, got 14"),
        ("R2,C0,S5-3,B1", "ascending, got 5 and 3"),
        ("R2,C0,M2,S1..2,B1..2,NM", "expected a Larger than Life rulestring"),
        ("R2,C0,S1,B1,NH", "hexagonal neighbourhood (NH)"),
        ("R1,C0,S1,B1,NW123401323", "weighted neighbourhood (NW)"),
        ("R2,C0,S1,B1,N@891891", "custom neighbourhood (N@)"),
        ("R2,C0,S1,B1,NQ", "must be NM"),
    ],
)
def test_invalid_rulestring_raises_rule_error(rulestring, message):
    with pytest.raises(RuleError, match=re.escape(message)):
        Rule(rulestring)


def test_range_rule_has_no_table():
    assert not Rule(BOSCO).has_table
    with pytest.raises(RuleError, match="no 3x3 truth table"):
        _ = Rule(BOSCO).table


@pytest.mark.parametrize("shape", Shape)
@pytest.mark.parametrize(
    ("radius", "state_count", "wraps"), [(2, 5, True), (7, 2, False), (20, 2, True)]
)
def test_reference_evolves_as_in_bgolly(tmp_path, shape, radius, state_count, wraps):
    rng = np.random.default_rng(radius)
    low, middle, high = (shape.count_cells(radius) * n // 10 for n in (2, 4, 7))
    counts = f"M{rng.integers(2)},S{low}..{high},B{low}..{middle}"
    rule = Rule(f"R{radius},C{state_count},{counts},N{shape}")
    states = generate_graded_states(rng, 91, 70, rule)
    universe = Universe.from_array(states, rule, "reference", wraps=wraps)
    save(universe, path := tmp_path / "gpulife.rle")
    expected = load_pattern(run_bgolly(path, tmp_path / "golly.rle", 5, "Larger than Life"))
    universe.step(5)
    assert universe.population
    assert universe.to_pattern().trimmed() == expected
    assert str(expected.rule) == str(rule)
