"""The command on a platform where the window's libraries are not installed."""

import subprocess
import sys

PROGRAM = (
    "import sys; sys.modules |= dict.fromkeys(['glfw', 'imgui_bundle', 'moderngl']); "
    "from gpulife.cli import main; main()"
)


def run_without_libraries(*arguments):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def test_view_names_the_extra():
    result = run_without_libraries("glider")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "the extra `viewer`" in line


def test_run_succeeds():
    assert '"population": 5,' in run_without_libraries("run", "glider", "-g", "4", "--json").stdout
