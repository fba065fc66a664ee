"""The contrast and activity of zoomed-out views."""

import numpy as np
import pytest

from gpulife import Universe
from gpulife.geometry import Grid, Viewport
from gpulife.imaging.shading import Shading

SIZE, SHIFT = 1024, 4
GRID = Grid(SIZE, SIZE)
VIEWPORT = Viewport(0, 0, SIZE >> SHIFT, SIZE >> SHIFT, SHIFT)


def create_shading(universe, previous=None, viewport=VIEWPORT, is_running=True, fallback=None):
    densities = universe.render_view(viewport) / np.float32(255)
    return Shading.create(
        densities, viewport, universe.generation, GRID, is_running, previous, fallback
    )


def run_universe(universe, view_count, step_length=1, is_running=True):
    shadings = [create_shading(universe)]
    for _ in range(view_count):
        universe.step(step_length)
        shadings.append(create_shading(universe, shadings[-1], is_running=is_running))
    return shadings


@pytest.fixture
def soup():
    universe = Universe(SIZE, SIZE, engine="cpu")
    universe.randomize(0.35, 1)
    return universe


@pytest.mark.parametrize("density", [0.03, 0.35, 0.7])
@pytest.mark.parametrize("shift", [3, 7, 9])
def test_uniform_soup_spans_much_of_the_ramp_at_any_block_size(density, shift):
    counts = np.random.default_rng(1).binomial(4**shift, density, (64, 64))
    viewport = Viewport(0, 0, 64, 64, shift)
    shading = Shading.create(counts / 4**shift, viewport, 0, None, False, None)
    assert np.ptp(np.percentile(shading.tone_offsets, [10, 90])) > 0.2
    assert abs(shading.tone_offsets).max() < 0.5


def test_soup_is_active_and_blinkers_across_block_edges_are_not():
    cells = np.zeros((SIZE, SIZE), np.uint8)
    for x in (15, 16, 17):
        cells[8:500:32, x:1000:32] = 1
    universe = Universe.from_array(cells, engine="cpu")
    universe.fill((0, 640, SIZE, 256), 0.35, 1)
    shadings = run_universe(universe, 12)
    assert (shadings[0].densities[:32] != shadings[1].densities[:32]).any()
    assert not any(shading.activity[:32].any() for shading in shadings)
    assert shadings[-1].encode_texels()[42:54, :, 1].mean() > 200


def test_activity_fades_once_cells_settle(soup):
    shading = run_universe(soup, 8)[-1]
    soup.clear()
    for _ in range(30):
        soup.step()
        shading = create_shading(soup, shading)
    assert not shading.encode_texels()[..., 1].any()


def test_run_damps_changes_of_tone(soup):
    changes = []
    for is_running in (False, True):
        *_, before, after = run_universe(soup.copy(), 8, 16, is_running)
        changes.append(abs(after.tone_offsets - before.tone_offsets).mean())
    assert changes[1] < 0.5 * changes[0]


def test_pan_across_seam_keeps_tones_and_activity(soup):
    overview = run_universe(soup, 8)[-1]
    before = create_shading(soup, None, Viewport(60, 5, 48, 48, SHIFT), False, overview)
    after = create_shading(soup, before, Viewport(2, 5, 48, 48, SHIFT), False, overview)
    assert np.array_equal(after.activity, overview.activity[5:53, 2:50])
    assert abs(after.tone_offsets[:, 6:36] - before.tone_offsets[:, 12:42]).max() < 0.04


def test_edit_erases_activity_of_changed_blocks_only(soup):
    before = run_universe(soup, 8)[-1]
    soup.fill((0, 0, SIZE, SIZE // 2), 1)
    after = create_shading(soup, before)
    assert before.activity[:32].any()
    assert not after.activity[:32].any()
    assert np.array_equal(after.activity[32:], before.activity[32:])
