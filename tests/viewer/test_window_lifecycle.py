import ctypes
import ctypes.util
import os
import signal
import subprocess
import sys

import pytest

import gpulife
from gpulife.history import replay
from gpulife.viewer.model.preferences import Preferences
from tests.viewer.window_client import TIMEOUT_SECONDS, open_window, start_x_server

SMALL_GRID = ("--size", "84x54", "--engine", "cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(("display", "cause"), [("", "DISPLAY is not set"), ("none", "none")])
def test_missing_display_raises_one_line_error_before_loading(display, cause):
    program = (
        "from gpulife.errors import DisplayError; from gpulife.viewer import show\n"
        "try: show(lambda: print('created'))\n"
        "except DisplayError as error: print(error)"
    )
    environment = {**os.environ, "DISPLAY": display}
    environment.pop("WAYLAND_DISPLAY", None)
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert (result.stderr, result.stdout.count("\n")) == ("", 1)
    assert cause in result.stdout


def test_log_and_output_match_displayed_state(x_environment, work_directory):
    arguments = (*SMALL_GRID, "--soup", 0.4, "--seed", 3, "--log", "run.log", "-o", "out.rle")
    with open_window(x_environment, work_directory, *arguments) as client:
        client.wait_until("frame.generation > 3")
        client.drag_cells((5, 5), (70, 40))
        client.submit_dialog("slash", "acorn")
        client.click_cell(83, 0)
        client.press_keys("Escape", "space", "n", "ctrl+z", "ctrl+z", "ctrl+y", "ctrl+r", "ctrl+z")
        client.submit_dialog("ctrl+l", "B36/S23")
        client.submit_dialog("ctrl+j", "+100")
        client.click_widget("Universe")
        client.wait_until("not controller.simulation.is_running and frame.digest")
        digest = client.evaluate("frame.digest")
        client.send_input("key", "ctrl+q")
        assert (client.wait_for_exit(), client.stderr_text) == (0, "")
    replay_result = replay(work_directory / "run.log", "reference")
    assert (replay_result.fault, replay_result.is_truncated) == (None, False)
    saved_universe = gpulife.load(work_directory / "out.rle")
    assert replay_result.universe.digest() == saved_universe.digest() == digest


def test_new_bounded_plane_and_confirmation_on_close(x_environment, work_directory):
    with open_window(x_environment, work_directory, *SMALL_GRID, "--soup", 0, "--paused") as client:
        client.submit_dialog("ctrl+n", "9999999x9999999")
        assert client.is_text_visible("enough for")
        client.click_widget("New universe")
        client.send_and_wait("type", "40x30")
        assert client.is_text_visible("1.2 k cells take")
        client.click_widget("Bounded plane")
        client.click_widget("Confirm")
        assert client.is_text_visible("40 × 30 plane")
        x, y = client.cell_to_pixel(38, 3)
        client.send_and_wait(
            "mousemove", x, y, "mousedown", 1, "mousemove", x + 90, y, "mouseup", 1
        )
        assert client.get_live_cells() == {(38, 3), (39, 3)}
        client.process.send_signal(signal.SIGINT)
        client.wait_until("'Save changes?' in texts")
        client.press_keys("Escape", "ctrl+q", "Return")
        client.send_input("type", "drawn.rle")
        client.send_input("key", "Return")
        assert client.wait_for_exit() == 0
    saved_universe = gpulife.load(work_directory / "drawn.rle")
    assert (saved_universe.wraps, saved_universe.bounding_box()) == (False, (38, 3, 2, 1))


def test_failed_open_or_save_does_not_affect_exit_status(x_environment, work_directory):
    (work_directory / "invalid.rle").write_text("not a pattern")
    with open_window(x_environment, work_directory, *SMALL_GRID, "--soup", 0, "--paused") as client:
        client.submit_dialog("ctrl+o", "invalid.rle")
        assert client.is_text_visible("not a pattern")
        client.submit_dialog("ctrl+s", "missing/out.rle")
        assert client.is_text_visible("cannot write")
        client.send_input("key", "ctrl+q")
        assert (client.wait_for_exit(), client.stderr_text) == (0, "")


def test_unsaved_output_gives_nonzero_exit_status(x_environment, work_directory):
    (work_directory / "removed").mkdir()
    with open_window(
        x_environment, work_directory, *SMALL_GRID, "--soup", 0, "--paused", "-o", "removed/out.rle"
    ) as client:
        (work_directory / "removed").rmdir()
        client.press_keys("ctrl+q")
        client.send_input("key", "d")
        assert client.wait_for_exit() != 0
        assert "removed/out.rle" in client.stderr_text


def test_input_during_initial_load_is_applied(x_environment, work_directory):
    program = (
        "import pathlib, gpulife; from gpulife.viewer import show\n"
        "def create(): input(); return gpulife.Universe(84, 54, engine='cpu')\n"
        "show(create, paused=True, output=pathlib.Path('early.rle'))"
    )
    command = [sys.executable, "-c", program]
    with subprocess.Popen(
        command, env=x_environment, cwd=work_directory, stdin=subprocess.PIPE
    ) as process:
        try:
            script = (
                "search --sync --onlyvisible --name ^gpulife windowmove 0 0 windowfocus --sync "
                "mousemove 300 200 mousedown 1 mousemove 500 200 mouseup 1 "
                "key --window 0 n key --window 0 ctrl+q"
            )
            subprocess.run(
                ["xdotool", *script.split()], env=x_environment, check=True, timeout=TIMEOUT_SECONDS
            )
            process.communicate(b"\n", TIMEOUT_SECONDS)
        finally:
            process.kill()
    saved_universe = gpulife.load(work_directory / "early.rle")
    assert process.returncode == 0
    assert (saved_universe.generation, saved_universe.bounding_box().height) == (1, 3)


@pytest.fixture
def closed_terminal():
    """A descriptor on which writes fail with EIO, as they do after a hangup."""
    master, slave = os.openpty()
    os.close(master)
    yield slave
    os.close(slave)


@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGTERM"])
def test_stop_signal_saves_output_and_completes_log(
    x_environment, tmp_path, closed_terminal, signal_name
):
    arguments = (*SMALL_GRID, "--soup", 0, "--paused", "--log", "run.log", "-o", "out.rle")
    with open_window(x_environment, tmp_path, *arguments, stderr=closed_terminal) as client:
        client.click_cell(7, 9)
        client.process.send_signal(signal.Signals[signal_name])
        assert client.wait_for_exit() == 0
    assert gpulife.load(tmp_path / "out.rle").bounding_box() == (7, 9, 1, 1)
    replay_result = replay(tmp_path / "run.log", "reference")
    assert (replay_result.fault, replay_result.is_truncated) == (None, False)


def test_window_under_nohup_survives_hangup_and_closed_stderr(
    x_environment, tmp_path, closed_terminal
):
    environment = {**x_environment, "IGNORED_SIGNAL": "SIGHUP"}
    arguments = (*SMALL_GRID, "--soup", 0, "--paused")
    with open_window(environment, tmp_path, *arguments, stderr=closed_terminal) as client:
        client.process.send_signal(signal.SIGHUP)
        client.click_cell(7, 9)
        client.process.send_signal(signal.SIGINT)
        client.wait_until("'Save changes?' in texts")
        client.process.send_signal(signal.SIGINT)
        assert client.wait_for_exit() == 0


def test_full_disk_under_log_keeps_window_running_and_saves_output(x_environment, tmp_path):
    resource = pytest.importorskip("resource")
    arguments = (*SMALL_GRID, "--soup", 0, "--paused", "--log", "run.log", "-o", "out.rle")
    with open_window(x_environment, tmp_path, *arguments) as client:
        client.drag_cells((7, 9), (8, 9), (8, 10), (7, 10))
        client.press_keys("n")
        # RLIMIT_FSIZE simulates the full disk: the log cannot grow, and out.rle is smaller.
        max_bytes = (tmp_path / "run.log").stat().st_size
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
        client.press_keys("space")
        client.wait_until("any('logging stops' in text for text in texts)")
        client.wait_until(f"frame.generation > {client.evaluate('frame.generation') + 3}")
        client.send_input("key", "ctrl+q")
        assert (client.wait_for_exit(), client.stderr_text.count("run.log")) == (1, 1)
    assert gpulife.load(tmp_path / "out.rle").bounding_box() == (7, 9, 2, 2)
    assert replay(tmp_path / "run.log", "reference").universe.population == 4


def set_screen_dpi(display, dpi):
    """Set Xft.dpi on the root window of `display`, as `xrdb` does. GLFW reads it from there."""
    xlib = ctypes.CDLL(ctypes.util.find_library("X11"))
    xlib.XOpenDisplay.restype, xlib.XDefaultRootWindow.restype = ctypes.c_void_p, ctypes.c_ulong
    connection = ctypes.c_void_p(xlib.XOpenDisplay(display.encode()))
    root = ctypes.c_ulong(xlib.XDefaultRootWindow(connection))
    text = b"Xft.dpi: %d\n" % dpi
    resource_manager, string = ctypes.c_ulong(23), ctypes.c_ulong(31)
    xlib.XChangeProperty(connection, root, resource_manager, string, 8, 0, text, len(text))
    xlib.XCloseDisplay(connection)


def test_high_dpi_scaling_and_save_on_sigint(work_directory):
    with start_x_server(work_directory) as x_environment:
        set_screen_dpi(x_environment["DISPLAY"], 192)
        with open_window(
            x_environment,
            work_directory,
            *SMALL_GRID,
            "--soup",
            0,
            "--paused",
            "-o",
            "high_dpi.rle",
            config_directory=work_directory,
        ) as client:
            assert client.evaluate("app.window.size") == [2560, 1440]
            _, top, _, bottom = client.evaluate("widgets['Step']")
            assert bottom - top > 48
            client.resize_window(1600, 1000)
            client.click_cell(83, 52)
            client.process.send_signal(signal.SIGINT)
            assert (client.wait_for_exit(), client.stderr_text) == (0, "")
    assert gpulife.load(work_directory / "high_dpi.rle").bounding_box() == (83, 52, 1, 1)
    assert Preferences(work_directory / "gpulife" / "window.json").window_size == (800, 500)
