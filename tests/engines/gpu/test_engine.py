"""Cases beyond the conformance suite: other devices, extreme rules, 64-bit offsets and errors."""

import base64
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpulife import Universe
from gpulife.engines.base import list_all_runs
from gpulife.engines.gpu.cuda import driver
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.engines.gpu.launch_config import DeviceProperties, select_kernel_configs
from gpulife.engines.hashing import compute_digest_terms, compute_word_index
from gpulife.errors import EngineError, SizeError
from gpulife.geometry import Grid, Viewport, ceil_div
from gpulife.raster import pack_states, unpack_states
from gpulife.rules import Rule
from gpulife.rules.compiler import compile_rule
from tests.support.engines import assert_same_cells, create_engine_pair
from tests.support.fake_gpu import ATTRIBUTES

RTX_4090 = DeviceProperties(89, 128, 2_520_000_000, 1_008_000_000_000)


def create_copy_rulestring(bit_index):
    """Return the rule that copies neighbour `bit_index` to each cell, and so has no gates."""
    truth_table = np.packbits(np.arange(512) >> bit_index & 1)
    return "MAP" + base64.b64encode(truth_table.tobytes()).decode()


def assert_steps_match_reference(engine, reference, generations):
    runs = list_all_runs(engine.grid)
    depth = engine.tile_depths[-1]
    np.testing.assert_array_equal(engine.step_tiles(depth, runs), reference.step_tiles(depth, runs))
    for instance in engine, reference:
        instance.swap_buffers()
        instance.step(generations)
    assert_same_cells(engine, reference)


def test_depth_16_pipeline_of_rtx_4090_matches_reference(gpu):
    engine, reference = create_engine_pair("cupy", 1985, 45)
    engine.kernel_configs = select_kernel_configs(compile_rule(engine.rule, 3), RTX_4090)
    assert [config.generations for config in engine.kernel_configs.dense] == [16, 4, 1]
    assert_steps_match_reference(engine, reference, 37)


@pytest.mark.parametrize(
    ("rule", "wraps"),
    [
        ("B2/S345/256", False),
        ("B/S012345678", True),
        (create_copy_rulestring(8), True),
        ("B0/S", False),
    ],
)
def test_extreme_rules_match_reference(gpu, rule, wraps):
    assert_steps_match_reference(*create_engine_pair("cupy", 97, 70, rule, wraps), generations=16)


def test_widths_1_to_130_match_reference(gpu):
    for width in range(1, 131):
        engine, reference = create_engine_pair("cupy", width, 4, seed=width)
        engine.step(8)
        reference.step(8)
        assert_same_cells(engine, reference)


def test_33_generations_take_5_launches(fake_driver):
    engine, _ = create_engine_pair("cupy", 64, 8)
    engine.prepare_kernels(33, include_tiles=False)
    initial_count = fake_driver.launch_count
    engine.step(33)
    assert fake_driver.launch_count - initial_count == 5


@pytest.mark.parametrize(("width", "height"), [(2**19 + 3, 2**16 + 64), (2**32 + 67, 9)])
def test_tile_operations_address_cells_beyond_4_gigabytes(gpu, width, height):
    grid = Grid(width, height)
    if CupyEngine.compute_required_bytes(grid) > CupyEngine.get_free_bytes():
        pytest.skip("the GPU has too little free memory")
    engine = CupyEngine(grid, Rule())
    top, word_column = height - 3, grid.word_count - 1
    blinker = np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0]], np.uint8)
    engine.write_words(top, word_column, pack_states(blinker, 1))
    runs = np.array([[grid.tile_row_count - 1, word_column, 1]])

    assert engine.step_tiles(1, runs).tolist() == [0]
    engine.swap_buffers()
    cells = engine.read_words(top, 3, word_column, 1)
    np.testing.assert_array_equal(unpack_states(cells, 3), blinker.T)
    assert engine.count_tiles(runs).tolist() == [3]
    rows = np.arange(top, height, dtype=np.uint64)
    word_indices = compute_word_index(
        np.uint64(0), rows, np.uint64(word_column), np.uint64(grid.word_count)
    )
    terms = compute_digest_terms(word_indices, cells.ravel())
    assert engine.compute_digest_sums(runs, 0) == tuple(int(half.sum()) for half in terms)
    np.testing.assert_array_equal(engine.render_view(Viewport(width - 3, top, 3, 3, 0)), blinker.T)
    assert engine.render_view(Viewport(word_column >> 1, top >> 7, 1, 1, 7)).tolist() == [[1]]


@pytest.mark.parametrize("shift", [9, 33])
def test_view_block_larger_than_grid_has_correct_density(gpu, shift):
    engine, _ = create_engine_pair("cupy", 300, 200, density=1)
    expected = ceil_div(255 * 300 * 200, 4**shift)
    assert engine.render_view(Viewport(0, 0, 1, 1, shift)).item() == expected


def test_device_image_outlives_later_renders_and_engine(gpu):
    engine, reference = create_engine_pair("cupy", 100, 50)
    viewport = Viewport(0, 0, 100, 50, 0)
    image = engine.render_device_view(viewport)
    engine.clear_buffers()
    assert not engine.render_view(viewport).any()
    del engine
    np.testing.assert_array_equal(image.to_host(), reference.render_view(viewport))


def test_engine_accepts_calls_from_different_threads(gpu):
    def call_on_new_thread(function, *arguments):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()

    engine, reference = call_on_new_thread(create_engine_pair, "cupy", 100, 50)
    call_on_new_thread(engine.step, 9)
    reference.step(9)
    call_on_new_thread(assert_same_cells, engine, reference)


def test_engine_allocates_about_two_buffers_and_frees_them(fake_driver):
    gc.collect()
    free_bytes = CupyEngine.get_free_bytes()
    engine, _ = create_engine_pair("cupy", 1024, 512)
    for _ in range(3):
        engine.step_tiles(1, list_all_runs(engine.grid))
        engine.render_view(Viewport(0, 0, 64, 32, 4))
    assert 2 <= (free_bytes - CupyEngine.get_free_bytes()) / engine.grid.packed_bytes < 2.1
    del engine
    assert CupyEngine.get_free_bytes() == free_bytes


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (Grid(2**22, 2**22), r"2,199,023,255,552 bytes with [\d,]+ free: the GPU is out of memory"),
        (Grid(1, 2**31 + 1), "at most 8589934592x2147483648 on a GPU, got 1x2147483649"),
    ],
)
def test_oversized_grid_raises_size_error(gpu, grid, message):
    with pytest.raises(SizeError, match=message):
        CupyEngine(grid, Rule())


def test_no_device_error_names_remedy(fake_driver):
    fake_driver.has_device = False
    with pytest.raises(EngineError, match="CUDA_VISIBLE_DEVICES"):
        CupyEngine.get_device_name()


def test_dense_step_addresses_cells_beyond_4_gigabytes(gpu):
    grid = Grid(2**19 + 3, 2**16 + 64)
    if gpu is not None or CupyEngine.compute_required_bytes(grid) > CupyEngine.get_free_bytes():
        pytest.skip("this test needs a real GPU with 9 GB free")
    engine, (reference, _) = CupyEngine(grid, Rule()), create_engine_pair("reference", 128, 128)
    soup = reference.read_words(40, 40, 0, 1) & np.uint64(0xFFFFFF << 20)
    reference.clear_buffers()
    reference.write_words(40, 0, soup)
    engine.write_words(grid.height - 60, grid.word_count - 3, soup)
    for instance in engine, reference:
        instance.step(13)
    actual = engine.read_words(grid.height - 80, 80, grid.word_count - 3, 1)
    np.testing.assert_array_equal(actual, reference.read_words(20, 80, 0, 1))
    assert actual.any()


def test_driver_calls_restore_callers_context(fake_driver):
    bindings, foreign_context = driver.load_bindings(), 0xF00
    bindings.cuCtxPushCurrent(foreign_context)
    engine, _ = create_engine_pair("cupy", 64, 8)
    engine.step(1)
    engine.count_population()
    del engine
    assert int(bindings.cuCtxPopCurrent()[1]) == foreign_context


def test_one_process_uses_two_devices(fake_driver, monkeypatch):
    monkeypatch.setattr(fake_driver, "device_count", 2)
    universes = [Universe(70, 40, engine=name) for name in ("cupy:1", "cupy:0", "reference")]
    for universe in universes:
        universe.randomize(0.4, seed=1)
    universes += [universes[0].copy(), universes[1].copy("cupy:1")]
    for universe in universes:
        universe.step(1)
    assert len({universe.digest() for universe in universes}) == 1
    assert [universe._backend.engine.device.ordinal for universe in universes[:2]] == [1, 0]
    with pytest.raises(EngineError, match="must be below 2, got 2"):
        Universe(70, 40, engine="cupy:2")


def test_integrated_gpu_reports_available_host_memory(fake_driver, monkeypatch):
    monkeypatch.setitem(ATTRIBUTES, "INTEGRATED", 1)
    monkeypatch.setattr(driver, "get_free_memory", lambda: 12345)
    assert driver.Device(0).get_free_bytes() == 12345
