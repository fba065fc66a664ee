"""The pattern collection of a Golly installation."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from gpulife.errors import FileError
from gpulife.library.user import list_visible_files

DIRECTORY_VARIABLE = "GPULIFE_GOLLY_PATTERNS"
"""The environment variable that overrides the search. If it is empty, there is no collection."""

_DATA_DIRECTORIES = "/usr/local/share", "/usr/share"
_SYSTEM_FLATPAK_DIRECTORY = "/var/lib/flatpak"
_APPLICATION_DIRECTORIES = "/Applications", "/opt"
_PATTERN_SUFFIX = re.compile(r"(?i)\.(?:(?:rle|life?|mcl?|cells)(?:\.gz)?|zip)$")


def find_golly_directory() -> Path | None:
    """Return Golly's Patterns directory, or None if Golly is not installed."""
    override = os.environ.get(DIRECTORY_VARIABLE)
    if override is None:
        candidates = (directory / "Patterns" for directory in _iter_installation_candidates())
        return next((path for path in candidates if os.access(path / "Life", os.R_OK)), None)
    if override and not Path(override).is_dir():
        raise FileError(f"{DIRECTORY_VARIABLE} must be a directory or empty, got {override}")
    return Path(override).absolute() if override else None


def list_golly_files(directory: Path) -> list[Path]:
    """Return the pattern files under `directory`, sorted by path, without opening any."""
    return [path for path in list_visible_files(directory) if _PATTERN_SUFFIX.search(path.name)]


def remove_pattern_suffix(name: str) -> str:
    return _PATTERN_SUFFIX.sub("", name)


def _iter_installation_candidates() -> Iterator[Path]:
    # Golly's archives have Patterns beside the executables; packages have it in share/golly.
    for executable in filter(None, map(shutil.which, ("golly", "bgolly"))):
        directory = Path(executable).resolve().parent
        yield from (directory, directory.parent / "share" / "golly")
    yield from (Path(directory, "golly") for directory in _DATA_DIRECTORIES)
    home = Path.home()
    user_data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local" / "share")
    for directory in user_data / "flatpak", Path(_SYSTEM_FLATPAK_DIRECTORY):
        yield from directory.glob("app/*[Gg]olly/current/active/files/share/golly")
    yield home / "scoop" / "apps" / "golly" / "current"
    # An extracted archive has a name such as golly-4.3-mac. The last name is the newest version.
    parents = map(Path, filter(None, [*_APPLICATION_DIRECTORIES, os.environ.get("PROGRAMFILES")]))
    for parent in *parents, home / "Applications", home:
        yield from sorted(parent.glob("[Gg]olly*"), key=lambda path: path.name.lower())[::-1]
