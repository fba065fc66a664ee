"""The `gpulife bench` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gpulife.cli import options
from gpulife.cli.options import OptionGroup, UsageError, create_parser
from gpulife.errors import EngineError, FileError, SizeError
from gpulife.files import check_writable, open_atomic
from gpulife.imaging.charts import get_population_format
from gpulife.rules import Rule
from gpulife.validation import parse_size

MIN_SIDE = 128
"""The smallest side that fits the sparse patterns."""


def _parse_side(text: str, name: str) -> int:
    width, height = parse_size(text, name)
    if width != height or width < MIN_SIDE:
        raise SizeError(f"{name} must be a square with a side of at least {MIN_SIDE}, got {text!r}")
    return width


def run_benchmarks(
    quick: Annotated[
        bool,
        OptionGroup.DURATION.create_option(
            "--quick", help="Use smaller sizes and fewer samples (under 30 s)."
        ),
    ] = False,
    sizes: Annotated[
        list[int] | None,
        OptionGroup.INITIAL_STATE.create_option(
            "--size",
            metavar="N",
            parser=create_parser(_parse_side, "--size"),
            help=f"Measure only NxN, for N of at least {MIN_SIDE}. Repeatable.",
        ),
    ] = None,
    rule: options.RuleOption = None,
    threads: options.ThreadsOption = None,
    details: Annotated[
        bool,
        OptionGroup.OUTPUT.create_option(
            "--details", help="Also show every size, single steps and sparse patterns."
        ),
    ] = False,
    as_markdown: Annotated[
        bool,
        OptionGroup.OUTPUT.create_option(
            "--markdown", help="Print Markdown for a forum, with the hardware and the versions."
        ),
    ] = False,
    as_json: options.JsonOption = False,
    chart: Annotated[
        Path | None,
        OptionGroup.OUTPUT.create_option(
            metavar="FILE", help="Also write a chart: .png, .svg or .pdf."
        ),
    ] = None,
) -> None:
    """Measure how much faster each GPU is than the CPU.

    A second engine confirms every measurement. If one differs, the exit status is 1.
    """
    from rich.console import Console
    from rich.progress import Progress

    from gpulife.bench import cases
    from gpulife.bench.chart import draw_chart
    from gpulife.bench.markdown import format_markdown
    from gpulife.bench.suite import run_suite
    from gpulife.bench.terminal import print_report

    if as_json and as_markdown:
        raise UsageError("--json and --markdown cannot be combined")
    selected_rule = Rule(rule or Rule())
    if chart:
        file_format = get_population_format(chart)
        if file_format == "csv":
            raise FileError(f"cannot write {chart}: --chart must end in .png, .svg or .pdf")
        check_writable(chart)
    config = cases.QUICK_CONFIG if quick else cases.FULL_CONFIG
    stderr = Console(stderr=True)
    # A refresh thread would disturb the timings.
    progress = Progress(
        console=stderr, transient=True, auto_refresh=False, disable=not stderr.is_terminal
    )
    task_id = progress.add_task("", total=1)

    def show_progress(description: str, fraction: float) -> None:
        progress.update(task_id, description=f"{description:<28}", completed=fraction, refresh=True)

    with progress:
        includes_details = details or as_json or chart is not None
        report = run_suite(
            config, selected_rule, show_progress, sizes or (), threads, includes_details
        )
    if as_json:
        typer.echo(json.dumps(report))
    elif as_markdown:
        typer.echo(format_markdown(report, details))
    else:
        print_report(report, config, details)
    if chart and report["results"]:
        with open_atomic(chart) as stream:
            draw_chart(report, stream, file_format)
    if engines := report["summary"]["mismatched_engines"]:
        raise EngineError(f"the cells of {', '.join(engines)} differ from those of a second engine")
    for failure in report["failures"]:
        if not failure["out_of_memory"]:
            raise EngineError(f"the {failure['engine']} engine failed: {failure['message']}")
