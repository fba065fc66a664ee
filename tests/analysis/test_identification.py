"""Identifying patterns. tests/library identifies every built-in one."""

import base64

import numpy as np
import pytest

from gpulife import Pattern, Rule, Universe, identify_pattern, pattern_named
from gpulife.analysis import identification, names
from gpulife.errors import ArgumentError, PatternError, RuleError


def combine_patterns(*placements):
    universe = Universe(engine="hashlife")
    for name, x, y in placements:
        universe.stamp(pattern_named(name), x, y)
    return universe.to_pattern()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("block", "Block: still life, xs4_33"),
        ("xp2_7", "Blinker: oscillator, period 2, xp2_7"),
        ("glider", "Glider: spaceship, period 4, c/4 diagonally (dx=1, dy=1), xq4_153"),
        ("gosper-gun", "Gosper glider gun: gun, period 30, adds 5 cells a period"),
        ("diehard", "Diehard: methuselah, vanishes at generation 130"),
        ("r-pentomino", "R-pentomino: methuselah, settles at generation 1,103, with 116 cells"),
    ],
)
def test_description(name, expected):
    assert str(identify_pattern(pattern_named(name))) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("o!", "transient, vanishes at generation 1"),
        ("2o$o!", "transient, settles at generation 1, with 4 cells"),
        ("3o$bo!", "transient, settles at generation 9, with 12 cells"),
    ],
)
def test_short_lifespan_is_not_methuselah(text, expected):
    assert str(identify_pattern(Pattern.from_text(text))) == expected


@pytest.mark.parametrize(("limit", "stable_since"), [(1102, None), (1103, 1103), (1200, 1103)])
def test_settling_just_within_limit_is_found(limit, stable_since):
    result = identify_pattern(pattern_named("r-pentomino"), max_generations=limit)
    assert result.stable_since == stable_since


def test_orientation_changes_only_displacement():
    result = identify_pattern(pattern_named("lwss").rotated())
    assert (result.dx, result.dy, result.apgcode) == (0, -2, "xq4_6frc")
    assert identify_pattern(pattern_named("herschel").transposed()).name == "Herschel"


@pytest.mark.parametrize("gap", [1, 2, 3, 4, 39, 40, 43, 200])
def test_apgcode_of_separate_objects_decodes_to_them(gap):
    pattern = combine_patterns(("block", 0, 0), ("block", 2 + gap, 0))
    result = identify_pattern(pattern)
    assert result.kind == "still life"
    assert pattern_named(result.apgcode) in (pattern, pattern.transposed())


@pytest.mark.parametrize("apgcode", names._ASH_NAMES)
def test_named_apgcodes_are_canonical(apgcode):
    assert identify_pattern(pattern_named(apgcode)).apgcode == apgcode


def test_escaping_glider_is_constellation_and_approaching_glider_is_not():
    assert (
        identify_pattern(combine_patterns(("glider", 9, 9), ("block", 0, 0))).kind
        == "constellation"
    )
    result = identify_pattern(combine_patterns(("glider", 0, 0), ("block", 900, 900)))
    assert (result.kind, result.stable_since > 3500) == ("transient", True)


def test_gliders_that_pass_distant_object_do_not_delay_settling():
    result = identify_pattern(combine_patterns(("block", 0, 0), ("r-pentomino", 10**12, 10**11)))
    assert (result.kind, result.stable_since, result.population) == ("transient", 1103, 120)


def test_collision_beyond_limit_is_unknown():
    pattern = combine_patterns(("glider", 0, 0), ("block", 10**9, 10**9))
    assert identify_pattern(pattern, max_generations=300).kind == "unknown"


def test_result_is_unknown_beyond_limit():
    result = identify_pattern(pattern_named("acorn"), max_generations=1000)
    assert (result.kind, result.stable_since, result.period) == ("unknown", None, None)
    assert str(result) == "Acorn: unknown after 1,000 generations"


def test_growth_that_ends_later_is_not_a_gun():
    # The stream reaches the eater after about 2,000 generations.
    universe = Universe(engine="hashlife")
    universe.stamp(pattern_named("gosper-gun"), 0, 0)
    universe.step(2010)
    box = universe.bounding_box()
    position = box.x + box.width - 3, box.y + box.height - 3
    result = identify_pattern(combine_patterns(("gosper-gun", 0, 0), ("eater-1", *position)))
    assert (result.kind, result.period) == ("transient", 30)


def test_explosive_growth_ends_search(monkeypatch):
    monkeypatch.setattr(identification, "MAX_ADDED_POPULATION", 100)
    result = identify_pattern(pattern_named("acorn"))
    assert (result.kind, result.searched_generations < 1000) == ("unknown", True)


def test_apgcode_keeps_orientation_that_rule_distinguishes():
    # Every cell moves one column to the east, so only a vertical flip is a symmetry.
    table = np.arange(512) >> 5 & 1
    rule = Rule("MAP" + base64.b64encode(np.packbits(table)).decode().rstrip("="))
    pattern = Pattern.from_text("3o$o!")
    images = (
        pattern,
        pattern.flipped_vertically(),
        pattern.flipped_horizontally(),
        pattern.transposed(),
    )
    apgcodes = [identify_pattern(image, rule).apgcode for image in images]
    assert apgcodes == ["xq1_311", "xq1_311", "xq1_113", "xq1_71"]


def test_empty_pattern():
    assert str(identify_pattern(Pattern.from_array([[0]]))) == "empty"


def test_invalid_arguments_are_refused():
    with pytest.raises(PatternError, match="must be a Pattern, got str"):
        identify_pattern("glider")
    with pytest.raises(ArgumentError, match="max_generations"):
        identify_pattern(pattern_named("glider"), max_generations=-1)
    with pytest.raises(RuleError, match=r"two-state rule, but .* has 3 states"):
        identify_pattern(pattern_named("glider"), "B2/S/3")
