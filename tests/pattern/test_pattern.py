import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife.errors import ArgumentError, PatternError, SizeError
from gpulife.formats import parse_pattern
from gpulife.geometry import TILE_SIZE, WORD_BITS
from gpulife.pattern import Pattern
from gpulife.pattern.builder import PatternBuilder
from gpulife.pattern.tile_rows import find_max_state, invert_raster, iter_tile_rows
from gpulife.raster import unpack_states
from tests.support.cells import state_arrays, trim_array


@given(state_arrays())
def test_array_raster_and_pickle_round_trip(states):
    pattern = Pattern.from_array(states)
    assert np.array_equal(pattern.to_array(), states)
    assert pattern.population == np.count_nonzero(states)
    assert pattern.plane_count == max(1, int(states.max()).bit_length())
    assert find_max_state(pattern.tile_rows) == states.max()
    assert Pattern.from_raster(pattern) == pattern == pickle.loads(pickle.dumps(pattern))


@given(state_arrays(), st.integers(-4, 4))
def test_transforms_match_numpy(states, quarter_turns):
    pattern = Pattern.from_array(states)
    assert pattern.rotated(quarter_turns) == Pattern.from_array(np.rot90(states, -quarter_turns))
    assert pattern.flipped_horizontally() == Pattern.from_array(states[:, ::-1])
    assert pattern.flipped_vertically() == Pattern.from_array(states[::-1])
    assert pattern.trimmed() == Pattern.from_array(trim_array(states))


@given(state_arrays(max_state_count=2))
def test_invert_raster_leaves_padding_bits_clear(states):
    inverted = Pattern.from_raster(invert_raster(Pattern.from_array(states)))
    assert inverted == Pattern.from_array(1 - states)


def test_iter_blocks_splits_at_wide_gaps():
    states = np.zeros((130, 5000), np.uint8)
    states[[0, 0, 0, 129], [0, 200, 4999, 64]] = 1
    blocks = list(Pattern.from_array(states).iter_blocks())
    assert [(x, y, cells.shape[1:]) for x, y, cells in blocks] == [
        (0, 0, (64, 4)),
        (4992, 0, (64, 1)),
        (64, 128, (2, 1)),
    ]
    for x, y, cells in blocks:
        expected = states[y : y + TILE_SIZE, x : x + cells.shape[2] * WORD_BITS]
        assert np.array_equal(unpack_states(cells, expected.shape[1]), expected)


def test_sparse_pattern_memory_is_independent_of_area():
    distance = 2**40
    tracemalloc.start()
    pattern = parse_pattern(f"2o{distance}${distance}bo!")
    transformed = pattern.rotated(1).flipped_vertically()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert transformed == parse_pattern(f"o{distance - 1}${distance}bo${distance}bo!")
    assert peak_bytes < 50e6
    with pytest.raises(SizeError, match="memory"):
        pattern.to_array()


def test_trimmed_offsets_position_and_rotated_preserves_metadata():
    pattern = parse_pattern("#CXRLE Pos=10,20 Gen=3\n#N pair\nx = 9, y = 9, rule = B2/S\n2$3b2o!")
    assert pattern.trimmed().position == (13, 22)
    rotated = pattern.rotated()
    assert (rotated.name, rotated.rule, rotated.position) == ("pair", pattern.rule, None)
    assert repr(pattern) == "<Pattern 'pair': 9x9, population 2, B2/S>"


def test_rotated_rejects_fractional_quarter_turns():
    with pytest.raises(ArgumentError, match=r"quarter_turns must be an integer, got 1\.5"):
        Pattern.from_array([[1, 0]]).rotated(1.5)


def test_equality_compares_only_size_and_cells():
    block = Pattern.from_array([[1, 1], [1, 1]])
    assert {block, parse_pattern("#N block\n2o$2o!")} == {block}
    for other in [[1, 1], [1, 0]], [[1, 1], [1, 2]], [[1, 1, 0], [1, 1, 0]]:
        assert block != Pattern.from_array(other)


def test_pattern_is_immutable():
    states = np.ones((2, 2), np.uint8)
    pattern = Pattern.from_array(states)
    states[:] = 0
    for block in pattern.iter_blocks():
        with pytest.raises(ValueError, match="read-only"):
            block.cells[:] = 0
    for tile_row in iter_tile_rows(pattern):
        tile_row.cells[:] = 0
    assert pattern.to_array().all()
    with pytest.raises(dataclasses.FrozenInstanceError):
        pattern.width = 3


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 0], "2 dimensions"),
        ([[1, 0], [1]], "differ in length"),
        ([["o"]], "numbers"),
        ([[256]], "got 256"),
        ([[-1]], "got -1"),
        ([[0.5]], "got 0.5"),
        ([[np.nan]], "got nan"),
    ],
)
def test_from_array_rejects_invalid_arrays(cells, message):
    with pytest.raises(PatternError, match=message):
        Pattern.from_array(cells)


def test_builder_accepts_unsorted_and_duplicate_cells():
    generator = np.random.default_rng(1)
    builder, states = PatternBuilder(plane_count=1), np.zeros((200, 300), np.uint8)
    for _ in range(3):
        xs, ys = generator.integers(300, size=900), generator.integers(200, size=900)
        builder.paint_cells(xs, ys)
        states[ys, xs] = 1
    assert Pattern.from_tile_rows(300, 200, builder.pop_tile_rows()) == Pattern.from_array(states)
