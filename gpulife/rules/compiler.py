"""Compiles a rule to a circuit: precomputed, loaded from the disk cache, or synthesized."""

from functools import cache

from gpulife.errors import ArgumentError
from gpulife.rules.circuit import Circuit, Stage
from gpulife.rules.circuit_cache import load_circuit, store_circuit
from gpulife.rules.history_circuit import add_history
from gpulife.rules.history_family import HistoryFamily
from gpulife.rules.netlist import renumber_stage
from gpulife.rules.precomputed import PRECOMPUTED_CIRCUITS
from gpulife.rules.rule import Rule
from gpulife.rules.synthesis import synthesize_ageing_stages, synthesize_circuit


@cache
def compile_rule(rule: Rule, fan_in: int, should_optimize: bool = True) -> Circuit:
    """Return a circuit that computes `rule`.

    If `fan_in` is 3, a gate is any function of up to three inputs; if 2, it is AND, OR, XOR,
    AND-NOT with either operand negated, or NOT. A constant is a gate with no inputs. The result
    is undefined for a state of `rule.state_count` or more.

    Optimizing takes about a second, once for each rule. Without `should_optimize`, the result is
    an optimized circuit only if one is stored.
    """
    if fan_in not in (2, 3):
        raise ArgumentError(f"fan_in must be 2 or 3, got {fan_in}")
    truth_table = rule.truth_table
    circuit = PRECOMPUTED_CIRCUITS.get((truth_table, fan_in)) or load_circuit(truth_table, fan_in)
    if circuit is None and should_optimize:
        circuit = synthesize_circuit(truth_table, fan_in)
        store_circuit(truth_table, fan_in, circuit)
    circuit = circuit or synthesize_circuit(truth_table, fan_in, work_budget=0)
    if isinstance(rule.family, HistoryFamily):
        return add_history(circuit, rule.family.neighbour_mask, fan_in)
    return circuit if rule.state_count == 2 else _add_ageing(circuit, rule, fan_in)


def _add_ageing(circuit: Circuit, rule: Rule, fan_in: int) -> Circuit:
    live, ageing = synthesize_ageing_stages(rule.state_count, fan_in)
    row_signal_count = 3 * len(circuit.row.outputs)
    input_count = row_signal_count + rule.plane_count
    # Plane 0 serves as the centre's live bit: the two differ only in a dying cell, whose next
    # state does not depend on the truth table.
    lookup = renumber_stage(circuit.cell, range(row_signal_count + 1), input_count)
    ageing_inputs = [*range(row_signal_count, input_count), *lookup.outputs]
    ageing = renumber_stage(ageing, ageing_inputs, input_count + len(lookup.gates))
    cell = Stage(lookup.gates + ageing.gates, ageing.outputs)
    return Circuit(live, circuit.row, cell, circuit.is_symmetric)
