"""Mouse gestures on the canvas."""

import math
from dataclasses import dataclass
from typing import Literal

from gpulife.errors import ArgumentError
from gpulife.geometry import Box
from gpulife.history import Stroke, Toggle, Transform
from gpulife.viewer.model.camera import Cell, Point
from gpulife.viewer.model.hexagons import compute_line_points
from gpulife.viewer.model.navigation import Navigator
from gpulife.viewer.model.notices import NoticeHost
from gpulife.viewer.model.placement import PlacementTool
from gpulife.viewer.model.selection import Selection
from gpulife.viewer.model.simulation_client import SimulationClient
from gpulife.viewer.simulation.tasks import Task, TaskTracker

Tool = Literal["draw", "erase", "select", "pan"]

DRAG_THRESHOLD = 3
"""Logical pixels. A shorter movement with the button down is still a click."""


@dataclass
class _Drag:
    button: str
    tool: Tool
    point: Point
    """The start point or, for a pan, the previous point."""
    cell: Cell
    """The start cell or, for a stroke, the previous cell."""
    has_moved: bool = False
    has_drawn: bool = False


@dataclass
class _SelectionDrag:
    start_box: Box
    offset: Cell = (0, 0)
    """The sum of the moves that have been submitted."""
    task: Task | None = None


@dataclass(frozen=True)
class PendingStroke:
    """A line that has been submitted and is not yet in a frame."""

    task: Task
    start: Cell
    end: Cell
    is_live: bool


class Pointer:
    def __init__(
        self,
        simulation: SimulationClient,
        navigator: Navigator,
        notices: NoticeHost,
        tasks: TaskTracker,
        placement: PlacementTool,
        selection: Selection,
    ) -> None:
        self.tool: Tool = "draw"
        self.point: Point | None = None
        """In canvas pixels; None while the cursor is not over the canvas."""
        self._simulation, self._navigator, self._notices = simulation, navigator, notices
        self._tasks, self._placement, self._selection = tasks, placement, selection
        self._drag: _Drag | None = None
        self._selection_drag: _SelectionDrag | None = None
        self._strokes: list[PendingStroke] = []

    @property
    def is_dragging(self) -> bool:
        return self._drag is not None

    @property
    def is_drawing(self) -> bool:
        return self._drag is not None and self._drag.tool in ("draw", "erase")

    @property
    def is_selecting(self) -> bool:
        return self._drag is not None and self._drag.tool == "select" and not self._selection_drag

    @property
    def cell(self) -> Cell | None:
        return self.point and self._navigator.camera.point_to_cell(self.point)

    def get_pending_strokes(self) -> list[PendingStroke]:
        tasks = [task for task in self._tasks.pending if not task.is_shown]
        self._strokes = [stroke for stroke in self._strokes if stroke.task in tasks]
        return self._strokes

    def set_tool(self, tool: Tool) -> None:
        self.tool = tool
        self._placement.discard_pattern()

    def press_button(self, button: str, shift: bool = False, control: bool = False) -> None:
        if self._drag or not self._simulation.frame or not (self.point and self.cell):
            return
        tool: Tool = "select" if shift else "erase" if control else self.tool
        if button != "left":
            tool = "pan"
        elif self._placement.floating_pattern:
            self._placement.stamp_pattern(self.cell)
            return
        elif tool == "select" and not shift and (box := self._find_selection_at(self.cell)):
            self._selection_drag = _SelectionDrag(box)
        elif tool in ("draw", "erase") and self._navigator.camera.scale < 1:
            tool = "pan"
        self._drag = _Drag(button, tool, self.point, self.cell)

    def move_to(self, point: Point | None) -> None:
        """Also call this when the camera has moved under a stationary cursor."""
        self.point = point
        drag, cell, navigator = self._drag, self.cell, self._navigator
        if point and not drag:
            self._placement.follow_cursor(point)
        if not (drag and point and cell):
            return
        if drag.tool == "pan":
            dx, dy = (math.floor(drag.point[axis]) - math.floor(point[axis]) for axis in (0, 1))
            if dx or dy:
                navigator.pan_view(dx, dy)
                drag.point, drag.has_moved = point, True
            return
        drag.has_moved |= math.dist(point, drag.point) >= DRAG_THRESHOLD * navigator.content_scale
        if selection_drag := self._selection_drag:
            # Intermediate positions are skipped while the worker is busy.
            if selection_drag.task not in self._tasks.pending:
                self._move_selection(drag, selection_drag)
        elif drag.has_moved and drag.tool == "select":
            self._selection.set_box(navigator.camera.compute_box_between(drag.cell, cell))
        elif drag.has_moved and cell != drag.cell:
            # The wheel can zoom out during a stroke.
            if navigator.camera.scale >= 1:
                self._extend_stroke(drag, cell)
            drag.cell = cell

    def release_button(self, button: str) -> None:
        drag = self._drag
        if drag is None or drag.button != button:
            return
        selection_drag, self._drag, self._selection_drag = self._selection_drag, None, None
        if drag.tool == "select" and not drag.has_moved:
            self._selection.set_box(None)
        elif selection_drag:
            self._move_selection(drag, selection_drag)
        elif drag.tool == "erase" and not drag.has_drawn:
            self._extend_stroke(drag, drag.cell)
        elif drag.tool == "draw" and not drag.has_drawn:
            self._toggle_cell(drag.cell)
        elif drag.tool == "pan" and not drag.has_moved and button == "left" and self.tool != "pan":
            self._notices.show_notice("Zoom in to edit: cells are smaller than a pixel")

    def _find_selection_at(self, cell: Cell) -> Box | None:
        box, camera = self._selection.box, self._navigator.camera
        if not box:
            return None
        x, y = camera.x.wrap_cell(cell[0] - box.x), camera.y.wrap_cell(cell[1] - box.y)
        return box if 0 <= x < box.width and 0 <= y < box.height else None

    def _move_selection(self, drag: _Drag, selection_drag: _SelectionDrag) -> None:
        """Move the selection to the cursor, as far as the border of a plane allows."""
        cell, camera, box = self.cell, self._navigator.camera, selection_drag.start_box
        if not (cell and drag.has_moved):
            return
        x, y = cell[0] - drag.cell[0], cell[1] - drag.cell[1]
        left, top, width, height = camera.bounds
        if not camera.x.wraps:
            x = max(left - box.x, min(x, left + width - box.x - box.width))
        if not camera.y.wraps:
            y = max(top - box.y, min(y, top + height - box.y - box.height))
        if (x, y) != (offset := selection_drag.offset):
            move, joins = Transform("move", x - offset[0], y - offset[1]), bool(selection_drag.task)
            selection_drag.task = self._selection.transform_cells(move, joins)
            selection_drag.offset = x, y

    def _toggle_cell(self, cell: Cell) -> None:
        frame, camera = self._simulation.frame, self._navigator.camera
        if frame and (grid_cell := camera.locate_cell(cell)):
            was_live = frame.detail and frame.detail.is_cell_live(
                cell, frame.tiling, frame.rule.has_marks
            )
            task = self._simulation.apply_edit(Toggle(*grid_cell))
            self._strokes.append(PendingStroke(task, cell, cell, not was_live))

    def _extend_stroke(self, drag: _Drag, end: Cell) -> None:
        is_live, camera = drag.tool == "draw", self._navigator.camera
        # The periodic copy around cell 0 is within the range of coordinates on the largest torus.
        dx, dy = (
            axis.wrap_cell(start + axis.bounds[1] // 2) - axis.bounds[1] // 2 - start
            for axis, start in zip((camera.x, camera.y), drag.cell, strict=True)
        )
        try:
            points = compute_line_points(camera, drag.cell, end)
            action = Stroke([(x + dx, y + dy) for x, y in points], int(is_live))
        except ArgumentError as error:
            self._notices.show_error(error)
            return
        task = self._simulation.apply_edit(action, joins_previous=drag.has_drawn)
        self._strokes.append(PendingStroke(task, drag.cell, end, is_live))
        drag.has_drawn = True
