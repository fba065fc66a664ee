import math

import pytest

from gpulife.viewer.simulation.pacing import (
    INTERACTIVE_BUDGET_SECONDS,
    MAX_STEP_LENGTH,
    STEP_BUDGET_SECONDS,
    StepPacer,
    StepSize,
)

FRAME_SECONDS = 1 / 60


def simulate_run(speed, cost, seconds=20, is_interactive=False, pass_depth=32):
    """Return the pacer and its step lengths on a fake clock. `cost` is seconds per generation."""
    pacer, now, step_lengths = StepPacer(FRAME_SECONDS), 0.0, []
    while now < seconds:
        length, delay = pacer.plan_step(now, speed, pass_depth, is_interactive)
        if length:
            pacer.record_step(length, now, now + cost * length)
            step_lengths.append(length)
        now += cost * length + delay + 1e-6
    return pacer, step_lengths


@pytest.mark.parametrize("speed", [1, 30, 1000, 100_000])
def test_requested_speed_is_maintained_and_measured(speed):
    pacer, step_lengths = simulate_run(speed, 1e-6)
    assert sum(step_lengths) == pytest.approx(20 * speed, rel=0.06)
    assert pacer.generation_rate == pytest.approx(speed, rel=0.06)
    assert len(step_lengths) <= 20 / FRAME_SECONDS + 20


@pytest.mark.parametrize("speed", [math.inf, 1000])
def test_slow_universe_takes_long_steps_unless_interactive(speed):
    assert simulate_run(speed, 0.0125)[1][-1] == 32
    _, step_lengths = simulate_run(speed, 0.0125, is_interactive=True)
    assert step_lengths[-1] * 0.0125 <= INTERACTIVE_BUDGET_SECONDS
    assert max(simulate_run(speed, 0.03)[1]) * 0.03 <= STEP_BUDGET_SECONDS
    assert [simulate_run(speed, cost)[1][-1] for cost in (0.15, 0.5)] == [8, 1]


@pytest.mark.parametrize("pass_depth", [1, 16, 64])
def test_slow_universe_steps_by_the_engine_pass_depth(pass_depth):
    assert simulate_run(math.inf, 0.01, pass_depth=pass_depth)[1][-1] == pass_depth


def test_step_fills_one_frame_at_unlimited_speed():
    length = simulate_run(math.inf, 1e-5)[1][-1]
    assert length % 32 == 0
    assert length * 1e-5 == pytest.approx(FRAME_SECONDS, rel=0.05)


def test_inactive_universe_is_throttled_and_edit_resets_step_length():
    pacer, step_lengths = simulate_run(math.inf, 0, seconds=1)
    assert (max(step_lengths), len(step_lengths) < 80) == (MAX_STEP_LENGTH, True)
    pacer.reset_cost_estimate()
    assert pacer.plan_step(2, math.inf, 32, True) == (1, 0)


@pytest.mark.parametrize("speed", [30, 1000, 100_000])
def test_hashlife_maintains_speed_in_steps_of_powers_of_two(speed):
    _, step_lengths = simulate_run(speed, 1e-7, pass_depth=None)
    assert sum(step_lengths) == pytest.approx(20 * speed, rel=0.06)
    assert {length.bit_count() for length in step_lengths} == {1}


def test_step_size_is_taken_once_per_frame():
    _, step_lengths = simulate_run(StepSize(40), 0, seconds=1, pass_depth=None)
    assert step_lengths == [2**40] * 60


def test_unfinished_step_continues_towards_same_target():
    pacer, planned_lengths = StepPacer(FRAME_SECONDS), []
    for now, completed in enumerate([0, 256, 0, 2**40 - 256, 0]):
        planned_lengths.append(pacer.plan_step(now, StepSize(40), None, False)[0])
        pacer.record_step(completed, now, now + 0.5)
    assert planned_lengths == [2**40, 2**40, 2**40 - 256, 2**40 - 256, 2**40]


def test_step_size_on_slow_dense_engine_keeps_passes_short():
    assert simulate_run(StepSize(40), 0.5)[1][-1] == 1
