"""Compares the cpu engine with bgolly and with common NumPy and SciPy implementations of Life.

Requires bgolly and SciPy.
"""

import statistics
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage, signal
from support import (
    create_soup,
    measure_bgolly_seconds,
    measure_median_seconds,
    measure_step_seconds,
    print_heading,
    print_row,
)

import gpulife

MOORE_KERNEL = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def count_neighbours_with_roll(cells: np.ndarray) -> np.ndarray:
    column_sums = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
    return column_sums + np.roll(column_sums, 1, 1) + np.roll(column_sums, -1, 1) - cells


NEIGHBOUR_COUNTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "NumPy `roll`": count_neighbours_with_roll,
    "SciPy `ndimage.convolve`": lambda cells: ndimage.convolve(cells, MOORE_KERNEL, mode="wrap"),
    "SciPy `signal.convolve2d`": lambda cells: signal.convolve2d(
        cells, MOORE_KERNEL, "same", "wrap"
    ),
}


def compare_rates(first: gpulife.Universe, second: gpulife.Universe) -> tuple[float, float]:
    """Return the median rate of `first` on a new soup, and its ratio to `second`, interleaved."""

    def measure_rate(universe: gpulife.Universe) -> float:
        universe.prepare()
        universe.randomize(0.5, seed=1)
        return universe.width * universe.height * 512 / measure_step_seconds(universe, 512)

    pairs = [(measure_rate(first), measure_rate(second)) for _ in range(15)]
    return statistics.median(a for a, _ in pairs), statistics.median(a / b for a, b in pairs)


def benchmark_dense(temporary_directory: Path, side: int = 4096) -> None:
    life_universe = gpulife.Universe(side, side, engine="cpu", skip_settled=False)
    cells = create_soup(side, side).to_array()
    gpulife_rate, ratio = compare_rates(gpulife.Universe(side, side, engine="cpu"), life_universe)
    print(f"\nA dense soup runs at {ratio:.1%} of its rate with skip_settled=False")
    print_heading(f"A {side}² soup", "Cell updates per second", "gpulife is faster by")
    print_row("gpulife", f"{gpulife_rate / 1e9:.0f} G", "")
    for name, counter in NEIGHBOUR_COUNTERS.items():
        rate = side**2 / measure_median_seconds(
            lambda counter=counter: ((counter(cells) | cells) == 3).view("u1")
        )
        print_row(name, f"{rate / 1e9:.2f} G", f"{gpulife_rate / rate:,.0f}")

    print_heading("Rule", "Cell updates per second", "Share of Life", "bgolly", "Ratio")
    for rule in RULES:
        universe, path = create_soup(side, side, rule), temporary_directory / "soup.rle"
        # Use the circuit of a long run.
        universe.prepare(10**6)
        gpulife.save(universe, path)
        algorithm = "Generations" if universe.rule.state_count > 2 else "QuickLife"
        generations = 3 if universe.rule.state_count > 2 else 128
        bgolly_rate = (
            side**2 * generations / measure_bgolly_seconds(path, generations, "-a", algorithm)
        )
        rule_universe = gpulife.Universe(side, side, rule, "cpu", skip_settled=False)
        rate, ratio = compare_rates(rule_universe, life_universe)
        fields = (f"{ratio:.0%}", f"{bgolly_rate / 1e9:.3f} G", f"{rate / bgolly_rate:,.0f}")
        print_row(f"`{rule}`", f"{rate / 1e9:.0f} G", *fields)


RULES = [
    *("B3/S23", "B36/S23", "B3678/S34678", "B248/S12457", "B13/S012V", "B2/S34H"),
    *(
        "/2/3",
        "345/2/4",
        "B2-a/S12",
        "B3/S2-i34q",
        "B2ein3cijn4cnrwy5cnq6e/S1c2-ai3acny4anqy5c6ek8",
    ),
]


def main() -> None:
    with TemporaryDirectory() as temporary_directory:
        benchmark_dense(Path(temporary_directory))


if __name__ == "__main__":
    main()
