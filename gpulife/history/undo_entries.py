"""The entries of the undo and redo stacks, and their budget."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gpulife.geometry import Box
from gpulife.history.inverses import Change, RestorePoint, StorageCost
from gpulife.history.patches import Patch
from gpulife.history.trajectories import Trajectory
from gpulife.history.transforms import Layer


class Budget(NamedTuple):
    """The limits of each of the two stacks, in bytes and entries. A top entry is never evicted."""

    memory: int = 64 << 20
    disk: int = 8 << 30
    entries: int = 1000


class BoxChange(NamedTuple):
    """The box of a transform's cells, before and after an undo or a redo."""

    before: Box
    after: Box


@dataclass
class UndoEntry:
    """A transition to another state. `changes` are applied in reverse order."""

    reset_point: RestorePoint | None
    """The target of `reset` in that state."""
    changes: list[Change] = field(default_factory=list)
    layer: Layer | None = None
    """The layer in that state, if a transform led to it."""
    box_change: BoxChange | None = None
    trajectory: Trajectory | None = None
    """The trajectory along which the entry's operation stepped, or to which it rewound."""
    has_untracked_steps: bool = False
    """Whether the operation included steps that `trajectory` does not describe."""
    storage_cost: StorageCost = field(init=False)

    def __post_init__(self) -> None:
        self.storage_cost = StorageCost([*self.changes, *(self.layer or ())])

    @property
    def has_restore_point(self) -> bool:
        return bool(self.changes) and isinstance(self.changes[-1], RestorePoint)

    def add_changes(self, changes: Iterable[Change]) -> None:
        for change in changes:
            # A restore point overwrites the effect of any change that is applied before it.
            if not self.has_restore_point:
                self.changes.append(change)
                self.storage_cost.add_changes([change])


def count_entries_within_budget(stack: list[UndoEntry], budget: Budget) -> int:
    """Return how many of the newest entries of `stack` fit in `budget`. The first always fits."""
    memory_bytes, disk_bytes = 0, 0
    counted_patches: set[Patch] = set()
    counted_points: set[RestorePoint] = set()
    for count, entry in enumerate(reversed(stack)):
        costs = [entry.storage_cost]
        for point in (entry.reset_point, entry.trajectory and entry.trajectory.start):
            if point and point not in counted_points:
                counted_points.add(point)
                costs.append(point.storage_cost)
        for cost in costs:
            memory_bytes += cost.memory_bytes
            if cost.large_patches:
                for patch in cost.large_patches - counted_patches:
                    memory_bytes += patch.memory_bytes
                    disk_bytes += patch.disk_bytes
                counted_patches |= cost.large_patches
        if count and (
            memory_bytes > budget.memory or disk_bytes > budget.disk or count >= budget.entries
        ):
            return count
    return len(stack)
