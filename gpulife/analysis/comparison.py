"""The first cell in which two universes differ."""

from collections.abc import Callable

import numpy as np

from gpulife.geometry import WORD_BITS, Box
from gpulife.pattern.tile_rows import iter_dense_tile_rows
from gpulife.raster import CompressedRaster, Raster
from gpulife.universe import Universe


def find_first_difference(first: Universe, second: Universe) -> tuple[int, int] | None:
    """Return (x, y), first in row-major order. The universes have the same topology and rule."""
    boxes = list(filter(None, (first.bounding_box(), second.bounding_box())))
    if not boxes:
        return None
    box = boxes[0].include_box(boxes[-1])
    regions = first.get_region(box), second.get_region(box)
    is_compressed = any(isinstance(region, CompressedRaster) for region in regions)
    offset = _compare_trees(*regions) if is_compressed else _compare_rows(*regions)
    return offset and (box.x + offset[0], box.y + offset[1])


def bisect_count(max_count: int, predicate: Callable[[int], bool]) -> int:
    """Return a count at which `predicate` becomes true. It is false at 0, true at `max_count`."""
    # The module bisect is limited to 63 bits.
    low, high = 0, max_count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if predicate(middle) else (middle, high)
    return high


def _compare_rows(first: Raster, second: Raster) -> tuple[int, int] | None:
    for first_row, second_row in zip(*map(iter_dense_tile_rows, (first, second)), strict=True):
        difference = np.bitwise_or.reduce(first_row.cells ^ second_row.cells, axis=0)
        if difference.any():
            row_index, word_index = divmod(int(np.argmax(difference != 0)), difference.shape[1])
            word = int(difference[row_index, word_index])
            return word_index * WORD_BITS + (word & -word).bit_length() - 1, first_row.y + row_index
    return None


def _compare_trees(first: Raster, second: Raster) -> tuple[int, int] | None:
    # Imported here because they load Numba.
    from gpulife.quadtree.rasters import build_tree
    from gpulife.quadtree.store import NodeStore

    store = NodeStore(first.plane_count)
    trees = build_tree(store, first), build_tree(store, second)

    def has_difference(box: Box) -> bool:
        # Within one store, equal squares have equal indices.
        first_square, second_square = (tree.crop_box(box) for tree in trees)
        return first_square.index != second_square.index

    if not has_difference(Box(0, 0, first.width, first.height)):
        return None
    height = bisect_count(first.height, lambda count: has_difference(Box(0, 0, first.width, count)))
    width = bisect_count(first.width, lambda count: has_difference(Box(0, 0, count, height)))
    return width - 1, height - 1
