"""No output replaces the source, another output, or a file of a run in progress."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpulife import load
from gpulife.files import open_source
from gpulife.history import replay
from tests.support.command import GPULIFE_COMMAND, invoke_cli, run_and_get_summary


def read_files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def assert_rejected(message, *arguments):
    original_files = read_files()
    result = invoke_cli(*arguments, "--force")
    assert (result.exit_status, message in result.stderr) == (1, True), result.stderr
    assert read_files() == original_files


@pytest.mark.parametrize("create_link", [None, os.link, os.symlink])
@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("--picture", "a.png"),
        ("--gif", "a.gif"),
        ("--csv", "a.rle"),
        ("--chart", "a.png"),
        ("--log", "a.rle"),
        ("--checkpoint", "a.rle"),
    ],
)
def test_source_is_not_an_output(option, name, create_link):
    Path(name).write_text("3o!")
    output = f"link-{name}" if create_link else Path(name).absolute()
    if create_link:
        create_link(name, output)
    assert_rejected("both SOURCE and an output", "run", name, option, output)


def test_source_is_not_the_log_of_the_window():
    Path("a.rle").write_text("3o!")
    assert_rejected("both SOURCE and an output", "view", "a.rle", "--log", "a.rle")


def test_redirected_standard_input_is_not_an_output(monkeypatch):
    Path("a.rle").write_text("3o!")
    with Path("a.rle").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert_rejected("both SOURCE and an output", "run", "-", "--csv", "a.rle")


def test_output_option_may_replace_source():
    Path("a.rle").write_text("3o!")
    run_and_get_summary("a.rle", "-g", 3, "-o", "a.rle")
    assert load("a.rle").generation == 3


@pytest.mark.parametrize("command", ["run", "view"])
def test_linked_outputs_are_rejected(command):
    arguments = (command, "glider", "-o", "a.rle", "--log")
    Path("symbolic").symlink_to("a.rle")
    assert_rejected("two outputs", *arguments, "symbolic")
    Path("a.rle").touch()
    Path("hard").hardlink_to("a.rle")
    assert_rejected("two outputs", *arguments, "hard")


def test_names_that_differ_in_case_follow_the_file_system(monkeypatch):
    arguments = ("run", "glider", "-g", 1, "-o", "a.rle", "--csv", "A.rle")
    with monkeypatch.context() as patch:
        # A case-insensitive lookup, as on Windows and macOS.
        patch.setattr(Path, "exists", lambda p: os.access(p.with_name(p.name.lower()), os.F_OK))
        assert_rejected("two outputs", *arguments)
    Path("probe").touch()
    assert invoke_cli(*arguments).exit_status == int(Path("PROBE").exists())


def test_files_of_run_in_progress_are_rejected_even_with_force(run_with_hook):
    options = ("--checkpoint", "run.gpulife", "--log", "run.log", "--csv", "p.csv")
    Path("link").symlink_to("run.gpulife")

    def start_other_runs():
        for arguments in [
            ("run", "acorn", "-g", 50, *options),
            ("run", "toad", "--checkpoint", "link"),
            ("run", "toad", "-o", "run.gpulife"),
            ("run", "toad", "--log", "run.log"),
            ("run", "toad", "--csv", "p.csv"),
            ("view", "toad", "--log", "run.log"),
        ]:
            assert_rejected("is locked by a run", *arguments)

    assert run_with_hook(1, start_other_runs, "acorn", "-g", 50, *options).exit_status == 0
    assert replay("run.log").universe.digest() == load("run.gpulife").digest()
    assert {path.name for path in Path().iterdir()} == {"link", *options[1::2]}


def test_without_locks_checkpoint_of_other_run_is_not_replaced(run_with_hook, monkeypatch, caplog):
    def raise_no_locks(*_arguments, **_options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("filelock.lock_descriptor", raise_no_locks)
    run_and_get_summary("toad", "-g", 7, "--checkpoint", "other.gpulife")
    arguments = ("acorn", "-g", 50, "--checkpoint", "run.gpulife", "-o", "out.rle")
    result = run_with_hook(1, lambda: shutil.move("other.gpulife", "run.gpulife"), *arguments)
    assert result.exit_status == 1
    assert "cannot lock run.gpulife" in caplog.text
    assert "a different run has saved" in caplog.text
    assert (open_source("run.gpulife").generation, load("out.rle").generation) == (7, 50)
    assert {path.name for path in Path().iterdir()} == {"run.gpulife", "out.rle"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
@pytest.mark.parametrize(
    ("option", "path", "text"),
    [
        ("--csv", "/dev/stdout", "2,5\n"),
        ("--csv", "link", "2,5\n"),
        ("--log", "/dev/fd/1", '"end"'),
    ],
)
def test_output_to_redirected_descriptor_keeps_earlier_contents(option, path, text):
    Path("link").symlink_to("/dev/stdout")
    Path("results.txt").write_text("earlier\n")
    with Path("results.txt").open("a") as file:
        command = [*GPULIFE_COMMAND, "run", "glider", "-g", "2", option, path]
        subprocess.run(command, stdout=file, check=True)
    contents = Path("results.txt").read_text()
    assert contents.startswith("earlier\n")
    assert contents.index(text) < contents.index("infinite plane")
