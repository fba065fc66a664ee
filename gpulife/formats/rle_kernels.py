"""The inner loops of the run-length formats.

Each is plain Python on integers below 2**63, and is compiled with Numba once an input is large
enough to amortize loading it. Cells are processed in 32-bit half words, so that none occupies the
sign bit. Adding 0 to a byte makes Numba promote it to a signed integer.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpulife.formats.parsed_pattern import MAX_COORDINATE
from gpulife.pattern.tile_rows import IntArray

JIT_THRESHOLD = 50_000
"""The iteration count that takes about as long to interpret as compiled code takes to load."""

MAX_LIVE_RUN = 1 << 24

# A code table maps each byte of text to one of these codes. Codes 0 to 9 are the digits.
STATE_BASE = 10
"""STATE_BASE + s is state s, for s from 0 to 24."""
PREFIX_BASE = 35
"""PREFIX_BASE + p adds 24 * (p + 1) to the state that follows, for p from 0 to 9."""
ROW_END, END, ILLEGAL, SKIP = range(45, 49)

# Indices into the cursor, the array that stores the state of `expand_runs` between calls.
X, Y, PREFIX_OFFSET, PREFIX_COUNT, LEFT, TOP, RIGHT, BOTTOM, MAX_STATE, POPULATION = range(10)

# The statuses that `expand_runs` returns.
NEEDS_INPUT, FINISHED, OUTPUT_FULL = range(3)
INVALID_CHARACTER, INVALID_STATE, RUN_TOO_LONG, OUT_OF_RANGE = range(3, 7)

ROW_END_SYMBOL = 256
"""The encoder's symbol for the end of a row. Symbols 0 to 255 are cell states."""

_LINE_LENGTH = 70
_HALF_WORD_MASK = 0xFFFFFFFF
# Multiplying by a de Bruijn sequence gives each power of two a distinct top five bits.
_DE_BRUIJN = 0x077CB531
_BIT_INDICES = np.argsort([(_DE_BRUIJN << bit & _HALF_WORD_MASK) >> 27 for bit in range(32)])
# For each count below 1000: its digits, padded to three, and the digit count. 1 is omitted.
_DIGIT_TABLE = np.array(
    [[*text.ljust(3), len(text)] for text in [b"", b"", *(b"%d" % n for n in range(2, 1000))]],
    np.uint8,
)

_compiled_loops: dict[Callable[..., Any], Any] = {}


def select_loop[Loop: Callable[..., Any]](loop: Loop, iteration_count: int) -> Loop:
    """Return `loop` or its compiled form, whichever is faster for `iteration_count`."""
    if iteration_count > JIT_THRESHOLD and loop not in _compiled_loops:
        from gpulife.system.numba_internals import jit_with_cache

        _compiled_loops[loop] = jit_with_cache(loop, nogil=True)
    return cast(Loop, _compiled_loops.get(loop, loop))


def create_cursor() -> IntArray:
    cursor = np.zeros(POPULATION + 1, np.int64)
    cursor[[LEFT, TOP]] = MAX_COORDINATE
    return cursor


def tokenize_runs(
    text: bytes, code_table: bytes, count: int, counts: IntArray, codes: NDArray[np.uint8]
) -> tuple[int, int]:
    """Store each letter's code in `codes`, and the count before it, or 0, in `counts`.

    Return the number of runs and the trailing partial count, to pass as `count` with the next text.
    Counts saturate above MAX_COORDINATE. The digit test is branchless: soups are unpredictable.
    """
    run_count = 0
    for index in range(len(text)):
        code = code_table[text[index]] + 0
        if code == SKIP or (count > MAX_COORDINATE and code < STATE_BASE):
            continue
        counts[run_count], codes[run_count] = count, code
        digit_mask = (code - STATE_BASE) >> 63
        run_count += 1 + digit_mask
        count = (count * 10 + code) & digit_mask
    return run_count, count


def expand_runs(
    counts: IntArray,
    codes: NDArray[np.uint8],
    start: int,
    state_count: int,
    cursor: IntArray,
    ys: IntArray,
    half_indices: IntArray,
    bits: IntArray,
) -> tuple[int, int, int]:
    """Advance `cursor` over the runs from index `start`. Return (status, run index, entry count).

    Unless `ys` is empty, also fill the arguments of `paint_half_words`; `bits` must be zeroed.
    """
    x, y = int(cursor[X]), int(cursor[Y])
    prefix_offset, prefix_count = int(cursor[PREFIX_OFFSET]), int(cursor[PREFIX_COUNT])
    left, top = int(cursor[LEFT]), int(cursor[TOP])
    right, bottom = int(cursor[RIGHT]), int(cursor[BOTTOM])
    max_state, population = int(cursor[MAX_STATE]), int(cursor[POPULATION])
    status, run_index, entry_index, half_index = NEEDS_INPUT, start, -1, -1
    while run_index < len(codes):
        count, code = max(int(counts[run_index]), 1), int(codes[run_index]) + 0
        if prefix_offset:
            if counts[run_index] or not STATE_BASE < code < PREFIX_BASE:
                status = INVALID_CHARACTER
                break
            count = prefix_count
        if STATE_BASE < code < PREFIX_BASE:
            state, stop_x = prefix_offset + code - STATE_BASE, x + count
            if state >= state_count or count > MAX_LIVE_RUN:
                status = INVALID_STATE if state >= state_count else RUN_TOO_LONG
                break
            if len(ys) and entry_index + (count >> 5) + 3 > len(ys):
                status = OUTPUT_FULL
                break
            left, right, top, bottom = min(left, x), max(right, stop_x), min(top, y), y + 1
            max_state = max(max_state, state)
            population += count
            while len(ys) and x < stop_x:
                entry_index += min((x >> 5) - half_index, 1)
                half_index = x >> 5
                ys[entry_index], half_indices[entry_index] = y, half_index
                bit_count = min(stop_x - x, 32 - (x & 31))
                mask, plane = ((1 << bit_count) - 1) << (x & 31), 0
                while state >> plane:
                    bits[plane, entry_index] |= mask * (state >> plane & 1)
                    plane += 1
                x += bit_count
            x, prefix_offset = stop_x, 0
        elif code == ILLEGAL:
            status = INVALID_CHARACTER
            break
        elif code == STATE_BASE:
            x += count
        elif code == ROW_END:
            x, y, half_index = 0, y + count, -1
        elif code == END:
            status = FINISHED
            break
        else:
            # The count before a prefix applies to the letter after it.
            prefix_offset, prefix_count = 24 * (code - PREFIX_BASE + 1), count
        if x > MAX_COORDINATE or y > MAX_COORDINATE:
            status = OUT_OF_RANGE
            break
        run_index += 1
    cursor[X], cursor[Y] = x, y
    cursor[PREFIX_OFFSET], cursor[PREFIX_COUNT] = prefix_offset, prefix_count
    cursor[LEFT], cursor[TOP], cursor[RIGHT], cursor[BOTTOM] = left, top, right, bottom
    cursor[MAX_STATE], cursor[POPULATION] = max_state, population
    return status, run_index, entry_index + 1


def find_runs(
    cells: NDArray[np.int32],
    edges: NDArray[np.int32],
    columns: IntArray,
    tops: IntArray,
    y: int,
    counts: IntArray,
    symbols: NDArray[np.int16],
) -> tuple[int, int]:
    """Store the runs of `cells`, whose words start at `columns` and `tops`, in the last two.

    `edges` marks each cell that differs from its left neighbour; every row must end in a dead cell.
    `y` is the last row that had a run. Return the number of runs and the new `y`.
    """
    run_count = 0
    for row in range(edges.shape[0]):
        x, state = 0, 0
        for half_index in range(edges.shape[1]):
            edge_bits = int(edges[row, half_index]) & _HALF_WORD_MASK
            row_y = int(tops[half_index >> 1]) + row
            if edge_bits and row_y > y:
                counts[run_count], symbols[run_count] = row_y - y, ROW_END_SYMBOL
                run_count += 1
                x, y = 0, row_y
            origin = int(columns[half_index >> 1]) * 64 + (half_index & 1) * 32
            plane_0_bits = int(cells[0, row, half_index])
            while edge_bits:
                lowest_bit = edge_bits & -edge_bits
                edge_bits ^= lowest_bit
                bit = int(_BIT_INDICES[(lowest_bit * _DE_BRUIJN & _HALF_WORD_MASK) >> 27])
                counts[run_count], symbols[run_count] = origin + bit - x, state
                run_count += min(origin + bit, 1)  # Discard the empty dead run before x = 0.
                x, state, plane = origin + bit, plane_0_bits >> bit & 1, 1
                while plane < len(cells):
                    state |= (int(cells[plane, row, half_index]) >> bit & 1) << plane
                    plane += 1
    return run_count, y


def format_runs(
    counts: IntArray,
    symbols: NDArray[np.int16],
    letters: NDArray[np.uint8],
    column: int,
    text: NDArray[np.uint8],
) -> tuple[int, int]:
    """Write the runs to `text` as wrapped lines, from `column`. Return (length, final column).

    letters[symbol] is (prefix or 0, letter).
    """
    length = 0
    for run_index in range(len(counts)):
        count, symbol = int(counts[run_index]), int(symbols[run_index])
        table_index = min(count, len(_DIGIT_TABLE) - 1)
        digit_count, power_of_ten = int(_DIGIT_TABLE[table_index, 3]) + 0, len(_DIGIT_TABLE)
        while count >= power_of_ten:
            digit_count, power_of_ten = digit_count + 1, power_of_ten * 10
        width = digit_count + min(int(letters[symbol, 0]), 1) + 1
        if column + width >= _LINE_LENGTH:
            text[length] = 10
            length, column = length + 1, 0
        # Always write three digits, to avoid branches. Later writes overwrite the excess.
        text[length] = _DIGIT_TABLE[table_index, 0]
        text[length + 1] = _DIGIT_TABLE[table_index, 1]
        text[length + 2] = _DIGIT_TABLE[table_index, 2]
        offset = length + digit_count if count > table_index else length
        while offset > length:
            offset -= 1
            text[offset], count = 48 + count % 10, count // 10
        text[length + digit_count] = letters[symbol, 0]
        text[length + width - 1] = letters[symbol, 1]
        length, column = length + width, column + width
    return length, column
