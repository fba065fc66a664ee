"""--until-stable: ending a run at its first repeated generation, across any number of resumes."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gpulife.errors import FileError, GpulifeError
from gpulife.files import open_source, save_snapshot
from gpulife.geometry import Box, ceil_div
from gpulife.runner.loop import RunObserver, StepStopwatch
from gpulife.runner.resumption import Predecessor
from gpulife.runner.samples import Sampler
from gpulife.runner.stored_files import RunNotes, has_contents, is_snapshot, read_notes, rotate_file
from gpulife.system.atomic_write import write_blocks
from gpulife.system.signals import StopRequest
from gpulife.universe import Soup, Universe
from gpulife.universe.core import EMPTY_SOUP
from gpulife.universe.cycle_search import Cycle, CycleSearch
from gpulife.universe.repeat_proofs import Sample, compute_state_digest
from gpulife.universe.stored_state import StoredState

_LOOKAHEAD_SECONDS = 30
MAX_STORED_SAMPLES = 2048
"""These fit in a snapshot's header. Fewer samples make the search slower, but not wrong."""


class _StopRequestedError(Exception):
    pass


class CycleObserver(RunObserver):
    """Samples the run. It notices a repeat some generations late, and then returns to it.

    Outputs cannot go back. With `looks_ahead`, it searches first and the run then follows: in one
    jump if the search can take the outputs' samples, or else by stepping the generations again.
    """

    def __init__(
        self, universe: Universe, target: int, stop_request: StopRequest, looks_ahead: bool
    ) -> None:
        self.stopwatch = StepStopwatch()
        self._universe, self._target = universe, target
        self._stop_request, self._looks_ahead = stop_request, looks_ahead
        self._next_generation, self._has_searched_to_target = universe.generation, False
        self._samplers: Collection[Sampler] = ()
        self._steps_twice = True

    def attach_samplers(self, samplers: Collection[Sampler]) -> None:
        """Take the samples of all the run's `samplers` during the search, if that is possible."""
        if all(sampler.reads_only_population for sampler in samplers):
            self._samplers, self._steps_twice = samplers, False

    def start_search(self, checkpoint: Path | None, predecessor: Predecessor | None) -> None:
        """Continue the search of `predecessor`, if it has one, and prepare for `checkpoint`."""
        universe = self._universe
        state = predecessor.notes.stability if predecessor and predecessor.is_same_run else None
        if predecessor and state:
            origin = _load_origin(universe, state, predecessor.path)
            samples = [
                Sample(origin.generation + age, digest, checksum, box and Box(*box))
                for age, digest, checksum, box in state["samples"]
            ]
            if checkpoint and not isinstance(origin.cells, Soup):
                _copy_file(_get_origin_path(predecessor.path), _get_origin_path(checkpoint))
        else:
            if checkpoint and not (universe.surface and universe.soup):
                _save_origin(universe, _get_origin_path(checkpoint))
            origin, samples = StoredState.capture(universe), []
        self._search = CycleSearch(universe, origin, samples, self._step_universe)
        if state and state["cycle"]:
            self._search.cycle = Cycle(state["cycle"][0], origin.generation + state["cycle"][1])

    @property
    def cycle(self) -> Cycle | None:
        """The cycle, once the universe has reached its first repeat."""
        cycle = self._search.cycle
        return cycle if cycle and cycle.first_repeat <= self._universe.generation else None

    def get_max_step_count(self, generation: int) -> int | None:
        cycle = self._search.cycle
        return (cycle.first_repeat if cycle else self._next_generation) - generation

    def on_step(self, universe: Universe) -> bool:
        search, generation = self._search, universe.generation
        is_due = generation >= min(self._next_generation, self._target)
        if is_due and not (search.cycle or self._has_searched_to_target):
            with suppress(_StopRequestedError):
                if self._looks_ahead and generation < self._target:
                    self._search_ahead()
                else:
                    search.examine_generation(generation >= self._target)
                    self._next_generation = search.next_sample_generation
        if self.cycle:
            # A run without outputs may have saved its checkpoint after the first repeat.
            with suppress(_StopRequestedError):
                search.seek_generation(self.cycle.first_repeat)
        return self.cycle is not None

    def _search_ahead(self) -> None:
        with self._search.preserve_state() as restoration:
            self._search.run_to(self._target, _LOOKAHEAD_SECONDS)
            self._next_generation = self._universe.generation
            self._has_searched_to_target = self._next_generation == self._target
            if not self._steps_twice:
                restoration.pop_all()
                # Nothing has repeated yet, so the next generation is in the run. The loop steps to
                # it, which lets the other observers catch up.
                self._next_generation += 1

    def _step_universe(self, generations: int) -> None:
        universe, target = self._universe, self._universe.generation + generations
        while (generation := universe.generation) < target:
            if self._stop_request.signal:
                raise _StopRequestedError
            limits = (sampler.get_max_step_count(generation) for sampler in self._samplers)
            self.stopwatch.time_step(universe, min([target - generation, *filter(None, limits)]))
            for sampler in self._samplers:
                sampler.queue_sample_if_due(universe)

    def export_state(self) -> dict[str, Any] | None:
        """Return `RunNotes.stability`. Its generations count from the origin of the search."""
        search, generation = self._search, self._universe.generation
        start, cells, cycle = search.origin.generation, search.origin.cells, search.cycle
        if not (samples := [sample for sample in search.samples if sample[0] <= generation]):
            return None
        stride = ceil_div(len(samples), MAX_STORED_SAMPLES)
        return {
            "age": generation - start,
            "soup": cells if isinstance(cells, Soup) else None,
            "samples": [(sample[0] - start, *sample[1:-1]) for sample in samples[::stride]],
            "cycle": cycle and (cycle.period, cycle.stable_since - start),
        }


def has_reached_cycle(notes: RunNotes | None) -> bool:
    state = notes and notes.stability
    return bool(state and state["cycle"] and sum(state["cycle"]) == state["age"])


def remove_origin_if_unused(checkpoint: Path) -> None:
    if has_reached_cycle(read_notes(checkpoint)) and _is_origin(
        path := _get_origin_path(checkpoint)
    ):
        with suppress(OSError):
            path.unlink()


def _get_origin_path(checkpoint: Path) -> Path:
    """Return the snapshot of the search's first generation, which a long period needs."""
    checkpoint = checkpoint.resolve()
    return checkpoint.with_name(f"{checkpoint.name}.origin")


def _save_origin(universe: Universe, path: Path) -> None:
    if has_contents(path) and not _is_origin(path):
        rotate_file(path)
    save_snapshot(universe, path, {"digest": compute_state_digest(universe)})


def _is_origin(path: Path) -> bool:
    with suppress(GpulifeError):
        return is_snapshot(path) and "digest" in open_source(path).notes
    return False


def _load_origin(universe: Universe, state: dict[str, Any], checkpoint: Path) -> StoredState:
    generation, path = universe.generation - state["age"], _get_origin_path(checkpoint)
    if state["soup"]:
        return StoredState(generation, Soup(*state["soup"]))
    if state["cycle"] and sum(state["cycle"]) >= state["age"]:
        return StoredState(generation, EMPTY_SOUP)  # The run never goes back again.
    with suppress(GpulifeError):
        source = open_source(path)
        actual = source.generation, source.rule, source.notes.get("digest")
        if source.snapshot and actual == (generation, universe.rule, state["samples"][0][1]):
            position = (0, 0) if universe.surface else source.snapshot.header.position
            return StoredState(generation, source.snapshot.to_parsed_pattern().cells, position)
    raise FileError(
        f"--until-stable needs generation {generation} of the run in {checkpoint}, but {path} is "
        "missing or from another run: restore that file, or omit --until-stable"
    )


def _copy_file(source: Path, target: Path) -> None:
    if source != target:
        with source.open("rb") as file:
            write_blocks(target, iter(partial(file.read, 1 << 20), b""))
