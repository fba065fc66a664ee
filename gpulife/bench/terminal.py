"""Prints the report as plain text."""

from collections.abc import Sequence

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from gpulife.bench import tables
from gpulife.bench.cases import BenchConfig
from gpulife.bench.summary import JsonObject, format_quantity
from gpulife.engines.registry import list_detected_gpu_engines

_MAX_TABLE_WIDTH = 200
"""At the width of a narrow terminal, rich would truncate the figures and the verdicts."""


def print_report(report: JsonObject, config: BenchConfig, includes_details: bool) -> None:
    console = Console(markup=False, emoji=False, highlight=False, width=_MAX_TABLE_WIDTH)
    console.print(report["summary"]["answer"], style="bold", soft_wrap=True)
    console.print(_build_table(tables.format_summary_rows(report)))
    lines = tables.list_notes(report)
    lines += [f"{failure['engine']}: {failure['message']}" for failure in report["failures"]]
    # An engine whose hardware is present can be repaired, so its reason is always shown.
    detected_engines = list_detected_gpu_engines()
    lines += [
        f"{engine} is unavailable: {reason}"
        for engine, reason in report["absent"].items()
        if includes_details or engine.partition(":")[0] in detected_engines
    ]
    if not includes_details:
        lines.append("Add --details for every size and workload, or --markdown to share this.")
        console.print("\n".join(lines), soft_wrap=True)
        return
    limit = format_quantity(config.max_reference_updates)
    lines += [
        f"\nMedians of {config.sample_count} samples, ± half their range.",
        f"The reference engine skips cases of more than {limit} cell updates.\n",
    ]
    console.print("\n".join(lines), soft_wrap=True)
    for title, rows in tables.format_detail_tables(report).items():
        console.print(_build_table(rows, title))


def _build_table(rows: Sequence[tables.Row], title: str | None = None) -> Table:
    table = Table(title=title, title_justify="left", box=SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for heading in rows[0]:
        table.add_column(heading, justify="left" if heading in tables.TEXT_COLUMNS else "right")
    for row in rows:
        table.add_row(*row.values())
    return table
