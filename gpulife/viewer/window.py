"""The GLFW window, its OpenGL context, and the conversion of its input to events."""

import os
import sys
from collections import deque
from pathlib import Path
from typing import Any

# Imported first, so that pyGLFW uses imgui-bundle's GLFW library and loads no second copy.
import imgui_bundle  # noqa: F401

# isort: split
import glfw
import moderngl

from gpulife.errors import DisplayError
from gpulife.viewer.model.events import (
    CloseEvent,
    Event,
    FileDropEvent,
    KeyEvent,
    MouseButtonEvent,
    MouseMoveEvent,
    TextEvent,
    WheelEvent,
)

INITIAL_SIZE, MIN_SIZE = (1280, 720), (640, 420)
"""In logical pixels."""

_BUTTONS = {
    glfw.MOUSE_BUTTON_LEFT: "left",
    glfw.MOUSE_BUTTON_RIGHT: "right",
    glfw.MOUSE_BUTTON_MIDDLE: "middle",
}
_KEYS = {
    glfw.KEY_ESCAPE: "Esc",
    glfw.KEY_KP_ENTER: "Enter",
    **{
        getattr(glfw, f"KEY_{name.upper()}"): name
        for name in (
            *("Space", "Enter", "Tab", "Backspace", "Delete", "Home", "End"),
            *("Left", "Right", "Up", "Down"),
            *(f"F{number}" for number in range(1, 13)),
        )
    },
}
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")


class Window:
    def __init__(self, logical_size: tuple[int, int] | None = None) -> None:
        """`logical_size` is clamped to the primary monitor."""
        self.events: deque[Event] = deque()
        self.is_damaged = True
        """Whether the window system has requested a redraw."""
        self._errors: deque[str] = deque(maxlen=1)
        self.size: tuple[int, int] = INITIAL_SIZE
        self.logical_size = INITIAL_SIZE
        """The last size outside full screen, in logical pixels."""
        self._windowed_area: tuple[int, int, int, int] | None = None
        """In full screen, the (x, y, width, height) to restore."""
        self._min_size = 0, 0
        self._title = "gpulife"
        glfw.set_error_callback(self._record_error)
        try:
            self._handle = self._create_window(logical_size or INITIAL_SIZE)
            self.context = moderngl.create_context(require=330)
        except Exception as error:
            glfw.terminate()
            raise DisplayError(f"cannot open a window: {error}") from None
        renderer = self.context.info["GL_RENDERER"].lower()
        self.is_software = any(name in renderer for name in _SOFTWARE_RENDERERS)
        self._update_size()
        self._install_callbacks()

    def _record_error(self, _code: int, text: Any) -> None:
        self._errors.append(text.decode(errors="replace"))

    def _create_window(self, logical_size: tuple[int, int]) -> Any:
        if not glfw.init():
            is_headless = sys.platform == "linux" and not any(
                map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))
            )
            raise DisplayError("DISPLAY is not set" if is_headless else "".join(self._errors))
        for hint, value in {
            glfw.CONTEXT_VERSION_MAJOR: 3,
            glfw.CONTEXT_VERSION_MINOR: 3,
            glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE,
            glfw.OPENGL_FORWARD_COMPAT: True,
            glfw.DEPTH_BITS: 0,
            glfw.STENCIL_BITS: 0,
            glfw.SCALE_TO_MONITOR: True,
            glfw.AUTO_ICONIFY: False,
            glfw.VISIBLE: False,
        }.items():
            glfw.window_hint(hint, value)
        width, height = map(max, _clamp_to_screen(logical_size), MIN_SIZE)
        handle = glfw.create_window(width, height, self._title, None, None)
        if not handle:
            raise DisplayError(f"OpenGL 3.3 is required ({''.join(self._errors)})")
        # On X11 and Windows, the size has now been multiplied by the content scale.
        glfw.set_window_size(handle, *_clamp_to_screen(glfw.get_window_size(handle)))
        glfw.show_window(handle)
        glfw.make_context_current(handle)
        glfw.swap_interval(1)
        return handle

    def _install_callbacks(self) -> None:
        handle, post_event = self._handle, self.events.append

        def on_damage(*_: object) -> None:
            self.is_damaged = True

        def on_move(_: Any, x: float, y: float) -> None:
            # On macOS and Wayland, cursor coordinates are not framebuffer pixels.
            ratio = self.size[0] / max(1, glfw.get_window_size(handle)[0])
            post_event(MouseMoveEvent((x * ratio, y * ratio)))

        def on_enter(_: Any, has_entered: int) -> None:
            if not has_entered:
                post_event(MouseMoveEvent(None))

        def on_button(_: Any, button: int, action: int, modifiers: int) -> None:
            if button in _BUTTONS:
                is_down = action == glfw.PRESS
                post_event(
                    MouseButtonEvent(_BUTTONS[button], is_down, *_decode_modifiers(modifiers))
                )

        def on_key(_: Any, key: int, scancode: int, action: int, modifiers: int) -> None:
            name = _get_key_name(key, scancode, has_control=_decode_modifiers(modifiers)[1])
            if name and not modifiers & glfw.MOD_ALT:
                is_down, is_repeat = action != glfw.RELEASE, action == glfw.REPEAT
                post_event(KeyEvent(name, is_down, *_decode_modifiers(modifiers), is_repeat))
            elif name and action == glfw.RELEASE:
                post_event(KeyEvent(name, False))

        glfw.set_cursor_pos_callback(handle, on_move)
        glfw.set_cursor_enter_callback(handle, on_enter)
        glfw.set_mouse_button_callback(handle, on_button)
        glfw.set_key_callback(handle, on_key)
        glfw.set_scroll_callback(handle, lambda _, _dx, dy: post_event(WheelEvent(dy)))
        glfw.set_char_callback(handle, lambda _, code: post_event(TextEvent(chr(code))))
        glfw.set_drop_callback(handle, self.on_file_drop)  # type: ignore[arg-type]
        glfw.set_window_close_callback(handle, lambda _: post_event(CloseEvent()))
        glfw.set_window_refresh_callback(handle, on_damage)
        glfw.set_framebuffer_size_callback(handle, on_damage)
        glfw.set_window_content_scale_callback(handle, on_damage)
        # The cursor may be in the window already, and not move before its first click.
        if glfw.get_window_attrib(handle, glfw.HOVERED):
            on_move(handle, *glfw.get_cursor_pos(handle))

    def on_file_drop(self, _handle: Any, paths: list[str]) -> None:
        """Post an event for the first of `paths` only, because a window holds one universe."""
        self.events.extend(FileDropEvent(Path(path)) for path in paths[:1])

    def _update_size(self) -> None:
        # A minimised window may have a size of zero.
        if all(size := glfw.get_framebuffer_size(self._handle)):
            self.size = size
        self.content_scale: float = glfw.get_window_content_scale(self._handle)[0]
        """Framebuffer pixels per logical pixel."""
        if not self._windowed_area:
            width, height = (round(side / self.content_scale) for side in self.size)
            self.logical_size = width, height
        unit_scale = self.content_scale * max(1, glfw.get_window_size(self._handle)[0])
        unit_scale /= self.size[0]
        min_size = round(MIN_SIZE[0] * unit_scale), round(MIN_SIZE[1] * unit_scale)
        if min_size != self._min_size:
            self._min_size = min_size
            glfw.set_window_size_limits(self._handle, *min_size, glfw.DONT_CARE, glfw.DONT_CARE)

    def set_full_screen(self, is_full_screen: bool) -> None:
        """Fill the monitor under the window's centre, or restore the window."""
        handle, area = self._handle, self._windowed_area
        if area and not is_full_screen:
            self._windowed_area = None
            glfw.set_window_monitor(handle, None, *area, glfw.DONT_CARE)  # type: ignore[arg-type]
        elif is_full_screen and not area:
            x, y, width, height = area = (
                *glfw.get_window_pos(handle),
                *glfw.get_window_size(handle),
            )
            if monitor := _find_monitor(x + width // 2, y + height // 2):
                self._windowed_area, mode = area, glfw.get_video_mode(monitor)
                glfw.set_window_monitor(handle, monitor, 0, 0, *mode.size, mode.refresh_rate)

    def wait_for_events(self, timeout: float) -> None:
        """Collect events, blocking for up to `timeout` seconds until the first arrives."""
        try:
            if timeout > 0:
                glfw.wait_events_timeout(timeout)
            else:
                glfw.poll_events()
        except UnicodeDecodeError as error:
            # pyGLFW decodes the path of a dropped file as strict UTF-8.
            self.on_file_drop(self._handle, [os.fsdecode(error.object)])
        if self.is_damaged:
            self._update_size()

    def clear_damage(self) -> None:
        self.is_damaged = False

    @staticmethod
    def wake_event_loop() -> None:
        """Interrupt `wait_for_events`. Call on any thread."""
        # pyGLFW's wrapper would raise a callback's pending exception here, on the wrong thread.
        glfw.library.glfw["glfwPostEmptyEvent"]()  # type: ignore[attr-defined]

    def present_frame(self, title: str) -> None:
        if title != self._title:
            self._title = title
            glfw.set_window_title(self._handle, title.encode(errors="replace").decode())
        glfw.swap_buffers(self._handle)

    def read_clipboard(self) -> bytes:
        return glfw.get_clipboard_string(None) or b""  # type: ignore[arg-type, return-value]

    def write_clipboard(self, text: str) -> None:
        glfw.set_clipboard_string(None, text)  # type: ignore[arg-type]

    def hide(self) -> None:
        glfw.hide_window(self._handle)

    def close(self) -> None:
        self.context.release()
        glfw.terminate()


def _clamp_to_screen(size: tuple[int, int]) -> tuple[int, int]:
    monitor = glfw.get_primary_monitor()
    max_width, max_height = glfw.get_monitor_workarea(monitor)[2:] if monitor else INITIAL_SIZE
    return min(size[0], max_width), min(size[1], max_height)


def _find_monitor(x: int, y: int) -> Any:
    """Return the monitor that contains (`x`, `y`), or else the primary one, which may be null."""
    for monitor in glfw.get_monitors():
        left, top, width, height = glfw.get_monitor_workarea(monitor)
        if left <= x < left + width and top <= y < top + height:
            return monitor
    return glfw.get_primary_monitor()


def _decode_modifiers(modifiers: int) -> tuple[bool, bool]:
    """Return whether Shift and Ctrl are down. The macOS Command key counts as Ctrl."""
    return bool(modifiers & glfw.MOD_SHIFT), bool(modifiers & (glfw.MOD_CONTROL | glfw.MOD_SUPER))


def _get_key_name(key: int, scancode: int, has_control: bool) -> str | None:
    """`key` is a position on a US keyboard. Letters follow the active layout, if it is Latin."""
    if key in _KEYS:
        return _KEYS[key]
    if has_control and glfw.KEY_0 <= key <= glfw.KEY_9:
        return chr(key)
    label: str = glfw.get_key_name(key, scancode) or ""
    if label.isascii() and label:
        return label.upper() if label.isalpha() else None
    return chr(key) if glfw.KEY_A <= key <= glfw.KEY_Z else None
