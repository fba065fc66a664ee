"""The overview of the grid or the pattern, with an outline of the view, which a click moves."""

from fractions import Fraction
from itertools import islice

import numpy as np
from imgui_bundle import imgui
from numpy.typing import NDArray

from gpulife.geometry import Box
from gpulife.imaging.themes import Theme
from gpulife.raster import ViewImage
from gpulife.viewer.model.camera import Camera, Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.simulation.frame_state import FrameState
from gpulife.viewer.ui.backend import TextureCache
from gpulife.viewer.ui.style import pack_colour
from gpulife.viewer.ui.widgets import em_to_pixels, open_floating_window

MAX_SPARSE_FRACTION = 0.01
"""Up to this fraction of non-empty blocks are drawn enlarged and at full intensity."""
MAX_OUTLINE_COUNT = 16
MIN_OUTLINE_PIXELS = 14
"""Leaves room inside the outline for a pattern."""


def draw_minimap(
    controller: ViewerController,
    frame: FrameState,
    canvas: Rectangle,
    textures: TextureCache,
    overlay_areas: list[Rectangle],
) -> None:
    camera, theme = controller.navigator.camera, controller.settings.theme
    box = _get_overview_box(frame)
    if _is_pattern_visible(frame, camera):
        return
    max_side = min(em_to_pixels(10), (canvas[3] - canvas[1]) // 3)
    width, height = (max(em_to_pixels(1), max_side * side // max(box[2:])) for side in box[2:])
    imgui.push_style_var(imgui.StyleVar_.window_padding, (em_to_pixels(0.27), em_to_pixels(0.27)))
    position = canvas[2] - em_to_pixels(0.7), canvas[1] + em_to_pixels(0.7)
    with open_floating_window("minimap", position, (1, 0), overlay_areas):
        left, top = imgui.get_cursor_screen_pos()
        imgui.invisible_button("Minimap", (width, height))
        if imgui.is_item_active():
            x, y = imgui.get_mouse_pos()
            cell_x = box.x + _fraction_to_offset((x - left) / width, box.width)
            cell_y = box.y + _fraction_to_offset((y - top) / height, box.height)
            controller.navigator.go_to_cell((cell_x, cell_y))
        is_sparse = _is_sparse(frame.summary.overview.image)
        key = frame.summary.overview, theme, width, height
        texture = textures.get_texture(key, lambda: _render_image(frame, theme, width, height))
        draw_list, line_width = imgui.get_window_draw_list(), max(1, em_to_pixels(1) // 12)
        area = (left, top), (left + width, top + height)
        draw_list.add_rect_filled(*area, pack_colour(theme.palette.background))
        if not is_sparse:
            draw_list.add_image(texture, *area)
        for x0, y0, x1, y1 in _project_view(camera, box, width, height):
            corners = (left + x0, top + y0), (left + x1, top + y1)
            for colour, weight in ((theme.palette.background, 3), (theme.accent, 1)):
                draw_list.add_rect(*corners, pack_colour(colour), thickness=weight * line_width)
        # Drawn last, so that the outline hides no small pattern.
        if is_sparse:
            draw_list.add_image(texture, *area)
    imgui.pop_style_var()


def _list_visible_boxes(camera: Camera) -> list[Box]:
    """Return the visible cells in the coordinates of the grid. A box may cross a torus's seam."""
    box, tiling = camera.compute_visible_box(), camera.tiling
    if not tiling.is_joined:
        return [box]
    boxes = [subregion.source for subregion in islice(tiling.split_box(box), MAX_OUTLINE_COUNT)]
    # Around a corner of a cross-surface or a sphere, a box of the grid's size repeats some cells.
    is_whole = box.width >= tiling.bounds.width and box.height >= tiling.bounds.height
    repeats_cells = tiling.join.alters_top_edge and tiling.join.alters_left_edge
    return [tiling.bounds] if tiling.bounds in boxes or (is_whole and not repeats_cells) else boxes


def _project_view(camera: Camera, box: Box, width: int, height: int) -> list[Rectangle]:
    """Return the outlines of the view, in a minimap of `box` that is `width` x `height` pixels."""
    return [
        (x0, y0, x1, y1)
        for part in _list_visible_boxes(camera)
        for x0, x1 in _project_range(part.x - box.x, part.width, box.width, width, camera.x.wraps)
        for y0, y1 in _project_range(
            part.y - box.y, part.height, box.height, height, camera.y.wraps
        )
    ]


def _is_pattern_visible(frame: FrameState, camera: Camera) -> bool:
    """Return whether the minimap has nothing to show beyond the view."""
    return any(_contains_pattern(frame, box) for box in _list_visible_boxes(camera))


def _contains_pattern(frame: FrameState, visible_box: Box) -> bool:
    grid, overview, extent = frame.grid, frame.summary.overview, frame.summary.extent
    if grid is None:
        # A whole period shows every cell, wherever it starts.
        return extent is None or all(
            visible_box[axis + 2] == period
            or 0 <= extent[axis] - visible_box[axis] <= visible_box[axis + 2] - extent[axis + 2]
            for axis, period in enumerate(frame.tiling.periods)
        )
    if visible_box[2:] == (grid.width, grid.height):
        return True
    shift = overview.viewport.shift
    for axis, size in enumerate((grid.width, grid.height)):
        starts = np.flatnonzero(overview.image.any(axis=axis)) << shift
        offsets = (starts - visible_box[axis]) % size
        is_visible = (offsets < visible_box[axis + 2]) | (offsets > size - (1 << shift))
        # An empty grid has no pattern to hide, and the minimap is a way to navigate it.
        if not (is_visible.size and is_visible.all()):
            return False
    return True


def _is_sparse(image: ViewImage) -> bool:
    return int(np.count_nonzero(image)) <= MAX_SPARSE_FRACTION * image.size


def _get_overview_box(frame: FrameState) -> Box:
    *blocks, shift = frame.summary.overview.viewport
    x, y, width, height = (count << shift for count in blocks)
    return Box(x, y, frame.tiling.width or width, frame.tiling.height or height)


def _fraction_to_offset(fraction: float, size: int) -> int:
    return max(0, min(size - 1, int(Fraction(fraction) * size)))


def _project_range(
    start: int, length: int, size: int, pixel_count: int, wraps: bool
) -> list[tuple[int, int]]:
    """Return the pixel spans of `length` cells from `start`: two, if they cross the seam.

    Unless `wraps`, a range beyond [0, `size`] is clamped, so that it marks the nearest edge.
    """
    end = start + length
    if not wraps:
        segments = [(max(0, min(start, size)), max(0, min(end, size)))]
    elif length == size:
        segments = [(0, size)]
    else:
        segments = [(start, size), (0, end - size)] if end > size else [(start, end)]
    spans = [(first * pixel_count // size, stop * pixel_count // size) for first, stop in segments]
    paddings = [max(0, MIN_OUTLINE_PIXELS - (stop - first) + 1) // 2 for first, stop in spans]
    return [(first - pad, stop + pad) for (first, stop), pad in zip(spans, paddings, strict=True)]


def _render_image(frame: FrameState, theme: Theme, width: int, height: int) -> NDArray[np.uint8]:
    """Return RGBA pixels. Those of a sparse overview are transparent where it is empty."""
    overview, shading = frame.summary.overview, frame.summary.shading
    (left, top, column_count, row_count, shift), image = overview.viewport, overview.image
    rows, columns = (
        np.arange(height) * row_count // height,
        np.arange(width) * column_count // width,
    )
    # Max pooling, so that no non-empty block disappears.
    pooled = np.maximum.reduceat(np.maximum.reduceat(image, rows, 0), columns, 1)
    if _is_sparse(image):
        mask = np.pad(pooled > 0, 1)
        mask = mask[:-2] | mask[1:-1] | mask[2:]
        mask = mask[:, :-2] | mask[:, 1:-1] | mask[:, 2:]
        return np.array([(0, 0, 0, 0), (*theme.palette.live, 255)], np.uint8).take(mask, 0)
    if not shift:
        table = theme.compute_colour_table(False, frame.rule.state_count, frame.rule.has_marks)
        return table.take(0, 0).take(pooled, 0)
    # The same colours as in shaders/cells.frag.glsl.
    blocks = np.ix_((rows + top % 2) // 2, (columns + left % 2) // 2)
    tone_offsets, glow = np.moveaxis(shading.encode_texels()[blocks] / np.float32(255), 2, 0)
    tones = np.clip(np.sqrt(shading.densities[blocks]) + tone_offsets - 0.5, 0, 1)
    inactive, active = theme.tone_table.take((1.5 + 254 * tones).astype(np.uint8) * (pooled > 0), 1)
    pixels: NDArray[np.floating] = inactive * (1 - glow[..., None]) + active * glow[..., None]
    return pixels.round().astype(np.uint8)
