"""Accumulation of individual cells into tile rows."""

from collections.abc import Iterator

import numpy as np

from gpulife.geometry import TILE_SIZE
from gpulife.pattern.tile_rows import IntArray, TileRow, merge_unique
from gpulife.system.memory import require_memory

HALF_WORD_BITS = 32
"""Cells are painted in groups of this size, so that their bits fit in a signed integer."""


def _find_unique(values: IntArray) -> tuple[IntArray, IntArray]:
    """Return `np.unique(values, return_inverse=True)`, without sorting if the range is small."""
    minimum = values.min()
    if values.max() - minimum > 4 * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - minimum
    is_present = np.bincount(offsets) > 0
    return np.flatnonzero(is_present) + minimum, (np.cumsum(is_present) - 1)[offsets]


class PatternBuilder:
    """An unbounded plane of initially dead cells. Coordinates may be negative."""

    def __init__(self, plane_count: int, row_count: int = TILE_SIZE) -> None:
        """`row_count` is the number of rows to allocate in each tile row."""
        no_cells = np.zeros((plane_count, row_count, 0), np.uint64)
        self._empty_tile_row = TileRow(0, np.zeros(0, np.int64), no_cells)
        self._tile_rows: dict[int, TileRow] = {}
        self.resident_bytes = 0
        """The size of the tiles that have not been popped."""
        self.total_bytes = 0
        """The size of all tiles allocated so far, including those popped."""

    def paint_cells(self, xs: IntArray, ys: IntArray) -> None:
        """Set each cell (xs[i], ys[i]) to state 1. Cells may be unsorted and repeated."""
        if not len(xs):
            return
        half_indices, bit_indices = np.divmod(xs, HALF_WORD_BITS)
        order = np.lexsort((half_indices, ys))
        ys, half_indices = ys[order], half_indices[order]
        is_boundary = (ys[1:] != ys[:-1]) | (half_indices[1:] != half_indices[:-1])
        starts = np.flatnonzero(np.r_[True, is_boundary])
        bits = np.bitwise_or.reduceat(1 << bit_indices[order], starts)
        self.paint_half_words(ys[starts], half_indices[starts], bits[np.newaxis])

    def paint_half_words(self, ys: IntArray, half_indices: IntArray, bits: IntArray) -> None:
        """OR bits[:, i] into half word half_indices[i] of row ys[i]: unique pairs, sorted by y."""
        start = 0
        while start < len(ys):
            y = int(ys[start]) // TILE_SIZE * TILE_SIZE
            stop = int(np.searchsorted(ys, y + TILE_SIZE))
            unique, inverse = _find_unique(half_indices[start:stop])
            tile_row = self._allocate_tiles(y, unique >> 1)
            offsets = 2 * np.searchsorted(tile_row.columns, unique >> 1) + (unique & 1)
            indices = (ys[start:stop] - y) * (2 * len(tile_row.columns)) + offsets[inverse]
            for plane, values in zip(tile_row.cells, bits[:, start:stop], strict=True):
                plane.view(np.uint32).ravel()[indices] |= values.astype(np.uint32)
            start = stop

    def _allocate_tiles(self, y: int, columns: IntArray) -> TileRow:
        """Return the tile row at `y`, expanded to include `columns`."""
        tile_row = self._tile_rows.get(y) or self._empty_tile_row._replace(y=y)
        columns = merge_unique(tile_row.columns, columns)
        if added_tile_count := len(columns) - len(tile_row.columns):
            plane_count, row_count, _ = tile_row.cells.shape
            added_bytes = added_tile_count * plane_count * row_count * 8
            self.total_bytes += added_bytes
            self.resident_bytes += added_bytes
            if self.resident_bytes.bit_length() > (self.resident_bytes - added_bytes).bit_length():
                require_memory(self.resident_bytes, "the pattern")
            tile_row = self._tile_rows[y] = tile_row.expand_columns(columns, row_count)
        return tile_row

    def pop_tile_rows(self, stop_y: int | None = None) -> Iterator[TileRow]:
        """Remove and yield, in order of y, the tile rows entirely above `stop_y` (None: all)."""
        for y in sorted(self._tile_rows):
            if stop_y is None or y + TILE_SIZE <= stop_y:
                tile_row = self._tile_rows.pop(y)
                self.resident_bytes -= tile_row.cells.nbytes
                yield tile_row
