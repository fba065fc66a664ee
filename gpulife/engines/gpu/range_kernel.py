"""The step kernel of Larger than Life: one generation, of the whole grid or of selected tiles.

. . . .   top - 2r     A lane streams down one word column, of a row block or of a tile. It
. . . .                holds the bit-sliced counts of its 64 cells, and adds the difference
x x x x   top          from `range_edges` in each row. The counts start from zero, 2r rows
x x x x                above the first row that it writes.
"""

from collections.abc import Sequence

from gpulife.engines.gpu.columns import HALF_BITS, StepArguments
from gpulife.engines.gpu.ir import WARP_SIZE, DType, Kernel, KernelBuilder, Value
from gpulife.engines.gpu.launch_config import KernelConfigs
from gpulife.engines.gpu.live_reader import LiveReader
from gpulife.engines.gpu.numbers import assign_number, create_gate_emitter, declare_number, emit_sum
from gpulife.engines.gpu.range_edges import create_edge_emitter
from gpulife.engines.gpu.run_table import emit_run_search, emit_table_totals
from gpulife.engines.gpu.step_kernel import HALF_TILE_HEIGHT, KernelConfig
from gpulife.geometry import TILE_SIZE, WORD_BITS
from gpulife.raster import count_planes
from gpulife.rules.bit_slices import emit_transition, list_terms
from gpulife.rules.range_family import RangeFamily
from gpulife.rules.synthesis import synthesize_ageing_stages

RANGE_CONFIGS = KernelConfigs(
    dense=(KernelConfig(1, rows_per_iteration=1, words_per_lane=1),),
    tiled=(KernelConfig(1, is_tiled=True, rows_per_iteration=1, words_per_lane=1),),
)


def generate_range_kernel(family: RangeFamily, wraps: bool, is_tiled: bool) -> Kernel:
    builder = KernelBuilder("step_range_tiles" if is_tiled else "step_range")
    arguments: StepArguments[Value] = builder.declare_arguments(StepArguments)
    thread_index = builder.emit_global_thread_index()
    if not is_tiled:
        row_block, column = divmod(thread_index, arguments.word_count)
        top = row_block * arguments.row_block_height
        with builder.emit_block("if", top < arguments.height):
            row_count = (arguments.height - top).minimum(arguments.row_block_height)
            _emit_row_loop(arguments, family, wraps, column, top, row_count, None)
        return builder.build_kernel()

    run_count, tile_count = emit_table_totals(arguments.run_table)
    with builder.emit_loop(
        tile_count, arguments.warp_count * WARP_SIZE, start=thread_index
    ) as tile:
        run, offset = emit_run_search(arguments.run_table, run_count, tile, 0)
        with builder.emit_block("if", offset < run.tile_count):
            top, changes = run.tile_row * TILE_SIZE, builder.declare_variable(0, DType.UINT32)
            row_count = (arguments.height - top).minimum(TILE_SIZE)
            _emit_row_loop(
                arguments, family, wraps, run.first_column + offset, top, row_count, changes
            )
            builder.emit_intrinsic("store_u16", arguments.changed_quadrants + tile * 2, changes)
    return builder.build_kernel()


def _emit_row_loop(
    arguments: StepArguments[Value],
    family: RangeFamily,
    wraps: bool,
    column: Value,
    top: Value,
    row_count: Value,
    changes: Value | None,
) -> None:
    """Emit the row loop. `changes` accumulates a tile's entry of `changed_quadrants`."""
    builder, radius, plane_count = top.builder, family.radius, count_planes(family.state_count)
    emit = builder.emit_call
    x, top, row_count, pitch = (
        emit("extract_low", value)
        for value in (column * WORD_BITS, top, row_count, arguments.word_count * 8)
    )
    reader = LiveReader(arguments, plane_count, wraps, top - radius)
    emit_edges = create_edge_emitter(reader, family, x)
    counts = [declare_number(builder, family.max_count.bit_length()) for _ in range(2)]
    starts = x, x + HALF_BITS
    masks = [reader.emit_low_mask(reader.width - reader.clamp_x(start)) for start in starts]
    sources = [reader.locate_half(start) for start in starts]
    targets = [
        arguments.back_buffer + (arguments.plane_bytes * plane + column * 8)
        for plane in range(plane_count)
    ]
    with builder.emit_loop(row_count + 2 * radius, dtype=DType.UINT32) as step:
        row = step - 2 * radius
        y = top + row
        for count, terms in zip(counts, emit_edges(y, step), strict=True):
            assign_number(count, emit_sum(terms + list_terms(count), len(count)))
        with builder.emit_block("if", row < row_count):
            halves = [
                [
                    bits & mask
                    for bits in _emit_next_planes(family, count, reader.load_planes(source, y))
                ]
                for count, source, mask in zip(counts, sources, masks, strict=True)
            ]
            for target, low, high in zip(targets, *halves, strict=True):
                address, word = emit("index_row", target, y, pitch), emit("pack_halves", low, high)
                if changes is not None:
                    difference = emit("load_mutable_u64", address) ^ word
                    west, east = (
                        emit(f"extract_{half}", difference).minimum(1) for half in ("low", "high")
                    )
                    sides = west + east * 2
                    changes.assign(changes | sides.select(row < HALF_TILE_HEIGHT, sides << 8))
                builder.emit_intrinsic("store_u64", address, word)


def _emit_next_planes(
    family: RangeFamily, count: list[Value], planes: list[Value]
) -> Sequence[Value]:
    # Plane 0 serves as the live bit: a dying cell's next state does not depend on its count.
    emit_gate = create_gate_emitter(planes[0].builder)
    is_live = emit_transition(emit_gate, family, count, planes[0])
    if family.state_count == 2:
        return [is_live]
    _, ageing = synthesize_ageing_stages(family.state_count, 3)
    signals = [*planes, is_live]
    for table, inputs in ageing.gates:
        signals.append(emit_gate(table, [signals[signal] for signal in inputs]))
    return [signals[signal] for signal in ageing.outputs]
