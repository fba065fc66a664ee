"""Colour themes: one for each image palette, and one that also highlights single changed cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import ArgumentError
from gpulife.imaging.palettes import DEFAULT_PALETTE, PALETTES, Colour, Palette

GRID_FADE_SCALES = (4, 11)
"""Grid lines fade in over this range of logical pixels per cell."""


@dataclass(frozen=True)
class Theme:
    name: str
    palette: Palette
    activity_ramp: tuple[Colour, ...]
    """The colours of active regions when zoomed out, from sparse to dense."""
    glow_palette: Palette | None = None
    """The colours of cells that have just changed, which fade to those of `palette`."""

    @property
    def is_light(self) -> bool:
        return self.palette.is_light

    @property
    def accent(self) -> Colour:
        """The colour of the cursor, selection and previews. It contrasts with all cell colours."""
        red, _, blue = (self.glow_palette or self.palette).live
        if red > blue + 40:
            return 70, 230, 190
        return (214, 96, 20) if self.is_light else (255, 190, 80)

    @property
    def outside_colour(self) -> Colour:
        """The colour beyond the edge of a universe."""
        factor = 0.93 if self.is_light else 0.55
        red, green, blue = (round(factor * value) for value in self.palette.background)
        return red, green, blue

    def compute_colour_table(
        self, is_zoomed_out: bool, state_count: int, has_marks: bool = False
    ) -> NDArray[np.uint8]:
        """Return RGBA for each byte of a view: row 0 for unchanged cells, row 1 for the glow."""
        table = np.full((2, 256, 4), 255, np.uint8)
        for index, palette in enumerate((self.palette, self.glow_palette or self.palette)):
            table[index, :, :3] = (
                palette.compute_density_colours()
                if is_zoomed_out
                else palette.compute_state_colours(state_count, has_marks)
            )
        return table

    @cached_property
    def tone_table(self) -> NDArray[np.uint8]:
        """RGBA for an empty block and 255 tones: row 0 if inactive, row 1 if active."""
        table = np.full((2, 256, 4), 255, np.uint8)
        for row, stops in enumerate(((*self.palette.ramp, self.palette.live), self.activity_ramp)):
            # The lowest tone is nearer the background than the ramp is, and still visible.
            red, green, blue = (2 * np.array(stops[0]) + self.palette.background) // 3
            palette = replace(self.palette, ramp=((red, green, blue), *stops[:-1]), live=stops[-1])
            table[row, :, :3] = palette.compute_density_colours(1)
        return table


_NIGHT = PALETTES[DEFAULT_PALETTE]
_FIRE = (150, 40, 96), (226, 70, 66), (252, 150, 52), (255, 222, 120), (255, 252, 226)
THEMES = (
    Theme(DEFAULT_PALETTE, _NIGHT, _FIRE),
    Theme(
        "activity",
        Palette(_NIGHT.background, _NIGHT.grid, (120, 160, 230), ((52, 66, 130), (80, 112, 190))),
        _FIRE,
        Palette((112, 30, 52), _NIGHT.grid, (255, 232, 160), ((214, 70, 78), (250, 150, 56))),
    ),
    Theme(
        "ember",
        PALETTES["ember"],
        ((84, 84, 210), (70, 170, 250), (160, 236, 255), (255, 255, 255)),
    ),
    Theme(
        "phosphor",
        PALETTES["phosphor"],
        ((140, 110, 20), (236, 180, 36), (255, 236, 130), (255, 255, 236)),
    ),
    Theme("paper", PALETTES["paper"], ((240, 160, 84), (226, 84, 40), (164, 24, 48), (84, 10, 44))),
)
THEMES_BY_NAME = {theme.name: theme for theme in THEMES}


def resolve_theme(name: str) -> Theme:
    if name.lower() not in THEMES_BY_NAME:
        raise ArgumentError(f"unknown theme {name!r}: choose {', '.join(THEMES_BY_NAME)}")
    return THEMES_BY_NAME[name.lower()]


def compute_grid_opacity(pixels_per_cell: float) -> float:
    return float(np.interp(pixels_per_cell, GRID_FADE_SCALES, (0, 0.8)))


def normalize_colour(colour: Colour) -> tuple[float, float, float]:
    return colour[0] / 255, colour[1] / 255, colour[2] / 255
