"""Stepping, selections and held patterns, with a real worker thread and no window."""

import threading
from collections import deque
from types import SimpleNamespace

import pytest

import gpulife
from gpulife.geometry import Box
from gpulife.history import Fill, Stamp, Step
from gpulife.viewer.model import stoppable_tasks
from gpulife.viewer.model.commands import COMMANDS
from gpulife.viewer.model.events import KeyEvent
from gpulife.viewer.model.router import InputRouter
from tests.viewer.headless import wait_until_idle

GOLLY_DEFAULT_KEYS = [
    *"ABCEFHIKLMSTVXYZ012346789,.;'/\\[]<>+=-_?",
    *(f"Ctrl+{key}" for key in "ABCEFIKLMNOQRSTUVXZ59"),
    *(f"Shift+{key}" for key in ("F", "L", "M", "S", "T", "Z", "Space", "Delete", "Backspace")),
    *(f"F{number}" for number in (1, 2, 3, 4, 5, 6, 7, 11)),
    *("Ctrl+Shift+F", "Ctrl+Shift+O", "Ctrl+Shift+Z", "Ctrl+Space"),
    *("Enter", "Space", "Tab", "Delete", "Backspace", "Left", "Right", "Up", "Down"),
]


def create_soup(size=(84, 54), **options):
    universe = gpulife.Universe(*size, **options)
    universe.fill((0, 0, 50, 50), 0.5, 1)
    return universe


def execute_commands(controller, *names):
    for name in names:
        COMMANDS[name].execute(controller)


def create_router(controller, events):
    widgets = SimpleNamespace(captures_keyboard=False, has_pending_input=False)
    return InputRouter(controller, widgets, events)


def press_key(controller, chord):
    name = chord.removeprefix("Ctrl+").removeprefix("Shift+")
    events = (KeyEvent(name, down, "Shift+" in chord, "Ctrl+" in chord) for down in (True, False))
    create_router(controller, deque(events)).dispatch_events()
    wait_until_idle(controller)


@pytest.mark.parametrize("context", ["nothing", "selection", "held"])
def test_golly_keys_change_cells_only_where_golly_does(start_viewer, context):
    controller = start_viewer(lambda: create_soup(engine="cpu"))
    controller.pointer.move_to((450, 300))
    # Each changes the selected cells in Golly too, except for the arrows, which only move them.
    editing_keys = {"X", "Y", "<", ">", "Ctrl+X", "Ctrl+5", "Ctrl+Space", "Left", "Right", "Up"}
    editing_keys |= {"Down", "Delete", "Backspace", "Shift+Delete", "Shift+Backspace"}
    history, changing_keys = controller.worker.history, set()
    digest = history.universe.digest()
    # A suspended run does not step.
    controller.update_worker = lambda: None
    controller.worker.set_options(
        is_suspended=True, sample_options=controller.simulation.frame.summary.options
    )
    for chord in GOLLY_DEFAULT_KEYS:
        if chord in ("Ctrl+E", "Z", "Ctrl+Z", "Shift+Z", "Ctrl+Shift+Z"):
            continue
        controller.selection.set_box(Box(5, 5, 20, 11) if context == "selection" else None)
        controller.placement.discard_pattern()
        if context == "held":
            controller.placement.load_pattern(lambda: gpulife.pattern_named("glider"), "")
            wait_until_idle(controller)
        press_key(controller, chord)
        if history.universe.digest() != digest:
            changing_keys.add(chord)
            press_key(controller, "Ctrl+Z")
        assert history.universe.digest() == digest
    assert changing_keys == (editing_keys if context == "selection" else set())


def test_commands_that_are_queued_behind_a_busy_worker_apply_in_order(start_viewer):
    controller, release = start_viewer(), threading.Event()
    pattern = gpulife.Pattern.from_array([[1, 1, 1, 1], [1, 0, 0, 0]])
    controller.worker.submit_task("A long step", release.wait)
    for x in (0, 20):
        controller.simulation.apply_edit(Stamp(pattern, x, 0))
    controller.selection.set_box(Box(0, 0, 4, 2))
    execute_commands(controller, *["Move right"] * 3, "Undo", "Rotate", "Clear outside")
    release.set()
    wait_until_idle(controller)
    universe = controller.worker.history.universe
    assert controller.selection.box == (3, 53, 2, 4)
    assert (universe.to_pattern((3, 53, 2, 4)), universe.population) == (pattern.rotated(1), 5)


@pytest.mark.parametrize(
    ("size", "options", "box"),
    [
        ((84, 54), {"engine": "cpu"}, Box(80, 50, 20, 10)),
        ((84, 54), {"engine": "cpu", "wraps": False}, Box(5, 0, 20, 10)),
        ((2**62, 2**62), {}, Box(2**62 - 3, 5, 20, 10)),
        ((), {}, Box(-5, 20, 20, 10)),
    ],
)
def test_clear_outside_keeps_exactly_the_selection(start_viewer, size, options, box):
    controller = start_viewer(lambda: create_soup(size, **options))
    universe = controller.worker.history.universe
    expected, digest = universe.to_pattern(box), universe.digest()
    controller.selection.set_box(box)
    press_key(controller, "Shift+Delete")
    assert (universe.to_pattern(box), universe.population) == (expected, expected.population)
    press_key(controller, "Ctrl+Z")
    assert universe.digest() == digest


def test_drag_stops_at_the_border_and_arrow_key_reports_it(start_viewer):
    controller = start_viewer(lambda: create_soup(engine="cpu", wraps=False))
    pointer = controller.pointer
    controller.selection.set_box(Box(40, 25, 5, 5))
    pointer.set_tool("select")
    pointer.move_to((450, 300))
    pointer.press_button("left")
    for x in (500, 600, 5000):
        pointer.move_to((x, 300))
    pointer.release_button("left")
    press_key(controller, "Right")
    assert controller.selection.box == (79, 25, 5, 5)
    assert "outside the 84x54 plane" in controller.notices.current.text
    press_key(controller, "Ctrl+Z")
    assert (controller.selection.box, controller.simulation.frame.can_undo) == (
        (40, 25, 5, 5),
        False,
    )


@pytest.fixture
def slow_steps(monkeypatch):
    """Return a function that limits each `step` to one generation, and returns its event."""
    has_stepped, step = threading.Event(), gpulife.Universe.step

    def step_once(universe, _generations, _max_seconds=None):
        step(universe, 1)
        has_stepped.set()

    def enable_slow_steps():
        monkeypatch.setattr(stoppable_tasks, "MIN_AGE_SECONDS", 0)
        monkeypatch.setattr(gpulife.Universe, "step", step_once)
        return has_stepped

    return enable_slow_steps


@pytest.mark.parametrize("stop_keys", [["Esc"], ["Space"], ["F", "Esc"]])
def test_huge_step_can_be_stopped_and_undone(start_viewer, slow_steps, stop_keys):
    controller = start_viewer(lambda: create_soup(engine="cpu"))
    has_stepped = slow_steps()
    controller.simulation.set_step_size("1e18")
    execute_commands(controller, "Step")
    has_stepped.wait()
    create_router(controller, deque(KeyEvent(key, True) for key in stop_keys)).dispatch_events()
    wait_until_idle(controller)
    assert 0 < controller.simulation.frame.generation < 10**18
    assert not controller.simulation.is_running
    press_key(controller, "Ctrl+Z")
    assert controller.simulation.frame.generation == 0


def test_long_step_back_is_shown_as_busy_and_can_be_cancelled(start_viewer, slow_steps):
    controller = start_viewer(lambda: gpulife.Universe(engine="hashlife"))
    for action in (Fill((0, 0, 3, 1), 1), Step(10**15)):
        controller.simulation.apply_edit(action)
    wait_until_idle(controller)
    history = controller.worker.history
    digest, has_stepped = history.universe.digest(), slow_steps()
    execute_commands(controller, "Step back")
    has_stepped.wait()
    while not (activity := controller.simulation.stoppable_tasks.activity):
        has_stepped.clear()
        assert has_stepped.wait(120)
    assert activity[0] == "Going back (Esc stops)"
    press_key(controller, "Esc")
    assert (history.universe.generation, history.universe.digest()) == (10**15, digest)


def test_closing_stops_a_huge_step(start_viewer, slow_steps, tmp_path):
    controller = start_viewer(lambda: create_soup(engine="cpu"), tmp_path / "out.rle")
    has_stepped = slow_steps()
    controller.simulation.step_once(10**18)
    has_stepped.wait()
    controller.documents.request_quit()
    wait_until_idle(controller)
    assert gpulife.load(tmp_path / "out.rle").generation > 0


def test_each_run_is_one_undo_entry(start_viewer):
    controller, generations = start_viewer(lambda: create_soup(engine="cpu")), [0]
    simulation = controller.simulation
    for _ in range(2):
        simulation.toggle_running()
        wait_until_idle(controller, lambda: simulation.frame.generation > generations[-1])
        simulation.toggle_running()
        wait_until_idle(controller, lambda: simulation.frame.generation_rate is None)
        generations.append(simulation.frame.generation)
    press_key(controller, "Ctrl+Z")
    assert simulation.frame.generation == generations[1]
