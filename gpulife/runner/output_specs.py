"""How each sampled output is written, and what a checkpoint records of it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gpulife.geometry import Box
from gpulife.imaging.animations import GifWriter
from gpulife.imaging.charts import (
    PopulationChart,
    PopulationTable,
    create_population_writer,
    get_population_format,
)
from gpulife.imaging.palettes import DEFAULT_PALETTE
from gpulife.imaging.themes import resolve_theme
from gpulife.imaging.videos import VideoEncoder, VideoFormat, mux_packets
from gpulife.runner.frame_store import FrameConverter
from gpulife.runner.growing_file import FilePrefix
from gpulife.runner.outputs import OutputConfig
from gpulife.runner.plane_animation import FrameEncoder, draw_animation
from gpulife.runner.sample_schedule import SampleInterval, SampleSchedule
from gpulife.universe import Universe

DEFAULT_FRAME_COUNT = 200
DEFAULT_VIDEO_SECONDS = 20
DEFAULT_POPULATION_SAMPLE_COUNT = 2000

_INHERITED_OPTIONS = {
    "video": ("video_size", "frame_rate", "theme", "region"),
    "csv": ("columns",),
    "chart": ("columns",),
}
"""The fields of `OutputConfig` that a resumed run takes from the checkpoint if they are unset."""

SampleWriter = GifWriter | FrameEncoder | VideoEncoder | PopulationTable | PopulationChart


class SampleRecord(NamedTuple):
    """An output's progress at a checkpoint. The field names are part of the file format."""

    path: str
    """Relative to the checkpoint's directory."""
    settings: list[Any]
    byte_count: int
    sha256: str
    writer_state: Any
    interval: SampleInterval | None
    """The value of --every."""
    first_generation: int
    last_generation: int
    options: dict[str, Any] | None = None
    """The values of `_INHERITED_OPTIONS`. None in earlier versions."""

    @property
    def prefix(self) -> FilePrefix:
        return FilePrefix(self.byte_count, self.sha256)


class OutputSpec(NamedTuple):
    path: Path
    schedule: SampleSchedule
    options: dict[str, Any]
    create_writer: Callable[..., SampleWriter]
    settings: list[Any]
    """The JSON values that must be equal for one file to continue another."""
    convert_frames: FrameConverter | None = None
    """Set if the samples go to a frame store, from which `path` is written at the end."""


def describe_output(
    name: str,
    outputs: OutputConfig,
    universe: Universe,
    final_age: int | None,
    record: SampleRecord | None,
) -> OutputSpec:
    """Describe the output `name`. `record` supplies the options that `outputs` leaves unset."""
    recorded_options = (record and record.options) or {}
    options = {
        option: getattr(outputs, option) or recorded_options.get(option)
        for option in _INHERITED_OPTIONS.get(name, ())
    }
    path = outputs.sample_paths[name]
    interval = outputs.sample_interval or (record.interval if record else None)
    rounds_interval = not universe.surface or universe.engine == "hashlife"
    create_schedule = partial(
        SampleSchedule, interval, final_age=final_age, rounds_interval=rounds_interval
    )
    if name == "video":
        video_format = VideoFormat.create(path, options["video_size"], options["frame_rate"])
        schedule = create_schedule(DEFAULT_VIDEO_SECONDS * video_format.frame_rate)
        zoom_frame_count = schedule.count_intervals() if outputs.zoom else 0
        description = _describe_video(video_format, zoom_frame_count, options, universe)
        return OutputSpec(path, schedule, options, *description)
    if name == "gif":
        schedule = create_schedule(DEFAULT_FRAME_COUNT)
        return OutputSpec(path, schedule, options, *_describe_gif(outputs, universe))
    description = _describe_population(name, path, options["columns"], interval == "log", universe)
    return OutputSpec(path, create_schedule(DEFAULT_POPULATION_SAMPLE_COUNT), options, *description)


_Description = tuple[Callable[..., SampleWriter], list[Any], FrameConverter | None]
"""The last three fields of `OutputSpec`."""


def _describe_video(
    video_format: VideoFormat, zoom_frame_count: int, options: dict[str, Any], universe: Universe
) -> _Description:
    box = options["region"] and Box(*options["region"])
    if universe.surface and not box:
        box = universe.get_default_box()
    create_encoder = partial(
        VideoEncoder,
        video_format=video_format,
        box=box,
        theme=resolve_theme(options["theme"] or DEFAULT_PALETTE),
        zoom_frame_count=zoom_frame_count,
    )
    settings = [list(video_format), list(box or ())]
    return create_encoder, settings, partial(mux_packets, video_format=video_format)


def _describe_gif(outputs: OutputConfig, universe: Universe) -> _Description:
    palette = outputs.theme or DEFAULT_PALETTE
    settings = [universe.width, universe.height, *(outputs.region or ())]
    if universe.surface or outputs.region:
        return partial(GifWriter, box=outputs.region, palette=palette), settings, None
    return FrameEncoder, settings, partial(draw_animation, rule=universe.rule, palette=palette)


def _describe_population(
    name: str, path: Path, columns: Sequence[str] | None, is_logarithmic: bool, universe: Universe
) -> _Description:
    surface, cell_count = universe.surface, None
    if surface and "density" in (columns or ()):
        cell_count = surface.width * surface.height
    if name == "csv" or get_population_format(path) == "csv":
        settings = [True, "density"] if cell_count else [True]
        return partial(PopulationTable, cell_count=cell_count), settings, None
    create_chart = partial(
        create_population_writer, path=path, cell_count=cell_count, is_logarithmic=is_logarithmic
    )
    return create_chart, [False], None
