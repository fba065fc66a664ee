"""What `run --until-stable` reports of a pattern that does not repeat on the infinite plane."""

from contextlib import suppress
from typing import TYPE_CHECKING

from gpulife.errors import GpulifeError, RuleError, SizeError
from gpulife.pattern import Pattern
from gpulife.runner.run import PreparedRun

if TYPE_CHECKING:
    from gpulife.analysis.identification import Identification

MAX_POPULATION = 10_000
MAX_GENERATIONS = 10_000
"""These limits keep the search short. `gpulife identify` has larger ones."""


def read_source_pattern(run: PreparedRun) -> Pattern | None:
    """Return the pattern to identify, if any. Call it before an output can replace SOURCE."""
    source, universe = run.config.initial_state.source, run.universe
    if source and run.config.until_stable and not (universe.width or universe.height):
        with suppress(GpulifeError):
            if universe.population <= MAX_POPULATION:
                return source.to_pattern()
    return None


def identify_source(pattern: Pattern, run: PreparedRun) -> "Identification | None":
    """Return None if there is no answer. Ctrl-C skips the search, as the outputs are written."""
    from gpulife.analysis.identification import identify_pattern

    with suppress(RuleError, SizeError, KeyboardInterrupt):
        result = identify_pattern(pattern, run.universe.rule, MAX_GENERATIONS)
        return None if result.kind == "unknown" else result
    return None
