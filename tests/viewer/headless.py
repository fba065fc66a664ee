"""Drives the viewer's model, with a real worker thread and no window."""

import time

import gpulife


class FakeClipboard:
    text = ""

    def read_clipboard(self):
        return self.text.encode()

    def write_clipboard(self, text):
        self.text = text


def wait_until_idle(controller, condition=lambda: True):
    deadline = time.monotonic() + 120
    while controller.poll_workers() or controller.tasks.pending or not condition():
        assert time.monotonic() < deadline
        controller.update_worker()
        time.sleep(0.001)


def create_empty_universe(wraps=True):
    return gpulife.Universe(84, 54, engine="cpu", wraps=wraps)


def click_canvas(controller, point=(450, 300), jitter=0):
    controller.pointer.move_to(point)
    controller.pointer.press_button("left")
    controller.pointer.move_to((point[0] + jitter, point[1]))
    controller.pointer.release_button("left")
