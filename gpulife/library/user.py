"""The user's pattern directory."""

from pathlib import Path

import platformdirs


def get_user_directory() -> Path:
    """Return the user's pattern directory. It may not exist."""
    return platformdirs.user_data_path("gpulife", appauthor=False) / "patterns"


def list_user_files() -> list[Path]:
    return list_visible_files(get_user_directory())


def list_visible_files(directory: Path) -> list[Path]:
    """Return the non-hidden files under `directory`, sorted by path."""
    paths = (
        path
        for path in directory.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(directory).parts)
    )
    return sorted(paths, key=lambda path: str(path).casefold())
