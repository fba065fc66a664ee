"""Identify and Census. A subprocess analyses a copy of the cells, so the universe never changes."""

import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from threading import Event
from typing import IO, Any, NamedTuple

from gpulife.errors import GpulifeError, PatternError, SizeError
from gpulife.files.encoders import encode_snapshot
from gpulife.geometry import Box
from gpulife.history.patches import create_scratch_file
from gpulife.pattern import Pattern
from gpulife.pattern.states import remove_marks
from gpulife.raster import count_live_cells
from gpulife.system.atomic_write import translate_write_errors
from gpulife.universe import Universe
from gpulife.viewer.model.message_process import MessageProcess
from gpulife.viewer.model.navigation import Navigator
from gpulife.viewer.model.notices import NoticeHost
from gpulife.viewer.model.selection import Selection
from gpulife.viewer.model.settings import ViewSettings
from gpulife.viewer.model.simulation_client import SimulationClient

WORKER_COMMAND = sys.executable, "-P", "-m", "gpulife.viewer.analysis_worker"
MAX_IDENTIFY_POPULATION = 1_000_000
EXAMPLE_MIN_SCALE = 8


class IdentifyReport(NamedTuple):
    generation: int
    subject: str
    description: str


class CensusRow(NamedTuple):
    name: str | None
    apgcode: str
    object_count: int
    example: Box


class CensusReport(NamedTuple):
    generation: int
    rows: list[CensusRow]
    object_count: int
    unsettled_cell_count: int
    unsettled_example: Box | None


class Analyzer:
    """Runs one analysis at a time; a new one cancels it. Use it on the window's thread."""

    def __init__(
        self,
        simulation: SimulationClient,
        selection: Selection,
        navigator: Navigator,
        notices: NoticeHost,
        settings: ViewSettings,
        wake_window: Callable[[], None],
    ) -> None:
        self.identification: IdentifyReport | None = None
        self.census: CensusReport | None = None
        self.label = ""
        """Describes the analysis that is running, if any."""
        self.is_tab_requested = False
        self._simulation, self._selection, self._navigator = simulation, selection, navigator
        self._notices, self._settings = notices, settings
        self._process, self._cancel_event = MessageProcess(wake_window), Event()
        self._on_result: Callable[[Any], None] | None = None

    def identify_pattern(self) -> None:
        """Identify the selection, or else the whole pattern."""
        box = self._selection.box
        subject = "selection" if box else "pattern"

        def store_report(generation: int, description: str) -> None:
            self.identification = IdentifyReport(generation, subject, description)

        self.identification = None
        encode_input = partial(_encode_pattern, box=box)
        self._start_analysis(f"Identifying the {subject}", "identify", encode_input, store_report)

    def compute_census(self) -> None:
        def store_report(generation: int, result: list[Any]) -> None:
            entries, unsettled_count, example = result
            rows = [CensusRow(name, code, count, Box(*box)) for name, code, count, box in entries]
            object_count = sum(row.object_count for row in rows)
            example = example and Box(*example)
            self.census = CensusReport(generation, rows, object_count, unsettled_count, example)

        self.census = None
        self._start_analysis("Counting the objects", "census", encode_snapshot, store_report)

    def cancel_analysis(self) -> bool:
        """Return whether an analysis was running."""
        label, self.label = self.label, ""
        self._cancel_event.set()
        self._process.kill_process()
        return bool(label)

    def clear_reports(self) -> None:
        self.cancel_analysis()
        self.identification = self.census = None

    def show_example(self, box: Box) -> None:
        """Centre and select `box`, an example from `census`."""
        centre = box.x + box.width // 2, box.y + box.height // 2
        self._navigator.go_to_cell(centre, EXAMPLE_MIN_SCALE)
        self._selection.set_box(box)
        frame = self._simulation.frame
        if frame and self.census and frame.generation != self.census.generation:
            self._notices.show_notice(f"It was here at generation {self.census.generation:,}")

    def poll_messages(self) -> bool:
        """Apply the subprocess's result. Return whether there was one."""
        for message in self._process.take_messages():
            label = self.label
            self.cancel_analysis()
            match message:
                case {"result": result} if self._on_result:
                    self._on_result(result)
                case {"error": text}:
                    self._notices.show_error(GpulifeError(text))
                case {"exit_status": status}:
                    text = f"{label} failed: the subprocess exited with status {status}"
                    self._notices.show_error(GpulifeError(text))
            return True
        return False

    def _start_analysis(
        self,
        label: str,
        operation: str,
        encode_input: Callable[[Universe], Iterable[bytes]],
        store_report: Callable[[int, Any], None],
    ) -> None:
        self.cancel_analysis()
        self.label, self.is_tab_requested, self._settings.shows_panel = label, True, True
        cancel_event = self._cancel_event = Event()
        worker = self._simulation.worker

        def write_input() -> tuple[IO[bytes], int, list[str]]:
            universe = worker.history.universe
            with translate_write_errors("a temporary copy of the cells"), ExitStack() as cleanup:
                file = cleanup.enter_context(create_scratch_file())
                for block in encode_input(universe):
                    if cancel_event.is_set():
                        break
                    file.write(block)
                file.seek(0)
                cleanup.pop_all()
            # The GPU's memory may not hold a second copy.
            grid_engine = "hashlife" if universe.engine == "hashlife" else "cpu"
            engine = grid_engine if universe.surface else "auto"
            limits = universe.threads, universe.memory_limit
            arguments = [operation, engine, *(str(limit or 0) for limit in limits)]
            return file, universe.generation, arguments

        def start_process(result: tuple[IO[bytes], int, list[str]]) -> None:
            file, generation, arguments = result
            with file:
                if not cancel_event.is_set():
                    self._on_result = partial(store_report, generation)
                    try:
                        self._process.start_process([*WORKER_COMMAND, *arguments], file)
                    except OSError as error:
                        self.cancel_analysis()
                        self._notices.show_error(GpulifeError(f"{label} failed: {error}"))

        def end_analysis(_error: GpulifeError) -> None:
            if not cancel_event.is_set():
                self.cancel_analysis()

        worker.submit_task("Copying the cells", write_input, start_process, end_analysis)


def _encode_pattern(universe: Universe, box: Box | None) -> list[bytes]:
    box = box or universe.bounding_box(across_seam=True)
    region = box and universe.get_region(box)
    cells = region and remove_marks(region, universe.rule)
    if not (region and cells and (population := count_live_cells(cells, MAX_IDENTIFY_POPULATION))):
        raise PatternError("there are no live cells to identify")
    if population > MAX_IDENTIFY_POPULATION:
        raise SizeError(
            f"Identify is limited to {MAX_IDENTIFY_POPULATION:,} live cells: "
            "select fewer, or use Census"
        )
    return [pickle.dumps((Pattern.from_raster(region), universe.rule))]
