"""A step with a time limit shortens the sweeps of a streamed universe."""

from gpulife import Universe
from gpulife.history import History


def test_sweep_is_shortened_for_large_radius():
    universe = Universe(64, 9000, "R5,C3,S10-57,B24-45", "cpu", memory_limit=280_000)
    universe.randomize(0.4, seed=5)
    assert 8 < universe.pass_depth < 64
    History(universe).apply_step(100, max_seconds=0)
    assert universe.generation == 8
