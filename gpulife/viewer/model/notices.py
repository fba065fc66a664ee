"""The transient message that is shown over the canvas."""

import time
from typing import NamedTuple

from gpulife.errors import GpulifeError

NOTICE_SECONDS, ERROR_SECONDS = 3.0, 15.0


class Notice(NamedTuple):
    text: str
    is_error: bool
    expiry_time: float


class NoticeHost:
    """Holds at most one notice; a new one replaces it."""

    def __init__(self) -> None:
        self.current: Notice | None = None

    def show_notice(self, text: str, seconds: float = NOTICE_SECONDS) -> None:
        self.current = Notice(text, False, time.perf_counter() + seconds)

    def show_error(self, error: GpulifeError) -> None:
        self.current = Notice(str(error), True, time.perf_counter() + ERROR_SECONDS)

    def dismiss_notice(self) -> None:
        self.current = None

    def dismiss_error(self) -> bool:
        """Return whether an error was dismissed."""
        if is_error := bool(self.current and self.current.is_error):
            self.current = None
        return is_error

    def dismiss_expired(self) -> bool:
        """Return whether an expired notice was dismissed."""
        if is_expired := bool(self.current and self.current.expiry_time < time.perf_counter()):
            self.current = None
        return is_expired
