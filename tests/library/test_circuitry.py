"""The claims of the catalogue's eaters, reflectors and conduits."""

import numpy as np
import pytest

from gpulife import Universe, identify_pattern
from gpulife.library import pattern_named
from tests.library.test_library import ENTRIES, parametrize_by_category

SIZE = 768
ORIGIN = SIZE // 2
RECOVERY_GENERATIONS = 240
"""A multiple of every period, in which an output glider leaves the pattern."""
GLIDER = pattern_named("glider")


def toggle_cells(universe, pattern, position):
    universe.stamp(pattern, ORIGIN + position[0], ORIGIN + position[1], "xor")


def remove_cells(universe, pattern, position):
    """Remove `pattern`, all of whose cells must be live."""
    expected_population = universe.population - pattern.population
    toggle_cells(universe, pattern, position)
    assert universe.population == expected_population


def create_idle_universe(entry, input_pattern=GLIDER, period=1):
    """Return a universe with `entry` minus its input, which must have exactly `period`."""
    universe = Universe(SIZE, SIZE, engine="cpu", threads=1)
    toggle_cells(universe, entry.pattern, (0, 0))
    remove_cells(universe, input_pattern, entry.claim.input_position)
    result = identify_pattern(universe.to_pattern())
    assert (result.period, result.dx, result.dy, result.stable_since) == (period, 0, 0, 0)
    return universe


def list_output_gliders(universe, idle_universe):
    """Return the shift of each glider; None unless the rest is `idle_universe`, in its phase."""
    universe.step(2 * RECOVERY_GENERATIONS - universe.generation % RECOVERY_GENERATIONS)
    universe.stamp(idle_universe.get_region(), 0, 0, "xor")
    if not universe.population:
        return []
    result = identify_pattern(universe.to_pattern(), max_generations=4)
    if result.kind != "spaceship" or result.period != 4 or result.population % 5:
        return None
    return [[result.dx, result.dy]] * (result.population // 5)


def send_gliders(entry, idle_universe, count, interval):
    universe = idle_universe.copy()
    for _ in range(count):
        toggle_cells(universe, GLIDER, entry.claim.input_position)
        universe.step(interval)
    return list_output_gliders(universe, idle_universe)


@parametrize_by_category("eater")
def test_eater_consumes_every_glider_of_period_30_stream(entry):
    idle_universe = create_idle_universe(entry)
    assert send_gliders(entry, idle_universe, 1, 30) == []
    assert send_gliders(entry, idle_universe, 3, 30) == []


@parametrize_by_category("reflector")
def test_reflector_turns_gliders_at_no_less_than_repeat_time(entry):
    claim = entry.claim
    idle_universe = create_idle_universe(entry, period=claim.period)
    assert send_gliders(entry, idle_universe, 1, 0) == [claim.output_shift]
    expected = [claim.output_shift] * 3
    for interval in claim.repeat_time, claim.repeat_time + claim.period:
        assert send_gliders(entry, idle_universe, 3, interval) == expected
    assert send_gliders(entry, idle_universe, 3, claim.repeat_time - claim.period) != expected


@parametrize_by_category("conduit")
def test_conduit_outputs_herschel_and_recovers(entry):
    claim, input_pattern = entry.claim, pattern_named(entry.claim.input_name)
    idle_universe = create_idle_universe(entry, input_pattern)
    universe = idle_universe.copy()
    toggle_cells(universe, input_pattern, claim.input_position)
    universe.step(claim.delay)
    output = pattern_named("herschel").rotated(claim.quarter_turns)
    output = output.flipped_vertically() if claim.is_flipped else output
    x, y = np.add(claim.output_position, ORIGIN - 1).tolist()
    neighbourhood = universe.to_array((x, y, output.width + 2, output.height + 2))
    np.testing.assert_array_equal(neighbourhood, np.pad(output.to_array(), 1))
    remove_cells(universe, output, claim.output_position)
    assert len(list_output_gliders(universe, idle_universe)) == claim.gliders


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("snark", "to northeast. Stable, with repeat time 43."),
        ("buckaroo", "to southwest. Period 30, with repeat time 30."),
        ("rectifier", "to northwest. Stable, with repeat time 106."),
        ("fx77", "Outputs a Herschel at generation 77, and emits a glider."),
    ],
)
def test_description_states_claim(name, expected):
    assert ENTRIES[name].description.endswith(expected)
