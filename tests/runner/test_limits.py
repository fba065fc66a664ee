"""A run that exceeds a limit or is stopped keeps what it has."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from gpulife import Universe, load, save
from gpulife.errors import KernelError, SizeError
from gpulife.history import replay
from tests.support.command import GPULIFE_COMMAND, invoke_cli, run_and_get_summary, wait_until

OUTPUTS = "-o a.rle --checkpoint a.gpulife --log a.log --csv a.csv --gif a.gif --picture a.png"


def check_outputs(summary):
    universes = load("a.rle"), load("a.gpulife"), replay("a.log").universe
    states = {(universe.generation, universe.digest()) for universe in universes}
    assert states == {(summary["generation"], summary["digest"])}
    assert Path("a.csv").read_text().endswith("{generation},{population}\n".format_map(summary))
    assert Path("a.gif").exists()
    assert Path("a.png").exists()


def test_coordinate_limit_ends_run_with_every_output(caplog):
    result = invoke_cli("run", "glider", "-g", "1e30", "--json", *OUTPUTS.split())
    summary = json.loads(result.stdout)
    assert (result.exit_status, summary["population"]) == (1, 5)
    assert 2**64 - 16 < summary["generation"] < 2**64
    assert f"stopped at generation {summary['generation']}: the pattern has reached" in caplog.text
    check_outputs(summary)


@pytest.mark.parametrize("error_class", [SizeError, KernelError])
def test_run_resumes_after_memory_limit(error_class, run_with_hook, caplog):
    def raise_memory_limit():
        raise error_class("the buffers do not fit in memory")

    command = ("acorn", "-g", 5206, "--json", *OUTPUTS.split())
    result = run_with_hook(100, raise_memory_limit, *command)
    assert result.exit_status == 1
    assert "do not fit in memory" in caplog.text
    check_outputs(json.loads(result.stdout))
    assert run_and_get_summary(*command)["population"] == 633


@pytest.mark.parametrize(
    ("options", "snapshot_name"),
    [
        ((), "gun.2.gpulife"),
        (("-o", "end.gpulife"), "end.gpulife"),
        (("--checkpoint", "end.gpulife"), "end.gpulife"),
    ],
)
def test_finished_run_survives_output_that_is_too_large(options, snapshot_name, caplog):
    Path("gun.1.gpulife").write_text("earlier")
    result = invoke_cli("run", "gosper-gun", "-g", "1e18", "-o", "gun.rle", "--json", *options)
    assert result.exit_status == 1
    assert "cannot write gun.rle" in caplog.text
    assert {path.name for path in Path().iterdir()} == {"gun.1.gpulife", snapshot_name}
    assert Path("gun.1.gpulife").read_text() == "earlier"
    assert load(snapshot_name).digest() == json.loads(result.stdout)["digest"]


def test_finished_run_survives_removal_of_output_directory(run_with_hook, caplog):
    Path("results").mkdir()
    result = run_with_hook(1, Path("results").rmdir, "acorn", "-g", 99, "-o", "results/a.rle")
    assert (result.exit_status, load("a.1.gpulife").generation) == (1, 99)
    assert "Saved generation 99 to a.1.gpulife" in caplog.text


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_hashlife_run_that_would_never_end(signal_number):
    universe = Universe(rule="B2/S")
    universe.fill((0, 0, 64, 64), 0.3, 1)
    save(universe, "start.rle")
    arguments = "run start.rle -g 1e15 --engine hashlife --json --log a.log -o a.gpulife"
    with subprocess.Popen(
        [*GPULIFE_COMMAND, *arguments.split()], stdout=subprocess.PIPE
    ) as process:
        log = Path("a.log")
        wait_until(lambda: log.exists() and b'"step"' in log.read_bytes(), process)
        process.send_signal(signal_number)
        summary = json.load(process.stdout)
    assert process.returncode == 128 + signal_number
    assert load("a.gpulife").digest() == summary["digest"]
