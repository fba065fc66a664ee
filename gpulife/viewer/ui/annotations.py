"""Draws over the cells: the hovered cell, pending strokes, outlines and sparse markers."""

from itertools import islice

from imgui_bundle import imgui

from gpulife.geometry import Box
from gpulife.viewer.model.axis import HALF
from gpulife.viewer.model.camera import Cell, Point, Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.hexagons import project_outlines
from gpulife.viewer.simulation.frame_state import FrameState
from gpulife.viewer.ui.seams import draw_seams
from gpulife.viewer.ui.style import pack_colour
from gpulife.viewer.ui.widgets import em_to_pixels

MAX_BOX_COPIES = 64
"""A narrow torus can repeat across the canvas hundreds of times."""
MIN_CURSOR_SCALE = 6


def draw_annotations(controller: ViewerController, frame: FrameState, canvas: Rectangle) -> None:
    camera, theme, (left, top, *_) = controller.navigator.camera, controller.settings.theme, canvas
    draw_list, line_width = imgui.get_background_draw_list(), max(1, em_to_pixels(1) // 12)
    live_colour, dead_colour = (
        pack_colour(theme.palette.live),
        pack_colour(theme.palette.background),
    )
    draw_list.push_clip_rect(canvas[:2], canvas[2:])

    def draw_box(box: Box, fill_colour: int = 0, line_colour: int = 0, margin: int = 0) -> None:
        """Draw each copy of `box`, `margin` pixels larger. Colour 0 is transparent."""
        if not camera.is_hexagonal:
            for x0, y0, x1, y1 in camera.project_box(box)[:MAX_BOX_COPIES]:
                start = left + x0 - margin, top + y0 - margin
                end = left + x1 + margin, top + y1 + margin
                draw_list.add_rect_filled(start, end, fill_colour)
                draw_list.add_rect(start, end, line_colour, thickness=line_width)
            return
        for outline in project_outlines(camera, box, MAX_BOX_COPIES):
            points: list[imgui.ImVec2Like] = [(left + x, top + y) for x, y in outline]
            draw_list.add_concave_poly_filled(points, fill_colour)
            # The margin is drawn as a line along the edge.
            colour = line_colour or (fill_colour if margin else 0)
            draw_list.add_polyline(points, colour, line_width + margin, imgui.ImDrawFlags_.closed)

    def project_centre(cell: Cell) -> Point:
        x, y = camera.cell_to_point(cell, HALF)
        return left + x, top + y

    if camera.tiling.is_joined:
        draw_seams(camera, theme, (left, top), line_width)
    # The markers of a coarser view would be large squares.
    detail = frame.detail
    for marker in detail.sparse_markers if detail and detail.viewport.shift <= camera.shift else ():
        draw_box(marker, live_colour, margin=line_width)
    for stroke in controller.pointer.get_pending_strokes():
        colour = live_colour if stroke.is_live else dead_colour
        start, end = project_centre(stroke.start), project_centre(stroke.end)
        draw_list.add_line(start, end, colour, float(camera.scale))
        draw_box(Box(*stroke.start, 1, 1), colour)
        draw_box(Box(*stroke.end, 1, 1), colour)
    if box := controller.selection.box:
        draw_box(box, pack_colour(theme.accent, 0.13), pack_colour(theme.accent))
        if camera.tiling.is_joined:
            copies = camera.tiling.iter_copies(box, camera.compute_visible_box())
            for copy in islice(copies, MAX_BOX_COPIES):
                draw_box(copy, pack_colour(theme.accent, 0.13))
    cell = controller.pointer.cell
    if floating_box := controller.placement.get_box(cell):
        draw_box(floating_box, 0, pack_colour(theme.accent, 0.5), line_width)
    elif cell and camera.locate_cell(cell) and camera.scale >= MIN_CURSOR_SCALE * line_width:
        colour = pack_colour(theme.accent, 0.8)
        if camera.is_hexagonal:
            draw_box(Box(*cell, 1, 1), line_colour=colour)
        else:
            (x0, y0), (x1, y1) = camera.cell_to_point(cell), camera.cell_to_point(cell, 1)
            corners = (left + x0, top + y0), (left + x1 + 1, top + y1 + 1)
            draw_list.add_rect(*corners, colour, thickness=line_width)
    draw_list.pop_clip_rect()
