"""Rules of radius 1 that are any function of the 3×3 neighbourhood's live bits."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpulife.raster import States
from gpulife.rules.family import apply_ageing
from gpulife.rules.notation import format_rulestring


@dataclass(frozen=True)
class TableFamily:
    truth_table: int
    state_count: int

    name: ClassVar[str] = "Life-like"

    @property
    def radius(self) -> int:
        return 1

    @property
    def fills_empty_space(self) -> bool:
        return bool(self.truth_table & 1)

    @property
    def sustains_full_space(self) -> bool:
        return bool(self.truth_table >> 511)

    @property
    def table(self) -> NDArray[np.uint8]:
        packed = np.frombuffer(self.truth_table.to_bytes(64, "little"), np.uint8)
        table = np.unpackbits(packed, bitorder="little")
        table.flags.writeable = False
        return table

    def compute_next_states(self, states: States) -> States:
        bits = (states == 1).astype(np.uint16)
        triples = bits[:, :-2] << 2 | bits[:, 1:-1] << 1 | bits[:, 2:]
        next_bits = self.table[triples[:-2] << 6 | triples[1:-1] << 3 | triples[2:]]
        return apply_ageing(states[1:-1, 1:-1], next_bits == 1, self.state_count)

    def __str__(self) -> str:
        return format_rulestring(self.truth_table, self.state_count)
