"""The dense backend on a GPU gives the host's results, while cells and tile lists stay there."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import gpu_budget
from gpulife import Universe, pattern_named
from gpulife.engines.base import TileCosts
from gpulife.engines.gpu.engine import GpuEngine
from tests.backends.test_scheduler import compare_random_operations, create_tracking_universe
from tests.support.engines import heights, widths
from tests.support.fake_gpu import use_gpu_or_fake_driver

on_gpu_engines = pytest.mark.parametrize("engine_name", ["cuda", "cupy", "wgpu"], indirect=True)


@pytest.fixture
def gpu():
    with use_gpu_or_fake_driver("cupy") as driver:
        yield driver


@on_gpu_engines
@settings(max_examples=25)
@given(widths, heights, st.sampled_from(["B3/S23", "345/2/4"]), st.data())
def test_fills_reductions_and_copies_match_host(engine_name, width, height, rule, data):
    universe, expected = (Universe(width, height, rule, name) for name in (engine_name, "cpu"))
    coordinates, densities = st.integers(-70, 5000), st.sampled_from([0, 0.003, 0.37, 0.5, 1])
    boxes = st.tuples(coordinates, coordinates, st.integers(1, width), st.integers(1, height))
    for box, density, seed in data.draw(
        st.lists(st.tuples(boxes, densities, st.integers(0, 2**64 - 1)), min_size=1, max_size=3)
    ):
        for instance in universe, expected:
            instance.step(1)
            instance.fill(box, density, seed)
        universe = universe.copy()
        np.testing.assert_array_equal(universe.to_array(), expected.to_array())
        assert (universe.population, universe.digest()) == (expected.population, expected.digest())
        for across_seam in False, True:
            assert universe.bounding_box(across_seam) == expected.bounding_box(across_seam)


@settings(max_examples=8)
@given(
    st.sampled_from([10, 65, 97, 577]),
    st.sampled_from([10, 130, 257]),
    st.booleans(),
    st.sampled_from([0, 3000]),
    st.integers(0, 2**32),
)
def test_random_operations_match_dense_stepping(
    gpu, monkeypatch, width, height, wraps, tile_cost, seed
):
    monkeypatch.setattr(GpuEngine, "min_sync_interval", 16)
    universe = create_tracking_universe(
        width, height, engine="cupy", wraps=wraps, tile_cost=tile_cost
    )
    reference = Universe(width, height, engine="cpu", wraps=wraps, skip_settled=False)
    compare_random_operations(universe, reference, seed, 14, ["B3/S23"])


@pytest.mark.parametrize("quarter_turns", [0, 2])
def test_glider_crosses_seam_beside_narrow_last_tile(gpu, quarter_turns):
    universe = create_tracking_universe(515, 195, engine="cupy")
    reference = Universe(515, 195, engine="cpu")
    for instance in universe, reference:
        start = 7 if quarter_turns else -10
        instance.stamp(pattern_named("glider").rotated(quarter_turns), start, start)
        instance.step(84)
    assert universe.digest() == reference.digest()


def test_sparse_run_waits_once_in_256_generations_and_steps_few_tiles(gpu):
    if gpu is None:
        pytest.skip("only the fake driver counts synchronizations")
    universe = create_tracking_universe(2048, 512, engine="cupy")
    universe.stamp(pattern_named("glider"), 0, 0)
    universe.prepare()
    sync_count, transfer_bytes = gpu.sync_count, gpu.transfer_bytes
    for generations in [1] * 8 + [512]:
        universe.step(generations)
    assert (gpu.sync_count - sync_count, gpu.transfer_bytes - transfer_bytes) == (2, 16)
    assert 0 < universe._backend.scheduler._active_tiles.tile_count <= 12
    assert universe.bounding_box() == (130, 130, 3, 3)


def test_settled_soup_stops_launching_kernels(gpu, monkeypatch):
    monkeypatch.setattr(GpuEngine, "min_sync_interval", 32)
    monkeypatch.setattr("gpulife.backends.dense.scheduler.MAX_SAMPLING_OVERHEAD", 1)
    universe = Universe(256, 128, engine="cupy")
    universe._backend.engine.tile_costs = TileCosts(0, 1e5, 1e5)
    universe.randomize(1)
    universe.step(300)
    universe.stamp(pattern_named("blinker"), 9, 9)
    universe.step(10**15 + 1)
    assert universe.bounding_box() == (10, 8, 1, 3)


def test_whole_grid_operations_transfer_at_most_8_kilobytes_at_any_size(gpu):
    if gpu is None:
        pytest.skip("only the fake driver counts transfers")
    small, large = (gpu_budget.count_host_transfers("cupy", side) for side in (320, 1024))
    assert small == large
    assert small["randomize"] == small["copy"] == 0
    assert 0 < max(small.values()) <= 8000


def test_settled_universe_skips_more_generations_than_a_float_holds(gpu):
    universe = Universe(64, 64, engine="cupy")
    universe.step(10**400)
    assert universe.generation == 10**400


@pytest.mark.parametrize("skip_settled", [False, True])
def test_batch_on_tiny_grid_is_limited_by_launch_time(gpu, monkeypatch, skip_settled):
    """Ctrl-C is deferred for one batch, and 20,000 launches take the host a fraction of 1 s."""
    pass_counts = []
    monkeypatch.setattr(GpuEngine, "_load_step_kernel", lambda *_: None)
    monkeypatch.setattr(GpuEngine, "run_dense_passes", lambda _, __, n: pass_counts.append(n))
    universe = Universe(16, 16, engine="cupy", skip_settled=skip_settled)
    universe._backend.scheduler.activate_all()
    universe._backend.advance(10**9, 10**9)
    assert 0 < sum(pass_counts) <= 20_000
