"""Collects the warnings that reading a pattern logs, because the window may have no terminal."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

WARNING_SECONDS = 15


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives a copy of each message that this thread logs."""
    messages: list[str] = []
    logger, thread_id = logging.getLogger("gpulife"), threading.get_ident()

    def filter_record(record: logging.LogRecord) -> bool:
        if record.thread == thread_id:
            messages.append(record.getMessage().removeprefix("gpulife: "))
        return True

    logger.addFilter(filter_record)
    try:
        yield messages
    finally:
        logger.removeFilter(filter_record)
