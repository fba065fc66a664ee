"""Whether two paths name one file, through links or on a case-insensitive file system."""

import os
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import IO, Any


def is_same_file(first: Path, second: Path) -> bool:
    """Return whether the paths are one directory entry, or hard links to one file."""
    with suppress(OSError):
        return first.samefile(second)
    return is_same_entry(first, second)


def is_same_entry(first: Path, second: Path) -> bool:
    """Return whether replacing `first` replaces `second`. The file need not exist."""
    first, second = Path(os.path.realpath(first)), Path(os.path.realpath(second))
    if first == second:
        return True
    with suppress(OSError):
        if _fold_name(first) == _fold_name(second) and first.parent.samefile(second.parent):
            # Only the file system knows which names it equates. A subdirectory inherits its rules.
            with tempfile.TemporaryDirectory(prefix=".gpulife-", dir=first.parent) as directory:
                Path(directory, first.name).touch()
                return Path(directory, second.name).exists()
    return False


def is_open_at(file: IO[Any], path: Path) -> bool:
    """Return whether `path` names the open `file`."""
    with suppress(OSError, ValueError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def is_special_file(path: Path) -> bool:
    """Return whether `path` exists and is a pipe, a device or one of this process's descriptors."""
    return path.exists() and (not path.is_file() or find_descriptor(path) is not None)


def find_descriptor(path: Path) -> int | None:
    """Return the descriptor that `path` names, as /dev/stdout or /dev/fd/1 does. `path` exists."""
    while os.path.realpath(path.parent) != os.path.realpath("/dev/fd"):
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name) if path.name.isdecimal() else None


def _fold_name(path: Path) -> str:
    """Ignore case, Unicode normalization, and the trailing characters that Windows strips."""
    return unicodedata.normalize("NFD", path.name).casefold().rstrip(". ")
