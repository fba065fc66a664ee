"""The host's kernels from cells to a map of densities, and back.

    map row r, column c  <->  the cells (x, y) with y * row_count // height == r, and likewise for x

That is for a fill, which stretches its map. A count uses square blocks from cell (0, 0).
"""

from typing import Any

import numpy as np

from gpulife.engines.hashing import (
    ALL_ONES,
    compare_soup_digit,
    compute_soup_counter,
    compute_soup_row_key,
    draw_soup_digit,
)
from gpulife.engines.jit import kernel, kernel_helper, popcount
from gpulife.engines.random_fill import VECTORIZED_DIGITS
from gpulife.geometry import WORD_BITS


@kernel_helper
def _compute_bit_range(start: int, stop: int) -> Any:
    """Return a word in which bits [start, stop) are set. `stop` is from 1 to 64."""
    return ALL_ONES << np.uint64(start) & ALL_ONES >> np.uint64(WORD_BITS - stop)


@kernel
def add_block_counts(live_mask: Any, left: int, top: int, block_size: int, counts: Any) -> None:
    """Add the cells of `live_mask`, [row, word] from cell (left, top), to their blocks' counts."""
    row_count, word_count = live_mask.shape
    row = 0
    while row < row_count:
        block_row = (top + row) // block_size
        end_row = min(row_count, (block_row + 1) * block_size - top)
        column = left // block_size
        block_end = (column + 1) * block_size - left
        for word in range(word_count):
            start = 0
            while start < WORD_BITS and column < counts.shape[1]:
                stop = min(WORD_BITS, block_end - word * WORD_BITS)
                mask, population = _compute_bit_range(start, stop), 0
                for y in range(np.uint64(row), np.uint64(end_row)):
                    population += popcount(live_mask[y, np.uint64(word)] & mask)
                counts[block_row, column] += population
                if word * WORD_BITS + stop == block_end:
                    column, block_end = column + 1, block_end + block_size
                start = stop
        row = end_row


@kernel_helper
def _slice_digits(thresholds: Any, column_ends: Any, digit_masks: Any) -> None:
    """Set row d of `digit_masks` to digit d of each cell's threshold, as packed cells."""
    column = 0
    for word in range(digit_masks.shape[1]):
        start = 0
        for digit in range(VECTORIZED_DIGITS):
            digit_masks[digit, word] = 0
        while start < WORD_BITS and column < len(column_ends):
            stop = min(WORD_BITS, column_ends[column] - word * WORD_BITS)
            mask = _compute_bit_range(start, stop)
            for digit in range(VECTORIZED_DIGITS):
                is_one = thresholds[column] >> np.uint64(63 - digit) & np.uint64(1)
                digit_masks[digit, word] |= mask * is_one
            column += word * WORD_BITS + stop == column_ends[column]
            start = stop


@kernel
def fill_from_thresholds(
    cells: Any, top: int, height: int, thresholds: Any, column_ends: Any, seed: Any, scratch: Any
) -> None:
    """Fill `cells`, the zeroed rows from `top`. Map column c ends before x = `column_ends[c]`.

    `scratch` has VECTORIZED_DIGITS + 1 rows like those of `cells`.
    """
    word_count, undecided_masks, sliced_row = np.uint64(cells.shape[1]), scratch[-1], -1
    for row in range(len(cells)):
        live_masks, map_row = cells[row], (top + row) * len(thresholds) // height
        if map_row != sliced_row:
            _slice_digits(thresholds[map_row], column_ends, scratch)
            sliced_row = map_row
        row_key = compute_soup_row_key(seed, np.uint64(top + row))
        for word in range(word_count):
            undecided_masks[word] = ALL_ONES
        for digit in range(VECTORIZED_DIGITS):
            digit_masks = scratch[digit]
            for word in range(word_count):
                _, live_masks[word], undecided_masks[word] = compare_soup_digit(
                    compute_soup_counter(row_key, word),
                    digit_masks[word],
                    live_masks[word],
                    undecided_masks[word],
                )
            row_key = compare_soup_digit(row_key, ALL_ONES, ALL_ONES, ALL_ONES)[0]
        _decide_cells(live_masks, undecided_masks, row_key, thresholds[map_row], column_ends)


@kernel_helper
def _decide_cells(
    live_masks: Any, undecided_masks: Any, row_key: Any, thresholds: Any, column_ends: Any
) -> None:
    """Draw the digits after the first VECTORIZED_DIGITS, for each cell that needs them."""
    column = 0
    for word in range(len(live_masks)):
        while undecided_masks[word]:
            bit = undecided_masks[word] & ~undecided_masks[word] + np.uint64(1)
            undecided_masks[word] ^= bit
            x = word * WORD_BITS + popcount(bit - np.uint64(1))
            while column + 1 < len(column_ends) and column_ends[column] <= x:
                column += 1
            digits = thresholds[column] << np.uint64(VECTORIZED_DIGITS)
            state = compute_soup_counter(row_key, np.uint64(word)), digits, np.uint64(0), bit
            while state[1] and state[3] and x < column_ends[column]:
                state = draw_soup_digit(*state)
            live_masks[word] |= state[2]
