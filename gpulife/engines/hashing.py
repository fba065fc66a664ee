"""The hash of digests and random fills. Logs and seeds depend on it, so it must never change.

These are plain functions of uint64 values that wrap on overflow, so that NumPy and every kernel
compiler can run the same code.
"""

from typing import Any

import numpy as np
from numpy import float64, uint64, where

from gpulife.geometry import WORD_BITS
from gpulife.raster import Packed

GOLDEN_RATIO = uint64(0x9E3779B97F4A7C15)
ALL_ONES = uint64(2**64 - 1)


def mix_bits(value: Any) -> Any:
    """Apply SplitMix64's finaliser: a bijection in which each input bit affects each output bit."""
    value = (value ^ (value >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> uint64(27))) * uint64(0x94D049BB133111EB)
    return value ^ (value >> uint64(31))


def compute_word_index(plane: Any, y: Any, word: Any, word_count: Any) -> Any:
    """Return a unique index for word [plane, y, word] of a grid with `word_count` words a row."""
    return (plane << uint64(60)) + y * word_count + word


def compute_digest_terms(word_index: Any, bits: Any) -> tuple[Any, Any]:
    """Return the terms that the non-zero word `bits` at `word_index` adds to a digest's sums."""
    key = mix_bits(word_index + GOLDEN_RATIO)
    first_term = mix_bits(bits ^ key)
    return first_term, mix_bits(first_term + word_index * uint64(0xD1B54A32D192ED03))


def sum_digest_terms(cells: Packed, top: int, first_word: int, word_count: int) -> Packed:
    """Return the two sums for a block at row `top` of a grid with `word_count` words a row."""
    plane, y, word = (index.astype(uint64) for index in np.nonzero(cells))
    word_indices = compute_word_index(plane, y + top, word + first_word, word_count)
    sums: Packed = np.sum(compute_digest_terms(word_indices, cells[cells != 0]), 1, uint64)
    return sums


def compute_soup_threshold(density: float) -> int:
    """Return the first 64 binary digits of `density`, which is below 1."""
    return int(density * 2.0**64)


def compute_soup_thresholds(densities: Any) -> Any:
    """Return the threshold of each of `densities`. That of 1 spares one cell in 2**64."""
    is_full = densities == 1
    scaled = where(is_full, 0, densities).astype(float64, order="C") * 2.0**64
    return where(is_full, ALL_ONES, scaled.astype(uint64)).copy()


def compute_soup_row_key(seed: Any, y: Any) -> Any:
    return mix_bits(mix_bits(seed + GOLDEN_RATIO) + y * GOLDEN_RATIO)


def compute_soup_counter(row_key: Any, word: Any) -> Any:
    """Return the initial state of the random sequence of word column `word`."""
    return row_key + word * uint64(WORD_BITS) * GOLDEN_RATIO


def draw_soup_digit(
    counter: Any, digits: Any, live_mask: Any, undecided_mask: Any
) -> tuple[Any, Any, Any, Any]:
    """Return the arguments after comparing one random digit of 64 cells with the top of `digits`.

        threshold  0 . 0 1 1 0 ...
        cell A     0 . 1              above: dead
        cell B     0 . 0 1 0          below: live

    Each digit decides half of the undecided cells, so a word takes about eight.
    """
    digit_mask = (digits >> uint64(63)) * ALL_ONES
    counter, live_mask, undecided_mask = compare_soup_digit(
        counter, digit_mask, live_mask, undecided_mask
    )
    return counter, digits << uint64(1), live_mask, undecided_mask


def compare_soup_digit(
    counter: Any, digit_mask: Any, live_mask: Any, undecided_mask: Any
) -> tuple[Any, Any, Any]:
    """Do `draw_soup_digit` with each cell's digit of the threshold in `digit_mask`."""
    counter = counter + GOLDEN_RATIO
    decided_mask = undecided_mask & (mix_bits(counter) ^ digit_mask)
    return counter, live_mask | decided_mask & digit_mask, undecided_mask ^ decided_mask
