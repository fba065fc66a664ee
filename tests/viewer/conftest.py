from contextlib import ExitStack

import pytest

from gpulife.viewer.model.controller import ViewerController
from tests.viewer.headless import FakeClipboard, create_empty_universe, wait_until_idle
from tests.viewer.window_client import start_x_server


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("window")


@pytest.fixture(scope="module")
def x_environment(work_directory):
    with start_x_server(work_directory) as environment:
        yield environment


@pytest.fixture
def start_viewer(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    cleanup = ExitStack()

    def create_controller(
        create_universe=create_empty_universe, output_path=None, log_path=None, **options
    ):
        controller = ViewerController(
            FakeClipboard(), lambda: None, 1 / 60, output_path, log_path, **options
        )
        cleanup.callback(controller.close)
        controller.navigator.resize_canvas(900, 600)
        controller.documents.load_initial_universe(create_universe, "", paused=True)
        wait_until_idle(controller)
        return controller

    yield create_controller
    cleanup.close()
