"""Writers for population against generation: a CSV table or a chart."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, Self

from gpulife.errors import FileError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMN_NAMES = ("generation", "population", "density")
_CHART_FORMATS = ("png", "svg", "pdf")
MAX_BUCKET_COUNT = 4096
_MAX_PLAIN_TICK = 10**9
"""Longer tick labels would overlap."""
_MAX_LABELLED_ORIGIN = 10**40


class PopulationSource(Protocol):
    """The part of `Universe` that a population writer reads."""

    @property
    def generation(self) -> int: ...

    @property
    def population(self) -> int: ...


def get_population_format(path: str | os.PathLike[str]) -> str:
    """Return the format named by the suffix of `path`. Raise FileError if it is unavailable."""
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format != "csv" and file_format not in _CHART_FORMATS:
        suffixes = ", ".join(f".{name}" for name in _CHART_FORMATS)
        raise FileError(f"cannot write {path}: use .csv for a table, or {suffixes} for a chart")
    if file_format != "csv" and not find_spec("matplotlib"):
        raise FileError(
            f"cannot write {path}: a chart needs matplotlib, which the extra gpulife[plot] "
            "installs; a .csv table does not"
        )
    return file_format


def create_population_writer(
    stream: BinaryIO,
    path: str | os.PathLike[str],
    state: Any = None,
    cell_count: int | None = None,
    is_logarithmic: bool = False,
) -> "PopulationTable | PopulationChart":
    """Return a context manager that writes to `stream` in the format of the suffix of `path`.

    With a JSON-serializable `state` from an earlier writer's `get_state`, it continues that writer.
    """
    file_format = get_population_format(path)
    if file_format == "csv":
        return PopulationTable(stream, state, cell_count)
    return PopulationChart(stream, file_format, state, cell_count, is_logarithmic)


class PopulationTable:
    """Writes one CSV row per sample. With the universe's `cell_count`, it adds the density."""

    def __init__(self, stream: BinaryIO, state: Any = None, cell_count: int | None = None) -> None:
        self._stream, self._cell_count = stream, cell_count
        if not state:
            stream.write(b"generation,population" + b",density" * bool(cell_count) + b"\n")

    def get_state(self) -> Any:
        return {"has_header": True}

    def add_sample(self, universe: PopulationSource) -> None:
        population = universe.population
        density = f",{population / self._cell_count}" if self._cell_count else ""
        self._stream.write(f"{universe.generation},{population}{density}\n".encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stream.flush()


@dataclass
class _Bucket:
    """The extremes of a range of consecutive samples, each as (population, generation)."""

    minimum: tuple[int, int]
    maximum: tuple[int, int]

    def merge_bucket(self, other: "_Bucket") -> Self:
        self.minimum = min(self.minimum, other.minimum)
        self.maximum = max(self.maximum, other.maximum)
        return self


class PopulationChart:
    """Draws the chart on exit. Min-max downsampling bounds the memory and preserves the peaks.

    With the universe's `cell_count`, a second axis shows the density.
    """

    def __init__(
        self,
        stream: BinaryIO,
        file_format: str,
        state: Any = None,
        cell_count: int | None = None,
        is_logarithmic: bool = False,
    ) -> None:
        self._cell_count, self._is_logarithmic = cell_count, is_logarithmic
        self._stream, self._file_format = stream, file_format
        self._buckets: list[_Bucket] = []
        self._endpoints: list[tuple[int, int]] = []
        self._sample_count = 0
        self._samples_per_bucket = 1
        if state:
            self._sample_count, self._samples_per_bucket, endpoints, extremes = state
            self._endpoints = [tuple(sample) for sample in endpoints]
            start = self._endpoints[0][1]
            samples = [(population, start + age) for population, age in extremes]
            self._buckets = list(map(_Bucket, samples[::2], samples[1::2]))

    def get_state(self) -> Any:
        """Return the state after at least one sample. Relative generations bound its size."""
        start = self._endpoints[0][1]
        extremes = [
            (population, generation - start) for population, generation in self._list_extremes()
        ]
        return self._sample_count, self._samples_per_bucket, list(self._endpoints), extremes

    def _list_extremes(self) -> list[tuple[int, int]]:
        return [sample for bucket in self._buckets for sample in (bucket.minimum, bucket.maximum)]

    def add_sample(self, universe: PopulationSource) -> None:
        sample = universe.population, universe.generation
        self._endpoints[1:] = [sample]
        if self._sample_count == MAX_BUCKET_COUNT * self._samples_per_bucket:
            pairs = zip(self._buckets[::2], self._buckets[1::2], strict=True)
            self._buckets = [first.merge_bucket(second) for first, second in pairs]
            self._samples_per_bucket *= 2
        if self._sample_count % self._samples_per_bucket:
            self._buckets[-1].merge_bucket(_Bucket(sample, sample))
        else:
            self._buckets.append(_Bucket(sample, sample))
        self._sample_count += 1

    def get_points(self) -> list[tuple[int, int]]:
        """Return the (generation, population) points to plot, sorted by generation."""
        return sorted({sample[::-1] for sample in (*self._endpoints, *self._list_extremes())})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_exception: object) -> None:
        if not error_type:
            self._draw_chart()

    def _draw_chart(self) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        points = self.get_points()
        # Floats cannot distinguish, or even represent, the generations of a run that starts late.
        origin, generation_label = 0, "Generation"
        if points and points[0][0] >= (1 if self._is_logarithmic else _MAX_PLAIN_TICK):
            origin = points[0][0]
            origin_name = f"{origin:,}" if origin < _MAX_LABELLED_ORIGIN else "the first sample"
            generation_label = f"Generations after {origin_name}"
        figure = Figure(figsize=(8, 4.5), dpi=150, layout="constrained")
        axes = figure.subplots()
        axes.plot(
            [float(generation - origin) for generation, _ in points],
            [float(population) for _, population in points],
            linewidth=1.2,
            marker="." if len(points) < 50 else "",
        )
        axes.set(xlabel=generation_label, ylabel="Population")
        set_scales = _set_logarithmic_scales if self._is_logarithmic else _set_linear_scales
        set_scales(axes, [float(population) for _, population in points])
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if self._cell_count:
            cell_count = float(self._cell_count)
            conversions = (lambda count: count / cell_count), (lambda share: share * cell_count)
            axes.secondary_yaxis("right", conversions).set_ylabel("Density")
        # Without timestamps and random identifiers, equal samples give identical files.
        metadata = {"CreationDate" if self._file_format == "pdf" else "Date": None}
        with rc_context({"svg.hashsalt": "gpulife"}):
            figure.savefig(self._stream, format=self._file_format, metadata=metadata)


def _set_linear_scales(axes: "Axes", populations: list[float]) -> None:
    from matplotlib.ticker import MaxNLocator, ScalarFormatter

    axes.set_ylim(0, 1.05 * max([1, *populations]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        if axis.get_data_interval()[1] < _MAX_PLAIN_TICK:
            axis.set_major_formatter("{x:,.0f}")
        else:
            axis.set_major_formatter(ScalarFormatter(useMathText=True))


def _set_logarithmic_scales(axes: "Axes", populations: list[float]) -> None:
    # The scale "symlog" is linear below 1, so it can show 0.
    symlog_options: dict[str, Any] = {"linthresh": 1, "linscale": 0.3, "subs": range(2, 10)}
    axes.set_xscale("symlog", **symlog_options)
    axes.set_xlim(0, 1.2 * max(1, axes.xaxis.get_data_interval()[1]))
    if all(populations):
        axes.set_yscale("log")
    else:
        axes.set_yscale("symlog", **symlog_options)
        axes.set_ylim(0, 1.5 * max(1, *populations))
