"""Counts the cells in which two rasters differ, in time by their distinct squares."""

from gpulife.pattern.tile_rows import map_cells
from gpulife.quadtree.evaluation import OVERLAY, TOGGLE
from gpulife.quadtree.rasters import build_tree
from gpulife.quadtree.store import NodeStore
from gpulife.quadtree.tree import Quadtree, compute_level
from gpulife.raster import Raster


def count_tree_differences(first: Raster, second: Raster) -> int:
    store = NodeStore(1)
    empty_square = mask = Quadtree(store, 0, compute_level(max(first.width, first.height)))
    for plane in range(max(first.plane_count, second.plane_count)):
        difference = empty_square
        for raster in first, second:
            if plane < raster.plane_count:
                tree = build_tree(store, _select_plane(raster, plane))
                difference = difference.merge_tree(tree, TOGGLE)
        mask = mask.merge_tree(difference, OVERLAY)
    return mask.summarize().population


def _select_plane(raster: Raster, plane: int) -> Raster:
    if raster.plane_count == 1:
        return raster
    return map_cells(raster, lambda cells: cells[plane : plane + 1])
