"""Memoized properties of nodes (population, digest and bounds), and the views drawn from them."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from gpulife.engines.hashing import ALL_ONES, GOLDEN_RATIO, compute_digest_terms, mix_bits
from gpulife.engines.jit import kernel, kernel_helper, popcount
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, Box
from gpulife.quadtree.records import (
    LEAF_SIZE,
    PLANE_COUNT,
    SUMMARY,
    as_int64_pointer,
    get_record,
)
from gpulife.quadtree.store import NodeStore
from gpulife.raster import ViewImage

MAX_LEVEL = 64
"""Above this level, an offset within a node would not fit in a uint64."""

# The columns of the summary table. Row 0 holds the number of rows in use.
_POPULATION, _POPULATION_HIGH, _DIGEST, _DIGEST_HIGH = range(4)
_LEFT, _TOP, _RIGHT, _BOTTOM, _ODD_COUNT, _ODD_COUNT_HIGH, _TILE_COUNT = range(4, 11)
_MAX_TILE_COUNT = uint64(2**60)


class Summary(NamedTuple):
    population: int
    digest: tuple[int, int]
    """Two 64-bit hashes of the cells, by their offsets. Logs store them, so they never change."""
    box: Box | None
    tile_count: int
    """The number of non-empty tiles, saturating at 2**60."""
    odd_count: int
    """The number of cells in an odd state."""


def summarize_node(store: NodeStore, index: int, level: int) -> Summary:
    """Return the summary of a node of `level` from TILE_SHIFT to MAX_LEVEL."""
    if not index:
        return Summary(0, (0, 0), None, 0, 0)
    stack = np.empty((level + 1, 2), np.int64)
    while not store.pool[index, SUMMARY]:
        old_table = store.summaries
        if not len(old_table) or old_table[0, 0] + 1 == len(old_table):
            table = np.zeros((max(256, 2 * len(old_table)), _TILE_COUNT + 1), np.uint64)
            table[: len(old_table), : old_table.shape[1]] = old_table
            store.summaries = table
        _summarize_nodes(store.address, index, level, stack, store.summaries)
    fields = store.summaries[store.pool[index, SUMMARY]].tolist()
    low, high, first_hash, second_hash, left, top, right, bottom = fields[:_ODD_COUNT]
    odd_low, odd_high, tile_count = fields[_ODD_COUNT:]
    box = Box(left, top, right - left + 1, bottom - top + 1)
    return Summary(
        high << 64 | low, (first_hash, second_hash), box, tile_count, odd_high << 64 | odd_low
    )


def draw_node(
    store: NodeStore, index: int, level: int, x: int, y: int, shift: int, image: ViewImage
) -> None:
    """Draw a node whose corner is at pixel (x, y). See `Engine.render_view` for the values."""
    if shift >= TILE_SHIFT:
        summarize_node(store, index, level)
    stack = np.empty((3 * level, 4), np.int64)
    stack[0] = index, level, x, y
    _draw_nodes(store.address, store.summaries, shift, stack, image)


@kernel_helper
def _read_word(header: Any, tile: Any, plane: int, y: int) -> Any:
    half, row = y // LEAF_SIZE * 2, plane * LEAF_SIZE + y % LEAF_SIZE
    west, east = get_record(header, int64(tile[half])), get_record(header, int64(tile[half + 1]))
    return uint64(west[row]) | uint64(east[row]) << uint64(LEAF_SIZE)


@kernel_helper
def _summarize_tile(header: Any, tile: Any, summary: Any) -> None:
    columns = uint64(0)
    summary[_TOP], summary[_TILE_COUNT] = TILE_SIZE, 1
    for y in range(TILE_SIZE):
        live_mask = uint64(0)
        for plane in range(header[PLANE_COUNT]):
            word = _read_word(header, tile, plane, y)
            if word:
                first_term, second_term = compute_digest_terms(uint64(plane * TILE_SIZE + y), word)
                summary[_DIGEST] += first_term
                summary[_DIGEST_HIGH] += second_term
                summary[_TOP], summary[_BOTTOM] = min(summary[_TOP], uint64(y)), y
                live_mask |= word
                if not plane:
                    summary[_ODD_COUNT] += uint64(popcount(word))
        summary[_POPULATION] += uint64(popcount(live_mask))
        columns |= live_mask
    summary[_LEFT] = popcount(~columns & columns - uint64(1))
    while columns > uint64(1):
        columns >>= uint64(1)
        summary[_RIGHT] += uint64(1)


@kernel_helper
def _add_quadrant(summary: Any, child: Any, quadrant: int, level: int) -> None:
    for low in _POPULATION, _ODD_COUNT:
        summary[low] += child[low]
        summary[low + 1] += child[low + 1] + uint64(summary[low] < child[low])
    # Three Feistel rounds: a different bijection of the 128 bits for each quadrant and level.
    key = uint64(4 * level + quadrant) * GOLDEN_RATIO
    first = child[_DIGEST] ^ mix_bits(child[_DIGEST_HIGH] + key)
    second = child[_DIGEST_HIGH] ^ mix_bits(first - key)
    summary[_DIGEST] += first ^ mix_bits(second ^ key)
    summary[_DIGEST_HIGH] += second
    for axis in range(2):
        offset = uint64(quadrant >> axis & 1) << uint64(level - 1)
        summary[_LEFT + axis] = min(summary[_LEFT + axis], child[_LEFT + axis] + offset)
        summary[_RIGHT + axis] = max(summary[_RIGHT + axis], child[_RIGHT + axis] + offset)
    summary[_TILE_COUNT] = min(summary[_TILE_COUNT] + child[_TILE_COUNT], _MAX_TILE_COUNT)


@kernel
def _summarize_nodes(address: int, root: int, top_level: int, stack: Any, table: Any) -> None:
    """Summarize `root` after its descendants, or return early when `table` is full."""
    header, level = as_int64_pointer(address), top_level
    stack[level, 0], stack[level, 1] = root, 0
    while level <= top_level and int64(table[0, 0]) + 1 < len(table):
        node, quadrant = get_record(header, stack[level, 0]), stack[level, 1]
        if level > TILE_SHIFT and quadrant < 4:
            stack[level, 1] += 1
            child = int64(node[quadrant])
            if child and not get_record(header, child)[SUMMARY]:
                level -= 1
                stack[level, 0], stack[level, 1] = child, 0
            continue
        table[0, 0] += uint64(1)
        summary = table[table[0, 0]]
        if level == TILE_SHIFT:
            _summarize_tile(header, node, summary)
        else:
            summary[_LEFT] = summary[_TOP] = ALL_ONES
            for quadrant in range(4):
                if node[quadrant]:
                    child_summary = table[get_record(header, int64(node[quadrant]))[SUMMARY]]
                    _add_quadrant(summary, child_summary, quadrant, level)
        node[SUMMARY] = table[0, 0]
        level += 1


@kernel_helper
def _draw_tile(header: Any, tile: Any, left: int, top: int, shift: int, image: Any) -> None:
    side, plane_count = 1 << shift, header[PLANE_COUNT]
    block_mask = (uint64(1) << uint64(side)) - uint64(1)
    for y in range(max(0, top), min(image.shape[0], top + (TILE_SIZE >> shift))):
        for x in range(max(0, left), min(image.shape[1], left + (TILE_SIZE >> shift))):
            population = state = 0
            for row in range(y - top << shift, y - top + 1 << shift):
                live_mask = uint64(0)
                for plane in range(plane_count):
                    word = _read_word(header, tile, plane, row)
                    bits = word >> uint64(x - left << shift) & block_mask
                    live_mask, state = live_mask | bits, state | int64(bits) << plane
                population += popcount(live_mask)
            image[y, x] = -(-255 * population >> 2 * shift) if shift else state


@kernel
def _draw_nodes(address: int, table: Any, shift: int, stack: Any, image: Any) -> None:
    header, depth = as_int64_pointer(address), 1
    while depth:
        depth -= 1
        index, level, x, y = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        side, node = 1 << level - shift, get_record(header, index)
        if not (index and -side < x < image.shape[1] and -side < y < image.shape[0]):
            continue
        if level == shift:
            summary = table[node[SUMMARY]]
            population = summary[_POPULATION] + summary[_POPULATION_HIGH] * 2.0**64
            image[y, x] = min(255.0, np.ceil(255 * population / 4.0**shift))
        elif level == TILE_SHIFT:
            _draw_tile(header, node, x, y, shift, image)
        else:
            for quadrant in range(4):
                stack[depth, 0], stack[depth, 1] = node[quadrant], level - 1
                stack[depth, 2] = x + (quadrant & 1) * side // 2
                stack[depth, 3] = y + (quadrant >> 1) * side // 2
                depth += 1
