"""The tables in which shaders/cells.frag.glsl looks up each column and row of the canvas.

    entry = texel << TEXEL_SHIFT | filter position << WEIGHT_SHIFT | flags

The entry is negative if the image does not cover the pixel. The filter position is the point at
which densities are sampled, in sixteenths of the texel.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import Box, Viewport
from gpulife.viewer.model.axis import Axis, IntArray
from gpulife.viewer.model.camera import Camera

GRID_LINE, BOLD_LINE, SEAM, DUPLICATE, OUTSIDE = 1, 2, 4, 8, 16
WEIGHT_SHIFT, TEXEL_SHIFT = 5, 9
BOLD_LINE_INTERVAL = 10


class IndexMaps(NamedTuple):
    """One entry for each pixel on the axes of `Camera.covering_camera`."""

    x: IntArray
    y: IntArray

    @property
    def is_complete(self) -> bool:
        return bool(min(self.x.min(), self.y.min()) >= 0)

    def has_flags(self, flags: int) -> bool:
        return bool((self.x & flags).any() or (self.y & flags).any())


def compute_view_maps(camera: Camera, viewport: Viewport) -> IndexMaps:
    left, top, column_count, row_count, shift = viewport
    camera = camera.covering_camera
    x_map = _compute_view_map(camera.x, left, column_count, shift)
    return IndexMaps(x_map, _compute_view_map(camera.y, top, row_count, shift))


def compute_pattern_maps(camera: Camera, box: Box, shift: int) -> IndexMaps:
    """Return the maps of an image that starts at the corner of `box`."""
    camera = camera.covering_camera
    x_map, y_map = (
        axis.compute_pattern_texels(start, length, shift) << TEXEL_SHIFT | _compute_flags(axis)
        for axis, start, length in ((camera.x, box.x, box.width), (camera.y, box.y, box.height))
    )
    return IndexMaps(x_map, y_map)


def compute_blank_maps(camera: Camera) -> IndexMaps:
    """Return maps that show texel (0, 0) everywhere."""
    camera = camera.covering_camera
    return IndexMaps(_compute_flags(camera.x), _compute_flags(camera.y))


@lru_cache(maxsize=1)
def compute_lattice_table(camera: Camera) -> NDArray[np.int32]:
    """Return the geometry of a hexagonal lattice, indexed [axis, pixel of `IndexMaps`, field].

    The fields are the distance from the cell's centre, the flags of the cell's first pixel, those
    of its other pixels and, for a row, the index in `IndexMaps.x` of its first pixel.
    """
    x, y = camera.covering_camera.x, camera.covering_camera.y
    table = np.zeros((2, max(x.pixel_count, y.pixel_count), 4), np.int32)
    rows = y.compute_pixel_cells().astype(object)
    table[1, : len(rows), 3] = camera.compute_row_offset(rows) + (camera.x.origin - x.origin)
    for fields, axis in zip(table, (x, y), strict=True) if camera.shows_hexagons else ():
        cells = axis.compute_pixel_cells()
        fields[: len(cells), 0] = axis.compute_centre_distances()
        fields[: len(cells), 1] = _compute_cell_flags(axis, cells, cells - 1)
        fields[: len(cells), 2] = _compute_cell_flags(axis, cells, cells)
    return table


@lru_cache(maxsize=8)
def _compute_view_map(axis: Axis, first: int, count: int, shift: int) -> IntArray:
    texels, flags = axis.compute_view_texels(first, count, shift), _compute_flags(axis)
    if axis.size and not axis.wraps:
        texels[axis.compute_outside_mask()] = 0
    if shift:
        flags = flags | _compute_filter_positions(axis, shift, texels, count) << WEIGHT_SHIFT
    return texels << TEXEL_SHIFT | flags


def _compute_filter_positions(axis: Axis, shift: int, texels: IntArray, count: int) -> IntArray:
    """Return positions at which linear filtering weights two blocks by their share of a pixel."""
    block_pixels = float(axis.scale * 2**shift)
    if block_pixels.is_integer():
        return np.full_like(texels, 8)
    sixteenths = replace(axis, scale=axis.scale / 16).compute_pixel_cells()
    if axis.period:
        sixteenths = sixteenths.astype(object) % (16 * axis.period)
    fractions = (sixteenths >> shift & 15).astype(np.float64) + 0.5
    previous_share = np.maximum(0, 8 - fractions * block_pixels) * (texels > 0)
    next_share = np.maximum(0, 8 - (16 - fractions) * block_pixels) * (texels < count - 1)
    positions: IntArray = np.minimum(15, 8.5 + next_share - previous_share).astype(np.int64)
    return positions


@lru_cache(maxsize=4)
def _compute_flags(axis: Axis) -> IntArray:
    cells = axis.compute_pixel_cells(-1)
    return _compute_cell_flags(axis, cells[1:], cells[:-1])


def _compute_cell_flags(axis: Axis, cells: NDArray[Any], previous: NDArray[Any]) -> IntArray:
    """Return the flags of pixels that show `cells`, and follow pixels that show `previous`."""
    lines = cells != previous
    wrapped = cells % axis.period if axis.period else cells
    flags: IntArray = lines * (GRID_LINE + BOLD_LINE * (wrapped % BOLD_LINE_INTERVAL == 0))
    if not axis.size:
        return flags
    size = axis.drawn_size
    copies, previous_copies = cells // size, previous // size
    seams = copies != previous_copies
    if axis.wraps:
        # The seams of a covering torus are not all straight, so `ui.seams` draws them.
        seams &= size == axis.size and not axis.covering_size
        flags += seams * SEAM + axis.select_duplicates(cells) * DUPLICATE
    else:
        seams &= (copies == 0) | (previous_copies == 0)
        flags += seams * SEAM + ((copies != 0) & ~seams) * OUTSIDE
    return flags
