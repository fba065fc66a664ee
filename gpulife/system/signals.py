"""Signal handling that never leaves a universe between two generations."""

import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Self

STOP_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
]
DEBOUNCE_SECONDS = 2.0
"""A second SIGINT within this time is ignored: an MPI launcher may deliver one Ctrl-C twice."""

_signalled_handlers: set[object] = set()


def is_stop_pending() -> bool:
    """Return whether a `DeferredInterrupt` or a `StopRequest` holds a signal."""
    return bool(_signalled_handlers)


class DeferredInterrupt:
    """A context manager that defers SIGINT until it exits. It has no effect off the main thread."""

    def __enter__(self) -> None:
        self._handler = None
        # A handler that was installed outside Python is reported as None, and cannot be restored.
        if threading.current_thread() is threading.main_thread() and signal.getsignal(
            signal.SIGINT
        ):
            self._handler = signal.signal(signal.SIGINT, self._handle_signal)

    def _handle_signal(self, _number: int, _frame: FrameType | None) -> None:
        _signalled_handlers.add(self)

    def __exit__(self, *_exception: object) -> None:
        if self._handler:
            signal.signal(signal.SIGINT, self._handler)
        if self in _signalled_handlers:
            _signalled_handlers.remove(self)
            signal.raise_signal(signal.SIGINT)


class StopRequest:
    """A context manager that records the first stop signal in `signal`, for the caller to poll.

    A later SIGINT raises KeyboardInterrupt.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        self._signal_time = 0.0

    def __enter__(self) -> Self:
        # An ignored signal, as under nohup, stays ignored.
        self._handlers = [
            (number, signal.signal(number, self._handle_signal))
            for number in STOP_SIGNALS
            if signal.getsignal(number) != signal.SIG_IGN
        ]
        return self

    def _handle_signal(self, number: int, _frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._signal_time = number, time.monotonic()
            _signalled_handlers.add(self)
            # sys.stderr is not reentrant, and the signal may have interrupted a write to it.
            with suppress(OSError):
                os.write(2, b"\nStopping and writing the outputs. Press Ctrl-C again to abort.\n")
        elif number == signal.SIGINT and time.monotonic() > self._signal_time + DEBOUNCE_SECONDS:
            raise KeyboardInterrupt

    def __exit__(self, *_exception: object) -> None:
        for number, handler in self._handlers:
            signal.signal(number, handler)
        _signalled_handlers.discard(self)
