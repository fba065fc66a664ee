"""Compares gpulife on the infinite plane with bgolly, in interleaved rounds.

Requires bgolly and Golly's pattern collection. All times exclude loading and compilation.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from support import measure_bgolly_seconds, measure_step_seconds, print_heading, print_row

import gpulife

LIFE_PATTERNS = [
    "Breeders/LWSS-breeder.rle",
    "Breeders/slide-breeder.rle",
    "Guns/7-in-a-row-Cordership-V-gun.rle",
    "Miscellaneous/Cambrian-Explosion.rle",
    "Oscillators/DRH-oscillators.rle",
    "Signal-Circuitry/Turing-Machine-3-state.rle",
    "Signal-Circuitry/high-bandwidth-telegraph.rle.gz",
    "Signal-Circuitry/traffic-lights-extruder.rle",
]
"""Large patterns, relative to the collection's directory Life."""
MIN_BGOLLY_SECONDS, MAX_EXPONENT = 0.5, 60


def measure_hashlife_seconds(path: Path, generations: int) -> float:
    """Time bgolly's HashLife in one jump, with enough memory: its fastest setting."""
    target = gpulife.files.open_source(path).generation + generations
    return measure_bgolly_seconds(path, target, "-a", "HashLife", "-M", 4000, "-i", generations)


def measure_gpulife_seconds(path: Path, generations: int, engine: str = "auto") -> float:
    universe = gpulife.load(path, engine=engine)
    universe.prepare(generations)
    return measure_step_seconds(universe, generations) - universe.compile_seconds


def measure_medians(functions: list[Callable[[], float]], round_count: int) -> list[float]:
    rounds = [[function() for function in functions] for _ in range(round_count)]
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def find_exponent(path: Path) -> int | None:
    """Return the lowest even exponent for which bgolly takes at least MIN_BGOLLY_SECONDS."""
    for exponent in range(8, MAX_EXPONENT + 1, 2):
        if measure_hashlife_seconds(path, 1 << exponent) >= MIN_BGOLLY_SECONDS:
            return exponent
    return None


def benchmark_collection(directory: Path, round_count: int) -> None:
    print_heading("Pattern", "Generations", "bgolly HashLife", "gpulife", "Ratio")
    paths = sorted((directory / "HashLife").iterdir())
    ratios = []
    for path in paths + [directory / "Life" / name for name in LIFE_PATTERNS]:
        if (exponent := find_exponent(path)) is None:
            print_row(path.name, f"2^{MAX_EXPONENT}", f"under {MIN_BGOLLY_SECONDS} s", "", "")
            continue
        functions = measure_hashlife_seconds, measure_gpulife_seconds
        peer, own = measure_medians(
            [partial(f, path, 1 << exponent) for f in functions], round_count
        )
        ratios.append(peer / own)
        print_row(path.name, f"2^{exponent}", f"{peer:.2f} s", f"{own:.3f} s", f"{peer / own:.1f}")
    print(
        f"\nGeometric mean of {len(ratios)}: {statistics.geometric_mean(ratios):.2f} (target: 3). "
        f"Minimum: {min(ratios):.2f} (target: 1)."
    )


def benchmark_switching(directory: Path, round_count: int) -> None:
    print_heading(
        *(
            "Pattern",
            "Generations",
            "QuickLife",
            "bgolly HashLife",
            "`cpu`",
            "`hashlife`",
            "`auto`",
        ),
        *("Better bgolly ÷ `auto` (target: 2)", "`auto` ÷ better engine (target: 1.5)"),
    )
    for name, generations in ("acorn", 50_000), ("puffer-train", 20_000), ("2048² soup", 10_000):
        universe, path = gpulife.Universe(), directory / "pattern.rle"
        if "soup" in name:
            universe.fill((0, 0, 2048, 2048), seed=1)
        else:
            universe.stamp(gpulife.pattern_named(name), 0, 0)
        gpulife.save(universe, path)
        functions = [measure_bgolly_seconds, measure_hashlife_seconds]
        functions += [
            partial(measure_gpulife_seconds, engine=e) for e in ("cpu", "hashlife", "auto")
        ]
        seconds = measure_medians([partial(f, path, generations) for f in functions], round_count)
        ratios = min(seconds[:2]) / seconds[4], seconds[4] / min(seconds[2:4])
        print_row(
            name,
            f"{generations:,}",
            *(f"{value:.3f} s" for value in seconds),
            *(f"{ratio:.2f}" for ratio in ratios),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patterns", type=Path, default=Path("/usr/share/golly/Patterns"))
    parser.add_argument("--only", choices=["collection", "switching"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.only != "collection":
        with TemporaryDirectory() as directory:
            benchmark_switching(Path(directory), options.rounds)
    if options.only != "switching":
        benchmark_collection(options.patterns, options.rounds)


if __name__ == "__main__":
    main()
