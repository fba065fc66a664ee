"""Suffixes, and the tiling that each one names."""

import numpy as np
import pytest

from gpulife import Universe
from gpulife.errors import RuleError, SizeError
from gpulife.rules import parse_rule
from tests.support.surfaces import JOINED_SUFFIXES, create_soup


@pytest.mark.parametrize(
    ("suffix", "canonical_suffix"),
    [
        (":T", ""),
        (":T,5", ":T0,5"),
        (":p5,0", ":P5,0"),
        (":T5,", ":T5,5"),
        (":T10+13,5", ":T10+3,5"),
        (":T5,10-13", ":T5,10-3"),
        (":T10+10,5", ":T10,5"),
        (":T10+3", ":T10+3,10"),
        (":K10,6", ":K10,6*"),
        (":k10*", ":K10*,10"),
        (":K10*-2,6", ":K10*+1,6"),
        (":K9*+1,6", ":K9*,6"),
        (":K10*+10,6", ":K10*,6"),
        (":C10", ":C10,10"),
        (":S10", ":S10"),
    ],
)
def test_suffix_has_canonical_form_of_golly(suffix, canonical_suffix):
    topology = parse_rule("Life" + suffix)[1]
    assert str(topology or "") == canonical_suffix
    assert parse_rule("Life" + canonical_suffix)[1] == topology


@pytest.mark.parametrize(
    ("suffix", "message"),
    [
        (":T10+3,5+1", "only one of"),
        (":T10+1,0", "shifted torus needs a width and a height"),
        (":K0,5", "Klein bottle needs a width and a height"),
        (":K10*,6*", "cross-surface"),
        (":K10*,6+1", "shift must follow"),
        (":C10+1,6", "takes a shift"),
        (":P10+1,6", "takes a shift"),
        (":T10*,6", "only a Klein bottle"),
        (":S10,6", "must be equal"),
        (":Q10", "expected a torus"),
    ],
)
def test_invalid_suffix_raises_rule_error(suffix, message):
    with pytest.raises(RuleError, match=message):
        parse_rule("Life" + suffix)


@pytest.mark.parametrize(
    ("suffix", "expected_rows"),
    [
        (":T4+1,3", "KLIJKL DABCDA HEFGHE LIJKLI ABCDAB"),
        (":T4,3+1", "HIJKLA LABCDE DEFGHI HIJKLA LABCDE"),
        (":K4*,3", "ILKJIL DABCDA HEFGHE LIJKLI ADCBAD"),
        (":K4,3*", "DIJKLA LABCDI HEFGHE DIJKLA LABCDI"),
        # For these two, bgolly differs from the diagrams in its help.
        (":K4*+1,3", "LKJILK DABCDA HEFGHE LIJKLI DCBADC"),
        (":K3,4*+1", "LJKLJ IABCG FDEFD CGHIA LJKLJ IABCG"),
        (":C4,3", "ALKJID LABCDI HEFGHE DIJKLA IDCBAL"),
        (":S3", "AADGC AABCG BDEFH CGHII GCFII"),
    ],
)
def test_cells_beyond_edges_are_those_of_golly(suffix, expected_rows):
    width, height, _, join = parse_rule("Life" + suffix)[1]
    ys, xs = np.mgrid[-1 : height + 1, -1 : width + 1]
    xs, ys = join.locate_cell(xs, ys, width, height)
    rows = ["".join(map(chr, row)) for row in ord("A") + xs + width * ys]
    assert " ".join(rows) == expected_rows


@pytest.mark.parametrize("suffix", JOINED_SUFFIXES)
def test_boxes_follow_tiling(suffix):
    universe = create_soup("/2/3" + suffix)
    width, height, _, join = universe.topology
    states = universe.to_array()
    for x, y in np.random.default_rng(2).integers(-200, 200, (20, 2)).tolist():
        ys, xs = np.mgrid[y : y + 40, x : x + 45]
        xs, ys = join.locate_cell(xs, ys, width, height)
        assert np.array_equal(universe.to_array((x, y, 45, 40)), states[ys, xs])


@pytest.mark.parametrize("suffix", [":K64*,64", ":T64+1,64", ":S64", ":T0,64", ":P64,0"])
def test_hashlife_refuses_surface_by_name(suffix):
    name = Universe(rule="Life" + suffix).topology.name
    with pytest.raises(SizeError, match=f"hashlife cannot run on the {name}"):
        Universe(rule="Life" + suffix, engine="hashlife")


def test_rule_change_keeps_topology():
    universe = Universe(rule="Life:K30*,20")
    universe.rule = "/2/3"
    universe.rule = "HighLife:K30*,20"
    assert repr(universe).startswith("<Universe 30x20 Klein bottle, B36/S23,")
    with pytest.raises(RuleError, match="conflicts with the 30x20 Klein bottle"):
        universe.rule = "Life:T30,20"
    with pytest.raises(RuleError, match="conflicts with width=20"):
        Universe(20, 20, "Life:T0,20")
