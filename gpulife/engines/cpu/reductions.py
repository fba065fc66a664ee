"""Kernels that reduce cells, indexed [plane, row, word], to tile counts, digests and views.

    cells in a tile: 64 rows x 1 word     -> a count
    non-zero words of a run of tiles      -> two sums modulo 2**64
    cells in a block: 2**shift x 2**shift -> a pixel

A work item is one run of tiles, or one row of pixels.
"""

from typing import Any

import numpy as np
from numba import int64

from gpulife.engines.hashing import compute_digest_terms, compute_word_index
from gpulife.engines.jit import (
    fetch_and_increment,
    kernel,
    kernel_helper,
    popcount,
)
from gpulife.engines.parallel import ParallelKernel, run_on_threads
from gpulife.geometry import TILE_SIZE, WORD_BITS, ceil_div, count_blocks


@kernel_helper
def _merge_planes(cells: Any, y: int, word: int) -> Any:
    """Return a word with a bit set for each non-zero cell."""
    bits = cells[0, y, word]
    for plane in range(1, len(cells)):
        bits |= cells[plane, y, word]
    return bits


@kernel
def _count_tiles(
    _worker_index: int,
    work_counter: int,
    cells: Any,
    height: int,
    runs: Any,
    run_ends: Any,
    counts: Any,
) -> None:
    while True:
        index = fetch_and_increment(work_counter)
        if index >= len(runs):
            break
        top, first_word, word_count = runs[index, 0] * TILE_SIZE, runs[index, 1], runs[index, 2]
        run_counts = counts[run_ends[index] - word_count : run_ends[index]]
        for y in range(top, min(top + TILE_SIZE, height)):
            if len(cells) == 1:  # The common case, in a form that LLVM vectorises.
                row = cells[0, y, first_word : first_word + word_count]
                for word in range(len(row)):
                    run_counts[word] += popcount(row[word])
            else:
                for word in range(word_count):
                    run_counts[word] += popcount(_merge_planes(cells, y, first_word + word))


@kernel
def _sum_digest_terms(
    worker_index: int,
    work_counter: int,
    cells: Any,
    height: int,
    word_count: Any,
    runs: Any,
    first_row: int,
    sums: Any,
) -> None:
    low = high = np.uint64(0)
    while True:
        index = fetch_and_increment(work_counter)
        if index >= len(runs):
            break
        top, first_word = runs[index, 0] * TILE_SIZE, runs[index, 1]
        for plane in range(len(cells)):
            for y in range(top, min(top + TILE_SIZE, height)):
                row = cells[plane, y, first_word : first_word + runs[index, 2]]
                first_index = compute_word_index(
                    np.uint64(plane), np.uint64(first_row + y), np.uint64(first_word), word_count
                )
                for word in range(len(row)):
                    terms = compute_digest_terms(first_index + np.uint64(word), row[word])
                    if row[word]:
                        low += terms[0]
                        high += terms[1]
    sums[worker_index, 0], sums[worker_index, 1] = low, high


@kernel_helper
def _popcount_fields(word: Any, field_bits: int) -> Any:
    """Replace each field of `word`, of `field_bits` = 8, 16 or 32 bits, with its popcount."""
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    pair_mask = np.uint64(0x3333333333333333)
    word = (word & pair_mask) + (word >> np.uint64(2) & pair_mask)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    if field_bits > 8:
        word = word + (word >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    if field_bits > 16:
        word = word + (word >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    return word


@kernel_helper
def _compute_pixel(population: int, shift: int) -> int:
    """Return ceil(255 * population / 4**shift). `population` must be signed."""
    return count_blocks(255 * population, 2 * shift)


@kernel_helper
def _render_word(
    cells: Any, top: int, end: int, word: int, shift: int, pixels: Any, first_block: int
) -> None:
    """Fill `pixels` from the blocks within `word`, starting at its block `first_block`."""
    side = 1 << shift
    block_mask = (np.uint64(1) << np.uint64(side)) - np.uint64(1)
    if not shift:
        for plane in range(len(cells)):
            bits = cells[plane, top, word] >> np.uint64(first_block)
            for index in range(len(pixels)):
                pixels[index] |= (bits >> np.uint64(index) & block_mask) << np.uint64(plane)
        return
    # For side >= 8, a block's population fits in a field of `side` bits.
    if side >= 8:
        sums = np.uint64(0)
        for y in range(top, end):
            sums += _popcount_fields(_merge_planes(cells, y, word), side)
        for index in range(len(pixels)):
            population = int64(sums >> np.uint64(first_block + index << shift) & block_mask)
            pixels[index] = _compute_pixel(population, shift)
        return
    for y in range(top, end):
        bits = _merge_planes(cells, y, word) >> np.uint64(first_block << shift)
        for index in range(len(pixels)):
            pixels[index] += popcount(bits >> np.uint64(index << shift) & block_mask)
    for index in range(len(pixels)):
        pixels[index] = _compute_pixel(int64(pixels[index]), shift)


@kernel
def _render_view(
    _worker_index: int,
    work_counter: int,
    cells: Any,
    width: int,
    height: int,
    counts: Any,
    image: Any,
    viewport: tuple[int, ...],
) -> None:
    first_column, first_row, column_count, row_count, shift = viewport
    side = 1 << shift
    width_in_blocks, height_in_blocks = count_blocks(width, shift), count_blocks(height, shift)
    while True:
        row = fetch_and_increment(work_counter)
        if row >= row_count:
            break
        top = (first_row + row) % height_in_blocks << shift
        end = min(top + side, height)
        column = 0
        while column < column_count:
            block = first_column + column
            block = block if block < width_in_blocks else block - width_in_blocks
            word, first_block = (block << shift) // WORD_BITS, (block << shift) % WORD_BITS >> shift
            block_count = max(1, (WORD_BITS >> shift) - first_block)
            block_count = min(block_count, width_in_blocks - block, column_count - column)
            if side >= WORD_BITS:
                population = 0
                for block_word in range(word, ceil_div(min(block + 1 << shift, width), WORD_BITS)):
                    for y in range(top, end):
                        population += popcount(_merge_planes(cells, y, block_word))
                image[row, column] = _compute_pixel(population, shift)
            elif not len(counts) or counts[top // TILE_SIZE, word]:
                pixels = image[row, column : column + block_count]
                _render_word(cells, top, end, word, shift, pixels, first_block)
            column += block_count


@kernel
def _launch_count_tiles(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _count_tiles, arguments)


@kernel
def _launch_sum_digest_terms(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _sum_digest_terms, arguments)


@kernel
def _launch_render_view(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _render_view, arguments)


COUNT_TILES = ParallelKernel(_launch_count_tiles)
SUM_DIGEST_TERMS = ParallelKernel(_launch_sum_digest_terms)
RENDER_VIEW = ParallelKernel(_launch_render_view)
