from itertools import count
from types import SimpleNamespace

import pytest

from gpulife.bench import cases, measure, targets
from gpulife.engines.host import HostEngine


@pytest.fixture(autouse=True)
def deterministic_measurements(monkeypatch):
    """Fix the inputs that vary with the machine: the clock, the free memory and the engines."""
    monkeypatch.setattr(measure, "time", SimpleNamespace(perf_counter=count().__next__))
    monkeypatch.setattr(HostEngine, "get_free_bytes", classmethod(lambda _: 2**30))
    monkeypatch.setattr(cases, "QUICK_CONFIG", cases.BenchConfig(1024, 2, 0.001, 1e7, 1e7))
    monkeypatch.setattr(targets, "ENGINE_NAMES", ("cpu", "reference"))
