"""Views, edits and previews on surfaces whose seams shift, mirror or rotate, and on tubes."""

from fractions import Fraction

import numpy as np
import pytest

from gpulife import Pattern, Universe
from gpulife.geometry import Box, Viewport
from gpulife.history import Step, Toggle
from gpulife.imaging.tiling import Tiling
from gpulife.rules.topology import parse_suffix
from gpulife.viewer.model.camera import Camera
from gpulife.viewer.model.commands.editing import show_rule_dialog
from gpulife.viewer.model.dialogs import NewUniverseDialog
from gpulife.viewer.rendering.index_maps import OUTSIDE, TEXEL_SHIFT, compute_view_maps
from gpulife.viewer.simulation.region_copy import RegionCopy
from tests.viewer.headless import click_canvas, wait_until_idle

JOINED_SUFFIXES = ["T38+5,27", "T38,27-4", "K38*,27", "K38*+1,27", "K38,27*", "C38,27", "S27"]


def create_universe(suffix):
    return Universe(rule=f"B3/S23:{suffix}", engine="cpu")


def render_canvas(universe, centre, scale):
    """Return a camera, and the byte of the view that each of its pixels shows."""
    tiling = Tiling.from_topology(universe.topology)
    camera = Camera.from_tiling(tiling, 120, 90).centre_on(centre, scale)
    viewport = camera.compute_viewport()
    image = tiling.compose_view(viewport, universe.render_view)
    maps = compute_view_maps(camera, viewport)
    assert maps.is_complete
    return camera, image[np.ix_(maps.y >> TEXEL_SHIFT, maps.x >> TEXEL_SHIFT)]


@pytest.mark.parametrize("suffix", [*JOINED_SUFFIXES, "K900*,700", "T0,27", "T700,0"])
def test_each_pixel_shows_the_cell_that_the_universe_has_there(suffix):
    universe = create_universe(suffix)
    universe.fill((-13, -13, 27, 27), 0.5, 1)
    camera, canvas = render_canvas(universe, (3, -2), Fraction(1))
    for y in range(0, 90, 7):
        for x in range(0, 120, 20):
            box = *camera.point_to_cell((x, y)), 20, 1
            assert canvas[y, x : x + 20].tolist() == universe.to_array(box)[0].tolist()
    assert canvas.any()


# The periods are whole blocks: as on a torus, a partial last block can fall between two pixels.
@pytest.mark.parametrize("suffix", ["T384+53,272", "K384*+1,268", "C380,276", "S300"])
@pytest.mark.parametrize("cell", [(0, 0), (299, 267), (77, 130)])
def test_zoomed_out_view_shows_each_copy_of_a_cell_within_a_block(suffix, cell):
    universe = create_universe(suffix)
    universe.toggle(*cell)
    camera, canvas = render_canvas(universe, (0, 0), Fraction(1, 8))
    left, top = camera.x.origin * 8, camera.y.origin * 8
    area = Box(left - 16, top - 16, 8 * 124, 8 * 94)
    copies = [box[:2] for box in camera.tiling.iter_copies(Box(*cell, 1, 1), area)]
    assert {camera.locate_cell(copy) for copy in copies} == {cell}
    expected = (np.array(copies) - (left, top)) // 8
    distances = abs(expected[:, None] - np.argwhere(canvas.T)).max(axis=2)
    is_interior = ((expected > 0) & (expected < (119, 89))).all(axis=1)
    assert distances.min(axis=0).max() <= 1
    assert distances[is_interior].min(axis=1).max() <= 1


@pytest.mark.parametrize("wraps", [True, False])
def test_strip_narrower_than_a_pixel_stays_visible(wraps):
    camera = Camera.from_tiling(Tiling(None, 20, wraps), 120, 90)
    camera = camera.centre_on((0, 10), Fraction(1, 2**40))
    y_map = compute_view_maps(camera, camera.compute_viewport()).y
    assert 3 <= np.count_nonzero((y_map >= 0) & (y_map % (2 * OUTSIDE) < 4)) <= 4
    assert len(camera.project_box(Box(0, 0, 5, 5))) == 1


@pytest.mark.parametrize("suffix", ["T38+5,27", "K38*,27", "C38,27", "S27", "T0,27"])
def test_click_stamp_and_clear_outside_act_on_the_cells_shown(start_viewer, suffix):
    controller = start_viewer(lambda: create_universe(suffix))
    universe, camera = controller.worker.history.universe, controller.navigator.camera
    camera = controller.navigator.camera = camera.centre_on((10, 0), Fraction(8))
    click_canvas(controller, camera.cell_to_point((9, -8)))
    pattern = Pattern.from_text("3o$o$2o$o!")
    controller.placement.load_pattern(lambda: pattern, "F")
    wait_until_idle(controller)
    click_canvas(controller, camera.cell_to_point((9, -1)))
    wait_until_idle(controller)
    assert universe.to_array((9, -8, 1, 1)).all()
    controller.selection.set_box(camera.compute_box_between((8, -3), (10, 0)))
    controller.selection.clear_outside()
    wait_until_idle(controller)
    assert universe.to_array((8, -3, 3, 4)).tolist() == pattern.to_array().tolist()
    assert universe.population == 7


def test_preview_is_off_near_a_twisted_seam_and_exact_elsewhere():
    universe, viewport = create_universe("K3000*,3000"), Viewport(1400, 1400, 64, 64, 0)
    universe.fill((1390, 1390, 90, 90), 0.4, 1)
    assert RegionCopy.try_create(universe, viewport._replace(top=1000)) is None
    copy = RegionCopy.try_create(universe, viewport)
    assert not copy.try_apply(Toggle(1400, 4400))
    assert copy.try_apply(Step(3))
    universe.step(3)
    assert (copy.render_view(viewport).image == universe.render_view(viewport)).all()


@pytest.mark.parametrize("suffix", [*JOINED_SUFFIXES, "T0,9", "T9,0", "P0,9", "P9,0", "P9,8"])
def test_new_universe_dialog_starts_with_the_current_topology(suffix):
    dialog = NewUniverseDialog(print)
    dialog.select_topology(topology := parse_suffix(suffix))
    assert dialog.parse_topology() == topology
    assert dialog.has_suffix == (suffix in ("T38,27-4", "K38*+1,27", "K38,27*"))


def test_rule_with_another_suffix_offers_a_new_universe(start_viewer):
    controller = start_viewer()
    show_rule_dialog(controller)
    controller.dialogs.current.set_text("B3/S23:K30*,20")
    assert controller.dialogs.submit_dialog(controller.dialogs.current)
    assert controller.dialogs.current.surface_name == "Klein bottle"
    assert controller.dialogs.submit_dialog(controller.dialogs.current)
    wait_until_idle(controller)
    assert str(controller.simulation.frame.topology) == ":K30*,20"


@pytest.mark.parametrize("suffix", ["T0,27", "P0,27"])
def test_preview_of_a_tube_or_a_strip_is_exact(suffix):
    universe, viewport = create_universe(suffix), Viewport(-40, 0, 80, 27, 0)
    universe.fill((-50, 0, 100, 27), 0.4, 1)
    copy = RegionCopy.try_create(universe, viewport)
    assert copy.try_apply(Step(9))
    universe.step(9)
    assert (copy.render_view(viewport).image == universe.render_view(viewport)).all()
