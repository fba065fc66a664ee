"""The memory layout of nodes and leaves, and the kernel helpers that intern them.

A pool is an array of records of eight uint32. A node of level k is a square of 2**k cells a side,
and takes one record. A leaf is level 5, and takes four records a plane: one uint32 for each row.
Index 0 is the empty square of every level, and equal squares have equal indices.

The hash table has open addressing. A slot holds a 32-bit hash above an index, so that a probe
reads a record only if it almost certainly matches, and the table grows without reading any.
"""

from typing import Any

import numpy as np
from numba import int64, types, uint32, uint64
from numba.extending import intrinsic

from gpulife.engines.jit import inlined_helper, kernel_helper, prefetch

LEAF_LEVEL, LEAF_SIZE = 5, 32
RECORD_WORDS = 8
RECORDS_PER_PLANE = LEAF_SIZE // RECORD_WORDS

# The fields of a node, after its children NW, NE, SW and SE.
FUTURE = 4
"""The central square, 2**(level - 2) generations later."""
RESULT, RESULT_TAG = 5, 6
"""The result of another operation, and the tag that identifies that operation."""
SUMMARY = 7
"""The row of the node in the summary table, or 0."""
UNKNOWN = 2**32 - 1

# The fields of the header, an int64 array that describes a store to kernels.
POOL, SLOTS, SLOT_BITS, PLANE_COUNT, RECORD_COUNT, ENTRY_COUNT, MAX_RECORDS, MAX_ENTRIES = range(8)

_LEAF_KEYS = np.random.default_rng(0).integers(2**32, size=8 * LEAF_SIZE, dtype=np.uint32)


def _define_pointer_cast(item_type: Any) -> Any:
    @intrinsic
    def cast_address(_typing_context: Any, _address: Any) -> Any:
        def generate_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

        return types.CPointer(item_type)(int64), generate_ir

    return cast_address


# Unlike an array, a pointer fits in a register, and its indexing has no test for a negative index.
as_uint32_pointer, as_uint64_pointer, as_int64_pointer = map(
    _define_pointer_cast, (uint32, uint64, int64)
)


@kernel_helper
def get_record(header: Any, index: int) -> Any:
    return as_uint32_pointer(header[POOL] + 4 * RECORD_WORDS * index)


@kernel_helper
def get_children(header: Any, index: int) -> tuple[int, int, int, int]:
    node = get_record(header, index)
    return int64(node[0]), int64(node[1]), int64(node[2]), int64(node[3])


@kernel_helper
def _finish_hash(value: Any) -> int:
    value = (value ^ value >> uint64(32)) * uint64(0x94D049BB133111EB)
    return int(int64(value >> uint64(32)))


@kernel_helper
def hash_node(nw: int, ne: int, sw: int, se: int) -> int:
    """Return an even 32-bit hash. A leaf's is odd, so that a probe never confuses the two."""
    top, bottom = uint64(nw | ne << 32), uint64(sw | se << 32)
    top *= uint64(0x9E3779B97F4A7C15)
    return _finish_hash((top ^ top >> uint64(32) ^ bottom) * uint64(0xBF58476D1CE4E5B9)) & ~1


@kernel_helper
def hash_leaf(header: Any, rows: Any) -> int:
    """Return the NH hash of `rows`, or 0 if they are empty."""
    total, bits = uint64(0), uint64(0)
    for plane in range(header[PLANE_COUNT]):
        for pair in range(LEAF_SIZE // 2):
            row = plane * LEAF_SIZE + 2 * pair
            first, second = rows[row], rows[row + 1]
            bits |= uint64(first | second)
            first, second = uint32(first + _LEAF_KEYS[row]), uint32(second + _LEAF_KEYS[row + 1])
            total += uint64(first) * uint64(second)
    return _finish_hash(total) | 1 if bits else 0


@kernel_helper
def find_home_slot(header: Any, key_hash: int) -> int:
    return int(key_hash >> 32 - header[SLOT_BITS])


@kernel_helper
def prefetch_slot(header: Any, key_hash: int) -> None:
    prefetch(header[SLOTS] + 8 * find_home_slot(header, key_hash))


@kernel_helper
def prefetch_record(header: Any, key_hash: int) -> None:
    """Prefetch the record that a lookup will probably match, without a branch."""
    slots, slot = as_int64_pointer(header[SLOTS]), find_home_slot(header, key_hash)
    first, second = (
        slots[slot] ^ key_hash << 32,
        slots[slot + 1 & (1 << header[SLOT_BITS]) - 1] ^ key_hash << 32,
    )
    index = min(uint64(first), uint64(second))
    prefetch(header[POOL] + 4 * RECORD_WORDS * (int64(index) if index <= uint64(UNKNOWN) else 0))


@kernel_helper
def insert_entry(header: Any, key_hash: int, index: int) -> None:
    """Add a record that is known to be absent from the table."""
    slots, slot = as_int64_pointer(header[SLOTS]), find_home_slot(header, key_hash)
    while slots[slot]:
        slot = slot + 1 & (1 << header[SLOT_BITS]) - 1
    slots[slot] = key_hash << 32 | index


@kernel_helper
def intern_node(header: Any, nw: int, ne: int, sw: int, se: int) -> int:
    """Return the index of the node with these children. The caller has reserved a record."""
    return intern_hashed_node(header, nw, ne, sw, se, hash_node(nw, ne, sw, se))


@inlined_helper
def intern_hashed_node(header: Any, nw: int, ne: int, sw: int, se: int, key_hash: int) -> int:
    if not nw | ne | sw | se:
        return 0
    slots, slot = as_int64_pointer(header[SLOTS]), find_home_slot(header, key_hash)
    while slots[slot]:
        index = slots[slot] ^ key_hash << 32
        if not index >> 32 and get_children(header, index) == (nw, ne, sw, se):
            return int(index)
        slot = slot + 1 & (1 << header[SLOT_BITS]) - 1
    index = header[RECORD_COUNT]
    slots[slot] = key_hash << 32 | index
    header[RECORD_COUNT] += 1
    header[ENTRY_COUNT] += 1
    node = get_record(header, index)
    node[0], node[1], node[2], node[3] = nw, ne, sw, se
    node[FUTURE], node[RESULT], node[RESULT_TAG], node[SUMMARY] = UNKNOWN, 0, 0, 0
    return int(index)


@kernel_helper
def intern_leaf(header: Any, address: int, key_hash: int) -> int:
    """Return the index of the leaf whose rows are at `address`. The caller has reserved it."""
    if not key_hash:
        return 0
    words, word_count = as_uint64_pointer(address), header[PLANE_COUNT] * LEAF_SIZE // 2
    slots, slot = as_int64_pointer(header[SLOTS]), find_home_slot(header, key_hash)
    while slots[slot]:
        index = slots[slot] ^ key_hash << 32
        if not index >> 32:
            stored_words = as_uint64_pointer(header[POOL] + 4 * RECORD_WORDS * index)
            difference = uint64(0)
            for start in range(0, word_count, LEAF_SIZE // 2):
                for word in range(LEAF_SIZE // 2):
                    difference |= stored_words[start + word] ^ words[start + word]
            if not difference:
                return int(index)
        slot = slot + 1 & (1 << header[SLOT_BITS]) - 1
    index = header[RECORD_COUNT]
    slots[slot] = key_hash << 32 | index
    header[RECORD_COUNT] += header[PLANE_COUNT] * RECORDS_PER_PLANE
    header[ENTRY_COUNT] += 1
    stored_words = as_uint64_pointer(header[POOL] + 4 * RECORD_WORDS * index)
    for start in range(0, word_count, LEAF_SIZE // 2):
        for word in range(LEAF_SIZE // 2):
            stored_words[start + word] = words[start + word]
    return int(index)
