"""Steps the universe during a run: at the run's own pace, or following the preview."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from gpulife.history import History
from gpulife.rules import Rule, Topology
from gpulife.universe import Universe
from gpulife.viewer.simulation.activity import COMPILING, ActivityTracker
from gpulife.viewer.simulation.pacing import (
    MAX_LEAD_PASSES,
    MAX_STEP_LENGTH,
    MAX_STEP_SECONDS,
    PreviewPacer,
    Speed,
    StepPacer,
)
from gpulife.viewer.simulation.work_queue import MAX_SHOWN_STEP_LENGTH, QueuedSteps, WorkQueue

MAX_CALL_FRAMES = 2
"""A step returns after this many frames' time, even if unfinished, so that tasks and views run."""
MIN_PREVIEW_ACTIVE_CELLS = 1 << 29
"""With fewer, even a CPU computes one generation in a fraction of a frame."""


@dataclass(eq=False)
class RunRequest:
    target_generation: int | None = None
    """If set, the run ignores the speed and stops at this generation."""
    is_finished: bool = False


class Stepper:
    """`on_step` is called whenever the generation has changed."""

    def __init__(
        self, frame_seconds: float, activity: ActivityTracker, on_step: Callable[[], None]
    ) -> None:
        self.pacer, self.preview_pacer = StepPacer(frame_seconds), PreviewPacer(frame_seconds)
        self._frame_seconds, self._activity, self._on_step = frame_seconds, activity, on_step
        self._kernel_key: tuple[Topology, Rule, str] | None = None
        self._plan_key: tuple[RunRequest, Speed] | None = None
        """What the pacer's current step was planned for."""
        self._stall_start_time: float | None = None
        """When stepping last began without the generation having changed since."""

    def reset_clock(self) -> None:
        self.pacer.reset_clock()
        self._stall_start_time = None

    def reset_cost_estimates(self) -> None:
        self.pacer.reset_cost_estimate()
        self.preview_pacer = PreviewPacer(self._frame_seconds)

    def is_pass_slow(self, universe: Universe) -> bool:
        """Return whether a pass takes longer than a frame, so that a preview is worthwhile."""
        if (universe.active_cell_count or 0) < MIN_PREVIEW_ACTIVE_CELLS:
            return False
        if (seconds := self.preview_pacer.seconds_per_generation) is None:
            return universe.engine == "cpu"
        return seconds * universe.pass_depth > self._frame_seconds

    def advance_run(
        self, history: History, run: RunRequest, speed: Speed, is_interactive: bool
    ) -> float:
        """Step for a limited time. Return the seconds until the next step is due."""
        universe, pacer = history.universe, self.pacer
        self._prepare_kernels(universe)
        pass_depth = None if universe.engine == "hashlife" else universe.pass_depth
        if self._plan_key != (run, speed):
            self._plan_key = run, speed
            pacer.cancel_step()
        if run.target_generation is None:
            length, delay = pacer.plan_step(time.perf_counter(), speed, pass_depth, is_interactive)
        else:
            distance = run.target_generation - universe.generation
            length, delay = pacer.limit_length(distance, pass_depth, is_interactive), 0
            run.is_finished = length <= 0
        if length > 0:
            self._step_universe(history, length)
        return delay

    def follow_preview(
        self, history: History, queue: WorkQueue, steps: QueuedSteps, can_wait: bool
    ) -> float:
        """Compute some of `steps`, the head of `queue`. Return the seconds until more are due.

        With `can_wait`, the preview will add to `steps`, so a short pass is postponed.
        """
        universe, pacer = history.universe, self.preview_pacer
        self._prepare_kernels(universe)
        depth = min(universe.pass_depth, MAX_SHOWN_STEP_LENGTH // MAX_LEAD_PASSES)
        pacer.max_length = min(self.pacer.compute_step_length(depth, is_interactive=False), depth)
        length = min(steps.generations, pacer.max_length)
        if can_wait and not pacer.is_efficient(length):
            return math.inf
        pacer.record_pass_start(length, queue.lead_generations)
        queue.complete_steps(self._step_universe(history, length))
        return 0

    def _prepare_kernels(self, universe: Universe) -> None:
        key = universe.topology, universe.rule, universe.requested_engine
        if self._kernel_key != key:
            self._activity.start_activity(COMPILING)
            universe.prepare()
            self._kernel_key = key
            self._activity.end_activity()

    def _step_universe(self, history: History, length: int) -> int:
        """Return the number of generations completed, which is at most `length`."""
        start_generation, start_time = history.universe.generation, time.perf_counter()
        self._stall_start_time = self._stall_start_time or start_time
        delay = self._stall_start_time + MAX_STEP_SECONDS - start_time
        self._activity.start_activity("Stepping", delay)
        try:
            history.apply_step(length, MAX_CALL_FRAMES * self._frame_seconds)
        finally:
            if completed := history.universe.generation - start_generation:
                self._on_step()
                self._activity.end_activity()
                self._stall_start_time = None
        end_time = time.perf_counter()
        self.pacer.record_step(completed, start_time, end_time)
        if 0 < completed <= MAX_STEP_LENGTH:
            self.preview_pacer.record_step(completed, end_time - start_time)
        return completed
