"""Circuit synthesis: builds several initial candidates, then anneals the cheapest."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

from gpulife.raster import count_planes
from gpulife.rules.annealing import Annealer
from gpulife.rules.circuit import Circuit, Stage, create_variables, evaluate_row_pair
from gpulife.rules.neighbourhoods import (
    LEFT_RIGHT,
    LIVE_CENTRE_SET,
    MOORE,
    TOP_BOTTOM,
    is_invariant,
    select_by_count,
)
from gpulife.rules.netlist import AND, AND_NOT, OR, XOR, Netlist

_WORK_BUDGET = 800_000
"""The annealer's work units per truth table."""
_AGEING_WORK_BUDGET = 8_000
# (annealer count, fraction of the work budget) for each round. A small circuit converges quickly
# to a local minimum, so many short runs do better than one long run.
_TOTALISTIC_ROUNDS = (8, 0.65), (3, 0.2), (1, 0.15)
_GENERAL_ROUNDS = (4, 0.2), (2, 0.2), (1, 0.6)
_TEMPERATURE_BY_FAN_IN = {2: 0.6, 3: 0.3}

_NW, _N, _NE, _W, _CENTRE, _E, _SW, _S, _SE = range(9)
_CELL_VALUES = create_variables(9)[::-1]
PASS_THROUGH = Stage((), (0,))


def build_row_sum(fan_in: int) -> Stage:
    """Return the stage that outputs the low and high bits of west + centre + east."""
    netlist = Netlist(create_variables(3), 8, fan_in)
    return netlist.build_stage(*netlist.build_adder(1, 2, 0))


def evaluate_cell_inputs(row_stage: Stage) -> list[int]:
    """Return the input values of a two-state cell stage, over the 512 neighbourhood indices."""
    rows = (row_stage.evaluate_outputs(_CELL_VALUES[i : i + 3], 512) for i in (_NW, _W, _SW))
    return [*chain(*rows), _CELL_VALUES[_CENTRE]]


def synthesize_circuit(truth_table: int, fan_in: int, work_budget: int = _WORK_BUDGET) -> Circuit:
    """Return a two-state circuit. An outer-totalistic rule reads row sums; any other, 9 cells."""
    is_totalistic = _is_outer_totalistic(truth_table)
    row_stage = build_row_sum(fan_in) if is_totalistic else Stage((), (0, 1, 2))
    input_values = evaluate_cell_inputs(row_stage)
    is_symmetric = is_invariant(truth_table, LEFT_RIGHT) and is_invariant(truth_table, TOP_BOTTOM)
    pair_values = {}
    if is_symmetric:
        middle, below = evaluate_row_pair(row_stage)
        pair_values = dict(enumerate(zip(middle + below, below + middle, strict=True), len(middle)))

    iter_candidates = _iter_totalistic_candidates if is_totalistic else _iter_general_candidates
    annealers = [
        Annealer(candidate, input_values, 512, fan_in, pair_values, seed)
        for seed, candidate in enumerate(iter_candidates(truth_table, input_values, fan_in))
    ]
    for annealer_count, fraction in _TOTALISTIC_ROUNDS if is_totalistic else _GENERAL_ROUNDS:
        annealers = sorted(annealers, key=lambda annealer: annealer.best_cost)[:annealer_count]
        run_budget = int(work_budget * fraction / annealer_count)
        for annealer in annealers:
            annealer.run_moves(run_budget, _TEMPERATURE_BY_FAN_IN[fan_in])
    return Circuit(PASS_THROUGH, row_stage, annealers[0].build_best_stage(), is_symmetric)


def _is_outer_totalistic(truth_table: int) -> bool:
    index_sets = (
        select_by_count(live_count, MOORE) & centre_set
        for live_count in range(9)
        for centre_set in (LIVE_CENTRE_SET, ~LIVE_CENTRE_SET)
    )
    return all(truth_table & index_set in (0, index_set) for index_set in index_sets)


def _iter_totalistic_candidates(
    truth_table: int, input_values: Sequence[int], fan_in: int
) -> Iterator[Stage]:
    above_low, above_high, middle_low, middle_high, below_low, below_high, centre = range(7)
    pair_lows, pair_highs = [middle_low, below_low], [middle_high, below_high]
    for sums_pair_first in (False, True):
        for variant in range(4):
            netlist = Netlist(input_values, 512, fan_in)
            if sums_pair_first:
                ones, twos, fours = netlist.build_adder_tree(pair_lows, pair_highs)
                total = netlist.build_adder_tree([ones, above_low], [twos, above_high], [fours])
            else:
                total = netlist.build_adder_tree([*pair_lows, above_low], [*pair_highs, above_high])
            selector_groups = [[[], [centre], total[:1], total[1:2]][variant], [*total, centre]]
            yield netlist.build_stage(netlist.build_decision_diagram(truth_table, selector_groups))


def _iter_general_candidates(
    truth_table: int, input_values: Sequence[int], fan_in: int
) -> Iterator[Stage]:
    """Yield decision diagrams that split on counts first: most rules are nearly totalistic."""

    def affects_output(cell: int) -> bool:
        return bool((truth_table ^ truth_table << (256 >> cell)) & _CELL_VALUES[cell])

    edges = list(filter(affects_output, (_W, _E, _N, _S)))
    corners = list(filter(affects_output, (_SW, _SE, _NW, _NE)))
    cells = [_CENTRE, *edges, *corners]
    for variant in range(8):
        netlist = Netlist(input_values, 512, fan_in)
        edge_sum, corner_sum = netlist.build_adder_tree(edges), netlist.build_adder_tree(corners)
        features = edge_sum + corner_sum
        columns = (edge_sum[i : i + 1] + corner_sum[i : i + 1] for i in range(3))
        total = netlist.build_adder_tree(*columns)
        if variant >= 4:
            opposite_pairs = (_N, _S), (_W, _E), (_NW, _SE), (_NE, _SW)
            features += [netlist.add_gate(XOR, *pair) for pair in opposite_pairs]
        selector_groups = [
            [[_CENTRE, *total], features, cells],
            [[_CENTRE, *features], cells],
            [total + features, cells],
            [total + features + cells],
        ][variant % 4]
        yield netlist.build_stage(netlist.build_decision_diagram(truth_table, selector_groups))


@cache
def synthesize_ageing_stages(state_count: int, fan_in: int) -> tuple[Stage, Stage]:
    """Return the stages of a Generations rule: planes -> live bit; planes, table bit -> planes."""
    plane_count = count_planes(state_count)
    # The cases are the valid states with a table bit of 0, then with a table bit of 1.
    case_count, state_mask = 2 * state_count, (1 << state_count) - 1
    state_bits = [value & state_mask for value in create_variables(plane_count)]
    input_values = [value << state_count | value for value in state_bits]

    def build_is_dying(netlist: Netlist) -> int:
        signal = 1
        for plane in range(2, plane_count):
            signal = netlist.add_gate(OR, signal, plane)
        return signal

    def anneal_stage(stage: Stage, values: list[int]) -> Stage:
        annealer = Annealer(stage, values, case_count, fan_in)
        annealer.run_moves(_AGEING_WORK_BUDGET, _TEMPERATURE_BY_FAN_IN[fan_in])
        return annealer.build_best_stage()

    netlist = Netlist(input_values, case_count, fan_in)
    is_live = netlist.add_gate(AND_NOT, 0, build_is_dying(netlist))
    live_stage = anneal_stage(netlist.build_stage(is_live), input_values)

    input_values = [*input_values, state_mask << state_count]
    netlist = Netlist(input_values, case_count, fan_in)
    is_dying = build_is_dying(netlist)
    is_live_next = netlist.add_gate(AND_NOT, plane_count, is_dying)
    next_planes = [netlist.add_gate(OR, is_live_next, netlist.add_gate(AND_NOT, is_dying, 0))]
    carry = netlist.add_gate(AND_NOT, 0, is_live_next)
    for plane in range(1, plane_count):
        sum_bit, carry = netlist.build_adder(plane, carry)
        next_planes.append(sum_bit)
    is_last_state = is_dying
    for plane in range(plane_count):
        if state_count - 1 >> plane & 1:
            is_last_state = netlist.add_gate(AND, is_last_state, plane)
    for plane in range(plane_count):
        if state_count >> plane & 1:
            next_planes[plane] = netlist.add_gate(AND_NOT, next_planes[plane], is_last_state)
    return live_stage, anneal_stage(netlist.build_stage(*next_planes), input_values)
