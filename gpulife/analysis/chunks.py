"""Reads a universe as chunks with halos, so that a census needs little memory.

+--------------------+     The halo holds any cluster that reaches into the interior, and the
|        halo        |     light cone of that cluster for the longest horizon. On a torus it
|    +----------+    |     wraps, as many times as needed. Beyond a border it is dead.
|    | interior |    |
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gpulife.analysis.object_kernels import MAX_EXTENT, MAX_PERIOD, RADIUS
from gpulife.errors import SizeError
from gpulife.geometry import (
    PLANE_BOX,
    TILE_SIZE,
    WORD_BITS,
    Box,
    ceil_div,
    count_words,
    round_up,
    split_at_seam,
)
from gpulife.pattern.tile_rows import iter_tile_batches
from gpulife.raster import CompressedRaster, Packed, crop_columns
from gpulife.universe import Universe

HALO = round_up(MAX_EXTENT + RADIUS * (MAX_PERIOD + 4), WORD_BITS)
MAX_SIDE = 2048
_SPARSE_SIDE = 512
_SPARSE_CELLS_PER_LIVE_CELL = 1 << 12
_MAX_CHUNKS_PER_READ = 16
_MAX_TILE_COUNT = 1 << 24
"""For a quadtree, which can describe more objects than could ever be visited."""


class Chunk(NamedTuple):
    interior: Box
    cells: Packed
    """Indexed [row, word], from HALO cells above and left of `interior`."""


class ChunkReader:
    """Covers the live cells with disjoint interiors. All `cells` arrays have the same shape."""

    def __init__(self, universe: Universe, population: int) -> None:
        self._universe = universe
        self._box = box = universe.get_default_box()
        self._is_sparse = box.width * box.height > population * _SPARSE_CELLS_PER_LIVE_CELL
        max_side = _SPARSE_SIDE if self._is_sparse else MAX_SIDE
        self._width, self._height = (round_up(min(side, max_side), WORD_BITS) for side in box[2:])
        self.shape = self._height + 2 * HALO, count_words(self._width + 2 * HALO)

    def iter_chunks(self) -> Iterator[Chunk]:
        box, width, height = self._box, self._width, self._height
        for row, columns in self._iter_occupied_rows():
            # Adjacent chunks are read together, because each read of 64 rows has a fixed cost.
            for _, run in groupby(
                enumerate(columns),
                lambda pair: (pair[1] - pair[0], pair[0] // _MAX_CHUNKS_PER_READ),
            ):
                xs, y = [column * width for _, column in run], row * height
                area = Box(box.x + xs[0], box.y + y, len(xs) * width, height)
                cells = self._read_box(area.align_outwards(1, HALO))
                for x in xs:
                    word = (x - xs[0]) // WORD_BITS
                    size = min(width, box.width - x), min(height, box.height - y)
                    yield Chunk(
                        Box(box.x + x, area.y, *size), cells[:, word : word + self.shape[1]]
                    )

    def _iter_occupied_rows(self) -> Iterator[tuple[int, list[int]]]:
        """Yield the index of each row of chunks, and those of its chunks that may have cells."""
        box = self._box
        region = self._universe.get_region(box)
        if isinstance(region, CompressedRaster) and region.count_tiles() > _MAX_TILE_COUNT:
            raise SizeError(
                f"a census of a quadtree is limited to {_MAX_TILE_COUNT:,} occupied tiles of "
                f"{TILE_SIZE}x{TILE_SIZE} cells, got about {region.count_tiles():,}"
            )
        if not self._is_sparse:
            for row in range(ceil_div(box.height, self._height)):
                yield row, list(range(ceil_div(box.width, self._width)))
            return
        occupied: set[tuple[int, int]] = set()
        for rows, columns, _ in iter_tile_batches(region):
            rows, columns = rows // (self._height // TILE_SIZE), columns // count_words(self._width)
            occupied.update(zip(rows.tolist(), columns.tolist(), strict=True))
        for row, chunks in groupby(sorted(occupied), lambda chunk: chunk[0]):
            yield row, [column for _, column in chunks]

    def _read_box(self, box: Box) -> Packed:
        """Return the cells of `box`, which may be larger than the universe."""
        cells = np.zeros((box.height, count_words(box.width)), np.uint64)
        if not self._universe.wraps:
            bounds = self._box if self._universe.surface else PLANE_BOX
            x, y = max(box.x, bounds.x), max(box.y, bounds.y)
            right = min(box.x + box.width, bounds.x + bounds.width)
            bottom = min(box.y + box.height, bounds.y + bounds.height)
            self._copy_region(Box(x, y, right - x, bottom - y), cells[y - box.y :], x - box.x)
            return cells
        width, height = min(box.width, self._box.width), min(box.height, self._box.height)
        for offset, x, length in split_at_seam(box.x, width, self._box.width):
            self._copy_region(Box(x, box.y, length, height), cells, offset)
        while width < box.width:
            _merge_cells(crop_columns(cells, 0, min(width, box.width - width)), cells, width)
            width *= 2
        return cells if height == box.height else cells[np.arange(box.height) % height]

    def _copy_region(self, box: Box, target: Packed, offset: int) -> None:
        for x, y, block in self._universe.get_region(box).iter_blocks():
            _merge_cells(block[0], target[y:], offset + x)


def _merge_cells(cells: Packed, target: Packed, x: int) -> None:
    """OR `cells` into the first rows of `target`, from column `x`."""
    word, shift = divmod(x, WORD_BITS)
    if shift:
        cells = crop_columns(cells, -shift, (cells.shape[1] + 1) * WORD_BITS)
    window = target[: len(cells), word : word + cells.shape[1]]
    window |= cells[:, : window.shape[1]]
