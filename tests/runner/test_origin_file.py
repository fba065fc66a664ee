"""The file beside a checkpoint that holds the first generation of a cycle search."""

from pathlib import Path

import pytest

from tests.support.command import run_and_get_summary

CHECKPOINT = "--until-stable", "--checkpoint", "a.gpulife"


@pytest.mark.parametrize(
    ("source", "expected_name"),
    [(["diehard"], "a.gpulife.1.origin"), (["--soup", 0, "--size", 48], "a.gpulife.origin")],
)
def test_unrelated_file_is_neither_replaced_nor_deleted(source, expected_name):
    Path("a.gpulife.origin").write_text("notes")
    assert run_and_get_summary(*source, *CHECKPOINT)["period"] == 1
    assert {path.name: path.read_text() for path in Path().glob("*.origin")} == {
        expected_name: "notes"
    }


def test_origin_of_replaced_run_is_replaced():
    for source in "diehard", "acorn":
        run_and_get_summary(source, "-g", 10, *CHECKPOINT, "--force")
    assert [path.name for path in Path().glob("*.origin")] == ["a.gpulife.origin"]
