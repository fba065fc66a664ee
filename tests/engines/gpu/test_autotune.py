import pytest

from gpulife import Universe
from gpulife.backends.dense import device
from gpulife.engines.gpu import autotune
from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.geometry import Grid
from gpulife.rules import Rule


@pytest.fixture
def timed_configs(gpu, cache_directory, monkeypatch):
    """Replace the clock: depth 12 with one multiplier shift is fastest, and 32 rows at depth 1."""
    configs = []

    def measure_pass(engine, run_passes):
        run_passes(1)
        if not hasattr(run_passes, "args"):
            return 1e-5
        configs.append(config := run_passes.args[0])
        is_best = config.generations == 12, config.multiplier_shift_count == 1
        return config.generations * 1e-9 / (1 + sum(is_best) + (config.max_rows_per_lane == 32))

    monkeypatch.setattr(autotune, "SCRATCH_SIDES", (128,))
    monkeypatch.setattr(autotune, "_measure_pass", measure_pass)
    return configs


def test_long_job_adopts_and_caches_fastest_configuration(timed_configs, monkeypatch):
    universe, reference = (Universe(130, 70, engine=name) for name in ("cupy", "reference"))
    for instance in universe, reference:
        instance.randomize(0.4, seed=1)
    threshold = 10**5 * 130 * 70 / universe._backend.engine.update_rate
    monkeypatch.setattr(device, "MIN_TUNING_JOB_SECONDS", threshold)
    universe.prepare(1000)
    assert not timed_configs

    universe.prepare(10**18)
    engine = universe._backend.engine
    deep, middle, single = engine.kernel_configs.dense
    assert (deep.generations, deep.multiplier_shift_count, middle.generations) == (12, 1, 4)
    assert (single.max_rows_per_lane, universe.pass_depth) == (32, 36)
    assert engine.update_rate == pytest.approx(128 * 128 * 3e9)
    assert engine.tile_costs.per_call == pytest.approx(1e-5 * engine.update_rate)
    for instance in universe, reference:
        instance.step(17)
    assert universe.digest() == reference.digest()

    timed_configs.clear()
    later_engine = CupyEngine(Grid(64, 64), Rule())
    assert later_engine.is_tuned
    assert (later_engine.kernel_configs, later_engine.tile_costs) == (
        engine.kernel_configs,
        engine.tile_costs,
    )
    assert not timed_configs
    assert not CupyEngine(Grid(64, 64, 2), Rule("23/3/3")).is_tuned
    monkeypatch.setattr(engine.device, "driver_version", 1)
    assert not CupyEngine(Grid(64, 64), Rule()).is_tuned


def test_many_short_steps_add_up_to_a_long_job(gpu, monkeypatch):
    universe, tuning_generations = Universe(64, 8, engine="cupy", skip_settled=False), []
    engine = universe._backend.engine
    monkeypatch.setattr(engine, "is_tuned", False)
    monkeypatch.setattr(engine, "update_rate", 64 * 8 * 8 / device.MIN_TUNING_JOB_SECONDS * 2.5)
    monkeypatch.setattr(
        engine, "tune_kernels", lambda: tuning_generations.append(universe.generation)
    )
    for _ in range(3):
        universe.step(8)
    assert tuning_generations == [16]
