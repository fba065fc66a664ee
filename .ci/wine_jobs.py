"""Runs jobs with the gpulife command in argv[1], and compares them with this Python's gpulife."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import gpulife
from gpulife.files import open_source

COMMAND = sys.argv[1]


def run_command(arguments: str) -> dict:
    return json.loads(subprocess.check_output([COMMAND, *arguments.split(), "--json"]))


def assert_is_soup(path: str, side: int, seed: int, generation: int) -> None:
    expected = gpulife.Universe(side, side)
    expected.randomize(0.5, seed=seed)
    expected.step(generation)
    actual = gpulife.load(path)
    assert (actual.generation, actual.digest()) == (generation, expected.digest()), path


def check_run() -> None:
    assert run_command("run r-pentomino -g 1103 -o ash.rle --picture ash.png")["population"] == 116
    assert gpulife.load("ash.rle").population == 116


def check_save_over_source() -> None:
    run_command("run --soup 0.5 --seed 1 --size 12288 -g 0 -o big.gpulife")
    # A smaller source is read into memory and closed at once.
    assert Path("big.gpulife").stat().st_size > 16 << 20
    run_command("run big.gpulife -g 2 -o big.gpulife")
    assert_is_soup("big.gpulife", 12288, 1, 2)


def run_until_checkpoint(min_generation: int, stop_signal: int) -> int:
    """Signal an endless run once it saves `min_generation`. Return its last saved generation."""
    checkpoint = Path("c.gpulife")
    arguments = (
        f"run --soup 0.5 --size 512 -g {10**12} --checkpoint {checkpoint} --checkpoint-every 0.1 "
        "--csv run.csv --every 100 --log run.jsonl -o end.gpulife"
    )
    with subprocess.Popen([COMMAND, *arguments.split()]) as job:
        try:
            while not checkpoint.exists() or open_source(checkpoint).generation < min_generation:
                assert job.poll() is None, f"the run exited early with status {job.returncode}"
                time.sleep(0.1)
        finally:
            job.send_signal(stop_signal)
    return open_source(checkpoint).generation


def check_resume() -> None:
    crash_generation = run_until_checkpoint(1, signal.SIGKILL)
    # The seed is random, so only a resumed run has the same one.
    seed = open_source("c.gpulife").notes["seed"]
    generation = run_until_checkpoint(crash_generation + 1, signal.SIGINT)
    assert_is_soup("c.gpulife", 512, seed, generation)
    assert_is_soup("end.gpulife", 512, seed, generation)
    assert run_command("replay run.jsonl")["generation"] == generation


def check_replay() -> None:
    summary = run_command("run gosper-gun --size 256 -g 300 --log gun.jsonl")
    assert run_command("replay gun.jsonl --against reference")["digest"] == summary["digest"]


if __name__ == "__main__":
    for check in (check_run, check_replay, check_resume, check_save_over_source):
        print(check.__name__, flush=True)
        check()
