import pytest

from gpulife import Universe
from gpulife.engines import registry
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.errors import EngineError, SizeError
from gpulife.geometry import Grid
from gpulife.system import memory


def test_auto_selects_cpu_without_warning_if_driver_is_absent(monkeypatch, caplog):
    monkeypatch.setattr(registry, "has_nvidia_driver", lambda: False)
    assert Universe(8, 8).engine == "cpu"
    assert not caplog.messages
    with pytest.raises(EngineError, match="NVIDIA driver"):
        Universe(8, 8, engine="cupy")


def test_size_error_reports_largest_size_that_fits(monkeypatch):
    monkeypatch.setattr(CpuEngine, "get_free_bytes", lambda: 10**9)
    side = registry.compute_max_side(CpuEngine)
    required_bytes = [
        CpuEngine.compute_required_bytes(Grid(length, length)) for length in (side, side + 1)
    ]
    assert required_bytes[0] <= 10**9 < required_bytes[1]
    with pytest.raises(SizeError, match=f"enough for {side}x{side}"):
        Universe(10**9, 10**9, engine="cpu")


def test_cgroup_limit_caps_free_bytes(monkeypatch, tmp_path):
    for name, limit in (("job", "5000000"), ("job/step", "max")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "memory.max").write_text(f"{limit}\n")
        (tmp_path / name / "memory.stat").write_text("anon 1000000\nfile 3000000\n")
    (tmp_path / "membership").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    assert CpuEngine.get_free_bytes() == 4_000_000


@pytest.mark.parametrize("name", ["gpu0", "cpu:0", "cuda:", "cuda:-1", "cuda:x"])
def test_malformed_engine_name_is_rejected(name):
    with pytest.raises(EngineError, match="unknown engine"):
        Universe(8, 8, engine=name)
