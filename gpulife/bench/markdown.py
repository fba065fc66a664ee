"""Formats the report for a public forum: it has no user name, host name, path or error message."""

import platform
import re
from collections.abc import Iterable, Sequence

from gpulife.bench import tables
from gpulife.bench.summary import JsonObject
from gpulife.system.cpu_limits import get_cpu_count


def format_markdown(report: JsonObject, includes_details: bool = False) -> str:
    blocks = [
        f"**{_escape_text(report['summary']['answer'])}**",
        _format_table(tables.format_summary_rows(report)),
        _escape_text(" ".join(tables.list_notes(report))),
        "\n".join(f"- {_escape_text(line)}" for line in _describe_environment(report)),
    ]
    if includes_details:
        for title, rows in tables.format_detail_tables(report).items():
            blocks += [f"**{title}**", _format_table(rows)]
    return "\n\n".join(blocks)


def _describe_environment(report: JsonObject) -> list[str]:
    # The suffix of a custom kernel's release often has the name of its builder or its host.
    release = re.split(r"[^0-9.]", platform.release())[0]
    system = f"{platform.system()} {release} on {platform.machine()}"
    versions = {name: text for name, text in report["software"].items() if name != "system"}
    fields = {
        "System": [system, f"{get_cpu_count()} CPU threads"],
        "Versions": [f"{name} {text}" for name, text in versions.items()],
        "Drivers": [f"{text} ({engine})" for engine, text in report["drivers"].items()],
        "Unavailable engines": list(report["absent"]),
    }
    return [f"{name}: {', '.join(values)}" for name, values in fields.items() if values]


def _format_table(rows: Sequence[tables.Row]) -> str:
    alignments = ["---" if heading in tables.TEXT_COLUMNS else "--:" for heading in rows[0]]
    return "\n".join(map(_format_line, [rows[0], alignments, *(row.values() for row in rows)]))


def _format_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escape_text, cells))} |"


def _escape_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&]", r"\\\g<0>", text)
