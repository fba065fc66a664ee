"""Tile rows: the non-empty tiles of 64 rows of cells, stored contiguously.

    tile column   0    1    2    3    4
                 [##] [  ] [  ] [##] [##]     columns = [0, 3, 4]
                                              cells.shape = (plane_count, 64, 3)

An operation on a stream of tile rows takes time proportional to the number of non-empty tiles,
not to the area, and has one or two tile rows in memory at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import TILE_SIZE, WORD_BITS, Box, count_words
from gpulife.raster import (
    CompressedRaster,
    Packed,
    PackedBlock,
    Raster,
    TileBatch,
    compute_last_word_mask,
)

IntArray = NDArray[np.int64]

_MAX_GAP_TILES = 16
"""Up to about this many empty tiles inside a PackedBlock cost less than starting another."""
_MAX_BLOCK_TILES = 8192


class TileRow(NamedTuple):
    y: int
    """The top row, a multiple of 64."""
    columns: IntArray
    """The tile column of each word of a row, ascending."""
    cells: Packed
    """Indexed [plane, row, tile]. If there are fewer than 64 rows, the remaining rows are dead."""

    def drop_empty_tiles(self) -> "TileRow":
        """Return a copy without the empty tiles."""
        is_occupied = np.bitwise_or.reduce(self.cells, axis=(0, 1)) != 0
        if is_occupied.all():
            return self._replace(cells=self.cells.copy())
        return TileRow(self.y, self.columns[is_occupied], self.cells.compress(is_occupied, axis=2))

    def expand_columns(self, columns: IntArray, row_count: int) -> "TileRow":
        """Return a copy with `row_count` rows and `columns`, a superset of `self.columns`."""
        if self.cells.shape[1:] == (row_count, len(columns)):
            return self._replace(cells=self.cells.copy())
        cells = np.zeros((len(self.cells), row_count, len(columns)), np.uint64)
        source = self.cells[:, :row_count]
        cells[:, : source.shape[1], _find_indices(columns, self.columns)] = source
        return TileRow(self.y, columns, cells)

    def compute_live_mask(self) -> Packed:
        """Return a mask of the cells whose state is not 0, indexed [row, tile]."""
        live_mask: Packed = np.bitwise_or.reduce(self.cells, axis=0)
        return live_mask


@dataclass(frozen=True, eq=False)
class LazyRaster:
    """A raster that regenerates its tile rows on every read."""

    width: int
    height: int
    plane_count: int
    iter_tile_rows: Callable[[], Iterable[TileRow]]

    def iter_blocks(self) -> Iterator[PackedBlock]:
        return convert_to_blocks(self.iter_tile_rows(), self.height)


def convert_to_blocks(tile_rows: Iterable[TileRow], height: int) -> Iterator[PackedBlock]:
    """Yield the blocks of `tile_rows`, which may be views of their cells."""
    for y, columns, cells in tile_rows:
        row_count, tile_count = min(TILE_SIZE, height - y), len(columns)
        is_whole = cells.shape[1] == row_count and 0 < tile_count <= _MAX_BLOCK_TILES
        if is_whole and columns[-1] - columns[0] == tile_count - 1:
            yield PackedBlock(int(columns[0]) * WORD_BITS, y, cells)
            continue
        groups = columns // _MAX_BLOCK_TILES
        is_boundary = (columns[1:] - columns[:-1] > _MAX_GAP_TILES) | (groups[1:] != groups[:-1])
        for start, stop in _split_range(is_boundary, tile_count):
            block_columns = np.arange(columns[start], columns[stop - 1] + 1)
            segment = TileRow(y, columns[start:stop], cells[:, :, start:stop])
            segment = segment.expand_columns(block_columns, row_count)
            yield PackedBlock(int(block_columns[0]) * WORD_BITS, y, segment.cells)


def _split_range(is_boundary: NDArray[np.bool_], count: int) -> Iterable[tuple[int, int]]:
    """Split range(count) into (start, stop) pairs, after each index i where is_boundary[i]."""
    return pairwise([0, *(is_boundary.nonzero()[0] + 1).tolist(), count]) if count else ()


def _split_tile_row(tile_row: TileRow, max_tiles: int) -> Iterator[TileRow]:
    """Split `tile_row` at each tile column that is a multiple of `max_tiles`."""
    groups = tile_row.columns // max_tiles
    for start, stop in _split_range(groups[1:] != groups[:-1], len(groups)):
        yield TileRow(tile_row.y, tile_row.columns[start:stop], tile_row.cells[:, :, start:stop])


def iter_tile_rows(raster: Raster, max_tiles: int = 1 << 62) -> Iterator[TileRow]:
    """Yield the non-empty tile rows of `raster`, split at multiples of `max_tiles` tile columns."""
    rows: Iterable[TileRow]
    if isinstance(raster, LazyRaster):
        rows = raster.iter_tile_rows()
    elif isinstance(raster, CompressedRaster):
        rows = (row for batch in raster.iter_tile_batches() for row in split_tile_batch(batch))
    else:
        rows = (
            TileRow(y, np.arange(cells.shape[2]) + x // WORD_BITS, cells)
            for x, y, cells in raster.iter_blocks()
        )
    parts = (part for row in rows for part in _split_tile_row(row.drop_empty_tiles(), max_tiles))
    for (y, _), group in groupby(parts, lambda part: (part.y, part.columns[0] // max_tiles)):
        _, columns, cells = zip(*group, strict=True)
        if len(cells) == 1:
            yield TileRow(y, columns[0], cells[0])
        else:
            yield TileRow(y, np.concatenate(columns), np.concatenate(cells, axis=2))


def iter_tile_batches(raster: Raster) -> Iterator[TileBatch]:
    if isinstance(raster, CompressedRaster):
        return raster.iter_tile_batches()
    return (
        TileBatch(np.full(len(columns), y // TILE_SIZE), columns, cells)
        for y, columns, cells in iter_tile_rows(raster)
    )


def split_tile_batch(batch: TileBatch) -> Iterator[TileRow]:
    rows, columns, cells = batch
    for start, stop in _split_range(rows[1:] != rows[:-1], len(rows)):
        yield TileRow(int(rows[start]) * TILE_SIZE, columns[start:stop], cells[:, :, start:stop])


def merge_unique(*arrays: IntArray) -> IntArray:
    """Return the sorted unique values of `arrays`. It is fastest if each array is sorted."""
    values = np.concatenate(arrays)
    values.sort(kind="stable")
    is_first = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return values[is_first]


def crop_raster(raster: Raster, box: Box) -> Raster:
    """Return a lazy view of `box` in `raster`. `box` must contain every live cell."""
    if box == (0, 0, raster.width, raster.height):
        return raster
    if isinstance(raster, CompressedRaster):
        return raster.crop_box(box)
    return LazyRaster(
        box.width,
        box.height,
        raster.plane_count,
        lambda: translate_tiles(iter_tile_rows(raster), -box.x, -box.y),
    )


def translate_tiles(tile_rows: Iterable[TileRow], dx: int, dy: int) -> Iterator[TileRow]:
    """Yield `tile_rows` translated by (dx, dy) cells, without empty tiles."""
    parts = (part for row in tile_rows for part in _translate_y(_translate_x(row, dx), dy))
    for y, group in groupby(parts, lambda part: part.y // TILE_SIZE * TILE_SIZE):
        tile_row = _stack_rows(y, list(group))
        if not (is_occupied := np.bitwise_or.reduce(tile_row.cells, axis=(0, 1))).all():
            tile_row = tile_row.drop_empty_tiles()
        if is_occupied.any():
            yield tile_row


def _stack_rows(y: int, parts: Sequence[TileRow]) -> TileRow:
    """Return the tile row at `y` that holds `parts`, which may start at any of its rows."""
    first = parts[0]
    has_same_columns = all(np.array_equal(first.columns, part.columns) for part in parts[1:])
    columns = first.columns if has_same_columns else merge_unique(*(part.columns for part in parts))
    row_count = max(part.y - y + part.cells.shape[1] for part in parts)
    cells = np.zeros((len(first.cells), row_count, len(columns)), np.uint64)
    for top, part_columns, part_cells in parts:
        indices = slice(None) if has_same_columns else _find_indices(columns, part_columns)
        cells[:, top - y : top - y + part_cells.shape[1], indices] |= part_cells
    return TileRow(y, columns, cells)


def merge_tile_rows(tile_rows: Sequence[TileRow]) -> TileRow:
    """Return the bitwise OR of `tile_rows`, which have the same y."""
    first, *others = tile_rows
    if not others:
        return first
    columns = merge_unique(*(row.columns for row in tile_rows))
    merged = first.expand_columns(columns, max(row.cells.shape[1] for row in tile_rows))
    for row in others:
        merged.cells[:, : row.cells.shape[1], _find_indices(columns, row.columns)] |= row.cells
    return merged


def _find_indices(columns: IntArray, subset: IntArray) -> IntArray | slice:
    """Return the indices of `subset` in `columns`: if contiguous, as a slice, which is faster."""
    indices = np.searchsorted(columns, subset)
    if len(indices) and indices[-1] - indices[0] + 1 == len(indices):
        return slice(indices[0], indices[-1] + 1)
    return indices


def _translate_x(tile_row: TileRow, dx: int) -> TileRow:
    tile_offset, bit_offset = divmod(dx, WORD_BITS)
    if bit_offset:
        columns = merge_unique(tile_row.columns, tile_row.columns + 1)
        tile_row = tile_row.expand_columns(columns, tile_row.cells.shape[1])
        carry = tile_row.cells[:, :, :-1] >> np.uint64(WORD_BITS - bit_offset)
        tile_row.cells[...] <<= np.uint64(bit_offset)
        tile_row.cells[:, :, 1:] |= carry
    return tile_row._replace(columns=tile_row.columns + tile_offset)


def _translate_y(tile_row: TileRow, dy: int) -> Iterator[TileRow]:
    """Yield `tile_row` translated by `dy`, split where it crosses a multiple of TILE_SIZE."""
    y, columns, cells = tile_row
    split_row = TILE_SIZE - dy % TILE_SIZE
    yield TileRow(y + dy, columns, cells[:, :split_row])
    if cells.shape[1] > split_row:
        yield TileRow(y + dy + split_row, columns, cells[:, split_row:])


def iter_dense_tile_rows(raster: Raster) -> Iterator[TileRow]:
    """Yield every tile row of `raster`, including empty tiles. The caller may modify them."""
    columns = np.arange(count_words(raster.width))
    occupied = iter_tile_rows(raster)
    next_occupied = next(occupied, None)
    for y in range(0, raster.height, TILE_SIZE):
        row_count = min(TILE_SIZE, raster.height - y)
        if next_occupied is not None and next_occupied.y == y:
            yield next_occupied.expand_columns(columns, row_count)
            next_occupied = next(occupied, None)
        else:
            shape = raster.plane_count, row_count, len(columns)
            yield TileRow(y, columns, np.zeros(shape, np.uint64))


def invert_raster(raster: Raster) -> Raster:
    """Return a lazy view of the two-state `raster` with live and dead swapped."""
    if isinstance(raster, CompressedRaster):
        return raster.invert_cells()

    def invert_tile_rows() -> Iterator[TileRow]:
        for tile_row in iter_dense_tile_rows(raster):
            np.invert(tile_row.cells, out=tile_row.cells)
            tile_row.cells[:, :, -1] &= compute_last_word_mask(raster.width)
            yield tile_row

    return LazyRaster(raster.width, raster.height, 1, invert_tile_rows)


def reduce_to_two_states(raster: Raster) -> Raster:
    """Return a one-plane view of `raster` in which every non-zero cell is live."""
    return map_cells(raster, lambda cells: np.bitwise_or.reduce(cells, keepdims=True))


def map_cells(raster: Raster, function: Callable[[Packed], Packed]) -> Raster:
    """Return a view of `raster` with `function`, which maps each cell alone and 0 to 0, applied."""
    if isinstance(raster, CompressedRaster):
        return raster.map_cells(function)
    return LazyRaster(
        raster.width,
        raster.height,
        len(function(np.zeros((raster.plane_count, 1, 1), np.uint64))),
        lambda: (row._replace(cells=function(row.cells)) for row in iter_tile_rows(raster)),
    )


def measure_raster(raster: Raster) -> Box | None:
    """Return the bounding box of the live cells of `raster`."""
    if isinstance(raster, CompressedRaster):
        return raster.compute_live_box()
    return compute_live_box(iter_tile_rows(raster))


def compute_live_box(tile_rows: Iterable[TileRow]) -> Box | None:
    """Return the bounding box of the live cells. `tile_rows` must have no empty tile."""
    bounds = None
    for tile_row in tile_rows:
        live_mask = tile_row.compute_live_mask()
        live_rows = np.flatnonzero(np.bitwise_or.reduce(live_mask, axis=1))
        first_word, last_word = (int(np.bitwise_or.reduce(live_mask[:, tile])) for tile in (0, -1))
        left = int(tile_row.columns[0]) * WORD_BITS + (first_word & -first_word).bit_length() - 1
        right = int(tile_row.columns[-1]) * WORD_BITS + last_word.bit_length()
        top, bottom = tile_row.y + int(live_rows[0]), tile_row.y + int(live_rows[-1]) + 1
        min_x, min_y, max_x, max_y = bounds or (left, top, right, bottom)
        bounds = min(min_x, left), min(min_y, top), max(max_x, right), max(max_y, bottom)
    return bounds and Box(bounds[0], bounds[1], bounds[2] - bounds[0], bounds[3] - bounds[1])


def find_max_state(tile_rows: Iterable[TileRow]) -> int:
    max_state = 0
    for tile_row in tile_rows:
        state, candidates = 0, tile_row.compute_live_mask()
        for plane in reversed(range(len(tile_row.cells))):
            if (matches := candidates & tile_row.cells[plane]).any():
                state, candidates = state | 1 << plane, matches
        max_state = max(max_state, state)
    return max_state
