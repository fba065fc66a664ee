"""The `gpulife info` command."""

import json
from contextlib import suppress
from typing import Any

import typer

from gpulife.cli.options import JsonOption
from gpulife.errors import GpulifeError
from gpulife.geometry import MAX_PLANE_COORDINATE
from gpulife.rules import Rule

_HASHLIFE_LIMIT = "the infinite plane, and tori whose sides are powers of two up to 2^62"
_KIND_LABELS = {
    "discrete": "discrete GPU",
    "integrated": "integrated GPU",
    "software": "software driver, used only by name",
}
_AUTO_CONDITIONS = {
    "discrete": " for a job that repays its start-up, and otherwise cpu",
    "integrated": " for a long job if it measures faster than the CPU, and otherwise cpu",
}


def show_info(as_json: JsonOption = False) -> None:
    """Show the engines, their devices and the largest universe on each, resident and streamed."""
    from gpulife.engines.registry import ENGINE_NAMES

    engines = {name: _describe_engine(name) for name in ENGINE_NAMES}
    auto_engine = next(
        name
        for name, details in engines.items()
        if details["usable"] and details.get("kind") != "software"
    )
    condition = _AUTO_CONDITIONS.get(engines[auto_engine].get("kind", ""), "")
    engines["hashlife"] = _describe_hashlife(engines["cpu"])
    if as_json:
        typer.echo(json.dumps({"auto": auto_engine, "engines": engines}))
        return
    for name, details in engines.items():
        if details["usable"]:
            max_side, free_gb = details["largest_side"], details["free_bytes"] / 1e9
            kind = f" ({_KIND_LABELS[details['kind']]})" if "kind" in details else ""
            typer.echo(f"{name:<10} {details['device']}{kind}")
            limit = _HASHLIFE_LIMIT if name == "hashlife" else f"up to {max_side}x{max_side}"
            typer.echo(f"{'':<10} {free_gb:,.1f} GB free: {limit}")
            if (side := details.get("largest_streamed_side", 0)) > max_side:
                typer.echo(f"{'':<10} streamed from host memory: up to {side}x{side}")
            if details.get("device_count", 1) > 1:
                typer.echo(f"{'':<10} {name}:all uses {details['device_count']} GPUs")
        else:
            typer.echo(f"{name:<10} not usable: {details['reason']}")
    typer.echo(f"\nauto selects {auto_engine}{condition}.")
    typer.echo("On the infinite plane, it switches between that and hashlife during a run.")


def _describe_hashlife(cpu_details: dict[str, Any]) -> dict[str, Any]:
    return (
        cpu_details | {"largest_side": MAX_PLANE_COORDINATE, "largest_streamed_side": 0}
        if cpu_details["usable"]
        else cpu_details
    )


def _describe_engine(name: str) -> dict[str, Any]:
    from gpulife.backends.partitioned.stream_plan import compute_max_streamed_side
    from gpulife.engines.base import DeviceEngine
    from gpulife.engines.registry import compute_max_side, load_devices, load_verified_engine

    try:
        engine_class = load_verified_engine(name, Rule())
    except GpulifeError as error:
        return {"usable": False, "reason": str(error)}
    details = {
        "usable": True,
        "device": engine_class.get_device_name(),
        "free_bytes": engine_class.get_free_bytes(),
        "largest_side": compute_max_side(engine_class),
        "largest_streamed_side": compute_max_streamed_side([engine_class]),
    }
    if issubclass(engine_class, DeviceEngine):
        details |= {"kind": engine_class.get_device_kind(), "device_count": 1}
        # Another device that cannot start does not make this one unusable.
        with suppress(GpulifeError):
            details["device_count"] = len(load_devices(f"{name}:all"))
    return details
