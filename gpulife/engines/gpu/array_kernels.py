"""The kernels between cells and arrays: density maps in both directions, and bytes to cells.

The IR has only integers, so a float32 is handled as its bits: a sign, 8 of exponent and 23 of
fraction. A borrowed array has strides in bytes, which wrap if they are negative.
"""

from typing import NamedTuple

from gpulife.engines import hashing
from gpulife.engines.gpu.fill_kernel import emit_soup_word
from gpulife.engines.gpu.ir import Kernel, KernelBuilder, Pointer, Value
from gpulife.engines.gpu.reductions import (
    GridArguments,
    emit_bit_length,
    emit_nonzero_mask,
    emit_word_address,
)
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, WORD_BITS

MAX_BLOCK_SIZE = 1 << 19
"""A population, scaled for a quotient of 26 bits, must fit in 64."""
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_FLOAT_ONE = _EXPONENT_BIAS << _FRACTION_BITS


class DensityArguments[T](NamedTuple):
    width: T
    grid_height: T
    block_size: T
    column_count: T
    row_count: T
    parts_per_side: T
    """A block larger than a tile is split among threads, which add to `populations`."""
    populations: Pointer[T]
    densities: Pointer[T]


class ArrayArguments[T](NamedTuple):
    elements: Pointer[T]
    row_count: T
    column_count: T
    row_stride: T
    column_stride: T
    results: Pointer[T]


class ThresholdArguments[T](NamedTuple):
    thresholds: Pointer[T]


class UnpackArguments[T](NamedTuple):
    width: T
    states: Pointer[T]


class MapFillArguments[T](NamedTuple):
    width: T
    thresholds: Pointer[T]
    row_count: T
    column_count: T
    seed: T


def generate_density_kernel() -> Kernel:
    builder = KernelBuilder("density")
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    blocks: DensityArguments[Value] = builder.declare_arguments(DensityArguments)
    part_count, emit_block = blocks.parts_per_side, builder.emit_block
    thread_y, thread_x = divmod(
        builder.emit_global_thread_index(), blocks.column_count * part_count
    )

    def emit_part(thread: Value, size: Value) -> tuple[Value, Value, Value]:
        block, part = divmod(thread, part_count)
        start = block * blocks.block_size + part * TILE_SIZE
        return (
            block,
            start,
            ((block + 1) * blocks.block_size).minimum(start + TILE_SIZE).minimum(size),
        )

    column, left, right = emit_part(thread_x, blocks.width)
    row, top, bottom = emit_part(thread_y, grid.height)
    with emit_block("if", top < bottom), emit_block("if", left < right):
        population = builder.declare_variable(0)
        with builder.emit_loop(
            right + (WORD_BITS - 1) >> TILE_SHIFT, start=left >> TILE_SHIFT
        ) as word:
            mask = _emit_column_mask(word, left, right)
            with builder.emit_loop(bottom, start=top) as y:
                bits = emit_nonzero_mask(builder, grid, y, word) & mask
                population.assign(population + builder.emit_call("popcount", bits))
        with emit_block("if", part_count < 2):
            _emit_density_store(blocks, row, column, population)
        with emit_block("if", part_count > 1):
            address = blocks.populations + (row * blocks.column_count + column) * 8
            builder.emit_intrinsic("atomic_add", address, population)
    return builder.build_kernel()


def generate_normalize_density_kernel() -> Kernel:
    """Return the kernel that converts `populations` to densities, for blocks above a tile."""
    builder = KernelBuilder("normalize_density")
    blocks: DensityArguments[Value] = builder.declare_arguments(DensityArguments)
    index = builder.emit_global_thread_index()
    with builder.emit_block("if", index < blocks.column_count * blocks.row_count):
        population = builder.emit_call("load_u64", blocks.populations + index * 8)
        _emit_density_store(blocks, *divmod(index, blocks.column_count), population)
    return builder.build_kernel()


def _emit_column_mask(word: Value, left: Value, right: Value) -> Value:
    """Return the bits of word column `word` that are in [left, right), which overlaps it."""
    x, ones = word * WORD_BITS, word.builder.declare_variable(hashing.ALL_ONES)
    return ones << left - left.minimum(x) & ones >> x + WORD_BITS - right.minimum(x + WORD_BITS)


def _emit_density_store(
    blocks: DensityArguments[Value], row: Value, column: Value, population: Value
) -> None:
    """Store population / area as the nearest float32, with ties to even."""
    builder, side = row.builder, blocks.block_size
    area = side.minimum(blocks.width - column * side) * side.minimum(
        blocks.grid_height - row * side
    )
    # The quotient has 25 bits, the last for rounding, after one is dropped if it has 26.
    shift = builder.declare_variable(25) + emit_bit_length(area) - emit_bit_length(population)
    quotient, remainder = divmod(population << shift.minimum(63), area)
    excess = quotient >> 25
    is_inexact = (remainder | quotient & excess).minimum(1)
    quotient >>= excess
    significand = (quotient >> 1) + (quotient & (quotient >> 1 | is_inexact) & 1)
    # The significand's leading bit adds 1 to the exponent.
    bits = ((excess - shift + (_EXPONENT_BIAS + 23) << _FRACTION_BITS) + significand).select(
        population > 0
    )
    address = blocks.densities + (row * blocks.column_count + column) * 4
    for offset in 0, 2:
        builder.emit_intrinsic("store_u16", address + offset, bits >> 8 * offset & 0xFFFF)


def generate_threshold_kernel() -> Kernel:
    """Return the kernel from float32 densities to thresholds. `results` flags invalid ones."""
    builder = KernelBuilder("threshold")
    array: ArrayArguments[Value] = builder.declare_arguments(ArrayArguments)
    output: ThresholdArguments[Value] = builder.declare_arguments(ThresholdArguments)
    row, column = divmod(index := builder.emit_global_thread_index(), array.column_count)
    with builder.emit_block("if", row < array.row_count):
        address = array.elements + (row * array.row_stride + column * array.column_stride)
        bits = builder.declare_variable(0)
        for offset in range(4):
            bits |= builder.emit_call("load_u8", address + offset) << 8 * offset
        with builder.emit_block("if", bits > _FLOAT_ONE):  # Also negative numbers and NaN.
            builder.emit_intrinsic("atomic_or", array.results, 1)
        digits = (bits | 1 << _FRACTION_BITS) << 63 - _FRACTION_BITS
        shift = builder.declare_variable(_EXPONENT_BIAS - 1) - (bits >> _FRACTION_BITS)
        threshold = (digits >> shift.minimum(63)).select(shift < 64)
        threshold = threshold.select(bits < _FLOAT_ONE, hashing.ALL_ONES)
        builder.emit_intrinsic("store_u64", output.thresholds + index * 8, threshold)
    return builder.build_kernel()


def generate_map_fill_kernel() -> Kernel:
    """Return the kernel that overwrites the grid, as `fill_from_thresholds` does on the host."""
    builder = KernelBuilder("map_fill")
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    fill: MapFillArguments[Value] = builder.declare_arguments(MapFillArguments)
    y, word = divmod(builder.emit_global_thread_index(), grid.word_count)
    with builder.emit_block("if", y < grid.height):
        counter = hashing.compute_soup_counter(hashing.compute_soup_row_key(fill.seed, y), word)
        first_index = divmod(y * fill.row_count, grid.height)[0] * fill.column_count
        x, bits = builder.declare_variable(word * WORD_BITS), builder.declare_variable(0)
        with builder.emit_block("while", x < fill.width.minimum(x + WORD_BITS)):
            column = divmod(x * fill.column_count, fill.width)[0]
            end = divmod((column + 1) * fill.width - 1, fill.column_count)[0] + 1
            threshold = builder.emit_call("load_u64", fill.thresholds + (first_index + column) * 8)
            mask = _emit_column_mask(word, x, end)
            bits.assign(bits | emit_soup_word(counter, threshold, 0, mask))
            x.assign(end)
        with builder.emit_loop(grid.plane_count) as plane:
            address = emit_word_address(grid, plane, y, word)
            builder.emit_intrinsic("store_u64", address, bits.select(plane < 1))
    return builder.build_kernel()


def generate_pack_kernel() -> Kernel:
    """Return the kernel that overwrites the grid with the low bits of an array of bytes.

    `results` receives the highest state, and then the highest state below 255.
    """
    builder = KernelBuilder("pack")
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    array: ArrayArguments[Value] = builder.declare_arguments(ArrayArguments)
    y, word = divmod(builder.emit_global_thread_index(), grid.word_count)
    with builder.emit_block("if", y < grid.height):
        left, maxima = word * WORD_BITS, (builder.declare_variable(0), builder.declare_variable(0))
        with builder.emit_loop(grid.plane_count) as plane:
            bits = builder.declare_variable(0)
            with builder.emit_loop(array.column_count.minimum(left + WORD_BITS), start=left) as x:
                address = array.elements + (y * array.row_stride + x * array.column_stride)
                state = builder.declare_variable(builder.emit_call("load_u8", address))
                bits.assign(bits | (state >> plane & 1) << x - left)
                for maximum, value in zip(maxima, (state, state.select(state < 255)), strict=True):
                    maximum.assign(value.select(value > maximum, maximum))
            builder.emit_intrinsic("store_u64", emit_word_address(grid, plane, y, word), bits)
        for index, maximum in enumerate(maxima):
            # Reading first spares nearly every thread the atomic operation.
            address = array.results + 8 * index
            with builder.emit_block("if", maximum > builder.emit_call("load_mutable_u64", address)):
                builder.emit_intrinsic("atomic_max", address, maximum)
    return builder.build_kernel()


def generate_unpack_kernel() -> Kernel:
    """Return the kernel that stores each cell's state in a byte, with one thread a cell."""
    builder = KernelBuilder("unpack")
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    output: UnpackArguments[Value] = builder.declare_arguments(UnpackArguments)
    y, x = divmod(index := builder.emit_global_thread_index(), output.width)
    with builder.emit_block("if", y < grid.height):
        state = builder.declare_variable(0)
        with builder.emit_loop(grid.plane_count) as plane:
            bits = builder.emit_call("load_u64", emit_word_address(grid, plane, y, x >> TILE_SHIFT))
            state.assign(state | (bits >> (x & WORD_BITS - 1) & 1) << plane)
        builder.emit_intrinsic("store_u8", output.states + index, state)
    return builder.build_kernel()
