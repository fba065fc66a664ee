"""Camera movement: animated zoom, arrow-key scrolling, fitting and jumping."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from gpulife.geometry import Box
from gpulife.imaging.tiling import Tiling
from gpulife.rules import Rule
from gpulife.viewer.model.axis import HALF
from gpulife.viewer.model.camera import Camera, Cell, Point, Position, quantize_scale
from gpulife.viewer.model.hexagons import is_hexagonal

ZOOM_LEVELS = (
    *(Fraction(1, 2**shift) for shift in range(60, 0, -1)),
    *map(Fraction, (1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128)),
)
"""Scales at which every cell or block has the same integer size in pixels."""

ZOOM_TIME_CONSTANT = 0.045
"""Seconds in which the remaining zoom distance decays to 1/e."""
SCROLL_SPEED = 900
"""Logical pixels per second while an arrow key is down."""
MAX_FIT_SCALE = 16
"""Logical pixels per cell. It leaves a margin into which a small pattern can grow."""
MIN_LEGIBLE_SCALE = 4
ARROW_DIRECTIONS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


class _ZoomAnchor(NamedTuple):
    """Reused until the cursor moves, so that zooming far out and back returns to the same cell."""

    position: Position
    point: Point


class Navigator:
    def __init__(self) -> None:
        self.camera = Camera.from_tiling(Tiling(1, 1, True), 1, 1)
        self.content_scale = 1.0
        """Framebuffer pixels per logical pixel."""
        self._target_scale = self.camera.scale
        self._anchor: _ZoomAnchor | None = None
        self._notch_remainder = 0.0
        self._pressed_arrows: set[str] = set()
        self.fitted_box: Box | None = None
        """The box of the last `fit_box`, or None if the view has moved since."""

    @property
    def is_moving(self) -> bool:
        return bool(self._pressed_arrows) or self._target_scale != self.camera.scale

    def set_tiling(self, tiling: Tiling) -> None:
        """Apply `fit_box(None)` to `tiling`, unless it is the current one."""
        if tiling != self.camera.tiling:
            camera = Camera.from_tiling(tiling, *self.camera.canvas_size)
            self.camera = replace(camera, is_hexagonal=self.camera.is_hexagonal)
            self.fit_box(None)

    def set_rule(self, rule: Rule) -> None:
        """Use the lattice of `rule`, with the same cell at the canvas centre."""
        if is_hexagonal(rule) != self.camera.is_hexagonal:
            camera = replace(self.camera, is_hexagonal=is_hexagonal(rule))
            self._reshape_camera(camera.centre_on(camera.centre, camera.scale))

    def resize_canvas(self, width: int, height: int, content_scale: float = 1.0) -> None:
        """A view that has not moved since `fit_box` is fitted again."""
        self.content_scale = content_scale
        if (width, height) != self.camera.canvas_size:
            self._reshape_camera(self.camera.with_size(width, height))

    def fit_box(self, box: Box | None) -> None:
        """Fit the view to `box`, or else to the whole grid or the origin of an infinite axis."""
        camera = self.camera
        box = box or Box(0, 0, camera.x.size or 1, camera.y.size or 1)
        scale = min(self._compute_grid_fit_scale(), ZOOM_LEVELS[-1])
        box_scale = camera.compute_fit_scale(box.width, box.height, 0.8)
        # Centring a box that nearly fills the grid would only move the seam into the picture.
        x, y, width, height = box if box_scale > scale or camera.is_infinite else camera.bounds
        scale = max(scale, min(box_scale, Fraction(round(MAX_FIT_SCALE * self.content_scale))))
        self._set_camera(camera.centre_on((x + HALF * width, y + HALF * height), scale))
        self.fitted_box = box

    def fit_new_pattern(self, box: Box | None) -> None:
        """Fit the whole universe if its cells would be legible, or else `box`."""
        is_legible = self._compute_grid_fit_scale() >= MIN_LEGIBLE_SCALE * self.content_scale
        self.fit_box(None if is_legible else box)

    def go_to_cell(self, cell: Cell, min_scale: int = 0) -> None:
        scale = max(self._target_scale, Fraction(round(min_scale * self.content_scale)))
        self._set_camera(self.camera.centre_on((cell[0] + HALF, cell[1] + HALF), scale))

    def pan_view(self, dx: int, dy: int) -> None:
        self.camera = self.camera.pan_by(dx, dy)
        self.fitted_box = None
        self._anchor = self._anchor and self._create_anchor(self._anchor.point)

    def zoom_view(self, notch_count: float, point: Point | None = None) -> None:
        """Zoom about `point` or the centre; in, if positive. Fractional notches accumulate."""
        point = point or (self.camera.x.pixel_count // 2, self.camera.y.pixel_count // 2)
        if self._anchor is None or self._anchor.point != point:
            self._anchor = self._create_anchor(point)
        self.fitted_box = None
        self._notch_remainder, level_offset = math.modf(self._notch_remainder + notch_count)
        min_scale, target = self._compute_grid_fit_scale() / 4, self._target_scale
        levels = [level for level in ZOOM_LEVELS if level > min_scale] or [ZOOM_LEVELS[-1]]
        for _ in range(int(abs(level_offset))):
            if level_offset > 0:
                target = min((level for level in levels if level > target), default=target)
            else:
                target = max((level for level in levels if level < target), default=target)
        self._target_scale = target

    def press_arrow(self, name: str) -> None:
        if name not in self._pressed_arrows:
            self._pressed_arrows.add(name)
            # A key that is released before the next frame must still move the view.
            self._scroll_view({name}, 1 / 60)

    def release_arrow(self, name: str) -> None:
        self._pressed_arrows.discard(name)

    def advance_animation(self, seconds: float) -> None:
        if self._pressed_arrows:
            self._scroll_view(self._pressed_arrows, seconds)
        target = self._target_scale
        if self._anchor and target != self.camera.scale:
            log_ratio = math.log2(self.camera.scale / target)
            log_ratio *= math.exp(-seconds / ZOOM_TIME_CONSTANT)
            scale = target if abs(log_ratio) < 0.02 else quantize_scale(target * 2**log_ratio)
            self.camera = self.camera.anchor_at(*self._anchor, scale)

    def _scroll_view(self, arrows: set[str], seconds: float) -> None:
        distance = round(SCROLL_SPEED * self.content_scale * seconds)
        dx, dy = (sum(ARROW_DIRECTIONS[name][axis] for name in arrows) for axis in (0, 1))
        self.pan_view(dx * distance, dy * distance)

    def _compute_grid_fit_scale(self) -> Fraction:
        return self.camera.compute_fit_scale(*self.camera.bounds[2:], 0.99)

    def _create_anchor(self, point: Point) -> _ZoomAnchor:
        return _ZoomAnchor(self.camera.point_to_position(point), point)

    def _reshape_camera(self, camera: Camera) -> None:
        fitted_box = self.fitted_box
        self._set_camera(camera)
        if fitted_box:
            self.fit_box(fitted_box)

    def _set_camera(self, camera: Camera) -> None:
        self.camera, self._target_scale = camera, camera.scale
        self._anchor = self.fitted_box = None
