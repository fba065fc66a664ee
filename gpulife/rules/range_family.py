"""Larger than Life and HROT: rules that count the live cells within a range of up to 500."""

from dataclasses import dataclass, field
from enum import StrEnum
from math import isqrt
from typing import ClassVar

import numpy as np

from gpulife.raster import States
from gpulife.rules.family import apply_ageing

MAX_RADIUS = 500


class Shape(StrEnum):
    """A neighbourhood, by its letter in a rulestring. Each is symmetric about the diagonal."""

    MOORE = "M"
    VON_NEUMANN = "N"
    CIRCULAR = "C"

    def list_half_widths(self, radius: int) -> list[int]:
        """Return the largest horizontal offset in each row, from `-radius` to `radius`."""
        offsets = range(-radius, radius + 1)
        if self is Shape.CIRCULAR:
            # The distance is less than radius + 1/2.
            return [isqrt(radius**2 + radius - offset**2) for offset in offsets]
        return [radius if self is Shape.MOORE else radius - abs(offset) for offset in offsets]

    def count_cells(self, radius: int) -> int:
        """Return the size of the neighbourhood, including its centre."""
        return sum(2 * half_width + 1 for half_width in self.list_half_widths(radius))


@dataclass(frozen=True)
class RangeFamily:
    """Counts include the centre. The ranges of counts are ascending, with gaps between them."""

    radius: int
    shape: Shape
    birth_counts: tuple[range, ...]
    survival_counts: tuple[range, ...]
    state_count: int
    rulestring: str = field(compare=False)
    """Golly's canonical form, which depends on the notation that was parsed."""

    name: ClassVar[str] = "Larger than Life"

    @property
    def max_count(self) -> int:
        return self.shape.count_cells(self.radius)

    @property
    def fills_empty_space(self) -> bool:
        return any(0 in counts for counts in self.birth_counts)

    @property
    def sustains_full_space(self) -> bool:
        return any(self.max_count in counts for counts in self.survival_counts[-1:])

    def compute_next_states(self, states: States) -> States:
        radius = self.radius
        centre = states[radius:-radius, radius:-radius]
        height, width = centre.shape
        row_sums = np.pad(states == 1, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.int32)
        counts = np.zeros(centre.shape, np.int32)
        for row, half_width in enumerate(self.shape.list_half_widths(radius)):
            sums = row_sums[row : row + height]
            counts += sums[:, radius + half_width + 1 :][:, :width]
            counts -= sums[:, radius - half_width :][:, :width]
        table = np.zeros((2, self.max_count + 1), bool)
        for is_live, count_ranges in enumerate((self.birth_counts, self.survival_counts)):
            for count_range in count_ranges:
                table[is_live, count_range.start : count_range.stop] = True
        return apply_ageing(centre, table[np.minimum(centre, 1), counts], self.state_count)

    def __str__(self) -> str:
        return self.rulestring
