"""The floating pattern, which follows the cursor or the arrow keys until it is discarded."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from gpulife.backends.base import StampMode
from gpulife.errors import PatternError
from gpulife.geometry import Box
from gpulife.history import Batch, Clear, Stamp
from gpulife.history.transforms import Operation, advance_in_isolation, reflect_cells
from gpulife.imaging.views import Scale, render_raster_view
from gpulife.pattern import Pattern
from gpulife.raster import ViewImage
from gpulife.rules import Rule
from gpulife.rules.topology import describe_topology, span_finite_axes
from gpulife.viewer.model.camera import Cell, Point
from gpulife.viewer.model.navigation import Navigator
from gpulife.viewer.model.notices import NoticeHost
from gpulife.viewer.model.simulation_client import SimulationClient
from gpulife.viewer.simulation.tasks import Task, TaskTracker

STAMP_MODES: tuple[StampMode, ...] = get_args(StampMode)
MAX_PREVIEW_BLOCKS = 2048
UNPIN_DISTANCE = 12
"""Logical pixels. After a shorter movement of the mouse, a nudged pattern stays in position."""


@dataclass(frozen=True, eq=False)
class FloatingPattern:
    pattern: Pattern
    name: str
    mipmaps: dict[int, ViewImage]
    """By shift, a mask that is 1 for each non-empty block."""

    @classmethod
    def from_pattern(cls, pattern: Pattern, name: str) -> "FloatingPattern":
        if not pattern.width or not pattern.height:
            raise PatternError(f"{name} contains no cells")
        scale = Scale.fit_size(pattern.width, pattern.height, MAX_PREVIEW_BLOCKS, 1)
        shift, mask = scale.shift, np.minimum(render_raster_view(pattern, scale), 1)
        mipmaps = {shift: mask}
        while mask.size > 1:
            mask = np.pad(mask, [(0, side % 2) for side in mask.shape])
            mask = mask[::2, ::2] | mask[::2, 1::2] | mask[1::2, ::2] | mask[1::2, 1::2]
            mipmaps[shift := shift + 1] = mask
        return cls(pattern, name, mipmaps)

    def get_mipmap(self, shift: int) -> tuple[int, ViewImage]:
        """Return the available shift nearest to `shift`, and its mask."""
        shift = max(min(self.mipmaps), min(shift, max(self.mipmaps)))
        return shift, self.mipmaps[shift]

    def compute_box(self, centre: Cell) -> Box:
        width, height = self.pattern.width, self.pattern.height
        return Box(centre[0] - width // 2, centre[1] - height // 2, width, height)


@dataclass(frozen=True)
class Preview:
    floating_pattern: FloatingPattern
    box: Box
    mode: StampMode


@dataclass
class _Pin:
    """The position of a nudged pattern."""

    cell: Cell
    cursor_point: Point | None
    is_stamped: bool = False


class PlacementTool:
    def __init__(
        self,
        simulation: SimulationClient,
        navigator: Navigator,
        notices: NoticeHost,
        tasks: TaskTracker,
    ) -> None:
        self.floating_pattern: FloatingPattern | None = None
        self.mode: StampMode = "or"
        self._simulation, self._navigator = simulation, navigator
        self._notices, self._tasks = notices, tasks
        self._load_task: Task | None = None
        self._pin: _Pin | None = None
        self._pending_stamps: list[tuple[Task, Preview]] = []

    @property
    def suggested_rule(self) -> Rule | None:
        """The floating pattern's rule, if it differs from the universe's."""
        frame = self._simulation.frame
        rule = self.floating_pattern and self.floating_pattern.pattern.rule
        return (
            rule if rule and frame and rule not in (frame.rule, frame.rule.remove_marks()) else None
        )

    @property
    def is_nudged(self) -> bool:
        """Whether the arrow keys have moved the pattern since it was last stamped."""
        return self._pin is not None and not self._pin.is_stamped

    def load_pattern(
        self, loader: Callable[[], Pattern], name: str, replaces_cells: bool = False
    ) -> None:
        """Call `loader` in the background. With `replaces_cells`, then call `clear_and_centre`."""

        def read_pattern() -> FloatingPattern:
            pattern = loader()
            display_name = name or pattern.name or "the pasted pattern"
            return FloatingPattern.from_pattern(pattern, display_name)

        def on_loaded(floating_pattern: FloatingPattern) -> None:
            if self._load_task is task:
                self.floating_pattern, self._pin = floating_pattern, None
                self._notices.dismiss_error()
                if replaces_cells:
                    self.clear_and_centre()

        task = self._load_task = self._tasks.submit_background(
            "Reading the pattern", read_pattern, on_loaded, blocks_input=True
        )

    def discard_pattern(self) -> None:
        self.floating_pattern = self._load_task = self._pin = None

    def transform_pattern(self, operation: Operation) -> None:
        """Rotate, flip or advance the pattern. A nudged one advances where it is."""
        floating, worker = self.floating_pattern, self._simulation.worker
        if not floating:
            return

        def reflect_pattern() -> tuple[FloatingPattern, Cell]:
            pattern = reflect_cells(floating.pattern, operation)
            assert isinstance(pattern, Pattern)
            return FloatingPattern.from_pattern(pattern, floating.name), (0, 0)

        def advance_pattern() -> tuple[FloatingPattern, Cell]:
            plane = advance_in_isolation(floating.pattern, worker.history.universe.rule)
            if not (box := plane.bounding_box()):
                raise PatternError(f"{floating.name} has no cells in its next generation")
            pattern = replace(plane.to_pattern(box), rule=floating.pattern.rule)
            x, y, _, _ = floating.compute_box((box.x + box.width // 2, box.y + box.height // 2))
            return FloatingPattern.from_pattern(pattern, floating.name), (x, y)

        def on_transformed(result: tuple[FloatingPattern, Cell]) -> None:
            if self._load_task is task:
                self.floating_pattern, offset = result
                self._move_pin(*offset)

        # The rule is the worker's, because a change of it may be queued.
        is_advance = operation == "advance"
        submit_task = worker.submit_task if is_advance else self._tasks.submit_background
        function = advance_pattern if is_advance else reflect_pattern
        task = self._load_task = submit_task("Editing", function, on_transformed, blocks_input=True)

    def nudge_pattern(self, dx: int, dy: int, cursor_point: Point | None) -> None:
        """Move the pattern from its position, or else from the cursor or the canvas centre."""
        camera = self._navigator.camera
        if not self._pin:
            point = cursor_point or (camera.x.pixel_count // 2, camera.y.pixel_count // 2)
            self._pin = _Pin(camera.point_to_cell(point), cursor_point)
        self._move_pin(dx, dy)

    def follow_cursor(self, point: Point) -> None:
        """Return a nudged pattern to the cursor if that has moved away."""
        max_distance, pin = UNPIN_DISTANCE * self._navigator.content_scale, self._pin
        if pin and (not pin.cursor_point or math.dist(point, pin.cursor_point) > max_distance):
            self._pin = None

    def get_box(self, cursor_cell: Cell | None) -> Box | None:
        """Return where the pattern would be stamped."""
        floating, cell = self.floating_pattern, self._pin.cell if self._pin else cursor_cell
        return floating.compute_box(cell) if floating and cell else None

    def set_mode(self, mode: StampMode) -> None:
        self.mode = mode

    def cycle_mode(self) -> None:
        # Otherwise the mode is not displayed, and the next stamp could erase cells unexpectedly.
        if self.floating_pattern:
            self.mode = STAMP_MODES[(STAMP_MODES.index(self.mode) + 1) % len(STAMP_MODES)]

    def apply_suggested_rule(self) -> None:
        if rule := self.suggested_rule:
            self._simulation.set_rule(rule)

    def stamp_pattern(self, cursor_cell: Cell | None) -> None:
        floating, box = self.floating_pattern, self.get_box(cursor_cell)
        if floating and box and (stamp := self._create_stamp(floating.pattern, box, self.mode)):
            task = self._simulation.apply_edit(stamp)
            self._pending_stamps.append((task, Preview(floating, box, self.mode)))
            if self._pin:
                self._pin.is_stamped = True

    def clear_and_centre(self) -> None:
        """Clear the universe and stamp the pattern at its centre, as one action."""
        floating, camera = self.floating_pattern, self._navigator.camera
        if not floating:
            return
        x, y, width, height = camera.bounds
        box = floating.compute_box((x + width // 2, y + height // 2))
        if stamp := self._create_stamp(floating.pattern, box, "or"):
            self._simulation.pause_and_apply("Placing", Batch((Clear(), stamp)))
            self._navigator.fit_new_pattern(box)
            # Discarding the pattern would also hide the button that applies its rule.
            if not self.suggested_rule:
                self.discard_pattern()

    def get_previews(self, cursor_cell: Cell | None) -> list[Preview]:
        """Return the stamps that are not yet in a frame, and the floating pattern."""
        self._pending_stamps = [
            (task, preview) for task, preview in self._pending_stamps if task in self._tasks.pending
        ]
        previews = [preview for _, preview in self._pending_stamps]
        if (floating := self.floating_pattern) and (box := self.get_box(cursor_cell)):
            previews.append(Preview(floating, box, self.mode))
        return previews

    def _move_pin(self, dx: int, dy: int) -> None:
        if pin := self._pin:
            pin.cell, pin.is_stamped = (pin.cell[0] + dx, pin.cell[1] + dy), False

    def _create_stamp(self, pattern: Pattern, box: Box, mode: StampMode) -> Stamp | None:
        """Return the action, or show an error and return None if `box` does not fit."""
        camera, frame = self._navigator.camera, self._simulation.frame
        box = Box(*camera.wrap_cell(box[:2]), box.width, box.height)
        # Along an axis that wraps, only the length is limited.
        unwrapped = box._replace(x=0 if camera.x.wraps else box.x, y=0 if camera.y.wraps else box.y)
        if camera.bounds.compute_margin(unwrapped) >= 0:
            return Stamp(pattern, box.x, box.y, mode)
        _, _, width, height = camera.bounds
        name = describe_topology(frame.topology) if frame else "universe"
        if box.width > width or box.height > height:
            container = name if camera.is_infinite else f"{width}x{height} universe"
            reason = f"does not fit in a {container}"
        elif frame and span_finite_axes(unwrapped, frame.topology).compute_margin(unwrapped) < 0:
            reason = f"would extend beyond the edge of the {name}"
        else:
            reason = "would extend beyond the limit of x and y, [-2**62, 2**62]"
        self._notices.show_error(PatternError(f"this {box.width}x{box.height} pattern {reason}"))
        return None
