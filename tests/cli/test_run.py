import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from numba.core import event
from PIL import Image

from gpulife import Universe, load
from tests.support.command import (
    GPULIFE_COMMAND,
    HEADLESS_ENVIRONMENT,
    invoke_cli,
    run_and_get_summary,
)

SOUP_OPTIONS = ("--soup", 0.5, "--seed", 1, "--size", "300x200")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evolve_soup(generation_count, size=(300, 200), rule="B3/S23"):
    universe = Universe(*size, rule, engine="cpu")
    universe.randomize(0.5, seed=1)
    universe.step(generation_count)
    return universe


def test_json_summary_matches_library_result():
    summary, expected = (
        run_and_get_summary(*SOUP_OPTIONS, "-g", 50, "--engine", "reference"),
        evolve_soup(50),
    )
    assert summary.pop("seconds") > 0
    assert summary == {
        "width": 300,
        "height": 200,
        "rule": "B3/S23",
        "engine": "reference",
        "generation": 50,
        "population": expected.population,
        "digest": expected.digest(),
        "seed": 1,
    }


def test_source_with_no_size_runs_on_infinite_plane():
    run_and_get_summary("acorn", "-g", 100, "-o", "a.rle")
    summary = run_and_get_summary("a.rle", "-g", 5106)
    assert [summary[key] for key in ("width", "height", "population")] == [None, None, 633]
    assert "infinite plane, B3/S23" in invoke_cli("run", "a.rle").stdout


@pytest.mark.parametrize(
    ("arguments", "population"),
    [
        ("glider -g 1e6", 5),
        ("glider -g 1e18 --size 2^50", 5),
        ("glider -g 1e9 --size 64 --engine hashlife", 5),
        ("pulsar -g 1e9 --size 64", 56),
        ("pulsar -g 1e9 --size 64 --csv p.csv", 56),
        ("gosper-gun -g 3e18", 36 + 5 * 10**17),
    ],
)
def test_long_run_has_exact_population(arguments, population):
    assert run_and_get_summary(*arguments.split())["population"] == population


def test_seconds_exclude_kernels_compiled_during_a_step(monkeypatch):
    clock, step = [0.0], Universe.step

    def compile_and_step(universe, *arguments):
        with event.trigger_event("numba:compiler_lock"):
            clock[0] += 100
        clock[0] += 3
        step(universe, arguments[0])

    monkeypatch.setattr(Universe, "step", compile_and_step)
    monkeypatch.setattr(event, "timer", lambda: clock[0])
    monkeypatch.setattr("gpulife.runner.loop.time", SimpleNamespace(perf_counter=lambda: clock[0]))
    assert run_and_get_summary("glider")["seconds"] == 3


def test_random_seed_is_reported():
    result = invoke_cli("run", "--soup", 0.3, "--size", 50, "--json")
    seed = json.loads(result.stdout)["seed"]
    assert f"seed {seed}" in result.stderr
    assert (
        run_and_get_summary("--soup", 0.3, "--size", 50, "--seed", seed)["digest"] in result.stdout
    )


def test_run_continues_from_saved_output():
    run_and_get_summary(*SOUP_OPTIONS, "-g", 30, "-o", "a.rle", "-o", "a.gpulife")
    for name in ("a.rle", "a.gpulife"):
        summary = run_and_get_summary(name, "-g", 20)
        assert (summary["generation"], summary["digest"]) == (50, evolve_soup(50).digest())


def test_file_overrides_builtin_pattern_and_options_override_file(tmp_path):
    (tmp_path / "glider").write_text("x = 2, y = 1, rule = B3/S23:T9,9\n2o!")
    assert run_and_get_summary("glider", "-g", 0)["population"] == 2
    summary = run_and_get_summary("glider", "-g", 1, "--rule", "B2/S", "--size", "20x10")
    assert [summary[key] for key in ("width", "rule", "population")] == [20, "B2/S", 4]


def test_source_is_read_from_standard_input():
    command = [*GPULIFE_COMMAND, "run", "-", "-g", "1", "--json"]
    result = subprocess.run(command, input=b"3o!", capture_output=True, check=True)
    assert (json.loads(result.stdout)["population"], result.stderr) == (3, b"")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run glidr", "did you mean glider"),
        ("run missing.rle", "cannot read missing.rle"),
        ("run glider --rule B9", "B9"),
        ("run glider --soup 0.5", "not both"),
        ("run glider --seed 1", "--seed"),
        ("run --soup 2", "density"),
        ("run --size 0", "at least 1x1"),
        ("run --size big", "size must be"),
        ("run --size 100000000", "enough for"),
        ("run glider --size 100 --engine hashlife", "powers of two"),
        ("run glider --rule B0/S2/3", "--size"),
        ("run glider -g -1", "-g"),
        ("run gosper-gun --size 20", "36x9"),
        ("run glider --engine opencl", "unknown engine"),
        ("run --size 100000000 -o nowhere/out.rle", "no directory"),
        ("run --size 100000000 -o out.txt", ".txt"),
        ("run --size 100000000 --rule B2/S -o out.cells", "lose the rule"),
        ("run glider -o a.png --picture a.png", "two outputs"),
        ("run glider --gif a.png", ".gif"),
        ("run glider -o a.rle --checkpoint a.rle", "two outputs"),
        ("run glider --every 5", "--every requires"),
        ("run glider --gif a.gif --region 1,2", "--region must be X,Y,WIDTH,HEIGHT"),
        ("run glider --size 64 --gif a.gif --region 0,0,9999,5", "does not fit"),
        ("run glider --gif a.gif --region 2^62,0,2,5", "x and y must be in"),
        ("run glider --picture a.png --theme plaid", "plaid"),
        ("run glider --chart a.doc", "a.doc"),
        ("run glider --checkpoint-every 5", "--checkpoint FILE"),
        ("run glider --mpi --gif a.gif", "--mpi"),
        ("view gosper-gun --size 20", "36x9"),
        ("view glider -o a.rle --log a.rle", "two outputs"),
        ("view glider --rule B2/S -o out.cells", "lose the rule"),
        ("view --size 100000000", "enough for"),
        ("glider --engine opencl", "unknown engine"),
        ("bench --size 100000000", "fits no engine's memory"),
    ],
)
def test_invalid_arguments_report_error_and_write_nothing(arguments, message, tmp_path):
    result = invoke_cli(*arguments.split())
    assert result.exit_status not in (0, None)
    assert message in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_shows_progress_and_sigint_saves_outputs():
    leader_fd, follower_fd = os.openpty()
    # Under Life, the soup would settle and the run would skip to its end.
    arguments = "run --soup 0.5 --seed 1 --size 2000 --rule B2/S -g 1000000000000 -o out.rle --json"
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*GPULIFE_COMMAND, *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=follower_fd,
        env=environment,
    ) as process:
        os.close(follower_fd)
        terminal_output = bytearray()
        while not re.search(rb"generation [1-9][\d,]* of", terminal_output):
            terminal_output += os.read(leader_fd, 9999)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while chunk := os.read(leader_fd, 9999):
                terminal_output += chunk
        summary = json.load(process.stdout)
    os.close(leader_fd)
    assert process.returncode == 130
    assert f"at generation {summary['generation']}".encode() in terminal_output
    saved = load("out.rle")
    assert saved.generation == summary["generation"]
    expected = evolve_soup(saved.generation, (2000, 2000), "B2/S")
    assert saved.digest() == summary["digest"] == expected.digest()


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms always have a display")
def test_without_display_default_command_runs_demo_and_view_fails():
    default = subprocess.run(
        GPULIFE_COMMAND, env=HEADLESS_ENVIRONMENT, capture_output=True, text=True, check=True
    )
    assert "generation 1000" in default.stdout
    [line] = default.stderr.splitlines()
    assert "without a window" in line
    view = subprocess.run(
        [*GPULIFE_COMMAND, "view"], env=HEADLESS_ENVIRONMENT, capture_output=True, text=True
    )
    assert view.returncode == 1
    assert "display" in view.stderr.lower()
    assert "Traceback" not in view.stderr


@pytest.mark.parametrize(
    ("arguments", "period", "stable_since", "generation"),
    [
        (("diehard", "--size", 64), 1, 130, 131),
        (("glider", "--size", "8x12"), 96, 0, 96),
        (("toad", "--size", 9), 2, 0, 2),
        (("glider", "--size", 51), None, None, 200),
        (("diehard",), 1, 130, 131),
        (("pulsar",), 3, 0, 3),
        (("glider",), None, None, 200),
        # The difference from the background never changes, but the background alternates.
        (("block", "--rule", "B012345678/S"), 2, 0, 2),
    ],
)
def test_until_stable_reports_first_cycle(arguments, period, stable_since, generation):
    summary = run_and_get_summary(*arguments, "-g", 200, "--until-stable")
    actual = summary["period"], summary["stable_since"], summary["generation"]
    assert actual == (period, stable_since, generation)


def test_image_and_population_outputs_use_region_and_sample_interval(tmp_path):
    output_options = "--gif a.gif --picture a.png --region -10,0,40,20 --chart c.png --csv p.csv"
    run_and_get_summary(*SOUP_OPTIONS, "-g", 25, "--every", 10, *output_options.split())
    expected_rows = [
        f"{generation},{evolve_soup(generation).population}" for generation in (0, 10, 20, 25)
    ]
    assert (tmp_path / "p.csv").read_text().split() == ["generation,population", *expected_rows]
    with Image.open("a.gif") as gif, Image.open("a.png") as picture, Image.open("c.png") as chart:
        assert (gif.n_frames, gif.width / gif.height, picture.width / picture.height) == (4, 2, 2)
        assert len(chart.getcolors(10**6)) > 2


def test_log_replays_and_requires_force_to_replace():
    summary = run_and_get_summary("acorn", "-g", 300, "--log", "run.log")
    assert (
        json.loads(invoke_cli("replay", "run.log", "--json").stdout)["digest"] == summary["digest"]
    )
    assert "--force" in invoke_cli("run", "glider", "--log", "run.log").stderr
    summary = run_and_get_summary("glider", "--log", "run.log", "--force")
    assert summary["digest"] in invoke_cli("replay", "run.log").stdout


def test_frame_interval_grows_when_run_length_is_unknown():
    run_and_get_summary("glider", "--size", 128, "-g", 10**9, "--until-stable", "--gif", "a.gif")
    with Image.open("a.gif") as gif:
        assert 100 < gif.n_frames < 256


def test_picture_of_infinite_plane_pattern_is_cropped_to_bounding_box():
    run_and_get_summary("lwss", "-g", 4000, "--picture", "a.png")
    with Image.open("a.png") as picture:
        assert picture.width / picture.height == 5 / 4


def test_no_mpi_runs_slurm_task_independently(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "1")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert run_and_get_summary("glider", "--no-mpi")["population"] == 5
