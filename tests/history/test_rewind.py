import random

import pytest

from gpulife import Universe
from gpulife.errors import ArgumentError
from gpulife.history import (
    ActionLog,
    Batch,
    Budget,
    Clear,
    Fill,
    History,
    SetRule,
    Step,
    Toggle,
    replay,
    trajectories,
)
from gpulife.history.inverses import ChangeRecorder


def get_state(universe):
    return universe.digest(), universe.generation, universe.rule


def create_history(side=128, engine="cpu", **options):
    history = History(Universe(side, side, engine=engine), **options)
    history.apply(Fill((10, 10, 50, 50), 0.4, 1))
    return history


@pytest.mark.parametrize(("side", "engine"), [(70, "cpu"), (128, "hashlife"), (None, "auto")])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("replay_limit", [-1, 1], ids=["copies", "replay sequences"])
def test_random_operations_match_model_of_timelines_and_replay(
    side, engine, seed, replay_limit, log_path, monkeypatch
):
    monkeypatch.setattr("gpulife.history.inverses._MAX_REPLAY_SECONDS_PER_BYTE", replay_limit)
    monkeypatch.setattr(trajectories, "MIN_CHECKPOINT_SECONDS", 0)
    generator = random.Random(seed)
    with create_history(side, engine, log=ActionLog(log_path)) as history:
        universe = history.universe
        # A timeline holds the last state at each generation up to the current one.
        timeline, undo_stack, redo_stack = [get_state(universe)], [], []
        for _ in range(70):
            operation = generator.choice(["step", "step", "edit", "rewind", "undo", "redo"])
            if operation in ("undo", "redo"):
                source, target = (undo_stack, redo_stack)[:: 1 if operation == "undo" else -1]
                if source:
                    getattr(history, operation)()
                    target.append(timeline)
                    timeline = source.pop()
            elif operation != "rewind" or universe.generation:
                undo_stack.append(timeline := list(timeline))
                timeline, redo_stack = list(timeline), []
                if operation == "step":
                    history.split_steps()
                    for _ in range(generator.randint(1, 20)):
                        history.apply_step(1)
                        timeline.append(get_state(universe))
                elif operation == "edit":
                    fill = Fill((20, 20, 30, 30), 0.4, generator.randrange(99))
                    rule = SetRule(generator.choice(["B3/S23", "345/2/4"]))
                    history.apply(generator.choice([fill, rule, Batch([Clear(), fill])]))
                    timeline[-1] = get_state(universe)
                else:
                    generation = generator.randrange(universe.generation)
                    history.rewind(generation)
                    del timeline[generation + 1 :]
            assert get_state(universe) == timeline[-1]
    result = replay(log_path)
    assert result.fault is None
    assert get_state(result.universe) == timeline[-1]


def test_repeated_rewinds_recompute_few_generations(monkeypatch):
    monkeypatch.setattr(trajectories, "MIN_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("gpulife.history.inverses._MAX_REPLAY_SECONDS_PER_BYTE", -1)
    history = create_history()
    history.apply(Step(20_000))
    history.rewind(19_999)
    counts, apply_step = [], ChangeRecorder.apply_step

    def count_step(recorder, *arguments):
        start_generation = recorder.universe.generation
        apply_step(recorder, *arguments)
        counts.append(recorder.universe.generation - start_generation)

    monkeypatch.setattr(ChangeRecorder, "apply_step", count_step)
    for generation in range(19_998, 19_898, -1):
        history.rewind(generation)
    assert 0 < sum(counts) < 4000


def test_rewind_outlives_eviction_of_the_run_and_replays(log_path):
    with create_history(log=ActionLog(log_path), budget=Budget(entries=3)) as history:
        expected = get_state(history.universe)
        history.apply(Step(10))
        for generation in range(9, -1, -1):
            history.rewind(generation)
        assert get_state(history.universe) == expected
    assert replay(log_path).fault is None


def test_rewind_restores_the_reset_point_of_that_generation():
    history = create_history()
    expected = get_state(history.universe)
    for action in (Step(10), Clear(), Toggle(1, 1), Step(10)):
        history.apply(action)
    history.rewind(5)
    history.reset()
    assert get_state(history.universe) == expected


def test_interrupted_rewind_changes_nothing():
    def raise_interrupt():
        raise KeyboardInterrupt

    history = create_history()
    history.apply(Step(100))
    expected = get_state(history.universe)
    with pytest.raises(KeyboardInterrupt):
        history.rewind(50, raise_interrupt)
    assert get_state(history.universe) == expected
    history.undo()
    assert history.universe.generation == 0


@pytest.mark.parametrize("generation", [-1, 6, 13])
def test_unknown_generation_is_rejected(generation):
    universe = Universe(64, 64, engine="cpu")
    universe.generation = 7
    history = History(universe)
    history.apply(Step(5))
    with pytest.raises(ArgumentError, match=r"earliest known generation is 7|at most 12"):
        history.rewind(generation)
    assert universe.generation == 12


@pytest.mark.parametrize("is_batch", [False, True])
def test_steps_that_share_an_entry_with_an_edit_are_not_rewound(is_batch):
    history = create_history()
    history.apply(Step(5))
    if is_batch:
        history.apply(Batch([Toggle(1, 1), Step(5)]))
    else:
        history.apply(Toggle(1, 1), joins=True)
        history.apply(Step(5))
    assert history.earliest_generation == 10


def test_single_steps_do_not_evict_entries_that_share_a_large_copy(monkeypatch):
    monkeypatch.setattr("gpulife.history.inverses._MAX_REPLAY_SECONDS_PER_BYTE", float("inf"))
    universe = Universe(1024, 1024, engine="cpu")
    universe.fill((0, 0, 1000, 1000), 0.5, 1)
    history = History(universe, budget=Budget(memory=400_000))
    for _ in range(10):
        history.apply(Step(1))
        history.split_steps()
    for _ in range(10):
        history.undo()
    assert universe.generation == 0
