"""The text that the terminal, the Markdown and the window share: table rows and notes."""

from collections.abc import Sequence

from gpulife.bench.summary import JsonObject, format_quantity
from gpulife.bench.targets import GPU_KINDS

Row = dict[str, str]
"""The text of each cell, by column heading."""

TEXT_COLUMNS = "device", "engine", "compared with", "cells"
"""The others contain numbers."""

_KIND_LABELS = {
    "discrete": "GPU",
    "integrated": "Integrated GPU",
    "cpu": "CPU",
    "software": "Software, not a GPU",
}
_TITLES = {
    "dense": "Dense soup, no tiles skipped",
    "sparse": "Four small patterns",
    "long": "long runs",
    "single": "single steps",
}


def has_gpu(report: JsonObject) -> bool:
    return any(device["kind"] in GPU_KINDS for device in report["summary"]["devices"])


def label_engine(report: JsonObject, engine: str) -> str:
    kinds = {device["engine"]: device["kind"] for device in report["summary"]["devices"]}
    return f"{engine} (software)" if kinds.get(engine) == "software" else engine


def format_summary_rows(report: JsonObject) -> list[Row]:
    """Return one row per device. A column that would be empty is omitted."""
    rows = [_format_device(device) for device in report["summary"]["devices"]]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return [{heading: row[heading] for heading in headings} for row in rows]


def _format_device(device: JsonObject) -> Row:
    rate, speedup = device["cell_updates_per_second"], device["speedup_over_cpu"]
    crossover = f"{device['wins_from_size']}²" if device["wins_from_size"] else "never"
    prefix, side = "at least " * device["largest_side_is_lower_bound"], device["largest_side"]
    return {
        "device": f"{_KIND_LABELS[device['kind']]}: {device['device']}",
        "engine": device["engine"],
        "updates/s": format_quantity(rate) if rate else "not measured",
        "vs CPU": f"{format_quantity(speedup)}x" if speedup else "",
        "wins from": crossover if speedup else "",
        "largest universe": f"{prefix}{side}²" if side else "unknown",
    }


def format_detail_tables(report: JsonObject) -> dict[str, list[Row]]:
    """Return the rows of each combination of workload and step mode, by title."""
    baselines = ("reference", "cpu") if has_gpu(report) else ("reference",)
    tables: dict[str, list[Row]] = {}
    for result in report["results"]:
        row = _format_result(result, baselines) | {"engine": label_engine(report, result["engine"])}
        title = f"{_TITLES[result['workload']]}: {_TITLES[result['steps']]}"
        tables.setdefault(title, []).append(row)
    return tables


def _format_result(result: JsonObject, baselines: Sequence[str]) -> Row:
    def format_speedup(name: str) -> str:
        speedup = result[f"speedup_over_{name}"]
        is_shown = speedup and result["engine"] not in (name, "reference")
        return f"{format_quantity(speedup)}x" if is_shown else ""

    update_rate = result["cell_updates_per_second"]
    return {
        "size": f"{result['size']}²",
        "engine": result["engine"],
        **({"updates/s": format_quantity(update_rate)} if update_rate else {}),
        "gen/s": format_quantity(result["generations_per_second"]),
        "spread": f"±{result['spread']:.0%}",
        **{f"vs {name}": format_speedup(name) for name in baselines},
        "compared with": f"{result['compared_with']}, {result['compared_cells']}",
        "cells": "agree" if result["agrees"] else "DIFFER",
    }


def list_notes(report: JsonObject) -> list[str]:
    """Return the sentences below the summary. They quote no error message: it may have a path."""
    summary, threads = report["summary"], report["threads"]
    settings = f"rule {report['rule']}" + (f" with --threads {threads}" if threads else "")
    notes = [f"Best rates on a 50% soup under {settings}."]
    if not summary["mismatched_engines"]:
        notes[0] += " A second engine confirmed every measurement."
    for failure in report["failures"]:
        outcome = "ran out of memory" if failure["out_of_memory"] else "failed"
        notes.append(f"The {failure['engine']} engine {outcome} at {failure['size']}².")
    if any(device["largest_side_is_lower_bound"] for device in summary["devices"]):
        notes.append('"At least" is the largest size that ran, where the free memory is unknown.')
    if not has_gpu(report):
        notes.append("To use a GPU, install its driver for Vulkan, Metal, Direct3D 12 or CUDA.")
    return notes
