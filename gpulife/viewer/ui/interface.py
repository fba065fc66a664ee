"""Lays out the window and builds its widgets for each frame."""

import moderngl
from imgui_bundle import imgui

from gpulife.viewer.model.camera import Point, Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.events import Event
from gpulife.viewer.ui import style
from gpulife.viewer.ui.annotations import draw_annotations
from gpulife.viewer.ui.backend import ImguiBackend, TextureCache
from gpulife.viewer.ui.bars import draw_status_bar, draw_toolbar
from gpulife.viewer.ui.context_bar import draw_context_bar
from gpulife.viewer.ui.dialogs import DialogRenderer
from gpulife.viewer.ui.menu_bar import draw_menu_bar
from gpulife.viewer.ui.minimap import draw_minimap
from gpulife.viewer.ui.overlays import draw_messages
from gpulife.viewer.ui.panel import draw_panel

MENU_HEIGHT, TOOLBAR_HEIGHT, STATUS_HEIGHT, PANEL_WIDTH = 25, 35, 25, 312
"""In logical pixels."""


class UserInterface:
    def __init__(self, controller: ViewerController, context: moderngl.Context) -> None:
        self.canvas: Rectangle = (0, 0, 1, 1)
        self.is_animating = False
        """Whether the next frame will differ even with no input."""
        self._controller = controller
        self._backend = ImguiBackend(controller.clipboard)
        self._textures = TextureCache(context)
        self._dialogs = DialogRenderer(controller)
        self._size, self._content_scale = (1, 1), 0.0
        self._overlay_areas: list[Rectangle] = []
        self._has_popup = self._is_typing = False
        style.load_fonts()

    @property
    def captures_keyboard(self) -> bool:
        return self._is_typing or self._has_popup or self._controller.dialogs.current is not None

    @property
    def has_pending_input(self) -> bool:
        return self._backend.has_pending_input

    def window_to_canvas(self, point: Point) -> Point:
        return point[0] - self.canvas[0], point[1] - self.canvas[1]

    def captures_point(self, point: Point) -> bool:
        def contains_point(area: Rectangle) -> bool:
            return area[0] <= point[0] < area[2] and area[1] <= point[1] < area[3]

        is_modal = self._has_popup or self._controller.dialogs.current is not None
        return (
            is_modal
            or not contains_point(self.canvas)
            or any(map(contains_point, self._overlay_areas))
        )

    def feed_event(self, event: Event) -> None:
        self._backend.feed_event(event)

    def update_layout(self, size: tuple[int, int], content_scale: float) -> Rectangle:
        """Lay out a framebuffer of `size`, and return the canvas rectangle."""
        if content_scale != self._content_scale:
            style.apply_style(content_scale)
        self._size, self._content_scale = size, content_scale
        top, status_height, panel_width = (
            round(content_scale * length)
            for length in (MENU_HEIGHT + TOOLBAR_HEIGHT, STATUS_HEIGHT, PANEL_WIDTH)
        )
        right = max(1, size[0] - panel_width * self._controller.settings.shows_panel)
        top = min(top, size[1] - 1)
        self.canvas = 0, top, right, max(top + 1, size[1] - status_height)
        return self.canvas

    def build_frame(self) -> None:
        controller, canvas, (width, height) = self._controller, self.canvas, self._size
        self._backend.begin_frame(self._size)
        self._overlay_areas, controller.settings.shows_digest = [], False
        menu_height = round(MENU_HEIGHT * self._content_scale)
        draw_menu_bar(controller, width, menu_height)
        draw_toolbar(controller, (0, menu_height, width, canvas[1]))
        if canvas[2] < width:
            draw_panel(controller, (canvas[2], canvas[1], width, canvas[3]), self._textures)
        draw_status_bar(controller, (0, canvas[3], width, height))
        if frame := controller.simulation.frame:
            draw_annotations(controller, frame, canvas)
            if controller.settings.shows_minimap:
                draw_minimap(controller, frame, canvas, self._textures, self._overlay_areas)
            draw_context_bar(controller, canvas, self._overlay_areas)
        draw_messages(controller, canvas, self._overlay_areas)
        self._dialogs.draw_dialog(self._size)
        self._has_popup = imgui.is_popup_open("", imgui.PopupFlags_.any_popup)
        self._is_typing = imgui.get_io().want_text_input

    def render_frame(self) -> None:
        self._backend.render_frame()
        self._textures.release_unused()
        self.is_animating = self._backend.poll_layout_change()

    def close(self) -> None:
        self._backend.close()
