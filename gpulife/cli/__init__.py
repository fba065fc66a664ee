"""The gpulife command. Each subcommand is a module that imports heavy dependencies lazily."""

import io
import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from gpulife.cli import bench, census, identify, info, patterns, replay, run, view
from gpulife.cli.help import Command, CommandGroup
from gpulife.cli.options import UsageError, print_notice
from gpulife.cli.suggestions import is_source, suggest_command
from gpulife.errors import DisplayError, GpulifeError
from gpulife.system.mpi_launcher import get_rank_and_count

_COMMANDS: dict[str, Callable[..., None]] = {
    "view": view.view_universe,
    "run": run.run_universe,
    "identify": identify.identify_source,
    "census": census.take_census,
    "bench": bench.run_benchmarks,
    "replay": replay.replay_log,
    "patterns": patterns.list_patterns,
    "info": info.show_info,
}

app = typer.Typer(
    cls=CommandGroup,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=Command)(_command)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"gpulife {version('gpulife')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Conway's Game of Life on very large grids and the infinite plane, on the GPU or the CPU.

    With no command, the arguments are those of `gpulife view`.
    """


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if get_rank_and_count()[0] and arguments[:1] == ["run"] and "--no-mpi" not in arguments:
        # Only rank 0 prints: the other ranks would duplicate its output.
        sys.stdout = sys.stderr = io.StringIO()
    logging.basicConfig(format="%(message)s")
    try:
        sys.exit(_invoke_app(_resolve_command(arguments)) if arguments else _run_demo())
    except typer.TyperException as error:
        help_command = f"help {arguments[0]}" if arguments[0] in _COMMANDS else "help"
        print_notice(f"gpulife: {error.format_message()}\nSee `gpulife {help_command}`.")
        sys.exit(error.exit_code)
    except (GpulifeError, OSError) as error:
        print_notice(f"gpulife: {error}")
        sys.exit(1)
    except typer.Abort as error:
        # Typer converts an EOFError to this.
        print_notice(f"gpulife: unexpected end of input: {error.__cause__}")
        sys.exit(1)
    except MemoryError:
        print_notice("gpulife: out of memory; `gpulife info` shows the largest universe that fits")
        sys.exit(1)


def _resolve_command(arguments: list[str]) -> list[str]:
    """Return `arguments` in the form that `app` parses: a command or a global option first."""
    name, *remaining = arguments
    if name in (*_COMMANDS, "-h", "--help", "--version"):
        return arguments
    if name == "help" and remaining and remaining[0] in _COMMANDS:
        return [remaining[0], "--help"]
    suggestion = suggest_command(name, (*_COMMANDS, "help", "version"))
    if suggestion is None or is_source(name):
        return ["view", *arguments]
    if name == "help" and remaining and remaining[0] not in ("help", "-h", "--help"):
        suggestion = suggest_command(remaining[0], _COMMANDS)
        hint = f"; did you mean `gpulife help {suggestion}`?" if suggestion else ""
        raise UsageError(f"{remaining[0]!r} is not a command{hint}")
    if name in ("help", "version"):
        return [f"--{name}"]
    raise UsageError(
        f"{name!r} is not a command, a file or a built-in pattern; "
        f"did you mean `gpulife {suggestion}`?"
    )


def _invoke_app(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    return app(arguments, prog_name="gpulife", standalone_mode=False) or 0


def _run_demo() -> int:
    try:
        return _invoke_app(["view"])
    except DisplayError as error:
        print_notice(f"Running the demo without a window: {error}")
        return _invoke_app(["run"])
