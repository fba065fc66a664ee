"""Moves one row of a region between the engine's planes and the live bits of `range_pass`."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from gpulife.engines.base import QUADRANT_SIZE
from gpulife.engines.jit import kernel_helper, prefetch
from gpulife.geometry import WORD_BITS

WORK_ROW_COUNT = 3
"""The scratch rows of `store_row`. The first must be cleared for each region."""

_ALL_ONES = np.uint64(2**64 - 1)


class RangeConfig(NamedTuple):
    width: int
    wraps: bool
    radius: int
    state_count: int
    lead_word_count: int
    """The words on each side of a region in which an edge's sum can be non-zero."""
    margin_word_count: int
    """The words on each side of a region in a row of the ring."""
    counter_bytes: int
    max_step_count: int
    """The rows that are loaded for the tallest region."""
    step_row: int = 0
    """The address of the bit-sliced function. If it is 0, the following fields apply."""
    intervals: int = 0
    interval_count: int = 0
    add_corners: int = 0
    apply_rule: int = 0


@kernel_helper
def clear_words(words: Any, word_count: int) -> None:
    for index in range(word_count):
        words[index] = 0


@kernel_helper
def _create_mask(bit_count: int) -> Any:
    return _ALL_ONES >> uint64(WORD_BITS - bit_count)


@kernel_helper
def _read_live_bits(cells: Any, y: int, x: int, stop: int, config: RangeConfig) -> Any:
    """Return the live bits of the cells from `x` to `stop`, at most 64, of the extended row."""
    bits, position = uint64(0), x
    if not config.wraps:
        position, stop = max(x, 0), min(stop, config.width)
    while position < stop:
        source = position if 0 <= position < config.width else position % config.width
        word = cells[0, y, source >> 6]
        for plane in range(1, len(cells)):
            word &= ~cells[plane, y, source >> 6]
        length = min(stop - position, config.width - source, WORD_BITS - (source & 63))
        bits |= (word >> uint64(source & 63) & _create_mask(length)) << uint64(position - x)
        position += length
    return bits


@kernel_helper
def load_row(
    cells: Any, y: int, first_word: int, word_count: int, row: Any, config: RangeConfig
) -> None:
    """Write the live bits within the radius of a region to `row`, whose margins are zero."""
    radius, origin = config.radius, config.margin_word_count - first_word
    stop_word = min(first_word + word_count, config.width >> 6)
    target, source = row[origin + first_word :], cells[0, y, first_word:]
    for index in range(stop_word - first_word):
        target[index] = source[index]
    for plane in range(1, len(cells)):
        source = cells[plane, y, first_word:]
        for index in range(stop_word - first_word):
            target[index] &= ~source[index]
    left = first_word * WORD_BITS - radius
    right = (first_word + word_count) * WORD_BITS + radius
    for start, stop in (left >> 6, first_word), (stop_word, right + 63 >> 6):
        for word in range(start, stop):
            x = max(left, word * WORD_BITS)
            bits = _read_live_bits(cells, y, x, min(right, (word + 1) * WORD_BITS), config)
            row[origin + word] = bits << uint64(x & 63)


@kernel_helper
def prefetch_words(cells: Any, y: int, first_word: int, word_count: int) -> None:
    for plane in range(len(cells)):
        address = int64(cells[plane, y, first_word:].ctypes.data)
        for offset in range(0, 8 * word_count, 64):
            prefetch(address + offset)


@kernel_helper
def store_row(
    front_buffer: Any,
    back_buffer: Any,
    y: int,
    first_word: int,
    live_bits: Any,
    work_rows: Any,
    changes: Any,
    config: RangeConfig,
) -> None:
    """Write the next generation, with ageing. Unless `changes` is empty, update it by tile."""
    word_count, differences = len(live_bits), work_rows[0]
    if (first_word + word_count) * WORD_BITS > config.width:
        live_bits[-1] &= _create_mask(config.width % WORD_BITS)
    if config.state_count > 2:
        _store_aged_planes(front_buffer, back_buffer, y, first_word, live_bits, work_rows, config)
    elif len(changes):
        target = back_buffer[0, y, first_word:]
        for index in range(word_count):
            differences[index] |= target[index] ^ live_bits[index]
            target[index] = live_bits[index]
    else:
        target = back_buffer[0, y, first_word:]
        for index in range(word_count):
            target[index] = live_bits[index]
    if len(changes) and ((y + 1) % QUADRANT_SIZE == 0 or y + 2 == back_buffer.shape[1]):
        masks = changes[y >> 6, first_word:]
        for index in range(word_count):
            bits = differences[index]
            sides = int64(bits << uint64(32) != 0) + 2 * int64(bits >> uint64(32) != 0)
            masks[index] = masks[index] | sides << 2 if y & QUADRANT_SIZE else sides
        clear_words(differences, word_count)


@kernel_helper
def _store_aged_planes(
    front_buffer: Any,
    back_buffer: Any,
    y: int,
    first_word: int,
    live_bits: Any,
    work_rows: Any,
    config: RangeConfig,
) -> None:
    """Each loop is over one plane, so that it is vectorized."""
    word_count, last_state = len(live_bits), config.state_count - 1
    differences, is_ageing, carries = work_rows[0], work_rows[1], work_rows[2]
    clear_words(is_ageing, word_count)
    clear_words(carries, word_count)
    # `is_ageing` collects the dying cells, and `carries` those that are not in the last state.
    for plane in range(len(front_buffer)):
        source = front_buffer[plane, y, first_word:]
        dying_mask = _ALL_ONES if plane else uint64(0)
        last_bits = _ALL_ONES if last_state >> plane & 1 else uint64(0)
        for index in range(word_count):
            is_ageing[index] |= source[index] & dying_mask
            carries[index] |= source[index] ^ last_bits
    source = front_buffer[0, y, first_word:]
    for index in range(word_count):
        live_bits[index] &= ~is_ageing[index]
        is_ageing[index] = (is_ageing[index] | source[index]) & carries[index] & ~live_bits[index]
        carries[index] = _ALL_ONES
    for plane in range(len(front_buffer)):
        source, target = front_buffer[plane, y, first_word:], back_buffer[plane, y, first_word:]
        live_mask = uint64(0) if plane else _ALL_ONES
        for index in range(word_count):
            bits = source[index]
            next_bits = (bits ^ carries[index]) & is_ageing[index] | live_bits[index] & live_mask
            carries[index] &= bits
            differences[index] |= next_bits ^ target[index]
            target[index] = next_bits
