"""Selects the step kernels for a rule and a device, and partitions a grid among warps."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.geometry import Grid, ceil_div, round_up
from gpulife.rules.circuit import Circuit, count_gates_per_cell

ALU_LANE_COUNT = 64
"""Bitwise instructions per cycle of one multiprocessor, on every architecture since sm_70."""

_AMPERE = 80

_PIPELINE_DEPTHS = (1, 2, 4, 8, 12, 16)

_MAX_PIPELINE_REGISTERS = 168
"""Of the 255 per thread; the remainder holds addresses and intermediate gate outputs."""

MAX_GATES_PER_KERNEL = 2400
"""Bounds the compile time and the pressure on the instruction cache."""

_THREE_WARP_REGISTER_LIMIT = 168
"""The most registers per thread that allow three warps per scheduler. ptxas defaults to more."""

_OVERHEAD_REGISTER_COUNT = 64

_MAX_SMALL_CIRCUIT_GATES = 32
"""Above this, shifts and register moves are too small a fraction to justify unrolling."""

_USABLE_BANDWIDTH_FRACTION = 0.8

_SINGLE_STEP_ROWS_PER_LANE = 64
_MAX_WAVE_COUNT = 16


class DeviceProperties(NamedTuple):
    architecture: int
    multiprocessor_count: int
    clock_hz: int
    bandwidth: int
    """Bytes per second."""

    @property
    def alu_rate(self) -> int:
        """Bitwise instructions per second, each on 32 cells."""
        return self.multiprocessor_count * ALU_LANE_COUNT * self.clock_hz


class KernelConfigs(NamedTuple):
    dense: tuple[KernelConfig, ...]
    """By descending generation count, ending with 1."""
    tiled: tuple[KernelConfig, ...]
    """By ascending generation count, starting with 1."""


class LaunchGeometry(NamedTuple):
    """The dimensions of a dense launch, which covers the whole grid."""

    row_block_height: int
    warp_count: int


def list_pipeline_depths(circuit: Circuit, device: DeviceProperties, wraps: bool) -> list[int]:
    """Return the depths, ascending, at which a dense kernel for `circuit` fits the registers."""
    plane_count, gate_count, registers_per_stage = measure_circuit(circuit)
    register_budget = _MAX_PIPELINE_REGISTERS - min(gate_count // 2, 48) - 8 * (plane_count - 1)
    max_depth = min(
        # Before Ampere the same kernel needs more registers, and boundary masks add to them.
        16 if device.architecture >= _AMPERE else 12 if wraps else 8,
        register_budget // registers_per_stage,
        MAX_GATES_PER_KERNEL // (4 * gate_count),
    )
    return [depth for depth in _PIPELINE_DEPTHS if depth <= max(1, max_depth)]


def measure_circuit(circuit: Circuit) -> tuple[int, int, int]:
    """Return the plane count, the gates per cell, and a stage's registers for one word."""
    plane_count, gate_count = len(circuit.cell.outputs), max(1, ceil(count_gates_per_cell(circuit)))
    return plane_count, gate_count, 2 * (2 * len(circuit.row.outputs) + plane_count)


def select_kernel_configs(
    circuit: Circuit, device: DeviceProperties, wraps: bool = True, depth: int | None = None
) -> KernelConfigs:
    """Return the kernels for `circuit`. The default `depth` is the first that is ALU-bound."""
    plane_count, gate_count, registers_per_stage = measure_circuit(circuit)
    is_ampere_or_later = device.architecture >= _AMPERE
    candidates = list_pipeline_depths(circuit, device, wraps)
    # Including halos, a pass transfers about 9 bytes per plane for every 32 cells.
    usable_bandwidth = max(1, _USABLE_BANDWIDTH_FRACTION * device.bandwidth)
    alu_bound_depth = device.alu_rate / (gate_count + 1) * 9 * plane_count / usable_bandwidth
    depth = depth or next((d for d in candidates if d >= max(alu_bound_depth, 8)), candidates[-1])

    is_small = gate_count <= _MAX_SMALL_CIRCUIT_GATES and plane_count <= 2

    def create_dense_config(generations: int) -> KernelConfig:
        max_rows = _SINGLE_STEP_ROWS_PER_LANE if generations == 1 else None
        if not is_small or 8 * gate_count * generations > MAX_GATES_PER_KERNEL:
            return KernelConfig(generations, prefetches=is_small, max_rows_per_lane=max_rows)
        estimate = registers_per_stage * generations + 16 * plane_count + _OVERHEAD_REGISTER_COUNT
        limits_registers = is_ampere_or_later and 128 < estimate <= _THREE_WARP_REGISTER_LIMIT
        return KernelConfig(
            generations,
            rows_per_iteration=4,
            multiplier_shift_count=2 if is_ampere_or_later and generations > 1 else 0,
            prefetches=True,
            max_registers=_THREE_WARP_REGISTER_LIMIT if limits_registers else None,
            max_rows_per_lane=max_rows,
        )

    # Every pass reads and writes the whole grid, so a long remainder gets a depth-4 kernel.
    dense_depths = sorted({depth, 4 if depth > 8 else 1, 1}, reverse=True)
    # A tiled kernel also holds two delayed rows of every plane in registers.
    tile_depths = sorted({1, max(1, min(depth, 8, 2 * (8 // plane_count)) - 1)})
    return KernelConfigs(
        dense=tuple(map(create_dense_config, dense_depths)),
        tiled=tuple(KernelConfig(d, is_tiled=True, prefetches=is_small) for d in tile_depths),
    )


@lru_cache(maxsize=64)
def compute_launch_geometry(
    grid: Grid, config: KernelConfig, resident_warp_count: int, radius: int = 1
) -> LaunchGeometry:
    """Return the geometry with the lowest estimated duration for `config` on `grid`.

    Every row block must warm up a pipeline, which favours few of them; but they should fill whole
    waves of `resident_warp_count` warps.
    """
    slots_per_row = ceil_div(grid.word_count, config.words_per_lane or 1) + config.halo_slot_count
    halo_rows = 2 * config.depth * radius

    def create_geometry(wave_count: int) -> LaunchGeometry:
        block_count = wave_count * resident_warp_count * config.writing_lane_count // slots_per_row
        height = ceil_div(grid.height, max(1, block_count))
        if config.max_rows_per_lane:
            height = min(height, config.max_rows_per_lane - halo_rows)
        height = round_up(height + halo_rows, config.rows_per_iteration) - halo_rows
        slot_count = ceil_div(grid.height, height) * slots_per_row
        return LaunchGeometry(height, count_warps(slot_count, config))

    def estimate_duration(geometry: LaunchGeometry) -> int:
        wave_count = ceil_div(geometry.warp_count, resident_warp_count)
        return wave_count * (geometry.row_block_height + halo_rows)

    return min(map(create_geometry, range(1, _MAX_WAVE_COUNT + 1)), key=estimate_duration)


def count_warps(slot_count: int, config: KernelConfig) -> int:
    """Return the number of overlapping warps that cover `slot_count` consecutive slots."""
    return ceil_div(slot_count - config.halo_slot_count, config.writing_lane_count)
