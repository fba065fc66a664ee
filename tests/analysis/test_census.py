"""Counting objects. The expected apgcodes are lifelib's."""

import pickle
from collections import Counter

import numpy as np
import pytest

from gpulife import Pattern, Universe, compute_census, pattern_named
from gpulife.analysis import census as census_module
from gpulife.analysis import chunks
from gpulife.analysis.settling import run_until_settled
from gpulife.errors import ArgumentError, RuleError, SizeError

BLOCK, BLINKER, BEEHIVE, GLIDER = "xs4_33", "xp2_7", "xs6_696", "xq4_153"
PULSAR = "xp3_co9nas0san9oczgoldlo0oldlogz1047210127401"
APGCODES = {
    "block": BLOCK,
    "blinker": BLINKER,
    "glider": GLIDER,
    "beacon": "xp2_318c",
    "pulsar": PULSAR,
    "pentadecathlon": "xp15_4r4z4r4",
    "lwss": "xq4_6frc",
    "schick-engine": "xq12_fh1i0i1hfzw8sms8zxfjf",
    "copperhead": "xq10_o5995ozes88sezw33",
    "queen-bee-shuttle": "xp30_32aczw8kqrqk8zzzy033",
}


def create_universe(placements, *size, engine="cpu", **options):
    universe = Universe(*size, engine=engine, **options)
    for name, x, y in placements:
        pattern = Pattern.from_text(name) if name.endswith("!") else pattern_named(name)
        universe.stamp(pattern, x, y)
    return universe


def assert_counts(universe, expected, unsettled_cell_count=0):
    census = compute_census(universe)
    assert (dict(census), census.unsettled_cell_count) == (expected, unsettled_cell_count)
    assert census.object_cell_count + unsettled_cell_count == universe.population
    return census


def test_objects_are_whole_in_every_phase():
    placements = [(name, 0, 150 * index) for index, name in enumerate(APGCODES)]
    universe = create_universe(placements, 192, 150 * len(APGCODES))
    for _ in range(30):
        assert_counts(universe, dict.fromkeys(APGCODES.values(), 1))
        universe.step()


@pytest.mark.parametrize("size", [(64, 64), (65, 40), (19, 19), (700, 33)])
def test_object_across_both_seams_is_counted_once(size):
    universe = create_universe([("pulsar", -6, -5)], *size)
    census = assert_counts(universe, {PULSAR: 1})
    assert census.examples == {PULSAR: (size[0] - 6, size[1] - 5, 13, 13)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2ob2o$2ob2o!", {BLOCK: 2}),
        ("2b3o2$o5bo$o5bo$o5bo2$2b3o!", {BLINKER: 4}),
        ("2o$obo$b2o$3b2o$3bobo$4b2o!", {"xs12_g8o653z11": 1}),
        # A table is stable only with the block, and an aircraft carrier only with both halves.
        ("o2bo$4o2$2o$2o!", {"xs10_32qr": 1}),
        ("2o$o2bo$2b2o!", {"xs6_39c": 1}),
        ("2o$o2bo$2b2o2$2b2o$2b2o!", {"xs6_39c": 1, BLOCK: 1}),
    ],
)
def test_neighbours_are_split_unless_they_interact(text, expected):
    assert_counts(create_universe([(text, 30, 30)], 64, 64), expected)


def test_blinkers_that_will_interact_are_unsettled():
    assert_counts(create_universe([("3o2$3o!", 9, 9), ("block", 50, 50)], 99, 99), {BLOCK: 1}, 6)


def test_chain_longer_than_any_object_is_split():
    row = [(name, x, y) for name, y in (("block", 0), ("3o!", 20)) for x in range(0, 600, 4)]
    assert_counts(create_universe(row, 600, 64), {BLOCK: 150, BLINKER: 150})


def test_gun_is_unsettled_and_its_stream_is_counted():
    universe = create_universe([("gosper-gun", 0, 0)], engine="hashlife")
    universe.step(3000)
    census = compute_census(universe)
    assert census[GLIDER] == 100
    assert set(census) <= {GLIDER, BLOCK}
    assert universe.cell(*census.unsettled_example[:2]) == 1


def test_border_excludes_objects_that_it_disturbs():
    placements = [("block", 0, 0), ("block", 68, 38), ("3o!", 30, 0), ("3o!", 30, 38)]
    assert_counts(create_universe(placements, 70, 40, wraps=False), {BLOCK: 2, BLINKER: 1}, 3)


def test_far_apart_objects_on_infinite_plane():
    limit = 2**62
    placements = [("block", -limit, -limit), ("beehive", limit - 9, limit - 9), ("glider", 5, 7)]
    universe = create_universe(placements, engine="hashlife")
    census = assert_counts(universe, {BLOCK: 1, BEEHIVE: 1, GLIDER: 1})
    assert census.examples[BEEHIVE] == (limit - 9, limit - 9, 4, 3)


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize("generation", [0, 500])
def test_census_is_independent_of_chunks_and_batches(wraps, generation, monkeypatch):
    universe = Universe(333, 290, engine="cpu", wraps=wraps)
    universe.randomize(0.2, seed=3)
    universe.step(generation)
    digest, expected = universe.digest(), compute_census(universe)
    assert 0 < expected.unsettled_cell_count < universe.population
    monkeypatch.setattr(chunks, "MAX_SIDE", 192)
    monkeypatch.setattr(census_module, "_BATCH_CELL_COUNT", 100)
    assert_counts(universe, dict(expected), expected.unsettled_cell_count)
    assert (universe.digest(), universe.generation) == (digest, generation)


def test_ash_has_valid_examples_on_every_host_engine():
    universe = Universe(256, 256, engine="cpu")
    universe.randomize(0.5, seed=1)
    census = run_until_settled(universe, 100_000)
    assert census.object_cell_count == universe.population
    still_lifes = [apgcode for apgcode in census if apgcode.startswith("xs")]
    assert len(still_lifes) > 5
    for apgcode in still_lifes:
        pattern = pattern_named(apgcode)
        images = [p.rotated(turns) for p in (pattern, pattern.transposed()) for turns in range(4)]
        assert universe.to_pattern(census.examples[apgcode]) in images
    for engine in "hashlife", "reference":
        assert_counts(universe.copy(engine), dict(census))


def test_r_pentomino_leaves_known_objects():
    census = run_until_settled(create_universe([("r-pentomino", 0, 0)], engine="hashlife"), 10_000)
    singles = dict.fromkeys(("xs5_253", "xs7_2596", "xs6_356"), 1)
    assert census == Counter({BLOCK: 8, GLIDER: 6, BEEHIVE: 4, BLINKER: 4, **singles})


@pytest.mark.parametrize(("size", "engine"), [((1024, 1024), "cpu"), ((), "hashlife")])
def test_glider_on_collision_course_is_not_settled(size, engine):
    placements = [("glider", 0, 0), ("block", 900, 900)]
    universe = create_universe(placements, *size, engine=engine)
    assert run_until_settled(universe.copy(), 3000) is None
    expected = universe.copy()
    expected.step(8192)
    assert (
        run_until_settled(universe, 100_000) == compute_census(expected) != Counter([GLIDER, BLOCK])
    )


def test_glider_in_clear_lane_is_settled():
    universe = create_universe([("glider", 0, 0), ("block", 30, 0)], 64, 64)
    assert run_until_settled(universe, 1000) == Counter([GLIDER, BLOCK])


def test_exact_repeat_settles_what_is_not_an_object():
    universe = Universe.from_array(np.tile([[1], [0]], (4, 8)), engine="cpu")
    census = run_until_settled(universe, 10_000)
    assert (census.total(), census.unsettled_cell_count) == (0, 32)


def test_empty_universe_has_empty_census():
    assert_counts(Universe(engine="hashlife"), {})


def test_census_keeps_attributes_when_copied():
    census = compute_census(create_universe([("block", 3, 4)], 64, 64))
    for duplicate in census.copy(), pickle.loads(pickle.dumps(census)):
        assert (duplicate, vars(duplicate)) == (census, vars(census))


@pytest.mark.parametrize(("rule", "cause"), [("B2/S/3", "two-state"), ("B03/S23", "B0 rule")])
def test_rule_without_objects_is_refused(rule, cause):
    with pytest.raises(RuleError, match=cause):
        compute_census(Universe(8, 8, rule, "reference"))


def test_invalid_and_oversized_universes_are_refused():
    with pytest.raises(ArgumentError, match="must be a Universe, got Pattern"):
        compute_census(pattern_named("block"))
    universe = create_universe([("gosper-gun", 0, 0)], engine="hashlife")
    universe.step(2**40)
    with pytest.raises(SizeError, match="occupied tiles"):
        compute_census(universe)
