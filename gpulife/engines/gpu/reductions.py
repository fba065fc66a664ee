"""The reduction kernels: counts, digests, extents and views. They are independent of the rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpulife.engines.gpu.ir import DType, Kernel, KernelBuilder, Pointer, Value
from gpulife.engines.gpu.run_table import emit_run_search
from gpulife.engines.hashing import ALL_ONES, compute_digest_terms, compute_word_index
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, WORD_BITS

BUCKET_COUNT = 256
"""Partial sums. Using many reduces the contention between atomic additions."""


class GridArguments[T](NamedTuple):
    """The leading arguments of every kernel that accesses cells by row and word."""

    cells: Pointer[T]
    height: T
    word_count: T
    plane_count: T


class TileArguments[T](NamedTuple):
    run_table: Pointer[T]
    run_count: T
    """0 selects every tile of the grid, with no table."""
    tile_count: T
    results: Pointer[T]
    first_row: T


class DifferenceArguments[T](NamedTuple):
    other_cells: Pointer[T]
    other_plane_count: T


class ExtentArguments[T](NamedTuple):
    projections: Pointer[T]
    word_count: T
    tile_row_count: T
    results: Pointer[T]


class ViewArguments[T](NamedTuple):
    left: T
    top: T
    column_count: T
    row_count: T
    shift: T
    block_column_count: T
    block_row_count: T
    threads_per_pixel_x: T
    """A view block larger than a tile is split among threads, one tile per thread."""
    threads_per_pixel_y: T
    populations: Pointer[T]
    """One accumulator per pixel, used only if view blocks are larger than a tile."""
    image: Pointer[T]


def generate_count_kernel() -> Kernel:
    """Return the kernel that stores each tile's population, as uint16."""
    builder = KernelBuilder("count")
    with _emit_tile_lookup(builder) as tile:
        address = tile.arguments.results + tile.tile_index * 2
        builder.emit_intrinsic("store_u16", address, _emit_tile_population(builder, tile))
    return builder.build_kernel()


def generate_population_kernel() -> Kernel:
    """Return the kernel that adds each tile's population to one of `BUCKET_COUNT` words."""
    builder = KernelBuilder("population")
    with _emit_tile_lookup(builder) as tile:
        _emit_bucket_additions(tile, _emit_tile_population(builder, tile))
    return builder.build_kernel()


def generate_difference_kernel() -> Kernel:
    """Return the kernel that sums the cells that differ from a grid with no more planes."""
    builder = KernelBuilder("difference")
    with _emit_tile_lookup(builder) as tile:
        other: DifferenceArguments[Value] = builder.declare_arguments(DifferenceArguments)
        grid, total = tile.grid, builder.declare_variable(0)
        other_grid = grid._replace(cells=other.other_cells)
        with _emit_row_loop(builder, grid, tile.top, TILE_SIZE) as y:
            mask = builder.declare_variable(0)
            with builder.emit_loop(grid.plane_count) as plane:
                position = plane, y, tile.word_column
                bits = builder.declare_variable(_emit_word_load(builder, grid, *position))
                with builder.emit_block("if", plane < other.other_plane_count):
                    bits.assign(bits ^ _emit_word_load(builder, other_grid, *position))
                mask.assign(mask | bits)
            total.assign(total + builder.emit_call("popcount", mask))
        _emit_bucket_additions(tile, total)
    return builder.build_kernel()


def generate_digest_kernel() -> Kernel:
    """Return the kernel that adds each tile's digest terms to one of `BUCKET_COUNT` pairs."""
    builder = KernelBuilder("digest")
    with _emit_tile_lookup(builder) as tile:
        grid, sums = tile.grid, (builder.declare_variable(0), builder.declare_variable(0))
        with (
            _emit_row_loop(builder, grid, tile.top, TILE_SIZE) as y,
            builder.emit_loop(grid.plane_count) as plane,
        ):
            bits = _emit_word_load(builder, grid, plane, y, tile.word_column)
            with builder.emit_block("if", bits > 0):
                row = tile.arguments.first_row + y
                index = compute_word_index(plane, row, tile.word_column, grid.word_count)
                for total, term in zip(sums, compute_digest_terms(index, bits), strict=True):
                    total.assign(total + term)
        _emit_bucket_additions(tile, *sums)
    return builder.build_kernel()


def generate_projection_kernel() -> Kernel:
    """Return the kernel that sets a bit for each occupied column, and then for each such row."""
    builder = KernelBuilder("project")
    with _emit_tile_lookup(builder) as tile:
        column_mask, row_mask = builder.declare_variable(0), builder.declare_variable(0)
        with _emit_row_loop(builder, tile.grid, tile.top, TILE_SIZE) as y:
            bits = emit_nonzero_mask(builder, tile.grid, y, tile.word_column)
            column_mask.assign(column_mask | bits)
            row_mask.assign(row_mask | bits.minimum(1) << y - tile.top)
        with builder.emit_block("if", column_mask > 0):
            row_index = tile.grid.word_count + (tile.top >> TILE_SHIFT)
            for index, mask in (tile.word_column, column_mask), (row_index, row_mask):
                builder.emit_intrinsic("atomic_or", tile.arguments.results + index * 8, mask)
    return builder.build_kernel()


def generate_extent_kernel() -> Kernel:
    """Return the kernel that reduces the projections to (~first, last + 1) for x, then for y."""
    builder = KernelBuilder("extent")
    extent: ExtentArguments[Value] = builder.declare_arguments(ExtentArguments)
    index = builder.emit_global_thread_index()
    with builder.emit_block("if", index < extent.word_count + extent.tile_row_count):
        bits = builder.emit_call("load_u64", extent.projections + index * 8)
        with builder.emit_block("if", bits > 0):
            is_column = index < extent.word_count
            origin = index.select(is_column, index - extent.word_count) * WORD_BITS
            address = extent.results + builder.declare_variable(0).select(is_column, 16)
            for offset, value in (
                (0, (origin + emit_first_bit(bits)) ^ ALL_ONES),
                (8, origin + emit_bit_length(bits)),
            ):
                builder.emit_intrinsic("atomic_max", address + offset, value)
    return builder.build_kernel()


def emit_first_bit(bits: Value) -> Value:
    """Return the index of the lowest set bit of the non-zero `bits`."""
    return bits.builder.emit_call("popcount", (bits & -bits) - 1)


def emit_bit_length(bits: Value) -> Value:
    for shift in 1, 2, 4, 8, 16, 32:
        bits |= bits >> shift
    return bits.builder.emit_call("popcount", bits)


def generate_view_kernel() -> Kernel:
    builder = KernelBuilder("view")
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    view: ViewArguments[Value] = builder.declare_arguments(ViewArguments)
    emit_block, shift = builder.emit_block, view.shift
    thread_index = builder.emit_global_thread_index()
    thread_y, thread_x = divmod(thread_index, view.column_count * view.threads_per_pixel_x)
    row, tile_y = divmod(thread_y, view.threads_per_pixel_y)
    column, tile_x = divmod(thread_x, view.threads_per_pixel_x)
    x = ((view.left + column) % view.block_column_count << shift) + tile_x * TILE_SIZE
    top = ((view.top + row) % view.block_row_count << shift) + tile_y * TILE_SIZE
    word_column, bit_index = x >> TILE_SHIFT, x & (TILE_SIZE - 1)
    pixel_index = row * view.column_count + column
    with emit_block("if", row < view.row_count), emit_block("if", word_column < grid.word_count):
        total = builder.declare_variable(0)
        with emit_block("if", shift < 1):
            with builder.emit_loop(grid.plane_count) as plane:
                bits = _emit_word_load(builder, grid, plane, top, word_column)
                total.assign(total | (bits >> bit_index & 1) << plane)
            builder.emit_intrinsic("store_u8", view.image + pixel_index, total)
        with emit_block("if", shift > 0):
            side = builder.declare_variable(1) << shift.minimum(TILE_SHIFT)
            mask = (builder.declare_variable(2) << (side - 1)) - 1 << bit_index
            with _emit_row_loop(builder, grid, top, side) as y:
                bits = emit_nonzero_mask(builder, grid, y, word_column)
                total.assign(total + builder.emit_call("popcount", bits & mask))
            with emit_block("if", shift < TILE_SHIFT + 1):
                _emit_pixel_store(view, pixel_index, total)
            with emit_block("if", shift > TILE_SHIFT), emit_block("if", total > 0):
                builder.emit_intrinsic("atomic_add", view.populations + pixel_index * 8, total)
    return builder.build_kernel()


def generate_normalize_kernel() -> Kernel:
    """Return the kernel that converts `populations` to pixels, for blocks larger than a tile."""
    builder = KernelBuilder("normalize_view")
    view: ViewArguments[Value] = builder.declare_arguments(ViewArguments)
    pixel_index = builder.emit_global_thread_index()
    with builder.emit_block("if", pixel_index < view.column_count * view.row_count):
        population = builder.emit_call("load_u64", view.populations + pixel_index * 8)
        _emit_pixel_store(view, pixel_index, population)
    return builder.build_kernel()


def _emit_pixel_store(view: ViewArguments[Value], pixel_index: Value, population: Value) -> None:
    """Store ceil(255 * population / 4**shift), where 4**shift may exceed 64 bits."""
    address = view.image + pixel_index
    density = (((population * 255 - 1) >> view.shift >> view.shift) + 1).select(population > 0)
    address.builder.emit_intrinsic("store_u8", address, density)


class _ThreadTile(NamedTuple):
    grid: GridArguments[Value]
    arguments: TileArguments[Value]
    tile_index: Value
    top: Value
    word_column: Value


@contextmanager
def _emit_tile_lookup(builder: KernelBuilder) -> Iterator[_ThreadTile]:
    """Declare the arguments of a kernel with one thread a tile, and yield the thread's tile."""
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    tiles: TileArguments[Value] = builder.declare_arguments(TileArguments)
    tile_index = builder.emit_global_thread_index()
    with builder.emit_block("if", tile_index < tiles.tile_count):
        tile_row, column = map(builder.declare_variable, divmod(tile_index, grid.word_count))
        with builder.emit_block("if", tiles.run_count > 0):
            run, offset = emit_run_search(tiles.run_table, tiles.run_count, tile_index, 0)
            tile_row.assign(run.tile_row)
            column.assign(run.first_column + offset)
        yield _ThreadTile(grid, tiles, tile_index, tile_row * TILE_SIZE, column)


def _emit_tile_population(builder: KernelBuilder, tile: _ThreadTile) -> Value:
    population = builder.declare_variable(0, DType.UINT32)
    with _emit_row_loop(builder, tile.grid, tile.top, TILE_SIZE) as y:
        bits = emit_nonzero_mask(builder, tile.grid, y, tile.word_column)
        population.assign(population + builder.emit_call("popcount", bits))
    return population


def _emit_bucket_additions(tile: _ThreadTile, *values: Value) -> None:
    bucket = tile.arguments.results + (tile.tile_index & (BUCKET_COUNT - 1)) * 8 * len(values)
    for index, value in enumerate(values):
        bucket.builder.emit_intrinsic("atomic_add", bucket + 8 * index, value)


@contextmanager
def _emit_row_loop(
    builder: KernelBuilder, grid: GridArguments[Value], top: Value, row_count: Value | int
) -> Iterator[Value]:
    with builder.emit_loop((grid.height - top.minimum(grid.height)).minimum(row_count)) as offset:
        yield top + offset


def _emit_word_load(
    builder: KernelBuilder, grid: GridArguments[Value], plane: Value, y: Value, word_column: Value
) -> Value:
    return builder.emit_call("load_u64", emit_word_address(grid, plane, y, word_column))


def emit_word_address(
    grid: GridArguments[Value], plane: Value, y: Value, word_column: Value
) -> Value:
    return grid.cells + ((plane * grid.height + y) * grid.word_count + word_column) * 8


def emit_nonzero_mask(
    builder: KernelBuilder, grid: GridArguments[Value], y: Value, word_column: Value
) -> Value:
    """Return a word with a bit set for each cell whose state is not 0."""
    bits = builder.declare_variable(0)
    with builder.emit_loop(grid.plane_count) as plane:
        bits.assign(bits | _emit_word_load(builder, grid, plane, y, word_column))
    return bits
