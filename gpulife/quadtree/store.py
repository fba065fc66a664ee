"""The node store: a pool and its hash table, which grow up to a limit and collect garbage."""

import time
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np
from numba import int64
from numpy.typing import NDArray

from gpulife.engines.host import allocate_aligned
from gpulife.engines.jit import kernel
from gpulife.errors import SizeError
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
    RECORDS_PER_PLANE,
    RESULT,
    RESULT_TAG,
    SLOT_BITS,
    SLOTS,
    SUMMARY,
    UNKNOWN,
    as_int64_pointer,
    as_uint32_pointer,
    get_children,
    get_record,
    hash_leaf,
    hash_node,
    insert_entry,
    intern_leaf,
    intern_node,
)
from gpulife.system.memory import format_size, get_free_memory
from gpulife.system.signals import DeferredInterrupt

Indices = NDArray[np.uint32]

_Pinned = tuple[NDArray[Any], Any]

BYTES_PER_RECORD = 80
"""A record, its slots at the lowest load, and its share of the collector's arrays and summaries."""

_INITIAL_RECORD_COUNT, _INITIAL_SLOT_BITS = 1 << 12, 12
_MAX_RECORD_COUNT = 1 << 30
_UNCOLLECTED_RECORD_COUNT, _MIN_COLLECTION_SECONDS = 1 << 24, 30
"""A larger pool that took longer to fill is collected before it may grow."""
_MAX_QUADRUPLED_SLOT_BITS = 24
"""A smaller table grows fourfold, because rehashing takes a tenth of a short run."""
_MAX_TAG = 1 << 31
_NODE_MARK, _LEAF_MARK = 1, 2


class Root(Protocol):
    """Keeps a square alive while this object exists. The collector updates `index`."""

    index: int
    level: int


def get_memory_limit(used_bytes: int) -> int:
    """Return the bytes that a store may use, of which it already has `used_bytes`."""
    return (used_bytes + get_free_memory()) // 2


class NodeStore:
    """Any call of `reserve_records` may renumber the records, except through `roots`."""

    def __init__(self, plane_count: int, memory_limit: int | None = None) -> None:
        self._memory_limit = memory_limit
        self.plane_count, self.leaf_record_count = plane_count, plane_count * RECORDS_PER_PLANE
        self.roots: WeakSet[Root] = WeakSet()
        self.header = np.zeros(MAX_ENTRIES + 1, np.int64)
        self.address: int = self.header.ctypes.data
        # The first records stay zero: they are the empty leaf and the empty node.
        self.header[[PLANE_COUNT, RECORD_COUNT]] = plane_count, self.leaf_record_count
        self.pool: Indices = np.zeros((self.leaf_record_count, RECORD_WORDS), np.uint32)
        self._slots = np.zeros(0, np.int64)
        self._resize_pool(_INITIAL_RECORD_COUNT)
        self._resize_table(_INITIAL_SLOT_BITS)
        self.summaries = np.zeros((0, 0), np.uint64)
        self.collection_count = 0
        self._tag_count, self._step_key, self._step_tag = 0, None, 0

    @property
    def record_count(self) -> int:
        return int(self.header[RECORD_COUNT])

    def get_children(self, index: int) -> list[int]:
        children: list[int] = self.pool[index, :4].tolist()
        return children

    def read_leaves(self, indices: Indices) -> NDArray[np.uint32]:
        """Return the rows of leaves, indexed [*indices.shape, plane, row]."""
        records: Indices = self.pool[indices[..., np.newaxis] + np.arange(self.leaf_record_count)]
        return records.reshape(*indices.shape, self.plane_count, LEAF_SIZE)

    def intern_node(self, nw: int, ne: int, sw: int, se: int) -> int:
        """Like the other `intern` methods, it requires `reserve_records` first."""
        return int(_intern_one_node(self.address, nw, ne, sw, se))

    def intern_nodes(self, children: Indices) -> Indices:
        indices = np.empty(len(children), np.uint32)
        _intern_nodes(self.address, np.ascontiguousarray(children, np.uint32), indices)
        return indices

    def intern_leaves(self, leaves: NDArray[np.uint32]) -> Indices:
        """`leaves` is indexed [leaf, plane, row]. Planes beyond the store's must be empty."""
        if leaves.shape[1] != self.plane_count:
            padding = max(0, self.plane_count - leaves.shape[1])
            leaves = np.pad(leaves[:, : self.plane_count], ((0, 0), (0, padding), (0, 0)))
        leaves, indices = np.ascontiguousarray(leaves), np.empty(len(leaves), np.uint32)
        _intern_leaves(self.address, leaves.ctypes.data, indices)
        return indices

    def create_tag(self, step_key: Any = None) -> int:
        """Return a tag for RESULT fields: a new one, unless `step_key` equals the last."""
        if step_key is not None and step_key == self._step_key:
            return self._step_tag
        if self._tag_count >= _MAX_TAG:
            self.forget_results()
        self._tag_count += 1
        if step_key is not None:
            self._step_key, self._step_tag = step_key, self._tag_count
        return self._tag_count

    def forget_results(self) -> None:
        """Discard every memoized result, as a change of rule requires."""
        self._collect_garbage(None, keeps_futures=False, keeps_results=False)
        self._tag_count, self._step_key = 0, None

    def reserve_records(self, count: int, pinned: _Pinned | None = None) -> None:
        """Make room for `count` records, or raise SizeError and change no square.

        `pinned` holds indices to keep and renumber in place, and the level of each.
        """
        record_count, entry_count, max_records, max_entries = self.header[RECORD_COUNT:].tolist()
        try:
            if record_count + count > max_records:
                self._make_room(count, pinned)
                entry_count = int(self.header[ENTRY_COUNT])
            if entry_count + count > max_entries:
                slot_bits = (2 * (entry_count + count)).bit_length()
                self._resize_table(slot_bits + (slot_bits < _MAX_QUADRUPLED_SLOT_BITS))
        except MemoryError:
            raise SizeError("HashLife's nodes do not fit in memory") from None

    def _make_room(self, count: int, pinned: _Pinned | None) -> None:
        capacity = len(self.pool)
        memory_limit = get_memory_limit(self.pool.nbytes + self._slots.nbytes)
        memory_limit = min(memory_limit, self._memory_limit or memory_limit)
        max_capacity = min(_MAX_RECORD_COUNT, memory_limit // BYTES_PER_RECORD)
        is_slow_to_fill = (
            capacity >= _UNCOLLECTED_RECORD_COUNT
            and time.monotonic() > self._resize_time + _MIN_COLLECTION_SECONDS
        )
        # The free memory fluctuates, and a slight growth would not repay the copy.
        can_grow = max_capacity >= max(1.25 * capacity, self.record_count + count)
        if is_slow_to_fill or not can_grow:
            self._collect_garbage(pinned, keeps_futures=True)
            if self.record_count + count <= capacity // 2:
                return
        if not can_grow:
            self._collect_garbage(pinned, keeps_futures=False)
            if self.record_count + count <= 0.875 * capacity:
                return
            if self.record_count + count > 0.875 * max_capacity:
                raise SizeError(
                    f"HashLife needs more than its memory limit of {format_size(memory_limit)}"
                    + ", which is half of the free memory" * (memory_limit != self._memory_limit)
                )
        # Untouched pages cost nothing, so a small pool grows in large steps.
        growth = 64 if capacity < _UNCOLLECTED_RECORD_COUNT else 2
        self._resize_pool(
            min(
                max_capacity,
                max(
                    min(growth * capacity, max(2 * capacity, _UNCOLLECTED_RECORD_COUNT)),
                    self.record_count + 2 * count,
                ),
            )
        )

    def _resize_pool(self, capacity: int) -> None:
        pool = allocate_aligned(capacity * RECORD_WORDS // 2).view(np.uint32)
        pool = pool.reshape(capacity, RECORD_WORDS)
        pool[: self.record_count] = self.pool[: self.record_count]
        # One statement, so that Ctrl-C cannot leave the header with a freed address.
        self.pool, self.header[[POOL, MAX_RECORDS]] = pool, (pool.ctypes.data, capacity)
        self._resize_time = time.monotonic()

    def _resize_table(self, slot_bits: int) -> None:
        slots, header = np.zeros(1 << slot_bits, np.int64), self.header.copy()
        header[[SLOTS, SLOT_BITS, MAX_ENTRIES]] = slots.ctypes.data, slot_bits, len(slots) // 2
        _insert_entries(header.ctypes.data, self._slots)
        self._slots, self.header[:] = slots, header

    def _collect_garbage(
        self, pinned: _Pinned | None, keeps_futures: bool, keeps_results: bool = True
    ) -> None:
        """Compact the pool. A memoized result survives if it is kept alive for another reason."""
        roots = list(self.roots)
        pinned_indices, pinned_levels = pinned or (np.zeros(0, np.uint32), 0)
        indices = np.array([root.index for root in roots], np.int64)
        levels = np.array([root.level for root in roots], np.int64)
        indices = np.append(indices, pinned_indices)
        levels = np.append(levels, np.broadcast_to(pinned_levels, pinned_indices.shape))
        marks = np.zeros(self.record_count, np.uint8)
        new_indices = np.zeros(self.record_count, np.uint32)
        stack = np.empty((6 * (int(levels.max(initial=0)) + 1), 2), np.int64)
        _mark_records(self.address, indices, levels, keeps_futures, stack, marks)
        with DeferredInterrupt():
            self._slots[:] = 0
            _compact_records(self.address, marks, new_indices, keeps_results)
            for root in roots:
                root.index = int(new_indices[root.index])
            pinned_indices[...] = new_indices[pinned_indices]
            self.summaries = np.zeros((0, 0), np.uint64)
        self.collection_count += 1
        self._resize_time = time.monotonic()


@kernel
def _intern_one_node(address: int, nw: int, ne: int, sw: int, se: int) -> int:
    return intern_node(as_int64_pointer(address), nw, ne, sw, se)


@kernel
def _intern_nodes(address: int, children: Any, indices: Any) -> None:
    for row in range(len(indices)):
        nw, ne, sw, se = children[row, 0], children[row, 1], children[row, 2], children[row, 3]
        indices[row] = _intern_one_node(address, int64(nw), int64(ne), int64(sw), int64(se))


@kernel
def _intern_leaves(address: int, leaves_address: int, indices: Any) -> None:
    header = as_int64_pointer(address)
    for row in range(len(indices)):
        rows = leaves_address + row * header[PLANE_COUNT] * LEAF_SIZE * 4
        indices[row] = intern_leaf(header, rows, hash_leaf(header, as_uint32_pointer(rows)))


@kernel
def _insert_entries(address: int, slots: Any) -> None:
    for entry in slots:
        if entry:
            insert_entry(as_int64_pointer(address), entry >> 32 & UNKNOWN, entry & UNKNOWN)


@kernel
def _mark_records(
    address: int, indices: Any, levels: Any, keeps_futures: bool, stack: Any, marks: Any
) -> None:
    header = as_int64_pointer(address)
    for root in range(len(indices)):
        stack[0, 0], stack[0, 1], depth = indices[root], levels[root], 1
        while depth:
            depth -= 1
            index, level = stack[depth, 0], stack[depth, 1]
            if not index or index == UNKNOWN or marks[index]:
                continue
            marks[index] = _NODE_MARK if level > LEAF_LEVEL else _LEAF_MARK
            if level > LEAF_LEVEL:
                for field in range(FUTURE + keeps_futures):
                    stack[depth, 0], stack[depth, 1] = get_record(header, index)[field], level - 1
                    depth += 1


@kernel
def _compact_records(address: int, marks: Any, new_indices: Any, keeps_results: bool) -> None:
    header = as_int64_pointer(address)
    leaf_record_count = header[PLANE_COUNT] * RECORDS_PER_PLANE
    header[RECORD_COUNT], header[ENTRY_COUNT] = leaf_record_count, 0
    for index in range(len(marks)):
        if marks[index]:
            new_indices[index] = header[RECORD_COUNT]
            header[RECORD_COUNT] += 1 if marks[index] == _NODE_MARK else leaf_record_count
            header[ENTRY_COUNT] += 1
    for index in range(len(marks)):
        new_index = int64(new_indices[index])
        source, target = get_record(header, index), get_record(header, new_index)
        if marks[index] == _LEAF_MARK:
            for word in range(leaf_record_count * RECORD_WORDS):
                target[word] = source[word]
            insert_entry(header, hash_leaf(header, target), new_index)
        elif marks[index]:
            future, result = int64(source[FUTURE]), int64(source[RESULT])
            for field in range(4):
                target[field] = new_indices[source[field]]
            has_future = keeps_results and future != UNKNOWN and (not future or marks[future] > 0)
            has_result = keeps_results and (not result or marks[result] > 0)
            target[FUTURE] = int64(new_indices[future]) if has_future else UNKNOWN
            target[RESULT_TAG] = int64(source[RESULT_TAG]) if has_result else 0
            target[RESULT], target[SUMMARY] = new_indices[result], 0
            nw, ne, sw, se = get_children(header, new_index)
            insert_entry(header, hash_node(nw, ne, sw, se), new_index)
