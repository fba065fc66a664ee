"""Steps on every surface equal those of the plain reference."""

import numpy as np
import pytest

from gpulife import Pattern, Universe, compute_census, pattern_named
from gpulife.backends import registry, seam_patches
from gpulife.errors import RuleError
from tests.backends.test_streamed import StreamedBackend
from tests.support.engines import require_wgpu
from tests.support.partitions import limit_buffer
from tests.support.surfaces import JOINED_SUFFIXES, STRIP_SUFFIXES, create_soup, step_and_compare

RANGE_RULE = "R3,C0,M1,S14..24,B14..18,NM"
GLIDER = pattern_named("glider")


@pytest.mark.parametrize("suffix", JOINED_SUFFIXES + STRIP_SUFFIXES)
def test_life_equals_reference(suffix):
    step_and_compare(create_soup("Life" + suffix), 1, 2, 45)


@pytest.mark.parametrize("rule", ["B2/S34H", "/2/3", "LifeHistory", RANGE_RULE])
@pytest.mark.parametrize("suffix", [":K70,45*", ":T70-37,45", ":S70", ":C2,3", ":T0,2"])
def test_other_rules_equal_reference(rule, suffix):
    step_and_compare(create_soup(rule + suffix, "reference"), 1, 6)


def test_asymmetric_rule_equals_reference_on_deep_passes():
    step_and_compare(create_soup("B2/S34H:K70*,45"), 40)


def test_wgpu_equals_reference():
    require_wgpu()
    step_and_compare(create_soup("Life:C70,45", "wgpu"), 3)


def test_b0_rule_fills_joined_surface_and_is_refused_on_strip():
    step_and_compare(create_soup("B03/S23:K70*,45", "reference"), 5)
    with pytest.raises(RuleError, match="would fill the infinite strip"):
        Universe(rule="B03/S23:P0,20")


def test_b0_tube_holds_differences_from_background():
    tube, torus = (
        create_soup("B03/S23:T0,45", "reference"),
        Universe(99, 45, "B03/S23", "reference"),
    )
    torus.stamp(tube.to_pattern(), -20, 0)
    for universe in tube, torus:
        universe.step(7)
    assert np.array_equal(tube.to_array((-40, 0, 99, 45)), 1 - torus.to_array((-40, 0, 99, 45)))


def test_partitioned_and_streamed_surfaces_equal_resident_one(monkeypatch):
    rule = "Life:C300,3000"
    expected, streamed = create_soup(rule), create_soup(rule, memory_limit=230_000)
    assert isinstance(streamed.backend.delegate, StreamedBackend)
    limit_buffer(monkeypatch, type(expected.backend.delegate.engine), 300, 1024, 1)
    partitioned = create_soup(rule)
    assert not hasattr(partitioned.backend.delegate, "engine")
    for universe in expected, streamed, partitioned:
        universe.step(150)
    assert streamed.digest() == partitioned.digest() == expected.digest()


def test_transposed_surface_equals_reference(monkeypatch):
    monkeypatch.setattr(registry, "MAX_UNUSED_BYTES", 0)
    step_and_compare(create_soup("Life:K5*,200"), 40)


@pytest.mark.parametrize("suffix", [":K4100*,4000", ":T4100,4000-1500", ":S4100"])
def test_sparse_surface_patches_only_occupied_segments(suffix, monkeypatch):
    monkeypatch.setattr(seam_patches, "_SEGMENT_LENGTH", 128)
    seam_patches._plan_segments.cache_clear()
    sparse, dense = (Universe(rule="Life" + suffix, skip_settled=s) for s in (True, False))
    for universe in sparse, dense:
        universe.fill((500, -10, 16, 16), seed=3)
        universe.stamp(GLIDER, universe.width - 20, 1020)
        universe.step(200)
    assert sparse.digest() == dense.digest()
    patch_grids = [grid for _, grid in sparse.backend._patcher._patch_backends]
    assert 0 < max(grid.width * grid.height for grid in patch_grids) < 4000 * 6 * 32 // 2
    seam_patches._plan_segments.cache_clear()


def test_settled_interior_needs_no_patch():
    universe = Universe(rule="Life:C4096,4096", engine="cpu")
    universe.stamp(Pattern.from_array([[1, 1, 1]]), 2000, 2000)
    universe.step(10**12 + 1)
    assert universe.bounding_box() == (2001, 1999, 1, 3)
    assert not universe.backend._patcher._patch_backends


@pytest.mark.parametrize("suffix", [":K12*,10", ":T12+3,10"])
def test_glider_period_is_that_of_reference(suffix):
    universe = Universe(rule="Life" + suffix)
    universe.stamp(GLIDER, 0, 0)
    states, period = universe.to_array(), universe.copy().run_until_stable(10_000).period
    for generation in range(4, period + 1, 4):
        step_and_compare(universe, 4)
        assert np.array_equal(universe.to_array(), states) == (generation == period)


def test_glider_travels_along_tube_beyond_first_region():
    universe = Universe(rule="Life:T0,10")
    universe.stamp(GLIDER, 0, 0)
    assert universe.run_until_stable(4000) is None
    assert universe.bounding_box() == (1000, 0, 3, 3)


def test_spaceship_around_tube_repeats():
    universe = Universe(rule="Life:T701,0")
    universe.stamp(pattern_named("lwss"), 300, 0)
    assert universe.run_until_stable(2804).period == 2804


@pytest.mark.parametrize("suffix", [":K70*,45", ":T0,45"])
def test_census_refuses_surface_by_name(suffix):
    universe = create_soup("Life" + suffix)
    with pytest.raises(RuleError, match=f"census on the {universe.topology.name}"):
        compute_census(universe)
