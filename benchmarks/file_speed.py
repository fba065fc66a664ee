"""Time RLE and macrocell against bgolly, and snapshots in megabytes of packed cells per second.

python benchmarks/file_speed.py [--rle-size N] [--snapshot-size N] [--directory DIR] [--json]
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from gpulife.files import load, save
from gpulife.universe import Universe

ASH_GENERATIONS = 500
"""After this many generations a soup is mostly ash, which is slower to compress."""
DIAGONAL_BLOCK_COUNT, DIAGONAL_SPACING = 40_000, 400
MACROCELL_SOUP_SIZE = 7000
"""Its file has about a million nodes."""


def measure_seconds(function: Callable[[], object], repeat_count: int) -> float:
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def create_soup(size: int, engine: str) -> Universe:
    universe = Universe(size, size, engine=engine)
    universe.randomize(0.5, seed=1)
    return universe


def create_plane_soup(size: int) -> Universe:
    universe = Universe()
    universe.fill((0, 0, size, size), 0.5, seed=1)
    return universe


def create_diagonal(path: Path) -> Universe:
    """Return blocks along a diagonal of 16 million cells. `path` is overwritten."""
    rows = (f"{index * DIAGONAL_SPACING + 1}b2o" for index in range(DIAGONAL_BLOCK_COUNT))
    path.write_text("".join(f"{row}${row}{DIAGONAL_SPACING - 1}$\n" for row in rows) + "!\n")
    return load(path)


def time_save_and_load(universe: Universe, path: Path, repeat_count: int) -> tuple[float, float]:
    """Return the median (save, load) seconds, after an untimed round that compiles and verifies."""
    engine = universe.engine if universe.surface else "auto"
    save(universe, path)
    if load(path, engine=engine).digest() != universe.digest():
        raise SystemExit(f"{path.name} does not match the digest of the saved universe")
    return (
        measure_seconds(lambda: save(universe, path), repeat_count),
        measure_seconds(lambda: load(path, engine=engine), repeat_count),
    )


def time_golly_format(
    universe: Universe, directory: Path, repeat_count: int, suffix: str = ".rle"
) -> dict[str, float]:
    path = directory / f"gpulife{suffix}"
    algorithm = "HashLife" if suffix == ".mc" else "QuickLife"
    write_seconds, read_seconds = time_save_and_load(universe, path, repeat_count)

    def time_bgolly(*options: str) -> float:
        command = ["bgolly", "-q", "-q", "-a", algorithm, "-m", "0", *options, str(path)]
        return measure_seconds(
            lambda: subprocess.run(command, check=True, capture_output=True), repeat_count
        )

    # bgolly cannot write without reading first, so subtract its read time.
    bgolly_read_seconds = time_bgolly()
    bgolly_write_seconds = (
        time_bgolly("-o", str(directory / f"golly{suffix}")) - bgolly_read_seconds
    )
    return {
        "file_mb": path.stat().st_size / 1e6,
        "read_s": read_seconds,
        "bgolly_read_s": bgolly_read_seconds,
        "read_speedup": bgolly_read_seconds / read_seconds,
        "write_s": write_seconds,
        "bgolly_write_s": bgolly_write_seconds,
        "write_speedup": bgolly_write_seconds / write_seconds,
    }


def time_snapshot(universe: Universe, directory: Path, repeat_count: int) -> dict[str, float]:
    path = directory / "soup.gpulife"
    save_seconds, load_seconds = time_save_and_load(universe, path, repeat_count)
    packed_mb = universe.width * universe.height / 8e6
    data = path.read_bytes()

    def write_bytes() -> None:
        with (directory / "plain").open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())

    return {
        "file_mb": len(data) / 1e6,
        "save_mb_per_s": packed_mb / save_seconds,
        "load_mb_per_s": packed_mb / load_seconds,
        "disk_alone_mb_per_s": packed_mb / measure_seconds(write_bytes, repeat_count),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rle-size", type=int, default=16384)
    parser.add_argument("--snapshot-size", type=int, default=65536)
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--directory", help="a directory on the disk to time (default: system temp)"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    results = {}
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        for name, size, measure in [
            ("rle", options.rle_size, time_golly_format),
            ("snapshot", options.snapshot_size, time_snapshot),
        ]:
            universe = create_soup(size, options.engine)
            results[f"{name} {size} soup"] = measure(universe, Path(directory), options.repeats)
            universe.step(ASH_GENERATIONS)
            results[f"{name} {size} ash"] = measure(universe, Path(directory), options.repeats)
        diagonal = create_diagonal(Path(directory) / "diagonal.rle")
        results["rle diagonal"] = time_golly_format(diagonal, Path(directory), options.repeats)
        results[f"macrocell {MACROCELL_SOUP_SIZE} soup"] = time_golly_format(
            create_plane_soup(MACROCELL_SOUP_SIZE), Path(directory), options.repeats, ".mc"
        )
    if options.json:
        print(json.dumps(results))
        return
    for name, metrics in results.items():
        print(name)
        for metric, value in metrics.items():
            print(f"  {metric:22}{value:10.3f}")


if __name__ == "__main__":
    main()
