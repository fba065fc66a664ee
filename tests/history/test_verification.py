import json

import pytest

from gpulife import Universe
from gpulife.history import (
    ActionLog,
    Batch,
    Divergence,
    Fill,
    History,
    Mismatch,
    Stamp,
    Step,
    Toggle,
    replay,
)
from gpulife.library import pattern_named


@pytest.fixture
def glider_log(log_path):
    """The path of a log whose line 5 steps from generation 10 to 310."""
    with History(Universe(200, 150, engine="cpu"), action_log := ActionLog(log_path)) as history:
        history.apply(Stamp(pattern_named("glider"), 5, 5))
        history.apply(Step(10))
        action_log.flush_steps()
        history.apply(Step(300))
        history.apply(Fill((0, 100, 20, 20), 0.5, 1))
        history.apply(Step(5))
    return log_path


@pytest.mark.parametrize("generation", [11, 12, 137, 309, 310])
def test_injected_step_fault_is_located_by_line_generation_and_cell(
    glider_log, generation, monkeypatch
):
    original_step = Universe.step

    def step_with_fault(universe, generations, _max_seconds=None):
        generations_to_fault = generation - universe.generation
        if universe.engine == "cpu" and 0 < generations_to_fault <= generations:
            original_step(universe, generations_to_fault)
            universe.stamp(pattern_named("block"), 170, 70)
            generations -= generations_to_fault
        original_step(universe, generations)

    monkeypatch.setattr(Universe, "step", step_with_fault)
    result = replay(glider_log, "cpu", "reference")
    assert result.fault == Divergence(5, "step", generation, 170, 70, (1, 0))
    assert result.universe.generation == generation
    logged_digest = json.loads(glider_log.read_text().splitlines()[4])["digest"]
    assert replay(glider_log, "cpu").fault == Mismatch(5, "step", 310, logged_digest)


def test_bisection_reproduces_fault_specific_to_long_steps(glider_log, monkeypatch):
    original_step = Universe.step

    def step_with_fault(universe, generations, _max_seconds=None):
        original_step(universe, generations)
        if universe.engine == "reference" and generations >= 64:
            universe.toggle(199, 149)

    monkeypatch.setattr(Universe, "step", step_with_fault)
    assert replay(glider_log, "cpu", "reference").fault == Divergence(
        5, "step", 74, 199, 149, (0, 1)
    )


def test_injected_edit_fault_is_located(glider_log, monkeypatch):
    original_fill = Universe.fill

    def fill_with_fault(universe, box, density, seed):
        original_fill(universe, box, density, seed)
        if universe.engine == "cpu" and density:
            universe.toggle(64, 140)

    monkeypatch.setattr(Universe, "fill", fill_with_fault)
    assert replay(glider_log, "cpu", "reference").fault == Divergence(
        6, "fill", 310, 64, 140, (1, 0)
    )


def test_injected_fault_in_batch_is_located_by_action_index(log_path, monkeypatch):
    glider = Stamp(pattern_named("glider"), 5, 5)
    with History(Universe(200, 150, engine="cpu"), ActionLog(log_path)) as history:
        history.apply(Batch([glider, Step(10), Toggle(90, 90), Step(300), Toggle(0, 0), Step(5)]))
    original_step = Universe.step

    def step_with_fault(universe, generations, _max_seconds=None):
        for _ in range(generations):
            original_step(universe, 1)
            if universe.engine == "cpu" and universe.generation == 137:
                universe.stamp(pattern_named("block"), 170, 70)

    monkeypatch.setattr(Universe, "step", step_with_fault)
    result = replay(log_path, "cpu", "reference")
    assert result.fault == Divergence(3, "batch", 137, 170, 70, (1, 0), part=4)
    assert result.universe.generation == 137


@pytest.mark.parametrize("side", [None, 2**62])
def test_fault_on_quadtree_is_located_after_2_to_the_63_generations(log_path, side, monkeypatch):
    generation, original_step = 2**63 + 12345, Universe.step
    with History(Universe(side, side), ActionLog(log_path)) as history:
        history.apply(Fill((-9, 2**61, 2, 2), 1))
        history.apply(Step(2**64))

    def step_with_fault(universe, generations, _max_seconds=None):
        original_step(universe, generations)
        if universe._backend.config.engine == "auto" and universe.generation >= generation:
            for x, y in ((2**60, 2**50), (7, 2**50 + 1)):
                universe.toggle(x, y)

    monkeypatch.setattr(Universe, "step", step_with_fault)
    fault = replay(log_path, "auto", "hashlife").fault
    assert fault == Divergence(4, "step", generation, 2**60, 2**50, (1, 0))
