"""Extends the circuit of a two-state rule to the seven states of its History rule.

A cell has a second neighbour bit, which is set in state 6. Extra row signals are the OR of that bit
over each row of the neighbourhood, and their OR tells the cell whether it touches a boundary.
"""

from collections.abc import Sequence

from gpulife.rules.circuit import Circuit, Gate, Stage, create_variables
from gpulife.rules.neighbourhoods import CENTRE, HEXAGONAL
from gpulife.rules.netlist import AND, AND_NOT, OR, XOR, renumber_stage

_C, _B, _A = create_variables(3)
"""The truth tables of a three-input gate's last, second and first input."""
_SELECT = _A & _B | ~_A & _C

# Signals 0 to 2 are the planes, 3 is the two-state rule's result, and 4 is set next to a boundary.
_TRANSITION_STAGES = {
    2: Stage(
        (
            Gate(AND, (0, 4)),
            Gate(AND_NOT, (3, 5)),
            Gate(AND, (1, 2)),  # 7: state 6
            Gate(AND_NOT, (6, 7)),  # 8: live in the next generation
            Gate(AND, (0, 1)),
            Gate(AND_NOT, (2, 0)),
            Gate(OR, (9, 10)),  # 11: states 3, 4 and 6
            Gate(AND, (0, 2)),  # 12: state 5
            Gate(XOR, (0, 1)),
            Gate(AND_NOT, (13, 12)),  # 14: states 1, 2 and 6
            Gate(AND_NOT, (14, 8)),
            Gate(AND, (11, 8)),
            Gate(OR, (15, 16)),
            Gate(AND_NOT, (11, 8)),
            Gate(OR, (12, 18)),
        ),
        (8, 17, 19),
    ),
    3: Stage(
        (
            Gate(_A & ~(_B & _C), (3, 0, 4)),
            Gate(_A & ~(_B & _C), (5, 1, 2)),  # 6: live in the next generation
            Gate(_SELECT, (0, 1, 2)),  # 7: states 3, 4 and 6
            Gate((_A ^ _B) & ~(_A & _C), (0, 1, 2)),  # 8: states 1, 2 and 6
            Gate(_SELECT, (6, 7, 8)),
            Gate(_A & ~_B | ~_A & _C, (7, 6, 2)),
        ),
        (6, 9, 10),
    ),
}
_NEIGHBOUR_STAGE = Stage((Gate(AND, (1, 2)),), (0, 3))


class _StageBuilder:
    def __init__(self, input_count: int, fan_in: int) -> None:
        self.gates: list[Gate] = []
        self._input_count, self._fan_in = input_count, fan_in

    def add_stage(self, stage: Stage, inputs: Sequence[int]) -> tuple[int, ...]:
        """Append the gates of `stage`, reading `inputs`, and return its outputs."""
        stage = renumber_stage(stage, inputs, self._input_count + len(self.gates))
        self.gates += stage.gates
        return stage.outputs

    def add_or(self, signals: list[int]) -> int:
        while len(signals) > 1:
            inputs = tuple(signals[: self._fan_in])
            signals = [self._input_count + len(self.gates), *signals[self._fan_in :]]
            self.gates.append(Gate(OR if len(inputs) == 2 else _A | _B | _C, inputs))
        return signals[0]


def add_history(circuit: Circuit, neighbour_mask: int, fan_in: int) -> Circuit:
    """Return the History circuit of `circuit`. A boundary kills within `neighbour_mask`."""
    # Including the centre changes no result, and gives Moore's three rows one signal.
    row_masks = [(neighbour_mask | CENTRE) >> shift & 0b111 for shift in (6, 3, 0)]
    distinct_masks = sorted(set(row_masks))

    # The inputs are the live bit and the boundary bit of west, centre and east in turn.
    builder = _StageBuilder(6, fan_in)
    live_signals = builder.add_stage(circuit.row, (0, 2, 4))
    boundary_signals = [
        builder.add_or([2 * column + 1 for column in (2, 1, 0) if mask >> 2 - column & 1])
        for mask in distinct_masks
    ]
    row = Stage(tuple(builder.gates), (*live_signals, *boundary_signals))

    live_count, stride = len(live_signals), len(row.outputs)
    planes = range(3 * stride, 3 * stride + 3)
    builder = _StageBuilder(planes.stop, fan_in)
    inputs = [y * stride + index for y in range(3) for index in range(live_count)]
    (is_live_next,) = builder.add_stage(circuit.cell, [*inputs, planes[0]])
    # The rows that a mirrored pair of cells shares come first.
    touches_boundary = builder.add_or(
        [y * stride + live_count + distinct_masks.index(row_masks[y]) for y in (2, 1, 0)]
    )
    outputs = builder.add_stage(
        _TRANSITION_STAGES[fan_in], [*planes, is_live_next, touches_boundary]
    )
    is_symmetric = circuit.is_symmetric and neighbour_mask != HEXAGONAL
    return Circuit(_NEIGHBOUR_STAGE, row, Stage(tuple(builder.gates), outputs), is_symmetric)
