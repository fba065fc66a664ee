"""A hexagonal rule in a real window."""

import numpy as np
import pytest

from gpulife.imaging.palettes import PALETTES
from tests.viewer.test_window_display import capture_canvas, fill_box, reset_client, set_view
from tests.viewer.window_client import open_window

NIGHT = PALETTES["night"]
WIDTH, HEIGHT = 1001, 703


@pytest.fixture(scope="module")
def shared_client(x_environment, work_directory):
    arguments = "--size", f"{WIDTH}x{HEIGHT}", "--soup", 0, "--rule", "B2/S34H", "--paused"
    with open_window(x_environment, work_directory, *arguments, "--engine", "cpu") as client:
        client.press_keys("l", "o")
        yield client
        assert client.stderr_text == ""


@pytest.fixture
def client(shared_client):
    return reset_client(shared_client)


def locate_cell(client, x, y):
    """Return the centre pixel of the unwrapped cell (`x`, `y`)."""
    left, top, *_ = client.evaluate("app.interface.canvas")
    pixel_x, pixel_y = client.evaluate(f"camera.cell_to_point(({x}, {y}), type(camera.scale)(0.5))")
    return left + pixel_x, top + pixel_y


def drag_mouse(client, start, end):
    start_move, end_move = (("mousemove", *locate_cell(client, *cell)) for cell in (start, end))
    client.send_and_wait(*start_move, "mousedown", 1, *end_move, "mouseup", 1)


@pytest.mark.parametrize("scale", [1, 3, 6, 11, 32])
def test_pixels_match_hit_testing_around_both_seams(client, scale):
    fill_box(client, (WIDTH - 60, HEIGHT - 60, 120, 120), 0.5)
    set_view(client, 0, 0, scale)
    canvas, live_cells = capture_canvas(client), client.get_live_cells()
    top, left = canvas.shape[0] // 2 - 25, canvas.shape[1] // 2 - 25
    points = f"((x, y) for y in range({top}, {top + 50}) for x in range({left}, {left + 50}))"
    cells = np.reshape(client.evaluate(f"list(map(camera.point_to_cell, {points}))"), (50, 50, 2))
    is_live = [[(x % WIDTH, y % HEIGHT) in live_cells for x, y in row] for row in cells.tolist()]
    expected = np.where(np.array(is_live)[..., None], NIGHT.live, NIGHT.background)
    is_different = (canvas[top : top + 50, left : left + 50] != expected).any(axis=2)[1:, 1:]
    # Only the seam is drawn over the cells, where the pixel above or to the left is another copy.
    copies = cells < 0
    is_edge = (copies[1:, 1:] != copies[:-1, 1:]) | (copies[1:, 1:] != copies[1:, :-1])
    assert not (is_different & ~is_edge.any(axis=2)).any()
    assert is_different.sum() >= 0.7 * is_edge.any(axis=2).sum() > 50


def test_click_stroke_selection_and_held_pattern_across_seam(client):
    set_view(client, 0, 100, 22)
    client.send_and_wait("mousemove", *locate_cell(client, -1, 93), "click", 1)
    drag_mouse(client, (-2, 102), (1, 99))
    stroke = client.get_live_cells() - {(WIDTH - 1, 93)}
    assert len(stroke) == 7, "a stroke against the lattice's diagonal must have no gaps"
    assert {(WIDTH - 2, 102), (1, 99)} < stroke
    client.press_keys("s")
    drag_mouse(client, (-2, 99), (2, 103))
    assert client.evaluate("controller.selection.box") == [WIDTH - 2, 99, 5, 5]
    client.press_keys("ctrl+x", "Escape", "d", "ctrl+v")
    client.send_and_wait("mousemove", *locate_cell(client, 6, 107))
    expected = {((x + 6) % WIDTH, y + 6) for x, y in stroke}
    screen = client.capture_screen()
    pixels = {(x, y): locate_cell(client, x, y) for x in range(3, 10) for y in range(104, 111)}
    assert {cell for cell, (x, y) in pixels.items() if screen[y, x, 0] > 150} == expected
    client.send_and_wait("click", 1)
    assert client.get_live_cells() == expected | {(WIDTH - 1, 93)}


def test_rule_change_switches_lattice(client):
    set_view(client, 50, 50, 16)
    for rule, shear in (("B3/S23", 0), ("B2/S34H", 16)):
        client.submit_dialog("ctrl+l", rule)
        assert locate_cell(client, 50, 50)[0] - locate_cell(client, 50, 52)[0] == shear
