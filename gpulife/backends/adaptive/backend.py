"""The backend of the infinite plane: a quadtree, which a dense region may be ahead of."""

import time

import numpy as np

from gpulife.backends.adaptive.policy import SwitchPolicy
from gpulife.backends.adaptive.region import DenseRegion, compute_min_margin, plan_region
from gpulife.backends.auto.backend import AutoBackend
from gpulife.backends.base import BackendConfig, StampMode
from gpulife.backends.hashlife.backend import HashLifeBackend, compute_centred_level
from gpulife.engines.registry import load_engine_class
from gpulife.errors import SizeError
from gpulife.geometry import TILE_SIZE, Box, Grid, Viewport
from gpulife.quadtree.rasters import TreeRaster, build_tree
from gpulife.quadtree.tree import Quadtree
from gpulife.raster import Raster, ViewImage
from gpulife.rules import InfinitePlane, Rule, Topology
from gpulife.rules.background import check_plane_rule
from gpulife.rules.topology import span_finite_axes

_MIN_SOUP_TILES = 256
_PREPARED_SIDE = 1024


class AdaptiveBackend(HashLifeBackend):
    """The engine "auto" steps with the faster of the two, and a dense engine with the region."""

    def __init__(self, config: BackendConfig, grid: None, rule: Rule) -> None:
        self._region: DenseRegion | None = None
        self._is_tree_stale = self._are_kernels_loaded = False
        self._policy = SwitchPolicy()
        self._topology: Topology = InfinitePlane()
        self._is_dense_only = self.can_skip_periods = config.engine != "auto" or not rule.has_table
        self._planned_generations = 0
        super().__init__(config, grid, rule)

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid | None, rule: Rule) -> None:
        check_plane_rule(rule)
        if config.engine != "auto":
            AutoBackend.check_support(config, Grid(TILE_SIZE, TILE_SIZE, rule.plane_count), rule)

    @property
    def engine_name(self) -> str:  # type: ignore[override]
        if self._region:
            return self._region.backend.engine_name
        if self.config.engine == "auto":
            return "cpu" if self._is_dense_only else "hashlife"
        return load_engine_class(self.config.engine).name

    @property
    def active_cell_count(self) -> int | None:
        return self._region.backend.active_cell_count if self._region else None

    @property
    def pass_depth(self) -> int:
        return self._region.backend.pass_depth if self._region else 1

    def get_tree(self) -> Quadtree:
        if self._is_tree_stale and (region := self._region):
            box, level = region.box, compute_centred_level(region.box)
            tree = build_tree(self.store, region.get_cells(box)).translate(box.x, box.y)
            self._tree = tree.extract_square(-1 << level - 1, -1 << level - 1, level).trim_square()
            self._is_tree_stale = False
        return self._tree

    def _replace_tree(self, tree: Quadtree) -> None:
        super()._replace_tree(tree)
        self._region, self._is_tree_stale = None, False
        self._policy.start_hashlife()

    def _find_region(self, box: Box | None = None) -> DenseRegion | None:
        """Return the region if it can answer for the plane directly, and contains `box`."""
        region = self._region
        if region and region.is_absolute and (not box or region.box.compute_margin(box) >= 0):
            return region
        return None

    def prepare_kernels(self, generations: int) -> None:
        self._planned_generations = generations
        if self._region:
            self._region.backend.prepare_kernels(generations)
            return
        if self.rule.has_table:
            super().prepare_kernels(generations)
        # A tree with few repeated squares is chaotic, and will soon move to a dense region.
        tile_count = self._tree.summarize().tile_count
        if self._is_dense_only or _MIN_SOUP_TILES <= tile_count < self.store.record_count // 16:
            self._load_dense_kernels()

    def _load_dense_kernels(self) -> None:
        """Run a small region, so that no timing of a real one includes compilation."""
        if not self._are_kernels_loaded:
            box = Box(0, 0, _PREPARED_SIDE, _PREPARED_SIDE)
            config = self.config._replace(expected_generations=0)
            backend = DenseRegion(config, self.rule, box, 0, self._topology).backend
            backend.prepare_kernels(_PREPARED_SIDE)
            backend.stamp_raster(box, TreeRaster(Quadtree(self.store), *box[2:]), "replace")
            backend.fill_box(Box(0, 0, 1, 1), 1.0, 0)
            build_tree(self.store, backend.get_region(box))
            self._are_kernels_loaded = True

    def synchronize(self) -> None:
        if self._region:
            self._region.backend.synchronize()

    def advance(self, max_generations: int, step_length: int) -> int:
        self._planned_generations = max(self._planned_generations, max_generations)
        if self._region or self._is_dense_only:
            generations = self._advance_region(max_generations, step_length)
        else:
            generations = self._advance_tree(max_generations, step_length)
        self._planned_generations -= generations
        return generations

    def _advance_tree(self, max_generations: int, step_length: int) -> int:
        policy, start_time = self._policy, time.perf_counter()
        try:
            generations = super().advance(max_generations, step_length)
        except SizeError:
            if not self._try_region():
                raise
            return 0
        policy.record_hashlife_batch(generations, time.perf_counter() - start_time)
        arguments = self._jump.generations if self._jump else 0, self._are_kernels_loaded
        if policy.should_leave_hashlife(*arguments):
            # Counting the tiles visits every new node, so the count is refreshed only now.
            policy.tile_count = self._tree.summarize().tile_count
            if policy.should_leave_hashlife(*arguments):
                self._try_region()
        return generations

    def _try_region(self) -> bool:
        self._policy.start_hashlife()
        try:
            self._create_region()
        except SizeError:
            return False
        self._policy.start_dense()
        return True

    def _create_region(self) -> None:
        """Move the cells to a new region. After a SizeError they are where they were."""
        live_box = self.compute_bounding_box(False) or Box(0, 0, 1, 1)
        box = plan_region(self.config, self.rule, live_box, self._topology)
        start_time = time.perf_counter()
        self._load_dense_kernels()
        self.compile_seconds += time.perf_counter() - start_time
        region = DenseRegion(self.config, self.rule, box, self._parity, self._topology)
        tile_box = span_finite_axes(live_box.align_outwards(TILE_SIZE), self._topology)
        region.add_cells(tile_box, self.get_region(tile_box))
        region.margin = region.compute_margin(live_box)
        region.backend.prepare_kernels(self._planned_generations)
        self._region = region
        self._restart_jumps()

    def _advance_region(self, max_generations: int, step_length: int) -> int:
        start_time = time.perf_counter()
        try:
            region = self._renew_region(max_generations)
        except SizeError as error:
            if not isinstance(self._topology, InfinitePlane):
                raise SizeError(
                    f"{error}; a pattern on a {self._topology.name} must fit one grid"
                ) from None
            if not self.rule.has_table:
                raise SizeError(
                    f"{error}; a {self.rule.family.name} pattern must fit one grid"
                ) from None
            if self._is_dense_only:
                raise SizeError(f"{error}; the engine auto runs patterns of any extent") from None
            self._replace_tree(self.get_tree())
            return 0
        generations = region.advance(max_generations, step_length)
        # Unless the background alternates, the region outlives a jump of the counter.
        self._parity ^= generations % 2
        self._is_tree_stale = True
        if not self._is_dense_only:
            self._policy.record_dense_batch(generations, time.perf_counter() - start_time)
            if self._policy.should_try_hashlife():
                self._try_hashlife()
        return generations

    def _try_hashlife(self) -> None:
        self._policy.finish_dense()
        try:
            self._replace_tree(self.get_tree())
        except SizeError:
            self._policy.start_dense()

    def _renew_region(self, max_generations: int) -> DenseRegion:
        """Return a region in which a batch cannot reach the edge."""
        region = self._region
        if region and region.safe_generations < min(max_generations, region.backend.pass_depth):
            live_box = self.compute_bounding_box(False)
            region.margin = region.compute_margin(live_box) if live_box else 2**62
            if region.margin < compute_min_margin(self.rule) // 2:
                region = None
        if not region:
            self._create_region()
        assert self._region
        return self._region

    def count_population(self) -> int:
        region = self._find_region()
        return region.backend.count_population() if region else super().count_population()

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        if not (region := self._find_region()):
            return super().compute_bounding_box(False)
        box = region.backend.compute_bounding_box(False)
        return box and box.translate(region.box.x, region.box.y)

    def render_view(self, viewport: Viewport) -> ViewImage:
        region = self._region
        if not (region and (local_view := region.to_local_view(viewport))):
            return super().render_view(viewport)
        left, top, column_count, row_count, shift = local_view
        image = np.zeros((viewport.row_count, viewport.column_count), np.uint8)
        if column_count and row_count:
            x = (region.box.x >> shift) + left - viewport.left
            y = (region.box.y >> shift) + top - viewport.top
            image[y : y + row_count, x : x + column_count] = region.backend.render_view(local_view)
        return image

    def get_region(self, box: Box) -> Raster:
        region = self._find_region(box) if self._is_tree_stale and box.width else None
        return region.get_cells(box) if region else super().get_region(box)

    def stamp_raster(self, box: Box, raster: Raster, mode: StampMode) -> None:
        if region := self._begin_region_edit(box):
            region.backend.stamp_raster(region.to_local(box), raster, mode)
        else:
            super().stamp_raster(box, raster, mode)

    def erase_box(self, box: Box) -> None:
        if region := self._begin_region_edit(box):
            region.backend.erase_box(region.to_local(box))
        else:
            super().erase_box(box)

    def _begin_region_edit(self, box: Box) -> DenseRegion | None:
        if region := self._find_region(box):
            region.margin = min(region.margin, region.compute_margin(box))
            self._is_tree_stale = True
        return region
