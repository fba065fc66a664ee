"""Computes on a second engine the cells that a case must produce.

A change travels at most one cell in a generation. A region therefore depends only on itself and on
a halo as deep as a change can travel, and the second engine need not hold the whole universe.
"""

from dataclasses import dataclass
from itertools import product

from gpulife.bench.cases import Case
from gpulife.geometry import Box, ceil_div
from gpulife.pattern import Pattern
from gpulife.universe import Universe

MAX_WHOLE_SIDE = 512
"""A larger soup is sampled."""
REGION_SIDE, REGION_COUNT = 64, 16
_COLUMN_STRIDE = 7
"""Coprime with `REGION_COUNT`, so that the regions spread over the width too."""


@dataclass(frozen=True)
class Expectation:
    engine: str
    regions: dict[Box, Pattern]
    is_whole: bool

    def is_met_by(self, universe: Universe) -> bool:
        return all(universe.to_pattern(box) == cells for box, cells in self.regions.items())


def compute_expectation(universe: Universe, case: Case) -> Expectation:
    """Return what `universe`, in the initial state of `case`, must hold after its generations."""
    whole_box = universe.get_default_box()
    if not case.is_dense:
        return Expectation("hashlife", {whole_box: _step_sparse_patterns(case)}, is_whole=True)
    engine = "reference" if universe.engine == "cpu" else "cpu"
    is_whole = case.side <= max(MAX_WHOLE_SIDE, REGION_SIDE + 2 * case.radius)
    boxes = [whole_box] if is_whole else list_regions(case.side, includes_strips=engine == "cpu")
    regions = {box: _step_region(universe, box, case.generations, engine) for box in boxes}
    return Expectation(engine, regions, is_whole)


def list_regions(side: int, includes_strips: bool) -> list[Box]:
    """Return squares spread over the rows and the columns. The first is centred on both seams.

    The strips follow the seams, so one of them crosses every boundary between row partitions.
    """
    offsets = [index * side // REGION_COUNT - REGION_SIDE // 2 for index in range(REGION_COUNT)]
    boxes = [
        Box(offsets[index * _COLUMN_STRIDE % REGION_COUNT], y, REGION_SIDE, REGION_SIDE)
        for index, y in enumerate(offsets)
    ]
    if includes_strips:
        boxes += [Box(offsets[0], 0, REGION_SIDE, side), Box(0, offsets[0], side, REGION_SIDE)]
    return boxes


def _step_region(universe: Universe, box: Box, generations: int, engine: str) -> Pattern:
    # Along an axis that `box` spans, the copy wraps as `universe` does, and needs no halo.
    halo_x = 0 if box.width == universe.width else generations * universe.rule.radius
    halo_y = 0 if box.height == universe.height else generations * universe.rule.radius
    size = box.width + 2 * halo_x, box.height + 2 * halo_y
    copy = Universe(*size, universe.rule, engine, threads=universe.threads, skip_settled=False)
    copy.stamp(universe.get_region((box.x - halo_x, box.y - halo_y, *size)), 0, 0)
    copy.step(generations)
    return copy.to_pattern((halo_x, halo_y, box.width, box.height))


def _step_sparse_patterns(case: Case) -> Pattern:
    """Step the torus on the infinite plane, with copies as its halo: any side is then possible."""
    plane, side = Universe(engine="hashlife"), case.side
    halo = side * ceil_div(case.generations, side)
    for pattern, x, y in case.iter_sparse_patterns():
        for x_offset, y_offset in product(range(-halo, halo + 1, side), repeat=2):
            plane.stamp(pattern, x + x_offset, y + y_offset)
    plane.step(case.generations)
    return plane.to_pattern((0, 0, side, side))
