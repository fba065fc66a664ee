"""How the edges of a grid are joined, described by the copies of the grid that tile the plane.

     shifted torus     Klein bottle     cross-surface       sphere
      R   R   R          Я  Я  Я          180  Я  180      180  90  180     R is the grid, Я its
        R   R   R        R  R  R           ʁ   R   ʁ       270   R  270     mirror image, and a
          R   R   R      Я  Я  Я          180  Я  180      180  90  180     number a rotation.

The neighbours of a cell on an edge are the cells beside it in that tiling.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import Box, split_at_seam


class Orientation(NamedTuple):
    """A symmetry of the square: the flips, then the transposition."""

    flips_x: bool = False
    flips_y: bool = False
    transposes: bool = False

    def invert(self) -> "Orientation":
        return Orientation(self.flips_y, self.flips_x, True) if self.transposes else self


class Subregion(NamedTuple):
    """The cells of `source` in the grid, after `orientation`, are at `target` in the tiling."""

    target: Box
    source: Box
    orientation: Orientation


class EdgeJoin(NamedTuple):
    """The difference from a torus. The default is none."""

    twists_x: bool = False
    """Whether x is reversed across the top and bottom edges."""
    twists_y: bool = False
    shift_x: int = 0
    """Added to x across the bottom edge, before any twist."""
    shift_y: int = 0
    is_sphere: bool = False

    @property
    def name(self) -> str:
        if self.is_sphere:
            return "sphere"
        if self.twists_x or self.twists_y:
            return "cross-surface" if self.twists_x and self.twists_y else "Klein bottle"
        return "shifted torus" if self.shift_x or self.shift_y else "torus"

    @property
    def alters_top_edge(self) -> bool:
        return bool(self.twists_x or self.shift_x or self.is_sphere)

    @property
    def alters_left_edge(self) -> bool:
        return bool(self.twists_y or self.shift_y or self.is_sphere)

    def get_orientation(self, column: int, row: int) -> Orientation:
        """Return that of the copy in `column` and `row` of the tiling. The grid is in (0, 0)."""
        is_odd_column, is_odd_row = bool(column % 2), bool(row % 2)
        if self.is_sphere:
            return Orientation(is_odd_row, is_odd_column, is_odd_column != is_odd_row)
        return Orientation(self.twists_x and is_odd_row, self.twists_y and is_odd_column)

    def split_box(self, box: Box, width: int, height: int) -> Iterator[Subregion]:
        """Yield a partition of `box`, in the tiling by a grid of `width` and `height`."""
        for row, top, row_count in _split_axis(box.y, box.height, height):
            for column, left, column_count in _split_axis(box.x, box.width, width):
                orientation = self.get_orientation(column, row)
                # Two twists undo each other's shift.
                x_shift = self.shift_x * (row % 2 if self.twists_x else row)
                y_shift = self.shift_y * (column % 2 if self.twists_y else column)
                xs, ys = (left, column_count), (top, row_count)
                if orientation.transposes:
                    xs, ys = ys, xs
                for x, source_x, x_length in _map_range(*xs, width, orientation.flips_x, x_shift):
                    for y, source_y, y_length in _map_range(
                        *ys, height, orientation.flips_y, y_shift
                    ):
                        target = Box(x, y, x_length, y_length)
                        if orientation.transposes:
                            target = Box(y, x, y_length, x_length)
                        yield Subregion(
                            target, Box(source_x, source_y, x_length, y_length), orientation
                        )

    def locate_cell[T: (int, NDArray[np.int64])](
        self, x: T, y: T, width: int, height: int
    ) -> tuple[T, T]:
        """Return the cell of the grid that is at (x, y) in the tiling. Both may be arrays."""
        column, x, row, y = x // width, x % width, y // height, y % height
        flips_x, flips_y = self.twists_x * (row % 2), self.twists_y * (column % 2)
        if self.is_sphere:
            flips_x, flips_y, swap = row % 2, column % 2, (column + row) % 2 * (y - x)
            x, y = x + swap, y - swap
        x = x + self.shift_x * (flips_x if self.twists_x else row)
        y = y + self.shift_y * (flips_y if self.twists_y else column)
        return (x - flips_x * (2 * x + 1)) % width, (y - flips_y * (2 * y + 1)) % height


def _split_axis(start: int, length: int, axis_size: int) -> Iterator[tuple[int, int, int]]:
    """Yield (index of the copy, start, length) for each copy that the range overlaps."""
    for index in range(start // axis_size, (start + length - 1) // axis_size + 1):
        first = max(start, index * axis_size)
        yield index, first, min(start + length, (index + 1) * axis_size) - first


def _map_range(
    start: int, length: int, axis_size: int, is_flipped: bool, shift: int
) -> Iterator[tuple[int, int, int]]:
    """Yield (start in the tiling, start in the grid, length) for a range within one copy."""
    source_start = -(start + shift) - length if is_flipped else start + shift
    for offset, source, part_length in split_at_seam(source_start, length, axis_size):
        yield start + (length - offset - part_length if is_flipped else offset), source, part_length
