"""Converts a `NodeTable` to the lines of a macrocell file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from gpulife.engines.jit import kernel
from gpulife.formats.macrocell_decoder import (
    BITMAP_LEVEL,
    BITMAP_SIZE,
    DEAD,
    LIVE,
    NEWLINE,
    ROW_END,
    SPACE,
    ZERO,
)
from gpulife.quadtree.records import LEAF_LEVEL, LEAF_SIZE, hash_node
from gpulife.quadtree.store import Indices
from gpulife.quadtree.tree import NodeTable
from gpulife.raster import unpack_states
from gpulife.system.memory import require_memory

_BATCH_LINES = 1 << 15
_MAX_LINE_BYTES = BITMAP_SIZE * (BITMAP_SIZE + 1) + 1
_BYTES_PER_SQUARE = 32
"""The memory that `_merge_duplicates` needs for each row."""


def encode_nodes(table: NodeTable, is_multistate: bool) -> Iterator[bytes]:
    """Yield each level's lines, from the lowest, without empty or duplicate squares."""
    first_level = 1 if is_multistate else BITMAP_LEVEL
    square_count = len(table.leaves) << 2 * (LEAF_LEVEL - first_level)
    require_memory(square_count * _BYTES_PER_SQUARE, "the macrocell file's leaves")
    squares = (
        _split_into_states(table.leaves) if is_multistate else _split_into_bitmaps(table.leaves)
    )
    levels = []
    for _ in range(first_level, LEAF_LEVEL):
        distinct_squares, numbers = _merge_duplicates(squares.reshape(-1, 4))
        levels.append(distinct_squares)
        squares = _group_quadrants(numbers.reshape(squares.shape[:-1]))
    distinct_squares, numbers = _merge_duplicates(squares.reshape(-1, 4))
    for children in table.levels:
        levels.append(distinct_squares)
        distinct_squares, numbers = _merge_duplicates(np.append(np.uint32(0), numbers)[children])
    levels.append(distinct_squares)

    text = np.empty(_BATCH_LINES * _MAX_LINE_BYTES, np.uint8)
    child_offset = line_count = 0
    for level, nodes in enumerate(levels, first_level):
        for start in range(0, len(nodes), _BATCH_LINES):
            batch = np.ascontiguousarray(nodes[start : start + _BATCH_LINES], np.uint32)
            if level == first_level and not is_multistate:
                length = _format_bitmaps(batch.astype(np.uint16).view(np.uint8), text)
            else:
                length = _format_nodes(level, batch, child_offset, text)
            yield text[:length].tobytes()
        child_offset, line_count = line_count, line_count + len(nodes)


def _split_into_states(leaves: Indices) -> NDArray[Any]:
    """Return the squares of 2×2 cells, indexed [leaf, y, x, quadrant]."""
    packed = leaves.view(np.uint64).swapaxes(0, 1)
    return _group_quadrants(unpack_states(packed, LEAF_SIZE**2).reshape(-1, LEAF_SIZE, LEAF_SIZE))


def _split_into_bitmaps(leaves: Indices) -> NDArray[Any]:
    """Return the squares of 8×8 cells, indexed [leaf, y, x, pair of rows]."""
    side = LEAF_SIZE // BITMAP_SIZE
    rows = leaves.view(np.uint8).reshape(-1, side, BITMAP_SIZE, side)
    return np.ascontiguousarray(rows.swapaxes(2, 3)).view(np.uint16)


def _group_quadrants(values: NDArray[Any]) -> NDArray[Any]:
    """Convert an array indexed [leaf, y, x] to one indexed [leaf, y // 2, x // 2, quadrant]."""
    side = values.shape[1] // 2
    return values.reshape(-1, side, 2, side, 2).swapaxes(2, 3).reshape(-1, side, side, 4)


def _merge_duplicates(squares: NDArray[Any]) -> tuple[Indices, Indices]:
    """Return the distinct non-zero rows, and for each row 0 or 1 + its index among them."""
    distinct_squares = np.empty(squares.shape, np.uint32)
    numbers = np.zeros(len(squares), np.uint32)
    slots = np.zeros(2 << len(squares).bit_length(), np.uint32)
    return distinct_squares[: _number_squares(squares, slots, distinct_squares, numbers)], numbers


@kernel
def _number_squares(squares: Any, slots: Any, distinct_squares: Any, numbers: Any) -> int:
    count = 0
    for row in range(len(squares)):
        square = squares[row]
        nw, ne, sw, se = int64(square[0]), int64(square[1]), int64(square[2]), int64(square[3])
        slot = hash_node(nw, ne, sw, se) >> 1
        while nw | ne | sw | se and not numbers[row]:
            slot = slot + 1 & len(slots) - 1
            if not slots[slot]:
                for quadrant in range(4):
                    distinct_squares[count, quadrant] = square[quadrant]
                count += 1
                slots[slot] = count
            other = distinct_squares[slots[slot] - 1]
            if other[0] == nw and other[1] == ne and other[2] == sw and other[3] == se:
                numbers[row] = slots[slot]
    return count


@kernel
def _format_bitmaps(bitmaps: Any, text: Any) -> int:
    """Write a line for each bitmap, which has a byte for each row. Return the text's length."""
    length = 0
    for bitmap in bitmaps:
        line_end = length
        for row in bitmap:
            bits = int64(row)
            while bits:
                text[length] = LIVE if bits & 1 else DEAD
                length, bits = length + 1, bits >> 1
            text[length] = ROW_END
            length += 1
            line_end = length if row else line_end
        text[line_end] = NEWLINE
        length = line_end + 1
    return length


@kernel
def _format_nodes(level: int, nodes: Any, child_offset: int, text: Any) -> int:
    length = 0
    for node in nodes:
        for column in range(5):
            number = int64(node[column - 1]) if column else level
            number += child_offset if column and number else 0
            digit_count, power_of_ten = 1, 10
            while number >= power_of_ten:
                digit_count, power_of_ten = digit_count + 1, power_of_ten * 10
            for offset in range(length + digit_count - 1, length - 1, -1):
                text[offset], number = ZERO + number % 10, number // 10
            text[length + digit_count] = SPACE if column < 4 else NEWLINE
            length += digit_count + 1
    return length
