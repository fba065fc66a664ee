"""Which GPU the engines "auto" and "gpu" take. Here wgpu is the only GPU engine detected."""

import json
import subprocess
import sys
from itertools import count

import pytest

from gpulife import Universe, load, pattern_named
from gpulife.backends.auto import backend as auto
from gpulife.backends.auto import gpu_selection, migration
from gpulife.cli.info import show_info
from gpulife.engines import registry
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.engines.gpu.wgpu import engine as wgpu_engine
from gpulife.engines.gpu.wgpu.device import WgpuDevice
from gpulife.engines.gpu.wgpu.engine import WgpuEngine
from gpulife.errors import EngineError, KernelError, SizeError
from gpulife.files import open_source
from gpulife.rules import Rule
from gpulife.runner import loop
from gpulife.viewer.model.engine_selector import get_engine_choice
from tests.support.command import invoke_cli, run_and_get_summary
from tests.support.engines import require_wgpu
from tests.support.partitions import limit_buffer, list_engines

SIZE = 130, 400
CPU_RATE = SIZE[0] * SIZE[1] / 0.025


@pytest.fixture(autouse=True)
def timings(monkeypatch):
    """The disk cache's timings: a CPU so slow that any soup repays starting a GPU."""
    require_wgpu()
    timings = {"cpu rate B3/S23 2": CPU_RATE}
    monkeypatch.setattr(migration, "load_timing", timings.get)
    monkeypatch.setattr(migration, "store_timing", timings.__setitem__)
    monkeypatch.setattr(migration, "get_thread_count", lambda _: 2)
    monkeypatch.setattr(gpu_selection, "_rejection_times", {})
    monkeypatch.setattr(registry, "has_nvidia_driver", lambda: False)
    monkeypatch.setattr(registry, "has_gpu_device", lambda: True)
    monkeypatch.setattr(WgpuEngine, "measure_update_rate", lambda _: 10 * CPU_RATE)
    auto._warn_once.cache_clear()
    return timings


def set_device_kind(monkeypatch, kind):
    monkeypatch.setattr(WgpuEngine, "get_device_kind", classmethod(lambda _: kind))


def create_soup(engine="auto", **options):
    universe = Universe(*SIZE, engine=engine, **options)
    universe.randomize(0.4, seed=1)
    return universe


def assert_matches_cpu(universe):
    expected = create_soup("cpu")
    expected.step(universe.generation)
    assert universe.digest() == expected.digest()


def assert_gpu_is_not_started_again(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(WgpuEngine, "count_devices", lambda: pytest.fail("wgpu was started"))
        assert create_soup().engine == "cpu"
        gpu_selection._rejection_times.clear()  # As in a new process.
        assert create_soup().engine == "cpu"


def raise_error(error):
    def fail(*_arguments):
        raise error

    return fail


@pytest.mark.parametrize("has_adapter", [True, False])
def test_auto_silently_skips_software_or_no_adapter(monkeypatch, caplog, has_adapter):
    set_device_kind(monkeypatch, "software")
    if not has_adapter:
        monkeypatch.setattr(wgpu_engine, "list_adapters", list)
    assert create_soup().engine == "cpu"
    assert_gpu_is_not_started_again(monkeypatch)
    assert not caplog.messages


def test_rejection_expires(monkeypatch):
    set_device_kind(monkeypatch, "software")
    assert create_soup().engine == "cpu"
    set_device_kind(monkeypatch, "discrete")
    assert (create_soup().engine, create_soup("gpu").engine) == ("cpu", "wgpu")
    monkeypatch.setattr(gpu_selection, "REJECTION_SECONDS", 0)
    assert create_soup().engine == "wgpu"


def test_universe_too_large_for_host_does_not_take_software_adapter(monkeypatch):
    set_device_kind(monkeypatch, "software")
    monkeypatch.setattr(CpuEngine, "get_free_bytes", lambda: 1000)
    with pytest.raises(SizeError, match="cpu engine"):
        Universe(*SIZE)


def test_slow_integrated_gpu_is_skipped_before_allocation(monkeypatch, caplog):
    set_device_kind(monkeypatch, "integrated")
    monkeypatch.setattr(WgpuEngine, "measure_update_rate", lambda _: 0.9 * CPU_RATE)
    monkeypatch.setattr(WgpuEngine, "create_tile_set", lambda _: pytest.fail("allocated"))
    assert create_soup().engine == "cpu"
    assert_gpu_is_not_started_again(monkeypatch)
    assert not caplog.messages


def test_slow_discrete_gpu_is_measured_and_skipped(monkeypatch, caplog):
    set_device_kind(monkeypatch, "discrete")
    monkeypatch.setattr(WgpuEngine, "measure_update_rate", lambda _: 0.9 * CPU_RATE)
    assert create_soup().engine == "cpu"
    assert "not faster than the CPU" in caplog.text


def test_auto_moves_to_partitions_of_fast_integrated_gpu(monkeypatch):
    set_device_kind(monkeypatch, "integrated")
    monkeypatch.setattr(WgpuEngine, "measure_update_rate", lambda _: 1.5 * CPU_RATE)
    limit_buffer(monkeypatch, WgpuEngine, SIZE[0], 384)
    universe = create_soup(expected_generations=1)
    assert universe.engine == "cpu"
    universe.prepare(1000)
    universe.step(40)
    for instance in universe, universe.copy():
        assert [engine.name for engine in list_engines(instance)] == ["wgpu"] * 2
        assert_matches_cpu(instance)


def test_estimated_cpu_rate_is_measured_for_comparison(timings, monkeypatch):
    timings.clear()
    monkeypatch.setattr(migration, "_SCRATCH_SIDE", 256)
    policy = migration.MigrationPolicy(Rule(), None)
    assert policy.cpu_rate != policy.measure_cpu_rate() == timings["cpu rate B3/S23 2"]


def test_kernel_error_in_one_partition_moves_all_to_cpu(monkeypatch):
    set_device_kind(monkeypatch, "discrete")
    limit_buffer(monkeypatch, WgpuEngine, SIZE[0], 384)
    universe = create_soup(skip_settled=False)
    monkeypatch.setattr(list_engines(universe)[1], "step", raise_error(KernelError("injected")))
    universe.step(70)
    assert (universe.engine, universe.generation) == ("cpu", 70)
    assert_matches_cpu(universe)


@pytest.mark.parametrize("method_name", ["write_words", "synchronize"])
def test_device_lost_during_move_leaves_cells_on_cpu(monkeypatch, caplog, method_name):
    set_device_kind(monkeypatch, "discrete")
    universe = create_soup(expected_generations=1)
    monkeypatch.setattr(WgpuEngine, method_name, raise_error(EngineError("the GPU was lost")))
    universe.step(200)
    assert universe.engine == "cpu"
    assert "the GPU was lost" in caplog.text
    assert_matches_cpu(universe)


@pytest.mark.parametrize("row_count", [384, 999], ids=["partitioned", "one_buffer"])
def test_device_lost_during_run_leaves_files_intact(monkeypatch, tmp_path, row_count):
    device, step, call_counter = WgpuDevice(wgpu_engine.list_adapters()[0]), Universe.step, count()

    def lose_device_and_step(*arguments, **options):
        if next(call_counter) == 2:
            device.handle.destroy()
        step(*arguments, **options)

    set_device_kind(monkeypatch, "discrete")
    limit_buffer(monkeypatch, WgpuEngine, SIZE[0], row_count)
    monkeypatch.setattr(wgpu_engine, "_open_device", lambda _: device)
    monkeypatch.setattr(loop, "STEP_BATCH_SECONDS", 0)
    monkeypatch.setattr(Universe, "step", lose_device_and_step)
    checkpoint, output = tmp_path / "c.gpulife", tmp_path / "out.rle"
    output.write_text("x = 1, y = 1\no!")
    soup = "--soup", 0.4, "--seed", 1, "--size", "130x400"
    files = "--checkpoint", checkpoint, "--checkpoint-every", 0, "-o", output
    result = invoke_cli("run", *soup, "-g", 10**5, *files)
    assert result.exit_status and "was lost" in result.stderr
    assert output.read_text() == "x = 1, y = 1\no!"
    generation = open_source(checkpoint).generation
    expected = run_and_get_summary(*soup, "-g", generation, "--engine", "cpu")
    assert generation and load(checkpoint, engine="cpu").digest() == expected["digest"]


def test_gpu_engine_lists_reasons_instead_of_taking_software(monkeypatch):
    set_device_kind(monkeypatch, "software")
    for size in SIZE, ():
        with pytest.raises(EngineError, match=r"cuda .* NVIDIA driver.*wgpu .* software driver"):
            Universe(*size, engine="gpu")


def test_gpu_engine_takes_slow_gpu_and_never_cpu(monkeypatch):
    set_device_kind(monkeypatch, "integrated")
    monkeypatch.setattr(WgpuEngine, "measure_update_rate", lambda _: 1)
    plane = Universe(engine="gpu")
    plane.stamp(pattern_named("glider"), 0, 0)
    assert (plane.engine, plane.requested_engine) == ("wgpu", "gpu")
    assert get_engine_choice(plane) == "wgpu"
    universe = create_soup("gpu", skip_settled=False)
    monkeypatch.setattr(WgpuEngine, "step", raise_error(KernelError("injected")))
    with pytest.raises(EngineError, match="no GPU engine is usable: injected"):
        universe.step()
    assert (universe.engine, universe.generation) == ("wgpu", 0)
    assert_matches_cpu(universe)
    with pytest.raises(SizeError, match="wgpu engine has"):
        Universe(10**8, 10**8, engine="gpu")


@pytest.mark.parametrize(
    ("kind", "expected_engine"), [("software", "cpu"), ("integrated", "wgpu"), ("discrete", "wgpu")]
)
def test_info_reports_kind_and_choice(monkeypatch, capsys, kind, expected_engine):
    set_device_kind(monkeypatch, kind)
    show_info(as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (report["auto"], report["engines"]["wgpu"]["kind"]) == (expected_engine, kind)
    show_info()
    assert f"{WgpuEngine.get_device_name()} ({kind}" in capsys.readouterr().out


def test_machine_without_gpu_imports_no_wgpu():
    program = """
import sys
from gpulife import Universe
from gpulife.engines import registry
registry.has_nvidia_driver = registry.has_gpu_device = lambda: False
Universe(4096, 4096, expected_generations=10**9).randomize()
print([name for name in sys.modules if "wgpu" in name])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("[]\n", "")
