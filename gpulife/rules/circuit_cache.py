"""The disk cache of two-state circuits, so that each rule is synthesized only once."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpulife.rules.circuit import Circuit, Gate, Stage
from gpulife.rules.synthesis import PASS_THROUGH, evaluate_cell_inputs
from gpulife.system import disk_cache

_NAMESPACE = "circuits"


def load_circuit(truth_table: int, fan_in: int) -> Circuit | None:
    """Return the cached circuit, if there is one and it computes `truth_table`."""
    if entry := disk_cache.load_entry(_NAMESPACE, _compute_key(truth_table, fan_in)):
        row, cell, is_symmetric = json.loads(entry)
        circuit = Circuit(PASS_THROUGH, _decode_stage(*row), _decode_stage(*cell), is_symmetric)
        if circuit.cell.evaluate_outputs(evaluate_cell_inputs(circuit.row), 512) == [truth_table]:
            return circuit
    return None


def store_circuit(truth_table: int, fan_in: int, circuit: Circuit) -> None:
    stages = [(stage.gates, stage.outputs) for stage in (circuit.row, circuit.cell)]
    entry = json.dumps([*stages, circuit.is_symmetric]).encode()
    disk_cache.store_entry(_NAMESPACE, _compute_key(truth_table, fan_in), entry)


def _decode_stage(gates: Sequence[Any], outputs: Sequence[int]) -> Stage:
    return Stage(tuple(Gate(table, tuple(inputs)) for table, inputs in gates), tuple(outputs))


def _compute_key(truth_table: int, fan_in: int) -> str:
    return f"{disk_cache.hash_sources(Path(__file__).parent)} {truth_table} {fan_in}"
