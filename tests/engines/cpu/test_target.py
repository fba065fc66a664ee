"""The cpu engine's generated code for every target, independent of the host's processor."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding, ir

from gpulife import Rule
from gpulife.engines.cpu import engine as cpu
from gpulife.engines.cpu.block_codegen import generate_block_module
from gpulife.engines.cpu.ir_builder import VectorFunction
from gpulife.engines.cpu.row_codegen import generate_row_module
from gpulife.engines.cpu.target import Target, emit_assembly, get_host_target
from gpulife.rules.compiler import compile_rule
from tests.support.engines import assert_same_cells, create_engine_pair, heights, widths

X86_TRIPLE = "x86_64-unknown-linux-gnu"
AVX512 = Target.from_features(X86_TRIPLE, "icelake-server", "+avx512bw,+avx512vl")
AVX2 = Target.from_features(X86_TRIPLE, "haswell", "+avx2")
NEON = Target.from_features("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon")


@pytest.mark.parametrize("model_target", [AVX512, AVX2, NEON], ids=lambda target: target.simd_name)
@pytest.mark.parametrize("use_block_pass", [True, False], ids=["block_pass", "row_pass"])
@settings(max_examples=25)
@given(widths, heights, st.integers(2, 40), st.sampled_from(["B3/S23", "/2/3"]), st.booleans())
def test_each_vector_width_and_pass_type_matches_reference(
    monkeypatch, model_target, use_block_pass, width, height, generations, rule, wraps
):
    """LLVM splits or widens the vectors of `model_target` to fit the host's registers."""
    target = get_host_target()._replace(
        lane_count=model_target.lane_count, fan_in=model_target.fan_in
    )
    monkeypatch.setattr(cpu, "get_host_target", lambda: target)
    monkeypatch.setattr(cpu, "MIN_UPDATES_PER_WORKER", 100)
    engine, reference = create_engine_pair("cpu", width, height, rule, wraps)
    engine._min_block_depth = 1 if use_block_pass else 2**62
    engine.step(generations)
    reference.step(generations)
    assert_same_cells(engine, reference)


@pytest.mark.parametrize("generate_module", [generate_block_module, generate_row_module])
@pytest.mark.parametrize(
    ("target", "instruction_pattern"),
    [(AVX512, r"vpternlogq.*zmm"), (AVX2, r"v(pxor|xorps).*ymm"), (NEON, r"eor\s+v\d+\.16b")],
    ids=["AVX-512", "AVX2", "NEON"],
)
def test_assembly_uses_full_width_vectors_and_no_calls(
    generate_module, target, instruction_pattern
):
    listing = emit_assembly(generate_module(compile_rule(Rule(), target.fan_in), target), target)
    assert len(re.findall(instruction_pattern, listing)) >= 16
    assert not re.search(r"\n\t(call\w?|bl)\s", listing)


@pytest.mark.parametrize("table", [0xCA, 0x16, 0xC2, 0xA8, 0x2D])
def test_ternary_logic_operand_order_matches_truth_table(table):
    """LLVM constant-folds the instruction; with these operands the result is its truth table."""
    module = ir.Module()
    module.triple = X86_TRIPLE
    code = VectorFunction(module, "fold", 1, AVX512)
    result = code.emit_gate(table, [code.create_constant(bits) for bits in (0xF0, 0xCC, 0xAA)])
    low_byte = code.builder.and_(result, code.create_constant(0xFF))
    code.store(low_byte, code.cast_to_pointer(code.arguments[0]), 0)
    code.emit_return()
    assert "pternlog" in str(module)
    binding.initialize_all_targets()
    parsed_module = binding.parse_assembly(str(module))
    pass_builder = binding.create_pass_builder(
        AVX512.create_target_machine(), binding.PipelineTuningOptions(2)
    )
    pass_builder.getModulePassManager().run(parsed_module, pass_builder)
    assert f"splat (i64 {table})" in str(parsed_module)


def test_row_stride_padding_stays_zero():
    engine, reference = create_engine_pair("cpu", 16400, 70)
    for generations in (1, 20):
        engine.step(generations)
        reference.step(generations)
    assert_same_cells(engine, reference)
    assert engine.front_buffer.shape[2] > engine.grid.word_count
    assert not np.any(engine.front_buffer[:, :, engine.grid.word_count :])
