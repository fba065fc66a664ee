"""Input events as plain data. Points are in framebuffer pixels."""

from pathlib import Path
from typing import NamedTuple

from gpulife.viewer.model.camera import Point


class MouseMoveEvent(NamedTuple):
    point: Point | None
    """None when the cursor leaves the window."""


class MouseButtonEvent(NamedTuple):
    name: str
    """left, right or middle."""
    is_down: bool
    shift: bool = False
    control: bool = False


class WheelEvent(NamedTuple):
    notch_count: float


class KeyEvent(NamedTuple):
    name: str
    """An uppercase letter, a name such as Space, or a digit if `control` is set."""
    is_down: bool
    shift: bool = False
    control: bool = False
    is_repeat: bool = False

    @property
    def chord(self) -> str:
        return "Ctrl+" * self.control + "Shift+" * self.shift + self.name


class TextEvent(NamedTuple):
    character: str


class FileDropEvent(NamedTuple):
    path: Path


class CloseEvent(NamedTuple):
    pass


Event = (
    MouseMoveEvent
    | MouseButtonEvent
    | WheelEvent
    | KeyEvent
    | TextEvent
    | FileDropEvent
    | CloseEvent
)
