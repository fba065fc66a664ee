"""Navigation on a sparse torus of more than 2**32 cells."""

import numpy as np
import pytest

from gpulife.imaging.palettes import PALETTES
from tests.viewer.window_client import open_window

SIZE = 131072


@pytest.fixture(scope="module")
def shared_client(x_environment, work_directory):
    with open_window(
        x_environment, work_directory, "glider", "--size", SIZE, "--paused", "--engine", "cpu"
    ) as client:
        assert client.evaluate("float(camera.scale)") >= 8, "the view must fit the pattern"
        yield client
        assert client.stderr_text == ""


@pytest.fixture
def client(shared_client):
    shared_client.press_keys("Escape", "ctrl+shift+Delete")
    return shared_client


def test_go_to_cell_draw_across_seam_and_fit(client):
    client.submit_dialog("ctrl+g", f"{SIZE - 1}, {SIZE - 1}")
    client.drag_cells((SIZE - 3, SIZE - 1), (2, SIZE - 1))
    assert client.get_live_cells() == {(x % SIZE, SIZE - 1) for x in range(-3, 3)}
    client.press_keys("shift+f", "f")
    assert client.evaluate("float(camera.scale)") >= 8
    x, y = client.cell_to_pixel(2, SIZE - 1)
    assert client.capture_screen()[y, x].min() > 200


def test_zoomed_out_glider_is_visible_and_click_does_not_toggle(client):
    client.submit_dialog("slash", "glider")
    client.press_keys("ctrl+Return", "shift+f")
    glider = client.get_live_cells()
    x, y = client.cell_to_pixel(SIZE // 2, SIZE // 2)
    region = client.capture_screen()[y - 20 : y + 20, x - 20 : x + 20]
    assert 4 <= np.count_nonzero(region.min(axis=2) > 200) <= 64
    client.click_cell(30000, 30000)
    assert client.is_text_visible("Zoom in to edit")
    assert client.get_live_cells() == glider


def test_zoom_out_and_in_returns_to_same_cell(client):
    client.submit_dialog("ctrl+g", "100000 120001")
    client.hover_cell(100007, 120003)
    client.send_and_wait("click", "--repeat", 14, "--delay", 1, 5)
    assert client.evaluate("float(camera.scale)") < 0.02
    client.send_and_wait("click", "--repeat", 14, "--delay", 1, 4)
    client.send_and_wait("click", 1)
    assert client.get_live_cells() == {(100007, 120003)}


def test_minimap_and_arrow_keys_move_view(client):
    client.submit_dialog("ctrl+g", "5,5")
    client.click_widget("Minimap", x_fraction=0.75, y_fraction=0.25)
    centre = client.evaluate("list(map(float, camera.centre))")
    assert centre == pytest.approx([0.75 * SIZE, 0.25 * SIZE], abs=SIZE / 100)
    client.send_input("keydown", "Right", "keydown", "Up")
    client.wait_until(f"camera.x.centre > {centre[0] + 20} and camera.y.centre < {centre[1] - 20}")
    client.send_and_wait("keyup", "Right", "keyup", "Up")
    assert client.get_live_cells() == set()


def test_large_soup_opens_zoomed_in_and_renders_density_when_zoomed_out(client):
    client.click_widget("New universe")
    client.send_and_wait("type", "8192x4096")
    client.click_widget("Fill at random (35%)")
    client.click_widget("Confirm")
    client.press_keys("d")
    assert client.is_text_visible("small part of 8192 × 4096")
    client.press_keys("f")
    assert not client.is_text_visible("small part")
    x, y = client.cell_to_pixel(4096, 2048)
    region = client.capture_screen()[y - 100 : y + 100, x - 100 : x + 100]
    assert (region != PALETTES["night"].background).any(axis=2).all()
    assert region[..., 1].std() > 25, "a soup must show structure"
