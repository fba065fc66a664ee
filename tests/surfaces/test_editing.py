"""Edits across each seam, with undo and replay."""

import numpy as np
import pytest

from gpulife import Pattern, Universe
from gpulife.errors import ArgumentError, SizeError
from gpulife.geometry import Viewport
from gpulife.history import ActionLog, Fill, History, Stamp, Step, Stroke, Toggle, Transform, replay
from gpulife.imaging.video_camera import render_unwrapped_view
from tests.support.surfaces import JOINED_SUFFIXES, create_soup

WRAPPING_SUFFIXES = [*JOINED_SUFFIXES, ":T0,45", ":T70,0"]
STATES = np.random.default_rng(3).integers(3, size=(9, 11))


@pytest.mark.parametrize("suffix", WRAPPING_SUFFIXES)
@pytest.mark.parametrize("position", [(-4, 20), (20, -3), (66, 10), (90, -50)])
def test_stamp_across_seam_reads_back(suffix, position):
    universe, box = create_soup("/2/3" + suffix), (*position, 11, 9)
    population = universe.population - np.count_nonzero(universe.to_array(box))
    universe.stamp(Pattern.from_array(STATES), *position, "replace")
    assert np.array_equal(universe.to_array(box), STATES)
    universe.fill(box, 1)
    assert universe.population == population + STATES.size
    universe.fill(box, 0)
    assert universe.population == population


@pytest.mark.parametrize("suffix", WRAPPING_SUFFIXES)
def test_stroke_and_video_view_follow_tiling(suffix):
    drawn, toggled = (Universe(rule="Life" + suffix, engine="cpu") for _ in range(2))
    Stroke([(-9, 8), (8, -9)]).apply_to(drawn)
    for x in range(-9, 9):
        if not toggled.cell(x, -1 - x):
            toggled.toggle(x, -1 - x)
    assert drawn.digest() == toggled.digest()
    view = render_unwrapped_view(drawn, Viewport(-12, -10, 30, 25, 0))
    assert np.array_equal(view > 0, drawn.to_array((-12, -10, 30, 25)))


@pytest.mark.parametrize("suffix", [":K70*+1,45", ":C70,45", ":S70", ":T0,45"])
def test_edits_undo_and_replay(suffix, tmp_path):
    universe, path = create_soup("Life" + suffix), tmp_path / "session.log"
    actions = [
        Stamp(Pattern.from_array(STATES % 2), -5, -4, "xor"),
        Fill((-30, -20, 70, universe.height), 0.3, 1),
        Step(5),
        Toggle(-1, -1),
        Stroke([(-9, 5), (100, -60)]),
    ]
    with ActionLog(path) as log, History(universe, log=log) as history:
        digests = []
        for action in actions:
            digests.append(universe.digest())
            history.apply(action)
        digests.append(universe.digest())
        history.transform((-3, -2, 9, 7), Transform("rotate", 1, -4))
        while digests:
            history.undo()
            assert universe.digest() == digests.pop()
        history.apply(Step(20))
    result = replay(path)
    assert not result.fault
    assert (result.universe.topology, result.universe.digest()) == (
        universe.topology,
        universe.digest(),
    )


def test_box_around_pole_does_not_clear_whole_sphere():
    universe = Universe(rule="Life:S10", engine="cpu")
    universe.randomize(1)
    universe.fill((-5, -5, 10, 10), 0)
    assert universe.population == 75


def test_strip_refuses_cells_beyond_its_border():
    universe = Universe(rule="Life:P0,10")
    assert (universe.width, universe.height, universe.surface) == (None, 10, None)
    with pytest.raises(ArgumentError, match="outside the strip of height 10"):
        universe.toggle(5, 10)
    with pytest.raises(ArgumentError, match="does not fit in a strip of height 10"):
        universe.fill((0, 0, 500, 11))
    with pytest.raises(SizeError, match="the strip has no size"):
        universe.randomize()
