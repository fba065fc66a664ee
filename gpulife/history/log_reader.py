"""Parsing of a log, and execution of its records."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import IO

from gpulife.errors import EngineError, FileError, GpulifeError, SizeError
from gpulife.formats.seekable_input import SeekableInput
from gpulife.formats.snapshot import Snapshot
from gpulife.history.patches import create_scratch_file
from gpulife.history.serialization import (
    LOG_FORMAT,
    LOG_VERSION,
    Record,
    decode_action,
    decode_transform,
    get_field,
)
from gpulife.history.undo_stack import History
from gpulife.system.atomic_write import PathLike
from gpulife.universe import Universe
from gpulife.validation import require_int

_MAX_HEADER_BYTES = 1000


@dataclass(frozen=True)
class LogLine:
    path: PathLike
    number: int
    record: Record
    snapshot: Snapshot | None = None
    """The snapshot in the "cells" records that precede a "start" record."""


@contextmanager
def _annotate_errors(path: PathLike, line_number: int) -> Iterator[None]:
    """Prefix the message of an error with `path` and `line_number`."""
    try:
        yield
    except (EngineError, SizeError) as error:
        raise type(error)(f"{path}, line {line_number}: {error}") from None
    except (GpulifeError, ValueError, RecursionError) as error:
        raise FileError(f"{path}, line {line_number}: {error}") from None


def read_log(path: PathLike) -> Iterator[LogLine]:
    """Yield the action lines of the log at `path`, ignoring a truncated last line."""
    try:
        with Path(path).open("rb") as file:
            _check_header(path, file.readline(_MAX_HEADER_BYTES))
            yield from _iter_lines(path, file)
    except GpulifeError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error


def _parse_record(text: bytes) -> Record | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(text), dict):
            return record
    return None


def _check_header(path: PathLike, text: bytes) -> None:
    header = _parse_record(text) or {}
    if header.get("format") != LOG_FORMAT:
        raise FileError(f"{path} is not a gpulife log; create one with --log")
    if (version := header.get("version")) not in range(1, LOG_VERSION + 1):
        raise FileError(
            f"{path} has log version {version}, not 1 to {LOG_VERSION}; upgrade gpulife"
        )


def _iter_lines(path: PathLike, file: IO[bytes]) -> Iterator[LogLine]:
    snapshot_file: IO[bytes] | None = None
    try:
        for line_number, text in enumerate(file, 2):
            record = _parse_record(text)
            if record is None and not (text.strip() and text.endswith(b"\n")):
                continue  # A blank line, or a truncated last line.
            with _annotate_errors(path, line_number):
                if record is None:
                    raise ValueError("expected a JSON object")
                if "cells" in record:
                    snapshot_file = snapshot_file or create_scratch_file()
                    snapshot_file.write(base64.b64decode(str(record["cells"]), validate=True))
                    continue
                snapshot = Snapshot(SeekableInput(snapshot_file)) if snapshot_file else None
                snapshot_file = None
            yield LogLine(path, line_number, record, snapshot)
    finally:
        if snapshot_file:
            snapshot_file.close()


class LogPlayer:
    """Executes the lines of a log on one engine."""

    def __init__(self, engine: str, threads: int | None) -> None:
        self._engine, self._threads = engine, threads
        self._history: History | None = None

    @property
    def history(self) -> History:
        if not self._history:
            raise FileError('the first action must be a "start" record')
        return self._history

    @property
    def universe(self) -> Universe:
        return self.history.universe

    def play_line(self, line: LogLine) -> None:
        record = line.record
        with _annotate_errors(line.path, line.number):
            match record.get("do"):
                case "start":
                    self._history = None  # The two universes may not fit in memory together.
                    self._history = History(
                        self._create_universe(record, line.snapshot), budget=None
                    )
                case "undo":
                    self.history.undo()
                case "redo":
                    self.history.redo()
                case "reset":
                    self.history.reset()
                case "split":
                    self.history.split_steps()
                case "rewind":
                    self.history.rewind(get_field(record, "generation", int))
                case "transform":
                    continues, joins = bool(record.get("continues")), bool(record.get("joins"))
                    self.history.transform(*decode_transform(record), continues, joins)
                case "end":
                    self.history.close()
                case _:
                    self.history.apply(decode_action(record), bool(record.get("joins")))
            match record.get("keep"):
                case [int(undo_count), int(redo_count)]:
                    self.history.truncate_stacks(undo_count, redo_count)

    def _create_universe(self, record: Record, snapshot: Snapshot | None) -> Universe:
        width, height = (
            None if record.get(name, 0) is None else get_field(record, name, int)
            for name in ("width", "height")
        )
        wraps, rule = get_field(record, "wraps", bool), get_field(record, "rule", str)
        universe = Universe(width, height, rule, self._engine, threads=self._threads, wraps=wraps)
        universe.generation = require_int(record.get("generation", 0), "generation", 0)
        if snapshot and record.get("soup") is None:
            position = (0, 0) if universe.surface else snapshot.header.position
            universe.stamp(snapshot.to_parsed_pattern().cells, *position)
        elif density := get_field(soup := get_field(record, "soup", dict), "density", Real):
            universe.randomize(density, get_field(soup, "seed", int))
        return universe
