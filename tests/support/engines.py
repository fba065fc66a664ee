"""Engines filled with identical random cells, for differential tests."""

import numpy as np
from hypothesis import strategies as st

from gpulife import Universe
from gpulife.engines.gpu.wgpu.adapters import list_adapters
from gpulife.engines.registry import load_engine_class
from gpulife.geometry import Grid
from gpulife.raster import pack_states
from gpulife.rules import Rule
from tests.support.tools import require_dependency


def list_adjacent_sizes(*boundaries):
    return sorted({size + offset for size in boundaries for offset in (-1, 0, 1)} - {0})


# Sizes adjacent to each word, vector, tile, scratch block and warp boundary, and below any halo.
widths = st.sampled_from(
    [*list_adjacent_sizes(1, 4, 32, 64, 96, 128, 256, 512, 960, 1024, 1984, 2048, 4032), 84]
)
heights = st.sampled_from([*list_adjacent_sizes(1, 4, 32, 64, 128), 54, 200])


def generate_random_states(width, height, rule, seed, density=0.4):
    rng = np.random.default_rng(seed)
    states = (rng.random((height, width)) < density).astype(np.uint8)
    dying_states = rng.integers(rule.state_count, size=states.shape, dtype=np.uint8)
    return np.where((dying_states > 1) & (rng.random(states.shape) < 0.2), dying_states, states)


def create_engine_pair(name, width, height, rule="B3/S23", wraps=True, seed=0, density=0.4):
    """Return engine `name` and a reference engine, filled with the same random cells."""
    rule = Rule(rule)
    cells = pack_states(
        generate_random_states(width, height, rule, seed, density), rule.plane_count
    )
    grid, engines = Grid(width, height, rule.plane_count, wraps), []
    for engine_name in (name, "reference"):
        engines.append(load_engine_class(engine_name)(grid, rule))
        engines[-1].write_words(0, 0, cells)
    return engines


def read_cells(engine):
    return engine.read_words(0, engine.grid.height, 0, engine.grid.word_count)


def assert_same_cells(engine, reference):
    np.testing.assert_array_equal(read_cells(engine), read_cells(reference))


def compute_soup_digest(generations, threads=None):
    universe = Universe(2048, 2048, engine="cpu", threads=threads)
    universe.randomize(seed=1)
    universe.step(generations)
    return universe.digest()


def require_wgpu():
    """Return the class of the wgpu engine. Skip the test if there is no adapter."""
    require_dependency(list_adapters(), "no Vulkan driver is installed")
    return load_engine_class("wgpu")
