"""Recomputation of an earlier generation.

    start            checkpoint       checkpoint  target
      |------------------|----------------|---------|       each distance to the target is
                                                            1/8 of the previous one
A sequence of steps back therefore recomputes few generations each, however long the run was.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakSet

from gpulife.history.inverses import ChangeRecorder, RestorePoint

CHECKPOINT_RATIO = 8
MIN_CHECKPOINT_SECONDS = 0.02
"""A checkpoint must save at least this much recomputation."""
POLL_SECONDS = 0.05


@dataclass(eq=False)
class Trajectory:
    """The states that follow `start` through steps alone."""

    start: RestorePoint
    reset_point: RestorePoint
    """The target of `reset` in those states."""
    checkpoints: WeakSet[RestorePoint] = field(default_factory=WeakSet)
    """Later states. They stay here while an undo entry or a cache, which is budgeted, has them."""

    def restore_generation(
        self,
        recorder: ChangeRecorder,
        generation: int,
        retain_checkpoint: Callable[[RestorePoint], object],
        poll: Callable[[], object] | None,
    ) -> None:
        """Put the universe of `recorder` in the state of `generation`."""
        universe = recorder.universe
        points = [p for p in (self.start, *self.checkpoints) if p.generation <= generation]
        recorder.apply_change(max(points, key=lambda point: point.generation))
        checkpoint_time = time.perf_counter()
        while distance := generation - universe.generation:
            target = generation - distance // CHECKPOINT_RATIO
            while universe.generation < target:
                recorder.apply_step(target - universe.generation, POLL_SECONDS)
                if poll:
                    poll()
            is_due = time.perf_counter() >= checkpoint_time + MIN_CHECKPOINT_SECONDS
            if is_due and target < generation:
                self.checkpoints.add(point := recorder.create_restore_point())
                retain_checkpoint(point)
                checkpoint_time = time.perf_counter()
