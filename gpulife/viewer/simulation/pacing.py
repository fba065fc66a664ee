"""Chooses when to step and by how many generations. Times are in seconds."""

import math
from collections import deque
from typing import NamedTuple

from gpulife.backends.step_length import StepCostEstimator, align_step_length

MAX_STEP_LENGTH = 1 << 20
STEP_BUDGET_SECONDS = 0.8
"""A step may take this long to reach `pass_depth`. It is also the latency of a pause."""
INTERACTIVE_BUDGET_SECONDS = 0.08
"""The step budget while the user is moving the view or editing."""
MIN_EFFICIENT_LENGTH, MAX_STEP_SECONDS = 8, 2.0
"""Shorter steps lose half the throughput, so this length gets a larger budget."""
RATE_WINDOW_SECONDS = 1.5
MAX_LEAD_PASSES = 3
"""How far the preview may be ahead of the engine."""


class StepSize(NamedTuple):
    """The speed of one step of 2**exponent generations per frame."""

    exponent: int


Speed = float | StepSize
"""A float is in generations per second, and may be infinite."""


class StepPacer:
    """A step is planned once, and may then take several time-limited calls.

    `pass_depth` is None for HashLife. Its cost is not proportional to a step's length, and it is
    fastest with a whole distance, so its steps are never shortened to fit an estimate.
    """

    def __init__(self, frame_seconds: float) -> None:
        self._frame_seconds = frame_seconds
        self._estimator = StepCostEstimator()
        self._pending_generations = 0.0
        self._remaining_generations = 0
        """The part of the planned step that has not been computed."""
        self._unrecorded_seconds = 0.0
        self._last_plan_time: float | None = None
        self._last_step_time = -math.inf
        self._recent_steps: deque[tuple[float, int]] = deque()

    def reset_cost_estimate(self) -> None:
        """Restart from short steps, because an edit can activate tiles that cost nothing."""
        self._estimator = StepCostEstimator()
        self.cancel_step()

    def cancel_step(self) -> None:
        self._remaining_generations, self._unrecorded_seconds = 0, 0.0

    def reset_clock(self) -> None:
        self._last_plan_time = None
        self._recent_steps.clear()
        self.cancel_step()

    def limit_length(self, length: int, pass_depth: int | None, is_interactive: bool) -> int:
        """Return `length`, or less if even one pass, which is uninterruptible, takes too long."""
        max_length = self.compute_step_length(pass_depth, is_interactive)
        return min(length, max_length) if pass_depth and max_length < pass_depth else length

    def compute_step_length(self, pass_depth: int | None, is_interactive: bool) -> int:
        """Return the generation count that fills a frame, or more to approach `pass_depth`."""
        if pass_depth is None:
            return MAX_STEP_LENGTH
        estimate_length = self._estimator.estimate_length
        length = min(estimate_length(self._frame_seconds), MAX_STEP_LENGTH)
        if length >= pass_depth:
            return align_step_length(length, pass_depth)
        length = estimate_length(
            INTERACTIVE_BUDGET_SECONDS if is_interactive else STEP_BUDGET_SECONDS
        )
        if not is_interactive and estimate_length(MAX_STEP_SECONDS / MIN_EFFICIENT_LENGTH):
            length = max(length, min(MIN_EFFICIENT_LENGTH, estimate_length(MAX_STEP_SECONDS)))
        length = max(1, min(length, pass_depth))
        # Both CPU and GPU engines run 1, 2, 4 and multiples of 8 in whole passes.
        return align_step_length(length, min(MIN_EFFICIENT_LENGTH, 1 << length.bit_length() - 1))

    def plan_step(
        self, now: float, speed: Speed, pass_depth: int | None, is_interactive: bool
    ) -> tuple[int, float]:
        """Return (generation count, 0) to step now, or (0, delay)."""
        if not self._remaining_generations:
            length, delay = self._plan_new_step(now, speed, pass_depth, is_interactive)
            if not length:
                return 0, delay
            # Powers of two share the most memoized results.
            self._remaining_generations = length if pass_depth else 1 << length.bit_length() - 1
        return self.limit_length(self._remaining_generations, pass_depth, is_interactive), 0

    def _plan_new_step(
        self, now: float, speed: Speed, pass_depth: int | None, is_interactive: bool
    ) -> tuple[int, float]:
        frame_delay = self._last_step_time + self._frame_seconds - now
        if isinstance(speed, StepSize):
            return (0, frame_delay) if frame_delay > 0 else (1 << speed.exponent, 0)
        length = self.compute_step_length(pass_depth, is_interactive)
        if self._last_plan_time is None:
            self._last_plan_time, self._pending_generations = now, 1
        elapsed, self._last_plan_time = now - self._last_plan_time, now
        if speed == math.inf:
            # Steps with no active tiles take no time; limit them to one per frame.
            is_idle = length == align_step_length(MAX_STEP_LENGTH, pass_depth or 1)
            return (0, frame_delay) if is_idle and frame_delay > 0 else (length, 0)
        pending = min(self._pending_generations + elapsed * speed, 1 + speed * STEP_BUDGET_SECONDS)
        self._pending_generations = pending
        if pending >= length:
            return length, 0
        delay = max((1 - pending) / speed, frame_delay)
        return (0, delay) if delay > 0 else (int(pending), 0)

    def record_step(self, length: int, start_time: float, end_time: float) -> None:
        """Record a call that completed `length` generations, which may be 0."""
        self._unrecorded_seconds += end_time - start_time
        if not length:
            return
        self._pending_generations = max(0, self._pending_generations - length)
        self._remaining_generations = max(0, self._remaining_generations - length)
        self._last_step_time = start_time
        self._estimator.record_step(length, self._unrecorded_seconds)
        self._unrecorded_seconds = 0.0
        steps = self._recent_steps
        steps.append((end_time, length))
        while len(steps) > 3 and steps[1][0] < end_time - RATE_WINDOW_SECONDS:
            steps.popleft()

    @property
    def generation_rate(self) -> float:
        """Recent generations per second of wall time, or 0 until two steps are recorded."""
        steps = self._recent_steps
        if len(steps) < 2 or steps[-1][0] == steps[0][0]:
            return 0
        (start_time, first_length), (end_time, _) = steps[0], steps[-1]
        return (sum(length for _, length in steps) - first_length) / (end_time - start_time)


class PreviewPacer:
    """Paces the steps of the preview, so that it stays one to two passes ahead of the engine."""

    def __init__(self, frame_seconds: float) -> None:
        self.seconds_per_generation: float | None = None
        """The engine's cost in its last efficient step."""
        self.next_time = -math.inf
        self._frame_seconds = frame_seconds
        self.max_length = 1
        """The longest step that the engine would take now."""
        self._max_rate = math.inf
        self._pending_generations = 0.0
        self._last_time: float | None = None

    def reset_clock(self) -> None:
        self._last_time, self.next_time = None, -math.inf

    def is_efficient(self, length: int) -> bool:
        return 2 * length >= self.max_length

    def record_step(self, length: int, seconds: float) -> None:
        if self.is_efficient(length):
            self.seconds_per_generation = seconds / length

    def record_pass_start(self, length: int, lead: int) -> None:
        """The engine starts on `length` of the `lead` generations that have been shown."""
        if self.seconds_per_generation:
            # Aim to have a full pass ready, and a quarter more, when this one ends.
            ratio = (length + 1.25 * self.max_length - lead) / length
            self._max_rate = max(0.75, min(ratio, 1.5)) / self.seconds_per_generation

    def plan_step(self, now: float, speed: float, lead: int) -> int:
        """Return the generation count to show now."""
        if now < self.next_time:
            return 0
        max_lead = MAX_LEAD_PASSES * self.max_length
        rate = min(speed, self._max_rate, max_lead / self._frame_seconds)
        if self._last_time is None:
            self._last_time, self._pending_generations = now, 1
        pending = self._pending_generations + rate * (now - self._last_time)
        self._last_time, self._pending_generations = now, pending % 1
        self.next_time = now + max(self._frame_seconds / 2, min(1, (1 - pending % 1) / rate))
        return max(0, min(int(pending), max_lead - lead))


class DutyCycleLimiter:
    """Limits a recurring operation to the fraction `duty_cycle` of wall time."""

    def __init__(self, duty_cycle: float, min_interval: float) -> None:
        self._duty_cycle, self._min_interval = duty_cycle, min_interval
        self.next_time = -math.inf

    def record_interval(self, start_time: float, end_time: float) -> None:
        period = (end_time - start_time) / self._duty_cycle
        self.next_time = start_time + max(self._min_interval, period)
