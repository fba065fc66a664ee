"""What the canvas and the minimap show, checked in the pixels of a real window."""

import numpy as np
import pytest
from PIL import ImageGrab

import gpulife
from gpulife.imaging.palettes import PALETTES
from tests.viewer.window_client import open_window

NIGHT = PALETTES["night"]
WIDTH, HEIGHT = 8195, 4101
"""Not multiples of a block's side, or of the interval of bold lines."""


@pytest.fixture(scope="module")
def shared_client(x_environment, work_directory):
    arguments = "--size", f"{WIDTH}x{HEIGHT}", "--soup", 0, "--paused", "--engine", "cpu"
    with open_window(x_environment, work_directory, *arguments) as client:
        yield client
        assert client.stderr_text == ""


@pytest.fixture
def client(shared_client):
    return reset_client(shared_client)


def reset_client(client):
    client.press_keys("Escape", "Escape", "ctrl+shift+Delete")
    client.send_and_wait("mousemove", 1200, 10)
    client.evaluate("controller.notices.dismiss_notice()")
    return client


def fill_box(client, box, density=0.35):
    action = f"__import__('gpulife.history').history.Fill({box}, {density}, 1)"
    client.evaluate(f"bool(controller.simulation.apply_edit({action}))")
    client.wait_until("is_idle(app)")


def set_view(client, x, y, scale):
    """`scale` must be exact as a float."""
    camera = f"camera.centre_on(({x}, {y}), type(camera.scale)({scale}))"
    client.evaluate(f"controller.navigator._set_camera({camera})")
    client.press_keys("Escape")


def capture_canvas(client):
    left, top, right, bottom = client.evaluate("app.interface.canvas")
    return client.capture_screen()[top:bottom, left:right]


def get_pixel_cells(client):
    return map(
        np.array,
        client.evaluate("[a.compute_pixel_cells().tolist() for a in (camera.x, camera.y)]"),
    )


@pytest.mark.parametrize("scale", [1, 2, 3, 4])
def test_every_pixel_shows_its_cell(client, scale):
    fill_box(client, (1950, 1950, 101, 101))
    set_view(client, 2001, 1999, scale)
    xs, ys = get_pixel_cells(client)
    cells = np.zeros((HEIGHT, WIDTH), bool)
    cells[1950:2051, 1950:2051] = client.evaluate(
        "universe.to_array((1950, 1950, 101, 101)).tolist()"
    )
    expected = np.where(cells[np.ix_(ys, xs)][..., None], NIGHT.live, NIGHT.background)
    assert np.array_equal(capture_canvas(client), expected), "the minimap must be hidden too"


def test_every_tenth_grid_line_is_bold_on_both_sides_of_seam(client):
    set_view(client, 0, 100, 16)
    xs, _ = get_pixel_cells(client)
    row = client.capture_screen()[client.cell_to_pixel(0, 105)[1], 1 : len(xs), 1]
    lines = {x % WIDTH: row[index] for index, x in enumerate(xs[1:]) if x != xs[index]}
    bold_lines = {x for x, value in lines.items() if value > lines[1]}
    assert bold_lines == {x for x in lines if x % 10 == 0} > {WIDTH - 5, 0, 10}


def test_zoomed_out_soup_is_highlighted_once_it_runs_and_lone_block_is_not(client):
    fill_box(client, (1000, 1000, 2000, 2000))
    fill_box(client, (6000, 2000, 2, 2), 1)
    client.press_keys("shift+f")
    (x, y), (block_x, block_y) = client.cell_to_pixel(2000, 2000), client.cell_to_pixel(6000, 2000)
    for is_active in (False, True):
        screen = client.capture_screen().astype(int)
        red, _, blue = screen[y - 50 : y + 50, x - 50 : x + 50].mean(axis=(0, 1))
        assert (red > blue) == is_active
        red, _, blue = screen[block_y - 2 : block_y + 3, block_x - 2 : block_x + 3].max(axis=(0, 1))
        assert blue > max(red, NIGHT.background[2] + 40)
        for _ in range(5):
            client.press_keys("n")


@pytest.mark.parametrize("scale", [1 / 2, 1 / 4, 7 / 64])
def test_stale_cells_are_averaged_while_worker_is_busy(client, scale):
    # Sampling the rows of this agar would give full or empty pixels.
    client.write_clipboard("x = 200, y = 200\n" + "200o2$" * 100 + "!")
    set_view(client, 4000, 2000, 2)
    client.press_keys("ctrl+v")
    client.click_cell(4000, 2000)
    client.press_keys("Escape")
    client.evaluate("setattr(app, 'semaphore', threading.Semaphore(0))")
    client.evaluate("bool(controller.worker.submit_task('', app.semaphore.acquire))")
    camera = f"camera.centre_on(camera.centre, type(camera.scale)({scale}))"
    client.evaluate(f"controller.navigator._set_camera({camera})")
    client.wait_until(f"app.frame_count > {client.evaluate('app.frame_count')} + 1")
    assert client.evaluate("frame.detail.viewport.shift") == 0
    x, y = client.cell_to_pixel(4000, 2000)
    # capture_screen would wait for the worker.
    image = ImageGrab.grab((x - 4, y - 4, x + 4, y + 4), xdisplay=client.environment["DISPLAY"])
    region = np.array(image.convert("RGB"))
    client.evaluate("app.semaphore.release()")
    assert region[..., 1].min() > 150
    assert np.ptp(region, axis=(0, 1)).max() < 40


def test_minimap_appears_only_if_pattern_is_off_screen_and_shows_it(client):
    fill_box(client, (2000, 3000, 2, 2), 1)
    set_view(client, 2000, 3000, 16)
    assert not client.evaluate("'Minimap' in widgets")
    # The outline of the view passes over the pattern.
    set_view(client, 2350, 3000, 16)
    left, top, right, bottom = map(int, client.evaluate("widgets['Minimap']"))
    ys, xs = np.nonzero((client.capture_screen()[top:bottom, left:right] == NIGHT.live).all(axis=2))
    assert len(xs) >= 9
    expected = 2000 / WIDTH * (right - left), 3000 / HEIGHT * (bottom - top)
    assert (xs.mean(), ys.mean()) == pytest.approx(expected, abs=1.5)


def test_pan_and_zoom_across_seam_keep_colours_of_paused_soup(client):
    fill_box(client, (0, 0, 1000, 1000))
    set_view(client, 500, 500, 1 / 4)
    for _ in range(6):
        client.press_keys("n")
    regions = []
    # The second view starts after the seam, and the others before it.
    for centre_x in (500, 2300, 200):
        set_view(client, centre_x, 500, 1 / 4)
        x, y = client.cell_to_pixel(700, 500)
        regions.append(client.capture_screen()[y - 50 : y + 50, x - 50 : x + 50].astype(int))
    assert max(abs(region - regions[0]).max() for region in regions) < 16
    client.press_keys("bracketleft")
    x, y = client.cell_to_pixel(500, 500)
    red, _, blue = client.capture_screen()[y - 30 : y + 30, x - 30 : x + 30].mean(axis=(0, 1))
    assert red > 1.5 * blue


def test_opened_file_does_not_inherit_activity(client, work_directory):
    universe = gpulife.Universe(WIDTH, HEIGHT, engine="cpu")
    universe.fill((1000, 1000, 2000, 2000), 0.35, 2)
    universe.generation = 1000
    gpulife.save(universe, work_directory / "later.gpulife")
    fill_box(client, (1000, 1000, 2000, 2000))
    client.press_keys("shift+f")
    for _ in range(5):
        client.press_keys("n")
    client.submit_dialog("ctrl+s", "earlier.gpulife")
    client.submit_dialog("ctrl+o", "later.gpulife")
    client.press_keys("shift+f")
    assert client.evaluate("frame.generation") == 1000
    x, y = client.cell_to_pixel(2000, 2000)
    red, _, blue = client.capture_screen()[y - 50 : y + 50, x - 50 : x + 50].mean(axis=(0, 1))
    assert red < blue
