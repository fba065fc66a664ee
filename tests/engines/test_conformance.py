"""Compares every engine with the reference. Without a GPU, they use a fake or a software driver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulife.engines.base import list_all_runs
from gpulife.geometry import Viewport, count_blocks
from tests.support.engines import assert_same_cells, create_engine_pair, heights, read_cells, widths

# The reference engine is the oracle; test_reference.py tests it.
pytestmark = pytest.mark.parametrize("engine_name", ["cuda", "cupy", "wgpu", "cpu"], indirect=True)

seeds = st.integers(0, 2**32)
# One rule for each separate code path: B0, asymmetric neighbourhoods, and multiple planes.
RULES = ["B0123478/S01234678", "B2/S34H", "B2-a/S12", "345/2/4"]
rules = st.sampled_from(["B3/S23", "345/2/4"])


def sample_runs(grid, seed):
    is_selected = np.random.default_rng(seed).random((grid.tile_row_count, grid.word_count)) < 0.6
    is_selected[-1, -1] = True
    row, column = np.nonzero(np.diff(is_selected, axis=1, prepend=False, append=False))
    return np.stack([row[::2], column[::2], column[1::2] - column[::2]], axis=1)


@settings(max_examples=30)
@given(widths, heights, st.lists(st.integers(1, 36), min_size=1, max_size=3), st.booleans(), seeds)
def test_any_sequence_of_step_lengths_matches_reference(
    engine_name, width, height, step_lengths, wraps, seed
):
    engine, reference = create_engine_pair(engine_name, width, height, wraps=wraps, seed=seed)
    for generations in step_lengths:
        engine.step(generations)
    reference.step(sum(step_lengths))
    assert_same_cells(engine, reference)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("width", "height", "wraps"), [(2111, 70, True), (5, 3, True), (130, 67, False)]
)
def test_each_rule_family_matches_reference(engine_name, rule, width, height, wraps):
    engine, reference = create_engine_pair(engine_name, width, height, rule, wraps)
    for generations in (1, 17):
        engine.step(generations)
        reference.step(generations)
        assert_same_cells(engine, reference)


def test_tall_grid_matches_reference(engine_name):
    engine, reference = create_engine_pair(engine_name, 700, 2500)
    engine.step(35)
    reference.step(35)
    assert_same_cells(engine, reference)


def test_set_rule_applies_to_later_steps(engine_name):
    engine, reference = create_engine_pair(engine_name, 300, 90)
    new_rule = create_engine_pair("reference", 1, 1, RULES[0])[0].rule
    for instance in (engine, reference):
        instance.step(9)
        instance.set_rule(new_rule)
        instance.step(9)
    assert_same_cells(engine, reference)


@settings(max_examples=20)
@given(widths, heights, rules, st.booleans(), st.sampled_from([0.02, 0.3]), seeds, st.data())
def test_step_tiles_matches_reference_in_masks_and_both_buffers(
    engine_name, width, height, rule, wraps, density, seed, data
):
    engine, reference = create_engine_pair(engine_name, width, height, rule, wraps, seed, density)
    depth = data.draw(st.sampled_from(engine.tile_depths))
    runs = sample_runs(engine.grid, seed)
    np.testing.assert_array_equal(engine.step_tiles(depth, runs), reference.step_tiles(depth, runs))
    for _ in range(2):
        assert_same_cells(engine, reference)
        engine.swap_buffers()
        reference.swap_buffers()


@settings(max_examples=15)
@given(widths, heights, rules, seeds, st.sampled_from([0, 2**33 + 64]))
def test_tile_counts_and_digest_sums_match_reference(
    engine_name, width, height, rule, seed, first_row
):
    engine, reference = create_engine_pair(
        engine_name, width, height, rule, seed=seed, density=0.03
    )
    for runs in (list_all_runs(engine.grid), sample_runs(engine.grid, seed)):
        np.testing.assert_array_equal(engine.count_tiles(runs), reference.count_tiles(runs))
        assert engine.compute_digest_sums(runs, first_row) == reference.compute_digest_sums(
            runs, first_row
        )


@settings(max_examples=25)
@given(widths, heights, rules, st.integers(0, 8), st.sampled_from([0.0003, 0.4, 1]), st.data())
def test_render_view_matches_reference(engine_name, width, height, rule, shift, density, data):
    engine, reference = create_engine_pair(engine_name, width, height, rule, density=density)
    block_counts = count_blocks(width, shift), count_blocks(height, shift)
    origin = [data.draw(st.integers(0, block_count - 1)) for block_count in block_counts]
    size = [data.draw(st.integers(1, min(block_count, 150))) for block_count in block_counts]
    viewport = Viewport(*origin, *size, shift)
    expected = reference.render_view(viewport)
    counts = reference.count_tiles(list_all_runs(engine.grid)).reshape(
        engine.grid.tile_row_count, -1
    )
    np.testing.assert_array_equal(engine.render_view(viewport), expected)
    np.testing.assert_array_equal(engine.render_view(viewport, counts), expected)
    if (device_image := engine.render_device_view(viewport)) is not None:
        np.testing.assert_array_equal(device_image.to_host(), expected)


def test_write_words_accepts_strided_input_and_read_words_returns_a_copy(engine_name):
    engine, _ = create_engine_pair(engine_name, 640, 70, "345/2/4")
    expected = read_cells(engine)
    block = np.arange(2 * 10 * 6, dtype=np.uint64).reshape(2, 10, 6)[:, ::2, ::2]
    engine.write_words(61, 4, block)
    expected[:, 61:66, 4:7] = block
    np.testing.assert_array_equal(read_cells(engine), expected)
    engine.read_words(61, 5, 4, 3)[:] = 0
    np.testing.assert_array_equal(engine.read_words(61, 5, 4, 3), block)


def test_clear_buffers_zeroes_both_buffers(engine_name):
    engine, _ = create_engine_pair(engine_name, 200, 70)
    engine.step(1)
    engine.clear_buffers()
    for _ in range(2):
        assert not read_cells(engine).any()
        engine.swap_buffers()
