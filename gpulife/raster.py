"""The packed layout in which cells pass between layers.

Packed cells are a uint64 array indexed [plane, row, word]. Cell x of a row is bit x % 64 of word
x // 64, so the leftmost cell is the least significant bit. Bit p of a cell's state is in plane p.
Bits beyond the last cell of a row are zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import TILE_SIZE, WORD_BITS, Box, Viewport, ceil_div, count_words

Packed = NDArray[np.uint64]

States = NDArray[np.uint8]
"""One byte per cell, indexed [y, x]."""

ViewImage = NDArray[np.uint8]
"""One byte per block of a `Viewport`: the state at shift 0, else the density from 0 to 255."""


class DeviceImage(Protocol):
    """A `ViewImage` that stays in GPU memory for the lifetime of this object."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def pointer(self) -> int:
        """The address of its contiguous rows, in the primary context of `device`."""
        ...

    @property
    def device(self) -> int: ...

    def to_host(self) -> ViewImage: ...


class PackedBlock(NamedTuple):
    """Packed cells whose top-left cell is (x, y); x is a multiple of 64."""

    x: int
    y: int
    cells: Packed


class TileBatch(NamedTuple):
    """The non-empty tiles of one or more whole tile rows, sorted by row, then by column."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    cells: Packed
    """Indexed [plane, row, tile]."""

    def find_live_words(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the row and the tile in `cells` of each non-empty word, sorted by y, then x."""
        rows, tiles = np.bitwise_or.reduce(self.cells, axis=0).nonzero()
        order = np.argsort(self.rows[tiles], kind="stable")
        return rows[order], tiles[order]


class Raster(Protocol):
    """A rectangle of cells that can be streamed any number of times."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def plane_count(self) -> int: ...

    def iter_blocks(self) -> Iterator[PackedBlock]:
        """Yield disjoint blocks ordered by y, then x. Cells in no block are dead.

        Each y is a multiple of 64 and each block has 64 rows, or as many as remain. A block may
        contain empty words. It is read-only, and valid only until the next one is requested.
        """
        ...


class CompressedRaster(ABC):
    """A Raster that stores repeated blocks once, and may have far too many cells to stream."""

    @abstractmethod
    def list_distinct_cells(self) -> Packed:
        """Return each distinct part once, in an unspecified arrangement."""

    @abstractmethod
    def map_cells(self, function: Callable[[Packed], Packed]) -> Raster:
        """Return the raster with `function`, which maps each cell alone and 0 to 0, applied."""

    @abstractmethod
    def iter_tile_batches(self) -> Iterator[TileBatch]:
        """Yield every non-empty tile. A batch of several tile rows has few tiles."""

    @abstractmethod
    def crop_box(self, box: Box) -> Raster:
        """Return the raster of `box`, which contains every live cell."""

    @abstractmethod
    def invert_cells(self) -> Raster:
        """Return the two-state raster with live and dead swapped."""

    @abstractmethod
    def compute_live_box(self) -> Box | None: ...

    @abstractmethod
    def sum_distinct_cells(self, function: Callable[[Packed], NDArray[np.integer]]) -> int:
        """Return about the sum of `function`, which gives a value for each row, over all parts."""

    @abstractmethod
    def count_population(self) -> int:
        """Return the number of cells whose state is not 0."""

    @abstractmethod
    def count_odd_cells(self) -> int: ...

    @abstractmethod
    def count_tiles(self) -> int:
        """Return an estimate of the number of non-empty tiles."""

    @abstractmethod
    def render_view(self, viewport: Viewport) -> ViewImage:
        """See `Engine.render_view`."""


def count_planes(state_count: int) -> int:
    """Return the number of bit planes that `state_count` states need."""
    return max(1, (state_count - 1).bit_length())


def compute_last_word_mask(width: int) -> np.uint64:
    """Return the bits of the last word that are cells, in a row of `width` cells."""
    return np.uint64((1 << ((width - 1) % WORD_BITS + 1)) - 1)


def pack_states(states: States, plane_count: int) -> Packed:
    """Return `states` packed into `plane_count` planes."""
    height, width = states.shape
    packed = np.zeros((plane_count, height, count_words(width) * 8), np.uint8)
    for plane in range(plane_count):
        bits = states if plane_count == 1 else states & (1 << plane)
        packed[plane, :, : ceil_div(width, 8)] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack_states(cells: Packed, width: int) -> States:
    """Return the states of the first `width` cells of each row of `cells`."""
    octets = np.ascontiguousarray(cells).view(np.uint8)
    states = np.unpackbits(octets[0], axis=1, count=width, bitorder="little")
    for plane in range(1, len(cells)):
        states |= np.unpackbits(octets[plane], axis=1, count=width, bitorder="little") << plane
    return states


def unpack_raster(raster: Raster) -> States:
    """Return the state of every cell of `raster`."""
    states = np.zeros((raster.height, raster.width), np.uint8)
    for x, y, cells in raster.iter_blocks():
        target = states[y : y + TILE_SIZE, x : x + cells.shape[2] * WORD_BITS]
        target[...] = unpack_states(cells, target.shape[1])
    return states


def mask_states_at_least(cells: Packed, min_state: int) -> Packed:
    """Return one plane that marks the cells whose state is `min_state` or higher."""
    mask = np.zeros(cells.shape[1:], np.uint64)
    if min_state >> len(cells):
        return mask
    mask = ~mask
    for index, plane in enumerate(cells):
        mask = mask & plane if min_state >> index & 1 else mask | plane
    return mask


def has_state_at_least(raster: Raster, min_state: int) -> bool:
    if 1 << raster.plane_count <= min_state:
        return False
    if isinstance(raster, CompressedRaster):
        return bool(mask_states_at_least(raster.list_distinct_cells(), min_state).any())
    return any(mask_states_at_least(cells, min_state).any() for _, _, cells in raster.iter_blocks())


def crop_columns(cells: Packed, x: int, width: int) -> Packed:
    """Return a copy of columns [x, x + width). Columns outside `cells` are dead."""
    first_word, shift = divmod(x, WORD_BITS)
    word_count = count_words(width)
    cropped = np.zeros((*cells.shape[:-1], word_count), np.uint64)

    def slice_overlap(offset: int) -> tuple[Packed, Packed]:
        start = max(0, -offset)
        stop = max(start, min(word_count, cells.shape[-1] - offset))
        return cropped[..., start:stop], cells[..., start + offset : stop + offset]

    target, source = slice_overlap(first_word)
    np.right_shift(source, np.uint64(shift), out=target)
    if shift:
        target, source = slice_overlap(first_word + 1)
        target |= source << np.uint64(WORD_BITS - shift)
    cropped[..., -1:] &= compute_last_word_mask(width)
    return cropped


def count_odd_cells(raster: Raster) -> int:
    """Return the number of cells in an odd state: the live cells of a History rule."""
    if isinstance(raster, CompressedRaster):
        return raster.count_odd_cells()
    return sum(int(np.bitwise_count(block.cells[0]).sum()) for block in raster.iter_blocks())


def count_live_cells(raster: Raster, limit: int | None = None) -> int:
    """Return the number of cells whose state is not 0. Counting may stop above `limit`."""
    if isinstance(raster, CompressedRaster):
        return raster.count_population()
    count = 0
    for block in raster.iter_blocks():
        count += int(np.bitwise_count(np.bitwise_or.reduce(block.cells)).sum())
        if limit is not None and count > limit:
            break
    return count
