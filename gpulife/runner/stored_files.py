"""Recognizing, referencing and renaming the files that an earlier run stored."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from gpulife.errors import GpulifeError
from gpulife.files import Source, open_source
from gpulife.formats.snapshot import MAGIC
from gpulife.history.serialization import LOG_FORMAT
from gpulife.system.atomic_write import translate_write_errors
from gpulife.system.file_identity import is_special_file

_log = logging.getLogger("gpulife")


@dataclass(frozen=True)
class RunNotes:
    """A checkpoint's metadata. The field names are part of the file format."""

    command: dict[str, Any]
    """The arguments that determine the cells, which excludes the engine, threads and outputs."""
    target: int
    """The generation at which the run ends."""
    seed: int | None
    log: str | None
    """The path of the run's log, relative to the checkpoint's directory."""
    samples: dict[str, Any] | None = None
    """The fields of a `SampleRecord` for each sampled output, by option name. None in 0.1.0."""
    version: int = 2
    """1 if the run began when a SOURCE with no size ran on a torus, on which it continues."""
    stability: dict[str, Any] | None = None
    """The progress of --until-stable: see `CycleObserver.export_state`."""

    @classmethod
    def from_source(cls, source: Source | None) -> "RunNotes | None":
        """Return the metadata of `source`, or None if it is not a checkpoint."""
        match notes := source.notes if source else {}:
            case {"command": dict(command), "target": int(target)}:
                seed, log, samples = map(notes.get, ("seed", "log", "samples"))
                version, stability = notes.get("version", 1), notes.get("stability")
                return cls(command, target, seed, log, samples, version, stability)
        return None

    @property
    def is_in_place(self) -> bool:
        """Whether the run's SOURCE was the checkpoint itself."""
        return self.command.get("cells") == "checkpoint"


def read_notes(path: Path) -> RunNotes | None:
    """Return the metadata of the checkpoint at `path`, or None if there is no valid one."""
    with suppress(GpulifeError):
        if is_snapshot(path):
            return RunNotes.from_source(open_source(path))
    return None


def is_snapshot(path: Path) -> bool:
    return _read_prefix(path).startswith(MAGIC)


def detect_protected_file(path: Path) -> str | None:
    """Return "checkpoint" or "log" if the contents of `path` are one, and otherwise None."""
    prefix = _read_prefix(path)
    if prefix.startswith(b"{") and LOG_FORMAT.encode() in prefix:
        return "log"
    return "checkpoint" if read_notes(path) else None


def has_contents(path: Path) -> bool:
    return path.is_file() and not is_special_file(path) and path.stat().st_size > 0


def compute_relative_path(path: Path, checkpoint: Path) -> str:
    """Return `path` from the directory of `checkpoint`, so that both can be moved together."""
    path, directory = path.resolve(), checkpoint.resolve().parent
    is_same_drive = path.anchor == directory.anchor
    return str(path.relative_to(directory, walk_up=True) if is_same_drive else path)


def rotate_file(path: Path) -> None:
    """Rename run.jsonl to run.N.jsonl with the lowest unused N. A symbolic link is followed."""
    target = path.resolve() if path.is_symlink() else path
    candidates = (target.with_stem(f"{target.stem}.{number}") for number in count(1))
    with translate_write_errors(path):
        new_path = target.rename(next(name for name in candidates if not name.exists()))
    _log.warning("Renamed the previous %s to %s", path, new_path)


def _read_prefix(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(64)
    return b""
