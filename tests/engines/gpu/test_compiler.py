import math
import re
import sys
from typing import NamedTuple

import pytest

from benchmarks import gpu_budget
from gpulife.engines.gpu.cuda.c_printer import print_cuda_c
from gpulife.engines.gpu.ir import KernelBuilder, Pointer
from gpulife.engines.gpu.launch_config import select_kernel_configs
from gpulife.engines.gpu.step_kernel import generate_step_kernel
from gpulife.errors import EngineError
from gpulife.rules import Rule
from gpulife.rules.compiler import compile_rule
from tests.support.fake_gpu import KERNEL_GENERATORS, require_engine_class
from tests.support.tools import require_dependency


class StoreArguments[T](NamedTuple):
    address: Pointer[T]


def generate_store_kernel(value):
    builder = KernelBuilder("store_constant")
    builder.emit_intrinsic("store_u64", builder.declare_arguments(StoreArguments).address, value)
    return builder.build_kernel()


def test_ir_rejects_conversions_between_pointers_and_integers():
    builder = KernelBuilder("mistyped")
    [address] = builder.declare_arguments(StoreArguments)
    with pytest.raises(TypeError, match="a pointer as uint64"):
        builder.emit_intrinsic("store_u64", address, address)
    with pytest.raises(TypeError, match="an integer as pointer"):
        builder.emit_call("load_u64", builder.declare_variable(8))


def test_carry_flag_is_set_and_read_in_one_asm_statement():
    config = select_kernel_configs(circuit := compile_rule(Rule(), 3), gpu_budget.H100).dense[0]
    lines = print_cuda_c(generate_step_kernel(circuit, True, config)).splitlines()
    carry_lines = [line for line in lines if "madc" in line or ".cc" in line]
    assert carry_lines
    assert all(re.search(r"mad\.lo\.cc.*madc\.hi", line) for line in carry_lines)


def test_life_kernel_is_within_instruction_budget(compiler):
    require_dependency(gpu_budget.find_disassembler(), "cuobjdump is not installed")
    budget = gpu_budget.compute_rule_budget(compiler, Rule(), 65536)
    assert budget["gates_per_word"] < budget["alu_per_word"] <= 10.5
    assert budget["alu_per_word"] < budget["instructions_per_word"] <= 15
    assert budget["spill_bytes"] == 0
    assert budget["warps_per_multiprocessor"] >= 12
    assert budget["waves"] / math.ceil(budget["waves"]) > 0.95
    assert budget["predicted_bound"] == "alu"
    assert budget["single_generation"]["predicted_bound"] == "memory"


@pytest.mark.parametrize("architecture", [75, 86, 100, 120])
def test_life_kernels_assemble_without_spills_for_other_architectures(compiler, architecture):
    require_dependency(gpu_budget.find_disassembler(), "cuobjdump is not installed")
    circuit, device = compile_rule(Rule(), 3), gpu_budget.H100._replace(architecture=architecture)
    for wraps in True, False:
        # Little bandwidth selects the deepest pipeline.
        configs = select_kernel_configs(circuit, device._replace(bandwidth=1), wraps)
        for config in configs.dense[0], configs.tiled[-1]:
            image = compiler.build_kernel(
                generate_step_kernel(circuit, wraps, config), architecture
            ).image
            assert gpu_budget.disassemble_kernel(image).spill_bytes == 0, (wraps, config)


@pytest.mark.parametrize("architecture", [75, 120])
def test_rule_independent_kernels_assemble(compiler, architecture):
    assert len(KERNEL_GENERATORS) == 19
    for generate_kernel in KERNEL_GENERATORS:
        image, entry_name = compiler.build_kernel(generate_kernel(), architecture)
        assert image.startswith(b"\x7fELF")
        assert f".text.{entry_name}\0".encode() in image


def test_unknown_architecture_error_names_remedy(compiler):
    with pytest.raises(EngineError, match=r"(?s)cannot compile for sm_990.*cuda13"):
        compiler.build_kernel(generate_store_kernel(1), 990)


def test_missing_library_error_names_extra(compiler, monkeypatch):
    monkeypatch.setitem(sys.modules, compiler.module_name, None)
    with pytest.raises(EngineError, match=r"not installed.*cuda13"):
        compiler.locate_library()


def test_cupy_compiles_without_numba(cache_directory, monkeypatch):
    compiler = require_engine_class("cupy").compiler
    for module in "numba", "numba.cuda", "numba_cuda":
        monkeypatch.setitem(sys.modules, module, None)
    assert b"store_constant" in compiler.build_kernel(generate_store_kernel(4321), 90).image


def test_cache_hit_requires_same_source_and_options(compiler, cache_directory, monkeypatch):
    binary = compiler.build_kernel(generate_store_kernel(1234), 90)
    monkeypatch.setattr(type(compiler), "_compile_kernel", lambda *_: pytest.fail("cache miss"))
    assert type(compiler)().build_kernel(generate_store_kernel(1234), 90) == binary
    register_limited_kernel = generate_store_kernel(1234)._replace(max_registers=32)
    for arguments in (
        (generate_store_kernel(1235), 90),
        (generate_store_kernel(1234), 89),
        (register_limited_kernel, 90),
    ):
        with pytest.raises(pytest.fail.Exception):
            compiler.build_kernel(*arguments)


@pytest.mark.parametrize(
    "corrupt_entry", [lambda data: data[:100], lambda data: data.replace(b"ELF", b"ELK")]
)
def test_corrupt_cache_entry_is_replaced(cache_directory, corrupt_entry):
    compiler = require_engine_class("cupy").compiler
    binary = compiler.build_kernel(generate_store_kernel(1), 90)
    [entry] = (cache_directory / "gpu").iterdir()
    entry.write_bytes(corrupt_entry(entry.read_bytes()))
    assert compiler.build_kernel(generate_store_kernel(1), 90) == binary
    assert binary.image in entry.read_bytes()


def test_compilation_succeeds_with_unwritable_cache(cache_directory):
    cache_directory.write_text("a file at the path of the cache directory")
    compiler = require_engine_class("cupy").compiler
    assert b"store_constant" in compiler.build_kernel(generate_store_kernel(4321), 90).image
