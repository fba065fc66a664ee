"""The row function of `range_pass` for a small range, in which the counts are bit-sliced.

- - - - -      A cell's count is that of the cell above, plus the cells marked +, minus those
x x x x x      marked -. That is about 14 operations for each unit of range, but each of them
x x x x x      is on a whole vector of words.
+ + + + +
"""

from typing import Any

from llvmlite import ir

from gpulife.engines.cpu.ir_builder import INT64, Value, VectorFunction
from gpulife.engines.cpu.target import Target
from gpulife.geometry import WORD_BITS
from gpulife.rules.bit_slices import emit_sum, emit_transition, list_terms
from gpulife.rules.range_family import RangeFamily


def generate_sliced_module(family: RangeFamily, target: Target) -> Any:
    """Return a module with `step_row`, whose `ring` is the address of a region's first word."""
    module = ir.Module()
    function = VectorFunction(module, "step_row", 7, target)
    builder, radius, bit_count = function.builder, family.radius, family.max_count.bit_length()
    word_count, step, ring_row_count, row_bytes, *addresses = function.arguments
    ring, counts, output = map(function.cast_to_pointer, addresses)

    def locate_row(dy: int) -> Value:
        index = builder.add(step, INT64(dy - radius))
        row = builder.and_(index, builder.sub(ring_row_count, INT64(1)))
        row = builder.select(builder.icmp_signed("<", index, INT64(0)), ring_row_count, row)
        return function.add_offset(ring, builder.mul(row, row_bytes))

    half_heights = list(enumerate(family.shape.list_half_widths(radius), -radius))
    edge_cells = sorted(
        (dy, dx, weight)
        for dx, height in half_heights
        for dy, weight in ((height, 1), (-height - 1, -1))
    )
    rows = {dy: locate_row(dy) for dy in sorted({0, *(dy for dy, _, _ in edge_cells)})}
    vector_count = builder.udiv(
        builder.add(word_count, INT64(target.lane_count - 1)), INT64(target.lane_count)
    )
    with function.emit_loop(vector_count, [INT64(0), counts]) as variables:
        offset, planes = variables

        def load_cells(dy: int, dx: int) -> Value:
            word, shift = divmod(-dx, WORD_BITS)
            pointer = function.add_offset(rows[dy], offset)
            high = function.load(pointer, -8 * word)
            return function.emit_funnel_shift(high, function.load(pointer, -8 * word - 8), shift)

        plane_offsets = range(0, bit_count * target.vector_bytes, target.vector_bytes)
        terms = [(load_cells(dy, dx), weight) for dy, dx, weight in edge_cells]
        terms += list_terms([function.load(planes, plane) for plane in plane_offsets])
        count = emit_sum(function.emit_gate, terms, bit_count)
        is_live = emit_transition(function.emit_gate, family, count, function.load(rows[0], offset))
        for vector, plane in zip(count, plane_offsets, strict=True):
            function.store(vector, planes, plane)
        function.store(is_live, output, offset)
        variables[0] = builder.add(offset, INT64(target.vector_bytes))
        variables[1] = function.add_offset(planes, plane_offsets.stop)
    function.emit_return()
    return module
