import io
import json
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from gpulife.errors import FileError
from gpulife.imaging import charts
from gpulife.imaging.charts import create_population_writer, get_population_format


def create_sample(generation, population):
    return SimpleNamespace(generation=generation, population=population)


def test_csv_rows_are_streamed():
    with create_population_writer(stream := io.BytesIO(), "a.CSV") as table:
        table.add_sample(create_sample(0, 5))
        table.add_sample(create_sample(10**20, 2**40))
        assert stream.getvalue().split() == [
            b"generation,population",
            b"0,5",
            b"100000000000000000000,1099511627776",
        ]


def test_downsampled_chart_preserves_endpoints_and_extremes():
    populations = np.random.default_rng(0).integers(100, 200, 100_001)
    populations[[33_333, 77_777]] = 999, 1
    with create_population_writer(stream := io.BytesIO(), "a.png") as chart:
        for generation, population in enumerate(populations.tolist()):
            chart.add_sample(create_sample(generation, population))
    points = chart.get_points()
    assert charts.MAX_BUCKET_COUNT <= len(points) <= 2 * charts.MAX_BUCKET_COUNT + 2
    assert {(0, populations[0]), (33_333, 999), (77_777, 1), (100_000, populations[-1])} <= set(
        points
    )
    assert Image.open(stream).format == "PNG"


@pytest.mark.parametrize("name", ["a.png", "a.pdf"])
def test_downsampled_chart_continues_from_state(name):
    populations = np.random.default_rng(0).integers(10**12, size=30_000).tolist()
    samples = [create_sample(10**15 + index, value) for index, value in enumerate(populations)]
    with create_population_writer(expected := io.BytesIO(), name) as chart:
        for index, sample in enumerate(samples):
            if index == 16_383:
                state = json.dumps(chart.get_state())
            chart.add_sample(sample)
    assert len(state) < 300_000
    with create_population_writer(actual := io.BytesIO(), name, json.loads(state)) as chart:
        for sample in samples[16_383:]:
            chart.add_sample(sample)
    assert actual.getvalue() == expected.getvalue()


def test_chart_accepts_single_sample_with_zero_population():
    with create_population_writer(stream := io.BytesIO(), "a.svg") as chart:
        chart.add_sample(create_sample(0, 0))
    assert b"Population" in stream.getvalue()


@pytest.mark.parametrize(
    ("start", "length", "label"),
    [
        (0, 999_999_999, "Generation"),
        (0, 10**12, "Generation"),
        (0, 10**100, "Generation"),
        (10**20, 100, "Generations after 100,000,000,000,000,000,000"),
        (10**400, 100, "Generations after the first sample"),
    ],
    ids=["plain", "long", "longest", "late", "beyond-floats"],
)
def test_generation_labels_are_distinct_and_do_not_overlap(monkeypatch, start, length, label):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    with create_population_writer(io.BytesIO(), "a.png") as chart:
        chart.add_sample(create_sample(start, 5))
        chart.add_sample(create_sample(start + length, 10**30))
    figures[0].draw_without_rendering()
    [axes] = figures[0].axes
    ticks = axes.get_xticklabels()
    assert axes.get_xlabel() == label
    assert len({tick.get_text() for tick in ticks}) == len(ticks) > 2
    extents = [tick.get_window_extent() for tick in ticks]
    assert all(left.x1 < right.x0 for left, right in pairwise(extents))


def test_unavailable_format_is_rejected_before_first_sample(monkeypatch):
    with pytest.raises(FileError, match=r"use \.csv"):
        get_population_format("a.xlsx")
    monkeypatch.setattr(charts, "find_spec", lambda name: None)
    with pytest.raises(FileError, match=r"gpulife\[plot\]"):
        create_population_writer(io.BytesIO(), "a.png")
    assert get_population_format("a.csv") == "csv"
