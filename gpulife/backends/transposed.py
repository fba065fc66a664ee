"""Stores a tall and narrow grid with x and y swapped, because each row takes whole words."""

from dataclasses import replace

import numpy as np

from gpulife.backends.auto.backend import AutoBackend
from gpulife.backends.base import Backend, BackendConfig
from gpulife.backends.grid import MAX_BLOCK_WORDS, GridBackend, Occupancy
from gpulife.edges import Orientation
from gpulife.engines.base import TileCounts
from gpulife.engines.hashing import sum_digest_terms
from gpulife.geometry import TILE_SIZE, WORD_BITS, Box, Grid, Viewport
from gpulife.pattern.transforms import transpose_cells
from gpulife.raster import Packed, ViewImage
from gpulife.rules import Rule
from gpulife.rules.symmetry import orient_rule


def _transpose_grid(grid: Grid) -> Grid:
    return replace(grid, width=grid.height, height=grid.width)


def _transpose_box(box: Box) -> Box:
    return Box(box.y, box.x, box.height, box.width)


def _transpose_rule(rule: Rule) -> Rule:
    return orient_rule(rule, Orientation(transposes=True))


class TransposedBackend(GridBackend):
    """Soups and digests are those of the grid itself, and are computed on the host."""

    def __init__(self, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        super().__init__(config, grid, rule)
        self._backend = AutoBackend.create(config, _transpose_grid(grid), _transpose_rule(rule))

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        AutoBackend.check_support(config, _transpose_grid(grid), _transpose_rule(rule))

    @property
    def engine_name(self) -> str:  # type: ignore[override]
        return self._backend.engine_name

    @property
    def pass_depth(self) -> int:
        return self._backend.pass_depth

    @property
    def active_cell_count(self) -> int | None:
        return self._backend.active_cell_count

    def advance(self, max_generations: int, step_length: int) -> int:
        return self._backend.advance(max_generations, step_length)

    def prepare_kernels(self, generations: int) -> None:
        self._backend.prepare_kernels(generations)

    def synchronize(self) -> None:
        self._backend.synchronize()

    def clear_cells(self) -> None:
        self._backend.clear_cells()

    def copy_from(self, source: Backend) -> None:
        if isinstance(source, TransposedBackend):
            self._backend.copy_from(source._backend)
        else:
            super().copy_from(source)

    def set_rule(self, rule: Rule) -> None:
        self._backend.set_rule(_transpose_rule(rule))
        self.rule = rule

    def count_population(self) -> int:
        return self._backend.count_population()

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        box = self._backend.compute_bounding_box(across_seam)
        return box and _transpose_box(box)

    def read_projections(self) -> tuple[Packed, Packed]:
        return self._backend.read_projections()[::-1]

    def render_view(self, viewport: Viewport) -> ViewImage:
        left, top, column_count, row_count, shift = viewport
        image = self._backend.render_view(Viewport(top, left, row_count, column_count, shift))
        return np.ascontiguousarray(image.T)

    def get_occupancy(self, box: Box) -> Occupancy | None:
        occupancy = self._backend.get_occupancy(_transpose_box(box))
        return occupancy and Occupancy(occupancy.tiles.any(axis=0), occupancy.tiles.T)

    def count_tiles(self, tile_rows: range) -> TileCounts:
        counts = self._backend.count_tiles(range(self.grid.word_count))
        return np.ascontiguousarray(counts[:, tile_rows.start : tile_rows.stop].T)

    def _get_stored_box(self, top: int, row_count: int, first_word: int, word_count: int) -> Box:
        x = first_word * WORD_BITS
        return Box(top, x, row_count, min(word_count * WORD_BITS, self.grid.width - x))

    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        box = self._get_stored_box(top, row_count, first_word, word_count)
        return np.ascontiguousarray(transpose_cells(self._backend.read_box(box), row_count))

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        box = self._get_stored_box(top, cells.shape[1], first_word, cells.shape[2])
        self._backend.stamp_unwrapped_box(box, transpose_cells(cells, box.height), 0, "replace")

    def compute_digest_sums(self) -> tuple[int, int]:
        return self.compute_row_digest_sums(range(self.grid.tile_row_count))

    def compute_row_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        grid, sums = self.grid, np.zeros(2, np.uint64)
        stop = min(grid.height, tile_rows.stop * TILE_SIZE)
        block_height = MAX_BLOCK_WORDS // grid.word_count
        for top in range(tile_rows.start * TILE_SIZE, stop, block_height):
            cells = self.read_words(top, min(block_height, stop - top), 0, grid.word_count)
            sums += sum_digest_terms(cells, top, 0, grid.word_count)
        return int(sums[0]), int(sums[1])
