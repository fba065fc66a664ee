"""Identify and Census: the model with its subprocess, and the Analysis tab in a real window."""

import io
import json
import sys
import threading

import psutil
import pytest

import gpulife
from gpulife.geometry import Box
from gpulife.viewer import analysis_worker
from gpulife.viewer.model import analysis
from gpulife.viewer.model.commands import COMMANDS
from tests.viewer.headless import create_empty_universe, wait_until_idle
from tests.viewer.window_client import open_window

PLACEMENTS = ("block", 83, 53), ("block", 10, 10), ("glider", 30, 8), ("r-pentomino", 60, 30)

RESULTS = {
    "census": [
        [["Block", "xs4_33", 2, [10, 10, 2, 2]], ["Glider", "xq4_153", 1, [30, 8, 3, 3]]],
        5,
        [61, 30, 1, 1],
    ],
    "identify": "Glider: spaceship, period 4, c/4 diagonally (dx=1, dy=1), xq4_153",
}
"""The worker's results for `create_objects`, and for its glider."""


def create_objects():
    universe = create_empty_universe()
    for name, x, y in PLACEMENTS:
        universe.stamp(gpulife.pattern_named(name), x, y)
    return universe


@pytest.fixture
def set_worker_program(monkeypatch):
    def set_program(program):
        monkeypatch.setattr(analysis, "WORKER_COMMAND", (sys.executable, "-c", program))

    return set_program


@pytest.mark.parametrize("operation", RESULTS)
def test_worker_prints_result(operation, monkeypatch, capsys):
    universe = create_objects()
    blocks = {
        "census": analysis.encode_snapshot(universe),
        "identify": analysis._encode_pattern(universe, Box(30, 8, 3, 3)),
    }[operation]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(blocks))))
    analysis_worker.main([operation, "cpu", "0", "0"])
    assert json.loads(capsys.readouterr().out) == {"result": RESULTS[operation]}


def test_worker_process_reads_cells_and_reports_unsupported_rule(start_viewer):
    controller = start_viewer(create_objects)
    controller.simulation.set_rule("B03/S23")
    controller.analyzer.identify_pattern()
    wait_until_idle(controller, lambda: not controller.analyzer.label)
    assert "has no objects" in controller.notices.current.text


def test_window_lists_census_and_identifies_clicked_example(x_environment, tmp_path):
    gpulife.save(universe := create_objects(), tmp_path / "objects.rle")
    arguments = "objects.rle", "--paused", "--engine", "cpu"
    with open_window(x_environment, tmp_path, *arguments) as client:
        # A real worker would compile the kernels again in each subprocess on a cold cache.
        program = f"import json, sys; print(json.dumps({{'result': {RESULTS!r}[sys.argv[1]]}}))"
        module = f"__import__('sys').modules[{analysis.__name__!r}]"
        client.evaluate(f"setattr({module}, 'WORKER_COMMAND', {(sys.executable, '-c', program)!r})")
        client.press_keys("Tab", "shift+c")
        client.wait_until("controller.analyzer.census")
        rows = client.evaluate("[row[1:3] for row in controller.analyzer.census.rows]")
        assert rows == [["xs4_33", 2], ["xq4_153", 1]]
        client.wait_until("'Unsettled cells, not counted: 5' in texts")
        client.click_widget("xq4_153")
        assert client.evaluate("controller.selection.box") == [30, 8, 3, 3]
        client.click_menu("Pattern", "Identify")
        client.wait_until("any('spaceship, period 4' in text for text in texts)")
        assert client.evaluate("universe.digest()") == universe.digest()
        assert not client.evaluate("controller.simulation.frame.can_undo")
        assert client.stderr_text == ""


def test_escape_kills_analysis_while_run_continues(start_viewer, set_worker_program):
    set_worker_program("import time; time.sleep(600)")
    controller, earlier_children = start_viewer(create_objects), set(psutil.Process().children())
    controller.selection.set_box(box := Box(0, 0, 20, 20))
    controller.worker.start_run()
    COMMANDS["Identify"].execute(controller)
    wait_until_idle(controller)
    [process] = set(psutil.Process().children()) - earlier_children
    generation = controller.simulation.frame.generation
    wait_until_idle(controller, lambda: controller.simulation.frame.generation > generation)
    COMMANDS["Cancel or deselect"].execute(controller)
    wait_until_idle(controller, lambda: not process.is_running())
    assert (controller.analyzer.label, controller.notices.current) == ("", None)
    assert controller.selection.box == box


def test_analysis_that_is_cancelled_in_queue_never_starts(start_viewer, set_worker_program):
    set_worker_program("import time; time.sleep(600)")
    controller, release = start_viewer(create_objects), threading.Event()
    earlier_children = set(psutil.Process().children())
    controller.worker.submit_task("A long step", release.wait)
    controller.analyzer.compute_census()
    assert controller.analyzer.cancel_analysis()
    release.set()
    wait_until_idle(controller)
    assert set(psutil.Process().children()) <= earlier_children


@pytest.mark.parametrize(
    ("program", "box", "message"),
    [
        ("raise SystemExit(3)", None, "Identifying the pattern failed: the subprocess exited"),
        ('print(\'{"error": "unsupported rule"}\')', None, "unsupported rule"),
        ("", Box(40, 40, 5, 5), "no live cells"),
    ],
)
def test_failure_is_shown(start_viewer, set_worker_program, program, box, message):
    set_worker_program(program)
    controller = start_viewer(create_objects)
    controller.selection.set_box(box)
    controller.analyzer.identify_pattern()
    wait_until_idle(controller, lambda: not controller.analyzer.label)
    assert message in controller.notices.current.text
