"""The engine "auto" moves to a GPU when that saves time, and away from one that fails."""

import logging
from itertools import count
from types import SimpleNamespace

import pytest

from gpulife import Universe, pattern_named
from gpulife.backends.auto import backend as auto
from gpulife.backends.auto import gpu_selection, migration
from gpulife.engines import registry
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.engines.gpu.cuda.numba_compiler import CudaEngine
from gpulife.engines.gpu.engine import GpuEngine
from gpulife.errors import EngineError, SizeError
from gpulife.geometry import Grid
from gpulife.rules import Rule
from tests.support.command import run_and_get_summary
from tests.support.fake_gpu import break_kernel, use_gpu_or_fake_driver
from tests.support.partitions import list_engines

SIZE = 130, 70


@pytest.fixture
def gpu(monkeypatch):
    """A GPU that takes 1 s to start, beside a CPU that has no cached rate."""
    monkeypatch.setattr(migration, "load_timing", {"gpu startup": 1}.get)
    monkeypatch.setattr(migration, "store_timing", lambda *_: None)
    monkeypatch.setattr(migration, "_is_gpu_started", False)
    monkeypatch.setattr(migration, "get_thread_count", lambda _: 2)
    monkeypatch.setattr(gpu_selection, "_rejection_times", {})
    monkeypatch.setattr(registry, "has_gpu_device", lambda: False)
    auto._warn_once.cache_clear()
    with use_gpu_or_fake_driver("cuda") as driver:
        yield driver


@pytest.fixture
def slow_cpu(gpu, monkeypatch):
    """Make a generation of `SIZE` take the CPU 25 ms, so that a few dozen repay the start-up."""
    timings = {"gpu startup": 1, "cpu rate B3/S23 2": SIZE[0] * SIZE[1] / 0.025}
    monkeypatch.setattr(migration, "load_timing", timings.get)


def create_soup(engine="auto", **options):
    universe = Universe(*SIZE, engine=engine, **options)
    universe.randomize(0.4, seed=1)
    return universe


def assert_matches_reference(universe):
    reference = create_soup("reference")
    reference.step(universe.generation)
    assert (universe.to_array() == reference.to_array()).all()


def test_short_or_sparse_job_never_opens_gpu(gpu, monkeypatch):
    monkeypatch.setattr(CudaEngine, "count_devices", lambda: pytest.fail("the GPU was opened"))
    assert run_and_get_summary("glider")["engine"] == "hashlife"
    glider = "glider", "--size", 4096
    for arguments in glider, (*glider, "-g", 20000), ("--soup", 0.5, "-g", 100):
        assert run_and_get_summary(*arguments)["engine"] == "cpu"


def test_main_job_moves_to_gpu_before_fill(gpu):
    policy = migration.MigrationPolicy(Rule(), None)
    assert policy.should_migrate(65536**2, 1000)
    assert not policy.should_migrate(65536**2, 10)


def test_long_job_fills_on_gpu(slow_cpu, monkeypatch):
    monkeypatch.setattr(CpuEngine, "read_words", lambda *_: pytest.fail("filled on the CPU"))
    assert create_soup().engine == "cuda"


def test_long_lived_universe_moves_to_gpu_and_its_copy_stays_there(slow_cpu):
    universe, engines = create_soup(expected_generations=1), []
    for _ in range(12):
        universe.step(8)
        engines.append(universe.engine)
    assert engines == ["cpu"] * 9 + ["cuda"] * 3
    assert_matches_reference(universe)
    assert universe.copy().engine == "cuda"


def test_prepare_for_long_step_moves_to_gpu(slow_cpu):
    universe = create_soup(expected_generations=1)
    universe.prepare(1000)
    assert universe.engine == "cuda"
    assert_matches_reference(universe)


def test_universe_too_large_for_host_starts_on_gpu(gpu, monkeypatch):
    monkeypatch.setattr(CpuEngine, "get_free_bytes", lambda: 1000)
    universe = Universe(4096, 4096)
    universe.stamp(pattern_named("glider"), 0, 0)
    assert universe.engine == "cuda"


def test_gpu_slower_than_cpu_is_not_used(slow_cpu, monkeypatch, caplog):
    monkeypatch.setattr(gpu_selection, "MIN_ESTIMATED_SPEEDUP", 1e30)
    monkeypatch.setattr(GpuEngine, "measure_update_rate", lambda _: 1)
    assert create_soup().engine == "cpu"
    assert "not faster than the CPU" in caplog.text


@pytest.mark.parametrize("kernel_name", ["fill", "step", "digest"])
def test_failed_kernel_moves_cells_to_next_engine(slow_cpu, monkeypatch, kernel_name):
    break_kernel(monkeypatch, CudaEngine.compiler, kernel_name)
    universe = create_soup()
    universe.step(9)
    universe.digest()
    assert universe.engine == "cupy"
    assert_matches_reference(universe)


def test_cpu_fallback_logs_one_warning_with_all_reasons(slow_cpu, monkeypatch, caplog):
    monkeypatch.setattr(type(CudaEngine.compiler), "module_name", "absent_module")
    break_kernel(monkeypatch, CupyEngine.compiler, "step")
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            (universe := create_soup()).step(1)
    assert universe.engine == "cpu"
    assert_matches_reference(universe)
    [message] = caplog.messages
    assert "numba-cuda is not installed" in message
    assert "of the cupy engine failed its self-test" in message


def test_gpu_with_too_little_memory_is_skipped(slow_cpu, monkeypatch):
    monkeypatch.setattr(CudaEngine, "get_free_bytes", lambda: 10_000)
    assert create_soup().engine == "cupy"


def test_named_engine_never_falls_back(gpu, monkeypatch):
    break_kernel(monkeypatch, CudaEngine.compiler, "step")
    with pytest.raises(EngineError, match="self-test"):
        Universe(8, 8, engine="cuda", skip_settled=False).step()
    with pytest.raises(EngineError, match="self-test"):
        registry.load_verified_engine("cuda", Rule())


def test_measured_cpu_rate_replaces_estimate_and_is_cached(gpu, monkeypatch):
    timings = {}
    monkeypatch.setattr(migration, "load_timing", timings.get)
    monkeypatch.setattr(migration, "store_timing", timings.__setitem__)
    policy = migration.MigrationPolicy(Rule(), None)
    for seconds in 5, 0.2, 0.1, 0.3:  # The first step includes compilation.
        policy.record_timing(32e9, seconds)
    assert policy.cpu_rate == migration.MigrationPolicy(Rule(), None).cpu_rate == 32e10


@pytest.fixture
def timings(gpu, monkeypatch):
    """The cached timings, initially empty. Each reading of the clock advances it by 1 s."""
    timings = {}
    monkeypatch.setattr(migration, "load_timing", timings.get)
    monkeypatch.setattr(migration, "store_timing", timings.__setitem__)
    monkeypatch.setattr(migration, "_MIN_SAMPLE_SECONDS", 0)
    monkeypatch.setattr(auto, "time", SimpleNamespace(perf_counter=count().__next__))
    return timings


def test_skipped_generations_do_not_count_in_cpu_rate(timings):
    universe = Universe(2048, 2048, expected_generations=1)
    universe.stamp(pattern_named("block"), 100, 100)
    universe.step(10**9)
    universe.randomize(seed=1)
    for _ in range(5):
        universe.step(32)
    assert timings == {"cpu rate B3/S23 2": 2048 * 2048 * 32}


def test_cpu_rate_is_cached_under_rule_that_was_timed(timings):
    universe = Universe(2048, 2048, skip_settled=False)
    universe.rule = "B36/S23"
    for _ in range(4):
        universe.step(32)
    assert list(timings) == ["cpu rate B36/S23 2"]


def test_startup_time_includes_failed_engine_and_replaces_cached_value(timings, monkeypatch):
    def start_driver_and_fail():
        auto.time.perf_counter()
        raise EngineError("injected")

    timings["gpu startup"] = 1e-9
    monkeypatch.setattr(CudaEngine, "get_device_name", start_driver_and_fail)
    monkeypatch.setattr(CpuEngine, "get_free_bytes", lambda: 1000)
    assert Universe(4096, 4096).engine == "cupy"
    assert timings == {"gpu startup": 2}


@pytest.mark.parametrize("core_rate", [1e10, 1e11])
def test_single_steps_of_sparse_job_stay_on_cpu(gpu, monkeypatch, core_rate):
    monkeypatch.setattr(migration, "_DEFAULT_CORE_RATE", core_rate)
    universe = Universe(4096, 4096)
    universe.stamp(pattern_named("glider"), 100, 100)
    universe.prepare(10**6)
    for _ in range(9):
        universe.step(1)
    assert universe.engine == "cpu"


def test_universe_too_large_for_every_engine_logs_no_fallback(gpu, caplog):
    with pytest.raises(SizeError):
        Universe(10**8, 10**8)
    assert not caplog.messages


@pytest.mark.parametrize("engine", ["auto", "gpu"])
def test_universe_too_large_for_one_gpu_takes_both(gpu, slow_cpu, monkeypatch, engine):
    if gpu is None:
        pytest.skip("only the fake driver has two devices")
    free_bytes = CudaEngine.compute_required_bytes(Grid(64, 600))
    monkeypatch.setattr(gpu, "device_count", 2)
    monkeypatch.setattr(CpuEngine, "get_free_bytes", lambda: 1000)
    monkeypatch.setattr(GpuEngine, "get_free_bytes", lambda: free_bytes)
    assert Universe(64, 600, engine=engine)._backend.delegate.engine.device.ordinal == 0
    universe = Universe(64, 768, engine=engine)
    assert [engine.device.ordinal for engine in list_engines(universe)] == [0, 1]


def test_gpu_engine_moves_to_next_gpu_engine(gpu, monkeypatch):
    break_kernel(monkeypatch, CudaEngine.compiler, "fill")
    assert Universe(*SIZE, engine="gpu").engine == "cuda"
    universe = create_soup("gpu")
    assert universe.engine == "cupy"
    assert_matches_reference(universe)
