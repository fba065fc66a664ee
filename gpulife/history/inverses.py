"""Application of changes, and computation of the cheapest inverse of each.

An edit's inverse is a copy of the cells that it covers. A step's inverse is a restore point: the
last seed or full copy, and the changes since. A new full copy is made only when replaying those
would take much longer than copying, so an edit during a large run rarely blocks on the disk.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from gpulife.backends.step_length import StepCostEstimator
from gpulife.errors import FileError
from gpulife.geometry import WORD_BITS, Box
from gpulife.history import patches
from gpulife.history.actions import (
    Clear,
    Fill,
    PrimitiveAction,
    SetRule,
    Stamp,
    Step,
    Stroke,
    Toggle,
    overwrites_all_cells,
)
from gpulife.history.patches import (
    OBJECT_BYTES,
    Patch,
    capture_patch,
    compute_max_packed_bytes,
    count_tile_row_bytes,
)
from gpulife.rules import Rule, parse_rule
from gpulife.universe import Universe

_MAX_REPLAY_SECONDS_PER_BYTE = 4 / 300e6
"""The limit on a replay sequence's duration, per byte of the full copy that it avoids."""
_MIN_SWEEP_REACH = 64
"""A pass that consumes this many rows may be a streamed sweep, which can last minutes."""
MAX_SWEEP_SECONDS, _MIN_EFFICIENT_SWEEP_LENGTH = 2.0, 8
_EDIT_SECONDS = 1e-4
_POINT_BYTES = 120
_MIN_LARGE_PATCH_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class RestorePoint:
    """A universe's full state, as the changes that rebuild it from an empty universe."""

    rule: Rule
    base_generation: int
    """The generation before `changes`, which may include steps."""
    changes: tuple[PrimitiveAction | Patch, ...]
    replay_seconds: float = 0
    """The estimated time to apply `changes`, beyond the time to restore a full copy."""

    @cached_property
    def generation(self) -> int:
        steps = (change.generations for change in self.changes if isinstance(change, Step))
        return self.base_generation + sum(steps)

    @cached_property
    def storage_cost(self) -> "StorageCost":
        return StorageCost(self.changes)

    def apply_to(self, universe: Universe) -> None:
        universe.clear()
        universe.rule, universe.generation = self.rule, self.base_generation
        for change in self.changes:
            change.apply_to(universe)


Change = PrimitiveAction | Patch | RestorePoint


class StorageCost:
    """The memory and files that `changes` retain. `memory_bytes` excludes `large_patches`."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self.memory_bytes = 0
        self.large_patches: set[Patch] = set()
        """Listed so that a patch that several entries share is counted once."""
        self.add_changes(changes)

    def add_changes(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self.memory_bytes += OBJECT_BYTES
            match change:
                case RestorePoint():
                    self.add_changes(change.changes)
                case Patch() if change.disk_bytes or change.memory_bytes >= _MIN_LARGE_PATCH_BYTES:
                    self.large_patches.add(change)
                case Patch():
                    self.memory_bytes += change.memory_bytes
                case Stamp():
                    self.memory_bytes += count_tile_row_bytes(change.pattern.tile_rows)
                case Stroke():
                    self.memory_bytes += _POINT_BYTES * len(change.points)


def capture_restore_point(universe: Universe) -> RestorePoint:
    """Return a restore point for `universe` with no steps: its soup's seed, or a full copy."""
    change: PrimitiveAction | Patch = Clear()
    if (box := universe.get_default_box()).width:
        change = Fill(box, *universe.soup) if universe.soup else capture_patch(universe, box)
    return RestorePoint(universe.rule, universe.generation, (change,))


class _ReplaySequence:
    """A restore point and the changes applied since."""

    def __init__(self, base: RestorePoint) -> None:
        self._rule, self._generation = base.rule, base.base_generation
        self._changes = list(base.changes)
        self.replay_seconds = base.replay_seconds
        self.storage_cost = StorageCost(base.changes[1:])

    def append(self, change: PrimitiveAction | Patch, seconds: float) -> None:
        self.replay_seconds += seconds
        if isinstance(change, Step) and isinstance(previous := self._changes[-1], Step):
            self._changes[-1] = Step(previous.generations + change.generations)
        else:
            self._changes.append(change)
            self.storage_cost.add_changes([change])

    def to_restore_point(self) -> RestorePoint:
        return RestorePoint(self._rule, self._generation, tuple(self._changes), self.replay_seconds)


class ChangeRecorder:
    """Tracks how to rebuild `universe`, which must be modified only through this object."""

    def __init__(self, universe: Universe) -> None:
        self.universe = universe
        self._sequence: _ReplaySequence | None = None
        self._estimator = StepCostEstimator()

    def create_restore_point(self) -> RestorePoint:
        """Return the current state: the replay sequence if it is fast enough, else a capture."""
        universe, sequence = self.universe, self._sequence
        if sequence and not universe.soup and (box := universe.get_default_box()).width:
            copy_bytes = compute_max_packed_bytes(universe, box)
            if sequence.replay_seconds <= _MAX_REPLAY_SECONDS_PER_BYTE * copy_bytes:
                return sequence.to_restore_point()
        try:
            restore_point = capture_restore_point(universe)
        except FileError:
            # The disk cannot store a copy. The replay sequence is slow but exact.
            if sequence:
                return sequence.to_restore_point()
            raise
        self._sequence = _ReplaySequence(restore_point)
        return restore_point

    def compute_inverse(self, change: Change) -> list[Change]:
        """Return the changes that revert `change`. Call it before applying `change`."""
        universe = self.universe
        match change:
            case SetRule() if parse_rule(str(change.rule))[0].has_states_of(universe.rule):
                return [SetRule(universe.rule)]
            case Toggle():
                boxes = [Box(change.x, change.y, 1, 1)]
            case Stroke():
                boxes = _compute_cover(change.to_stamp(universe), universe)
            case Stamp():
                boxes = _compute_cover(change, universe)
            case Fill() if not overwrites_all_cells(change, universe):
                boxes = [Box(*change.box)]
            case Patch():
                boxes = [change.box]
            case _:
                return [self.create_restore_point()]
        return [capture_patch(universe, box) for box in boxes]

    def apply_change(self, change: Change) -> None:
        if isinstance(change, Step):
            self.apply_step(change.generations)
            return
        # If `change` raises, it may be partly applied, which invalidates the sequence.
        sequence, self._sequence = self._get_sequence(), None
        self._estimator = StepCostEstimator()
        change.apply_to(self.universe)
        if isinstance(change, RestorePoint):
            sequence = _ReplaySequence(change)
        elif self.universe.soup:
            sequence = None
        elif sequence:
            sequence.append(change, _EDIT_SECONDS)
            cost = sequence.storage_cost
            patch_bytes = sum(p.memory_bytes + p.disk_bytes for p in cost.large_patches)
            if cost.memory_bytes + patch_bytes > patches.MAX_MEMORY_BYTES:
                sequence = None
        self._sequence = sequence

    def apply_step(self, generations: int, max_seconds: float | None = None) -> None:
        """Call `Universe.step`, and track the generations that it completes, even if it raises."""
        universe, sequence = self.universe, self._get_sequence()
        self._sequence = sequence
        if (
            max_seconds is not None
            and universe.pass_depth * universe.rule.radius >= _MIN_SWEEP_REACH
        ):
            # `max_seconds` cannot end a sweep, so request no more than a short one.
            length = self._estimator.estimate_length(MAX_SWEEP_SECONDS)
            if length < universe.pass_depth:
                generations = min(generations, max(length, _MIN_EFFICIENT_SWEEP_LENGTH))
        start_generation, start_time = universe.generation, time.perf_counter()
        try:
            universe.step(generations, max_seconds)
        finally:
            if completed := universe.generation - start_generation:
                seconds = time.perf_counter() - start_time
                self._estimator.record_step(min(completed, universe.pass_depth), seconds)
                if sequence:
                    # HashLife's time depends on its memoized results, so it predicts no replay's.
                    sequence.append(
                        Step(completed), math.inf if _is_quadtree(universe) else seconds
                    )

    def _get_sequence(self) -> _ReplaySequence | None:
        if self.universe.soup:
            return _ReplaySequence(capture_restore_point(self.universe))
        return self._sequence


def _is_quadtree(universe: Universe) -> bool:
    return universe.engine == "hashlife"


def _compute_cover(stamp: Stamp, universe: Universe) -> list[Box]:
    """Return boxes with the cells that `stamp` changes: one for each block, if that is cheaper."""
    pattern, x, y, surface = stamp.pattern, stamp.x, stamp.y, universe.surface
    is_too_large = surface and (pattern.width > surface.width or pattern.height > surface.height)
    if is_too_large or not (pattern.width and pattern.height):
        return []  # The stamp raises or is a no-op.
    full_box = Box(x, y, pattern.width, pattern.height)
    if stamp.mode == "replace" or not surface or _is_quadtree(universe):
        return [full_box]
    boxes, memory_bytes = [], 0
    for left, top, cells in pattern.iter_blocks():
        width = min(cells.shape[2] * WORD_BITS, pattern.width - left)
        boxes.append(Box(x + left, y + top, width, cells.shape[1]))
        memory_bytes += universe.rule.plane_count * cells[0].nbytes + 3 * OBJECT_BYTES
        if memory_bytes > patches.MAX_MEMORY_BYTES:
            return [full_box]
    return boxes
