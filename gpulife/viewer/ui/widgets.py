"""The basic widgets and layout helpers."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from imgui_bundle import imgui

from gpulife.imaging.palettes import Colour
from gpulife.imaging.themes import Theme
from gpulife.imaging.views import View
from gpulife.viewer.model.camera import Point, Rectangle
from gpulife.viewer.model.commands import COMMANDS
from gpulife.viewer.model.commands.base import Command
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.ui import style
from gpulife.viewer.ui.backend import TextureCache

_Flags = imgui.WindowFlags_
UNDECORATED_FLAGS = (
    _Flags.no_title_bar
    | _Flags.no_resize
    | _Flags.no_move
    | _Flags.no_saved_settings
    | _Flags.no_focus_on_appearing
    | _Flags.no_nav
)
_NO_SCROLL_FLAGS = _Flags.no_scrollbar | _Flags.no_scroll_with_mouse


def em_to_pixels(count: float) -> int:
    """Return `count` times the font size in pixels, which includes the content scale."""
    return round(count * imgui.get_font_size())


@contextmanager
def open_docked_window(name: str, area: Rectangle, flags: int = 0) -> Iterator[None]:
    """Open a window over `area`. Its background is the frame's clear colour, which is faster."""
    imgui.set_next_window_pos(area[:2])
    imgui.set_next_window_size((area[2] - area[0], area[3] - area[1]))
    imgui.begin(name, flags=UNDECORATED_FLAGS | _Flags.no_background | _NO_SCROLL_FLAGS | flags)
    yield
    imgui.end()


@contextmanager
def open_floating_window(
    name: str, position: Point, pivot: Point, overlay_areas: list[Rectangle] | None
) -> Iterator[None]:
    """Open a window and append its area to `overlay_areas`. If that is None, it takes no input."""
    imgui.set_next_window_pos(position, pivot=pivot)
    flags = _Flags.no_inputs if overlay_areas is None else 0
    imgui.begin(
        name, flags=UNDECORATED_FLAGS | _NO_SCROLL_FLAGS | _Flags.always_auto_resize | flags
    )
    yield
    if overlay_areas is not None:
        (x, y), (width, height) = imgui.get_window_pos(), imgui.get_window_size()
        overlay_areas.append((int(x), int(y), int(x + width), int(y + height)))
    imgui.end()


def sanitize_text(text: str) -> str:
    """Replace NUL, which ends a C string, and the surrogates of a file name that is not UTF-8."""
    return text.replace("\0", "?").encode(errors="replace").decode()


def elide_text(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 3]}…{text[-2 * max_length // 3 :]}"


def draw_text(text: str, colour: Colour = style.TEXT, wrap_width: float | None = None) -> None:
    """`wrap_width` is in pixels; 0 wraps at the window's edge, and None does not wrap."""
    imgui.push_style_color(imgui.Col_.text, style.to_vec4(colour))
    imgui.push_text_wrap_pos(
        -1 if wrap_width is None else wrap_width and imgui.get_cursor_pos_x() + wrap_width
    )
    imgui.text_unformatted(sanitize_text(text))
    imgui.pop_text_wrap_pos()
    imgui.pop_style_color()


def draw_label(text: str, colour: Colour = style.MUTED_TEXT) -> None:
    """Draw `text` at the start of a row of controls."""
    imgui.align_text_to_frame_padding()
    draw_text(text, colour)
    imgui.same_line()


def draw_tooltip(text: str) -> None:
    is_hovered = imgui.is_item_hovered(imgui.HoveredFlags_.allow_when_disabled)
    if is_hovered and not imgui.is_item_active() and imgui.begin_tooltip():
        draw_text(text, wrap_width=em_to_pixels(22))
        imgui.end_tooltip()


def draw_button(
    caption: str, width: float = 0, is_selected: bool = False, is_enabled: bool = True
) -> bool:
    if is_selected:
        imgui.push_style_color(imgui.Col_.button, style.to_vec4(style.SELECTED))
        imgui.push_style_color(imgui.Col_.button_hovered, style.to_vec4(style.SELECTED, 0.8))
    imgui.begin_disabled(not is_enabled)
    is_clicked = imgui.button(caption, (width, 0))
    imgui.end_disabled()
    imgui.pop_style_color(2 * is_selected)
    return is_clicked


def is_command_enabled(controller: ViewerController, command: Command) -> bool:
    return not command.is_enabled or command.is_enabled(controller)


def is_command_checked(controller: ViewerController, command: Command) -> bool:
    return bool(command.is_checked and command.is_checked(controller))


def draw_command_button(
    controller: ViewerController,
    name: str,
    caption: str = "",
    width: float = 0,
    is_selected: bool = False,
) -> None:
    """Draw a button that executes the command `name`, with its shortcut in the tooltip."""
    command = COMMANDS[name]
    is_selected |= is_command_checked(controller, command)
    is_enabled = is_command_enabled(controller, command)
    if draw_button(f"{caption or name}###{name}", width, is_selected, is_enabled):
        command.execute(controller)
    draw_tooltip(f"{name}  ({command.keys[0]})" if command.keys else name)


def draw_slider(name: str, value: int, min_value: int, max_value: int, caption: str) -> int:
    """Return the new value. A filled bar replaces imgui's handle, which would hide `caption`."""
    (left, top), width = imgui.get_cursor_screen_pos(), compute_column_width(1)
    bottom, rounding = top + imgui.get_frame_height(), imgui.get_style().frame_rounding
    min_width = imgui.get_style().grab_min_size
    filled_width = min_width + (width - min_width) * (value - min_value) / (max_value - min_value)
    for colour, right in (style.CONTROL, left + width), (style.SELECTED, left + filled_width):
        imgui.get_window_draw_list().add_rect_filled(
            (left, top), (right, bottom), style.pack_colour(colour), rounding
        )
    alphas = {"frame_bg": 0, "frame_bg_hovered": 0.08, "frame_bg_active": 0.08}
    for element, alpha in alphas.items():
        imgui.push_style_color(imgui.Col_[element], style.to_vec4(style.TEXT, alpha))
    imgui.set_next_item_width(width)
    text_format, flags = caption.replace("%", "%%"), imgui.SliderFlags_.no_input
    _, value = imgui.slider_int(f"##{name}", value, min_value, max_value, text_format, flags)
    imgui.pop_style_color(len(alphas))
    return value


def draw_thumbnail(
    textures: TextureCache,
    key: Hashable,
    render_view: Callable[[], View],
    theme: Theme,
    top_left: imgui.ImVec2,
    size: int,
) -> None:
    """Draw a view of densities, which is rendered only when `key` first becomes visible."""
    texture = textures.get_texture(
        (key, theme, size), lambda: theme.compute_colour_table(True, 2)[0, render_view()]
    )
    bottom_right = top_left.x + size, top_left.y + size
    imgui.get_window_draw_list().add_image(texture, top_left, bottom_right)


def compute_column_width(count: int) -> float:
    """Return the width at which `count` widgets fill a row."""
    total_spacing = (count - 1) * imgui.get_style().item_spacing.x
    return (imgui.get_content_region_avail().x - total_spacing) // count
