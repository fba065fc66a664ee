"""The window on the wgpu engine, beside OpenGL in one process."""

import numpy as np

import gpulife
from tests.support.engines import require_wgpu
from tests.viewer.window_client import open_window


def test_screen_shows_the_cells_of_an_edited_and_stepped_soup(x_environment, tmp_path):
    require_wgpu()
    arguments = "--size", "84x54", "--soup", 0.3, "--seed", 1, "--paused", "--engine", "wgpu"
    expected = gpulife.Universe(84, 54, engine="reference")
    expected.randomize(0.3, 1)
    expected.toggle(83, 7)
    expected.step(30)
    with open_window(x_environment, tmp_path, *arguments) as client:
        client.click_cell(83, 7)
        client.submit_dialog("ctrl+j", "30")
        client.wait_until("frame.generation == 30 and frame.generation_rate is None")
        client.send_and_wait("mousemove", 1270, 715)
        assert client.evaluate("frame.engine") == "wgpu"
        assert client.evaluate("universe.digest()") == expected.digest()
        xs = [client.cell_to_pixel(x, 0)[0] for x in range(84)]
        ys = [client.cell_to_pixel(0, y)[1] for y in range(54)]
        is_bright = client.capture_screen()[np.ix_(ys, xs)].min(axis=2) > 200
        assert np.array_equal(is_bright, expected.to_array())
        assert client.stderr_text == ""
