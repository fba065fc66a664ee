"""A rectangle of the infinite plane on a dense backend, with a margin for the pattern to grow."""

from gpulife.backends.auto.backend import AutoBackend
from gpulife.backends.base import BackendConfig, StampMode
from gpulife.errors import SizeError
from gpulife.geometry import PLANE_BOX, TILE_SIZE, Box, Grid, Viewport
from gpulife.pattern.tile_rows import invert_raster
from gpulife.raster import Raster
from gpulife.rules import InfinitePlane, Rule, Topology
from gpulife.rules.background import has_background, is_background_live
from gpulife.rules.topology import span_finite_axes

_MIN_MARGIN, _MIN_MARGIN_RADII = 256, 4
_MARGIN_DIVISOR = 8
"""A wider margin needs fewer reallocations, but a dense pass steps all of it."""
_ALIGNMENT_DIVISOR = 64
"""Views whose blocks are up to this fraction of the pattern's side are aligned with the plane's."""


def compute_min_margin(rule: Rule) -> int:
    """Return the least margin of a new region, in cells."""
    return max(_MIN_MARGIN, _MIN_MARGIN_RADII * rule.radius)


def _create_grid(box: Box, rule: Rule, topology: Topology) -> Grid:
    wraps = topology.wraps or isinstance(topology, InfinitePlane)
    return Grid(box.width, box.height, rule.plane_count, wraps)


def plan_region(config: BackendConfig, rule: Rule, live_box: Box, topology: Topology) -> Box:
    """Return the box of a region around `live_box`. Raise SizeError if no engine can hold it."""
    side = max(0 if topology.width else live_box.width, 0 if topology.height else live_box.height)
    alignment = max(TILE_SIZE, 1 << (side // _ALIGNMENT_DIVISOR).bit_length() >> 1)
    box = live_box.align_outwards(alignment, max(compute_min_margin(rule), side // _MARGIN_DIVISOR))
    box = span_finite_axes(box, topology)
    if PLANE_BOX.compute_margin(box) < 0:
        raise SizeError("the pattern is too near the limit of x and y for a dense engine")
    if AutoBackend.requires_streaming(config, _create_grid(box, rule, topology), rule):
        raise SizeError(f"a dense region of {box.width}x{box.height} cells does not fit in memory")
    return box


class DenseRegion:
    """A torus that equals the plane for as long as no cell reaches its edge.

    Along the finite axis of a tube or a strip, it has the same size and edges.

    It holds absolute states, so under B0 its queries are not those of the plane.
    """

    def __init__(
        self, config: BackendConfig, rule: Rule, box: Box, parity: int, topology: Topology
    ) -> None:
        self.box, self.parity, self._topology = box, parity, topology
        self.backend = AutoBackend.create(config, _create_grid(box, rule, topology), rule)
        self.is_absolute = not has_background(rule)
        """Whether the backend's cells are always the plane's."""
        self.margin = 0
        """A lower bound on the distance in cells from the pattern to the edge."""
        if is_background_live(rule, parity):
            self.backend.fill_box(self.to_local(box), 1.0, 0)

    @property
    def safe_generations(self) -> int:
        return self.margin // self.backend.rule.radius

    def compute_margin(self, box: Box) -> int:
        """Return the distance from `box` to the nearest edge on an infinite axis."""
        left, top, width, height = self.to_local(box)
        x_margin = min(left, self.box.width - left - width)
        y_margin = min(top, self.box.height - top - height)
        if self._topology.width:
            return y_margin
        return x_margin if self._topology.height else min(x_margin, y_margin)

    def to_local(self, box: Box) -> Box:
        return box.translate(-self.box.x, -self.box.y)

    def to_local_view(self, viewport: Viewport) -> Viewport | None:
        """Return the backend's viewport for the part of `viewport` in the region, if aligned."""
        left, top, column_count, row_count, shift = viewport
        if not self.is_absolute or any(value % (1 << shift) for value in self.box):
            return None
        x, y, width, height = (value >> shift for value in self.box)
        first_column, first_row = max(0, left - x), max(0, top - y)
        column_count = min(width, left + column_count - x) - first_column
        row_count = min(height, top + row_count - y) - first_row
        return Viewport(first_column, first_row, max(0, column_count), max(0, row_count), shift)

    def add_cells(self, box: Box, cells: Raster) -> None:
        """Write the plane's `cells` to `box`, which is empty."""
        mode: StampMode = "xor" if is_background_live(self.backend.rule, self.parity) else "or"
        self.backend.stamp_raster(self.to_local(box), cells, mode)

    def get_cells(self, box: Box) -> Raster:
        """Return the plane's cells in `box`, which is within the region."""
        cells = self.backend.get_region(self.to_local(box))
        return invert_raster(cells) if is_background_live(self.backend.rule, self.parity) else cells

    def advance(self, max_generations: int, step_length: int) -> int:
        generations = self.backend.advance(min(max_generations, self.safe_generations), step_length)
        self.margin -= generations * self.backend.rule.radius
        self.parity ^= generations % 2
        return generations
