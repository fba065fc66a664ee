"""New, open, save and quit: the operations that could discard unsaved edits."""

import math
import os
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path

from gpulife.backends.base import BackendConfig
from gpulife.engines.registry import load_engine_class
from gpulife.errors import FileError, GpulifeError
from gpulife.files import SAVE_SUFFIXES, save
from gpulife.formats.metadata import Metadata
from gpulife.geometry import Box
from gpulife.rules import Rule, Surface, Topology
from gpulife.runner.config import UniverseConfig
from gpulife.universe import Universe
from gpulife.viewer.model.dialogs import (
    DialogHost,
    FileDialog,
    InfoDialog,
    MemoryInfo,
    NewUniverseDialog,
    UnsavedChangesDialog,
)
from gpulife.viewer.model.engine_selector import find_unsupported_reason
from gpulife.viewer.model.logged_warnings import WARNING_SECONDS, collect_warnings
from gpulife.viewer.model.navigation import Navigator
from gpulife.viewer.model.notices import Notice, NoticeHost
from gpulife.viewer.model.preferences import Preferences
from gpulife.viewer.model.simulation_client import SimulationClient
from gpulife.viewer.simulation.tasks import ErrorCallback, Task
from gpulife.viewer.simulation.worker import DEFAULT_SPEED

UNLIMITED_SPEED_POPULATION = 250_000_000
"""A universe that loads with a larger population has its own speed, by default unlimited."""
MIN_SOUP_DENSITY, MIN_SOUP_SHIFT, SOUP_SCALE = 0.01, 3, 2
"""From this shift a soup shows nothing of its cells, so it opens at `SOUP_SCALE` instead."""
DEMO_SPEED = 60
DEMO_GREETING = "Scroll to zoom in on any shape, down to single cells. F shows everything again."

UniverseFactory = Callable[[], Universe]


class DocumentManager:
    def __init__(
        self,
        simulation: SimulationClient,
        navigator: Navigator,
        notices: NoticeHost,
        dialogs: DialogHost,
        preferences: Preferences,
        output_path: Path | None,
        on_load: Callable[[], None],
    ) -> None:
        self.name = ""
        self.directory = Path.cwd()
        self.should_close = False
        self.load_error: GpulifeError | None = None
        """Why the initial load failed. Cleared by any successful load."""
        self.output_error: GpulifeError | None = None
        """Why `output_path` could not be saved on closing."""
        self.last_load_task: Task | None = None
        self.memory_limit: int | None = None
        """For every universe that is created or opened."""
        self._simulation, self._worker = simulation, simulation.worker
        self._dirty_tracker = simulation.dirty_tracker
        self._navigator, self._notices, self._dialogs = navigator, notices, dialogs
        self._output_path, self._on_load = output_path, on_load
        self._preferences = preferences
        self._metadata = Metadata()
        self._is_large, self._initial_speed = False, self._worker.speed
        self._saved_path: Path | None = None
        self._thread_count: int | None = None
        self._zoom_hint: tuple[Notice | None, Fraction] | None = None
        """The notice that only part of the universe is shown, and the scale that it describes."""

    @property
    def window_title(self) -> str:
        dirty_marker = " *" * self._dirty_tracker.is_dirty
        return "gpulife" + (f" - {self.name}" if self.name else "") + dirty_marker

    @property
    def _engine_name(self) -> str:
        return self._simulation.frame.requested_engine if self._simulation.frame else "auto"

    def load_initial_universe(
        self,
        factory: UniverseFactory,
        name: str,
        paused: bool,
        path: Path | None = None,
        is_demo: bool = False,
    ) -> None:
        """`path` is the file that `factory` reads, if any."""

        def on_error(error: GpulifeError) -> None:
            self.load_error = error
            self._worker.stop_run()

        self._load_universe(factory, name, path, on_error, is_demo)
        if not paused:
            self._worker.start_run()

    def show_new_dialog(
        self, soup_density: float, topology: Topology | None = None, rule: Rule | None = None
    ) -> None:
        """`topology` and `rule` default to the current ones."""
        frame = self._simulation.frame
        new_rule = rule or (frame.rule if frame else Rule())

        def on_submit(topology: Topology, is_soup: bool) -> None:
            self.create_universe(topology, soup_density if is_soup else 0, new_rule)

        def query_memory() -> MemoryInfo:
            engine_class = load_engine_class(
                frame.engine if frame and frame.engine != "hashlife" else "cpu"
            )
            free_bytes = engine_class.get_free_bytes()
            return engine_class.compute_required_bytes, min(
                free_bytes, self.memory_limit or free_bytes
            )

        def request_check(surface: Surface) -> None:
            config = BackendConfig(engine=self._engine_name, memory_limit=self.memory_limit)
            self._worker.submit_task(
                "Checking the size",
                partial(find_unsupported_reason, config, surface, new_rule),
                lambda reason: dialog.size_errors.update({surface: reason or ""}),
            )

        dialog = NewUniverseDialog(on_submit, request_check=request_check)
        dialog.select_topology(topology or (frame.topology if frame else Surface(4096, 4096, True)))
        self._dialogs.open_dialog(dialog)
        self._worker.submit_task("Querying free memory", query_memory, dialog.set_memory_info)

    def create_universe(
        self, topology: Topology, density: float = 0, rule: Rule | None = None
    ) -> None:
        """A universe with an infinite axis starts empty. `rule` defaults to the current one."""
        rule = rule or (self._simulation.frame.rule if self._simulation.frame else Rule())

        def create_soup() -> Universe:
            universe = Universe(
                rule=f"{rule}{topology}",
                engine=self._engine_name,
                threads=self._thread_count,
                memory_limit=self.memory_limit,
            )
            if universe.surface:
                universe.randomize(density)
            return universe

        self._replace_universe("creating a new universe", create_soup, "")

    def show_open_dialog(self) -> None:
        self._dialogs.open_dialog(FileDialog("Open", self.directory, self.open_file))

    def open_file(self, path: Path, updates_directory: bool = True) -> None:
        """With `updates_directory`, later file dialogs start in the directory of `path`."""

        def read_universe() -> Universe:
            # A relative name could be taken for a library pattern or for standard input.
            name = str(path.absolute())
            config = UniverseConfig(
                name,
                engine=self._engine_name,
                threads=self._thread_count,
                memory_limit=self.memory_limit,
            )
            return config.create_universe()

        if updates_directory:
            self.directory = path.parent
        self._replace_universe(f"opening {path.name}", read_universe, path.name, path)

    def open_recent_file(self, path: Path) -> None:
        """A missing file stays in the list, because its drive may only be unmounted."""
        if os.path.exists(path):  # noqa: PTH110
            self.open_file(path)
        else:
            self._notices.show_error(FileError(f"cannot open {path}: the file no longer exists"))

    def show_info_dialog(self) -> None:
        name, author, comments = self._metadata
        fields = {"Name": name, "Author": author}
        header = "\n".join(f"{label}: {value}" for label, value in fields.items() if value)
        text = "\n\n".join(filter(None, (header, "\n".join(comments))))
        self._dialogs.open_dialog(InfoDialog(self.name or "Pattern info", text))

    def dismiss_stale_hint(self) -> bool:
        """Dismiss the notice about the initial view after a zoom. Return whether it was shown."""
        if not self._zoom_hint or self._zoom_hint[1] == self._navigator.camera.scale:
            return False
        (notice, _), self._zoom_hint = self._zoom_hint, None
        if is_shown := notice is self._notices.current:
            self._notices.dismiss_notice()
        return is_shown

    def remember_speed(self) -> None:
        """Store the speed if the user has changed it since the universe was loaded."""
        if self._worker.speed != self._initial_speed:
            self._initial_speed = self._worker.speed
            self._preferences.set_speed(self._worker.speed, self._is_large)

    def show_save_dialog(self, on_success: Callable[[], object] | None = None) -> None:
        dialog = FileDialog(
            "Save",
            self.directory,
            partial(self.save_file, on_success=on_success),
            ".rle",
            text=self._saved_path.name if self._saved_path else self.suggest_file_name(".rle"),
            hint=f"The suffix selects the format: {' '.join(SAVE_SUFFIXES)}",
            overwrite_path=self._saved_path,
        )
        self._dialogs.open_dialog(dialog)

    def suggest_file_name(self, suffix: str) -> str:
        frame, stem = self._simulation.frame, Path(self.name).stem or "universe"
        # A run continues while the dialog is open, so its generation would be out of date.
        if frame and frame.generation and not self._simulation.is_running:
            stem += f"-{frame.generation}"
        return stem + suffix

    def save_file(
        self,
        path: Path,
        on_success: Callable[[], object] | None = None,
        on_error: ErrorCallback | None = None,
    ) -> None:
        revision = self._dirty_tracker.revision

        def write_file() -> None:
            save(self._worker.history.universe, path)

        def on_saved(_: None) -> None:
            self.name, self.directory, self._saved_path = path.name, path.parent, path
            self._dirty_tracker.record_save(revision)
            self._preferences.add_recent_file(path)
            if self._output_path and path.absolute() == self._output_path.absolute():
                self.output_error = None
            self._notices.show_notice(f"Saved {path}")
            if on_success and self._dirty_tracker.is_dirty:
                # `on_success` would discard the edits that were made during the save.
                self.save_file(path, on_success, on_error)
            elif on_success:
                on_success()

        self._worker.submit_task(f"Saving {path.name}", write_file, on_saved, on_error)

    def request_quit(self, confirm: bool = True) -> None:
        """With `confirm`, stay open to ask about unsaved edits or a failed save of the output."""

        def allow_close() -> None:
            self.should_close = True

        def on_error(error: GpulifeError) -> None:
            self.output_error = error
            if confirm and self._simulation.frame:
                self._dialogs.open_dialog(UnsavedChangesDialog("closing", allow_close))
            else:
                allow_close()

        if self._output_path:
            self._simulation.stop_stepping()
            self.save_file(self._output_path, allow_close, on_error)
        elif confirm:
            self._confirm_discard("closing", allow_close)
        else:
            allow_close()

    def _confirm_discard(self, operation: str, on_proceed: Callable[[], object]) -> None:
        if self._dirty_tracker.is_dirty:
            self._dialogs.open_dialog(UnsavedChangesDialog(operation, on_proceed))
        else:
            on_proceed()

    def _replace_universe(
        self, operation: str, factory: UniverseFactory, name: str, path: Path | None = None
    ) -> None:
        def on_proceed() -> None:
            self._simulation.stop_stepping()
            self._load_universe(factory, name, path)

        self._confirm_discard(operation, on_proceed)

    def _load_universe(
        self,
        factory: UniverseFactory,
        name: str,
        path: Path | None,
        on_error: ErrorCallback | None = None,
        is_demo: bool = False,
    ) -> None:
        revision = self._dirty_tracker.revision

        warnings: list[str] = []

        def install_universe() -> tuple[Box | None, int, Metadata]:
            """Return the bounding box, the population (0 in a quadtree) and the metadata."""
            with collect_warnings() as messages:
                universe = factory()
            warnings.extend(messages)
            self._worker.replace_universe(universe)
            self._thread_count = universe.threads
            population = 0 if universe.engine == "hashlife" else universe.population
            metadata = Metadata(universe.name, universe.author, universe.comments)
            return universe.bounding_box(across_seam=True), population, metadata

        def on_loaded(result: tuple[Box | None, int, Metadata]) -> None:
            box, population, self._metadata = result
            self.name, self._saved_path, self.load_error = name, None, None
            self._dirty_tracker.record_load(revision)
            self._notices.dismiss_notice()
            self._set_initial_speed(population > UNLIMITED_SPEED_POPULATION, is_demo)
            if is_demo:
                self._navigator.fit_box(None)
                self._notices.show_notice(DEMO_GREETING, seconds=8)
            else:
                self._set_initial_view(box, population)
            if warnings:
                self._notices.show_notice(warnings[0], WARNING_SECONDS)
            if path:
                self._preferences.add_recent_file(path)
            self._on_load()

        self.last_load_task = self._worker.submit_task(
            f"Loading {name}".strip(), install_universe, on_loaded, on_error, blocks_input=True
        )

    def _set_initial_speed(self, is_large: bool, is_demo: bool) -> None:
        self.remember_speed()
        default_speed = math.inf if is_large else DEMO_SPEED if is_demo else DEFAULT_SPEED
        speed = self._preferences.get_speed(is_large) or default_speed
        self._is_large, self._initial_speed = is_large, speed
        self._worker.set_speed(speed)

    def _set_initial_view(self, box: Box | None, population: int) -> None:
        navigator = self._navigator
        navigator.fit_new_pattern(box)
        is_soup = box and population > MIN_SOUP_DENSITY * box.width * box.height
        if box and is_soup and navigator.camera.shift >= MIN_SOUP_SHIFT:
            navigator.go_to_cell((box.x + box.width // 2, box.y + box.height // 2), SOUP_SCALE)
            text = f"This is a small part of {box.width} × {box.height} cells. F shows them all."
            self._notices.show_notice(text, seconds=8)
            self._zoom_hint = self._notices.current, navigator.camera.scale
