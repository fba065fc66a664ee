"""The kernels that maintain the set of active tiles on the device.

    marks --collect_runs--> run table --step_tiles--> changed quadrants --mark_neighbours--> marks

`marks` has a byte for each tile: the number of passes, up to 2, for which it stays active. Its rows
are padded to whole words, so that one load covers a group of 8 tiles.
"""

from collections.abc import Callable
from typing import NamedTuple

from gpulife.engines.base import ACTIVE_PASS_COUNT, QUADRANT_SIZE
from gpulife.engines.gpu.ir import Kernel, KernelBuilder, Pointer, Value
from gpulife.engines.gpu.reductions import emit_bit_length, emit_first_bit
from gpulife.engines.gpu.run_table import emit_run_append, emit_run_search, emit_table_totals
from gpulife.geometry import TILE_SHIFT, TILE_SIZE

GROUP_SIZE = 8


class MarkArguments[T](NamedTuple):
    """The leading arguments of every kernel in this module."""

    marks: Pointer[T]
    groups_per_row: T
    word_count: T
    tile_row_count: T


class RectangleArguments[T](NamedTuple):
    """A rectangle of tiles, which may wrap around the right and bottom edges."""

    left: T
    top: T
    column_count: T
    row_count: T
    pass_count: T


class CollectArguments[T](NamedTuple):
    run_table: Pointer[T]


class NeighbourArguments[T](NamedTuple):
    run_table: Pointer[T]
    changed_quadrants: Pointer[T]
    width: T
    height: T
    reach: T
    """From `compute_tile_reach`."""
    thread_count: T


def generate_mark_rectangle_kernel() -> Kernel:
    builder = KernelBuilder("mark_rectangle")
    marks: MarkArguments[Value] = builder.declare_arguments(MarkArguments)
    rectangle: RectangleArguments[Value] = builder.declare_arguments(RectangleArguments)
    row, column = divmod(builder.emit_global_thread_index(), rectangle.column_count)
    with builder.emit_block("if", row < rectangle.row_count):
        _emit_mark(marks, rectangle.top + row, rectangle.left + column, rectangle.pass_count)
    return builder.build_kernel()


def get_collect_generator(has_wide_atomics: bool) -> Callable[[], Kernel]:
    return generate_collect_runs_kernel if has_wide_atomics else generate_collect_groups_kernel


def generate_collect_groups_kernel() -> Kernel:
    return generate_collect_runs_kernel(GROUP_SIZE)


def generate_collect_runs_kernel(reserved_count: int | None = None) -> Kernel:
    """Return the kernel that appends a run for each group with a mark, and decrements the marks.

    The run includes the unmarked tiles between marked ones: stepping those changes no cell.
    `reserved_count` is that of `emit_run_append`.
    """
    builder = KernelBuilder("collect_runs")
    marks: MarkArguments[Value] = builder.declare_arguments(MarkArguments)
    arguments: CollectArguments[Value] = builder.declare_arguments(CollectArguments)
    group_index = builder.emit_global_thread_index()
    with builder.emit_block("if", group_index < marks.groups_per_row * marks.tile_row_count):
        address = marks.marks + group_index * GROUP_SIZE
        group = builder.emit_call("load_mutable_u64", address)
        with builder.emit_block("if", group > 0):
            builder.emit_intrinsic("store_u64", address, group >> 1 & 0x0101010101010101)
            tile_row, group_column = divmod(group_index, marks.groups_per_row)
            start, stop = emit_first_bit(group) >> 3, emit_bit_length(group) + 7 >> 3
            tile_count = builder.declare_variable(stop - start)
            emit_run_append(
                arguments.run_table,
                tile_row,
                group_column * GROUP_SIZE + start,
                tile_count,
                reserved_count,
            )
    return builder.build_kernel()


def generate_mark_neighbours_kernel() -> Kernel:
    """Return the kernel that marks the tiles within `reach` of each changed quadrant."""
    builder = KernelBuilder("mark_neighbours")
    marks: MarkArguments[Value] = builder.declare_arguments(MarkArguments)
    arguments: NeighbourArguments[Value] = builder.declare_arguments(NeighbourArguments)
    run_count, tile_count = emit_table_totals(arguments.run_table)
    thread_index = builder.emit_global_thread_index()
    with builder.emit_loop(tile_count * 2, arguments.thread_count, start=thread_index) as index:
        sides = builder.emit_call("load_u8", arguments.changed_quadrants + index)
        with builder.emit_block("if", sides > 0):
            run, offset = emit_run_search(arguments.run_table, run_count, index >> 1, 0)
            # A run may reserve more indices than it has tiles.
            with builder.emit_block("if", offset < run.tile_count):
                x = (run.first_column + offset) * TILE_SIZE
                y = run.tile_row * TILE_SIZE + (index & 1) * QUADRANT_SIZE
                start_x = x + ((sides & 1) ^ 1) * QUADRANT_SIZE
                stop_x = x + ((sides >> 1) + 1) * QUADRANT_SIZE
                left, right = _emit_tile_range(
                    start_x, stop_x, arguments.reach, arguments.width, marks.word_count
                )
                top, bottom = _emit_tile_range(
                    y, y + QUADRANT_SIZE, arguments.reach, arguments.height, marks.tile_row_count
                )
                with (
                    builder.emit_loop(bottom, start=top) as row,
                    builder.emit_loop(right, start=left) as column,
                ):
                    _emit_mark(marks, row, column, ACTIVE_PASS_COUNT)
    return builder.build_kernel()


def _emit_tile_range(
    start: Value, stop: Value, reach: Value, size: Value, tile_count: Value
) -> tuple[Value, Value]:
    """Return (start, stop) of the tiles near a range of quadrants, to take modulo `tile_count`."""
    wrapped_first = size - size.minimum(reach - start) >> TILE_SHIFT
    first = wrapped_first.select(start < reach, (start - reach >> TILE_SHIFT) + tile_count)
    last_cell = stop.minimum(size) + reach - 1
    wrapped_last = (size.minimum(last_cell - size) >> TILE_SHIFT) + tile_count
    last = (last_cell >> TILE_SHIFT).select(last_cell < size, wrapped_last) + tile_count
    return first, last + 1


def _emit_mark(
    marks: MarkArguments[Value], row: Value, column: Value, pass_count: Value | int
) -> None:
    offset = (
        row % marks.tile_row_count * marks.groups_per_row * GROUP_SIZE + column % marks.word_count
    )
    offset.builder.emit_intrinsic("store_u8", marks.marks + offset, pass_count)
