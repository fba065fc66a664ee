"""The meaning of a state depends on the rule: this converts cells from one rule to another."""

from gpulife.pattern.tile_rows import map_cells
from gpulife.raster import Packed, Raster, mask_states_at_least
from gpulife.rules import Rule


def select_live_cells(raster: Raster, rule: Rule) -> Raster:
    """Return a view in which the cells that are live under `rule` are 1, and all others 0."""
    if raster.plane_count == 1:
        return raster

    def mask_live_cells(cells: Packed) -> Packed:
        return cells[:1] if rule.has_marks else cells[:1] & ~mask_states_at_least(cells, 2)

    return map_cells(raster, mask_live_cells)


def remove_marks(raster: Raster, rule: Rule | None) -> Raster:
    """Return only the live cells if `rule` is a History rule, and otherwise `raster`."""
    return select_live_cells(raster, rule) if rule and rule.has_marks else raster


def convert_states(raster: Raster, source_rule: Rule | None, rule: Rule) -> Raster:
    """Return `raster` for use under `rule`. Marks and dying states never become each other."""
    if source_rule is None or source_rule.has_marks == rule.has_marks:
        return raster
    return select_live_cells(raster, source_rule)
