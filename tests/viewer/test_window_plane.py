"""The window on the infinite plane."""

import numpy as np
import pytest

import gpulife
from gpulife.imaging.palettes import PALETTES
from tests.viewer.window_client import open_window

NIGHT = PALETTES["night"]


@pytest.fixture(scope="module")
def shared_client(x_environment, work_directory):
    with open_window(x_environment, work_directory, "glider", "--paused") as client:
        assert client.is_text_visible("infinite plane")
        yield client
        assert client.stderr_text == ""


@pytest.fixture
def client(shared_client):
    shared_client.press_keys("Escape", "Escape", "ctrl+shift+Delete", "f")
    return shared_client


@pytest.mark.parametrize("cell", [(0, 0), (2**62 - 1, 1 - 2**62)])
def test_cells_are_drawn_exactly_and_without_borders(client, cell):
    x, y = cell
    client.submit_dialog("ctrl+g", f"{x}, {y}")
    client.drag_cells((x - 1, y), (x + 1, y))
    assert client.is_text_visible(f"x {x + 1}   y {y}")
    client.press_keys("n", "l")
    assert client.get_live_cells() == {(x, y - 1), (x, y), (x, y + 1)}
    client.send_and_wait("mousemove", 1200, 10)
    screen = client.capture_screen()
    client.press_keys("l")
    left, top, right, bottom = client.evaluate("app.interface.canvas")
    centre_x, centre_y = client.cell_to_pixel(x, y)
    expected = np.full_like(screen, NIGHT.background)
    expected[centre_y - 24 : centre_y + 24, centre_x - 8 : centre_x + 8] = NIGHT.live
    assert np.array_equal(screen[top:bottom, left:right], expected[top:bottom, left:right])


def test_copy_paste_and_rule_change_at_negative_coordinates(client):
    x = y = -(10**17)
    client.submit_dialog("ctrl+g", f"{x}, {y}")
    client.drag_cells((x, y), (x + 1, y))
    client.press_keys("ctrl+a", "ctrl+x", "ctrl+v")
    client.hover_cell(x - 9, y - 5)
    pixel_x, pixel_y = client.cell_to_pixel(x - 10, y - 5)
    assert client.capture_screen()[pixel_y, pixel_x, 0] > 200, "the preview must be visible"
    client.click_cell(x - 9, y - 5)
    client.press_keys("Escape")
    assert client.get_live_cells() == {(x - 10, y - 5), (x - 9, y - 5)}
    client.submit_dialog("ctrl+l", "B0/S/3")
    assert client.is_text_visible("would fill the infinite plane")
    client.submit_dialog("ctrl+l", "/2/3")
    client.press_keys("n")
    assert client.evaluate(f"universe.cell({x - 9}, {y - 5}), universe.population") == [2, 6]
    client.press_keys("ctrl+z", "ctrl+z")
    assert client.evaluate("frame.rule, frame.population") == ["B3/S23", 2]


def test_gun_runs_far_and_is_fitted_navigated_and_saved(client, work_directory):
    client.submit_dialog("slash", "gosper")
    client.press_keys("ctrl+Return")
    assert not client.evaluate("'Minimap' in widgets")
    client.submit_dialog("ctrl+j", "2^60")
    client.wait_until("not controller.simulation.is_running and is_idle(app)")
    assert client.is_text_visible("1.153e+18")
    assert client.is_text_visible("hashlife")
    client.click_widget("Minimap")
    centre = client.evaluate("list(map(float, camera.centre))")
    assert centre == pytest.approx([2**57, 2**57], rel=0.05)
    client.press_keys("shift+f")
    assert not client.evaluate("'Minimap' in widgets")
    screen = client.capture_screen()
    for cell, is_empty in [((2**57, 2**57), False), ((2**57, 2**56), True)]:
        x, y = client.cell_to_pixel(*cell)
        assert (screen[y - 2 : y + 3, x - 2 : x + 3] == NIGHT.background).all() == is_empty
    client.submit_dialog("ctrl+s", "gun.mc")
    assert gpulife.load(work_directory / "gun.mc").digest() == client.evaluate("universe.digest()")


def test_larger_than_life_rule_steps_and_undoes(client):
    client.submit_dialog("ctrl+g", "0, 0")
    client.click_cell(0, 0)
    client.submit_dialog("ctrl+l", "R2,C0,S,B1,NN")
    client.press_keys("n")
    diamond = {(x, y) for x in range(-2, 3) for y in range(-2, 3) if 0 < abs(x) + abs(y) <= 2}
    assert client.get_live_cells() == diamond
    client.press_keys("ctrl+z")
    assert client.get_live_cells() == {(0, 0)}
    client.submit_dialog("ctrl+l", "Life")
