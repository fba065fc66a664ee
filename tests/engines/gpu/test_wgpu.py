"""What is particular to the wgpu engine. Without a GPU, it runs on Mesa's software driver."""

import gc
import operator
import os
import subprocess
import sys
from itertools import product
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from gpulife import Universe
from gpulife.engines.gpu import autotune
from gpulife.engines.gpu.ir import KernelBuilder, Pointer
from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.engines.gpu.wgpu import device as device_module
from gpulife.engines.gpu.wgpu import engine as engine_module
from gpulife.engines.gpu.wgpu.adapters import list_adapters, select_adapters
from gpulife.errors import EngineError, SizeError
from gpulife.geometry import Grid, Viewport
from gpulife.rules import Rule
from tests.support.engines import assert_same_cells, create_engine_pair, require_wgpu


@pytest.fixture(autouse=True)
def engine_class():
    return require_wgpu()


class Arguments[T](NamedTuple):
    inputs: Pointer[T]
    outputs: Pointer[T]
    row_count: T


def evaluate_on_device(device, rows, compute_outputs):
    """Return `compute_outputs(builder, *row)` for each row of uint64, from one thread a row."""
    builder, inputs = KernelBuilder("test"), np.array(rows, np.uint64)
    buffers, index = builder.declare_arguments(Arguments), builder.emit_global_thread_index()
    with builder.emit_block("if", index < buffers.row_count):
        address = buffers.inputs + index * inputs[0].nbytes
        operands = [builder.emit_call("load_u64", address + 8 * i) for i in range(len(rows[0]))]
        results = compute_outputs(builder, *operands)
        for offset, result in enumerate(results):
            address = buffers.outputs + (index * len(results) + offset) * 8
            builder.emit_intrinsic("store_u64", address, result)
    outputs = np.empty((len(rows), len(results)), np.uint64)
    source, target = device.allocate_buffer(inputs.nbytes), device.allocate_buffer(outputs.nbytes)
    source.upload(inputs)
    arguments = source.pointer, target.pointer, len(rows)
    device.load_kernel(builder.build_kernel()).launch(len(rows), arguments)
    target.download(outputs)
    return outputs.tolist()


def test_64_bit_arithmetic_matches_python(engine_class):
    def compute_outputs(_, a, b):
        results = [function(a, b) for function in (operator.add, operator.sub, operator.mul)]
        return [*results, a << (b & 63), a >> (b & 63), *divmod(a, b >> 1 | 1)]

    values = [(2**n + offset) % 2**64 for n in (0, 5, 16, 31, 32, 63, 64) for offset in (-1, 0, 1)]
    values += np.random.default_rng(1).integers(2**64, size=12, dtype=np.uint64).tolist()
    pairs = list(product(values, repeat=2))
    expected = [[value % 2**64 for value in compute_outputs(None, *pair)] for pair in pairs]
    assert evaluate_on_device(engine_class.open_device(), pairs, compute_outputs) == expected


def test_each_gate_computes_its_truth_table(engine_class):
    def compute_outputs(builder, *inputs):
        return [builder.emit_call(f"gate_{table:02x}", *inputs) & 0xFF for table in range(256)]

    outputs = evaluate_on_device(engine_class.open_device(), [(0xF0, 0xCC, 0xAA)], compute_outputs)
    assert outputs == [list(range(256))]


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize(
    "config", [KernelConfig(8, words_per_lane=1), KernelConfig(2, words_per_lane=2, fan_in=2)]
)
def test_every_width_matches_reference(config, wraps):
    for width in [*range(1, 100), *range(126, 131), 161, 193]:
        engine, reference = create_engine_pair("wgpu", width, 9, wraps=wraps, seed=width)
        engine.run_dense_passes(config, 1)
        reference.step(config.generations)
        assert_same_cells(engine, reference)


def test_launch_may_exceed_one_dimension(monkeypatch):
    monkeypatch.setattr(device_module, "_MAX_BLOCKS_PER_DIMENSION", 3)
    engine, reference = create_engine_pair("wgpu", 4100, 700)
    for each in engine, reference:
        each.step(5)
    viewport = Viewport(7, 9, 333, 41, 1)
    assert np.array_equal(engine.render_view(viewport), reference.render_view(viewport))
    assert_same_cells(engine, reference)


def test_long_step_is_divided_into_submissions(monkeypatch):
    engine, _ = create_engine_pair("wgpu", 1024, 1024)
    engine.step(engine.pass_depth)
    device, command_counts = engine.device, []
    device.synchronize()
    submit_commands = device.submit_commands
    monkeypatch.setattr(device_module, "MAX_SUBMISSION_BYTES", 2 * engine.grid.packed_bytes)
    monkeypatch.setattr(
        device,
        "submit_commands",
        lambda: (command_counts.append(device._command_count), submit_commands()),
    )
    engine.step(20 * engine.kernel_configs.dense[0].generations)
    assert [count for count in command_counts if count] == [2] * 10


@pytest.mark.parametrize(
    ("launch_seconds", "expected_lengths"), [(1, [1] * 20), (1 / 16, [1, 2, 4, 4, 4, 4])]
)
def test_queue_length_follows_device_speed(monkeypatch, launch_seconds, expected_lengths):
    grid, lengths = Grid(256, 256), []
    monkeypatch.setattr(device_module, "MAX_SUBMISSION_BYTES", grid.packed_bytes)
    device = device_module.WgpuDevice(list_adapters()[0])
    buffer, read_bytes = device.allocate_buffer(grid.packed_bytes), device.read_bytes
    clock = SimpleNamespace(perf_counter=lambda: sum(lengths) * launch_seconds)
    monkeypatch.setattr(device_module, "time", clock)
    monkeypatch.setattr(
        device,
        "read_bytes",
        lambda *arguments: (lengths.append(device._submission_count), read_bytes(*arguments)),
    )
    for _ in range(20):
        buffer.clear(buffer.size)
    assert lengths == expected_lengths


@pytest.mark.parametrize(
    ("device_rate", "max_side", "expected_side"),
    [(1e11, 65536, 8192), (1e13, 65536, 65536), (1e13, 32768, 32768)],
)
def test_fast_device_is_measured_on_larger_grid(
    cache_directory, monkeypatch, device_rate, max_side, expected_side
):
    def create_engine(side):
        if side > max_side:
            raise SizeError("out of memory")
        sides.append(side)
        return SimpleNamespace(kernel_configs=SimpleNamespace(dense=[KernelConfig(4)]))

    def measure_rate(_engine, config):
        update_count, latency = sides[-1] ** 2 * config.generations, 2e-4
        return update_count / (update_count / device_rate + latency)

    sides = []
    monkeypatch.setattr(autotune, "_measure_rate", measure_rate)
    assert autotune.measure_untuned_rate("key", create_engine) > 0.6 * device_rate
    assert sides[-1] == expected_side


def test_tuning_is_exact_and_cached(cache_directory, monkeypatch):
    monkeypatch.setattr(autotune, "SCRATCH_SIDES", (256,))
    monkeypatch.setattr(engine_module, "_DEPTHS", (1, 2))
    engine, reference = create_engine_pair("wgpu", 300, 70)
    rate = engine.measure_update_rate()
    assert engine.measure_update_rate() == rate != engine.update_rate
    engine.tune_kernels()
    engine.step(9)
    reference.step(9)
    assert_same_cells(engine, reference)
    later_engine, _ = create_engine_pair("wgpu", 8, 8)
    assert later_engine.is_tuned
    assert later_engine.kernel_configs == engine.kernel_configs


def test_buffers_are_freed_with_their_engine(engine_class):
    handles = engine_class.open_device().handles
    gc.collect()
    pointers = set(handles)
    engine = engine_class(Grid(64, 64), Rule())
    assert len(handles) == len(pointers) + 2
    del engine
    assert set(handles) == pointers


def test_engine_refuses_grid_beyond_one_buffer(engine_class):
    with pytest.raises(SizeError, match="one buffer"):
        engine_class(Grid(64, engine_class.get_max_packed_bytes() // 8 + 1), Rule())


@pytest.mark.parametrize("has_queued_steps", [False, True])
def test_lost_device_raises_on_every_later_call(monkeypatch, has_queued_steps):
    device = device_module.WgpuDevice(list_adapters()[0])
    monkeypatch.setattr(engine_module, "_open_device", lambda _: device)
    universe = Universe(100, 100, engine="wgpu", skip_settled=False)
    universe.toggle(1, 1)
    universe.step(1)
    assert universe.cell(1, 1) == 0
    universe.step(has_queued_steps)
    device.handle.destroy()
    for read in universe.to_array, universe.digest, universe.wait:
        with pytest.raises(EngineError, match="was lost"):
            read()


def test_each_gpu_is_listed_once_and_software_only_without_one():
    def create_adapter(backend, kind, device_id):
        keys = "backend_type", "adapter_type", "device_id", "vendor_id"
        return SimpleNamespace(info=dict(zip(keys, (backend, kind, device_id, 1), strict=True)))

    software, integrated = (
        create_adapter("Vulkan", "CPU", 0),
        create_adapter("D3D12", "IntegratedGPU", 1),
    )
    identical = [create_adapter("Vulkan", "DiscreteGPU", 2) for _ in range(2)]
    duplicates = [create_adapter(backend, "DiscreteGPU", 2) for backend in ("D3D12", "OpenGL")]
    assert select_adapters([software, integrated, *duplicates, *identical]) == [
        *identical,
        integrated,
    ]
    assert select_adapters([software]) == [software]


@pytest.mark.parametrize("has_driver", [True, False])
def test_driver_prints_nothing(has_driver):
    environment = {name: value for name, value in os.environ.items() if name != "XDG_RUNTIME_DIR"}
    if not has_driver:
        environment["VK_ICD_FILENAMES"] = environment["VK_DRIVER_FILES"] = os.devnull
    command = [sys.executable, "-m", "gpulife", "info"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert process.stderr == ""
    assert ("wgpu found no GPU" in " ".join(process.stdout.split())) != has_driver
