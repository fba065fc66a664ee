"""The generations at which an output samples a run."""

from dataclasses import dataclass
from typing import Literal

from gpulife.geometry import ceil_div

SampleInterval = int | Literal["log"]

MAX_UNROUNDED_INTERVAL = 1024
"""A longer default interval is a power of two for HashLife, which is then many times faster."""

_LOG_MANTISSAS = (
    *(100, 112, 125, 140, 160, 180, 200, 224, 250, 280),
    *(315, 355, 400, 450, 500, 560, 630, 710, 800, 900, 1000),
)
"""Renard's R20 series. Rounded down, its first decade is every integer from 1 to 10."""


@dataclass(frozen=True)
class SampleSchedule:
    """An age is a generation count from the run's first generation."""

    interval: SampleInterval | None
    """If None, it is derived from `default_sample_count`."""
    default_sample_count: int
    final_age: int | None
    """None if the run may end long before its target."""
    rounds_interval: bool

    def compute_next_age(self, age: int) -> int:
        """Return the age of the first sample after `age`."""
        if self.interval == "log":
            decade = 10 ** (len(str(age)) - 1)
            ages: list[int] = [decade * mantissa // 100 for mantissa in _LOG_MANTISSAS]
            return next(next_age for next_age in ages if next_age > age)
        if self.interval:
            interval = self.interval
        elif self.final_age is None:
            interval = 1 << (age // (self.default_sample_count // 2)).bit_length()
        else:
            interval = max(1, ceil_div(self.final_age, self.default_sample_count))
            if self.rounds_interval and interval > MAX_UNROUNDED_INTERVAL:
                interval = 1 << (interval - 1).bit_length()
        return age + interval - age % interval

    def count_intervals(self) -> int:
        """Return the number of samples after the first, or a guess if `final_age` is None."""
        if self.final_age is None:
            return self.default_sample_count // 2
        if self.interval != "log":
            return ceil_div(self.final_age, self.compute_next_age(0))
        age = interval_count = 0
        while age < self.final_age:
            age, interval_count = self.compute_next_age(age), interval_count + 1
        return interval_count
