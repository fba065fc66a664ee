import math
import tracemalloc
from types import SimpleNamespace

import pytest

from gpulife import GpulifeError, Pattern, Universe
from gpulife.errors import FileError, SizeError
from gpulife.history import (
    ActionLog,
    Batch,
    Budget,
    Clear,
    Fill,
    History,
    SetRule,
    Stamp,
    Step,
    Stroke,
    Toggle,
    inverses,
    patches,
    replay,
)
from gpulife.library import pattern_named
from tests.support.actions import OPERATIONS, ActionGenerator

GLIDER = pattern_named("glider")


def get_state(universe):
    return universe.digest(), universe.generation, universe.rule


def create_soup(side=200, generations=0, rule="B3/S23"):
    universe = Universe(side, side, rule, "cpu")
    universe.randomize(0.5, 1)
    universe.step(generations)
    return universe


def undo_all(history):
    """Empty the undo stack, and return its entry count."""
    entry_count = 0
    while history.can_undo:
        history.undo()
        entry_count += 1
    return entry_count


@pytest.fixture
def exhaust_disk(scratch_files, monkeypatch):
    return lambda: monkeypatch.setattr(
        patches.shutil, "disk_usage", lambda _: SimpleNamespace(free=0)
    )


@pytest.mark.parametrize("replay_limit", [-1, math.inf], ids=["full_copies", "replay_sequences"])
@pytest.mark.parametrize("should_spill", [False, True], ids=["memory", "disk"])
@pytest.mark.parametrize("seed", range(8))
def test_random_operations_match_model_of_state_stacks(
    seed, should_spill, replay_limit, request, monkeypatch
):
    if should_spill:
        request.getfixturevalue("scratch_files")
    monkeypatch.setattr(inverses, "_MAX_REPLAY_SECONDS_PER_BYTE", replay_limit)
    generator = ActionGenerator(seed)
    check_random_operations(generator, generator.create_universe("cpu", (50, 64, 130)))


@pytest.mark.parametrize("should_spill", [False, True], ids=["memory", "disk"])
@pytest.mark.parametrize(
    ("side", "engine"), [(None, "auto"), (None, "cpu"), (2**40, "auto"), (128, "hashlife")]
)
def test_random_operations_on_quadtrees_match_model(side, engine, should_spill, request):
    if should_spill:
        request.getfixturevalue("scratch_files")
    check_random_operations(ActionGenerator(should_spill), Universe(side, side, engine=engine))


def check_random_operations(generator, universe):
    history = History(universe)
    # The model's stacks contain (state, reset state) pairs.
    undo_stack, redo_stack, reset_state, previous_operation = [], [], None, None
    for operation in generator.choices(OPERATIONS, k=80):
        state = get_state(history.universe)
        if operation in ("undo", "redo", "reset"):
            reset_stack = [(reset_state, None)] if reset_state else []
            source = {"undo": undo_stack, "redo": redo_stack, "reset": reset_stack}[operation]
            assert getattr(history, f"can_{operation}") == bool(source)
            getattr(history, operation)()
            if source:
                (redo_stack if operation == "undo" else undo_stack).append((state, reset_state))
                state, reset_state = source.pop()
                redo_stack = [] if operation == "reset" else redo_stack
                previous_operation = operation
            assert get_state(history.universe) == state
            continue
        if not operation == previous_operation == "step":
            undo_stack.append((state, reset_state))
        action = generator.create_action(operation, history.universe)
        expected = history.universe.copy()
        size = expected.width, expected.height
        history.apply(action)
        for child in getattr(action, "actions", [action]):
            for primitive in getattr(child, "actions", [child]):
                if isinstance(primitive, Step):
                    reset_state = reset_state or get_state(expected)
                elif primitive == Clear() or getattr(primitive, "box", ())[2:] == size:
                    reset_state = None
                primitive.apply_to(expected)
        assert history.universe.digest() == expected.digest()
        redo_stack, previous_operation = [], operation


@pytest.mark.parametrize("side", [None, 2**60])
def test_undo_costs_no_time_by_area_or_population(side):
    history = History(Universe(side, side))
    actions = [
        Stamp(GLIDER, -(2**55), 2**54),
        Step(10**15),
        Fill((-5, -7, 2**50, 2**49), 1),
        Stroke([(-9, -9), (900, 50)], 0),
        Fill((3, 3, 2**48, 2**48), 0),
        Step(2),
        Clear(),
    ]
    states = []
    for action in actions:
        states.append(get_state(history.universe))
        history.apply(action)
    assert len(set(states)) == len(actions)
    for state in reversed(states):
        history.undo()
        assert get_state(history.universe) == state
    for state in states[1:]:
        history.redo()
        assert get_state(history.universe) == state
    history.reset()
    assert get_state(history.universe) == states[1]


def test_undo_on_dense_engine_does_not_replay_a_hashlife_step():
    history = History(Universe())
    for action in (Stamp(GLIDER, 0, 0), Step(10**15), Stamp(GLIDER, 0, 0)):
        history.apply(action)
    state = get_state(history.universe)
    history.apply(Clear())
    history.switch_engine("cpu")
    history.undo()
    assert get_state(history.universe) == state


def test_step_with_max_seconds_records_completed_generations(log_path, monkeypatch):
    monkeypatch.setattr("gpulife.backends.hashlife.backend.BATCH_NODE_COUNT", 16)
    with History(Universe(engine="hashlife"), ActionLog(log_path)) as history:
        history.apply(Fill((-300, -300, 600, 600), 0.4, 1))
        initial_state = get_state(history.universe)
        history.apply_step(10**9, max_seconds=0)
        assert (history.universe.generation, history.can_reset) == (0, False)
        while history.universe.generation <= 256:
            history.apply_step(10**9 - history.universe.generation, max_seconds=0)
        final_state = get_state(history.universe)
        history.undo()
        assert get_state(history.universe) == initial_state
        history.redo()
    result = replay(log_path)
    assert (result.fault, get_state(result.universe)) == (None, final_state)


def test_unfinished_step_reuses_its_restore_point_until_an_edit(monkeypatch):
    history = History(Universe(engine="hashlife"))
    history.apply(Fill((-300, -300, 600, 600), 0.4, 1))
    create_restore_point, calls = inverses.ChangeRecorder.create_restore_point, []
    monkeypatch.setattr(
        inverses.ChangeRecorder,
        "create_restore_point",
        lambda recorder: calls.append(recorder) or create_restore_point(recorder),
    )
    for _ in range(3):
        history.apply_step(0)
    assert (history.universe.generation, len(calls)) == (0, 1)
    history.apply(Toggle(1000, 1000))
    edited_state = get_state(history.universe)
    history.apply_step(1)
    history.undo()
    assert get_state(history.universe) == edited_state


def test_step_that_raises_records_completed_generations(log_path):
    with History(Universe(), ActionLog(log_path)) as history:
        history.apply(Stamp(GLIDER, 0, 0))
        with pytest.raises(SizeError, match="limit of x and y"):
            history.apply_step(2**70)
        final_state = get_state(history.universe)
        assert history.universe.generation > 2**63
        history.undo()
        assert (history.universe.generation, history.universe.population) == (0, 5)
        history.redo()
    result = replay(log_path)
    assert (result.fault, get_state(result.universe)) == (None, final_state)


def test_joined_strokes_share_one_undo_entry():
    history = History(create_soup())
    initial_state = get_state(history.universe)
    for x in range(5):
        history.apply(Stroke([(9 * x, 0), (9 * x + 20, -30)]), joins=x > 0)
    final_state = get_state(history.universe)
    assert undo_all(history) == 1
    assert get_state(history.universe) == initial_state
    history.redo()
    assert get_state(history.universe) == final_state


def test_action_after_undo_does_not_join():
    history = History(create_soup())
    history.apply(Toggle(0, 0))
    history.apply(Toggle(1, 0))
    history.undo()
    history.apply(Toggle(2, 0), joins=True)
    assert undo_all(history) == 2


def test_reset_discards_edits_after_first_step_and_is_undoable():
    history = History(create_soup())
    history.apply(Toggle(0, 0))
    history.apply(Step(0))
    assert not history.can_reset
    initial_state = get_state(history.universe)
    for action in (Step(5), Stamp(GLIDER, 3, 3), SetRule("345/2/4"), Step(6)):
        history.apply(action)
    final_state = get_state(history.universe)
    history.reset()
    assert (get_state(history.universe), history.can_reset) == (initial_state, False)
    history.undo()
    assert (get_state(history.universe), history.can_reset) == (final_state, True)


@pytest.mark.parametrize(
    "invalid_action",
    [
        Stamp(Pattern.from_array([[1] * 201]), 0, 0),
        Stamp(Pattern.from_array([[3]]), 0, 0, "replace"),
        Stamp(GLIDER, 0, 0, "and"),
        Stroke([(0, 0)], 2),
        Fill((0, 0, 201, 1)),
        SetRule("B3/S23:T9,9"),
        "step",
    ],
    ids=lambda invalid_action: type(invalid_action).__name__,
)
def test_invalid_action_leaves_state_and_stacks_unchanged(invalid_action):
    history = History(create_soup())
    history.apply(Toggle(0, 0))
    history.undo()
    initial_state = get_state(history.universe)
    for action in (invalid_action, Batch([Toggle(1, 1), Step(3), Clear(), invalid_action])):
        with pytest.raises(GpulifeError):
            history.apply(action)
        assert get_state(history.universe) == initial_state
        assert (history.can_undo, history.can_redo, history.can_reset) == (False, True, False)


def test_edit_memory_is_bounded_by_covered_region():
    history = History(create_soup(8192, 1))
    edits = [Toggle(5, 5), Stamp(GLIDER, -1, -1), Fill((9, 9, 99, 99)), SetRule("B36/S23")]
    edits.append(Stroke([(0, 0), (8191, 8191)]))
    for edit in edits:
        history.apply(edit)  # Compile the kernels initial_state memory is traced.
    tracemalloc.start()
    for edit in edits:
        history.apply(edit)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 8192**2 / 8 / 4


def test_consecutive_steps_read_no_cells(monkeypatch):
    history = History(create_soup())
    history.apply(Step(1))
    for name in ("get_region", "digest", "population"):
        monkeypatch.setattr(Universe, name, property(lambda _: pytest.fail("read cells")))
    for _ in range(10):
        history.apply(Step(1))
    assert history.universe.generation == 11


def test_edited_soup_is_restored_without_scratch_file(scratch_files):
    history = History(create_soup(4096))
    history.apply(Toggle(1, 2))
    initial_state = get_state(history.universe)
    history.apply(Step(3))
    assert not scratch_files
    history.reset()
    assert get_state(history.universe) == initial_state


def test_large_state_spills_once_and_is_released_on_close(scratch_files, monkeypatch):
    monkeypatch.setattr(inverses, "_MAX_REPLAY_SECONDS_PER_BYTE", math.inf)
    history = History(create_soup(generations=1))
    initial_state = get_state(history.universe)
    for action in (Step(3), Toggle(1, 1), Step(3), Toggle(2, 2), Step(3)):
        history.apply(action)
    history.reset()
    assert get_state(history.universe) == initial_state
    assert [file.closed for file in scratch_files] == [False]
    history.close()
    assert scratch_files[0].closed


def test_first_step_raises_if_restore_point_does_not_fit_on_disk(exhaust_disk):
    exhaust_disk()
    history = History(create_soup(generations=1))
    with pytest.raises(FileError, match="for undo and reset"):
        history.apply(Step(1))
    assert (history.universe.generation, history.can_undo) == (1, False)


def test_reset_and_undo_succeed_on_full_disk(exhaust_disk, monkeypatch):
    monkeypatch.setattr(inverses, "_MAX_REPLAY_SECONDS_PER_BYTE", -1)
    history = History(create_soup(generations=1))
    initial_state = get_state(history.universe)
    history.apply(Step(9))
    final_state = get_state(history.universe)
    exhaust_disk()
    history.reset()
    assert get_state(history.universe) == initial_state
    history.undo()
    assert get_state(history.universe) == final_state


@pytest.mark.parametrize(
    ("budget", "min_count", "max_count"),
    [(Budget(entries=7), 7, 7), (Budget(memory=40_000), 3, 12), (Budget(memory=0), 1, 1)],
)
def test_budget_evicts_oldest_entries_but_not_reset_point(budget, min_count, max_count):
    history = History(create_soup(), budget=budget)
    initial_state = get_state(history.universe)
    for x in range(20):
        history.apply(Step(2))
        history.apply(Fill((x, x, 150, 150), 0.5, x))
    assert min_count <= undo_all(history) <= max_count
    history.reset()
    assert get_state(history.universe) == initial_state


def test_disk_budget_closes_oldest_scratch_files(scratch_files):
    history = History(create_soup(), budget=Budget(disk=3 * patches.MIN_DISK_BYTES))
    for x in range(10):
        history.apply(Fill((x, x, 150, 150), 0.5, x))
    assert [file.closed for file in scratch_files] == [True] * 7 + [False] * 3


def test_switch_engine_preserves_undo_stack():
    history = History(create_soup(70))
    initial_state = get_state(history.universe)
    history.apply(Step(4))
    history.switch_engine("reference")
    with pytest.raises(GpulifeError, match="unknown engine"):
        history.switch_engine("nonexistent")
    history.apply(Step(4))
    assert history.universe.digest() == create_soup(70, 8).digest()
    assert undo_all(history) == 1
    assert (get_state(history.universe), history.universe.engine) == (initial_state, "reference")


def test_replace_universe_clears_stacks_and_reset_point():
    history, replacement = History(create_soup()), create_soup(70)
    for action in (Step(1), Toggle(0, 0)):
        history.apply(action)
    history.undo()
    history.replace_universe(replacement)
    assert history.universe is replacement
    assert not (history.can_undo or history.can_redo or history.can_reset)


@pytest.mark.parametrize(
    "edit",
    [Step(1), Toggle(0, 0), Stamp(GLIDER, 0, 0), Fill((0, 0, 9, 9)), Fill((0, 0, 9, 9), 0)],
    ids=lambda edit: type(edit).__name__,
)
def test_universe_reports_soup_until_cells_change(edit):
    universe = create_soup()
    universe.step(0)
    universe.rule = "345/2/4"
    assert universe.soup == universe.copy().soup == (0.5, 1)
    edit.apply_to(universe)
    assert universe.soup is universe.copy().soup is None
    universe.clear()
    assert universe.soup.density == 0


def test_scratch_file_needs_no_writable_cache_directory(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(patches, "get_cache_directory", lambda: tmp_path / "file" / "cache")
    with patches.create_scratch_file(3) as file:
        assert file.write(b"abc") == 3
