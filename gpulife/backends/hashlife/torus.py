"""A torus as a quadtree, whose square starts at cell (0, 0) and is empty beyond the grid."""

from collections.abc import Iterable

import numpy as np

from gpulife.engines.hashing import compute_digest_terms, compute_word_index
from gpulife.geometry import Box, Grid, Viewport, count_blocks, split_at_seam
from gpulife.quadtree.evaluation import OVERLAY
from gpulife.quadtree.rasters import TreeRaster
from gpulife.quadtree.tree import Quadtree
from gpulife.raster import ViewImage

MAX_DENSE_DIGEST_AREA = 2**44
"""A larger torus, which would take 4 TB on a dense engine, has the digest of its quadtree."""


def fold_tree(tree: Quadtree, box: Box, grid: Grid) -> Quadtree:
    """Return `tree`, whose cells are in `box`, with those beyond the seams wrapped around."""
    offsets = _list_offsets(box, grid)
    return _overlay_trees((tree.translate(-dx, -dy) for dx, dy in offsets), _get_box(grid))


def unfold_tree(tree: Quadtree, box: Box, grid: Grid) -> Quadtree:
    """Return the cells of `box`, which may extend beyond the seams."""
    return _overlay_trees((tree.translate(*offset) for offset in _list_offsets(box, grid)), box)


def repeat_grid(tree: Quadtree, grid: Grid, level: int) -> Quadtree:
    """Return the square of `level`, which is at least the tree's, tiled with copies of the grid."""
    for axis, size in enumerate((grid.width, grid.height)):
        for exponent in range(size.bit_length() - 1, tree.level):
            offset = (0, 1 << exponent) if axis else (1 << exponent, 0)
            tree = tree.merge_tree(tree.translate(*offset), OVERLAY)
    while tree.level < level:
        tree = tree.tile_square()
    return tree


def find_wrapped_box(tree: Quadtree, grid: Grid) -> Box | None:
    """Return a bounding box that may cross the seams: the smallest, if it spans under half."""
    half_width, half_height = grid.width // 2, grid.height // 2
    box = tree.summarize().box
    rotated_grid = _get_box(grid).translate(half_width, half_height)
    rotated_box = unfold_tree(tree, rotated_grid, grid).summarize().box
    if not (box and rotated_box):
        return None
    width, x = min((box.width, box.x), (rotated_box.width, rotated_box.x % grid.width))
    height, y = min((box.height, box.y), (rotated_box.height, rotated_box.y % grid.height))
    return Box(x, y, width, height)


def render_wrapped_view(tree: Quadtree, viewport: Viewport, grid: Grid) -> ViewImage:
    left, top, column_count, row_count, shift = viewport
    columns = list(split_at_seam(left, column_count, count_blocks(grid.width, shift)))
    return np.block(
        [
            [tree.render_view(Viewport(x, y, width, height, shift)) for _, x, width in columns]
            for _, y, height in split_at_seam(top, row_count, count_blocks(grid.height, shift))
        ]
    )


def compute_digest_sums(tree: Quadtree, grid: Grid) -> tuple[int, int]:
    """Return the sums that a dense engine would, which takes time by the non-empty tiles."""
    summary = tree.summarize()
    if grid.width * grid.height > MAX_DENSE_DIGEST_AREA:
        return summary.digest
    sums = np.zeros(2, np.uint64)
    for y, columns, cells in TreeRaster(tree, grid.width, grid.height).iter_tile_rows():
        planes, rows, tiles = (indices.astype(np.uint64) for indices in cells.nonzero())
        words = columns[tiles].astype(np.uint64)
        indices = compute_word_index(planes, rows + np.uint64(y), words, np.uint64(grid.word_count))
        sums += np.sum(compute_digest_terms(indices, cells[cells != 0]), axis=1)
    return int(sums[0]), int(sums[1])


def _get_box(grid: Grid) -> Box:
    return Box(0, 0, grid.width, grid.height)


def _list_offsets(box: Box, grid: Grid) -> list[tuple[int, int]]:
    """Return the corner of each copy of the grid that `box` overlaps."""
    return [
        (x, y)
        for x in range(0, box.x + box.width, grid.width)
        for y in range(0, box.y + box.height, grid.height)
    ]


def _overlay_trees(trees: Iterable[Quadtree], box: Box) -> Quadtree:
    result, *others = (tree.crop_box(box) for tree in trees)
    for other in others:
        result = result.merge_tree(other, OVERLAY)
    return result
