"""The host code of `DeviceTileSet`: it only launches kernels."""

from typing import TYPE_CHECKING

import numpy as np

from gpulife.engines.base import compute_tile_reach
from gpulife.engines.gpu import tile_kernels
from gpulife.engines.gpu.ir import THREADS_PER_BLOCK, WARP_SIZE
from gpulife.engines.gpu.run_table import ENTRY_BYTES, split_header
from gpulife.engines.gpu.tile_kernels import GROUP_SIZE
from gpulife.geometry import Grid, ceil_div, round_up

if TYPE_CHECKING:
    from gpulife.engines.gpu.engine import GpuEngine


def list_buffer_sizes(grid: Grid) -> tuple[int, int, int]:
    """Return the sizes of the marks, the run table and the changed quadrants."""
    group_count = ceil_div(grid.word_count, GROUP_SIZE) * grid.tile_row_count
    tile_count = group_count * GROUP_SIZE
    return tile_count, (group_count + 1) * ENTRY_BYTES, 2 * tile_count


class GpuTileSet:
    def __init__(self, engine: "GpuEngine") -> None:
        grid, self._engine = engine.grid, engine
        self._marks, self._run_table, self._changed_quadrants = (
            engine.device.allocate_buffer(size) for size in list_buffer_sizes(grid)
        )
        self._marks.clear(self._marks.size)
        self._arguments = tile_kernels.MarkArguments(
            self._marks.pointer,
            ceil_div(grid.word_count, GROUP_SIZE),
            grid.word_count,
            grid.tile_row_count,
        )

    def mark_tiles(self, columns: tuple[int, int], rows: tuple[int, int], pass_count: int) -> None:
        grid = self._engine.grid
        column_count, row_count = columns[1] - columns[0], rows[1] - rows[0]
        left, top = columns[0] % grid.word_count, rows[0] % grid.tile_row_count
        rectangle = tile_kernels.RectangleArguments(left, top, column_count, row_count, pass_count)
        kernel = self._engine.load_kernel(tile_kernels.generate_mark_rectangle_kernel)
        kernel.launch(column_count * row_count, (*self._arguments, *rectangle))

    def run_passes(self, depth: int, pass_count: int) -> None:
        engine, grid = self._engine, self._engine.grid
        collect_kernel = engine.load_kernel(
            tile_kernels.get_collect_generator(engine.has_wide_atomics)
        )
        mark_kernel = engine.load_kernel(tile_kernels.generate_mark_neighbours_kernel)
        table, quadrants = self._run_table.pointer, self._changed_quadrants.pointer
        group_count = self._marks.size // GROUP_SIZE
        thread_count = min(
            mark_kernel.resident_warp_count * WARP_SIZE,
            round_up(self._changed_quadrants.size, THREADS_PER_BLOCK),
        )
        neighbour_arguments = tile_kernels.NeighbourArguments(
            table, quadrants, grid.width, grid.height, compute_tile_reach(engine.rule), thread_count
        )
        launch_step = engine.bind_tile_kernel(
            depth, table, quadrants, self._marks.size, group_count
        )
        for _ in range(pass_count):
            self._run_table.clear(ENTRY_BYTES)
            collect_kernel.launch(group_count, (*self._arguments, table))
            launch_step()
            mark_kernel.launch(thread_count, (*self._arguments, *neighbour_arguments))
            engine.swap_buffers()

    def count_last_pass(self) -> int:
        header = np.empty(1, np.uint64)
        self._run_table.download(header)
        return sum(split_header(int(header[0])))

    def read_marks(self) -> np.ndarray:
        """Return the marks, indexed [tile row, tile column], for verification."""
        grid = self._engine.grid
        marks = np.empty(self._marks.size, np.uint8)
        self._marks.download(marks)
        return marks.reshape(grid.tile_row_count, -1)[:, : grid.word_count]
