import math
import sys

from benchmarks import gpu_report
from gpulife.engines.gpu import autotune
from gpulife.errors import EngineError


def test_targets_section_measures_every_operation(gpu, cache_directory, monkeypatch):
    monkeypatch.setattr(autotune, "SCRATCH_SIDES", (64,))
    monkeypatch.setattr(autotune, "SAMPLE_COUNT", 1)
    monkeypatch.setattr(autotune, "PASSES_PER_SAMPLE", 1)
    monkeypatch.setattr(autotune, "_MIN_GAIN", math.inf)  # The choice must not depend on load.
    passed, text = gpu_report.measure_targets("cupy", sample_count=1, side=64, generations=8)
    assert passed
    assert (text.count("step("), text.count(" copies")) == (4, 6)


def test_listed_tests_exist():
    assert all((gpu_report.ROOT / path).is_file() for path in gpu_report.TEST_PATHS)


def test_failed_section_is_reported_and_later_sections_run(tmp_path):
    def raise_error():
        raise EngineError("injected error")

    sections = {
        "Raises": raise_error,
        "Exits": lambda: gpu_report.run_command(sys.executable, "-c", "raise SystemExit(3)"),
        "Absent": lambda: gpu_report.run_command("no-such-program"),
    }
    assert not gpu_report.write_report(tmp_path / "report.md", sections)
    text = (tmp_path / "report.md").read_text()
    assert "## Raises: FAILED\n\n````\ninjected error" in text
    assert "## Exits: FAILED" in text
    assert "## Absent\n\n````\nNot run" in text
