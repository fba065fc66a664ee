"""Files of the infinite plane, and of other universes that are too large to expand."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife.errors import FileError, PatternError, SizeError
from gpulife.files import SAVE_SUFFIXES, Source, check_save_path, load, load_pattern, save
from gpulife.formats import format_rle, parse_pattern, rle_decoder, seekable_input
from gpulife.imaging.pictures import render_picture
from gpulife.library import pattern_named
from gpulife.pattern import Pattern
from gpulife.pattern.builder import PatternBuilder
from gpulife.quadtree import rasters
from gpulife.universe import Universe
from tests.support.cells import (
    collect_pattern_cells,
    collect_universe_cells,
    create_soup_array,
    state_arrays,
    trim_array,
)

LIMIT = 2**62
GLIDER = parse_pattern("bo$2bo$3o!")
RULE_SUFFIXES = ".rle", ".mc", ".gpulife"


def describe_universe(universe):
    return universe.surface, universe.rule, universe.generation, universe.digest()


def create_plane(pattern, *positions, rule="B3/S23", engine="auto"):
    universe = Universe(rule=rule, engine=engine)
    for position in positions:
        universe.stamp(pattern, *position)
    return universe


def assert_round_trip(universe, path):
    save(universe, path)
    assert describe_universe(load(path)) == describe_universe(universe)


def test_built_in_pattern_starts_at_origin_of_plane():
    pattern = pattern_named("acorn")
    universe = Source.from_pattern(pattern).create_universe()
    assert (universe.surface, universe.bounding_box()) == (None, (0, 0, 7, 3))


def test_saved_run_continues_on_plane(tmp_path):
    universe = Source.from_pattern(pattern_named("acorn")).create_universe()
    universe.step(100)
    save(universe, path := tmp_path / "acorn.rle")
    (universe := load(path)).step(5106)
    assert universe.population == 633


@pytest.mark.parametrize("suffix", RULE_SUFFIXES)
@given(
    state_arrays(),
    st.sampled_from(["B3/S23", "B03/S2", "B01/S8"]),
    st.lists(st.sampled_from([0, -1, -64, 63, -LIMIT, LIMIT - 199]), min_size=2, max_size=2),
    st.sampled_from([0, 1, 10**200 + 1]),
)
def test_plane_round_trips(tmp_path, suffix, states, rule, position, generation):
    rule = rule if states.max() < 2 else f"/2/{int(states.max()) + 1}"
    universe = create_plane(Pattern.from_array(states), position, rule=rule)
    universe.generation, universe.name, universe.comments = generation, "Soup", ("a", "b")
    assert_round_trip(universe, path := tmp_path / f"out{suffix}")
    pattern = load_pattern(path)
    assert collect_pattern_cells(pattern) == collect_universe_cells(universe)
    assert (pattern.name, pattern.comments) == ("Soup", ("a", "b"))


@pytest.mark.parametrize("suffix", RULE_SUFFIXES)
@pytest.mark.parametrize("rule", ["B3/S23", "B03/S23", "345/2/4"])
def test_dense_region_round_trips(tmp_path, suffix, rule):
    universe = create_plane(
        Pattern.from_array(create_soup_array(90, 70)), (-(2**40), 7), rule=rule, engine="cpu"
    )
    universe.step(3)
    assert_round_trip(universe, tmp_path / f"out{suffix}")


@pytest.mark.parametrize("suffix", [".lif", ".mc", ".gpulife"])
def test_corners_of_plane_round_trip(tmp_path, suffix):
    corners = [(x, y) for x in (-LIMIT, LIMIT - 2) for y in (-LIMIT, LIMIT - 2)]
    assert_round_trip(create_plane(GLIDER, *corners), tmp_path / f"out{suffix}")


@pytest.mark.parametrize("suffix", RULE_SUFFIXES)
@pytest.mark.parametrize("rule", ["B3/S23", "B0123478/S01234678"])
def test_largest_torus_round_trips(tmp_path, suffix, rule):
    (path := tmp_path / "in.rle").write_text(f"x = 3, y = 3, rule = {rule}:T{LIMIT}\nbo$2bo$3o!")
    universe = load(path)
    assert universe.population == (5 if rule == "B3/S23" else LIMIT**2 - 5)
    assert_round_trip(universe, tmp_path / f"out{suffix}")


@pytest.mark.parametrize("suffix", [".mc", ".gpulife"])
def test_plane_file_loads_on_torus_at_golly_coordinates(tmp_path, suffix):
    universe = create_plane(GLIDER, (-20, 9), rule="B03/S238")
    save(universe, path := tmp_path / f"out{suffix}")
    torus = load(path, (70, 50), "reference")
    assert torus.population == 70 * 50 - 5
    assert np.array_equal(torus.to_array((15, 34, 3, 3)), 1 - GLIDER.to_array())


@pytest.mark.parametrize("suffix", SAVE_SUFFIXES)
def test_empty_plane_round_trips(tmp_path, suffix):
    assert_round_trip(Universe(), tmp_path / f"out{suffix}")


@pytest.mark.parametrize("suffix", [".cells", ".npy", ".png"])
@pytest.mark.parametrize("states", [create_soup_array(150, 70), np.ones((2, 2), np.uint8)])
def test_arrays_cover_bounding_box(tmp_path, suffix, states):
    save(create_plane(Pattern.from_array(states), (-LIMIT, 77)), path := tmp_path / f"out{suffix}")
    assert np.array_equal(load(path).to_array(), trim_array(states))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"#CXRLE Pos={LIMIT},0\n2o!", r"2x1 pattern at .* outside the infinite plane"),
        (f"#Life 1.06\n0 0\n{2**63} 0\n", r"line 3: x and y must be in \[-2\*\*62"),
        (f"#CXRLE Gen={'9' * 5000}\no!", "at most 4000 digits"),
        (f"[M2]\n#G {'9' * 5000}\n*$\n", "at most 4000 digits"),
    ],
    ids=range(4),
)
def test_position_or_generation_beyond_limit_is_rejected(tmp_path, text, message):
    (path := tmp_path / "in").write_text(text)
    with pytest.raises(PatternError, match=message):
        load(path)


def test_only_snapshot_stores_generation_of_5000_digits(tmp_path):
    universe = create_plane(GLIDER, (0, 0))
    universe.generation = 10**5000
    save(universe, path := tmp_path / "out.gpulife")
    assert load(path).generation == 10**5000
    for name in "out.rle", "out.mc":
        with pytest.raises(FileError, match=r"4000 digits; use \.gpulife"):
            save(universe, tmp_path / name)


def assert_save_is_refused(universe, path, message):
    path.write_text("earlier")
    for write in save, lambda universe, path: check_save_path(path, universe):
        with pytest.raises(FileError, match=rf"{message}.*; use \.mc or \.gpulife"):
            write(universe, path)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "earlier")


@pytest.mark.parametrize("suffix", SAVE_SUFFIXES)
def test_10_to_the_15_cells_are_saved_only_as_tree(tmp_path, suffix):
    universe, path = Universe(), tmp_path / f"out{suffix}"
    universe.fill((-5, 3, 2**25, 2**25 + 1), density=1)
    if suffix in (".mc", ".gpulife"):
        assert_round_trip(universe, path)
        assert path.stat().st_size < 10_000
    else:
        assert_save_is_refused(universe, path, "at most")


@pytest.mark.parametrize(
    ("suffix", "message"),
    [(".rle", "cells a side"), (".png", "PNG"), (".npy", "disk"), (".cells", "disk")],
)
def test_distant_gliders_exceed_format(tmp_path, suffix, message):
    universe = create_plane(GLIDER, (0, 0), (10**15 - 2, 10**9))
    assert_save_is_refused(universe, tmp_path / f"out{suffix}", message)


def test_rle_of_maximum_size_round_trips(tmp_path):
    assert_round_trip(create_plane(GLIDER, (0, 0), (10**15 - 3,) * 2), tmp_path / "out.rle")


def test_rle_of_tree_is_refused_only_if_larger_than_disk(tmp_path, monkeypatch):
    universe = create_plane(Pattern.from_array(create_soup_array(300, 200)), (0, 0), (2**20, 0))
    save(universe, path := tmp_path / "out.rle")
    size = path.stat().st_size
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))
    save(universe, path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size // 2))
    assert_save_is_refused(universe, path, "the disk has")


@pytest.mark.parametrize("ending", ["!", f"{10**14}$o!"])
def test_rle_larger_than_memory_is_not_expanded_on_plane(tmp_path, ending):
    (path := tmp_path / "in.rle").write_text("16000000o$" * 2_000_000 + ending)
    with pytest.raises(SizeError, match="needs at least"):
        load(path)


@pytest.mark.parametrize("rule", ["B3/S23", "/2/3", "/2/200"])
def test_sparse_text_round_trips_without_painting_tile_rows(tmp_path, monkeypatch, rule):
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 1 << 10)
    monkeypatch.setattr(rle_decoder, "_MIN_TREE_POPULATION", 1)
    monkeypatch.setattr(rasters, "_BATCH_TILE_COUNT", 16)
    universe = Universe(rule=rule)
    pattern = Pattern.from_array(create_soup_array(70, 9, universe.rule.state_count))
    for index in range(60):
        universe.stamp(pattern, (index * 7919 % 61) * 100_003, index // 3 * 100_001)
    save(universe, path := tmp_path / "out.rle")
    expected = universe.to_pattern()
    assert path.read_text().partition("\n")[2] == format_rle(expected, rule)
    save(universe, life_path := tmp_path / "out.lif", cells_only=True)
    assert load(life_path).population == universe.population
    monkeypatch.setattr(PatternBuilder, "paint_half_words", None)
    assert describe_universe(load(path)) == describe_universe(universe)
    assert load_pattern(path) == expected


@pytest.mark.parametrize("max_resident_bytes", [1000, 2**26])
@pytest.mark.parametrize("soup_y", [0, 5000])
@pytest.mark.parametrize("distance", [10**6, 10**9])
def test_partly_sparse_rle_loads(monkeypatch, max_resident_bytes, soup_y, distance):
    """The text becomes sparse, or stops being sparse, after its first chunks."""
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 1 << 10)
    monkeypatch.setattr(rle_decoder, "_MIN_TREE_POPULATION", 1)
    monkeypatch.setattr(rle_decoder, "_MAX_RESIDENT_BYTES", max_resident_bytes)
    universe = create_plane(Pattern.from_array(create_soup_array(1500, 400)), (0, soup_y))
    universe.stamp(GLIDER, distance // 10, 5000 - soup_y)
    assert parse_pattern(format_rle(universe.get_region())) == universe.to_pattern()


@pytest.mark.parametrize("engine", ["hashlife", "cpu"])
@pytest.mark.parametrize("size", [1024, 100, 3])
def test_picture_of_plane_equals_picture_of_its_box(engine, size):
    soup = Pattern.from_array(create_soup_array(300, 170))
    universe = create_plane(soup, (-LIMIT // 2 + 5, -77), engine=engine)
    universe.step(1)
    torus = Universe.from_array(universe.to_array(), engine="reference")
    x, y, _, _ = universe.bounding_box()
    for box, torus_box in (None, None), ((x + 9, y + 3, 200, 99), (9, 3, 200, 99)):
        assert render_picture(universe, box, size) == render_picture(torus, torus_box, size)


def test_picture_of_whole_plane_shows_its_corners():
    universe = create_plane(GLIDER, (-LIMIT, -LIMIT), (LIMIT - 3, LIMIT - 3))
    assert np.argwhere(np.array(render_picture(universe, size=64))).tolist() == [[0, 0], [63, 63]]


def test_picture_of_empty_plane_is_one_dead_cell():
    assert render_picture(Universe()) == render_picture(Universe(1, 1, engine="reference"))


def test_malformed_macrocell_generation_is_rejected(tmp_path):
    (tmp_path / "a.mc").write_text("[M2]\n#G 1,000\n*$\n")
    with pytest.raises(PatternError, match="digits only, got '1,000'"):
        load(tmp_path / "a.mc")
