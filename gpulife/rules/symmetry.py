"""Rules after a reflection or a rotation of the grid."""

from functools import lru_cache

import numpy as np

from gpulife.edges import Orientation
from gpulife.rules.history_family import HistoryFamily
from gpulife.rules.rule import Rule


@lru_cache(maxsize=64)
def orient_rule(rule: Rule, orientation: Orientation) -> Rule:
    """Return the rule under which cells, after `orientation`, evolve as they did under `rule`."""
    if not rule.has_table:
        return rule  # Every Larger than Life neighbourhood has all symmetries of the square.
    indices = _orient_indices(orientation)
    return rule.replace_table(
        sum(int(bit) << index for index, bit in enumerate(rule.table[indices]))
    )


@lru_cache(maxsize=64)
def has_symmetry(rule: Rule, orientation: Orientation) -> bool:
    mask = rule.family.neighbour_mask if isinstance(rule.family, HistoryFamily) else 0
    return orient_rule(rule, orientation) == rule and _orient_indices(orientation)[mask] == mask


def _orient_indices(orientation: Orientation) -> list[int]:
    """Return, for each neighbourhood index after `orientation`, the index before it."""
    flips_x, flips_y, transposes = orientation
    cells = np.arange(9).reshape(3, 3)[:: -1 if flips_y else 1, :: -1 if flips_x else 1]
    # Axis 3 * row + column is that cell of the neighbourhood.
    indices = np.arange(512).reshape([2] * 9).transpose((cells.T if transposes else cells).ravel())
    return indices.ravel().tolist()
