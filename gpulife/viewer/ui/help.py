"""The list of shortcuts in the help dialog."""

from imgui_bundle import imgui

from gpulife.viewer.model.commands import COMMAND_GROUPS
from gpulife.viewer.model.commands.editing import MOUSE_GESTURES
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import draw_text, em_to_pixels

_SECTIONS = {"Mouse": list(MOUSE_GESTURES)} | {
    name: [(command.name, command.keys[0]) for command in commands if command.keys]
    for name, commands in COMMAND_GROUPS.items()
}
_HEADING_ROWS = 2


def draw_shortcuts(max_height: int) -> None:
    """Use as many columns as fit the width, and scroll beyond `max_height`."""
    row_width = max(
        imgui.calc_text_size(action + keys).x
        for rows in _SECTIONS.values()
        for action, keys in rows
    )
    column_count = max(1, int(imgui.get_content_region_avail().x / (row_width + em_to_pixels(2))))
    imgui.set_next_window_size_constraints((0, 0), (imgui.FLT_MAX, max_height))
    imgui.begin_child("shortcuts", child_flags=imgui.ChildFlags_.auto_resize_y)
    direction = imgui.is_key_pressed(imgui.Key.down_arrow) - imgui.is_key_pressed(
        imgui.Key.up_arrow
    )
    if direction:
        imgui.set_scroll_y(imgui.get_scroll_y() + direction * em_to_pixels(4))
    imgui.push_style_var_y(imgui.StyleVar_.item_spacing, em_to_pixels(0.27))
    if imgui.begin_table("columns", column_count, imgui.TableFlags_.sizing_stretch_same):
        for names in _distribute_sections(column_count):
            imgui.table_next_column()
            for name in names:
                _draw_section(name)
        imgui.end_table()
    imgui.pop_style_var()
    imgui.end_child()


def _distribute_sections(column_count: int) -> list[list[str]]:
    """Append each section to the shortest column."""
    columns: list[list[str]] = [[] for _ in range(column_count)]

    def count_rows(names: list[str]) -> int:
        return sum(_HEADING_ROWS + len(_SECTIONS[name]) for name in names)

    for name in _SECTIONS:
        min(columns, key=count_rows).append(name)
    return columns


def _draw_section(name: str) -> None:
    imgui.separator_text(name)
    for action, keys in _SECTIONS[name]:
        right = imgui.get_cursor_pos_x() + imgui.get_content_region_avail().x
        draw_text(action)
        imgui.same_line()
        imgui.set_cursor_pos_x(right - imgui.calc_text_size(keys).x)
        draw_text(keys, style.ACCENT)
    imgui.spacing()
