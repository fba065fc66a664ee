"""Skipping whole periods on a dense engine."""

import pytest

from gpulife import Universe, pattern_named
from gpulife.backends import period_finder
from gpulife.backends.adaptive.backend import AdaptiveBackend
from gpulife.errors import SizeError


@pytest.mark.parametrize(
    ("name", "size", "period"),
    [("pulsar", (64, 64), 3), ("pulsar", (5000, 3000), 3), ("glider", (100, 70), 2800)],
)
def test_periodic_torus_skips_periods(name, size, period):
    actual, expected = (Universe(*size, engine="cpu") for _ in range(2))
    for universe in actual, expected:
        universe.stamp(pattern_named(name), 5, 5)
    actual.step(10**20)
    expected.step(10**20 % period)
    assert (actual.generation, actual.digest()) == (10**20, expected.digest())
    for universe in actual, expected:
        universe.stamp(pattern_named("r-pentomino"), 40, 40)
    actual.step(9000)
    for _ in range(9):
        expected.step(1000)
    assert actual.digest() == expected.digest()


@pytest.fixture
def sample_at_shortest_intervals(monkeypatch):
    monkeypatch.setattr(period_finder, "MIN_REMAINING_SECONDS", 0)
    monkeypatch.setattr(period_finder, "MIN_SAMPLE_SECONDS", 0)
    monkeypatch.setattr(period_finder, "MAX_OVERHEAD", float("inf"))


def test_glider_period_is_found_in_two_circuits(sample_at_shortest_intervals):
    universe, period = Universe(1009, 1009, engine="cpu"), 4 * 1009
    universe.stamp(pattern_named("glider"), 5, 5)
    digest, target = universe.digest(), period * 10**12
    while universe.generation <= 2 * period * universe.pass_depth:
        universe.step(target - universe.generation, max_seconds=0)
    # The batch after the second aligned sample skips, at the latest.
    assert universe.generation > target // 2
    universe.step(target - universe.generation)
    assert universe.digest() == digest


def test_step_continues_if_the_digest_does_not_fit(sample_at_shortest_intervals, monkeypatch):
    def raise_size_error(_):
        raise SizeError("the quadtree does not fit")

    universe = Universe(engine="cpu")
    universe.stamp(pattern_named("glider"), 0, 0)
    monkeypatch.setattr(AdaptiveBackend, "compute_digest_sums", raise_size_error)
    universe.step(4000)
    assert (universe.generation, universe.bounding_box()) == (4000, (1000, 1000, 3, 3))
