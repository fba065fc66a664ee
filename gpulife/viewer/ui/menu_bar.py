"""The menu bar, which has one menu for each group of commands."""

from imgui_bundle import imgui

from gpulife.imaging.themes import THEMES
from gpulife.viewer.model.commands import COMMAND_GROUPS
from gpulife.viewer.model.commands.base import Command
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import (
    draw_text,
    elide_text,
    em_to_pixels,
    is_command_checked,
    is_command_enabled,
    open_docked_window,
)

_MAX_NAME_LENGTH, _MAX_DIRECTORY_LENGTH = 32, 28
SECTION_STARTS = frozenset(
    {
        *("Save", "Pattern info", "Quit"),
        *("Cut", "Draw", "Random fill", "Cancel or deselect"),
        *("Clear the selection", "Rotate", "Move left"),
        *("Stamp", "Identify"),
        *("Step", "Next generation", "Run to generation", "Faster", "Change the rule"),
        *("Zoom in", "Next theme", "Grid lines"),
    }
)
"""The commands that follow a separator."""


def draw_menu_bar(controller: ViewerController, width: int, height: int) -> None:
    padding = em_to_pixels(0.5), (height - imgui.get_font_size()) // 2
    imgui.push_style_var(imgui.StyleVar_.frame_padding, padding)
    imgui.push_style_var(imgui.StyleVar_.item_spacing, (em_to_pixels(1), em_to_pixels(0.45)))
    imgui.push_style_color(imgui.Col_.header_hovered, style.to_vec4(style.HOVERED))
    with open_docked_window("menus", (0, 0, width, height), imgui.WindowFlags_.menu_bar):
        if imgui.begin_menu_bar():
            for title, commands in COMMAND_GROUPS.items():
                if imgui.begin_menu(title):
                    _draw_menu(controller, commands)
                    imgui.end_menu()
            imgui.end_menu_bar()
    imgui.pop_style_color()
    imgui.pop_style_var(2)


def _draw_menu(controller: ViewerController, commands: tuple[Command, ...]) -> None:
    for command in commands:
        if command.name in SECTION_STARTS:
            imgui.separator()
        shortcut = command.keys[0] if command.keys else ""
        is_checked = is_command_checked(controller, command)
        is_enabled = is_command_enabled(controller, command)
        if imgui.menu_item(command.name, shortcut, is_checked, is_enabled)[0]:
            command.execute(controller)
        if draw_submenu := _SUBMENUS_AFTER_COMMANDS.get(command.name):
            draw_submenu(controller)
    if imgui.is_key_pressed(imgui.Key.escape):
        imgui.close_current_popup()


def _draw_recent_files(controller: ViewerController) -> None:
    paths = controller.preferences.recent_files
    if not imgui.begin_menu("Open recent", bool(paths)):
        return
    for index, path in enumerate(paths):
        # A label would end at a "##" in the file's name.
        if imgui.selectable(f"##Recent {index}", False)[0]:
            controller.documents.open_recent_file(path)
        imgui.same_line(spacing=0)
        draw_text(elide_text(path.name, _MAX_NAME_LENGTH))
        imgui.same_line()
        draw_text(elide_text(str(path.parent), _MAX_DIRECTORY_LENGTH), style.MUTED_TEXT)
    imgui.separator()
    if imgui.menu_item("Clear the list", "", False)[0]:
        controller.preferences.clear_recent_files()
    imgui.end_menu()


def _draw_themes(controller: ViewerController) -> None:
    if imgui.begin_menu("Theme"):
        for theme in THEMES:
            if imgui.menu_item(theme.name.capitalize(), "", theme is controller.settings.theme)[0]:
                controller.settings.theme = theme
        imgui.end_menu()


_SUBMENUS_AFTER_COMMANDS = {"Open": _draw_recent_files, "Next theme": _draw_themes}
