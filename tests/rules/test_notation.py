import pickle
import random
import re

import numpy as np
import pytest

from gpulife.errors import RuleError
from gpulife.rules import PRESETS, Rule, Surface, count_marker_states, parse_rule
from tests.rules.samples import RULESTRING_GENERATORS, add_state_count

EQUIVALENT_RULESTRINGS = {
    "B3/S23": [
        *("b3s23", "S23/B3", "s23b3", "23/3", "B3/23", "S23/3", "23/B3", "3/S23", "B3_S32"),
        *(" B3 / S23\r\n", "B33/S223", "23/3/2", "B3aceijknqry/S2-3", "life"),
        "Conway’s Game of Life",
    ],
    "B2/S": ["B2", "/2", "SEEDS", "b2s"],
    "B/S": ["/", "B", "S", "B/S2-aceikn", "B/SV"],
    "B0/S8": ["8/0"],
    "B3678/S34678": ["day & night", "Day and Night", "day-and-night"],
    "B13/S012V": ["012/13v"],
    "B2/S34H": ["b2s34h"],
    "B2-a/S12": ["B2cekin/S12", "B2-A/S12", "12/2-a"],
    "B2cin/S": ["B2nic/S"],
    "B4aceikny/S": ["B4-qjrtwz/S"],
    "/2/3": ["B2/S/3", "B2/S/C3", "B2/S/G3", "g3b2s", "brians brain", "Brian’s Brain"],
    "345/2/4": ["B2/S345/4", "star wars"],
    "3/2/256V": ["B2/S3V/256", "B2/S3/C256V"],
    "MAPAAD//w": ["MAPAAD//w==", "mapAAD//w/2"],
    "MAPAAD//w/12": ["MAPAAD//w==/12"],
}


@pytest.mark.parametrize("canonical", EQUIVALENT_RULESTRINGS)
def test_equivalent_rulestrings_have_one_canonical_form(canonical):
    for rulestring in [canonical, *EQUIVALENT_RULESTRINGS[canonical]]:
        assert str(Rule(rulestring)) == canonical
        assert Rule(rulestring) == Rule(canonical)


def test_life_table_matches_neighbour_counts():
    for index, is_live_next in enumerate(Rule("Life").table):
        assert is_live_next == (
            index.bit_count() == 3 or (index.bit_count() == 4 and index & 16 > 0)
        )


@pytest.mark.parametrize("family", RULESTRING_GENERATORS)
def test_canonical_rulestring_round_trips(family):
    generator = random.Random(1)
    for state_count in (2, 2, 2, 3, 10, 99, 100, 256) * 3:
        rule = Rule(add_state_count(RULESTRING_GENERATORS[family](generator), state_count))
        assert rule.state_count == state_count
        assert Rule(str(rule)) == rule


def test_presets_are_canonical_and_distinct():
    assert {name: str(Rule(name.upper())) for name in PRESETS} == PRESETS
    assert len(set(PRESETS.values())) == len(PRESETS)


def test_rule_is_immutable_hashable_and_picklable():
    rule = Rule("345/2/5")
    assert (rule.state_count, rule.plane_count, repr(rule)) == (5, 3, "Rule('345/2/5')")
    assert len({rule, Rule(rule), pickle.loads(pickle.dumps(rule))}) == 1
    assert rule != Rule("345/2/4")
    assert (rule.table.dtype, rule.table.shape) == (np.uint8, (512,))
    with pytest.raises(ValueError, match="read-only"):
        rule.table[0] = 1
    with pytest.raises(AttributeError):
        rule.state_count = 2


@pytest.mark.parametrize(
    ("rulestring", "message"),
    [
        ("", "expected a rulestring"),
        ("23", "expected a rulestring"),
        ("B3/S23/", "expected a rulestring"),
        ("B3/B23", "expected a rulestring"),
        ("B٣/S23", "expected a rulestring"),
        ("Langtons-Loops", "rule tables"),
        ("MAPARYX", "86, 22 or 6"),
        ("B9/S23", "at most 8, got 9"),
        ("B3-a3-c/S23", "ambiguous"),
        ("B5/SV", "at most 4, got 5"),
        ("B7/SH", "at most 6, got 7"),
        ("B1a/S", "no 1a"),
        ("B8c/S", "no 8c"),
        ("B2a/SH", "cannot be combined with V or H"),
        ("23/3/1", "from 2 to 256"),
        ("23/3/257", "from 2 to 256"),
        ("W110", "Wolfram"),
        ("CrittersMargolus_emulated", "Margolus"),
        ("B45/S34L", "triangular"),
        ("B36/S23Investigator", "Investigator"),
        ("345/2/4History", "more than two states"),
        ("WireWorldHistory", "rule tables"),
        ("B3/S23:T8,8", "':' suffix"),
        pytest.param("B" + "3" * 10**6, "longer than", id="too-long"),
        (23, "must be a string"),
    ],
)
def test_invalid_rulestring_raises_rule_error(rulestring, message):
    with pytest.raises(RuleError, match=re.escape(message)):
        Rule(rulestring)


@pytest.mark.parametrize(
    ("suffix", "surface"),
    [
        ("", None),
        (":T0,0", None),
        (":T100,60", Surface(100, 60, True)),
        (": t 8", Surface(8, 8, True)),
        (":T30+0,20", Surface(30, 20, True)),
        (":P5000000000,1", Surface(5_000_000_000, 1, False)),
    ],
)
def test_surface_suffix_is_parsed_and_round_trips(suffix, surface):
    assert parse_rule("HighLife" + suffix) == (Rule("B36/S23"), surface)
    if surface:
        assert parse_rule("Life" + surface.suffix)[1] == surface


@pytest.mark.parametrize(
    ("suffix", "message"),
    [
        (":T-5,5", "above 0"),
        (":100,60", "expected a torus"),
    ],
)
def test_unsupported_surface_raises_rule_error(suffix, message):
    with pytest.raises(RuleError, match=message):
        parse_rule("B3/S23" + suffix)


@pytest.mark.parametrize("rulestring", ["Life", "B36/S23", "23/36", "B2-a/S12", "B2/S34H", "B2/S"])
@pytest.mark.parametrize(("suffix", "state_count"), [("History", 7), ("SUPER", 26)])
def test_marker_suffix_adds_marks(rulestring, suffix, state_count):
    rule = Rule(rulestring + suffix)
    assert (rule.state_count, rule.remove_marks()) == (7, Rule(rulestring))
    assert count_marker_states(f" {rulestring}{suffix}:T8,8") == state_count
    assert count_marker_states(rulestring) == 0
