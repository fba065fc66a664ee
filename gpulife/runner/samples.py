"""The outputs that sample a run (--gif, --video, --csv and --chart), continued across resumes.

A table or animation is its own history: the checkpoint records the length and hash of the prefix
that it covers. A chart is drawn at the end, so the checkpoint stores its downsampled points. So are
a video and an animation of the infinite plane, whose history is a file beside the checkpoint.
"""

import io
import logging
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from gpulife.imaging.charts import PopulationChart, PopulationTable
from gpulife.imaging.videos import VideoFormat, mux_packets
from gpulife.runner.frame_store import FrameStore, get_frames_path, open_frame_store
from gpulife.runner.growing_file import GrowingFile
from gpulife.runner.loop import RunObserver
from gpulife.runner.output_specs import OutputSpec, SampleRecord, describe_output
from gpulife.runner.outputs import OutputConfig
from gpulife.runner.resumption import Predecessor
from gpulife.runner.stored_files import compute_relative_path, has_contents, rotate_file
from gpulife.system.file_identity import is_same_entry
from gpulife.universe import Universe

_log = logging.getLogger("gpulife")


class _EarlierSamples(NamedTuple):
    record: SampleRecord
    path: Path
    """The file that starts with `record.prefix`."""


class _PopulationSample(NamedTuple):
    generation: int
    population: int


class Sampler(RunObserver):
    """Writes a sample at the start, at each generation of the schedule, and at the end."""

    def __init__(
        self,
        spec: OutputSpec,
        universe: Universe,
        copy_path: Path | None,
        earlier: _EarlierSamples | None,
        exit_stack: ExitStack,
    ) -> None:
        """`copy_path` is where a frame store keeps its frames for a resumed run."""
        generation = universe.generation
        self._spec = spec
        self._first_generation = self._last_generation = self._next_generation = generation
        self._buffer, self._is_open = io.BytesIO(), True
        self._pending_samples: deque[_PopulationSample] = deque()
        self._writer = spec.create_writer(
            self._buffer, state=earlier and earlier.record.writer_state
        )
        self._file_stack = ExitStack()
        exit_stack.push(lambda *exception: self._file_stack.__exit__(*exception))
        self._file: GrowingFile | FrameStore = (
            self._file_stack.enter_context(
                open_frame_store(spec.path, copy_path, spec.convert_frames)
            )
            if spec.convert_frames
            else self._file_stack.enter_context(GrowingFile(spec.path))
        )
        if earlier:
            record = earlier.record
            self._file.append_blocks(record.prefix.read_blocks(earlier.path))
            self._first_generation = record.first_generation
            self._last_generation = record.last_generation
            self._schedule_sample_after(generation)

    def get_max_step_count(self, generation: int) -> int | None:
        return self._next_generation - generation if self._is_open else None

    @property
    def reads_only_population(self) -> bool:
        return isinstance(self._writer, PopulationTable | PopulationChart)

    def queue_sample_if_due(self, universe: Universe) -> None:
        """Keep a population sample until `on_step` shows that the run includes its generation."""
        if self._is_open and (generation := universe.generation) == self._next_generation:
            self._pending_samples.append(_PopulationSample(generation, universe.population))
            self._schedule_sample_after(generation)

    def on_step(self, universe: Universe) -> None:
        pending = self._pending_samples
        while self._is_open and pending and pending[0].generation <= universe.generation:
            self._call_or_close(partial(self._write_sample, cast(Universe, pending.popleft())))
        if self._is_open and (generation := universe.generation) == self._next_generation:
            self._call_or_close(partial(self._write_sample, universe))
            self._schedule_sample_after(generation)

    def commit_samples(self, universe: Universe, checkpoint: Path) -> SampleRecord | None:
        """Make the samples so far durable. Return None if a resumed run cannot continue them."""
        self.on_step(universe)
        if not self._is_open:
            return None
        # This also flushes the frames that a video encoder has delayed.
        writer_state = self._writer.get_state()
        self._call_or_close(self._flush_buffer)
        if not (prefix := self._call_or_close(self._file.commit)):
            return None
        return SampleRecord(
            compute_relative_path(self._spec.path, checkpoint),
            self._spec.settings,
            *prefix,
            writer_state,
            self._spec.schedule.interval,
            self._first_generation,
            self._last_generation,
            self._spec.options,
        )

    def on_finish(self, universe: Universe) -> None:
        """Write the final sample. It follows the last commit, so a resumed run discards it."""
        self.on_step(universe)
        if self._is_open:
            with self._file_stack:
                with self._writer:
                    if self._last_generation != universe.generation:
                        self._write_sample(universe)
                self._flush_buffer()

    def _call_or_close[T](self, function: Callable[[], T]) -> T:
        """If `function` raises, close the file, which discards it unless it was committed."""
        self._is_open = False
        with self._file_stack as file_stack:
            result = function()
            self._file_stack, self._is_open = file_stack.pop_all(), True
        return result

    def _write_sample(self, universe: Universe) -> None:
        self._writer.add_sample(universe)
        self._flush_buffer()
        self._last_generation = universe.generation

    def _flush_buffer(self) -> None:
        self._file.append_blocks([self._buffer.getvalue()])
        self._buffer.seek(0)
        self._buffer.truncate()

    def _schedule_sample_after(self, generation: int) -> None:
        age = generation - self._first_generation
        self._next_generation = self._first_generation + self._spec.schedule.compute_next_age(age)


def create_samplers(
    outputs: OutputConfig,
    universe: Universe,
    target: int | None,
    checkpoint: Path | None,
    predecessor: Predecessor | None,
    was_finished: bool,
    exit_stack: ExitStack,
) -> dict[str, Sampler]:
    """Open the sampled outputs of a run to generation `target`, which is None if it is unknown.

    Closing `exit_stack` discards uncommitted files.
    """
    samplers = {}
    for name, path in outputs.sample_paths.items():
        is_continued = predecessor is not None and _is_continued(name, path, predecessor)
        record = _get_record(name, predecessor) if predecessor and is_continued else None
        describe = partial(describe_output, name, outputs, universe, record=record)
        spec, earlier = describe(None if target is None else target - universe.generation), None
        if predecessor and is_continued:
            earlier = _find_earlier_samples(name, spec, predecessor)
            is_incomplete = earlier and (
                spec.convert_frames or _is_incomplete(path, earlier.record)
            )
            if was_finished and has_contents(path) and not is_incomplete:
                continue
            if not earlier:
                _keep_earlier_file(name, path, predecessor, universe.generation)
            elif target is not None:
                spec = describe(target - earlier.record.first_generation)
        copy_path = None
        if spec.convert_frames and checkpoint and not was_finished:
            copy_path = get_frames_path(checkpoint, name)
        samplers[name] = Sampler(spec, universe, copy_path, earlier, exit_stack)
    return samplers


def _keep_earlier_file(name: str, path: Path, predecessor: Predecessor, generation: int) -> None:
    _log.warning(
        "%s starts at generation %d: %s has no matching earlier samples",
        path,
        generation,
        predecessor.path,
    )
    if name == "video" and (record := _get_record(name, predecessor)):
        _recover_video(record, predecessor)
    if has_contents(path):
        rotate_file(path)


def _recover_video(record: SampleRecord, predecessor: Predecessor) -> None:
    """Write the video of a crashed run, whose packets those of this run will replace."""
    path = _resolve_recorded_path(record, predecessor)
    packets_path = get_frames_path(predecessor.path, "video")
    if path.parent.is_dir() and not path.exists() and record.prefix.is_in_file(packets_path):
        mux_video = partial(mux_packets, video_format=VideoFormat(*record.settings[0]))
        with open_frame_store(path, None, mux_video) as store:
            store.append_blocks(record.prefix.read_blocks(packets_path))


def _get_record(name: str, predecessor: Predecessor) -> SampleRecord | None:
    fields = (predecessor.notes.samples or {}).get(name)
    return fields and SampleRecord._make(map(fields.get, SampleRecord._fields))


def _resolve_recorded_path(record: SampleRecord, predecessor: Predecessor) -> Path:
    return predecessor.path.resolve().parent / record.path


def _is_continued(name: str, path: Path, predecessor: Predecessor) -> bool:
    """A new run from a checkpoint continues only the outputs that it would otherwise replace."""
    if predecessor.is_same_run:
        return True
    if record := _get_record(name, predecessor):
        return is_same_entry(path, _resolve_recorded_path(record, predecessor))
    # If the checkpoint predates sample records, any existing file may hold its samples.
    return predecessor.notes.samples is None and has_contents(path)


def _is_incomplete(path: Path, record: SampleRecord) -> bool:
    """Return whether a crash may have preceded the last write. A chart is always redrawn."""
    return not (record.byte_count and path.is_file() and path.stat().st_size > record.byte_count)


def _find_earlier_samples(
    name: str, spec: OutputSpec, predecessor: Predecessor
) -> _EarlierSamples | None:
    record = _get_record(name, predecessor)
    if record and record.settings == spec.settings:
        paths = [spec.path, _resolve_recorded_path(record, predecessor)]
        for path in [get_frames_path(predecessor.path, name)] if spec.convert_frames else paths:
            if record.prefix.is_in_file(path):
                return _EarlierSamples(record, path)
    return None
