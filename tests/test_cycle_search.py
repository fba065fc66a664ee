"""`run_until_stable`, against a search that hashes every generation."""

import numpy as np
import pytest

from gpulife import Universe, pattern_named
from gpulife.universe import cycle_search, stored_state


def find_cycle_directly(universe, max_generations):
    generations = {}
    for _ in range(max_generations + 1):
        first = generations.setdefault(universe.digest(), universe.generation)
        if first != universe.generation:
            return universe.generation - first, first
        universe.step()
    return None


def create_soup(width, height, seed, rule="B3/S23", **options):
    universe = Universe(width, height, rule, **{"engine": "cpu"} | options)
    universe.randomize(0.4, seed)
    return universe


def check_limits_around_first_repeat(universe, max_generations):
    reference = universe.copy("cpu")
    expected = find_cycle_directly(reference, max_generations)
    first_repeat = sum(expected) - universe.generation
    for limit in first_repeat, first_repeat + 1, 10**12:
        actual = universe.copy()
        assert actual.run_until_stable(limit) == expected
        assert (actual.generation, actual.digest()) == (sum(expected), reference.digest())
    start = universe.generation
    assert universe.run_until_stable(first_repeat - 1) is None
    assert universe.generation == start + first_repeat - 1
    universe.step()
    assert universe.digest() == reference.digest()
    return expected


@pytest.mark.parametrize("store_ratio", [0, float("inf")])
def test_soups_match_direct_search(store_ratio, monkeypatch):
    monkeypatch.setattr(cycle_search, "_STEP_TO_STORE_RATIO", store_ratio)
    cycles = [
        check_limits_around_first_repeat(create_soup(21, 18, seed), 9999) for seed in range(16)
    ]
    assert {1, 2} <= {period for period, _ in cycles}


@pytest.mark.parametrize(("size", "engine"), [((67, 5 * 67), "cpu"), ((256, 128), "hashlife")])
def test_long_period_after_transient(size, engine):
    universe = Universe(*size, engine=engine)
    universe.stamp(pattern_named("glider"), 5, 5)
    universe.toggle(40, 20)
    universe.generation = 7
    assert check_limits_around_first_repeat(universe, 9999) == (4 * max(size), 8)


@pytest.mark.parametrize("engine", ["auto", "cpu", "hashlife"])
def test_infinite_plane(engine):
    universe = Universe(engine=engine)
    universe.stamp(pattern_named("diehard"), -300, 4)
    universe.stamp(pattern_named("pentadecathlon"), 0, 0)
    assert check_limits_around_first_repeat(universe, 999) == (15, 130)


def test_every_engine_finds_cycle(engine_name):
    universe = Universe(8, 8, engine=engine_name)
    universe.stamp(pattern_named("glider"), 1, 1)
    assert universe.run_until_stable(32) == (32, 0)


def test_states_that_do_not_fit_go_to_disk(monkeypatch):
    monkeypatch.setattr(stored_state, "get_free_memory", lambda: 0)
    universe = create_soup(21, 18, 3)
    universe.step(3)
    check_limits_around_first_repeat(universe, 9999)


def test_sparse_samples_are_taken_again(monkeypatch):
    monkeypatch.setattr(cycle_search, "MAX_INTERVAL_PER_ROOT", 0)
    universe = Universe(307, 307, engine="cpu")
    universe.stamp(pattern_named("glider"), 5, 5)
    universe.toggle(40, 20)
    assert check_limits_around_first_repeat(universe, 9999) == (4 * 307, 1)


def test_period_of_huge_torus():
    universe = Universe(2**50, 2**50, engine="hashlife")
    universe.stamp(pattern_named("glider"), 5, 5)
    assert universe.run_until_stable(10**18) == (2**52, 0)


def test_active_soup_is_stepped_once_and_seldom_hashed(monkeypatch):
    universe, expected = (create_soup(1024, 1024, 1) for _ in range(2))
    expected.step(200)
    generations, digest = [], Universe.digest
    monkeypatch.setattr(Universe, "digest", lambda u: generations.append(u.generation) or digest(u))
    monkeypatch.delattr(stored_state.StoredState, "restore")
    assert universe.run_until_stable(200) is None
    assert generations == [0, 96, 192, 200]
    assert universe.digest() == expected.digest()


def test_window_does_not_hide_repeat():
    universe = Universe(1024, 1024, engine="cpu")
    universe.stamp(pattern_named("diehard"), 570, 570)
    universe.stamp(pattern_named("pentadecathlon"), 507, 512)
    assert check_limits_around_first_repeat(universe, 999) == (15, 130)


def test_interrupt_in_last_check_returns_to_last_generation(monkeypatch):
    def interrupt(universe):
        raise KeyboardInterrupt

    universe, expected = (create_soup(64, 64, 1) for _ in range(2))
    expected.step(50)
    monkeypatch.setattr(cycle_search, "compute_checksum", interrupt)
    with pytest.raises(KeyboardInterrupt):
        universe.run_until_stable(50)
    assert universe.generation == 50
    np.testing.assert_array_equal(universe.to_array(), expected.to_array())
