"""The viewer's model with a real worker thread and no window."""

import errno
import io
import threading
from collections import Counter
from pathlib import Path

import pytest

import gpulife
from gpulife.errors import FileError, SizeError
from gpulife.geometry import Box, Grid
from gpulife.history import Toggle
from gpulife.rules import InfinitePlane, Surface
from gpulife.viewer.model.commands import COMMANDS
from gpulife.viewer.model.dialogs import UnsavedChangesDialog
from tests.viewer.headless import click_canvas, create_empty_universe, wait_until_idle


def test_strokes_and_panning_do_not_block_on_busy_worker(start_viewer):
    controller, release = start_viewer(), threading.Event()
    controller.worker.submit_task("A long step", release.wait)
    click_canvas(controller)
    controller.navigator.pan_view(100, 0)
    click_canvas(controller)
    controller.update_worker()
    controller.poll_workers()
    stroke_starts = [stroke.start for stroke in controller.pointer.get_pending_strokes()]
    release.set()
    assert stroke_starts == [(42, 27), (52, 27)]
    wait_until_idle(controller)
    assert controller.pointer.get_pending_strokes() == []
    assert controller.simulation.frame.population == 2


def test_task_effects_are_published_before_the_callback_runs_on_the_polling_thread(start_viewer):
    controller, observations = start_viewer(), []

    def record_state(_):
        observations.append((threading.current_thread(), controller.simulation.frame.population))

    def toggle_cell():
        controller.worker.begin_edit().apply(Toggle(0, 0))

    for _ in range(20):
        controller.worker.submit_task("", toggle_cell, record_state)
        wait_until_idle(controller)
    assert observations == [(threading.current_thread(), population) for population in [1, 0] * 10]


def test_click_below_drag_threshold_toggles_one_cell(start_viewer):
    controller = start_viewer()
    for population in (1, 0):
        click_canvas(controller, (449, 300), jitter=2)
        wait_until_idle(controller)
        assert controller.simulation.frame.population == population


@pytest.mark.parametrize(("size", "is_grid_visible"), [(120, True), (1000, False)])
def test_initial_view_fits_whole_grid_only_if_small(start_viewer, size, is_grid_visible):
    def create_universe():
        universe = gpulife.Universe(size, size, engine="cpu")
        universe.toggle(60, 60)
        return universe

    visible_box = start_viewer(create_universe).navigator.camera.compute_visible_box()
    assert (visible_box.height == size) == is_grid_visible


def test_universe_can_be_created_after_failed_initial_load(start_viewer):
    def raise_error():
        raise SizeError("size limit")

    controller = start_viewer(raise_error)
    assert str(controller.documents.load_error) == controller.notices.current.text == "size limit"
    for name, command in COMMANDS.items():
        if name != "Quit":
            command.execute(controller)
    controller.documents.show_new_dialog(0.35)
    controller.dialogs.current.set_text("30x20")
    controller.dialogs.current.submit_input()
    wait_until_idle(controller)
    assert (controller.documents.load_error, controller.simulation.frame.grid.width) == (None, 30)


def test_failed_output_save_keeps_window_open(start_viewer, tmp_path):
    controller = start_viewer(output_path=tmp_path / "missing" / "out.rle")
    controller.documents.request_quit()
    wait_until_idle(controller)
    assert not controller.documents.should_close
    assert isinstance(controller.dialogs.current, UnsavedChangesDialog)
    controller.documents.create_universe(Surface(30, 20, True))
    wait_until_idle(controller)
    assert isinstance(controller.documents.output_error, FileError)
    (tmp_path / "missing").mkdir()
    controller.documents.request_quit()
    wait_until_idle(controller)
    assert (controller.documents.should_close, controller.documents.output_error) == (True, None)
    assert gpulife.load(tmp_path / "missing" / "out.rle").width == 30


@pytest.mark.parametrize(
    "marker", [b'"format"', b'"start"', b'"step"', b'"generation":2', b'"toggle"', b'"end"']
)
def test_log_write_error_is_shown_once_and_loses_no_action(
    start_viewer, tmp_path, monkeypatch, marker
):
    """The disk is full at the first record that contains `marker`."""

    class FullDiskFile(io.BytesIO):
        def write(self, data):
            if marker in data:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    def open_path(path, *arguments, open_file=Path.open, **options):
        return FullDiskFile() if path == log_path else open_file(path, *arguments, **options)

    def collect_notice():
        wait_until_idle(controller)
        if notice := controller.notices.current:
            messages.append(notice.text)
        controller.notices.dismiss_notice()

    log_path, messages = tmp_path / "run.log", []
    monkeypatch.setattr(Path, "open", open_path)
    controller = start_viewer(output_path=tmp_path / "out.gpulife", log_path=log_path)
    collect_notice()
    for point in ((450, 300), (100, 100)):
        # The second step is written only when the click flushes it.
        controller.simulation.step_once()
        controller.simulation.step_once()
        click_canvas(controller, point)
        collect_notice()
    controller.documents.request_quit()
    wait_until_idle(controller)
    controller.close()
    expected_message = f"cannot write {log_path}: No space left on device; logging stops"
    assert messages == ([] if marker == b'"end"' else [expected_message])
    assert str(controller.worker.log_error) == expected_message
    saved_universe = gpulife.load(tmp_path / "out.gpulife")
    assert (saved_universe.generation, saved_universe.population) == (4, 1)


def test_failed_save_does_not_discard_edits(start_viewer, tmp_path):
    controller = start_viewer()
    click_canvas(controller)
    controller.documents.request_quit()
    controller.documents.save_file(
        tmp_path / "drawing.unknown", controller.dialogs.current.on_proceed
    )
    wait_until_idle(controller)
    assert not controller.documents.should_close
    assert controller.simulation.dirty_tracker.is_dirty


def test_redo_after_save_marks_document_dirty(start_viewer, tmp_path):
    controller = start_viewer()
    click_canvas(controller)
    controller.simulation.undo_action()
    controller.documents.save_file(tmp_path / "empty.rle")
    wait_until_idle(controller)
    assert not controller.simulation.dirty_tracker.is_dirty
    controller.simulation.redo_action()
    assert controller.simulation.dirty_tracker.is_dirty


def test_undo_of_cut_after_save_marks_document_dirty(start_viewer, tmp_path):
    controller = start_viewer()
    controller.simulation.randomize_universe(0.35)
    controller.selection.set_box(Box(0, 0, 20, 20))
    controller.selection.copy_cells(cut=True)
    wait_until_idle(controller)
    controller.documents.save_file(tmp_path / "cut.rle")
    wait_until_idle(controller)
    controller.simulation.undo_action()
    assert controller.simulation.dirty_tracker.is_dirty


def test_edit_during_output_save_is_saved(start_viewer, tmp_path):
    controller = start_viewer(output_path=tmp_path / "out.rle")
    controller.documents.request_quit()
    click_canvas(controller)
    wait_until_idle(controller)
    assert controller.documents.should_close
    assert gpulife.load(tmp_path / "out.rle").population == 1


def test_relative_target_generation_includes_pending_step(start_viewer):
    controller = start_viewer()
    controller.simulation.step_once()
    COMMANDS["Run to generation"].execute(controller)
    controller.dialogs.current.on_submit("+100")
    simulation = controller.simulation
    wait_until_idle(
        controller, lambda: not simulation.is_running and simulation.frame.generation_rate is None
    )
    assert controller.worker.history.universe.generation == 101


def test_valid_paste_dismisses_previous_paste_error(start_viewer):
    controller = start_viewer()
    for text, has_error in [("not a pattern", True), ("3o!", False)]:
        controller.clipboard.text = text
        controller.selection.paste_pattern()
        wait_until_idle(controller)
        assert (controller.notices.current is not None) == has_error


def test_step_error_pauses_run_and_is_displayed(start_viewer, monkeypatch):
    def raise_error(*_arguments):
        raise MemoryError

    controller = start_viewer()
    monkeypatch.setattr(gpulife.Universe, "step", raise_error)
    controller.simulation.toggle_running()
    wait_until_idle(controller, lambda: controller.notices.current)
    assert "memory" in controller.notices.current.text
    assert not controller.simulation.is_running


def test_stamp_beyond_plane_edge_is_rejected(start_viewer):
    controller = start_viewer(lambda: create_empty_universe(wraps=False))
    controller.placement.load_pattern(lambda: gpulife.pattern_named("glider"), "glider")
    wait_until_idle(controller)
    controller.placement.stamp_pattern((0, 10))
    assert "beyond the edge" in controller.notices.current.text
    controller.placement.stamp_pattern((1, 1))
    wait_until_idle(controller)
    assert controller.simulation.frame.population == 5


def test_cut_over_clipboard_limit_clears_nothing(start_viewer, monkeypatch):
    monkeypatch.setattr("gpulife.viewer.model.selection.MAX_CLIPBOARD_POPULATION", 100)
    controller = start_viewer()
    controller.simulation.randomize_universe(0.35)
    controller.selection.select_pattern()
    wait_until_idle(controller)
    population = controller.simulation.frame.population
    controller.selection.copy_cells(cut=True)
    wait_until_idle(controller)
    assert "save a file" in controller.notices.current.text
    assert (controller.simulation.frame.population, controller.clipboard.text) == (population, "")


def test_shortcuts_are_unique_and_documented():
    keys = Counter(key for command in COMMANDS.values() for key in command.keys)
    assert [key for key, count in keys.items() if count > 1] == ["Enter"]
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / name).read_text("utf-8") for name in ("window.md", "building.md"))
    first_keys = [key for command in COMMANDS.values() for key in command.keys[:1]]
    assert [key for key in first_keys if f"`{key}`" not in manual] == []


def test_memory_limit_applies_to_new_and_opened_universes(start_viewer, tmp_path):
    controller, path = start_viewer(), tmp_path / "empty.rle"
    gpulife.save(create_empty_universe(), path)
    documents = controller.documents
    documents.memory_limit = 10**9
    for replace_universe in (
        lambda: documents.create_universe(Surface(64, 64, True)),
        lambda: documents.create_universe(InfinitePlane()),
        lambda: documents.open_file(path),
    ):
        replace_universe()
        wait_until_idle(controller)
        assert controller.worker.history.universe.memory_limit == 10**9


def test_new_dialog_accepts_size_that_needs_streaming(start_viewer):
    controller = start_viewer()
    controller.documents.memory_limit = 10**9
    controller.documents.show_new_dialog(0.5)
    dialog, surfaces = (
        controller.dialogs.current,
        (Surface(65_000, 65_000, True), Surface(10**8, 10**8, True)),
    )
    assert list(map(dialog.find_size_error, surfaces)) == [None, None]
    wait_until_idle(controller)
    compute_required_bytes, free_bytes = dialog.memory_info
    assert compute_required_bytes(Grid(65_000, 65_000)) > free_bytes
    assert dialog.find_size_error(surfaces[0]) == ""
    assert dialog.find_size_error(surfaces[1])
