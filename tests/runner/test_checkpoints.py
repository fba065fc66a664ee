import errno
import json
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpulife import load, save
from gpulife.files import open_source, save_snapshot
from gpulife.history import replay
from gpulife.imaging.charts import PopulationTable
from gpulife.system.signals import STOP_SIGNALS
from tests.support.command import GPULIFE_COMMAND, invoke_cli, run_and_get_summary, wait_until

CHECKPOINT = Path("run.gpulife")
VERSION_1_PATH = Path(__file__).with_name("version-1-checkpoint.gpulife")
"""Written by release 0.1.0 at generation 96 of `run acorn -g 500 --checkpoint FILE`."""
VERSION_1_RESULT = [576, 576, "bcb6b1179d42dc1bde47eda8f1648903"]
"""That release's width, height and digest at the end of the run."""
CHECKPOINT_OPTION = ("--checkpoint", CHECKPOINT)


def run_until_signal(arguments, signal_number, checkpoint_seconds):
    """Send `signal_number` to a run after its first step, and return its exit status."""
    command = [
        *GPULIFE_COMMAND,
        "run",
        *map(str, (*arguments, "--checkpoint-every", checkpoint_seconds)),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        log = Path("run.log")
        if checkpoint_seconds:
            wait_until(lambda: log.exists() and b'"step"' in log.read_bytes(), process)
        else:
            wait_until(lambda: CHECKPOINT.exists() and open_source(CHECKPOINT).generation, process)
        process.send_signal(signal_number)
    return process.returncode


@pytest.mark.parametrize(
    ("signal_number", "checkpoint_seconds", "expected_status"),
    [(signal.SIGKILL, 0, -9), (signal.SIGTERM, 9999, 143)],
)
def test_same_command_resumes_to_original_target(
    signal_number, checkpoint_seconds, expected_status
):
    # The reference engine is slow enough to be interrupted. The seed is random.
    soup_options = ("--soup", 0.5, "--size", 600, "-g", 20000)
    command = (*soup_options, *CHECKPOINT_OPTION, "--log", "run.log")
    assert (
        run_until_signal((*command, "--engine", "reference"), signal_number, checkpoint_seconds)
        == expected_status
    )
    assert 0 < open_source(CHECKPOINT).generation < 20000
    from_snapshot = run_and_get_summary(CHECKPOINT)
    resumed = run_and_get_summary(*command)
    uninterrupted = run_and_get_summary(*soup_options, "--seed", resumed["seed"])
    assert resumed["generation"] == from_snapshot["generation"] == 20000
    assert resumed["digest"] == from_snapshot["digest"] == uninterrupted["digest"]
    assert (
        json.loads(invoke_cli("replay", "run.log", "--json").stdout)["digest"]
        == uninterrupted["digest"]
    )


@pytest.mark.parametrize(
    "other_arguments",
    [
        ("start.rle", "-g", 9, *CHECKPOINT_OPTION),
        ("start.rle", "-g", 10, "--rule", "HighLife", *CHECKPOINT_OPTION),
        ("start.rle", "-g", 10, "--size", 99, *CHECKPOINT_OPTION),
        ("toad", "-g", 10, *CHECKPOINT_OPTION),
        (CHECKPOINT, "-g", 10, "--rule", "HighLife", *CHECKPOINT_OPTION),
        ("toad", "-o", CHECKPOINT),
    ],
)
def test_different_command_requires_force_to_replace_checkpoint(other_arguments):
    Path("start.rle").write_text("3o!")
    run_and_get_summary("start.rle", "-g", 10, *CHECKPOINT_OPTION)
    original_contents = CHECKPOINT.read_bytes()
    assert "--force" in invoke_cli("run", *other_arguments).stderr
    assert CHECKPOINT.read_bytes() == original_contents
    assert (
        run_and_get_summary(*other_arguments, "--force")["digest"]
        == run_and_get_summary(CHECKPOINT, "-g", 0)["digest"]
    )


def test_modified_source_requires_force():
    source, command = Path("start.rle"), ("start.rle", "-g", 10, *CHECKPOINT_OPTION)
    source.write_text("3o!")
    run_and_get_summary(*command)
    source.write_text("4o!")
    assert "--force" in invoke_cli("run", *command).stderr


def test_truncated_checkpoint_is_neither_resumed_nor_replaced_without_force():
    command = ("acorn", "-g", 500, *CHECKPOINT_OPTION)
    expected = run_and_get_summary(*command)["digest"]
    truncated = CHECKPOINT.read_bytes()[:-30]
    CHECKPOINT.write_bytes(truncated)
    assert invoke_cli("run", *command).exit_status == 1
    assert CHECKPOINT.read_bytes() == truncated
    assert run_and_get_summary(*command, "--force")["digest"] == expected


def test_force_replaces_corrupt_unfinished_checkpoint(interrupt_run):
    command = ("--soup", 0.5, "--seed", 1, "--size", 200, "-g", 500, *CHECKPOINT_OPTION)
    interrupt_run(1, *command)
    data = bytearray(CHECKPOINT.read_bytes())
    data[len(data) // 2] ^= 1
    CHECKPOINT.write_bytes(data)
    assert "--force" in invoke_cli("run", *command).stderr
    assert run_and_get_summary(*command, "--force")["generation"] == 500


def test_checkpoint_used_as_source_keeps_original_command_and_target(interrupt_run):
    command = ("acorn", "-g", 500, *CHECKPOINT_OPTION)
    interrupt_run(1, *command)
    interrupt_run(1, CHECKPOINT, *CHECKPOINT_OPTION)
    assert open_source(CHECKPOINT).generation == 64
    assert (
        run_and_get_summary(*command)["digest"] == run_and_get_summary("acorn", "-g", 500)["digest"]
    )


@pytest.mark.parametrize("source", [("acorn",), ("--soup", 0.5, "--size", 40)])
def test_larger_generation_count_extends_run(source, interrupt_run, caplog):
    seed = run_and_get_summary(*source, "-g", 20, *CHECKPOINT_OPTION).get("seed")
    interrupt_run(21, *source, "-g", 900, *CHECKPOINT_OPTION)
    assert "from generation 20 to 900" in caplog.text
    summary = run_and_get_summary(*source, "-g", 900, *CHECKPOINT_OPTION)
    expected = run_and_get_summary(*source, "-g", 900, *(("--seed", seed) if seed else ()))
    assert (summary["generation"], summary["digest"]) == (900, expected["digest"])


def test_error_names_stored_and_requested_size():
    run_and_get_summary("acorn", "-g", 21, "--size", 128, *CHECKPOINT_OPTION)
    error = invoke_cli("run", "acorn", "-g", 21, *CHECKPOINT_OPTION).stderr
    assert "it has B3/S23:T128,128, got B3/S23 on the infinite plane; pass --force" in error


@pytest.mark.parametrize("rule", ["B3/S23", "B013/S2", "345/2/4"])
def test_checkpoint_of_infinite_plane_resumes_exactly(rule, interrupt_run):
    Path("start.rle").write_text("#CXRLE Pos=-4000000000000000000,77 Gen=5\nbo$3bo$2o2b3o!")
    command = ("start.rle", "-g", 150, "--rule", rule)
    interrupt_run(50, *command, *CHECKPOINT_OPTION)
    assert open_source(CHECKPOINT).generation == 50
    resumed = run_and_get_summary(*command, *CHECKPOINT_OPTION)
    assert (resumed["width"], resumed["generation"]) == (None, 155)
    assert resumed["digest"] == run_and_get_summary(*command)["digest"]


def test_version_1_checkpoint_resumes_on_its_automatic_torus(interrupt_run):
    shutil.copy(VERSION_1_PATH, CHECKPOINT)
    command = ("acorn", "-g", 500, *CHECKPOINT_OPTION)
    interrupt_run(200, *command)
    summary = run_and_get_summary(*command)
    assert [summary[key] for key in ("width", "height", "digest")] == VERSION_1_RESULT
    assert run_and_get_summary(*command)["digest"] == summary["digest"]


def test_version_1_automatic_torus_is_centred_on_a_source_with_no_position():
    Path("row.rle").write_text("100o!")
    run_and_get_summary("row.rle", "-g", 4, "--size", "128x64", *CHECKPOINT_OPTION)
    save_snapshot(load(CHECKPOINT), CHECKPOINT, {**open_source(CHECKPOINT).notes, "version": 1})
    assert run_and_get_summary("row.rle", "-g", 4, *CHECKPOINT_OPTION)["width"] == 128


def test_extended_version_1_checkpoint_moves_to_infinite_plane(interrupt_run):
    shutil.copy(VERSION_1_PATH, CHECKPOINT)
    interrupt_run(200, "acorn", "-g", 5206, *CHECKPOINT_OPTION)
    summary = run_and_get_summary("acorn", "-g", 5206, *CHECKPOINT_OPTION)
    assert summary["digest"] == run_and_get_summary("acorn", "-g", 5206)["digest"]


@pytest.mark.parametrize(
    ("options", "second_count", "message"),
    [
        (("--size", 16, "--rule", "Life"), 21, "it has B3/S23:T16,16"),
        (("--size", 64, "--rule", "B03/S238"), 200, "with -g 21, got 200"),
    ],
)
def test_version_1_torus_is_rejected_if_it_differs_from_the_plane(options, second_count, message):
    run_and_get_summary("acorn", "-g", 21, *options, *CHECKPOINT_OPTION)
    notes = open_source(CHECKPOINT).notes
    save_snapshot(load(CHECKPOINT), CHECKPOINT, {**notes, "version": 1})
    result = invoke_cli("run", "acorn", "-g", second_count, *options[2:], *CHECKPOINT_OPTION)
    assert message in result.stderr


def test_finished_run_is_extended_in_place(interrupt_run):
    soup, in_place = ("--soup", 0.5, "--size", 40, "--seed", 1), (CHECKPOINT, *CHECKPOINT_OPTION)
    run_and_get_summary(*soup, "-g", 20, *CHECKPOINT_OPTION)
    assert run_and_get_summary(*in_place)["generation"] == 20
    interrupt_run(21, *in_place, "-g", 100)
    assert "omit -g to resume" in invoke_cli("run", *in_place, "-g", 7).stderr
    assert run_and_get_summary(*in_place, "-g", 100)["generation"] == 120
    summary = run_and_get_summary(*in_place, "-g", 100)
    assert summary["digest"] == run_and_get_summary(*soup, "-g", 220)["digest"]
    assert summary["seed"] == 1


def test_crash_during_outputs_does_not_extend_run_twice(monkeypatch):
    def raise_memory_error(*_arguments):
        raise MemoryError

    run_and_get_summary("toad", "-g", 20, *CHECKPOINT_OPTION)
    command = (CHECKPOINT, *CHECKPOINT_OPTION, "-g", 10, "--checkpoint-every", 0, "-o", "out.rle")
    with monkeypatch.context() as patch:
        patch.setattr("gpulife.runner.cell_files.save", raise_memory_error)
        assert invoke_cli("run", *command).exit_status == 1
    assert run_and_get_summary(*command)["generation"] == 30


def test_resume_rotates_previous_log(interrupt_run):
    command = ("acorn", "-g", 500, *CHECKPOINT_OPTION, "--log", "run.log")
    for _ in range(2):
        interrupt_run(1, *command)
    run_and_get_summary(*command)
    final_generations = [
        replay(name).universe.generation for name in ("run.1.log", "run.2.log", "run.log")
    ]
    assert final_generations == [32, 64, 500]


def test_checkpoint_larger_than_free_disk_space_is_rejected_before_run(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=200_000))
    assert (
        "the disk has"
        in invoke_cli("run", "--soup", 0.5, "--size", 1000, *CHECKPOINT_OPTION).stderr
    )
    assert not CHECKPOINT.exists()


def test_repeating_finished_run_leaves_outputs_unchanged():
    command = (
        "acorn",
        "-g",
        50,
        *CHECKPOINT_OPTION,
        "--log",
        "run.log",
        "--csv",
        "p.csv",
        "--gif",
        "a.gif",
    )
    digest = run_and_get_summary(*command)["digest"]
    original_contents = {path: path.read_bytes() for path in Path().iterdir()}
    assert run_and_get_summary(*command)["digest"] == digest
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_contents


def test_outputs_do_not_replace_log_or_checkpoint_of_another_run(interrupt_run):
    run_and_get_summary("toad", "--log", "other.log", "--checkpoint", "other.bin")
    command = ("acorn", "-g", 500, *CHECKPOINT_OPTION)
    interrupt_run(1, *command, "--log", "current.log")
    Path("backup").mkdir()
    shutil.copy("other.log", "backup/current.log")
    for option, name in [
        ("--log", "backup/current.log"),
        ("--csv", "other.log"),
        ("--csv", "other.bin"),
    ]:
        original_contents = Path(name).read_bytes()
        assert "--force" in invoke_cli("run", *command, option, name).stderr
        assert Path(name).read_bytes() == original_contents


def test_write_error_during_run_does_not_discard_other_outputs(run_with_hook, monkeypatch, caplog):
    def raise_disk_full(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("p.csv").write_text("old")
    monkeypatch.setattr(PopulationTable, "add_sample", raise_disk_full)
    Path("deleted").mkdir()
    output_options = (
        "--checkpoint deleted/c.gpulife --checkpoint-every 0 --csv p.csv --gif a.gif -o out.rle"
    )
    command = ("acorn", "-g", 100, "--every", 50, "--json", *output_options.split())
    result = run_with_hook(1, lambda: shutil.rmtree("deleted"), *command)
    assert result.exit_status == 1
    assert "No space left" in caplog.text
    assert "no directory" in caplog.text
    assert sorted(path.name for path in Path().iterdir()) == ["a.gif", "out.rle", "p.csv"]
    assert Path("p.csv").read_text() == "old"
    assert load("out.rle").digest() == json.loads(result.stdout)["digest"]


@pytest.mark.parametrize("signal_number", STOP_SIGNALS)
def test_signals_during_final_save_do_not_abort_it(monkeypatch, signal_number):
    def raise_signals_and_save(*arguments):
        for _ in range(2):
            signal.raise_signal(signal_number)
        save(*arguments)

    monkeypatch.setattr("gpulife.runner.cell_files.save", raise_signals_and_save)
    assert invoke_cli("run", "acorn", "-g", 10, "-o", "out.rle").exit_status == 128 + signal_number
    assert load("out.rle").generation == 10
