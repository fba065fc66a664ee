"""A rule's circuit is optimized only for enough work, and the cells do not depend on that."""

import pytest

from gpulife import Universe
from gpulife.engines.cpu import rule_code
from gpulife.rules import compiler


@pytest.fixture
def work_budgets(monkeypatch):
    """Record each synthesis, and shorten it."""
    budgets, synthesize_circuit = [], compiler.synthesize_circuit

    def record_synthesis(truth_table, fan_in, work_budget=5000):
        budgets.append(work_budget)
        return synthesize_circuit(truth_table, fan_in, work_budget)

    monkeypatch.setattr(compiler, "synthesize_circuit", record_synthesis)
    monkeypatch.setattr(compiler, "load_circuit", lambda *_: None)
    monkeypatch.setattr(compiler, "store_circuit", lambda *_: None)
    monkeypatch.setattr(rule_code, "MIN_OPTIMIZED_UPDATES", 64 * 64 * 25)
    return budgets


def test_work_of_several_universes_adds_up_to_an_optimization(work_budgets):
    for expected_budgets in [0], [0], [0, 5000], [0, 5000]:
        universe = Universe(64, 64, "B3578/S02348", "cpu", skip_settled=False)
        universe.randomize(0.5, 1)
        reference = universe.copy("reference")
        universe.step(10)
        reference.step(10)
        assert universe.digest() == reference.digest()
        assert work_budgets == expected_budgets


@pytest.mark.parametrize(
    ("rule", "generations", "expected_budgets"),
    [("B357/S0158", 24, [0]), ("B357/S0168", 25, [5000])],
)
def test_prepare_optimizes_for_a_long_job_only(work_budgets, rule, generations, expected_budgets):
    Universe(64, 64, rule, "cpu", skip_settled=False).prepare(generations)
    assert work_budgets == expected_budgets
