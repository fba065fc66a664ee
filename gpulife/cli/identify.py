"""gpulife identify"""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from gpulife.cli import options
from gpulife.cli.options import OptionGroup, create_parser
from gpulife.runner.config import UniverseConfig
from gpulife.validation import parse_integer


def identify_source(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A pattern file, a name from `gpulife patterns`, an apgcode, "
            "or - for standard input.",
        ),
    ],
    max_generations: Annotated[
        int | None,
        OptionGroup.DURATION.create_option(
            "--generations",
            "-g",
            metavar="N",
            parser=create_parser(parse_integer, "-g/--generations", 0),
            help="The maximum number of generations to search. Default: 100,000.",
        ),
    ] = None,
    rule: options.RuleOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Tell what kind of pattern SOURCE is.

    It runs on the infinite plane. The answer is a still life, oscillator, spaceship, gun, puffer
    or methuselah with its period, speed and name, or else unknown.
    """
    from gpulife.analysis.identification import DEFAULT_MAX_GENERATIONS, identify_pattern

    config = UniverseConfig(source, rule=rule)
    resolved_rule = config.resolve_rule()
    assert config.source
    limit = DEFAULT_MAX_GENERATIONS if max_generations is None else max_generations
    result = identify_pattern(config.source.to_pattern(), resolved_rule, limit)
    typer.echo(json.dumps({**asdict(result), "speed": result.speed}) if as_json else result)
