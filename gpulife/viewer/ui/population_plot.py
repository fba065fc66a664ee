"""The panel's graph of population against generation."""

import numpy as np
from imgui_bundle import imgui

from gpulife.viewer.model.formatting import format_count
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import compute_column_width, em_to_pixels

_MAX_LABEL_DIGITS = 10


def draw_population_plot(samples: tuple[tuple[int, int], ...]) -> None:
    """Both axes span the range of the (generation, population) `samples`, labelled at the ends."""
    left, top = imgui.get_cursor_screen_pos()
    width, height, inset = compute_column_width(1), em_to_pixels(4.2), em_to_pixels(0.35)
    imgui.dummy((width, height))
    draw_list, right, bottom = imgui.get_window_draw_list(), left + width, top + height
    draw_list.add_rect_filled((left, top), (right, bottom), style.pack_colour(style.SURFACE), inset)
    left, top, right, bottom = left + inset, top + inset, right - inset, bottom - inset

    first, last = samples[0][0], samples[-1][0]
    counts = [count for _, count in samples]
    min_count, max_count = min(counts), max(counts)
    imgui.push_font(None, style.FONT_PIXELS * 0.8)
    line_height = imgui.get_font_size()
    bottom -= line_height

    def draw_number(number: int, x: float, y: float, pivot_x: float) -> None:
        text = format_count(number, _MAX_LABEL_DIGITS)
        position = x - pivot_x * imgui.calc_text_size(text).x, y
        draw_list.add_text(position, style.pack_colour(style.MUTED_TEXT), text)

    left += imgui.calc_text_size(format_count(max_count, _MAX_LABEL_DIGITS)).x + inset
    if min_count == max_count:
        draw_number(max_count, left - inset, (top + bottom - line_height) / 2, 1)
    else:
        draw_number(max_count, left - inset, top, 1)
        draw_number(min_count, left - inset, bottom - line_height, 1)
    draw_number(first, left, bottom + inset / 2, 0)
    if last != first:
        draw_number(last, right, bottom + inset / 2, 1)
    imgui.pop_font()
    for axis_end in (left, top), (right, bottom):
        draw_list.add_line((left, bottom), axis_end, style.pack_colour(style.HOVERED))

    # Subtracted as integers, because a float may not resolve the differences.
    points = np.array([(x - first, y - min_count) for x, y in samples], float)
    extent = points.max(axis=0)
    fractions = np.divide(points, extent, np.full_like(points, 0.5), where=extent > 0)
    origin = left, bottom - line_height / 2
    points = origin + fractions * (right - left, top - bottom + line_height)
    thickness = em_to_pixels(1) / 10
    draw_list.add_polyline(points.tolist(), style.pack_colour(style.ACCENT), thickness, 0)
