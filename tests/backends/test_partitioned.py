"""A universe in resident partitions equals one in a single engine, and idles as cheaply."""

import pickle
import signal
import threading
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulife import Pattern, Universe, load, pattern_named, save
from gpulife.backends.partitioned.partition import Partition
from gpulife.engines import registry
from gpulife.engines.base import TileCosts
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.engines.gpu.engine import GpuEngine
from gpulife.engines.partition_layout import plan_partitions
from gpulife.errors import EngineError, KernelError, SizeError
from gpulife.geometry import Grid, Viewport, count_blocks
from gpulife.history import ActionLog, History, replay
from gpulife.rules import Rule
from tests.backends.test_scheduler import compare_random_operations, rule_sets
from tests.support.actions import OPERATIONS, ActionGenerator
from tests.support.engines import require_wgpu
from tests.support.fake_gpu import use_gpu_or_fake_driver
from tests.support.partitions import limit_buffer, list_engines

BLOCK = Pattern.from_array([[1, 1], [1, 1]])


def create_partitioned_universe(
    width, height, rule="B3/S23", engine="cpu", row_count=256, **options
):
    """Return a universe in buffers of `row_count` rows, which prefers tile passes at any size."""
    with pytest.MonkeyPatch.context() as patch:
        engine_class = registry.load_engine_class(engine)
        limit_buffer(patch, engine_class, width, row_count, Rule(rule).plane_count)
        universe = Universe(width, height, rule, engine, **options)
    for partition_engine in list_engines(universe):
        partition_engine.tile_costs = TileCosts(0, 0, 0)
    return universe


def assert_same_queries(universe, expected, shifts=(0, 3, 6, 7, 8, 11, 40)):
    assert (universe.population, universe.digest()) == (expected.population, expected.digest())
    for shift in shifts:
        columns, rows = (count_blocks(side, shift) for side in (universe.width, universe.height))
        for top, row_count in (0, rows), (rows * 2 // 3, rows - rows // 4):
            viewport = Viewport(columns // 2, top, columns, row_count, shift)
            np.testing.assert_array_equal(
                universe.render_view(viewport), expected.render_view(viewport)
            )
    np.testing.assert_array_equal(universe.to_array(), expected.to_array())
    for across_seam in False, True:
        assert universe.bounding_box(across_seam) == expected.bounding_box(across_seam)


def count_calls(monkeypatch, target, *method_names):
    counts = Counter()

    def wrap_method(name, method):
        def record_call(*arguments):
            counts[name] += 1
            return method(*arguments)

        return record_call

    for name in method_names:
        monkeypatch.setattr(target, name, wrap_method(name, getattr(target, name)))
    return counts


@pytest.fixture
def gpus(monkeypatch):
    """The fake driver, with two devices."""
    with use_gpu_or_fake_driver("cupy") as driver:
        if driver is None:
            pytest.skip("only the fake driver has two devices and counts transfers")
        monkeypatch.setattr(driver, "device_count", 2)
        yield driver


@settings(max_examples=300)
@given(st.integers(1, 10**5), st.booleans(), st.integers(1, 5), st.integers(256, 40000))
def test_layout_covers_grid_within_limit(height, wraps, device_count, max_height):
    layout = plan_partitions(Grid(64, height, 1, wraps), device_count, 8 * max_height)
    indices = range(layout.partition_count)
    ranges = [layout.get_rows(index) for index in indices]
    assert (ranges[0].start, ranges[-1].stop) == (0, height)
    assert all(upper.stop == lower.start for upper, lower in pairwise(ranges))
    assert len(ranges) == 1 or min(map(len, ranges)) >= layout.halo_height
    engine_height = max(layout.get_engine_grid(index).height for index in indices)
    assert engine_height <= layout.get_max_engine_grid().height <= max_height


@settings(max_examples=30)
@given(
    st.sampled_from([10, 65, 200]),
    st.sampled_from([(256, 257), (256, 320), (320, 447), (320, 385), (1400, 2113)]),
    st.booleans(),
    rule_sets,
    st.integers(0, 2**32),
)
def test_random_operations_match_single_engine(width, heights, wraps, rules, seed):
    row_count, height = heights
    universe = create_partitioned_universe(width, height, row_count=row_count, wraps=wraps)
    expected = Universe(width, height, engine="cpu", wraps=wraps, skip_settled=False)
    compare_random_operations(universe, expected, seed, 40, rules)


@pytest.mark.parametrize(("row_count", "height"), [(256, 417), (256, 384), (1400, 2081)])
@pytest.mark.parametrize("wraps", [True, False])
def test_soup_matches_single_engine_while_it_settles(row_count, height, wraps):
    universe = create_partitioned_universe(130, height, row_count=row_count, wraps=wraps)
    expected = Universe(130, height, engine="cpu", wraps=wraps, skip_settled=False)
    for instance in universe, expected:
        instance.randomize(0.35, seed=height)
    for generations in [1, 27, 64, 200, 333] * 6:
        for instance in universe, expected:
            instance.step(generations)
        assert universe.digest() == expected.digest()
    assert_same_queries(universe, expected)


@pytest.mark.parametrize(("rule", "wraps"), [("B3/S23", True), ("345/2/4", False)])
def test_every_engine_matches_reference_in_partitions(engine_name, rule, wraps):
    expected = Universe(70, 395, rule, "reference", wraps=wraps)
    universe = create_partitioned_universe(70, 395, rule, engine_name, 384, wraps=wraps)
    for instance in universe, expected:
        instance.fill((3, 150, 60, 90), 0.4, seed=1)
        instance.fill((-9, -20, 30, 45) if wraps else (0, 380, 70, 15), 0.5, seed=2)
        instance.fill((20, 185, 10, 12), 0)
        instance.step(33)
    assert_same_queries(universe, expected)


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("side", [320, 353])
def test_glider_crosses_every_seam(quarter_turns, side):
    universe = create_partitioned_universe(side, side)
    universe.stamp(pattern_named("glider").rotated(quarter_turns), 30, 77)
    initial_digest = universe.digest()
    universe.step(4 * side)
    assert universe.digest() == initial_digest


def stamp_ash(universe):
    """Put a block and a blinker across every row boundary, including the halos' outer edges."""
    for y in range(universe.height):
        universe.stamp(BLOCK, y % 4 * 6, y)
        if y % 7 == 0 and y + 7 <= universe.height:
            universe.stamp(pattern_named("blinker"), 40, y)


@pytest.mark.parametrize("engine_name", ["cpu", "wgpu"], indirect=True)
@pytest.mark.parametrize(("row_count", "height"), [(256, 420), (1400, 2112)])
def test_settled_ash_needs_no_passes_or_exchanges(monkeypatch, engine_name, row_count, height):
    universe = create_partitioned_universe(64, height, engine=engine_name, row_count=row_count)
    expected = Universe(64, height, engine="cpu")
    stamp_ash(expected)
    universe.stamp(expected.to_pattern(), 0, 0)
    universe.step(1000)
    exchange_counts = count_calls(monkeypatch, Partition, "copy_halo")
    for generations in [1] * 100 + [10**400 + 1]:
        universe.step(generations)
    expected.step(1)
    assert not exchange_counts
    assert universe.active_cell_count == 0
    assert_same_queries(universe, expected)
    universe.step(2)
    assert universe.active_cell_count == 0


def test_glider_costs_nothing_in_distant_partitions(monkeypatch):
    universe = create_partitioned_universe(256, 6400, row_count=768)
    universe.stamp(pattern_named("glider"), 9, 1500)
    universe.step(100)
    counts = [
        count_calls(monkeypatch, engine, "step", "step_tiles", "write_words")
        for engine in list_engines(universe)
    ]
    universe.step(301)
    assert [index for index, count in enumerate(counts) if count] == [1, 2, 3]
    assert universe.bounding_box() == (109, 1601, 3, 3)


def test_single_steps_and_queries_share_one_exchange(monkeypatch):
    universe = create_partitioned_universe(64, 2048, row_count=1400)
    universe.randomize(seed=1)
    counts = count_calls(monkeypatch, Partition, "copy_halo")
    for _ in range(64):
        universe.step(1)
        assert universe.population and universe.digest()
        assert universe.render_view(Viewport(0, 0, 8, 256, 3)).any()
    assert counts["copy_halo"] == 2 * len(list_engines(universe))


def test_copies_files_and_rule_changes_stay_partitioned(monkeypatch, tmp_path):
    expected = Universe(100, 700, engine="reference")
    limit_buffer(monkeypatch, CpuEngine, 100, 512)
    universe = Universe(100, 700, engine="cpu")
    for instance in universe, expected:
        instance.randomize(seed=1)
        instance.step(5)
    save(universe, tmp_path / "soup.gpulife")
    copies = [universe.copy(), pickle.loads(pickle.dumps(universe)), expected.copy("cpu")]
    copies.append(load(tmp_path / "soup.gpulife", engine="cpu"))
    for instance in *copies, expected:
        instance.step(30)
        instance.rule = "345/2/4"
        instance.step(30)
    for copy in copies:
        assert len(list_engines(copy)) > 1
        assert_same_queries(copy, expected, shifts=())


@pytest.mark.parametrize("engine_name", ["cpu", "wgpu"], indirect=True)
@pytest.mark.parametrize("seed", range(3))
def test_log_with_undo_replays_in_partitions(monkeypatch, tmp_path, engine_name, seed):
    generator, path = ActionGenerator(seed, max_generations=40), tmp_path / "log.jsonl"
    with History(generator.create_universe("cpu", (515, 576)), ActionLog(path)) as history:
        for operation in generator.sample(OPERATIONS, len(OPERATIONS)):
            generator.apply_operation(history, operation)
    limit_buffer(monkeypatch, registry.load_engine_class(engine_name), 576, 512)
    result = replay(path, engine_name)
    assert result.fault is None
    assert len(list_engines(result.universe)) > 1
    assert result.universe.digest() == history.universe.digest()


def test_period_of_partitioned_torus_is_skipped():
    universe = create_partitioned_universe(320, 320)
    universe.stamp(pattern_named("glider"), 0, 0)
    universe.step(1280 * 10**15 + 4)
    assert universe.bounding_box() == (1, 1, 3, 3)


def test_dense_region_of_plane_is_partitioned(monkeypatch):
    limit_buffer(monkeypatch, registry.load_engine_class("reference"), 1024, 320)
    monkeypatch.setattr("gpulife.backends.adaptive.backend._PREPARED_SIDE", 64)
    universe, expected = Universe(engine="reference"), Universe(engine="hashlife")
    for instance in universe, expected:
        instance.fill((-40, -40, 80, 80), 0.4, seed=1)
        instance.step(40)
    assert len(universe._backend._region.backend.partitions) > 1
    viewport = Viewport(-9, -9, 18, 18, 3)
    assert (universe.render_view(viewport) == expected.render_view(viewport)).all()
    assert universe.digest() == expected.digest()


def fail_steps(monkeypatch, engine, error):
    def raise_error(*_arguments):
        raise error

    monkeypatch.setattr(engine, "step", raise_error)


def create_dense_soups():
    universes = create_partitioned_universe(70, 400, skip_settled=False), Universe(70, 400)
    for universe in universes:
        universe.randomize(seed=1)
    return universes


@pytest.mark.parametrize(("failing", "generation"), [(slice(2, 3), 28), (slice(None), 0)])
def test_kernel_error_leaves_one_generation(monkeypatch, failing, generation):
    universe, expected = create_dense_soups()
    for engine in list_engines(universe)[failing]:
        fail_steps(monkeypatch, engine, KernelError("injected"))
    for _ in range(2):
        with pytest.raises(KernelError, match="injected"):
            universe.step(100)
    assert universe.generation == generation
    expected.step(generation)
    assert_same_queries(universe, expected, shifts=())


def test_interrupt_between_partitions_leaves_one_generation(monkeypatch):
    universe, expected = create_dense_soups()
    engine = list_engines(universe)[2]
    step = engine.step
    monkeypatch.setattr(engine, "step", lambda n: (signal.raise_signal(signal.SIGINT), step(n)))
    with pytest.raises(KeyboardInterrupt):
        universe.step(100)
    assert 0 < universe.generation < 100
    expected.step(universe.generation)
    assert universe.digest() == expected.digest()


def test_reads_raise_after_one_partition_is_lost(monkeypatch):
    universe, _ = create_dense_soups()
    fail_steps(monkeypatch, list_engines(universe)[2], EngineError("the device was lost"))
    for operation in universe.step, universe.digest, universe.to_array, universe.copy:
        with pytest.raises(EngineError, match="the device was lost"):
            operation()


def test_grid_too_wide_for_thin_partition_is_refused(monkeypatch):
    limit_buffer(monkeypatch, CpuEngine, 640, 192)
    assert len(list_engines(Universe(640, 256, engine="cpu"))) == 4
    with pytest.raises(SizeError, match=r"width must be at most 640 .* got 641"):
        Universe(641, 256, engine="cpu")


def test_largest_side_includes_halos(monkeypatch):
    monkeypatch.setattr(CpuEngine, "get_free_bytes", lambda: 10**7)
    unpartitioned_side = registry.compute_max_side(CpuEngine)
    limit_buffer(monkeypatch, CpuEngine, 6400, 640)
    side = registry.compute_max_side(CpuEngine)
    assert 0.8 * unpartitioned_side < side < unpartitioned_side
    engines = list_engines(Universe(side, side, engine="cpu"))
    assert sum(engine.compute_required_bytes(engine.grid) for engine in engines) <= 10**7
    with pytest.raises(SizeError, match=f"enough for {side}x{side}"):
        registry.plan_engines("cpu", Grid(unpartitioned_side, unpartitioned_side), Rule())


def test_universe_larger_than_wgpu_binding_runs():
    max_bytes = require_wgpu().get_max_packed_bytes()
    if max_bytes > 1 << 28:
        pytest.skip("this GPU's buffers are too large to exceed quickly")
    universe = Universe(32768, max_bytes // 4096 + 64, engine="wgpu")
    y = universe._backend.layout.get_rows(1).start - 3
    universe.stamp(pattern_named("glider"), 0, y)
    universe.step(24)
    assert universe.bounding_box() == (6, y + 6, 3, 3)


def test_cells_stay_on_device(gpus, monkeypatch):
    limit_buffer(monkeypatch, CupyEngine, 70, 384)
    universe = Universe(70, 395, engine="cupy")

    def run_operations():
        universe.randomize(seed=1)
        universe.fill((5, 180, 20, 30), 0)
        universe.step(2)
        assert universe.copy().digest() == universe.digest()
        assert universe.population and universe.bounding_box(True) and universe.bounding_box()
        assert universe.render_view(Viewport(0, 0, 1, 4, 7)).all()

    run_operations()  # The self-tests transfer cells.
    counts = count_calls(monkeypatch, GpuEngine, "read_words", "write_words")
    run_operations()
    assert not counts


@pytest.mark.parametrize(
    ("name", "row_count", "expected_indices"),
    [("cupy:all", 999, [0, 1]), ("cupy:1,0", 256, [1, 1, 0, 0])],
)
def test_two_gpus_match_cpu(gpus, name, row_count, expected_indices):
    with pytest.MonkeyPatch.context() as patch:
        limit_buffer(patch, CupyEngine, 70, row_count)
        universe, expected = Universe(70, 260, engine=name), Universe(70, 260, engine="cpu")
    assert [engine.device.ordinal for engine in list_engines(universe)] == expected_indices
    for instance in universe, expected:
        instance.randomize(seed=1)
        instance.step(32)
    assert universe.engine == "cupy"
    assert_same_queries(universe, expected, shifts=(2, 8))


def test_two_gpus_step_concurrently(gpus, monkeypatch):
    universe = Universe(70, 128, engine="cupy:0,1", skip_settled=False)
    barrier, arrivals = threading.Barrier(2, timeout=60), []
    monkeypatch.setattr(GpuEngine, "step", lambda *_: arrivals.append(barrier.wait()))
    universe.step(1)
    assert sorted(arrivals) == [0, 1]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("cupy:0,0", "distinct"),
        ("cupy:0,2", "below 2"),
        ("cupy:0,", "unknown"),
        ("gpu:0", "unknown"),
    ],
)
def test_invalid_device_list_is_rejected(gpus, name, expected_message):
    with pytest.raises(EngineError, match=expected_message):
        Universe(70, 128, engine=name)
