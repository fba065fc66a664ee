"""Connects imgui to the window's events, clipboard and OpenGL context.

Only this module reads imgui's internal context. No public API exposes the input queue, the list of
windows or the progress of a modal's fade.
"""

import time
from collections.abc import Callable, Hashable

import moderngl
import numpy as np
from imgui_bundle import imgui
from numpy.typing import NDArray

from gpulife.viewer.model.events import (
    Event,
    KeyEvent,
    MouseButtonEvent,
    MouseMoveEvent,
    TextEvent,
    WheelEvent,
)
from gpulife.viewer.model.selection import Clipboard

_BUTTONS = {"left": 0, "right": 1, "middle": 2}
_KEYS = {
    "Esc": imgui.Key.escape,
    **{name: imgui.Key[f"{name.lower()}_arrow"] for name in ("Left", "Right", "Up", "Down")},
    **{
        name: imgui.Key[name.lower()]
        for name in ("Enter", "Tab", "Backspace", "Delete", "Home", "End", "F1", *"ACDVXYZ")
    },
}


class ImguiBackend:
    def __init__(self, clipboard: Clipboard) -> None:
        self._context = imgui.create_context()
        self._io = io = imgui.get_io()
        self._last_frame_time = time.perf_counter()
        self._layout: object = None
        io.set_ini_filename("")
        io.mouse_double_click_time = 0.45
        # A blinking cursor would require redraws while the window is idle.
        io.config_input_text_cursor_blink = False
        # The window reports the Command key as Ctrl already.
        io.config_mac_osx_behaviors = False
        platform = imgui.get_platform_io()
        platform.platform_get_clipboard_text_fn = lambda _: clipboard.read_clipboard().decode(
            errors="replace"
        )
        platform.platform_set_clipboard_text_fn = lambda _, text: clipboard.write_clipboard(text)
        imgui.backends.opengl3_init("#version 330 core")

    @property
    def has_pending_input(self) -> bool:
        """Whether events are still queued: imgui spreads a burst over several frames."""
        return self._context.input_events_queue.size() > 0

    def feed_event(self, event: Event) -> None:
        io = self._io
        match event:
            case MouseMoveEvent(point):
                io.add_mouse_pos_event(*(point or (-imgui.FLT_MAX, -imgui.FLT_MAX)))
            case MouseButtonEvent(name, is_down):
                io.add_mouse_button_event(_BUTTONS[name], is_down)
            case WheelEvent(notch_count):
                io.add_mouse_wheel_event(0, notch_count)
            case TextEvent(character):
                io.add_input_characters_utf8(character)
            case KeyEvent(name, True, shift, control) if name in _KEYS and (
                control or len(name) > 1 or not io.want_text_input
            ):
                # Send a release with every press or repeat, or a slow frame triggers auto-repeat.
                modifiers = [imgui.Key.mod_ctrl] * control + [imgui.Key.mod_shift] * shift
                for is_down in (True, False):
                    for key in (*modifiers, _KEYS[name])[:: 1 if is_down else -1]:
                        io.add_key_event(key, is_down)

    def begin_frame(self, size: tuple[int, int]) -> None:
        now = time.perf_counter()
        self._io.display_size = imgui.ImVec2(*size)
        self._io.delta_time, self._last_frame_time = max(1e-4, now - self._last_frame_time), now
        imgui.backends.opengl3_new_frame()
        imgui.new_frame()

    def render_frame(self) -> None:
        imgui.render()
        imgui.backends.opengl3_render_draw_data(imgui.get_draw_data())

    def poll_layout_change(self) -> bool:
        """Return whether to redraw: auto-sized windows take frames to settle. Call once a frame."""
        # The cursor's extent changes with the contents; `content_size` follows a frame later.
        layout = [
            (w.id_, w.hidden, *w.pos, *w.size, *w.content_size, *w.dc.cursor_max_pos)
            for w in self._context.windows
            if w.active
        ]
        has_changed, self._layout = layout != self._layout, layout
        return has_changed or 0 < self._context.dim_bg_ratio < 1 or self.has_pending_input

    def close(self) -> None:
        imgui.backends.opengl3_shutdown()
        imgui.destroy_context(self._context)


class TextureCache:
    """Textures for the widgets, which are released after a frame that does not use them."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._textures: dict[Hashable, moderngl.Texture] = {}
        self._used_keys: set[Hashable] = set()

    def get_texture(
        self, key: Hashable, render_rgba: Callable[[], NDArray[np.uint8]]
    ) -> imgui.ImTextureRef:
        if key not in self._textures:
            pixels = np.ascontiguousarray(render_rgba())
            self._textures[key] = self._context.texture(pixels.shape[1::-1], 4, pixels)
        self._used_keys.add(key)
        return imgui.ImTextureRef(self._textures[key].glo)

    def release_unused(self) -> None:
        for key in self._textures.keys() - self._used_keys:
            self._textures.pop(key).release()
        self._used_keys.clear()
