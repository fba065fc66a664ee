"""gpulife view"""

from pathlib import Path
from typing import Annotated

from gpulife.cli import options
from gpulife.cli.options import OptionGroup, print_notice
from gpulife.files import check_save_path
from gpulife.imaging.themes import THEMES_BY_NAME
from gpulife.runner.config import UniverseConfig
from gpulife.runner.outputs import OutputConfig, check_output_paths
from gpulife.universe import Universe
from gpulife.validation import parse_size


def view_universe(
    source: options.SourceArgument = None,
    size: options.SizeOption = None,
    rule: options.RuleOption = None,
    soup: options.SoupOption = None,
    seed: options.SeedOption = None,
    engine: options.EngineOption = "auto",
    threads: options.ThreadsOption = None,
    memory_limit: options.MemoryLimitOption = None,
    paused: Annotated[
        bool,
        OptionGroup.INITIAL_STATE.create_option(
            "--paused", help="Start with the simulation paused."
        ),
    ] = False,
    theme: Annotated[
        str | None,
        OptionGroup.INITIAL_STATE.create_option(
            metavar="NAME",
            help=f"The colours: {', '.join(THEMES_BY_NAME)}. "
            "Default: the theme last chosen in the window.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        OptionGroup.OUTPUT.create_option(
            "--output", "-o", metavar="FILE", help="Save to this file on exit."
        ),
    ] = None,
    log: options.LogOption = None,
    force: options.ForceOption = False,
) -> None:
    """Open a universe in a window.

    With no SOURCE or --soup, open the demo. In the window, F1 lists the keys.
    """
    from gpulife.viewer import show

    initial_state = UniverseConfig(
        source,
        None if size is None else parse_size(size, "--size"),
        rule,
        soup,
        seed,
        engine,
        threads,
        memory_limit=memory_limit,
    )
    save_paths, outputs = [output] if output else [], OutputConfig(log=log)
    check_output_paths(save_paths, outputs, force, source_name=source)
    initial_state.validate()
    initial_state.check_save_formats(save_paths)
    outputs.check_log_overwrite(force)
    initial_state.check_support()

    is_demo = all(value is None for value in (source, size, rule, soup, seed))

    def create_universe() -> Universe:
        from gpulife.viewer.demo import create_demo

        universe = (
            create_demo(engine, threads, memory_limit)
            if is_demo
            else initial_state.create_universe()
        )
        if output:
            check_save_path(output, universe)
        if soup and seed is None:
            print_notice(f"seed {initial_state.soup_seed}")
        return universe

    name = Path(source or "").name
    path = Path(source) if source and source != "-" else None
    show(
        create_universe,
        paused=paused,
        output=output,
        log=log,
        name=name,
        path=path,
        theme=theme,
        is_demo=is_demo,
        memory_limit=memory_limit,
    )
