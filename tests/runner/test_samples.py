"""--csv, --gif and --chart across resumes, compared with the files of an uninterrupted run."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpulife import Universe, load
from gpulife.files import open_source, save_snapshot
from tests.support.command import invoke_cli, run_and_get_summary

SOUP = ("--soup", 0.4, "--seed", 1, "--size", 40)
CHECKPOINT = ("--checkpoint", "run.gpulife")
OUTPUTS = ("--csv", "p.csv", "--gif", "a.gif", "--chart", "c.svg")
CSV = OUTPUTS[:2]

KILLED_RUN_SCRIPT = """
import os, sys
from gpulife import Universe
from gpulife.cli import main
from gpulife.runner import checkpoints

save, step = checkpoints.save_snapshot, Universe.step
checkpoints.save_snapshot = lambda u, *rest: u.generation < 30 and save(u, *rest)
Universe.step = lambda u, *rest: os._exit(9) if u.generation > 60 else step(u, *rest)
main(sys.argv[1:])
"""


def read_files(directory="."):
    return {path.name: path.read_bytes() for path in Path(directory).glob("*.*")}


def read_outputs():
    return {name: data for name, data in read_files().items() if "run.gpulife" not in name}


def read_generations(name):
    return [int(row.split(",")[0]) for row in Path(name).read_text().split()[1:]]


@pytest.fixture
def run_uninterrupted(tmp_path_factory, monkeypatch):
    """A function that runs a command in an empty directory, and returns its files."""

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp("uninterrupted"))
            run_and_get_summary(*arguments)
            return read_files()

    return run


@pytest.mark.parametrize("interval_option", [(), ("--every", 7)])
def test_outputs_cover_several_resumes(
    interval_option, interrupt_run, crash_run, run_uninterrupted
):
    command = (*SOUP, "-g", 250, *OUTPUTS, *interval_option)
    interrupt_run(1, *command, *CHECKPOINT)
    crash_run(60, *command, *CHECKPOINT, "--checkpoint-every", 0)
    crash_run(90, *command, *CHECKPOINT)
    interrupt_run(101, "run.gpulife", *CHECKPOINT, *OUTPUTS)
    run_and_get_summary(*command, *CHECKPOINT)
    assert read_outputs() == run_uninterrupted(*command)


@pytest.mark.parametrize(
    "options", [("-g", 2000, "--every", 70), ("-g", 10**12), ("-g", 900, "--region", "-9,-9,40,30")]
)
def test_outputs_of_infinite_plane_cover_several_resumes(
    options, interrupt_run, crash_run, run_uninterrupted
):
    command, third = ("gosper-gun", *options, *OUTPUTS), options[1] // 3
    interrupt_run(third, *command, *CHECKPOINT)
    crash_run(2 * third, *command, *CHECKPOINT)
    run_and_get_summary(*command, *CHECKPOINT)
    assert read_outputs() == run_uninterrupted(*command)


def test_finished_animation_of_infinite_plane_is_redrawn_and_extended(run_uninterrupted):
    options = ("--gif", "a.gif", "--every", 100)
    for generation_count in (250, 250, 3000):
        Path("a.gif").write_text("stale")
        run_and_get_summary("glider", "-g", generation_count, *options, *CHECKPOINT)
        assert read_outputs() == run_uninterrupted("glider", "-g", generation_count, *options)


def test_animation_is_kept_if_frames_of_checkpoint_are_missing(interrupt_run):
    command = ("glider", "-g", 100, "--gif", "a.gif", *CHECKPOINT)
    interrupt_run(10, *command)
    earlier = Path("a.gif").read_bytes()
    Path("run.gpulife.frames").unlink()
    run_and_get_summary(*command)
    assert Path("a.1.gif").read_bytes() == earlier


def test_long_default_interval_on_infinite_plane_is_a_power_of_two():
    summary = run_and_get_summary("gosper-gun", "-g", 3 * 10**18, *CSV)
    assert read_generations("p.csv") == [*range(0, 3 * 10**18, 2**51), 3 * 10**18]
    assert Path("p.csv").read_text().endswith(f",{summary['population']}\n")


def test_samples_after_last_checkpoint_of_killed_run_are_replaced(run_uninterrupted):
    command = (*SOUP, "-g", 100, "--every", 4, *OUTPUTS)
    arguments = map(str, ("run", *command, *CHECKPOINT, "--checkpoint-every", 0))
    assert subprocess.run([sys.executable, "-c", KILLED_RUN_SCRIPT, *arguments]).returncode == 9
    assert open_source("run.gpulife").generation < 30
    assert read_generations("p.csv") == list(range(0, 65, 4))
    for name in ("p.csv", "a.gif"):
        with Path(name).open("ab") as file:
            file.write(bytes(100))  # A power cut can leave unwritten blocks at the end.
    run_and_get_summary(*command, *CHECKPOINT)
    assert read_outputs() == run_uninterrupted(*command)


def test_samples_are_synced_before_each_checkpoint(monkeypatch):
    synced_sizes, covered_sizes = {}, []

    def record_fsync(descriptor):
        status = os.fstat(descriptor)
        synced_sizes[status.st_ino] = status.st_size

    def check_and_save(universe, path, notes):
        covered_sizes.append(notes["samples"]["csv"]["byte_count"])
        assert synced_sizes[Path("p.csv").stat().st_ino] == covered_sizes[-1]
        save_snapshot(universe, path, notes)

    monkeypatch.setattr(os, "fsync", record_fsync)
    monkeypatch.setattr("gpulife.runner.checkpoints.save_snapshot", check_and_save)
    run_and_get_summary(*SOUP, "-g", 3, *CSV, *CHECKPOINT, "--checkpoint-every", 0)
    assert len(set(covered_sizes)) == 4


@pytest.mark.parametrize(
    "arguments",
    [
        (*SOUP, "-g", 60, *CHECKPOINT),
        ("run.gpulife", "-g", 35, *CHECKPOINT),
        ("run.gpulife", "-g", 35, *CHECKPOINT, "--force"),
        ("run.gpulife", "-g", 35),
    ],
)
def test_outputs_cover_extended_run(arguments, run_uninterrupted):
    options = ("--every", 10, *OUTPUTS[:4])
    run_and_get_summary(*SOUP, "-g", 25, *CHECKPOINT, *options)
    run_and_get_summary(*arguments, *options)
    assert read_outputs() == run_uninterrupted(*SOUP, "-g", 60, *options)


def test_default_interval_grows_with_extension():
    run_and_get_summary(*SOUP, "-g", 5, *CHECKPOINT, *CSV)
    run_and_get_summary(*SOUP, "-g", 20000, *CHECKPOINT, *CSV)
    assert read_generations("p.csv") == [*range(6), *range(10, 20001, 10)]


def test_checkpoint_as_source_continues_table_unless_it_starts_a_new_run(interrupt_run):
    interrupt_run(10, *SOUP, "-g", 30, *CHECKPOINT, *CSV)
    run_and_get_summary("run.gpulife", *CSV)
    assert read_generations("p.csv") == list(range(31))
    run_and_get_summary("run.gpulife", "-g", 2, "--csv", "new.csv")
    assert read_generations("new.csv") == [10, 11, 12]


def test_resume_in_moved_directory_to_new_path_covers_whole_run(interrupt_run):
    Path("old").mkdir()
    interrupt_run(10, *SOUP, "-g", 30, "--checkpoint", "old/run.gpulife", "--csv", "old/p.csv")
    shutil.move("old", "new")
    run_and_get_summary(*SOUP, "-g", 30, "--checkpoint", "new/run.gpulife", "--csv", "q.csv")
    assert read_generations("q.csv") == list(range(31))
    assert read_generations("new/p.csv") == list(range(11))


@pytest.mark.parametrize(
    "arguments",
    [
        (*SOUP, "-g", 30, *CHECKPOINT),
        ("run.gpulife", "-g", 20),
        ("run.gpulife", "-g", 20, "--checkpoint", "next.gpulife"),
    ],
)
def test_version_1_checkpoint_resumes_and_keeps_earlier_outputs(arguments):
    universe = Universe(40, 40, engine="cpu")
    universe.randomize(0.4, 1)
    universe.step(10)
    command = {"cells": {"soup": 0.4, "seed": 1}, "rule": "B3/S23:T40,40", "generations": 30}
    save_snapshot(
        universe, "run.gpulife", {"command": command, "target": 30, "seed": 1, "log": None}
    )
    for name in OUTPUTS[1::2]:
        Path(name).write_text(f"earlier {name}")
    summary = run_and_get_summary(*arguments, *OUTPUTS)
    universe.step(20)
    assert summary["digest"] == universe.digest()
    assert read_generations("p.csv") == list(range(10, 31))
    for name in OUTPUTS[1::2]:
        assert Path(name.replace(".", ".1.")).read_text() == f"earlier {name}"


def test_edited_table_and_animation_of_other_region_are_kept(interrupt_run):
    command = (*SOUP, "-g", 30, *CHECKPOINT, *OUTPUTS[:4])
    interrupt_run(10, *command)
    Path("p.csv").write_text(Path("p.csv").read_text().replace(",", ";"))
    earlier = read_files()
    run_and_get_summary(*command, "--region", "0,0,20,10")
    assert (read_files()["p.1.csv"], read_files()["a.1.gif"]) == (
        earlier["p.csv"],
        earlier["a.gif"],
    )


def test_table_is_kept_if_a_resume_omitted_it(interrupt_run):
    command = (*SOUP, "-g", 500, *CHECKPOINT)
    interrupt_run(10, *command, *CSV)
    interrupt_run(11, *command)
    generation = open_source("run.gpulife").generation
    run_and_get_summary(*command, *CSV)
    assert read_generations("p.1.csv") == list(range(11))
    assert read_generations("p.csv") == list(range(generation, 501))


def test_finished_run_completes_outputs_that_a_crash_left_incomplete(run_uninterrupted):
    command = (*SOUP, "-g", 25, "--every", 10, *OUTPUTS)
    run_and_get_summary(*command, *CHECKPOINT)
    records = open_source("run.gpulife").notes["samples"]
    for record in records.values():
        os.truncate(record["path"], record["byte_count"])
    run_and_get_summary(*command, *CHECKPOINT)
    assert read_outputs() == run_uninterrupted(*command)


def test_finished_run_writes_new_output_from_its_last_generation(caplog):
    run_and_get_summary(*SOUP, "-g", 5, *CHECKPOINT)
    run_and_get_summary(*SOUP, "-g", 5, *CHECKPOINT, *OUTPUTS)
    assert read_generations("p.csv") == [5]
    assert set(read_outputs()) == set(OUTPUTS[1::2])
    assert "p.csv starts at generation 5" in caplog.text


def test_finished_run_keeps_rows_appended_later():
    command = (*SOUP, "-g", 5, *CHECKPOINT, *CSV)
    run_and_get_summary(*command)
    run_and_get_summary("run.gpulife", "-g", 5, *CSV)
    run_and_get_summary(*command)
    assert read_generations("p.csv") == list(range(11))


def test_table_moved_during_run_is_restored(run_with_hook):
    command = (*SOUP, "-g", 30, *CHECKPOINT, "--checkpoint-every", 0, *CSV)
    assert run_with_hook(10, lambda: Path("p.csv").rename("q.csv"), *command).exit_status == 0
    assert read_generations("p.csv") == list(range(31))


def test_failed_table_does_not_stop_checkpoints(run_with_hook, monkeypatch):
    fsync = os.fsync

    def fail_on_table(descriptor):
        if os.path.samestat(os.fstat(descriptor), Path("p.csv").stat()):
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    command = (*SOUP, "-g", 30, *CHECKPOINT, "--checkpoint-every", 0, *CSV, "-o", "out.rle")
    result = run_with_hook(10, lambda: monkeypatch.setattr(os, "fsync", fail_on_table), *command)
    monkeypatch.setattr(os, "fsync", fsync)
    assert result.exit_status == 1
    assert load("out.rle").generation == open_source("run.gpulife").generation == 30
    assert invoke_cli("run", *command).exit_status == 0
    assert read_generations("p.csv") == list(range(11))


def test_logarithmic_samples_and_density_cover_several_resumes(interrupt_run, run_uninterrupted):
    command = (*SOUP, "-g", 130, *OUTPUTS, "--every", "log", "--columns", "density")
    interrupt_run(7, *command, *CHECKPOINT)
    run_and_get_summary("run.gpulife", *CHECKPOINT, *OUTPUTS)
    assert read_outputs() == run_uninterrupted(*command)
    assert read_generations("p.csv") == [
        *(*range(13), 14, 16, 18, 20, 22, 25, 28, 31, 35, 40, 45, 50, 56, 63, 71, 80, 90),
        *(100, 112, 125, 130),
    ]
    header, *rows = (row.split(",") for row in Path("p.csv").read_text().split())
    assert header == ["generation", "population", "density"]
    assert all(float(density) == int(population) / 1600 for _, population, density in rows)
    assert "Density" in Path("c.svg").read_text()


def test_column_added_on_resume_starts_new_table(interrupt_run):
    command = (*SOUP, "-g", 20, *CSV, "--every", 10, *CHECKPOINT)
    interrupt_run(10, *command)
    run_and_get_summary(*command, "--columns", "generation,population,density")
    assert (read_generations("p.1.csv"), read_generations("p.csv")) == ([0, 10], [10, 20])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("glider", *CSV, "--columns", "density"), "needs --size"),
        ((*SOUP, *CSV, "--columns", "mass"), "list of generation, population, density"),
        ((*SOUP, "--columns", "density"), "requires --csv or --chart"),
        ((*SOUP, *CSV, "--every", "logs"), "an integer or log"),
    ],
)
def test_invalid_sample_options_are_rejected(arguments, message):
    assert message in invoke_cli("run", *arguments).stderr
    assert not read_files()
