import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gpulife.errors import FileError
from gpulife.files import SAVE_SUFFIXES, check_save_path, load, load_pattern, save
from gpulife.pattern import Pattern
from gpulife.universe import Universe
from tests.support.cells import (
    collect_pattern_cells,
    collect_universe_cells,
    create_soup_array,
    state_arrays,
    trim_array,
)


def create_universe(states, rule="B3/S23", **options):
    return Universe.from_array(states, rule, "reference", **options)


def describe_universe(universe):
    return universe.digest(), universe.rule, universe.wraps, universe.generation


@pytest.mark.parametrize("suffix", [".rle", ".mc", ".gpulife"])
@given(
    state_arrays(),
    st.sampled_from(["B3/S23", "B03/S2", "B01/S8"]),
    st.booleans(),
    st.integers(0, 3),
)
def test_rle_and_snapshot_round_trip_preserves_universe(
    tmp_path, suffix, states, rule, wraps, generation
):
    wraps |= suffix != ".gpulife" and rule.startswith("B0")
    universe = create_universe(
        states, rule if states.max() < 2 else f"/2/{int(states.max()) + 1}", wraps=wraps
    )
    universe.generation = generation * (2**40 + 1)
    save(universe, path := tmp_path / f"out{suffix}")
    assert describe_universe(load(path, engine="reference")) == describe_universe(universe)


@given(state_arrays(max_state_count=2))
def test_formats_without_rule_store_exact_cells(tmp_path, states):
    universe = create_universe(states)
    for suffix in ".cells", ".lif", ".npy", ".PNG":
        save(universe, tmp_path / f"out{suffix}")
    assert np.array_equal(np.load(tmp_path / "out.npy"), states)
    with Image.open(tmp_path / "out.PNG") as image:
        assert np.array_equal(image, states == 0)
    assert load_pattern(tmp_path / "out.cells").trimmed() == Pattern.from_array(trim_array(states))
    assert collect_pattern_cells(load_pattern(tmp_path / "out.lif")) == collect_universe_cells(
        universe
    )
    for name in "out.npy", "out.PNG":
        loaded = load(tmp_path / name, states.shape[::-1], "reference")
        assert loaded.digest() == universe.digest()


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".rle", "#CXRLE Pos=-1,-1 Gen=7\nx = 3, y = 2, rule = B3/S23:T5,4\no$b2o!\n"),
        (".cells", "!Written by gpulife\nO..\n.OO\n"),
        (".lif", "#Life 1.06\n-1 -1\n0 0\n1 0\n"),
    ],
)
def test_text_formats_write_expected_text(tmp_path, suffix, text):
    universe = create_universe([[0] * 5, [0, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0] * 5])
    universe.generation = 7
    save(universe, path := tmp_path / f"out{suffix}")
    assert path.read_text() == text


@pytest.mark.parametrize("suffix", [".cells", ".lif", ".npy", ".png"])
def test_format_without_rule_requires_cells_only(tmp_path, suffix):
    states = create_soup_array(20, 10, state_count=3)
    universe, path = create_universe(states, "/2/3"), tmp_path / f"out{suffix}"
    with pytest.raises(FileError, match="would lose the rule /2/3"):
        save(universe, path)
    assert not path.exists()
    save(universe, path, cells_only=True)
    assert np.array_equal(load_pattern(path).to_array(), states if suffix == ".npy" else states > 0)


@pytest.mark.parametrize("suffix", [".cells", ".lif", ".npy", ".png"])
@pytest.mark.parametrize(("rule", "generation"), [("AntiLife", 0), ("B03/S2", 0), ("B03/S2", 1)])
def test_b0_cells_only_stores_absolute_states(tmp_path, suffix, rule, generation):
    universe = create_universe(create_soup_array(20, 10), rule)
    universe.generation = generation
    save(universe, path := tmp_path / f"out{suffix}", cells_only=True)
    for load_rule in None, rule:
        loaded = load(path, (20, 10), "reference", load_rule)
        assert (loaded.digest(), loaded.comments) == (universe.digest(), ())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.jpg", r"unsupported suffix \.jpg"),
        ("out", "no suffix"),
        ("absent/out.rle", "no directory"),
    ],
)
def test_check_save_path_rejects_invalid_path(tmp_path, name, message):
    with pytest.raises(FileError, match=message):
        check_save_path(tmp_path / name, create_universe([[1]]))


@pytest.mark.parametrize("suffix", SAVE_SUFFIXES)
def test_check_save_path_rejects_output_larger_than_free_disk_space(tmp_path, monkeypatch, suffix):
    universe = create_universe(create_soup_array(300, 200))
    save(universe, path := tmp_path / f"out{suffix}")
    size = path.stat().st_size
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size * 3 // 2))
    check_save_path(path, universe)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size // 2))
    with pytest.raises(FileError, match="the disk has"):
        check_save_path(path, universe)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("rule", ["23/03/3", "238/03/4"])
@pytest.mark.parametrize("wraps", [True, False])
def test_generations_rule_with_b0_stores_absolute_states(tmp_path, rule, wraps):
    universe = create_universe(create_soup_array(20, 10, state_count=3), rule, wraps=wraps)
    universe.step(1)
    save(universe, path := tmp_path / "out.rle")
    assert describe_universe(load(path, engine="reference")) == describe_universe(universe)


def test_png_above_pixel_limit_is_rejected(tmp_path):
    check_save_path(tmp_path / "out.png", Universe(16384, 16384, engine="cpu"))
    with pytest.raises(FileError, match="at most 268,435,456 cells"):
        check_save_path(tmp_path / "out.png", Universe(16385, 16384, engine="cpu"))
