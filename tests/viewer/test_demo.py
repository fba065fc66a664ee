import pytest

from gpulife.viewer import demo
from tests.viewer.headless import wait_until_idle
from tests.viewer.window_client import open_window


@pytest.mark.parametrize(
    ("thread_count", "gpu_engines", "engine", "free_bytes", "width"),
    [
        (2, [], "auto", 10**10, 15360),
        (16, [], "auto", 10**10, 30720),
        (2, ["cuda"], "auto", 10**10, 30720),
        (2, ["cuda"], "cpu", 10**10, 15360),
        (16, [], "auto", 4 * 10**8, 15360),
    ],
)
def test_size_suits_the_machine(monkeypatch, thread_count, gpu_engines, engine, free_bytes, width):
    monkeypatch.setattr(demo, "get_thread_count", lambda _: thread_count)
    monkeypatch.setattr(demo, "list_detected_gpu_engines", lambda: gpu_engines)
    monkeypatch.setattr(demo, "get_free_memory", lambda: free_bytes)
    assert demo._select_scale(engine, None) * demo.MAP_SIZE[0] == width


def test_patterns_grow_undisturbed_while_the_soups_burn_out():
    universe, generations = demo.create_demo("cpu", 2), 480
    population, scale = universe.population, demo.SMALL_SCALE
    universe.step(generations)
    assert universe.population < population / 4
    for name, turns, (x, y) in demo.GROWING_PATTERNS:
        expected = demo.Universe()
        demo._stamp_centred(expected, name, turns, x * scale, y * scale)
        initial_population = expected.population
        expected.step(generations)
        cells = expected.to_array()
        assert cells.sum() > initial_population
        assert (universe.to_array(expected.bounding_box()) == cells).all(), name


def test_window_opens_the_whole_demo_unless_an_option_describes_a_soup(x_environment, tmp_path):
    with open_window(
        x_environment, tmp_path, "--paused", "--threads", 2, "--engine", "cpu"
    ) as client:
        assert client.evaluate("universe.name") == "Demo"
        assert client.evaluate("camera.compute_visible_box()[2:]") == [15360, 9600]
    with open_window(x_environment, tmp_path, "--paused", "--size", 64) as client:
        assert client.evaluate("universe.soup") == [0.35, 1]


def test_fit_does_not_move_seam_into_demo(start_viewer):
    controller = start_viewer(lambda: demo.create_demo("cpu", 1))
    controller.fit_universe()
    expected = controller.navigator.camera
    controller.navigator.go_to_cell((0, 0), 8)
    controller.fit_pattern()
    wait_until_idle(controller)
    assert controller.navigator.camera == expected
