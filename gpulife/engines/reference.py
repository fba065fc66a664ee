"""The executable specification: plain NumPy that calls the reference of the rule's family.

It shares no code with the kernels, so it is an independent oracle for the other engines.
"""

from typing import Any

import numpy as np

from gpulife.engines.base import QuadrantMasks, TileCosts, TileCounts, TileRuns
from gpulife.engines.hashing import sum_digest_terms
from gpulife.engines.host import HostEngine
from gpulife.geometry import TILE_SIZE, WORD_BITS, Viewport, ceil_div
from gpulife.raster import Packed, States, ViewImage, pack_states, unpack_states

ROW_BLOCK_CELLS = 1 << 20


class ReferenceEngine(HostEngine):
    name = "reference"
    pass_depth = 1
    tile_depths = tuple(range(1, 32, 2))
    tile_costs = TileCosts(per_call=1e5, per_tile=1e5, per_tile_generation=1e5)

    def step(self, generations: int) -> None:
        height = self.grid.height
        block_height = max(self.rule.radius, ROW_BLOCK_CELLS // self.grid.width)
        for _ in range(generations):
            for top in range(0, height, block_height):
                row_count = min(block_height, height - top)
                cells = self._evolve_rows(top, row_count, 1)
                self.back_buffer[:, top : top + row_count, : self.grid.word_count] = cells
            self.swap_buffers()

    def _evolve_rows(self, top: int, row_count: int, generations: int) -> Packed:
        """Return `row_count` whole rows from `top`, as they will be after `generations`."""
        grid, radius = self.grid, self.rule.radius
        rows = np.arange(top - generations * radius, top + row_count + generations * radius)
        states = unpack_states(self.front_buffer[:, rows % grid.height], grid.width)
        for _ in range(generations):
            if not grid.wraps:
                states[(rows < 0) | (rows >= grid.height)] = 0
            states = np.pad(
                states, ((0, 0), (radius, radius)), "wrap" if grid.wraps else "constant"
            )
            states, rows = self.rule.family.compute_next_states(states), rows[radius:-radius]
        return pack_states(states, grid.plane_count)

    def step_tiles(self, generations: int, runs: TileRuns) -> QuadrantMasks:
        masks = []
        for tile_row, first_word, tile_count in runs:
            top, words = tile_row * TILE_SIZE, slice(first_word, first_word + tile_count)
            row_count = min(TILE_SIZE, self.grid.height - top)
            result = self._evolve_rows(top, row_count, generations)[:, :, words]
            if self.rule.radius > 1:
                before, after = self.back_buffer[:, top : top + row_count, words].copy(), result
            else:
                before, after = (
                    self._evolve_rows(top, row_count, generations + offset)[:, :, words]
                    for offset in (-1, 1)
                )
            self.back_buffer[:, top : top + row_count, words] = result
            shape = (2, TILE_SIZE // 2, tile_count, 2, WORD_BITS // 2)
            is_changed = _unpack_tiles(before ^ after).reshape(shape).any(axis=(1, 4))
            masks.append(is_changed.transpose(1, 0, 2).reshape(tile_count, 4) @ [1, 2, 4, 8])
        return np.concatenate(masks).astype(np.uint8)

    def _get_run_cells(self, tile_row: int, first_word: int, tile_count: int) -> Packed:
        top = tile_row * TILE_SIZE
        return self.front_buffer[:, top : top + TILE_SIZE, first_word : first_word + tile_count]

    def count_tiles(self, runs: TileRuns) -> TileCounts:
        counts = [(_unpack_tiles(self._get_run_cells(*run)) > 0).sum(axis=(0, 2)) for run in runs]
        return np.concatenate(counts).astype(np.uint16)

    def compute_digest_sums(self, runs: TileRuns, first_row: int) -> tuple[int, int]:
        sums = np.zeros(2, np.uint64)
        for tile_row, first_word, tile_count in runs.tolist():
            cells = self._get_run_cells(tile_row, first_word, tile_count)
            top = first_row + tile_row * TILE_SIZE
            sums += sum_digest_terms(cells, top, first_word, self.grid.word_count)
        return int(sums[0]), int(sums[1])

    def render_view(self, viewport: Viewport, counts: TileCounts | None = None) -> ViewImage:
        grid, side = self.grid, 1 << viewport.shift
        block_starts = np.arange(0, grid.width, side)
        columns = (viewport.left + np.arange(viewport.column_count)) % len(block_starts)
        image = np.empty((viewport.row_count, viewport.column_count), np.uint8)
        for row in range(viewport.row_count):
            top = (viewport.top + row) % ceil_div(grid.height, side) * side
            states = unpack_states(self.front_buffer[:, top : top + side], grid.width)
            populations: Any = np.add.reduceat((states > 0).sum(axis=0), block_starts)
            pixels: Any = ceil_div(255 * populations, side**2) if side > 1 else states[0]
            image[row] = pixels[columns]
        return image


def _unpack_tiles(cells: Packed) -> States:
    """Return the states of up to 64 rows of `cells`, zero-padded, indexed [row, tile, column]."""
    _, row_count, word_count = cells.shape
    states = unpack_states(cells, word_count * WORD_BITS)
    states = np.pad(states, ((0, max(0, TILE_SIZE - row_count)), (0, 0)))
    return states.reshape(TILE_SIZE, word_count, WORD_BITS)
