"""Every kernel is tested before its first use, and a miscompiled one is rejected."""

from dataclasses import replace

import pytest

from gpulife.engines.gpu import kernel_cache, self_test, tile_kernels
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.errors import KernelError
from gpulife.geometry import Grid
from gpulife.rules import Rule
from tests.support.engines import assert_same_cells, create_engine_pair
from tests.support.fake_gpu import KERNEL_GENERATORS, break_kernel


@pytest.mark.parametrize("generate_kernel", KERNEL_GENERATORS)
def test_miscompiled_kernel_is_rejected(gpu, monkeypatch, generate_kernel):
    engine = CupyEngine(Grid(64, 64), Rule())
    if generate_kernel is tile_kernels.generate_collect_runs_kernel:
        # A wrong run table would address memory out of bounds, so omit the appends instead.
        monkeypatch.setattr(tile_kernels, "emit_run_append", lambda *_: None)
        monkeypatch.setattr(kernel_cache, "_kernels", {})
    else:
        break_kernel(monkeypatch, CupyEngine.compiler, generate_kernel().name)
    for _ in range(2):
        with pytest.raises(KernelError, match="failed its self-test"):
            engine.load_kernel(generate_kernel)


def test_miscompiled_step_kernels_change_no_cell(gpu, monkeypatch):
    engine, reference = create_engine_pair("cupy", 100, 50)
    for name, step in (
        ("step", engine.step),
        ("step_tiles", lambda n: engine.prepare_kernels(n, True)),
    ):
        with monkeypatch.context() as patch:
            break_kernel(patch, CupyEngine.compiler, name)
            with pytest.raises(
                KernelError, match=f"'{name}' of the cupy engine failed its self-test"
            ):
                step(1)
        assert_same_cells(engine, reference)


def test_each_depth_is_tested_once_and_only_when_used(gpu, monkeypatch):
    depths, verify_step = [], self_test.verify_step
    monkeypatch.setattr(kernel_cache, "_kernels", {})
    monkeypatch.setattr(
        self_test,
        "verify_step",
        lambda *arguments: depths.append(arguments[-1].generations) or verify_step(*arguments),
    )
    engine = CupyEngine(Grid(64, 8), Rule())
    single = engine.kernel_configs.dense[-1]
    engine.kernel_configs = engine.kernel_configs._replace(
        dense=tuple(replace(single, generations=depth) for depth in (12, 4, 1))
    )
    engine.step(13)
    assert depths == [12, 1]
    engine.step(17)
    assert depths == [12, 1, 4]
