"""The random fill of host engines. `hashing` defines its bits."""

from typing import Any

import numpy as np

from gpulife.engines.hashing import (
    ALL_ONES,
    compare_soup_digit,
    compute_soup_counter,
    compute_soup_row_key,
    compute_soup_threshold,
    draw_soup_digit,
)
from gpulife.engines.jit import (
    fetch_and_increment,
    kernel,
    kernel_helper,
)
from gpulife.engines.parallel import ParallelKernel, get_thread_count, run_on_threads
from gpulife.geometry import ceil_div
from gpulife.raster import Packed

MIN_PARALLEL_WORDS = 1 << 16
_CHUNK_WORDS, _TASK_WORDS = 1024, 4096
VECTORIZED_DIGITS = 10
"""After this many digits, one word in 16 still has an undecided cell."""

for _function in (compute_soup_row_key, compute_soup_counter, compare_soup_digit, draw_soup_digit):
    kernel_helper(_function)


def generate_soup(
    top: int,
    row_count: int,
    first_word: int,
    word_count: int,
    plane_count: int,
    density: float,
    seed: int,
    threads: int | None,
) -> Packed:
    """Return a block of whole words whose cells are live with probability `density`, else dead."""
    cells = np.empty((plane_count, row_count, word_count), np.uint64)
    cells[1:] = 0
    if density == 1:
        cells[0] = ALL_ONES
    else:
        worker_count = get_thread_count(threads) if cells.size >= MIN_PARALLEL_WORDS else 1
        threshold = np.uint64(compute_soup_threshold(density))
        scratch = np.empty((worker_count, _CHUNK_WORDS), np.uint64)
        _FILL_ROWS.run(worker_count, cells[0], scratch, top, first_word, threshold, np.uint64(seed))
    return cells


@kernel
def _fill_rows(
    worker_index: int,
    work_counter: int,
    cells: Any,
    scratch: Any,
    top: int,
    first_word: int,
    threshold: Any,
    seed: Any,
) -> None:
    row_count, word_count = cells.shape
    undecided_masks = scratch[worker_index]
    while True:
        first_row = fetch_and_increment(work_counter) * ceil_div(_TASK_WORDS, word_count)
        if first_row >= row_count:
            break
        for row in range(first_row, min(row_count, first_row + ceil_div(_TASK_WORDS, word_count))):
            row_key = compute_soup_row_key(seed, np.uint64(top + row))
            for start in range(0, word_count, _CHUNK_WORDS):
                counter = compute_soup_counter(row_key, np.uint64(first_word + start))
                live_masks = cells[row][start : start + _CHUNK_WORDS]
                _fill_chunk(live_masks, undecided_masks, counter, threshold)


@kernel_helper
def _fill_chunk(live_masks: Any, undecided_masks: Any, first_counter: Any, digits: Any) -> None:
    """Draw the first digits of all words in a loop that vectorizes, and the rest word by word."""
    word_count = np.uint64(len(live_masks))
    for word in range(word_count):
        live_masks[word], undecided_masks[word] = 0, ALL_ONES
    for _ in range(VECTORIZED_DIGITS):
        if not digits:
            return
        for word in range(word_count):
            _, _, live_masks[word], undecided_masks[word] = draw_soup_digit(
                compute_soup_counter(first_counter, word),
                digits,
                live_masks[word],
                undecided_masks[word],
            )
        first_counter, digits, _, _ = draw_soup_digit(first_counter, digits, ALL_ONES, ALL_ONES)
    for word in range(word_count):
        state = (
            compute_soup_counter(first_counter, word),
            digits,
            live_masks[word],
            undecided_masks[word],
        )
        while state[3] and state[1]:
            state = draw_soup_digit(*state)
            live_masks[word] = state[2]


@kernel
def _launch_fill_rows(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _fill_rows, arguments)


_FILL_ROWS = ParallelKernel(_launch_fill_rows)
