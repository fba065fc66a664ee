"""A Klein bottle in a real window."""

import numpy as np

from gpulife.imaging.palettes import PALETTES
from tests.viewer.test_window_hexagons import drag_mouse, locate_cell
from tests.viewer.window_client import open_window


def test_stroke_and_step_continue_across_a_twisted_seam(x_environment, work_directory):
    arguments = "--rule", "B3/S23:K40*,30", "--soup", 0, "--paused", "--engine", "cpu"
    with open_window(x_environment, work_directory, *arguments) as client:
        assert client.is_text_visible("40 × 30 Klein bottle")
        client.submit_dialog("ctrl+g", "10, 0")
        drag_mouse(client, (5, -2), (5, 0))
        assert client.get_live_cells() == {(34, 28), (34, 29), (5, 0)}
        client.press_keys("n")
        screen = client.capture_screen()
        pixels = {(x, y): locate_cell(client, x, y) for x in range(3, 8) for y in range(-3, 1)}
        live_colour = PALETTES["night"].live
        live_cells = {
            cell for cell, (x, y) in pixels.items() if (screen[y, x] == live_colour).all()
        }
        assert live_cells == {(4, -1), (5, -1), (6, -1)}
        # The arrow in the middle of the top edge is the only bright orange there.
        x, y = locate_cell(client, 20, 0)
        assert np.any(screen[y - 20 : y + 5, x - 20 : x + 5, 0] > 200)
        assert client.stderr_text == ""
