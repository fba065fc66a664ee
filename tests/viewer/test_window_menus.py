"""The menus, help, pattern info, status bar and preferences, in a real window."""

import json
import os
import subprocess
import sys

import pytest

from gpulife.imaging.palettes import PALETTES
from gpulife.viewer.model.commands import COMMAND_GROUPS, COMMANDS
from tests.viewer.window_client import open_window

GLIDER_RLE = "x = 3, y = 3, rule = B3/S23:T84,54\nbo$2bo$3o!"
EMPTY_GRID = ("--size", "84x54", "--soup", 0, "--paused", "--engine", "cpu")
MIN_SIZE = 640, 420
COMMENTS = [f"{index}: 100%s %n ##id ###id é" for index in range(300)]


@pytest.fixture
def client(x_environment, work_directory):
    header = "#N Glider ##1\n#O %s\n" + "".join(f"#C {line}\n" for line in COMMENTS)
    (work_directory / "glider.rle").write_text(header + GLIDER_RLE, "utf-8")
    arguments = "glider.rle", "--paused", "--engine", "cpu"
    with open_window(x_environment, work_directory, *arguments) as client:
        yield client
        assert client.stderr_text == ""


def get_item_state(client, menu, label, state):
    client.click_menu(menu)
    value = client.evaluate(f"menu_items[{label!r}][{state!r}]")
    client.press_keys("Escape")
    return value


def is_inside(rectangle, size):
    left, top, right, bottom = rectangle
    return 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]


def test_menu_items_act_on_cells_and_show_their_state(client):
    cells = client.get_live_cells()
    assert not get_item_state(client, "Edit", "Undo", "is_enabled")
    client.click_menu("Control", "Step size")
    client.send_input("type", "4")
    client.press_keys("Return")
    client.click_menu("Control", "Step")
    assert client.get_live_cells() == {(x + 1, y + 1) for x, y in cells}
    assert get_item_state(client, "Edit", "Undo", "is_enabled")
    client.click_widget("Step back")
    assert client.get_live_cells() == cells
    assert get_item_state(client, "View", "Grid lines", "is_checked")
    client.click_menu("View", "Grid lines")
    assert not get_item_state(client, "View", "Grid lines", "is_checked")
    # The click that closes a menu does not draw.
    client.click_menu("File")
    client.click_cell(60, 40)
    assert client.get_live_cells() == cells
    client.click_menu("Pattern", "Search the library")
    client.send_and_wait("type", "acorn")
    assert client.evaluate("controller.pattern_browser.query") == "acorn"


def test_status_bar_describes_selection(client):
    x, y = map(min, zip(*client.get_live_cells(), strict=True))
    client.drag_cells((x - 2, y - 1), (x + 4, y + 1), modifier="shift")
    client.wait_until(f"'selection 7 × 3 at {x - 2}, {y - 1} with 2 live' in texts")
    client.press_keys("Escape")
    assert not client.is_text_visible("selection")


def test_pattern_info_is_copied_verbatim(client):
    expected = "Name: Glider ##1\nAuthor: %s\n\n" + "\n".join(COMMENTS)
    client.press_keys("i")
    client.click_widget("Copy all")
    assert client.read_clipboard() == expected
    client.write_clipboard("other")
    client.click_widget("Info")
    client.press_keys("x", "ctrl+a", "ctrl+c")
    assert client.read_clipboard() == expected
    client.press_keys("Escape")
    assert client.evaluate("controller.dialogs.current") is None


def test_auto_fit_follows_run_until_zoom(client):
    client.click_menu("View", "Auto-fit")
    client.wait_until("camera.scale == 16")
    centre = client.evaluate("camera.centre")
    client.submit_dialog("ctrl+j", "+100")
    client.wait_until(f"list(map(str, camera.centre)) != {centre}")
    assert get_item_state(client, "View", "Auto-fit", "is_checked")
    client.press_keys("bracketleft")
    assert not get_item_state(client, "View", "Auto-fit", "is_checked")


def test_smallest_window_reaches_every_command(x_environment, tmp_path):
    with open_window(x_environment, tmp_path, *EMPTY_GRID) as client:
        client.resize_window(*MIN_SIZE)
        client.press_keys("F1")
        for command in COMMANDS.values():
            assert not command.keys or {command.name, command.keys[0]} <= {
                *client.evaluate("texts")
            }
        assert is_inside(client.evaluate("widgets['Close']"), MIN_SIZE)
        client.press_keys("Escape")
        client.evaluate("spy_on_commands(), setattr(app, '_frame_seconds', 0.001)")
        for title, commands in COMMAND_GROUPS.items():
            client.click_menu(title)
            items, clicks = client.evaluate("menu_items"), []
            for command in commands:
                assert items[command.name]["shortcut"] == (*command.keys, "")[0]
                assert is_inside(items[command.name]["rectangle"], MIN_SIZE)
                for label in title, command.name:
                    clicks += "mousemove", *client.locate_menu_item(label), "click", 1
            client.send_and_wait("key", "Escape", *clicks)
        assert client.evaluate("executed_names") == list(COMMANDS)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_next_window_restores_size_theme_speed_and_files(x_environment, tmp_path):
    named, dropped = tmp_path / "named.rle", tmp_path / os.fsdecode(b"a##b %s \xff.rle")
    named.write_text(GLIDER_RLE)
    dropped.write_text("x = 2, y = 1, rule = B3/S23:T84,54\n2o!")
    options = {"config_directory": tmp_path}
    with open_window(x_environment, tmp_path, named.name, "--paused", **options) as client:
        client.evaluate(f"drop_file({str(dropped)!a})")
        client.wait_until("frame.population == 2")
        client.resize_window(900, 600)
        client.click_menu("View", "Theme", "Paper")
        client.press_keys("minus", "F11")
        client.wait_until("tuple(app.window.size) == (2600, 1500)")
        client.send_and_wait("windowfocus", "--sync", client.window_id, "key", "F11")
        client.wait_until("tuple(app.window.size) == (900, 600)")
        client.send_and_wait("windowfocus", "--sync", client.window_id, "key", "F11")
        client.wait_until("tuple(app.window.size) == (2600, 1500)")
        client.click_menu("File")
        client.send_input("mousemove", *client.locate_menu_item("Quit"), "click", 1)
        assert (client.wait_for_exit(), client.stderr_text) == (0, "")
    named.unlink()
    with open_window(x_environment, tmp_path, *EMPTY_GRID, **options) as client:
        assert client.evaluate("app.window.size, controller.worker.speed") == [[900, 600], 20]
        x, y = client.cell_to_pixel(40, 20)
        assert tuple(client.capture_screen()[y, x]) == PALETTES["paper"].background
        client.click_menu("File", "Open recent")
        assert client.is_text_visible("a##b %s ?.rle")
        client.click_widget("Recent 1")
        assert client.is_text_visible("named.rle: the file no longer exists")
        client.click_menu("File", "Open recent")
        client.click_widget("Recent 0")
        assert len(client.get_live_cells()) == 2
        client.click_menu("File", "Open recent", "Clear the list")
        assert not get_item_state(client, "File", "Open recent", "is_enabled")


def test_stored_size_is_clamped_and_theme_option_overrides(x_environment, tmp_path):
    (tmp_path / "gpulife").mkdir()
    values = {"window_size": [10**30, -5], "theme": "ember"}
    (tmp_path / "gpulife" / "window.json").write_text(json.dumps(values))
    arguments = *EMPTY_GRID, "--theme", "paper"
    with open_window(x_environment, tmp_path, *arguments, config_directory=tmp_path) as client:
        assert client.evaluate("app.window.size") == [2600, MIN_SIZE[1]]
        x, y = client.cell_to_pixel(40, 20)
        assert tuple(client.capture_screen()[y, x]) == PALETTES["paper"].background


def test_unknown_theme_lists_every_palette_of_run():
    command = [sys.executable, "-m", "gpulife", "view", "glider", "--theme", "blue"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert all(text in result.stderr for text in ("unknown theme 'blue'", *PALETTES))
