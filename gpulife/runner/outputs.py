"""The output files of a run, and the checks that keep them from replacing other data."""

import errno
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from gpulife.errors import ArgumentError, FileError
from gpulife.files import check_writable, save_picture
from gpulife.geometry import Box
from gpulife.imaging.charts import get_population_format
from gpulife.imaging.palettes import DEFAULT_PALETTE, resolve_palette
from gpulife.imaging.pictures import get_picture_format
from gpulife.imaging.videos import VideoFormat
from gpulife.runner.sample_schedule import SampleInterval
from gpulife.runner.stored_files import detect_protected_file, has_contents, is_snapshot
from gpulife.system.file_identity import is_open_at, is_same_entry, is_same_file
from gpulife.system.file_lock import check_unlocked
from gpulife.universe import Universe


@dataclass(frozen=True)
class OutputConfig:
    log: Path | None = None
    picture: Path | None = None
    gif: Path | None = None
    region: Box | None = None
    theme: str | None = None
    csv: Path | None = None
    chart: Path | None = None
    sample_interval: SampleInterval | None = None
    """Generations between samples. If None, it is derived from the default sample counts."""
    columns: tuple[str, ...] | None = None
    """The columns of `csv` and the axes of `chart`, besides generation and population."""
    video: Path | None = None
    video_size: tuple[int, int] | None = None
    frame_rate: int | None = None
    zoom: bool = False

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, (self.log, self.picture)), *self.sample_paths.values()]

    @property
    def sample_paths(self) -> dict[str, Path]:
        """The paths of the outputs that sample the run, by option name."""
        paths = {"gif": self.gif, "video": self.video, "csv": self.csv, "chart": self.chart}
        return {name: path for name, path in paths.items() if path}

    def validate(self) -> None:
        if (self.region or self.theme) and not (self.picture or self.gif or self.video):
            raise ArgumentError("--region and --theme require --picture, --gif or --video")
        if self.sample_interval and not self.sample_paths:
            raise ArgumentError("--every requires --gif, --video, --csv or --chart")
        if self.columns and not (self.csv or self.chart):
            raise ArgumentError("--columns requires --csv or --chart")
        if (self.video_size or self.frame_rate or self.zoom) and not self.video:
            raise ArgumentError("--video-size, --fps and --zoom require --video")
        if self.video:
            VideoFormat.create(self.video, self.video_size, self.frame_rate)
        if self.theme:
            resolve_palette(self.theme)
        if self.picture:
            get_picture_format(self.picture)
        if self.gif and self.gif.suffix.lower() != ".gif":
            raise FileError(f"cannot write {self.gif}: the suffix for --gif must be .gif")
        if self.chart:
            get_population_format(self.chart)

    def check_log_overwrite(self, force: bool) -> None:
        if self.log and has_contents(self.log) and not force:
            raise FileError(f"{self.log} exists; pass --force to replace it")

    def save_picture(self, universe: Universe, crop_to_cells: bool) -> None:
        """Write `picture`, if set. With `crop_to_cells`, `region` defaults to the bounding box."""
        if self.picture:
            box = self.region or (universe.bounding_box() if crop_to_cells else None)
            save_picture(universe, self.picture, box, palette=self.theme or DEFAULT_PALETTE)


def check_output_paths(
    save_paths: Sequence[Path],
    outputs: OutputConfig,
    force: bool,
    checkpoint: Path | None = None,
    source_name: str | None = None,
) -> None:
    """Raise if an output is unwritable, locked or repeated, or is the source and not a save path.

    Without `force`, also raise if it holds a checkpoint or log. The contents of `checkpoint` and
    a log at `outputs.log` are not checked: the run may resume.
    """
    result_paths = [*save_paths, *outputs.paths]
    paths = [*filter(None, [checkpoint]), *result_paths]
    for first, second in combinations(paths, 2):
        if is_same_file(first, second):
            names = f"{first} is" if first == second else f"{first}, which is also {second}, is"
            raise ArgumentError(f"{names} the path of two outputs: one would replace the other")
    if source_name:
        _check_source_is_kept(source_name, outputs.paths, checkpoint)
    for path in paths:
        check_unlocked(path)
        try:
            check_writable(path)
        except FileError as error:
            # A full disk costs only the log, whose first write reports it.
            is_disk_full = getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            if not (is_disk_full and path == outputs.log):
                raise
    for path in result_paths:
        file_type = detect_protected_file(path)
        if file_type and not force and (file_type, path) != ("log", outputs.log):
            raise FileError(f"{path} is a run's {file_type}; pass --force to replace it")


def _check_source_is_kept(source_name: str, paths: Sequence[Path], checkpoint: Path | None) -> None:
    source = Path(source_name)
    if checkpoint and not (is_same_entry(source, checkpoint) and is_snapshot(source)):
        paths = [*paths, checkpoint]
    for path in filter(Path.is_file, paths):
        if is_open_at(sys.stdin, path) if source_name == "-" else is_same_file(source, path):
            raise ArgumentError(
                f"{path} is both SOURCE and an output; only -o may replace SOURCE, "
                "so use another path"
            )
