"""History rules on every engine and backend, and wherever a universe's cells go."""

import json
from dataclasses import replace

import numpy as np
import pytest

from gpulife import Pattern, Rule, Universe, load, pattern_named, save
from gpulife.backends.transposed import TransposedBackend
from gpulife.errors import FileError
from gpulife.history import ActionLog, History, SetRule, Stamp, Step, Toggle
from gpulife.history.log_reader import LogPlayer, read_log
from gpulife.imaging.palettes import PALETTES
from gpulife.imaging.pictures import render_picture
from gpulife.imaging.themes import THEMES
from gpulife.viewer.model.pattern_summary import summarize_file
from tests.backends.test_partitioned import create_partitioned_universe
from tests.backends.test_scheduler import create_tracking_universe
from tests.backends.test_streamed import create_pair
from tests.support.cells import trim_array
from tests.support.command import invoke_cli
from tests.support.engines import require_wgpu
from tests.support.fake_gpu import use_gpu_or_fake_driver
from tests.support.history_rules import generate_marked_states

RULE = "LifeHistory"
ALL_STATES = np.arange(7, dtype=np.uint8)[None]
LIVE_STATES = [[0, 1, 0, 1, 0, 1, 0]]


def compare_with_reference(engine, size, wraps=True, step_lengths=(1, 2, 9, 40)):
    states = generate_marked_states(*size)
    universe = Universe.from_array(states, RULE, engine, wraps=wraps)
    reference = Universe.from_array(states, RULE, "reference", wraps=wraps)
    for length in step_lengths:
        universe.step(length)
        reference.step(length)
        np.testing.assert_array_equal(universe.to_array(), expected := reference.to_array())
    assert universe.population == (expected & 1).sum()
    assert universe.compute_density_map(2048)[0, 0] == pytest.approx((expected & 1).mean())


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize("size", [(1, 1), (65, 33), (1100, 131)])
def test_cpu_matches_reference(size, wraps):
    compare_with_reference("cpu", size, wraps)


@pytest.mark.parametrize("wraps", [True, False])
def test_tile_passes_partitions_and_streaming_match_dense_steps(wraps):
    size, pattern = (1024, 1500), Pattern.from_array(generate_marked_states(90, 700))
    streamed, dense = create_pair(*size, RULE, wraps=wraps, skip_settled=False)
    tracking = create_tracking_universe(*size, RULE, wraps=wraps)
    partitioned = create_partitioned_universe(*size, RULE, wraps=wraps)
    results = set()
    for universe in dense, streamed, tracking, partitioned:
        universe.stamp(pattern, 0, 800)
        universe.step(150)
        results.add((universe.digest(), universe.population))
    assert len(results) == 1


def test_transposed_grid_keeps_marks(monkeypatch):
    monkeypatch.setattr("gpulife.backends.registry.MAX_UNUSED_BYTES", 0)
    states, rule = generate_marked_states(5, 300), "MAPG7ddLdFc/oxROp+VDtxHLgHistory"
    universe = Universe.from_array(states, rule, "cpu")
    assert isinstance(universe.backend, TransposedBackend)
    universe.step()
    expected = universe.rule.family.compute_next_states(np.pad(states, 1, "wrap"))
    np.testing.assert_array_equal(universe.to_array(), expected)
    assert universe.population == (expected & 1).sum()


def test_hashlife_matches_reference():
    compare_with_reference("hashlife", (128, 64))


def test_wgpu_matches_reference():
    require_wgpu()
    compare_with_reference("wgpu", (131, 70), wraps=False, step_lengths=(1, 1))


def test_cuda_matches_reference():
    with use_gpu_or_fake_driver("cuda"):
        compare_with_reference("cuda", (131, 70), wraps=False, step_lengths=(1, 1))


@pytest.mark.parametrize("engine", ["auto", "cpu"])
def test_infinite_plane_matches_reference(engine):
    states = generate_marked_states(70, 50)
    universe = Universe(rule=RULE, engine=engine)
    universe.stamp(Pattern.from_array(states), -9, -9)
    reference = Universe.from_array(np.pad(states, 40), RULE, "reference")
    universe.step(35)
    reference.step(35)
    np.testing.assert_array_equal(universe.to_array(), trim_array(reference.to_array()))
    assert universe.population == reference.population == universe.to_pattern().population


def test_hashlife_counts_live_cells_of_a_long_trail():
    universe = Universe(rule=RULE, engine="hashlife")
    universe.stamp(pattern_named("glider"), 0, 0)
    universe.step(4 << 40)
    assert (universe.population, universe.bounding_box().width) == (5, 3 + (1 << 40))


@pytest.mark.parametrize(
    ("source_rule", "rule", "expected"),
    [
        (RULE, "Life", LIVE_STATES),
        (RULE, "23/3/7", LIVE_STATES),
        (RULE, "HighLifeHistory", ALL_STATES.tolist()),
        ("23/3/7", RULE, [[0, 1, 0, 0, 0, 0, 0]]),
    ],
)
def test_conversion_between_rules_keeps_live_cells(tmp_path, source_rule, rule, expected):
    source, target = (
        Universe.from_array(ALL_STATES, source_rule, "cpu"),
        Universe(7, 1, rule, "cpu"),
    )
    target.stamp(pattern := source.to_pattern(), 0, 0)
    save(source, path := tmp_path / "source.rle")
    source.rule = rule
    for result in source, target, load(path, rule=rule), Pattern.from_text(pattern.to_rle(rule)):
        assert result.to_array().tolist() == expected


@pytest.mark.parametrize(
    ("file_rule", "rule", "expected"),
    [("SomeTable", RULE, [[1, 2, 3]]), ("B03/S23History", "Life", [[1, 0, 1]])],
)
def test_rule_overrides_unsupported_rule_of_file(tmp_path, file_rule, rule, expected):
    (path := tmp_path / "in.rle").write_text(f"x = 3, y = 1, rule = {file_rule}\nABC!")
    assert load(path, rule=rule).to_array().tolist() == expected


def test_toggle_inverts_liveness():
    universe = Universe.from_array(ALL_STATES, RULE, "cpu")
    for x in range(7):
        universe.toggle(x, 0)
    assert (1 - universe.to_array()).tolist() == LIVE_STATES


def test_equal_patterns_have_equal_hashes_under_any_rule():
    pattern = Pattern.from_array(ALL_STATES)
    marked = replace(pattern, rule=Rule(RULE))
    assert (pattern.population, marked.population, hash(marked)) == (6, 3, hash(pattern))


@pytest.mark.parametrize("suffix", [".rle", ".mc", ".gpulife"])
def test_file_keeps_marks(tmp_path, suffix):
    universe = Universe.from_array(generate_marked_states(70, 66), RULE, "cpu")
    save(universe, path := tmp_path / f"out{suffix}")
    loaded = load(path, engine="cpu")
    assert (loaded.rule, loaded.digest()) == (universe.rule, universe.digest())


@pytest.mark.parametrize("suffix", [".cells", ".lif", ".png"])
def test_two_state_format_drops_marks_only_on_request(tmp_path, suffix):
    universe, path = Universe.from_array(ALL_STATES, RULE, "cpu"), tmp_path / f"out{suffix}"
    with pytest.raises(FileError, match="lose the rule LifeHistory and its states"):
        save(universe, path)
    save(universe, path, cells_only=True)
    assert trim_array(load(path).to_array()).tolist() == [[1, 0, 1, 0, 1]]


@pytest.mark.parametrize(
    ("cells", "expected", "warns"), [("CFGHMpA", [3, 6, 1, 0, 1, 1], True), ("CF", [3, 6], False)]
)
def test_super_file_warns_of_dropped_states(caplog, cells, expected, warns):
    pattern = Pattern.from_text(f"x = 0, y = 0, rule = LifeSuper\n{cells}!")
    assert (pattern.rule, pattern.to_array().tolist()) == (Rule(RULE), [expected])
    assert ("states 7 to 25" in caplog.text) == warns


def test_pattern_browser_shows_the_warning(tmp_path):
    (path := tmp_path / "super.rle").write_text("x = 2, y = 1, rule = LifeSuper\nMB!")
    summary = summarize_file(path, 2)
    assert "states 7 to 25" in summary.comments
    assert summary.thumbnail.max(axis=0).tolist() == [255, 32]


def test_undo_and_replay_restore_marks(tmp_path):
    universe = Universe.from_array(generate_marked_states(64, 64), RULE, "cpu")
    pattern, digests = universe.to_pattern((0, 0, 9, 9)), []
    actions = (
        Step(3),
        Toggle(1, 1),
        SetRule("23/3/8"),
        Stamp(pattern, 20, 20),
        Step(2),
        SetRule(RULE),
    )
    with ActionLog(path := tmp_path / "log") as log:
        history = History(universe, log=log)
        for action in actions:
            digests.append(universe.digest())
            history.apply(action)
        for digest in reversed(digests):
            history.undo()
            assert universe.digest() == digest
    player = LogPlayer("cpu", 1)
    for line in read_log(path):
        player.play_line(line)
        assert player.universe.digest() == line.record["digest"]


def test_checkpoint_without_marks_resumes(tmp_path):
    (path := tmp_path / "in.rle").write_text(f"x = 5, y = 3, rule = {RULE}\nB.A$3.C.D$.3A!")
    arguments = "run", path, "--checkpoint", tmp_path / "run.gpulife", "--json"
    # This is the checkpoint that versions without marks wrote for the file.
    assert invoke_cli(*arguments, "-g", 4, "--rule", "Life").exit_status == 0
    summary = json.loads(invoke_cli(*arguments, "-g", 8).stdout)
    assert (summary["generation"], summary["population"], summary["rule"]) == (8, 5, "B3/S23")


@pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.name)
def test_states_have_distinct_colours(theme):
    for colours in theme.compute_colour_table(False, 7, has_marks=True)[:, :7].astype(int):
        distances = np.abs(colours[:, None] - colours).sum(axis=2)
        assert distances[np.triu_indices(7, 1)].min() > 60


def test_picture_shows_marks():
    image = render_picture(Universe.from_array(ALL_STATES, RULE, "cpu"), size=7).convert("RGB")
    np.testing.assert_array_equal(image, PALETTES["night"].compute_state_colours(7, True)[None, :7])
