"""Reflections of a tree, in time proportional to its distinct nodes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpulife.pattern.transforms import reverse_bits
from gpulife.quadtree.rasters import TreeRaster
from gpulife.quadtree.records import LEAF_SIZE
from gpulife.quadtree.store import NodeStore
from gpulife.quadtree.tree import NodeTable, Quadtree

_Leaves = NDArray[np.uint32]


def flip_tree_horizontally(raster: TreeRaster) -> TreeRaster:
    tree, width, height = raster.tree, raster.width, raster.height
    reflection = _reflect_square(tree, reverse_bits, [1, 0, 3, 2])
    x = width - tree.x - (1 << tree.level)
    return TreeRaster(reflection.translate(x, tree.y), width, height)


def flip_tree_vertically(raster: TreeRaster) -> TreeRaster:
    tree, width, height = raster.tree, raster.width, raster.height
    reflection = _reflect_square(tree, lambda leaves: leaves[:, :, ::-1], [2, 3, 0, 1])
    y = height - tree.y - (1 << tree.level)
    return TreeRaster(reflection.translate(tree.x, y), width, height)


def transpose_tree(raster: TreeRaster) -> TreeRaster:
    tree = raster.tree
    reflection = _reflect_square(tree, _transpose_leaves, [0, 2, 1, 3])
    return TreeRaster(reflection.translate(tree.y, tree.x), raster.height, raster.width)


def _reflect_square(
    tree: Quadtree, reflect_leaves: Callable[[_Leaves], _Leaves], quadrant_order: list[int]
) -> Quadtree:
    """Return the reflected square at (0, 0), in a new store."""
    leaves, levels = tree.to_table()
    table = NodeTable(reflect_leaves(leaves), [nodes[:, quadrant_order] for nodes in levels])
    return Quadtree.from_table(NodeStore(tree.store.plane_count), table)


def _transpose_leaves(leaves: _Leaves) -> _Leaves:
    columns, transposed = np.arange(LEAF_SIZE, dtype=np.uint32), np.zeros_like(leaves)
    for row in columns:
        transposed |= (leaves[:, :, row, np.newaxis] >> columns & 1) << row
    return transposed
