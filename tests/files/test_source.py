import gzip
import io
import os
import sys
import threading

import numpy as np
import psutil
import pytest

from gpulife.errors import ArgumentError, FileError, PatternError, RuleError, SizeError
from gpulife.files import Source, load, load_pattern, open_source, save
from gpulife.formats import parse_pattern, rle_decoder, seekable_input
from gpulife.geometry import Box
from gpulife.pattern import Pattern
from gpulife.rules import Rule, Surface
from gpulife.universe import Universe
from tests.support.cells import collect_pattern_cells, collect_universe_cells, create_soup_array

GLIDER = "bo$2bo$3o!"


@pytest.fixture
def write_file(tmp_path):
    def write_text(text):
        path = tmp_path / "pattern.txt"
        path.write_text(text)
        return path

    return write_text


def load_reference(path, **options):
    return load(path, engine="reference", **options)


@pytest.mark.parametrize(
    ("text", "generation_count", "expected_cells"),
    [
        ("x = 2, y = 1, rule = B2/S:T9\n2o!", 1, {(-1, -1), (0, -1), (-1, 1), (0, 1)}),
        ("#CXRLE Pos=-5,-1\nx=1,y=3,rule=B3/S23:T10,6\no$o$o!", 1, {(-5, 0), (-4, 0), (4, 0)}),
        ("#CXRLE Pos=-32,-31\nx=1,y=3,rule=B3/S23:P64,64\no$o$o!", 2, set()),
    ],
)
def test_small_pattern_evolves_at_golly_coordinates(
    write_file, text, generation_count, expected_cells
):
    universe = load_reference(write_file(text))
    universe.step(generation_count)
    assert collect_universe_cells(universe) == {(x, y, 1) for x, y in expected_cells}


@pytest.mark.parametrize(
    ("rule", "generation", "population"),
    [("B0/S", 0, 1), ("B0/S", 1, 15), ("B0/S8", 0, 15), ("B0/S8", 1, 15)],
)
def test_b0_file_stores_difference_from_background(write_file, rule, generation, population):
    path = write_file(f"#CXRLE Pos=0,0 Gen={generation}\nx = 1, y = 1, rule = {rule}:T4\no!")
    assert load_reference(path).population == population
    assert load_pattern(path).population == 1


def test_b0_on_bounded_plane_requires_explicit_rule_and_cannot_be_saved_as_rle(
    write_file, tmp_path
):
    path = write_file("x = 1, y = 1, rule = B0/S:P4\no!")
    with pytest.raises(RuleError, match="border"):
        load_reference(path)
    universe = open_source(path).create_universe(rule="B0/S:P4")
    assert (universe.wraps, universe.population) == (False, 1)
    with pytest.raises(FileError, match=r"use \.gpulife"):
        save(universe, tmp_path / "out.rle")


def test_source_exposes_file_metadata(write_file):
    source = open_source(
        write_file("#CXRLE Pos=-4,7 Gen=9\nx = 9, y = 9, rule = B2/S:P30,40\n$2b3o!")
    )
    assert (source.rule, source.surface) == (Rule("B2/S"), Surface(30, 40, wraps=False))
    assert (source.generation, source.extent, source.notes) == (9, Box(-2, 8, 3, 1), {})
    headerless = open_source(write_file(GLIDER))
    assert (headerless.rule, headerless.surface, headerless.extent) == (
        Rule(),
        None,
        Box(0, 0, 3, 3),
    )


def test_size_and_rule_override_file(write_file):
    path = write_file(f"x = 3, y = 3, rule = B36/S23:P20,30\n{GLIDER}")

    def load_and_describe(**options):
        universe = load_reference(path, **options)
        assert collect_universe_cells(universe) == collect_pattern_cells(load_pattern(path))
        return universe.width, universe.height, universe.wraps, str(universe.rule)

    assert load_and_describe() == (20, 30, False, "B36/S23")
    assert load_and_describe(size=7) == (7, 7, False, "B36/S23")
    assert load_and_describe(rule=Rule("B2/S")) == (20, 30, False, "B2/S")
    assert (
        load_and_describe(rule="Life:T8,9")
        == load_and_describe(rule="Life:T8,9", size=(8, 9))
        == (8, 9, True, "B3/S23")
    )
    with pytest.raises(ArgumentError, match="contradicts"):
        load_and_describe(rule="Life:T8,9", size=8)


def test_rule_argument_overrides_unsupported_rule_and_surface(write_file):
    path = write_file(f"x = 3, y = 3, rule = Mine:K9*,9*\n{GLIDER}")
    with pytest.raises(RuleError, match=r"pattern\.txt.*Mine"):
        load_reference(path, size=9)
    with pytest.raises(RuleError, match="Klein"):
        load_reference(path, rule="Life")
    assert load_reference(path, rule="Life:T9").population == 5


def test_size_override_wraps_position_and_never_clips(write_file):
    path = write_file("#CXRLE Pos=1003,-1001\nx = 500, y = 500\n3o!")
    assert collect_universe_cells(load_reference(path, size=10)) == {
        (3, -1, 1),
        (4, -1, 1),
        (-5, -1, 1),
    }
    with pytest.raises(PatternError, match="2x9 universe: size must be at least 3x1"):
        load_reference(path, size=(2, 9))
    with pytest.raises(PatternError, match=r"\(1003, -1001\) extends outside the 10x10 plane"):
        load_reference(path, rule="Life:P10")


def test_declared_size_centres_pattern_unless_too_large(write_file):
    assert collect_universe_cells(load_reference(write_file("x = 8, y = 6\no!"), size=20)) == {
        (-4, -3, 1)
    }
    assert collect_universe_cells(load_reference(write_file("x = 80, y = 6\no!"), size=20)) == {
        (0, -3, 1)
    }
    on_plane = load_reference(write_file("x = 80, y = 6\no!"), rule="Life:P20")
    assert collect_universe_cells(on_plane) == {(0, 0, 1)}
    assert open_source(write_file("x = 999999, y = 1\no!")).extent == Box(0, 0, 1, 1)
    assert load_pattern(write_file(f"x = 80, y = 80\n{GLIDER}")) == parse_pattern(GLIDER)


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"size": (0, 5)}, SizeError, "at least 1x1"),
        ({"size": (5, 5, 5)}, SizeError, r"an integer or \(width, height\)"),
        ({"size": 2.5}, ArgumentError, "integer"),
        ({"size": 10**9}, SizeError, "1000000000"),
        ({"size": 9, "rule": "Life"}, PatternError, "state 2"),
    ],
)
def test_invalid_size_or_rule_is_rejected(write_file, options, error_type, message):
    with pytest.raises(error_type, match=message):
        load_reference(write_file("x = 2, y = 1, rule = /2/3\nAB!"), **options)


def test_error_message_contains_path(tmp_path, write_file):
    with pytest.raises(FileError, match=r"cannot read .*absent\.rle: No such file"):
        open_source(tmp_path / "absent.rle")
    with pytest.raises(FileError, match="cannot read"):
        open_source(tmp_path)
    with pytest.raises(PatternError, match=r"pattern\.txt: line 1"):
        open_source(write_file("hello world"))


def test_standard_input_source_is_reusable(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"3o!"))))
    source = open_source("-")
    assert [source.create_universe(9, engine="reference").population for _ in range(2)] == [3, 3]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="the platform has no named pipes")
def test_named_pipe_loads(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_text, args=[GLIDER])
    writer.start()
    assert load_pattern(pipe).population == 5
    writer.join()


def test_small_file_is_read_only_once(write_file):
    source = open_source(path := write_file(GLIDER))
    path.write_text("o!")
    assert source.to_pattern().population == 5


@pytest.mark.parametrize("modified_text", ["9o$" * 99, "o$" * 50])
def test_streamed_file_modified_after_opening_raises(write_file, monkeypatch, modified_text):
    monkeypatch.setattr(seekable_input, "_MAX_IN_MEMORY_BYTES", 10)
    monkeypatch.setattr(rle_decoder, "_MAX_RESIDENT_BYTES", 10)
    source = open_source(path := write_file("2o$" * 9999))
    assert source.to_pattern().population == 2 * 9999
    path.write_text(modified_text)
    with pytest.raises(FileError, match="changed"):
        source.to_pattern()


def test_header_box_larger_than_torus_does_not_move_cells(write_file):
    source = open_source(write_file(f"x = 1000, y = 900\n440$490b{GLIDER.replace('$', '$490b')}"))
    small, large = (source.create_universe(side, engine="cpu") for side in (64, 1024))
    assert collect_universe_cells(small) == collect_universe_cells(large)


def test_truncated_rle_file_is_rejected_at_every_length(write_file):
    text = "#CXRLE Pos=1,2\n#N Glider\nx = 3, y = 3, rule = B3/S23\nbo$\n2bo$3o"
    for length in range(len(text) + 1):
        with pytest.raises(PatternError):
            open_source(write_file(text[:length]))
    with pytest.raises(PatternError, match=r"truncated.* no final line end"):
        open_source(write_file(text))
    for ending in "!", "\n", "\r", "\n \x1a":
        assert load_pattern(write_file(text + ending)).population == 5


@pytest.mark.parametrize("suffix", [".gpulife", ".rle", ".npy"])
def test_streamed_file_is_closed_between_reads_and_replacement_is_detected(
    tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(seekable_input, "_MAX_IN_MEMORY_BYTES", 10)
    monkeypatch.setattr(rle_decoder, "_MAX_RESIDENT_BYTES", 10)
    monkeypatch.chdir(tmp_path)
    universe = Universe.from_array(create_soup_array(70, 200), engine="reference")
    save(universe, path := tmp_path / f"large{suffix}")
    source = open_source(path.name)
    monkeypatch.chdir(tmp_path.parent)
    assert source.create_universe((70, 200), engine="reference").digest() == universe.digest()
    assert str(path.resolve()) not in [file.path for file in psutil.Process().open_files()]
    universe.stamp(universe.to_pattern().flipped_vertically(), 0, 0, "replace")
    save(universe, path)
    with pytest.raises(FileError, match="changed"):
        source.to_pattern()


def test_array_of_0_and_255_has_two_states_unless_rule_has_256(tmp_path):
    states = create_soup_array(20, 10)
    np.save(path := tmp_path / "mask.npy", states * 255)
    assert load_pattern(path) == Pattern.from_array(states)
    for rule, live_state in ("Life", 1), ("/2/3", 1), ("/2/256", 255):
        universe = load_reference(path, size=(20, 10), rule=rule)
        assert np.array_equal(universe.to_array(), states * live_state)
    np.save(path, [[0, 1, 255]])
    with pytest.raises(PatternError, match="state 255"):
        load_reference(path, size=9)


def test_source_from_pattern_preserves_states():
    states = create_soup_array(70, 65, state_count=4)
    universe = Source.from_pattern(Pattern.from_array(states)).create_universe(
        (70, 65), "345/2/4", "reference"
    )
    assert np.array_equal(universe.to_array(), states)
