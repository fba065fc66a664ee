"""Generates the vector code that steps four leaves, and yields their central 32×32 cells.

The 64 rows are one word each. With n vectors, lane i of vector j holds row n·i + j, so the rows
above and below are in the adjacent vectors, and only the first and last vector need a shuffle.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from llvmlite import ir

from gpulife.engines.cpu.ir_builder import Value, VectorFunction
from gpulife.engines.cpu.target import CompiledModule, Target, get_host_target
from gpulife.quadtree.records import LEAF_SIZE
from gpulife.rules import Rule
from gpulife.rules.background import is_background_live
from gpulife.rules.circuit import Circuit, CircuitEmitter
from gpulife.rules.compiler import compile_rule

_ROW_COUNT, _MARGIN, _PLANE_BYTES = 2 * LEAF_SIZE, LEAF_SIZE // 2, 4 * LEAF_SIZE
_INT32 = ir.IntType(32)
_LEAF_TYPE = ir.VectorType(_INT32, LEAF_SIZE)


@lru_cache(maxsize=64)
def compile_leaf_step(rule: Rule, is_relative: bool) -> tuple[CompiledModule, int]:
    """Return a module, and the address of its function. See `generate_leaf_module`."""
    target = get_host_target()
    backgrounds = tuple(
        is_relative and is_background_live(rule, generation) for generation in (0, 1)
    )
    module = generate_leaf_module(
        compile_rule(rule, target.fan_in, should_optimize=False), target, backgrounds
    )
    compiled_module = CompiledModule(module, target)
    return compiled_module, compiled_module.get_address("step_leaves")


def generate_leaf_module(circuit: Circuit, target: Target, backgrounds: Sequence[bool]) -> Any:
    """Return a module that defines step_leaves(nw, ne, sw, se, output, generations, parity).

    `generations` is from 1 to 16, and `parity` is that of the initial generation. The leaves hold
    the difference from the state `backgrounds[p]` in a generation of parity p.
    """
    module = ir.Module()
    code = VectorFunction(module, "step_leaves", 7, target)
    builder, lane_count = code.builder, target.lane_count
    *addresses, generations, parity = code.arguments
    *leaves, output = map(code.cast_to_pointer, addresses)
    vector_count, plane_count = _ROW_COUNT // lane_count, len(circuit.cell.outputs)

    def locate_plane(pointer: Value, plane: int) -> Value:
        pointer = code.add_offset(pointer, plane * _PLANE_BYTES)
        return builder.bitcast(pointer, _LEAF_TYPE.as_pointer())

    def toggle_background(vectors: list[Value], generation: Value) -> list[Value]:
        if not any(backgrounds):
            return vectors
        even_mask, odd_mask = (code.create_constant(-int(state)) for state in backgrounds)
        mask = builder.select(builder.trunc(generation, ir.IntType(1)), odd_mask, even_mask)
        return [builder.xor(vector, mask) for vector in vectors]

    vectors = []
    for plane in range(plane_count):
        nw, ne, sw, se = (builder.load(locate_plane(leaf, plane), align=4) for leaf in leaves)
        west, east = (code.shuffle(*pair, range(_ROW_COUNT)) for pair in ((nw, sw), (ne, se)))
        for index in range(vector_count):
            rows = range(index, _ROW_COUNT, vector_count)
            halves = code.shuffle(west, east, [row + side for row in rows for side in (0, 64)])
            vectors.append(builder.bitcast(halves, code.vector_type))
    with code.emit_loop(generations, toggle_background(vectors, parity)) as vectors:
        vectors[:] = _emit_generation(code, circuit, vectors, vector_count)
    vectors = toggle_background(vectors, builder.add(parity, generations))
    for plane in range(plane_count):
        parts = [
            builder.trunc(
                builder.lshr(vector, code.create_constant(_MARGIN)),
                ir.VectorType(_INT32, lane_count),
            )
            for vector in vectors[plane * vector_count :][:vector_count]
        ]
        while len(parts) > 2:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [code.shuffle(*pair, range(2 * pair[0].type.count)) for pair in pairs]
        rows = range(_MARGIN, _MARGIN + LEAF_SIZE)
        positions = [row % vector_count * lane_count + row // vector_count for row in rows]
        builder.store(
            code.shuffle(parts[0], parts[1], positions), locate_plane(output, plane), align=4
        )
    code.emit_return()
    return module


def _emit_generation(
    code: VectorFunction, circuit: Circuit, vectors: list[Value], vector_count: int
) -> list[Value]:
    """Return the next generation of `vectors`, which lists all vectors of each plane in turn."""
    emitter: CircuitEmitter[Value] = CircuitEmitter(circuit, code.emit_gate)
    builder, lane_count, one = code.builder, code.target.lane_count, code.create_constant(1)
    states = [vectors[index::vector_count] for index in range(vector_count)]

    def emit_row(centre: list[Value]) -> list[Value]:
        west, east = (
            [shift(bits, one) for bits in centre] for shift in (builder.shl, builder.lshr)
        )
        return emitter.emit_row(west, centre, east)

    def rotate_lanes(signals: list[Value], offset: int) -> list[Value]:
        # The row that wraps around is invalid, but stays outside the central 32 rows.
        indices = [(lane + offset) % lane_count for lane in range(lane_count)]
        return [code.shuffle(signal, signal, indices) for signal in signals]

    first, last = (emit_row(emitter.emit_live(states[index])) for index in (0, -1))
    above, middle, results = rotate_lanes(last, -1), first, []
    for index, state in enumerate(states):
        is_last = index == vector_count - 1
        below = (
            rotate_lanes(first, 1) if is_last else emit_row(emitter.emit_live(states[index + 1]))
        )
        results.append(emitter.emit_cell(above, middle, below, state, index))
        above, middle = middle, below
    return [vector for plane in zip(*results, strict=True) for vector in plane]
