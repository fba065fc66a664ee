"""The cell buffers of a GPU engine, and the launches that copy, fill, reduce and render them."""

import weakref
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpulife.engines import hashing
from gpulife.engines.base import DeviceEngine, TileCounts, TileRuns
from gpulife.engines.gpu import fill_kernel, reductions
from gpulife.engines.gpu.device import Buffer, Device, LoadedKernel
from gpulife.engines.gpu.ir import Kernel
from gpulife.engines.gpu.run_table import build_run_table
from gpulife.geometry import (
    TILE_SIZE,
    WORD_BITS,
    Box,
    Grid,
    Viewport,
    ceil_div,
    count_blocks,
    count_words,
)
from gpulife.raster import Packed, ViewImage, compute_last_word_mask
from gpulife.rules import Rule


class GpuImage:
    """Implements `DeviceImage`."""

    def __init__(self, buffer: Buffer, shape: tuple[int, int], device: int) -> None:
        self._buffer = buffer
        self.shape = shape
        self.pointer = buffer.pointer
        self.device = device

    def to_host(self) -> ViewImage:
        image = np.empty(self.shape, np.uint8)
        self._buffer.download(image)
        return image


class GpuCells(DeviceEngine):
    device_index: ClassVar[int] = 0

    def __init__(self, grid: Grid, rule: Rule, threads: int | None = None) -> None:
        super().__init__(grid, rule, threads)
        self.device = self.open_device()
        self._front_buffer = self.device.allocate_buffer(grid.packed_bytes)
        self._back_buffer = self.device.allocate_buffer(grid.packed_bytes)
        self._scratch_buffers: dict[str, Buffer] = {}
        self._image_pool: deque[Buffer] = deque(maxlen=3)

    @classmethod
    @abstractmethod
    def open_device(cls) -> Device:
        """Return device `device_index`, or raise EngineError."""

    @abstractmethod
    def load_kernel(self, generate_kernel: Callable[[], Kernel]) -> LoadedKernel: ...

    def synchronize(self) -> None:
        self.device.synchronize()

    def swap_buffers(self) -> None:
        self._front_buffer, self._back_buffer = self._back_buffer, self._front_buffer

    def clear_buffers(self) -> None:
        for buffer in self._front_buffer, self._back_buffer:
            buffer.clear(buffer.size)

    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        cells = np.empty((self.grid.plane_count, row_count, word_count), np.uint64)
        for plane, block in enumerate(cells):
            offset = self._compute_byte_offset(plane, top, first_word)
            self._front_buffer.download(block, offset, pitch=self.grid.word_count * 8)
        return cells

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        for plane, block in enumerate(cells):
            offset = self._compute_byte_offset(plane, top, first_word)
            self._front_buffer.upload(block, offset, pitch=self.grid.word_count * 8)

    def fill_box(self, box: Box, density: float, seed: int, first_row: int) -> None:
        first_word, shift = divmod(box.x, WORD_BITS)
        word_count, all_ones = count_words(shift + box.width), int(hashing.ALL_ONES)
        arguments = fill_kernel.FillArguments(
            first_word,
            word_count,
            first_mask=all_ones << shift & all_ones,
            last_mask=int(compute_last_word_mask(shift + box.width)),
            top=box.y,
            bottom=box.y + box.height,
            first_row=first_row,
            seed=seed,
            threshold=hashing.compute_soup_threshold(density % 1),
            forced_mask=all_ones * (density == 1),
        )
        thread_count = word_count * ceil_div(box.height, fill_kernel.ROWS_PER_THREAD)
        kernel = self.load_kernel(fill_kernel.generate_fill_kernel)
        kernel.launch(thread_count, (*self.get_grid_arguments(), *arguments))

    def copy_rows(self, source: Self, source_top: int, top: int, row_count: int) -> None:
        for plane in range(self.grid.plane_count):
            self._front_buffer.copy_from(
                source._front_buffer,
                source._compute_byte_offset(plane, source_top, 0),
                self._compute_byte_offset(plane, top, 0),
                8 * row_count * self.grid.word_count,
            )

    def count_tiles(self, runs: TileRuns) -> TileCounts:
        counts = np.empty(runs[:, 2].sum(), np.uint16)
        self._reduce_tiles(reductions.generate_count_kernel, runs, counts.nbytes).download(counts)
        return counts

    def count_population(self) -> int:
        return self._sum_buckets(reductions.generate_population_kernel, 1, None)[0]

    def count_odd_cells(self) -> int:
        kernel = reductions.generate_population_kernel
        return self._sum_buckets(kernel, 1, None, plane_count=1)[0]

    def count_differences(self, other: "GpuCells") -> int:
        """Return the number of cells that differ from `other`, which has this size and device."""
        if other.grid.plane_count > self.grid.plane_count:
            return other.count_differences(self)
        arguments = other._front_buffer.pointer, other.grid.plane_count
        return self._sum_buckets(reductions.generate_difference_kernel, 1, None, 0, arguments)[0]

    def compute_digest_sums(self, runs: TileRuns | None, first_row: int) -> tuple[int, int]:
        first, second = self._sum_buckets(reductions.generate_digest_kernel, 2, runs, first_row)
        return first, second

    def compute_bounding_box(self) -> Box | None:
        grid, edges = self.grid, np.empty(4, np.uint64)
        kernel, projections = (
            self.load_kernel(reductions.generate_extent_kernel),
            self._project_cells(),
        )
        results = self.reserve_scratch("extent", edges.nbytes)
        results.clear(edges.nbytes)
        arguments = reductions.ExtentArguments(
            projections.pointer, grid.word_count, grid.tile_row_count, results.pointer
        )
        kernel.launch(grid.word_count + grid.tile_row_count, arguments)
        results.download(edges)
        (left, top), (right, bottom) = (~edges[::2]).tolist(), edges[1::2].tolist()
        return Box(left, top, right - left, bottom - top) if right else None

    def read_projections(self) -> tuple[Packed, Packed]:
        masks = np.empty(self.grid.word_count + self.grid.tile_row_count, np.uint64)
        self._project_cells().download(masks)
        return masks[: self.grid.word_count], masks[self.grid.word_count :]

    def render_view(self, viewport: Viewport, counts: TileCounts | None = None) -> ViewImage:
        return self._render_image(viewport).to_host()

    def _render_image(self, viewport: Viewport) -> GpuImage:
        grid, pixel_count = self.grid, viewport.row_count * viewport.column_count
        image = self._allocate_image(viewport.row_count, viewport.column_count)
        tiles_per_side = max(1, (1 << viewport.shift) // TILE_SIZE)
        accumulates = tiles_per_side > 1
        populations = self.reserve_scratch("populations", 8 * pixel_count if accumulates else 8)
        arguments = reductions.ViewArguments(
            *viewport,
            block_column_count=count_blocks(grid.width, viewport.shift),
            block_row_count=count_blocks(grid.height, viewport.shift),
            threads_per_pixel_x=min(tiles_per_side, grid.word_count),
            threads_per_pixel_y=min(tiles_per_side, grid.tile_row_count),
            populations=populations.pointer,
            image=image.pointer,
        )
        if accumulates:
            populations.clear(8 * pixel_count)
        thread_count = pixel_count * arguments.threads_per_pixel_x * arguments.threads_per_pixel_y
        kernel = self.load_kernel(reductions.generate_view_kernel)
        kernel.launch(thread_count, (*self.get_grid_arguments(), *arguments))
        if accumulates:
            kernel = self.load_kernel(reductions.generate_normalize_kernel)
            kernel.launch(pixel_count, arguments)
        return image

    def _project_cells(self) -> Buffer:
        size = 8 * (self.grid.word_count + self.grid.tile_row_count)
        return self._reduce_tiles(reductions.generate_projection_kernel, None, size)

    def _sum_buckets(
        self,
        generate_kernel: Callable[[], Kernel],
        sum_count: int,
        runs: TileRuns | None,
        first_row: int = 0,
        arguments: tuple[int, ...] = (),
        plane_count: int | None = None,
    ) -> list[int]:
        buckets: NDArray[Any] = np.empty((reductions.BUCKET_COUNT, sum_count), np.uint64)
        self._reduce_tiles(
            generate_kernel, runs, buckets.nbytes, first_row, arguments, plane_count
        ).download(buckets)
        return [int(total) for total in buckets.sum(axis=0)]

    def _reduce_tiles(
        self,
        generate_kernel: Callable[[], Kernel],
        runs: TileRuns | None,
        result_bytes: int,
        first_row: int = 0,
        arguments: tuple[int, ...] = (),
        plane_count: int | None = None,
    ) -> Buffer:
        """Launch a kernel on the tiles of `runs`, or on all tiles. Return its result buffer."""
        kernel = self.load_kernel(generate_kernel)
        table_pointer, run_count, tile_count = 0, 0, self.grid.word_count * self.grid.tile_row_count
        if runs is not None:
            (table_pointer, tile_count), run_count = self._upload_runs(runs), len(runs)
        results = self.reserve_scratch("results", result_bytes)
        results.clear(result_bytes)
        tiles = reductions.TileArguments(
            table_pointer, run_count, tile_count, results.pointer, first_row
        )
        kernel.launch(tile_count, (*self.get_grid_arguments(plane_count), *tiles, *arguments))
        return results

    def _upload_runs(self, runs: TileRuns) -> tuple[int, int]:
        """Upload the table of `runs`. Return its device address and the total tile count."""
        table, tile_count = build_run_table(runs)
        buffer = self.reserve_scratch("runs", table.nbytes)
        buffer.upload(table)
        return buffer.pointer, tile_count

    def reserve_scratch(self, key: str, size: int) -> Buffer:
        """Return a buffer of at least `size` bytes, cached because freeing stalls the device."""
        if key not in self._scratch_buffers or self._scratch_buffers[key].size < size:
            self._scratch_buffers.pop(key, None)
            self._scratch_buffers[key] = self.device.allocate_buffer(size + min(size, 1 << 20))
        return self._scratch_buffers[key]

    def _allocate_image(self, row_count: int, column_count: int) -> GpuImage:
        """Return an image whose finalizer, on any thread, returns its buffer to `_image_pool`."""
        buffer = self._image_pool.pop() if self._image_pool else None
        if buffer is None or buffer.size < row_count * column_count:
            buffer = self.device.allocate_buffer(row_count * column_count)
        image = GpuImage(buffer, (row_count, column_count), self.device_index)
        weakref.finalize(image, self._image_pool.append, buffer).atexit = False
        return image

    def _get_buffer_pointers(self) -> tuple[int, int]:
        return self._front_buffer.pointer, self._back_buffer.pointer

    def get_grid_arguments(self, plane_count: int | None = None) -> reductions.GridArguments[int]:
        """With `plane_count`, a kernel sees only the first planes."""
        plane_count = plane_count or self.grid.plane_count
        grid, pointer = self.grid, self._front_buffer.pointer
        return reductions.GridArguments(pointer, grid.height, grid.word_count, plane_count)

    def _compute_byte_offset(self, plane: int, row: int, word_column: int) -> int:
        return 8 * ((plane * self.grid.height + int(row)) * self.grid.word_count + int(word_column))
