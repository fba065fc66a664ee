"""Generators and conversions of cell-state arrays, for the pattern and file tests."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

_SIZES = st.sampled_from([1, 2, 31, 32, 33, 63, 64, 65, 127, 128, 129, 200]) | st.integers(1, 140)


def create_soup_array(width, height, state_count=2, density=0.5, seed=0):
    generator = np.random.default_rng(seed)
    is_live = generator.random((height, width)) < density
    return (is_live * generator.integers(1, state_count, (height, width))).astype(np.uint8)


def state_arrays(max_state_count=256):
    """Return a strategy for arrays of any density, with sizes near word and tile boundaries."""
    state_counts = st.sampled_from(
        [count for count in (2, 3, 25, 26, 256) if count <= max_state_count]
    )
    densities = st.sampled_from([0.5, 0.02, 0.0005, 0.98, 1, 0])
    return st.builds(create_soup_array, _SIZES, _SIZES, state_counts, densities, st.integers(0, 99))


def trim_array(states):
    ys, xs = np.nonzero(states)
    return states[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1] if len(ys) else states[:0, :0]


def collect_pattern_cells(pattern):
    """Return the live cells of `pattern` as a set of (x, y, state), in Golly's coordinates."""
    left, top = pattern.position or (0, 0)
    states = pattern.to_array()
    return {(left + x, top + y, int(states[y, x])) for y, x in np.argwhere(states).tolist()}


def collect_universe_cells(universe):
    """Return the live cells of `universe` as a set of (x, y, state), in Golly's coordinates."""
    if not universe.surface:
        return collect_pattern_cells(universe.to_pattern())
    top_left = -(universe.width // 2), -(universe.height // 2)
    return collect_pattern_cells(replace(universe.to_pattern(), position=top_left).trimmed())
