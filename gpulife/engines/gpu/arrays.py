"""The launches that convert between a GPU engine's cells and arrays on the same device."""

import numpy as np

from gpulife.dlpack import BorrowedArray
from gpulife.engines.gpu import array_kernels
from gpulife.engines.gpu.cells import GpuCells
from gpulife.engines.gpu.device import Buffer
from gpulife.geometry import TILE_SIZE, ceil_div
from gpulife.raster import Packed


def compute_densities(engine: GpuCells, block_size: int) -> Buffer:
    """Return a new buffer with the float32 density of each block, by rows."""
    grid, part_count = engine.grid, ceil_div(block_size, TILE_SIZE)
    row_count, column_count = ceil_div(grid.height, block_size), ceil_div(grid.width, block_size)
    block_count = row_count * column_count
    kernel = engine.load_kernel(array_kernels.generate_density_kernel)
    if part_count > 1:
        normalize_kernel = engine.load_kernel(array_kernels.generate_normalize_density_kernel)
    densities = engine.device.allocate_buffer(4 * block_count)
    population_bytes = 8 * block_count if part_count > 1 else 8
    (populations := engine.reserve_scratch("populations", population_bytes)).clear(population_bytes)
    arguments = array_kernels.DensityArguments(
        *(grid.width, grid.height, block_size, column_count, row_count, part_count),
        populations.pointer,
        densities.pointer,
    )
    grid_arguments = engine.get_grid_arguments(1 if engine.rule.has_marks else None)
    kernel.launch(block_count * part_count**2, (*grid_arguments, *arguments))
    if part_count > 1:
        normalize_kernel.launch(block_count, arguments)
    return densities


def upload_thresholds(engine: GpuCells, thresholds: Packed) -> Buffer:
    (buffer := engine.device.allocate_buffer(thresholds.nbytes)).upload(thresholds)
    return buffer


def convert_densities(engine: GpuCells, densities: BorrowedArray) -> Buffer | None:
    """Return the thresholds of float32 `densities`, or None unless all are from +0 to 1."""
    kernel, count = (
        engine.load_kernel(array_kernels.generate_threshold_kernel),
        _count_elements(densities),
    )
    thresholds, results = engine.device.allocate_buffer(8 * count), _clear_results(engine)
    kernel.launch(count, (*_get_array_arguments(densities, results), thresholds.pointer))
    return None if _read_results(results)[0] else thresholds


def fill_from_thresholds(
    engine: GpuCells, thresholds: Buffer, shape: tuple[int, ...], seed: int
) -> None:
    grid, kernel = engine.grid, engine.load_kernel(array_kernels.generate_map_fill_kernel)
    fill = array_kernels.MapFillArguments(grid.width, thresholds.pointer, shape[0], shape[1], seed)
    kernel.launch(grid.height * grid.word_count, (*engine.get_grid_arguments(), *fill))
    engine.synchronize()  # The caller frees `thresholds`.


def pack_states(engine: GpuCells, states: BorrowedArray) -> list[int]:
    """Overwrite the grid with `states`, of one byte each. See `generate_pack_kernel`."""
    grid, kernel = engine.grid, engine.load_kernel(array_kernels.generate_pack_kernel)
    arguments = _get_array_arguments(states, results := _clear_results(engine))
    kernel.launch(grid.height * grid.word_count, (*engine.get_grid_arguments(), *arguments))
    return _read_results(results)


def unpack_states(engine: GpuCells) -> Buffer:
    """Return a new buffer with the state of each cell, by rows."""
    grid, kernel = engine.grid, engine.load_kernel(array_kernels.generate_unpack_kernel)
    states = engine.device.allocate_buffer(cell_count := grid.width * grid.height)
    kernel.launch(cell_count, (*engine.get_grid_arguments(), grid.width, states.pointer))
    return states


def _count_elements(array: BorrowedArray) -> int:
    return array.shape[0] * array.shape[1]


def _get_array_arguments(array: BorrowedArray, results: Buffer) -> tuple[int, ...]:
    row_stride, column_stride = (stride % 2**64 for stride in array.byte_strides)
    return array_kernels.ArrayArguments(
        array.pointer, *array.shape, row_stride, column_stride, results.pointer
    )


def _clear_results(engine: GpuCells) -> Buffer:
    (results := engine.reserve_scratch("results", 16)).clear(16)
    return results


def _read_results(results: Buffer) -> list[int]:
    results.download(values := np.empty(2, np.uint64))
    return [int(value) for value in values]
