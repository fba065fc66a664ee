"""Fonts, colours and spacing."""

from importlib import resources

from imgui_bundle import imgui

from gpulife.imaging.palettes import Colour
from gpulife.imaging.themes import normalize_colour

FONT_PIXELS = 15

PANEL = (21, 25, 37)
SURFACE = (30, 36, 52)
CONTROL = (39, 46, 66)
HOVERED = (54, 64, 91)
ACCENT = (58, 202, 186)
SELECTED = (27, 104, 108)
HIGHLIGHT = (23, 58, 68)
TEXT = (226, 232, 242)
MUTED_TEXT = (140, 151, 175)
WARNING = (255, 190, 80)
ERROR = (255, 134, 128)

_ELEMENTS_BY_COLOUR = {
    TEXT: "text input_text_cursor",
    MUTED_TEXT: "text_disabled",
    SURFACE: "window_bg popup_bg tab",
    CONTROL: "frame_bg button separator scrollbar_grab tab_selected header_hovered",
    HOVERED: "frame_bg_hovered frame_bg_active button_hovered tab_hovered border "
    "scrollbar_grab_hovered scrollbar_grab_active",
    SELECTED: "button_active text_selected_bg",
    HIGHLIGHT: "header header_active",
    ACCENT: "check_mark plot_lines plot_lines_hovered tab_selected_overline",
}
_TRANSPARENT_ELEMENTS = (
    "scrollbar_bg child_bg menu_bar_bg nav_cursor slider_grab slider_grab_active"
)


def to_vec4(colour: Colour, alpha: float = 1.0) -> imgui.ImVec4:
    return imgui.ImVec4(*normalize_colour(colour), alpha)


def pack_colour(colour: Colour, alpha: float = 1.0) -> int:
    return imgui.color_convert_float4_to_u32(to_vec4(colour, alpha))


def load_fonts() -> None:
    """Load the text and icon fonts that imgui-bundle installs."""
    directory, fonts = resources.files("imgui_bundle") / "assets" / "fonts", imgui.get_io().fonts
    fonts.add_font_from_file_ttf(str(directory / "Roboto" / "Roboto-Regular.ttf"), FONT_PIXELS)
    icon_config = imgui.ImFontConfig()
    icon_config.merge_mode = True
    fonts.add_font_from_file_ttf(
        str(directory / "Font_Awesome_6_Free-Solid-900.otf"), FONT_PIXELS - 1, icon_config
    )
    fonts.add_font_from_file_ttf(str(directory / "Inconsolata-Medium.ttf"), FONT_PIXELS)


def get_monospace_font() -> imgui.ImFont:
    return imgui.get_io().fonts.fonts[1]


def apply_style(content_scale: float) -> None:
    style = imgui.get_style()
    for colour, names in _ELEMENTS_BY_COLOUR.items():
        for name in names.split():
            style.set_color_(imgui.Col_[name], to_vec4(colour))
    for name in _TRANSPARENT_ELEMENTS.split():
        style.set_color_(imgui.Col_[name], to_vec4(PANEL, 0))
    style.set_color_(imgui.Col_.modal_window_dim_bg, to_vec4((0, 0, 0), 0.5))
    style.font_size_base, style.font_scale_dpi = FONT_PIXELS, content_scale

    def scale_size(x: float, y: float) -> imgui.ImVec2:
        return imgui.ImVec2(round(x * content_scale), round(y * content_scale))

    style.window_padding, style.frame_padding = scale_size(12, 8), scale_size(8, 6)
    style.item_spacing, style.item_inner_spacing = scale_size(6, 6), scale_size(6, 4)
    style.cell_padding, style.separator_text_padding = scale_size(14, 2), scale_size(0, 4)
    style.window_min_size = scale_size(1, 1)
    style.window_rounding = style.popup_rounding = 7 * content_scale
    style.frame_rounding = style.grab_rounding = style.tab_rounding = 4 * content_scale
    style.scrollbar_size, style.grab_min_size = 11 * content_scale, 12 * content_scale
    style.separator_text_border_size = 1
