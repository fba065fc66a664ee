import pytest

import gpulife
from gpulife.history import Step
from tests.viewer.headless import click_canvas, wait_until_idle


def wait_for_live_box(controller):
    controller.update_worker()
    wait_until_idle(controller, lambda: controller.simulation.frame.summary.live_box)


@pytest.fixture
def start_auto_fit(start_viewer):
    def create_controller(name, size=(), position=(0, 0)):
        universe = gpulife.Universe(*size, engine="cpu" if size else "auto")
        universe.stamp(gpulife.pattern_named(name), *position)
        controller = start_viewer(lambda: universe)
        controller.navigator.resize_canvas(200, 150)
        controller.toggle_auto_fit()
        wait_for_live_box(controller)
        return controller

    return create_controller


def step_and_collect_cameras(controller, step_count, step_length=1):
    """Assert after each step that the corners of the bounding box are on the canvas."""
    cameras = []
    for _ in range(step_count):
        controller.simulation.pause_and_apply("Stepping", Step(step_length))
        wait_until_idle(controller)
        camera, box = controller.navigator.camera, controller.simulation.frame.summary.live_box
        for x, y in (box.x, box.y), (box.x + box.width - 1, box.y + box.height - 1):
            assert camera.project_box(box._replace(x=x, y=y, width=1, height=1))
        cameras.append(camera)
    return cameras


@pytest.mark.parametrize("surface", [(), ((300, 200), (295, 195))], ids=["plane", "seam"])
@pytest.mark.parametrize(("name", "period"), [("pentadecathlon", 15), ("queen-bee-shuttle", 30)])
def test_view_is_constant_after_one_period(start_auto_fit, name, period, surface):
    cameras = step_and_collect_cameras(start_auto_fit(name, *surface), 3 * period)
    assert len(set(cameras[period:])) == 1


@pytest.mark.parametrize(("size", "step_length"), [((), 8), ((), 2**40), ((70, 50), 8)])
def test_spaceship_stays_visible_and_legible(start_auto_fit, size, step_length):
    cameras = step_and_collect_cameras(start_auto_fit("glider", size), 50, step_length)
    assert min(camera.scale for camera in cameras) >= 1


def test_view_zooms_out_with_growth_and_in_on_reset(start_auto_fit):
    controller = start_auto_fit("gosper-gun")
    initial_camera = controller.navigator.camera
    assert step_and_collect_cameras(controller, 10, 300)[-1].scale < initial_camera.scale / 8
    controller.simulation.reset_run()
    wait_until_idle(controller)
    assert controller.navigator.camera == initial_camera


def test_edit_does_not_move_view_and_fit_or_resize_does_not_disable(start_auto_fit):
    controller = start_auto_fit("glider")
    camera = controller.navigator.camera
    click_canvas(controller, (1, 1))
    wait_until_idle(controller)
    assert (controller.simulation.frame.population, controller.navigator.camera) == (6, camera)
    controller.fit_pattern()
    controller.navigator.resize_canvas(300, 200)
    wait_until_idle(controller)
    assert controller.auto_fit.is_enabled


@pytest.mark.parametrize(
    "move_view",
    [
        lambda controller: controller.navigator.pan_view(1, 0),
        lambda controller: controller.navigator.zoom_view(-1),
        lambda controller: controller.navigator.go_to_cell((9, 9)),
        lambda controller: controller.fit_universe(),
    ],
)
def test_manual_move_disables_auto_fit(start_auto_fit, move_view):
    controller = start_auto_fit("glider", (300, 200))
    move_view(controller)
    camera = controller.navigator.camera
    controller.simulation.pause_and_apply("Stepping", Step(400))
    wait_until_idle(controller)
    assert (controller.auto_fit.is_enabled, controller.navigator.camera) == (False, camera)
