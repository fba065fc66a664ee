"""Renders a raster as a view, like `Engine.render_view`: one byte per block of cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import ArgumentError
from gpulife.geometry import WORD_BITS, Viewport, ceil_div, count_blocks
from gpulife.raster import CompressedRaster, Raster, unpack_raster, unpack_states

View = NDArray[np.uint8]

MAX_SIZE = 8192
_BYTE_SHIFT = 3
_DYING_DENSITY = 32


class Scale(NamedTuple):
    """A block of 2**shift cells per side is drawn with `zoom` pixels per side."""

    shift: int
    zoom: int

    @classmethod
    def fit_size(cls, width: int, height: int, size: int, max_zoom: int) -> "Scale":
        """Return the largest scale at which `width` × `height` fits in `size` pixels per side."""
        if size not in range(1, MAX_SIZE + 1):
            raise ArgumentError(f"size must be from 1 to {MAX_SIZE} pixels, got {size}")
        side = max(width, height, 1)
        return cls(((side - 1) // size).bit_length(), min(max_zoom, max(1, size // side)))

    def count_blocks(self, cell_count: int) -> int:
        return max(1, count_blocks(cell_count, self.shift))

    def create_viewport(self, width: int, height: int) -> Viewport:
        return Viewport(0, 0, self.count_blocks(width), self.count_blocks(height), self.shift)

    def enlarge_view(self, view: View) -> View:
        return view.repeat(self.zoom, axis=0).repeat(self.zoom, axis=1) if self.zoom > 1 else view


def render_raster_view(raster: Raster, scale: Scale) -> View:
    """Return cell states if `scale.shift` is 0, else block densities from 0 to 255."""
    if isinstance(raster, CompressedRaster):
        return raster.render_view(scale.create_viewport(raster.width, raster.height))
    if not scale.shift and raster.width and raster.height:
        return unpack_raster(raster)
    view = np.zeros((scale.count_blocks(raster.height), scale.count_blocks(raster.width)), np.uint8)
    for row, populations in zip(view, _count_block_populations(raster, scale), strict=True):
        row[:] = np.ceil(np.ldexp(255.0 * populations, -2 * scale.shift))
    return view


def render_thumbnail(pattern: Raster, size: int, has_marks: bool = False) -> View:
    """Return a `size` × `size` view of densities, with `pattern` centred."""
    scale = Scale.fit_size(pattern.width, pattern.height, size, max(1, size // 6))
    view = render_raster_view(pattern, scale)
    if not scale.shift:
        is_live = view & 1 == 1 if has_marks else view == 1
        view[view > 0] = _DYING_DENSITY
        view[is_live] = 255
    view = scale.enlarge_view(view)
    margins = size - np.array(view.shape)
    return np.pad(view, np.stack([margins // 2, margins - margins // 2], axis=1))


def _count_block_populations(raster: Raster, scale: Scale) -> NDArray[np.unsignedinteger]:
    dtype = np.min_scalar_type(min(4**scale.shift, 2**63))
    totals = np.zeros((scale.count_blocks(raster.height), scale.count_blocks(raster.width)), dtype)
    for x, y, cells in raster.iter_blocks():
        live = np.bitwise_or.reduce(cells, axis=0, keepdims=True)
        width = min(cells.shape[2] * WORD_BITS, raster.width - x)
        if scale.shift < _BYTE_SHIFT:
            counts, stride = unpack_states(live, width), 1 << scale.shift
        else:
            counts = np.bitwise_count(live[0].view(np.uint8))[:, : ceil_div(width, 8)]
            stride = 1 << scale.shift - _BYTE_SHIFT
        # x and y are multiples of 64, so `cells` can start inside a block only if it is larger.
        row_starts = np.arange(0, len(counts), min(WORD_BITS, 1 << scale.shift))
        offset = x % (1 << scale.shift) >> _BYTE_SHIFT
        column_starts = np.maximum(0, np.arange(-offset, counts.shape[1], stride))
        row_sums = np.add.reduceat(counts, row_starts, 0, dtype)
        sums = np.add.reduceat(row_sums, column_starts, 1, dtype)
        totals[y >> scale.shift :, x >> scale.shift :][: len(sums), : sums.shape[1]] += sums
    return totals
