import pytest

from gpulife.backends.step_length import MAX_GROWTH, StepCostEstimator, align_step_length


@pytest.mark.parametrize(
    ("generations", "pass_depth", "expected"),
    [(0, 32, 32), (63.9, 32, 32), (64, 32, 64), (100, 32, 96), (0.5, 1, 1), (7.9, 1, 7)],
)
def test_alignment_rounds_down_to_at_least_one_pass(generations, pass_depth, expected):
    assert align_step_length(generations, pass_depth) == expected


def test_first_estimate_is_one_generation():
    assert StepCostEstimator().estimate_length(1000) == 1


@pytest.mark.parametrize(("seconds", "expected"), [(0.01, 0), (1, 32), (1000, 64 * MAX_GROWTH)])
def test_estimate_uses_latest_rate_up_to_max_growth(seconds, expected):
    estimator = StepCostEstimator()
    estimator.record_step(1000, 0.001)
    estimator.record_step(64, 2.0)
    assert estimator.estimate_length(seconds) == expected


def test_zero_duration_gives_max_growth():
    estimator = StepCostEstimator()
    estimator.record_step(10, 0.0)
    assert estimator.estimate_length(0.1) == 10 * MAX_GROWTH
