"""Rectangles of cells, grid dimensions and the integer arithmetic on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

WORD_BITS = 64
"""Cells in a word."""

TILE_SIZE = 64
"""Rows in a tile. A tile is one word wide."""

TILE_SHIFT = TILE_SIZE.bit_length() - 1

BoxLike = tuple[int, int, int, int]
"""(x, y, width, height), not yet validated."""

Segment = tuple[int, int, int]
"""The part of a range on one side of the seam: (offset in the range, grid coordinate, length)."""

MAX_PLANE_COORDINATE = 2**62
"""On the infinite plane, x and y are from the negative of this to this."""


def ceil_div(dividend: int, divisor: int) -> int:
    """Return `dividend / divisor` rounded up, exactly. Numba kernels may call it."""
    return -(-dividend // divisor)


def round_up(value: int, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `value`."""
    return ceil_div(value, multiple) * multiple


def is_power_of_two(value: int) -> bool:
    return value.bit_count() == 1


def count_blocks(cell_count: int, shift: int) -> int:
    """Return the number of blocks of 2**shift cells that cover `cell_count` cells."""
    return -(-cell_count >> shift)


def count_words(cell_count: int) -> int:
    """Return the number of words that hold `cell_count` cells."""
    return ceil_div(cell_count, WORD_BITS)


def compute_tile_range(start: int, length: int, margin: int, axis_size: int) -> tuple[int, int]:
    """Return (start, stop) of the tiles within `margin` of a cell range. Indices are unwrapped."""
    tile_count = ceil_div(axis_size, TILE_SIZE)
    low, high = start - margin, min(start + length, axis_size) - 1 + margin
    if high - low >= axis_size - 1:
        return 0, tile_count
    first = low // TILE_SIZE if low >= 0 else (low + axis_size) // TILE_SIZE - tile_count
    last = high // TILE_SIZE if high < axis_size else (high - axis_size) // TILE_SIZE + tile_count
    return first, last + 1


def split_at_seam(start: int, length: int, axis_size: int) -> Iterator[Segment]:
    """Yield the one or two segments of the range [start, start + length) modulo `axis_size`."""
    start %= axis_size
    first_length = min(length, axis_size - start)
    yield 0, start, first_length
    if first_length < length:
        yield first_length, 0, length - first_length


class Box(NamedTuple):
    """A rectangle of cells whose top-left cell is (x, y)."""

    x: int
    y: int
    width: int
    height: int

    def compute_margin(self, inner: "Box") -> int:
        """Return the smallest gap to an edge of `inner`, which is negative if that protrudes."""
        left, top = inner.x - self.x, inner.y - self.y
        return min(left, top, self.width - left - inner.width, self.height - top - inner.height)

    def translate(self, dx: int, dy: int) -> "Box":
        return Box(self.x + dx, self.y + dy, self.width, self.height)

    def include_box(self, other: "Box") -> "Box":
        """Return the smallest box that contains this one and `other`."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        return Box(x, y, right - x, max(self.y + self.height, other.y + other.height) - y)

    def align_outwards(self, multiple: int, margin: int = 0) -> "Box":
        """Return the box grown by at least `margin`, with each edge at a multiple of `multiple`."""
        x, y = ((start - margin) // multiple * multiple for start in self[:2])
        right, bottom = self.x + self.width + margin, self.y + self.height + margin
        return Box(x, y, round_up(right, multiple) - x, round_up(bottom, multiple) - y)


PLANE_BOX = Box(*[-MAX_PLANE_COORDINATE] * 2, *[2 * MAX_PLANE_COORDINATE + 1] * 2)
"""Every cell of the infinite plane that may be live."""


@dataclass(frozen=True)
class Grid:
    """The dimensions of a universe. If `wraps` is false, cells beyond the edge are always dead."""

    width: int
    height: int
    plane_count: int = 1
    wraps: bool = True

    @property
    def word_count(self) -> int:
        """Words in a row, which is also the number of tile columns."""
        return count_words(self.width)

    @property
    def tile_row_count(self) -> int:
        return ceil_div(self.height, TILE_SIZE)

    @property
    def packed_bytes(self) -> int:
        """The size of one generation."""
        return self.plane_count * self.height * self.word_count * 8


class Viewport(NamedTuple):
    """A rectangle of square blocks, each 2**shift cells on a side.

    Blocks are aligned to cell (0, 0), so those at the right and bottom edges may be partial.
    Block indices wrap: pixel [j, i] of a view shows the block in column
    (left + i) % count_blocks(width, shift), and likewise for the row. `left` and `top` are in
    range; `column_count` and `row_count` are from 1 to the number of blocks. On the infinite
    plane, block indices are signed and do not wrap.
    """

    left: int
    top: int
    column_count: int
    row_count: int
    shift: int

    def coarsen(self, shift: int) -> "Viewport":
        """Return the blocks of 2**shift cells that cover these, which are no larger."""
        difference = shift - self.shift
        left, top = self.left >> difference, self.top >> difference
        right = count_blocks(self.left + self.column_count, difference)
        bottom = count_blocks(self.top + self.row_count, difference)
        return Viewport(left, top, right - left, bottom - top, shift)
