"""Temporal blocking: up to 32 generations in one pass over memory.

      halo          halo halo              halo
      +--+-----------+--+--+----------------+--+
      |  |\\         /|  |  |\\              /|  |     one scratch block
      |  | segment 0 |  |  |   segment 1    |  |
      |  |/         \\|  |  |/              \\|  |
      +--+-----------+--+--+----------------+--+

A region is a rectangle of the grid: a full-width row block, or a run of active tiles. Regions are
split into segments, which are copied side by side into a scratch block. Each has a halo of 32
cells left and right, and of one row per generation above and below. Invalid cells spread inwards
by one cell per generation, so after up to 32 generations the segments are still exact.

A scratch block is processed from top to bottom in chunks that fit the L1 cache. Each chunk goes
through every generation, one row higher each time, before the next is copied in. Generations
alternate between two scratch buffers. Columns are indexed in half-words of 32 cells.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from gpulife.engines.cpu.block_codegen import UNROLL_ROWS
from gpulife.engines.jit import (
    call_address,
    copy_bytes,
    fetch_and_increment,
    kernel,
    kernel_helper,
    prefetch,
)
from gpulife.engines.parallel import ParallelKernel, run_on_threads
from gpulife.geometry import TILE_SIZE, WORD_BITS, ceil_div, round_up

HALF_WORD_BITS = 32
MAX_DEPTH = HALF_WORD_BITS
CACHE_LINE_BYTES = 64

# The columns of a segment table. SCRATCH_COLUMN is the position of the segment's first word in its
# scratch block, and TILE_INDEX its index among all words.
TOP, ROW_COUNT, FIRST_WORD, WORD_COUNT, SCRATCH_COLUMN, TILE_INDEX = range(6)
# A worker's scratch buffers. 0 and 1 alternate; the lookahead is the generation after the last.
LOOKAHEAD_BUFFER, OUTPUT_BUFFER, BUFFER_COUNT = 2, 3, 4


class PassConfig(NamedTuple):
    """The constants of one pass. The grid's buffers are indexed [plane, row, word]."""

    width: int
    height: int
    wraps: bool
    generations: int
    tracks_changes: bool
    should_prefetch: bool
    scratch_width: int
    """In half-words."""
    chunk_rows: int
    transpose_address: int
    advance_address: int


@kernel
def pack_segments(
    runs: Any, run_height: int, height: int, scratch_width: int, segments: Any, block_starts: Any
) -> tuple[int, int]:
    """Split `runs` into `segments` that fill scratch blocks. Return the word and segment counts.

    Block b, from 1 to block_starts[0], holds segments[block_starts[b]:block_starts[b + 1]], which
    have equal row counts. The tables are complete only if `segments` has room for all.
    """
    block_count = index = tile_index = block_row_count = used_width = 0
    for run in range(len(runs)):
        top, word = runs[run, 0] * run_height, runs[run, 1]
        row_count, end_word = min(run_height, height - top), word + runs[run, 2]
        while word < end_word:
            if used_width + 4 > scratch_width or row_count != block_row_count:
                block_count, block_row_count, used_width = block_count + 1, row_count, 0
            word_count = min(end_word - word, (scratch_width - used_width - 2) // 2)
            if index < len(segments):
                block_starts[block_count + 1] = index + 1
                segments[index, TOP], segments[index, ROW_COUNT] = top, row_count
                segments[index, FIRST_WORD], segments[index, WORD_COUNT] = word, word_count
                segments[index, SCRATCH_COLUMN] = used_width + 1
                segments[index, TILE_INDEX] = tile_index
            index += 1
            used_width += 2 * word_count + 2
            word += word_count
            tile_index += word_count
    block_starts[0], block_starts[1] = block_count, 0
    return tile_index, index


@kernel_helper
def _read_wrapped(cells: Any, plane: int, y: int, x: int, width: int) -> int:
    """Return the 32 cells that start at `x`, wrapping at `width` as many times as needed."""
    result = result_bits = 0
    x %= width
    while result_bits < min(HALF_WORD_BITS, width):
        bit_count = min(HALF_WORD_BITS - result_bits, width - x, WORD_BITS - x % WORD_BITS)
        bits = int64(cells[plane, y, x // WORD_BITS]) >> x % WORD_BITS
        result |= (bits & (1 << bit_count) - 1) << result_bits
        result_bits += bit_count
        x = x + bit_count if x + bit_count < width else 0
    while width < HALF_WORD_BITS:
        result, width = result | result << width, 2 * width
    return result


@kernel_helper
def _get_address(array: Any, i: int, j: int, k: int) -> int:
    """Return the address of half-word `k` of array[i, j]."""
    strides = array.strides
    return int(int64(array.ctypes.data) + i * strides[0] + j * strides[1] + 4 * k)


@kernel_helper
def _load_rows(
    config: PassConfig, cells: Any, segments: Any, block: Any, halo_rows: int, top: int, end: int
) -> None:
    """Fill rows [top, end) of `block` as on a torus. `_clear_border` handles a bounded grid."""
    full_column_count = config.width // HALF_WORD_BITS
    for index in range(len(segments)):
        start = 2 * segments[index, FIRST_WORD] - 1
        block_start = segments[index, SCRATCH_COLUMN] - 1
        stop = start + 2 * segments[index, WORD_COUNT] + 2
        copy_start = max(start, 0)
        copy_stop = max(copy_start, min(stop, full_column_count))
        y = (segments[index, TOP] - halo_rows + top) % config.height
        for row in range(top, end):
            for plane in range(len(cells)):
                destination = _get_address(block, row, plane, block_start + copy_start - start)
                byte_count = 4 * (copy_stop - copy_start)
                copy_bytes(destination, _get_address(cells, plane, y, copy_start), byte_count)
                if start < 0:
                    bits = _read_wrapped(cells, plane, y, start * HALF_WORD_BITS, config.width)
                    block[row, plane, block_start] = bits
                for column in range(copy_stop, stop):
                    bits = _read_wrapped(cells, plane, y, column * HALF_WORD_BITS, config.width)
                    block[row, plane, block_start + column - start] = bits
            y = y + 1 if y + 1 < config.height else 0


@kernel_helper
def _compute_cell_mask(width: int, column: int) -> int:
    """Return the bits of half-word `column` that lie within a row of `width` cells."""
    return (1 << min(HALF_WORD_BITS, max(0, width - column * HALF_WORD_BITS))) - 1


@kernel_helper
def _store_rows(
    config: PassConfig, output: Any, segments: Any, back_buffer: Any, top: int, end: int
) -> None:
    """Copy rows [top, end) of each segment to `back_buffer`. Row `top` is row 0 of `output`."""
    last_word_mask = np.uint64((1 << config.width % WORD_BITS) - 1)
    for index in range(len(segments)):
        start, column_count = 2 * segments[index, FIRST_WORD], 2 * segments[index, WORD_COUNT]
        has_partial_word = (start + column_count) * HALF_WORD_BITS > config.width
        for row in range(top, min(end, config.height - segments[index, TOP])):
            y = segments[index, TOP] + row
            for plane in range(len(back_buffer)):
                source = _get_address(output, row - top, plane, segments[index, SCRATCH_COLUMN])
                copy_bytes(_get_address(back_buffer, plane, y, start), source, 4 * column_count)
                if has_partial_word:
                    back_buffer[plane, y, config.width // WORD_BITS] &= last_word_mask


@kernel_helper
def _prefetch_rows(cells: Any, segments: Any, top: int, end: int) -> None:
    """Prefetch rows [top, end) of each segment. The stride defeats the hardware prefetcher."""
    for index in range(len(segments)):
        byte_count = 8 * segments[index, WORD_COUNT] + 8
        for y in range(max(0, segments[index, TOP] + top), segments[index, TOP] + end):
            for plane in range(len(cells)):
                start = _get_address(cells, plane, y, 2 * segments[index, FIRST_WORD] - 1)
                for line in range(start & -CACHE_LINE_BYTES, start + byte_count, CACHE_LINE_BYTES):
                    prefetch(line)


@kernel_helper
def _clear_border(
    config: PassConfig, segments: Any, block: Any, halo_rows: int, top: int, end: int
) -> None:
    """Zero the one-cell border of a bounded grid, so that no cell beyond it affects the grid."""
    vector_width, plane_count = config.scratch_width // 8, block.shape[1]
    for corner in range(2 * len(segments)):
        segment = segments[corner // 2]
        start, block_start = 2 * segment[FIRST_WORD] - 1, segment[SCRATCH_COLUMN] - 1
        column_count = 2 * segment[WORD_COUNT] + 2
        x, y = (config.width, config.height) if corner % 2 else (-1, -1)
        # `block` is transposed: block_codegen.py gives the position of a cell.
        row = y - segment[TOP] + halo_rows
        for index in range(8 * column_count * plane_count if top <= row < end else 0):
            bit, column = divmod(block_start + index // 8 % column_count, vector_width)
            mask = 0x01010101 << bit
            block[row, index // (8 * column_count), index % 8 * vector_width + column] &= ~mask
        if start <= x // HALF_WORD_BITS < start + column_count:
            bit, column = divmod(block_start + x // HALF_WORD_BITS - start, vector_width)
            mask = 1 << x % HALF_WORD_BITS // 8 * 8 + bit
            column += x % 8 * vector_width
            for index in range(top * plane_count, end * plane_count):
                block[index // plane_count, index % plane_count, column] &= ~mask


@kernel_helper
def _store_changed_quadrants(
    config: PassConfig, segments: Any, scratch: Any, halo_rows: int, quadrant_masks: Any
) -> None:
    """Compare the generations before and after the one written, and fill `quadrant_masks`."""
    before, after = scratch[(config.generations - 1) % 2], scratch[LOOKAHEAD_BUFFER]
    changes, column_count = scratch[OUTPUT_BUFFER], np.uint64(config.scratch_width)
    for quadrant_y in range(2):
        changed_bits = changes[quadrant_y, 0]
        changed_bits[:] = 0
        end = min(segments[0, ROW_COUNT], (quadrant_y + 1) * TILE_SIZE // 2)
        for row in range(quadrant_y * TILE_SIZE // 2, end):
            for plane in range(before.shape[1]):
                old, new = before[halo_rows + row, plane], after[halo_rows + row, plane]
                for column in range(column_count):
                    changed_bits[column] |= old[column] ^ new[column]
        address = _get_address(changes, quadrant_y, 0, 0)
        call_address(config.transpose_address, (address, address, 1))
    for index in range(len(segments)):
        for word in range(segments[index, WORD_COUNT]):
            quadrant_mask = 0
            for quadrant_x in range(2):
                column = segments[index, SCRATCH_COLUMN] + 2 * word + quadrant_x
                grid_column = 2 * (segments[index, FIRST_WORD] + word) + quadrant_x
                cell_mask = _compute_cell_mask(config.width, grid_column)
                for quadrant_y in range(2):
                    if changes[quadrant_y, 0, column] & cell_mask:
                        quadrant_mask |= 1 << 2 * quadrant_y + quadrant_x
            quadrant_masks[segments[index, TILE_INDEX] + word] = quadrant_mask


@kernel_helper
def _step_block(
    config: PassConfig, front_buffer: Any, back_buffer: Any, segments: Any, scratch: Any
) -> None:
    row_count, plane_count = segments[0, ROW_COUNT], len(front_buffer)
    halo_rows = config.generations + config.tracks_changes
    height = round_up(row_count + 2 * halo_rows, UNROLL_ROWS)
    base, row_bytes = int64(scratch.ctypes.data), scratch.strides[1]
    buffer_bytes = scratch.strides[0]
    prefetch_row_count = ceil_div(config.chunk_rows, halo_rows)
    for top in range(0, height, config.chunk_rows):
        end = min(top + config.chunk_rows, height)
        _load_rows(config, front_buffer, segments, scratch[0], halo_rows, top, end)
        chunk = base + top * row_bytes
        call_address(config.transpose_address, (chunk, chunk, (end - top) * plane_count))
        output_top = max(0, top - config.generations - halo_rows)
        output_end = min(row_count, end - config.generations - halo_rows)
        for generation in range(halo_rows + 1):
            start, stop = max(generation, top - generation), end - generation
            buffer_index = LOOKAHEAD_BUFFER if generation > config.generations else generation % 2
            if generation and config.should_prefetch:
                # A few rows per generation, so that the memory accesses overlap the computation.
                offset = (generation - 1) * prefetch_row_count
                limit = min(height, end + config.chunk_rows, end + offset + prefetch_row_count)
                _prefetch_rows(front_buffer, segments, end + offset - halo_rows, limit - halo_rows)
                limit = min(output_end, output_top + offset + prefetch_row_count)
                _prefetch_rows(back_buffer, segments, output_top + offset, limit)
            if generation and start < stop:
                # Rounding up may start the loop in padding, up to 2 rows above the scratch block.
                iteration_count = ceil_div(stop - start, UNROLL_ROWS)
                row_address = base + (stop - iteration_count * UNROLL_ROWS) * row_bytes
                source = row_address + (generation - 1) % 2 * buffer_bytes
                destination = row_address + buffer_index * buffer_bytes
                call_address(config.advance_address, (source, destination, iteration_count))
            if not config.wraps:
                _clear_border(config, segments, scratch[buffer_index], halo_rows, start, stop)
        if output_top < output_end:
            source = base + config.generations % 2 * buffer_bytes
            source += (halo_rows + output_top) * row_bytes
            group_count = (output_end - output_top) * plane_count
            destination = base + OUTPUT_BUFFER * buffer_bytes
            call_address(config.transpose_address, (source, destination, group_count))
            _store_rows(
                config, scratch[OUTPUT_BUFFER], segments, back_buffer, output_top, output_end
            )


@kernel
def _step_blocks(
    worker_index: int,
    work_counter: int,
    front_buffer: Any,
    back_buffer: Any,
    all_segments: Any,
    block_starts: Any,
    scratch: Any,
    quadrant_masks: Any,
    config: PassConfig,
) -> None:
    while True:
        block_index = fetch_and_increment(work_counter) + 1
        if block_index > block_starts[0]:
            break
        segments = all_segments[block_starts[block_index] : block_starts[block_index + 1]]
        _step_block(config, front_buffer, back_buffer, segments, scratch[worker_index])
        if config.tracks_changes:
            _store_changed_quadrants(
                config, segments, scratch[worker_index], config.generations + 1, quadrant_masks
            )


@kernel
def _launch_step_blocks(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _step_blocks, arguments)


STEP_BLOCKS = ParallelKernel(_launch_step_blocks)
