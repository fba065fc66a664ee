"""Menus, floating bars and notices stay visible, and only while they apply."""

import pytest

from gpulife.viewer.model.commands import COMMANDS
from tests.viewer.test_window_menus import MIN_SIZE
from tests.viewer.window_client import open_window


@pytest.fixture(scope="module")
def client(x_environment, work_directory):
    arguments = ("--size", "84x54", "--soup", 0.3, "--seed", 1, "--paused", "--engine", "cpu")
    with open_window(x_environment, work_directory, *arguments) as client:
        client.resize_window(*MIN_SIZE)
        yield client
        assert client.stderr_text == ""


def assert_bar_is_inside_canvas(client):
    left, top, right, bottom = client.evaluate("app.interface._overlay_areas[-1]")
    canvas = client.evaluate("app.interface.canvas")
    assert canvas[0] <= left < right <= canvas[2]
    assert canvas[1] <= top < bottom <= canvas[3]


def test_menu_sections_start_at_existing_commands(client):
    names = client.evaluate("list(sys.modules['gpulife.viewer.ui.menu_bar'].SECTION_STARTS)")
    assert set(names) <= set(COMMANDS)


def test_selection_bar_fits_smallest_window(client):
    client.press_keys("ctrl+a")
    assert client.evaluate("'Clear outside' in widgets")
    assert_bar_is_inside_canvas(client)


def test_placement_bar_with_long_name_and_rule_fits_smallest_window(client):
    name, rule = "A pattern with a very long name indeed", "B2cei3aijnq4jr5ck6n/S12ace3jnqr4aiw"
    client.write_clipboard(f"#N {name}\nx = 3, y = 1, rule = {rule}\n3o!")
    client.press_keys("ctrl+v")
    assert client.evaluate("'Use its rule' in widgets")
    assert client.is_text_visible("…")
    assert_bar_is_inside_canvas(client)
