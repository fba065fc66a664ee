"""gpulife census"""

import json
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from gpulife.cli import options
from gpulife.cli.options import OptionGroup, UsageError, create_parser, print_notice
from gpulife.runner.config import UniverseConfig
from gpulife.universe import Universe
from gpulife.validation import parse_integer, parse_size

if TYPE_CHECKING:
    from gpulife.analysis.census import Census

DEFAULT_MAX_GENERATIONS = 100_000


def take_census(
    source: options.SourceArgument = None,
    max_generations: Annotated[
        int | None,
        OptionGroup.DURATION.create_option(
            "--generations",
            "-g",
            metavar="N",
            parser=create_parser(parse_integer, "-g/--generations", 0),
            help="The maximum number of generations to step; 0 counts the cells as they are. "
            f"Default: {DEFAULT_MAX_GENERATIONS:,}.",
        ),
    ] = None,
    size: options.SizeOption = None,
    rule: options.RuleOption = None,
    soup: options.SoupOption = None,
    seed: options.SeedOption = None,
    engine: options.EngineOption = "auto",
    threads: options.ThreadsOption = None,
    memory_limit: options.MemoryLimitOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a universe until it settles, and count its objects."""
    from gpulife.analysis.objects import require_object_rule

    if source is None and soup is None:
        raise UsageError("census needs a SOURCE or --soup DENSITY")
    parsed_size = None if size is None else parse_size(size, "--size")
    config = UniverseConfig(
        source, parsed_size, rule, soup, seed, engine, threads, memory_limit=memory_limit
    )
    config.validate()
    require_object_rule(config.resolve_rule())
    limit = DEFAULT_MAX_GENERATIONS if max_generations is None else max_generations
    universe = config.create_universe(limit)
    if soup and seed is None:
        print_notice(f"seed {config.soup_seed}")
    census, is_settled = _settle_and_count(universe, limit)
    if not as_json:
        typer.echo(_format_census(census, universe, is_settled))
        return
    from gpulife.analysis.names import get_object_name

    counts = _sort_counts(census)
    result = {
        "generation": census.generation,
        "population": census.population,
        "settled": is_settled,
        "unsettled_cells": census.unsettled_cell_count,
        "counts": counts,
        "names": {code: name for code in counts if (name := get_object_name(code))},
        "examples": {code: census.examples[code] for code in counts},
    }
    typer.echo(json.dumps(result))


def _settle_and_count(universe: Universe, max_generations: int) -> tuple["Census", bool]:
    from gpulife.analysis.census import compute_census
    from gpulife.analysis.settling import run_until_settled, separate_spaceships
    from gpulife.cli.progress import ProgressBar

    census = None
    with ExitStack() as exit_stack:
        bar = ProgressBar(universe.generation, universe.generation + max_generations)
        if sys.stderr.isatty():
            exit_stack.enter_context(bar.display)
        if max_generations:
            census = run_until_settled(universe, max_generations, bar.on_step)
    if census is not None:
        return census, True
    census = compute_census(universe)
    return census, separate_spaceships(universe, census) is not None


def _sort_counts(census: "Census") -> dict[str, int]:
    return dict(sorted(census.items(), key=lambda item: (-item[1], item[0])))


def _format_census(census: "Census", universe: Universe, is_settled: bool) -> str:
    from gpulife.analysis.names import get_object_name

    total, surface = census.total(), universe.surface
    density = surface and census.population / (surface.width * surface.height)
    state = "not settled" if census.unsettled_cell_count else "spaceships may still collide"
    header = {
        "generation": f"{census.generation:,}, {'settled' if is_settled else state}",
        "population": f"{census.population:,}" + (f", density {density:.5f}" if surface else ""),
        "objects": f"{total:,}",
    }
    if cell := census.unsettled_example:
        count = census.unsettled_cell_count
        label = "uncounted" if is_settled else "unsettled"
        header[label] = f"{count:,} cells in no object, such as at {cell.x},{cell.y}"
    lines = [f"{name:<11}{value}" for name, value in header.items()]
    rows = [("count", "share", "name", "example at", "apgcode")]
    for code, count in _sort_counts(census).items():
        position = "{},{}".format(*census.examples[code])
        share = f"{count / total:.4%}"
        rows.append((f"{count:,}", share, get_object_name(code) or "", position, code))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    template = "{{:>{}}}  {{:>{}}}  {{:<{}}}  {{:<{}}}  {{}}".format(*widths)
    return "\n".join([*lines, *([""] + [template.format(*row) for row in rows] if total else [])])
