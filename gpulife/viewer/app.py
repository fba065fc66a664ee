"""The event loop. It draws only when the cells, the camera or the widgets have changed."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType

from PIL import Image

from gpulife.files import open_atomic
from gpulife.imaging.pictures import get_picture_format
from gpulife.imaging.themes import Theme, normalize_colour
from gpulife.system.signals import STOP_SIGNALS
from gpulife.universe import Universe
from gpulife.viewer.model.camera import Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.dialogs import UnsavedChangesDialog
from gpulife.viewer.model.preferences import Preferences
from gpulife.viewer.model.router import InputRouter
from gpulife.viewer.rendering.renderer import CanvasRenderer, Scene
from gpulife.viewer.ui import UserInterface, style
from gpulife.viewer.window import Window

FRAME_SECONDS = 1 / 60
SOFTWARE_FRAME_SECONDS = 1 / 32
"""A software renderer competes with the simulation for the CPU."""
IDLE_TIMEOUT = 0.25
"""Seconds to wait for events. Python runs signal handlers only after GLFW returns."""
BUSY_TIMEOUT = 0.1
GIL_SWITCH_INTERVAL = 0.0005
"""Seconds for which each of a frame's C calls is delayed while the compiler holds the GIL."""


class App:
    def __init__(
        self,
        output_path: Path | None = None,
        log_path: Path | None = None,
        preferences_path: Path | None = None,
        theme: Theme | None = None,
    ) -> None:
        """Without `preferences_path`, nothing is remembered."""
        preferences = Preferences(preferences_path)
        self.window = Window(preferences.window_size)
        self._initial_size = self.window.logical_size
        self.frame_count = 0
        self._frame_seconds = SOFTWARE_FRAME_SECONDS if self.window.is_software else FRAME_SECONDS
        self.controller = ViewerController(
            self.window,
            Window.wake_event_loop,
            self._frame_seconds,
            output_path,
            log_path,
            preferences,
            theme,
        )
        self.renderer = CanvasRenderer(self.window.context)
        self.interface = UserInterface(self.controller, self.window.context)
        self.router = InputRouter(self.controller, self.interface, self.window.events)
        self._pending_signals: list[int] = []
        self._has_prompted_on_sigint = self._is_terminating = False
        self._last_frame_time = time.perf_counter()
        self._pending_redraws = 1

    def run(
        self,
        create_universe: Callable[[], Universe],
        name: str,
        paused: bool,
        path: Path | None = None,
        is_demo: bool = False,
    ) -> None:
        documents, sigint_handler = self.controller.documents, signal.getsignal(signal.SIGINT)
        with ExitStack() as cleanup:
            for number in STOP_SIGNALS:
                # An ignored signal, as under nohup, stays ignored.
                if signal.getsignal(number) != signal.SIG_IGN:
                    previous_handler = signal.signal(number, self._queue_signal)
                    cleanup.callback(signal.signal, number, previous_handler)
            for close in (self.window.close, self.interface.close, self.renderer.uploader.close):
                cleanup.callback(close)
            cleanup.callback(self.controller.close)
            cleanup.callback(self.window.hide)
            cleanup.callback(self._remember_window_size)
            cleanup.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(GIL_SWITCH_INTERVAL)
            # Only Ctrl-C aborts the cleanup: closing a terminal can send SIGHUP twice.
            cleanup.callback(signal.signal, signal.SIGINT, sigint_handler)
            # Draw before loading, because starting the compiler delays this thread.
            self._draw_frame()
            documents.load_initial_universe(create_universe, name, paused, path, is_demo)
            while not documents.should_close:
                self.run_iteration()
        if (
            error := documents.load_error
            or documents.output_error
            or self.controller.worker.log_error
        ):
            raise error

    def _remember_window_size(self) -> None:
        if self.window.logical_size != self._initial_size:
            self.controller.preferences.set_window_size(self.window.logical_size)

    def _queue_signal(self, number: int, _frame: FrameType | None) -> None:
        self._pending_signals.append(number)

    def _handle_signal(self, number: int) -> None:
        """Request to quit. Only the first SIGINT with unsaved edits asks for confirmation."""
        confirm = number == signal.SIGINT and not self._has_prompted_on_sigint
        self._is_terminating = not confirm
        self.controller.documents.request_quit(confirm)
        if confirm and isinstance(self.controller.dialogs.current, UnsavedChangesDialog):
            self._has_prompted_on_sigint = True
            # Unlike sys.stderr, this leaves no buffered text whose flush could fail at exit.
            with suppress(OSError):
                os.write(2, b"Unsaved changes: confirm in the window, or repeat Ctrl-C.\n")

    def run_iteration(self) -> None:
        window, controller, now = self.window, self.controller, time.perf_counter()
        next_frame_time = self._last_frame_time + self._frame_seconds
        is_busy = bool(controller.tasks.pending or controller.worker.activity)
        due_time = max(next_frame_time, controller.worker.next_preview_time)
        timeout = (next_frame_time if self.needs_redraw() else due_time) - now
        window.wait_for_events(min(timeout, BUSY_TIMEOUT if is_busy else IDLE_TIMEOUT))
        while self._pending_signals and not self._is_terminating:
            self._handle_signal(self._pending_signals.pop(0))
            self._pending_redraws = 2
        now = time.perf_counter()
        if controller.poll_workers() or (is_busy and now > self._last_frame_time + BUSY_TIMEOUT):
            self._pending_redraws = max(self._pending_redraws, 1)
        if self.router.dispatch_events():
            # The widgets show some effects a frame late.
            self._pending_redraws = 2
            # The preview shows an edit in this frame.
            controller.poll_workers()
        controller.update_worker()
        if self.needs_redraw() and now >= next_frame_time:
            self._draw_frame()

    def needs_redraw(self) -> bool:
        return bool(
            self._pending_redraws
            or self.window.is_damaged
            or self.router.is_waiting_for_ui
            or self.controller.navigator.is_moving
            or self.interface.is_animating
        )

    def _draw_frame(self) -> None:
        window, controller, now = self.window, self.controller, time.perf_counter()
        elapsed = now - self._last_frame_time
        # A fixed schedule prevents drift from late wakeups. It restarts after an idle period.
        is_on_schedule = elapsed < 2 * self._frame_seconds
        self._last_frame_time = (
            min(self._last_frame_time + self._frame_seconds, now) if is_on_schedule else now
        )
        self._render_frame(self._frame_seconds if is_on_schedule else min(elapsed, BUSY_TIMEOUT))
        window.present_frame(controller.documents.window_title)
        window.set_full_screen(controller.settings.is_full_screen)
        self.frame_count += 1

    def _render_frame(self, elapsed: float) -> None:
        """Advance animations by `elapsed` seconds, and render the cells and the widgets."""
        window, controller, settings = self.window, self.controller, self.controller.settings
        self._pending_redraws = max(0, self._pending_redraws - 1)
        window.clear_damage()
        size = window.size
        canvas = self.interface.update_layout(size, window.content_scale)
        left, top, right, bottom = canvas
        controller.navigator.resize_canvas(right - left, bottom - top, window.content_scale)
        controller.navigator.advance_animation(elapsed)
        self.router.update_pointer()
        self.interface.build_frame()
        controller.update_worker()
        window.context.screen.viewport = window.context.screen.scissor = (0, 0, *size)
        window.context.clear(*normalize_colour(style.PANEL))
        if frame := controller.simulation.frame:
            previews = controller.placement.get_previews(controller.pointer.cell)
            camera = controller.navigator.camera
            appearance = settings.theme, previews, settings.shows_grid, window.content_scale
            self.renderer.draw_scene(Scene(frame, camera, *appearance, canvas, size))
            if not self.renderer.uploader.is_interop_enabled:
                controller.worker.disable_device_views()
        if path := controller.take_screenshot_request():
            self._save_screenshot(path, canvas, size[1])
        self.interface.render_frame()
        self.router.record_frame()

    def _save_screenshot(self, path: Path, canvas: Rectangle, window_height: int) -> None:
        left, top, right, bottom = canvas
        size = right - left, bottom - top
        pixels = self.window.context.screen.read((left, window_height - bottom, *size))

        def write_image() -> None:
            image = Image.frombytes("RGB", size, pixels, "raw", "RGB", 0, -1)
            with open_atomic(path) as stream:
                image.save(stream, get_picture_format(path))

        notices = self.controller.notices
        self.controller.tasks.submit_background(
            "Saving the screenshot", write_image, lambda _: notices.show_notice(f"Saved {path}")
        )
