"""The only thread that accesses the universe.

Between steps it executes the submitted tasks in order, publishes a `FrameState`, and only then
completes their futures, so a task's callback sees the task's effects. Apart from `close`, no
method waits for the engine. If its passes are slow, a run is led by the preview of `work_queue`.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from gpulife.errors import ArgumentError, FileError
from gpulife.geometry import Viewport
from gpulife.history import Action, ActionLog, History
from gpulife.imaging.tiling import Tiling
from gpulife.universe import Universe
from gpulife.viewer.simulation.activity import ActivityTracker
from gpulife.viewer.simulation.frame_state import (
    FrameSampler,
    FrameState,
    SampleOptions,
)
from gpulife.viewer.simulation.pacing import (
    MAX_STEP_SECONDS,
    STEP_BUDGET_SECONDS,
    Speed,
    StepSize,
)
from gpulife.viewer.simulation.stepper import RunRequest, Stepper
from gpulife.viewer.simulation.tasks import ErrorCallback, Task, TaskTracker
from gpulife.viewer.simulation.work_queue import (
    QueuedSteps,
    QueuedTask,
    WorkQueue,
)

DEFAULT_SPEED = 30.0
INTERACTIVE_SECONDS = 0.4
"""Steps stay short for this long after an edit, or a camera move beyond the last view."""
DIGEST_DELAY_SECONDS = 0.25


class SimulationWorker:
    def __init__(self, tasks: TaskTracker, frame_seconds: float, log_path: Path | None) -> None:
        self.speed: Speed = DEFAULT_SPEED
        self.log_error: FileError | None = None
        """Why the log is incomplete."""
        self._is_log_error_pending = False
        self._run: RunRequest | None = None
        self._is_suspended = self._is_closing = False
        self._allows_device_views = True
        self._view_request: tuple[Tiling, Viewport] | None = None
        self._last_input_time = -math.inf
        self._tasks = tasks
        self._log_path = log_path
        self._history: History | None = None
        self._frame_seconds = frame_seconds
        self._activity = ActivityTracker(tasks.wake_window)
        self._sampler = FrameSampler(frame_seconds)
        self._stepper = Stepper(frame_seconds, self._activity, self._sampler.invalidate_views)
        self._queue = WorkQueue()
        self._completions: deque[Callable[[], None]] = deque()
        """Calls that complete the futures of executed tasks whose effects are unpublished."""
        self._wakeup = threading.Event()
        self._thread = threading.Thread(target=self._run_thread, name="simulation", daemon=True)
        self._thread.start()

    # Called on the window's thread.

    @property
    def latest_frame(self) -> FrameState | None:
        return self._queue.frame

    @property
    def next_preview_time(self) -> float:
        """When `advance_preview` is next due, which may be infinite."""
        is_leading = self._get_preview_speed() is not None
        return self._stepper.preview_pacer.next_time if is_leading else math.inf

    def advance_preview(self) -> None:
        """If the preview is in use, step it as the run requires and render the requested view."""
        queue, pacer, viewport = self._queue, self._stepper.preview_pacer, self._get_viewport()
        if (speed := self._get_preview_speed()) is None:
            pacer.reset_clock()
        elif length := pacer.plan_step(time.perf_counter(), speed, queue.lead_generations):
            if viewport:
                queue.append_steps(length, viewport)
            self._wakeup.set()
        if viewport:
            queue.update_preview(viewport, self.active_run is not None)

    def _get_preview_speed(self) -> float | None:
        """Return the speed of the run, or None unless the preview is leading one."""
        is_leading = self._queue.has_preview and not self._is_suspended
        return self._get_rate(self.active_run) if is_leading else None

    def _get_rate(self, run: RunRequest | None) -> float | None:
        """Return the generations per second of `run`, or None if it jumps or is None."""
        speed = self.speed
        is_paced = run and run.target_generation is None
        return speed if is_paced and not isinstance(speed, StepSize) else None

    def _get_viewport(self) -> Viewport | None:
        tiling, viewport = self._view_request or (None, None)
        frame = self._queue.frame
        return viewport if frame and tiling == frame.tiling else None

    @property
    def activity(self) -> tuple[str, float] | None:
        """(label, start time) of the current operation. Steps and views count only once overdue."""
        return self._activity.current

    @property
    def active_run(self) -> RunRequest | None:
        """None while paused."""
        run = self._run
        return None if run is None or run.is_finished else run

    def start_run(self, target_generation: int | None = None) -> None:
        self._run = RunRequest(target_generation)
        self._wakeup.set()

    def stop_run(self) -> None:
        self._run = None
        self._wakeup.set()

    def submit_task[T](
        self,
        label: str,
        function: Callable[[], T],
        on_success: Callable[[T], object] | None = None,
        on_error: ErrorCallback | None = None,
        *,
        blocks_input: bool = False,
        action: Action | None = None,
    ) -> Task:
        """Queue `function` for the worker thread. The callbacks run on the window's thread.

        If `function` only applies `action`, specify that, so that the view can show it at once.
        """
        future: Future[T] = Future()
        task = self._tasks.track_future(future, Task(label, blocks_input), on_success, on_error)
        entry = QueuedTask(label, function, future)
        task.is_shown = self._queue.append_task(entry, action, self._get_viewport())
        self._record_input()
        return task

    def request_view(self, tiling: Tiling, viewport: Viewport, is_urgent: bool) -> None:
        """The request is ignored unless `tiling` is that of the current universe."""
        self._view_request = tiling, viewport
        if is_urgent:
            self._record_input()
        else:
            self._wakeup.set()

    def set_options(self, *, is_suspended: bool, sample_options: SampleOptions) -> None:
        """With `is_suspended`, as during a stroke, a run stays active but does not step."""
        if (is_suspended, sample_options) != (self._is_suspended, self._sampler.options):
            self._is_suspended, self._sampler.options = is_suspended, sample_options
            self._wakeup.set()

    def set_speed(self, speed: Speed) -> None:
        self.speed = speed
        self._stepper.preview_pacer.reset_clock()
        self._wakeup.set()

    def disable_device_views(self) -> None:
        """Render later views to host memory."""
        self._allows_device_views = False

    def close(self) -> None:
        """Block until the queued tasks have been executed, then close the history."""
        self._is_closing = True
        self._wakeup.set()
        self._thread.join()
        if self._history:
            self._history.close()

    def _record_input(self) -> None:
        self._last_input_time = time.perf_counter()
        self._wakeup.set()

    # Called by tasks, on the worker thread.

    @property
    def history(self) -> History:
        if self._history is None:
            raise ArgumentError("no universe is loaded: create one, or open a file")
        return self._history

    def begin_edit(self) -> History:
        """Invalidate the cached views and the step cost, and return the history to modify."""
        self._sampler.invalidate_views()
        # An edit that fits in the preview barely changes the cost of so many active cells.
        if not self._queue.has_preview:
            self._stepper.reset_cost_estimates()
        return self.history

    def replace_universe(self, universe: Universe) -> None:
        if self._history is None:
            path = self._log_path
            log = ActionLog(path, on_error=self._record_log_error) if path else None
            self._history = History(universe, log)
        else:
            self._history.replace_universe(universe)
        self.begin_edit()
        self._sampler.clear_samples()

    def _record_log_error(self, error: FileError) -> None:
        self.log_error, self._is_log_error_pending = error, True

    def _run_thread(self) -> None:
        # Imported here because it loads Numba, which would delay the first frame.
        from gpulife.system.numba_internals import watch_compiler

        with watch_compiler(self._record_compilation):
            self._run_loop()

    def _run_loop(self) -> None:
        while not self._is_closing or self._queue:
            self._wakeup.clear()
            # Read before executing tasks, so that a run follows every task queued before it.
            run = self.active_run
            self._execute_tasks()
            try:
                timeout = self._run_iteration(run) if self._history else math.inf
            except Exception as error:
                # After a failed step, one more iteration publishes where the run has stopped.
                self._run, timeout = None, 0 if run or self._queue else math.inf
                self._activity.end_activity()
                self._queue.discard_steps()
                self._sampler.invalidate_views()
                self._completions.append(partial(self._tasks.post_error, error))
            self._complete_futures()
            if not self._is_closing and not isinstance(self._queue.get_head(), QueuedTask):
                self._wakeup.wait(None if timeout == math.inf else timeout)

    def _execute_tasks(self) -> None:
        """Execute queued tasks for up to one frame, so that their effects appear incrementally."""
        deadline = time.perf_counter() + self._frame_seconds
        while time.perf_counter() < deadline and (task := self._queue.pop_task()):
            self._activity.start_activity(task.label, MAX_STEP_SECONDS if task.action else 0)
            try:
                self._completions.append(partial(task.future.set_result, task.function()))
            except Exception as error:
                self._queue.close_preview()
                self._completions.append(partial(task.future.set_exception, error))
        self._activity.end_activity()

    def _complete_futures(self) -> None:
        while self._completions:
            self._completions.popleft()()
        # Posted last, because the callback of a load dismisses the current notice.
        if self.log_error and self._is_log_error_pending:
            self._is_log_error_pending = False
            self._tasks.post_error(self.log_error)

    def _run_iteration(self, run: RunRequest | None) -> float:
        """Publish a frame and step, if due. Return the seconds until more work is due."""
        universe, sampler, queue = self.history.universe, self._sampler, self._queue
        stepper = self._stepper
        if self._is_suspended or self.active_run is None:
            stepper.reset_clock()
        tiling, viewport = self._view_request or (None, None)
        if tiling != Tiling.from_topology(universe.topology):
            viewport = None
        timeout = self._publish_frame(viewport)
        frame = sampler.frame
        # The first step may compile, so it waits until a view has been published.
        has_view = bool(frame and frame.detail)
        can_preview = has_view and not self._is_closing and (not run or self._get_rate(run))
        if viewport and can_preview and stepper.is_pass_slow(universe):
            queue.renew_preview(universe, viewport)
            self._activity.end_activity()
        else:
            queue.close_preview()
        # Read before the head: if this is false, the window can add no more shown entries.
        has_preview = queue.has_preview
        if isinstance(head := queue.get_head(), QueuedSteps):
            can_wait = len(queue) == 1 and self._get_preview_speed() is not None
            return min(timeout, stepper.follow_preview(self.history, queue, head, can_wait))
        if head or self._is_closing or run is not self.active_run:
            return 0
        if run and has_preview:
            self._tasks.wake_window()
        elif run and has_view and not self._is_suspended:
            is_interactive = time.perf_counter() < self._last_input_time + INTERACTIVE_SECONDS
            return min(timeout, stepper.advance_run(self.history, run, self.speed, is_interactive))
        if not run and sampler.options.includes_digest and frame and frame.digest is None:
            if time.perf_counter() < self._last_input_time + DIGEST_DELAY_SECONDS:
                return DIGEST_DELAY_SECONDS
            queue.publish_frame(sampler.add_digest(frame, universe))
            self._tasks.wake_window()
        return timeout

    def _publish_frame(self, viewport: Viewport | None) -> float:
        """Publish a frame if one is due. Return the seconds until the next is due."""
        sampler, is_running = self._sampler, self.active_run is not None
        # While the engine catches up with a paused preview, its frames would be out of date.
        if not is_running and isinstance(self._queue.get_head(), QueuedSteps):
            timeout = math.inf
        else:
            timeout = sampler.compute_next_update_time(viewport, is_running) - time.perf_counter()
        if not self._completions and timeout > 0:
            return timeout
        rate = self._stepper.pacer.generation_rate if is_running else None
        self._activity.start_activity("Drawing", STEP_BUDGET_SECONDS)
        frame = sampler.update_frame(self.history, viewport, self._allows_device_views, rate)
        self._queue.publish_frame(frame)
        self._activity.end_activity()
        self._complete_futures()
        self._tasks.wake_window()
        return math.inf

    def _record_compilation(self, is_start: bool) -> None:
        if threading.current_thread() is self._thread:
            self._activity.record_compilation(is_start)
