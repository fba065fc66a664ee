"""Transforms of a box of cells. None of them expands a quadtree."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from gpulife.errors import ArgumentError, PatternError, RuleError
from gpulife.geometry import Box
from gpulife.history.patches import Patch, capture_patch, create_empty_patch, create_patch
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import measure_raster
from gpulife.raster import Raster
from gpulife.rules import Rule
from gpulife.rules.topology import wrap_box
from gpulife.universe import Universe
from gpulife.validation import require_int

Operation = Literal["move", "rotate", "rotate_back", "flip_x", "flip_y", "advance", "shrink"]

_REFLECTIONS = {
    "rotate": ("transpose", "flip_x"),
    "rotate_back": ("transpose", "flip_y"),
    "flip_x": ("flip_x",),
    "flip_y": ("flip_y",),
}


@dataclass(frozen=True)
class Transform:
    """Apply `operation` to the cells of a box, and translate the result by (dx, dy)."""

    operation: Operation = "move"
    dx: int = 0
    dy: int = 0

    def __post_init__(self) -> None:
        if self.operation not in (names := get_args(Operation)):
            raise ArgumentError(f"operation must be one of {names}, got {self.operation!r}")
        for name in ("dx", "dy"):
            object.__setattr__(self, name, require_int(getattr(self, name), name))


class Layer(NamedTuple):
    """Transformed cells and the cells that they cover, so that the two can be separated again."""

    cells: Patch
    background: Patch

    @classmethod
    def capture(cls, universe: Universe, box: Box) -> "Layer":
        return cls(capture_patch(universe, box), create_empty_patch(box))


def reflect_cells(cells: Raster, operation: Operation) -> Raster:
    """Apply a rotation or a flip. The result is a Pattern unless `cells` is a quadtree."""
    # Imported here because they load Numba.
    from gpulife.quadtree import reflections
    from gpulife.quadtree.rasters import TreeRaster

    functions = {
        "transpose": (Pattern.transposed, reflections.transpose_tree),
        "flip_x": (Pattern.flipped_horizontally, reflections.flip_tree_horizontally),
        "flip_y": (Pattern.flipped_vertically, reflections.flip_tree_vertically),
    }
    for name in _REFLECTIONS[operation]:
        reflect_pattern, reflect_tree = functions[name]
        if isinstance(cells, TreeRaster):
            cells = reflect_tree(cells)
        else:
            pattern = cells if isinstance(cells, Pattern) else Pattern.from_raster(cells)
            cells = reflect_pattern(pattern)
    return cells


def advance_in_isolation(cells: Raster, rule: Rule) -> Universe:
    """Return an infinite plane that had only `cells`, at (0, 0), one generation ago."""
    if rule.fills_empty_space:
        raise RuleError(f"cannot advance cells in isolation: rule {rule} has B0")
    plane = Universe(rule=rule, engine="hashlife" if rule.has_table else "cpu")
    plane.stamp(cells, 0, 0)
    plane.step()
    return plane


def transform_patch(universe: Universe, patch: Patch, transform: Transform) -> Patch:
    """Return the patch that overlays the transformed cells, which must fit in `universe`."""
    box, operation = patch.box, transform.operation
    if operation == "advance":
        plane = advance_in_isolation(patch.load_cells(), universe.rule)
        extent = box._replace(x=0, y=0)
        patch = capture_patch(plane, extent.include_box(plane.bounding_box() or extent))
        box = patch.box.translate(box.x, box.y)
    elif operation in _REFLECTIONS:
        cells = reflect_cells(patch.load_cells(), operation)
        # Rounded towards 0, so that the next rotation cancels this offset.
        offset = abs(box.width - cells.width) // 2 * (1 if box.width > cells.width else -1)
        box = Box(box.x + offset, box.y - offset, cells.width, cells.height)
        patch = create_patch(universe, box, cells)
    box = wrap_box(box.translate(transform.dx, transform.dy), universe.topology)
    try:
        universe.get_region(box)
    except ArgumentError as error:
        verb = operation.partition("_")[0]
        raise ArgumentError(f"cannot {verb} the cells: {error}") from None
    return replace(patch, box=box, mode="or")


def shrink_box(universe: Universe, box: Box) -> Box:
    """Return the bounding box of the live cells in `box`."""
    if not (live_box := measure_raster(universe.get_region(box))):
        raise PatternError(f"cannot shrink a {box.width}x{box.height} box that has no live cells")
    return wrap_box(live_box.translate(box.x, box.y), universe.topology)
