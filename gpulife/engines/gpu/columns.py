"""How a lane of the step kernel loads and stores its columns, at any width of the grid."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

from gpulife.engines.gpu.ir import DType, KernelBuilder, Pointer, Value
from gpulife.engines.gpu.pipeline import BoundaryMask, Row
from gpulife.geometry import WORD_BITS

HALF_BITS = WORD_BITS // 2
WIDE_HALO = HALF_BITS // 2
"""The cells of halo on each side of a `WideAccessor`, and so the limit on its depth."""


class StepArguments[T](NamedTuple):
    front_buffer: Pointer[T]
    back_buffer: Pointer[T]
    width: T
    height: T
    word_count: T
    plane_bytes: T
    repeat_mask: T
    """Has a bit set at every multiple of `width` below 64."""
    opaque_one: T
    row_block_height: T
    run_table: Pointer[T]
    warp_count: T
    """The warps of a tiled launch: a multiple of the warps in a block."""
    changed_quadrants: Pointer[T]
    """Two bytes per tile: the changed quadrants of its top half, then of its bottom half."""


class LanePosition(NamedTuple):
    top: Value
    column: Value
    """The slot within the row, counting the west halo slot if there is one."""
    is_writer: Value
    """1 or 0."""


class _StridedPointer(NamedTuple):
    """Addresses one word in each row of a plane."""

    base: Value
    pitch: Value

    def emit_address(self, row_index: Value) -> Value:
        return row_index.builder.emit_call("index_row", self.base, row_index, self.pitch)


class ColumnAccessor(ABC):
    """Emits a lane's loads and stores. `row_index` is relative to the top of its segment."""

    _sources: list[_StridedPointer]
    _half_masks: list[Value]
    """For each half that the lane holds, its cells that are within the grid."""
    _load_opcode: str

    def __init__(
        self,
        builder: KernelBuilder,
        arguments: StepArguments[Value],
        position: LanePosition,
        depth: int,
    ) -> None:
        self._builder = builder
        emit, height = builder.emit_call, arguments.height
        self._height = emit("extract_low", height)
        self._top = emit("extract_low", position.top)
        first_row = (position.top + height * depth - depth) % height
        self._next_row = builder.declare_variable(first_row, DType.UINT32)
        row_count = (height - position.top.minimum(height)).minimum(arguments.row_block_height)
        self._output_row_count = emit("extract_low", row_count * position.is_writer)

    def load_next_row(self) -> list[Value]:
        """Return the raw words of the next row, wrapping from the last row to the first."""
        row, emit = self._next_row, self._builder.emit_call
        words = [emit(self._load_opcode, source.emit_address(row)) for source in self._sources]
        row_below = row + 1
        row.assign(row_below.minimum(row_below - self._height))
        return words

    @abstractmethod
    def align_words(self, raw_words: list[Value]) -> Row:
        """Return the lane's cells from the `raw_words` of `load_next_row`."""

    @abstractmethod
    def store_row(self, row_index: Value, row: Row) -> None: ...

    @abstractmethod
    def crop_halves(self, halves: list[Value]) -> list[Value]:
        """Return the halves of the words that the lane writes, with only the grid's cells."""

    def compare_rows(self, row_index: Value, old: Row, new: Row, changes: list[Value]) -> None:
        """Accumulate `old` ^ `new` in `changes`, if this lane writes row `row_index`."""
        with self._builder.emit_block("if", row_index < self._output_row_count):
            for change, old_planes, new_planes in zip(changes, old, new, strict=True):
                for old_bits, new_bits in zip(old_planes, new_planes, strict=True):
                    change.assign(change | (old_bits ^ new_bits))

    def emit_mask(self, row_index: Value) -> BoundaryMask:
        emit = self._builder.emit_call
        all_ones = self._builder.declare_variable(2**32 - 1, DType.UINT32)
        row_mask = all_ones.select(self._top + row_index < self._height)
        return lambda live, half: emit("gate_80", live, row_mask, self._half_masks[half])


class WordAccessor(ColumnAccessor):
    """A lane that holds one word of each row."""

    _load_opcode = "load_u64"

    def __init__(
        self,
        builder: KernelBuilder,
        arguments: StepArguments[Value],
        position: LanePosition,
        plane_count: int,
        depth: int,
    ) -> None:
        super().__init__(builder, arguments, position, depth)
        emit, width = builder.emit_call, arguments.width

        # The lane's 64 cells are the tail of one word, then the head of a second. If `width` < 64,
        # the second word is the whole row, repeated to fill the remaining bits.
        left = position.column * WORD_BITS - WORD_BITS
        first_x = (left + width * WORD_BITS) % width
        shift = first_x & (WORD_BITS - 1)
        tail_bit_count = ((shift ^ (WORD_BITS - 1)) + 1).minimum(width - first_x)
        second_x = (first_x + tail_bit_count) % width
        self._shift = emit("extract_low", shift)
        self._head_factor = arguments.repeat_mask << (tail_bit_count - 1) << 1

        cell_count = (width - left).minimum(WORD_BITS).select(left < width, 1)
        self._mask = ((arguments.opaque_one << (cell_count - 1) << 1) - 1).select(left < width)
        self._half_masks = [emit("extract_low", self._mask), emit("extract_high", self._mask)]

        def emit_pointers(
            address: Value, pitch: Value, plane_bytes: Value = arguments.plane_bytes
        ) -> list[_StridedPointer]:
            pitch = emit("extract_low", pitch)
            offsets = [plane_bytes * plane for plane in range(plane_count)]
            return [_StridedPointer(address + offset, pitch) for offset in offsets]

        # An unused pointer gets pitch 0: it stays on one word, which causes no memory traffic.
        pitch, source = arguments.word_count * 8, arguments.front_buffer
        output_index = position.top * arguments.word_count + position.column - 1
        target = arguments.back_buffer + output_index * 8
        self._sources = emit_pointers(source + (first_x >> 6) * 8, pitch)
        self._sources += emit_pointers(
            source + (second_x >> 6) * 8, pitch.select(tail_bit_count < WORD_BITS)
        )
        # With a uniform plane offset, ptxas would repeat its addition for every store.
        is_writer = position.is_writer
        self._targets = emit_pointers(target, pitch * is_writer, arguments.plane_bytes * is_writer)

    def align_words(self, raw_words: list[Value]) -> Row:
        emit = self._builder.emit_call
        pairs = zip(raw_words, raw_words[len(raw_words) // 2 :], strict=False)
        words = [(first >> self._shift) + second * self._head_factor for first, second in pairs]
        return [
            [emit(opcode, word) for word in words] for opcode in ("extract_low", "extract_high")
        ]

    def store_row(self, row_index: Value, row: Row) -> None:
        with self._builder.emit_block("if", row_index < self._output_row_count):
            for target, low, high in zip(self._targets, *row, strict=True):
                word = self._builder.emit_call("pack_halves", low, high) & self._mask
                self._builder.emit_intrinsic("store_u64", target.emit_address(row_index), word)

    def crop_halves(self, halves: list[Value]) -> list[Value]:
        return [half & mask for half, mask in zip(halves, self._half_masks, strict=True)]


class WideAccessor(ColumnAccessor):
    """A lane that writes several words and holds its own halo, in 32-bit arithmetic.

    loaded    |  0  |  1  |  2  |  3  |  4  |  5  |      each character is 5 or 6 cells
    held         |  0  |  1  |  2  |  3  |  4  |
    written         |  word 0   |  word 1   |
    """

    _load_opcode = "load_u32"

    def __init__(
        self,
        builder: KernelBuilder,
        arguments: StepArguments[Value],
        position: LanePosition,
        plane_count: int,
        depth: int,
        word_count: int,
    ) -> None:
        super().__init__(builder, arguments, position, depth)
        width, pitch, repeat_mask, one, first_word = (
            builder.emit_call("extract_low", value)
            for value in (
                *(arguments.width, arguments.word_count * 8, arguments.repeat_mask),
                *(arguments.opaque_one, position.column * word_count),
            )
        )
        self._plane_count, self._is_unaligned = plane_count, width & (HALF_BITS - 1) > 0
        plane_offsets = [arguments.plane_bytes * plane for plane in range(plane_count)]
        self._head_sources: list[_StridedPointer] = []
        self._sources, self._alignments, masks = [], [], []
        # As in `WordAccessor`, each half is the tail of one stored half and the head of another.
        for index in range(2 * word_count + 2):
            left = first_word * WORD_BITS + (index - 1) * HALF_BITS % 2**32
            first_x = (left + width * HALF_BITS) % width
            shift = first_x & (HALF_BITS - 1)
            tail_bit_count = (-shift + HALF_BITS).minimum(width - first_x)
            second_x = (first_x + tail_bit_count) % width
            self._alignments += [(shift, repeat_mask << (tail_bit_count - 1) << 1)] * plane_count
            for sources, x in (self._sources, first_x), (self._head_sources, second_x):
                address = arguments.front_buffer + (x >> 5) * 4
                sources += [_StridedPointer(address + offset, pitch) for offset in plane_offsets]
            cell_count = (width - left).minimum(HALF_BITS).select(left < width, 1)
            masks.append(((one << (cell_count - 1) << 1) - 1).select(left < width))
        self._output_masks, self._half_masks = masks[1:-1], _shift_halves(masks)
        target = arguments.back_buffer + (position.top * arguments.word_count + first_word) * 8
        self._targets = [_StridedPointer(target + offset, pitch) for offset in plane_offsets]

    def load_next_row(self) -> list[Value]:
        builder = self._builder
        row = builder.declare_variable(self._next_row, DType.UINT32)
        halves = [builder.declare_variable(half, DType.UINT32) for half in super().load_next_row()]
        with builder.emit_block("if", self._is_unaligned):
            parts = zip(halves, self._head_sources, self._alignments, strict=True)
            for half, source, (shift, head_factor) in parts:
                head = builder.emit_call("load_u32", source.emit_address(row))
                half.assign((half >> shift) + head * head_factor)
        return halves

    def align_words(self, raw_words: list[Value]) -> Row:
        count = self._plane_count
        planes = [_shift_halves(raw_words[plane::count]) for plane in range(count)]
        return [list(half) for half in zip(*planes, strict=True)]

    def store_row(self, row_index: Value, row: Row) -> None:
        builder = self._builder
        with builder.emit_block("if", row_index < self._output_row_count):
            for target, plane in zip(self._targets, zip(*row, strict=True), strict=True):
                halves, address = self.crop_halves(list(plane)), target.emit_address(row_index)
                for index in range(0, len(halves), 2):
                    # The lane's last words may be beyond the end of the row.
                    with builder.emit_block("if", self._output_masks[index] > 0):
                        word = builder.emit_call("pack_halves", *halves[index : index + 2])
                        builder.emit_intrinsic("store_u64", address + 4 * index, word)

    def crop_halves(self, halves: list[Value]) -> list[Value]:
        pairs = zip(_shift_halves(halves), self._output_masks, strict=True)
        return [half & mask for half, mask in pairs]


def _shift_halves(halves: list[Value]) -> list[Value]:
    """Return the cells of `halves`, without `WIDE_HALO` at each end."""
    return [low >> WIDE_HALO | high << WIDE_HALO for low, high in pairwise(halves)]
