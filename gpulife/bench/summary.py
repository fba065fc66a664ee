"""Reduces the results to one entry for each device, and to a one-line answer."""

from collections.abc import Sequence
from typing import Any

from gpulife.bench.targets import GPU_KINDS, Target

JsonObject = dict[str, Any]

_KIND_ORDER = "discrete", "integrated", "cpu", "software"


def format_quantity(value: float) -> str:
    for factor, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if value >= factor:
            return f"{value / factor:,.1f} {prefix}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def build_summary(
    targets: Sequence[Target], results: Sequence[JsonObject], failures: Sequence[JsonObject]
) -> JsonObject:
    """The rates are those of long steps of a dense soup, at each device's best size."""
    rates: dict[str, dict[int, float]] = {target.engine: {} for target in targets}
    for result in results:
        if (result["workload"], result["steps"]) == ("dense", "long"):
            rates[result["engine"]][result["size"]] = result["cell_updates_per_second"]
    targets_by_device: dict[str, list[Target]] = {}
    for target in sorted(targets, key=lambda target: _KIND_ORDER.index(target.kind)):
        if target.engine != "reference":
            targets_by_device.setdefault(target.device, []).append(target)
    devices = [
        _summarize_speed(group, rates) | _summarize_capacity(group, rates, failures)
        for group in targets_by_device.values()
    ]
    mismatches = list(dict.fromkeys(result["engine"] for result in results if not result["agrees"]))
    return {
        "answer": _format_answer(devices, mismatches),
        "devices": devices,
        "mismatched_engines": mismatches,
    }


def _summarize_speed(targets: Sequence[Target], rates: dict[str, dict[int, float]]) -> JsonObject:
    best = max(targets, key=lambda target: max(rates[target.engine].values(), default=0))
    best_rates, cpu_rates = rates[best.engine], rates["cpu"]
    rate = max(best_rates.values(), default=None)
    speedup = crossover_side = None
    if rate and cpu_rates and best.kind in GPU_KINDS:
        speedup = rate / max(cpu_rates.values())
        for side in sorted(best_rates.keys() & cpu_rates.keys(), reverse=True):
            if best_rates[side] <= cpu_rates[side]:
                break
            crossover_side = side
    return {
        "device": best.device,
        "kind": best.kind,
        "engine": best.engine,
        "cell_updates_per_second": rate,
        "speedup_over_cpu": speedup,
        "wins_from_size": crossover_side,
    }


def _summarize_capacity(
    targets: Sequence[Target], rates: dict[str, dict[int, float]], failures: Sequence[JsonObject]
) -> JsonObject:
    """Use the free memory if it is known and no allocation failed, else the largest side run."""
    exhausted_engines = {failure["engine"] for failure in failures if failure["out_of_memory"]}
    known_sides = [
        target.max_side
        for target in targets
        if target.is_memory_known and target.engine not in exhausted_engines
    ]
    measured_sides = [side for target in targets for side in rates[target.engine]]
    return {
        "largest_side": max(known_sides or measured_sides, default=None),
        "largest_side_is_lower_bound": not known_sides,
    }


def _format_answer(devices: Sequence[JsonObject], mismatches: Sequence[str]) -> str:
    if mismatches:
        names = ", ".join(mismatches)
        return f"No valid result: the cells of {names} differ from those of a second engine."
    gpus = [device for device in devices if device["kind"] in GPU_KINDS]
    gpu = max(gpus, key=lambda device: device["cell_updates_per_second"] or 0, default=None)
    cpu = next(device for device in devices if device["kind"] == "cpu")
    if gpu is None:
        return f"No usable GPU was found; the CPU {_format_rate(cpu)}."
    speedup, side = gpu["speedup_over_cpu"], gpu["wins_from_size"]
    if speedup is None:
        return f"The {gpu['device']} {_format_rate(gpu)}; the CPU {_format_rate(cpu)}."
    if speedup < 1:
        return f"The CPU is {format_quantity(1 / speedup)}x as fast as the {gpu['device']}."
    crossover = f", and wins from {side}² cells" if side else " at its best size"
    return f"The {gpu['device']} is {format_quantity(speedup)}x as fast as the CPU{crossover}."


def _format_rate(device: JsonObject) -> str:
    rate = device["cell_updates_per_second"]
    return f"does {format_quantity(rate)} cell updates per second" if rate else "was not measured"
