"""The kernel tests rely on the PTX interpreter, so check its results and its fault detection."""

import numpy as np
import pytest

from gpulife.geometry import round_up
from tests.support.ptx import DeviceFault, DeviceMemory, PtxKernel


def run_warp(body, size=256):
    """Run `body` on one warp and return the buffer. %r0 is the lane, %rd1 its word's address."""
    kernel = PtxKernel(f"""
        .visible .entry test(.param .u64 buffer) {{
            ld.param.u64 %rd0, [buffer];
            mov.u32 %r0, %tid.x;
            mad.wide.u32 %rd1, %r0, 8, %rd0;
            {body}
            ret;
        }}""")
    memory = DeviceMemory()
    address = memory.allocate(size)
    kernel.launch(memory, 1, 32, [address])
    return memory.view_bytes(address, size).view(np.uint64).tolist()


def evaluate_r1(instructions):
    return run_warp(f"{instructions} cvt.u64.u32 %rd2, %r1; st.global.u64 [%rd1], %rd2;")


def test_lop3_of_index_patterns_returns_its_truth_table():
    for truth_table in range(256):
        results = evaluate_r1(f"lop3.b32 %r1, 0xF0, 0xCC, 0xAA, {truth_table};")
        assert results[0] & 0xFF == truth_table


def test_shuffles_clamp_at_warp_boundaries():
    assert evaluate_r1("shfl.sync.up.b32 %r1, %r0, 1, 0, -1;") == [0, *range(31)]
    assert evaluate_r1("shfl.sync.down.b32 %r1, %r0, 1, 31, -1;") == [*range(1, 32), 31]


def test_divergent_loop_has_per_lane_iteration_counts():
    loop = "mov.u32 %r1, 0; AGAIN: add.u32 %r1, %r1, 3; setp.lt.u32 %p, %r1, %r0; @%p bra AGAIN;"
    assert evaluate_r1(loop) == [max(3, round_up(lane, 3)) for lane in range(32)]


@pytest.mark.parametrize(
    ("body", "size", "message"),
    [
        ("st.global.u64 [%rd1], 1;", 248, "out of bounds"),
        ("ld.global.nc.u64 %rd2, [%rd1+-8];", 256, "out of bounds"),
        ("ld.global.nc.u64 %rd2, [%rd1+4];", 264, "misaligned"),
        ("ld.global.nc.u64 %rd2, [%rd1]; st.global.u64 [%rd1], %rd2;", 256, "read-only cache"),
        ("div.u32 %r1, 7, %r0;", 256, "division by zero"),
        ("setp.eq.u32 %p, %r0, 5; @%p ret; shfl.sync.up.b32 %r1, %r0, 1, 0, -1;", 256, "lanes"),
    ],
)
def test_undefined_behaviour_raises_device_fault(body, size, message):
    with pytest.raises(DeviceFault, match=message):
        run_warp(body, size)
