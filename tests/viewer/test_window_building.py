"""Construction in a real window on the infinite plane. The log of all the tests must replay."""

import numpy as np
import pytest

import gpulife
from gpulife.history import replay
from tests.viewer.window_client import open_window

GLIDER, GUN, EATER = map(gpulife.pattern_named, ("glider", "gosper-gun", "eater-5"))


def list_live_cells(universe):
    box = universe.bounding_box()
    return {(box.x + x, box.y + y) for y, x in np.argwhere(universe.to_array(box)).tolist()}


def compute_cells(pattern, x, y, generations=0):
    universe = gpulife.Universe()
    universe.stamp(pattern, x, y)
    universe.step(generations)
    return list_live_cells(universe)


@pytest.fixture(scope="module")
def shared_client(x_environment, work_directory):
    arguments = "gosper-gun", "--paused", "--log", "session.jsonl"
    with open_window(x_environment, work_directory, *arguments) as client:
        client.press_keys(*["bracketleft"] * 4)
        yield client
        digest = client.evaluate("universe.digest()")
        assert client.stderr_text == ""
    result = replay(work_directory / "session.jsonl")
    assert (result.fault, result.universe.digest()) == (None, digest)


@pytest.fixture
def client(shared_client):
    shared_client.press_keys("Escape", "Escape", "d", "ctrl+r", "ctrl+shift+Delete")
    shared_client.submit_dialog("j", "1")
    return shared_client


def hold_pattern(client, name, pattern, x, y):
    """Take `name` from the library, and hover so that its top-left cell is (`x`, `y`)."""
    client.submit_dialog("slash", name)
    client.hover_cell(x + pattern.width // 2, y + pattern.height // 2)


def place_pattern(client, name, pattern, x, y):
    hold_pattern(client, name, pattern, x, y)
    client.send_and_wait("click", 1, "key", "Escape")


def get_state(client):
    return client.evaluate("frame.generation"), client.get_live_cells()


def go_to_generation(client, text):
    client.submit_dialog("ctrl+j", text)
    client.wait_until("not controller.simulation.is_running and is_idle(app)")


def test_steps_are_undone_singly_and_rewound_across_an_edit(client):
    place_pattern(client, "glider", GLIDER, 0, 0)
    client.press_keys(*"nnnnn", "ctrl+z")
    assert get_state(client) == (4, compute_cells(GLIDER, 0, 0, 4))
    client.press_keys("ctrl+y")
    assert get_state(client) == (5, compute_cells(GLIDER, 0, 0, 5))
    go_to_generation(client, "40")
    place_pattern(client, "glider", GLIDER, -20, 0)
    go_to_generation(client, "+40")
    go_to_generation(client, "-30")
    both = compute_cells(GLIDER, 0, 0, 50) | compute_cells(GLIDER, -20, 0, 10)
    assert get_state(client) == (50, both)
    client.submit_dialog("j", "30")
    client.press_keys("shift+n")
    assert get_state(client) == (20, compute_cells(GLIDER, 0, 0, 20))
    client.press_keys("shift+n")
    assert client.is_text_visible("the earliest known generation is 0")
    client.press_keys("g", "shift+g", "shift+g", "z", "z", "z", "z")
    assert get_state(client) == (50, both)
    go_to_generation(client, "0")


def test_selection_is_dragged_and_nudged_over_other_cells(client):
    place_pattern(client, "glider", GLIDER, 0, 0)
    place_pattern(client, "glider", GLIDER, 10, 0)
    other = compute_cells(GLIDER, 10, 0)
    client.press_keys("s")
    client.drag_cells((-2, -2), (5, 4))
    client.click_widget("Shrink the selection")
    client.drag_cells((1, 1), (6, 1), (11, 2))
    assert client.get_live_cells() == other | compute_cells(GLIDER, 10, 1)
    origin = client.evaluate("camera.x.origin")
    client.press_keys(*["Right"] * 6, "Up", "r", "x", "y", "shift+r")
    assert client.get_live_cells() == other | compute_cells(GLIDER.rotated(2), 16, 0)
    client.press_keys(*["ctrl+z"] * 12)
    assert client.evaluate("controller.selection.box") == [0, 0, 3, 3]
    assert client.get_live_cells() == other | compute_cells(GLIDER, 0, 0)
    client.press_keys("ctrl+z")
    assert client.evaluate("controller.selection.box") == [-2, -2, 8, 7]
    client.press_keys("ctrl+space", "shift+Delete")
    assert get_state(client) == (0, compute_cells(GLIDER, 0, 0, 1))
    assert client.evaluate("camera.x.origin") == origin
    client.press_keys("ctrl+k", "Right")
    assert client.evaluate("camera.x.origin") > origin
    assert client.get_live_cells() == compute_cells(GLIDER, 0, 0, 1)


def test_held_pattern_is_nudged_advanced_and_stamped_by_key_or_click(client):
    hold_pattern(client, "glider", GLIDER, 0, 0)
    client.press_keys("Left", "Up", "Up")
    assert client.is_text_visible("Top left at -1, -2")
    client.press_keys(*"ppppp", "Return", *["Right"] * 6)
    client.send_and_wait("mousemove_relative", 2, 2, "click", 1)
    expected = compute_cells(GLIDER, -1, -2, 5) | compute_cells(GLIDER, 5, -2, 5)
    assert get_state(client) == (0, expected)
    client.click_cell(-20, 10)
    assert client.evaluate("universe.to_array((-21, 9, 3, 3)).sum().item()") == 5


def test_two_guns_are_aimed_at_one_eater(client):
    place_pattern(client, "eater 5", EATER, 10, 20)
    # The library's eater comes with an incoming glider.
    client.drag_cells((9, 19), (13, 23), modifier="shift")
    client.press_keys("Delete", "k")
    hold_pattern(client, "gosper-gun", GUN, -32, -10)
    client.press_keys("Left", "Left", "Return", "x")
    client.click_cell(29 + GUN.width // 2, -10 + GUN.height // 2)
    client.press_keys("Escape")
    client.submit_dialog("j", "30")
    # The second gun is misaligned, so go back, move it, and shift its phase.
    client.press_keys(*"nnnnnnnnnn")
    wrong_cells = client.get_live_cells()
    client.press_keys("n")
    assert client.get_live_cells() != wrong_cells
    go_to_generation(client, "0")
    client.drag_cells((27, -12), (66, 0), modifier="shift")
    client.press_keys("Right", *"p" * 15, "k")
    start_cells = compute_cells(EATER, 10, 20) - compute_cells(GLIDER, 10, 20)
    eater_cells = set(start_cells)
    start_cells |= compute_cells(GUN, -34, -10)
    assert client.get_live_cells() == start_cells | compute_cells(
        GUN.flipped_horizontally(), 30, -10, 15
    )
    client.press_keys(*"nnnnnnnnnn")
    cells = client.get_live_cells()
    client.press_keys("n")
    assert get_state(client) == (330, cells)
    assert max(y for _, y in cells) == max(y for _, y in eater_cells)
    assert {x < 16 for x, y in cells if 2 < y < 20} == {False, True}
    go_to_generation(client, "0")
