"""Moves a `NodeTable` by one row: macrocell's squares are one row below those of a universe.

`Quadtree.extract_square` does the same for any offset, but takes several times as long.
The resulting tables may contain empty and duplicate squares.
"""

import numpy as np

from gpulife.quadtree.store import Indices
from gpulife.quadtree.tree import NodeTable


def pad_table(table: NodeTable) -> NodeTable:
    """Return the non-empty `table` in the centre of a square of the next level."""
    *levels, root = table.levels
    quadrants = np.fliplr(np.diag(root[0]))
    return NodeTable(table.leaves, [*levels, quadrants, np.array([[1, 2, 3, 4]], np.uint32)])


def shift_up(table: NodeTable) -> NodeTable:
    """Return the non-empty `table` moved up. Its top row must be empty."""
    return _flip_table(shift_down(_flip_table(table)))


def shift_down(table: NodeTable) -> NodeTable:
    """Return the non-empty `table` moved down. Its bottom row must be empty."""
    leaves, *levels = map(_prepend_empty_square, [table.leaves, *table.levels])
    bottom_row_flags = [leaves[:, :, -1].any(axis=1)]
    for children in levels[:-1]:
        bottom_row_flags.append(bottom_row_flags[-1][children[:, 2:]].any(axis=1))
    # A shifted square is a function of a square and of the bottom row of the one above it.
    uppers, squares, shifted_levels = np.zeros(1, np.int64), np.ones(1, np.int64), []
    for children, has_bottom_row in zip(levels[::-1], bottom_row_flags[::-1], strict=True):
        quadrants = children[squares]
        neighbours = np.hstack([children[uppers, 2:], quadrants[:, :2]]).astype(np.int64)
        pairs = neighbours * has_bottom_row[neighbours] << 32 | quadrants
        is_occupied = pairs != 0
        distinct_pairs, inverse = np.unique(pairs[is_occupied], return_inverse=True)
        quadrants[is_occupied] = inverse + 1
        shifted_levels.append(quadrants)
        uppers, squares = np.divmod(distinct_pairs, 1 << 32)
    shifted_leaves = np.concatenate([leaves[uppers, :, -1:], leaves[squares, :, :-1]], axis=2)
    return NodeTable(np.ascontiguousarray(shifted_leaves), shifted_levels[::-1])


def _flip_table(table: NodeTable) -> NodeTable:
    leaves = np.ascontiguousarray(table.leaves[:, :, ::-1])
    return NodeTable(leaves, [np.roll(children, 2, axis=1) for children in table.levels])


def _prepend_empty_square(squares: Indices) -> Indices:
    return np.concatenate([np.zeros((1, *squares.shape[1:]), np.uint32), squares])
