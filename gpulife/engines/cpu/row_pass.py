"""One generation per pass over whole rows: the fastest way for single steps and small grids.

above  --+
upper  --+-- sweep --> upper      Each call of the generated function advances two rows.
lower  --+         --> lower      A work item is a row block with an even row count.
below  --+
"""

from typing import Any

from numba import int64

from gpulife.engines.jit import (
    call_address,
    fetch_and_increment,
    kernel,
    kernel_helper,
)
from gpulife.engines.parallel import ParallelKernel, run_on_threads


@kernel_helper
def _step_rows(
    sweep_address: int,
    front_buffer: Any,
    back_buffer: Any,
    width: int,
    wraps: int,
    top: int,
    end: int,
) -> None:
    height = front_buffer.shape[1] - 1
    plane_bytes, row_bytes = front_buffer.strides[0], front_buffer.strides[1]
    source, destination = int64(front_buffer.ctypes.data), int64(back_buffer.ctypes.data)
    # Row `height` is always zero, and serves as both borders of a bounded grid.
    above_first, below_last = (height - 1, 0) if wraps else (height, height)
    for upper in range(top, end, 2):
        above = upper - 1 if upper else above_first
        lower = upper + 1 if upper + 1 < height else below_last
        below = upper + 2 if upper + 2 < height else below_last
        call_address(
            sweep_address,
            (
                source + above * row_bytes,
                source + upper * row_bytes,
                source + lower * row_bytes,
                source + below * row_bytes,
                destination + upper * row_bytes,
                destination + min(upper + 1, height - 1) * row_bytes,
                plane_bytes,
                width,
                wraps,
            ),
        )


@kernel
def step_serially(
    sweep_address: int,
    front_buffer: Any,
    back_buffer: Any,
    width: int,
    wraps: int,
    generations: int,
) -> None:
    """Advance on this thread. The result is in `back_buffer` if `generations` is odd."""
    for _ in range(generations):
        height = front_buffer.shape[1] - 1
        _step_rows(sweep_address, front_buffer, back_buffer, width, wraps, int64(0), height)
        front_buffer, back_buffer = back_buffer, front_buffer


@kernel
def _step_row_blocks(
    _worker_index: int,
    work_counter: int,
    sweep_address: int,
    front_buffer: Any,
    back_buffer: Any,
    width: int,
    wraps: int,
    block_height: int,
) -> None:
    height = front_buffer.shape[1] - 1
    while True:
        top = fetch_and_increment(work_counter) * block_height
        if top >= height:
            break
        end = min(top + block_height, height)
        _step_rows(sweep_address, front_buffer, back_buffer, width, wraps, top, end)


@kernel
def _launch_step_row_blocks(pool_address: int, worker_count: int, *arguments: Any) -> None:
    run_on_threads(pool_address, worker_count, _step_row_blocks, arguments)


STEP_ROW_BLOCKS = ParallelKernel(_launch_step_row_blocks)
