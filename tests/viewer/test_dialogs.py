import pytest

from gpulife.errors import ArgumentError, FileError
from gpulife.rules import Surface
from gpulife.viewer.model.commands.editing import parse_generation
from gpulife.viewer.model.dialogs import (
    FileDialog,
    NewUniverseDialog,
    parse_cell,
)


@pytest.mark.parametrize("text", ["1,024", " 1 024", "+1017", "+ 1,017", "2^10", "+1.017e3"])
def test_generation_is_absolute_or_relative(text):
    assert parse_generation(text, 7) == 1024


@pytest.mark.parametrize("text", ["4", "-30", " - 30"])
def test_generation_may_be_earlier(text):
    assert parse_generation(text, 34) == 4


@pytest.mark.parametrize("text", ["", "-8", "1,5", "1e3 5", "1.000", "9^99999"])
def test_invalid_or_negative_generation_is_rejected(text):
    with pytest.raises(ArgumentError, match="generation"):
        parse_generation(text, 7)


@pytest.mark.parametrize(
    "text", ["1200,256", "1200 256", "(1200, 256)", "1,200, 256", "x 1200   y 256", "1.2e3;2^8"]
)
def test_cell_accepts_common_notations(text):
    assert parse_cell(text) == (1200, 256)


@pytest.mark.parametrize("text", ["", "12", "1,200,345", "a b", "1 2 3", "1e19, 0", "0.5, 1"])
def test_invalid_or_ambiguous_cell_is_rejected(text):
    with pytest.raises(ArgumentError):
        parse_cell(text)


def test_new_universe_dialog_submits_parsed_size():
    submissions = []
    NewUniverseDialog(lambda *values: submissions.append(values), text="2^10 × 1e3").submit_input()
    assert submissions == [(Surface(1024, 1000, True), False)]


def test_cell_may_be_at_limit_of_infinite_plane():
    assert parse_cell(f"-2^62, {2**62:,}") == (-(2**62), 2**62)


def test_existing_file_is_replaced_only_on_second_submission(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "old.rle").touch()
    submitted_paths = []
    dialog = FileDialog("Save", tmp_path, submitted_paths.append, ".rle", text="inner")
    with pytest.raises(FileError, match="name of a file"):
        dialog.submit_input()
    dialog.text = " old "
    with pytest.raises(FileError, match="exists"):
        dialog.submit_input()
    dialog.submit_input()
    assert submitted_paths == [tmp_path / "inner" / "old.rle"]
