"""Keeps the pattern in view as the generations pass."""

from collections import deque
from functools import reduce

from gpulife.geometry import Box
from gpulife.viewer.model.navigation import Navigator
from gpulife.viewer.simulation.frame_state import Summary

SAMPLE_COUNT = 120
"""The view fits the union of this many bounding boxes, which is constant for an oscillator."""
MIN_SHRINK_FACTOR = 2


class AutoFit:
    def __init__(self, navigator: Navigator) -> None:
        self.is_enabled = False
        self._navigator = navigator
        self._samples: deque[tuple[int, Box]] = deque(maxlen=SAMPLE_COUNT)
        """(generation, bounding box) pairs, in increasing order of generation."""

    def set_enabled(self, is_enabled: bool) -> None:
        self.is_enabled = is_enabled
        self.clear_samples()

    def clear_samples(self) -> None:
        self._samples.clear()

    def follow_pattern(self, summary: Summary) -> None:
        """Fit again if the pattern has left the view or shrunk. Disable after a manual move."""
        samples, fitted_box = self._samples, self._navigator.fitted_box
        if samples and fitted_box is None:
            self.set_enabled(False)
        generation, box = summary.overview.generation, summary.live_box
        # An edit does not change the generation, and must not move the view under the cursor.
        if not (self.is_enabled and box) or (samples and samples[-1][0] == generation):
            return
        is_first = not samples
        target = self._record_sample(generation, box)
        has_shrunk = fitted_box and MIN_SHRINK_FACTOR * max(target[2:]) < max(fitted_box[2:])
        if is_first or has_shrunk or not self._is_visible(box):
            self._navigator.fit_box(target)

    def _record_sample(self, generation: int, box: Box) -> Box:
        """Return the union of the samples, no larger than the grid."""
        samples, bounds = self._samples, self._navigator.camera.bounds
        while samples and samples[-1][0] >= generation:
            samples.pop()
        if samples:
            box = self._unwrap_box(box, samples[-1][1])
            # At a high speed, the union along a spaceship's path would dwarf the spaceship.
            if not _overlaps(box, samples[-1][1]):
                samples.clear()
        samples.append((generation, box))
        x, y, width, height = reduce(Box.include_box, (box for _, box in samples))
        return Box(x, y, min(width, bounds.width), min(height, bounds.height))

    def _unwrap_box(self, box: Box, reference: Box) -> Box:
        """Return the periodic copy of `box` whose centre is nearest to that of `reference`."""

        def compute_offset(index: int, period: int | None) -> int:
            distance = reference[index] - box[index] + (reference[index + 2] - box[index + 2]) // 2
            return (distance + period // 2) // period * period if period else 0

        camera = self._navigator.camera
        return box.translate(compute_offset(0, camera.x.period), compute_offset(1, camera.y.period))

    def _is_visible(self, box: Box) -> bool:
        camera = self._navigator.camera
        visible_box = camera.compute_visible_box()
        box = self._unwrap_box(box, visible_box)
        if camera.is_cut_by_shear(box):
            return False
        # A whole period shows every cell, wherever it starts.
        if visible_box.width == camera.x.period:
            box = box._replace(x=visible_box.x)
        if visible_box.height == camera.y.period:
            box = box._replace(y=visible_box.y)
        return visible_box.compute_margin(box) >= 0


def _overlaps(first: Box, second: Box) -> bool:
    union = first.include_box(second)
    return (
        union.width <= first.width + second.width and union.height <= first.height + second.height
    )
