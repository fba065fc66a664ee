"""The rows of the panel's list of patterns. Their text wraps, so their heights differ."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from imgui_bundle import imgui
from imgui_bundle.immapp import icons_fontawesome_6 as icons

from gpulife.imaging.palettes import Colour
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.pattern_browser import DirectoryNode, PatternBrowser, PatternItem, Row
from gpulife.viewer.ui import style
from gpulife.viewer.ui.backend import TextureCache
from gpulife.viewer.ui.widgets import (
    draw_text,
    draw_thumbnail,
    draw_tooltip,
    em_to_pixels,
    sanitize_text,
)

# These lengths are in em.
THUMBNAIL_SIZE = 3.2
_TEXT_INDENT = THUMBNAIL_SIZE + 0.6
_DIRECTORY_HEIGHT = 1.2
_BUTTON_ROW_HEIGHT = 1.3
_BOTTOM_MARGIN = 0.2
_SMALL_FONT_SCALE = 0.87


class _Paragraph(NamedTuple):
    text: str
    colour: Colour
    font_scale: float = _SMALL_FONT_SCALE


def activate_item(controller: ViewerController, item: PatternItem) -> None:
    """Open a file of Golly's collection, as Golly does; start to place any other pattern."""
    if item.is_from_golly and item.path:
        # Otherwise Save would default to the collection, which is usually read-only.
        controller.documents.open_file(item.path, updates_directory=False)
    else:
        controller.placement.load_pattern(item.loader, item.title)


def compute_row_height(row: Row, width: float) -> float:
    if isinstance(row, DirectoryNode):
        return em_to_pixels(_DIRECTORY_HEIGHT)
    text_width = width - em_to_pixels(_TEXT_INDENT)
    height = sum(_measure_height(paragraph, text_width) for paragraph in _list_paragraphs(row))
    height += em_to_pixels(_BUTTON_ROW_HEIGHT) if row.path and not row.summary.is_error else 0
    height = max(height, em_to_pixels(THUMBNAIL_SIZE)) + em_to_pixels(_BOTTOM_MARGIN)
    if row.shows_comments:
        height += _measure_height(_create_comment_paragraph(row), width)
    return height


def draw_directory(browser: PatternBrowser, node: DirectoryNode, height: float) -> None:
    (left, top), width = imgui.get_cursor_pos(), imgui.get_content_region_avail().x
    if imgui.selectable(f"##{id(node)}", False, 0, (0, height))[0]:
        browser.toggle_directory(node)
    if not node.depth:
        draw_tooltip(str(node.path))
    arrow = icons.ICON_FA_CARET_DOWN if browser.is_expanded(node) else icons.ICON_FA_CARET_RIGHT
    indent, count = em_to_pixels(0.2 + 0.8 * node.depth), str(node.file_count)
    for x, text, colour in (
        (indent, arrow, style.MUTED_TEXT),
        (indent + em_to_pixels(1), node.title, style.TEXT),
        (width - imgui.calc_text_size(count).x - em_to_pixels(0.3), count, style.MUTED_TEXT),
    ):
        imgui.set_cursor_pos((left + x, top + em_to_pixels(0.1)))
        draw_text(text, colour)


def draw_item(
    controller: ViewerController, item: PatternItem, height: float, textures: TextureCache
) -> None:
    (left, top), width = imgui.get_cursor_pos(), imgui.get_content_region_avail().x
    screen_position, comments = imgui.get_cursor_screen_pos(), None
    if item.shows_comments:
        comments = _create_comment_paragraph(item)
        height -= _measure_height(comments, width)
    _draw_selectable(controller, item, height)
    _draw_thumbnail(controller, item, screen_position, textures)
    indent, y = em_to_pixels(_TEXT_INDENT), top
    for paragraph in _list_paragraphs(item):
        y += _draw_paragraph(paragraph, (left + indent, y), width - indent)
    imgui.set_cursor_pos((left + indent, y + em_to_pixels(0.2)))
    _draw_file_buttons(controller, item)
    if comments:
        _draw_paragraph(comments, (left, top + height), width)


def _draw_selectable(controller: ViewerController, item: PatternItem, height: float) -> None:
    floating = controller.placement.floating_pattern
    is_selected = floating is not None and floating.name == item.title
    flags = imgui.SelectableFlags_.allow_double_click | imgui.SelectableFlags_.allow_overlap
    if imgui.selectable(f"##{id(item)}", is_selected, flags, (0, height))[0]:
        if not imgui.is_mouse_double_clicked(0):
            activate_item(controller, item)
        elif not item.is_from_golly:
            controller.placement.load_pattern(item.loader, item.title, replaces_cells=True)
    # Beyond the thumbnail, a tooltip would cover the description.
    if imgui.get_mouse_pos().x < imgui.get_item_rect_min().x + em_to_pixels(_TEXT_INDENT):
        draw_tooltip(
            "Click to open it as the universe."
            if item.is_from_golly
            else "Click to place it. Double-click to replace all cells with it."
        )


def _draw_thumbnail(
    controller: ViewerController, item: PatternItem, top_left: imgui.ImVec2, textures: TextureCache
) -> None:
    draw_list, size = imgui.get_window_draw_list(), em_to_pixels(THUMBNAIL_SIZE)
    theme, image = controller.settings.theme, item.summary.thumbnail
    bottom_right = top_left.x + size, top_left.y + size
    if image is None:
        colour = style.pack_colour(theme.palette.background)
        draw_list.add_rect_filled(top_left, bottom_right, colour)
    else:
        draw_thumbnail(textures, item, lambda: image, theme, top_left, size)


def _draw_file_buttons(controller: ViewerController, item: PatternItem) -> None:
    """Draw the buttons for what a click on the row does not do."""
    if not item.path or item.summary.is_error:
        return
    with _scale_font(_SMALL_FONT_SCALE):
        if item.is_from_golly and imgui.small_button(f"Place##Place {id(item)}"):
            controller.placement.load_pattern(item.loader, item.title)
        if not item.is_from_golly and imgui.small_button(f"Open##Open {id(item)}"):
            controller.documents.open_file(item.path)
        if item.summary.comments:
            imgui.same_line()
            caption = "Hide comments" if item.shows_comments else "Comments"
            if imgui.small_button(f"{caption}###Comments {id(item)}"):
                controller.pattern_browser.toggle_comments(item)


def _list_paragraphs(item: PatternItem) -> list[_Paragraph]:
    description_colour = style.WARNING if item.summary.is_error else style.MUTED_TEXT
    return [
        _Paragraph(item.title, style.TEXT, 1),
        _Paragraph(item.summary.description, description_colour),
        _Paragraph(item.subtitle, style.MUTED_TEXT),
    ]


def _create_comment_paragraph(item: PatternItem) -> _Paragraph:
    return _Paragraph(item.summary.comments, style.TEXT)


def _measure_height(paragraph: _Paragraph, width: float) -> float:
    with _scale_font(paragraph.font_scale):
        return imgui.calc_text_size(sanitize_text(paragraph.text), wrap_width=width).y


def _draw_paragraph(paragraph: _Paragraph, position: tuple[float, float], width: float) -> float:
    """Return the height of the wrapped text."""
    imgui.set_cursor_pos(position)
    with _scale_font(paragraph.font_scale):
        draw_text(paragraph.text, paragraph.colour, width)
    return imgui.get_item_rect_size().y


@contextmanager
def _scale_font(scale: float) -> Iterator[None]:
    imgui.push_font(None, style.FONT_PIXELS * scale)
    yield
    imgui.pop_font()
