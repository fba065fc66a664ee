"""The self-tests of the kernels between cells and arrays. See `self_test`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.dlpack import BorrowedArray
from gpulife.engines import hashing
from gpulife.engines.gpu import array_kernels, arrays
from gpulife.engines.gpu.cells import GpuCells
from gpulife.engines.gpu.ir import Kernel
from gpulife.geometry import Grid
from gpulife.raster import States, pack_states, unpack_states
from gpulife.rules import Rule

_GRID = Grid(203, 71, plane_count=2)
_SHAPE = _GRID.height, _GRID.width


def _create_engine(engine_class: type[GpuCells]) -> tuple[GpuCells, States]:
    engine = engine_class(_GRID, Rule("345/2/4"))
    states = np.random.default_rng(1).integers(4, size=_SHAPE, dtype=np.uint8)
    engine.write_words(0, 0, pack_states(states, _GRID.plane_count))
    return engine, states


def _read_states(engine: GpuCells) -> States:
    return unpack_states(engine.read_words(0, _GRID.height, 0, _GRID.word_count), _GRID.width)


def _upload_transposed(engine: GpuCells, array: NDArray[Any]) -> BorrowedArray:
    (buffer := engine.device.allocate_buffer(array.nbytes)).upload(array.T)
    strides = array.itemsize, array.itemsize * len(array)
    return BorrowedArray(buffer, buffer.pointer, array.shape[:2], strides, "", 0)


def _verify_densities(engine_class: type[GpuCells], block_size: int) -> bool:
    engine, states = _create_engine(engine_class)
    rows, columns = (np.arange(0, size, block_size) for size in _SHAPE)
    counts, areas = (
        np.add.reduceat(np.add.reduceat(cells, rows, 0, np.int64), columns, 1)
        for cells in (states > 0, np.ones(_SHAPE, bool))
    )
    arrays.compute_densities(engine, block_size).download(actual := np.empty(counts.shape, "f4"))
    return np.array_equal(actual, (counts / areas).astype(np.float32))


def _verify_thresholds(engine_class: type[GpuCells]) -> bool:
    engine, densities = _create_engine(engine_class)[0], np.array([[0, 0.37], [1e-15, 1]], "f4")
    if not (buffer := arrays.convert_densities(engine, _upload_transposed(engine, densities))):
        return False
    buffer.download(actual := np.empty((2, 2), np.uint64))
    is_refused = not arrays.convert_densities(engine, _upload_transposed(engine, densities * 2))
    return is_refused and np.array_equal(actual, hashing.compute_soup_thresholds(densities))


def _verify_map_fill(engine_class: type[GpuCells]) -> bool:
    engine, seed = _create_engine(engine_class)[0], 2**63 + 5
    thresholds = hashing.compute_soup_thresholds(np.linspace(0, 1, 15).reshape(3, 5))
    arrays.fill_from_thresholds(engine, arrays.upload_thresholds(engine, thresholds), (3, 5), seed)
    # One word for each cell.
    ys, xs = np.indices(_SHAPE, np.uint64)
    zeros, digits = np.zeros_like(ys), thresholds[ys * 3 // _GRID.height, xs * 5 // _GRID.width]
    counters = hashing.compute_soup_counter(
        hashing.compute_soup_row_key(zeros + seed, ys), xs // 64
    )
    state = counters, digits, zeros, 1 << xs % 64
    while state[1].any():
        state = hashing.draw_soup_digit(*state)
    return np.array_equal(_read_states(engine), state[2] > 0)


def _verify_pack(engine_class: type[GpuCells]) -> bool:
    engine, states = _create_engine(engine_class)
    states = 3 - states
    states[5, 70] = 255
    maxima = arrays.pack_states(engine, _upload_transposed(engine, states))
    return maxima == [255, 3] and np.array_equal(_read_states(engine), states & 3)


def _verify_unpack(engine_class: type[GpuCells]) -> bool:
    engine, states = _create_engine(engine_class)
    arrays.unpack_states(engine).download(actual := np.empty_like(states))
    return np.array_equal(actual, states)


TESTS: dict[Callable[[], Kernel], Callable[[Any], bool]] = {
    array_kernels.generate_density_kernel: lambda cls: _verify_densities(cls, 23),
    array_kernels.generate_normalize_density_kernel: lambda cls: _verify_densities(cls, 67),
    array_kernels.generate_threshold_kernel: _verify_thresholds,
    array_kernels.generate_map_fill_kernel: _verify_map_fill,
    array_kernels.generate_pack_kernel: _verify_pack,
    array_kernels.generate_unpack_kernel: _verify_unpack,
}
