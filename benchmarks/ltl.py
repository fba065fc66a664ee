"""Times Larger than Life beside bgolly on the same soups, and counts the GPU kernel's instructions.

The GPU figures need no GPU, and are predictions for an H100 SXM, not measurements.
"""

import argparse
import tempfile
from pathlib import Path

from gpu_budget import (
    H100,
    NON_ALU_OPCODE,
    SCHEDULER_COUNT,
    count_resident_warps,
    disassemble_kernel,
)
from support import (
    create_soup,
    measure_bgolly_seconds,
    measure_step_seconds,
    print_heading,
    print_row,
)

import gpulife
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.engines.gpu.ir import WARP_SIZE
from gpulife.engines.gpu.launch_config import compute_launch_geometry
from gpulife.engines.gpu.range_kernel import RANGE_CONFIGS, generate_range_kernel
from gpulife.geometry import Grid
from gpulife.rules.range_family import RangeFamily

SIDE, GPU_SIDE = 4096, 65536
GENERATIONS, BGOLLY_GENERATIONS = 200, 20

# Under each, the soup stays spread over the torus, so that bgolly steps all of it.
CASES = [
    ("Range 5, Moore", "R5,C0,M1,S34..58,B34..45,NM", 25),
    ("Range 5, von Neumann", "R5,C0,M1,S31..61,B31..61,NN", None),
    ("Range 5, circular", "R5,C0,M1,S49..97,B49..97,NC", None),
    ("Range 10, 255 states", "R10,C255,M1,S200..441,B200..230,NM", None),
    ("Range 100, Moore", "R100,C0,M1,S20201..40401,B20201..40401,NM", 5),
    ("Range 100, von Neumann", "R100,C0,M1,S10101..20201,B10101..20201,NN", 5),
    ("Range 500, Moore", "R500,C0,M1,S501001..1002001,B501001..1002001,NM", None),
]
GPU_TARGET_RATE = 3e12


def compare_with_bgolly(engine: str) -> None:
    print_heading("Rule", "bgolly", "gpulife", "Ratio", "Target")
    for title, rulestring, target_ratio in CASES:
        universe = gpulife.Universe(SIDE, SIDE, rulestring, engine, skip_settled=False)
        universe.stamp(create_soup(SIDE, SIDE).to_pattern(), 0, 0)
        with tempfile.TemporaryDirectory() as directory:
            gpulife.save(universe, path := Path(directory, "soup.rle"))
            seconds = measure_bgolly_seconds(path, BGOLLY_GENERATIONS, "-a", "Larger than Life")
        universe.step(1)
        rate = SIDE**2 * GENERATIONS / measure_step_seconds(universe, GENERATIONS)
        peer_rate = SIDE**2 * BGOLLY_GENERATIONS / seconds
        rates = (f"{value / 1e9:.2f} G" for value in (peer_rate, rate))
        print_row(title, *rates, f"{rate / peer_rate:.0f}", target_ratio or "")


def predict_gpu_rates() -> None:
    """Small ranges only, whose row loop contains no other loop."""
    print_heading("Rule", "ALU a word", "All a word", "Registers", "Predicted ceiling", "Target")
    for title, rulestring, target_ratio in CASES[:4]:
        family = gpulife.Rule(rulestring).family
        assert isinstance(family, RangeFamily)
        binary = CupyEngine.compiler.build_kernel(
            generate_range_kernel(family, True, False), H100.architecture
        )
        statistics = disassemble_kernel(binary.image)
        warp_count = count_resident_warps(statistics.register_count) * H100.multiprocessor_count
        height, _ = compute_launch_geometry(
            Grid(GPU_SIDE, GPU_SIDE), RANGE_CONFIGS.dense[0], warp_count, family.radius
        )
        # A lane computes two 32-bit words a row, and 2r rows before its first.
        scale = (height + 2 * family.radius) / height / 2
        opcodes = statistics.loop_opcodes
        alu_count = scale * sum(n for name, n in opcodes.items() if not NON_ALU_OPCODE.match(name))
        total_count = scale * opcodes.total()
        issue_rate = H100.multiprocessor_count * SCHEDULER_COUNT * WARP_SIZE * H100.clock_hz
        rate = 32 * min(H100.alu_rate / alu_count, issue_rate / total_count)
        counts = f"{alu_count:.0f}", f"{total_count:.0f}", statistics.register_count
        target = f"{GPU_TARGET_RATE / 1e12:.0f} T" if target_ratio else ""
        print_row(title, *counts, f"{rate / 1e12:.1f} T", target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="cpu")
    parser.add_argument("--count", action="store_true", help="count GPU instructions instead")
    options = parser.parse_args()
    if options.count:
        predict_gpu_rates()
    else:
        compare_with_bgolly(options.engine)


if __name__ == "__main__":
    main()
