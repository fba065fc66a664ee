"""Times every feature of the library and the CLI: at three grid sizes, and on every backend.

An operation on the whole grid also shows, in brackets, its time relative to one copy of the packed
cells.
"""

import argparse
import os
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from support import (
    GPULIFE,
    capture_stdout,
    create_soup,
    measure_median_seconds,
    measure_seconds,
    measure_step_seconds,
    print_heading,
    print_row,
)

import gpulife
from gpulife.geometry import Viewport, count_blocks
from gpulife.history import Fill, History, Step, Toggle
from gpulife.imaging.pictures import render_picture

SIZES = [(84, 54), (5501, 4703), (17401, 14873)]
Feature = tuple[str, Callable[[], object]]


BACKEND_SIDE = 4096
BACKENDS: dict[str, dict[str, Any]] = {
    "dense": {"engine": "cpu"},
    "streamed": {"engine": "cpu", "memory_limit": 3 * 2**20},
    "hashlife torus": {"engine": "hashlife"},
    "infinite plane": {"width": None, "height": None},
    "wgpu": {"engine": "wgpu"},
}


def iter_library_features(
    width: int, height: int, directory: Path, options: dict[str, Any]
) -> Iterator[Feature]:
    """`options` are arguments of `Universe`."""
    universe = gpulife.Universe(**{"width": width, "height": height} | options)
    box = 0, 0, width, height
    universe.fill(box, 0.5, 1)
    engine = universe.requested_engine
    gun, pattern, array = (
        gpulife.pattern_named("gosper-gun"),
        universe.to_pattern(),
        universe.to_array(),
    )

    def prepend_step(query: Callable[[], object]) -> Callable[[], object]:
        return lambda: (universe.step(1), query())

    def render_view(shift: int) -> object:
        column_count = min(1280, count_blocks(width, shift))
        row_count = min(720, count_blocks(height, shift))
        return universe.render_view(Viewport(0, 0, column_count, row_count, shift))

    yield "fill, density 0.5", lambda: (universe.fill(box, 0.5, 1), universe.wait())
    yield "fill, density 0.37", lambda: (universe.fill(box, 0.37, 1), universe.wait())
    yield "step(1)", prepend_step(universe.wait)
    yield "step(1), population", prepend_step(lambda: universe.population)
    yield "step(1), bounding box", prepend_step(universe.bounding_box)
    yield "step(32)", lambda: (universe.step(32), universe.wait())
    yield "digest", universe.digest
    yield "toggle", lambda: universe.toggle(5, 7)
    yield "stamp a gun", lambda: universe.stamp(gun, -9, -3)
    yield "stamp everything", lambda: universe.stamp(pattern, 17, 9, "xor")
    yield "copy", lambda: universe.copy().wait()
    other = universe.copy()
    other.fill(box, 0.5, 2)
    yield "count_differences", lambda: universe.count_differences(other)
    yield "density map, 8", lambda: universe.compute_density_map(8, box)
    yield "step(1), density map, 64", prepend_step(lambda: universe.compute_density_map(64))
    densities = np.random.default_rng(1).random((height // 16, width // 16))
    yield "fill from a density map", lambda: (other.randomize(densities, 1), other.wait())
    yield "DLPack, both ways", lambda: gpulife.Universe.from_array(universe, engine=engine)
    yield "to_pattern", universe.to_pattern
    yield "rotate that pattern", lambda: pattern.rotated(1)
    yield "to_array", universe.to_array
    yield "from_array", lambda: gpulife.Universe.from_array(array, engine=engine)
    yield "view of cells", lambda: render_view(0)
    yield "view of everything", lambda: render_view(max(0, (width // 1281).bit_length()))
    yield "picture", lambda: render_picture(universe)
    universe.fill(box, 0.5, 1)
    for suffix in (".gpulife", ".rle", ".npy", ".png"):
        path = directory / f"soup{suffix}"
        yield f"save {suffix}", lambda path=path: gpulife.save(universe, path)
        yield (
            f"load {suffix}",
            lambda path=path: gpulife.load(path, universe.surface and box[2:], engine),
        )
    history = History(universe)
    yield "toggle, undo", lambda: (history.apply(Toggle(1, 1)), history.undo())
    fill_action = Fill(box, 0.5, 2)
    yield "fill, undo", lambda: (history.apply(fill_action), history.undo())
    yield "step(1), reset", lambda: (history.apply(Step(1)), history.reset())
    history.close()


def iter_cli_features(width: int, height: int, directory: Path, engine: str) -> Iterator[Feature]:
    soup_run = f"run --soup 0.5 --seed 1 --size {width}x{height}"
    for name, arguments in {
        "run -g 100": f"{soup_run} -g 100",
        "run -g 10000": f"{soup_run} -g 10000",
        "run -g 10000 --until-stable": f"{soup_run} -g 10000 --until-stable",
        "run -g 100 --csv": f"{soup_run} -g 100 --csv {directory}/a.csv",
        "run -g 100 --gif --every 10": f"{soup_run} -g 100 --gif {directory}/a.gif --every 10",
        "run -g 100 --log": f"{soup_run} -g 100 --log {directory}/a.log --force",
        "replay": f"replay {directory}/a.log",
        "run .rle -o .rle": f"run {directory}/soup.rle -g 0 -o {directory}/a.rle",
        "run .gpulife -o .gpulife": f"run {directory}/soup.gpulife -g 0 -o {directory}/a.gpulife",
    }.items():
        command = [*GPULIFE, *arguments.split(), "--engine", engine]
        yield f"`{name}`", lambda command=command: capture_stdout(*command)


def format_duration(elapsed: float) -> str:
    if elapsed < 1e-3:
        return f"{elapsed * 1e6:.0f} µs" if elapsed > 1e-6 else "under 1 µs"
    return f"{elapsed * 1e3:.3g} ms" if elapsed < 1 else f"{elapsed:.2f} s"


def print_startup_times(directory: Path) -> None:
    print_heading("Start-up", "First ever", "Warm")
    for index, arguments in enumerate(
        ["--help", "run glider -g 1", "run glider -g 1 --rule B3/S2-i34q"]
    ):
        cache_directory = str(directory / f"cache{min(index, 1)}")
        environment = os.environ | {"XDG_CACHE_HOME": cache_directory}

        def run_command(
            arguments: str = arguments, environment: dict[str, str] = environment
        ) -> None:
            command = [*GPULIFE, *arguments.split()]
            subprocess.run(command, env=environment, capture_output=True, check=True)

        print_row(
            f"`{arguments}`",
            format_duration(measure_seconds(run_command)),
            format_duration(measure_median_seconds(run_command)),
        )


def print_size_table(directory: Path, engine: str, has_library: bool, has_commands: bool) -> None:
    rows: dict[str, list[str]] = defaultdict(list)
    for width, height in SIZES:
        packed = np.ones(width * height // 8, np.uint8)
        copy_seconds = measure_median_seconds(packed.copy, 9)
        rows["one copy of the packed cells"].append(format_duration(copy_seconds))
        # The commands read the files that the library's features write.
        for name, function in iter_library_features(width, height, directory, {"engine": engine}):
            function()
            if has_library:
                elapsed = measure_median_seconds(function)
                ratio = elapsed / copy_seconds
                suffix = f" ({ratio:.1f})" if width > 1000 and ratio > 0.25 else ""
                rows[name].append(format_duration(elapsed) + suffix)
        for name, function in iter_cli_features(width, height, directory, engine):
            if has_commands:
                rows[name].append(format_duration(min(map(measure_seconds, [function] * 2))))
    print_heading("Feature", *(f"{width}×{height}" for width, height in SIZES))
    for name, cells in rows.items():
        print_row(name, *cells)


def print_backend_table(directory: Path) -> None:
    rows: dict[str, list[str]] = defaultdict(list)
    for options in BACKENDS.values():
        for name, function in iter_library_features(BACKEND_SIDE, BACKEND_SIDE, directory, options):
            try:
                cell = format_duration(min(map(measure_seconds, [function] * 2)))
            except gpulife.GpulifeError:
                cell = "refused"
            rows[name].append(cell)
    print_heading(f"A {BACKEND_SIDE}² soup", *BACKENDS)
    for name, cells in rows.items():
        print_row(name, *cells)


def print_small_jobs(engine: str) -> None:
    def measure_generation(universe: gpulife.Universe, generations: int, call_count: int) -> str:
        samples = [measure_step_seconds(universe, generations, call_count) for _ in range(9)]
        return format_duration(statistics.median(samples) / call_count / generations)

    def run_rule(rule: str) -> int:
        universe = gpulife.Universe(256, 256, rule, engine)
        universe.randomize(0.5, 1)
        universe.step(1000)
        return universe.population

    print_heading("Small job", "Time")
    run_rule("B3/S23")
    rng = np.random.default_rng()
    digits = ("".join(map(str, np.flatnonzero(rng.random(8) < 0.4) + 1)) for _ in range(18))
    samples = [measure_seconds(partial(run_rule, f"B{b}/S{next(digits)}")) for b in digits]
    print_row(
        "a new Life-like rule, 256², 1000 generations", format_duration(statistics.median(samples))
    )
    for width, height in (1, 10**6), (10**6, 1), (100, 10**5):
        universe = create_soup(width, height, "B2/S0", engine)
        for generations in 1, 4, 32:
            name = f"{width}×{height}, a generation of `step({generations})`"
            print_row(name, measure_generation(universe, generations, 2))
    for pattern, pattern_count in product(("pulsar", "glider"), (1, 5)):
        universe = gpulife.Universe(65536, 65536, engine=engine)
        for index in range(pattern_count):
            universe.stamp(gpulife.pattern_named(pattern), 9000 * index + 70, 11000 * index + 70)
        name = f"`step(1)` on 65536² with {pattern_count} × {pattern}"
        print_row(name, measure_generation(universe, 1, 1000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="cpu")
    parts = ["library", "commands", "backends", "small", "start-up"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    options = parser.parse_args()
    with TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        if "library" in options.only or "commands" in options.only:
            flags = "library" in options.only, "commands" in options.only
            print_size_table(directory, options.engine, *flags)
        if "backends" in options.only:
            print_backend_table(directory)
        if "small" in options.only:
            print_small_jobs(options.engine)
        if "start-up" in options.only:
            print_startup_times(directory)


if __name__ == "__main__":
    main()
