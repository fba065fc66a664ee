"""What the worker is doing, for the busy indicator."""

import math
import time
from collections.abc import Callable

COMPILING = "Compiling, which happens only once"
MAX_COMPILE_GAP_SECONDS = 0.5
"""Compilations that follow one another within this time are shown as one."""


class ActivityTracker:
    def __init__(self, wake_window: Callable[[], None]) -> None:
        self._wake_window = wake_window
        self._activity: tuple[str, float] | None = None
        self._compile_depth = 0
        self._compile_start_time = self._compile_expiry_time = -math.inf

    @property
    def current(self) -> tuple[str, float] | None:
        """(label, start time) of the current operation, once its delay has elapsed."""
        activity, now = self._activity, time.perf_counter()
        if now < self._compile_expiry_time:
            return COMPILING, self._compile_start_time
        return activity if activity and activity[1] <= now else None

    def start_activity(self, label: str, delay: float = 0) -> None:
        self._activity = label, time.perf_counter() + delay

    def record_compilation(self, is_start: bool) -> None:
        """Record the start or the end of a compilation, which may be nested in another."""
        now = time.perf_counter()
        if now >= self._compile_expiry_time:
            self._compile_start_time = now
        self._compile_depth += 1 if is_start else -1
        self._compile_expiry_time = (
            math.inf if self._compile_depth else now + MAX_COMPILE_GAP_SECONDS
        )
        self._wake_window()

    def end_activity(self) -> None:
        self._activity, self._compile_expiry_time = None, -math.inf
