"""Files, pickles and the command keep the surface."""

import pickle
from pathlib import Path

import pytest

from gpulife import Universe, load, load_pattern, save
from gpulife.errors import PatternError, RuleError
from gpulife.files import open_source
from tests.support.command import invoke_cli, run_and_get_summary
from tests.support.surfaces import create_soup


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_glider(suffix, first_line=""):
    Path("glider.rle").write_text(f"{first_line}x = 3, y = 3, rule = B3/S23{suffix}\n2bo$obo$b2o!")
    return "glider.rle"


@pytest.mark.parametrize("suffix", [":T70-37,45", ":K45,70*+1", ":S70", ":T0,45", ":P70,0"])
def test_stored_copies_keep_surface_and_cells(suffix):
    universe = create_soup("Life" + suffix)
    universe.step(3)
    copies = [universe.copy(), pickle.loads(pickle.dumps(universe))]
    for name in "a.rle", "a.mc", "a.gpulife":
        save(universe, name)
        save(load_pattern(name), "pattern.rle")
        copies += load(name), load("pattern.rle")
    for copy in copies:
        assert (str(copy.topology), copy.digest()) == (suffix, universe.digest())


@pytest.mark.parametrize(("suffix", "version"), [(":T9,9", 2), (":K9*,9", 3), (":T0,9", 3)])
def test_only_new_surfaces_raise_snapshot_version(suffix, version):
    save(Universe(rule="Life" + suffix), "empty.gpulife")
    assert open_source("empty.gpulife").snapshot.version == version
    assert str(load("empty.gpulife").topology) == suffix


def test_finite_axis_of_tube_starts_at_zero():
    assert load(write_glider(":T0,10")).bounding_box() == (-1, 4, 3, 3)
    assert load(write_glider(":P10,0", "#CXRLE Pos=-5,-70\n")).bounding_box() == (0, -70, 3, 3)
    with pytest.raises(PatternError, match="outside the strip of width 10"):
        load(write_glider(":P10,0", "#CXRLE Pos=-6,0\n"))


def test_size_argument_keeps_join():
    assert str(load(write_glider(":K12*+1,10"), size=(21, 30)).topology) == ":K21*,30"
    assert str(load(write_glider(":T0,10"), size=20).topology) == ":T20,20"
    with pytest.raises(RuleError, match="must be equal"):
        load(write_glider(":S10"), size=(20, 30))


@pytest.mark.parametrize("suffix", [":K12,10*", ":T0,10"])
def test_run_resumes_checkpoint_and_replays_log(suffix):
    expected = load(write_glider(suffix))
    expected.step(90)
    options = "--checkpoint", "a.gpulife", "--log", "a.log", "--picture", "a.png", "--gif", "a.gif"
    for generations in 50, 90:
        summary = run_and_get_summary("glider.rle", "-g", generations, *options)
    assert (summary["surface"], summary["digest"]) == (suffix, expected.digest())
    assert f"B3/S23{suffix}" in invoke_cli("replay", "a.log").stdout


def test_soup_takes_surface_from_rule():
    result = invoke_cli("run", "--soup", 0.4, "--rule", "Life:C30,20", "-g", 1)
    assert "30x20 cross-surface, B3/S23:C30,20" in result.stdout
    result = invoke_cli("run", "--soup", 0.4, "--rule", "Life:T0,20")
    assert "cannot fill the infinite tube :T0,20" in result.stderr


@pytest.mark.parametrize("source", [("--soup", 0.4), ("glider",)])
@pytest.mark.parametrize("suffix", [":S20", ":T0,30"])
def test_size_that_contradicts_suffix_is_refused(source, suffix):
    result = invoke_cli("run", *source, "--rule", "Life" + suffix, "--size", "30x40")
    assert f"size 30x40 contradicts the rule's suffix {suffix}" in result.stderr


@pytest.mark.parametrize(("name", "suffix"), [("tube", ":T0,20"), ("strip", ":P20,0")])
def test_generations_rule_with_b0_is_refused_by_surface_name(name, suffix):
    message = f"would fill the infinite {name} {suffix}: use a size on both axes"
    assert message in invoke_cli("run", "glider", "--rule", "B0/S2/3" + suffix).stderr
    with pytest.raises(RuleError, match=message):
        Universe(rule="Life" + suffix).rule = "B0/S2/3"
