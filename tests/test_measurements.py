"""Differences, density maps and soups from maps, against NumPy on arrays of states."""

import numpy as np
import pytest

from gpulife import Universe, pattern_named
from gpulife.backends.partitioned.streamed import StreamedBackend
from gpulife.errors import ArgumentError, SizeError
from gpulife.geometry import Grid
from gpulife.rules import Rule
from tests.support.engines import generate_random_states, require_wgpu
from tests.support.partitions import limit_buffer, list_engines

GENERATIONS_RULE = Rule("345/2/5")


def compute_expected_map(states, block_size):
    rows, columns = (range(0, size, block_size) for size in states.shape)
    means = [[(states[y:, x:][:block_size, :block_size] > 0).mean() for x in columns] for y in rows]
    return np.array(means, np.float32)


def check_measurements(engine, width, height, memory_limit=None):
    states = generate_random_states(width, height, GENERATIONS_RULE, 1)
    universe = Universe.from_array(states, GENERATIONS_RULE, engine, memory_limit=memory_limit)
    for block_size in 5, 7, 64, 100, 128, 10**30:
        actual = universe.compute_density_map(block_size)
        np.testing.assert_array_equal(actual, compute_expected_map(states, block_size), strict=True)
    np.testing.assert_array_equal(
        universe.compute_density_map(9, (-5, 3, 70, 30)),
        compute_expected_map(np.roll(states, 5, 1)[3:33, :70], 9),
    )
    for rule, other_engine in (GENERATIONS_RULE, engine), (Rule(), engine), (Rule(), "cpu"):
        other_states = generate_random_states(width, height, rule, 2)
        other = Universe.from_array(other_states, rule, other_engine)
        expected = np.count_nonzero(states != other_states)
        assert universe.count_differences(other) == other.count_differences(universe) == expected
    assert universe.count_differences(universe) == 0

    densities = np.array([[0, 0.37, 1], [0.5, 0.01, 0.9]])
    assert universe.randomize(densities, 5) == 5
    uniform, (ys, xs) = Universe(width, height, engine="cpu"), np.indices((height, width))
    expected = np.zeros_like(states)
    for (row, column), density in np.ndenumerate(densities):
        uniform.randomize(density, 5)
        is_inside = (ys * 2 // height == row) & (xs * 3 // width == column)
        expected[is_inside] = np.asarray(uniform)[is_inside]
    np.testing.assert_array_equal(universe, expected)
    assert universe.population == expected.sum() and universe.soup is None
    return universe


def test_engine_matches_numpy(engine_name):
    check_measurements(engine_name, 203, 139)


def test_hashlife_matches_numpy():
    check_measurements("hashlife", 256, 128)


def test_streamed_universe_matches_numpy():
    limit = int(1.9 * Grid(203, 3000, GENERATIONS_RULE.plane_count).packed_bytes)
    assert isinstance(check_measurements("cpu", 203, 3000, limit).backend.delegate, StreamedBackend)


def test_partitions_match_numpy(monkeypatch):
    limit_buffer(monkeypatch, require_wgpu(), 203, 256, GENERATIONS_RULE.plane_count)
    assert len(list_engines(check_measurements("wgpu", 203, 300))) > 1


@pytest.mark.parametrize("engine", ["cpu", "wgpu"])
def test_soup_from_map_evolves(engine):
    require_wgpu()
    universe = Universe(130, 70, engine=engine)
    universe.randomize([[0.2, 0.5]], 1)
    expected = Universe.from_array(universe, engine="reference")
    universe.step()
    expected.step()
    assert universe.digest() == expected.digest()


@pytest.mark.parametrize("engine", ["auto", "cpu"])
def test_infinite_plane(engine):
    first, second = Universe(engine=engine), Universe()
    assert first.compute_density_map(4).shape == (0, 0)
    assert first.count_differences(second) == 0
    for universe in first, second:
        universe.stamp(pattern_named("r-pentomino"), -70, 9)
        universe.step(200)
    np.testing.assert_array_equal(
        first.compute_density_map(10), compute_expected_map(first.to_array(), 10)
    )
    second.stamp(pattern_named("glider"), -(2**61), 2**61)
    assert first.count_differences(second) == 5
    assert (second.compute_density_map(2**60) > 0).sum() == 2


def test_solid_tree_is_not_expanded():
    first, second = (Universe(2**40, 2**40, engine="hashlife") for _ in range(2))
    first.fill((0, 0, 2**39, 2**38), 1)
    assert first.compute_density_map(2**39).tolist() == [[0.5, 0], [0, 0]]
    assert first.count_differences(second) == 2**77
    with pytest.raises(SizeError, match="a map of"):
        first.compute_density_map(64)


@pytest.mark.parametrize(
    "densities", [[0.5], [[1.5]], [[np.nan]], [["a"]], [[0], [0, 1]], [[]], np.zeros((9, 8))]
)
def test_invalid_map_leaves_cells_unchanged(densities):
    universe = Universe.from_array(np.eye(8))
    with pytest.raises(ArgumentError, match="densit"):
        universe.randomize(densities)
    assert universe.population == 8


def test_invalid_arguments():
    universe = Universe(8, 8)
    with pytest.raises(SizeError, match="sizes must be equal"):
        universe.count_differences(Universe())
    with pytest.raises(ArgumentError, match="must be a Universe"):
        universe.count_differences(np.zeros((8, 8)))
    with pytest.raises(ArgumentError, match="block_size must be at least 1"):
        universe.compute_density_map(0)
    with pytest.raises(ArgumentError, match="max_generations must be at least 0"):
        universe.run_until_stable(-1)
