"""Compares the reference engine with a cell-by-cell implementation of the rule's definition."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife import Rule, Universe
from gpulife.engines import reference
from tests.support.engines import generate_random_states

neighbour_counts = st.sets(st.integers(0, 8))


def compute_next_generation(cells, births, survivals, wraps):
    height, width = cells.shape
    result = np.zeros_like(cells)
    for y, x in product(range(height), range(width)):
        neighbours = [(y + dy, x + dx) for dy, dx in product((-1, 0, 1), repeat=2) if dy or dx]
        live_count = sum(
            cells[row % height, column % width]
            for row, column in neighbours
            if wraps or (0 <= row < height and 0 <= column < width)
        )
        result[y, x] = live_count in (survivals if cells[y, x] else births)
    return result


@given(
    st.integers(1, 9),
    st.integers(1, 9),
    neighbour_counts,
    neighbour_counts,
    st.booleans(),
    st.integers(0, 99),
)
def test_life_like_rules_match_per_cell_definition(
    monkeypatch, width, height, births, survivals, wraps, seed
):
    monkeypatch.setattr(reference, "ROW_BLOCK_CELLS", 20)
    rule = Rule(f"B{''.join(map(str, births))}/S{''.join(map(str, survivals))}")
    cells = generate_random_states(width, height, rule, seed)
    universe = Universe.from_array(cells, rule, "reference", wraps=wraps)
    for _ in range(2):
        universe.step()
        cells = compute_next_generation(cells, births, survivals, wraps)
        np.testing.assert_array_equal(universe.to_array(), cells)


@pytest.mark.parametrize("state_count", [3, 4, 256])
def test_isolated_cell_passes_through_every_state(state_count):
    universe = Universe.from_array([[1]], f"/2/{state_count}", "reference", wraps=False)
    observed_states = []
    for _ in range(state_count):
        observed_states.append(universe.cell(0, 0))
        universe.step()
    assert observed_states == [*range(1, state_count), 0]
