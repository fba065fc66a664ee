"""`gpulife identify` and `gpulife census`."""

import json

import pytest

from tests.support.command import invoke_cli


def invoke_with_json(*arguments):
    result = invoke_cli(*arguments, "--json")
    assert result.exit_status == 0, result.stderr
    return json.loads(result.stdout)


def test_identify_prints_description_or_json():
    assert invoke_cli("identify", "beehive").stdout == "Beehive: still life, xs6_696\n"
    expected = {"kind": "spaceship", "period": 4, "dx": 1, "dy": 1, "apgcode": "xq4_153"}
    expected |= {"name": "Glider", "stable_since": 0, "speed": "c/4 diagonally"}
    assert invoke_with_json("identify", "glider").items() >= expected.items()
    assert invoke_with_json("identify", "acorn", "-g", "100")["kind"] == "unknown"


def test_census_prints_names_shares_and_positions():
    lines = invoke_cli("census", "b-heptomino").stdout.splitlines()
    assert lines[0].endswith(", settled")
    assert lines[2].split() == ["objects", "6"]
    assert lines[5].split()[:3] == ["3", "50.0000%", "Block"]
    assert lines[5].endswith(" xs4_33")


def test_generation_limit_reports_unsettled_cells():
    result = invoke_with_json("census", "r-pentomino", "-g", "0")
    assert (result["generation"], result["counts"], result["unsettled_cells"]) == (0, {}, 5)
    output = invoke_cli("census", "r-pentomino", "-g", "1").stdout
    assert "1, not settled" in output
    assert "6 cells in no object" in output


def test_settled_cells_in_no_object_are_not_called_unsettled():
    output = invoke_cli("census", "--soup", "1", "--size", "8", "--rule", "B3/S8").stdout
    assert ", settled" in output
    assert "uncounted  64 cells in no object" in output


def test_soup_census_equals_census_of_saved_ash(tmp_path):
    soup, path = ("--soup", "50%", "--size", "128", "--seed", "1"), tmp_path / "ash.rle"
    result = invoke_with_json("census", *soup)
    assert result["settled"]
    assert result["counts"]["xs4_33"] > 10
    invoke_cli("run", *soup, "-g", result["generation"], "-o", path)
    assert invoke_with_json("census", path, "-g", "0")["counts"] == result["counts"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["census"], "needs a SOURCE or --soup"),
        (["census", "--soup", "50%", "--rule", "B0/S"], "B0 rule"),
        (["identify", "glider", "--rule", "B2/S/3"], "two-state"),
        (["identify", "glidr"], "did you mean glider"),
    ],
)
def test_invalid_input_is_reported(arguments, message):
    result = invoke_cli(*arguments)
    assert result.exit_status
    assert message in result.stderr
