"""The window's model on a streamed universe."""

from gpulife import Universe
from gpulife.backends.partitioned.sweep import Worker
from gpulife.history import Toggle, inverses
from gpulife.viewer.simulation import pacing
from tests.viewer.headless import wait_until_idle


def create_soup(**options):
    universe = Universe(200, 1500, engine="cpu", **options)
    universe.randomize(0.4, seed=5)
    return universe


def test_runs_and_steps_use_short_sweeps(start_viewer, monkeypatch):
    step, sweep_lengths = Worker.step, set()

    def record_step(worker, generations):
        sweep_lengths.add(generations)
        step(worker, generations)

    monkeypatch.setattr(Worker, "step", record_step)
    # Every sweep exceeds these budgets.
    for name in "STEP_BUDGET_SECONDS", "MAX_STEP_SECONDS":
        monkeypatch.setattr(pacing, name, 0)
    monkeypatch.setattr(inverses, "MAX_SWEEP_SECONDS", 0)
    controller, expected = start_viewer(lambda: create_soup(memory_limit=80_000)), create_soup()
    simulation, universe = controller.simulation, controller.worker.history.universe
    simulation.run_to_generation(lambda _: 100)
    wait_until_idle(controller, lambda: simulation.frame.generation == 100)
    simulation.apply_edit(Toggle(3, 4))
    simulation.step_once(100)
    wait_until_idle(controller, lambda: simulation.frame.generation == 200)
    expected.step(100)
    expected.toggle(3, 4)
    expected.step(100)
    assert universe.digest() == expected.digest()
    assert max(sweep_lengths) == 8 < universe.pass_depth
