"""Compares streamed with resident stepping on the CPU, and reports the peak memory of streaming.

python benchmarks/streaming.py [--size N] [--generations N ...] [--directory DIRECTORY]
"""

import argparse
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from support import measure_seconds, measure_step_seconds, print_heading, print_row

from gpulife import Universe, load, save
from gpulife.geometry import Grid

MAX_RESIDENT_CELLS = 2**35
"""The resident universe has the same width, but no more cells than this."""
RATE_TARGET = 0.85


def measure_rates(universe: Universe, step_lengths: list[int]) -> list[float]:
    """Return the cell updates per second of each step, each from a new soup."""
    universe.randomize(0.5, seed=1)
    universe.prepare(max(step_lengths))
    universe.step(1)  # Pages in the buffers.
    rates = []
    for length in step_lengths:
        universe.randomize(0.5, seed=1)
        seconds = measure_step_seconds(universe, length)
        rates.append(universe.width * universe.height * length / seconds)
    return rates


def print_peak_memory(operation: str, seconds: float, max_bytes: float) -> None:
    unit = 1 if sys.platform == "darwin" else 1024
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    verdict = "met" if peak_bytes <= max_bytes else "MISSED"
    print_row(operation, f"{seconds:.1f} s", f"{peak_bytes / 1e9:.3f} GB", verdict)


def measure_streamed_rates(side: int, step_lengths: list[int], path: Path | None) -> list[float]:
    """Also print the peak memory after each operation. With `path`, save and load too."""
    cell_bytes = Grid(side, side).packed_bytes
    # This limit only rules out two copies, so the buffers have their default size.
    options = {"engine": "cpu", "memory_limit": int(1.9 * cell_bytes)}
    max_bytes = 1.1 * side * side / 8 + 500e6
    print_heading("Operation", "Time", "Peak memory so far", f"At most {max_bytes / 1e9:.3f} GB")
    universe, rates = Universe(side, side, **options), []
    print_peak_memory("fill", measure_seconds(lambda: universe.randomize(0.5, 1)), max_bytes)
    seconds = measure_seconds(lambda: rates.extend(measure_rates(universe, step_lengths)))
    print_peak_memory("all steps, with their fills", seconds, max_bytes)
    if path:
        print_peak_memory("save", measure_seconds(lambda: save(universe, path)), max_bytes)
        expected_digest, universe, digests = universe.digest(), None, []
        seconds = measure_seconds(lambda: digests.append(load(path, **options).digest()))
        print_peak_memory("load and digest", seconds, max_bytes)
        if digests != [expected_digest]:
            sys.exit(f"the loaded digest must be {expected_digest}, got {digests[0]}")
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=65536, help="side of the square grid in cells")
    parser.add_argument("--generations", type=int, nargs="+", default=[1, 32, 128, 256])
    parser.add_argument("--directory", type=Path, help="for a snapshot of up to one bit per cell")
    parser.add_argument("--no-files", action="store_true", help="omit saving and loading")
    options = parser.parse_args()
    side, step_lengths = options.size, options.generations
    with TemporaryDirectory(dir=options.directory) as directory:
        path = None if options.no_files else Path(directory, "soup.gpulife")
        streamed_rates = measure_streamed_rates(side, step_lengths, path)
    height = min(side, MAX_RESIDENT_CELLS // side)
    resident_rates = measure_rates(Universe(side, height, engine="cpu"), step_lengths)
    print_heading("Generations", f"Streamed, {side}²", f"Resident, {side}x{height}", "Ratio")
    for length, streamed, resident in zip(
        step_lengths, streamed_rates, resident_rates, strict=True
    ):
        target = f" (target: {RATE_TARGET:.0%})" * (length >= 128)
        rates = (f"{rate / 1e9:.0f} G" for rate in (streamed, resident))
        print_row(length, *rates, f"{streamed / resident:.0%}{target}")


if __name__ == "__main__":
    main()
