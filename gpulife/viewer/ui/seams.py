"""Draws seams that shift, mirror or rotate, with the arrows of a fundamental polygon.

Every copy of the grid has a single arrow on its top edge, and a double one on its left edge (on a
sphere, its bottom edge). Edges are joined so that equal arrows coincide.
"""

from itertools import islice

from imgui_bundle import imgui

from gpulife.geometry import Box
from gpulife.imaging.themes import Theme
from gpulife.imaging.tiling import map_to_tiling
from gpulife.viewer.model.camera import Camera, Point
from gpulife.viewer.ui.style import pack_colour

MAX_SUBREGION_COUNT = 256
"""A narrow grid has more visible copies, and their seams would hide the cells."""
ARROW_SIZE = 6
"""In line widths."""


def draw_seams(camera: Camera, theme: Theme, origin: Point, line_width: int) -> None:
    """`origin` is the position of the canvas in the window."""
    x, y = camera.point_to_cell((0, 0))
    right, bottom = camera.point_to_cell(camera.canvas_size)
    visible_box = Box(x, y, right - x + 1, bottom - y + 1)
    subregions = list(islice(camera.tiling.split_box(visible_box), MAX_SUBREGION_COUNT + 1))
    for subregion in subregions if len(subregions) <= MAX_SUBREGION_COUNT else ():
        x, y, width, height = subregion.source
        right, bottom = x + width, y + height
        # (axis, start, end, arrow count)
        edges = [(0, (x, y), (right, y), 1)] if y == 0 else []
        if camera.join.is_sphere and bottom == camera.y.size:
            edges.append((0, (x, bottom), (right, bottom), 2))
        elif not camera.join.is_sphere and x == 0:
            edges.append((1, (x, y), (x, bottom), 2))
        for axis, first, last, arrow_count in edges:
            cells = (map_to_tiling(subregion, Box(*corner, 0, 0)) for corner in (first, last))
            points = (camera.cell_to_point(cell[:2]) for cell in cells)
            start, end = (complex(*origin) + complex(*point) for point in points)
            _draw_line([start, end], pack_colour(theme.accent, 0.4), line_width)
            # The middle of an edge shows its shift, but that of a long edge is seldom visible.
            size = camera.bounds[axis + 2]
            fraction = (size / 2 - first[axis]) / (last[axis] - first[axis])
            if size * camera.scale > max(camera.canvas_size):
                fraction = 0.5
            if 0 <= fraction < 1 and abs(end - start) > 6 * ARROW_SIZE * line_width:
                step = (end - start) / abs(end - start) * ARROW_SIZE * line_width
                for index in range(arrow_count):
                    tip = start + fraction * (end - start) + (index + 1 - arrow_count / 2) * step
                    arrow = [tip - step * (1 + 1j), tip, tip - step * (1 - 1j)]
                    _draw_line(arrow, pack_colour(theme.accent), 2 * line_width)


def _draw_line(points: list[complex], colour: int, width: int) -> None:
    pixels: list[imgui.ImVec2Like] = [(point.real + 0.5, point.imag + 0.5) for point in points]
    imgui.get_background_draw_list().add_polyline(pixels, colour, width, 0)
