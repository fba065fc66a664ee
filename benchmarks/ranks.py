"""Compares two single-threaded MPI ranks with one two-threaded process; times halo exchanges."""

import argparse
import json
import statistics

from support import GPULIFE, capture_stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launcher", default="mpiexec.gforker")
    parser.add_argument("--size", type=int, default=32768)
    parser.add_argument("--generations", type=int, default=1024)
    options = parser.parse_args()
    side, generations = options.size, options.generations

    def time_run(
        rank_count: int, thread_count: int, size: object, generations: int
    ) -> tuple[float, str]:
        """Return the stepping time in seconds, and the final digest."""
        command = (
            (options.launcher, "-n", rank_count, *GPULIFE, "run", "--mpi")
            if rank_count > 1
            else (*GPULIFE, "run")
        )
        arguments = f"--soup 0.5 --seed 1 --size {size} -g {generations} --engine cpu --json"
        summary = json.loads(
            capture_stdout(*command, *arguments.split(), "--threads", thread_count)
        )
        return summary["seconds"], summary["digest"]

    trials = [
        (time_run(1, 2, side, generations), time_run(2, 1, side, generations)) for _ in range(3)
    ]
    if len(digests := {digest for trial in trials for _, digest in trial}) > 1:
        raise SystemExit(f"all runs must have the same digest, got {sorted(digests)}")
    process_seconds, mpi_seconds = (
        statistics.median(elapsed for elapsed, _ in column) for column in zip(*trials, strict=True)
    )
    giga_updates, efficiency = side * side * generations / 1e9, process_seconds / mpi_seconds
    print(f"one process, two threads: {giga_updates / process_seconds:.0f} G cell updates/s")
    print(f"two ranks, one thread each: {giga_updates / mpi_seconds:.0f} G ({efficiency:.0%})")

    # A partition of 64 rows with two halos of 64 computes as much as one process on 192 rows.
    # Such halos are exchanged every 28 generations.
    for width, exchange_count in (4096, 2000), (2**20, 200):
        mpi_seconds, _ = time_run(2, 1, f"{width}x128", 28 * exchange_count)
        process_seconds, _ = time_run(1, 1, f"{width}x192", 28 * exchange_count)
        overhead = (mpi_seconds - process_seconds) / exchange_count
        print(f"one exchange of 64 rows of {width} cells each way: {overhead * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
