"""Time the default thread count beside one thread, idle and with other programs on the cores.

    python benchmarks/busy_machine.py

The target is at most 1.5 times the duration of one thread under load.
"""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from support import measure_seconds, print_heading, print_row

from gpulife import Universe
from gpulife.system.cpu_limits import get_cpu_count

CASES = [(2048, 1, 400), (4096, 1, 400), (2048, 256, 20), (16384, 1, 20), (16384, 256, 1)]
"""The side, the generations per step, and the step count."""
SAMPLE_COUNT = 7


@contextmanager
def occupy_cores(process_count: int) -> Iterator[None]:
    command = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(command) for _ in range(process_count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def measure_case(side: int, generations: int, step_count: int, threads: int | None) -> float:
    universe = Universe(side, side, engine="cpu", threads=threads, skip_settled=False)
    universe.randomize(0.5, seed=1)

    def run_steps(count: int = step_count) -> None:
        for _ in range(count):
            universe.step(generations)
            _ = universe.population

    run_steps(1)
    return measure_seconds(run_steps)


def main() -> None:
    print_heading(
        "Steps, each with a population", "Busy processes", "One thread", "Default", "Ratio"
    )
    for case in CASES:
        for process_count in 0, get_cpu_count() // 2, get_cpu_count(), 3 * get_cpu_count():
            with occupy_cores(process_count):
                samples = [
                    (measure_case(*case, 1), measure_case(*case, None)) for _ in range(SAMPLE_COUNT)
                ]
            serial, default = map(statistics.median, zip(*samples, strict=True))
            side, generations, step_count = case
            print_row(
                f"{step_count} x step({generations}) at {side}²",
                str(process_count),
                *(f"{seconds * 1e3:.0f} ms" for seconds in (serial, default)),
                f"{default / serial:.2f}",
            )


if __name__ == "__main__":
    main()
