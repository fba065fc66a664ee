"""Options and utilities that several commands share."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gpulife.errors import ArgumentError, GpulifeError
from gpulife.geometry import PLANE_BOX, Box
from gpulife.imaging.charts import COLUMN_NAMES
from gpulife.runner.sample_schedule import SampleInterval
from gpulife.validation import (
    parse_byte_count,
    parse_fraction,
    parse_integer,
    require_seed,
    split_numbers,
)


class OptionGroup(StrEnum):
    """The sections of `--help`, in order."""

    INITIAL_STATE = "Initial state"
    DURATION = "Duration"
    OUTPUT = "Output"
    IMAGES = "Images and statistics"
    VIDEO = "Video"
    CHECKPOINTS = "Checkpoints"
    HARDWARE = "Hardware"
    GENERAL = "Options"

    def create_option(self, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, rich_help_panel=self, **settings)


class UsageError(typer.TyperException):
    """The command line is malformed."""

    exit_code = 2


def create_parser[T](parse: Callable[..., T], name: str, *limits: int) -> Callable[[str], T]:
    """Adapt a parser of `gpulife.validation` to the option `name`."""

    def parse_option(text: str) -> T:
        try:
            return parse(text, name, *limits)
        except GpulifeError as error:
            # Typer would reword a ValueError.
            raise UsageError(str(error)) from None

    return parse_option


def _check_density(density: float | None) -> float | None:
    if density is not None and not 0 <= density <= 1:
        raise ArgumentError(
            f"--soup must be a density from 0 to 1 or from 0% to 100%, got {density:.15g}"
        )
    return density


def _check_seed(seed: int | None) -> int | None:
    return None if seed is None else require_seed(seed, "--seed")


SourceArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="SOURCE",
        help="A pattern file or snapshot, a name from `gpulife patterns`, or - for standard input.",
    ),
]
SizeOption = Annotated[
    str | None,
    OptionGroup.INITIAL_STATE.create_option(
        metavar="WxH",
        help="The grid's width and height, or one number for a square. "
        "It is a torus unless SOURCE or --rule names another surface. "
        "Default: the size in SOURCE, or else the infinite plane.",
    ),
]
RuleOption = Annotated[
    str | None,
    OptionGroup.INITIAL_STATE.create_option(
        "--rule",
        metavar="RULE",
        help="A rulestring or a name, such as B36/S23 or HighLife. "
        "A suffix such as :K100*,60 selects a surface.",
    ),
]
SoupOption = Annotated[
    float | None,
    OptionGroup.INITIAL_STATE.create_option(
        metavar="DENSITY",
        parser=create_parser(parse_fraction, "--soup"),
        callback=_check_density,
        help="Start from random cells of this density, such as 0.5 or 50%; 0 is empty.",
    ),
]
SeedOption = Annotated[
    int | None,
    OptionGroup.INITIAL_STATE.create_option(
        metavar="N",
        parser=create_parser(parse_integer, "--seed"),
        callback=_check_seed,
        help="The soup's seed. Default: random, and printed.",
    ),
]
EngineOption = Annotated[
    str,
    OptionGroup.HARDWARE.create_option(
        metavar="NAME",
        help="auto (the default), gpu (the best GPU engine), cuda, cupy, wgpu, cpu, hashlife or "
        "reference. To select GPUs: cuda:1, cuda:0,1 or wgpu:all.",
    ),
]
ThreadsOption = Annotated[
    int | None,
    OptionGroup.HARDWARE.create_option(
        metavar="N",
        parser=create_parser(parse_integer, "--threads", 1),
        help="The maximum number of CPU threads. Default: one for each available core.",
    ),
]
MemoryLimitOption = Annotated[
    int | None,
    OptionGroup.HARDWARE.create_option(
        metavar="SIZE",
        parser=create_parser(parse_byte_count, "--memory-limit"),
        help="The memory to use on the engine's device, such as 8GB. Default: what is free.",
    ),
]
LogOption = Annotated[
    Path | None,
    OptionGroup.OUTPUT.create_option(
        metavar="FILE", help="Record every action for `gpulife replay`."
    ),
]
ForceOption = Annotated[
    bool,
    OptionGroup.OUTPUT.create_option(
        "--force", help="Allow an existing checkpoint or log to be replaced."
    ),
]
JsonOption = Annotated[
    bool, OptionGroup.OUTPUT.create_option("--json", help="Print the result as one JSON object.")
]


def print_notice(text: str) -> None:
    """Print `text` to standard error."""
    print(text, file=sys.stderr, flush=True)


def parse_sample_interval(text: str, name: str) -> SampleInterval:
    if text.strip().lower() == "log":
        return "log"
    if text.strip().isalpha():
        raise ArgumentError(f"{name} must be an integer or log, got {text!r}")
    return parse_integer(text, name, 1)


def parse_columns(text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    names = tuple(name.strip().lower() for name in text.split(","))
    if not set(names) <= set(COLUMN_NAMES):
        raise ArgumentError(
            f"--columns must be a comma-separated list of {', '.join(COLUMN_NAMES)}, got {text!r}"
        )
    return names


def parse_region(text: str | None) -> Box | None:
    if text is None:
        return None
    expected = "X,Y,WIDTH,HEIGHT, such as 0,0,200,100"
    numbers = split_numbers(text, 4, "--region", expected, ignored="xX×")
    coordinates, sides = (PLANE_BOX.x, -PLANE_BOX.x), (1, PLANE_BOX.width)
    ranges = {"X": coordinates, "Y": coordinates, "WIDTH": sides, "HEIGHT": sides}
    return Box(
        *(
            parse_integer(number, f"{field} of --region", *limits)
            for number, (field, limits) in zip(numbers, ranges.items(), strict=True)
        )
    )
