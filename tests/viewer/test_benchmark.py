"""The benchmark's dialog: its subprocess, and its widgets in a real window."""

import sys
import time
from contextlib import suppress

import psutil
import pytest

from gpulife.viewer.model import benchmark
from gpulife.viewer.model.commands import COMMANDS
from tests.viewer.headless import wait_until_idle
from tests.viewer.window_client import TIMEOUT_SECONDS, open_window

COMMAND_NAME = "Compare GPU and CPU"
ENDLESS_PROGRAM = """
import json, os, time
print(json.dumps({"progress": [str(os.getpid()), 0.5]}), flush=True)
time.sleep(600)
"""
SMALL_PROGRAM = """
from gpulife.bench import cases, targets, worker
worker.QUICK_CONFIG, targets.ENGINE_NAMES = cases.BenchConfig(256, 1, 0.001, 0, 0), ["cpu"]
worker.main()
"""


@pytest.fixture
def start_benchmark(start_viewer, monkeypatch):
    def start_program(program):
        monkeypatch.setattr(benchmark, "WORKER_COMMAND", (sys.executable, "-c", program))
        controller = start_viewer()
        COMMANDS[COMMAND_NAME].execute(controller)
        controller.update_worker()
        return controller

    return start_program


def get_worker_process(controller):
    wait_until_idle(controller, lambda: controller.benchmark.progress[1])
    return psutil.Process(int(controller.benchmark.progress[0]))


def test_run_is_suspended_until_closing_dialog_kills_subprocess(start_benchmark):
    controller = start_benchmark(ENDLESS_PROGRAM)
    controller.worker.set_speed(1000)
    controller.simulation.toggle_running()
    process = get_worker_process(controller)
    assert controller.simulation.frame.generation == 0
    controller.dialogs.close_dialog()
    wait_until_idle(controller, lambda: not process.is_running())
    wait_until_idle(controller, lambda: controller.simulation.frame.generation)
    assert not controller.benchmark.error_message


@pytest.mark.parametrize("program", ["exit(3)", "print(end='{\"resu'); exit(3)"])
def test_crash_of_subprocess_is_reported(start_benchmark, program):
    controller = start_benchmark(program)
    wait_until_idle(controller, lambda: not controller.benchmark.is_running)
    assert "exit status 3" in controller.benchmark.error_message


def test_window_shows_and_copies_result_and_closes_during_benchmark(x_environment, tmp_path):
    def set_program(program):
        command = sys.executable, "-c", program
        client.evaluate(
            f"setattr(sys.modules[{benchmark.__name__!r}], 'WORKER_COMMAND', {command})"
        )

    with open_window(x_environment, tmp_path, "glider", "--paused", "--engine", "cpu") as client:
        state = client.evaluate("universe.generation, universe.digest()")
        set_program(SMALL_PROGRAM)
        client.click_widget("Universe")
        client.click_widget(COMMAND_NAME)
        client.click_widget("Copy as Markdown")
        assert client.is_text_visible("No usable GPU was found; the CPU does")
        assert client.is_text_visible("engine: cpu")
        assert client.read_clipboard().startswith("**No usable GPU was found")
        client.click_widget("Close")
        assert client.evaluate("universe.generation, universe.digest()") == state
        set_program(ENDLESS_PROGRAM)
        client.click_menu("Help", COMMAND_NAME)
        client.click_widget("Cancel")
        client.wait_until("not controller.benchmark.is_running")
        client.click_menu("Help", COMMAND_NAME)
        client.wait_until("controller.benchmark.progress[1]")
        process = psutil.Process(int(client.evaluate("controller.benchmark.progress[0]")))
        client.process.terminate()
        client.wait_for_exit()
        assert client.stderr_text == ""
        wait_for_exit(process)


def wait_for_exit(process):
    """An orphan stays a zombie in a container that has no init process."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)
