"""Circuits from an offline search that is too slow to run at compile time."""

from gpulife.rules.circuit import Circuit, Gate, Stage
from gpulife.rules.netlist import AND, AND_NOT, OR, XOR
from gpulife.rules.rule import Rule
from gpulife.rules.synthesis import PASS_THROUGH, build_row_sum

# Signals 0 and 1 are the low and high bits of the sum of the row above, 2 and 3 of the middle row,
# 4 and 5 of the row below. Signal 6 is the centre cell, and the gates are numbered from 7.
_CELL_GATES = {
    ("B3/S23", 2): (
        # Shared by a pair of cells: middle + below, as signals 7, 10 and 12.
        Gate(XOR, (2, 4)),
        Gate(AND, (2, 4)),
        Gate(XOR, (3, 5)),
        Gate(XOR, (8, 9)),
        Gate(XOR, (3, 10)),
        Gate(OR, (9, 11)),
        # The total is odd, or the cell is live...
        Gate(XOR, (0, 7)),
        Gate(OR, (6, 13)),
        # ...and the total is 3 or 4.
        Gate(OR, (0, 7)),
        Gate(AND, (1, 15)),
        Gate(XOR, (12, 16)),
        Gate(AND, (14, 17)),
        Gate(XOR, (10, 15)),
        Gate(XOR, (1, 19)),
        Gate(AND_NOT, (18, 20)),
    ),
    ("B3/S23", 3): (
        Gate(0x7E, (2, 0, 4)),
        Gate(0xE8, (1, 5, 4)),
        Gate(0x52, (7, 8, 3)),
        Gate(0xD6, (5, 1, 9)),
        Gate(0x96, (4, 0, 2)),
        Gate(0x0E, (10, 11, 6)),
    ),
}

PRECOMPUTED_CIRCUITS = {
    (Rule(rulestring).truth_table, fan_in): Circuit(
        PASS_THROUGH, build_row_sum(fan_in), Stage(gates, (6 + len(gates),)), is_symmetric=True
    )
    for (rulestring, fan_in), gates in _CELL_GATES.items()
}
"""Two-state circuits by (truth_table, fan_in)."""
