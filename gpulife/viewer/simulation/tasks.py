"""Tracks tasks that run on other threads, and queues their callbacks for the window's thread."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from gpulife.errors import GpulifeError

ErrorCallback = Callable[[GpulifeError], object]

_log = logging.getLogger("gpulife")


def _convert_error(error: BaseException) -> GpulifeError:
    """Return `error` in displayable form, and log it if it is a bug.

    No error may close the window, because unsaved cells would be lost.
    """
    if isinstance(error, GpulifeError):
        return error
    if isinstance(error, MemoryError):
        return GpulifeError("out of memory")
    _log.error("Unexpected error", exc_info=error)
    return GpulifeError(f"unexpected {type(error).__name__}: {error}")


@dataclass(eq=False)
class Task:
    label: str
    """Shown in the busy indicator."""
    blocks_input: bool
    """Whether the meaning of the next key or click depends on the result."""
    is_shown: bool = False
    """Whether the preview already shows its effect."""
    submit_time: float = field(default_factory=time.perf_counter)


class TaskTracker:
    """`wake_window` is called on any thread; `show_error` receives every task's error."""

    def __init__(self, wake_window: Callable[[], None], show_error: ErrorCallback) -> None:
        self.wake_window = wake_window
        self.pending: list[Task] = []
        """Tasks whose callbacks have not been taken yet, in submission order."""
        self._show_error = show_error
        self._completed: deque[tuple[Task | None, Callable[[], object]]] = deque()
        self._executor = ThreadPoolExecutor(1, "background")

    def track_future[T](
        self,
        future: Future[T],
        task: Task,
        on_success: Callable[[T], object] | None,
        on_error: ErrorCallback | None,
    ) -> Task:
        """Return `task`, and queue `on_success` or `on_error` when `future` completes."""

        def post_outcome(completed: Future[T]) -> None:
            if error := completed.exception():
                self.post_error(error, task, on_error)
            else:
                self._post_callback(task, lambda: on_success and on_success(completed.result()))

        self.pending.append(task)
        future.add_done_callback(post_outcome)
        return task

    def submit_background[T](
        self,
        label: str,
        function: Callable[[], T],
        on_success: Callable[[T], object] | None = None,
        *,
        blocks_input: bool = False,
    ) -> Task:
        """Run `function`, which must not use the universe, without waiting for a step."""
        future = self._executor.submit(function)
        return self.track_future(future, Task(label, blocks_input), on_success, None)

    def post_error(
        self, cause: BaseException, task: Task | None = None, on_error: ErrorCallback | None = None
    ) -> None:
        """Queue `cause` for display and for `on_error`. Call on any thread."""
        error = _convert_error(cause)
        # The traceback is in a reference cycle with the future; its frames may hold a universe.
        cause.__traceback__ = None

        def handle_error() -> None:
            self._show_error(error)
            if on_error:
                on_error(error)

        self._post_callback(task, handle_error)

    def take_callbacks(self) -> list[Callable[[], object]]:
        """Remove completed tasks from `pending` and return their callbacks in completion order."""
        completed = [self._completed.popleft() for _ in range(len(self._completed))]
        completed_tasks = {task for task, _ in completed}
        self.pending = [task for task in self.pending if task not in completed_tasks]
        return [callback for _, callback in completed]

    def close(self) -> None:
        """Block until the background tasks have completed."""
        self._executor.shutdown()

    def _post_callback(self, task: Task | None, callback: Callable[[], object]) -> None:
        self._completed.append((task, callback))
        self.wake_window()
