"""gpulife and bgolly derive the same transition function from each rulestring."""

import random
import re

import numpy as np
import pytest

from gpulife.rules import Rule
from gpulife.rules.neighbourhoods import compute_hensel_classes
from tests.rules.samples import RULESTRING_GENERATORS, add_state_count
from tests.support import golly

SOUP_SIZE = 96


def step_cells(cells, rule):
    live = np.pad(cells == 1, 1)
    index = np.zeros(cells.shape, int)
    for y, x in np.ndindex(3, 3):
        index = index << 1 | live[y : y + len(cells), x : x + len(cells)]
    aged = np.where(cells, (cells + 1) % rule.state_count, 0)
    return np.where((cells < 2) & (rule.table[index] == 1), 1, aged)


def encode_state(state):
    prefix, letter = divmod(state - 1, 24)
    return (chr(ord("o") + prefix) if prefix else "") + chr(ord("A") + letter) if state else "."


STATES_BY_SYMBOL = {encode_state(state): state for state in range(256)} | {"b": 0, "o": 1}


def decode_rle(text):
    lines = [[]]
    body = "".join(line for line in text.splitlines() if line[0] != "#" and "=" not in line)
    for count, symbol in re.findall(r"(\d*)([p-y]?[A-X]|[.bo$])", body):
        if symbol == "$":
            lines += [[] for _ in range(int(count or 1))]
        else:
            lines[-1] += [STATES_BY_SYMBOL[symbol]] * int(count or 1)
    width = max(map(len, lines))
    return np.array([line + [0] * (width - len(line)) for line in lines])


def assert_matches_golly(rulestring, directory):
    """Compare one generation of a soup that is likely to contain all 512 neighbourhoods."""
    rule = Rule(rulestring)
    generator = np.random.default_rng(0)
    cells = generator.integers(2, size=(SOUP_SIZE, SOUP_SIZE))
    if rule.state_count > 2:
        dying = generator.integers(2, rule.state_count, cells.shape)
        cells = np.where((cells == 0) & (generator.random(cells.shape) < 0.2), dying, cells)
    body = "$\n".join("".join(map(encode_state, line)) for line in cells.tolist())
    source = directory / "soup.rle"
    source.write_text(f"x = {SOUP_SIZE}, y = {SOUP_SIZE}, rule = {rulestring}\n{body}!\n")
    algorithm = "Generations" if rule.state_count > 2 else "QuickLife"
    expected = decode_rle(
        golly.run_bgolly(source, directory / "next.rle", 1, algorithm).read_text()
    )

    actual = step_cells(np.pad(cells, 2), rule)
    ys, xs = actual.nonzero()
    assert np.array_equal(expected, actual[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1]), (
        rulestring
    )


@pytest.mark.parametrize("state_count", [2, 3, 7, 256])
@pytest.mark.parametrize("family", RULESTRING_GENERATORS)
def test_random_rule_matches_golly(family, state_count, tmp_path):
    generator = random.Random(state_count)
    rulestrings = (RULESTRING_GENERATORS[family](generator) for _ in range(100))
    # Skip B0 rules: Golly emulates them, so its files do not store the true cell states.
    for rulestring in [text for text in rulestrings if not Rule(text).table[0]][:2]:
        if state_count > 2:
            rulestring = add_state_count(rulestring, state_count)
        assert_matches_golly(rulestring, tmp_path)
        assert_matches_golly(str(Rule(rulestring)), tmp_path)


@pytest.mark.parametrize("live_count", range(1, 8))
def test_each_hensel_letter_matches_golly(live_count, tmp_path):
    for letter in compute_hensel_classes(live_count):
        assert_matches_golly(f"B{live_count}{letter}/S{live_count}-{letter}", tmp_path)
