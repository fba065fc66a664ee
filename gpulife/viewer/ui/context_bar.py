"""The floating controls for a pattern that is being placed, or for the selection."""

from imgui_bundle import imgui
from imgui_bundle.immapp import icons_fontawesome_6 as icons

from gpulife.viewer.model.camera import Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.formatting import format_size, get_preset_names
from gpulife.viewer.model.placement import STAMP_MODES, FloatingPattern
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import (
    draw_button,
    draw_command_button,
    draw_label,
    draw_text,
    draw_tooltip,
    elide_text,
    em_to_pixels,
    open_floating_window,
)

_MAX_LABEL_LENGTH = 24
_TRANSFORM_ICONS = {
    "Rotate back": icons.ICON_FA_ROTATE_LEFT,
    "Rotate": icons.ICON_FA_ROTATE_RIGHT,
    "Flip left to right": icons.ICON_FA_LEFT_RIGHT,
    "Flip top to bottom": icons.ICON_FA_UP_DOWN,
    "Advance the phase": "+1",
}
_MODE_TOOLTIPS = {
    "or": "Add the pattern's live cells",
    "xor": "Toggle the cells under the pattern's live cells",
    "replace": "Clear the pattern's bounding box first",
}


def draw_context_bar(
    controller: ViewerController, canvas: Rectangle, overlay_areas: list[Rectangle]
) -> None:
    floating, box = controller.placement.floating_pattern, controller.selection.box
    position = (canvas[0] + canvas[2]) / 2, canvas[3] - em_to_pixels(0.7)
    is_narrow = canvas[2] - canvas[0] < em_to_pixels(50)
    if floating:
        with open_floating_window("placement", position, (0.5, 1), overlay_areas):
            _draw_placement_controls(controller, floating, is_narrow)
            bar_top = imgui.get_window_pos().y
        # A window of its own, so that its changing width does not move the buttons.
        if floating_box := controller.placement.get_box(controller.pointer.cell):
            camera = controller.navigator.camera
            x, y = camera.locate_cell(floating_box[:2]) or floating_box[:2]
            position = position[0], int(bar_top) - em_to_pixels(0.3)
            with open_floating_window("placement position", position, (0.5, 1), None):
                draw_text(f"Top left at {x}, {y}")
    elif box and not controller.pointer.is_dragging:
        with open_floating_window("selection", position, (0.5, 1), overlay_areas):
            _draw_selection_controls(controller, is_narrow)


def _draw_placement_controls(
    controller: ViewerController, floating: FloatingPattern, is_narrow: bool
) -> None:
    placement = controller.placement
    if rule := placement.suggested_rule:
        prefix = "Its rule is" if is_narrow else "This pattern is for the rule"
        name = str(rule)
        if len(name) > _MAX_LABEL_LENGTH:
            name = get_preset_names().get(rule, name)
        draw_label(f"{prefix} {elide_text(name, _MAX_LABEL_LENGTH)}.", style.WARNING)
        if is_narrow:
            imgui.new_line()
        draw_command_button(controller, "Use its rule", "Switch to it")
    draw_label(elide_text(floating.name, _MAX_LABEL_LENGTH), style.TEXT)
    draw_label(format_size(floating.pattern.width, floating.pattern.height))
    if is_narrow:
        imgui.new_line()
    _draw_transform_buttons(controller)
    for mode in STAMP_MODES:
        imgui.same_line(spacing=em_to_pixels(0.7 if mode == STAMP_MODES[0] else 0.15))
        if draw_button(mode, is_selected=mode == placement.mode):
            placement.set_mode(mode)
        draw_tooltip(f"{_MODE_TOOLTIPS[mode]}  (M)")
    if not is_narrow:
        imgui.same_line(spacing=em_to_pixels(0.7))
    draw_command_button(controller, "Clear and centre")
    imgui.same_line()
    _draw_cancel_button(controller)


def _draw_transform_buttons(controller: ViewerController) -> None:
    for name, icon in _TRANSFORM_ICONS.items():
        draw_command_button(controller, name, icon, em_to_pixels(2.1))
        imgui.same_line(spacing=em_to_pixels(0.15))


def _draw_selection_controls(controller: ViewerController, is_narrow: bool) -> None:
    _draw_transform_buttons(controller)
    draw_command_button(controller, "Shrink the selection", "Shrink")
    imgui.same_line()
    draw_command_button(controller, "Identify", icons.ICON_FA_QUESTION, em_to_pixels(2.1))
    imgui.same_line()
    if is_narrow:
        _draw_cancel_button(controller)
    for name, caption in {
        "Cut": "Cut",
        "Copy": "Copy",
        "Clear the selection": "Clear",
        "Clear outside": "Clear outside",
        "Random fill": f"Fill {controller.settings.fill_density:.0%}",
    }.items():
        draw_command_button(controller, name, caption)
        imgui.same_line(spacing=em_to_pixels(0.15))
    if not is_narrow:
        _draw_cancel_button(controller)


def _draw_cancel_button(controller: ViewerController) -> None:
    draw_command_button(controller, "Cancel or deselect", icons.ICON_FA_XMARK, em_to_pixels(2.1))
