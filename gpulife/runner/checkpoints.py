"""Snapshots saved during a run."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpulife.errors import FileError, SizeError
from gpulife.files import check_writable, save_snapshot
from gpulife.files.saving import estimate_snapshot_size
from gpulife.runner.loop import ErrorHandler, RunObserver
from gpulife.runner.samples import Sampler
from gpulife.runner.stored_files import RunNotes, read_notes
from gpulife.universe import Universe

_log = logging.getLogger("gpulife")


class Checkpointer(RunObserver):
    """Saves a checkpoint after every `interval_seconds` of running, and when the run ends."""

    def __init__(
        self, path: Path, interval_seconds: float, notes: RunNotes, error_handler: ErrorHandler
    ) -> None:
        self.samplers: Mapping[str, Sampler] = {}
        self.export_stability: Callable[[], dict[str, Any] | None] = lambda: None
        self._path, self._interval_seconds, self._notes = path, interval_seconds, notes
        self._error_handler = error_handler
        self._next_save_time = time.monotonic() + interval_seconds
        self._saved_generation: int | None = None
        self._replaceable_runs = [None, _identify_run(notes), _identify_run(read_notes(path))]

    def check_disk_space(self, universe: Universe) -> None:
        # An atomic write needs disk space for both the old checkpoint and the new one.
        new_file_count = 1 if self._path.exists() else 2
        check_writable(self._path, estimate_snapshot_size(universe) * new_file_count)

    def on_step(self, universe: Universe) -> None:
        if time.monotonic() >= self._next_save_time and universe.generation < self._notes.target:
            try:
                self.on_finish(universe)
            except (FileError, SizeError) as error:
                _log.warning("gpulife: %s; the run continues and will retry the checkpoint", error)
            self._next_save_time = time.monotonic() + self._interval_seconds

    def on_finish(self, universe: Universe) -> None:
        if not self.has_saved(universe):
            self._commit_samples(universe)
            if not self._is_save_deferred(universe):
                self._save_checkpoint(universe)

    def on_outputs_written(self, universe: Universe) -> None:
        if self._is_save_deferred(universe):
            self._save_checkpoint(universe)

    def has_saved(self, universe: Universe) -> bool:
        return self._saved_generation == universe.generation

    def _is_save_deferred(self, universe: Universe) -> bool:
        """Repeating a finished in-place run extends it, so its outputs must be written first."""
        return self._notes.is_in_place and universe.generation >= self._notes.target

    def _commit_samples(self, universe: Universe) -> None:
        records = {}
        for name, sampler in self.samplers.items():
            with self._error_handler.catch_errors():
                if record := sampler.commit_samples(universe, self._path):
                    records[name] = record._asdict()
        self._notes = replace(self._notes, samples=records)

    def _save_checkpoint(self, universe: Universe) -> None:
        # This is the only protection on a file system without locks.
        if _identify_run(read_notes(self._path)) not in self._replaceable_runs:
            raise FileError(f"cannot write {self._path}: a different run has saved to it")
        notes = replace(self._notes, stability=self.export_stability())
        save_snapshot(universe, self._path, vars(notes))
        self._saved_generation = universe.generation


def _identify_run(notes: RunNotes | None) -> tuple[Any, ...] | None:
    return (notes.command, notes.target, notes.seed) if notes else None
