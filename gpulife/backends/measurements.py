"""Counts and density maps of any backend: on its GPU, or else from streamed packed cells."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.base import Backend
from gpulife.dlpack import DeviceArray
from gpulife.errors import KernelError, SizeError
from gpulife.geometry import TILE_SIZE, Box, ceil_div
from gpulife.pattern.states import remove_marks
from gpulife.raster import Packed, Raster, count_odd_cells
from gpulife.system.memory import require_memory

# The grid backends, the engines and the quadtree load Numba, so functions import them.
if TYPE_CHECKING:
    from gpulife.backends.grid import GridBackend
    from gpulife.engines.gpu.cells import GpuCells

DensityMap = NDArray[np.float32]

_MIN_DOWNLOADED_BLOCK_SIZE = 6
"""A finer map is larger than the packed cells."""
_MAX_FLOAT32_BLOCK_SIZE = 1 << 12
"""A float32 counts exactly up to the square of this."""
_MAX_STREAMED_BLOCK_SIZE = 1 << 60
_TILES_PER_CROP = 1024
"""Cropping a block from a quadtree takes about as long as streaming this many tiles."""


def is_grid_backend(backend: Backend) -> TypeGuard["GridBackend"]:
    from gpulife.backends.grid import GridBackend

    return isinstance(backend, GridBackend)


def find_gpu_engine(backend: Backend) -> "GpuCells | None":
    """Return the engine that holds all the cells of `backend`, if it is on a GPU."""
    engine = getattr(backend.delegate, "engine", None)
    return engine if hasattr(engine, "load_kernel") else None


def count_population(backend: Backend) -> int:
    """Return `Universe.population`. The cached counts include marks, so they cannot give it."""
    if not backend.rule.has_marks:
        return backend.count_population()
    if engine := find_gpu_engine(backend):
        with suppress(KernelError):
            return engine.count_odd_cells()
    if is_grid_backend(backend):
        return _count_odd_grid_cells(backend)
    box = backend.compute_bounding_box(False)
    return count_odd_cells(backend.get_region(box)) if box else 0


def _count_odd_grid_cells(backend: "GridBackend") -> int:
    from gpulife.backends.grid import Region

    grid, total = backend.grid, 0
    for top, spans in Region(backend, Box(0, 0, grid.width, grid.height)).iter_occupied_spans():
        for start, stop in spans:
            cells = backend.view_words(top, min(TILE_SIZE, grid.height - top), start, stop - start)
            total += int(np.bitwise_count(cells[0]).sum())
    return total


def count_differences(first: Backend, second: Backend) -> int:
    """Return the number of cells whose states differ. The sizes are equal."""
    engine, other_engine = find_gpu_engine(first), find_gpu_engine(second)
    if engine and other_engine and engine.device is other_engine.device:
        with suppress(KernelError):
            return engine.count_differences(other_engine)
    if is_grid_backend(first) and is_grid_backend(second):
        return _count_grid_differences(first, second)
    boxes = [box for backend in (first, second) if (box := backend.compute_bounding_box(False))]
    if not boxes:
        return 0
    from gpulife.quadtree.differences import count_tree_differences

    box = boxes[0].include_box(boxes[-1])
    return count_tree_differences(first.get_region(box), second.get_region(box))


def _count_grid_differences(first: "GridBackend", second: "GridBackend") -> int:
    from gpulife.backends.grid import MAX_BLOCK_WORDS

    grid, total = first.grid, 0
    is_occupied = np.zeros(grid.tile_row_count, bool)
    for backend in first, second:
        occupancy = backend.get_occupancy(Box(0, 0, grid.width, grid.height))
        is_occupied |= occupancy.tile_rows > 0 if occupancy else True
    max_word_count = MAX_BLOCK_WORDS // TILE_SIZE
    for top in (np.flatnonzero(is_occupied) * TILE_SIZE).tolist():
        for word in range(0, grid.word_count, max_word_count):
            row_count = min(TILE_SIZE, grid.height - top)
            extent = top, row_count, word, min(max_word_count, grid.word_count - word)
            narrow, wide = sorted((first.view_words(*extent), second.view_words(*extent)), key=len)
            mask = narrow[0] ^ wide[0]
            for plane in range(1, len(wide)):
                mask |= narrow[plane] ^ wide[plane] if plane < len(narrow) else wide[plane]
            total += int(np.bitwise_count(mask).sum(dtype=np.uint32))
    return total


def compute_device_density_map(backend: Backend, block_size: int) -> DeviceArray | None:
    """Return the whole grid's map in the memory of its GPU, or None if that cannot compute it."""
    if not (engine := find_gpu_engine(backend)):
        return None
    from gpulife.engines.gpu.array_kernels import MAX_BLOCK_SIZE
    from gpulife.engines.gpu.arrays import compute_densities

    if block_size > MAX_BLOCK_SIZE:
        return None
    densities, grid = compute_densities(engine, block_size), engine.grid
    engine.synchronize()
    shape = ceil_div(grid.height, block_size), ceil_div(grid.width, block_size)
    return DeviceArray(densities, shape, np.dtype(np.float32), engine.device_index)


def compute_density_map(backend: Backend, box: Box, block_size: int) -> DensityMap:
    """Return the fraction of each block, from the corner of `box`, that `population` counts."""
    shape = ceil_div(box.height, block_size), ceil_div(box.width, block_size)
    dtype = np.dtype(np.float32 if block_size <= _MAX_FLOAT32_BLOCK_SIZE else np.float64)
    require_memory(shape[0] * shape[1] * dtype.itemsize, f"a map of {shape[1]}x{shape[0]} blocks")
    is_whole_grid = backend.grid and box == (0, 0, backend.grid.width, backend.grid.height)
    if is_whole_grid and block_size >= _MIN_DOWNLOADED_BLOCK_SIZE:
        with suppress(KernelError, SizeError):
            if array := compute_device_density_map(backend, block_size):
                return array.to_host()
    counts = np.zeros(shape, dtype)
    if not counts.size:
        return counts.astype(np.float32)
    has_tile_blocks = is_whole_grid and not (block_size % TILE_SIZE or backend.rule.has_marks)
    if has_tile_blocks and is_grid_backend(backend):
        _add_tile_counts(backend, block_size // TILE_SIZE, counts)
    else:
        _add_raster_counts(remove_marks(backend.get_region(box), backend.rule), block_size, counts)
    last_width, last_height = ((side - 1) % block_size + 1 for side in box[2:])
    for rows, height in (np.s_[:-1], block_size), (np.s_[-1:], last_height):
        for columns, width in (np.s_[:-1], block_size), (np.s_[-1:], last_width):
            counts[rows, columns] /= float(width * height)
    return counts.astype(np.float32, copy=False)


def _add_tile_counts(backend: "GridBackend", tiles_per_side: int, counts: NDArray[Any]) -> None:
    grid = backend.grid
    tiles = backend.count_tiles(range(grid.tile_row_count))
    starts = np.arange(0, grid.word_count, tiles_per_side)
    for row, top in enumerate(range(0, len(tiles), tiles_per_side)):
        counts[row] = np.add.reduceat(tiles[top : top + tiles_per_side].sum(0, np.int64), starts)


def _add_raster_counts(raster: Raster, block_size: int, counts: NDArray[Any]) -> None:
    from gpulife.engines.density_kernels import add_block_counts
    from gpulife.quadtree.rasters import TreeRaster

    if isinstance(raster, TreeRaster) and (
        counts.size * _TILES_PER_CROP < raster.count_tiles()
        or block_size > _MAX_STREAMED_BLOCK_SIZE
    ):
        # A tree may have far too many tiles to stream.
        for row, column in np.ndindex(counts.shape):
            block = Box(column * block_size, row * block_size, block_size, block_size)
            counts[row, column] = raster.tree.crop_box(block).summarize().population
        return
    for x, y, cells in raster.iter_blocks():
        live_mask: Packed = np.bitwise_or.reduce(cells) if len(cells) > 1 else cells[0].copy()
        # Passing the position within the first block keeps the kernel's integers small.
        (row, top), (column, left) = divmod(y, block_size), divmod(x, block_size)
        add_block_counts(live_mask, left, top, block_size, counts[row:, column:])
