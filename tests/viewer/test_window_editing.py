"""Editing on an 84x54 torus. The tests share one window, which is cleared before each test."""

import numpy as np
import pytest
from PIL import Image

import gpulife
from gpulife.formats import parse_pattern
from gpulife.imaging.palettes import PALETTES
from tests.viewer.window_client import open_window

GLIDER = {(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)}
GLIDER_RLE = "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!"
NIGHT = PALETTES["night"]


def translate_cells(cells, dx, dy):
    return {((x + dx) % 84, (y + dy) % 54) for x, y in cells}


@pytest.fixture(scope="module")
def shared_client(x_environment, work_directory):
    user_directory = work_directory / "gpulife" / "patterns"
    user_directory.mkdir(parents=True)
    (user_directory / "my domino.rle").write_text("x = 2, y = 1\n2o!")
    (user_directory / "broken.rle").write_text("x = 2, y = 1\n2o?!?")
    arguments = ("--size", "84x54", "--soup", 0, "--paused", "--engine", "cpu")
    with open_window(x_environment, work_directory, *arguments) as client:
        yield client
        assert client.stderr_text == ""


@pytest.fixture
def client(shared_client):
    shared_client.press_keys("Escape", "Escape", "d", "ctrl+shift+Delete", "shift+f")
    return shared_client


def paste_pattern(client, text, x, y):
    client.write_clipboard(text)
    client.send_and_wait(
        "mousemove", *client.cell_to_pixel(x, y), "key", "ctrl+v", "click", 1, "key", "Escape"
    )


def test_click_toggles_cell_rendered_under_cursor(client):
    generation = client.evaluate("frame.generation")
    corners = {(0, 0), (83, 0), (0, 53), (83, 53), (70, 20)}
    for cell in [*corners, (5, 5), (5, 5)]:
        client.click_cell(*cell)
    assert client.get_live_cells() == corners
    assert client.evaluate("frame.generation") == generation
    assert client.is_text_visible("x 5   y 5")
    screen = client.capture_screen()
    for cell, colour in [
        ((70, 20), NIGHT.live),
        ((83, 53), NIGHT.live),
        ((20, 70), NIGHT.background),
    ]:
        x, y = client.cell_to_pixel(*cell)
        assert tuple(screen[y, x]) == colour
    assert client.get_title() == "gpulife *"


def test_drag_draws_continuous_stroke_as_one_undo_entry(client):
    client.drag_cells((10, 10), (60, 10), (20, 10), (20, 30))
    drawn_cells = {(x, 10) for x in range(10, 61)} | {(20, y) for y in range(10, 31)}
    assert client.get_live_cells() == drawn_cells
    client.drag_cells((30, 10), (70, 10), modifier="ctrl")
    remaining_cells = {cell for cell in drawn_cells if cell[0] < 30}
    assert client.get_live_cells() == remaining_cells
    client.press_keys("ctrl+z")
    assert client.get_live_cells() == drawn_cells
    client.click_widget("Undo")
    assert client.get_live_cells() == set()
    client.press_keys("ctrl+y", "ctrl+shift+z")
    assert client.get_live_cells() == remaining_cells
    client.click_widget("Erase")
    client.click_cell(20, 30)
    assert client.get_live_cells() == remaining_cells - {(20, 30)}


def test_wheel_zooms_about_cursor_and_drag_pans_across_seam(client):
    scale = client.evaluate("float(camera.scale)")
    client.send_and_wait(
        "mousemove", *client.cell_to_pixel(80, 50), "click", "--repeat", 2, "--delay", 1, 4
    )
    assert client.evaluate("float(camera.scale)") > 1.5 * scale
    client.send_and_wait("click", 1)
    assert client.get_live_cells() == {(80, 50)}
    start = client.cell_to_pixel(80, 50)
    for button in (2, 3):
        client.send_and_wait(
            "mousemove", 600, 500, "mousedown", button, "mousemove", 400, 350, "mouseup", button
        )
    assert client.cell_to_pixel(80, 50) == [start[0] - 400, start[1] - 300]
    client.drag_cells((82, 1), (2, 1))
    assert client.get_live_cells() == {(80, 50), (82, 1), (83, 1), (0, 1), (1, 1), (2, 1)}


def test_step_run_and_reset(client):
    paste_pattern(client, GLIDER_RLE, 11, 11)
    start = client.evaluate("frame.generation")
    client.press_keys("n", "n", "n")
    client.click_widget("Step")
    assert client.get_live_cells() == translate_cells(GLIDER, 11, 11)
    assert client.evaluate("frame.generation") == start + 4
    client.submit_dialog("ctrl+j", "+400")
    client.wait_until("not controller.simulation.is_running and is_idle(app)")
    assert client.get_live_cells() == translate_cells(GLIDER, 111, 111)
    client.click_widget("Speed", x_fraction=0.99)
    assert client.evaluate("controller.worker.speed.exponent") == 60
    client.press_keys(*["minus"] * 40)
    assert client.evaluate("controller.worker.speed") == float("inf")
    client.press_keys("space")
    client.wait_until(f"frame.generation > {start + 5000} and frame.generation_rate")
    client.wait_until("any('gen/s' in text for text in texts)")
    client.click_widget("Run or pause")
    generation = client.evaluate("frame.generation")
    assert client.is_text_visible("Paused")
    assert client.is_text_visible(f"{generation:,}")
    client.press_keys("ctrl+r")
    assert client.get_live_cells() == translate_cells(GLIDER, 10, 10)
    assert client.evaluate("frame.generation") == start
    client.press_keys("ctrl+z")
    assert client.evaluate("frame.generation") == generation
    client.click_widget("Speed", x_fraction=0.01)
    assert client.evaluate("controller.worker.speed") == 1


def test_floating_pattern_preview_transforms_and_stamp_modes(client):
    client.submit_dialog("slash", "glider")
    shape = set(map(tuple, np.argwhere(gpulife.pattern_named("glider").to_array().T).tolist()))
    client.hover_cell(41, 21)
    x, y = client.cell_to_pixel(*min(translate_cells(shape, 40, 20)))
    red, _, blue = client.capture_screen()[y, x]
    assert (red > 200, blue < 100, client.get_live_cells()) == (True, True, set())
    client.click_cell(0, 0)
    client.press_keys("r")
    client.click_cell(21, 21)
    client.click_widget("Flip left to right")
    client.click_cell(31, 21)
    rotated, flipped = {(2 - y, x) for x, y in shape}, {(y, x) for x, y in shape}
    wrapped = translate_cells(shape, -1, -1)
    assert client.get_live_cells() == wrapped | translate_cells(rotated, 20, 20) | translate_cells(
        flipped, 30, 20
    )
    client.click_widget("xor")
    client.click_cell(31, 21)
    client.click_widget("replace")
    client.click_cell(21, 21)
    assert client.get_live_cells() == wrapped | translate_cells(flipped, 20, 20)
    client.click_widget("or")
    client.click_widget("Clear and centre")
    assert client.get_live_cells() == translate_cells(flipped, 41, 26)
    client.press_keys("ctrl+z")
    assert client.get_live_cells() == wrapped | translate_cells(flipped, 20, 20)


def test_click_immediately_after_esc_reaches_cell_under_closed_overlay(client):
    client.write_clipboard(GLIDER_RLE)
    client.press_keys("ctrl+v")
    client.send_and_wait(
        "mousemove", *client.cell_to_pixel(42, 52), "key", "--delay", 0, "Escape", "click", 1
    )
    assert client.get_live_cells() == {(42, 52)}


def test_library_lists_user_patterns(client):
    client.click_widget("Patterns")
    client.submit_dialog("slash", "broken")
    assert "broken.rle" in client.evaluate("controller.notices.current.text")
    client.submit_dialog("slash", "my domino")
    client.press_keys("Escape")
    label = client.evaluate("str(id((b := controller.pattern_browser).search_items(b.query)[0]))")
    client.click_widget(label)
    client.click_cell(30, 30)
    assert client.get_live_cells() == {(29, 30), (30, 30)}
    client.click_widget(label, click_count=2)
    assert client.get_live_cells() == {(41, 27), (42, 27)}


def test_selection_fill_copy_cut_and_clear(client):
    client.drag_cells((10, 10), (29, 19), modifier="shift")
    client.click_widget("Random fill")
    soup = client.get_live_cells()
    assert 30 < len(soup) < 120
    assert all(10 <= x < 30 and 10 <= y < 20 for x, y in soup)
    client.click_widget("Copy")
    copied = parse_pattern(client.read_clipboard()).to_array()
    assert translate_cells(map(tuple, np.argwhere(copied.T).tolist()), 10, 10) == soup
    client.press_keys("ctrl+x")
    assert client.get_live_cells() == set()
    client.send_and_wait(
        "mousemove", *client.cell_to_pixel(60, 35), "key", "ctrl+v", "click", 1, "key", "Escape"
    )
    assert client.get_live_cells() == translate_cells(soup, 40, 20)
    client.press_keys("ctrl+a", "Delete")
    assert client.get_live_cells() == set()


def test_history_marks_are_pasted_drawn_and_copied(client):
    text = "x = 7, y = 1, rule = LifeHistory\nABCDEFA!"
    paste_pattern(client, text, 13, 10)
    assert client.get_live_cells() == {(10, 10), (12, 10), (14, 10), (16, 10)}
    client.submit_dialog("ctrl+l", "LifeHistory")
    paste_pattern(client, text, 13, 10)
    client.click_cell(16, 10)
    assert client.evaluate("frame.population") == 3
    screen = client.capture_screen()
    for state, colour in enumerate(NIGHT.compute_state_colours(7, has_marks=True)[1:7], 1):
        x, y = client.cell_to_pixel(9 + state, 10)
        assert (screen[y, x] == colour).all()
    client.press_keys("ctrl+c")
    assert parse_pattern(client.read_clipboard()).to_array().tolist() == [[1, 2, 3, 4, 5, 6]]
    client.submit_dialog("ctrl+l", "Life")


def test_rule_is_set_from_pasted_pattern_preset_and_dialog(client):
    client.write_clipboard("x = 3, y = 1, rule = B36/S23\n3o!")
    client.click_widget("Paste")
    assert client.is_text_visible("for the rule B36/S23")
    client.click_widget("Use its rule")
    assert client.evaluate("frame.rule") == "B36/S23"
    client.click_cell(10, 10)
    client.press_keys("Escape")
    client.click_widget("Universe")
    client.click_widget("Presets")
    client.press_keys("Escape")
    assert not client.evaluate("'Seeds' in widgets")
    client.click_widget("Presets")
    client.click_widget("Seeds")
    client.press_keys("n")
    assert client.get_live_cells() == {(9, 9), (11, 9), (9, 11), (11, 11)}
    client.submit_dialog("ctrl+l", "nonsense")
    assert client.is_text_visible("cannot use the rule 'nonsense'")
    client.press_keys("Escape")
    client.submit_dialog("ctrl+l", "/2/3")
    client.press_keys("n")
    assert client.evaluate("universe.cell(9, 9)") == 2
    x, y = client.cell_to_pixel(9, 9)
    assert (client.capture_screen()[y, x] == NIGHT.compute_state_colours(3)[2]).all()
    client.submit_dialog("ctrl+l", "b3/s23")
    assert client.evaluate("frame.rule") == "B3/S23"


def test_invalid_paste_shows_error_and_changes_nothing(client):
    for text, message in [
        ("not a pattern", "cannot paste"),
        ("x = 99, y = 1\n99o!", "does not fit"),
    ]:
        client.write_clipboard(text)
        client.press_keys("ctrl+v", "ctrl+Return")
        assert client.is_text_visible(message)
    assert client.get_live_cells() == set()


def test_random_fill_and_engine_switch_during_run(client):
    client.click_widget("Universe")
    client.click_widget("Density", x_fraction=0.2)
    density = client.evaluate("controller.settings.fill_density")
    client.click_widget("Random fill")
    expected = gpulife.Universe.from_array(client.evaluate("universe.to_array().tolist()"))
    assert expected.population / (84 * 54) == pytest.approx(density, abs=0.03)
    assert 0.1 < density < 0.3
    start = client.evaluate("frame.generation")
    client.click_widget("Speed", x_fraction=0.12)
    client.press_keys("space")
    for engine in ("reference", "wgpu", "cpu"):
        client.click_widget(engine)
        client.wait_until(f"frame.generation > {client.evaluate('frame.generation') + 3}")
        assert client.evaluate("frame.engine") == engine
    client.press_keys("space")
    expected.step(client.evaluate("frame.generation") - start)
    client.wait_until("frame.digest and is_idle(app)")
    client.click_widget("Digest")
    assert client.read_clipboard() == expected.digest()


def test_theme_colours_and_activity_glow(client):
    paste_pattern(client, "x = 13, y = 2\n2o8b3o$2o!", 16, 11)
    client.click_widget("View")
    client.click_widget("Paper")
    unchanged_pixel, born_pixel = client.cell_to_pixel(10, 10), client.cell_to_pixel(21, 9)
    x, y = unchanged_pixel
    assert tuple(client.capture_screen()[y, x]) == PALETTES["paper"].live
    client.click_widget("Activity")
    client.press_keys("n")
    screen = client.capture_screen().astype(int)
    red_minus_blue = [
        screen[y, x, 0] - screen[y, x, 2]
        for x, y in (unchanged_pixel, born_pixel, client.cell_to_pixel(20, 10))
    ]
    assert [value > 0 for value in red_minus_blue] == [False, True, True]
    client.submit_dialog("slash", "block")
    client.hover_cell(50, 30)
    client.click_cell(50, 30)
    client.press_keys("Escape")
    client.hover_cell(0, 0)
    x, y = client.cell_to_pixel(50, 30)
    assert client.capture_screen()[y, x, 0] > 200
    client.click_widget("View")
    client.click_widget("Night")


def test_save_open_file_drop_and_screenshot(client, work_directory):
    paste_pattern(client, GLIDER_RLE, 11, 11)
    client.submit_dialog("ctrl+s", "saved")
    assert gpulife.load(work_directory / "saved.rle").digest() == client.evaluate(
        "universe.digest()"
    )
    assert client.get_title() == "gpulife - saved.rle"
    client.submit_dialog("F12", "picture.png")
    x, y = client.cell_to_pixel(11, 10)
    with Image.open(work_directory / "picture.png") as screenshot:
        canvas_top = client.evaluate("app.interface.canvas[1]")
        assert screenshot.getpixel((x, y - canvas_top)) == NIGHT.live
    client.submit_dialog("F12", "picture.png")
    assert client.is_text_visible("picture.png exists")
    client.press_keys("Escape")

    client.click_cell(50, 30)
    # xdotool cannot drag a file, so this starts from GLFW's callback.
    client.evaluate(f"app.window.on_file_drop(None, [{str(work_directory / 'saved.rle')!r}])")
    client.click_widget("Cancel")
    assert (50, 30) in client.get_live_cells()
    client.submit_dialog("ctrl+o", "gpulife/patterns/broken.rle")
    client.click_widget("Discard")
    assert client.is_text_visible("broken.rle")
    assert (50, 30) in client.get_live_cells()
    client.submit_dialog("ctrl+o", work_directory / "saved.rle")
    client.press_keys("d")
    assert client.get_live_cells() == translate_cells(GLIDER, 10, 10)


def test_help_dialog_resize_and_panel_toggle(client):
    client.press_keys("question")
    assert client.is_text_visible("Ctrl+Z")
    client.press_keys("n", "Escape")
    assert not client.is_text_visible("Ctrl+Z")
    for size in ((700, 900), (1280, 720)):
        client.send_input("windowsize", client.window_id, *size)
        client.wait_until(f"app.window.size == {size} and is_idle(app)")
        client.press_keys("Tab")
        client.click_cell(83, 53)
        assert client.get_live_cells() == ({(83, 53)} if size[0] == 700 else set())


def test_paused_window_draws_no_frames(client):
    client.wait_until("controller.notices.current is None and is_idle(app)")
    client.click_widget("Patterns")
    frame_count = client.evaluate("app.frame_count")
    for _ in range(20):
        assert client.evaluate("app.frame_count") == frame_count
