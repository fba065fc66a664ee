"""The `gpulife replay` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from gpulife import history
from gpulife.cli import options
from gpulife.cli.summary import format_summary
from gpulife.runner.run import summarize_universe


def replay_log(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A file written by --log.")],
    engine: options.EngineOption = "auto",
    against: Annotated[
        str | None,
        options.OptionGroup.HARDWARE.create_option(
            metavar="NAME", help="Compare with a second engine, cell by cell."
        ),
    ] = None,
    threads: options.ThreadsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Replay a log without a window, and verify its digests."""
    from rich.console import Console

    with Console(stderr=True).status("Replaying") as status:
        result = history.replay(
            log, engine, against, threads, lambda line: status.update(f"Replayed line {line:,}")
        )
    summary = _build_summary(result, against)
    typer.echo(json.dumps(summary) if as_json else _format_result(summary))
    if result.is_truncated:
        options.print_notice(f"{log} is truncated; it was replayed up to its last complete line")
    if result.fault:
        options.print_notice(
            f"gpulife: {_format_fault(result.fault, result.universe.engine, against)}"
        )
        raise typer.Exit(1)


def _build_summary(result: history.Replay, against: str | None) -> dict[str, Any]:
    fault = result.fault
    return summarize_universe(result.universe) | {
        "against": against,
        "actions": result.action_count,
        "digests_checked": result.digest_count,
        "cut_short": result.is_truncated,
        "fault": fault and {"kind": type(fault).__name__.lower(), **asdict(fault)},
    }


def _format_result(summary: dict[str, Any]) -> str:
    engine_names = " and ".join(filter(None, (summary["engine"], summary["against"])))
    outcome = "all match" if summary["digests_checked"] else "nothing to verify"
    if summary["fault"]:
        outcome = "stopped at a fault"
    rows = {
        "actions": f"{summary['actions']} on {engine_names}",
        "checked": f"{summary['digests_checked']} logged digests: {outcome}",
    }
    return format_summary(summary, rows)


def _format_fault(
    fault: history.Mismatch | history.Divergence, engine: str, against: str | None
) -> str:
    location = f"line {fault.line} ({fault.action})"
    if isinstance(fault, history.Divergence):
        location += f", action {fault.part}" if fault.part else ""
        return (
            f"the engines diverge at {location}, generation {fault.generation}: cell "
            f"({fault.x}, {fault.y}) is {fault.states[0]} on {engine} "
            f"and {fault.states[1]} on {against}"
        )
    logged = {"generation": fault.logged_generation, "digest": fault.logged_digest}
    expected = " and ".join(
        f"{name} {value}" for name, value in logged.items() if value is not None
    )
    hint = "both engines agree" if against else "--against ENGINE compares two engines"
    return f"the replay differs from the log at {location}: expected {expected}; {hint}"
