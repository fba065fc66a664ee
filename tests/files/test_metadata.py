"""A pattern's name, author and comments are preserved from load to save."""

import pytest

from gpulife import Rule, Universe, load, load_pattern, pattern_named, save
from gpulife.files import Source
from gpulife.formats import parse_pattern, seekable_input

SUFFIXES = [".rle", ".cells", ".gpulife"]
SYNTAX_LIKE_COMMENTS = (
    *("x = 9, y = 9, rule = B2/S", "#CXRLE Pos=5,5 Gen=3", "XRLE Pos=5,5", "#r 23/36", "3o$3o!"),
    *("Rule: B36/S23", "B36/S23", "Name: other", "Author: other", "#C nested", "#Life 1.06"),
    *("", "  indented", "\ttab", "OOO", "###", "!", "```", "Written by gpulife", "Café ☕"),
    "gpulife: absolute states",
)


def create_universe(name, author, comments):
    universe = Universe(9, 9, engine="reference")
    universe.stamp(pattern_named("glider"), 3, 3)
    universe.name, universe.author, universe.comments = name, author, comments
    return universe


def get_metadata(item):
    return item.name, item.author, item.comments


def reload_universe(universe, path):
    save(universe, path)
    loaded = load(path, 9, "reference")
    assert (loaded.digest(), loaded.rule, loaded.generation) == (universe.digest(), Rule(), 0)
    return loaded


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "metadata", [("Rule: B2/S", "Guy\nand Conway", SYNTAX_LIKE_COMMENTS), (None, None, ())]
)
def test_metadata_round_trips_unchanged(tmp_path, suffix, metadata):
    path = tmp_path / f"out{suffix}"
    loaded = reload_universe(create_universe(*metadata), path)
    assert get_metadata(loaded) == get_metadata(load_pattern(path)) == metadata
    first_bytes = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first_bytes


@pytest.mark.parametrize("suffix", [".rle", ".cells"])
def test_line_breaks_in_metadata_do_not_end_the_comment(tmp_path, suffix):
    universe = create_universe("a\nOOO", None, "one\r3o!\r\nOOO\u2028two")
    loaded = reload_universe(universe, tmp_path / f"out{suffix}")
    assert get_metadata(loaded) == ("a OOO", None, ("one", "3o!", "OOO", "two"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_comments_over_the_limit_are_truncated_and_cells_are_saved(tmp_path, suffix, caplog):
    comments = ("a" * 999,) * 2000
    loaded = reload_universe(create_universe("Name", None, comments), tmp_path / f"out{suffix}")
    assert loaded.name == "Name"
    assert 1000 < len(loaded.comments) < 2000
    assert "truncated" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "#N Dot\n#O Guy\n#C one\nx = 1, y = 2\no$\n#C two\no!\nthree\n",
        "!Name: Dot\n!Author: Guy\n!one\nO\n!two\nO\n!three",
        "#Life 1.05\n#N Dot\n#O Guy\n#D one\n#D two\n#P 0 0\n*\n#D three",
        "[M2]\n#R B3/S23\n#G 5\n#N Dot\n#O Guy\n#C one\n#C two\n#C three\n*$",
        "Look:\n[code]\n#N Dot\n#O Guy\n#C one\n#C two\n#C three\nx = 1, y = 1\no!\n[/code]",
    ],
)
def test_metadata_is_read_from_any_position(text, monkeypatch):
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 2)
    assert get_metadata(parse_pattern(text)) == ("Dot", "Guy", ("one", "two", "three"))


def test_built_in_pattern_gives_its_metadata_to_the_universe():
    universe = Source.from_pattern(pattern_named("gosper-gun")).create_universe(64)
    assert universe.name == "Gosper glider gun"
    assert "Gosper" in universe.author
