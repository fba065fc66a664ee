"""Identification and the census of patterns with History marks."""

import pytest

from gpulife import Pattern, Universe, compute_census, identify_pattern
from gpulife.analysis.settling import run_until_settled

GLIDER = "B.A$3.C.D$.3A"
GLIDER_AND_WALL = GLIDER + "10$40F"


def parse_cells(cells):
    return Pattern.from_text(f"x = 0, y = 0, rule = LifeHistory\n{cells}!")


@pytest.mark.parametrize("rule", [None, "Life"])
@pytest.mark.parametrize("cells", [GLIDER, "F5$" + GLIDER])
def test_identify_ignores_marks_and_untouched_boundary(cells, rule):
    result = identify_pattern(parse_cells(cells), rule)
    assert (result.kind, result.apgcode) == ("spaceship", "xq4_153")


def test_identify_follows_glider_into_boundary():
    result = identify_pattern(pattern := parse_cells(GLIDER_AND_WALL))
    universe = Universe(rule=pattern.rule)
    universe.stamp(pattern, 0, 0)
    universe.step(result.stable_since - 1)
    assert universe.population > 0
    universe.step()
    assert (result.kind, result.population, universe.population) == ("transient", 0, 0)


def test_marks_alone_are_empty():
    assert identify_pattern(parse_cells("BDF")).kind == "empty"


@pytest.mark.parametrize(("cells", "expected"), [(GLIDER, {"xq4_153": 1}), (GLIDER_AND_WALL, {})])
def test_census_counts_live_objects_and_waits_for_boundary(cells, expected):
    universe = Universe(rule="LifeHistory")
    universe.stamp(parse_cells(cells), 0, 0)
    assert compute_census(universe) == {"xq4_153": 1}
    assert run_until_settled(universe, 1000) == expected
    assert universe.rule.has_marks
