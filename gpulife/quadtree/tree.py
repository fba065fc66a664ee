"""`Quadtree`: an immutable set of cells on the plane, and the operations that derive others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import Box, Viewport
from gpulife.quadtree import evaluation
from gpulife.quadtree.evaluation import TILE_LEVEL, Evaluation
from gpulife.quadtree.records import LEAF_SIZE
from gpulife.quadtree.store import Indices, NodeStore
from gpulife.quadtree.summaries import MAX_LEVEL, Summary, draw_node, summarize_node
from gpulife.raster import ViewImage


class NodeTable(NamedTuple):
    """The distinct squares of a tree, independent of any store. The last level holds the root.

    A child is 0 if it is empty, and otherwise 1 + its row in the level below.
    """

    leaves: NDArray[np.uint32]
    """Indexed [leaf, plane, row]. Cell x of a row is bit x."""
    levels: Sequence[Indices]
    """From TILE_LEVEL up, each indexed [node, quadrant], in the order NW, NE, SW, SE."""


def compute_level(side: int) -> int:
    """Return the lowest level, from TILE_LEVEL, of a square with at least `side` cells a side."""
    return max(TILE_LEVEL, (side - 1).bit_length())


class Quadtree:
    """The node `index` of `store`, with its top-left cell at (x, y). All other cells are dead.

    Trees that share a store must be used from one thread at a time.
    """

    __slots__ = "__weakref__", "index", "level", "store", "x", "y"

    def __init__(
        self, store: NodeStore, index: int = 0, level: int = TILE_LEVEL, x: int = 0, y: int = 0
    ) -> None:
        self.store, self.index, self.level, self.x, self.y = store, index, level, x, y
        store.roots.add(self)

    @classmethod
    def from_table(cls, store: NodeStore, table: NodeTable, x: int = 0, y: int = 0) -> "Quadtree":
        leaves, levels = table
        store.reserve_records(len(leaves) * store.leaf_record_count + sum(map(len, levels)))
        indices = store.intern_leaves(leaves)
        for children in levels:
            indices = store.intern_nodes(np.append(np.uint32(0), indices)[children])
        return cls(store, int(indices.sum()), TILE_LEVEL + len(levels) - 1, x, y)

    @classmethod
    def from_box(cls, store: NodeStore, box: Box) -> "Quadtree":
        """Return the tree in which exactly the cells of `box` are in state 1."""
        level = compute_level(max(box.width, box.height))
        leaf = np.full((1, 1, LEAF_SIZE), 2**LEAF_SIZE - 1, np.uint32)
        levels = [np.ones((1, 4), np.uint32)] * (level - TILE_LEVEL + 1)
        right, bottom, side = box.x + box.width, box.y + box.height, 1 << level
        square = cls.from_table(store, NodeTable(leaf, levels), right - side, bottom - side)
        return square.extract_square(box.x, box.y, level)

    def to_table(self) -> NodeTable:
        """Return the squares in order of first use, so that equal trees give equal tables."""
        indices, levels = np.array([self.index] if self.index else [], np.uint32), []
        for _ in range(TILE_LEVEL, self.level + 1):
            children = np.append(np.uint32(0), self.store.pool[indices, :4])
            unique, positions, inverse = np.unique(children, return_index=True, return_inverse=True)
            order = np.argsort(positions)
            levels.append(np.argsort(order).astype(np.uint32)[inverse[1:]].reshape(-1, 4))
            indices = unique[order[1:]]
        return NodeTable(self.store.read_leaves(indices), levels[::-1])

    def copy_to(self, store: NodeStore) -> "Quadtree":
        """Return this tree in `store`, which has a plane for each of its states."""
        return (
            self if store is self.store else self.from_table(store, self.to_table(), self.x, self.y)
        )

    def translate(self, dx: int, dy: int) -> "Quadtree":
        return Quadtree(self.store, self.index, self.level, self.x + dx, self.y + dy)

    def summarize(self) -> Summary:
        """Return the summary, with its box in the plane's coordinates."""
        assert self.level <= MAX_LEVEL
        summary = summarize_node(self.store, self.index, self.level)
        box = summary.box
        return summary._replace(box=box and box._replace(x=box.x + self.x, y=box.y + self.y))

    def _find_square(self, level: int, column: int, row: int) -> int:
        """Return a square of the grid of `level` that starts at this tree's corner."""
        index, depth = self.index, max(0, self.level - level)
        if not (0 <= column < 1 << depth and 0 <= row < 1 << depth):
            return 0
        for _ in range(self.level, level):
            index = self.store.intern_node(index, 0, 0, 0)
        while depth and index:
            depth -= 1
            index = self.store.pool.item(index, (row >> depth & 1) * 2 + (column >> depth & 1))
        return index

    def extract_square(self, x: int, y: int, level: int) -> "Quadtree":
        """Return the cells in the square of `level` whose top-left cell is (x, y)."""
        store, side = self.store, 1 << level
        store.reserve_records(level)
        (column, dx), (row, dy) = divmod(x - self.x, side), divmod(y - self.y, side)
        if not (dx or dy):
            return Quadtree(store, self._find_square(level, column, row), level, x, y)
        squares = [self._find_square(level, column + i, row + j) for j in (0, 1) for i in (0, 1)]
        window = Quadtree(store, store.intern_node(*squares), level + 1)
        index = Evaluation(store, evaluation.SHIFT, level + 1, dx, dy).run(window)
        return Quadtree(store, index or 0, level, x, y)

    def merge_tree(self, source: "Quadtree", operation: int) -> "Quadtree":
        """Apply OVERLAY, TOGGLE, ERASE or KEEP with the cells of `source` within this square."""
        store = self.store
        source = source.copy_to(store).extract_square(self.x, self.y, self.level)
        store.reserve_records(1)
        pair = Quadtree(store, store.intern_node(self.index, source.index, 0, 0), self.level + 1)
        index = Evaluation(store, operation, pair.level).run(pair)
        return Quadtree(store, index or 0, self.level, self.x, self.y)

    def crop_box(self, box: Box) -> "Quadtree":
        """Return the cells within `box`, in a square that starts at its corner."""
        square = self.extract_square(box.x, box.y, compute_level(max(box.width, box.height)))
        if not square.index or (
            (live_box := square.summarize().box)
            and live_box.x + live_box.width <= box.x + box.width
            and live_box.y + live_box.height <= box.y + box.height
        ):
            return square
        return square.merge_tree(Quadtree.from_box(self.store, box), evaluation.KEEP)

    def tile_square(self) -> "Quadtree":
        """Return two by two copies of this square, starting with itself."""
        self.store.reserve_records(1)
        index = self.store.intern_node(*[self.index] * 4)
        return Quadtree(self.store, index, self.level + 1, self.x, self.y)

    def pad_square(self, level: int) -> "Quadtree":
        """Return these cells in the concentric square of `level`, if that is larger."""
        store = self.store
        if level <= self.level:
            return self
        store.reserve_records(4 * (level - self.level) + 1)
        nw, ne, sw, se = store.get_children(self.index)
        for _ in range(self.level, level):
            nw, ne = store.intern_node(0, 0, 0, nw), store.intern_node(0, 0, ne, 0)
            sw, se = store.intern_node(0, sw, 0, 0), store.intern_node(se, 0, 0, 0)
        margin = (1 << level - 1) - (1 << self.level - 1)
        index = store.intern_node(nw, ne, sw, se)
        return Quadtree(store, index, level, self.x - margin, self.y - margin)

    def trim_square(self) -> "Quadtree":
        """Return these cells in the smallest concentric square."""
        store = self.store
        store.reserve_records(1)
        level, quadrants = self.level, store.get_children(self.index)
        while level > TILE_LEVEL:
            rows = [store.get_children(quadrant) for quadrant in quadrants]
            inner_squares = [row.pop(3 - quadrant) for quadrant, row in enumerate(rows)]
            if any(map(any, rows)):
                break
            level, quadrants = level - 1, inner_squares
        margin = (1 << self.level - 1) - (1 << level - 1)
        index = store.intern_node(*quadrants)
        return Quadtree(store, index, level, self.x + margin, self.y + margin)

    def render_view(self, viewport: Viewport) -> ViewImage:
        """See `Engine.render_view`. Block indices are signed, and do not wrap."""
        left, top, column_count, row_count, shift = viewport
        image = np.zeros((row_count, column_count), np.uint8)
        level = min(MAX_LEVEL - 1, compute_level(max(column_count, row_count) << shift))
        shift = min(shift, level)
        side = 1 << level - shift
        for y in range(top // side * side, top + row_count, side):
            for x in range(left // side * side, left + column_count, side):
                if min(x, y) << shift >= -1 << MAX_LEVEL and max(x, y) << shift < 1 << MAX_LEVEL:
                    square = self.extract_square(x << shift, y << shift, level)
                    draw_node(self.store, square.index, level, x - left, y - top, shift, image)
        return image
