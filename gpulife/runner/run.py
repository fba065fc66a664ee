"""Executing a run: lock its files, step the universe, and write the outputs."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from gpulife.files import check_save_path
from gpulife.rules import Surface
from gpulife.rules.topology import requires_suffix
from gpulife.runner.cell_files import save_cell_files, save_recovery_snapshot
from gpulife.runner.checkpoints import Checkpointer
from gpulife.runner.config import RunConfig
from gpulife.runner.logs import LogObserver, is_previous_log
from gpulife.runner.loop import ErrorHandler, RunObserver, step_to_target
from gpulife.runner.resumption import Predecessor, create_or_resume_run
from gpulife.runner.samples import create_samplers
from gpulife.runner.stability import CycleObserver, has_reached_cycle, remove_origin_if_unused
from gpulife.runner.stored_files import RunNotes
from gpulife.system.file_lock import FileLock
from gpulife.system.signals import StopRequest
from gpulife.universe import Universe


class PreparedRun(NamedTuple):
    config: RunConfig
    universe: Universe
    notes: RunNotes
    predecessor: Predecessor | None
    locks: ExitStack
    """Released by `execute_run`."""


class RunResult(NamedTuple):
    summary: dict[str, Any]
    stop_signal: int | None
    error_count: int
    """Failed writes and exceeded limits. Each error has been logged."""


def prepare_run(config: RunConfig) -> PreparedRun:
    """Lock the files that are written during the run, and create or resume the universe."""
    outputs = config.outputs
    sample_paths = outputs.sample_paths.values() if config.checkpoint else ()
    with ExitStack() as locks:
        for path in filter(None, (config.checkpoint, outputs.log, *sample_paths)):
            locks.enter_context(FileLock(path))
        if not config.checkpoint:
            outputs.check_log_overwrite(config.force)
        return PreparedRun(config, *create_or_resume_run(config), locks.pop_all())


def execute_run(run: PreparedRun, observers: Sequence[RunObserver] = ()) -> RunResult:
    """Step `run` to its target and write its outputs. `observers` precede the run's observers."""
    config, universe, notes, predecessor, locks = run
    outputs, observers, error_handler = config.outputs, list(observers), ErrorHandler()
    is_resumed = predecessor is not None and predecessor.path == config.checkpoint
    was_finished = is_resumed and (
        universe.generation >= notes.target or (config.until_stable and has_reached_cycle(notes))
    )
    with locks, StopRequest() as stop_request, ExitStack() as exit_stack:
        for path in config.save_paths:
            check_save_path(path, universe, config.cells_only)
        if outputs.region:
            universe.get_region(outputs.region)  # Raises if the region does not fit.
        checkpointer = detector = None
        if config.until_stable:
            looks_ahead = bool(outputs.log or outputs.sample_paths)
            detector = CycleObserver(universe, notes.target, stop_request, looks_ahead)
            detector.start_search(None if was_finished else config.checkpoint, predecessor)
        if config.checkpoint and not was_finished:
            checkpointer = Checkpointer(
                config.checkpoint, config.checkpoint_seconds, notes, error_handler
            )
            checkpointer.check_disk_space(universe)
            observers.append(checkpointer)
        if outputs.log and not was_finished:
            should_rotate = is_previous_log(outputs.log, config, universe, predecessor)
            outputs.check_log_overwrite(config.force or should_rotate)
            observers.append(LogObserver(outputs.log, should_rotate, exit_stack))
        # Cycle detection usually ends a run long before its target.
        target = None if detector else notes.target
        samplers = create_samplers(
            outputs, universe, target, config.checkpoint, predecessor, was_finished, exit_stack
        )
        observers += samplers.values()
        if checkpointer:
            checkpointer.samplers = samplers
        if detector:
            observers.append(detector)
            detector.attach_samplers(samplers.values())
            if checkpointer:
                checkpointer.export_stability = detector.export_state
        seconds = step_to_target(universe, notes.target, observers, stop_request, error_handler)
        failed_paths = save_cell_files(universe, config, error_handler)
        with error_handler.catch_errors():
            outputs.save_picture(
                universe, not isinstance(config.initial_state.select_surface(), Surface)
            )
        if checkpointer:
            with error_handler.catch_errors():
                checkpointer.on_outputs_written(universe)
        if not (was_finished or (checkpointer and checkpointer.has_saved(universe))):
            save_recovery_snapshot(universe, config, failed_paths, error_handler)
        summary = summarize_universe(universe) | {"seconds": seconds}
    if notes.seed is not None:
        summary["seed"] = notes.seed
    if detector:
        summary["seconds"] += detector.stopwatch.seconds
        summary["period"], summary["stable_since"] = detector.cycle or (None, None)
        if config.checkpoint:
            remove_origin_if_unused(config.checkpoint)
    return RunResult(summary, stop_request.signal, error_handler.error_count)


def summarize_universe(universe: Universe) -> dict[str, Any]:
    surface = {"surface": str(universe.topology)} if requires_suffix(universe.topology) else {}
    return surface | {
        "width": universe.width,
        "height": universe.height,
        "rule": str(universe.rule),
        "engine": universe.engine,
        "generation": universe.generation,
        "population": universe.population,
        "digest": universe.digest(),
    }
