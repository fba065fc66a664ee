"""The viewer's model on the infinite plane and on a hashlife torus."""

import threading

import pytest

import gpulife
from gpulife.backends.hashlife.backend import HashLifeBackend
from gpulife.geometry import Box
from gpulife.history import replay
from gpulife.viewer.model.commands.editing import fill_random
from gpulife.viewer.simulation.pacing import StepSize
from tests.viewer.headless import click_canvas, wait_until_idle

LIMIT = 2**62


def create_plane(name="glider", position=(0, 0), generations=0, engine="auto"):
    universe = gpulife.Universe(engine=engine)
    universe.stamp(gpulife.pattern_named(name), *position)
    universe.step(generations)
    return universe


def wait_until_paused(controller):
    simulation = controller.simulation
    wait_until_idle(
        controller, lambda: not simulation.is_running and simulation.frame.generation_rate is None
    )
    return simulation.frame


def drag_pointer(controller, start, end):
    controller.pointer.move_to(start)
    controller.pointer.press_button("left")
    controller.pointer.move_to(end)
    controller.pointer.release_button("left")
    wait_until_idle(controller)


def test_distant_edits_and_long_run_are_logged_and_saved(start_viewer, tmp_path):
    output_path, log_path = tmp_path / "out.mc", tmp_path / "run.log"
    controller = start_viewer(create_plane, output_path, log_path)
    simulation, expected = controller.simulation, create_plane()
    controller.navigator.go_to_cell((-(10**18), 10**17))
    drag_pointer(controller, (450, 300), (482, 300))
    expected.fill((-(10**18), 10**17, 3, 1), 1)
    controller.placement.load_pattern(lambda: gpulife.pattern_named("block"), "block")
    wait_until_idle(controller)
    controller.placement.stamp_pattern((5, -(10**15)))
    expected.fill((4, -(10**15) - 1, 2, 2), 1)
    simulation.run_to_generation(lambda _: 10**12 + 1)
    assert wait_until_paused(controller).generation == 10**12 + 1
    simulation.reset_run()
    assert wait_until_paused(controller).summary.extent == expected.bounding_box()
    simulation.undo_action()
    controller.documents.request_quit()
    wait_until_idle(controller)
    controller.close()
    expected.step(10**12 + 1)
    for universe in gpulife.load(output_path), replay(log_path).universe:
        assert (universe.surface, universe.generation) == (None, expected.generation)
        assert universe.digest() == expected.digest()


def test_run_to_distant_generation_skips_periods_on_dense_torus(start_viewer):
    controller = start_viewer()
    controller.placement.load_pattern(lambda: gpulife.pattern_named("pulsar"), "", True)
    wait_until_idle(controller)
    controller.simulation.run_to_generation(lambda _: 3 * 10**15)
    frame = wait_until_paused(controller)
    assert (frame.generation, frame.population) == (3 * 10**15, 48)


def test_faster_continues_into_steps_of_powers_of_two(start_viewer):
    controller = start_viewer(lambda: create_plane("gosper-gun", engine="hashlife"))
    while controller.worker.speed != StepSize(40):
        controller.simulation.shift_speed(1)
    controller.simulation.toggle_running()
    wait_until_idle(controller, lambda: controller.simulation.frame.generation >= 2**42)
    # The population may lag a run.
    controller.simulation.toggle_running()
    assert wait_until_paused(controller).population > 2**42 // 6


def test_unfinished_jump_does_not_block_views_edits_or_pause(start_viewer, monkeypatch):
    def advance_without_progress(*_arguments):
        jump_started.set()
        return 0

    controller, jump_started = (
        start_viewer(lambda: create_plane(engine="hashlife")),
        threading.Event(),
    )
    monkeypatch.setattr(HashLifeBackend, "advance", advance_without_progress)
    simulation = controller.simulation
    simulation.run_to_generation(lambda _: 2**50)
    wait_until_idle(controller, jump_started.is_set)
    controller.navigator.go_to_cell((10**9, 10**9))
    viewport = controller.navigator.camera.compute_viewport()
    wait_until_idle(controller, lambda: simulation.frame.detail.viewport == viewport)
    click_canvas(controller)
    wait_until_idle(controller, lambda: simulation.frame.population == 6)
    assert simulation.is_running
    simulation.toggle_running()
    assert wait_until_paused(controller).generation == 0


def test_run_pauses_with_notice_at_coordinate_limit(start_viewer):
    controller = start_viewer(lambda: create_plane(position=(LIMIT - 1000, LIMIT - 1000)))
    controller.simulation.run_to_generation(lambda _: 10**6)
    wait_until_idle(controller, lambda: controller.notices.current)
    frame = wait_until_paused(controller)
    assert "limit of x and y" in controller.notices.current.text
    assert frame.generation == controller.worker.history.universe.generation > 3900
    assert frame.population == 5


def test_edits_beyond_coordinate_limit_are_rejected(start_viewer):
    controller = start_viewer(gpulife.Universe)
    controller.navigator.go_to_cell((LIMIT, 0))
    drag_pointer(controller, (450, 300), (600, 300))
    assert "2**62" in controller.notices.current.text
    controller.placement.load_pattern(lambda: gpulife.pattern_named("glider"), "glider")
    wait_until_idle(controller)
    controller.placement.stamp_pattern((LIMIT, 0))
    assert "2**62" in controller.notices.current.text
    assert wait_until_paused(controller).population == 0


def test_oversized_operations_show_error_and_change_nothing(start_viewer):
    controller = start_viewer(lambda: create_plane("gosper-gun", generations=10**16))
    population = controller.simulation.frame.population
    fill_random(controller)
    wait_until_idle(controller)
    assert "select a region" in controller.notices.current.text
    controller.selection.select_pattern()
    wait_until_idle(controller)
    for operation, message in [
        (lambda: controller.selection.copy_cells(cut=True), "save a file"),
        (lambda: fill_random(controller), "a soup of"),
    ]:
        operation()
        wait_until_idle(controller)
        assert message in controller.notices.current.text
        assert controller.simulation.frame.population == population
    controller.selection.fill_cells(0)
    assert wait_until_paused(controller).population == 0
    controller.simulation.undo_action()
    assert wait_until_paused(controller).population == population


def test_distant_view_marks_small_patterns_of_any_population(start_viewer):
    def create_universe():
        universe = create_plane(position=(-(2**50), -(2**50)))
        universe.fill((0, 0, 100, 100), 1)
        return universe

    controller = start_viewer(create_universe)
    viewport = controller.navigator.camera.compute_viewport()
    simulation = controller.simulation
    wait_until_idle(
        controller, lambda: (view := simulation.frame.detail) and view.viewport == viewport
    )
    markers = simulation.frame.detail.sparse_markers
    assert [marker[:2] for marker in markers] == [(-(2**50), -(2**50)), (0, 0)]


def test_stroke_crosses_seam_of_largest_torus(start_viewer):
    controller = start_viewer(lambda: gpulife.Universe(LIMIT, LIMIT))
    controller.navigator.go_to_cell((LIMIT - 1, LIMIT - 1), 10)
    drag_pointer(controller, (450, 300), (500, 300))
    box = controller.worker.history.universe.bounding_box(across_seam=True)
    assert box == Box(LIMIT - 1, LIMIT - 1, 6, 1)


@pytest.mark.parametrize(
    ("size", "expected_names"),
    [
        ((), ["hashlife", "cpu", "reference", "auto"]),
        ((84, 54), ["cpu", "reference", "auto"]),
        ((LIMIT, LIMIT), ["hashlife", "auto"]),
    ],
)
def test_next_engine_skips_engines_that_cannot_run_universe(start_viewer, size, expected_names):
    controller = start_viewer(lambda: gpulife.Universe(*size))
    controller.engines.unavailable_reasons.update(cuda="absent", cupy="absent", wgpu="absent")
    controller.navigator.go_to_cell((5, 5), 8)
    click_canvas(controller)
    for name in expected_names:
        controller.engines.cycle_engine()
        frame = wait_until_paused(controller)
        assert (frame.requested_engine, frame.population) == (name, 1)


def test_new_and_open_keep_automatic_engine_choice(start_viewer, tmp_path):
    controller = start_viewer(create_plane)
    (tmp_path / "row.rle").write_text("3o!")
    for text, is_infinite in [("84x54", False), ("Infinite", True), ("2^62", False)]:
        controller.documents.show_new_dialog(0.35)
        controller.dialogs.current.set_text(text)
        controller.dialogs.current.submit_input()
        frame = wait_until_paused(controller)
        assert (frame.grid is None, frame.requested_engine) == (is_infinite, "auto")
    controller.documents.open_file(tmp_path / "row.rle")
    frame = wait_until_paused(controller)
    assert (frame.grid, frame.population) == (None, 3)
