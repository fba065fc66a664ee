"""Reading a file, and positioning its cells in a universe by Golly's conventions."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from gpulife.errors import (
    ArgumentError,
    FileError,
    GpulifeError,
    PatternError,
    RuleError,
    SizeError,
)
from gpulife.formats.detect import parse_input
from gpulife.formats.parsed_pattern import ParsedPattern, parse_surface
from gpulife.formats.seekable_input import SeekableInput, spool_stream
from gpulife.formats.snapshot import MAGIC, Snapshot
from gpulife.geometry import PLANE_BOX, Box
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import crop_raster, measure_raster
from gpulife.rules import BoundedTopology, InfinitePlane, Rule, Surface, parse_rule
from gpulife.rules.background import (
    BORDER_MISMATCH_MESSAGE,
    has_border_mismatch,
    is_background_live,
)
from gpulife.rules.topology import (
    append_required_suffix,
    describe_topology,
    resize_topology,
    span_finite_axes,
)
from gpulife.system.atomic_write import PathLike
from gpulife.system.memory import require_memory
from gpulife.universe import Universe
from gpulife.validation import require_size

Size = int | tuple[int, int]

_MAX_DECLARED_MARGIN = 4096
"""A header's size is ignored if it exceeds the width or height of the cells by more than this."""


def load(
    path: PathLike,
    size: Size | None = None,
    engine: str = "auto",
    rule: Rule | str | None = None,
    threads: int | None = None,
    *,
    memory_limit: int | None = None,
) -> Universe:
    """Return the universe in `path`, a file in any format. See `Source.create_universe`."""
    return open_source(path).create_universe(size, rule, engine, threads, memory_limit=memory_limit)


def load_pattern(path: PathLike) -> Pattern:
    """Return the cells in `path`, a file in any format, as a pattern."""
    return open_source(path).to_pattern()


def open_source(path: PathLike) -> "Source":
    """Validate and measure a pattern file, or read a snapshot's header. "-" is standard input."""
    label = "standard input" if path == "-" else str(path)
    with _prefix_errors(label):
        if path == "-":
            seekable_input = SeekableInput(spool_stream(sys.stdin.buffer))
        else:
            seekable_input = SeekableInput.from_path(Path(path))
        if seekable_input.read(0, len(MAGIC)) == MAGIC:
            return Source(Snapshot(seekable_input), label)
        return Source(parse_input(seekable_input), label)


class Source:
    """An opened file or a pattern, from which any number of universes can be created.

    An unsupported rule or surface raises RuleError only when it is accessed, so that the
    arguments of `create_universe` can override it.
    """

    def __init__(self, content: ParsedPattern | Snapshot, label: str) -> None:
        self._content = content
        self.label = label
        """The name used in error messages."""
        self.snapshot = content if isinstance(content, Snapshot) else None

    @cached_property
    def _parsed(self) -> ParsedPattern:
        content = self._content
        return content.to_parsed_pattern() if isinstance(content, Snapshot) else content

    @classmethod
    def from_pattern(cls, pattern: Pattern) -> "Source":
        return cls(ParsedPattern.from_pattern(pattern), pattern.name or "the pattern")

    @property
    def rule(self) -> Rule:
        """The file's rule, or Life if it specifies none."""
        with _prefix_errors(self.label):
            return parse_rule(self._content.rulestring or str(Rule()))[0]

    @property
    def surface(self) -> BoundedTopology | None:
        """The file's surface, or None for the infinite plane."""
        with _prefix_errors(self.label):
            return parse_surface(self._content.rulestring)

    @property
    def generation(self) -> int:
        return self._content.generation or 0

    @property
    def notes(self) -> Mapping[str, Any]:
        """The `notes` passed to `save_snapshot`; empty for other formats."""
        return self.snapshot.header.notes if self.snapshot else {}

    @property
    def extent(self) -> Box | None:
        """A box around the live cells in Golly's coordinates; for a snapshot, the whole grid."""
        surface = self.surface
        with _prefix_errors(self.label):
            live_box = self._parsed.live_box
        return live_box and self._translate_to_golly(live_box, surface)

    def to_pattern(self) -> Pattern:
        with _prefix_errors(self.label):
            return self._parsed.to_pattern()

    def create_universe(
        self,
        size: Size | None = None,
        rule: Rule | str | None = None,
        engine: str = "auto",
        threads: int | None = None,
        backend: str = "auto",
        memory_limit: int | None = None,
    ) -> Universe:
        """Return a new universe that contains the cells. `size` and `rule` override the file.

        `rule` may end in a surface suffix such as :T64,64. A different `size` preserves Golly's
        coordinates modulo that size. With no size at all, the universe is the infinite plane.
        Cells are never clipped.
        """
        rule, surface, live_box, position = self._plan_placement(size, rule)
        topology = surface or InfinitePlane()
        with _prefix_errors(self.label):
            universe = Universe(
                topology.width,
                topology.height,
                append_required_suffix(rule, topology),
                engine,
                threads=threads,
                wraps=topology.wraps,
                backend=backend,
                memory_limit=memory_limit,
            )
            universe.generation = self.generation
            universe.name, universe.author, universe.comments = self._parsed.metadata
            is_inverted = False
            if universe.surface and not self._parsed.has_absolute_states:
                is_inverted = is_background_live(rule, self.generation)
                if is_inverted:
                    universe.fill(universe.get_default_box(), density=1)
            if not universe.surface or universe.engine == "hashlife":
                require_memory(self._parsed.min_bytes, "the pattern")
            if live_box and position:
                cells = crop_raster(self._parsed.resolve_states(rule).cells, live_box)
                universe.stamp(cells, *position, "xor" if is_inverted else "or")
        return universe

    def check_compatibility(self, size: Size | None = None, rule: Rule | str | None = None) -> None:
        """Raise what `create_universe` would if the cells conflict with `size` or `rule`."""
        self._plan_placement(size, rule)

    def _plan_placement(
        self, size: Size | None, rule_override: Rule | str | None
    ) -> tuple[Rule, BoundedTopology | None, Box | None, tuple[int, int] | None]:
        """Return the rule, the surface, the file's live box and its position in the universe."""
        rule, rule_surface = (
            (self.rule, None) if rule_override is None else parse_rule(str(rule_override))
        )
        surface = resolve_surface(size, rule_surface, self)
        with _prefix_errors(self.label):
            expects_golly_border = rule_override is None and not self._parsed.has_absolute_states
            if (
                isinstance(surface, Surface)
                and expects_golly_border
                and has_border_mismatch(rule, surface.wraps)
            ):
                raise RuleError(
                    f"{BORDER_MISMATCH_MESSAGE}; to run it with a dead border, "
                    f"pass the rule {rule}{surface.suffix} explicitly"
                )
            self._parsed.resolve_states(rule).check_states(rule)
            live_box = self._find_live_box(surface)
            return rule, surface, live_box, live_box and self._compute_position(surface, live_box)

    def _find_live_box(self, surface: BoundedTopology | None) -> Box | None:
        live_box = self._parsed.live_box
        if self.snapshot:
            self.snapshot.verify_record_headers()
            # A snapshot reports its whole grid, so scan the cells if that does not fit.
            if surface and live_box and not _fits_surface(live_box, surface):
                return measure_raster(self._parsed.cells)
        return live_box

    def _translate_to_golly(self, box: Box, surface: BoundedTopology | None) -> Box:
        """Return `box` in Golly's coordinates.

        A file with no position is centred on a surface, and starts at (0, 0) on the infinite plane.
        """
        parsed = self._parsed
        if parsed.position is not None or not surface:
            return box.translate(*parsed.position or (0, 0))
        width, height = parsed.cells.width, parsed.cells.height
        declared_width, declared_height = parsed.declared_size
        if max(declared_width - width, declared_height - height) <= _MAX_DECLARED_MARGIN:
            width, height = max(width, declared_width), max(height, declared_height)
        # A torus has every coordinate. On a plane, dead margins must not push the cells outside.
        if not surface.wraps and not _fits_surface(Box(0, 0, width, height), surface):
            return box._replace(x=-(box.width // 2), y=-(box.height // 2))
        return box._replace(x=box.x - width // 2, y=box.y - height // 2)

    def _compute_position(self, surface: BoundedTopology | None, live_box: Box) -> tuple[int, int]:
        """Return the universe coordinates of the top-left cell of `live_box`."""
        left, top, width, height = box = self._translate_to_golly(live_box, surface)
        topology = surface or InfinitePlane()
        is_finite, description = isinstance(topology, Surface), describe_topology(topology)
        if surface and not _fits_surface(live_box, surface):
            container = f"{surface.width}x{surface.height} universe" if is_finite else description
            raise PatternError(
                f"the pattern does not fit in a {container}: size must be at least {width}x{height}"
            )
        box = box.translate((topology.width or 0) // 2, (topology.height or 0) // 2)
        problem = (
            f"the {width}x{height} pattern at ({left}, {top}) extends outside the {description}"
        )
        if not topology.wraps and span_finite_axes(box, topology).compute_margin(box) < 0:
            raise PatternError(problem)
        if not is_finite and PLANE_BOX.compute_margin(box) < 0:
            raise PatternError(f"{problem}'s x and y, [-2**62, 2**62]")
        return box.x, box.y


def _fits_surface(box: Box, surface: BoundedTopology) -> bool:
    bounds = span_finite_axes(box, surface)
    return box.width <= bounds.width and box.height <= bounds.height


def resolve_surface(
    size: Size | None, rule_surface: BoundedTopology | None, source: Source | None
) -> BoundedTopology | None:
    """Return `rule_surface`, which must match `size`, or else the surface of `source` at `size`.

    `size` alone gives a torus. Return None if no argument specifies a size.
    """
    if size is not None:
        sides = size if isinstance(size, Collection) else (size, size)
        if len(sides) != 2:
            raise SizeError(f"size must be an integer or (width, height), got {size}")
        size = width, height = require_size(*sides)
        if rule_surface and rule_surface[:2] != size:
            raise ArgumentError(
                f"size {width}x{height} contradicts the rule's suffix {rule_surface}"
            )
    surface = rule_surface or (source.surface if source else None)
    if size is None:
        return surface
    return resize_topology(surface, *size) if surface else Surface(*size, wraps=True)


@contextmanager
def _prefix_errors(label: str) -> Iterator[None]:
    """Add `label` to error messages, and convert MemoryError and OSError to GpulifeError."""
    try:
        yield
    except GpulifeError as error:
        raise type(error)(f"{label}: {error}") from None
    except MemoryError:
        raise SizeError(f"{label}: a pattern of this size does not fit in memory") from None
    except OSError as error:
        raise FileError(f"cannot read {label}: {error.strerror or error}") from error
