"""A list of tile runs in device memory. The host uploads it, or a kernel appends to it.

The table is a header, padded to the size of an entry, and then one `RunEntry` for each run. The
header word holds both totals, so that one atomic addition reserves a run and its tile indices.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.engines.base import TileRuns
from gpulife.engines.gpu.ir import Value

ENTRY_BYTES = 32

_TILE_COUNT_BITS = 35


class RunEntry(NamedTuple):
    tile_row: Value
    first_column: Value
    tile_count: Value
    first_tile_index: Value
    """The total tile count of the preceding runs."""


def build_run_table(runs: TileRuns) -> tuple[NDArray[np.int64], int]:
    """Return the table of `runs`, and their total tile count."""
    cumulative_counts = np.cumsum(runs[:, 2])
    table = np.zeros((len(runs) + 1, len(RunEntry._fields)), np.int64)
    table[0, 0] = (len(runs) << _TILE_COUNT_BITS) + cumulative_counts[-1]
    table[1:, :3] = runs
    table[1:, 3] = cumulative_counts - runs[:, 2]
    return table, int(cumulative_counts[-1])


def split_header[T: (int, Value)](header: T) -> tuple[T, T]:
    """Return the run count and the tile count."""
    return header >> _TILE_COUNT_BITS, header & (1 << _TILE_COUNT_BITS) - 1


def emit_table_totals(table: Value) -> tuple[Value, Value]:
    """Return the run count and the tile count of `table`."""
    return split_header(table.builder.emit_call("load_u64", table))


def emit_run_append(
    table: Value,
    tile_row: Value,
    first_column: Value,
    tile_count: Value,
    reserved_count: int | None,
) -> None:
    """If every run reserves `reserved_count` tile indices, a 32-bit atomic addition suffices."""
    builder = table.builder
    increment = reserved_count or tile_count
    header = builder.emit_call("fetch_and_add", table, increment + (1 << _TILE_COUNT_BITS))
    run_index, first_tile_index = split_header(header)
    if reserved_count:
        first_tile_index = run_index * reserved_count
    address = table + (run_index + 1) * ENTRY_BYTES
    for index, field in enumerate(RunEntry(tile_row, first_column, tile_count, first_tile_index)):
        builder.emit_intrinsic("store_u64", address + 8 * index, field)


def emit_run_search(
    table: Value, run_count: Value, slot: Value, halo_slot_count: int
) -> tuple[RunEntry, Value]:
    """Return the run in `table` that contains `slot`, and the slot's offset within that run.

    A run occupies one slot per tile plus `halo_slot_count`.
    """
    builder, entries = table.builder, table + ENTRY_BYTES
    index, remaining_count = builder.declare_variable(0), builder.declare_variable(run_count)
    with builder.emit_block("while", remaining_count > 1):
        half_count = remaining_count >> 1
        middle = index + half_count
        first_tile_index = builder.emit_call("load_u64", entries + middle * ENTRY_BYTES + 24)
        index.assign(index.select(slot < first_tile_index + middle * halo_slot_count, middle))
        remaining_count.assign(remaining_count - half_count)
    address, offsets = entries + index * ENTRY_BYTES, range(0, ENTRY_BYTES, 8)
    run = RunEntry(*(builder.emit_call("load_u64", address + offset) for offset in offsets))
    return run, slot - run.first_tile_index - index * halo_slot_count
