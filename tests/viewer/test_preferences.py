import json
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from gpulife.imaging.themes import resolve_theme
from gpulife.rules import Surface
from gpulife.viewer.model import documents, preferences
from gpulife.viewer.model.preferences import MAX_RECENT_FILES, Preferences
from gpulife.viewer.simulation.pacing import StepSize
from gpulife.viewer.simulation.worker import DEFAULT_SPEED
from tests.viewer.headless import create_empty_universe, wait_until_idle


@pytest.fixture
def path(tmp_path):
    return tmp_path / "window.json"


def create_files(directory, count):
    paths = [directory.resolve() / f"{index}.rle" for index in range(count)]
    for path in paths:
        path.write_text("x = 2, y = 1\n2o!")
    return paths


def read_all(stored):
    speeds = stored.get_speed(False), stored.get_speed(True)
    return stored.window_size, stored.theme, *speeds, stored.recent_files


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"theme": "pap',
        b"\xff\xfe\x00",
        b"[1]",
        pytest.param(b"[" * 200_000, id="nested"),
        b'{"window_size": [1.5, NaN], "theme": [], "speed": {}, "recent_files": "a.rle"}',
        b'{"window_size": 7, "theme": "none", "speed": "7", "recent_files": [1, null]}',
    ],
)
def test_damaged_file_reads_as_defaults_and_is_replaced(path, content):
    path.write_bytes(content)
    damaged = Preferences(path)
    assert read_all(damaged) == (None, None, None, None, [])
    damaged.set_window_size((800, 600))
    damaged.close()
    assert Preferences(path).window_size == (800, 600)


def test_unwritable_or_locked_file_keeps_values_in_memory(path, monkeypatch):
    monkeypatch.setattr(preferences, "LOCK_TIMEOUT", 0.01)
    path.write_text("{}")
    with FileLock(path.with_suffix(".lock")):
        for unwritable in Preferences(path), Preferences(path / "below-a-file.json"):
            unwritable.set_window_size((800, 600))
            unwritable.close()
            assert unwritable.window_size == (800, 600)
    assert path.read_text() == "{}"


def test_concurrent_windows_keep_all_changes(path, tmp_path, monkeypatch):
    monkeypatch.setattr(preferences, "LOCK_TIMEOUT", 120)
    path.write_text('{"unknown": 1}')
    files = create_files(tmp_path, MAX_RECENT_FILES)
    windows = [Preferences(path) for _ in files]
    with ThreadPoolExecutor(len(files)) as executor:
        list(executor.map(Preferences.add_recent_file, windows, files))
    for window in windows:
        window.close()
    assert sorted(Preferences(path).recent_files) == files
    assert json.loads(path.read_text())["unknown"] == 1


def test_recent_files_are_unique_regular_and_limited(tmp_path, monkeypatch):
    files, stored = create_files(tmp_path, MAX_RECENT_FILES + 2), Preferences()
    monkeypatch.chdir(tmp_path)
    for file in *files, "5.rle", "glider", tmp_path, os.devnull:
        stored.add_recent_file(file)
    assert stored.recent_files == [files[5], *files[:5:-1], *files[4:1:-1]]


def test_only_successful_open_and_save_are_recent(start_viewer, tmp_path):
    controller, (opened, invalid, saved) = start_viewer(), create_files(tmp_path, 3)
    invalid.write_text("not a pattern")
    controller.documents.open_file(opened)
    controller.documents.open_file(invalid)
    controller.documents.save_file(saved)
    controller.documents.save_file(tmp_path / "missing" / "out.rle")
    wait_until_idle(controller)
    assert controller.preferences.recent_files == [saved, opened]


def test_only_chosen_speed_is_remembered_for_each_size(start_viewer, path, monkeypatch):
    monkeypatch.setattr(documents, "UNLIMITED_SPEED_POPULATION", 100)

    def run_window(density, chosen_speed=None):
        """Return the initial speed."""

        def create_soup():
            universe = create_empty_universe()
            universe.randomize(density, 1)
            return universe

        controller = start_viewer(create_soup, preferences=Preferences(path))
        initial_speed = controller.worker.speed
        if chosen_speed:
            controller.worker.set_speed(chosen_speed)
        controller.close()
        return initial_speed

    assert run_window(0.5) == math.inf
    assert not path.exists()
    assert run_window(0, 5) == DEFAULT_SPEED
    assert run_window(0.5, 60) == math.inf
    assert run_window(0, StepSize(40)) == 5
    assert run_window(0, math.inf) == 5
    assert (run_window(0), run_window(0.5)) == (math.inf, 60)


@pytest.mark.parametrize(("speed", "expected"), [(5, 5), (StepSize(40), DEFAULT_SPEED)])
def test_chosen_rate_applies_to_next_universe(start_viewer, speed, expected):
    controller = start_viewer()
    controller.worker.set_speed(speed)
    controller.documents.create_universe(Surface(20, 20, True))
    wait_until_idle(controller)
    assert controller.worker.speed == expected


def test_theme_argument_overrides_but_is_not_remembered(start_viewer, path):
    path.write_text('{"theme": "ember"}')
    controller = start_viewer(preferences=Preferences(path), theme=resolve_theme("Paper"))
    controller.close()
    assert (controller.settings.theme.name, Preferences(path).theme.name) == ("paper", "ember")
