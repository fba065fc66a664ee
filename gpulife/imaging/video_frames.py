"""Renders video frames at any scale, with the colours that the window's cell shader computes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import Box, Viewport
from gpulife.imaging.shading import SHADING_SHIFT, Shading, compute_densities, halve_densities
from gpulife.imaging.themes import Theme, compute_grid_opacity
from gpulife.imaging.video_camera import CameraPose, ViewSource, render_unwrapped_view
from gpulife.imaging.views import View

if TYPE_CHECKING:
    from PIL.Image import Image

_FADE_FRAME_COUNT = 8
"""The length of the cross-fade that hides a change of the block size."""


class FrameRenderer:
    """Draws the cells in `bounds`. Each frame's shading continues that of the previous one."""

    def __init__(self, frame_size: Sequence[int], bounds: Box, theme: Theme) -> None:
        self._size, self._bounds, self._theme = (frame_size[0], frame_size[1]), bounds, theme
        self._shadings: dict[int, Shading] = {}
        self._shift: int | None = None
        self._fading_frame_count = 0

    def render_frame(self, universe: ViewSource, pose: CameraPose) -> "Image":
        from PIL import Image

        # As in the window, this is the smallest shift at which a block covers a pixel.
        shift = (math.ceil((1 - 1e-9) / pose.scale) - 1).bit_length()
        if shift != self._shift:
            self._fading_frame_count = _FADE_FRAME_COUNT * (self._shift == shift - 1)
            self._shift = shift
        previous_shadings, self._shadings = self._shadings, {}
        frame = self._render_level(universe, pose, shift, previous_shadings)
        if self._fading_frame_count:
            finer_frame = self._render_level(universe, pose, shift - 1, previous_shadings)
            # The second term ends the fade before a fast zoom reaches the next shift.
            opacity = min(
                self._fading_frame_count / (_FADE_FRAME_COUNT + 1), pose.scale * 2**shift - 1
            )
            frame = Image.blend(frame, finer_frame, opacity)
            self._fading_frame_count -= 1
        return frame

    def _render_level(
        self, universe: ViewSource, pose: CameraPose, shift: int, shadings: dict[int, Shading]
    ) -> "Image":
        """Return a frame that is drawn from blocks of 2**shift cells per side."""
        from PIL import Image

        (x_pixels, x_blocks), (y_pixels, y_blocks) = (
            self._clip_axis(pose, shift, axis) for axis in (0, 1)
        )
        left, top = math.floor(x_blocks[0]), math.floor(y_blocks[0])
        counts = math.ceil(x_blocks[1]) - left, math.ceil(y_blocks[1]) - top
        viewport = Viewport(left, top, *counts, shift)
        view = render_unwrapped_view(universe, viewport)
        if shift:
            image = self._shade_view(view, viewport, universe.generation, shadings)
        else:
            rule = universe.rule
            table = self._theme.compute_colour_table(False, rule.state_count, rule.has_marks)
            image = _look_up_colours(table[0], view)
        # Enlarging by an integer first leaves at most one blended pixel at the edge of a block.
        zoom = math.ceil(pose.scale * 2**shift - 1e-9)
        image = image.resize((counts[0] * zoom, counts[1] * zoom), Image.Resampling.NEAREST)
        if opacity := compute_grid_opacity(pose.scale):
            mask = np.zeros((image.height, image.width), np.uint8)
            mask[::zoom] = mask[:, ::zoom] = round(255 * opacity)
            image.paste(self._theme.palette.grid, mask=Image.fromarray(mask))
        x0, x1 = (float(zoom * (block - left)) for block in x_blocks)
        y0, y1 = (float(zoom * (block - top)) for block in y_blocks)
        image = image.resize(
            (len(x_pixels), len(y_pixels)), Image.Resampling.BILINEAR, (x0, y0, x1, y1)
        )
        frame = Image.new("RGB", self._size, self._theme.outside_colour)
        frame.paste(image, (x_pixels.start, y_pixels.start))
        return frame

    def _clip_axis(self, pose: CameraPose, shift: int, axis: int) -> tuple[range, list[Fraction]]:
        """Return the pixels within `bounds`, at least one, and their start and stop in blocks."""
        scale, pixel_count = Fraction(pose.scale), self._size[axis]
        origin = pose.centre[axis] - pixel_count / scale / 2
        start = max(origin, Fraction(self._bounds[axis]))
        stop = min(
            origin + pixel_count / scale, Fraction(self._bounds[axis] + self._bounds[axis + 2])
        )
        first_pixel = min(round((start - origin) * scale), pixel_count - 1)
        pixels = range(first_pixel, max(first_pixel + 1, round((stop - origin) * scale)))
        return pixels, [Fraction(cell, 1 << shift) for cell in (start, stop)]

    def _shade_view(
        self, view: View, viewport: Viewport, generation: int, shadings: dict[int, Shading]
    ) -> "Image":
        from PIL import Image

        densities = compute_densities(view, viewport.shift)
        coarse_densities, coarse = densities, viewport
        for _ in range(SHADING_SHIFT):
            coarse_densities, coarse = halve_densities(coarse_densities, coarse)
        previous = shadings.get(viewport.shift) or next(iter(shadings.values()), None)
        # Blocks that enter the frame start at the mean activity, or they would form a dark border.
        fallback = previous and replace(
            previous,
            viewport=coarse,
            activity=np.full_like(coarse_densities, previous.activity.mean()),
        )
        shading = Shading.create(
            coarse_densities, coarse, generation, None, True, previous, fallback
        )
        self._shadings[viewport.shift] = shading
        factor, size = 1 << SHADING_SHIFT, viewport[2:4]
        x, y = viewport.left % factor / factor, viewport.top % factor / factor
        box = x, y, x + size[0] / factor, y + size[1] / factor
        offsets, glow = (
            Image.fromarray(channel).resize(size, Image.Resampling.BILINEAR, box)
            for channel in np.moveaxis(shading.encode_texels(), 2, 0)
        )
        tones = np.clip(np.sqrt(densities) + np.asarray(offsets) / np.float32(255) - 0.5, 0, 1)
        indices = (1.5 + 254 * tones).astype(np.uint8) * (view > 0)
        inactive, active = (_look_up_colours(row, indices) for row in self._theme.tone_table)
        return Image.composite(active, inactive, glow)


def _look_up_colours(table: NDArray[np.uint8], indices: View) -> "Image":
    from PIL.Image import fromarray

    image = fromarray(indices)
    image.putpalette(table[:, :3].tobytes())
    return image.convert("RGB")
