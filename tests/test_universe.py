import copy
import os
import pickle
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife import GpulifeError, Pattern, Rule, Universe, pattern_named
from gpulife.engines.reference import ReferenceEngine
from tests.support.engines import compute_soup_digest, generate_random_states

side_lengths = st.sampled_from([1, 2, 63, 64, 65, 130, 200])
offsets = st.integers(-300, 300)
rules = st.sampled_from([Rule("B3/S23"), Rule("345/2/5")])


def index_wrapped_box(array, x, y, width, height):
    """Return the NumPy index of a box that wraps around the edges of `array`."""
    row_count, column_count = array.shape
    return np.ix_((y + np.arange(height)) % row_count, (x + np.arange(width)) % column_count)


@given(
    side_lengths,
    side_lengths,
    side_lengths,
    side_lengths,
    offsets,
    offsets,
    rules,
    st.sampled_from(["or", "xor", "replace"]),
)
def test_stamp_and_to_array_wrap_on_torus(width, height, box_width, box_height, x, y, rule, mode):
    cells = generate_random_states(width, height, rule, 1)
    states = generate_random_states(min(box_width, width), min(box_height, height), rule, 2)
    box = (x, y, *states.shape[::-1])
    universe = Universe.from_array(cells, rule, "cpu")
    universe.stamp(Pattern.from_array(states), x, y, mode)
    previous = cells[index_wrapped_box(cells, *box)]
    expected = {
        "or": np.where(states, states, previous),
        "xor": np.where(states, np.where(previous, 0, states), previous),
        "replace": states,
    }[mode]
    cells[index_wrapped_box(cells, *box)] = expected
    np.testing.assert_array_equal(universe.to_array(), cells)
    np.testing.assert_array_equal(universe.to_array(box), expected)
    assert universe.population == np.count_nonzero(cells)


@given(st.lists(st.tuples(offsets, offsets), max_size=4, unique=True), offsets, offsets)
def test_region_of_sparse_universe_contains_every_cell(points, x, y):
    universe, cells = Universe(4097, 129, engine="cpu"), np.zeros((129, 4097), np.uint8)
    for column, row in points:
        universe.toggle(column, row)
        cells[row % 129, column % 4097] ^= 1
    box = (x, y, 4090, 129)
    np.testing.assert_array_equal(
        universe.to_pattern(box).to_array(), cells[index_wrapped_box(cells, *box)]
    )


@given(side_lengths, side_lengths, offsets, offsets, rules)
def test_fill_depends_only_on_seed_and_position(box_width, box_height, x, y, rule):
    reference = Universe(300, 210, engine="reference")
    reference.randomize(0.3, seed=5)
    cells = generate_random_states(200, 200, rule, 3)
    universe = Universe.from_array(cells, rule, "cpu")
    universe.fill((x, y, box_width, box_height), 0.3, seed=5)
    box_index = index_wrapped_box(cells, x, y, box_width, box_height)
    cells[box_index] = reference.to_array((0, 0, 200, 200))[box_index]
    np.testing.assert_array_equal(universe.to_array(), cells)


@pytest.mark.parametrize("density", [0, 0.001, 0.37, 0.5, 0.99, 1])
def test_soup_has_requested_density_and_no_autocorrelation(density):
    universe = Universe(2000, 2100, engine="cpu")
    universe.randomize(density, seed=9)
    cells = universe.to_array()
    deviation = (density * (1 - density)) ** 0.5
    for axis, sample_count in ((None, cells.size), (0, 2100), (1, 2000)):
        assert np.abs(cells.mean(axis) - density).max() <= 6 * deviation / sample_count**0.5
    for shift, axis in ((1, 0), (1, 1), (64, 1)):
        joint_density = (cells & np.roll(cells, shift, axis)).mean()
        assert abs(joint_density - density**2) <= 12 * deviation / cells.size**0.5


def test_soups_and_digests_match_pinned_values(engine_name):
    """Stored logs and seeds depend on these values."""
    universe = Universe(200, 70, engine=engine_name)
    assert universe.digest() == "db79b0bb2c3d7268c54199cebab79343"
    universe.randomize(0.5, seed=1)
    assert (universe.population, universe.digest()) == (7019, "ba0abe8b3877b1d7a0078e56944f5a36")
    universe.randomize(0.37, seed=2**64 - 1)
    assert (universe.population, universe.digest()) == (5166, "965191e4e24fe718d226a3185241c7cf")


def test_multiplane_digest_matches_pinned_value():
    assert (
        Universe.from_array([[1, 2, 0], [3, 0, 1]], "345/2/4").digest()
        == "c23293caa9be4d8af1a99c719ecfa0bc"
    )


def test_digest_depends_only_on_size_and_cells():
    cells = generate_random_states(100, 80, Rule(), 1)
    digest = Universe.from_array(cells).digest()
    other = Universe.from_array(cells, "/2/3", threads=1)
    other.generation = 7
    assert other.digest() == digest
    variants = [cells.T, np.roll(cells, 1, 0), np.pad(cells, ((0, 1), (0, 0)))]
    assert digest not in [Universe.from_array(variant).digest() for variant in variants]


def test_randomize_returns_generated_seed():
    first, second = Universe(64, 64), Universe(64, 64)
    second.randomize(seed=first.randomize())
    assert first.digest() == second.digest()
    second.randomize()
    assert first.digest() != second.digest()


def test_bounding_box_wraps_only_with_across_seam():
    universe = Universe(1000, 700)
    assert universe.bounding_box() is None
    universe.stamp(pattern_named("gosper-gun"), -10, -3)
    assert universe.bounding_box() == (0, 0, 992, 700)
    assert universe.bounding_box(across_seam=True) == (990, 697, 36, 9)


@given(st.integers(9, 700), st.integers(9, 700), st.integers(-4, 4), st.integers(-4, 4))
def test_bounding_box_of_glider_on_seam_is_3x3(width, height, x, y):
    universe = Universe(width, height)
    universe.stamp(pattern_named("glider"), x, y)
    assert universe.bounding_box(across_seam=True) == (x % width, y % height, 3, 3)


@pytest.mark.parametrize(
    "copy_universe",
    [copy.copy, copy.deepcopy, lambda universe: pickle.loads(pickle.dumps(universe))],
)
def test_copy_and_pickle_modules_create_independent_copies(copy_universe):
    universe = Universe(70, 50, "/2/3", wraps=np.False_)
    universe.randomize(np.float16(0.5), seed=1)
    universe.step(np.uint8(3))
    duplicate = copy_universe(universe)
    assert (repr(duplicate), duplicate.digest()) == (repr(universe), universe.digest())
    duplicate.toggle(0, 0)
    assert duplicate.digest() != universe.digest()


def test_copy_to_another_engine_is_equal_and_independent():
    universe = Universe(70, 50, "B36/S23", wraps=False)
    universe.randomize(seed=1)
    universe.step(3)
    duplicate = universe.copy("reference")
    assert (duplicate.rule, duplicate.generation, duplicate.wraps) == (Rule("HighLife"), 3, False)
    assert duplicate.digest() == universe.digest()
    duplicate.toggle(0, 0)
    assert duplicate.digest() != universe.digest()


def test_stamping_overlapping_region_reads_it_before_writing():
    cells = generate_random_states(70, 200, Rule(), 1)
    universe = Universe.from_array(cells)
    universe.stamp(universe.get_region(), 3, 70, "replace")
    np.testing.assert_array_equal(universe.to_array(), np.roll(cells, (70, 3), (0, 1)))


def test_rule_change_clears_out_of_range_states():
    universe = Universe.from_array([[0, 1, 2, 3]], "345/2/4")
    for rule, cells in (("/2/20", [0, 1, 2, 3]), ("/2/3", [0, 1, 2, 0]), ("Life", [0, 1, 0, 0])):
        universe.rule = rule
        assert universe.to_array().tolist() == [cells]


def test_pass_depth_is_that_of_the_active_engine(monkeypatch):
    universe = Universe(8, 8, engine="cpu")
    assert (universe.pass_depth, universe.copy("reference").pass_depth) == (32, 1)
    monkeypatch.setattr(ReferenceEngine, "pass_depth", 5)
    assert universe.copy("reference").pass_depth == 5


def test_b0_population_alternates_between_full_and_empty():
    universe = Universe(4, 4, "B0/S")
    populations = [(universe.step(), universe.population)[1] for _ in range(2)]
    assert populations == [16, 0]


@pytest.mark.parametrize(
    ("invalid_call", "expected_message"),
    [
        (lambda universe: Universe(0, 5), "at least 1x1"),
        (lambda universe: Universe(2.5, 5), "integer"),
        (lambda universe: Universe(5, 5, "B9/S"), "B9/S"),
        (lambda universe: Universe(5, 5, "B3/S23:T6,6"), ":T6,6"),
        (lambda universe: Universe(5, 5, engine="opencl"), "unknown engine"),
        (lambda universe: Universe(5, 5, backend="sparse"), "unknown backend"),
        (lambda universe: Universe(5, 5, threads=0), "threads"),
        (lambda universe: Universe.from_array([[2]]), "states"),
        (lambda universe: setattr(universe, "generation", 1e3), "integer"),
        (lambda universe: universe.step(-1), "at least 0"),
        (lambda universe: universe.randomize(50), "density"),
        (lambda universe: universe.randomize(float("nan")), "density"),
        (lambda universe: universe.randomize("0.5"), "density"),
        (lambda universe: universe.randomize(seed=2**64), "seed"),
        (lambda universe: universe.stamp(pattern_named("gosper-gun"), 0, 0), "does not fit"),
        (lambda universe: universe.stamp(pattern_named("glider"), 8, 0), "outside"),
        (lambda universe: universe.stamp(pattern_named("glider"), 0, 0, "and"), "mode"),
        (lambda universe: universe.stamp("glider", 0, 0), "pattern_named"),
        (lambda universe: universe.toggle(-1, 0), "outside"),
        (lambda universe: universe.to_array((0, 0, 11, 1)), "does not fit"),
        (lambda universe: universe.to_array((0, 0)), "x, y, width, height"),
    ],
)
def test_invalid_call_raises_and_leaves_universe_unchanged(invalid_call, expected_message):
    universe = Universe(10, 10, wraps=False)
    universe.randomize(seed=1)
    initial_digest = universe.digest()
    with pytest.raises(GpulifeError, match=expected_message):
        invalid_call(universe)
    assert (universe.digest(), universe.generation) == (initial_digest, 0)


@pytest.mark.parametrize("skip_settled", [True, False])
def test_blinker_oscillates_at_cell_index_above_2_to_the_32(skip_settled):
    width, height = 66001, 65700
    universe = Universe(width, height, engine="cpu", skip_settled=skip_settled)
    universe.stamp(Pattern.from_array([[1, 1, 1]]), width - 2, height - 2)
    initial_digest = universe.digest()
    universe.step(1)
    assert universe.bounding_box() == (width - 1, height - 3, 1, 3)
    universe.step(9)
    assert (universe.population, universe.digest()) == (3, initial_digest)


def test_sigint_leaves_cells_consistent_with_generation():
    universe = Universe(2048, 2048, engine="cpu", skip_settled=False)
    universe.randomize(seed=1)
    universe.prepare()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        universe.step(10**12)
    assert universe.digest() == compute_soup_digest(universe.generation)


@pytest.mark.parametrize(("rule", "expected_state"), [("Life", 1), ("/2/3", 1), ("/2/256", 255)])
def test_array_of_0_and_255_is_a_mask_unless_rule_has_state_255(rule, expected_state):
    universe = Universe.from_array([[0, 255], [255, 0]], rule)
    assert universe.to_array().tolist() == [[0, expected_state], [expected_state, 0]]


def test_array_with_255_and_another_state_is_rejected():
    with pytest.raises(GpulifeError, match="states must be below 2"):
        Universe.from_array([[1, 255]])


def test_only_pattern_of_whole_grid_has_metadata():
    universe = Universe(8, 8)
    universe.name, universe.author, universe.comments = "name", "author", ("comment",)
    pattern = universe.to_pattern()
    assert (pattern.name, pattern.author, pattern.comments) == ("name", "author", ("comment",))
    assert universe.to_pattern((0, 0, 4, 4)).name is None


def test_memory_limit_is_validated_and_carried_to_copies(tmp_path):
    universe = Universe.from_array(np.eye(8), engine="cpu", memory_limit=10**9)
    gpulife.save(universe, tmp_path / "diagonal.rle")
    loaded = gpulife.load(tmp_path / "diagonal.rle", memory_limit=10**9)
    for derived in (universe.copy(), pickle.loads(pickle.dumps(universe)), loaded):
        assert derived.memory_limit == 10**9
    assert Universe(8, 8).memory_limit is None
    with pytest.raises(ValueError, match="memory_limit must be at least 1"):
        Universe(8, 8, memory_limit=0)
