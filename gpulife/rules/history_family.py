"""History rules: a two-state rule of radius 1, with five more states that mark cells.

              dead   live        Odd states are live, so plane 0 holds the live cells.
unmarked       0      1
trail          2                 A cell that was in state 1.
marked         4      3, 5       State 5 has never died.
boundary       6                 It never changes, and its live neighbours die.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gpulife.errors import RuleError
from gpulife.raster import States
from gpulife.rules.neighbourhoods import MOORE
from gpulife.rules.notation import (
    format_history_rulestring,
    parse_history_base,
    split_marker_suffix,
)
from gpulife.rules.table_family import TableFamily

BOUNDARY_STATE = 6
STATE_COUNT = 7

# By state, the next state if the two-state rule makes the cell dead, and if it makes it live.
_NEXT_STATES = np.array([[0, 2, 2, 4, 4, 4, 6], [1, 1, 1, 3, 3, 5, 6]], np.uint8)


@dataclass(frozen=True)
class HistoryFamily:
    live_family: TableFamily
    """The two-state rule that the odd states follow."""
    neighbour_mask: int = MOORE
    """The neighbourhood in which a boundary cell kills, as a neighbourhood index."""

    name: ClassVar[str] = "History"

    @property
    def state_count(self) -> int:
        return STATE_COUNT

    @property
    def radius(self) -> int:
        return 1

    @property
    def fills_empty_space(self) -> bool:
        return False

    @property
    def sustains_full_space(self) -> bool:
        return self.live_family.sustains_full_space

    def compute_next_states(self, states: States) -> States:
        centre = states[1:-1, 1:-1]
        height, width = centre.shape
        is_live_next = self.live_family.compute_next_states(states & np.uint8(1))
        for index, (y, x) in enumerate(np.ndindex(3, 3)):
            if self.neighbour_mask >> 8 - index & 1:
                is_boundary = states[y : y + height, x : x + width] == BOUNDARY_STATE
                is_live_next[is_boundary & (centre & 1 == 1)] = 0
        return _NEXT_STATES[is_live_next, centre]

    def __str__(self) -> str:
        return format_history_rulestring(self.live_family.truth_table, self.neighbour_mask)


def parse_history_rulestring(text: str) -> HistoryFamily | None:
    """Return None unless `text` ends in History or Super, whose first 7 states are History's."""
    if not (parts := split_marker_suffix(text)):
        return None
    truth_table, neighbour_mask = parse_history_base(parts[0])
    if truth_table & 1:
        if not truth_table >> 511:
            raise RuleError(
                f"a History or Super rule with B0 needs S{neighbour_mask.bit_count()}, "
                f"as in Golly; the rule {parts[0]} runs the live cells without marks"
            )
        # As in Golly, the odd states are the cells that differ from the live background.
        truth_table = int(f"{truth_table:0512b}"[::-1], 2) ^ (1 << 512) - 1
    return HistoryFamily(TableFamily(truth_table, 2), neighbour_mask)
