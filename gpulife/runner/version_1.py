"""Checkpoints of version 1, in which a SOURCE with no size ran on a torus too large to wrap."""

from gpulife.files import Source
from gpulife.geometry import MAX_PLANE_COORDINATE, TILE_SIZE, Box, round_up
from gpulife.rules import Rule, Surface
from gpulife.rules.background import has_background
from gpulife.runner.config import UniverseConfig
from gpulife.universe import Universe


def compute_automatic_torus(source: Source, rule: Rule, generation_count: int) -> Surface:
    """Return the torus that version 1 chose. Any other stored torus came from --size."""
    x, y, width, height = _measure_centred_extent(source, rule)

    def compute_side(start: int, length: int, perpendicular_length: int) -> int:
        growth = generation_count
        if rule == Rule():
            growth = min(growth, (generation_count + perpendicular_length) // 2 + 1)
        return round_up(2 * (max(-start, start + length) + growth + 1), TILE_SIZE)

    return Surface(compute_side(x, width, height), compute_side(y, height, width), wraps=True)


def load_on_plane(checkpoint: Source, state: UniverseConfig) -> Universe:
    """Return the cells of an automatic torus where a run on the infinite plane would have them."""
    torus, surface = checkpoint.create_universe(engine="cpu"), checkpoint.surface
    assert isinstance(surface, Surface)
    assert state.source
    plane = Universe(
        rule=torus.rule,
        engine=state.engine,
        threads=state.threads,
        backend=state.backend,
        memory_limit=state.memory_limit,
    )
    plane.generation = torus.generation
    plane.name, plane.author, plane.comments = torus.name, torus.author, torus.comments
    if box := torus.bounding_box():
        # A file with no position is centred on a torus, and starts at (0, 0) on the plane.
        centred_extent = _measure_centred_extent(state.source, torus.rule)
        extent = state.source.extent or centred_extent
        x = box.x - surface.width // 2 + extent.x - centred_extent.x
        y = box.y - surface.height // 2 + extent.y - centred_extent.y
        plane.stamp(torus.get_region(box), x, y)
    return plane


def _measure_centred_extent(source: Source, rule: Rule) -> Box:
    """Return the box of the cells of `source` on any torus, in Golly's coordinates."""
    side, rule = MAX_PLANE_COORDINATE, Rule() if has_background(rule) else rule
    box = source.create_universe(side, rule, "hashlife").bounding_box()
    return box.translate(-side // 2, -side // 2) if box else Box(0, 0, 0, 0)
