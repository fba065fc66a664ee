"""Telling a mistyped command from a SOURCE."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

from gpulife.errors import PatternError
from gpulife.library import pattern_named

_SYNONYMS = {
    **dict.fromkeys(("gui", "open", "play", "show", "window"), "view"),
    **dict.fromkeys(("convert", "simulate", "step"), "run"),
    **dict.fromkeys(("library", "list", "ls"), "patterns"),
    **dict.fromkeys(("devices", "engines"), "info"),
}


def is_source(name: str) -> bool:
    """Return whether `name` is a file or a built-in pattern."""
    # Unlike those of Path on Python 3.12, these functions never raise.
    if os.path.exists(name) and not os.path.isdir(name):  # noqa: PTH110, PTH112
        return True
    try:
        pattern_named(name)
    except PatternError:
        return False
    return True


def suggest_command(name: str, command_names: Iterable[str]) -> str | None:
    """Return the command that `name` abbreviates, extends, misspells or is a synonym of."""
    name = name.lower()
    if not name.isalpha():
        return None
    # Requiring the same initial leaves "gun" to the suggestions of pattern names.
    candidates = [command for command in command_names if command[0] == name[0]]
    matches = [item for item in candidates if item.startswith(name) or name.startswith(item)]
    matches += get_close_matches(name, candidates, cutoff=0.65)
    return _SYNONYMS.get(name) or next(iter(matches), None)
