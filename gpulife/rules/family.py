"""What every family of rules provides. A family is one module, with its own plain reference."""

import re
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import RuleError
from gpulife.raster import States

MAX_STATE_COUNT = 256


class Family(Protocol):
    """An immutable, hashable transition function. `str` returns its rulestring."""

    name: ClassVar[str]
    """Names the family in error messages."""

    @property
    def state_count(self) -> int: ...

    @property
    def radius(self) -> int:
        """The largest horizontal or vertical distance from a cell to one of its neighbours."""

    @property
    def fills_empty_space(self) -> bool:
        """Whether a dead cell with no live neighbour is born (B0)."""

    @property
    def sustains_full_space(self) -> bool:
        """Whether a live cell whose neighbours are all live survives (S8 at radius 1)."""

    def compute_next_states(self, states: States) -> States:
        """Return the next generation of `states`, without `radius` cells on each side.

        This is the reference: plain NumPy that shares no code with any kernel.
        """


def apply_ageing(states: States, is_live_next: NDArray[np.bool], state_count: int) -> States:
    """Return the next states, given which dead cells are born and which live cells survive."""
    if state_count == 2:
        return is_live_next.astype(np.uint8)
    aged_states = np.where((states == 0) | (states == state_count - 1), 0, states + 1)
    return np.where((states <= 1) & is_live_next, 1, aged_states).astype(np.uint8)


def parse_state_count(digits: str | None) -> int:
    if digits is None:
        return 2
    if not re.fullmatch("[0-9]{1,9}", digits) or not 2 <= int(digits) <= MAX_STATE_COUNT:
        raise RuleError(f"the state count must be from 2 to {MAX_STATE_COUNT}, got {digits}")
    return int(digits)
