from types import SimpleNamespace

import numba

from gpulife.system.numba_internals import watch_compiler
from gpulife.viewer.simulation import activity
from gpulife.viewer.simulation.activity import COMPILING, ActivityTracker


def test_compiling_is_shown_during_a_task_and_then_the_task_again(monkeypatch):
    clock = SimpleNamespace(now=10.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(activity, "time", clock)
    tracker = ActivityTracker(lambda: None)
    tracker.start_activity("Loading")
    with watch_compiler(tracker.record_compilation):
        for clock.now in (11.0, 11.25):
            numba.njit(lambda: 1)()
            assert tracker.current == (COMPILING, 11.0)
    clock.now = 12.0
    assert tracker.current == ("Loading", 10.0)
