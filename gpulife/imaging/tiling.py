"""The copies of a universe that tile the plane, and views that span several of them.

However the edges are joined, the tiling is periodic. The window and a video therefore see a
torus, the covering torus, whose cell (0, 0) is the grid's and whose views are composed here.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gpulife.edges import EdgeJoin, Subregion
from gpulife.geometry import PLANE_BOX, Box, Grid, Viewport, count_blocks, split_at_seam
from gpulife.raster import ViewImage
from gpulife.rules import Topology

ViewRenderer = Callable[[Viewport], ViewImage]


class Tiling(NamedTuple):
    """A size of None is an infinite axis. The default is the infinite plane."""

    width: int | None = None
    height: int | None = None
    wraps: bool = False
    join: EdgeJoin = EdgeJoin()

    @classmethod
    def from_topology(cls, topology: Topology) -> "Tiling":
        return cls(topology.width, topology.height, topology.wraps, topology.join)

    @property
    def is_joined(self) -> bool:
        """Whether a seam shifts, mirrors or rotates."""
        return any(self.join)

    @property
    def bounds(self) -> Box:
        """The cells that may be live."""
        x, y = (0 if size else PLANE_BOX.x for size in self[:2])
        return Box(x, y, self.width or PLANE_BOX.width, self.height or PLANE_BOX.height)

    @property
    def periods(self) -> tuple[int | None, int | None]:
        width, height, wraps, join = self
        if not (width and height and wraps):
            return (width, height) if wraps else (None, None)
        column_count = (
            2 if join.twists_y or join.is_sphere else height // math.gcd(height, join.shift_y)
        )
        row_count = 2 if join.twists_x or join.is_sphere else width // math.gcd(width, join.shift_x)
        return column_count * width, row_count * height

    @property
    def covering_grid(self) -> Grid:
        """The size at which the blocks of a view wrap. No view is as long as an infinite axis."""
        (x_period, y_period), (_, _, width, height) = self.periods, self.bounds
        return Grid(x_period or width, y_period or height, wraps=self.wraps)

    def split_box(self, box: Box) -> Iterator[Subregion]:
        """Yield the subregions of `box` that cross no seam."""
        x, y, width, height = self.bounds
        for target, source, orientation in self.join.split_box(
            box.translate(-x, -y), width, height
        ):
            yield Subregion(target.translate(x, y), source.translate(x, y), orientation)

    def iter_copies(self, box: Box, area: Box) -> Iterator[Box]:
        """Yield the parts of `area` that show a cell of `box`."""
        for subregion, part in product(self.split_box(area), self.split_box(box)):
            if common := intersect_boxes(subregion.source, part.source):
                yield map_to_tiling(subregion, common)

    def is_composed(self, viewport: Viewport) -> bool:
        """Return whether `viewport` crosses a seam at which a backend's views do not wrap."""
        is_tube = self.wraps and not (self.width and self.height)
        box = Box(*(count << viewport.shift for count in viewport[:4]))
        return (self.is_joined or is_tube) and self.bounds.compute_margin(box) < 0

    def compose_view(self, viewport: Viewport, render_view: ViewRenderer) -> ViewImage:
        """Return a view of the covering torus. `render_view` returns views of the grid."""
        left, top, column_count, row_count, shift = viewport
        whole = Viewport(*self.bounds, 0).coarsen(shift)
        # A small grid has many visible copies, so it is rendered only once.
        if whole.column_count * whole.row_count <= column_count * row_count and self.is_joined:
            image = render_view(whole)

            def render_view(part: Viewport) -> ViewImage:
                return image[part.top :, part.left :][: part.row_count, : part.column_count]

        segments = (
            split_at_seam(first, count, count_blocks(period, shift))
            if period
            else [(0, first, count)]
            for first, count, period in zip((left, top), viewport[2:4], self.periods, strict=True)
        )
        view = np.empty((row_count, column_count), np.uint8)
        for (column, x, width), (row, y, height) in product(*segments):
            part = Viewport(x, y, width, height, shift)
            view[row : row + height, column : column + width] = (
                self._compose_blocks(part, render_view) if self.is_joined else render_view(part)
            )
        return view

    def _compose_blocks(self, viewport: Viewport, render_view: ViewRenderer) -> ViewImage:
        """Copies need not start at a whole block, so each moves by up to half a block."""
        shift, grid = viewport.shift, self.covering_grid
        x, y, width, height = (count << shift for count in viewport[:4])
        box = Box(x, y, min(width, grid.width - x), min(height, grid.height - y))
        padded = np.zeros((viewport.row_count + 2, viewport.column_count + 2), np.uint8)
        for subregion in self.split_box(box):
            _, source, orientation = subregion
            blocks = Viewport(*source, 0).coarsen(shift)
            image = render_view(blocks)
            image = image[:: -1 if orientation.flips_y else 1, :: -1 if orientation.flips_x else 1]
            image = image.T if orientation.transposes else image
            target = map_to_tiling(subregion, Box(*(count << shift for count in blocks[:4])))
            column, row = (
                (target[axis] - box[axis] + (1 << shift) // 2 >> shift) + 1 for axis in (0, 1)
            )
            part = padded[row : row + image.shape[0], column : column + image.shape[1]]
            np.maximum(part, image, out=part)
        # The padding is merged into the edge, so that no non-empty block disappears.
        for lines in (padded, padded.T):
            lines[1] = lines[:2].max(axis=0)
            lines[-2] = lines[-2:].max(axis=0)
        return padded[1:-1, 1:-1]


def intersect_boxes(first: Box, second: Box) -> Box | None:
    x, y = max(first.x, second.x), max(first.y, second.y)
    width = min(first.x + first.width, second.x + second.width) - x
    height = min(first.y + first.height, second.y + second.height) - y
    return Box(x, y, width, height) if min(width, height) > 0 else None


def map_to_tiling(subregion: Subregion, box: Box) -> Box:
    """Return the position in the tiling of `box`, which moves with `subregion.source`."""
    target, source, (flips_x, flips_y, transposes) = subregion
    x, y, width, height = box.translate(-source.x, -source.y)
    x = source.width - x - width if flips_x else x
    y = source.height - y - height if flips_y else y
    offset_box = Box(y, x, height, width) if transposes else Box(x, y, width, height)
    return offset_box.translate(target.x, target.y)
