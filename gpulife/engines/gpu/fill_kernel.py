"""The kernel that overwrites a box with a soup, with the same bits as on the host."""

from typing import NamedTuple

from gpulife.engines import hashing
from gpulife.engines.gpu.ir import Kernel, KernelBuilder, Operand, Value
from gpulife.engines.gpu.reductions import GridArguments, emit_word_address

ROWS_PER_THREAD = 8
"""Amortizes the thread's setup. Adjacent threads write adjacent words."""


class FillArguments[T](NamedTuple):
    first_word: T
    box_word_count: T
    first_mask: T
    """The bits of the box in its first word column."""
    last_mask: T
    top: T
    bottom: T
    first_row: T
    seed: T
    threshold: T
    forced_mask: T
    """All ones for density 1, which has no threshold, and otherwise 0."""


def generate_fill_kernel() -> Kernel:
    builder = KernelBuilder("fill")
    grid: GridArguments[Value] = builder.declare_arguments(GridArguments)
    fill: FillArguments[Value] = builder.declare_arguments(FillArguments)
    row_group, column = divmod(builder.emit_global_thread_index(), fill.box_word_count)
    word, top = fill.first_word + column, fill.top + row_group * ROWS_PER_THREAD
    mask = fill.first_mask.select(column < 1, hashing.ALL_ONES)
    mask &= fill.last_mask.select(column + 2 > fill.box_word_count, hashing.ALL_ONES)
    with builder.emit_loop(fill.bottom.minimum(top + ROWS_PER_THREAD), start=top) as y:
        row_key = hashing.compute_soup_row_key(fill.seed, fill.first_row + y)
        counter = hashing.compute_soup_counter(row_key, word)
        live_mask = emit_soup_word(counter, fill.threshold, fill.forced_mask, hashing.ALL_ONES)
        with builder.emit_loop(grid.plane_count) as plane:
            address = emit_word_address(grid, plane, y, word)
            bits = builder.declare_variable((live_mask & mask).select(plane < 1))
            with builder.emit_block("if", mask < hashing.ALL_ONES):
                outside_mask = mask ^ hashing.ALL_ONES
                bits.assign(bits | builder.emit_call("load_mutable_u64", address) & outside_mask)
            builder.emit_intrinsic("store_u64", address, bits)
    return builder.build_kernel()


def emit_soup_word(counter: Value, threshold: Value, live_mask: Operand, mask: Operand) -> Value:
    """Return `live_mask` plus the cells of `mask` whose random digits are below `threshold`."""
    builder = counter.builder
    state = _, digits, result, undecided_mask = [
        *map(builder.declare_variable, (counter, threshold, live_mask, mask))
    ]
    remaining = builder.declare_variable(digits)
    with builder.emit_block("while", remaining > 0):
        for variable, value in zip(state, hashing.draw_soup_digit(*state), strict=True):
            variable.assign(value)
        remaining.assign(digits.minimum(undecided_mask))
    return result
