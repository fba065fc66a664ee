"""Prepares `range_pass` for a rule and a grid: its edges, scratch memory and regions."""

from functools import cache, cached_property, lru_cache
from itertools import groupby, zip_longest

import numpy as np
from numpy.typing import NDArray

from gpulife.engines.base import QuadrantMasks, TileCosts, TileRuns
from gpulife.engines.cpu.range_codegen import generate_range_module
from gpulife.engines.cpu.range_pass import STEP_REGIONS
from gpulife.engines.cpu.range_rows import WORK_ROW_COUNT, RangeConfig
from gpulife.engines.cpu.sliced_codegen import generate_sliced_module
from gpulife.engines.cpu.target import CompiledModule, Target
from gpulife.engines.host import CACHE_LINE_WORDS, allocate_aligned
from gpulife.geometry import TILE_SIZE, WORD_BITS, Grid, ceil_div, count_words, round_up
from gpulife.raster import Packed
from gpulife.rules.range_family import RangeFamily, Shape

_MAX_SLICED_RADII = {Shape.MOORE: 16, Shape.VON_NEUMANN: 20, Shape.CIRCULAR: 63}
"""Up to these, bit-sliced counts are faster. They read no farther than the adjacent words."""
_EDGE_BYTES = 16 * 1024
"""The edge rows' share of the L1 cache."""
_MIN_REGION_RADII = 16
"""In a dense pass, the side of a region is at least this many radii, if the grid allows it."""
_MIN_REGION_HEIGHT = 256
_MIN_CELLS_PER_WORKER = 1 << 16
_CALL_COST = 1.5e6
"""The overhead of a tile pass, in cell updates at range 5."""
_NO_CHANGES = np.zeros((0, 0), np.uint8)

type _Edge = tuple[int, int, int]
"""The x and y offsets of its top cell, and its length."""


@cache
def _compile_counter_module(
    counter_bytes: int, edge_row_count: int, target: Target
) -> CompiledModule:
    return CompiledModule(generate_range_module(counter_bytes, edge_row_count, target), target)


@lru_cache(maxsize=64)
def _compile_sliced_module(family: RangeFamily, target: Target) -> CompiledModule:
    return CompiledModule(generate_sliced_module(family, target), target)


def _list_edge_pairs(family: RangeFamily) -> list[tuple[int, _Edge, _Edge]]:
    """Return the slope (dx a row), the east edge and the west edge of each parallel pair."""
    radius = family.radius
    if family.shape is Shape.VON_NEUMANN:
        return [
            (1, (0, -radius, radius + 1), (-radius, 1, radius)),
            (-1, (radius - 1, 1, radius), (-1, -radius, radius + 1)),
        ]
    pairs, top = [], -radius
    for half_width, rows in groupby(family.shape.list_half_widths(radius)):
        length = len(list(rows))
        pairs.append((0, (half_width, top, length), (-half_width - 1, top, length)))
        top += length
    return pairs


def _list_corners(slope: int, *edges: _Edge) -> list[tuple[int, int]]:
    """Return the offsets of the cell that each edge gains, and of the cell that it loses."""
    return [(x + slope * index, y + index) for x, y, length in edges for index in (length - 1, -1)]


def _allocate_rows(*shape: int) -> Packed:
    shape = (*shape[:-1], round_up(shape[-1], CACHE_LINE_WORDS))
    return allocate_aligned(int(np.prod(shape))).reshape(shape)


class RangeStepper:
    """Each method writes the generation after `front_buffer` to `back_buffer`."""

    def __init__(self, grid: Grid, family: RangeFamily, target: Target, worker_count: int) -> None:
        self._grid, self._max_worker_count, radius = grid, worker_count, family.radius
        self._family, self._target = family, target
        pairs = _list_edge_pairs(family)
        self._slopes = np.array([pair[0] for pair in pairs], np.int64)
        self._corners = np.array([_list_corners(*pair) for pair in pairs], np.int64)
        edge_row_count = len(set(self._slopes))
        # An interval's length may be one more than the largest count.
        self._counter_type = np.min_scalar_type(family.max_count + 1)
        counter_bytes = self._counter_type.itemsize

        min_side = _MIN_REGION_RADII * radius
        width = max(min_side, _EDGE_BYTES // counter_bytes // edge_row_count)
        self._max_word_count = ceil_div(grid.word_count, ceil_div(grid.width, width))
        block_count = round_up(
            ceil_div(grid.height, max(_MIN_REGION_HEIGHT, min_side)), worker_count
        )
        block_height = ceil_div(grid.height, block_count)
        tops = np.arange(0, grid.height, block_height)
        starts, stops = np.zeros_like(tops), np.full_like(tops, grid.word_count)
        self._dense_regions = self._create_regions(tops, block_height, starts, stops)
        self._band_tile_rows = ceil_div(2 * radius, TILE_SIZE)
        step_count = max(block_height, self._band_tile_rows * TILE_SIZE) + 2 * radius

        lead = max(count_words(2 * radius + 1), CACHE_LINE_WORDS * self._is_sliced)
        margin = round_up(
            lead + (count_words(radius + 1) + 1) * (not self._is_sliced), CACHE_LINE_WORDS
        )
        self._layout = RangeConfig(
            grid.width,
            grid.wraps,
            radius,
            family.state_count,
            lead,
            margin,
            counter_bytes,
            step_count,
        )
        ring_row_count = 1 << (2 * radius + 1).bit_length()
        ring_width = self._max_word_count + 2 * margin
        self._rings = _allocate_rows(worker_count, ring_row_count + 1, ring_width)
        self._work_rows = _allocate_rows(worker_count, WORK_ROW_COUNT + 1, ring_width)
        edge_bytes = ((self._max_word_count + 2 * lead) * WORD_BITS + step_count) * counter_bytes
        self._edge_rows = _allocate_rows(worker_count, edge_row_count, ceil_div(edge_bytes, 8))
        self._changes = np.zeros((grid.tile_row_count, grid.word_count), np.uint8)

        cell_cost = radius / 5 if self._is_sliced else counter_bytes * (len(pairs) + 2) * 2 / 3
        self._min_cells_per_worker = _MIN_CELLS_PER_WORKER / cell_cost
        self.tile_costs = TileCosts(_CALL_COST / cell_cost, 0, 4 * TILE_SIZE**2)

    @property
    def _is_sliced(self) -> bool:
        return self._family.radius <= _MAX_SLICED_RADII[self._family.shape]

    @cached_property
    def _config(self) -> RangeConfig:
        """`_layout`, with the addresses of the code, which is compiled on first use."""
        family, target, counter_type = self._family, self._target, self._counter_type
        if self._is_sliced:
            self._module = _compile_sliced_module(family, target)
            return self._layout._replace(step_row=self._module.get_address("step_row"))
        intervals = zip_longest(family.birth_counts, family.survival_counts, fillvalue=range(0))
        limits = [(b.start, len(b), s.start, len(s)) for b, s in intervals] or [(0, 0, 0, 0)]
        self._intervals = allocate_aligned(4 * len(limits) * target.lane_count).view(counter_type)
        self._intervals.reshape(4 * len(limits), -1)[:] = np.reshape(limits, (-1, 1))
        module = _compile_counter_module(counter_type.itemsize, self._edge_rows.shape[1], target)
        return self._layout._replace(
            intervals=self._intervals.ctypes.data,
            interval_count=len(limits),
            add_corners=module.get_address("add_corners"),
            apply_rule=module.get_address("apply_rule"),
        )

    def _create_regions(
        self,
        tops: NDArray[np.int64],
        height: int,
        starts: NDArray[np.int64],
        stops: NDArray[np.int64],
    ) -> NDArray[np.int64]:
        """Return (top, row count, first word, word count) for each part that fits the ring."""
        max_word_count = self._max_word_count
        indices, parts = _expand_counts(ceil_div(stops - starts, max_word_count))  # type: ignore[arg-type]
        regions = np.empty((len(indices), 4), np.int64)
        regions[:, 0], regions[:, 2] = tops[indices], starts[indices] + parts * max_word_count
        regions[:, 1] = np.minimum(height, self._grid.height - regions[:, 0])
        regions[:, 3] = np.minimum(max_word_count, stops[indices] - regions[:, 2])
        return regions

    def prepare_kernels(self, buffer: Packed) -> None:
        self._run_pass(buffer, buffer, self._dense_regions[:0], _NO_CHANGES, 0)

    def step_grid(self, front_buffer: Packed, back_buffer: Packed) -> None:
        cell_count = self._grid.width * self._grid.height
        self._run_pass(front_buffer, back_buffer, self._dense_regions, _NO_CHANGES, cell_count)

    def step_tiles(
        self, front_buffer: Packed, back_buffer: Packed, runs: TileRuns
    ) -> QuadrantMasks:
        # Runs are merged in bands that are at least as high as the 2r rows that precede a region.
        band_rows, stride = self._band_tile_rows, self._grid.word_count + 1
        starts = runs[:, 0] // band_rows * stride + runs[:, 1]
        stops = starts + runs[:, 2]
        if band_rows > 1:
            starts, stops = np.sort(starts), np.sort(stops)
            has_gap = starts[1:] > stops[:-1]
            starts, stops = starts[np.r_[True, has_gap]], stops[np.r_[has_gap, True]]
        height = band_rows * TILE_SIZE
        regions = self._create_regions(
            starts // stride * height, height, starts % stride, stops % stride
        )
        indices, offsets = _expand_counts(runs[:, 2])
        self._run_pass(
            front_buffer, back_buffer, regions, self._changes, len(indices) * TILE_SIZE**2
        )
        masks: QuadrantMasks = self._changes[runs[indices, 0], runs[indices, 1] + offsets]
        return masks

    def _run_pass(
        self,
        front_buffer: Packed,
        back_buffer: Packed,
        regions: NDArray[np.int64],
        changes: QuadrantMasks,
        cell_count: int,
    ) -> None:
        worker_count = min(self._max_worker_count, int(cell_count / self._min_cells_per_worker))
        edges = self._corners, self._slopes
        scratch = self._rings, self._edge_rows, self._work_rows
        STEP_REGIONS.run(
            worker_count,
            front_buffer,
            back_buffer,
            regions,
            *edges,
            *scratch,
            changes,
            self._config,
        )


def _expand_counts(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return every pair (i, j) with j < counts[i], in order, as two arrays."""
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (np.cumsum(counts) - counts)[indices]
