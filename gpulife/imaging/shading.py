"""The contrast and the activity of a zoomed-out view, computed on a small reduction of it.

A block's position on the colour ramp is sqrt(its density) plus a tone offset, which spreads the
densities in the view over the ramp. Its activity mixes in the theme's second ramp.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import Grid, Viewport, count_blocks
from gpulife.imaging.views import View

FloatImage = NDArray[np.floating]

SHADING_SHIFT = 2
"""A block of the shading covers 2**this blocks of the view on a side."""
TONE_PERSISTENCE = 0.65
"""The fraction of the previous tone offsets that a run keeps, so that a soup does not flicker."""
ACTIVITY_ATTACK, ACTIVITY_DECAY = 0.3, 0.12
"""The fractions by which the activity approaches a higher and a lower sample."""
ACTIVE_TONE_OFFSET = 0.14
MAX_RESAMPLE_SHIFT = 6
"""The activity of a view whose blocks are more than 2**this times as wide is not reused."""
_MAX_NOISE_SHIFT = 9
"""In larger blocks, rounding to bytes exceeds the statistical noise of a soup."""
_ROUNDING_TOLERANCE = 2 / 255
"""A reduction of a finer view differs from the engine's view by less than this."""
_MIN_SAMPLE_COUNT = 400
"""With so few non-empty blocks, the histogram is unstable, and the contrast is halved."""


@dataclass(frozen=True, eq=False)
class Shading:
    """Each image has one element per block of `viewport`."""

    viewport: Viewport
    generation: int
    densities: FloatImage
    alternate_densities: FloatImage
    """Each block's last different density. A block of blinkers alternates between the two."""
    tone_offsets: FloatImage
    activity: FloatImage
    """From 0 to 1."""

    @classmethod
    def create(
        cls,
        densities: FloatImage,
        viewport: Viewport,
        generation: int,
        grid: Grid | None,
        is_running: bool,
        previous: "Shading | None",
        fallback: "Shading | None" = None,
    ) -> "Shading":
        """Continue `previous`. Blocks that it does not cover take the activity of `fallback`."""
        if previous and previous.generation > generation:
            previous = None
        tone_offsets = _compute_tone_offsets(densities, viewport.shift)
        activity, alternates = np.zeros_like(densities), densities
        for source in filter(None, (fallback, previous)):
            if source.viewport.shift <= viewport.shift + MAX_RESAMPLE_SHIFT:
                activity = _Resampler(source.viewport, viewport, grid).apply(
                    source.activity, activity
                )
        if previous and previous.viewport.shift == viewport.shift:
            # The outermost blocks may be partial, and those differ once the view has moved.
            inset = int(previous.viewport != viewport)
            resample = _Resampler(previous.viewport, viewport, grid, inset).apply
            last = resample(previous.densities, densities)
            alternates = resample(previous.alternate_densities, densities)
            if generation == previous.generation:
                # An edit erases the history of the blocks that it changes.
                alternates = np.where(densities == last, alternates, densities)
                activity *= abs(densities - last) < _ROUNDING_TOLERANCE
            else:
                change = np.minimum(abs(densities - last), abs(densities - alternates))
                sample = np.minimum(1, change / _estimate_noise(densities, viewport.shift))
                rate = np.where(sample > activity, np.float32(ACTIVITY_ATTACK), ACTIVITY_DECAY)
                # A block's first change is no evidence: it may be that of a blinker.
                is_first_change = (last == alternates) & (densities != last)
                activity += rate * ~is_first_change * (sample - activity)
                alternates = np.where(densities == last, alternates, last)
            if is_running:
                last_offsets = resample(previous.tone_offsets, tone_offsets)
                tone_offsets += TONE_PERSISTENCE * (last_offsets - tone_offsets)
        return cls(viewport, generation, densities, alternates, tone_offsets, activity)

    def encode_texels(self) -> NDArray[np.uint8]:
        """Return two bytes per block: 255 * (tone offset + 1/2), and 255 * the glow's opacity."""
        opacity = np.clip(3 * _blur_image(self.activity) - 0.15, 0, 1)
        offsets = self.tone_offsets + ACTIVE_TONE_OFFSET * opacity
        texels: FloatImage = 255 * np.stack([offsets + 0.5, opacity], axis=2) + 0.5
        return texels.astype(np.uint8)


def compute_densities(view: View, shift: int) -> FloatImage:
    """Return the fraction of live cells in each block of `view`, whose blocks have `shift`."""
    return view / np.float32(255) if shift else (view > 0).astype(np.float32)


def halve_densities(densities: FloatImage, viewport: Viewport) -> tuple[FloatImage, Viewport]:
    """Return the densities of blocks twice as wide as those of `viewport`, and their viewport."""
    left, top, column_count, row_count, shift = viewport
    padding = (top % 2, (top + row_count) % 2), (left % 2, (left + column_count) % 2)
    padded = np.pad(densities, padding, "edge")
    rows = padded[::2] + padded[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4, viewport.coarsen(shift + 1)


class _Resampler:
    """Looks up the blocks of one viewport in the images of another."""

    def __init__(
        self, source: Viewport, target: Viewport, grid: Grid | None, inset: int = 0
    ) -> None:
        """With `inset` = 1, the outermost blocks of both viewports are excluded."""
        periods = (grid.width, grid.height) if grid and grid.wraps else (None, None)
        self._indices, masks = [], []
        for axis, period in enumerate(periods):
            # Python ints, because block indices on the infinite plane may overflow when shifted.
            blocks = np.arange(target[axis + 2], dtype=object) + target[axis]
            indices = (blocks << target.shift >> source.shift) - source[axis]
            if period:
                indices %= count_blocks(period, source.shift)
            masks.append((indices >= inset) & (indices < source[axis + 2] - inset))
            if inset:
                masks[-1][[0, -1]] = False
            self._indices.append(np.where(masks[-1], indices, 0).astype(np.intp))
        self._mask = masks[1][:, None] & masks[0]
        self._is_identity = source == target and not inset

    def apply(self, image: FloatImage, default: FloatImage) -> FloatImage:
        if self._is_identity:
            return image.copy()
        columns, rows = self._indices
        return np.where(self._mask, image.take(rows, 0).take(columns, 1), default)


def _estimate_noise(densities: FloatImage, shift: int) -> FloatImage:
    """Return the standard deviation of a block's density, if its cells were independent."""
    return np.sqrt(densities + 1e-6) / (1 << min(shift, _MAX_NOISE_SHIFT))


def _blur_image(image: FloatImage) -> FloatImage:
    """Apply the filter (1 2 1) / 4 along both axes."""
    padded = np.pad(image, 1, "edge")
    rows = padded[:-1] + padded[1:]
    rows = rows[:-1] + rows[1:]
    columns = rows[:, :-1] + rows[:, 1:]
    blurred: FloatImage = (columns[:, :-1] + columns[:, 1:]) / 16
    return blurred


def _compute_tone_offsets(densities: FloatImage, shift: int) -> FloatImage:
    """Equalize the histogram of the smoothed `densities`. Offsets are within (-1/2, 1/2)."""
    # Equalized white noise looks uniform from a distance, so emphasize the larger fluctuations.
    fine = coarse = _blur_image(densities)
    for _ in range(4):
        coarse = _blur_image(coarse)
    correction = 0.2 * fine + 0.68 * coarse - 0.88 * densities
    # A difference far above the noise is an edge, which stays sharp.
    edge_strength = np.square(correction / (6 * _estimate_noise(densities, shift)))
    tones = np.sqrt(densities + correction / (1 + np.square(edge_strength)))
    # Bins are a fixed fraction of the noise, and smoothing them limits the gain on a regular agar.
    bin_count = 64 << min(shift, _MAX_NOISE_SHIFT)
    bins = (tones * bin_count).astype(np.intp)
    counts = np.bincount(bins[densities > 0], minlength=bin_count + 1)
    counts = np.convolve(counts, np.full(9, 1 / 9), "same")
    total = counts.sum()
    ranks = (2 * np.cumsum(counts) - counts - total) / (total + _MIN_SAMPLE_COUNT)
    # The median is darkened, which leaves the top of the ramp to dense and active regions.
    amplitudes = np.minimum(0.38, 0.9 * tones)
    offsets: FloatImage = (ranks - 0.25).astype(np.float32)[bins] * amplitudes
    return offsets
