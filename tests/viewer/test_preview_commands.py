"""The preview together with the commands that only the engine can execute."""

import math
import random
import threading

import numpy as np

import gpulife
from gpulife.errors import FileError
from gpulife.geometry import Box
from gpulife.history import History, Stroke, Toggle, Transform, replay
from gpulife.viewer.simulation import region_copy
from tests.viewer.headless import wait_until_idle
from tests.viewer.test_preview import (
    block_engine,
    open_preview,
    preview_small_universes,  # noqa: F401
    run_one_generation,
    wait_for_preview,
)


def assert_view_matches(view, universe):
    assert view.generation == universe.generation
    assert np.array_equal(view.image, universe.render_view(view.viewport))


def test_random_commands_end_in_the_shown_saved_and_logged_state(start_viewer, tmp_path):
    rng, output_path, log_path = random.Random(1), tmp_path / "out.gpulife", tmp_path / "log.jsonl"
    controller = open_preview(start_viewer, output_path=output_path, log_path=log_path)
    simulation, selection, worker = controller.simulation, controller.selection, controller.worker
    selection.set_box(Box(2480, 2090, 40, 30))
    worker.set_speed(math.inf)
    commands = [
        simulation.step_back,
        lambda: simulation.step_once(30),
        lambda: simulation.undo_action(selection.create_box_follower()),
        lambda: simulation.redo_action(selection.create_box_follower()),
        lambda: simulation.apply_edit(Toggle(2495, 3)),
        lambda: simulation.apply_edit(Stroke([(-9, 0), (20, 9)])),
        lambda: selection.transform_cells(Transform("rotate", 3, 1)),
        lambda: selection.fill_cells(0),
        lambda: controller.navigator.pan_view(rng.randrange(-900, 900), 0),
    ]
    for _ in range(8):
        target = simulation.frame.generation + 5
        simulation.toggle_running()
        while simulation.frame.generation < target:
            controller.poll_workers()
        for command in rng.sample(commands, 4):
            command()
        worker.stop_run()
        wait_until_idle(controller, lambda: not worker._queue)
        wait_for_preview(controller)
        assert_view_matches(simulation.frame.detail, worker.history.universe)
    simulation.step_once()
    controller.documents.request_quit()
    wait_until_idle(controller)
    assert_view_matches(simulation.frame.detail, saved := gpulife.load(output_path, engine="cpu"))
    result = replay(log_path, engine="cpu")
    assert (result.fault, result.universe.digest()) == (None, saved.digest())


def test_engine_does_not_step_past_a_shown_edit(start_viewer, monkeypatch):
    """The edit and a task that closes the preview arrive just after the queue was found empty."""
    controller = open_preview(start_viewer)
    worker, queue, outcomes = controller.worker, controller.worker._queue, []
    get_head, renew_preview, is_injected = queue.get_head, queue.renew_preview, threading.Event()

    def get_head_and_inject():
        head, queue.get_head = get_head(), get_head
        outcomes.append(controller.simulation.apply_edit(Toggle(2495, 3)).is_shown)
        worker.submit_task("", lambda: outcomes.append(worker.history.universe.generation))
        is_injected.set()
        return head

    def renew_and_arm(*arguments):
        renew_preview(*arguments)
        if runs[-1] and not outcomes:
            queue.get_head = get_head_and_inject

    runs, run_iteration = [None], worker._run_iteration
    monkeypatch.setattr(worker, "_run_iteration", lambda r: runs.append(r) or run_iteration(r))
    monkeypatch.setattr(queue, "renew_preview", renew_and_arm)
    worker.start_run()
    assert is_injected.wait(120)
    worker.close()
    assert outcomes == [True, 0]


def test_view_returns_to_the_engine_if_that_fails_after_a_pause(start_viewer, monkeypatch):
    def fail_step(*_):
        raise FileError("the disk is full")

    controller, release, is_blocked = (
        open_preview(start_viewer),
        threading.Event(),
        threading.Event(),
    )
    simulation, worker = controller.simulation, controller.worker
    monkeypatch.setattr(History, "apply_step", fail_step)
    # The whole run passes while the worker is busy, so that it publishes no frame of the run.
    monkeypatch.setattr(worker, "_execute_tasks", lambda: is_blocked.set() or release.wait())
    worker.stop_run()
    assert is_blocked.wait(120)
    run_one_generation(controller)
    release.set()
    wait_until_idle(controller, lambda: not worker._queue and simulation.frame.generation == 0)
    assert controller.notices.current.is_error
    assert_view_matches(simulation.frame.detail, worker.history.universe)


def test_steps_beyond_the_lead_limit_can_be_stopped(start_viewer, monkeypatch):
    monkeypatch.setattr(region_copy, "MARGIN", 640)
    monkeypatch.setattr("gpulife.viewer.model.stoppable_tasks.MIN_AGE_SECONDS", 0)
    controller = open_preview(start_viewer)
    simulation, release = controller.simulation, block_engine(monkeypatch)
    run_one_generation(controller)
    for _ in range(5):
        simulation.step_once(100)
    simulation.stop_stepping()
    release.set()
    wait_until_idle(controller)
    assert simulation.frame.generation == 201
    assert_view_matches(simulation.frame.detail, controller.worker.history.universe)
