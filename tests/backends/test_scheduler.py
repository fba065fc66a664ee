"""Skipping settled tiles must not change any cell, under any sequence of operations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulife import Pattern, Universe
from gpulife.engines.base import TileCosts
from gpulife.geometry import Viewport, count_blocks

GLIDER = Pattern.from_array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])
BLINKER = Pattern.from_array([[1, 1, 1]])
R_PENTOMINO = Pattern.from_array([[0, 1, 1], [1, 1, 0], [0, 1, 0]])


def create_tracking_universe(width, height, rule="B3/S23", engine="cpu", wraps=True, tile_cost=0):
    """Return a universe whose cost model selects tile passes even on a small grid."""
    universe = Universe(width, height, rule, engine, wraps=wraps)
    universe._backend.engine.tile_costs = TileCosts(0, tile_cost, tile_cost)
    return universe


def record_tile_counts(universe, monkeypatch):
    """Return a list to which each later pass appends its tile count."""
    engine, tile_counts = universe._backend.engine, []
    step, step_tiles = engine.step, engine.step_tiles

    def record_step(generations):
        tile_counts.append(engine.grid.word_count * engine.grid.tile_row_count)
        step(generations)

    def record_step_tiles(generations, runs):
        tile_counts.append(runs[:, 2].sum())
        return step_tiles(generations, runs)

    monkeypatch.setattr(engine, "step", record_step)
    monkeypatch.setattr(engine, "step_tiles", record_step_tiles)
    return tile_counts


def compare_random_operations(universe, reference, seed, operation_count, rules):
    rng = np.random.default_rng(seed)
    for _ in range(operation_count):
        x, y = (int(rng.integers(size - 9)) for size in (universe.width, universe.height))
        if universe.wraps and rng.random() < 0.4:
            x, y = (int(offset) for offset in rng.integers(-40, 40, 2))
        pattern = [GLIDER, BLINKER, GLIDER, R_PENTOMINO][rng.integers(4)]
        pattern = pattern.rotated(int(rng.integers(4)))
        selector, rule = rng.random(), rules[rng.integers(len(rules))]
        generations = int(rng.choice([1, 1, 2, 3, 7, 30, 31, 32, 63, 100]))
        for target in (universe, reference):
            if selector < 0.25:
                target.stamp(pattern, x, y)
            elif selector < 0.3:
                target.fill((x, y, 9, 9), 0)
            elif selector < 0.35:
                target.rule = rule
            else:
                target.step(generations)
        if rng.random() < 0.5:
            np.testing.assert_array_equal(universe.to_array(), reference.to_array())
            assert universe.population == reference.population
            assert universe.bounding_box() == reference.bounding_box()
    assert universe.digest() == reference.digest()


side_lengths = st.sampled_from([10, 64, 65, 97, 257, 320, 385, 415])
rule_sets = st.sampled_from(
    [["B3/S23"], ["B3/S23", "B36/S125", "B0123478/S01234678", "B0124/S3"], ["B3/S23", "23/3/3"]]
)


@settings(max_examples=120)
@given(
    side_lengths,
    side_lengths,
    st.booleans(),
    rule_sets,
    st.sampled_from([0, 3000]),
    st.integers(0, 2**32),
)
def test_random_operations_match_dense_stepping(width, height, wraps, rules, tile_cost, seed):
    universe = create_tracking_universe(width, height, wraps=wraps, tile_cost=tile_cost)
    reference = Universe(width, height, engine="cpu", wraps=wraps, skip_settled=False)
    compare_random_operations(universe, reference, seed, 40, rules)


def test_random_operations_match_reference_engine(engine_name):
    reference = Universe(321, 193, engine="reference")
    compare_random_operations(
        create_tracking_universe(321, 193, engine=engine_name), reference, 1, 14, ["B3/S23"]
    )


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("side", [256, 257, 290])
def test_glider_returns_to_origin_on_torus(quarter_turns, side):
    universe = create_tracking_universe(side, side)
    universe.stamp(GLIDER.rotated(quarter_turns), 30, 77)
    initial_digest = universe.digest()
    universe.step(4 * side)
    assert universe.digest() == initial_digest


def test_settled_grid_runs_no_passes(monkeypatch):
    universe = Universe(8192, 8192, engine="cpu")
    universe.stamp(BLINKER, 4095, 4096)
    universe.step(100)
    tile_counts = record_tile_counts(universe, monkeypatch)
    universe.step(10**15 + 1)
    assert tile_counts == []
    assert universe.bounding_box() == (4096, 4095, 1, 3)


def test_glider_activates_at_most_nine_tiles(monkeypatch):
    universe = Universe(8192, 8192, engine="cpu")
    universe.stamp(GLIDER, 0, 0)
    tile_counts = record_tile_counts(universe, monkeypatch)
    universe.step(4000)
    assert universe.bounding_box() == (1000, 1000, 3, 3)
    assert max(tile_counts) <= 9


def test_extinct_soup_has_no_active_tiles(monkeypatch):
    universe = Universe(4096, 4096, "B/S0", engine="cpu")
    universe.randomize(0.5, seed=1)
    universe.step(5000)
    tile_counts = record_tile_counts(universe, monkeypatch)
    universe.step(1000)
    assert tile_counts == []


def test_period_2_background_has_no_active_tiles(monkeypatch):
    universe = Universe(4096, 4096, "B0/S", engine="cpu")
    universe.step(1000)
    tile_counts = record_tile_counts(universe, monkeypatch)
    universe.step(1)
    assert (tile_counts, universe.population) == ([], 4096**2)


@given(side_lengths, side_lengths, st.integers(0, 9), st.integers(0, 99))
def test_view_from_tile_counts_matches_reference_engine(width, height, shift, seed):
    universe = create_tracking_universe(width, height)
    universe.fill((seed, seed, min(width, 90), 10), 0.4, seed)
    universe.step(3)
    column_count, row_count = count_blocks(width, shift), count_blocks(height, shift)
    viewport = Viewport(seed % column_count, seed % row_count, column_count, row_count, shift)
    expected = universe.copy("reference")._backend.engine.render_view(viewport)
    np.testing.assert_array_equal(universe.render_view(viewport), expected)
