"""Recognizes periodic growth on the infinite plane."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from gpulife.analysis.census import compute_census
from gpulife.universe import Universe

GrowthKind = Literal["gun", "puffer", "linear growth", "quadratic growth"]

_MIN_PERIOD_COUNT = 4
_MAX_PERIOD_MULTIPLE = 8
"""The cells may repeat this much later than the population, as under a symmetry."""


class Growth(NamedTuple):
    kind: GrowthKind
    period: int
    dx: int
    dy: int
    growth: int | None
    """The number of cells added in one period, if that is constant."""


def find_growth(universe: Universe, populations: Sequence[int], end: int) -> Growth | None:
    """Return the growth that `populations` shows, if it continues until generation `end`.

    `populations` has one value a generation, and the last is that of `universe`.
    """
    counts = np.array(populations)
    for period in range(1, len(counts) // _MIN_PERIOD_COUNT + 1):
        increases = counts[period:] - counts[:-period]
        accelerations = increases[period:] - increases[:-period]
        increase, acceleration = int(increases[-1]), int(accelerations[-1])
        # The increase may depend on the phase, as when a puffer leaves beacons.
        if not np.ptp(accelerations) and acceleration >= 0 and increases.min() > 0:
            if not _verify_growth(universe.copy("hashlife"), period, increase, acceleration, end):
                return None
            if not acceleration and (growth := _find_source(universe.copy(), period, increase)):
                return growth
            dx, dy = _measure_fastest_edge(universe.copy(), period)
            if acceleration:
                return Growth("quadratic growth", period, dx, dy, None)
            return Growth("linear growth", period, dx, dy, increase)
    return None


def _verify_growth(
    universe: Universe, period: int, increase: int, acceleration: int, end: int
) -> bool:
    """Compare the population with its extrapolation, at doubling intervals until `end`."""
    start, population, count = universe.generation, universe.population, 0
    while count < (max_count := (end - start) // period):
        count = min(2 * count + 1, max_count)
        universe.step(start + count * period - universe.generation)
        expected = population + count * increase + count * (count + 1) // 2 * acceleration
        if universe.population != expected:
            return False
    return True


def _find_source(universe: Universe, period: int, increase: int) -> Growth | None:
    """Return a gun or a puffer if the cells that are in no object recur, in place or moved."""
    if not (box := compute_census(universe).unsettled_box):
        return None
    source, later = universe.to_pattern(box), universe.copy()
    for _ in range(_MAX_PERIOD_MULTIPLE):
        later.step(period)
        next_box = compute_census(later).unsettled_box
        if next_box and next_box[2:] == box[2:] and later.to_pattern(next_box) == source:
            break
    else:
        return None
    # Oscillators in the output can make the population's period a multiple of the source's.
    multiple = (later.generation - universe.generation) // period
    values = multiple * period, next_box.x - box.x, next_box.y - box.y, multiple * increase
    start, max_divisor = universe.generation, math.gcd(*values)
    for divisor in (value for value in range(max_divisor, 0, -1) if not max_divisor % value):
        period, dx, dy, increase = (value // divisor for value in values)
        universe.step(start + period - universe.generation)
        if universe.to_pattern(box.translate(dx, dy)) == source:
            break
    return Growth("puffer" if dx or dy else "gun", period, dx, dy, increase)


def _measure_fastest_edge(universe: Universe, period: int) -> tuple[int, int]:
    """Return the largest shift of an edge of the bounding box in `period` generations."""
    box = universe.get_default_box()
    universe.step(period)
    next_box = universe.get_default_box()
    dx, dy = next_box.x - box.x, next_box.y - box.y
    right, bottom = dx + next_box.width - box.width, dy + next_box.height - box.height
    return max((right, 0), (0, bottom), (dx, 0), (0, dy), key=lambda shift: abs(sum(shift)))
