"""The JSON object in a snapshot's header: see docs/snapshots.md."""

import json
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpulife.errors import ArgumentError, FileError
from gpulife.formats.metadata import Metadata, truncate_metadata
from gpulife.formats.parsed_pattern import MAX_GENERATION
from gpulife.geometry import PLANE_BOX, Box
from gpulife.rules import BoundedTopology, Rule, Surface
from gpulife.rules.topology import parse_suffix, requires_suffix, span_finite_axes

MAX_JSON_BYTES = 1 << 20

_KEY_BYTES = 64
"""An upper bound on the JSON of the metadata, excluding its values."""
_TREE_LEVELS = range(6, 65)


@dataclass(frozen=True)
class Header:
    rule: Rule
    surface: BoundedTopology | None
    """None for the infinite plane."""
    generation: int = 0
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Application-defined metadata: any JSON object."""
    metadata: Metadata = field(default_factory=Metadata)
    position: tuple[int, int] = (0, 0)
    """With an infinite axis, the coordinates of the top-left stored cell."""

    @property
    def suffix(self) -> str | None:
        """The suffix, if `wraps` and the size do not describe the surface."""
        return self.surface.suffix if self.surface and requires_suffix(self.surface) else None


class Layout(NamedTuple):
    """The rectangle that the records describe."""

    width: int
    height: int
    tree: tuple[int, int, int] | None = None
    """The x, y and level of the root, relative to the rectangle; None for tile records."""


def format_header(header: Header, layout: Layout) -> bytes:
    generation = header.generation
    fields = {
        "width": layout.width,
        "height": layout.height,
        "wraps": bool(header.surface and header.surface.wraps),
        "position": None if isinstance(header.surface, Surface) else header.position,
        "tree": layout.tree,
        "rule": str(header.rule),
        "planes": header.rule.plane_count,
        "generation": generation if generation <= MAX_GENERATION else hex(generation),
        "notes": dict(header.notes),
    }
    if header.suffix:
        fields["surface"] = header.suffix
    try:
        text = json.dumps(fields, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"notes must be JSON-serializable: {error}") from None
    if len(text) > MAX_JSON_BYTES:
        raise ArgumentError(
            f"the header with notes must be at most {MAX_JSON_BYTES:,} bytes, got {len(text):,}"
        )
    if any(header.metadata):
        metadata = truncate_metadata(header.metadata, MAX_JSON_BYTES - len(text) - _KEY_BYTES)
        text = json.dumps(fields | {k: v for k, v in metadata._asdict().items() if v}).encode()
    return text


def parse_header(text: bytes) -> tuple[Header, Layout]:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise create_corruption_error("its header is not a JSON object")

    def get_field(
        key: str,
        types: tuple[type, ...],
        is_valid: Callable[[Any], Any] = lambda _: True,
        is_optional: bool = False,
    ) -> Any:
        value = fields.get(key)
        if (is_optional and value is None) or (type(value) in types and is_valid(value)):
            return value
        cause = f"invalid: {reprlib.repr(value)}" if key in fields else "missing"
        raise create_corruption_error(f"the field {key!r} of its header is {cause}")

    position = get_field("position", (list,), lambda xy: _is_int_list(xy, 2), is_optional=True)
    min_side = 0 if position else 1
    width = get_field("width", (int,), lambda side: side >= min_side)
    height = get_field("height", (int,), lambda side: side >= min_side)
    if position:
        box = Box(position[0], position[1], width, height)
        get_field("position", (list,), lambda _: PLANE_BOX.compute_margin(box) >= 0)
    suffix = get_field("surface", (str,), is_optional=True)
    wraps = get_field("wraps", (bool,), lambda wraps: suffix or not (wraps and position))
    surface: BoundedTopology | None = None if position else Surface(width, height, wraps)
    if suffix is not None:
        surface = parse_suffix(suffix.removeprefix(":"))
        get_field("surface", (str,), lambda _: _can_hold_cells(surface, position, width, height))
    tree = get_field(
        "tree",
        (list,),
        lambda root: _is_int_list(root, 3) and root[2] in _TREE_LEVELS,
        is_optional=True,
    )
    rule = Rule(get_field("rule", (str,)))
    get_field("planes", (int,), lambda plane_count: plane_count == rule.plane_count)
    generation = get_field("generation", (int, str), _is_generation)
    name, author = (get_field(key, (str,), is_optional=True) for key in ("name", "author"))
    comments = get_field("comments", (list,), is_optional=True) or ()
    header = Header(
        rule,
        surface,
        int(generation, 16) if isinstance(generation, str) else generation,
        get_field("notes", (dict,)),
        Metadata(name, author, tuple(map(str, comments))),
        (position[0], position[1]) if position else (0, 0),
    )
    return header, Layout(width, height, tree and tuple(tree))


def _can_hold_cells(
    surface: BoundedTopology | None, position: list[int] | None, width: int, height: int
) -> bool:
    if not surface or isinstance(surface, Surface):
        return bool(surface and not position and surface[:2] == (width, height))
    box = position and Box(position[0], position[1], width, height)
    return bool(box and span_finite_axes(box, surface).compute_margin(box) >= 0)


def _is_int_list(values: list[Any], length: int) -> bool:
    return list(map(type, values)) == [int] * length


def _is_generation(value: int | str) -> bool:
    return value >= 0 if isinstance(value, int) else bool(re.fullmatch("0x[0-9a-f]+", value))


def create_corruption_error(cause: str) -> FileError:
    return FileError(f"the snapshot is corrupt: {cause}")
