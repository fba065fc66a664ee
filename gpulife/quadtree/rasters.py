"""Conversions between quadtrees and rasters."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from gpulife.engines.jit import kernel
from gpulife.errors import SizeError
from gpulife.geometry import TILE_SIZE, WORD_BITS, Box, Viewport
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import (
    IntArray,
    LazyRaster,
    TileRow,
    convert_to_blocks,
    iter_tile_rows,
)
from gpulife.quadtree.evaluation import OVERLAY, TILE_LEVEL, TOGGLE
from gpulife.quadtree.records import LEAF_LEVEL, LEAF_SIZE, as_int64_pointer, intern_node
from gpulife.quadtree.store import Indices, NodeStore
from gpulife.quadtree.summaries import MAX_LEVEL
from gpulife.quadtree.tree import NodeTable, Quadtree, compute_level
from gpulife.raster import CompressedRaster, Packed, PackedBlock, Raster, TileBatch, ViewImage

_BATCH_LEAF_COUNT = 1 << 16
_BATCH_TILE_COUNT = 1 << 10
_MAX_ROW_TILES = 1 << 22

Leaves = tuple[IntArray, IntArray, NDArray[np.uint32]]
"""The columns, the rows and the cells [leaf, plane, row] of leaves, at distinct positions."""


@dataclass(frozen=True, eq=False)
class TreeRaster(CompressedRaster):
    """A Raster of the cells of `tree`, all of which are in the box (0, 0, width, height)."""

    tree: Quadtree
    width: int
    height: int

    @classmethod
    def from_box(cls, tree: Quadtree, box: Box) -> "TreeRaster":
        # Cropping shifts every node. For a small box, that costs less than a summary.
        is_large = tree.level <= min(MAX_LEVEL, compute_level(max(box.width, box.height)) + 2)
        live_box = tree.summarize().box if is_large else None
        if not live_box or box.compute_margin(live_box) < 0:
            tree = tree.crop_box(box)
        return cls(tree.translate(-box.x, -box.y), box.width, box.height)

    @property
    def plane_count(self) -> int:
        return self.tree.store.plane_count

    def list_distinct_cells(self) -> Packed:
        return _view_as_packed(self.tree.to_table().leaves)

    def map_cells(self, function: Callable[[Packed], Packed]) -> "TreeRaster":
        tree, table = self.tree, self.tree.to_table()
        cells = function(_view_as_packed(table.leaves))
        table = table._replace(leaves=np.ascontiguousarray(cells.swapaxes(0, 1)).view(np.uint32))
        return replace(self, tree=Quadtree.from_table(NodeStore(len(cells)), table, tree.x, tree.y))

    def crop_box(self, box: Box) -> "TreeRaster":
        return TreeRaster(self.tree.translate(-box.x, -box.y), box.width, box.height)

    def invert_cells(self) -> "TreeRaster":
        solid = Quadtree.from_box(self.tree.store, Box(0, 0, self.width, self.height))
        return replace(self, tree=solid.merge_tree(self.tree, TOGGLE))

    def compute_live_box(self) -> Box | None:
        return self.tree.summarize().box

    def sum_distinct_cells(self, function: Callable[[Packed], NDArray[np.integer]]) -> int:
        leaves, levels = self.tree.to_table()
        sums = function(_view_as_packed(leaves)).astype(np.float64)
        for children in levels:
            sums = np.append(0, sums)[children].sum(axis=1)
        return int(sums.sum())

    def count_population(self) -> int:
        return self.tree.summarize().population

    def count_odd_cells(self) -> int:
        return self.tree.summarize().odd_count

    def count_tiles(self) -> int:
        return self.tree.summarize().tile_count

    def render_view(self, viewport: Viewport) -> ViewImage:
        return self.tree.render_view(viewport)

    def __reduce__(self) -> tuple[Any, ...]:
        leaves, levels = self.tree.to_table()
        return restore_raster, (leaves, levels, self.tree.x, self.tree.y, self.width, self.height)

    def iter_blocks(self) -> Iterator[PackedBlock]:
        return convert_to_blocks(self.iter_tile_rows(), self.height)

    def iter_tile_rows(self) -> Iterator[TileRow]:
        return iter_tile_rows(self)

    def iter_tile_batches(self) -> Iterator[TileBatch]:
        tree = self.tree.extract_square(0, 0, compute_level(max(self.width, self.height)))
        # A table is unaffected by a garbage collection between two rows.
        leaves, levels = tree.to_table()
        leaves = np.concatenate([np.zeros((1, *leaves.shape[1:]), np.uint32), leaves])
        # An entry is whole rows of non-empty nodes: (level, [rows, columns, rows in the table]).
        stack = [(tree.level, np.zeros((3, 1), np.int64))] if tree.index else []
        while stack:
            level, entries = stack.pop()
            rows, columns, nodes = entries
            if len(rows) > _BATCH_TILE_COUNT and rows[0] != rows[-1]:
                split = np.searchsorted(rows, max(rows[0] + 1, rows[len(rows) // 2]))
                stack += [(level, entries[:, split:]), (level, entries[:, :split])]
                continue
            children = levels[level - TILE_LEVEL][nodes].reshape(-1, 2, 2)
            if level == TILE_LEVEL:
                halves = leaves[children].transpose(3, 1, 4, 0, 2)
                cells = np.ascontiguousarray(halves).view(np.uint64)
                yield TileBatch(rows, columns, cells.reshape(self.plane_count, TILE_SIZE, -1))
                continue
            if len(columns) > _MAX_ROW_TILES:
                raise SizeError(f"a row of the pattern has more than {_MAX_ROW_TILES:,} tiles")
            parents, dys, dxs = children.nonzero()
            child_nodes = children[parents, dys, dxs] - 1
            entries = np.stack([2 * rows[parents] + dys, 2 * columns[parents] + dxs, child_nodes])
            stack.append((level - 1, entries[:, np.argsort(entries[0], kind="stable")]))


def restore_raster(
    leaves: NDArray[np.uint32], levels: list[Indices], x: int, y: int, width: int, height: int
) -> TreeRaster:
    """Return a pickled raster. Pickles refer to this function by its module and name."""
    tree = Quadtree.from_table(NodeStore(leaves.shape[1]), NodeTable(leaves, levels), x, y)
    return TreeRaster(tree, width, height)


def _view_as_packed(leaves: NDArray[np.uint32]) -> Packed:
    return leaves.view(np.uint64).swapaxes(0, 1)


def build_tree(store: NodeStore, raster: Raster) -> Quadtree:
    """Return the cells of `raster`, with its top-left cell at (0, 0)."""
    if isinstance(raster, TreeRaster):
        return raster.tree.copy_to(store)
    side = max(raster.width, raster.height)
    if isinstance(raster, LazyRaster | Pattern):
        # Their blocks may be a single tile each.
        parts = (_split_tiles(*tile_row) for tile_row in iter_tile_rows(raster))
        return build_tree_from_leaves(store, compute_level(side), parts)
    return build_tree_from_blocks(store, side, raster.iter_blocks())


def build_tree_from_blocks(store: NodeStore, side: int, blocks: Iterable[PackedBlock]) -> Quadtree:
    """Return the cells of `blocks`, whose coordinates are from 0 to below `side`."""
    return build_tree_from_leaves(store, compute_level(side), map(_split_block, blocks))


def build_tree_from_half_words(
    store: NodeStore, side: int, batches: Iterable[tuple[IntArray, IntArray, IntArray]]
) -> Quadtree:
    """Return the cells of `batches`, which hold arguments of `PatternBuilder.paint_half_words`."""
    tree = Quadtree(store, 0, compute_level(side))
    for ys, columns, bits in batches:
        order = np.lexsort((columns, ys // LEAF_SIZE))
        (rows, offsets), columns = np.divmod(ys[order], LEAF_SIZE), columns[order]
        is_first = np.append(True, (np.diff(rows) != 0) | (np.diff(columns) != 0))
        leaves = np.zeros((np.count_nonzero(is_first), len(bits), LEAF_SIZE), np.uint32)
        leaves[np.cumsum(is_first) - 1, :, offsets] = bits[:, order].T
        tree = _add_leaves(tree, [(columns[is_first], rows[is_first], leaves)])
    return tree


def build_tree_from_leaves(store: NodeStore, level: int, parts: Iterable[Leaves]) -> Quadtree:
    """Return the square of `level` at (0, 0) that contains the leaves of all `parts`."""
    tree, batch, leaf_count = Quadtree(store, 0, level), [], 0
    for part in parts:
        batch.append(part)
        if (leaf_count := leaf_count + len(part[0])) >= _BATCH_LEAF_COUNT:
            tree, batch, leaf_count = _add_leaves(tree, batch), [], 0
    return _add_leaves(tree, batch) if leaf_count else tree


def _split_block(block: PackedBlock) -> Leaves:
    x, y, cells = block
    return _split_tiles(y, np.arange(cells.shape[2]) + x // WORD_BITS, cells)


def _split_tiles(y: int, tile_columns: IntArray, cells: Packed) -> Leaves:
    if cells.shape[1] < TILE_SIZE:
        cells, short_cells = np.zeros((len(cells), TILE_SIZE, cells.shape[2]), np.uint64), cells
        cells[:, : short_cells.shape[1]] = short_cells
    halves = np.ascontiguousarray(cells).view(np.uint32).reshape(len(cells), 2, LEAF_SIZE, -1)
    rows, columns = halves.any(axis=(0, 2)).nonzero()
    leaf_columns = 2 * tile_columns[columns >> 1] + (columns & 1)
    return leaf_columns, rows + y // LEAF_SIZE, halves[:, rows, :, columns]


def _add_leaves(tree: Quadtree, parts: list[Leaves]) -> Quadtree:
    store = tree.store
    columns, rows, leaves = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
    capacity, node_count = 4 * len(columns) + tree.level, 0
    while not node_count:
        trie = np.zeros((capacity, 5), np.int32)
        path = np.zeros(tree.level, np.int64)
        node_count, capacity = _build_trie(columns, rows, tree.level, trie, path), 4 * capacity
    store.reserve_records(len(leaves) * store.leaf_record_count + node_count)
    index = _intern_trie(store.address, trie[:node_count], store.intern_leaves(leaves))
    addition = Quadtree(store, index, tree.level)
    return tree.merge_tree(addition, OVERLAY) if tree.index else addition


@kernel
def _build_trie(columns: Any, rows: Any, top_level: int, trie: Any, path: Any) -> int:
    """Fill `trie` with rows (children, level), parents first. Return their count, or 0 if full.

    A child of a tile is 1 + the number of a leaf. `path` holds the previous leaf's ancestors.
    """
    trie[0, 4], node_count = top_level, 1
    for leaf in range(len(columns)):
        top_bit = 0 if leaf else top_level - TILE_LEVEL
        difference = (rows[leaf] ^ rows[leaf - 1]) | (columns[leaf] ^ columns[leaf - 1])
        while difference >> top_bit > 1:
            top_bit += 1
        node = path[top_bit]
        for bit in range(top_bit, -1, -1):
            path[bit] = node
            quadrant = (rows[leaf] >> bit & 1) * 2 + (columns[leaf] >> bit & 1)
            if not bit:
                trie[node, quadrant] = leaf + 1
            elif not trie[node, quadrant]:
                if node_count == len(trie):
                    return 0
                trie[node, quadrant], trie[node_count, 4] = node_count, LEAF_LEVEL + bit
                node_count += 1
            node = trie[node, quadrant]
    return node_count


@kernel
def _intern_trie(address: int, trie: Any, leaf_indices: Any) -> int:
    """Return the root's index. Each row's level is replaced by the index of its node."""
    for node in range(len(trie) - 1, -1, -1):
        row = trie[node]
        for quadrant in range(4):
            child = row[quadrant]
            if child and row[4] == TILE_LEVEL:
                row[quadrant] = leaf_indices[child - 1]
            elif child:
                row[quadrant] = trie[child, 4]
        nw, ne, sw, se = int64(row[0]), int64(row[1]), int64(row[2]), int64(row[3])
        row[4] = intern_node(as_int64_pointer(address), nw, ne, sw, se)
    return int(trie[0, 4])
