"""A streamed universe equals a resident one, within its memory limit and whatever fails."""

import signal
import threading
import tracemalloc
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import gpu_budget, gpu_report
from gpulife import Pattern, Universe, load, pattern_named, save
from gpulife.backends.auto import gpu_selection, migration
from gpulife.backends.partitioned import streamed
from gpulife.backends.partitioned.host_store import HostStore
from gpulife.backends.partitioned.stream_plan import plan_streaming
from gpulife.backends.partitioned.streamed import StreamedBackend
from gpulife.backends.partitioned.sweep import Sweep, Worker
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.engines.gpu.wgpu import engine as wgpu_engine
from gpulife.engines.gpu.wgpu.device import WgpuDevice
from gpulife.errors import EngineError, KernelError, SizeError
from gpulife.geometry import Grid
from gpulife.history import History, Step, Toggle
from gpulife.rules import Rule
from gpulife.system.progress import describe_progress
from gpulife.system.signals import StopRequest, is_stop_pending
from tests.backends.test_partitioned import assert_same_queries, count_calls
from tests.backends.test_scheduler import compare_random_operations, rule_sets
from tests.support.engines import require_wgpu
from tests.support.fake_gpu import use_gpu_or_fake_driver

BLINKER = Pattern.from_array([[1, 1, 1]])


def create_pair(width, height, rule="B3/S23", engine="cpu", limit_ratio=1.9, **options):
    """Return a streamed universe and a resident one. The limit is a multiple of the cells."""
    limit = int(limit_ratio * Grid(width, height, Rule(rule).plane_count).packed_bytes)
    universe = Universe(width, height, rule, engine, memory_limit=limit, **options)
    assert isinstance(universe._backend.delegate, StreamedBackend) or engine == "auto"
    return universe, Universe(width, height, rule, "cpu", **options)


def create_soup_pair(*arguments, **options):
    pair = create_pair(*arguments, **options)
    for universe in pair:
        universe.randomize(0.4, seed=5)
    return pair


def step_and_compare(pair, *step_lengths):
    for generations in step_lengths:
        for universe in pair:
            universe.step(generations)
        assert pair[0].digest() == pair[1].digest(), generations


@pytest.fixture
def fake_driver():
    with use_gpu_or_fake_driver("cupy") as driver:
        if driver is None:
            pytest.skip("only the fake driver counts transfers and can be lost")
        yield driver
        driver.is_lost = False


@settings(max_examples=200)
@given(st.integers(1, 10**6), st.integers(1000, 10**6), st.floats(1.02, 2))
def test_plan_fits_limit_and_halos_fit_partitions(width, height, limit_ratio):
    grid = Grid(width, height)
    limit = int(limit_ratio * grid.packed_bytes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuEngine, "get_free_bytes", lambda: 10**12)
        try:
            plan = plan_streaming([CpuEngine], grid, Rule(), limit)
        except SizeError:
            assert limit < HostStore.compute_required_bytes(Grid(width, height + 800))
            return
    layout, window = plan.layout, plan.window_grid
    heights = [len(layout.get_rows(index)) for index in range(layout.partition_count)]
    assert layout.halo_height <= min(heights)
    assert max(heights) + 2 * layout.halo_height <= window.height
    used_bytes = HostStore.compute_required_bytes(grid) + CpuEngine.compute_required_bytes(window)
    assert used_bytes <= min(limit + 64, 1.1 * grid.packed_bytes + 300e6)


@settings(max_examples=15)
@given(
    st.sampled_from([10, 65, 200]),
    st.sampled_from([960, 1025, 1087, 1500]),
    st.booleans(),
    rule_sets,
    st.integers(0, 2**32),
)
def test_random_operations_match_resident_universe(width, height, wraps, rules, seed):
    rules = [rule for rule in rules if Rule(rule).plane_count == Rule(rules[0]).plane_count]
    pair = create_pair(width, height, rules[0], wraps=wraps)
    compare_random_operations(*pair, seed, 30, rules)
    assert_same_queries(*pair, shifts=(0, 7))


@pytest.mark.parametrize(
    ("rule", "wraps"), [("B3/S23", True), ("23/3/3", False), ("B0124/S3", False)]
)
def test_deep_halos_match_resident_universe(rule, wraps):
    pair = create_soup_pair(130, 20001, rule, wraps=wraps)
    assert pair[0].pass_depth == 256
    step_and_compare(pair, 1, 66, 256, 601)


@pytest.mark.parametrize(("wraps", "height"), [(True, 2049), (False, 2100)])
def test_gliders_reach_skipped_partitions(wraps, height):
    pair = create_pair(64, height, limit_ratio=1.4, wraps=wraps)
    for universe in pair:
        universe.stamp(pattern_named("glider"), 0, height - 100)
        universe.stamp(Pattern.from_array(pattern_named("glider").to_array()[::-1]), 0, 700)
        for y in range(1, height - 200, 128):
            universe.stamp(BLINKER, 40, y)
    step_and_compare(pair, 2, 64, 301, 1, 640, 1001)


def test_settled_partitions_are_not_visited(monkeypatch):
    universe, _ = pair = create_pair(640, 4096, limit_ratio=1.3)
    assert universe._backend.layout.partition_count > 10
    for member in pair:
        member.stamp(BLINKER, 5, 3000)
        member.stamp(pattern_named("pulsar"), 5, 1000)
    step_and_compare(pair, 64)
    counts = count_calls(monkeypatch, Worker, "step")
    step_and_compare(pair, 64)
    assert 1 <= counts.pop("step") <= 3
    for member in pair:
        member.fill((0, 900, 640, 200), 0)
    step_and_compare(pair, 64)
    counts.clear()
    step_and_compare(pair, 10**30)
    assert (counts["step"], universe.active_cell_count) == (0, 0)
    step_and_compare(pair, 10**30 + 1)
    assert 1 <= counts["step"] <= 2


def test_operations_stay_within_memory_limit(tmp_path):
    path, cell_bytes = tmp_path / "soup.gpulife", Grid(4096, 2**17).packed_bytes

    def run_operations(height):
        limit = int(1.2 * Grid(4096, height).packed_bytes)
        universe = Universe(4096, height, engine="cpu", memory_limit=limit)
        universe.randomize(0.5, seed=1)
        universe.step(2)
        save(universe, path)
        digest = universe.digest()
        del universe
        assert load(path, engine="cpu", memory_limit=limit).digest() == digest

    run_operations(8192)  # Loads the kernels.
    tracemalloc.start()
    try:
        run_operations(2**17)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cell_bytes < peak_bytes < 1.2 * cell_bytes + 32e6


def test_limit_below_one_copy_raises_size_error():
    with pytest.raises(SizeError, match=r"memory limit is 100,000 bytes.*streaming needs"):
        Universe(1024, 1024, memory_limit=100_000)


def test_failed_rule_change_keeps_cells():
    pair = create_soup_pair(200, 1500)
    with pytest.raises(SizeError, match="memory limit"):
        pair[0].rule = "345/2/4"
    step_and_compare(pair, 3)


def test_undo_restores_streamed_cells():
    universe, expected = create_soup_pair(200, 1500)
    history = History(universe)
    for action in Step(70), Toggle(3, 4), Step(5):
        history.apply(action)
    for _ in range(2):
        history.undo()
    expected.step(70)
    assert universe.digest() == expected.digest()


def send_signal_in_second_visit(monkeypatch, caplog, signal_number):
    step, call_counter, is_reported = Worker.step, count(), threading.Event()

    def step_with_signal(worker, generations):
        if next(call_counter) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal_number)
            assert is_reported.wait(60)
        step(worker, generations)

    monkeypatch.setattr(Worker, "step", step_with_signal)
    monkeypatch.setattr(streamed, "PROGRESS_INTERVAL_SECONDS", 0.001)
    monkeypatch.setattr(caplog.handler, "filters", [lambda _: is_reported.set() or True])


def test_sigterm_reports_progress_of_sweep(monkeypatch, caplog):
    pair = create_soup_pair(200, 1500)
    send_signal_in_second_visit(monkeypatch, caplog, signal.SIGTERM)
    with StopRequest() as stop_request:
        step_and_compare(pair, 2)
    assert (stop_request.signal, is_stop_pending()) == (signal.SIGTERM, False)
    assert "Finishing the sweep: 1 of" in caplog.messages[0]


def test_progress_is_published_only_during_sweep(monkeypatch):
    universe, _ = create_soup_pair(200, 1500)
    descriptions, visit_count = [], universe._backend.layout.partition_count
    monkeypatch.setattr(Worker, "step", lambda *_: descriptions.append(describe_progress()))
    universe.step(2)
    assert descriptions == [f"sweep: {i} of {visit_count} partitions" for i in range(visit_count)]
    assert describe_progress() == ""


def test_interrupt_finishes_sweep_and_reports_progress(monkeypatch, caplog):
    universe, expected = create_soup_pair(200, 1500)
    send_signal_in_second_visit(monkeypatch, caplog, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        universe.step(1000)
    expected.step(64)
    assert (universe.generation, universe.digest()) == (64, expected.digest())
    assert "Finishing the sweep: 1 of" in caplog.messages[0]


def test_partial_sweep_is_never_readable(monkeypatch):
    universe, _ = create_soup_pair(200, 1500)
    step, call_counter = Worker.step, count()

    def step_with_failure(worker, generations):
        if next(call_counter) == 1:
            raise MemoryError
        step(worker, generations)

    monkeypatch.setattr(Worker, "step", step_with_failure)
    with pytest.raises(MemoryError):
        universe.step(2)
    for operation in universe.digest, universe.step, universe.bounding_box:
        with pytest.raises(EngineError, match="the cells were lost"):
            operation()


def test_lost_wgpu_device_leaves_cells_readable(monkeypatch):
    require_wgpu()
    device = WgpuDevice(wgpu_engine.list_adapters()[0])
    monkeypatch.setattr(wgpu_engine, "_open_device", lambda _: device)
    universe, expected = create_soup_pair(200, 1501, engine="wgpu")
    device.handle.destroy()
    with pytest.raises(KernelError, match="cells are intact"):
        universe.step(2)
    assert (universe.generation, universe.digest()) == (0, expected.digest())


def test_wgpu_matches_resident_universe():
    require_wgpu()
    step_and_compare(create_soup_pair(200, 1501, engine="wgpu"), 1, 70)


def test_gpu_transfers_are_asynchronous_and_only_for_steps(fake_driver):
    universe, _ = pair = create_soup_pair(64, 1000, engine="cupy", limit_ratio=1.9)
    step_and_compare(pair, 1)
    start_bytes = fake_driver.async_transfer_bytes
    step_and_compare(pair, 2)
    layout = universe._backend.layout
    row_count = 2 * 1000 + 2 * layout.halo_height * layout.partition_count
    assert fake_driver.async_transfer_bytes - start_bytes == 8 * row_count
    start_bytes = fake_driver.transfer_bytes
    for member in pair:
        member.toggle(3, 4)
    assert_same_queries(*pair, shifts=(0, 7))
    assert fake_driver.transfer_bytes == start_bytes


def test_two_gpus_stream_several_planes(fake_driver, monkeypatch):
    monkeypatch.setattr(fake_driver, "device_count", 2)
    pair = create_soup_pair(64, 1000, "23/3/3", "cupy:all", limit_ratio=1.0, skip_settled=False)
    assert {worker.backend.engine.device_index for worker in pair[0]._backend.workers} == {0, 1}
    step_and_compare(pair, 1)


def test_fake_driver_rejects_copy_that_races_with_kernel(fake_driver):
    engine = CupyEngine(Grid(64, 64), Rule())
    staging = engine.create_pinned_staging()
    engine.step(1)
    with pytest.raises(EngineError):
        staging.download_rows(range(64))
    assert "the default stream may use" in str(fake_driver.faults.pop())


def lose_gpu_after_one_visit(monkeypatch, driver):
    write_partition = Sweep._write_partition

    def write_and_lose_gpu(*arguments):
        write_partition(*arguments)
        driver.is_lost = True

    monkeypatch.setattr(Sweep, "_write_partition", write_and_lose_gpu)


def test_lost_gpu_leaves_whole_generation(fake_driver, monkeypatch, caplog):
    universe, expected = pair = create_soup_pair(64, 1000, engine="cupy")
    lose_gpu_after_one_visit(monkeypatch, fake_driver)
    step_and_compare(pair, 2)
    assert "finishing the sweep on the CPU" in caplog.text
    with pytest.raises(KernelError, match="cells are intact"):
        universe.step()
    assert (universe.generation, universe.digest()) == (2, expected.digest())


def test_auto_moves_streamed_cells_without_copying(fake_driver, monkeypatch):
    monkeypatch.setattr(gpu_selection, "list_candidates", lambda _: ["cupy"])
    monkeypatch.setattr(gpu_selection, "is_faster_than_cpu", lambda *_: True)
    monkeypatch.setattr(migration.MigrationPolicy, "estimate_saving", lambda *_: 1e9)
    universe, _ = pair = create_soup_pair(64, 1000, engine="auto")
    cells = universe._backend.delegate.engine.front_buffer
    assert universe.engine == "cpu"
    lose_gpu_after_one_visit(monkeypatch, fake_driver)
    for expected_engine in "cupy", "cpu":
        step_and_compare(pair, 2)
        assert universe.engine == expected_engine
        assert np.shares_memory(universe._backend.delegate.engine.front_buffer, cells)


def test_auto_keeps_short_steps_on_cpu_if_gpu_must_stream(fake_driver, monkeypatch):
    monkeypatch.setattr(gpu_selection, "list_candidates", lambda _: ["cupy"])
    monkeypatch.setattr(gpu_selection, "is_faster_than_cpu", lambda *_: True)
    monkeypatch.setattr(migration.MigrationPolicy, "estimate_saving", lambda *_: 1e9)
    free_bytes = CupyEngine.compute_required_bytes(Grid(64, 999))
    monkeypatch.setattr(CupyEngine, "get_free_bytes", lambda: free_bytes)
    pair = Universe(64, 1000), Universe(64, 1000, engine="cpu")
    for universe in pair:
        universe.randomize(0.4, seed=5)
    step_and_compare(pair, 2)
    assert pair[0].engine == "cpu"
    pair[0].prepare(100)
    step_and_compare(pair, 2)
    assert pair[0].engine == "cupy"


def test_counted_transfers_predict_most_of_resident_rate(fake_driver):
    report = gpu_budget.predict_streaming(CupyEngine, rate=50e12)
    cell_bytes = Grid(report["size"], report["size"]).packed_bytes
    assert 2 * cell_bytes < report["transfer_bytes_per_sweep"] < 2.1 * cell_bytes
    assert 0.8 <= report["predicted_share_of_resident_rate"] < 1


def test_gpu_report_compares_streamed_and_resident_digests(fake_driver):
    passed, text = gpu_report.measure_streaming("cupy", sample_count=1, side=1280, generations=1)
    assert passed
    assert "share: " in text
