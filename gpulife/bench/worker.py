"""The quick benchmark as the window's subprocess. It prints one JSON object per line."""

import json
import os

from gpulife.bench import tables
from gpulife.bench.cases import QUICK_CONFIG
from gpulife.bench.markdown import format_markdown
from gpulife.bench.suite import run_suite
from gpulife.bench.summary import JsonObject
from gpulife.rules import Rule


def format_result(report: JsonObject) -> JsonObject:
    """Return the fields of the window's `BenchmarkResult`."""
    summary = report["summary"]
    bars = [
        {
            "label": row["device"],
            "caption": _format_caption(row),
            "rate": device["cell_updates_per_second"] or 0,
        }
        for device, row in zip(summary["devices"], tables.format_summary_rows(report), strict=True)
    ]
    return {
        "answer": summary["answer"],
        "is_valid": not summary["mismatched_engines"],
        "bars": bars,
        "notes": " ".join(tables.list_notes(report)),
        "markdown": format_markdown(report),
    }


def _format_caption(row: tables.Row) -> str:
    return "   ·   ".join(
        f"{heading}: {text}" for heading, text in row.items() if text and heading != "device"
    )


def main() -> None:
    # A driver may print to standard output, so the messages use a private descriptor.
    with open(os.dup(1), "w", buffering=1, encoding="ascii") as messages:  # noqa: PTH123
        os.dup2(2, 1)

        def send_progress(description: str, fraction: float) -> None:
            print(json.dumps({"progress": [description, fraction]}), file=messages)

        report = run_suite(QUICK_CONFIG, Rule(), send_progress)
        print(json.dumps({"result": format_result(report)}), file=messages)


if __name__ == "__main__":
    main()
