import json
import signal
from pathlib import Path

import pytest

from gpulife import Universe, load, pattern_named, save
from gpulife.runner import stability
from tests.support.command import invoke_cli, run_and_get_summary

RESULT_KEYS = "period", "stable_since", "generation", "digest"
SOUP = "--soup", 0.4, "--seed", 3, "--size", 48
CHECKPOINT = "--until-stable", "--checkpoint", "a.gpulife"


def get_result(*arguments):
    summary = run_and_get_summary(*arguments)
    return tuple(summary[key] for key in RESULT_KEYS)


@pytest.fixture
def long_period_file():
    """A file with period 1228 from generation 1."""
    universe = Universe(307, 307)
    universe.stamp(pattern_named("glider"), 5, 5)
    universe.toggle(40, 20)
    save(universe, "glider.rle")
    return "glider.rle"


@pytest.mark.parametrize(("name", "generation_count"), [("acorn", 10**12), ("glider", 2**61)])
def test_escaping_glider_does_not_prevent_long_steps(name, generation_count):
    expected = run_and_get_summary(name, "-g", generation_count)
    summary = run_and_get_summary(name, "-g", generation_count, "--until-stable")
    assert (summary["period"], summary["stable_since"]) == (None, None)
    assert (summary["generation"], summary["digest"]) == (generation_count, expected["digest"])


@pytest.mark.parametrize("engine", ["auto", "cpu"])
@pytest.mark.parametrize(
    ("name", "generation_count", "period", "stable_since"),
    [("pulsar", 3, 3, 0), ("pulsar", 10**12, 3, 0), ("diehard", 131, 1, 130)],
)
def test_plane_stops_at_first_repeat(engine, name, generation_count, period, stable_since):
    summary = run_and_get_summary(
        name, "-g", generation_count, "--until-stable", "--engine", engine
    )
    assert (summary["period"], summary["stable_since"]) == (period, stable_since)
    assert summary["generation"] == stable_since + period


@pytest.mark.parametrize("max_sample_count", [1, 2048])
@pytest.mark.parametrize("source", ["soup", "diehard", "file"])
def test_resumed_run_has_same_result(source, max_sample_count, long_period_file, monkeypatch):
    monkeypatch.setattr(stability, "MAX_STORED_SAMPLES", max_sample_count)
    arguments = {"soup": SOUP, "diehard": ["diehard"], "file": [long_period_file]}[source]
    expected = get_result(*arguments, "-g", 10**6, "--until-stable")
    first_repeat = expected[2]
    for count in first_repeat // 3, first_repeat // 2:
        assert get_result(*arguments, "-g", count, *CHECKPOINT)[:3] == (None, None, count)
        assert Path("a.gpulife.origin").exists() == (source != "soup")
    assert get_result(*arguments, "-g", first_repeat - 1, *CHECKPOINT)[0] is None
    for _ in range(2):
        assert get_result(*arguments, "-g", 10**6, *CHECKPOINT) == expected
    assert load("a.gpulife").digest() == expected[3]
    assert not Path("a.gpulife.origin").exists()


def test_checkpoint_as_source_continues_search(long_period_file):
    run_and_get_summary(long_period_file, "-g", 500, *CHECKPOINT)
    assert get_result("a.gpulife", "-g", 5000, *CHECKPOINT)[:3] == (1228, 1, 1229)


def test_missing_origin_is_an_error(long_period_file):
    run_and_get_summary(long_period_file, "-g", 500, *CHECKPOINT)
    Path("a.gpulife.origin").unlink()
    result = invoke_cli("run", long_period_file, "-g", 5000, *CHECKPOINT)
    assert result.exit_status and "a.gpulife.origin is" in result.stderr
    assert load("a.gpulife").generation == 500


@pytest.mark.parametrize("outputs", [(), ("--csv", "a.csv")])
def test_signal_during_search_saves_resumable_checkpoint(outputs, long_period_file, monkeypatch):
    arguments = long_period_file, "-g", 10**6, *CHECKPOINT, *outputs
    with monkeypatch.context() as patch:
        reduce_period = stability.CycleSearch._reduce_period
        patch.setattr(
            stability.CycleSearch,
            "_reduce_period",
            lambda *arguments: signal.raise_signal(signal.SIGINT) or reduce_period(*arguments),
        )
        assert invoke_cli("run", *arguments).exit_status == 128 + signal.SIGINT
    assert get_result(*arguments)[:3] == (1228, 1, 1229)


@pytest.mark.parametrize("lookahead_seconds", [0, 30])
def test_outputs_end_at_first_repeat(lookahead_seconds, monkeypatch):
    monkeypatch.setattr(stability, "_LOOKAHEAD_SECONDS", lookahead_seconds)
    expected = get_result(*SOUP, "-g", 10**6, "--until-stable")
    outputs = "--csv", "a.csv", "--every", 1, "--log", "a.log"
    assert get_result(*SOUP, "-g", 10**6, "--until-stable", *outputs) == expected
    rows = Path("a.csv").read_text().split()[1:]
    assert [int(row.partition(",")[0]) for row in rows] == list(range(expected[2] + 1))
    assert json.loads(invoke_cli("replay", "a.log", "--json").stdout)["digest"] == expected[3]


@pytest.mark.parametrize("lookahead_seconds", [0, 30])
@pytest.mark.parametrize("limit", [200, 10**6])
def test_population_outputs_equal_those_of_plain_run(limit, lookahead_seconds, monkeypatch):
    monkeypatch.setattr(stability, "_LOOKAHEAD_SECONDS", lookahead_seconds)
    for count in 100, limit:
        result = get_result(*SOUP, "-g", count, *CHECKPOINT, "--csv", "a.csv", "--every", 7)
    run_and_get_summary(*SOUP, "-g", result[2], "--csv", "b.csv", "--every", 7)
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_population_outputs_do_not_step_run_twice(monkeypatch):
    step, generation_counts = Universe.step, []

    def count_step(universe, *arguments):
        start = universe.generation
        step(universe, *arguments)
        generation_counts.append(universe.generation - start)

    monkeypatch.setattr(Universe, "step", count_step)
    outputs = "--csv", "a.csv", "--log", "a.log"
    result = get_result("glider", "--size", "307x311", "-g", 5000, "--until-stable", *outputs)
    assert result[:3] == (None, None, 5000)
    # The search may step one more interval, of at most a quarter of the run.
    assert 5000 <= sum(generation_counts) <= 6250


def test_pattern_that_never_repeats_on_infinite_plane_is_identified():
    result = invoke_cli("run", "glider", "--until-stable")
    assert "pattern    Glider: spaceship, period 4" in result.stdout
    summary = run_and_get_summary("glider", "--until-stable", "-g", 2)
    fields = [summary["identification"][name] for name in ("kind", "period", "dx", "dy")]
    assert (summary["generation"], summary["period"], fields) == (2, None, ["spaceship", 4, 1, 1])


@pytest.mark.parametrize(
    "arguments", [("blinker",), ("glider", "--size", 64), ("glider", "--rule", "B2/S/3")]
)
def test_identification_is_omitted_if_it_does_not_apply(arguments):
    assert "identification" not in run_and_get_summary(*arguments, "--until-stable", "-g", 4)
