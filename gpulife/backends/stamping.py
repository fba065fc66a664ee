"""Merges packed cells into a box of other packed cells, at any bit offset, in one pass.

source   |  word w   | word w + 1 |       The first and last word of each row are masked, so
              |<-- 64 bits -->|           the cells beside the box keep their states.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from gpulife.backends.base import StampMode
from gpulife.engines.hashing import ALL_ONES
from gpulife.engines.jit import inlined_helper, kernel
from gpulife.geometry import WORD_BITS, Box
from gpulife.raster import Packed

_OR, _XOR, _REPLACE = range(3)
_MODES = {"or": _OR, "xor": _XOR, "replace": _REPLACE}


def merge_cells(target: Packed, box: Box, source: Packed, column: int, mode: StampMode) -> None:
    """Stamp `source`, from row 0 and `column`, onto `box` of `target`, which is contiguous.

    Both have the same plane count. All planes of a cell are replaced together.
    """
    source = np.ascontiguousarray(source[:, : box.height]).view()
    # Numba would compile a second kernel for writable arrays.
    source.flags.writeable = False
    _merge_rows(target, box.x, box.y, box.width, source, column, _MODES[mode])


@inlined_helper
def _shift_words(low: Any, high: Any, shift: Any) -> Any:
    return low >> shift | high << uint64(1) << uint64(63) - shift


@inlined_helper
def _read_word(source: Any, plane: int, row: int, word: int, shift: Any) -> Any:
    """Return the 64 cells from bit `shift` of `word`. Words outside `source` are 0."""
    low = source[plane, row, word] if word >= 0 else uint64(0)
    high = source[plane, row, word + 1] if word + 1 < source.shape[2] else uint64(0)
    return _shift_words(low, high, shift)


@kernel
def _merge_rows(
    target: Any, x: int, y: int, width: int, source: Any, column: int, mode: int
) -> None:
    plane_count, first, last = len(source), x // WORD_BITS, (x + width - 1) // WORD_BITS
    offset, shift = (column - x) // WORD_BITS, uint64((column - x) % WORD_BITS)
    first_mask = ALL_ONES << uint64(x % WORD_BITS)
    last_mask = ALL_ONES >> uint64(-(x + width) % WORD_BITS)
    # With one plane, the words between the ends take a loop that LLVM can vectorize.
    inner_count = max(0, last - first - 1) if plane_count == 1 else int64(0)
    kept_mask = ALL_ONES * uint64(mode != _REPLACE)
    overlap_mask = ALL_ONES * uint64(mode == _OR)
    for row in range(source.shape[1]):
        words, new_words = target[0, y + row], source[0, row]
        for index in range(uint64(inner_count)):
            position, source_position = (
                uint64(first + 1) + index,
                uint64(first + 1 + offset) + index,
            )
            low, high = new_words[source_position], new_words[source_position + uint64(1)]
            old, new = words[position] & kept_mask, _shift_words(low, high, shift)
            words[position] = old & ~(new & overlap_mask) ^ new
        for word in range(first, last + 1, inner_count + 1):
            mask = (first_mask if word == first else ALL_ONES) & (
                last_mask if word == last else ALL_ONES
            )
            old_cells = new_cells = uint64(0)
            for plane in range(plane_count):
                old_cells |= target[plane, y + row, word]
                new_cells |= _read_word(source, plane, row, word + offset, shift)
            cleared_mask = mask if mode == _REPLACE else mask & new_cells
            added_mask = mask & ~old_cells if mode == _XOR else mask
            for plane in range(plane_count):
                new = _read_word(source, plane, row, word + offset, shift) & added_mask
                target[plane, y + row, word] = target[plane, y + row, word] & ~cleared_mask | new
