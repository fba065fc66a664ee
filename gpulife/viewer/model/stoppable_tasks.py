"""Worker tasks of unbounded duration, which the user can stop."""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from gpulife.history import Action
from gpulife.viewer.simulation.tasks import Task
from gpulife.viewer.simulation.worker import SimulationWorker

MIN_AGE_SECONDS = 0.5
"""A younger task is never stopped, so that a fast key sequence does not cancel its own step."""

Poll = Callable[[], None]


class _StoppedError(Exception):
    pass


class StoppableTasks:
    def __init__(self, worker: SimulationWorker) -> None:
        self._worker = worker
        self._stop_events: dict[Task, Event] = {}
        self.activity: tuple[str, float] | None = None
        """(label, start time) of a task that has made progress, and so is past its compilation."""

    def submit_task(
        self, label: str, function: Callable[[Poll], object], action: Action | None = None
    ) -> None:
        """Queue `function`. It must regularly call its argument, which raises to stop it."""
        stop_event, min_stop_time = Event(), time.perf_counter() + MIN_AGE_SECONDS
        label, poll_count = f"{label} (Esc stops)", 0

        def poll() -> None:
            nonlocal poll_count
            if (poll_count := poll_count + 1) == 2:
                self.activity = label, time.perf_counter()
            if stop_event.is_set() and time.perf_counter() >= min_stop_time:
                raise _StoppedError

        def run_function() -> None:
            try:
                with suppress(_StoppedError):
                    function(poll)
            finally:
                self.activity = None

        def remove_task(_outcome: object) -> None:
            self._stop_events.pop(task, None)

        task = self._worker.submit_task(
            label, run_function, remove_task, remove_task, action=action
        )
        # The engine must follow a step that the preview has shown.
        if not task.is_shown:
            self._stop_events[task] = stop_event

    def stop_tasks(self) -> None:
        for event in self._stop_events.values():
            event.set()

    def stop_if_overdue(self) -> bool:
        """Stop every task if one is older than `MIN_AGE_SECONDS`, and return whether one is."""
        cutoff_time = time.perf_counter() - MIN_AGE_SECONDS
        if is_overdue := any(task.submit_time < cutoff_time for task in self._stop_events):
            self.stop_tasks()
        return is_overdue
