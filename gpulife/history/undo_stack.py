"""Undo, redo, reset and rewind."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from typing import Self

from gpulife.errors import ArgumentError
from gpulife.geometry import Box, BoxLike
from gpulife.history.actions import Action, Step, flatten_action, overwrites_all_cells
from gpulife.history.inverses import Change, ChangeRecorder, RestorePoint
from gpulife.history.log import ActionLog, StackSizes
from gpulife.history.patches import Patch
from gpulife.history.trajectories import Trajectory
from gpulife.history.transforms import Layer, Transform, shrink_box, transform_patch
from gpulife.history.undo_entries import BoxChange, Budget, UndoEntry, count_entries_within_budget
from gpulife.rules.topology import wrap_box
from gpulife.universe import Universe
from gpulife.validation import require_int

_CHECKPOINT_BUDGET = Budget(memory=128 << 20, disk=2 << 30, entries=32)


class History:
    """Undo, redo and reset for `universe`, which must be modified only through this object.

    It is not thread-safe. It takes ownership of `log`. If `budget` is None, only
    `truncate_stacks` evicts entries.
    """

    _reset_point: RestorePoint | None
    _can_join: bool
    """Whether the last operation was an action, whose undo entry the next action may share."""
    _is_stepping: bool
    """Whether the top undo entry ends with a step, so that another Step needs no entry."""
    _pending_restore_point: RestorePoint | None
    """The current state, if a step has started from it and has completed no generation."""
    _trajectory: Trajectory | None
    """That of the current state, if a step or a rewind led to it."""
    _layer: Layer | None
    """That of the transform that led to the current state."""

    def __init__(
        self,
        universe: Universe,
        log: ActionLog | None = None,
        budget: Budget | None = Budget(),  # noqa: B008
    ) -> None:
        self._log, self._budget = log, budget
        self.replace_universe(universe)

    @property
    def universe(self) -> Universe:
        """The current universe. `replace_universe` and `switch_engine` change its identity."""
        return self._recorder.universe

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack)

    @property
    def can_reset(self) -> bool:
        return self._reset_point is not None

    @property
    def earliest_generation(self) -> int:
        """The lowest generation that `rewind` accepts."""
        starts = [trajectory.start.generation for trajectory in self._iter_trajectories()]
        return min([self.universe.generation, *starts])

    def apply(self, action: Action, joins: bool = False) -> None:
        """Apply `action` atomically: if it raises, the universe is unchanged.

        If `joins` is true, it shares the previous action's undo entry, as consecutive Steps do.
        A Step that follows another is `apply_step`, and keeps its completed generations.
        """
        if self._is_stepping and isinstance(action, Step):
            self.apply_step(action.generations)
            return
        if not (primitives := list(flatten_action(action))):
            return
        self._flush_steps()
        joins = joins and self._can_join
        entry, self._reset_point = self._apply_atomically(primitives)
        self._record_action(action, entry, joins)

    def apply_step(self, generations: int, max_seconds: float | None = None) -> None:
        """Call `Universe.step`, and record the generations that it completes, even if it raises.

        Consecutive steps share one undo entry. A step that completes no generation has none.
        """
        start_generation = self.universe.generation
        restore_point = None
        if not self._is_stepping:
            self._flush_steps()
            restore_point = self._pending_restore_point or self._recorder.create_restore_point()
        try:
            self._recorder.apply_step(generations, max_seconds)
        finally:
            completed = self.universe.generation - start_generation
            self._pending_restore_point = None if completed else restore_point
            if restore_point and completed:
                entry = UndoEntry(self._reset_point, [restore_point], self._layer)
                self._reset_point = self._reset_point or restore_point
                self._record_action(Step(completed), entry, joins=False)
            else:
                if completed and not self._trajectory:
                    self._undo_stack[-1].has_untracked_steps = True
                if self._log:
                    self._log.record_steps(completed)

    def split_steps(self) -> None:
        """End the sequence of steps, so that the next step has its own undo entry."""
        if self._is_stepping:
            self._flush_steps()
            self._is_stepping = False
            if self._log:
                self._log.record_history_command("split", None)

    def rewind(self, generation: int, poll: Callable[[], object] | None = None) -> None:
        """Restore the last state that the universe had at an earlier `generation`. It is undoable.

        `poll` is called many times a second. If it raises, the universe is unchanged.
        """
        generation, recorder = require_int(generation, "generation"), self._recorder
        if generation == self.universe.generation:
            return
        if generation > self.universe.generation:
            raise ArgumentError(
                f"generation must be at most {self.universe.generation:,}, got {generation:,}"
            )
        # A rewind abandons the later part of a trajectory, so the newest match is the valid one.
        matches = (t for t in self._iter_trajectories() if t.start.generation <= generation)
        if not (trajectory := next(matches, None)):
            raise ArgumentError(
                f"cannot go back to generation {generation:,}: "
                f"the earliest known generation is {self.earliest_generation:,}"
            )
        self._flush_steps()
        current, self._pending_restore_point = recorder.create_restore_point(), None
        try:
            trajectory.restore_generation(recorder, generation, self._retain_checkpoint, poll)
        except BaseException:
            recorder.apply_change(current)
            raise
        entry = UndoEntry(self._reset_point, [current], self._layer, trajectory=trajectory)
        self._undo_stack.append(entry)
        self._redo_stack.clear()
        self._reset_point, self._trajectory, self._layer = trajectory.reset_point, trajectory, None
        self._record_command("rewind")

    def transform(
        self, box: BoxLike, transform: Transform, continues: bool = False, joins: bool = False
    ) -> Box:
        """Apply `transform` to the cells of `box` atomically, and return their new box.

        They overlay the cells at their destination. If `continues` is true and `box` is the result
        of the previous operation, a transform, those cells stay in position, and with `joins` the
        two transforms share an undo entry.
        """
        universe, layer = self.universe, self._layer
        box = wrap_box(Box(*(require_int(value, "box") for value in box)), universe.topology)
        continues = bool(continues and layer and layer.cells.box == box)
        joins = joins and continues and self._can_join and transform.operation != "shrink"
        self._flush_steps()
        if transform.operation == "shrink":
            new_box = shrink_box(universe, box)
            if new_box == box:
                return box
            entry, layer = UndoEntry(self._reset_point, layer=layer), None
        else:
            layer = layer if layer and continues else Layer.capture(universe, box)
            cells = transform_patch(universe, layer.cells, transform)
            entry, _ = self._apply_atomically([layer.background, cells])
            background = entry.changes[1]
            assert isinstance(background, Patch)
            new_box, layer = cells.box, Layer(cells, background)
        first_box = box
        if joins:
            # The intermediate positions need no patches.
            first = self._undo_stack.pop()
            assert first.box_change
            entry = replace(first, changes=[first.changes[0], entry.changes[1]])
            first_box = first.box_change.after
        entry.box_change = BoxChange(new_box, first_box)
        self._undo_stack.append(entry)
        self._redo_stack.clear()
        self._trajectory, self._layer = None, layer
        fields = asdict(transform) | {"box": box, "continues": continues, "joins": joins}
        self._record_command("transform", **fields)
        self._can_join = bool(layer)
        return new_box

    def undo(self) -> BoxChange | None:
        """Revert the last undo entry, if any. For a transform, return how its box moves."""
        return self._apply_undo_entry("undo", self._undo_stack, self._redo_stack)

    def redo(self) -> BoxChange | None:
        return self._apply_undo_entry("redo", self._redo_stack, self._undo_stack)

    def reset(self) -> None:
        """Restore the state before the first step since the last reset, clear or full fill.

        It has no effect if there is no such step. It can be undone.
        """
        if self._reset_point:
            entry = UndoEntry(None, [self._reset_point])
            self._apply_undo_entry("reset", [entry], self._undo_stack)

    def replace_universe(self, universe: Universe) -> None:
        """Switch to `universe`, and discard both stacks and the reset point."""
        self._initialize_state(universe)
        if self._log:
            self._log.record_start(universe)

    def switch_engine(self, name: str) -> None:
        """Copy the universe to engine `name`. Both copies must fit in memory at once."""
        if name != self.universe.requested_engine:
            self._recorder.universe = self.universe.copy(name)
            if self._log:
                self._log.replace_universe(self.universe)

    def truncate_stacks(self, undo_count: int, redo_count: int) -> None:
        """Evict all but the newest `undo_count` undo entries and `redo_count` redo entries."""
        for stack, max_count in ((self._undo_stack, undo_count), (self._redo_stack, redo_count)):
            del stack[: max(0, len(stack) - max_count)]
        if not self._undo_stack:
            self._can_join = self._is_stepping = False

    def close(self) -> None:
        """Close the log, and release the memory and files of the stacks and the reset point."""
        log, self._log = self._log, None
        self._initialize_state(self.universe)
        if log:
            log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _initialize_state(self, universe: Universe) -> None:
        self._recorder = ChangeRecorder(universe)
        self._undo_stack: list[UndoEntry] = []
        self._redo_stack: list[UndoEntry] = []
        self._checkpoints: list[UndoEntry] = []
        self._reset_point = self._pending_restore_point = self._trajectory = self._layer = None
        self._can_join = self._is_stepping = False

    def _record_action(self, action: Action, entry: UndoEntry, joins: bool) -> None:
        """Push `entry`, the inverse of `action`, which has just been applied, and log `action`."""
        if joins:
            self._undo_stack[-1].add_changes(entry.changes)
        else:
            self._undo_stack.append(entry)
        if isinstance(action, Step) and not joins:
            start = entry.changes[0]
            assert isinstance(start, RestorePoint) and self._reset_point
            entry.trajectory = self._trajectory or Trajectory(start, self._reset_point)
            entry.trajectory.checkpoints.add(start)
        elif any(isinstance(primitive, Step) for primitive in flatten_action(action)):
            self._undo_stack[-1].has_untracked_steps = True
        self._trajectory, self._layer = entry.trajectory, None
        self._redo_stack.clear()
        self._can_join = True
        self._is_stepping = isinstance(action, Step) or (
            joins and self._is_stepping and self.can_reset
        )
        stack_sizes = self._enforce_budget()
        if self._log:
            self._log.record_action(action, joins, stack_sizes)

    def _apply_atomically(self, changes: Iterable[Change]) -> tuple[UndoEntry, RestorePoint | None]:
        """Apply `changes`, or roll back and raise. Return their inverse and the new reset point."""
        recorder, reset_point = self._recorder, self._reset_point
        inverse, self._pending_restore_point = UndoEntry(reset_point, layer=self._layer), None
        try:
            for change in changes:
                if isinstance(change, Step) and not reset_point:
                    reset_point = recorder.create_restore_point()
                    inverse.add_changes([reset_point])
                elif not inverse.has_restore_point:
                    inverse.add_changes(recorder.compute_inverse(change))
                recorder.apply_change(change)
                if overwrites_all_cells(change, self.universe):
                    reset_point = None
        except BaseException:
            for change in reversed(inverse.changes):
                recorder.apply_change(change)
            raise
        return inverse, reset_point

    def _apply_undo_entry(
        self, command: str, source: list[UndoEntry], target: list[UndoEntry]
    ) -> BoxChange | None:
        """Pop and apply the top entry of `source`, and push its inverse onto `target`."""
        if not source:
            return None
        self._flush_steps()
        inverse, _ = self._apply_atomically(reversed(source[-1].changes))
        entry = source.pop()
        inverse.box_change = entry.box_change and BoxChange(*reversed(entry.box_change))
        inverse.trajectory = entry.trajectory
        inverse.has_untracked_steps = entry.has_untracked_steps
        self._reset_point, self._layer, self._trajectory = entry.reset_point, entry.layer, None
        target.append(inverse)
        if command == "reset":
            self._redo_stack.clear()
        self._record_command(command)
        return entry.box_change

    def _record_command(self, command: str, **fields: object) -> None:
        self._can_join = self._is_stepping = False
        stack_sizes = self._enforce_budget()
        if self._log:
            self._log.record_history_command(command, stack_sizes, **fields)

    def _iter_trajectories(self) -> Iterator[Trajectory]:
        """Yield the trajectories that led to the current state, newest first."""
        for entry in reversed(self._undo_stack):
            if entry.has_untracked_steps:
                return
            if entry.trajectory:
                yield entry.trajectory

    def _retain_checkpoint(self, point: RestorePoint) -> None:
        self._checkpoints.append(UndoEntry(None, [point]))
        count = count_entries_within_budget(self._checkpoints, _CHECKPOINT_BUDGET)
        del self._checkpoints[:-count]

    def _flush_steps(self) -> None:
        if self._log:
            self._log.flush_steps()

    def _enforce_budget(self) -> StackSizes | None:
        """Evict the entries over the budget. Return the new stack sizes, or None if unchanged."""
        if self._budget is None:
            return None
        undo_count = count_entries_within_budget(self._undo_stack, self._budget)
        redo_count = count_entries_within_budget(self._redo_stack, self._budget)
        if (undo_count, redo_count) == (len(self._undo_stack), len(self._redo_stack)):
            return None
        self.truncate_stacks(undo_count, redo_count)
        return undo_count, redo_count
