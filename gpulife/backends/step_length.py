"""Chooses how many generations to step at a time, so that a caller regains control on schedule."""

MAX_GROWTH = 4
"""A step is at most this many times as long as the last, in case the cost has risen."""


def align_step_length(generations: float, pass_depth: int) -> int:
    """Return `generations` rounded down to a multiple of `pass_depth`, and at least one pass."""
    return max(1, int(generations) // pass_depth) * pass_depth


class StepCostEstimator:
    """Predicts the cost of the next step from the duration of the last."""

    def __init__(self) -> None:
        self._seconds_per_generation = 0.0
        self._max_length = 1

    def record_step(self, generations: int, seconds: float) -> None:
        self._seconds_per_generation = seconds / generations
        self._max_length = MAX_GROWTH * generations

    def estimate_length(self, seconds: float) -> int:
        """Return the generation count, possibly 0, that is expected to take at most `seconds`."""
        if self._max_length * self._seconds_per_generation <= seconds:
            return self._max_length
        return int(seconds / self._seconds_per_generation)
