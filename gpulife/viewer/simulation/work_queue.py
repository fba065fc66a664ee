"""The worker's queue, and the preview that shows its effects before the engine computes them.

    engine    g ------ one deep pass ------> g+32 ------ one deep pass ------> g+64
    preview        g+33, g+34, ... on a RegionCopy, one step per frame

The window's thread applies steps and edits to the copy and queues them. The worker applies the
same sequence to the universe, and renews the copy from it. A task that the copy cannot show
discards the copy, so the shown entries are always a prefix of the queue.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from gpulife.geometry import Viewport
from gpulife.history import Action, Step
from gpulife.universe import Universe
from gpulife.viewer.simulation.frame_state import DetailView, FrameState
from gpulife.viewer.simulation.region_copy import MARGIN, RegionCopy

MIN_MARGIN = MARGIN * 4 // 5
"""The copy is renewed when fewer cells than this around the viewport are exact."""
MAX_SHOWN_STEP_LENGTH = 128
MAX_SHOWN_GENERATIONS = MARGIN - MIN_MARGIN
"""The limit on the queue's shown steps. They cannot be stopped, and a renewal replays them."""


@dataclass(eq=False)
class QueuedTask:
    label: str
    function: Callable[[], Any]
    future: Future[Any]
    action: Action | None = None
    """What `function` does, if the preview has shown it."""


@dataclass(eq=False)
class QueuedSteps:
    """Generations of a run that the preview has shown."""

    generations: int

    @property
    def action(self) -> Step:
        return Step(self.generations)


class WorkQueue:
    def __init__(self) -> None:
        self.frame: FrameState | None = None
        """The engine's last frame, with the preview's cells while those are newer."""
        self._lock = threading.Lock()
        self._entries: deque[QueuedTask | QueuedSteps] = deque()
        self._copy: RegionCopy | None = None

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def has_preview(self) -> bool:
        return self._copy is not None

    @property
    def lead_generations(self) -> int:
        """The generations of a run that have been shown and not yet computed."""
        with self._lock:
            return sum(e.generations for e in self._entries if isinstance(e, QueuedSteps))

    # Called on the window's thread.

    def append_task(
        self, task: QueuedTask, action: Action | None, viewport: Viewport | None
    ) -> bool:
        """Queue `task`, and return whether the preview shows `action`, its effect."""
        with self._lock:
            if action and viewport and self._show_action(action, viewport):
                task.action = action
            else:
                self._copy = None
            self._entries.append(task)
        return task.action is not None

    def append_steps(self, generations: int, viewport: Viewport) -> None:
        """Show and queue `generations` of a run, if the preview can."""
        with self._lock:
            if not self._show_action(Step(generations), viewport):
                return
            if self._entries and isinstance(last := self._entries[-1], QueuedSteps):
                last.generations += generations
            else:
                self._entries.append(QueuedSteps(generations))

    def update_preview(self, viewport: Viewport, is_running: bool) -> None:
        """Show a move of the camera, a pause or a resumption."""
        with self._lock:
            if not (self._copy and self.frame and self.frame.detail):
                return
            is_moved = self.frame.detail.viewport != viewport
            if is_running == (self.frame.generation_rate is None):
                self.frame = replace(self.frame, generation_rate=0.0 if is_running else None)
            if is_moved:
                self._show_view(self._copy.render_view(viewport))

    def _show_action(self, action: Action, viewport: Viewport) -> bool:
        copy, generations = self._copy, action.generations if isinstance(action, Step) else 0
        if (
            copy is None
            or generations > MAX_SHOWN_STEP_LENGTH
            or (
                generations
                and self._count_shown_generations() + generations > MAX_SHOWN_GENERATIONS
            )
            or not (copy.covers_viewport(viewport, generations) and copy.try_apply(action))
        ):
            return False
        self._show_view(copy.render_view(viewport))
        return True

    def _count_shown_generations(self) -> int:
        return sum(step.generations for e in self._entries if isinstance(step := e.action, Step))

    def _show_view(self, view: DetailView | None) -> None:
        if self.frame and view:
            self.frame = replace(self.frame, detail=view, generation=view.generation, digest=None)

    # Called on the worker's thread.

    def get_head(self) -> QueuedTask | QueuedSteps | None:
        return self._entries[0] if self._entries else None

    def pop_task(self) -> QueuedTask | None:
        """Remove and return the first entry if it is a task."""
        with self._lock:
            if isinstance(task := self.get_head(), QueuedTask):
                self._entries.popleft()
                return task
        return None

    def complete_steps(self, generations: int) -> None:
        """Remove `generations` from the first entry."""
        with self._lock:
            if isinstance(steps := self.get_head(), QueuedSteps):
                steps.generations -= generations
                if not steps.generations:
                    self._entries.popleft()

    def publish_frame(self, frame: FrameState) -> None:
        """Publish `frame`, but not its cells if the preview has shown later ones."""
        with self._lock:
            head, shown = self.get_head(), self.frame.detail if self.frame else None
            self.frame = frame
            if head and head.action:
                self._show_view(shown)

    def renew_preview(self, universe: Universe, viewport: Viewport) -> None:
        """Copy the region around `viewport` and replay the queue on it, unless the copy will do."""
        copy = self._copy
        generations = MIN_MARGIN // universe.rule.radius
        if copy.covers_viewport(viewport, generations) if copy else self._entries:
            return
        copy = RegionCopy.try_create(universe, viewport)
        with self._lock:
            is_current = copy and all(e.action and copy.try_apply(e.action) for e in self._entries)
            self._copy = copy if is_current else None

    def close_preview(self) -> None:
        with self._lock:
            self._copy = None

    def discard_steps(self) -> None:
        """Close the preview and drop its steps, because the engine has failed to follow it."""
        with self._lock:
            self._copy = None
            self._entries = deque(e for e in self._entries if isinstance(e, QueuedTask))
