"""The colour palettes of the viewer and of exported images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpulife.errors import ArgumentError

Colour = tuple[int, int, int]
ColourTable = NDArray[np.uint8]
"""A (256, 3) lookup table from the value of a view pixel to RGB."""

_DENSITY_GAMMA = 0.4
"""This exponent separates the colours of ash (density 3%) and new soup (50%)."""

# History states 3 to 6. The live states, 3 and 5, contrast most with the background.
_MARKS_ON_DARK = (255, 140, 225), (196, 36, 36), (255, 214, 0), (112, 112, 112)
_MARKS_ON_LIGHT = (160, 20, 140), (248, 140, 128), (150, 110, 0), (136, 136, 136)


@dataclass(frozen=True)
class Palette:
    background: Colour
    grid: Colour
    live: Colour
    ramp: tuple[Colour, ...]
    """Gradient stops towards `live`. The first must contrast with `background`."""

    @property
    def is_light(self) -> bool:
        return sum(self.background) > sum(self.live)

    def compute_state_colours(self, state_count: int, has_marks: bool = False) -> ColourTable:
        """Return the table for a view of states. Dying states descend `ramp`."""
        colours = np.full((256, 3), self.live, np.uint8)
        colours[0] = self.background
        if has_marks:
            colours[2] = np.add(self.background, self.ramp[0]) // 2
            colours[3:state_count] = _MARKS_ON_LIGHT if self.is_light else _MARKS_ON_DARK
        else:
            positions = np.linspace(0.8, 0, state_count - 2)
            colours[2:state_count] = _sample_gradient(self.ramp, positions)
        return colours

    def compute_density_colours(self, gamma: float = _DENSITY_GAMMA) -> ColourTable:
        """Return the table for a view of densities. Every nonzero density is visible."""
        colours = np.full((256, 3), self.background, np.uint8)
        positions = np.linspace(0, 1, 255) ** gamma
        colours[1:] = _sample_gradient((*self.ramp, self.live), positions)
        return colours


def _sample_gradient(stops: Sequence[Colour], positions: ArrayLike) -> ColourTable:
    offsets = np.linspace(0, 1, len(stops))
    channels = [np.interp(np.asarray(positions), offsets, c) for c in np.transpose(stops)]
    return np.stack(channels, axis=1).round().astype(np.uint8)


PALETTES = {
    "night": Palette(
        background=(11, 14, 23),
        grid=(34, 40, 56),
        live=(236, 250, 244),
        ramp=((70, 92, 190), (38, 150, 204), (58, 202, 186), (160, 236, 176)),
    ),
    "ember": Palette(
        background=(17, 11, 14),
        grid=(48, 34, 38),
        live=(255, 240, 190),
        ramp=((158, 56, 120), (214, 70, 78), (244, 128, 48), (252, 192, 78)),
    ),
    "phosphor": Palette(
        background=(6, 13, 8),
        grid=(22, 42, 27),
        live=(170, 255, 160),
        ramp=((28, 118, 66), (36, 166, 74), (84, 216, 96)),
    ),
    "paper": Palette(
        background=(251, 249, 243),
        grid=(222, 218, 206),
        live=(22, 25, 36),
        ramp=((108, 146, 188), (66, 102, 160), (42, 58, 104)),
    ),
}
DEFAULT_PALETTE = "night"


def resolve_palette(palette: Palette | str) -> Palette:
    if isinstance(palette, Palette):
        return palette
    if not isinstance(palette, str) or palette.lower() not in PALETTES:
        raise ArgumentError(f"unknown palette {palette!r}: choose {', '.join(PALETTES)}")
    return PALETTES[palette.lower()]
