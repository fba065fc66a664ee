"""The kernel that finds the periodic clusters of a chunk.

The envelope is every cell that is live at some time up to a horizon. Its components, with cells up
to 2 × RADIUS apart connected, cannot affect each other in that time. A cluster is the present cells
of a component.

    cells        envelope     Two blinkers in one cluster
    ....#..      .#..#..
    ###.#..      ######.
    ....#..      .#..#..

The flood fill's queue holds (row << 32 | word index, bits). Clusters are compared by a 64-bit hash.
"""

from typing import Any

import numpy as np

from gpulife.analysis.object_kernels import (
    LINK_DISTANCE,
    MAX_EXTENT,
    ORIGIN,
    RADIUS,
    STARTS,
    STRIDE,
    find_period,
)
from gpulife.engines.hashing import ALL_ONES, GOLDEN_RATIO, mix_bits
from gpulife.engines.jit import inlined_helper, kernel, popcount
from gpulife.geometry import WORD_BITS

SLOT_COUNT = 1 << 14
RECORD_FIELD_COUNT = 10
HASH, COUNT, START, STOP, X, Y, LEFT, TOP, RIGHT, BOTTOM = range(RECORD_FIELD_COUNT)
"""A record: a distinct cluster's cells in the pool, its first instance, and a box around all."""
KNOWN_PERIODIC = 0
"""The horizon of a chunk that repeats as a whole, so that its clusters need no test."""
_ONE = np.uint64(1)


@inlined_helper
def _find_lowest_bit(word: Any) -> Any:
    return popcount(~word & (word - _ONE))


@inlined_helper
def _find_highest_bit(word: Any) -> Any:
    for exponent in range(6):
        word |= word >> np.uint64(1 << exponent)
    return popcount(word) - 1


@inlined_helper
def _dilate_word(word: Any, far_mask: Any) -> Any:
    for distance in range(1, LINK_DISTANCE + 1):
        word |= (word << _ONE | word >> _ONE) & _select_mask(distance, far_mask)
    return word


@inlined_helper
def _select_mask(distance: int, far_mask: Any) -> Any:
    return far_mask if distance > RADIUS else ALL_ONES


@inlined_helper
def _enqueue_bits(envelope: Any, queue: Any, length: Any, x: Any, y: Any, mask: Any) -> Any:
    """Move the bits of `mask` from the envelope to the queue, without a branch."""
    row, column = np.uint64(y), np.uint64(x)
    bits = envelope[row, column] & mask
    envelope[row, column] ^= bits
    queue[length, 0], queue[length, 1] = row << np.uint64(32) | column, bits
    return length + np.uint64(bits != np.uint64(0))


@inlined_helper
def _fill_component(envelope: Any, queue: Any, word: Any, y: Any, seed: Any, far_mask: Any) -> Any:
    """Move the component of `seed` from the envelope to the queue, and return its length.

    If `far_mask` is 0, only cells up to RADIUS apart are connected.
    """
    length, head = _enqueue_bits(envelope, queue, np.uint64(0), word, y, seed), np.uint64(0)
    while head < length:
        y, word = np.int64(queue[head, 0]) >> 32, np.int64(queue[head, 0]) & 0xFFFFFFFF
        bits = queue[head, 1]
        while envelope[np.uint64(y), np.uint64(word)] & _dilate_word(bits, far_mask):
            added = envelope[np.uint64(y), np.uint64(word)] & _dilate_word(bits, far_mask)
            envelope[np.uint64(y), np.uint64(word)] ^= added
            bits |= added
        queue[head, 1] = bits
        head += _ONE
        mask, west, east = _dilate_word(bits, far_mask), np.uint64(0), np.uint64(0)
        for distance in range(1, LINK_DISTANCE + 1):
            link_mask = _select_mask(distance, far_mask)
            west |= bits << np.uint64(WORD_BITS - distance) & link_mask
            east |= bits >> np.uint64(WORD_BITS - distance) & link_mask
            length = _enqueue_bits(envelope, queue, length, word, y - distance, mask & link_mask)
            length = _enqueue_bits(envelope, queue, length, word, y + distance, mask & link_mask)
        if west | east:
            for row in range(y - LINK_DISTANCE, y + LINK_DISTANCE + 1):
                link_mask = _select_mask(abs(row - y), far_mask)
                length = _enqueue_bits(envelope, queue, length, word - 1, row, west & link_mask)
                length = _enqueue_bits(envelope, queue, length, word + 1, row, east & link_mask)
    return length


@inlined_helper
def _measure_component(queue: Any, length: Any) -> Any:
    """Return the inclusive left, top, right and bottom of the queue's cells."""
    left, top, right, bottom = np.int64(1 << 30), np.int64(1 << 30), np.int64(0), np.int64(0)
    for entry in range(length):
        y, x = np.int64(queue[entry, 0]) >> 32, (np.int64(queue[entry, 0]) & 0xFFFFFFFF) * WORD_BITS
        left = min(left, x + _find_lowest_bit(queue[entry, 1]))
        right = max(right, x + _find_highest_bit(queue[entry, 1]))
        top, bottom = min(top, y), max(bottom, y)
    return left, top, right, bottom


@inlined_helper
def _list_cells(cells: Any, queue: Any, length: Any, workspace: Any, left: int) -> Any:
    """List the cluster in the workspace. Return its cell count, its first cell and its hash."""
    count, first_cell = 0, 1 << 30
    for entry in range(length):
        y, word = queue[entry, 0] >> np.uint64(32), queue[entry, 0] & np.uint64(0xFFFFFFFF)
        bits = cells[y, word] & queue[entry, 1]
        while bits:
            cell = np.int64(y) * STRIDE + np.int64(word) * WORD_BITS + _find_lowest_bit(bits) - left
            workspace[np.uint64(count)], first_cell = cell, min(first_cell, cell)
            count += 1
            bits &= bits - _ONE
    digest = np.uint64(0)
    for index in range(count):
        workspace[index] += ORIGIN - first_cell
        digest += mix_bits(np.uint64(workspace[index]) * GOLDEN_RATIO)
    return count, first_cell, np.int64(digest)


@inlined_helper
def _is_history_inside(workspace: Any, period: int, bounds: Any, x: int, y: int) -> bool:
    """Return whether `bounds` has every cell of the history, whose first cell is at (x, y)."""
    for index in range(workspace[STARTS + period + 1]):
        cell_x = x + workspace[index] % STRIDE - ORIGIN % STRIDE
        cell_y = y + workspace[index] // STRIDE - ORIGIN // STRIDE
        if not bounds[cell_y, cell_x // WORD_BITS] >> np.uint64(cell_x % WORD_BITS) & _ONE:
            return False
    return True


@kernel
def scan_chunk(
    cells: Any, envelope: Any, bounds: Any, interior: Any, horizon: int, table: Any, buffers: Any
) -> int:
    """Erase from `cells` each cluster in `interior` whose period is at most `horizon`.

    Record those whose first cell is in `interior`, and return the record count. `interior` starts
    at a word boundary. The edges of `envelope` must be empty, and the rest is destroyed.

    If `bounds` is not empty, it is a copy of `envelope`, and only adjacent cells are connected.
    Components may then prevent each other's births, but only outside the envelope. So a cluster
    evolves as it would alone if it stays within `bounds` when alone.
    """
    workspace, queue, slots, records, pool = buffers
    box_x, box_y, width, height = interior
    for slot in range(SLOT_COUNT):
        slots[slot] = -1
    record_count = pool_size = 0
    far_mask = np.uint64(0) if len(bounds) else ALL_ONES
    for y in range(box_y, box_y + height):
        for x in range(box_x, box_x + width, WORD_BITS):
            word, mask = (
                x // WORD_BITS,
                ALL_ONES >> np.uint64(max(0, x + WORD_BITS - box_x - width)),
            )
            while cells[y, word] & envelope[y, word] & mask:
                seeds = cells[y, word] & envelope[y, word] & mask
                length = _fill_component(
                    envelope, queue, word, y, seeds & ~(seeds - _ONE), far_mask
                )
                left, top, right, bottom = _measure_component(queue, length)
                if max(right - left, bottom - top) >= MAX_EXTENT:
                    continue
                count, first_cell, digest = _list_cells(cells, queue, length, workspace, left)
                slot = digest & SLOT_COUNT - 1
                record = slots[slot]
                first_x, first_y = left + first_cell % STRIDE, first_cell // STRIDE
                is_new = record < 0 or records[record, HASH] != digest
                if horizon != KNOWN_PERIODIC and (is_new or not far_mask):
                    period = find_period(workspace, table, count, horizon)
                    if not period or not (
                        far_mask or _is_history_inside(workspace, period, bounds, first_x, first_y)
                    ):
                        continue
                if is_new:
                    # A cluster that was evicted from its slot gets a second record.
                    record, slots[slot] = record_count, record_count
                    records[record, HASH], records[record, COUNT] = digest, 0
                    records[record, START], records[record, STOP] = pool_size, pool_size + count
                    records[record, LEFT], records[record, TOP] = left, top
                    records[record, RIGHT], records[record, BOTTOM] = right, bottom
                    for index in range(count):
                        pool[pool_size + index] = workspace[index]
                    record_count, pool_size = record_count + 1, pool_size + count
                for entry in range(length):
                    key = queue[entry, 0]
                    cells[key >> np.uint64(32), key & np.uint64(0xFFFFFFFF)] &= ~queue[entry, 1]
                if box_x <= first_x < box_x + width and first_y >= box_y:
                    if not records[record, COUNT]:
                        records[record, X], records[record, Y] = first_x, first_y
                    records[record, COUNT] += 1
                    records[record, LEFT] = min(records[record, LEFT], left)
                    records[record, TOP] = min(records[record, TOP], top)
                    records[record, RIGHT] = max(records[record, RIGHT], right)
                    records[record, BOTTOM] = max(records[record, BOTTOM], bottom)
    return record_count
