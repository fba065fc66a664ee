"""gpulife run"""

import json
import signal
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.options import OptionGroup, create_parser, parse_region, print_notice
from gpulife.cli.run_identification import identify_source, read_source_pattern
from gpulife.cli.summary import format_summary
from gpulife.errors import ArgumentError
from gpulife.imaging.palettes import DEFAULT_PALETTE, PALETTES
from gpulife.imaging.videos import DEFAULT_FRAME_RATE, DEFAULT_FRAME_SIZE, MAX_FRAME_RATE
from gpulife.runner.config import RunConfig, UniverseConfig
from gpulife.runner.loop import RunObserver
from gpulife.runner.outputs import OutputConfig
from gpulife.runner.run import execute_run, prepare_run
from gpulife.system.mpi_launcher import get_rank_and_count
from gpulife.validation import parse_integer, parse_seconds, parse_size


def run_universe(
    source: options.SourceArgument = None,
    generation_count: Annotated[
        int | None,
        OptionGroup.DURATION.create_option(
            "--generations",
            "-g",
            metavar="N",
            parser=create_parser(parse_integer, "-g/--generations", 0),
            help="Generations to step. Default: 1000, or the remainder of a checkpoint's run.",
        ),
    ] = None,
    size: options.SizeOption = None,
    rule: options.RuleOption = None,
    soup: options.SoupOption = None,
    seed: options.SeedOption = None,
    engine: options.EngineOption = "auto",
    threads: options.ThreadsOption = None,
    memory_limit: options.MemoryLimitOption = None,
    cell_paths: Annotated[
        list[Path] | None,
        OptionGroup.OUTPUT.create_option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the exact cells: .rle, .mc, .gpulife, .cells, .lif, .npy or .png. "
            "Repeatable.",
        ),
    ] = None,
    cells_only: Annotated[
        bool,
        OptionGroup.OUTPUT.create_option(
            "--cells-only", help="Allow -o formats that cannot store the rule."
        ),
    ] = False,
    as_json: options.JsonOption = False,
    until_stable: Annotated[
        bool,
        OptionGroup.DURATION.create_option(
            "--until-stable", help="Stop when the universe repeats exactly."
        ),
    ] = False,
    log: options.LogOption = None,
    force: options.ForceOption = False,
    checkpoint: Annotated[
        Path | None,
        OptionGroup.CHECKPOINTS.create_option(
            metavar="FILE", help="Save periodic snapshots; the same command resumes from them."
        ),
    ] = None,
    checkpoint_every: Annotated[
        float | None,
        OptionGroup.CHECKPOINTS.create_option(
            metavar="SECONDS",
            parser=create_parser(parse_seconds, "--checkpoint-every"),
            help="The time between checkpoints. Default: 600.",
        ),
    ] = None,
    mpi: Annotated[
        bool | None,
        OptionGroup.HARDWARE.create_option(
            "--mpi/--no-mpi",
            help="Partition one universe, which needs a size, among MPI ranks, "
            "or run them independently.",
        ),
    ] = None,
    picture: Annotated[
        Path | None,
        OptionGroup.IMAGES.create_option(metavar="FILE", help="An image of the final generation."),
    ] = None,
    gif: Annotated[
        Path | None,
        OptionGroup.IMAGES.create_option(metavar="FILE", help="An animation of the run."),
    ] = None,
    video: Annotated[
        Path | None,
        OptionGroup.VIDEO.create_option(metavar="FILE", help="A video of the run: .mp4 or .webm."),
    ] = None,
    video_size: Annotated[
        str | None,
        OptionGroup.VIDEO.create_option(
            metavar="WxH",
            help="The frame size in pixels. Default: {}x{}.".format(*DEFAULT_FRAME_SIZE),
        ),
    ] = None,
    frame_rate: Annotated[
        int | None,
        OptionGroup.VIDEO.create_option(
            "--fps",
            metavar="N",
            parser=create_parser(parse_integer, "--fps", 1, MAX_FRAME_RATE),
            help=f"Frames per second. Default: {DEFAULT_FRAME_RATE}.",
        ),
    ] = None,
    zoom: Annotated[
        bool,
        OptionGroup.VIDEO.create_option(
            "--zoom", help="Zoom out from single cells to the whole universe."
        ),
    ] = False,
    region: Annotated[
        str | None,
        OptionGroup.IMAGES.create_option(
            metavar="X,Y,W,H",
            help="The cells that --picture, --gif and --video show. On the infinite plane, "
            "X and Y are Golly's signed coordinates, and the default is the pattern's extent.",
        ),
    ] = None,
    theme: Annotated[
        str | None,
        OptionGroup.IMAGES.create_option(
            metavar="NAME",
            help=f"The palette of --picture, --gif and --video: {', '.join(PALETTES)}. "
            f"Default: {DEFAULT_PALETTE}.",
        ),
    ] = None,
    csv: Annotated[
        Path | None,
        OptionGroup.IMAGES.create_option(
            metavar="FILE", help="Population against generation, as a table."
        ),
    ] = None,
    chart: Annotated[
        Path | None,
        OptionGroup.IMAGES.create_option(
            metavar="FILE", help="A population chart: .png, .svg or .pdf."
        ),
    ] = None,
    every: Annotated[
        Any,  # Typer does not accept the union `SampleInterval`.
        OptionGroup.IMAGES.create_option(
            metavar="N|log",
            parser=create_parser(options.parse_sample_interval, "--every"),
            help="Generations between samples for --gif, --video, --csv and --chart. "
            "log takes 20 samples a decade, and makes the chart's axes logarithmic.",
        ),
    ] = None,
    columns: Annotated[
        str | None,
        OptionGroup.IMAGES.create_option(
            metavar="NAMES",
            help="Add to generation and population in --csv and --chart: density.",
        ),
    ] = None,
) -> None:
    """Run a universe without a window.

    With no SOURCE or --soup, run the demo.
    """
    if checkpoint_every is not None and not checkpoint:
        raise ArgumentError("--checkpoint-every requires --checkpoint FILE")
    _, rank_count = get_rank_and_count()
    if rank_count > 1 and mpi is None:
        raise ArgumentError(
            f"{rank_count} ranks would run independently and overwrite each other's output; "
            "add --mpi to partition one universe among them, or --no-mpi if their outputs differ"
        )
    if mpi and (picture or gif or video or log):
        raise ArgumentError("--picture, --gif, --video and --log are incompatible with --mpi")
    initial_state = UniverseConfig(
        source,
        None if size is None else parse_size(size, "--size"),
        rule,
        soup,
        seed,
        engine,
        threads,
        "mpi" if mpi else "auto",
        memory_limit,
    )
    config = RunConfig(
        initial_state,
        generation_count,
        cell_paths or (),
        cells_only,
        checkpoint,
        RunConfig.checkpoint_seconds if checkpoint_every is None else checkpoint_every,
        until_stable,
        OutputConfig(
            log,
            picture,
            gif,
            parse_region(region),
            theme,
            csv,
            chart,
            every,
            options.parse_columns(columns),
            video,
            None if video_size is None else parse_size(video_size, "--video-size"),
            frame_rate,
            zoom,
        ),
        force,
    )
    with ExitStack() as exit_stack:
        if mpi:
            from gpulife.backends.partitioned.mpi import join_mpi_job

            exit_stack.enter_context(join_mpi_job())
        _run_and_report(config, as_json)


def _run_and_report(config: RunConfig, as_json: bool) -> None:
    config.validate()
    prepared_run = prepare_run(config)
    start_generation, pattern = prepared_run.universe.generation, read_source_pattern(prepared_run)
    if config.initial_state.soup_density and config.initial_state.seed is None:
        print_notice(f"seed {prepared_run.notes.seed}")
    with ExitStack() as exit_stack:
        observers: list[RunObserver] = []
        if sys.stderr.isatty():
            from gpulife.cli.progress import ProgressBar

            observers.append(bar := ProgressBar(start_generation, prepared_run.notes.target))
            exit_stack.enter_context(bar.display)
        summary, stop_signal, error_count = execute_run(prepared_run, observers)
    identification = None
    if pattern is not None and not (summary["period"] or stop_signal):
        identification = identify_source(pattern, prepared_run)
    if as_json and identification:
        summary["identification"] = {**asdict(identification), "speed": identification.speed}
    description = str(identification or "")
    typer.echo(
        json.dumps(summary) if as_json else _format_result(summary, start_generation, description)
    )
    if stop_signal:
        signal_name = "Ctrl-C" if stop_signal == signal.SIGINT else signal.Signals(stop_signal).name
        print_notice(f"Stopped by {signal_name} at generation {summary['generation']}")
    raise typer.Exit(1 if error_count else 128 + stop_signal if stop_signal else 0)


def _format_result(summary: dict[str, Any], start_generation: int, description: str) -> str:
    generation_count, seconds = summary["generation"] - start_generation, summary["seconds"]
    rows = {"time": f"{seconds:.3f} s on {summary['engine']}"}
    if generation_count > 1:
        rate = generation_count / seconds
        rows["time"] += f", {rate:{',.0f' if rate < 1e12 else '.2e'}} generations/s"
    if "period" in summary:
        cycle = "period {period}, since generation {stable_since}".format_map(summary)
        rows["stable"] = cycle if summary["period"] else "no cycle detected"
    if description:
        rows["pattern"] = description
    return format_summary(summary, rows)
