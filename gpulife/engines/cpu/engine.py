"""The cpu engine: selects row or block passes, and sizes them for the caches and threads."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.engines.base import QuadrantMasks, TileCosts, TileCounts, TileRuns
from gpulife.engines.cpu import block_pass, reductions, row_pass
from gpulife.engines.cpu.block_codegen import UNROLL_ROWS, VECTORS_PER_ROW, generate_block_module
from gpulife.engines.cpu.block_pass import BUFFER_COUNT, MAX_DEPTH
from gpulife.engines.cpu.row_codegen import generate_row_module
from gpulife.engines.cpu.rule_code import get_rule_code
from gpulife.engines.cpu.target import get_host_target
from gpulife.engines.host import HostEngine, allocate_aligned
from gpulife.engines.parallel import get_thread_count
from gpulife.geometry import TILE_SIZE, WORD_BITS, Grid, Viewport, ceil_div
from gpulife.raster import ViewImage
from gpulife.rules import Rule
from gpulife.rules.range_family import RangeFamily

CHUNK_BYTES = 12 * 1024
"""One scratch buffer's share of the L1 cache."""
MIN_ROW_BLOCK_HEIGHT, MAX_ROW_BLOCK_HEIGHT = 128, 1024
"""Taller row blocks have less halo overhead; shorter ones occupy more threads."""
PREFETCH_THRESHOLD_BYTES = 3 << 20
"""A smaller pass stays in the last-level cache until the next."""
TILE_CACHE_BYTES = TILE_SIZE * block_pass.CACHE_LINE_BYTES
MIN_UPDATES_PER_WORKER = 1 << 15
"""The number of word updates that offsets the cost of starting one more worker."""

# Costs, relative to advancing one vector of a scratch block by one generation.
ROW_VECTOR_COST, ROW_ENDS_COST, BLOCK_COPY_COST, SEGMENT_ENDS_COST = 2.2, 2.5, 8, 30

_NO_MASKS = np.zeros(0, np.uint8)


class _BlockLayout(NamedTuple):
    segments: NDArray[np.int64]
    block_starts: NDArray[np.int64]
    """The block count, then the index of each block's first segment, then the segment count."""


def _allocate_layout(segment_count: int) -> _BlockLayout:
    return _BlockLayout(
        np.empty((segment_count, 6), np.int64), np.empty(segment_count + 2, np.int64)
    )


class CpuEngine(HostEngine):
    name = "cpu"
    tile_depths = tuple(range(1, MAX_DEPTH, 2))
    tile_costs = TileCosts(
        per_call=1e7, per_tile=1.2e5, per_tile_generation=6000, dense_pass_overhead=1.5
    )

    def __init__(self, grid: Grid, rule: Rule, threads: int | None = None) -> None:
        self._target = get_host_target()
        self._max_worker_count = get_thread_count(threads)
        self._scratch_width = VECTORS_PER_ROW * 2 * self._target.lane_count
        row_bytes = grid.plane_count * self._scratch_width * 4
        self._chunk_rows = max(16, CHUNK_BYTES // row_bytes // UNROLL_ROWS * UNROLL_ROWS)
        # A row pass needs rows of at least one vector.
        self._row_lane_count = min(self._target.lane_count, 1 << grid.word_count.bit_length() - 1)
        super().__init__(grid, rule, threads)
        self.set_rule(rule)
        self._tile_layout = _allocate_layout(0)

    @classmethod
    def get_device_name(cls) -> str:
        simd_name = get_host_target().simd_name
        return f"{super().get_device_name()}, {get_thread_count(None)} cores, {simd_name}"

    def set_rule(self, rule: Rule) -> None:
        super().set_rule(rule)
        self._range_stepper = None
        if isinstance(rule.family, RangeFamily):
            # Imported here, so that other rules start no later.
            from gpulife.engines.cpu.range_stepper import RangeStepper

            stepper = RangeStepper(self.grid, rule.family, self._target, self._max_worker_count)
            self._range_stepper, self.tile_costs = stepper, stepper.tile_costs
            self.pass_depth, self.tile_depths = 1, (1,)
            return
        self._code = get_rule_code(rule, self._target)
        for class_attribute in "pass_depth", "tile_depths", "tile_costs":
            vars(self).pop(class_attribute, None)

    def expect_updates(self, update_count: int) -> None:
        if not self._range_stepper:
            self._code.expect_updates(update_count)

    def _get_sweep_address(self) -> int:
        return self._code.get_address(generate_row_module, "sweep", self._row_lane_count)

    def _compute_worker_count(self, update_count: int) -> int:
        return max(1, min(self._max_worker_count, update_count // MIN_UPDATES_PER_WORKER))

    def prepare_kernels(self, generations: int, include_tiles: bool) -> None:
        if self._range_stepper:
            self._range_stepper.prepare_kernels(self.front_buffer)
            return
        # Numba compiles on the first call, so run each pass on zero rows.
        grid = self.grid
        empty_buffer = self.front_buffer[:, :1].copy()
        arguments = (
            self._get_sweep_address(),
            empty_buffer,
            empty_buffer,
            grid.width,
            int(grid.wraps),
        )
        if (worker_count := self._compute_worker_count(grid.height * grid.word_count)) > 1:
            row_pass.STEP_ROW_BLOCKS.run(worker_count, *arguments, 2)
        else:
            row_pass.step_serially(*arguments, 0)
        if include_tiles or generations >= self._min_block_depth:
            layout, _ = self._pack_runs(np.zeros((0, 3), np.int64), 1, 1, self._tile_layout)
            depth = min(generations, MAX_DEPTH)
            worker_count = self._compute_worker_count(grid.height * grid.word_count * depth)
            self._run_block_pass(layout, 1, worker_count, _NO_MASKS)

    def step(self, generations: int) -> None:
        if self._range_stepper:
            for _ in range(generations):
                self._range_stepper.step_grid(self.front_buffer, self.back_buffer)
                self.swap_buffers()
            return
        word_count = self.grid.height * self.grid.word_count
        self._code.add_updates(word_count * WORD_BITS * generations)
        if generations < self._min_block_depth or self._min_block_depth > MAX_DEPTH:
            self._run_row_passes(generations, self._compute_worker_count(word_count))
            return
        for pass_count in range(ceil_div(generations, MAX_DEPTH), 0, -1):
            depth = generations // pass_count
            worker_count = self._compute_worker_count(word_count * depth)
            self._run_block_pass(self._dense_layout, depth, worker_count, _NO_MASKS)
            self.swap_buffers()
            generations -= depth

    def _run_row_passes(self, generations: int, worker_count: int) -> None:
        address, width, wraps = self._get_sweep_address(), self.grid.width, int(self.grid.wraps)
        if worker_count == 1:
            row_pass.step_serially(
                address, self.front_buffer, self.back_buffer, width, wraps, generations
            )
            if generations % 2:
                self.swap_buffers()
            return
        row_count = 2 * ceil_div(self.grid.height, 16 * worker_count)
        for _ in range(generations):
            row_pass.STEP_ROW_BLOCKS.run(
                worker_count, address, self.front_buffer, self.back_buffer, width, wraps, row_count
            )
            self.swap_buffers()

    @cached_property
    def _row_block_height(self) -> int:
        """The height that finishes a pass soonest, given its halos and partly filled blocks."""
        grid, worker_count = self.grid, self._max_worker_count
        min_count = ceil_div(grid.height, MAX_ROW_BLOCK_HEIGHT // grid.plane_count)
        max_count = ceil_div(grid.height, MIN_ROW_BLOCK_HEIGHT)

        def estimate_duration(height: int) -> float:
            round_count = ceil_div(self._count_scratch_blocks(height), worker_count)
            # Workers differ in speed, so part of the last block is not overlapped.
            return (round_count + 0.25 * (worker_count > 1)) * (height + MAX_DEPTH + UNROLL_ROWS)

        counts = range(min_count, min(max_count, min_count + 32 * worker_count) + 1)
        return min((ceil_div(grid.height, count) for count in counts), key=estimate_duration)

    def _count_scratch_blocks(self, row_block_height: int) -> int:
        """Return at least the block count of a dense pass. A segment's halo takes one word."""
        word_count = ceil_div(self.grid.height, row_block_height) * (self.grid.word_count + 1)
        return ceil_div(word_count - 1, self._scratch_width // 2 - 1)

    @cached_property
    def _dense_layout(self) -> _BlockLayout:
        grid = self.grid
        rows = np.arange(ceil_div(grid.height, self._row_block_height))
        runs = np.stack([rows, np.zeros_like(rows), np.full_like(rows, grid.word_count)], axis=1)
        # Row blocks of equal height can share scratch blocks, so the last one overhangs the grid.
        heights = self._row_block_height, len(rows) * self._row_block_height
        return self._pack_runs(runs, *heights, _allocate_layout(0))[0]

    @cached_property
    def _min_block_depth(self) -> int:
        """The lowest depth at which a block pass costs less than row passes; 2**62 if none."""
        grid, height = self.grid, self._row_block_height
        row_vector_count = ceil_div(grid.word_count, self._row_lane_count)
        row_cost = grid.height * (ROW_VECTOR_COST * row_vector_count + ROW_ENDS_COST)
        block_vector_count = VECTORS_PER_ROW * self._count_scratch_blocks(height)
        segment_cost = ceil_div(grid.height, height) * SEGMENT_ENDS_COST
        for depth in range(2, MAX_DEPTH + 1):
            block_cost = block_vector_count * (depth + BLOCK_COPY_COST) + segment_cost
            if block_cost * (height + depth) < row_cost * depth:
                return depth
        return 2**62

    def _pack_runs(
        self, runs: TileRuns, run_height: int, height: int, layout: _BlockLayout
    ) -> tuple[_BlockLayout, int]:
        """Return `layout` or a larger one, filled by `pack_segments`, and the word count."""
        arguments = runs, run_height, height, self._scratch_width
        word_count, segment_count = block_pass.pack_segments(*arguments, *layout)
        if segment_count > len(layout.segments):
            layout = _allocate_layout(segment_count + segment_count // 4)
            block_pass.pack_segments(*arguments, *layout)
        return layout, word_count

    @cached_property
    def _scratch(self) -> NDArray[np.uint32]:
        """The scratch buffers, indexed [worker, buffer, row, plane, half-word]."""
        plane_count = self.grid.plane_count
        row_bytes = plane_count * self._scratch_width * 4
        height = max(TILE_SIZE, self._row_block_height) + 2 * UNROLL_ROWS + 2 * MAX_DEPTH
        # Avoid 4K aliasing: a load stalls behind a store that is a multiple of 4096 bytes away.
        height = min(range(height, height + 32), key=lambda n: abs(n * row_bytes % 4096 - 2048))
        shape = (self._max_worker_count, BUFFER_COUNT, height, plane_count, self._scratch_width)
        padding_words = UNROLL_ROWS * row_bytes // 8
        memory = allocate_aligned(padding_words + int(np.prod(shape)) // 2)
        return memory[padding_words:].view(np.uint32).reshape(shape)

    def _run_block_pass(
        self, layout: _BlockLayout, depth: int, worker_count: int, masks: QuadrantMasks
    ) -> None:
        """Write `layout`, `depth` generations later, to the back buffer. `masks` may be empty."""
        grid, code, lane_count = self.grid, self._code, self._target.lane_count
        config = block_pass.PassConfig(
            grid.width,
            grid.height,
            grid.wraps,
            depth,
            len(masks) > 0,
            min(len(masks) * TILE_CACHE_BYTES or 2**62, grid.packed_bytes)
            > PREFETCH_THRESHOLD_BYTES,
            self._scratch_width,
            self._chunk_rows,
            code.get_address(generate_block_module, "transpose", lane_count),
            code.get_address(generate_block_module, "advance", lane_count),
        )
        buffers = self.front_buffer, self.back_buffer
        block_pass.STEP_BLOCKS.run(worker_count, *buffers, *layout, self._scratch, masks, config)

    def step_tiles(self, generations: int, runs: TileRuns) -> QuadrantMasks:
        if self._range_stepper:
            return self._range_stepper.step_tiles(self.front_buffer, self.back_buffer, runs)
        self._tile_layout, tile_count = self._pack_runs(
            runs, TILE_SIZE, self.grid.height, self._tile_layout
        )
        self._code.add_updates(tile_count * TILE_SIZE**2 * generations)
        masks = np.empty(tile_count, np.uint8)
        worker_count = self._compute_worker_count(
            tile_count * TILE_SIZE * (generations + BLOCK_COPY_COST)
        )
        self._run_block_pass(self._tile_layout, generations, worker_count, masks)
        return masks

    def count_tiles(self, runs: TileRuns) -> TileCounts:
        run_ends = np.cumsum(runs[:, 2])
        counts = np.zeros(run_ends[-1], np.uint16)
        worker_count = self._compute_worker_count(len(counts))
        reductions.COUNT_TILES.run(
            worker_count, self.front_buffer, self.grid.height, runs, run_ends, counts
        )
        return counts

    def compute_digest_sums(self, runs: TileRuns, first_row: int) -> tuple[int, int]:
        worker_count = self._compute_worker_count(int(runs[:, 2].sum()))
        sums = np.zeros((worker_count, 2), np.uint64)
        height, word_count = self.grid.height, np.uint64(self.grid.word_count)
        reductions.SUM_DIGEST_TERMS.run(
            worker_count, self.front_buffer, height, word_count, runs, first_row, sums
        )
        low, high = sums.sum(axis=0).tolist()
        return low, high

    def render_view(self, viewport: Viewport, counts: TileCounts | None = None) -> ViewImage:
        image = np.zeros((viewport.row_count, viewport.column_count), np.uint8)
        counts = np.zeros((0, 0), np.uint16) if counts is None else counts
        worker_count = self._compute_worker_count(image.size << viewport.shift >> 4)
        size = (self.grid.width, self.grid.height)
        reductions.RENDER_VIEW.run(
            worker_count, self.front_buffer, *size, counts, image, tuple(viewport)
        )
        return image
