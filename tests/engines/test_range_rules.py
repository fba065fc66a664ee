"""The Larger than Life kernels equal the reference."""

from itertools import product

import numpy as np
import pytest

from gpulife.engines.base import list_all_runs
from gpulife.engines.cpu import engine as cpu_engine
from gpulife.engines.cpu.target import get_host_target
from gpulife.engines.registry import load_engine_class
from gpulife.geometry import Grid
from gpulife.raster import pack_states
from gpulife.rules import Rule
from tests.support.engines import assert_same_cells, require_wgpu
from tests.support.fake_gpu import use_gpu_or_fake_driver
from tests.support.range_rules import generate_graded_states, generate_range_rule

SIZES = [(1, 1), (3, 70), (37, 2), (64, 64), (129, 33), (700, 131)]


def compare_with_reference(engine_name, rule, size, wraps, includes_tiles=True):
    grid = Grid(*size, rule.plane_count, wraps)
    states = generate_graded_states(np.random.default_rng(0), *size, rule)
    engines = [load_engine_class(name)(grid, rule) for name in (engine_name, "reference")]
    for engine in engines:
        engine.write_words(0, 0, pack_states(states, rule.plane_count))
        engine.step(1)
    assert_same_cells(*engines)
    if includes_tiles:
        np.testing.assert_array_equal(*(e.step_tiles(1, list_all_runs(grid)) for e in engines))
        for engine in engines:
            engine.swap_buffers()
        assert_same_cells(*engines)


@pytest.mark.parametrize("shape", "MNC")
@pytest.mark.parametrize("radius", [2, 5, 16, 21, 32, 64, 130])
def test_cpu_matches_reference_at_any_size(radius, shape):
    rng = np.random.default_rng(radius)
    rule = generate_range_rule(rng, radius, shape, rng.choice([2, 3, 200]), rng.choice([1, 4]), 0)
    for size, wraps in product(SIZES, [True, False]):
        compare_with_reference("cpu", rule, size, wraps)


@pytest.mark.parametrize(
    ("radius", "size"), [(5, (17000, 70)), (20, (9000, 700)), (500, (1100, 40))]
)
def test_cpu_matches_reference_across_regions(radius, size):
    rule = generate_range_rule(np.random.default_rng(1), radius, "M", interval_count=3)
    compare_with_reference("cpu", rule, size, wraps=True)


@pytest.mark.parametrize(
    "rulestring", ["R2,C0,S,B", "R2,C0,S0-24,B0-24", "R17,C0,S,B", "R17,C0,S0-1224,B0"]
)
def test_cpu_runs_empty_and_full_lists(rulestring):
    compare_with_reference("cpu", Rule(rulestring), (200, 40), wraps=False)


@pytest.mark.parametrize("lane_count", [2, 4])
@pytest.mark.parametrize(("radius", "shape"), [(5, "M"), (21, "N"), (130, "M")])
def test_cpu_matches_reference_with_narrow_vectors(monkeypatch, lane_count, radius, shape):
    target = get_host_target()._replace(lane_count=lane_count, fan_in=2)
    monkeypatch.setattr(cpu_engine, "get_host_target", lambda: target)
    rule = generate_range_rule(np.random.default_rng(2), radius, shape, interval_count=2)
    compare_with_reference("cpu", rule, (700, 70), wraps=True)


@pytest.mark.parametrize(
    ("radius", "shape", "state_count", "wraps"),
    [(2, "N", 3, False), (17, "M", 2, True), (17, "N", 2, False), (17, "C", 2, True)],
)
def test_wgpu_matches_reference(radius, shape, state_count, wraps):
    require_wgpu()
    rule = generate_range_rule(np.random.default_rng(3), radius, shape, state_count, 2)
    for size in SIZES:
        compare_with_reference("wgpu", rule, size, wraps, includes_tiles=radius == 2)


@pytest.mark.parametrize("engine_name", ["cuda", "cupy"])
def test_cuda_matches_reference(engine_name):
    with use_gpu_or_fake_driver(engine_name):
        compare_with_reference(engine_name, Rule("Bosco"), (129, 70), wraps=True)
