"""Timing, subprocess and Markdown table helpers for the benchmark scripts."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from gpulife import Universe

GPULIFE = [sys.executable, "-m", "gpulife"]


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_median_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    return statistics.median(measure_seconds(function) for _ in range(repeat_count))


def capture_stdout(*command: object) -> str:
    arguments = [str(argument) for argument in command]
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def measure_bgolly_seconds(path: Path, generation: int, *options: object) -> float:
    """Return the seconds that bgolly takes to reach `generation`, excluding the load of `path`."""
    command = ("bgolly", "-q", "-q", *options, "-m")
    load_seconds = measure_seconds(lambda: capture_stdout(*command, 0, path))
    return measure_seconds(lambda: capture_stdout(*command, generation, path)) - load_seconds


def create_soup(width: int, height: int, rule: str = "B3/S23", engine: str = "cpu") -> Universe:
    """Return a soup of density 0.5, with its kernels compiled and both buffers paged in."""
    universe = Universe(width, height, rule, engine)
    universe.prepare()
    universe.randomize(0.5, seed=1)
    universe.step(1)
    universe.randomize(0.5, seed=1)
    return universe


def measure_step_seconds(universe: Universe, generations: int, call_count: int = 1) -> float:
    def run_steps() -> None:
        for _ in range(call_count):
            universe.step(generations)
        universe.wait()

    return measure_seconds(run_steps)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
