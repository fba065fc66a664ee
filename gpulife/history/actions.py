"""Actions: immutable descriptions of changes to a universe.

A constructor validates everything that does not depend on the universe.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpulife.backends.base import StampMode
from gpulife.errors import ArgumentError, PatternError
from gpulife.geometry import MAX_PLANE_COORDINATE, Box, BoxLike
from gpulife.history.strokes import Point, compute_stroke_length, rasterize_stroke
from gpulife.pattern import Pattern
from gpulife.rules import Rule, parse_rule
from gpulife.rules.topology import covers_grid
from gpulife.universe import Universe
from gpulife.validation import require_int, validate_fill_arguments

MAX_STROKE_LENGTH = 1 << 21


def _set_frozen_fields(action: object, **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(action, name, value)


def _require_point(x: int, y: int) -> Point:
    x, y = require_int(x, "x"), require_int(y, "y")
    if max(abs(x), abs(y)) > MAX_PLANE_COORDINATE:
        raise ArgumentError(f"x and y must be in [-2**62, 2**62], got x={x}, y={y}")
    return x, y


@dataclass(frozen=True)
class Step:
    generations: int = 1

    def __post_init__(self) -> None:
        _set_frozen_fields(self, generations=require_int(self.generations, "generations", 0))

    def apply_to(self, universe: Universe) -> None:
        universe.step(self.generations)


@dataclass(frozen=True)
class Toggle:
    x: int
    y: int

    def __post_init__(self) -> None:
        x, y = _require_point(self.x, self.y)
        _set_frozen_fields(self, x=x, y=y)

    def apply_to(self, universe: Universe) -> None:
        universe.toggle(self.x, self.y)


@dataclass(frozen=True)
class Stroke:
    """Set every cell on the polyline through `points` to `state`. State 0 erases.

    Cells wrap after rasterization: on a torus of width 100, x = 98 to x = 101 crosses the seam.
    At a dead border, the polyline is clipped.
    """

    points: Sequence[Point]
    state: int = 1

    def __post_init__(self) -> None:
        points = tuple(_require_point(x, y) for x, y in self.points)
        if not points:
            raise ArgumentError("points must contain at least one point, got none")
        if (length := compute_stroke_length(points)) > MAX_STROKE_LENGTH:
            raise ArgumentError(
                f"points must span at most {MAX_STROKE_LENGTH:,} cells, got {length:,}"
            )
        _set_frozen_fields(self, points=points, state=require_int(self.state, "state", 0))

    def to_stamp(self, universe: Universe) -> "Stamp":
        """Return the stamp that adds the polyline's cells to `universe`."""
        if self.state >= (state_count := universe.rule.state_count):
            raise ArgumentError(
                f"state must be below {state_count} for rule {universe.rule}, got {self.state}"
            )
        return Stamp(*rasterize_stroke(self.points, self.state or 1, universe.topology))

    def apply_to(self, universe: Universe) -> None:
        stamp = self.to_stamp(universe)
        stamp.apply_to(universe)
        if not self.state:
            replace(stamp, mode="xor").apply_to(universe)


@dataclass(frozen=True)
class Stamp:
    pattern: Pattern
    x: int
    y: int
    mode: StampMode = "or"

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, Pattern):
            raise PatternError(f"pattern must be a Pattern, got {type(self.pattern).__name__}")
        x, y = _require_point(self.x, self.y)
        _set_frozen_fields(self, x=x, y=y)

    def apply_to(self, universe: Universe) -> None:
        universe.stamp(self.pattern, self.x, self.y, self.mode)


@dataclass(frozen=True)
class Fill:
    """Replace `box` with a soup; `density` 0 clears it. The constructor picks a missing `seed`."""

    box: BoxLike
    density: float = 0.5
    seed: int | None = None

    def __post_init__(self) -> None:
        x, y, width, height = self.box
        seed = validate_fill_arguments(self.density, self.seed)
        x, y = _require_point(x, y)
        box = Box(x, y, require_int(width, "box width", 1), require_int(height, "box height", 1))
        _set_frozen_fields(self, box=box, density=float(self.density), seed=seed)

    def apply_to(self, universe: Universe) -> None:
        universe.fill(self.box, self.density, self.seed)


@dataclass(frozen=True)
class Clear:
    def apply_to(self, universe: Universe) -> None:
        universe.clear()


@dataclass(frozen=True)
class SetRule:
    rule: Rule | str

    def __post_init__(self) -> None:
        rule, surface = parse_rule(str(self.rule))
        # Preserve a surface suffix, which only the universe can validate.
        _set_frozen_fields(self, rule=f"{rule}{surface.suffix}" if surface else rule)

    def apply_to(self, universe: Universe) -> None:
        universe.rule = self.rule


PrimitiveAction = Step | Toggle | Stroke | Stamp | Fill | Clear | SetRule


@dataclass(frozen=True)
class Batch:
    """Apply `actions` atomically, as one undo entry."""

    actions: Sequence["PrimitiveAction | Batch"]

    def __post_init__(self) -> None:
        _set_frozen_fields(self, actions=tuple(self.actions))


Action = PrimitiveAction | Batch


def flatten_action(action: Action) -> Iterator[PrimitiveAction]:
    """Yield the primitive actions of `action` in order, omitting steps of 0 generations."""
    if isinstance(action, Batch):
        for child in action.actions:
            yield from flatten_action(child)
    elif not isinstance(action, PrimitiveAction):
        raise ArgumentError(f"action must be an Action, got {type(action).__name__}")
    elif not isinstance(action, Step) or action.generations:
        yield action


def overwrites_all_cells(action: object, universe: Universe) -> bool:
    if isinstance(action, Fill):
        return covers_grid(Box(*action.box), universe.topology)
    return isinstance(action, Clear)
