"""The commands that the window's thread sends to the worker: run, edit, undo and view requests."""

import math
import secrets
from collections.abc import Callable

from gpulife.errors import ArgumentError
from gpulife.geometry import Box
from gpulife.history import Action, Clear, Fill, History, SetRule, Step
from gpulife.history.trajectories import POLL_SECONDS
from gpulife.history.undo_entries import BoxChange
from gpulife.rules import Rule
from gpulife.validation import parse_integer
from gpulife.viewer.model.camera import Camera
from gpulife.viewer.model.dirty_tracker import DirtyTracker
from gpulife.viewer.model.stoppable_tasks import Poll, StoppableTasks
from gpulife.viewer.simulation.frame_state import FrameState, get_grid
from gpulife.viewer.simulation.pacing import MAX_STEP_LENGTH, Speed, StepSize
from gpulife.viewer.simulation.tasks import Task
from gpulife.viewer.simulation.worker import SimulationWorker

MAX_STEP_EXPONENT = 60
SPEEDS: tuple[Speed, ...] = (
    *(1, 2, 5, 10, 20, 30, 60, 120, 250, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 1e5, 3e5, 1e6, math.inf),
    *map(StepSize, range(MAX_STEP_LENGTH.bit_length(), MAX_STEP_EXPONENT + 1)),
)
"""In increasing order: an infinite rate still takes at most `MAX_STEP_LENGTH` per frame."""
MAX_SPLIT_POPULATION = 1_000_000
"""Consecutive runs of a larger population share an undo entry, so that resuming copies nothing."""

BoxFollower = Callable[[BoxChange], object]
"""Called on the worker thread when an undo or a redo has moved a box of cells."""


class SimulationClient:
    def __init__(self, worker: SimulationWorker) -> None:
        self.worker = worker
        self.dirty_tracker = DirtyTracker()
        self.stoppable_tasks = StoppableTasks(worker)
        self.step_size = 1
        """The generation count of a step, forwards or back."""
        self.frame: FrameState | None = None
        """The state that is displayed. Only `refresh_frame` changes it."""
        self._last_view_request: Camera | None = None

    @property
    def is_running(self) -> bool:
        return self.worker.active_run is not None

    def refresh_frame(self) -> bool:
        """Fetch the worker's latest frame, and return whether it is new."""
        self.worker.advance_preview()
        previous_frame, self.frame = self.frame, self.worker.latest_frame
        return self.frame is not previous_frame

    def request_view(self, camera: Camera) -> None:
        frame = self.frame
        if frame and camera != self._last_view_request:
            self._last_view_request = camera
            is_urgent = frame.detail is None or not camera.is_covered_by(frame.detail.viewport)
            self.worker.request_view(camera.tiling, camera.compute_viewport(), is_urgent)

    def toggle_running(self) -> None:
        worker = self.worker
        if self.stoppable_tasks.stop_if_overdue() or self.is_running:
            worker.stop_run()
            return
        if self.frame and self.frame.population <= MAX_SPLIT_POPULATION:
            worker.submit_task("Starting the run", lambda: worker.history.split_steps())
        worker.start_run()

    def stop_stepping(self) -> None:
        """Pause, and stop any long step or rewind."""
        self.stoppable_tasks.stop_tasks()
        self.worker.stop_run()

    def run_to_generation(self, compute_target: Callable[[int], int]) -> None:
        """Run or rewind to `compute_target(generation)`, evaluated after the queued steps."""
        worker = self.worker

        def plan_run() -> tuple[int, int]:
            worker.history.split_steps()
            generation = worker.history.universe.generation
            return generation, compute_target(generation)

        def start_run(plan: tuple[int, int]) -> None:
            generation, target = plan
            if target < generation:
                self.step_back(generation - target)
            else:
                worker.start_run(target)

        worker.stop_run()
        worker.submit_task("Starting the run", plan_run, start_run, blocks_input=True)

    def shift_speed(self, offset: int) -> None:
        index = SPEEDS.index(self.worker.speed) + offset
        self.worker.set_speed(SPEEDS[max(0, min(index, len(SPEEDS) - 1))])

    def apply_edit(self, action: Action, joins_previous: bool = False) -> Task:
        """Apply a manual edit. With `joins_previous`, it shares the previous undo entry."""
        self.dirty_tracker.record_edit()
        return self._submit_action("Editing", action, joins_previous)

    def pause_and_apply(self, label: str, action: Action) -> None:
        self.worker.stop_run()
        self._submit_action(label, action)

    def step_once(self, generations: int | None = None) -> None:
        """Advance by `generations`, or else by `step_size`, as an undo entry of its own."""
        step = Step(generations or self.step_size)

        def apply_step(poll: Poll) -> None:
            history = self.worker.begin_edit()
            target = history.universe.generation + step.generations
            history.split_steps()
            try:
                while remaining := target - history.universe.generation:
                    poll()
                    history.apply_step(remaining, POLL_SECONDS)
            finally:
                history.split_steps()

        self.worker.stop_run()
        self.stoppable_tasks.submit_task("Stepping", apply_step, step)

    def step_back(self, generations: int | None = None) -> None:
        """Rewind by `generations`, or else by `step_size`."""
        distance = generations or self.step_size

        def rewind(poll: Poll) -> None:
            history = self.worker.begin_edit()
            history.rewind(history.universe.generation - distance, poll)

        self.dirty_tracker.record_undo_or_redo()
        self.worker.stop_run()
        self.stoppable_tasks.submit_task("Going back", rewind)

    def set_step_size(self, text: str) -> None:
        self.step_size = parse_integer(text, "step size", 1)

    def clear_universe(self) -> None:
        self.pause_and_apply("Clearing", Clear())

    def reset_run(self) -> None:
        self._pause_and_submit("Resetting", History.reset)

    def undo_action(self, follow_box: BoxFollower | None = None) -> None:
        self._submit_undo_or_redo("Undoing", History.undo, follow_box)

    def redo_action(self, follow_box: BoxFollower | None = None) -> None:
        self._submit_undo_or_redo("Redoing", History.redo, follow_box)

    def randomize_universe(
        self, density: float, on_success: Callable[[int], object] | None = None
    ) -> None:
        """Fill the whole grid with a soup. `on_success` receives the seed."""

        def fill_grid() -> int:
            history, seed = self.worker.begin_edit(), secrets.randbits(32)
            if (grid := get_grid(history.universe)) is None:
                raise ArgumentError("select a region to fill: the universe is infinite")
            history.apply(Fill(Box(0, 0, grid.width, grid.height), density, seed))
            return seed

        self.worker.submit_task("Filling", fill_grid, on_success)

    def set_rule(self, rule: Rule | str) -> None:
        # Constructed on this thread, so that an invalid `rule` raises in its dialog.
        action = SetRule(rule)
        self._submit_change("Changing the rule", lambda history: history.apply(action))

    def switch_engine(self, name: str) -> None:
        label = f"Switching to the {name} engine"
        self._submit_change(label, lambda history: history.switch_engine(name))

    def request_bounding_box(self, on_success: Callable[[Box | None], object]) -> None:
        def compute_box() -> Box | None:
            return self.worker.history.universe.bounding_box(across_seam=True)

        self.worker.submit_task("Finding the pattern", compute_box, on_success, blocks_input=True)

    def _submit_action(self, label: str, action: Action, joins_previous: bool = False) -> Task:
        worker = self.worker
        return worker.submit_task(
            label, lambda: worker.begin_edit().apply(action, joins_previous), action=action
        )

    def _submit_change(self, label: str, change: Callable[[History], object]) -> Task:
        return self.worker.submit_task(label, lambda: change(self.worker.begin_edit()))

    def _submit_undo_or_redo(
        self,
        label: str,
        command: Callable[[History], BoxChange | None],
        follow_box: BoxFollower | None,
    ) -> None:
        def apply_command(history: History) -> None:
            if (box_change := command(history)) and follow_box:
                follow_box(box_change)

        self.dirty_tracker.record_undo_or_redo()
        self._pause_and_submit(label, apply_command)

    def _pause_and_submit(self, label: str, change: Callable[[History], object]) -> None:
        self.worker.stop_run()
        self._submit_change(label, change)
