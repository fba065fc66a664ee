import errno
import os
from pathlib import Path

import pytest

from gpulife import load
from gpulife.history import log, replay
from tests.support.command import invoke_cli, run_and_get_summary

OPTIONS = ("-g", 100, "--checkpoint", "run.gpulife", "--log", "run.log")


@pytest.mark.parametrize(
    "source",
    [("acorn",), ("--soup", 0.5, "--size", 40), ("--soup", 0.5, "--size", 40, "--seed", 1)],
)
def test_command_is_repeatable_after_crash_before_first_checkpoint(source, crash_run):
    crash_run(1, *source, *OPTIONS)
    assert not Path("run.gpulife").exists()
    crashed_log = Path("run.log").read_bytes()
    assert "--force" in invoke_cli("run", "--soup", 0.4, "--size", 40, *OPTIONS).stderr
    digest = run_and_get_summary(*source, *OPTIONS)["digest"]
    assert replay("run.log").universe.digest() == digest
    assert Path("run.1.log").read_bytes() == crashed_log


@pytest.mark.parametrize("byte_count", [0, 37, 60])
def test_command_is_repeatable_after_crash_before_start_record(byte_count, crash_run):
    crash_run(1, "acorn", *OPTIONS)
    os.truncate("run.log", byte_count)
    assert run_and_get_summary("acorn", *OPTIONS)["generation"] == 100


@pytest.mark.parametrize("record", [None, b"format", b"cells", b"start", b"step", b"end", b"close"])
def test_full_disk_under_log_does_not_skip_other_outputs(record, monkeypatch, caplog):
    """`record` is the write that fails. None is the creation of any file in the log's directory."""
    open_path, error = Path.open, OSError(errno.ENOSPC, "No space left on device")

    def open_on_full_disk(path, *arguments, **options):
        if path.parent.name != "full":
            return open_path(path, *arguments, **options)
        if record is None:
            raise error
        file = open_path(path, *arguments, **options)
        write, close = file.write, file.close

        def write_or_fail(data):
            if b'"%b"' % record in data:
                raise error
            return write(data)

        def close_and_fail():
            if not file.closed:
                close()
                raise error

        file.write = write_or_fail
        if record == b"close" and path.name == "run.log":
            file.close = close_and_fail
        return file

    Path("full").mkdir()
    monkeypatch.setattr(Path, "open", open_on_full_disk)
    monkeypatch.setattr(log, "STEP_FLUSH_INTERVAL", 0)
    result = invoke_cli("run", "acorn", "-g", 100, "--log", "full/run.log", "-o", "out.rle")
    assert result.exit_status == 1
    assert caplog.text.count("No space left") == 1
    assert load("out.rle").generation == 100
