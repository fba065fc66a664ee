"""Rasterization of polylines."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpulife.pattern import Pattern
from gpulife.pattern.builder import PatternBuilder
from gpulife.raster import count_planes
from gpulife.rules import Topology

Point = tuple[int, int]


def compute_stroke_length(points: Sequence[Point]) -> int:
    return sum(max(abs(x1 - x0), abs(y1 - y0)) for (x0, y0), (x1, y1) in pairwise(points)) + 1


def rasterize_stroke(
    points: Sequence[Point], state: int, topology: Topology
) -> tuple[Pattern, int, int]:
    """Return the polyline as a pattern and its position: wrapped at a seam, clipped at a border.

    The rounding is part of the log format and must not change.
    """
    columns, rows = zip(*points, strict=True)
    wraps, join = topology.wraps, topology.join
    left, width = _compute_span(columns, topology.width, wraps)
    top, height = _compute_span(rows, topology.height, wraps)
    if min(width, height) < 1:
        return Pattern.from_tile_rows(0, 0, ()), 0, 0
    if any(join) and topology.width and topology.height:
        # The cells beyond the seam may be anywhere in the grid.
        left, top, width, height = 0, 0, topology.width, topology.height
    builder = PatternBuilder(1)
    for (x0, y0), (x1, y1) in pairwise([*points, points[-1]]):
        length = max(1, abs(x1 - x0), abs(y1 - y0))
        offsets = np.arange(length)
        xs = x0 - left + (2 * offsets * (x1 - x0) + length) // (2 * length)
        ys = y0 - top + (2 * offsets * (y1 - y0) + length) // (2 * length)
        if any(join):
            xs, ys = join.locate_cell(xs, ys, width, height)
        clip_mask = wraps | (xs >= 0) & (xs < width) & (ys >= 0) & (ys < height)
        builder.paint_cells(xs[clip_mask] % width, ys[clip_mask] % height)
    bits = np.array([[[state >> plane & 1]] for plane in range(count_planes(state + 1))], np.uint64)
    tile_rows = (row._replace(cells=row.cells * bits) for row in builder.pop_tile_rows())
    return Pattern.from_tile_rows(width, height, tile_rows), left, top


def _compute_span(coordinates: Sequence[int], size: int | None, wraps: bool) -> tuple[int, int]:
    """Return the start and length of the range of `coordinates`, limited to an axis of `size`."""
    start, stop = min(coordinates), max(coordinates) + 1
    if size:
        start, stop = (
            (start, min(stop, start + size)) if wraps else (max(start, 0), min(stop, size))
        )
    return start, stop - start
