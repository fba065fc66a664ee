"""Runs `gpulife view` and evaluates queries from standard input, so that tests can inspect it.

Each line is a Python expression. Its value is printed as a line of JSON after the next iteration of
the event loop. An expression that starts with `universe` is evaluated on the worker thread.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from collections import deque

from gpulife.cli import main
from gpulife.system.signals import STOP_SIGNALS
from gpulife.viewer.app import App
from gpulife.viewer.model.commands import COMMAND_GROUPS
from gpulife.viewer.ui import UserInterface
from gpulife.viewer.window import Window

# isort: split
import glfw
from imgui_bundle import imgui

pending_queries = deque()
widgets = {}
"""Each widget's rectangle in the last frame, by label."""
menu_items = {}
"""The rectangle, shortcut and states of each visible menu and menu item, by label."""
texts = []
executed_names = []


def record_widgets():
    def wrap_widget(draw):
        def draw_and_record(label, *arguments, **options):
            result = draw(label, *arguments, **options)
            rectangle = (*imgui.get_item_rect_min(), *imgui.get_item_rect_max())
            widgets.setdefault(label.rpartition("##")[2], rectangle)
            return result

        return draw_and_record

    for name in (
        *("button", "small_button", "invisible_button", "selectable", "checkbox", "slider_int"),
        *("begin_tab_item", "begin_combo", "input_text_with_hint", "input_text_multiline"),
    ):
        setattr(imgui, name, wrap_widget(getattr(imgui, name)))
    draw_text, build_frame = imgui.text_unformatted, UserInterface.build_frame
    imgui.text_unformatted = lambda text: (texts.append(text), draw_text(text))
    records = widgets, menu_items, texts
    UserInterface.build_frame = lambda self: ([r.clear() for r in records], build_frame(self))


def record_menus(begin_menu=imgui.begin_menu, draw_item=imgui.menu_item):
    def record_item(label, **state):
        rectangle = (*imgui.get_item_rect_min(), *imgui.get_item_rect_max())
        menu_items[label] = {"rectangle": rectangle, **state}

    def begin_and_record(label, is_enabled=True):
        is_open = begin_menu(label, is_enabled)
        record_item(label, is_enabled=is_enabled)
        return is_open

    def draw_and_record(label, shortcut, is_checked, is_enabled=True):
        result = draw_item(label, shortcut, is_checked, is_enabled)
        record_item(label, shortcut=shortcut, is_checked=is_checked, is_enabled=is_enabled)
        return result

    imgui.begin_menu, imgui.menu_item = begin_and_record, draw_and_record


def spy_on_commands():
    """Enable every command in the menus, and make it only append its name to `executed_names`."""

    def create_spy(command):
        return command._replace(
            execute=lambda _: executed_names.append(command.name), is_enabled=None
        )

    for title, commands in COMMAND_GROUPS.items():
        COMMAND_GROUPS[title] = tuple(map(create_spy, commands))


def drop_file(path):
    """Call pyGLFW's C callback for a dropped file, during the next wait for events."""
    ((_, callback),) = glfw._window_drop_callback_repository.values()
    wait_for_events = glfw.wait_events_timeout

    def wait_and_drop(_timeout):
        glfw.wait_events_timeout = wait_for_events
        callback(None, 1, (ctypes.c_char_p * 1)(os.fsencode(path)))
        # Another thread's wakeup must not consume the callback's exception.
        (thread := threading.Thread(target=Window.wake_event_loop)).start()
        thread.join()
        glfw.poll_events()

    glfw.wait_events_timeout = wait_and_drop


def is_idle(app):
    """Return whether all events have been processed and their effects rendered."""
    controller = app.controller
    frame = controller.simulation.frame
    if app.window.events or controller.tasks.pending:
        return False
    if controller.simulation.is_running:
        return not (
            app.router.is_waiting_for_ui
            or controller.navigator.is_moving
            or app.interface.is_animating
        )
    is_frame_current = frame is None or (
        frame.generation_rate is None
        and frame is controller.worker.latest_frame
        and frame.detail is not None
        and frame.detail.viewport == controller.navigator.camera.compute_viewport()
    )
    return is_frame_current and not app.needs_redraw()


def send_reply(value):
    print(json.dumps(value, default=str), flush=True)


def evaluate_query(app, query):
    controller = app.controller
    if query.startswith("universe"):

        def evaluate_on_worker():
            return eval(query, {"universe": controller.worker.history.universe})

        controller.worker.submit_task("", evaluate_on_worker, send_reply, send_reply)
    else:
        namespace = {"app": app, "controller": controller, "frame": controller.simulation.frame}
        send_reply(eval(query, {**globals(), **namespace, "camera": controller.navigator.camera}))


def read_queries(app):
    for line in sys.stdin:
        pending_queries.append(line)
        app.window.wake_event_loop()


def run_iteration_and_reply(app, run_iteration=App.run_iteration):
    global reader_thread
    if reader_thread is None:
        reader_thread = threading.Thread(target=read_queries, args=[app], daemon=True)
        reader_thread.start()
    # Only an iteration that starts after a query is guaranteed to see all earlier input.
    queries = [pending_queries.popleft() for _ in range(len(pending_queries))]
    if queries:
        app.window.wake_event_loop()
    run_iteration(app)
    for query in queries:
        evaluate_query(app, query)


if __name__ == "__main__":
    # An ignored signal is inherited, so the dispositions must not depend on how pytest was started.
    for number in STOP_SIGNALS:
        is_ignored = number.name == os.environ.get("IGNORED_SIGNAL")
        signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)
    reader_thread = None
    record_widgets()
    record_menus()
    App.run_iteration = run_iteration_and_reply
    main(["view", *sys.argv[1:]])
