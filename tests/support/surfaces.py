"""A plain reference for every topology, which takes each neighbour from `locate_cell`."""

import numpy as np

from gpulife import Pattern, Universe
from gpulife.geometry import Box
from gpulife.rules.topology import span_finite_axes

JOINED_SUFFIXES = [
    ":T70-37,45",
    ":T70,45+1",
    ":K70*,45",
    ":K70,45*",
    ":K70*+1,45",
    ":K45,70*+1",
    ":C70,45",
    ":S70",
]
STRIP_SUFFIXES = [":T0,45", ":T70,0", ":P0,45", ":P70,0"]


def create_soup(rule, engine="cpu", **options):
    """Return a soup that spans each finite axis, and has all states of `rule`."""
    universe = Universe(rule=rule, engine=engine, **options)
    box = span_finite_axes(Box(-20, -30, 50, 50), universe.topology)
    generator, shape = np.random.default_rng(1), (box.height, box.width)
    states = generator.integers(universe.rule.state_count, size=shape)
    states = np.where(generator.random(shape) < 0.1, states, generator.random(shape) < 0.4)
    universe.stamp(Pattern.from_array(states), box.x, box.y)
    return universe


def compute_reference_states(universe, generations):
    """Return a box that holds all cells after `generations`, and their states."""
    topology, radius = universe.topology, universe.rule.radius
    box = universe.get_default_box().align_outwards(1, generations * radius)
    _, _, width, height = box = span_finite_axes(box, topology)
    ys, xs = np.mgrid[-radius : height + radius, -radius : width + radius]
    xs, ys = topology.join.locate_cell(xs, ys, width, height)
    states = universe.to_array(box)
    for _ in range(generations):
        padded_states = states[ys, xs] if topology.wraps else np.pad(states, radius)
        states = universe.rule.family.compute_next_states(padded_states)
    return box, states


def step_and_compare(universe, *step_lengths):
    for generations in step_lengths:
        box, expected_states = compute_reference_states(universe, generations)
        universe.step(generations)
        assert np.array_equal(universe.to_array(box), expected_states), generations
        assert universe.backend.count_population() == np.count_nonzero(expected_states)
