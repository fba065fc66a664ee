"""Count the instructions and bytes of the GPU step kernels per 32 useful cell updates.

    python benchmarks/gpu_budget.py [--json] [--size N] [--rule RULE ...]

It needs no GPU: it disassembles the machine code for an H100 SXM and takes the launch geometry
from `compute_launch_geometry`. Every rate is a prediction from those counts, not a measurement.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from rich.console import Console
from rich.table import Table

from gpulife import Universe
from gpulife.engines.gpu import autotune
from gpulife.engines.gpu.cuda.compiler import Compiler
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.engines.gpu.cuda.numba_compiler import CudaEngine
from gpulife.engines.gpu.engine import GpuEngine
from gpulife.engines.gpu.ir import THREADS_PER_BLOCK, WARP_SIZE
from gpulife.engines.gpu.launch_config import (
    DeviceProperties,
    compute_launch_geometry,
    select_kernel_configs,
)
from gpulife.engines.gpu.step_kernel import KernelConfig, generate_step_kernel
from gpulife.errors import EngineError, GpulifeError
from gpulife.geometry import WORD_BITS, Grid, round_up
from gpulife.rules import Rule
from gpulife.rules.circuit import count_gates_per_cell
from gpulife.rules.compiler import compile_rule

H100 = DeviceProperties(
    architecture=90, multiprocessor_count=132, clock_hz=1_980_000_000, bandwidth=3_352_000_000_000
)
DEFAULT_RULES = {"HighLife": "B36/S23", "Brian's Brain": "/2/3", "tlife": "B3/S2-i34q"}

TRANSFER_SIDES = 1024, 3239
"""Small, because the fake driver interprets the kernels."""

STREAMED_SIDE, STREAMED_MEMORY_LIMIT = 380_000, 8 * 10**9
BUS_BANDWIDTH = 25e9
"""In bytes per second."""

SCHEDULER_COUNT = 4
REGISTER_FILE_SIZE = 65536
MAX_RESIDENT_WARPS = 64
SECTOR_BYTES = 32

# Multiplier, memory, control flow and uniform datapath opcodes. All others count as ALU work.
NON_ALU_OPCODE = re.compile(
    r"IMAD|HFMA2|SHFL|LD|ST|BRA|BSSY|BSYNC|CALL|RET|EXIT|NOP|WARPSYNC|S2R|S2UR|R2UR|U[A-Z]"
)


class KernelStatistics(NamedTuple):
    """Each instruction outside the row loop counts once, whether or not a branch skips it."""

    loop_opcodes: Counter[str]
    setup_opcodes: Counter[str]
    register_count: int
    spill_bytes: int


def find_disassembler() -> Path | None:
    """Return the path of cuobjdump, which NVIDIA's wheels install next to nvdisasm."""
    directories = [str(path) for root in sys.path for path in Path(root).glob("nvidia/*/bin")]
    executable = shutil.which(
        "cuobjdump", path=os.pathsep.join([*directories, *os.get_exec_path()])
    )
    return Path(executable) if executable else None


def disassemble_kernel(cubin: bytes) -> KernelStatistics:
    disassembler = find_disassembler()
    if disassembler is None:
        raise EngineError(
            "cuobjdump not found: install nvidia-cuda-cuobjdump and nvidia-cuda-nvdisasm"
        )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "kernel.cubin")
        path.write_bytes(cubin)
        environment = os.environ | {"NVDISASM_PATH": str(disassembler.parent)}
        command = [str(disassembler), "-sass", "-res-usage", str(path)]
        text = subprocess.check_output(command, text=True, env=environment)

    pattern = r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?(\w+)([^;]*);"
    code = [(int(pc, 16), opcode, operands) for pc, opcode, operands in re.findall(pattern, text)]
    jumps = [(int(operands.split()[-1], 16), pc) for pc, op, operands in code if op == "BRA"]
    loop_start, loop_end = max(jumps, key=lambda jump: jump[1] - jump[0])
    loop = Counter(opcode for pc, opcode, _ in code if loop_start <= pc <= loop_end)
    if not loop["LDG"] or not loop["STG"]:
        raise EngineError("cannot identify the row loop: the longest loop lacks LDG or STG")
    setup = Counter(opcode for _, opcode, _ in code) - loop
    [(registers, stack, local)] = re.findall(r"REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", text)
    return KernelStatistics(loop, setup, int(registers), int(stack) + int(local))


def count_resident_warps(register_count: int) -> int:
    """Return the warps per multiprocessor. Each thread's registers are allocated in units of 8."""
    block_count = REGISTER_FILE_SIZE // (round_up(register_count, 8) * THREADS_PER_BLOCK)
    return min(MAX_RESIDENT_WARPS, block_count * THREADS_PER_BLOCK // WARP_SIZE)


def compute_kernel_budget(
    compiler: Compiler, rule: Rule, config: KernelConfig, size: int
) -> dict[str, Any]:
    kernel = generate_step_kernel(compile_rule(rule, 3), True, config)
    statistics = disassemble_kernel(compiler.build_kernel(kernel, H100.architecture).image)
    grid = Grid(size, size, rule.plane_count)
    warps_per_multiprocessor = count_resident_warps(statistics.register_count)
    resident_warp_count = warps_per_multiprocessor * H100.multiprocessor_count
    geometry = compute_launch_geometry(grid, config, resident_warp_count)
    warp_count = round_up(geometry.warp_count, THREADS_PER_BLOCK // WARP_SIZE)
    input_row_count = geometry.row_block_height + 2 * config.depth
    loaded_row_count = input_row_count + config.rows_per_iteration * config.prefetches
    iteration_count = input_row_count // config.rows_per_iteration
    opcode_counts = statistics.setup_opcodes + Counter(
        {opcode: iteration_count * count for opcode, count in statistics.loop_opcodes.items()}
    )
    useful_word_count = size * size * config.generations / 32

    def normalize_count(count: int) -> float:
        return count * warp_count * WARP_SIZE / useful_word_count

    instructions_per_word = normalize_count(opcode_counts.total())
    alu_count = sum(
        count for opcode, count in opcode_counts.items() if not NON_ALU_OPCODE.match(opcode)
    )
    alu_per_word = normalize_count(alu_count)
    # Assume no cache hits: every warp reads its halo, and one extra sector for alignment.
    read_bytes = warp_count * loaded_row_count * rule.plane_count * (WARP_SIZE * 8 + SECTOR_BYTES)
    total_bytes = read_bytes + grid.packed_bytes
    issue_rate = H100.multiprocessor_count * SCHEDULER_COUNT * WARP_SIZE * H100.clock_hz
    ceilings = {
        "alu": 32 * H100.alu_rate / alu_per_word,
        "issue": 32 * issue_rate / instructions_per_word,
        "memory": 32 * H100.bandwidth * useful_word_count / total_bytes,
    }
    return {
        "alu_per_word": round(alu_per_word, 2),
        "instructions_per_word": round(instructions_per_word, 2),
        "spill_bytes": statistics.spill_bytes,
        "registers": statistics.register_count,
        "warps_per_multiprocessor": warps_per_multiprocessor,
        "waves": round(warp_count / resident_warp_count, 3),
        "bytes_per_word": round(total_bytes / useful_word_count, 3),
        "bytes_per_launch": total_bytes,
        "generations_per_launch": config.generations,
        "band_rows": geometry.row_block_height,
        "warps": warp_count,
        "loop_opcodes": dict(statistics.loop_opcodes.most_common()),
        "predicted_ceiling_updates_per_second": float(f"{min(ceilings.values()):.3g}"),
        "predicted_bound": min(ceilings, key=ceilings.__getitem__),
    }


def compute_rule_budget(compiler: Compiler, rule: Rule, size: int) -> dict[str, Any]:
    """Return the deepest kernel's budget, with that of `step(1)` under "single_generation"."""
    circuit = compile_rule(rule, 3)
    configs = select_kernel_configs(circuit, H100).dense
    return {
        "rule": str(rule),
        "gates_per_word": count_gates_per_cell(circuit),
        **compute_kernel_budget(compiler, rule, configs[0], size),
        "single_generation": compute_kernel_budget(compiler, rule, configs[-1], size),
    }


def use_fake_driver(engine_name: str) -> AbstractContextManager[Any]:
    sys.path.append(str(Path(__file__).resolve().parent.parent))
    from tests.support.fake_gpu import use_gpu_or_fake_driver

    return use_gpu_or_fake_driver(engine_name)


def count_host_transfers(engine_name: str, side: int) -> dict[str, int] | None:
    """Return the bytes that cross the bus in each operation on a soup, or None on a real GPU."""
    with use_fake_driver(engine_name) as driver:
        if driver is None:
            return None
        universe, byte_counts = Universe(side, side, engine=engine_name), {}
        for name, operation in {
            "randomize": universe.randomize,
            "population": lambda: universe.population,
            "digest": universe.digest,
            "bounding_box": universe.bounding_box,
            "copy": universe.copy,
        }.items():
            operation()  # The first call also runs the self-tests.
            initial_bytes = driver.transfer_bytes
            operation()
            byte_counts[name] = driver.transfer_bytes - initial_bytes
        return byte_counts


def predict_streaming(engine_class: type[GpuEngine], rate: float) -> dict[str, Any] | None:
    """Count one sweep's transfers, and predict its share of the resident `rate`.

    The grid and the limit are scaled to one word per row, and the step kernels are not run.
    """
    grid, stepped_cells = Grid(WORD_BITS, STREAMED_SIDE), []
    scale = Grid(STREAMED_SIDE, 1).word_count

    def count_step(engine: GpuEngine, generations: int) -> None:
        stepped_cells.append(engine.grid.width * engine.grid.height * generations)

    with (
        use_fake_driver(engine_class.name) as driver,
        mock.patch.object(autotune, "load_tuning", return_value=None),
        mock.patch.object(engine_class, "estimate_update_rate", return_value=rate),
        mock.patch.object(engine_class, "step", count_step),
    ):
        if driver is None:
            return None
        options = {"memory_limit": STREAMED_MEMORY_LIMIT // scale, "skip_settled": False}
        universe = Universe(grid.width, grid.height, engine=engine_class.name, **options)
        initial_bytes, initial_async_bytes = driver.transfer_bytes, driver.async_transfer_bytes
        universe.step(universe.pass_depth)
        byte_count = driver.transfer_bytes - initial_bytes
        async_byte_count = driver.async_transfer_bytes - initial_async_bytes
    visit_count = universe._backend.layout.partition_count
    step_seconds = sum(stepped_cells) / rate + (byte_count - async_byte_count) / BUS_BANDWIDTH
    # Each byte is also copied on the host, at an assumed equal rate. No two copies overlap.
    copy_seconds = 2 * async_byte_count / BUS_BANDWIDTH
    # The first upload and the last download overlap with nothing.
    seconds = max(step_seconds, copy_seconds) + min(step_seconds, copy_seconds) / visit_count
    resident_seconds = grid.width * grid.height * universe.pass_depth / rate
    return {
        "size": STREAMED_SIDE,
        "memory_limit": STREAMED_MEMORY_LIMIT,
        "partitions": visit_count,
        "generations_per_sweep": universe.pass_depth,
        "transfer_bytes_per_sweep": byte_count * scale,
        "predicted_share_of_resident_rate": round(resident_seconds / seconds, 3),
    }


def compute_report(rules: dict[str, str], size: int) -> dict[str, Any]:
    """Return each engine's budget for Life, with the budgets of `rules` under "rules"."""
    life_budgets = {
        engine: compute_rule_budget(engine.compiler, Rule("B3/S23"), size)
        for engine in (CudaEngine, CupyEngine)
    }
    return {
        engine.name: {
            "card": "H100 SXM",
            "size": size,
            **life_budgets[engine],
            "streaming": predict_streaming(
                engine, life_budgets[engine]["predicted_ceiling_updates_per_second"]
            ),
            "host_transfer_bytes": count_host_transfers(engine.name, TRANSFER_SIDES[0]),
            "host_transfer_bytes_at_ten_times_area": count_host_transfers(
                engine.name, TRANSFER_SIDES[1]
            ),
            "rules": {
                name: compute_rule_budget(engine.compiler, Rule(rulestring), size)
                for name, rulestring in rules.items()
            },
        }
        for engine in life_budgets
    }


def print_report(report: dict[str, Any]) -> None:
    columns = {
        "gens": "generations_per_launch",
        "ALU": "alu_per_word",
        "all": "instructions_per_word",
        "bytes": "bytes_per_word",
        "regs": "registers",
        "spill": "spill_bytes",
        "warps": "warps_per_multiprocessor",
        "bound": "predicted_bound",
    }
    title = "Per 32 cell updates on an H100 SXM; the ceiling is a prediction"
    table = Table("engine", "rule", *columns, "ceiling", title=title, box=None)
    for engine, life_budget in report.items():
        for name, budget in {"Life": life_budget, **life_budget["rules"]}.items():
            for kernel in budget, budget["single_generation"]:
                ceiling = f"{kernel['predicted_ceiling_updates_per_second'] / 1e12:.1f} T"
                table.add_row(
                    engine, name, *(str(kernel[key]) for key in columns.values()), ceiling
                )
    Console(markup=False, width=100).print(table)
    for engine, budget in report.items():
        for key in "host_transfer_bytes", "host_transfer_bytes_at_ten_times_area", "streaming":
            print(f"{engine} {key}: {budget[key]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--size", type=int, default=65536, help="side of the square grid in cells")
    parser.add_argument("--rule", nargs="*", help="rules to count in addition to Life")
    options = parser.parse_args()
    if options.size < 1:
        parser.error(f"--size must be at least 1, got {options.size}")
    rules = DEFAULT_RULES if options.rule is None else {rule: rule for rule in options.rule}
    try:
        report = compute_report(rules, options.size)
    except GpulifeError as error:
        sys.exit(str(error))
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        print_report(report)


if __name__ == "__main__":
    main()
