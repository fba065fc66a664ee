"""Cells to and from arrays on a backend's own CUDA device, and soups from maps of densities."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpulife.backends.base import SOUP_BYTES_PER_CELL, Backend
from gpulife.backends.measurements import find_gpu_engine, is_grid_backend
from gpulife.dlpack import BorrowedArray, DeviceArray, borrow_cuda_array, convert_to_numpy
from gpulife.engines.hashing import compute_soup_thresholds
from gpulife.engines.registry import load_engine_class
from gpulife.errors import ArgumentError, EngineError, KernelError, SizeError
from gpulife.geometry import TILE_SIZE, Box, Grid, ceil_div, count_words
from gpulife.raster import Packed, PackedBlock
from gpulife.system.memory import require_memory

if TYPE_CHECKING:
    from gpulife.engines.gpu.cells import GpuCells

CUDA_ENGINES = "cuda", "cupy"


def find_cuda_engine(backend: Backend, array: BorrowedArray | None = None) -> "GpuCells | None":
    """Return the CUDA engine that holds all the cells of `backend`, if it can read `array`."""
    engine = find_gpu_engine(backend) if backend.engine_name in CUDA_ENGINES else None
    return engine if engine and (not array or array.device_index == engine.device_index) else None


def select_cuda_engine(device_index: int) -> str | None:
    """Return the name of an installed engine on that device."""
    for name in CUDA_ENGINES:
        with suppress(EngineError):
            load_engine_class(f"{name}:{device_index}")
            return f"{name}:{device_index}"
    return None


def export_states(engine: "GpuCells") -> DeviceArray:
    from gpulife.engines.gpu.arrays import unpack_states

    buffer, grid = unpack_states(engine), engine.grid
    engine.synchronize()
    return DeviceArray(buffer, (grid.height, grid.width), np.dtype(np.uint8), engine.device_index)


def import_states(backend: Backend, states: BorrowedArray) -> bool:
    """Fill the empty `backend` on its device. Return False, leaving it empty, if impossible."""
    if not (states.type_name in ("u1", "b1") and (engine := find_cuda_engine(backend, states))):
        return False
    from gpulife.engines.gpu.arrays import pack_states

    with suppress(KernelError):
        _activate_all_tiles(backend)
        max_state, max_below_255 = pack_states(engine, states)
        is_mask = not max_below_255 and backend.rule.plane_count == 1
        if is_mask or max_state < backend.rule.state_count:
            return True
    backend.clear_cells()
    return False


def _activate_all_tiles(backend: Backend) -> None:
    dense_backend: Any = backend.delegate
    dense_backend.scheduler.activate_all()


@dataclass(frozen=True)
class _MapSoup:
    """A Raster. Each cell is as in the uniform soup of its density with the same seed."""

    width: int
    height: int
    thresholds: Packed
    seed: int
    plane_count: int = 1

    def iter_blocks(self) -> Iterator[PackedBlock]:
        # Imported here because it loads Numba.
        from gpulife.engines.density_kernels import fill_from_thresholds
        from gpulife.engines.random_fill import VECTORIZED_DIGITS

        column_count = self.thresholds.shape[1]
        column_ends = ceil_div(np.arange(1, column_count + 1) * self.width, column_count)  # type: ignore[arg-type]
        scratch = np.empty((VECTORIZED_DIGITS + 1, count_words(self.width)), np.uint64)
        for y in range(0, self.height, TILE_SIZE):
            shape = 1, min(TILE_SIZE, self.height - y), count_words(self.width)
            cells, seed = np.zeros(shape, np.uint64), np.uint64(self.seed)
            arguments = self.height, self.thresholds, column_ends, seed, scratch
            fill_from_thresholds(cells[0], y, *arguments)
            yield PackedBlock(0, y, cells)


def fill_from_density_map(backend: Backend, grid: Grid, densities: Any, seed: int) -> None:
    """Overwrite `grid`. Raise ArgumentError, before changing a cell, if `densities` is invalid."""
    if engine := find_gpu_engine(backend):
        with suppress(KernelError, SizeError):
            _fill_on_gpu(backend, engine, densities, seed)
            return
    box = Box(0, 0, grid.width, grid.height)
    soup = _MapSoup(grid.width, grid.height, _compute_thresholds(grid, densities), seed)
    if is_grid_backend(backend):
        for block in soup.iter_blocks():
            backend.stamp_block(box, block, "replace")
    else:
        byte_count = int(grid.width * grid.height * SOUP_BYTES_PER_CELL) * grid.plane_count
        require_memory(byte_count, f"a soup of {grid.width}x{grid.height} cells")
        backend.stamp_raster(box, soup, "replace")


def _fill_on_gpu(backend: Backend, engine: "GpuCells", densities: Any, seed: int) -> None:
    from gpulife.engines.gpu import arrays

    array, buffer = borrow_cuda_array(densities), None
    if array and array.type_name == "f4" and find_cuda_engine(backend, array):
        _check_shape(engine.grid, shape := array.shape)
        buffer = arrays.convert_densities(engine, array)
    if not buffer:
        thresholds = _compute_thresholds(engine.grid, densities)
        buffer, shape = arrays.upload_thresholds(engine, thresholds), thresholds.shape
    _activate_all_tiles(backend)
    arrays.fill_from_thresholds(engine, buffer, shape, seed)


def _compute_thresholds(grid: Grid, densities: Any) -> Packed:
    try:
        values = convert_to_numpy(densities)
    except ValueError as error:
        raise ArgumentError(f"density must be a number or a 2-D array: {error}") from None
    _check_shape(grid, values.shape)
    if values.dtype.kind not in "biuf":
        raise ArgumentError(f"densities must be numbers, got dtype {values.dtype}")
    if not (is_valid := (values >= 0) & (values <= 1)).all():
        raise ArgumentError(f"densities must be from 0 to 1, got {values[~is_valid][0]}")
    thresholds: Packed = compute_soup_thresholds(values)
    return thresholds


def _check_shape(grid: Grid, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not (0 < shape[0] <= grid.height and 0 < shape[1] <= grid.width):
        raise ArgumentError(
            "density must be a number from 0 to 1, or a 2-D array with a shape from (1, 1) to "
            f"{grid.height, grid.width}, got shape {shape}"
        )
