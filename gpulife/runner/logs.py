"""The log of a run, and recognizing the log of an earlier attempt at the same run."""

from contextlib import ExitStack
from pathlib import Path

from gpulife.errors import GpulifeError
from gpulife.history import ActionLog
from gpulife.history.log import describe_universe
from gpulife.history.log_reader import read_log
from gpulife.runner.config import RunConfig
from gpulife.runner.loop import RunObserver
from gpulife.runner.resumption import Predecessor
from gpulife.runner.stored_files import compute_relative_path, detect_protected_file, rotate_file
from gpulife.universe import Universe


def is_previous_log(
    path: Path, config: RunConfig, universe: Universe, predecessor: Predecessor | None
) -> bool:
    """Return whether `path` is the log of an earlier attempt at this checkpointed run."""
    if not config.checkpoint or detect_protected_file(path) != "log":
        return False
    if predecessor and predecessor.notes.log == compute_relative_path(path, predecessor.path):
        return True
    if config.force:
        return False
    # An attempt that crashed before its first checkpoint is recognized by its initial state.
    try:
        line = next(read_log(path), None)
    except GpulifeError:
        return False
    if line is None:
        return True
    expected = describe_universe(universe) | {"generation": universe.generation}
    if any(line.record.get(key) != value for key, value in expected.items()):
        return False
    state = config.initial_state
    match line.record.get("soup"):
        case {"density": density} if state.soup_density is not None and state.seed is None:
            return bool(density == state.soup_density)
    return line.record.get("digest") == universe.digest()


class LogObserver(RunObserver):
    """Opens the log in the first `on_step`, where a write error does not abort the run."""

    def __init__(self, path: Path, should_rotate: bool, exit_stack: ExitStack) -> None:
        self._path, self._should_rotate, self._exit_stack = path, should_rotate, exit_stack
        self._log: ActionLog | None = None
        self._generation = 0

    def on_step(self, universe: Universe) -> None:
        if self._log:
            self._log.record_steps(universe.generation - self._generation)
        else:
            if self._should_rotate:
                rotate_file(self._path)
            self._log = self._exit_stack.enter_context(ActionLog(self._path, lock=False))
            self._log.record_start(universe)
        self._generation = universe.generation

    def on_finish(self, universe: Universe) -> None:
        if self._log:
            self.on_step(universe)  # A later observer may have advanced the universe.
            self._log.close()
