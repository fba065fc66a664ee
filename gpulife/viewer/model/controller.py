"""Composes the viewer's model, and implements the commands that span several components."""

from collections.abc import Callable
from pathlib import Path

from gpulife.errors import ArgumentError
from gpulife.imaging.pictures import get_picture_format
from gpulife.imaging.themes import THEMES, Theme
from gpulife.rules.topology import describe_topology
from gpulife.viewer.model.analysis import Analyzer
from gpulife.viewer.model.auto_fit import AutoFit
from gpulife.viewer.model.benchmark import BenchmarkRunner
from gpulife.viewer.model.dialogs import (
    DialogHost,
    FileDialog,
    TextDialog,
    parse_cell,
)
from gpulife.viewer.model.documents import DocumentManager
from gpulife.viewer.model.engine_selector import EngineSelector
from gpulife.viewer.model.navigation import Navigator
from gpulife.viewer.model.notices import NoticeHost
from gpulife.viewer.model.pattern_browser import PatternBrowser
from gpulife.viewer.model.placement import PlacementTool
from gpulife.viewer.model.pointer import Pointer
from gpulife.viewer.model.preferences import Preferences
from gpulife.viewer.model.selection import Clipboard, Selection
from gpulife.viewer.model.settings import ViewSettings
from gpulife.viewer.model.simulation_client import SimulationClient
from gpulife.viewer.simulation.frame_state import SampleOptions
from gpulife.viewer.simulation.tasks import TaskTracker
from gpulife.viewer.simulation.worker import SimulationWorker

GO_TO_MIN_SCALE = 8


class ViewerController:
    """Each component changes its own state; widgets assign only `settings` and dialog inputs."""

    def __init__(
        self,
        clipboard: Clipboard,
        wake_window: Callable[[], None],
        frame_seconds: float,
        output_path: Path | None = None,
        log_path: Path | None = None,
        preferences: Preferences | None = None,
        theme: Theme | None = None,
    ) -> None:
        """`theme` overrides that of `preferences`, and is not remembered."""
        self.clipboard = clipboard
        self.preferences = preferences = preferences or Preferences()
        self._initial_theme = theme or preferences.theme or ViewSettings.theme
        self.settings = ViewSettings(self._initial_theme)
        self.dialogs = DialogHost()
        self.notices = notices = NoticeHost()
        self.navigator = navigator = Navigator()
        self.auto_fit = AutoFit(navigator)
        self.tasks = TaskTracker(wake_window, notices.show_error)
        self.worker = SimulationWorker(self.tasks, frame_seconds, log_path)
        self.simulation = simulation = SimulationClient(self.worker)
        self.documents = DocumentManager(
            simulation,
            navigator,
            notices,
            self.dialogs,
            preferences,
            output_path,
            self._on_universe_loaded,
        )
        self.placement = placement = PlacementTool(simulation, navigator, notices, self.tasks)
        self.selection = selection = Selection(simulation, notices, placement, clipboard)
        self.pointer = Pointer(simulation, navigator, notices, self.tasks, placement, selection)
        self.pattern_browser = PatternBrowser(self.tasks)
        self.engines = EngineSelector(simulation, self.tasks)
        self.benchmark = BenchmarkRunner(self.dialogs, wake_window)
        self.analyzer = Analyzer(
            simulation, selection, navigator, notices, self.settings, wake_window
        )
        self._screenshot_path: Path | None = None

    @property
    def overlay_visibility(self) -> tuple[bool, ...]:
        """For each widget that can intercept clicks on the canvas, whether it is shown."""
        subjects = self.placement.floating_pattern, self.selection.box, self.notices.current
        settings = self.settings
        return settings.shows_panel, settings.shows_minimap, *(s is not None for s in subjects)

    def poll_workers(self) -> bool:
        """Fetch the latest frame and run task callbacks. Return whether any state changed."""
        # Taken first, so that the frame includes the effects of every one of these tasks.
        callbacks = self.tasks.take_callbacks()
        has_new_frame = self.simulation.refresh_frame()
        if frame := self.simulation.frame:
            self.navigator.set_rule(frame.rule)
            self.navigator.set_tiling(frame.tiling)
        for callback in callbacks:
            callback()
        if frame and not self.pointer.is_dragging:
            self.auto_fit.follow_pattern(frame.summary)
        has_changed = self.benchmark.poll_messages() or has_new_frame or bool(callbacks)
        has_changed |= self.analyzer.poll_messages()
        has_dismissed = self.documents.dismiss_stale_hint() or self.notices.dismiss_expired()
        return has_dismissed or has_changed

    def update_worker(self) -> None:
        """Send the current camera and options to the worker."""
        self.simulation.request_view(self.navigator.camera)
        pointer = self.pointer
        # Counting a large selection takes too long to follow a drag.
        selection = None if pointer.is_selecting else self.selection.box
        options = SampleOptions(self.settings.shows_digest, self.auto_fit.is_enabled, selection)
        is_suspended = pointer.is_drawing or self.benchmark.is_running
        self.worker.set_options(is_suspended=is_suspended, sample_options=options)

    def close(self) -> None:
        """Block until all submitted tasks have been executed, and the preferences are written."""
        self.benchmark.cancel_benchmark()
        self.analyzer.cancel_analysis()
        self.documents.remember_speed()
        if self.settings.theme is not self._initial_theme:
            self.preferences.set_theme(self.settings.theme)
        self.preferences.close()
        self.simulation.stop_stepping()
        self.tasks.close()
        self.worker.close()

    def fit_pattern(self) -> None:
        self.simulation.request_bounding_box(self.navigator.fit_box)

    def fit_universe(self) -> None:
        if self.navigator.camera.is_infinite:
            self.fit_pattern()
        else:
            self.auto_fit.set_enabled(False)
            self.navigator.fit_box(None)

    def toggle_auto_fit(self) -> None:
        self.auto_fit.set_enabled(not self.auto_fit.is_enabled)
        self.notices.show_notice(f"Auto-fit is {'on' if self.auto_fit.is_enabled else 'off'}")

    def cycle_theme(self) -> None:
        theme = self.settings.theme = THEMES[(THEMES.index(self.settings.theme) + 1) % len(THEMES)]
        self.notices.show_notice(f"Theme: {theme.name}")

    def focus_search(self) -> None:
        self.settings.shows_panel = True
        self.pattern_browser.request_focus()

    def show_go_to_dialog(self) -> None:
        def go_to_cell(text: str) -> None:
            cell, frame = parse_cell(text), self.simulation.frame
            if (wrapped_cell := self.navigator.camera.locate_cell(cell)) is None:
                name = describe_topology(frame.topology) if frame else "universe"
                raise ArgumentError(f"cell {cell} is outside the {name}")
            self.navigator.go_to_cell(wrapped_cell, GO_TO_MIN_SCALE)

        self.dialogs.open_dialog(TextDialog("Go to cell", "x, y", go_to_cell))

    def show_screenshot_dialog(self) -> None:
        def request_screenshot(path: Path) -> None:
            get_picture_format(path)
            self._screenshot_path = path

        directory, name = self.documents.directory, self.documents.suggest_file_name(".png")
        self.dialogs.open_dialog(
            FileDialog("Screenshot", directory, request_screenshot, ".png", text=name)
        )

    def take_screenshot_request(self) -> Path | None:
        """Return the path to which this frame must be saved, if any, and clear the request."""
        path, self._screenshot_path = self._screenshot_path, None
        return path

    def _on_universe_loaded(self) -> None:
        self.selection.set_box(None)
        self.auto_fit.clear_samples()
        self.analyzer.clear_reports()
        # Deferred until after the first load, so that they do not delay the first view.
        if not self.engines.unavailable_reasons:
            self.pattern_browser.reload_items()
            self.engines.probe_engines()
