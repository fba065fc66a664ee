"""Patterns from text, as RLE, and saved."""

from dataclasses import replace

import numpy as np
import pytest

from gpulife import Pattern, Universe, load_pattern, pattern_named, save
from gpulife.errors import ArgumentError, FileError, PatternError

GLIDER = Pattern.from_array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])


@pytest.mark.parametrize(
    "text", ["bo$2bo$3o!", ".O.\n..O\nOOO", "\n    .O.\n    ..O\n    OOO\n    "]
)
def test_text_is_parsed(text):
    assert Pattern.from_text(text) == GLIDER


def test_rle_keeps_margins_and_metadata():
    assert GLIDER.to_rle() == "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!\n"
    padded = Pattern.from_array(np.pad(GLIDER.to_array() * 2, 2))
    pattern = replace(padded, name="é", comments=("a",), generation=4, position=(-3, 9))
    copy = Pattern.from_text(pattern.to_rle("345/2/4"))
    assert (copy, copy.name, copy.comments) == (pattern, "é", ("a",))
    assert (copy.generation, copy.position, copy.rule.state_count) == (4, (-3, 9), 4)


@pytest.mark.parametrize("suffix", [".rle", ".mc", ".gpulife", ".cells", ".lif", ".npy", ".png"])
def test_saved_pattern_loads(suffix, tmp_path):
    save(pattern := pattern_named("gosper-gun"), tmp_path / f"gun{suffix}")
    assert load_pattern(tmp_path / f"gun{suffix}").trimmed() == pattern


def test_array_keeps_margins_and_states(tmp_path):
    states = np.pad(GLIDER.to_array() * 5, 2)
    save(Pattern.from_array(states), tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), states)


def test_rule_of_universe_is_not_lost(tmp_path):
    pattern = Universe.from_array(np.eye(4), "B36/S23").to_pattern()
    save(pattern, tmp_path / "a.rle")
    assert str(load_pattern(tmp_path / "a.rle").rule) == "B36/S23"
    with pytest.raises(FileError, match="would lose the rule"):
        save(pattern, tmp_path / "a.cells")


def test_invalid_input_is_refused(tmp_path):
    with pytest.raises(ArgumentError, match="text must be"):
        Pattern.from_text([".O"])
    with pytest.raises(PatternError, match="below 2"):
        save(Pattern.from_array([[2]]), tmp_path / "a.rle")
    assert not list(tmp_path.iterdir())
