"""The text form of the result that `run` and `replay` print."""

from typing import Any

from gpulife.rules import parse_rule
from gpulife.rules.topology import describe_topology


def format_summary(summary: dict[str, Any], extra_rows: dict[str, str]) -> str:
    """Return the fields of `summarize_universe` in `summary`, then `extra_rows`, one per line."""
    size = "{width}x{height}".format_map(summary) if summary["width"] else "infinite plane"
    rule = summary["rule"] + summary.get("surface", "")
    if topology := parse_rule(rule)[1]:
        size = describe_topology(topology)
    rows = {
        "universe": f"{size}, {rule}",
        **{name: summary[name] for name in ("generation", "population", "digest")},
        **extra_rows,
    }
    return "\n".join(f"{name:<11}{value}" for name, value in rows.items())
