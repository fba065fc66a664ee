"""Kernels that find the period of a small cluster in isolation, and split it into objects.

A cell is its index in a square of STRIDE × STRIDE cells. The cluster starts in the middle, far
enough from every edge for MAX_PERIOD generations:

    +-----------------+
    |     ORIGIN      |     history = cells of generation 0 | cells of generation 1 | ...
    |       .##       |               ^ starts[0]             ^ starts[1]
    |       ##.       |
    +-----------------+

All arrays are slices of one int32 workspace, which each kernel leaves ready for the next call.
Arguments are cast to int64 so that Numba compiles each helper once.
"""

from typing import Any

import numpy as np

from gpulife.engines.jit import kernel, kernel_helper

RADIUS = 1
"""The range of the neighbourhood."""
LINK_DISTANCE = 2 * RADIUS
"""Cells that are farther apart have no common neighbour."""
MAX_PERIOD = 128
MAX_EXTENT = 124
"""The maximum width and height of all the cells that a cluster covers while it is observed."""

STRIDE = 2 * (MAX_EXTENT + RADIUS * MAX_PERIOD) + 8
ORIGIN = STRIDE // 2 * (STRIDE + 1)
"""The index of the cluster's first cell in row-major order."""

_WINDOW_SIDE = 2 * RADIUS + 1
_WINDOW_SIZE = _WINDOW_SIDE**2
_HISTORY_SIZE = (MAX_PERIOD + 2) * MAX_EXTENT**2
_GRID = _HISTORY_SIZE
_INITIAL_GRID = _GRID + STRIDE**2
STARTS = _INITIAL_GRID + 2 * STRIDE**2
_PARENTS = STARTS + MAX_PERIOD + 2
WORKSPACE_SIZE = _PARENTS + _HISTORY_SIZE
"""The history is at offset 0. The workspace must start as zeros."""


@kernel_helper
def _compute_offset(bit: int) -> int:
    """Return the offset from a cell to the one that reads it as `bit` of its neighbourhood."""
    return (bit // _WINDOW_SIDE - RADIUS) * STRIDE + bit % _WINDOW_SIDE - RADIUS


@kernel_helper
def find_period(workspace: Any, table: Any, cell_count: Any, max_period: Any) -> int:
    """Step the first `cell_count` cells of the history. Return their period, or 0 if none."""
    for index in range(cell_count):
        workspace[_INITIAL_GRID + workspace[index]] = 1
    start, stop, period = np.int64(0), cell_count, 0
    workspace[STARTS + 1] = stop
    for generation in range(1, max_period + 1):
        for index in range(start, stop):
            for bit in range(_WINDOW_SIZE):
                workspace[np.uint64(_GRID + workspace[index] + _compute_offset(bit))] |= 1 << bit
        end = np.uint64(stop)
        for index in range(start, stop):
            for bit in range(_WINDOW_SIZE):
                cell = workspace[index] + _compute_offset(bit)
                # Branchless: the cell stays in the history only if it is live.
                workspace[end] = cell
                end += np.uint64(table[np.uint32(workspace[np.uint64(_GRID + cell)])])
                workspace[np.uint64(_GRID + cell)] = 0
        start, stop = stop, np.int64(end)
        workspace[STARTS + generation + 1] = stop
        if stop - start == cell_count:
            shift, match_count = _compute_shift(workspace, start, stop), 0
            for index in range(start, stop):
                match_count += workspace[_INITIAL_GRID + workspace[index] - shift]
            if match_count == cell_count:
                period = generation
                break
    for index in range(cell_count):
        workspace[_INITIAL_GRID + workspace[index]] = 0
    return period


@kernel_helper
def _compute_shift(workspace: Any, start: Any, stop: Any) -> int:
    first_cell = STRIDE**2
    for index in range(start, stop):
        if workspace[index] < first_cell:
            first_cell = workspace[index]
    return first_cell - ORIGIN


@kernel_helper
def _find_root(workspace: Any, node: int) -> int:
    while workspace[_PARENTS + node] != node:
        workspace[_PARENTS + node] = workspace[_PARENTS + workspace[_PARENTS + node]]
        node = workspace[_PARENTS + node]
    return node


@kernel_helper
def _merge_sets(workspace: Any, first: Any, second: int) -> None:
    workspace[_PARENTS + _find_root(workspace, first)] = _find_root(workspace, second)


@kernel_helper
def _mark_nodes(workspace: Any, generation: int, factor: Any) -> None:
    """Set each cell of `generation` in the grid to `factor` × (1 + its index in the history)."""
    for node in range(workspace[STARTS + generation], workspace[STARTS + generation + 1]):
        workspace[_GRID + workspace[node]] = factor * (node + 1)


@kernel_helper
def _has_foreign_neighbour(workspace: Any, node: int) -> bool:
    root = _find_root(workspace, node)
    for dy in range(-LINK_DISTANCE, LINK_DISTANCE + 1):
        for dx in range(-LINK_DISTANCE, LINK_DISTANCE + 1):
            neighbour = workspace[_GRID + workspace[node] + dy * STRIDE + dx] - 1
            if neighbour >= 0 and _find_root(workspace, neighbour) != root:
                return True
    return False


@kernel_helper
def _merge_inhibitors(
    workspace: Any, table: Any, neighbour_mask: int, node: Any, should_choose: bool
) -> int:
    """Merge the set of `node` with any other that prevents a birth which it would cause alone.

    Where several sets prevent one, merge only if `should_choose`. Return 1 after a merge, plus 2
    if such a birth remains.
    """
    status = 0
    for cell_bit in range(_WINDOW_SIZE if _has_foreign_neighbour(workspace, node) else 0):
        cell, root = workspace[node] + _compute_offset(cell_bit), _find_root(workspace, node)
        own_bits, other_root, is_ambiguous = 0, -1, False
        for bit in range(_WINDOW_SIZE):
            neighbour = workspace[_GRID + cell - _compute_offset(bit)] - 1
            if neighbour >= 0 and neighbour_mask >> bit & 1:
                neighbour_root = _find_root(workspace, neighbour)
                if neighbour_root == root:
                    own_bits |= 1 << bit
                else:
                    is_ambiguous |= other_root >= 0 and other_root != neighbour_root
                    other_root = neighbour_root
        # The neighbours of a cell that is live next are in one set, so this cell is dead next.
        if other_root >= 0 and table[own_bits]:
            if is_ambiguous and not should_choose:
                status |= 2
            else:
                _merge_sets(workspace, root, other_root)
                return status | 1
    return status


@kernel_helper
def _split_cluster(workspace: Any, table: Any, neighbour_mask: int, cell_count: int) -> Any:
    """Return the period and shift of a periodic cluster, and make each object one set."""
    period = find_period(workspace, table, cell_count, np.int64(MAX_PERIOD))
    last_start, node_count = workspace[STARTS + period], workspace[STARTS + period + 1]
    for node in range(node_count):
        workspace[_PARENTS + node] = node
    shift = _compute_shift(workspace, np.int64(last_start), np.int64(node_count))
    is_set, is_clear = np.int64(1), np.int64(0)
    # A live cell is one object with those that cause it, and with itself one period earlier.
    for generation in range(period):
        _mark_nodes(workspace, generation, is_set)
        for node in range(workspace[STARTS + generation + 1], workspace[STARTS + generation + 2]):
            for bit in range(_WINDOW_SIZE):
                cause = workspace[_GRID + workspace[node] - _compute_offset(bit)]
                if cause and neighbour_mask >> bit & 1:
                    _merge_sets(workspace, np.int64(node), cause - 1)
        for node in range(last_start, last_start if generation else node_count):
            _merge_sets(workspace, np.int64(node), workspace[_GRID + workspace[node] - shift] - 1)
        _mark_nodes(workspace, generation, is_clear)
    status = np.int64(1)
    while status:
        should_choose, status = status == 2, np.int64(0)
        for generation in range(period):
            _mark_nodes(workspace, generation, is_set)
            for node in range(workspace[STARTS + generation], workspace[STARTS + generation + 1]):
                can_choose = should_choose and not status & 1
                status |= _merge_inhibitors(
                    workspace, table, neighbour_mask, np.int64(node), can_choose
                )
            _mark_nodes(workspace, generation, is_clear)
    return period, shift


@kernel
def split_clusters(
    workspace: Any,
    table: Any,
    neighbour_mask: int,
    cells: Any,
    starts: Any,
    motions: Any,
    labels: Any,
) -> None:
    """Split each periodic cluster `cells[starts[i]:starts[i + 1]]` into objects.

    Each object evolves alone exactly as it does in the cluster. Write the period and shift to
    `motions[i]`, and give the cells of one object equal `labels`. `neighbour_mask` has the bits of
    a neighbourhood index on which the rule depends. The last cluster's history stays readable.
    """
    for cluster in range(len(motions)):
        start, count = starts[cluster], starts[cluster + 1] - starts[cluster]
        for node in range(count):
            workspace[node] = cells[start + node]
        period, shift = _split_cluster(workspace, table, neighbour_mask, count)
        motions[cluster, 0], motions[cluster, 1] = period, shift
        for node in range(count):
            labels[start + node] = cluster * _HISTORY_SIZE + _find_root(workspace, node)
