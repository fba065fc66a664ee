"""The backend of tubes and strips: the infinite plane's, with a region as wide as the strip."""

from collections.abc import Iterator

from gpulife.backends.adaptive.backend import AdaptiveBackend
from gpulife.backends.base import BackendConfig, StampMode
from gpulife.errors import RuleError, SizeError
from gpulife.geometry import MAX_PLANE_COORDINATE, Box, split_at_seam
from gpulife.quadtree.evaluation import OVERLAY
from gpulife.quadtree.rasters import TreeRaster, build_tree
from gpulife.raster import Raster
from gpulife.rules import InfiniteStrip, Rule
from gpulife.rules.background import has_background


class StripBackend(AdaptiveBackend):
    """A box starts within the finite axis, and on a tube may wrap around it."""

    def __init__(self, config: BackendConfig, strip: InfiniteStrip, rule: Rule) -> None:
        self.check_strip(strip, rule)
        super().__init__(config, None, rule)
        self._topology = self._strip = strip
        self._is_dense_only = self.can_skip_periods = True

    @classmethod
    def check_strip(cls, strip: InfiniteStrip, rule: Rule) -> None:
        if max(strip.width or 0, strip.height or 0) > MAX_PLANE_COORDINATE:
            raise SizeError(f"the size of a {strip.name} must be at most 2^62, got {strip}")
        if rule.fills_empty_space and not (strip.wraps and has_background(rule)):
            raise RuleError(
                f"the rule {rule} has B0, which would fill the infinite {strip.name} {strip}: "
                f"use {'a tube (:T), or ' * has_background(rule)}a size on both axes"
            )

    def set_rule(self, rule: Rule) -> None:
        self.check_strip(self._strip, rule)
        super().set_rule(rule)

    def _split_box(self, box: Box) -> Iterator[tuple[Box, int, int]]:
        """Yield each part of `box` that does not wrap, with its x and y within `box`."""
        columns, rows = (
            list(split_at_seam(start, length, size)) if size else [(0, start, length)]
            for start, length, size in zip(box[:2], box[2:], self._strip[:2], strict=True)
        )
        for dy, top, height in rows:
            for dx, left, width in columns:
                yield Box(left, top, width, height), dx, dy

    def get_region(self, box: Box) -> Raster:
        (first, _, _), *wrapped_parts = self._split_box(box)
        if not wrapped_parts:
            return super().get_region(box)
        tree = self.get_tree()
        cells = tree.crop_box(first)
        for part, dx, dy in wrapped_parts:
            moved_cells = tree.crop_box(part).translate(box.x + dx - part.x, box.y + dy - part.y)
            cells = cells.merge_tree(moved_cells, OVERLAY)
        return TreeRaster.from_box(cells, box)

    def stamp_raster(self, box: Box, raster: Raster, mode: StampMode) -> None:
        if len(parts := list(self._split_box(box))) == 1:
            super().stamp_raster(box, raster, mode)
            return
        tree = build_tree(self.store, raster)
        for part, dx, dy in parts:
            super().stamp_raster(part, TreeRaster.from_box(tree, part._replace(x=dx, y=dy)), mode)

    def fill_box(self, box: Box, density: float, seed: int) -> None:
        for part, _, _ in self._split_box(box):
            super().fill_box(part, density, seed)

    def erase_box(self, box: Box) -> None:
        for part, _, _ in self._split_box(box):
            super().erase_box(part)
