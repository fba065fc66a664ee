"""The panel's list of patterns."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from imgui_bundle import imgui
from imgui_bundle.immapp import icons_fontawesome_6 as icons

from gpulife.library import get_user_directory
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.pattern_browser import DirectoryNode, PatternBrowser, PatternItem
from gpulife.viewer.ui import style
from gpulife.viewer.ui.backend import TextureCache
from gpulife.viewer.ui.library_rows import (
    THUMBNAIL_SIZE,
    activate_item,
    compute_row_height,
    draw_directory,
    draw_item,
)
from gpulife.viewer.ui.widgets import draw_button, draw_text, draw_tooltip, em_to_pixels


def draw_library_tab(controller: ViewerController, textures: TextureCache) -> None:
    browser = controller.pattern_browser
    if browser.take_focus_request():
        imgui.set_keyboard_focus_here()
    imgui.set_next_item_width(-em_to_pixels(2.5))
    flags = imgui.InputTextFlags_.auto_select_all
    hint = f"{icons.ICON_FA_MAGNIFYING_GLASS}  Search by name, category or author"
    has_changed, query = imgui.input_text_with_hint("##Search", hint, browser.query, flags)
    rows = browser.search_items(query)
    is_submitted = imgui.is_item_deactivated() and imgui.is_key_pressed(imgui.Key.enter)
    if is_submitted and rows and isinstance(rows[0], PatternItem):
        activate_item(controller, rows[0])
    imgui.same_line()
    if draw_button(f"{icons.ICON_FA_ARROWS_ROTATE}###Refresh", -1):
        browser.reload_items()
    draw_tooltip(f"Reload Golly's collection, and the user patterns in {get_user_directory()}")
    # A scroll bar that appears on demand would change the width, and thus the wrapped heights.
    imgui.begin_child("patterns", window_flags=imgui.WindowFlags_.always_vertical_scrollbar)
    if has_changed:
        imgui.set_scroll_y(0)
    if query and not rows:
        draw_text("No pattern matches.", style.MUTED_TEXT)
    _draw_visible_rows(controller, textures)
    imgui.end_child()


def _draw_visible_rows(controller: ViewerController, textures: TextureCache) -> None:
    browser, width = controller.pattern_browser, imgui.get_content_region_avail().x
    offsets = _compute_row_offsets(browser, browser.revision, width, em_to_pixels(1))
    top = imgui.get_scroll_y()
    start = max(0, bisect_right(offsets, top) - 1)
    rows = browser.rows[start : bisect_right(offsets, top + imgui.get_window_height())]
    browser.request_summary(rows, em_to_pixels(THUMBNAIL_SIZE))
    for index, row in enumerate(rows, start):
        imgui.set_cursor_pos((0, offsets[index]))
        height = offsets[index + 1] - offsets[index] - imgui.get_style().item_spacing.y
        if isinstance(row, DirectoryNode):
            draw_directory(browser, row, height)
        else:
            draw_item(controller, row, height, textures)
    imgui.set_cursor_pos((0, offsets[-1]))
    imgui.dummy((0, 0))


@lru_cache(maxsize=1)
def _compute_row_offsets(
    browser: PatternBrowser, _revision: int, width: float, _font_pixels: int
) -> list[float]:
    """Return the y of each row and the total height. ListClipper would need equal heights."""
    spacing = imgui.get_style().item_spacing.y
    heights = (compute_row_height(row, width) + spacing for row in browser.rows)
    return [*accumulate(heights, initial=0.0)]
