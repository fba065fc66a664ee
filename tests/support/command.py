"""Running the gpulife command: in-process for speed, or as a subprocess for signals and pipes."""

import contextlib
import io
import json
import os
import sys
import time
from typing import NamedTuple

from gpulife.cli import main

GPULIFE_COMMAND = [sys.executable, "-m", "gpulife"]
HEADLESS_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name not in ("DISPLAY", "WAYLAND_DISPLAY")
}


class CommandResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str


def invoke_cli(*arguments):
    """Run the command in this process, and return its exit status and output."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            return CommandResult(system_exit.code, stdout.getvalue(), stderr.getvalue())
    raise AssertionError("the command did not exit")


def run_and_get_summary(*arguments):
    """Assert that `gpulife run --json` succeeds, and return its summary."""
    result = invoke_cli("run", "--json", *arguments)
    assert result.exit_status == 0, result.stderr
    return json.loads(result.stdout)


def wait_until(condition, process, timeout_seconds=120):
    """Poll `condition` until it is true. Fail if `process` exits first."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert process.poll() is None, f"the process exited early with status {process.returncode}"
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.01)
