"""Runs the benchmark, and builds its report: the JSON object behind every output."""

import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from gpulife.bench.cases import BenchConfig, Case, plan_cases
from gpulife.bench.measure import Timing, measure_case
from gpulife.bench.summary import JsonObject, build_summary
from gpulife.bench.targets import Target, probe_targets
from gpulife.errors import EngineError, SizeError
from gpulife.rules import Rule

ProgressCallback = Callable[[str, float], object]
"""Receives a description of the next task, and the fraction of the tasks that are complete."""

_LIBRARIES = "gpulife", "numba", "numpy", "wgpu", "numba-cuda", "cupy-cuda12x", "cupy-cuda13x"


def run_suite(
    config: BenchConfig,
    rule: Rule,
    on_progress: ProgressCallback,
    sides: Sequence[int] = (),
    threads: int | None = None,
    includes_details: bool = False,
) -> JsonObject:
    """Return the report. Without `includes_details`, only the cases of its summary are run."""
    on_progress("Finding the devices", 0)
    targets, unavailable_reasons = probe_targets(rule)
    plan = plan_cases(targets, rule, config, sides, includes_details)
    _require_sides(sides, [case for case, _ in plan])
    timings: list[Timing] = []
    failures: list[JsonObject] = []
    for index, (case, target) in enumerate(plan):
        if any(_is_precluded(case, target, failure) for failure in failures):
            continue
        on_progress(f"Timing {target.engine} at {case.side}²", index / len(plan))
        try:
            timings.append(measure_case(case, target.engine, rule, threads, config))
        except (SizeError, EngineError) as error:
            failures.append(
                {
                    "engine": target.engine,
                    "size": case.side,
                    "out_of_memory": isinstance(error, SizeError),
                    "message": str(error),
                }
            )
    if all(failure["out_of_memory"] for failure in failures):
        _require_sides(sides, [timing.case for timing in timings])
    results = build_results(timings)
    return {
        "rule": str(rule),
        "threads": threads,
        "software": _get_software_versions(),
        "hardware": {target.engine: target.device for target in targets},
        "drivers": {t.engine: t.driver_version for t in targets if t.driver_version},
        "absent": unavailable_reasons,
        "failures": failures,
        "summary": build_summary(targets, results, failures),
        "results": results,
    }


def _require_sides(sides: Sequence[int], cases: Sequence[Case]) -> None:
    if oversized := set(sides) - {case.side for case in cases}:
        raise SizeError(f"--size {min(oversized)} fits no engine's memory; see `gpulife info`")


def _is_precluded(case: Case, target: Target, failure: JsonObject) -> bool:
    """A lack of memory precludes an engine's larger cases, and any other error all its cases."""
    min_side = failure["size"] if failure["out_of_memory"] else 0
    return failure["engine"] == target.engine and case.side >= min_side


def _get_software_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "system": platform.platform()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def build_results(timings: Sequence[Timing]) -> list[JsonObject]:
    """Return one JSON object per timing."""
    return [
        _build_result(timing, {peer.engine: peer for peer in timings if peer.case == timing.case})
        for timing in timings
    ]


def _build_result(timing: Timing, peers: dict[str, Timing]) -> JsonObject:
    case, rate = timing.case, timing.median_rate
    # The digests cover the cells between the sampled regions, but not which engine is incorrect.
    confirmed_digests = {peer.digest for peer in peers.values() if peer.is_confirmed}
    return {
        "size": case.side,
        "workload": "dense" if case.is_dense else "sparse",
        "steps": "single" if case.is_single_step else "long",
        "engine": timing.engine,
        "generations_per_second": rate,
        # A sparse case skips most cells, which must not count as updates.
        "cell_updates_per_second": rate * case.side**2 if case.is_dense else None,
        "spread": timing.spread,
        "samples": timing.rates,
        **{
            f"speedup_over_{name}": rate / peers[name].median_rate if name in peers else None
            for name in ("reference", "cpu")
        },
        "digest": timing.digest,
        "agrees": timing.is_confirmed and len(confirmed_digests) == 1,
        "compared_with": timing.second_engine,
        "compared_cells": "all" if timing.is_whole_compared else "sampled",
    }
