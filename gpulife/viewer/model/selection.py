"""The selected rectangle, the edits of its cells, and clipboard operations."""

import secrets
from dataclasses import dataclass
from typing import Protocol

from gpulife.errors import PatternError, SizeError
from gpulife.formats import format_rle, parse_pattern
from gpulife.geometry import Box
from gpulife.history import Batch, Fill, Transform
from gpulife.history.undo_entries import BoxChange
from gpulife.imaging.tiling import Tiling, intersect_boxes
from gpulife.pattern import Pattern
from gpulife.raster import count_live_cells
from gpulife.universe import Universe
from gpulife.viewer.model.formatting import format_size
from gpulife.viewer.model.logged_warnings import WARNING_SECONDS, collect_warnings
from gpulife.viewer.model.notices import NoticeHost
from gpulife.viewer.model.placement import PlacementTool
from gpulife.viewer.model.simulation_client import BoxFollower, SimulationClient
from gpulife.viewer.simulation.tasks import Task

MAX_CLIPBOARD_POPULATION = 4_000_000
"""The RLE of a soup with a larger population is too long for a desktop clipboard."""


class Clipboard(Protocol):
    def read_clipboard(self) -> bytes: ...

    def write_clipboard(self, text: str) -> None: ...


@dataclass
class _Region:
    """One selection. Tasks read and update it on the worker thread, so they apply in order."""

    box: Box
    is_transformed: bool = False
    """Whether the next transform must leave the cells that were not selected in position."""


class Selection:
    def __init__(
        self,
        simulation: SimulationClient,
        notices: NoticeHost,
        placement: PlacementTool,
        clipboard: Clipboard,
    ) -> None:
        self._region: _Region | None = None
        self._simulation, self._notices = simulation, notices
        self._placement, self._clipboard = placement, clipboard

    @property
    def box(self) -> Box | None:
        return self._region.box if self._region else None

    def set_box(self, box: Box | None) -> None:
        self._region = box and _Region(box)

    def select_pattern(self) -> None:
        self._simulation.request_bounding_box(self.set_box)

    def create_box_follower(self) -> BoxFollower:
        """Return the callback that moves the current selection with its cells."""
        region = self._region

        def follow_box(change: BoxChange) -> None:
            if region and region.box == change.before:
                region.box, region.is_transformed = change.after, True

        return follow_box

    def transform_cells(self, transform: Transform, joins_previous: bool = False) -> Task | None:
        """Pause, and transform the selection. Return the task, or None if there is none."""
        worker = self._simulation.worker
        if not (region := self._require_region()):
            return None

        def apply_transform() -> None:
            history, continues = worker.begin_edit(), region.is_transformed
            region.box = history.transform(region.box, transform, continues, joins_previous)
            region.is_transformed = True

        if transform.operation != "shrink":
            self._simulation.dirty_tracker.record_edit()
        worker.stop_run()
        return worker.submit_task("Editing", apply_transform)

    def fill_cells(self, density: float) -> None:
        worker, seed = self._simulation.worker, secrets.randbits(32) if density else 0
        if region := self._require_region():
            self._simulation.dirty_tracker.record_edit()
            # A queued task that changes the box has closed the preview, which ignores `action`.
            worker.submit_task(
                "Editing",
                lambda: worker.begin_edit().apply(Fill(region.box, density, seed)),
                action=Fill(region.box, density, seed),
            )

    def clear_outside(self) -> None:
        worker = self._simulation.worker
        if not (region := self._require_region()):
            return

        def clear_boxes() -> None:
            history = worker.begin_edit()
            boxes = _list_outside_boxes(history.universe, region.box)
            history.apply(Batch([Fill(box, 0, 0) for box in boxes]))

        self._simulation.dirty_tracker.record_edit()
        worker.submit_task("Clearing", clear_boxes)

    def copy_cells(self, cut: bool = False) -> None:
        """Copy the selection, or else the whole pattern. `cut` requires a selection."""
        worker, selected_region = self._simulation.worker, self._region
        if cut and not self._require_region():
            return

        def encode_region() -> tuple[Box, str]:
            universe = worker.history.universe
            box = (
                selected_region.box if selected_region else universe.bounding_box(across_seam=True)
            )
            if box is None:
                raise PatternError("there are no live cells to copy")
            region = universe.get_region(box)
            if count_live_cells(region, MAX_CLIPBOARD_POPULATION) > MAX_CLIPBOARD_POPULATION:
                raise SizeError(
                    f"the clipboard is limited to {MAX_CLIPBOARD_POPULATION:,} live cells: "
                    "select fewer, or save a file"
                )
            text = format_rle(region, universe.rule)
            # In the same task, so that no step runs between the copy and the clear.
            if cut:
                worker.begin_edit().apply(Fill(box, 0, 0))
            return box, text

        def on_encoded(result: tuple[Box, str]) -> None:
            box, text = result
            self._clipboard.write_clipboard(text)
            if cut:
                self._simulation.dirty_tracker.record_edit()
            verb = "Cut" if cut else "Copied"
            self._notices.show_notice(f"{verb} {format_size(box.width, box.height)} as RLE")

        worker.submit_task("Copying", encode_region, on_encoded, blocks_input=True)

    def paste_pattern(self) -> None:
        text = self._clipboard.read_clipboard()

        def parse_text() -> Pattern:
            if not text.strip():
                raise PatternError("the clipboard contains no text")
            try:
                with collect_warnings() as warnings:
                    pattern = parse_pattern(text)
            except PatternError as error:
                raise PatternError(f"cannot paste: {error}") from None
            if warnings:
                self._notices.show_notice(warnings[0], WARNING_SECONDS)
            return pattern

        self._placement.load_pattern(parse_text, "")

    def _require_region(self) -> _Region | None:
        if not self._region:
            self._notices.show_notice("Select a region first")
        return self._region


def _list_outside_boxes(universe: Universe, box: Box) -> list[Box]:
    """Return disjoint boxes that cover every live cell outside `box`."""
    boxes = [universe.get_default_box()]
    for subregion in Tiling.from_topology(universe.topology).split_box(box):
        boxes = [part for outer in boxes for part in _subtract_box(outer, subregion.source)]
    return boxes


def _subtract_box(outer: Box, box: Box) -> list[Box]:
    box = intersect_boxes(outer, box) or outer._replace(width=0, height=0)
    right, bottom = box.x + box.width, box.y + box.height
    boxes = (
        outer._replace(height=box.y - outer.y),
        outer._replace(y=bottom, height=outer.y + outer.height - bottom),
        box._replace(x=outer.x, width=box.x - outer.x),
        box._replace(x=right, width=outer.x + outer.width - right),
    )
    return [part for part in boxes if part.width and part.height]
