"""Shapes on a hexagonal lattice: which rules use it, and the outlines and lines of its cells."""

from functools import lru_cache
from itertools import islice, product

from gpulife.geometry import Box
from gpulife.rules import Rule
from gpulife.viewer.model.camera import Camera, Cell, Point

MAX_LINE_POINTS = 1 << 14
"""More than fit on a screen. Only a jump of the camera during a stroke exceeds it."""


@lru_cache(maxsize=1)
def is_hexagonal(rule: Rule) -> bool:
    """Return whether `rule` ignores NE and SW, but not all four corners as von Neumann's do."""
    if not rule.has_table:
        return False
    table = rule.table.reshape((2,) * 9)
    nw, ne, sw, se = ((table.take(0, axis) != table.take(1, axis)).any() for axis in (0, 2, 6, 8))
    return bool((nw or se) and not (ne or sw))


def compute_line_points(camera: Camera, start: Cell, end: Cell) -> list[Cell]:
    """Return the points of a stroke in which consecutive cells are neighbours."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    step_count = abs(dx) + abs(dy)
    if not camera.is_hexagonal or dx * dy >= 0 or step_count > MAX_LINE_POINTS:
        return [start, end]
    # NE and SW are not neighbours, so each step is along one axis.
    x_steps = (
        (2 * abs(dx) * step + step_count) // (2 * step_count) for step in range(step_count + 1)
    )
    sign = 1 if dx > 0 else -1
    return [(start[0] + sign * x, start[1] - sign * (step - x)) for step, x in enumerate(x_steps)]


def project_outlines(camera: Camera, box: Box, max_count: int) -> list[list[Point]]:
    """Return a clockwise polygon for each visible copy of `box`, cut off outside the canvas."""
    covering = camera.covering_camera
    copies = product(
        covering.x.compute_copies(box.x, box.width), covering.y.compute_copies(box.y, box.height)
    )
    return [_compute_outline(camera, *copy) for copy in islice(copies, max_count)]


def _compute_outline(
    camera: Camera, columns: tuple[int, int], rows: tuple[int, int]
) -> list[Point]:
    (x0, x1), (y0, y1) = columns, rows
    left, top = camera.cell_to_point((x0, y0))
    if not camera.shows_hexagons:
        width = max(1, camera.x.cell_to_pixel(x1) - camera.x.cell_to_pixel(x0))
        bottom = max(top + 1, camera.y.cell_to_pixel(y1))
        bottom_left = camera.cell_to_point((x0, y1 - 1))[0]
        return [
            (left, top),
            (left + width, top),
            (bottom_left + width, bottom),
            (bottom_left, bottom),
        ]
    side, pitch = float(camera.scale), float(camera.y.scale)
    tip, right = pitch / 6, left + (x1 - x0) * side
    points = [(left + i * side / 2, top + (-tip if i % 2 else tip)) for i in range(2 * (x1 - x0))]
    for row in range(y1 - y0):
        x = right - row * side / 2
        points += [(x, top + row * pitch + tip), (x, top + (row + 1) * pitch - tip)]
    # The bottom and left sides are the top and right sides, rotated by 180 degrees.
    x_sum, y_sum = (first + last for first, last in zip(points[0], points.pop(), strict=True))
    return points + [(x_sum - x, y_sum - y) for x, y in points]
