"""Objects are found among the live cells of a History universe, unless state 6 affects them."""

from bisect import bisect_left

from gpulife.raster import has_state_at_least
from gpulife.rules.history_family import BOUNDARY_STATE
from gpulife.universe import Universe
from gpulife.universe.cycle_search import Cycle

CONTACT_HORIZON = 100_000
"""The generations for which a boundary must have no effect for a census to be final."""


def copy_live_cells(universe: Universe) -> Universe:
    """Return a copy of `universe` without marks, under the rule that its live cells follow."""
    duplicate = universe.copy()
    duplicate.rule = universe.rule.remove_marks()
    return duplicate


def find_boundary_contact(universe: Universe, max_generations: int = CONTACT_HORIZON) -> int:
    """Return a number of generations after which state 6 has changed the live cells, or 0."""
    if not (universe.rule.has_marks and has_state_at_least(universe.get_region(), BOUNDARY_STATE)):
        return 0
    marked, unmarked, age = universe.copy(), copy_live_cells(universe), 0
    while length := min(max(1, age), max_generations - age):
        marked.step(length)
        unmarked.step(length)
        age += length
        if copy_live_cells(marked).count_differences(unmarked):
            return age
    return 0


def find_live_cycle(universe: Universe, max_generations: int) -> tuple[Cycle, int] | None:
    """Return the cycle of the live cells, which may start before the marks', and its population.

    `universe` is at generation 0, and is not changed.
    """
    if not (cycle := universe.copy().run_until_stable(max_generations)):
        return None

    def copy_generation(generation: int) -> Universe:
        later = universe.copy()
        later.step(generation)
        return copy_live_cells(later)

    def is_periodic(generation: int) -> bool:
        later = copy_generation(generation + cycle.period)
        return not later.count_differences(copy_generation(generation))

    start = bisect_left(range(cycle.stable_since), True, key=is_periodic)
    return cycle._replace(stable_since=start), copy_generation(start).population
