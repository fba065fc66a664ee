"""Deciding whether a command starts a run, or resumes or extends the run in its checkpoint."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gpulife.errors import FileError, PatternError
from gpulife.files import Source, open_source
from gpulife.rules import BoundedTopology, Rule, parse_rule
from gpulife.rules.background import is_background_live
from gpulife.runner.config import RunConfig
from gpulife.runner.stored_files import RunNotes, compute_relative_path
from gpulife.runner.version_1 import compute_automatic_torus, load_on_plane
from gpulife.universe import Universe

DEFAULT_GENERATION_COUNT = 1000

_log = logging.getLogger("gpulife")


class Predecessor(NamedTuple):
    """The checkpoint from which a run's cells were loaded."""

    path: Path
    notes: RunNotes
    is_same_run: bool
    """False if the checkpoint is only the SOURCE of a new run."""


class RunStart(NamedTuple):
    universe: Universe
    notes: RunNotes
    predecessor: Predecessor | None


def create_or_resume_run(config: RunConfig) -> RunStart:
    state, generation_count = config.initial_state, _resolve_generation_count(config)
    if config.checkpoint and config.checkpoint.exists():
        if state.source:
            # An invalid SOURCE must not be reported as an error that --force overrides.
            state.source.check_compatibility(state.size, state.rule)
        try:
            if start := _resume_run(config, config.checkpoint):
                return start
        except (FileError, PatternError) as error:
            if not config.force:
                raise FileError(f"{error}; pass --force to replace it") from None
    universe, predecessor = state.create_universe(generation_count), None
    command = _describe_command(config, universe) if config.checkpoint else {}
    notes = RunNotes(
        command, universe.generation + generation_count, state.soup_seed, _locate_log(config)
    )
    source_notes = RunNotes.from_source(state.source)
    if source_notes and state.source_name and not _overrides_source(config):
        is_same_run = config.starts_from_checkpoint or (
            config.generation_count is None and notes.target == source_notes.target
        )
        predecessor = Predecessor(Path(state.source_name), source_notes, is_same_run)
    return RunStart(universe, notes, predecessor)


def _resume_run(config: RunConfig, path: Path) -> RunStart | None:
    """Continue the run at `path`. Raise FileError if `config` describes a different run.

    Return None to start again, which `config.force` does to a finished run.
    """
    state, checkpoint = config.initial_state, open_source(path)
    stored_notes = RunNotes.from_source(checkpoint)
    if stored_notes is None:
        raise FileError(f"{path} is not a checkpoint")
    if config.starts_from_checkpoint:
        notes = _plan_in_place_run(config, checkpoint, stored_notes)
    else:
        notes = _plan_repeated_run(
            _adopt_unmarked_rule(config, checkpoint), checkpoint, stored_notes
        )
    is_finished = checkpoint.generation >= notes.target
    if is_finished and config.force:
        return None
    is_extended = notes.target != stored_notes.target
    if notes.version > stored_notes.version:
        universe = load_on_plane(checkpoint, state)
    else:
        universe = checkpoint.create_universe(
            engine=state.engine,
            threads=state.threads,
            backend=state.backend,
            memory_limit=state.memory_limit,
        )
    if is_finished:
        _log.warning("The run in %s has already finished; -g extends it", path)
    elif is_extended:
        _log.warning(
            "Extending %s from generation %d to %d", path, universe.generation, notes.target
        )
    else:
        _log.warning("Resuming from %s at generation %d", path, universe.generation)
    notes = replace(notes, log=_locate_log(config))
    return RunStart(universe, notes, Predecessor(path, stored_notes, is_same_run=True))


def _adopt_unmarked_rule(config: RunConfig, checkpoint: Source) -> RunConfig:
    """Return `config`, without History if `checkpoint` lacks it, as earlier versions' do."""
    state = config.initial_state
    rule = state.resolve_rule()
    if not rule.has_marks or rule.remove_marks() != checkpoint.rule:
        return config
    _log.warning("%s has no marks, so its run continues as %s", checkpoint.label, checkpoint.rule)
    unmarked_state = replace(
        state,
        rule=_describe_rule(checkpoint.rule, parse_rule(state.rule)[1] if state.rule else None),
    )
    vars(unmarked_state)["source"] = state.source  # Standard input can be read only once.
    return replace(config, initial_state=unmarked_state)


def _plan_in_place_run(config: RunConfig, checkpoint: Source, notes: RunNotes) -> RunNotes:
    """Return the notes for `run FILE --checkpoint FILE`, given those stored in FILE."""
    command, generation = _describe_command(config), checkpoint.generation
    if _overrides_source(config):
        stored_rule = _describe_rule(checkpoint.rule, checkpoint.surface)
        raise _create_rule_error(checkpoint, stored_rule, command["rule"])
    if config.generation_count is None or (generation < notes.target and command == notes.command):
        return notes
    if generation < notes.target:
        raise FileError(
            f"{checkpoint.label} is an unfinished run, at generation {generation} of "
            f"{notes.target}; omit -g to resume it"
        )
    return replace(notes, command=command, target=generation + config.generation_count)


def _plan_repeated_run(config: RunConfig, checkpoint: Source, notes: RunNotes) -> RunNotes:
    """Return the notes for the command that wrote `checkpoint`, possibly with a larger -g."""
    state, label = config.initial_state, checkpoint.label
    if notes.is_in_place:
        raise FileError(f"{label} was continued in place, and resumes only as its own SOURCE")
    stored_config = replace(config, generation_count=notes.command.get("generations"))
    stored_count, count = map(_resolve_generation_count, (stored_config, config))
    rule, surface = state.resolve_rule(), state.select_surface()
    automatic_torus = universe = None
    if notes.version == 1 and state.source and not surface:
        automatic_torus = compute_automatic_torus(state.source, rule, stored_count)
    if (stored_rule := notes.command.get("rule")) != _describe_rule(
        rule, automatic_torus or surface
    ):
        raise _create_rule_error(checkpoint, stored_rule, _describe_rule(rule, surface))
    if automatic_torus and state.source:
        universe = state.source.create_universe(
            automatic_torus[:2],
            state.rule,
            state.engine,
            state.threads,
            state.backend,
            state.memory_limit,
        )
    if _describe_command(stored_config, universe)["cells"] != notes.command.get("cells"):
        raise FileError(f"{label} is the checkpoint of a run with other initial cells")
    if count == stored_count:
        return notes
    # An automatic torus is too small for a longer run, and its live background is not the plane's.
    is_confined = automatic_torus and is_background_live(rule, checkpoint.generation)
    if config.force or count < stored_count or is_confined:
        raise FileError(f"{label} is the checkpoint of a run with -g {stored_count}, got {count}")
    return replace(
        notes,
        command=_describe_command(config),
        target=notes.target + count - stored_count,
        version=RunNotes.version if automatic_torus else notes.version,
    )


def _create_rule_error(checkpoint: Source, stored_rule: Any, requested_rule: str) -> FileError:
    stored, requested = (
        text if ":" in text else f"{text} on the infinite plane"
        for text in (str(stored_rule), requested_rule)
    )
    return FileError(
        f"{checkpoint.label} is the checkpoint of a run with another rule or size: "
        f"it has {stored}, got {requested}"
    )


def _resolve_generation_count(config: RunConfig) -> int:
    if config.generation_count is not None:
        return config.generation_count
    source = config.initial_state.source
    if source and (notes := RunNotes.from_source(source)) and notes.target > source.generation:
        return notes.target - source.generation
    return DEFAULT_GENERATION_COUNT


def _describe_command(config: RunConfig, universe: Universe | None = None) -> dict[str, Any]:
    """Return `RunNotes.command`, which is equal for two commands if they are the same run.

    `universe` is the initial state, if it exists already.
    """
    state, generation_count = config.initial_state, _resolve_generation_count(config)
    cells: Any = {"soup": state.soup_density, "seed": state.seed}
    if config.starts_from_checkpoint:
        cells = "checkpoint"
    elif state.source:
        universe = universe or state.create_universe(generation_count)
        cells = {"digest": universe.digest(), "generation": universe.generation}
    rule = _describe_rule(state.resolve_rule(), state.select_surface())
    return {"cells": cells, "rule": rule, "generations": config.generation_count}


def _describe_rule(rule: Rule, surface: BoundedTopology | None) -> str:
    return f"{rule}{surface.suffix if surface else ''}"


def _overrides_source(config: RunConfig) -> bool:
    """Return whether --rule or --size differs from the snapshot that is the SOURCE."""
    state, source = config.initial_state, config.initial_state.source
    assert source
    return (state.resolve_rule(), state.select_surface()) != (source.rule, source.surface)


def _locate_log(config: RunConfig) -> str | None:
    log, checkpoint = config.outputs.log, config.checkpoint
    return compute_relative_path(log, checkpoint) if log and checkpoint else None
