"""The messages over the canvas: the busy indicator, notices and errors."""

import math
import time

from imgui_bundle import imgui
from imgui_bundle.immapp import icons_fontawesome_6 as icons

from gpulife.viewer.model.camera import Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import (
    draw_command_button,
    draw_text,
    em_to_pixels,
    open_floating_window,
)

BUSY_DELAY_SECONDS = 0.25
"""A task that completes sooner shows no busy indicator."""


def draw_messages(
    controller: ViewerController, canvas: Rectangle, overlay_areas: list[Rectangle]
) -> None:
    centre_x, centre_y = (canvas[0] + canvas[2]) / 2, (canvas[1] + canvas[3]) / 2
    top: float = canvas[1] + em_to_pixels(0.7)
    if label := _get_busy_label(controller):
        position = centre_x, top if controller.simulation.frame else centre_y
        with open_floating_window("busy", position, (0.5, 0), None):
            _draw_spinner()
            draw_text(f"{label}…")
            top += imgui.get_window_height() + em_to_pixels(0.4)
    elif controller.simulation.frame is None and controller.documents.load_error:
        with open_floating_window("empty", (centre_x, centre_y), (0.5, 0.5), overlay_areas):
            draw_text(str(controller.documents.load_error), style.ERROR, em_to_pixels(30))
            draw_command_button(controller, "New universe", "New universe…")
            imgui.same_line()
            draw_command_button(controller, "Open", "Open…")
        return
    if notice := controller.notices.current:
        areas = overlay_areas if notice.is_error else None
        with open_floating_window("notice", (centre_x, top), (0.5, 0), areas):
            colour = style.ERROR if notice.is_error else style.TEXT
            draw_text(
                notice.text, colour, min(em_to_pixels(36), canvas[2] - canvas[0] - em_to_pixels(6))
            )
            if notice.is_error:
                imgui.same_line()
                if imgui.small_button(f"{icons.ICON_FA_XMARK}###Dismiss"):
                    controller.notices.dismiss_notice()


def _get_busy_label(controller: ViewerController) -> str:
    tasks = [
        (task.label, task.submit_time) for task in controller.tasks.pending if not task.is_shown
    ]
    cutoff_time = time.perf_counter() - (BUSY_DELAY_SECONDS if controller.simulation.frame else 0)
    activities = controller.simulation.stoppable_tasks.activity, controller.worker.activity
    operations = filter(None, [*activities, *tasks])
    return next(
        (label for label, start_time in operations if label and start_time < cutoff_time), ""
    )


def _draw_spinner() -> None:
    size, (left, top) = em_to_pixels(1), imgui.get_cursor_screen_pos()
    angle, draw_list = 6 * time.perf_counter() % math.tau, imgui.get_window_draw_list()
    draw_list.path_arc_to((left + size / 2, top + size / 2), 0.42 * size, angle, angle + 4.5)
    draw_list.path_stroke(style.pack_colour(style.ACCENT), thickness=size / 7)
    imgui.dummy((size, size))
    imgui.same_line()
