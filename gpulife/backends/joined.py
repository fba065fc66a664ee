"""The backend of a shifted torus, a Klein bottle, a cross-surface or a sphere.

A box may lie anywhere in the tiling of `EdgeJoin`. Around a corner of a cross-surface or a sphere,
it contains some cells twice.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gpulife.backends.auto.forwarding import ForwardingBackend
from gpulife.backends.base import Backend, StampMode
from gpulife.backends.grid import GridBackend, Occupancy, Region
from gpulife.backends.seam_patches import SeamPatcher, read_subregions
from gpulife.edges import EdgeJoin, Subregion
from gpulife.geometry import WORD_BITS, Box, count_words
from gpulife.pattern import Pattern
from gpulife.pattern.transforms import orient_cells
from gpulife.raster import Packed, PackedBlock, Raster, crop_columns
from gpulife.rules import Rule


class JoinedBackend(ForwardingBackend):
    """The cells are in the backend of a torus, which needs no knowledge of `join`."""

    def __init__(self, torus: GridBackend, join: EdgeJoin) -> None:
        super().__init__(torus.config, torus.grid, torus.rule)
        self._backend, self._join = torus, join
        self._patcher = SeamPatcher(torus, join)

    @classmethod
    def check_support(cls, *_arguments: object) -> None:
        """Do nothing: it runs wherever the torus does."""

    def _call_backend[T](self, operation: Callable[[GridBackend], T]) -> T:
        return operation(self._backend)

    @property
    def engine_name(self) -> str:  # type: ignore[override]
        return self._backend.engine_name

    @property
    def delegate(self) -> Backend:  # type: ignore[override]
        return self._backend.delegate

    @property
    def is_settled(self) -> bool:
        return False

    def advance(self, max_generations: int, step_length: int) -> int:
        return self._patcher.advance(max_generations, step_length)

    def prepare_kernels(self, generations: int) -> None:
        self._patcher.prepare_kernels(generations)

    def set_rule(self, rule: Rule) -> None:
        self._backend.set_rule(rule)
        self.rule = rule

    def copy_from(self, source: Backend) -> None:
        self._backend.copy_from(source)

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        return self._backend.compute_bounding_box(False)

    def _is_within_grid(self, box: Box) -> bool:
        return Box(0, 0, self.grid.width, self.grid.height).compute_margin(box) >= 0

    def _split_box(self, box: Box) -> Iterator[Subregion]:
        return self._join.split_box(box, self.grid.width, self.grid.height)

    def get_occupancy(self, box: Box) -> Occupancy | None:
        return self._backend.get_occupancy(box) if self._is_within_grid(box) else None

    def get_region(self, box: Box) -> Raster:
        return self._backend.get_region(box) if self._is_within_grid(box) else Region(self, box)

    def read_box(self, box: Box) -> Packed:
        cells = np.zeros((self.grid.plane_count, box.height, count_words(box.width)), np.uint64)
        read_subregions(self._backend, self._split_box(box), cells, -box.x, -box.y)
        return cells

    def fill_box(self, box: Box, density: float, seed: int) -> None:
        for subregion in self._split_box(box):
            self._backend.fill_box(subregion.source, density, seed)

    def erase_box(self, box: Box) -> None:
        for subregion in self._split_box(box):
            self._backend.erase_box(subregion.source)

    def stamp_raster(self, box: Box, raster: Raster, mode: StampMode) -> None:
        if isinstance(raster, Region) and raster.backend.delegate is self.delegate:
            raster = Pattern.from_raster(raster)
        if self._is_within_grid(box):
            self._backend.stamp_raster(box, raster, mode)
            return
        if mode == "replace":
            self.erase_box(box)
        for block in raster.iter_blocks():
            # A dead cell must not overwrite a live copy of itself.
            self.stamp_block(box, block, "or" if mode == "replace" else mode)

    def stamp_block(self, box: Box, block: PackedBlock, mode: StampMode) -> None:
        x, y, cells = block
        width = min(cells.shape[2] * WORD_BITS, box.width - x)
        block_box = Box(box.x + x, box.y + y, width, cells.shape[1])
        for target, source, orientation in self._split_box(block_box):
            rows = cells[:, target.y - block_box.y :][:, : target.height]
            source_cells = crop_columns(rows, target.x - block_box.x, target.width)
            source_cells = orient_cells(source_cells, target.width, orientation.invert())
            self._backend.stamp_block(source, PackedBlock(0, 0, source_cells), mode)
