"""A private X server, and a real window on it that is driven with xdotool."""

import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from tests.support.tools import require_dependency

TIMEOUT_SECONDS = 120
"""Allows for compilation on a loaded machine."""


@contextmanager
def start_x_server(data_directory):
    """Start Xvfb, and yield the environment for its clients."""
    for tool in ("Xvfb", "xdotool", "xclip"):
        require_dependency(shutil.which(tool), f"{tool} is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "2600x1500x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            display = f":{int(server.stdout.readline())}"
            environment = {**os.environ, "DISPLAY": display, "XDG_DATA_HOME": str(data_directory)}
            environment.pop("WAYLAND_DISPLAY", None)
            yield environment
        finally:
            server.terminate()


@contextmanager
def open_window(environment, work_directory, *arguments, stderr=None, config_directory=None):
    """Without `config_directory`, the window starts with no preferences."""
    config_directory = config_directory or tempfile.mkdtemp(dir=environment["XDG_CONFIG_HOME"])
    environment = {**environment, "XDG_CONFIG_HOME": str(config_directory)}
    command = [sys.executable, str(Path(__file__).with_name("ui_driver.py")), *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        (work_directory / "stderr.txt").open("w") as stderr_file,
        subprocess.Popen(
            command, env=environment, cwd=work_directory, stderr=stderr or stderr_file, **pipes
        ) as process,
    ):
        try:
            yield WindowClient(process, environment, work_directory)
        finally:
            process.kill()


class WindowClient:
    """Sends input only through the X server. Actions block until the window is idle."""

    def __init__(self, process, environment, work_directory):
        self.process, self.environment, self.work_directory = process, environment, work_directory
        self.wait_until("controller.simulation.frame or controller.documents.load_error")
        self.window_id = self.send_input("search", "--onlyvisible", "--name", "^gpulife").strip()
        self.send_and_wait(
            "windowmove", self.window_id, 0, 0, "windowfocus", "--sync", self.window_id
        )

    @property
    def stderr_text(self):
        return (self.work_directory / "stderr.txt").read_text()

    def evaluate(self, expression):
        self.process.stdin.write(expression.encode() + b"\n")
        self.process.stdin.flush()
        assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], "query timed out"
        line = self.process.stdout.readline()
        assert line, f"the window closed: {self.stderr_text}"
        return json.loads(line)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.evaluate(f"bool({condition})"):
            assert time.monotonic() < deadline, f"timed out waiting for: {condition}"
            time.sleep(0.01)

    def send_input(self, *arguments):
        """Run xdotool and return its output, without waiting for the window."""
        command = ["xdotool", *map(str, arguments)]
        return subprocess.check_output(
            command, env=self.environment, text=True, timeout=TIMEOUT_SECONDS
        )

    def send_and_wait(self, *arguments):
        self.send_input(*arguments)
        self.wait_until("is_idle(app)")

    def press_keys(self, *keys):
        self.send_and_wait("key", "--delay", 1, *keys)

    def submit_dialog(self, key, text):
        """Press `key` and enter `text`, without waiting for the dialog to appear."""
        self.send_input("key", key)
        self.send_input("type", "--delay", 1, "--", text)
        self.press_keys("Return")

    def get_title(self):
        return self.send_input("getwindowname", self.window_id).strip()

    def cell_to_pixel(self, x, y):
        """Return the centre pixel of the copy of cell (`x`, `y`) nearest to the canvas centre."""
        pixel = []
        for axis, cell, canvas_start in zip(
            "xy", (x, y), self.evaluate("app.interface.canvas"), strict=False
        ):
            size, centre_cell, scale, origin = self.evaluate(
                f"[(a := camera.{axis}).size, a.pixel_to_cell(a.pixel_count // 2), "
                "a.scale, a.origin]"
            )
            if size:
                cell += round((centre_cell - cell) / size) * size
            pixel.append(canvas_start + (2 * cell + 1) * Fraction(scale) // 2 - origin)
        return pixel

    def hover_cell(self, x, y):
        self.send_and_wait("mousemove", *self.cell_to_pixel(x, y))

    def click_cell(self, x, y):
        self.send_and_wait("mousemove", *self.cell_to_pixel(x, y), "click", 1)

    def drag_cells(self, *cells, button=1, modifier=None):
        first_move, *moves = (("mousemove", *self.cell_to_pixel(*cell)) for cell in cells)
        arguments = [*first_move, "mousedown", button, *chain.from_iterable(moves)]
        arguments += ["mouseup", button]
        self.send_and_wait(
            *(["keydown", modifier, *arguments, "keyup", modifier] if modifier else arguments)
        )

    def click_widget(self, label, x_fraction=0.5, y_fraction=0.5, click_count=1):
        self.wait_until(f"{label!r} in widgets and is_idle(app)")
        left, top, right, bottom = self.evaluate(f"widgets[{label!r}]")
        x, y = int(left + x_fraction * (right - left)), int(top + y_fraction * (bottom - top))
        self.send_and_wait("mousemove", x, y, "click", "--repeat", click_count, "--delay", 1, 1)

    def locate_menu_item(self, label):
        left, top, right, bottom = self.evaluate(f"menu_items[{label!r}]['rectangle']")
        return int(left + right) // 2, int(top + bottom) // 2

    def click_menu(self, *labels):
        """Click a menu's title, and then each of its nested items."""
        for label in labels:
            self.send_and_wait("mousemove", *self.locate_menu_item(label), "click", 1)

    def resize_window(self, width, height):
        self.send_input("windowsize", self.window_id, width, height)
        self.wait_until(f"tuple(app.window.size) == {width, height} and is_idle(app)")

    def get_live_cells(self):
        """Return the set of live cells. Their bounding box must be small."""
        box = self.evaluate("universe.bounding_box(True)")
        if box is None:
            return set()
        size = self.evaluate("universe.width, universe.height")
        rows = self.evaluate(f"universe.to_array({box}).tolist()")
        cells = {(box[0] + x, box[1] + y) for y, x in np.argwhere(rows).tolist()}
        return {(x % size[0], y % size[1]) for x, y in cells} if size[0] else cells

    def is_text_visible(self, substring):
        return any(substring in text for text in self.evaluate("texts"))

    def capture_screen(self):
        self.wait_until("is_idle(app)")
        box = (0, 0, *self.evaluate("app.window.size"))
        return np.array(ImageGrab.grab(box, xdisplay=self.environment["DISPLAY"]).convert("RGB"))

    def write_clipboard(self, text):
        null_streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = ["xclip", "-selection", "clipboard"]
        subprocess.run(
            command, input=text.encode(), env=self.environment, check=True, **null_streams
        )
        while self.read_clipboard() != text:
            time.sleep(0.01)

    def read_clipboard(self):
        command = ["xclip", "-selection", "clipboard", "-out"]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        ).stdout

    def wait_for_exit(self):
        return self.process.wait(TIMEOUT_SECONDS)
