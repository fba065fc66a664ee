"""The log writer: the initial state and every action, as JSON Lines."""

import base64
import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic
from typing import Self

from gpulife.errors import ArgumentError, FileError
from gpulife.history.actions import Action, Step
from gpulife.history.patches import encode_snapshot
from gpulife.history.serialization import LOG_FORMAT, LOG_VERSION, Record, encode_action
from gpulife.rules.topology import append_required_suffix
from gpulife.system.atomic_write import PathLike, open_in_place, translate_write_errors
from gpulife.system.file_identity import is_special_file
from gpulife.system.file_lock import FileLock
from gpulife.universe import Soup, Universe

STEP_FLUSH_INTERVAL = 1.0
"""The seconds for which steps are coalesced into one record. A crash loses at most this much."""
MAX_UNTHROTTLED_CELLS = 1 << 24
"""Above this cell count, digests are throttled to `DIGEST_TIME_FRACTION` of the elapsed time."""
DIGEST_TIME_FRACTION = 0.02

StackSizes = tuple[int, int]
"""The entry counts of the undo and redo stacks after an eviction."""


class ActionLog:
    """A log that overwrites `path`. Pass it to a History, or call `record_start` first.

    A failed write raises FileError once, or passes it to `on_error`, and disables the log. The
    records before it still replay.
    `path` is locked until `close`. Pass `lock=False` if the caller holds its FileLock.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        lock: bool = True,
        on_error: Callable[[FileError], None] | None = None,
    ) -> None:
        self.path = Path(path)
        self._on_error = on_error
        self._universe: Universe | None = None
        self._pending_generations = 0
        self._next_flush_time = self._next_digest_time = 0.0
        with ExitStack() as resources, translate_write_errors(path):
            if lock:
                resources.enter_context(FileLock(self.path))
            is_regular_file = self.path.exists() and not is_special_file(self.path)
            if is_regular_file and self.path.stat().st_nlink > 1:
                # The lock does not cover the file's other names, which may be a live log.
                self.path.resolve().unlink()
            self._file = resources.enter_context(open_in_place(self.path))
            self._write_records([{"format": LOG_FORMAT, "version": LOG_VERSION}])
            self._resources = resources.pop_all()

    def record_start(self, universe: Universe) -> None:
        """Record the current state of `universe`, to which all later records refer."""
        self.flush_steps()
        self._universe = universe
        box = universe.get_default_box()
        soup = universe.soup if box.width else Soup(density=0.0, seed=0)
        if not soup:
            blocks = encode_snapshot(universe, box, universe.get_region(box))
            self._write_records({"cells": base64.b64encode(block).decode()} for block in blocks)
        record = {
            "do": "start",
            **describe_universe(universe),
            "soup": soup and soup._asdict(),
            "engine": universe.engine,
        }
        self._append_record(record, force_digest=True)

    def replace_universe(self, universe: Universe) -> None:
        """Switch to `universe`, an exact copy of the current one, without writing a record."""
        self._universe = universe

    def record_steps(self, generations: int) -> None:
        """Record that the universe has just advanced by `generations`."""
        self._pending_generations += generations
        if monotonic() >= self._next_flush_time:
            self.flush_steps()

    def flush_steps(self) -> None:
        """Write the pending steps. Call it before any other change to the universe."""
        generations, self._pending_generations = self._pending_generations, 0
        if generations:
            self._append_record(encode_action(Step(generations)))

    def record_action(self, action: Action, joins: bool, stack_sizes: StackSizes | None) -> None:
        self._append_record(encode_action(action) | ({"joins": True} if joins else {}), stack_sizes)

    def record_history_command(
        self, command: str, stack_sizes: StackSizes | None, **fields: object
    ) -> None:
        """Record `command`, an operation of History other than an action, such as "undo"."""
        self._append_record({"do": command, **fields}, stack_sizes)

    def close(self) -> None:
        # A network file system may report a full disk only when the file is closed.
        with translate_write_errors(self.path), self._resources:
            if self._universe:
                self.flush_steps()
                self._append_record({"do": "end"}, force_digest=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _append_record(
        self, record: Record, stack_sizes: StackSizes | None = None, force_digest: bool = False
    ) -> None:
        if self._file.closed:
            return
        if not (universe := self._universe):
            raise ArgumentError("record_start must be called before any action is recorded")
        if stack_sizes:
            record["keep"] = stack_sizes
        record["generation"] = universe.generation
        if force_digest or _is_unthrottled(universe) or monotonic() >= self._next_digest_time:
            universe.wait()
            start_time = monotonic()
            record["digest"] = universe.digest()
            self._next_digest_time = start_time + (monotonic() - start_time) / DIGEST_TIME_FRACTION
        self._write_records([record])
        self._next_flush_time = monotonic() + STEP_FLUSH_INTERVAL

    def _write_records(self, records: Iterable[Record]) -> None:
        if self._file.closed:
            return
        try:
            for record in records:
                self._file.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
            self._file.flush()
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            failure = FileError(f"cannot write {self.path}: {error.strerror}; logging stops")
            if not self._on_error:
                raise failure from error
            self._on_error(failure)


def describe_universe(universe: Universe) -> Record:
    """Return the fields of a start record that give the topology and the rule."""
    # A reader that lacks the surface refuses its suffix, but would ignore a new field.
    return {
        "width": universe.width,
        "height": universe.height,
        "wraps": universe.wraps,
        "rule": append_required_suffix(universe.rule, universe.topology),
    }


def _is_unthrottled(universe: Universe) -> bool:
    if not universe.surface and universe.engine == "hashlife":
        return True  # The digests of the nodes are memoized.
    box = universe.get_default_box()
    return box.width * box.height <= MAX_UNTHROTTLED_CELLS
