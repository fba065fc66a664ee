"""How much a cell's count exceeds that of the cell above it, for one word of cells.

    - - - - -      . . - . .
    x x x x x      . - x - .      The cells marked + enter the neighbourhood, and those marked -
    x x x x x      - x x x -      leave it. Lanes do not communicate: each loads every cell that it
    x x x x x      + x x x +      needs, mostly from the cache.
    x x x x x      . + x + .
    + + + + +      . . + . .

An `EdgeEmitter` is created before the row loop, and called once in its body.
"""

from collections.abc import Callable
from itertools import pairwise

from gpulife.engines.gpu.columns import HALF_BITS
from gpulife.engines.gpu.ir import DType, Value
from gpulife.engines.gpu.live_reader import LiveReader, RowSource
from gpulife.engines.gpu.numbers import Number, Term, assign_number, declare_number, emit_sum
from gpulife.rules.bit_slices import list_terms
from gpulife.rules.range_family import RangeFamily, Shape

MAX_UNROLLED_RADIUS = HALF_BITS // 2
"""Up to here, three halves hold the cells that a word needs from one row."""

type EdgeEmitter = Callable[[Value, Value], list[list[Term]]]
"""Takes y and the loop's index. Returns the terms of the difference, for each half of the word."""


def create_edge_emitter(reader: LiveReader, family: RangeFamily, x: Value) -> EdgeEmitter:
    """Return the emitter for the word whose first cell is in column `x`."""
    if family.radius <= MAX_UNROLLED_RADIUS:
        return _create_unrolled_emitter(reader, family, x)
    create_emitter = {
        Shape.MOORE: _create_square_emitter,
        Shape.VON_NEUMANN: _create_diamond_emitter,
        Shape.CIRCULAR: _create_circle_emitter,
    }[family.shape]
    return create_emitter(reader, family.radius, x)


def estimate_instruction_count(family: RangeFamily) -> float:
    """Return roughly the kernel's ALU instructions for 32 cells. It only guides scheduling."""
    radius = family.radius
    if radius <= MAX_UNROLLED_RADIUS:
        return 40 + radius * (13 if family.shape is Shape.MOORE else 22)
    return (
        300 + radius * {Shape.MOORE: 0.5, Shape.VON_NEUMANN: 4, Shape.CIRCULAR: 150}[family.shape]
    )


def _add_offset(position: Value, offset: int) -> Value:
    return position + offset % 2**32


def _shift_halves(halves: list[Value], shift: Value | int) -> list[Value]:
    """Return one half fewer than `halves`, starting `shift` < 32 cells farther east."""
    return [
        low.builder.emit_call("funnel_shift", low, high, shift) for low, high in pairwise(halves)
    ]


def _create_unrolled_emitter(reader: LiveReader, family: RangeFamily, x: Value) -> EdgeEmitter:
    """Each cell of the edges is one term."""
    radius, half_heights = family.radius, family.shape.list_half_widths(family.radius)
    columns = [reader.locate_columns(_add_offset(x, i * HALF_BITS - radius)) for i in range(3)]

    def emit_terms(y: Value, _step: Value) -> list[list[Term]]:
        terms: list[list[Term]] = [[], []]
        for half_height in sorted(set(half_heights)):
            for dy, weight in (half_height, 1), (-half_height - 1, -1):
                halves = reader.load_halves(columns, reader.locate_row(_add_offset(y, dy)))
                for shift in (i for i, height in enumerate(half_heights) if height == half_height):
                    word = _shift_halves(halves, shift) if shift < HALF_BITS else halves[1:]
                    for half_terms, bits in zip(terms, word, strict=True):
                        half_terms.append((bits, weight))
        return terms

    return emit_terms


def _create_square_emitter(reader: LiveReader, radius: int, x: Value) -> EdgeEmitter:
    """The first cell's difference is a population count. Prefix sums extend it along the word."""
    builder, bit_count = reader.builder, (2 * radius + 1).bit_length() + 1
    west, east = (
        [reader.locate_columns(_add_offset(x, dx + start)) for start in (0, HALF_BITS)]
        for dx in (-radius - 1, radius)
    )

    def emit_terms(y: Value, _step: Value) -> list[list[Term]]:
        rows = [reader.locate_row(_add_offset(y, dy)) for dy in (radius, -radius - 1)]
        base = _emit_population_difference(
            reader, rows, _add_offset(x, -radius - 1), 2 * radius + 1
        )
        corners = [reader.load_halves(columns, row) for row in rows for columns in (east, west)]
        terms = []
        for half in zip(*corners, strict=True):
            corner_terms = list(zip(half, (1, -1, -1, 1), strict=True))
            sums = emit_sum(corner_terms, 3)
            for distance in 1, 2, 4, 8, 16:
                shifted = [bits << distance for bits in sums]
                sums = emit_sum(list_terms(sums, True) + list_terms(shifted, True), len(sums) + 1)
            broadcast = [-(base >> index & 1) for index in range(bit_count)]
            terms.append(list_terms(sums, True) + list_terms(broadcast, True))
            for bits, weight in corner_terms:
                base += builder.emit_call("popcount", bits) * (weight % 2**32)
        return terms

    return emit_terms


def _emit_population_difference(
    reader: LiveReader, rows: list[RowSource], x: Value, length: int
) -> Value:
    """Return the live cells of the first of `rows` minus the second's, from `x` to `x + length`."""
    builder = reader.builder
    start = reader.wrap_x(x) if reader.wraps else reader.clamp_x(x)
    cell_count = length if reader.wraps else reader.clamp_x(x + length) - start
    position, remaining, total = (
        builder.declare_variable(value, DType.UINT32) for value in (start, cell_count, 0)
    )
    with builder.emit_block("while", remaining > 0):
        shift, address = position & HALF_BITS - 1, reader.locate_half(position)
        count = remaining.minimum(reader.width - position).minimum(-shift + HALF_BITS)
        mask = reader.emit_low_mask(count) << shift
        gain, loss = (
            builder.emit_call("popcount", reader.load_stored_half(address, row) & row.mask & mask)
            for row in rows
        )
        total.assign(total + gain - loss)
        remaining.assign(remaining - count)
        position.assign((position + count).select(position + count < reader.width))
    return total


def _create_diamond_emitter(reader: LiveReader, radius: int, x: Value) -> EdgeEmitter:
    """The sums of two parallel edges slide diagonally, at the cost of their four ends.

    They slide in from a third half beside the word, which is summed directly every 32 rows.
    """
    builder, bit_count = reader.builder, (radius + 1).bit_length() + 1

    def create_diagonal(slope: int, edges: list[tuple[int, int, int, int]]) -> EdgeEmitter:
        """An edge is the offsets of its top cell, its length and its weight."""
        sums = [declare_number(builder, bit_count) for _ in range(3)]
        starts = [_add_offset(x, (index - (slope > 0)) * HALF_BITS) for index in range(3)]
        spare_index = 0 if slope > 0 else 2

        def load_terms(xs: list[Value], y: Value, dx: int, dy: int, weight: int) -> list[Term]:
            columns = [reader.locate_columns(_add_offset(start, dx)) for start in xs]
            halves = reader.load_halves(columns, reader.locate_row(_add_offset(y, dy)))
            return [(bits, weight) for bits in halves]

        def emit_terms(y: Value, step: Value) -> list[list[Term]]:
            with builder.emit_block("if", step & HALF_BITS - 1 < 1):
                spare = sums[spare_index]
                assign_number(spare, [0] * bit_count)
                for dx, dy, length, weight in edges:
                    with builder.emit_loop(length, dtype=DType.UINT32) as index:
                        start = starts[spare_index] + index * (slope % 2**32)
                        terms = load_terms([start], y + index, dx, dy - 1, weight)
                        assign_number(spare, emit_sum(list_terms(spare) + terms, bit_count))
            ends = [
                load_terms(starts, y, dx + slope * index, dy + index, weight * sign)
                for dx, dy, length, weight in edges
                for index, sign in ((length - 1, 1), (-1, -1))
            ]
            # The value that pads the spare half does not reach the word within 32 rows.
            moved = [
                _shift_halves([a, a, b, c], HALF_BITS - 1)
                if slope > 0
                else _shift_halves([a, b, c, c], 1)
                for a, b, c in zip(*sums, strict=True)
            ]
            for half, number in enumerate(sums):
                terms = list_terms([bits[half] for bits in moved]) + [end[half] for end in ends]
                assign_number(number, emit_sum(terms, bit_count))
            return [list_terms(n, True) for half, n in enumerate(sums) if half != spare_index]

        return emit_terms

    emitters = (
        create_diagonal(1, [(-radius, 0, radius + 1, 1), (1, -radius, radius, -1)]),
        create_diagonal(-1, [(radius, 0, radius, 1), (0, -radius - 1, radius + 1, -1)]),
    )
    return lambda y, step: [
        a + b for a, b in zip(*(emit(y, step) for emit in emitters), strict=True)
    ]


def _create_circle_emitter(reader: LiveReader, radius: int, x: Value) -> EdgeEmitter:
    """A loop adds one column of the edges at a time."""
    builder, bit_count = reader.builder, (2 * radius + 1).bit_length() + 1

    def emit_terms(y: Value, _step: Value) -> list[list[Term]]:
        sums: list[Number] = [declare_number(builder, bit_count) for _ in range(2)]
        with builder.emit_loop(2 * radius + 1, dtype=DType.UINT32) as index:
            dx = index - radius
            # The integer square root, as in `Shape.list_half_widths`.
            limit, root = -(dx * dx) + (radius**2 + radius + 1), index & 0
            for bit in reversed(range(radius.bit_length())):
                candidate = root + (1 << bit)
                root = candidate.select(candidate * candidate < limit, root)
            columns = [reader.locate_columns(x + dx + start) for start in (0, HALF_BITS)]
            words = (
                reader.load_halves(columns, reader.locate_row(row))
                for row in (y + root, y - root - 1)
            )
            for number, gain, loss in zip(sums, *words, strict=True):
                terms = [*list_terms(number), (gain, 1), (loss, -1)]
                assign_number(number, emit_sum(terms, bit_count))
        return [list_terms(number, True) for number in sums]

    return emit_terms
