"""The catalogue's claims, lookup by name, and the user's pattern directory."""

import pytest

from gpulife import Universe, identify_pattern
from gpulife.errors import PatternError
from gpulife.library import (
    claims,
    get_user_directory,
    list_user_files,
    load_catalogue,
    pattern_named,
    user,
)

ENTRIES = {entry.name: entry for entry in load_catalogue()}


def parametrize_by_category(category):
    entries = [
        entry
        for entry in load_catalogue()
        if entry.category == category and entry.pattern.rule.has_table
    ]
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.name)


@parametrize_by_category("still life")
def test_still_life_is_identified(entry):
    result = identify_pattern(entry.pattern)
    assert (result.kind, result.name) == ("still life", entry.title)


@parametrize_by_category("oscillator")
def test_oscillator_has_claimed_period(entry):
    result = identify_pattern(entry.pattern)
    assert (result.kind, result.name) == ("oscillator", entry.title)
    assert result.period == entry.claim.period


@parametrize_by_category("spaceship")
def test_spaceship_has_claimed_period_and_shift(entry):
    result = identify_pattern(entry.pattern)
    assert (result.kind, result.name) == ("spaceship", entry.title)
    assert (result.period, [result.dx, result.dy]) == (entry.claim.period, entry.claim.shift)


@pytest.mark.parametrize(
    "name", [name for name, entry in ENTRIES.items() if not entry.pattern.rule.has_table]
)
def test_larger_than_life_pattern_first_recurs_as_claimed(name):
    pattern, claim = ENTRIES[name].pattern, ENTRIES[name].claim
    universe = Universe(128, 128, pattern.rule, "reference")
    universe.stamp(pattern, 50, 50)
    for generation in range(1, claim.period + 1):
        universe.step()
        assert (universe.to_pattern().trimmed() == pattern) == (generation == claim.period)
    assert [start - 50 for start in universe.bounding_box()[:2]] == getattr(claim, "shift", [0, 0])


@parametrize_by_category("gun")
def test_gun_emits_claimed_gliders_per_period(entry):
    result = identify_pattern(entry.pattern, max_generations=4000)
    assert (result.kind, result.period) == ("gun", entry.claim.period)
    assert result.growth == entry.claim.gliders * pattern_named("glider").population


@parametrize_by_category("puffer")
def test_puffer_grows_and_advances_at_claimed_velocity(entry):
    result, claim = identify_pattern(entry.pattern, max_generations=20_000), entry.claim
    assert result.kind == ("quadratic growth" if entry.name == "spacefiller" else "puffer")
    displacement = [distance * result.period / claim.generations for distance in claim.shift]
    assert [result.dx, result.dy] == displacement


@parametrize_by_category("breeder")
def test_breeder_grows_quadratically(entry):
    result = identify_pattern(entry.pattern, max_generations=20_000)
    assert (result.kind, result.period) == ("quadratic growth", entry.claim.period)


@parametrize_by_category("methuselah")
def test_methuselah_stabilizes_at_claimed_generation(entry):
    result, claim = identify_pattern(entry.pattern), entry.claim
    expected_kind = "methuselah" if claim.lifespan > 50 else "transient"
    assert (result.kind, result.name) == (expected_kind, entry.title)
    assert (result.stable_since, result.population) == (claim.lifespan, claim.population)


def test_methuselah_descriptions_have_known_lifespans():
    assert ENTRIES["r-pentomino"].description.endswith("generation 1,103, with 116 cells.")
    assert ENTRIES["acorn"].description.endswith("generation 5,206, with 633 cells.")
    assert ENTRIES["diehard"].description.endswith("Vanishes at generation 130.")


def test_locomotive_becomes_beehive():
    universe = Universe(64, 64, engine="cpu")
    universe.stamp(pattern_named("locomotive"), 30, 30)
    universe.step(ENTRIES["locomotive"].claim.lifespan)
    assert identify_pattern(universe.to_pattern()).name == "Beehive"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("glider", "c/4 diagonally"),
        ("lwss", "c/2 orthogonally"),
        ("weekender", "2c/7 orthogonally"),
        ("sir-robin", "(2,1)c/6"),
        ("b-52-bomber", "2 gliders every 104"),
    ],
)
def test_description_uses_standard_notation(name, expected):
    assert expected in ENTRIES[name].description


def test_catalogue_has_required_entries_and_all_categories():
    required_names = "glider lwss gosper-gun beacon toad acorn diehard r-pentomino puffer-train"
    assert {*required_names.split(), "locomotive"} <= set(ENTRIES)
    assert len(ENTRIES) >= 40
    assert {entry.category for entry in load_catalogue()} == set(claims.CLAIM_TYPES)
    for entry in load_catalogue():
        assert pattern_named(entry.name) is pattern_named(entry.title) is entry.pattern
        assert entry.pattern.name == entry.title


@pytest.mark.parametrize("name", ["GOSPER-GUN", "Gosper Gun", "gosper_gun", " gosper glider gun"])
def test_lookup_ignores_case_and_punctuation(name):
    assert pattern_named(name) is ENTRIES["gosper-gun"].pattern


@pytest.mark.parametrize(("name", "hint"), [("glidr", "glider"), ("gosper", "gosper-gun")])
def test_unknown_name_error_suggests_similar_names(name, hint):
    with pytest.raises(PatternError, match=f"'{name}': did you mean {hint}"):
        pattern_named(name)


@pytest.mark.parametrize("name", ["", "zzz", "x" * 100_000], ids=len)
def test_error_without_suggestions_names_patterns_command(name):
    with pytest.raises(PatternError, match="': `gpulife patterns` lists"):
        pattern_named(name)


@pytest.mark.parametrize(
    ("apgcode", "name"), [("xs4_33", "block"), ("xs6_696", "beehive"), ("xq4_153", "glider")]
)
def test_apgcode_names_pattern(apgcode, name):
    pattern = pattern_named(name).trimmed()
    mirrors = pattern, pattern.flipped_horizontally()
    assert pattern_named(apgcode) in [each.rotated(turns) for each in mirrors for turns in range(4)]


def test_user_files_are_sorted_and_exclude_hidden_files(tmp_path, monkeypatch):
    monkeypatch.setattr(user.platformdirs, "user_data_path", lambda *_, **__: tmp_path)
    assert list_user_files() == []
    names = ["a.rle", "B.cells", "guns/p30.rle"]
    for name in [*names, ".DS_Store", ".git/config"]:
        (get_user_directory() / name).parent.mkdir(exist_ok=True)
        (get_user_directory() / name).touch()
    assert list_user_files() == [get_user_directory() / name for name in names]
