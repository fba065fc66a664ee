"""The progress of a step that cannot be divided, for a display on another thread.

It is process-wide, like a log, so that it passes every backend that wraps another.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_describers: list[Callable[[], str]] = []


@contextmanager
def publish_progress(describe: Callable[[], str]) -> Iterator[None]:
    """Within it, any thread may call `describe` through `describe_progress`."""
    _describers.append(describe)
    try:
        yield
    finally:
        _describers.remove(describe)


def describe_progress() -> str:
    """Return the description of each published operation, or "" if there is none."""
    return ", ".join(describe() for describe in _describers.copy())
