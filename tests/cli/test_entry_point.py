"""Ctrl-C during start-up, unusable standard streams, and the package's lazy names."""

import os
import subprocess
import sys

import pytest

import gpulife
from tests.support.command import GPULIFE_COMMAND

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs sh and /dev/full")
# A random seed is reported on standard error before the run starts.
RUN_ARGUMENTS = "run --soup 1 --size 8 -g 0 --engine reference -o a.rle --csv a.csv".split()  # noqa: SIM905

INTERRUPTED_PROGRAM = """
import runpy, signal, sys, weakref

def interrupt():
    signal.raise_signal(signal.SIGINT)

def interrupt_finalizer():
    weakref.finalize(set(), interrupt)

def interrupt_extension_module():
    try:
        interrupt()
    except KeyboardInterrupt:
        sys.excepthook(*sys.exc_info())
        raise ImportError("initialization failed") from None

class Finder:
    def find_spec(self, name, *_):
        if name == {module_name!r}:
            {function_name}()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
runpy.run_module("gpulife", run_name="__main__")
"""


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_in_shell(command, redirection):
    """Run `command`. In `redirection`, descriptor 0 is a pipe that has no reader."""
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as broken_pipe:
        return subprocess.run(
            ["sh", "-c", f'exec "$@" {redirection}', "sh", *command],
            stdin=broken_pipe,
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": ""},
        )


@pytest.mark.parametrize(
    ("module_name", "function_name"),
    [
        ("numpy", "interrupt"),
        ("typer", "interrupt_finalizer"),
        ("numba", "interrupt_extension_module"),
    ],
)
def test_sigint_during_import_exits_silently(module_name, function_name, tmp_path):
    program = INTERRUPTED_PROGRAM.format(module_name=module_name, function_name=function_name)
    command = [sys.executable, "-c", program, "run", "glider", "--engine", "cpu", "-o", "a.rle"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")
    assert not list(tmp_path.iterdir())


@requires_linux
@pytest.mark.parametrize(
    ("redirection", "exit_status"),
    [("2>&0", 0), ("2>/dev/full", 0), ("<&- >&- 2>&-", 0), (">&0", 1), (">/dev/full", 1)],
)
def test_unusable_stream_loses_no_output(redirection, exit_status, tmp_path):
    result = run_in_shell([*GPULIFE_COMMAND, *RUN_ARGUMENTS], redirection)
    assert result.returncode == exit_status
    assert all(line.startswith(("seed", "gpulife: ")) for line in result.stderr.splitlines())
    assert gpulife.load_pattern("a.rle").population == 64
    assert (tmp_path / "a.csv").read_text().split() == ["generation,population", "0,64"]


@requires_linux
def test_output_file_does_not_reuse_closed_descriptor(tmp_path):
    program = """
import os
from gpulife import Universe, __main__
Universe.digest = lambda _: str(os.write(2, b"native warning"))
__main__.main()
"""
    result = run_in_shell([sys.executable, "-c", program, *RUN_ARGUMENTS, "--log", "a.log"], "2>&-")
    assert result.returncode == 0
    assert result.stdout.startswith("universe")
    assert not [path for path in tmp_path.iterdir() if "native warning" in path.read_text()]


@requires_linux
def test_closed_standard_input_is_reported_without_traceback():
    result = run_in_shell([*GPULIFE_COMMAND, "run", "-"], "<&-")
    assert result.returncode == 1
    assert result.stderr.startswith("gpulife: standard input")


def test_public_names_and_submodules_load_on_first_use():
    program = """
import sys, gpulife
assert "numpy" not in sys.modules
assert set(gpulife.__all__) <= set(dir(gpulife))
assert gpulife.rules.PRESETS and gpulife.errors.GpulifeError is gpulife.GpulifeError
assert not any(hasattr(gpulife, name) for name in ("missing", "__main__", "a.b"))
print(*(getattr(gpulife, name).__name__ for name in gpulife.__all__))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == gpulife.__all__
