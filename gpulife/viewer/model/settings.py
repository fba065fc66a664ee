"""Plain settings, which widgets and commands assign directly."""

from dataclasses import dataclass
from typing import Literal

from gpulife.imaging.themes import THEMES, Theme

FlagName = Literal["shows_panel", "shows_minimap", "shows_grid", "is_full_screen"]


@dataclass
class ViewSettings:
    theme: Theme = THEMES[0]
    shows_panel: bool = True
    shows_minimap: bool = True
    shows_grid: bool = True
    shows_digest: bool = False
    is_full_screen: bool = False
    fill_density: float = 0.35

    def toggle_flag(self, name: FlagName) -> None:
        setattr(self, name, not getattr(self, name))
