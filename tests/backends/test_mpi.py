"""Tests with real MPI processes, all on the local machine."""

import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from gpulife.files import open_source
from tests.support.command import GPULIFE_COMMAND, run_and_get_summary, wait_until
from tests.support.tools import require_dependency

# Unlike plain mpiexec, this launcher listens on loopback only.
LAUNCHER = shutil.which(
    "mpiexec.gforker", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
)
require_dependency(LAUNCHER and find_spec("mpi4py"), "mpi4py and mpich are not installed")

ROOT = Path(__file__).parents[2]
SOUP_ARGUMENTS = ("--soup", 0.4, "--seed", 7, "--size", "333x217")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def build_command(rank_count, *arguments, program=(*GPULIFE_COMMAND, "run")):
    return [LAUNCHER, "-n", str(rank_count), *program, *map(str, arguments)]


def run_process(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def run_with_mpi(rank_count, *arguments):
    result = run_process(build_command(rank_count, "--mpi", "--json", *arguments))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("rank_count", "function_name"),
    [
        (2, "compare_backends"),
        (3, "compare_backends"),
        (2, "compare_partitioned_ranks"),
        (3, "compare_gpu_ranks"),
        (3, "compare_coexisting_universes"),
    ],
)
def test_mpi_backend_matches_dense_backend(rank_count, function_name):
    require_dependency(
        function_name != "compare_gpu_ranks" or find_spec("cupy"), "CuPy is not installed"
    )
    program = (sys.executable, "-m", "tests.backends.mpi_program")
    result = run_process(build_command(rank_count, function_name, program=program))
    assert (result.returncode, result.stdout) == (0, "all results match\n"), result.stderr


def test_files_saved_by_three_ranks_load_on_one_or_five():
    run_with_mpi(3, *SOUP_ARGUMENTS, "-g", 70, "-o", "three.gpulife", "-o", "three.rle")
    expected = run_and_get_summary(*SOUP_ARGUMENTS, "-g", 100)
    for summary in (
        run_and_get_summary("three.gpulife", "-g", 30),
        run_and_get_summary("three.rle", "-g", 30),
        run_with_mpi(5, "three.gpulife", "-g", 30),
    ):
        assert (summary["population"], summary["digest"]) == (
            expected["population"],
            expected["digest"],
        )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("glider",), "add --mpi"),
        (("--mpi", "glidr"), "glidr"),
        (("--mpi", "glider"), "--size"),
        (("--mpi", "--size", 10**8), "GB"),
    ],
)
def test_startup_error_is_printed_once(arguments, expected_message):
    result = run_process(build_command(2, *arguments))
    assert result.returncode
    [line] = result.stderr.splitlines()
    assert expected_message in line


def test_error_on_one_rank_terminates_job_with_valid_checkpoint():
    arguments = (
        "run",
        "--mpi",
        *SOUP_ARGUMENTS,
        "--checkpoint",
        "c.gpulife",
        "--checkpoint-every",
        0,
    )
    program = (sys.executable, "-m", "tests.backends.mpi_program")
    result = run_process(build_command(3, "run_with_read_failure", *arguments, program=program))
    assert result.returncode
    assert result.stderr == "gpulife: rank 1 failed with MemoryError: injected\n"
    assert open_source("c.gpulife").generation > 0
    assert (
        run_and_get_summary("c.gpulife")["digest"] == run_and_get_summary(*SOUP_ARGUMENTS)["digest"]
    )


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_signal_terminates_job_with_valid_checkpoint(signal_number):
    checkpoint = Path("c.gpulife")
    options = ("--checkpoint", checkpoint, "--checkpoint-every", 0)
    with subprocess.Popen(
        build_command(2, "--mpi", *SOUP_ARGUMENTS, "-g", 10**12, *options)
    ) as job:
        wait_until(lambda: checkpoint.exists() and open_source(checkpoint).generation, job)
        processes = psutil.Process(job.pid).children()
        for process in processes if signal_number == signal.SIGTERM else processes[1:]:
            process.send_signal(signal_number)
        job.wait(100)
    assert not psutil.wait_procs(processes, timeout=10)[1]
    generation = open_source(checkpoint).generation
    assert (
        run_and_get_summary(checkpoint, "-g", 0)["digest"]
        == run_and_get_summary(*SOUP_ARGUMENTS, "-g", generation)["digest"]
    )


def test_missing_mpi_library_on_one_rank_terminates_job():
    script = '[ "$PMI_RANK" = 1 ] && export MPI4PY_LIBMPI=absent.so; exec "$@"'
    program = ("sh", "-c", script, "sh", *GPULIFE_COMMAND, "run")
    result = run_process(build_command(2, "--mpi", "glider", program=program))
    assert "rank 1: --mpi needs" in result.stderr
