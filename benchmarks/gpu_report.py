"""Test and time the GPU engines on an NVIDIA GPU, and write a Markdown report.

    python benchmarks/gpu_report.py [-o gpu-report.md] [--quick]

It needs the extras `test` and `cuda13` or `cuda12`. The exit status is 1 if any section failed.
"""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gpulife import Universe, pattern_named
from gpulife.engines.gpu.cuda.driver import open_device
from gpulife.engines.registry import GPU_ENGINES
from gpulife.errors import GpulifeError
from gpulife.geometry import Grid

ROOT = Path(__file__).resolve().parent.parent
PYTEST_COMMAND = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short"]
TEST_PATHS = [
    "tests/engines/test_conformance.py",
    *(f"tests/engines/gpu/test_{name}.py" for name in ("engine", "self_test", "autotune", "wgpu")),
    *(f"tests/backends/test_{name}.py" for name in ("device", "auto", "streamed")),
    "tests/viewer/test_cuda_interop.py",
]
SIDE = 65536
COLD_START_PROGRAM = """
import sys, time, gpulife
universe = gpulife.Universe(int(sys.argv[2]), int(sys.argv[2]), engine=sys.argv[1])
universe.randomize(0.5, seed=1)
universe.prepare(1000)
print(f"{time.process_time():.1f} s of CPU before the first step")
"""


class Section(NamedTuple):
    passed: bool
    text: str


def run_command(*command: str, **environment: str) -> Section:
    if shutil.which(command[0]) is None:
        return Section(True, f"Not run: {command[0]} is not installed.")
    process = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return Section(process.returncode == 0, f"$ {' '.join(command)}\n{process.stdout}")


def describe_machine() -> Section:
    device = open_device()
    libraries = sorted(
        f"{distribution.name} {distribution.version}"
        for distribution in distributions()
        if distribution.name.lower().startswith(
            ("cuda", "cupy", "numba", "numpy", "nvidia", "wgpu")
        )
    )
    python = f"Python {platform.python_version()} on {platform.platform()}"
    return Section(True, "\n".join([device.name, str(device.properties), python, *libraries]))


def measure_cold_start(engine_name: str, side: int = SIDE) -> Section:
    """Start with an empty cache, and then again. Only Linux honours XDG_CACHE_HOME."""
    command = sys.executable, "-c", COLD_START_PROGRAM, engine_name, str(side)
    with TemporaryDirectory() as directory:
        cold, warm = (run_command(*command, XDG_CACHE_HOME=directory) for _ in range(2))
    if not (cold.passed and warm.passed):
        return Section(False, cold.text + warm.text)
    cold_line, warm_line = (section.text.splitlines()[-1] for section in (cold, warm))
    return Section(True, f"cold: {cold_line} (target: 10 s)\nwarm: {warm_line}")


def measure_seconds(universe: Universe, function: Callable[[], object], sample_count: int) -> float:
    """Return the median duration of `function`, excluding a first call that compiles."""
    durations = []
    for _ in range(sample_count + 1):
        universe.wait()
        start = time.perf_counter()
        function()
        universe.wait()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations[1:])


def measure_targets(
    engine_name: str, sample_count: int, side: int = SIDE, generations: int = 960
) -> Section:
    """Time a soup through `Universe`, before and after tuning. A missed target is no failure."""
    universe, duplicate = (Universe(side, side, engine=engine_name) for _ in range(2))
    engine, lines, digests = universe._backend.engine, [f"{side}x{side}"], set()
    measure = partial(measure_seconds, universe, sample_count=sample_count)

    def measure_steps(label: str) -> None:
        for length, count, cuda_target in (generations, 1, 50), (1, generations // 4, 9):
            target = "half of cuda" if engine_name == "wgpu" else f"{cuda_target} T"
            universe.randomize(0.5, seed=1)
            seconds = measure(lambda n=length, c=count: [universe.step(n) for _ in range(c)])
            rate = side * side * length * count / seconds / 1e12
            lines.append(f"{label}, step({length}): {rate:.2f} T (target on an H100: {target})")
        digests.add(universe.digest())
        lines.extend(f"    {item}" for item in (*engine.kernel_configs.dense, engine.tile_costs))

    measure_steps("cached tuning" if engine.is_tuned else "untuned")
    start = time.perf_counter()
    engine.tune_kernels()
    lines.append(f"tuning took {time.perf_counter() - start:.1f} s")
    measure_steps("tuned")

    copy_seconds = measure(partial(duplicate._backend.engine.copy_rows, engine, 0, 0, side))
    lines.append(f"one device-to-device copy: {copy_seconds * 1e3:.3f} ms")
    for name, function in {
        "fill, density 0.37": partial(universe.randomize, 0.37, 1),
        "fill, density 0.5 (target: 3)": partial(universe.randomize, 0.5, 1),
        "population (target: 3)": lambda: universe.population,
        "copy (target: 3)": universe.copy,
        "digest": universe.digest,
        "bounding box": universe.bounding_box,
    }.items():
        seconds = measure(function)
        lines.append(f"{name}: {seconds * 1e3:.3f} ms, {seconds / copy_seconds:.1f} copies")

    universe.clear()
    universe.stamp(pattern_named("gosper-gun"), 0, 0)
    seconds = measure(partial(universe.step, generations))
    lines.append(f"one Gosper gun: {seconds / generations * 1e6:.1f} us a generation")
    lines.append("The digests match." if len(digests) == 1 else "DIGEST MISMATCH.")
    return Section(len(digests) == 1, "\n".join(lines))


def measure_streaming(
    engine_name: str, sample_count: int, side: int = 2 * SIDE, generations: int = 4096
) -> Section:
    """Time a soup on a GPU that may use as much memory as one copy of the cells takes."""
    lines, digests, durations = [f"{side}x{side}"], set(), []
    for label, limit in ("resident", None), ("streamed", Grid(side, side).packed_bytes):
        universe = Universe(side, side, engine=engine_name, skip_settled=False, memory_limit=limit)
        universe.randomize(0.5, seed=1)
        durations.append(
            measure_seconds(universe, partial(universe.step, generations), sample_count)
        )
        digests.add(universe.digest())
        lines.append(f"{label}: {side * side * generations / durations[-1] / 1e12:.2f} T")
    lines.append(f"share: {durations[0] / durations[1]:.0%} (target: 80% with CUDA)")
    lines.append("The digests match." if len(digests) == 1 else "DIGEST MISMATCH.")
    return Section(len(digests) == 1, "\n".join(lines))


def measure_window(seconds: int) -> Section:
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        return Section(True, "Not run: DISPLAY is not set.")
    script = "benchmarks/window_speed.py"
    return run_command(
        sys.executable, script, "--engine", GPU_ENGINES[0], "--seconds", str(seconds)
    )


def list_sections(quick: bool) -> dict[str, Callable[[], Section]]:
    gpulife = [sys.executable, "-m", "gpulife"]
    main_job = f"run --soup 0.5 --seed 1 --size {SIDE} -g 1000 --json".split()
    # With CI set, a test with a missing requirement fails instead of being skipped.
    run_tests = partial(run_command, CI="1")
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
    sanitized_tests = [
        "tests/backends/test_device.py",
        "-k",
        "not cuda and not wgpu and not random_operations",
    ]
    if not quick:
        sanitized_tests = ["tests/backends/test_device.py", TEST_PATHS[0], "-k", "not wgpu"]
    return {
        "Machine": describe_machine,
        "Driver": partial(run_command, "nvidia-smi"),
        **{
            f"Targets, {name}": partial(measure_targets, name, 3 if quick else 9)
            for name in GPU_ENGINES
        },
        **{
            f"Streaming, {name}": partial(measure_streaming, name, 1 if quick else 3)
            for name in ("cuda", "wgpu")
        },
        "Cold start, cuda": partial(measure_cold_start, "cuda"),
        "Main job": partial(run_command, *gpulife, *main_job),
        "Window (target: 60 new views per second)": partial(measure_window, 2 if quick else 8),
        "Tests": partial(run_tests, *PYTEST_COMMAND, *TEST_PATHS),
        "Memory checker": partial(run_tests, *sanitizer, *PYTEST_COMMAND, "-n0", *sanitized_tests),
        "Benchmarks": partial(
            run_command, *gpulife, "bench", "--details", *(["--quick"] if quick else [])
        ),
    }


def write_report(path: Path, sections: dict[str, Callable[[], Section]]) -> bool:
    """Return whether all `sections` passed. Flush each one, so that it survives a later crash."""
    all_passed = True
    with path.open("w", encoding="utf-8") as report:
        report.write("# gpulife on a GPU\n")
        for title, create_section in sections.items():
            print(f"{title}...", file=sys.stderr)
            try:
                passed, text = create_section()
            except GpulifeError as error:
                passed, text = False, str(error)
            all_passed &= passed
            report.write(f"\n## {title}{'' if passed else ': FAILED'}\n\n````\n{text}\n````\n")
            report.flush()
    return all_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument(
        "--quick",
        action="store_true",
        help="fewer samples, and fewer tests under the memory checker",
    )
    options = parser.parse_args()
    try:
        open_device()
        passed = write_report(options.output, list_sections(options.quick))
    except (GpulifeError, OSError) as error:
        sys.exit(f"cannot create the report: {error}")
    print(f"{'Passed' if passed else 'FAILED'}: see {options.output}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
