"""Larger than Life on every backend equals dense steps of the whole grid."""

import pickle

import numpy as np
import pytest

from gpulife import (
    Pattern,
    Rule,
    Universe,
    compute_census,
    identify_pattern,
    load,
    pattern_named,
    save,
)
from gpulife.errors import RuleError
from tests.backends.test_partitioned import create_partitioned_universe
from tests.backends.test_scheduler import create_tracking_universe, record_tile_counts
from tests.backends.test_streamed import create_pair
from tests.support.engines import require_wgpu

# The first rule's patterns settle. The second's grow at the speed of light.
RULES_BY_RADIUS = {
    3: ["R3,C0,M1,S14..24,B14..18,NM", "R3,C0,S3-20,B1-2,NN"],
    70: ["R70,C0,M1,S900..19881,B4000..4100,NM", "R70,C0,S,B1-3"],
}


def compare_random_operations(universe, reference, seed, operation_count=25):
    rng, radius = np.random.default_rng(seed), universe.rule.radius
    for index in range(operation_count):
        side = min(3 * radius, 100)
        box = (
            *(int(rng.integers(n - side)) for n in (universe.width, universe.height)),
            side,
            side,
        )
        selector, density = rng.random(), rng.choice([0, 0.4, 0.6, 1])
        generations = int(rng.choice([1, 1, 2, 3, 9, 24]))
        for target in universe, reference:
            if selector < 0.3:
                target.fill(box, density, seed=seed)
            elif selector < 0.35 and index > operation_count // 2:
                # This also resets the cost model that the test has chosen.
                target.rule = RULES_BY_RADIUS[radius][1]
                target.step(2)
                target.rule = RULES_BY_RADIUS[radius][0]
            else:
                target.step(generations)
        assert universe.digest() == reference.digest()
        assert universe.population == reference.population


def create_reference(universe):
    size = universe.width, universe.height
    return Universe(*size, universe.rule, "cpu", wraps=universe.wraps, skip_settled=False)


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize("radius", RULES_BY_RADIUS)
@pytest.mark.parametrize("seed", range(4))
def test_tile_passes_match_dense_steps(seed, radius, wraps):
    # At the higher cost, the scheduler alternates between tile passes and dense steps.
    rule, tile_cost = RULES_BY_RADIUS[radius][0], 3000 * (seed % 2)
    universe = create_tracking_universe(833, 641, rule, wraps=wraps, tile_cost=tile_cost)
    compare_random_operations(universe, create_reference(universe), seed, 40)


def test_gpu_tile_passes_match_dense_steps():
    require_wgpu()
    rule = "R70,C0,S,B1-3"
    universe = create_tracking_universe(833, 641, rule, "wgpu")
    pair = universe, create_reference(universe)
    for target in pair:
        target.toggle(60, 630)
    for _ in range(5):
        for target in pair:
            target.step()
        assert pair[0].digest() == pair[1].digest()
    assert universe._backend.scheduler.is_tracking


def test_cost_follows_the_active_area(monkeypatch):
    universe = Universe(16384, 16384, "Bosco", "cpu")
    universe.fill((5000, 5000, 6, 6), 1)
    tile_counts = record_tile_counts(universe, monkeypatch)
    universe.step(10**9)
    assert universe.population == 36
    assert len(tile_counts) <= 3, "a still life needs only the passes that follow an edit"
    universe.stamp(pattern_named("bug"), 9000, 9000)
    universe.step(600)
    assert universe.population == 36 + 66
    assert max(tile_counts) <= 9


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize("radius", RULES_BY_RADIUS)
@pytest.mark.parametrize("seed", range(2))
def test_resident_partitions_match_dense_steps(seed, radius, wraps):
    rule = RULES_BY_RADIUS[radius][0]
    universe = create_partitioned_universe(200, 901, rule, row_count=576, wraps=wraps)
    assert universe._backend.delegate.layout.partition_count > 1
    compare_random_operations(universe, create_reference(universe), seed)


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize("radius", RULES_BY_RADIUS)
@pytest.mark.parametrize("seed", range(2))
def test_streamed_partitions_match_dense_steps(seed, radius, wraps):
    universe, _ = create_pair(200, 4001, RULES_BY_RADIUS[radius][0], wraps=wraps)
    compare_random_operations(universe, create_reference(universe), seed)


@pytest.mark.parametrize(
    ("rule", "generations"), [("R70,C0,S,B1-3", 9), ("R3,C3,S3-20,B1-2,NN", 200)]
)
def test_infinite_plane_grows_at_the_speed_of_light(rule, generations):
    plane, torus = Universe(rule=rule), Universe(1400, 1400, rule, "cpu", skip_settled=False)
    for universe in plane, torus:
        universe.toggle(700, 700)
        universe.step(generations)
    assert plane.bounding_box().width == 2 * generations * Rule(rule).radius + 1
    assert plane.bounding_box() == torus.bounding_box()
    assert plane.to_pattern() == torus.to_pattern().trimmed()


@pytest.mark.parametrize(("survival", "is_inverted"), [("2-9", False), ("2-9,24", True)])
def test_infinite_plane_under_b0_holds_differences_from_the_background(survival, is_inverted):
    rule, cells = f"R2,C0,S{survival},B0-3,20-23", np.zeros((80, 80), np.uint8)
    cells[35:45, 35:45] = np.random.default_rng(0).random((10, 10)) < 0.5
    plane, torus = Universe(rule=rule), Universe.from_array(cells ^ is_inverted, rule, "reference")
    plane.stamp(Pattern.from_array(cells), 0, 0)
    for generation in range(1, 5):
        plane.step()
        torus.step()
        expected = torus.to_array() ^ (is_inverted or generation % 2)
        assert expected.any()
        np.testing.assert_array_equal(plane.to_array((0, 0, 80, 80)), expected)


@pytest.mark.parametrize("size", [(), (128, 128)])
def test_hashlife_refuses_by_name_and_keeps_its_cells(size):
    with pytest.raises(RuleError, match="hashlife cannot run the Larger than Life rule"):
        Universe(*size, rule="Bosco", engine="hashlife")
    universe = Universe(*size, engine="hashlife")
    universe.toggle(3, 4)
    with pytest.raises(RuleError, match="hashlife cannot run"):
        universe.rule = "Bosco"
    assert (universe.rule, universe.population) == (Rule(), 1)


@pytest.mark.parametrize("size", [(), (128, 128)])
def test_rule_changes_between_families(size):
    universe, reference = Universe(*size), Universe(128, 128, engine="reference")
    for target in universe, reference:
        target.stamp(Pattern.from_array(np.random.default_rng(0).random((20, 20)) < 0.5), 54, 54)
        for rule in "Bosco", "Life", RULES_BY_RADIUS[3][1]:
            target.rule = rule
            target.step(2)
    assert universe.population
    assert universe.to_pattern().trimmed() == reference.to_pattern().trimmed()


def test_object_analysis_refuses_by_name():
    with pytest.raises(RuleError, match="is a Larger than Life rule"):
        identify_pattern(pattern_named("bug"))
    with pytest.raises(RuleError, match="is a Larger than Life rule"):
        compute_census(Universe(rule="Bosco"))


@pytest.mark.parametrize("size", [(), (300, 300)])
def test_bosco_is_stable_with_period_166(size):
    universe = Universe(*size, rule="Bosco")
    universe.stamp(pattern_named("bosco"), 100, 100)
    assert universe.run_until_stable(1000) == (166, 0)


@pytest.mark.parametrize("suffix", [".rle", ".mc", ".gpulife"])
def test_file_preserves_rule_and_cells(tmp_path, suffix):
    universe = Universe(90, 70, "R5,C2,S33-57,60,B34-45,NC")
    universe.randomize(0.5, seed=1)
    universe.step(3)
    save(universe, path := tmp_path / f"soup{suffix}")
    for copy in load(path), pickle.loads(pickle.dumps(universe)):
        assert (str(copy.rule), copy.digest()) == (str(universe.rule), universe.digest())
