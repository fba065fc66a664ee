"""Runs a universe until its census provably never changes again."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from itertools import combinations

from gpulife.analysis.census import Census, compute_census, require_census_topology
from gpulife.analysis.marks import copy_live_cells, find_boundary_contact
from gpulife.analysis.object_kernels import LINK_DISTANCE, MAX_EXTENT
from gpulife.analysis.objects import require_object_rule
from gpulife.errors import SizeError
from gpulife.geometry import Box, round_up
from gpulife.universe import Universe

_MIN_INTERVAL = 240
"""A multiple of the common periods, so that the population of ash is equal in every sample."""
_SAMPLES_PER_DOUBLING = 16
_MAX_JUMP_SECONDS = 5
"""Only a collision makes a jump this slow, and what follows it could take any time."""
_CENSUS_BACKOFF = 1.25
_MAX_INITIAL_CENSUS_POPULATION = 100_000


def run_until_settled(
    universe: Universe,
    max_generations: int,
    should_stop: Callable[[Universe], bool | None] = lambda _: False,
) -> Census | None:
    """Step `universe` until it has settled, and return its census. Otherwise return None.

    It has settled if it repeats exactly, or is made of objects that can never meet. That is tested
    only when the sampled population repeats, so `universe` may have settled somewhat earlier.
    Stepping also ends after `max_generations`, or when `should_stop` returns True.
    """
    require_object_rule(universe.rule)
    require_census_topology(universe)
    if universe.rule.has_marks:
        return _settle_marked_universe(universe, max_generations, should_stop)
    start, interval = universe.generation, _MIN_INTERVAL
    end, population, next_census_age = start + max_generations, universe.population, 0.0
    population_pairs: set[tuple[int, int]] = set()
    digests: set[str] = set()
    is_candidate = population <= _MAX_INITIAL_CENSUS_POPULATION
    while True:
        age = universe.generation - start
        if is_candidate and universe.surface:
            if (digest := universe.digest()) in digests:
                return compute_census(universe)
            digests.add(digest)
        if is_candidate and age >= next_census_age:
            census, next_census_age = compute_census(universe), age * _CENSUS_BACKOFF
            if separate_spaceships(universe, census):
                return census
            lap = _compute_lap_generations(universe, census)
            if lap and lap <= end - universe.generation:
                if not _step_universe(universe, lap, should_stop):
                    return None
                if universe.digest() == digest:
                    return compute_census(universe)
        if age >= 2 * _SAMPLES_PER_DOUBLING * interval:
            interval *= 2
        length = min(interval, end - universe.generation)
        if not length or not _step_universe(universe, length, should_stop):
            return None
        pair = population, (population := universe.population)
        is_candidate = pair in population_pairs
        population_pairs.add(pair)


def _settle_marked_universe(
    universe: Universe, max_generations: int, should_stop: Callable[[Universe], bool | None]
) -> Census | None:
    """While state 6 still affects the live cells, only an exact repeat settles `universe`."""
    end, digests = universe.generation + max_generations, set()
    while contact_age := find_boundary_contact(universe):
        if (digest := universe.digest()) in digests:
            return compute_census(universe)
        digests.add(digest)
        length = min(round_up(contact_age, _MIN_INTERVAL), end - universe.generation)
        if not length or not _step_universe(universe, length, should_stop):
            return None
    unmarked = copy_live_cells(universe)
    census = run_until_settled(unmarked, end - universe.generation, should_stop)
    universe.step(unmarked.generation - universe.generation)
    return census


def separate_spaceships(universe: Universe, census: Census) -> tuple[Universe, Census] | None:
    """Return `universe` or a later copy, with a final census equal to `census`, if there is one.

    On the infinite plane, a spaceship may take very long to pass objects that it never touches.
    """
    if find_boundary_contact(universe):
        return None
    if _is_census_final(census):
        return universe, census
    if universe.surface or census.unsettled_cell_count:
        return None
    groups = census.velocity_groups.values()
    box = reduce(Box.include_box, (group.box for group in groups if group.box))
    jump = math.lcm(*(group.period for group in groups))
    # Two velocities differ by at least one cell in `jump` generations.
    end = universe.generation + 2 * jump * (max(box.width, box.height) + MAX_EXTENT)
    with suppress(SizeError):
        later = universe.copy("hashlife")
        later.prepare()
        while later.generation < end:
            target = later.generation + jump
            later.step(jump, _MAX_JUMP_SECONDS)
            if (later.generation, later.population) != (target, census.population):
                return None
            jump *= 2
        if (later_census := compute_census(later)) == census and _is_census_final(later_census):
            return later, later_census
    return None


def _is_census_final(census: Census) -> bool:
    """Return whether every cell is in an object, and no two objects can ever interact."""
    groups = census.velocity_groups
    if census.unsettled_cell_count:
        return False
    if any(any(velocity) and not group.box for velocity, group in groups.items()):
        return False
    for (velocity, (_, box)), (other_velocity, (_, other_box)) in combinations(groups.items(), 2):
        assert box
        assert other_box
        if not any(
            first[axis] + first[axis + 2] + LINK_DISTANCE <= second[axis] and separation_rate >= 0
            for axis in (0, 1)
            for first, second, separation_rate in (
                (box, other_box, other_velocity[axis] - velocity[axis]),
                (other_box, box, velocity[axis] - other_velocity[axis]),
            )
        ):
            return False
    return True


def _compute_lap_generations(universe: Universe, census: Census) -> int | None:
    """Return the period that a torus has if its spaceships never hit anything."""
    if census.unsettled_cell_count or not (universe.surface and universe.wraps):
        return None
    return math.lcm(
        *(
            period * side // math.gcd(side, int(speed * period))
            for velocity, (period, _) in census.velocity_groups.items()
            for speed, side in zip(velocity, universe.surface[:2], strict=True)
        )
    )


def _step_universe(
    universe: Universe, generations: int, should_stop: Callable[[Universe], bool | None]
) -> bool:
    """Return False if `should_stop` ends the step."""
    target = universe.generation + generations
    while universe.generation < target:
        universe.step(target - universe.generation, max_seconds=0.2)
        if should_stop(universe):
            return False
    return True
