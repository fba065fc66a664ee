"""The mapping between canvas pixels and cells, in exact arithmetic.

Pixels are framebuffer pixels, counted from the top left of the canvas. A pixel shows the cell under
its centre. Cell coordinates are unwrapped: on a torus they continue through its periodic copies, so
a drag across the seam is a straight line. The shaders do no geometry: they look up each pixel in
the tables computed here, so rendering always agrees with hit testing.

On a hexagonal lattice, each row is half a cell to the left of the one above. `Camera.x` is then
the axis through the canvas centre, and each row adds an integer offset to its pixels.

        NW    N     NE
     W     C     E         NE and SW, which hexagonal rules ignore, do not touch the cell C.
  SW    S     SE
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from gpulife.edges import EdgeJoin
from gpulife.geometry import Box, Viewport
from gpulife.imaging.tiling import Tiling
from gpulife.viewer.model.axis import HALF, SUBCELL_COUNT, Axis

Point = tuple[float, float]
"""In pixels."""
Cell = tuple[int, int]
Position = tuple[Fraction, Fraction]
"""In cells."""
Rectangle = tuple[int, int, int, int]
"""In pixels: left, top, right, bottom."""
SCALE_BITS = 10
"""Significant bits in a scale. The limit keeps most results of `Axis` in int64."""
FIT_SCALE_BITS = 3
"""A fitted block is 1, 1.25, 1.5 or 1.75 pixels wide. Other filtered widths show a moiré."""
MIN_HEXAGON_SCALE = 6
"""Smaller cells of a hexagonal lattice are drawn as squares."""
_TORUS_JOIN = EdgeJoin()


def quantize_scale(scale: float | Fraction, bit_count: int = SCALE_BITS) -> Fraction:
    """Round `scale` down to `bit_count` significant bits."""
    mantissa, exponent = math.frexp(scale)
    return int(mantissa * 2**bit_count) * Fraction(2) ** (exponent - bit_count)


@dataclass(frozen=True)
class Camera:
    x: Axis
    y: Axis
    is_hexagonal: bool = False
    join: EdgeJoin = _TORUS_JOIN

    @classmethod
    def from_tiling(cls, tiling: Tiling, width: int, height: int) -> "Camera":
        x, y = (
            Axis(size, bool(period), count, covering_size=period if tiling.is_joined else None)
            for size, period, count in zip(tiling[:2], tiling.periods, (width, height), strict=True)
        )
        return cls(x, y, join=tiling.join)

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling(self.x.size, self.y.size, self.x.wraps or self.y.wraps, self.join)

    @property
    def is_infinite(self) -> bool:
        """Whether either axis is."""
        return self.x.size is None or self.y.size is None

    @property
    def bounds(self) -> Box:
        """The cells that may be live."""
        return self.tiling.bounds

    @property
    def scale(self) -> Fraction:
        return self.x.scale

    @property
    def shift(self) -> int:
        """The smallest shift at which every block covers at least one pixel."""
        return (math.ceil(1 / self.scale) - 1).bit_length()

    @property
    def centre(self) -> Position:
        return self.x.centre, self.y.centre

    @property
    def canvas_size(self) -> tuple[int, int]:
        return self.x.pixel_count, self.y.pixel_count

    @property
    def shows_hexagons(self) -> bool:
        return self.is_hexagonal and self.scale >= MIN_HEXAGON_SCALE

    @cached_property
    def covering_camera(self) -> "Camera":
        """A square lattice with the same centre, and a margin that covers every row offset."""
        if not self.is_hexagonal:
            return self
        x, y = self.x, self.y
        x_margin = math.ceil(y.pixel_count * x.scale / y.scale / 4 + 2 * x.scale) + 2
        y_margin = math.ceil(y.scale) + 1
        return Camera(
            x.crop(-x_margin, x.pixel_count + 2 * x_margin),
            y.crop(-y_margin, y.pixel_count + 2 * y_margin),
        )

    def compute_row_offset[Rows: (int, NDArray[Any])](self, row: Rows) -> Rows:
        """Return what to add to a pixel of `row` to get its pixel on `x`."""
        numerator, denominator = (self.scale * self.is_hexagonal).as_integer_ratio()
        offset: Rows = (2 * row + 1) * numerator // (4 * denominator) - self._centre_offset
        return offset

    @cached_property
    def _centre_offset(self) -> int:
        return math.floor(self.y.centre * self.scale / 2) if self.is_hexagonal else 0

    def point_to_position(self, point: Point) -> Position:
        y = self.y.pixel_to_position(point[1])
        return self.x.pixel_to_position(point[0] + self.compute_row_offset(math.floor(y))), y

    def point_to_cell(self, point: Point) -> Cell:
        x, y = map(math.floor, point)
        row = self.y.pixel_to_cell(y)
        if self.shows_hexagons:
            # The corners of a cell's rectangle belong to the hexagons of the adjacent rows.
            [across] = self.x.crop(x + self.compute_row_offset(row), 1).compute_centre_distances()
            [down] = self.y.crop(y, 1).compute_centre_distances()
            if 2 * abs(across) + 3 * abs(down) > 4 * SUBCELL_COUNT:
                row += 1 if down > 0 else -1
        return self.x.pixel_to_cell(x + self.compute_row_offset(row)), row

    def cell_to_point(self, cell: Cell, fraction: int | Fraction = 0) -> tuple[int, int]:
        """Return the pixel that is `fraction` of the way along the diagonal of `cell`."""
        x = self.x.cell_to_pixel(cell[0] + fraction) - self.compute_row_offset(cell[1])
        return x, self.y.cell_to_pixel(cell[1] + fraction)

    def wrap_cell(self, cell: Cell) -> Cell:
        """Return `cell` modulo the periods."""
        return self.x.wrap_cell(cell[0]), self.y.wrap_cell(cell[1])

    def locate_cell(self, cell: Cell) -> Cell | None:
        """Return the cell of the universe that is shown at `cell`, or None beyond a border."""
        x, y = self.wrap_cell(cell)
        if self.tiling.is_joined:
            x, y = self.join.locate_cell(x, y, *self.bounds[2:])
        return (x, y) if self.bounds.compute_margin(Box(x, y, 1, 1)) >= 0 else None

    def project_box(self, box: Box) -> list[Rectangle]:
        """Return each visible copy of `box` on a square lattice, at least one pixel in size."""
        y_spans = self.y.compute_spans(box.y, box.height)
        return [
            (left, top, right, bottom)
            for left, right in self.x.compute_spans(box.x, box.width)
            for top, bottom in y_spans
        ]

    def compute_visible_box(self) -> Box:
        """Return the bounding box of the cells on the canvas, without duplicates."""
        last_x, last_y = self.x.pixel_count - 1, self.y.pixel_count - 1
        return self._span_cells(self.point_to_cell((0, 0)), self.point_to_cell((last_x, last_y)))

    def is_cut_by_shear(self, box: Box) -> bool:
        """Return whether a hexagonal lattice moves a row of `box` beyond a side of the canvas."""
        # Use the copy that is nearest to the canvas centre.
        x, y = (
            start + period * round((axis.centre - start - HALF * length) / period)
            if (period := axis.period)
            else start
            for axis, start, length in ((self.x, box.x, box.width), (self.y, box.y, box.height))
        )
        left, _ = self.cell_to_point((x, y + box.height - 1))
        right, _ = self.cell_to_point((x + box.width, y))
        return self.is_hexagonal and (left < 0 or right > self.x.pixel_count)

    def compute_box_between(self, anchor: Cell, corner: Cell) -> Box:
        """Return the box with corners `anchor` and `corner`, clamped to the grid."""
        x, y = (
            max(start - length + 1, min(end, start + length - 1)) if self.tiling.wraps else end
            for start, end, length in zip(anchor, corner, self.bounds[2:], strict=True)
        )
        return self._span_cells(anchor, (x, y))

    def _span_cells(self, anchor: Cell, corner: Cell) -> Box:
        x, width = self.x.compute_range_between(anchor[0], corner[0])
        y, height = self.y.compute_range_between(anchor[1], corner[1])
        return Box(x, y, width, height)

    def compute_viewport(self) -> Viewport:
        """Return the viewport to request. Its margin allows panning while a step is in progress."""
        shift, covering = self.shift, self.covering_camera
        margin = max(32, 256 >> shift)
        left, column_count = covering.x.compute_block_range(shift, margin)
        top, row_count = covering.y.compute_block_range(shift, margin)
        return Viewport(left, top, column_count, row_count, shift)

    def is_covered_by(self, viewport: Viewport) -> bool:
        """Return whether `viewport` has a block at this camera's `shift` for every pixel."""
        left, top, column_count, row_count, shift = viewport
        x, y = self.covering_camera.x, self.covering_camera.y
        return shift == self.shift and all(
            (axis.compute_outside_mask() | (axis.compute_view_texels(*blocks, shift) >= 0)).all()
            for axis, blocks in ((x, (left, column_count)), (y, (top, row_count)))
        )

    def pan_by(self, dx: int, dy: int) -> "Camera":
        camera = replace(self, y=self.y.with_origin(self.y.origin + dy))
        dx += camera._centre_offset - self._centre_offset
        return replace(camera, x=self.x.with_origin(self.x.origin + dx))

    def centre_on(self, position: Position, scale: Fraction) -> "Camera":
        y = self.y.centre_on(position[1], self._compute_row_scale(scale))
        return replace(self, x=self.x.centre_on(position[0], scale), y=y)

    def anchor_at(self, position: Position, point: Point, scale: Fraction) -> "Camera":
        y = self.y.anchor_at(position[1], point[1], self._compute_row_scale(scale))
        camera = replace(self, x=replace(self.x, scale=scale), y=y)
        pixel = point[0] + camera.compute_row_offset(y.pixel_to_cell(point[1]))
        return replace(camera, x=self.x.anchor_at(position[0], pixel, scale))

    def _compute_row_scale(self, scale: Fraction) -> Fraction:
        """Return the pixels per row. Rows of regular hexagons are sqrt(3)/2 of a cell apart."""
        shows_hexagons = self.is_hexagonal and scale >= MIN_HEXAGON_SCALE
        return Fraction(round(scale * math.sqrt(0.75))) if shows_hexagons else scale

    def with_size(self, width: int, height: int) -> "Camera":
        camera = replace(self, x=self.x.crop(0, width), y=self.y.crop(0, height))
        return camera.centre_on(self.centre, self.scale)

    def compute_fit_scale(self, width: int, height: int, fill_fraction: float) -> Fraction:
        """Return the scale at which `width` x `height` cells take `fill_fraction` of the canvas."""
        width += height // 2 * self.is_hexagonal
        scale = fill_fraction * min(self.x.pixel_count / width, self.y.pixel_count / height)
        # At a fractional scale above 1, cells would differ in size.
        return Fraction(int(scale)) if scale >= 1 else quantize_scale(scale, FIT_SCALE_BITS)
