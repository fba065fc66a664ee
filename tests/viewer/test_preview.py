"""The preview, which shows a large universe's cells before the engine computes them."""

import math
import random
import threading

import numpy as np
import pytest

import gpulife
from gpulife.errors import FileError
from gpulife.geometry import Viewport
from gpulife.history import Fill, History, Stamp, Step, Stroke, Toggle
from gpulife.viewer.simulation import region_copy, stepper, work_queue
from gpulife.viewer.simulation.region_copy import RegionCopy
from tests.viewer.headless import wait_until_idle

MARGIN = 192


@pytest.fixture(autouse=True)
def preview_small_universes(monkeypatch):
    monkeypatch.setattr(region_copy, "MARGIN", MARGIN)
    monkeypatch.setattr(work_queue, "MIN_MARGIN", work_queue.MAX_SHOWN_STEP_LENGTH)
    monkeypatch.setattr(stepper, "MIN_PREVIEW_ACTIVE_CELLS", 1)
    monkeypatch.setattr(stepper.PreviewPacer, "record_step", lambda *_: None)


def create_soup(size=(2500, 2100), rule="B3/S23", wraps=True):
    if size is None:
        universe = gpulife.Universe(rule=rule, engine="cpu")
        universe.fill((-400, -400, 800, 800), 0.4, seed=1)
        universe.step(1)
        return universe
    universe = gpulife.Universe(*size, rule, "cpu", wraps=wraps)
    universe.randomize(0.4, seed=1)
    return universe


@pytest.mark.parametrize("rule", ["B3/S23", "345/2/4", "B0123478/S34678", "Bosco"])
@pytest.mark.parametrize(
    ("size", "wraps", "viewport"),
    [
        ((1000, 900), True, Viewport(300, 200, 90, 70, 0)),
        ((1001, 903), True, Viewport(950, 880, 90, 70, 0)),
        ((1000, 900), True, Viewport(240, 3, 30, 20, 2)),
        ((1001, 77), True, Viewport(100, 0, 50, 39, 1)),
        ((1001, 903), False, Viewport(0, 850, 90, 53, 0)),
        ((1001, 903), False, Viewport(220, 0, 31, 20, 2)),
    ],
)
def test_copy_is_exact_until_its_margin_is_used(size, wraps, viewport, rule):
    universe = create_soup(size, rule, wraps)
    copy, generations = RegionCopy.try_create(universe, viewport), 0
    while view := copy.render_view(viewport):
        assert view.generation == universe.generation
        assert np.array_equal(view.image, universe.render_view(viewport))
        universe.step()
        assert copy.try_apply(Step(1))
        generations += 1
    assert generations == MARGIN // universe.rule.radius + 1


@pytest.mark.parametrize(
    ("size", "rule", "viewport"),
    [
        ((1001, 903), "B3/S23", Viewport(240, 100, 30, 20, 2)),
        ((20000, 20000), "B3/S23", Viewport(0, 0, 900, 600, 4)),
        (None, "B0123478/S34678", Viewport(0, 0, 90, 70, 0)),
    ],
    ids=["partial block at the seam", "too large", "B0 on the plane"],
)
def test_inexact_or_large_region_is_not_copied(size, rule, viewport):
    assert RegionCopy.try_create(gpulife.Universe(*size or (), rule=rule), viewport) is None


@pytest.mark.parametrize("size", [(1001, 903), None])
def test_copy_applies_only_edits_that_it_can_reproduce(size):
    universe, gun = create_soup(size), gpulife.pattern_named("gosper-gun")
    viewport = Viewport(*((960, 870) if size else (-41, -33)), 90, 70, 0)
    copy = RegionCopy.try_create(universe, viewport)
    for action, is_applied in [
        (Toggle(-3, 5), True),
        (Stroke([(-20, -9), (17, 4), (3, 20)]), True),
        (Stroke([(-20, 9), (17, -4)], 0), True),
        (Stamp(gun, -18, -4, "replace"), True),
        (Fill((-5, -5, 12, 30), 0), True),
        (Fill((-5, -5, 12, 30), 0.5), False),
        (Stroke([(0, 0)], 2), False),
        (Stamp(gun, 300, 0), False),
    ]:
        assert copy.try_apply(action) == is_applied
        if is_applied:
            action.apply_to(universe)
        assert np.array_equal(copy.render_view(viewport).image, universe.render_view(viewport))


def open_preview(start_viewer, **options):
    controller = start_viewer(create_soup, **options)
    controller.navigator.go_to_cell((2490, 5), 4)
    wait_for_preview(controller)
    return controller


def wait_for_preview(controller):
    queue, viewport = controller.worker._queue, controller.navigator.camera.compute_viewport()
    wait_until_idle(
        controller, lambda: queue.has_preview and queue.frame.detail.viewport == viewport
    )


def test_every_shown_view_is_a_state_of_the_engine(start_viewer, monkeypatch):
    """Each view is compared with the engine's states at its generation, rebuilt from its calls."""
    calls, views, rng = [], [], random.Random(1)

    def record_calls(method):
        def call_and_record(history, *arguments):
            generation = history.universe.generation
            method(history, *arguments)
            steps = [Step(1)] * (history.universe.generation - generation)
            calls.extend([] if method.__name__ == "apply" and steps else steps or arguments[:1])

        monkeypatch.setattr(History, method.__name__, call_and_record)

    record_calls(History.apply), record_calls(History.apply_step)
    controller = open_preview(start_viewer)
    simulation, queue = controller.simulation, controller.worker._queue
    controller.worker.set_speed(math.inf)
    simulation.toggle_running()
    lead_count = 0
    for _ in range(60):
        target = simulation.frame.generation + 2
        while simulation.frame.generation < target:
            controller.update_worker()
            if controller.poll_workers():
                views.append(simulation.frame.detail)
                lead_count += queue.lead_generations > 0
        x, y = controller.navigator.camera.point_to_cell((450, 300))
        match rng.randrange(5):
            case 0:
                controller.navigator.pan_view(*(rng.randrange(-900, 900) for _ in "xy"))
            case 1:
                simulation.apply_edit(Stroke([(x, y), (x + 30, y - 20)]))
            case 2:
                simulation.apply_edit(Fill((x, y, 9, 9), 0.5, 1))
    simulation.toggle_running()
    wait_until_idle(controller, lambda: not queue and simulation.frame.generation_rate is None)
    assert lead_count
    assert [view.generation for view in views] == sorted(view.generation for view in views)
    expected = create_soup()
    for action in [Step(0), *calls]:
        action.apply_to(expected)
        views = [
            view
            for view in views
            if view.generation != expected.generation
            or not np.array_equal(view.image, expected.render_view(view.viewport))
        ]
    assert not views
    assert expected.digest() == controller.worker.history.universe.digest()


def block_engine(monkeypatch):
    release, apply_step = threading.Event(), History.apply_step
    monkeypatch.setattr(
        History, "apply_step", lambda *arguments: release.wait() and apply_step(*arguments)
    )
    return release


def run_one_generation(controller):
    simulation = controller.simulation
    simulation.toggle_running()
    while not simulation.frame.generation:
        controller.poll_workers()
    simulation.toggle_running()


def test_pause_step_and_edit_show_while_the_engine_is_busy(start_viewer, monkeypatch, tmp_path):
    controller = open_preview(start_viewer, output_path=tmp_path / "out.gpulife")
    simulation, release, expected = controller.simulation, block_engine(monkeypatch), create_soup()
    run_one_generation(controller)
    simulation.apply_edit(Toggle(2495, 3))
    simulation.step_once()
    controller.poll_workers()
    frame, engine_generation = simulation.frame, controller.worker.history.universe.generation
    controller.documents.request_quit()
    release.set()
    for action in Step(1), Toggle(2495, 3), Step(1):
        action.apply_to(expected)
    assert (frame.generation, frame.generation_rate, engine_generation) == (2, None, 0)
    assert np.array_equal(frame.detail.image, expected.render_view(frame.detail.viewport))
    wait_until_idle(controller)
    assert gpulife.load(tmp_path / "out.gpulife").digest() == expected.digest()


def test_view_returns_to_the_engine_if_that_cannot_follow(start_viewer, monkeypatch):
    def fail_step(*_):
        raise FileError("the disk is full")

    controller = open_preview(start_viewer)
    monkeypatch.setattr(History, "apply_step", fail_step)
    simulation = controller.simulation
    simulation.toggle_running()
    wait_until_idle(
        controller, lambda: controller.notices.current and controller.notices.current.is_error
    )
    wait_until_idle(controller, lambda: simulation.frame.generation == 0)
    detail = simulation.frame.detail
    assert not simulation.is_running
    assert np.array_equal(detail.image, create_soup().render_view(detail.viewport))
