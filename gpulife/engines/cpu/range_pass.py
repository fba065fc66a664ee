"""One generation of a Larger than Life rule, on regions that are streamed row by row.

    . - x x x +      A cell's count minus its west neighbour's is the sum of the cells marked +,
    . - x x x +      minus the sum of those marked -. So a row of counts is a prefix sum.
    . - x x x +
                     A straight edge slides along itself from one row to the next, gaining one cell
    . . - + . .      and losing one. An edge row holds the sums for the edges of one slope, and its
    . - x x + .      origin moves with them. A pair of edges then costs four corner cells a row,
    . . - + . .      whatever the range. A square has one pair, a diamond two, a circle about r.

Only the live cells within the radius of the region are loaded, into a ring of rows. The others
count as dead, so the sums start from zero: 2r rows above the region and 2r cells to its left.

Up to a small range, `sliced_codegen` replaces the edge rows, and is faster.
"""

from typing import Any

from numba import int64

from gpulife.engines.cpu.range_rows import (
    RangeConfig,
    clear_words,
    load_row,
    prefetch_words,
    store_row,
)
from gpulife.engines.jit import call_address, fetch_and_increment, kernel, kernel_helper
from gpulife.engines.parallel import ParallelKernel, run_on_threads
from gpulife.geometry import WORD_BITS


@kernel_helper
def _locate_corner(ring: Any, step: int, corner: Any, config: RangeConfig) -> int:
    """Return the bit address of the cell at offset `corner` from an edge row's first cell."""
    index = step + corner[1] - config.radius
    row = index & len(ring) - 2 if index >= 0 else len(ring) - 1
    address = int64(ring.ctypes.data) + row * ring.strides[0]
    lead_cell_count = (config.margin_word_count - config.lead_word_count) * WORD_BITS
    return 8 * address + lead_cell_count + corner[0]  # type: ignore[no-any-return]


@kernel_helper
def _advance_counters(
    ring: Any,
    edges: Any,
    corners: Any,
    slopes: Any,
    step: int,
    word_count: int,
    output: Any,
    config: RangeConfig,
) -> None:
    """Slide the edges to row `step` of the ring. Then write the live bits to `output`."""
    lead, counter_bytes = config.lead_word_count, config.counter_bytes
    first_edge = int64(edges.ctypes.data)
    last_edge = first_edge + edges.strides[0] + step * counter_bytes
    first_edge += (config.max_step_count - step) * counter_bytes * slopes[0]
    for pair in range(len(corners)):
        # Only an edge that slides to the left needs its sums to the right of the region.
        arguments = (
            last_edge if slopes[pair] < 0 else first_edge,
            lead + word_count + (lead if slopes[pair] < 0 else 0),
            _locate_corner(ring, step, corners[pair, 0], config),
            _locate_corner(ring, step, corners[pair, 1], config),
            _locate_corner(ring, step, corners[pair, 2], config),
            _locate_corner(ring, step, corners[pair, 3], config),
        )
        call_address(config.add_corners, arguments)
    if step >= 2 * config.radius:
        centre = ring[step - config.radius & len(ring) - 2, config.margin_word_count - lead :]
        rule_arguments = (
            lead + word_count,
            config.interval_count,
            int64(centre.ctypes.data),
            int64(output.ctypes.data),
            config.intervals,
            first_edge,
            last_edge,
        )
        call_address(config.apply_rule, rule_arguments)


@kernel
def _step_regions(
    worker_index: int,
    work_counter: int,
    front_buffer: Any,
    back_buffer: Any,
    regions: Any,
    corners: Any,
    slopes: Any,
    rings: Any,
    edge_rows: Any,
    work_rows: Any,
    changes: Any,
    config: RangeConfig,
) -> None:
    """A ring has a power of two rows, and then a row of zeros."""
    ring, edges, work = rings[worker_index], edge_rows[worker_index], work_rows[worker_index]
    height, radius = front_buffer.shape[1] - 1, config.radius
    lead, margin = config.lead_word_count, config.margin_word_count
    while True:
        region = fetch_and_increment(work_counter)
        if region >= len(regions):
            break
        top, row_count = regions[region, 0], regions[region, 1]
        first_word, word_count = regions[region, 2], regions[region, 3]
        counter_count = (word_count + 2 * lead) * WORD_BITS + config.max_step_count
        for row in range(len(edges)):
            clear_words(edges[row], counter_count * config.counter_bytes + 7 >> 3)
        for row in range(len(ring)):
            clear_words(ring[row, margin + word_count :], margin)
        clear_words(work[0], word_count)
        output = work[-1]
        live_bits = output[lead : lead + word_count]
        for step in range(row_count + 2 * radius):
            y = top - radius + step
            if not 0 <= y < height:
                y = y % height if config.wraps else height
            load_row(front_buffer, y, first_word, word_count, ring[step & len(ring) - 2], config)
            prefetch_words(front_buffer, min(y + 2, height), first_word, word_count)
            if config.step_row:
                arguments = (
                    word_count,
                    step,
                    len(ring) - 1,
                    ring.strides[0],
                    int64(ring[0, margin:].ctypes.data),
                    int64(edges.ctypes.data),
                    int64(live_bits.ctypes.data),
                )
                call_address(config.step_row, arguments)
            else:
                _advance_counters(ring, edges, corners, slopes, step, word_count, output, config)
            if step >= 2 * radius:
                y = top + step - 2 * radius
                store_row(
                    front_buffer, back_buffer, y, first_word, live_bits, work, changes, config
                )
                prefetch_words(back_buffer, min(y + 2, height), first_word, word_count)


@kernel
def _launch_step_regions(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _step_regions, arguments)


STEP_REGIONS = ParallelKernel(_launch_step_regions)
