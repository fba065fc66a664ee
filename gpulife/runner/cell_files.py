"""Writing the final cells of a run, so that a failed write does not lose them."""

import logging
import os
from itertools import count
from pathlib import Path

from gpulife.files import save, save_snapshot
from gpulife.runner.config import RunConfig
from gpulife.runner.loop import ErrorHandler
from gpulife.universe import Universe

_LOSSLESS_SUFFIXES = (".gpulife", ".rle", ".mc")

_log = logging.getLogger("gpulife")


def save_cell_files(
    universe: Universe, config: RunConfig, error_handler: ErrorHandler
) -> list[Path]:
    """Write each of `config.save_paths`, and return those that failed."""
    failed_paths = list(config.save_paths)
    for path in config.save_paths:
        with error_handler.catch_errors():
            save(universe, path, config.cells_only)
            failed_paths.remove(path)
    return failed_paths


def save_recovery_snapshot(
    universe: Universe, config: RunConfig, failed_paths: list[Path], error_handler: ErrorHandler
) -> None:
    """Write a snapshot in place of `failed_paths`, unless another file holds the same state."""
    if not failed_paths or any(
        path.suffix.lower() in _LOSSLESS_SUFFIXES and path not in failed_paths
        for path in config.save_paths
    ):
        return
    failed_path = failed_paths[0]
    # The output's directory may be the cause of the failure.
    for directory in dict.fromkeys((failed_path.parent, Path())):
        candidates = (directory / f"{failed_path.stem}.{number}.gpulife" for number in count(1))
        with error_handler.catch_errors():
            path = next(path for path in candidates if not os.path.lexists(path))
            save_snapshot(universe, path)
            _log.warning("Saved generation %d to %s instead", universe.generation, path)
            return
