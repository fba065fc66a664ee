"""Reflections of packed tiles. Every rotation is a composition of two reflections."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from gpulife.edges import Orientation
from gpulife.geometry import TILE_SIZE, WORD_BITS, count_words, round_up
from gpulife.pattern.tile_rows import TileRow, translate_tiles
from gpulife.raster import Packed, crop_columns

_BIT_REVERSALS = bytes(int(f"{octet:08b}"[::-1], 2) for octet in range(256))


def reverse_bits[Word: np.unsignedinteger](words: NDArray[Word]) -> NDArray[Word]:
    """Return a copy of `words` with the order of the bits in each reversed."""
    octets = bytearray(words.byteswap().tobytes()).translate(_BIT_REVERSALS)
    return np.frombuffer(octets, words.dtype).reshape(words.shape)


def orient_cells(cells: Packed, width: int, orientation: Orientation) -> Packed:
    """Return `cells`, whose rows are `width` cells long, after `orientation`. It may be a view."""
    if orientation.flips_x:
        cells = reverse_bits(cells[:, :, ::-1])
        cells = crop_columns(cells, -width % WORD_BITS, width) if width % WORD_BITS else cells
    if orientation.flips_y:
        cells = cells[:, ::-1]
    return transpose_cells(cells, width) if orientation.transposes else cells


def transpose_cells(cells: Packed, width: int) -> Packed:
    """Return `cells`, whose rows are `width` cells long, with x and y swapped."""
    plane_count, height, _ = cells.shape
    tiles = np.zeros((plane_count, round_up(height, TILE_SIZE), count_words(width)), np.uint64)
    tiles[:, :height] = cells
    _transpose_within_tiles(tiles)
    moved_tiles = tiles.reshape(plane_count, -1, TILE_SIZE, count_words(width)).swapaxes(1, 3)
    return moved_tiles.reshape(plane_count, -1, count_words(height))[:, :width]


def flip_tiles_horizontally(tile_rows: Sequence[TileRow], width: int) -> Iterator[TileRow]:
    def reflect_x(tile_row: TileRow) -> TileRow:
        cells = reverse_bits(tile_row.cells[:, :, ::-1])
        return TileRow(tile_row.y, -1 - tile_row.columns[::-1], cells)

    return translate_tiles(map(reflect_x, tile_rows), width, 0)


def flip_tiles_vertically(tile_rows: Sequence[TileRow], height: int) -> Iterator[TileRow]:
    def reflect_y(tile_row: TileRow) -> TileRow:
        if tile_row.cells.shape[1] < TILE_SIZE:
            tile_row = tile_row.expand_columns(tile_row.columns, TILE_SIZE)
        return TileRow(-TILE_SIZE - tile_row.y, tile_row.columns, tile_row.cells[:, ::-1])

    return translate_tiles(map(reflect_y, reversed(tile_rows)), 0, height)


def transpose_tiles(tile_rows: Sequence[TileRow]) -> Iterator[TileRow]:
    """Yield the cells of `tile_rows` with x and y swapped."""
    if not tile_rows:
        return
    tile_ys = np.concatenate([row.columns for row in tile_rows])
    tile_counts = [len(row.columns) for row in tile_rows]
    tile_xs = np.repeat([row.y // TILE_SIZE for row in tile_rows], tile_counts)
    order = np.argsort(tile_ys, kind="stable")
    tiles = np.zeros((len(tile_rows[0].cells), len(order), TILE_SIZE), np.uint64)
    for row, stop in zip(tile_rows, accumulate(tile_counts), strict=True):
        tiles[:, stop - len(row.columns) : stop, : row.cells.shape[1]] = row.cells.swapaxes(1, 2)
    for indices in np.split(order, np.flatnonzero(np.diff(tile_ys[order])) + 1):
        cells = np.ascontiguousarray(tiles.take(indices, axis=1).swapaxes(1, 2))
        _transpose_within_tiles(cells)
        yield TileRow(int(tile_ys[indices[0]]) * TILE_SIZE, tile_xs[indices], cells)


def _transpose_within_tiles(cells: Packed) -> None:
    """Swap the top-right and bottom-left quadrants of every 2×2 block, then 4×4, up to 64×64."""
    for quadrant_size in (1, 2, 4, 8, 16, 32):
        shift = np.uint64(quadrant_size)
        blocks = cells.reshape(-1, 2, quadrant_size * cells.shape[2])
        upper, lower = blocks[:, 0], blocks[:, 1]
        difference = upper >> shift
        difference ^= lower
        difference &= np.uint64((2**WORD_BITS - 1) // (2**quadrant_size + 1))
        lower ^= difference
        difference <<= shift
        upper ^= difference
