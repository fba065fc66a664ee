"""The step kernel, in a dense variant for the whole grid and a tiled variant for selected tiles.

The work is a list of segments: full-width row blocks, or runs of tiles. A segment has one slot per
word column and one halo slot at each end. The slots of all segments are concatenated, and each warp
processes 32 of them, overlapping the next warp by two:

    slots    h 0 1 2 3 ... 40 h h 0 1 2 3 ... 40 h h 0 1 ...
    warp 0   . x x x x x x .
    warp 1               . x x x x . . x x x x .              x writes, . only reads

Each lane streams down its column, from `depth` rows above its segment to `depth` rows below.
Invalid cells spread inward from every side by one cell per generation, so they stay within the
halo. A lane reads its 64 cells from the periodic extension of the row, so no width is a special
case. A bounded plane is the torus with the cells outside the grid cleared in every generation.

Without warp shuffles, a slot is `words_per_lane` columns. Each lane then computes its own halo, so
there are no halo slots and the warps do not overlap.
"""

from dataclasses import dataclass
from functools import cache

from gpulife.engines.gpu.columns import (
    ColumnAccessor,
    LanePosition,
    StepArguments,
    WideAccessor,
    WordAccessor,
)
from gpulife.engines.gpu.ir import WARP_SIZE, DType, Kernel, KernelBuilder, Value
from gpulife.engines.gpu.pipeline import BoundaryMask, Pipeline
from gpulife.engines.gpu.run_table import emit_run_search, emit_table_totals
from gpulife.geometry import TILE_SIZE
from gpulife.rules.circuit import Circuit

HALF_TILE_HEIGHT = TILE_SIZE // 2
"""In the tiled kernel, a lane processes the top or the bottom two quadrants of a tile."""


@dataclass(frozen=True)
class KernelConfig:
    """The code generation and launch parameters of a step kernel."""

    generations: int
    is_tiled: bool = False
    rows_per_iteration: int = 2
    """The unroll factor of the row loop. At 4, the loop needs no register-to-register moves."""
    multiplier_shift_count: int = 0
    """How many of the two horizontal shifts run on the integer multiplier."""
    prefetches: bool = False
    """Whether rows are loaded one iteration early, so that few warps hide the memory latency."""
    max_registers: int | None = None
    max_rows_per_lane: int | None = None
    """A limit on the rows read, for memory-bound kernels, which favour small work items."""
    words_per_lane: int | None = None
    """The words that a lane writes without warp shuffles, or None for one word with them."""
    fan_in: int = 3
    """That of the rule's circuit."""

    @property
    def halo_slot_count(self) -> int:
        return 0 if self.words_per_lane else 2

    @property
    def writing_lane_count(self) -> int:
        return WARP_SIZE - self.halo_slot_count

    @property
    def half_count(self) -> int:
        """The 32-bit values that a lane holds for each row of a plane."""
        return 2 * self.words_per_lane + 1 if self.words_per_lane else 2

    @property
    def depth(self) -> int:
        """The pipeline's stage count. A tiled kernel has one extra stage, to detect changes."""
        return self.generations + self.is_tiled


def generate_step_kernel(circuit: Circuit, wraps: bool, config: KernelConfig) -> Kernel:
    builder = KernelBuilder("step_tiles" if config.is_tiled else "step")
    arguments: StepArguments[Value] = builder.declare_arguments(StepArguments)
    halo_count, lane_count = config.halo_slot_count, config.writing_lane_count
    west_halo = halo_count // 2
    thread_index = builder.emit_global_thread_index()
    lane, warp = thread_index & (WARP_SIZE - 1), thread_index >> 5
    is_inner_lane = arguments.opaque_one.select(lane - west_halo < lane_count)
    if not config.is_tiled:
        slot = warp * lane_count + lane
        column_count = arguments.word_count
        if config.words_per_lane:
            column_count, _ = divmod(
                column_count + (config.words_per_lane - 1), config.words_per_lane
            )
        row_block, column = divmod(slot, column_count + halo_count)
        position = LanePosition(
            top=row_block * arguments.row_block_height,
            column=column,
            is_writer=is_inner_lane.select(column - west_halo < column_count),
        )
        _emit_row_loop(builder, arguments, position, circuit, wraps, config)
        return builder.build_kernel(config.max_registers)

    # The host may not know the length of the run table, so the launched warps loop over it.
    run_count, tile_count = emit_table_totals(arguments.run_table)
    slot_count = tile_count + run_count * halo_count
    tile_half, slot_stride = warp & 1, (arguments.warp_count >> 1) * lane_count
    start_slot = (warp >> 1) * lane_count
    with builder.emit_loop(slot_count, slot_stride, start=start_slot) as first_slot:
        run, offset = emit_run_search(arguments.run_table, run_count, first_slot + lane, halo_count)
        position = LanePosition(
            top=run.tile_row * TILE_SIZE + tile_half * HALF_TILE_HEIGHT,
            column=run.first_column + offset.minimum(run.tile_count + west_halo),
            is_writer=is_inner_lane.select(offset - west_halo < run.tile_count),
        )
        changes = _emit_row_loop(builder, arguments, position, circuit, wraps, config)
        west, east = (change.minimum(1) for change in changes)
        with builder.emit_block("if", position.is_writer > 0):
            entry = arguments.changed_quadrants + (run.first_tile_index + offset - west_halo) * 2
            builder.emit_intrinsic("store_u8", entry + tile_half, west + east * 2)
    return builder.build_kernel(config.max_registers)


def _emit_row_loop(
    builder: KernelBuilder,
    arguments: StepArguments[Value],
    position: LanePosition,
    circuit: Circuit,
    wraps: bool,
    config: KernelConfig,
) -> list[Value]:
    """Emit the row loop. If `config.is_tiled`, return the changed bits of each half word."""
    plane_count, depth = len(circuit.cell.outputs), config.depth
    unroll_factor = config.rows_per_iteration
    column: ColumnAccessor
    if config.words_per_lane:
        column = WideAccessor(
            builder, arguments, position, plane_count, depth, config.words_per_lane
        )
    else:
        column = WordAccessor(builder, arguments, position, plane_count, depth)
    pipeline = Pipeline(
        builder,
        circuit,
        depth,
        config.half_count,
        config.multiplier_shift_count,
        arguments.opaque_one,
    )
    changes = [
        builder.declare_variable(0, DType.UINT32)
        for _ in range(config.half_count * config.is_tiled)
    ]

    prefetched_rows = [column.load_next_row() for _ in range(unroll_factor * config.prefetches)]

    input_row_count = builder.emit_call("extract_low", arguments.row_block_height + 2 * depth)
    with builder.emit_loop(input_row_count, unroll_factor, DType.UINT32) as input_row:

        @cache
        def emit_row_index(offset: int) -> Value:
            """Return the segment-relative index of the row `offset` below `input_row`."""
            return input_row + (offset - depth) % 2**32

        masks: dict[int, BoundaryMask] = {
            offset: (lambda live, half: live) if wraps else column.emit_mask(emit_row_index(offset))
            for offset in range(1 - depth, unroll_factor)
        }
        raw_rows = prefetched_rows or [column.load_next_row() for _ in range(unroll_factor)]
        input_rows = [column.align_words(words) for words in raw_rows]
        for words in prefetched_rows:
            for variable, word in zip(words, column.load_next_row(), strict=True):
                variable.assign(word)
        output_rows = []
        for start in range(0, unroll_factor, 2):
            row_pairs = [input_rows[start : start + 2]]  # Indexed by generation.
            for stage in range(depth):
                mask_pair = [masks[start - stage], masks[start - stage + 1]]
                row_pairs.append(pipeline.emit_stage(stage, row_pairs[-1], mask_pair))
            output_rows += row_pairs[config.generations]
            if config.is_tiled:
                comparisons = zip(pipeline.delay_rows(row_pairs[-3]), row_pairs[-1], strict=True)
                for offset, (old, new) in enumerate(comparisons):
                    column.compare_rows(emit_row_index(start + offset - depth), old, new, changes)
        for offset, row in enumerate(output_rows):
            column.store_row(emit_row_index(offset - config.generations), row)
        pipeline.commit_state()
    return column.crop_halves(changes) if changes else []
