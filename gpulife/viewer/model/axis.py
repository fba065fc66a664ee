"""The exact mapping between pixels and cells along one axis of a `Camera`."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import MAX_PLANE_COORDINATE, count_blocks

IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

HALF = Fraction(1, 2)
SUBCELL_COUNT = 256
"""The edges of a hexagon are computed with this many positions across a cell."""
MIN_GRID_PIXELS = 4
"""A narrower grid, such as a tube from far away, is drawn this wide."""
_MAX_INT64_CELL = 2**60
"""Up to this, the difference between a pixel's cell and any cell of a universe fits an int64."""


def _select_outside(cells: NDArray[Any], start: int, length: int) -> BoolArray:
    return (cells < start) | (cells >= start + length)


@dataclass(frozen=True)
class Axis:
    size: int | None
    """The extent of the universe in cells, or None if it is infinite."""
    wraps: bool
    pixel_count: int
    scale: Fraction = Fraction(1)
    """Pixels per cell."""
    origin: int = 0
    """Pixels from the start of cell 0 to the start of the canvas."""
    covering_size: int | None = None
    """The extent of the covering torus, if a seam shifts, mirrors or rotates."""

    @property
    def bounds(self) -> tuple[int, int]:
        """(start, length) of the cells that may be live."""
        return (
            (0, self.size) if self.size else (-MAX_PLANE_COORDINATE, 2 * MAX_PLANE_COORDINATE + 1)
        )

    @property
    def period(self) -> int | None:
        return self.covering_size or (self.size if self.wraps else None)

    @property
    def drawn_size(self) -> int:
        """The length of `bounds`, enlarged to `MIN_GRID_PIXELS`."""
        return max(self.bounds[1], math.floor(MIN_GRID_PIXELS / self.scale) * (self.scale < 1))

    @property
    def centre(self) -> Fraction:
        return (self.origin + Fraction(self.pixel_count, 2)) / self.scale

    def pixel_to_position(self, pixel: float) -> Fraction:
        return (self.origin + math.floor(pixel) + HALF) / self.scale

    def pixel_to_cell(self, pixel: float) -> int:
        return math.floor(self.pixel_to_position(pixel))

    def cell_to_pixel(self, cell: int | Fraction) -> int:
        """Return the first pixel that shows `cell` or a later cell."""
        return math.ceil(cell * self.scale - HALF) - self.origin

    def compute_pixel_cells(self, first_pixel: int = 0) -> NDArray[Any]:
        """Return `pixel_to_cell` for every pixel from `first_pixel`, as int64 or Python ints."""
        numerator, denominator = self.scale.as_integer_ratio()
        fits_int64 = 2 * (abs(self.origin) + self.pixel_count) * denominator < _MAX_INT64_CELL
        pixels = np.arange(first_pixel, self.pixel_count, dtype=np.int64 if fits_int64 else object)
        cells: NDArray[Any] = (2 * (self.origin + pixels) + 1) * denominator // (2 * numerator)
        return cells

    def compute_centre_distances(self) -> IntArray:
        """Return each pixel's signed distance from its cell's centre, in half subcells."""
        subcells = replace(self, scale=self.scale / SUBCELL_COUNT).compute_pixel_cells()
        distances: NDArray[Any] = 2 * (subcells % SUBCELL_COUNT) + 1 - SUBCELL_COUNT
        return distances.astype(np.int64)

    def crop(self, first_pixel: int, pixel_count: int) -> "Axis":
        """Return the axis of a range of pixels, which may extend beyond the canvas."""
        return replace(self, origin=self.origin + first_pixel, pixel_count=pixel_count)

    def clamp_cell(self, cell: int) -> int:
        start, length = self.bounds
        return max(start, min(cell, start + length - 1))

    def wrap_cell(self, cell: int) -> int:
        return cell % self.period if self.period else cell

    def with_origin(self, origin: int) -> "Axis":
        """On a plane, `origin` is clamped so that the canvas centre stays within `bounds`."""
        if not self.wraps:
            (start, length), half = self.bounds, self.pixel_count // 2
            first, stop = math.floor(start * self.scale), math.ceil((start + length) * self.scale)
            origin = max(first - half, min(origin, stop - half))
        return replace(self, origin=origin)

    def centre_on(self, position: Fraction, scale: Fraction) -> "Axis":
        origin = round(position * scale - HALF * self.pixel_count)
        return replace(self, scale=scale).with_origin(origin)

    def anchor_at(self, position: Fraction, pixel: float, scale: Fraction) -> "Axis":
        """Return an axis at `scale` with `position` under `pixel`."""
        pixel = math.floor(pixel)
        axis = replace(self, scale=scale, origin=math.floor(position * scale) - pixel)
        # Rounding to an integer origin must not put an adjacent cell under the cursor.
        rounding_error = axis.pixel_to_cell(pixel) - math.floor(position) if scale >= 1 else 0
        return axis.with_origin(axis.origin - rounding_error)

    def compute_copies(self, start: int, length: int) -> list[tuple[int, int]]:
        """Return (first, stop) of each visible copy of a range of cells, cut off beyond the canvas.

        The cut keeps the pixels of distant edges small enough to be exact as floats.
        """
        low, high = self.pixel_to_cell(-8), self.pixel_to_cell(self.pixel_count + 8) + 1
        starts = range(start, start + 1)
        if period := self.period:
            if period * self.scale < 1:
                return [(low, high)]
            first = low - length + 1
            starts = range(first + (start - first) % period, high, period)
        ranges = ((max(cell, low), min(cell + length, high)) for cell in starts)
        return [(first, stop) for first, stop in ranges if first < stop]

    def compute_spans(self, start: int, length: int) -> list[tuple[int, int]]:
        """Return the pixel range (first, stop) of each visible copy of a range of cells."""
        spans = (map(self.cell_to_pixel, cells) for cells in self.compute_copies(start, length))
        return [
            (first, max(stop, first + 1))
            for first, stop in spans
            if stop >= 0 and first < self.pixel_count
        ]

    def compute_block_range(self, shift: int, margin: int) -> tuple[int, int]:
        """Return (first, count) of the visible blocks, with `margin` more on each side."""
        first = self.pixel_to_cell(0) - (margin << shift)
        last = self.pixel_to_cell(self.pixel_count - 1) + (margin << shift)
        if not (period := self.period):
            if self.size:
                first, last = self.clamp_cell(first), self.clamp_cell(last)
            return first >> shift, (last >> shift) - (first >> shift) + 1
        # The blocks at both ends may be partial, as may the block before the seam.
        count, total = ((last - first) >> shift) + 3, count_blocks(period, shift)
        return (0, total) if count >= total else (first % period >> shift, count)

    def compute_range_between(self, anchor: int, corner: int) -> tuple[int, int]:
        """Return (start, length) of the cells from `anchor` to `corner`, clamped to `bounds`."""
        if period := self.period:
            corner = max(anchor - period + 1, min(corner, anchor + period - 1))
        else:
            anchor, corner = self.clamp_cell(anchor), self.clamp_cell(corner)
        return self.wrap_cell(min(anchor, corner)), abs(corner - anchor) + 1

    def compute_outside_mask(self) -> BoolArray:
        """Select the pixels beyond the `bounds` of a plane."""
        return _select_outside(self.compute_pixel_cells(), *self.bounds) & (not self.wraps)

    def select_duplicates(self, cells: NDArray[Any]) -> BoolArray:
        """Select the `cells` of a torus that are also shown nearer the canvas centre."""
        size = self.drawn_size
        return _select_outside(cells, round(self.centre - HALF * size), size)

    def compute_view_texels(self, first: int, count: int, shift: int) -> IntArray:
        """Return each pixel's index in a view of `count` blocks from `first`, or -1."""
        cells = self.compute_pixel_cells()
        if period := self.period:
            texels = ((cells % period >> shift) - first) % count_blocks(period, shift)
        else:
            texels = (cells >> shift) - first
        return np.where((texels >= 0) & (texels < count), texels, -1).astype(np.int64)

    def compute_pattern_texels(self, start: int, length: int, shift: int) -> IntArray:
        """Return each pixel's index in an image of `length` cells from `start`, or -1."""
        offsets = self.compute_pixel_cells() - start
        if self.period:
            offsets %= self.period
        return np.where((offsets >= 0) & (offsets < length), offsets >> shift, -1).astype(np.int64)
