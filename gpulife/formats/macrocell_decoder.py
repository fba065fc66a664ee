"""Converts the lines of a macrocell file to a `NodeTable`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from gpulife.engines.jit import kernel, kernel_helper
from gpulife.errors import PatternError
from gpulife.formats.parsed_pattern import create_line_error
from gpulife.formats.seekable_input import Chunk
from gpulife.pattern.tile_rows import IntArray
from gpulife.quadtree.evaluation import TILE_LEVEL
from gpulife.quadtree.records import LEAF_LEVEL, LEAF_SIZE
from gpulife.quadtree.tree import NodeTable
from gpulife.raster import count_planes
from gpulife.system.memory import require_memory

BITMAP_LEVEL, BITMAP_SIZE = 3, 8
"""A two-state file's leaf is a bitmap of 8×8 cells. A multi-state file's is a node of level 1."""
NEWLINE, SPACE, ZERO, DEAD, LIVE, ROW_END = b"\n 0.*$"

_HASH, _EXCLAMATION_MARK, _BRACKET = b"#!["
_MAX_LEVEL = 1000
_MAX_NUMBER = 10**15
_LEVEL, _BITMAP, _LINE_NUMBER = 0, 5, 6
"""The columns of a node. Columns 1 to 4 are its children, or its states at level 1."""


def decode_nodes(chunks: Iterable[Chunk], allows_other_roots: bool) -> tuple[NodeTable, int, int]:
    """Return the last node's table, its level, and the highest state.

    A root that is smaller than a tile is in the top-left corner of the table's.
    """
    # Node 0 is the empty square of every level.
    nodes = np.concatenate([np.zeros((1, _LINE_NUMBER + 1), np.int64), *map(_parse_chunk, chunks)])
    levels, children = nodes[:, _LEVEL].copy(), nodes[:, 1:_BITMAP].copy()
    state_rows = np.flatnonzero(levels == 1)
    max_state = int(children[state_rows].max()) if len(state_rows) else 1
    children[state_rows] = 0
    _validate_nodes(nodes, levels, children)
    if not allows_other_roots:
        _check_nodes_are_referenced(children)

    root_level = int(levels[-1])
    order = np.argsort(levels.astype(np.int16), kind="stable")
    *groups, _ = np.split(order, np.cumsum(np.bincount(levels))[: root_level + 1])
    groups[-1] = groups[-1][-1:]
    rows = np.zeros(len(nodes), np.uint32)
    for group in groups[1:]:
        rows[group] = np.arange(1, len(group) + 1)
    tables = [rows[children[group]] for group in groups]
    tables += [np.array([[bool(root_level), 0, 0, 0]], np.uint32)] * (TILE_LEVEL - root_level)

    plane_count = count_planes(max_state + 1)
    require_memory(len(tables[LEAF_LEVEL]) * plane_count * LEAF_SIZE * 8, "the quadtree's leaves")
    # Level 0 has one square for each state.
    states = np.arange(1, max_state + 1, dtype=np.uint32).reshape(-1, 1, 1)
    cells: NDArray[Any] = states >> np.arange(plane_count).reshape(-1, 1) & 1
    if root_level:
        tables[1] = nodes[groups[1], 1:_BITMAP]
    for level in range(1, LEAF_LEVEL + 1):
        cells = _join_quadrants(cells, tables[level])
        if level == BITMAP_LEVEL <= root_level:
            cells[:, 0] |= nodes[groups[level], _BITMAP].view(np.uint8).reshape(-1, BITMAP_SIZE)
    return NodeTable(cells, tables[TILE_LEVEL:]), root_level, max_state


def _join_quadrants(cells: NDArray[Any], children: NDArray[Any]) -> NDArray[np.uint32]:
    """Return the cells [square, plane, row] of squares whose quadrants are 1 + a row of `cells`."""
    squares = np.zeros((len(cells) + 1, *cells.shape[1:]), np.uint32)
    squares[1:] = cells
    nw, ne, sw, se = (squares[indices] for indices in children.T)
    side = cells.shape[2]
    return np.concatenate([nw | ne << side, sw | se << side], axis=2)


def _parse_chunk(chunk: Chunk) -> IntArray:
    text = np.frombuffer(chunk.text.encode("ascii", "replace") + b"\n", np.uint8)
    nodes = np.zeros((np.count_nonzero(text == NEWLINE), _LINE_NUMBER + 1), np.int64)
    node_count, invalid_line_number = _parse_lines(text, chunk.line_number, nodes)
    if invalid_line_number:
        line = chunk.text.split("\n")[invalid_line_number - chunk.line_number].strip()
        cause = f"expected a macrocell leaf or five integers, got {line[:40]!r}"
        raise create_line_error(invalid_line_number, cause)
    return nodes[:node_count].copy() if 2 * node_count < len(nodes) else nodes[:node_count]


def _validate_nodes(nodes: IntArray, levels: IntArray, children: IntArray) -> None:
    if not (index := _find_invalid_node(nodes, levels)):
        return
    level, child = levels[index], children[index].max()
    if not 1 <= level <= _MAX_LEVEL:
        cause = f"level must be in [1, {_MAX_LEVEL}], got {level}"
    elif level == 1:
        cause = f"state must be at most 255, got {nodes[index, 1:_BITMAP].max()}"
    elif child >= index:
        cause = f"node {child} is used before it is defined"
    else:
        child = next(child for child in children[index] if child and levels[child] != level - 1)
        cause = f"node {child} must have level {level - 1}, got {levels[child]}"
    raise create_line_error(nodes[index, _LINE_NUMBER], cause)


def _check_nodes_are_referenced(children: IntArray) -> None:
    """Detect truncation. The root is the last node, so a truncated file would load as a subtree."""
    is_referenced = np.zeros(len(children), np.bool_)
    is_referenced[children] = True
    if not is_referenced[1:-1].all():
        raise PatternError(
            "the macrocell file appears to be truncated: node "
            f"{1 + int(is_referenced[1:].argmin())} is not reachable from the last node"
        )


@kernel
def _find_invalid_node(nodes: Any, levels: Any) -> int:
    for index in range(1, len(nodes)):
        level = levels[index]
        if not 1 <= level <= _MAX_LEVEL:
            return index
        for column in range(1, _BITMAP):
            child = nodes[index, column]
            if level == 1:
                if child > 255:
                    return index
            elif child >= index or (child and levels[child] != level - 1):
                return index
    return 0


@kernel_helper
def _skip_spaces(text: Any, offset: int) -> int:
    while text[offset] <= SPACE and text[offset] != NEWLINE:
        offset += 1
    return offset


@kernel_helper
def _parse_numbers(text: Any, offset: int, node: Any) -> int:
    """Like `_parse_bitmap`, return the offset of the next character that is not a space, or -1."""
    for column in range(_BITMAP):
        start = offset = _skip_spaces(text, offset)
        number = 0
        while ZERO <= text[offset] <= ZERO + 9 and number < _MAX_NUMBER:
            number, offset = 10 * number + text[offset] - ZERO, offset + 1
        if offset == start or number >= _MAX_NUMBER:
            return -1
        node[column] = number
    return _skip_spaces(text, offset)


@kernel_helper
def _parse_bitmap(text: Any, offset: int, node: Any) -> int:
    bitmap = x = y = 0
    while y < BITMAP_SIZE:
        if text[offset] == ROW_END:
            x, y = 0, y + 1
        elif x < BITMAP_SIZE and (text[offset] == DEAD or text[offset] == LIVE):
            bitmap |= int64(text[offset] == LIVE) << BITMAP_SIZE * y + x
            x += 1
        else:
            break
        offset += 1
    node[_LEVEL], node[_BITMAP] = BITMAP_LEVEL, bitmap
    return _skip_spaces(text, offset)


@kernel
def _parse_lines(text: Any, line_number: int, nodes: Any) -> tuple[int, int]:
    """Return the node count, and the number of the first invalid line or 0. `text` ends a line."""
    node_count = offset = 0
    while offset < len(text):
        offset = _skip_spaces(text, offset)
        first = text[offset]
        if first in (NEWLINE, _HASH, _EXCLAMATION_MARK, _BRACKET):
            while text[offset] != NEWLINE:
                offset += 1
        else:
            node = nodes[node_count]
            if first >= ZERO:
                offset = _parse_numbers(text, offset, node)
            else:
                offset = _parse_bitmap(text, offset, node)
            if offset < 0 or text[offset] != NEWLINE:
                return node_count, line_number
            node[_LINE_NUMBER] = line_number
            node_count += 1
        offset, line_number = offset + 1, line_number + 1
    return node_count, 0
