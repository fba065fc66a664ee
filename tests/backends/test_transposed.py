"""A tall and narrow universe is stored transposed, and behaves like any other."""

import random

import numpy as np
import pytest

from gpulife import Universe, pattern_named
from gpulife.backends import registry
from gpulife.geometry import Viewport
from tests.rules.samples import generate_map


def describe_universe(universe):
    return (
        universe.digest(),
        universe.population,
        universe.bounding_box(),
        universe.bounding_box(across_seam=True),
        universe.to_array().tolist(),
        universe.render_view(Viewport(0, 5, 1, 30, 2)).tolist(),
    )


@pytest.mark.parametrize(
    ("width", "rule", "wraps"),
    [
        (3, "B3/S23", True),
        (70, "/2/3", False),
        (40, "R3,C0,S9-30,B14-18,NC", True),
        (33, generate_map(random.Random(1)), True),
    ],
)
def test_transposed_universe_equals_reference(monkeypatch, width, rule, wraps):
    reference = Universe(width, 333, rule, "reference", wraps=wraps)
    monkeypatch.setattr(registry, "MAX_UNUSED_BYTES", 0)
    universe = Universe(width, 333, rule, "cpu", wraps=wraps)
    assert type(universe._backend).__name__ == "TransposedBackend"
    for edit in (
        lambda target: target.fill((1, 30, width - 1, 200), 0.37, 5),
        lambda target: target.step(9),
        lambda target: target.stamp(pattern_named("glider"), 0, 62, "xor"),
        lambda target: target.fill((0, 100, 2, 70), 0),
        lambda target: setattr(target, "rule", "B2/S34H"),
        lambda target: target.step(3),
    ):
        edit(universe)
        edit(reference)
        assert describe_universe(universe) == describe_universe(reference)
    monkeypatch.setattr(
        type(universe._backend), "write_words", None
    )  # A copy needs no transposition.
    assert np.array_equal(universe.copy().to_array(), reference.to_array())


def test_narrow_universe_fits_where_whole_words_would_not():
    universe = Universe(3, 2 * 10**7, engine="cpu", memory_limit=30 * 10**6)
    universe.stamp(pattern_named("glider"), 0, 10**7)
    assert universe.population == 5
