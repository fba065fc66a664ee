from hypothesis import given
from hypothesis import strategies as st

from gpulife.engines.gpu.launch_config import compute_launch_geometry
from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.geometry import Grid, ceil_div, round_up

SINGLE_STEP_CONFIG = KernelConfig(1, rows_per_iteration=4, max_rows_per_lane=64)
DEEP_CONFIG = KernelConfig(8, rows_per_iteration=4)
resident_warp_counts = st.sampled_from([8 * 28, 8 * 128, 12 * 132])


@given(st.integers(1, 2**33), st.integers(1, 2**31), resident_warp_counts, st.booleans())
def test_row_blocks_cover_grid_in_whole_iterations(
    width, height, resident_warp_count, is_single_step
):
    grid = Grid(width, height)
    config = SINGLE_STEP_CONFIG if is_single_step else DEEP_CONFIG
    block_height, warp_count = compute_launch_geometry(grid, config, resident_warp_count)
    assert (block_height + 2 * config.depth) % config.rows_per_iteration == 0
    slot_count = ceil_div(height, block_height) * (grid.word_count + 2)
    assert warp_count * KernelConfig(1).writing_lane_count >= slot_count - 2


@given(st.integers(2**16, 2**19), resident_warp_counts)
def test_large_grid_utilization_exceeds_95_percent(side, resident_warp_count):
    grid = Grid(side, side)
    block_height, warp_count = compute_launch_geometry(grid, DEEP_CONFIG, resident_warp_count)
    capacity = round_up(warp_count, resident_warp_count) * (block_height + 2 * DEEP_CONFIG.depth)
    assert grid.word_count * side / (capacity * KernelConfig(1).writing_lane_count) > 0.95
