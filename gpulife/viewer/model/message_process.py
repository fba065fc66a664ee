"""A subprocess that reports to the window with one JSON object per line.

It can be killed at any time, shares no GIL with the window, and cannot lose the user's universe if
it crashes.
"""

import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any


class MessageProcess:
    """Use it on the window's thread. The last message of a process is {"exit_status": int}."""

    def __init__(self, wake_window: Callable[[], None]) -> None:
        self._wake_window = wake_window
        self._process: subprocess.Popen[bytes] | None = None
        self._messages: deque[dict[str, Any]] = deque()
        self._wake_lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start_process(self, command: Sequence[str], stdin: IO[bytes] | None = None) -> None:
        """Replace the current process. Raise OSError if `command` cannot be started."""
        self.kill_process()
        self._process = process = subprocess.Popen(
            command,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # With -P, it imports this copy of gpulife, whatever the working directory has.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        threading.Thread(target=self._read_messages, args=(process,), daemon=True).start()

    def kill_process(self) -> None:
        """Kill without waiting, and drop the messages. `wake_window` is not called afterwards."""
        with self._wake_lock:
            process, self._process = self._process, None
            self._messages.clear()
        if process:
            process.kill()

    def take_messages(self) -> Iterator[dict[str, Any]]:
        while self._messages:
            yield self._messages.popleft()

    def _read_messages(self, process: subprocess.Popen[bytes]) -> None:
        with process:
            for line in process.stdout or ():
                # The last line is incomplete if the process was killed while writing it.
                if line.endswith(b"\n"):
                    self._post_message(process, json.loads(line))
        self._post_message(process, {"exit_status": process.returncode})

    def _post_message(self, process: subprocess.Popen[bytes], message: dict[str, Any]) -> None:
        with self._wake_lock:
            if process is self._process:
                self._messages.append(message)
                self._wake_window()
