import numpy as np
import pytest

from gpulife import GpulifeError, Pattern, Universe, pattern_named
from gpulife.geometry import Box
from gpulife.history import ActionLog, Fill, History, Stamp, Step, Toggle, Transform, replay

EXPECTED_REFLECTIONS = {
    "move": np.copy,
    "rotate": lambda cells: np.rot90(cells, -1),
    "rotate_back": np.rot90,
    "flip_x": np.fliplr,
    "flip_y": np.flipud,
}


@pytest.mark.parametrize("rule", ["B3/S23", "345/2/4"])
@pytest.mark.parametrize(
    ("side", "engine", "should_spill"),
    [(520, "cpu", False), (520, "cpu", True), (512, "hashlife", False), (None, "auto", False)],
)
@pytest.mark.parametrize("size", [(5, 8), (401, 300)])
def test_reflections_match_numpy_across_the_seam(
    side, engine, should_spill, rule, size, log_path, request
):
    if should_spill:
        request.getfixturevalue("scratch_files")
    universe = Universe(side, side, rule, engine)
    cells = np.random.default_rng(1).integers(0, universe.rule.state_count, size[::-1])
    with History(universe, ActionLog(log_path)) as history:
        history.apply(Stamp(Pattern.from_array(cells), -3, -2))
        box, digests = (-3, -2, *size), []
        for operation, reflect in EXPECTED_REFLECTIONS.items():
            digests.append(universe.digest())
            box, cells = history.transform(box, Transform(operation, 1, -2), True), reflect(cells)
            assert np.array_equal(universe.to_array(box), cells)
            assert universe.population == np.count_nonzero(cells)
        for digest in reversed(digests):
            history.undo()
            assert universe.digest() == digest
    assert replay(log_path).fault is None


@pytest.mark.parametrize("size", [(4, 7), (7, 4), (3, 9), (1, 2)])
@pytest.mark.parametrize("operations", [["rotate"] * 4, ["rotate", "rotate_back"]])
def test_rotations_return_to_the_start_over_other_cells(size, operations):
    history = History(Universe(64, 64, engine="cpu"))
    history.apply(Fill((0, 0, 64, 64), 0.5, 1))
    box = start_box = Box(20, 20, *size)
    digest = history.universe.digest()
    for operation in operations:
        box = history.transform(box, Transform(operation), continues=True)
    assert (box, history.universe.digest()) == (start_box, digest)


@pytest.mark.parametrize("joins", [False, True])
def test_move_over_other_cells_loses_nothing_even_after_undo(joins, log_path):
    universe = Universe(64, 64, "345/2/4", "cpu")
    with History(universe, ActionLog(log_path)) as history:
        history.apply(Stamp(Pattern.from_array([[1, 0, 2, 0, 3, 1, 2, 0, 0, 0]]), 0, 0))
        box = start_box = Box(0, 0, 3, 1)
        for _ in range(4):
            box = history.transform(box, Transform(dx=1), True, joins)
        assert history.undo() == (box, start_box if joins else Box(3, 0, 3, 1))
        assert history.redo().after == box
        history.transform(box, Transform(dx=3), True)
        assert universe.to_array((0, 0, 10, 1)).tolist() == [[0, 0, 0, 0, 3, 1, 2, 1, 0, 2]]
    assert replay(log_path).fault is None


def test_edit_ends_the_layer():
    history = History(Universe(64, 64, engine="cpu"))
    box = history.transform((0, 0, 3, 3), Transform(dx=1))
    history.apply(Toggle(2, 2))
    history.transform(box, Transform(dx=1), continues=True)
    assert history.universe.bounding_box() == (3, 2, 1, 1)


def test_advance_ignores_and_preserves_neighbours_and_grows_the_box():
    history, glider = History(Universe(64, 64, engine="cpu")), pattern_named("glider")
    expected = Universe(64, 64, engine="cpu")
    expected.stamp(glider, 62, 62)
    expected.step(40)
    history.apply(Stamp(glider, 62, 62))
    box = Box(62, 62, 3, 3)
    for x in (61, 1, 2):
        history.apply(Toggle(x, 2))
        expected.toggle(x, 2)
    for _ in range(40):
        box = history.transform(box, Transform("advance"), continues=True)
    assert history.universe.digest() == expected.digest()
    assert history.universe.generation == 0
    assert box == (62, 62, 13, 13)
    assert history.transform((5, 5, 20, 20), Transform("shrink")) == (8, 8, 3, 3)


@pytest.mark.parametrize(
    ("rule", "box", "transform", "message"),
    [
        ("B3/S23", (0, 0, 9, 3), Transform(dx=-1), "cannot move .* outside the 64x20 plane"),
        ("B3/S23", (0, 0, 9, 3), Transform("rotate"), "cannot rotate .* outside"),
        ("B3/S23", (0, 0, 30, 3), Transform("rotate"), "does not fit"),
        ("B3/S23", (0, 0, 9, 3), Transform("advance"), "cannot advance .* outside"),
        ("B03/S23", (0, 0, 9, 3), Transform("advance"), "B0"),
        ("B3/S23", (40, 0, 9, 3), Transform("shrink"), "no live cells"),
    ],
)
def test_impossible_transform_changes_nothing(rule, box, transform, message):
    universe = Universe(64, 20, rule, "cpu", wraps=False)
    universe.fill((0, 0, 9, 3), 1)
    history, digest = History(universe), universe.digest()
    with pytest.raises(GpulifeError, match=message):
        history.transform(box, transform)
    assert (universe.digest(), history.can_undo) == (digest, False)


def test_huge_pattern_is_transformed_without_expansion(log_path):
    universe = Universe(engine="hashlife")
    with History(universe, ActionLog(log_path)) as history:
        history.apply(Stamp(pattern_named("gosper-gun"), 0, 0))
        history.apply(Step(10**12))
        box, digest = universe.bounding_box(), universe.digest()
        for transform in [Transform(dx=1), *[Transform("rotate")] * 4, Transform(dx=-1)]:
            box = history.transform(box, transform, continues=True)
            assert universe.bounding_box() == box
        assert universe.digest() == digest
        history.transform(box, Transform("advance"))
        digest = universe.digest()
        history.undo()
        history.apply(Step(1))
        assert universe.digest() == digest
        history.rewind(10**12 - 1)
    assert replay(log_path).fault is None
