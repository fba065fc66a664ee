"""The layout and the examples of `--help`. Typer's layouts show Python types and cannot be set."""

import inspect
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from gpulife.cli.options import OptionGroup

EXAMPLES = {
    "gpulife": {
        "gpulife": "Open the demo in a window",
        "gpulife gosper-gun": "Open a built-in pattern, or a file",
        "gpulife run acorn -g 5206 -o acorn.rle": "Run without a window, and save the result",
        "gpulife help run": "Show the options of a command",
    },
    "view": {
        "gpulife view gosper-gun --paused": "Open a built-in pattern",
        "gpulife view --soup 50% --size 2^14 --rule HighLife": "Open a soup under another rule",
        "gpulife view --soup 0 -o drawing.rle": "Draw in an empty universe, and save on exit",
    },
    "run": {
        "gpulife run acorn -g 5206 -o acorn.rle": "Step a pattern, and save the result",
        "gpulife run gosper-gun -g 1e12 -o gun.mc": "Go far on the infinite plane",
        "gpulife run gosper-gun --size 80x60 -g 119 --gif gun.gif --every 1": "Write an animation",
        "gpulife run --soup 50% --size 2^16 -g 1e6 --checkpoint run.gpulife": (
            "Start a long run; the same command resumes it"
        ),
        "gpulife run pattern.mc -g 0 -o pattern.rle": "Convert a file",
    },
    "identify": {
        "gpulife identify acorn": "Find when a methuselah settles",
        "gpulife identify ship.rle --json": "Describe a file for a script",
    },
    "census": {
        "gpulife census --soup 50% --size 4096": "Count the ash of a soup",
        "gpulife census ash.gpulife -g 0": "Count a snapshot as it is",
    },
    "bench": {
        "gpulife bench --quick": "Compare the GPU with the CPU",
        "gpulife bench --markdown": "Print the result for a forum",
        "gpulife bench --size 2^12 --size 2^14 --chart speed.png": "Chart two sizes",
    },
    "replay": {
        "gpulife replay run.jsonl": "Verify a log written by --log run.jsonl",
        "gpulife replay run.jsonl --engine cpu --against reference": "Compare two engines",
    },
    "patterns": {"gpulife patterns": "List the names, then open one with `gpulife NAME`"},
    "info": {"gpulife info --json": "Describe the engines for a script"},
}
_NUMBER_NOTE = "Counts and sizes may be written as 1000000, 1,000,000, 1e6 or 2^20."


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        arguments = [item for item in parameters if isinstance(item, TyperArgument)]
        names = [item.metavar if item.required else f"[{item.metavar}]" for item in arguments]
        formatter.write_usage(ctx.command_path, " ".join(["[OPTIONS]", *map(str, names)]))
        _write_paragraph(formatter, self.help)
        _write_table(formatter, "Arguments", [(item.metavar, item.help) for item in arguments])
        _write_options(formatter, parameters)
        if any(item.metavar == "N" for item in parameters):
            _write_paragraph(formatter, _NUMBER_NOTE)
        _write_examples(formatter, EXAMPLES[str(self.name)])


class CommandGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write_usage(ctx.command_path, "COMMAND [OPTIONS]")
        formatter.write_usage(ctx.command_path, "[SOURCE] [OPTIONS]", prefix="   or: ")
        _write_paragraph(formatter, self.help)
        rows = [(name, (item.help or "").split("\n")[0]) for name, item in self.commands.items()]
        _write_table(formatter, "Commands", [*rows, ("help", "Show the help of a command.")])
        _write_options(formatter, self.get_params(ctx))
        _write_examples(formatter, EXAMPLES["gpulife"])


def _write_paragraph(formatter: Any, text: str | None) -> None:
    formatter.write_paragraph()
    formatter.write_text(inspect.cleandoc(text or ""))


def _write_table(formatter: Any, title: str, rows: list[tuple[Any, Any]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows, col_max=22)


def _write_options(formatter: Any, parameters: list[Any]) -> None:
    options = [item for item in parameters if isinstance(item, TyperOption)]
    for group in OptionGroup:
        rows = [
            (_format_option_names(option), option.help)
            for option in options
            if (option.rich_help_panel or OptionGroup.GENERAL) == group
        ]
        _write_table(formatter, group, rows)


def _format_option_names(option: TyperOption) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return names if option.is_flag else f"{names} {option.metavar}"


def _write_examples(formatter: Any, examples: dict[str, str]) -> None:
    with formatter.section("Examples"):
        for command_line, description in examples.items():
            # Not wrapped, so that each command can be copied.
            formatter.write(f"  {description}:\n    {command_line}\n")
