"""The toolbar above the canvas and the status bar below it."""

from imgui_bundle import imgui
from imgui_bundle.immapp import icons_fontawesome_6 as icons

from gpulife.geometry import Box
from gpulife.viewer.model.camera import Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.formatting import format_count, format_size, format_topology
from gpulife.viewer.simulation.frame_state import FrameState
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import (
    draw_command_button,
    draw_text,
    elide_text,
    em_to_pixels,
    open_docked_window,
)

_BUTTON_GROUPS = (
    {
        "Step back": icons.ICON_FA_BACKWARD_STEP,
        "Step": icons.ICON_FA_FORWARD_STEP,
        "Reset": icons.ICON_FA_BACKWARD_FAST,
    },
    {"Undo": icons.ICON_FA_REPLY, "Redo": icons.ICON_FA_SHARE, "Paste": icons.ICON_FA_PASTE},
    {
        "Draw": icons.ICON_FA_PENCIL,
        "Erase": icons.ICON_FA_ERASER,
        "Select": icons.ICON_FA_VECTOR_SQUARE,
        "Pan": icons.ICON_FA_HAND,
    },
    {
        "Fit the pattern": icons.ICON_FA_ARROWS_TO_CIRCLE,
        "Fit the universe": icons.ICON_FA_GLOBE,
        "Zoom out": icons.ICON_FA_MAGNIFYING_GLASS_MINUS,
        "Zoom in": icons.ICON_FA_MAGNIFYING_GLASS_PLUS,
        "Go to cell": icons.ICON_FA_LOCATION_CROSSHAIRS,
    },
    {
        "New universe": icons.ICON_FA_FILE,
        "Open": icons.ICON_FA_FOLDER_OPEN,
        "Save": icons.ICON_FA_FLOPPY_DISK,
        "Screenshot": icons.ICON_FA_CAMERA,
    },
    {"Keys and mouse": icons.ICON_FA_CIRCLE_QUESTION, "Panel": icons.ICON_FA_TABLE_COLUMNS},
)
_RUN_BUTTON_WIDTH = 2.5
"""As a multiple of the width of an icon button."""
_SEPARATOR = "   ·   "


def draw_toolbar(controller: ViewerController, area: Rectangle) -> None:
    is_running = controller.simulation.is_running
    button_count = sum(map(len, _BUTTON_GROUPS)) + _RUN_BUTTON_WIDTH
    # The buttons shrink in a narrow window, so that all of them remain visible.
    max_width = (area[2] - area[0] - em_to_pixels(1.6)) // (
        1.08 * button_count + 0.4 * len(_BUTTON_GROUPS)
    )
    button_width = min(em_to_pixels(2.3), max_width)
    gap = max(1, button_width // 12)
    imgui.push_style_var_y(imgui.StyleVar_.window_padding, em_to_pixels(0.1))
    with open_docked_window("toolbar", area):
        imgui.push_style_var(imgui.StyleVar_.frame_padding, (0, imgui.get_style().frame_padding.y))
        caption = f"{icons.ICON_FA_PAUSE}  Pause" if is_running else f"{icons.ICON_FA_PLAY}  Run"
        draw_command_button(
            controller, "Run or pause", caption, _RUN_BUTTON_WIDTH * button_width, is_selected=True
        )
        for group in _BUTTON_GROUPS:
            for index, (name, icon) in enumerate(group.items()):
                starts_group = index == 0 and group is not _BUTTON_GROUPS[0]
                imgui.same_line(spacing=0.4 * button_width if starts_group else gap)
                if starts_group and group is _BUTTON_GROUPS[-1]:
                    group_width = len(group) * (button_width + gap) - gap
                    imgui.set_cursor_pos_x(area[2] - em_to_pixels(0.8) - group_width)
                draw_command_button(controller, name, icon, button_width)
        imgui.pop_style_var()
    imgui.pop_style_var()


def draw_status_bar(controller: ViewerController, area: Rectangle) -> None:
    frame, camera = controller.simulation.frame, controller.navigator.camera
    if frame is None:
        return
    surface = format_topology(frame.topology)
    scale = float(camera.scale)
    zoom = f"{scale:.3g} px/cell" if scale >= 1 else f"{1 / scale:,.4g} cells/px"
    parts = [surface, elide_text(str(frame.rule), 40), f"{frame.engine} engine", zoom]
    if not controller.settings.shows_panel:
        parts[:0] = (
            f"generation {format_count(frame.generation)}",
            f"population {format_count(frame.population)}",
        )
    cell = controller.pointer.cell and camera.locate_cell(controller.pointer.cell)
    coordinates = f"x {cell[0]}   y {cell[1]}" if cell else ""
    selection = _describe_selection(frame, controller.selection.box)
    if selection:
        parts.insert(0, selection)
    imgui.push_style_var(imgui.StyleVar_.window_padding, (em_to_pixels(0.8), em_to_pixels(0.33)))
    with open_docked_window("status", area):
        right = area[2] - em_to_pixels(0.8) - imgui.calc_text_size(coordinates).x

        def has_overflow() -> bool:
            return imgui.calc_text_size(_SEPARATOR.join(parts)).x > right - em_to_pixels(2)

        while len(parts) > 1 and has_overflow():
            parts.pop()
        if selection:
            draw_text(selection)
            imgui.same_line(spacing=0)
        draw_text(_SEPARATOR.join(parts).removeprefix(selection), style.MUTED_TEXT)
        if not has_overflow():
            imgui.same_line(right)
            draw_text(coordinates)
    imgui.pop_style_var()


def _describe_selection(frame: FrameState, box: Box | None) -> str:
    if box is None:
        return ""
    text = f"selection {format_size(box.width, box.height)} at {box.x}, {box.y}"
    population = frame.summary.selection_population
    if frame.summary.options.selection != box or population is None:
        return text
    return f"{text} with {format_count(population)} live"
