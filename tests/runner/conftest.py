import signal
from contextlib import suppress

import pytest

from gpulife import Universe
from tests.support.command import invoke_cli


class SimulatedCrash(BaseException):
    pass


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_with_hook(monkeypatch):
    """A function that starts a run, and calls `hook` once it has stepped to `generation`."""

    def run(generation, hook, *arguments):
        step, pending_hooks = Universe.step, [hook]

        def step_and_call_hook(universe, count=1, max_seconds=None):
            # A batch of fixed length replaces `max_seconds`, which depends on the machine's load.
            step(universe, min(count, max(32, generation - universe.generation)))
            if universe.generation >= generation and pending_hooks:
                pending_hooks.pop()()

        with monkeypatch.context() as patch:
            patch.setattr(Universe, "step", step_and_call_hook)
            result = invoke_cli("run", *arguments)
        assert not pending_hooks, result.stderr
        return result

    return run


@pytest.fixture
def interrupt_run(run_with_hook):
    """A function that starts a run, and raises SIGINT once it has stepped to `generation`."""

    def run(generation, *arguments):
        result = run_with_hook(generation, lambda: signal.raise_signal(signal.SIGINT), *arguments)
        assert result.exit_status == 130

    return run


@pytest.fixture
def crash_run(run_with_hook):
    """A function that starts a run, and aborts it once it has stepped to `generation`."""

    def raise_crash():
        raise SimulatedCrash

    def run(generation, *arguments):
        with suppress(SimulatedCrash):
            run_with_hook(generation, raise_crash, *arguments)

    return run
