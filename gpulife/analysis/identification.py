"""What a pattern is, found by running it on the infinite plane."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from gpulife.analysis.census import (
    Census,
    Velocity,
    VelocityGroup,
    compute_census,
    compute_velocity,
)
from gpulife.analysis.comparison import bisect_count
from gpulife.analysis.growth import GrowthKind, find_growth
from gpulife.analysis.marks import copy_live_cells, find_boundary_contact, find_live_cycle
from gpulife.analysis.names import find_pattern_name, get_object_name
from gpulife.analysis.objects import encode_images, format_apgcode, list_cells, require_object_rule
from gpulife.analysis.settling import run_until_settled, separate_spaceships
from gpulife.errors import PatternError
from gpulife.geometry import Box, is_power_of_two
from gpulife.library.claims import format_velocity
from gpulife.pattern import Pattern
from gpulife.rules import Rule
from gpulife.universe import Universe
from gpulife.validation import require_int

Kind = (
    Literal["empty", "still life", "oscillator", "spaceship", "constellation"]
    | Literal["methuselah", "transient"]
    | GrowthKind
    | Literal["unknown"]
)

DEFAULT_MAX_GENERATIONS = 100_000
MAX_ADDED_POPULATION = 1_000_000
"""The search ends if a pattern grows by this much, as it soon does under an explosive rule."""
_MAX_TRANSIENT_LIFESPAN = 50
"""Gardner's limit. A methuselah lasts longer, and longer than its bounding box has cells."""
_MIN_WINDOW, _MAX_WINDOW = 256, 8192
"""The lengths of the runs in which every generation is inspected."""
_MAX_APGCODE_CELLS = 1 << 18
"""The limit on an apgcode's population × period, and on its width + height."""


@dataclass(frozen=True)
class Identification:
    """The behaviour of a pattern. Fields that do not apply to its `kind` are None."""

    kind: Kind
    period: int | None = None
    dx: int | None = None
    dy: int | None = None
    """The displacement in one period. For growth with no single source, the fastest edge's."""
    apgcode: str | None = None
    name: str | None = None
    stable_since: int | None = None
    """The first generation from which there are only objects that never interact."""
    population: int | None = None
    """At generation `stable_since`."""
    growth: int | None = None
    """The number of cells added in one period."""
    searched_generations: int | None = None
    """How far the result was checked, if it is not proven for all time."""

    @property
    def speed(self) -> str | None:
        """The velocity in standard notation, such as "c/4 diagonally"."""
        shift = self.dx or 0, self.dy or 0
        return format_velocity(shift, self.period) if self.period and any(shift) else None

    def __str__(self) -> str:
        parts: list[str | None] = [self.kind]
        if self.kind == "unknown":
            parts = [f"unknown after {self.searched_generations:,} generations"]
        elif self.kind in ("methuselah", "transient"):
            event = "settles" if self.population else "vanishes"
            parts.append(f"{event} at generation {self.stable_since:,}")
            parts.append(f"with {self.population:,} cells" if self.population else None)
        elif self.kind not in ("empty", "still life"):
            parts.append(f"period {self.period:,}")
            parts.append(self.speed and f"{self.speed} (dx={self.dx}, dy={self.dy})")
            parts.append(f"adds {self.growth:,} cells a period" if self.growth else None)
        text = ", ".join(filter(None, [*parts, self.apgcode]))
        return f"{self.name}: {text}" if self.name else text


def identify_pattern(
    pattern: Pattern, rule: Rule | str | None = None, max_generations: int = DEFAULT_MAX_GENERATIONS
) -> Identification:
    """Return what `pattern` does on the infinite plane, or kind "unknown" if no test succeeds.

    `rule` defaults to the pattern's, or else Life. Generations count from the pattern as it is.
    Raise RuleError for a rule with B0 or more than two states.
    """
    if not isinstance(pattern, Pattern):
        raise PatternError(f"pattern must be a Pattern, got {type(pattern).__name__}")
    max_generations = require_int(max_generations, "max_generations", 0)
    require_object_rule(rule := Rule(pattern.rule or Rule() if rule is None else rule))
    initial = Universe(rule=rule)
    initial.stamp(pattern, 0, 0)
    if not initial.population:
        return Identification("empty", stable_since=0, population=0)
    if find_boundary_contact(initial, max_generations):
        return _identify_bounded_pattern(initial, min(max_generations, _MAX_WINDOW))
    if rule.has_marks or (pattern.rule and pattern.rule.has_marks):
        initial = copy_live_cells(initial)
        pattern, rule = initial.to_pattern(), initial.rule
    result = _Search(initial, max_generations).find_behaviour()
    name = get_object_name(result.apgcode) if result.apgcode else find_pattern_name(pattern, rule)
    return replace(result, name=name)


def _classify_lifespan(lifespan: int, box: Box) -> Kind:
    is_methuselah = lifespan > max(_MAX_TRANSIENT_LIFESPAN, box.width * box.height)
    return "methuselah" if is_methuselah else "transient"


def _identify_bounded_pattern(initial: Universe, max_generations: int) -> Identification:
    """State 6 affects the live cells, so they are not objects: only an exact repeat is found."""
    if not (result := find_live_cycle(initial, max_generations)):
        return Identification("unknown", searched_generations=max_generations)
    (period, start), population = result
    kind: Kind = "oscillator" if period > 1 else "still life"
    if start:
        kind = _classify_lifespan(start, copy_live_cells(initial).get_default_box())
    return Identification(
        kind, period if population else None, stable_since=start, population=population
    )


class _Search:
    def __init__(self, initial: Universe, end: int) -> None:
        self._initial, self._end = initial, end
        self._max_population = initial.population + MAX_ADDED_POPULATION

    def find_behaviour(self) -> Identification:
        if result := self._inspect_window(self._initial.copy(), _MIN_WINDOW, False):
            return result
        universe = self._initial.copy()
        census = run_until_settled(universe, self._end, self._is_too_large)
        if census is not None and (ash := separate_spaceships(universe, census)):
            return self._describe_ash(*ash)
        last, end, universe = universe, universe.generation, self._initial.copy()
        # An early window is cheap, and a late one finds what starts slowly.
        for start, length in (
            (min(_MIN_WINDOW, end // 2), 4 * _MIN_WINDOW),
            (min(_MAX_WINDOW, end // 2), _MAX_WINDOW),
            (end - _MAX_WINDOW, _MAX_WINDOW),
        ):
            universe.step(max(0, start - universe.generation))
            if result := self._inspect_window(universe, min(length, end - universe.generation)):
                return result
        # The pattern may have settled after the last census.
        if not self._is_too_large(last) and (
            ash := separate_spaceships(last, compute_census(last))
        ):
            return self._describe_ash(*ash)
        return Identification("unknown", searched_generations=end)

    def _is_too_large(self, universe: Universe) -> bool:
        return universe.population > self._max_population

    def _inspect_window(
        self, universe: Universe, length: int, can_grow: bool = True
    ) -> Identification | None:
        """Step `universe` by up to `length`, looking for a recurrence or for periodic growth."""
        box, populations = universe.get_default_box(), [universe.population]
        reference = universe.copy()
        length = min(length, self._end - universe.generation)
        for age in range(1, length + 1):
            universe.step()
            populations.append(universe.population)
            if not populations[-1]:
                return self._describe_ash(universe, Census())
            if populations[-1] == populations[0]:
                next_box = universe.get_default_box()
                if next_box[2:] == box[2:] and universe.to_pattern() == reference.to_pattern():
                    return self._describe_cycle(universe, age, box)
            is_due = can_grow and age >= _MIN_WINDOW and (is_power_of_two(age) or age == length)
            if is_due and (growth := find_growth(universe, populations, self._end)):
                return Identification(**growth._asdict(), searched_generations=self._end)
        return None

    def _describe_cycle(self, universe: Universe, period: int, earlier_box: Box) -> Identification:
        box, census = universe.get_default_box(), Census()
        dx, dy = box.x - earlier_box.x, box.y - earlier_box.y
        census.velocity_groups[compute_velocity(dx, dy, period)] = VelocityGroup(period, box)
        return self._describe_ash(universe, census)

    def _describe_ash(self, universe: Universe, census: Census) -> Identification:
        """Find the first generation that equals the settled `universe` run backwards."""
        groups = {
            velocity: (period, universe.to_pattern(box))
            for velocity, (period, box) in census.velocity_groups.items()
        }
        latest_unsettled = self._initial

        def is_settled(generation: int) -> bool:
            nonlocal latest_unsettled
            actual = latest_unsettled.copy()
            actual.step(generation - actual.generation)
            difference = actual.copy("hashlife")
            for velocity, (period, cells) in groups.items():
                self._toggle_group(
                    difference, generation - universe.generation, velocity, period, cells
                )
            if difference.population:
                latest_unsettled = actual
            return not difference.population

        period = math.lcm(*(period for period, _ in groups.values()))
        if is_settled(0):
            if len(groups) == 1:
                return self._describe_object(period, *groups)
            population = self._initial.population
            return Identification("constellation", period, stable_since=0, population=population)
        if universe.generation > self._end and not is_settled(self._end):
            return Identification("unknown", searched_generations=self._end)
        generation = bisect_count(min(universe.generation, self._end), is_settled)
        latest_unsettled.step(generation - latest_unsettled.generation)
        return Identification(
            _classify_lifespan(generation, self._initial.get_default_box()),
            period if groups else None,
            stable_since=generation,
            population=latest_unsettled.population,
        )

    def _toggle_group(
        self, target: Universe, offset: int, velocity: Velocity, period: int, cells: Pattern
    ) -> None:
        """Toggle what `cells`, which have a position, would be `offset` generations later."""
        assert cells.position
        period_count, phase = divmod(offset, period)
        x, y = (
            start + int(speed * period) * period_count
            for start, speed in zip(cells.position, velocity, strict=True)
        )
        group = Universe(rule=target.rule, engine="hashlife")
        group.stamp(cells, x, y)
        group.step(phase)
        target.stamp(group.get_region(), *group.get_default_box()[:2], "xor")

    def _describe_object(self, period: int, velocity: Velocity) -> Identification:
        universe, apgcode = self._initial.copy(), None
        dx, dy = (int(speed * period) for speed in velocity)
        population, box = universe.population, universe.get_default_box()
        if max(population * period, box.width + box.height) <= _MAX_APGCODE_CELLS:
            phases = []
            for _ in range(period):
                phases.append(list_cells(universe.get_region()))
                universe.step()
            encodings = encode_images(phases, universe.rule)
            apgcode = format_apgcode(encodings, period, population, any(velocity))
        kind: Kind = "spaceship" if any(velocity) else "oscillator" if period > 1 else "still life"
        return Identification(kind, period, dx, dy, apgcode, stable_since=0, population=population)
