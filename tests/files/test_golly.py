"""File interchange with bgolly. GPULIFE_WHOLE_COLLECTION=1 tests all of Golly's patterns."""

import os
import re

import pytest

from gpulife.errors import RuleError
from gpulife.files import load, load_pattern, open_source, save
from gpulife.formats import format_rle
from gpulife.pattern import Pattern
from gpulife.universe import Universe
from tests.support import golly
from tests.support.cells import (
    collect_pattern_cells,
    collect_universe_cells,
    create_soup_array,
    trim_array,
)

USES_WHOLE_COLLECTION = bool(os.environ.get("GPULIFE_WHOLE_COLLECTION"))
GENERATION_COUNT = 12


def evolve_in_bgolly(source, directory, generation, rule):
    algorithm = "Generations" if rule.state_count > 2 else "HashLife"
    algorithm = "RuleLoader" if rule.has_marks else algorithm
    return golly.run_bgolly(source, directory / "golly.mc", generation, algorithm)


@pytest.mark.parametrize("suffix", [".rle", ".mc"])
@pytest.mark.parametrize("size", [(64, 64), (65, 33), (130, 71)])
@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize(
    "rule", ["B3/S23", "B36/S23", "B2-a/S12", "345/2/4", "2/13/60", "LifeHistory"]
)
def test_bgolly_round_trip_preserves_position_generation_rule_and_surface(
    tmp_path, rule, wraps, size, suffix
):
    universe = Universe(*size, rule, "reference", wraps=wraps)
    universe.stamp(Pattern.from_array(create_soup_array(50, 25, universe.rule.state_count)), 9, 3)
    universe.step(3)
    universe.name, universe.comments = "x = 1, y = 1", ("a\n#CXRLE Pos=0,0\n3o!", "o" * 50_000)
    save(universe, path := tmp_path / f"gpulife{suffix}")
    universe.step(30)
    loaded = load(evolve_in_bgolly(path, tmp_path, 33, universe.rule), engine="reference")
    assert (loaded.rule, loaded.wraps, loaded.generation) == (universe.rule, wraps, 33)
    assert loaded.digest() == universe.digest()


@pytest.mark.parametrize("rule", ["B0123478/S01234678", "B017/S1", "B03/S23"])
@pytest.mark.parametrize(("start_generation", "end_generation"), [(0, 5), (1, 4), (3, 7)])
def test_b0_soup_evolves_as_in_bgolly(tmp_path, rule, start_generation, end_generation):
    universe = Universe.from_array(create_soup_array(70, 41), rule, "reference")
    universe.step(start_generation)
    save(universe, path := tmp_path / "gpulife.rle")
    golly_path = golly.run_bgolly(path, tmp_path / "golly.rle", end_generation, "QuickLife")
    universe.step(end_generation - start_generation)
    save(universe, path)
    assert load_pattern(golly_path) == load_pattern(path)


@pytest.mark.parametrize("header", ["x = 21, y = 10", "x = 30, y = 15", "x = 0, y = 0"])
@pytest.mark.parametrize("suffix", [":T40,31", ":P41,30"])
def test_file_without_position_loads_at_golly_coordinates(tmp_path, header, suffix):
    body = format_rle(Pattern.from_array(create_soup_array(21, 10))).partition("\n")[2]
    (path := tmp_path / "in.rle").write_text(f"{header}, rule = B3/S23{suffix}\n{body}")
    universe = load(path, engine="reference")
    universe.step(9)
    expected = load_pattern(evolve_in_bgolly(path, tmp_path, 9, universe.rule))
    assert collect_pattern_cells(expected) == collect_universe_cells(universe)


@pytest.mark.parametrize("suffix", [".cells", ".lif"])
def test_bgolly_reads_plaintext_and_life_106(tmp_path, suffix):
    states = create_soup_array(70, 80, density=0.02)
    universe = Universe.from_array(states, engine="reference")
    universe.name, universe.comments = "Soup", ("Rule: B2/S\nOOO",)
    save(universe, path := tmp_path / f"out{suffix}")
    golly_path = golly.run_bgolly(path, tmp_path / "golly.rle", 0)
    assert load_pattern(golly_path) == Pattern.from_array(trim_array(states))


@pytest.mark.parametrize("suffix", [".rle", ".mc"])
@pytest.mark.parametrize("position", [(0, 0), (-64, -64), (-(2**62) + 99, 2**61 + 1)])
@pytest.mark.parametrize("rule", ["B3/S23", "B0123478/S01234678", "345/2/4", "2/13/60"])
def test_plane_round_trips_through_bgolly(tmp_path, rule, position, suffix):
    universe = Universe(rule=rule)
    states = create_soup_array(90, 70, universe.rule.state_count)
    universe.stamp(Pattern.from_array(states), *position)
    universe.name, universe.comments = "#R B2/S", ("\N{LARGE RED CIRCLE}" * 9000, "*$")
    save(universe, path := tmp_path / f"gpulife{suffix}")
    if suffix == ".rle" and abs(position[0]) > 2**31:
        # Golly's Pos is a 32-bit integer.
        assert load(path).digest() == universe.digest()
        return
    universe.step(21)
    loaded = load(evolve_in_bgolly(path, tmp_path, 21, universe.rule))
    assert (loaded.surface, loaded.rule, loaded.generation) == (None, universe.rule, 21)
    assert collect_universe_cells(loaded) == collect_universe_cells(universe)


@pytest.mark.parametrize(
    "text",
    [
        "x = 30, y = 15\n2$3bo$4bo$2b3o!\n",
        "bo$2bo$3o!\n",
        "!Glider\n......\n.O\n..O\nOOO\n",
        "#MCell 4.20\n#GAME Life\n#RULE 23/3\n#L $.A$..A$3A\n",
    ],
)
def test_file_without_position_loads_on_plane_as_in_bgolly(tmp_path, text):
    (path := tmp_path / "in").write_text(text)
    expected = load_pattern(golly.run_bgolly(path, tmp_path / "golly.mc", 0))
    assert collect_universe_cells(load(path)) == collect_pattern_cells(expected)


def test_bgolly_reads_empty_macrocell(tmp_path):
    save(Universe(rule="B36/S23"), path := tmp_path / "empty.mc")
    loaded = load(golly.run_bgolly(path, tmp_path / "golly.mc", 0))
    assert (loaded.population, str(loaded.rule)) == (0, "B36/S23")


def list_collection_files():
    paths = sorted(
        path for path in golly.require_collection().rglob("*.*") if path.suffix != ".lua"
    )
    paths = [path for path in paths if path.suffix != ".zip"]
    return (
        paths
        if USES_WHOLE_COLLECTION
        else [path for path in paths if path.stat().st_size < 20_000][::3]
    )


@pytest.mark.parametrize("path", list_collection_files(), ids=lambda path: path.name)
def test_collection_pattern_evolves_as_in_bgolly_or_is_rejected(path, tmp_path):
    try:
        source = open_source(path)
        rule = source.rule
    except RuleError as error:
        assert re.search(r"the (rule|surface) '.+'", str(error))
        return
    universe = source.create_universe()
    universe.step(GENERATION_COUNT)
    is_range_rule = path.parent.name == "Larger-than-Life"
    if is_range_rule or (rule.table[0] and not rule.table[-1]):
        # Only these algorithms support such rules, and they cannot write positions.
        algorithm = "Larger than Life" if is_range_rule else "QuickLife"
        golly_path = golly.run_bgolly(path, tmp_path / "golly.rle", universe.generation, algorithm)
        save(universe, tmp_path / "gpulife.rle")
        assert load_pattern(golly_path) == load_pattern(tmp_path / "gpulife.rle")
        return
    golly_path = evolve_in_bgolly(path, tmp_path, universe.generation, rule)
    expected = describe_cells(load(golly_path))
    assert describe_cells(universe) == expected
    save(universe, path := tmp_path / "gpulife.mc")
    golly_path = evolve_in_bgolly(path, tmp_path, universe.generation, rule)
    assert describe_cells(load(golly_path)) == expected


def describe_cells(universe):
    return universe.surface, universe.population, universe.bounding_box(), universe.digest()
