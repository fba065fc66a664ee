"""The memoized recursion that maps a node to a square of half its side: HashLife, and two edits.

    0 1 2     A node has nine overlapping subnodes, of the level below. A step evaluates all nine,
    3 4 5     joins the results into four nodes, and evaluates those. A shift evaluates the four
    6 7 8     subnodes around its window. A merge evaluates the four pairs of quadrants.

The recursion uses one explicit frame for each level. It can stop at any frame, and because every
finished result is memoized, starting again from the root continues it. That is how a long
evaluation yields to Ctrl-C and to the garbage collector.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from gpulife.engines.jit import call_address, inlined_helper, kernel, kernel_helper
from gpulife.quadtree.records import (
    ENTRY_COUNT,
    FUTURE,
    LEAF_LEVEL,
    LEAF_SIZE,
    MAX_ENTRIES,
    MAX_RECORDS,
    PLANE_COUNT,
    POOL,
    RECORD_COUNT,
    RECORD_WORDS,
    RESULT,
    RESULT_TAG,
    UNKNOWN,
    as_int64_pointer,
    as_uint32_pointer,
    get_children,
    get_record,
    hash_leaf,
    hash_node,
    intern_hashed_node,
    intern_leaf,
    intern_node,
    prefetch_record,
    prefetch_slot,
)
from gpulife.quadtree.store import NodeStore

TILE_LEVEL = LEAF_LEVEL + 1

# Operations. At level k, FULL_STEP advances 2**(k - 2) generations, and PARTIAL_STEP the step
# length modulo that. SHIFT takes the window at the offsets modulo 2**(k - 1). The merges take the
# NW child as the target and the NE child as the source.
FULL_STEP, CENTRE, PARTIAL_STEP, SHIFT, OVERLAY, TOGGLE, ERASE, KEEP = range(8)

# A frame has 13 tasks, 13 results, and these fields. Only a step uses the first nine tasks.
_TASK_COUNT, _SECOND_PHASE = 13, 9
_NODE, _OPERATION, _POSITION, _FIRST_OPERATION, _SECOND_OPERATION = range(26, 31)
_X_BIT, _Y_BIT, _IS_ALIGNED, _EMPTY_FUTURE, _EMPTY_RESULT = range(31, 36)
_FRAME_SIZE = 36
_NEW = -1

# The fields of the parameters.
_TAG, _LEAF_FUNCTION, _PARITY, _X, _Y, _SCRATCH, _BUDGET = range(7)

_IS_FULL = -1
_RESERVED_RECORDS = 512
"""More than one iteration of the evaluator can allocate."""


class Evaluation:
    """One application of `operation` to nodes of `level`. A step's length is in `x`."""

    def __init__(
        self,
        store: NodeStore,
        operation: int,
        level: int,
        x: int = 0,
        y: int = 0,
        leaf_function: int = 0,
        parity: int = 0,
        changes_empty_space: bool = False,
    ) -> None:
        self._store, self._operation, self._level = store, operation, level
        self._frames = frames = np.zeros((level + 2, _FRAME_SIZE), np.int64)
        self._changes_empty_space = changes_empty_space
        # Level k reads bit k - 3 of a step length, or bit k - 2 of an offset.
        lag = 3 if operation == PARTIAL_STEP else 2
        if x or y:
            for field, value in (_X_BIT, x), (_Y_BIT, y):
                octets = np.frombuffer((value << lag).to_bytes(level // 8 + 1, "little"), np.uint8)
                frames[:-1, field] = np.unpackbits(octets, count=level + 1, bitorder="little")
        frames[: lag + ((x | y) & -(x | y)).bit_length() - 1 if x | y else None, _IS_ALIGNED] = 1
        self._scratch = np.empty(store.plane_count * LEAF_SIZE, np.uint32)
        tag = store.create_tag((x, parity) if operation == PARTIAL_STEP else None)
        leaf_mask = LEAF_SIZE // 2 - 1 if operation == PARTIAL_STEP else LEAF_SIZE - 1
        fields = tag, leaf_function, parity, x & leaf_mask, y & leaf_mask, self._scratch.ctypes.data
        self._parameters = np.array([*fields, 0], np.int64)

    def run(self, root: Any, budget: int = 2**62) -> int | None:
        """Return the result for `root.index`, or None after about `budget` new nodes."""
        store, frames = self._store, self._frames
        self._parameters[_BUDGET] = budget + 2 * self._level
        frames[:, : 2 * _TASK_COUNT] = 0
        while True:
            if self._changes_empty_space:
                frames[:, _EMPTY_FUTURE:] = UNKNOWN
            result = _evaluate(
                store.address, frames, self._parameters, self._operation, root.index, self._level
            )
            if result != _IS_FULL:
                return None if result == UNKNOWN else int(result)
            levels = np.arange(1, len(frames))[:, np.newaxis] - np.repeat([1, 2], _TASK_COUNT)
            store.reserve_records(2 * _RESERVED_RECORDS, (frames[1:, : 2 * _TASK_COUNT], levels))


@kernel_helper
def _get_frame(frames_address: int, level: int) -> Any:
    return as_int64_pointer(frames_address + 8 * _FRAME_SIZE * level)


@kernel_helper
def _find_result(header: Any, frame: Any, tag: int, operation: int, index: int) -> int:
    """Return the memoized or trivial result for the node `index`, or UNKNOWN."""
    if not index:
        return int(0 if operation == CENTRE else frame[_EMPTY_FUTURE + (operation != FULL_STEP)])
    node = get_record(header, index)
    if operation == FULL_STEP:
        return int(int64(node[FUTURE]))
    if operation == CENTRE:
        return UNKNOWN
    if operation > SHIFT:
        target, source = int64(node[0]), int64(node[1])
        if not source:
            return 0 if operation == KEEP else int(target)
        if not target:
            return int(source) if operation < ERASE else 0
    return int(int64(node[RESULT])) if node[RESULT_TAG] == tag else UNKNOWN


@kernel_helper
def _store_result(
    header: Any, frame: Any, tag: int, operation: int, index: int, result: int
) -> None:
    node = get_record(header, index)
    if not index:
        frame[_EMPTY_FUTURE + (operation != FULL_STEP)] = result
    elif operation == FULL_STEP:
        node[FUTURE] = result
    elif operation != CENTRE:
        node[RESULT], node[RESULT_TAG] = result, tag


@kernel_helper
def _read_window(header: Any, index: int, x: int, y: int, rows: Any) -> None:
    """Fill `rows` with the leaf-sized window at (x, y) in the tile `index`."""
    tile = get_record(header, index)
    for plane in range(header[PLANE_COUNT]):
        for half in range(2):
            west, east = get_record(header, tile[2 * half]), get_record(header, tile[2 * half + 1])
            offset = plane * LEAF_SIZE + y - half * LEAF_SIZE
            for row in range(half * (LEAF_SIZE - y), LEAF_SIZE - y + half * y):
                word = uint64(west[offset + row]) | uint64(east[offset + row]) << uint64(LEAF_SIZE)
                rows[plane * LEAF_SIZE + row] = word >> uint64(x)


@kernel_helper
def _merge_leaves(header: Any, operation: int, index: int, rows: Any) -> None:
    """Fill `rows` with the merge of two leaves. All planes of a cell are replaced together."""
    pair = get_record(header, index)
    target, source = get_record(header, pair[0]), get_record(header, pair[1])
    for row in range(LEAF_SIZE):
        target_mask = source_mask = int64(0)
        for word in range(row, header[PLANE_COUNT] * LEAF_SIZE, LEAF_SIZE):
            target_mask, source_mask = target_mask | target[word], source_mask | source[word]
        kept_mask = source_mask if operation == KEEP else ~source_mask
        added_mask = -1 if operation == OVERLAY else ~target_mask if operation == TOGGLE else 0
        for word in range(row, header[PLANE_COUNT] * LEAF_SIZE, LEAF_SIZE):
            rows[word] = target[word] & kept_mask | source[word] & added_mask


@kernel_helper
def _compute_leaf(header: Any, parameters: Any, operation: int, index: int) -> int:
    """Return the result for the node `index` of TILE_LEVEL."""
    scratch = parameters[_SCRATCH]
    rows = as_uint32_pointer(scratch)
    if operation in (FULL_STEP, PARTIAL_STEP):
        nw, ne, sw, se = get_children(header, index)
        pool, size = header[POOL], 4 * RECORD_WORDS
        leaves = pool + size * nw, pool + size * ne, pool + size * sw, pool + size * se
        generations = LEAF_SIZE // 2 if operation == FULL_STEP else parameters[_X]
        arguments = scratch, generations, parameters[_PARITY]
        call_address(parameters[_LEAF_FUNCTION], leaves + arguments)
    elif operation <= SHIFT:
        x = parameters[_X] if operation == SHIFT else LEAF_SIZE // 2
        y = parameters[_Y] if operation == SHIFT else LEAF_SIZE // 2
        _read_window(header, index, x, y, rows)
    else:
        _merge_leaves(header, operation, index, rows)
    return intern_leaf(header, scratch, hash_leaf(header, rows))


@inlined_helper
def _join_windows(header: Any, grid: Any, side: int, tasks: Any) -> None:
    """Set `tasks` to the overlapping 2×2 windows of `grid`, which has `side` squares a side.

    A lookup has two dependent cache misses, so each stage starts those of all the windows.
    """
    # With 4 squares a side, the windows at even positions are the node's children.
    for stage in range(3):
        for window in range(side + 1):
            task = window if side == 3 else (0x75431 >> 4 * window) & 15
            corner = task + task // (side - 1)
            nw, ne = grid[corner], grid[corner + 1]
            sw, se = grid[corner + side], grid[corner + side + 1]
            if stage == 0:
                tasks[task] = hash_node(nw, ne, sw, se)
                prefetch_slot(header, tasks[task])
            elif stage == 1:
                prefetch_record(header, tasks[task])
            else:
                tasks[task] = intern_hashed_node(header, nw, ne, sw, se, tasks[task])


@kernel_helper
def _start_frame(header: Any, frame_address: int, grid_address: int) -> None:
    """List the first tasks of the frame's node, and the operations of both phases."""
    frame, grid = as_int64_pointer(frame_address), as_int64_pointer(grid_address)
    node, operation = get_record(header, frame[_NODE]), frame[_OPERATION]
    frame[_FIRST_OPERATION] = frame[_SECOND_OPERATION] = operation
    frame[_POSITION] = 0 if operation < SHIFT else _SECOND_PHASE
    if operation > SHIFT:
        target, source = get_record(header, node[0]), get_record(header, node[1])
        for quadrant in range(4):
            pair = int64(target[quadrant]), int64(source[quadrant])
            frame[_SECOND_PHASE + quadrant] = intern_node(header, *pair, int64(0), int64(0))
        return
    for quadrant in range(4):
        row, column = quadrant & 2, 2 * (quadrant & 1)
        corner, frame[3 * row + column] = 4 * row + column, node[quadrant]
        children = get_children(header, int64(node[quadrant]))
        grid[corner], grid[corner + 1], grid[corner + 4], grid[corner + 5] = children
    if operation == SHIFT:
        for square in range(9):
            grid[square] = grid[4 * (square // 3 + frame[_Y_BIT]) + square % 3 + frame[_X_BIT]]
        second_tasks = as_int64_pointer(frame_address + 8 * _SECOND_PHASE)
        _join_windows(header, grid, 3, second_tasks)
        return
    _join_windows(header, grid, 4, frame)
    if operation == PARTIAL_STEP:
        if frame[_X_BIT]:
            frame[_FIRST_OPERATION] = FULL_STEP
        if not frame[_X_BIT] or frame[_IS_ALIGNED - _FRAME_SIZE]:
            frame[_SECOND_OPERATION] = CENTRE


@kernel
def _evaluate(
    address: int, frames: Any, parameter_array: Any, operation: int, root: int, top_level: int
) -> int:
    """Return the result for `root`, UNKNOWN if the budget is spent, or _IS_FULL."""
    header, frames_address = as_int64_pointer(address), int64(frames.ctypes.data)
    parameters = as_int64_pointer(int64(parameter_array.ctypes.data))
    # The frame above the root has it as its only task. The frame of level 0 is scratch space.
    level, tag = top_level + 1, parameters[_TAG]
    frame = _get_frame(frames_address, level)
    frame[_POSITION], frame[_TASK_COUNT - 1] = _TASK_COUNT - 1, root
    frame[_SECOND_OPERATION] = operation
    while True:
        if (
            header[RECORD_COUNT] + _RESERVED_RECORDS > header[MAX_RECORDS]
            or header[ENTRY_COUNT] + _RESERVED_RECORDS > header[MAX_ENTRIES]
        ):
            return _IS_FULL
        frame_address = frames_address + 8 * _FRAME_SIZE * level
        frame, below = as_int64_pointer(frame_address), _get_frame(frames_address, level - 1)
        if frame[_POSITION] == _NEW:
            parameters[_BUDGET] -= 1
            if parameters[_BUDGET] < 0:
                return UNKNOWN
            _start_frame(header, frame_address, frames_address)
        position = frame[_POSITION]
        while position < _TASK_COUNT:
            task, operation = frame[position], frame[_FIRST_OPERATION + (position >= _SECOND_PHASE)]
            result = _find_result(header, below, tag, operation, task)
            if result == UNKNOWN:
                if operation == SHIFT and below[_IS_ALIGNED]:
                    result = int64(get_record(header, task)[0])
                elif level - 1 == TILE_LEVEL:
                    result = _compute_leaf(header, parameters, operation, task)
                    _store_result(header, below, tag, operation, task, result)
                elif operation == CENTRE:
                    nw, ne, sw, se = get_children(header, task)
                    nw, ne = get_children(header, nw)[3], get_children(header, ne)[2]
                    sw, se = get_children(header, sw)[1], get_children(header, se)[0]
                    result = intern_node(header, nw, ne, sw, se)
                else:
                    below[_NODE], below[_OPERATION], below[_POSITION] = task, operation, _NEW
                    break
            frame[_TASK_COUNT + position] = result
            position += 1
            if position == _SECOND_PHASE:
                results = as_int64_pointer(frame_address + 8 * _TASK_COUNT)
                _join_windows(header, results, 3, as_int64_pointer(frame_address + 8 * position))
        frame[_POSITION] = position
        if position < _TASK_COUNT:
            level -= 1
        elif level > top_level:
            return int(frame[2 * _TASK_COUNT - 1])
        else:
            first = _TASK_COUNT + _SECOND_PHASE
            nw, ne, sw, se = frame[first], frame[first + 1], frame[first + 2], frame[first + 3]
            result = intern_node(header, nw, ne, sw, se)
            _store_result(header, frame, tag, frame[_OPERATION], frame[_NODE], result)
            level += 1
