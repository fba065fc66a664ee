"""What the window remembers after it closes, and the JSON file that several windows share."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from gpulife.errors import FileError
from gpulife.imaging.themes import THEMES_BY_NAME, Theme
from gpulife.system.atomic_write import open_atomic
from gpulife.viewer.model.simulation_client import SPEEDS
from gpulife.viewer.simulation.pacing import Speed, StepSize

MAX_RECENT_FILES = 10
LOCK_TIMEOUT = 2.0
"""Seconds. A suspended process that holds the lock must not keep this window from closing."""

_Values = dict[str, Any]
_SPEED_KEYS = {False: "speed", True: "large_universe_speed"}
_RATES = {f"{speed:.0f}": speed for speed in SPEEDS if not isinstance(speed, StepSize)}
"""Keyed by text, because JSON has no infinity."""


def get_preferences_path() -> Path:
    return platformdirs.user_config_path("gpulife", appauthor=False) / "window.json"


class Preferences:
    """A missing or invalid value reads as None. If `path` is None, nothing is read or written."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._values = _read_values(path) if path else {}
        # An fsync can take seconds, for example while a large universe is being saved.
        self._writer = ThreadPoolExecutor(1, "preferences")

    @property
    def window_size(self) -> tuple[int, int] | None:
        """In logical pixels."""
        match self._values.get("window_size"):
            case [int(width), int(height)]:
                return width, height
        return None

    @property
    def theme(self) -> Theme | None:
        return THEMES_BY_NAME.get(str(self._values.get("theme")))

    @property
    def recent_files(self) -> list[Path]:
        """The most recent is first."""
        return list(map(Path, _get_recent_names(self._values)))

    def get_speed(self, is_large: bool) -> Speed | None:
        return _RATES.get(str(self._values.get(_SPEED_KEYS[is_large])))

    def set_speed(self, speed: Speed, is_large: bool) -> None:
        """Ignore a `StepSize`: in one frame it can exhaust the memory on another pattern."""
        if not isinstance(speed, StepSize):
            self._apply_change(lambda _: {_SPEED_KEYS[is_large]: f"{speed:.0f}"})

    def set_window_size(self, size: tuple[int, int]) -> None:
        self._apply_change(lambda _: {"window_size": size})

    def set_theme(self, theme: Theme) -> None:
        self._apply_change(lambda _: {"theme": theme.name})

    def add_recent_file(self, path: Path) -> None:
        """Ignore `path` unless it is a regular file: a pipe cannot be opened again."""
        name = os.path.realpath(path)

        def prepend_name(values: _Values) -> _Values:
            names = dict.fromkeys([name, *_get_recent_names(values)])
            return {"recent_files": list(names)[:MAX_RECENT_FILES]}

        if os.path.isfile(name):  # noqa: PTH113
            self._apply_change(prepend_name)

    def clear_recent_files(self) -> None:
        self._apply_change(lambda _: {"recent_files": []})

    def close(self) -> None:
        """Block until every change has been written."""
        self._writer.shutdown()

    def _apply_change(self, compute_change: Callable[[_Values], _Values]) -> None:
        self._values |= compute_change(self._values)
        if self._path:
            self._writer.submit(_update_file, self._path, compute_change)


def _get_recent_names(values: _Values) -> list[str]:
    match values.get("recent_files"):
        case list(names):
            return [name for name in names[:MAX_RECENT_FILES] if isinstance(name, str)]
    return []


def _read_values(path: Path) -> _Values:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(values := json.loads(path.read_bytes()), dict):
            return values
    return {}


def _update_file(path: Path, compute_change: Callable[[_Values], _Values]) -> None:
    """Apply the change to the file's current values, which another window may have changed."""
    from filelock import FileLock

    with suppress(OSError, FileError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), LOCK_TIMEOUT):
            values = _read_values(path)
            with open_atomic(path) as stream:
                # The ASCII escapes preserve the surrogates of a file name that is not UTF-8.
                stream.write(json.dumps(values | compute_change(values), indent=2).encode())
