"""The base class of backends that store a grid of words, and its reading and editing of boxes."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.base import Backend, BackendConfig, StampMode
from gpulife.backends.stamping import merge_cells
from gpulife.engines.base import TileCounts
from gpulife.engines.random_fill import generate_soup
from gpulife.geometry import (
    TILE_SIZE,
    WORD_BITS,
    Box,
    Grid,
    Segment,
    count_words,
    split_at_seam,
)
from gpulife.pattern import Pattern
from gpulife.raster import (
    Packed,
    PackedBlock,
    Raster,
    compute_last_word_mask,
    crop_columns,
)
from gpulife.rules import Rule

MAX_BLOCK_WORDS = 1 << 18
"""The maximum number of words per plane that an operation holds in memory at a time."""
MAX_GAP_TILES = 32
"""Reading up to this many empty tiles is cheaper than starting another block."""


class Occupancy(NamedTuple):
    """An entry for each tile row and for each tile. Zero guarantees that it is empty."""

    tile_rows: NDArray[Any]
    tiles: NDArray[Any]


class GridBackend(Backend):
    grid: Grid
    _first_row = 0

    def __init__(self, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        super().__init__(config, grid, rule)
        self.can_skip_periods = config.skip_settled and config.engine != "reference"

    @abstractmethod
    def get_occupancy(self, box: Box) -> Occupancy | None:
        """Return the occupancy of the grid, or None if reading all of `box` would cost less."""

    @abstractmethod
    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        """See `Engine.read_words`."""

    def view_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        """Like `read_words`, but the result may be the backend's own memory."""
        return self.read_words(top, row_count, first_word, word_count)

    @abstractmethod
    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        """See `Engine.write_words`."""

    @abstractmethod
    def count_tiles(self, tile_rows: range) -> TileCounts:
        """Return the population of each tile of `tile_rows`, indexed [tile row, tile column]."""

    @abstractmethod
    def compute_row_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        """Return `compute_digest_sums` for the cells of `tile_rows`."""

    @abstractmethod
    def read_projections(self) -> tuple[Packed, Packed]:
        """See `DeviceEngine.read_projections`."""

    @property
    def is_settled(self) -> bool:
        """Whether steps are known to need no kernel, until the next edit."""
        return False

    def suspend_activation(self) -> AbstractContextManager[None]:
        """Within it, edits may activate no tile. `retest_tiles` must precede the next step."""
        return nullcontext()

    def retest_tiles(self, tile_rows: range, valid_rows: range) -> None:
        """See `TileScheduler.retest_tiles`."""

    def get_region(self, box: Box) -> Raster:
        return Region(self, box)

    def stamp_raster(self, box: Box, raster: Raster, mode: StampMode) -> None:
        if isinstance(raster, Region) and raster.backend is self:
            raster = Pattern.from_raster(raster)
        if mode == "replace":
            self.erase_box(box)
        for block in raster.iter_blocks():
            self.stamp_block(box, block, mode)

    def fill_box(self, box: Box, density: float, seed: int) -> None:
        for _, top, height in split_at_seam(box.y, box.height, self.grid.height):
            for _, left, width in split_at_seam(box.x, box.width, self.grid.width):
                self.fill_unwrapped_box(Box(left, top, width, height), density, seed)

    def fill_unwrapped_box(self, box: Box, density: float, seed: int) -> None:
        """Overwrite `box`, which does not cross the seam, with random cells."""
        for block in _split_box(box):
            first_word, shift = divmod(block.x, WORD_BITS)
            word_count = count_words(shift + block.width)
            extent = (self._first_row + block.y, block.height, first_word, word_count)
            cells = generate_soup(
                *extent, self.grid.plane_count, density, seed, self.config.threads
            )
            self.stamp_unwrapped_box(block, cells, shift, "replace")

    def erase_box(self, box: Box) -> None:
        for x, y, cells in Region(self, box).iter_blocks():
            if cells.any():
                self.stamp_block(box, PackedBlock(x, y, np.zeros_like(cells)), "replace")

    def copy_from(self, source: Backend) -> None:
        box = Box(0, 0, self.grid.width, self.grid.height)
        region = source.delegate.get_region(box)
        if not isinstance(region, Region) or region.plane_count != self.grid.plane_count:
            for block in region.iter_blocks():
                self.stamp_block(box, block, "replace")
            return
        for y, spans in region.iter_occupied_spans():
            row_count = min(TILE_SIZE, box.height - y)
            for start, stop in spans:
                cells = region.backend.view_words(y, row_count, start, stop - start)
                self.write_words(y, start, cells)

    def copy_without_kernels(self, source: "GridBackend") -> None:
        """Do `copy_from` with no kernel of `source`, which may have raised KernelError."""
        for top in range(0, self.grid.height, TILE_SIZE):
            row_count = min(TILE_SIZE, self.grid.height - top)
            if (cells := source.read_words(top, row_count, 0, self.grid.word_count)).any():
                self.write_words(top, 0, cells)

    def read_box(self, box: Box) -> Packed:
        row_blocks = []
        for _, top, row_count in split_at_seam(box.y, box.height, self.grid.height):
            first_segment, *wrapped_segments = split_at_seam(box.x, box.width, self.grid.width)
            cells = self._read_segment(top, row_count, first_segment, box.width)
            for segment in wrapped_segments:
                cells |= self._read_segment(top, row_count, segment, box.width)
            row_blocks.append(cells)
        return row_blocks[0] if len(row_blocks) == 1 else np.concatenate(row_blocks, axis=1)

    def _read_segment(self, top: int, row_count: int, segment: Segment, width: int) -> Packed:
        """Return rows of `width` cells that contain the columns of `segment` at its offset."""
        offset, left, length = segment
        first_word, shift = divmod(left, WORD_BITS)
        cells = self.read_words(top, row_count, first_word, count_words(shift + length))
        if shift or length < width:
            return crop_columns(cells, shift - offset, width)
        cells[..., -1] &= compute_last_word_mask(width)
        return cells

    def stamp_block(self, box: Box, block: PackedBlock, mode: StampMode) -> None:
        """Stamp one `block`, of any plane count, of a raster that is positioned at `box`."""
        x, y, cells = block
        width, plane_count = min(cells.shape[2] * WORD_BITS, box.width - x), self.grid.plane_count
        if len(cells) != plane_count:
            padding = max(0, plane_count - len(cells))
            cells = np.pad(cells[:plane_count], ((0, padding), (0, 0), (0, 0)))
        for row, top, height in split_at_seam(box.y + y, cells.shape[1], self.grid.height):
            for column, left, length in split_at_seam(box.x + x, width, self.grid.width):
                target = Box(left, top, length, height)
                self.stamp_unwrapped_box(target, cells[:, row:], column, mode)

    def stamp_unwrapped_box(self, box: Box, source: Packed, column: int, mode: StampMode) -> None:
        """Stamp `source`, from row 0 and `column`, onto `box`, which does not cross the seam."""
        first_word, shift = divmod(box.x, WORD_BITS)
        word_count = count_words(shift + box.width)
        covers_words = not shift and (
            box.x + box.width == self.grid.width or not box.width % WORD_BITS
        )
        if mode == "replace" and covers_words:
            cells = np.zeros((len(source), box.height, word_count), np.uint64)
        else:
            cells = np.ascontiguousarray(self.read_words(box.y, box.height, first_word, word_count))
        merge_cells(cells, box._replace(x=shift, y=0), source, column, mode)
        self.write_words(box.y, first_word, cells)


def _split_box(box: Box) -> Iterator[Box]:
    """Yield boxes of at most MAX_BLOCK_WORDS words that partition `box`."""
    width = min(box.width, MAX_BLOCK_WORDS * WORD_BITS)
    height = MAX_BLOCK_WORDS // count_words(width)
    for y in range(0, box.height, height):
        for x in range(0, box.width, width):
            yield Box(box.x + x, box.y + y, min(width, box.width - x), min(height, box.height - y))


@dataclass(frozen=True)
class Region:
    """A lazy Raster over `box`: it reads the cells from `backend` during iteration."""

    backend: GridBackend
    box: Box

    @property
    def width(self) -> int:
        return self.box.width

    @property
    def height(self) -> int:
        return self.box.height

    @property
    def plane_count(self) -> int:
        return self.backend.grid.plane_count

    def iter_blocks(self) -> Iterator[PackedBlock]:
        box, max_word_count = self.box, MAX_BLOCK_WORDS // TILE_SIZE
        for y, spans in self.iter_occupied_spans():
            height = min(TILE_SIZE, box.height - y)
            for start, stop in spans:
                for word in range(start, stop, max_word_count):
                    x = word * WORD_BITS
                    width = min(min(max_word_count, stop - word) * WORD_BITS, box.width - x)
                    cells = self.backend.read_box(Box(box.x + x, box.y + y, width, height))
                    yield PackedBlock(x, y, cells)

    def iter_occupied_spans(self) -> Iterator[tuple[int, list[tuple[int, int]]]]:
        """Yield each tile row's y, and its spans of words (start, stop) that may be non-zero."""
        grid, box = self.backend.grid, self.box
        is_small = box.height <= TILE_SIZE and box.width <= MAX_GAP_TILES * WORD_BITS
        occupancy = None if is_small else self.backend.get_occupancy(box)
        if occupancy is None:
            for y in range(0, box.height, TILE_SIZE):
                yield y, [(0, count_words(box.width))]
            return
        tile_rows = _find_overlapping_tiles(box.y, box.height, grid.height)
        tile_columns = _find_overlapping_tiles(box.x, box.width, grid.width)
        for index in np.flatnonzero(occupancy.tile_rows[tile_rows].any(axis=0)).tolist():
            column_mask = occupancy.tiles[tile_rows[:, index]].any(axis=0)
            word_indices = np.flatnonzero(column_mask[tile_columns].any(axis=0))
            if len(word_indices):
                gaps = np.flatnonzero(np.diff(word_indices) > MAX_GAP_TILES)
                starts = [int(word_indices[0]), *word_indices[gaps + 1].tolist()]
                stops = [*(word_indices[gaps] + 1).tolist(), int(word_indices[-1]) + 1]
                yield index * TILE_SIZE, list(zip(starts, stops, strict=True))


def _find_overlapping_tiles(start: int, length: int, axis_size: int) -> NDArray[np.int64]:
    """Return an array whose column i holds 3 tile indices that cover 64 cells from start + 64 i."""
    first = (start + np.arange(0, length, TILE_SIZE)) % axis_size
    last = first + TILE_SIZE - 1
    coordinates = first, np.minimum(last, axis_size - 1), last % axis_size
    return np.stack([coordinate // TILE_SIZE for coordinate in coordinates])
