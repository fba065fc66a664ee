"""The state of each kind of dialog, the host of the open one, and parsers for their text."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpulife.errors import FileError, GpulifeError
from gpulife.geometry import Grid
from gpulife.rules import InfinitePlane, Surface, Topology
from gpulife.rules.topology import parse_suffix
from gpulife.validation import MAX_SIDE, parse_integer, parse_size, split_numbers

MemoryInfo = tuple[Callable[[Grid], int], int]
"""The engine's `compute_required_bytes`, and its free bytes."""

INFINITE_SIZE = "infinite"
SURFACE_SUFFIXES = {
    "Torus": "T{width},{height}",
    "Bounded plane": "P{width},{height}",
    "Shifted torus": "T{width}{shift:+},{height}",
    "Klein bottle": "K{width}*,{height}",
    "Cross-surface": "C{width},{height}",
    "Sphere": "S{width},{height}",
    "Horizontal tube": "T0,{height}",
    "Vertical tube": "T{width},0",
    "Horizontal strip": "P0,{height}",
    "Vertical strip": "P{width},0",
}


@dataclass(kw_only=True)
class InputDialog:
    """A dialog with a text field."""

    text: str = ""
    error_message: str = ""

    def set_text(self, text: str) -> None:
        self.text, self.error_message = text, ""

    def submit_input(self) -> None:
        """Act on `text`, or raise a GpulifeError if it must be corrected."""
        raise NotImplementedError


@dataclass
class TextDialog(InputDialog):
    title: str
    hint: str
    on_submit: Callable[[str], object]

    def submit_input(self) -> None:
        self.on_submit(self.text)


@dataclass
class FileDialog(InputDialog):
    """`text` is a path relative to `directory`."""

    title: str
    directory: Path
    on_submit: Callable[[Path], object]
    default_suffix: str = ""
    """Appended to a name that has no suffix. Empty if the file is to be read."""
    hint: str = ""
    overwrite_path: Path | None = None
    """The existing file that may be replaced without a further warning."""

    @property
    def path(self) -> Path:
        # Path.expanduser raises for an incomplete user name.
        return self.directory / os.path.expanduser(self.text.strip().strip("\"'"))  # noqa: PTH111

    @property
    def is_directory_text(self) -> bool:
        return self.text.strip()[-1:] in ("", "/", os.sep)

    def set_path(self, directory: Path, text: str) -> None:
        self.directory = directory
        self.set_text(text)

    def submit_input(self) -> None:
        """An existing file is replaced only on the second submission."""
        path = self.path
        if self.is_directory_text or os.path.isdir(path):  # noqa: PTH112
            self.set_path(Path(os.path.normpath(path)), "")
            raise FileError("enter the name of a file in this directory")
        if self.default_suffix and not path.suffix:
            path = path.with_name(path.name + self.default_suffix)
        exists = os.path.exists(path)  # noqa: PTH110
        if not self.default_suffix and not exists:
            raise FileError(f"file {path} does not exist")
        if self.default_suffix and exists and path != self.overwrite_path:
            self.overwrite_path = path
            raise FileError(f"{path.name} exists: save again to replace it")
        self.on_submit(path)


@dataclass
class NewUniverseDialog(InputDialog):
    """`text` is the size, `INFINITE_SIZE`, or a rule's suffix such as :K30*+1,20."""

    on_submit: Callable[[Topology, bool], object]
    """Receives the topology and `is_soup`."""
    surface_name: str = "Torus"
    shift: int = 1
    is_soup: bool = False
    memory_info: MemoryInfo | None = None
    request_check: Callable[[Surface], object] | None = None
    """Starts a task that stores its result in `size_errors`."""
    size_errors: dict[Surface, str | None] = field(default_factory=dict)

    def find_size_error(self, surface: Surface) -> str | None:
        """Return why no backend can hold `surface`, "" if one can, or None until that is known."""
        if surface not in self.size_errors and self.request_check:
            self.size_errors[surface] = None
            self.request_check(surface)
        return self.size_errors.get(surface)

    def select_topology(self, topology: Topology) -> None:
        """Set the inputs to `topology`, as its suffix if no name describes it."""
        if not (side := topology.width or topology.height):
            self.set_text(INFINITE_SIZE)
            return
        self.shift = topology.join.shift_x or 1
        self.set_text(f"{topology.width or side}x{topology.height or side}")
        for self.surface_name in SURFACE_SUFFIXES:
            with suppress(GpulifeError):
                if self.parse_topology() == topology:
                    return
        self.surface_name = "Torus"
        self.set_text(str(topology))

    def select_surface(self, name: str) -> None:
        """Select a key of `SURFACE_SUFFIXES`, and replace a `text` that would override it."""
        self.surface_name = name
        if self.is_infinite or self.has_suffix:
            self.set_text("512")

    def parse_topology(self) -> Topology:
        if self.is_infinite or self.has_suffix:
            return parse_suffix(self.text.partition(":")[2]) or InfinitePlane()
        width, height = parse_size(self.text)
        template = SURFACE_SUFFIXES[self.surface_name]
        suffix = template.format(width=width, height=height, shift=self.shift)
        return parse_suffix(suffix) or InfinitePlane()

    @property
    def can_fill(self) -> bool:
        """Whether the topology is finite, or not yet valid."""
        with suppress(GpulifeError):
            return isinstance(self.parse_topology(), Surface)
        return True

    @property
    def has_suffix(self) -> bool:
        return self.text.strip().startswith(":")

    @property
    def is_infinite(self) -> bool:
        return self.text.strip().casefold() == INFINITE_SIZE

    def set_memory_info(self, memory_info: MemoryInfo) -> None:
        self.memory_info = memory_info

    def submit_input(self) -> None:
        self.on_submit(self.parse_topology(), self.is_soup)


@dataclass
class UnsavedChangesDialog:
    operation: str
    """What would discard the changes, such as "closing"."""
    on_proceed: Callable[[], object]


@dataclass
class InfoDialog:
    """Shows a pattern's name, author and comments."""

    title: str
    text: str


class HelpDialog:
    pass


class BenchmarkDialog:
    """Shows the state of `BenchmarkRunner`."""


Dialog = InputDialog | UnsavedChangesDialog | InfoDialog | HelpDialog | BenchmarkDialog


class DialogHost:
    """Holds at most one modal dialog; a new one replaces it."""

    def __init__(self) -> None:
        self.current: Dialog | None = None

    def open_dialog(self, dialog: Dialog) -> None:
        self.current = dialog

    def close_dialog(self) -> None:
        self.current = None

    def submit_dialog(self, dialog: InputDialog) -> bool:
        """Close and submit `dialog`. On an error, reopen it with the message and return False."""
        # Closed first, because the callback may open another dialog.
        self.current = None
        try:
            dialog.submit_input()
        except GpulifeError as error:
            self.current, dialog.error_message = dialog, str(error)
            return False
        return True


def parse_cell(text: str) -> tuple[int, int]:
    """Parse x and y, such as "120, 45" or "x=1e6 y=2^20"."""
    numbers = split_numbers(text, 2, "cell", "x and y, such as 120, 45", ignored="()[]xyXY=:")
    x, y = (parse_integer(number, "a coordinate", -MAX_SIDE, MAX_SIDE) for number in numbers)
    return x, y
