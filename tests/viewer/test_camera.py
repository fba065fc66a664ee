import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife.geometry import PLANE_BOX, Box, count_blocks
from gpulife.imaging.tiling import Tiling
from gpulife.viewer.model.axis import Axis
from gpulife.viewer.model.camera import Camera, quantize_scale
from gpulife.viewer.model.navigation import Navigator

scales = (st.floats(-12, 7) | st.floats(-60, 7)).map(lambda exponent: quantize_scale(2**exponent))
sizes = st.integers(1, 300) | st.integers(2**32, 2**40) | st.just(2**62)


@st.composite
def axes(draw):
    size = draw(sizes | st.none())
    axis = Axis(size, bool(size) and draw(st.booleans()), draw(st.integers(1, 200)))
    start, length = axis.bounds
    position = start + draw(st.sampled_from([0, length // 2, length]))
    return axis.centre_on(Fraction(position + draw(st.integers(-50, 50))), draw(scales))


@given(axes())
def test_pixel_table_matches_hit_testing(axis):
    assert axis.compute_pixel_cells().tolist() == [
        axis.pixel_to_cell(pixel + 0.9) for pixel in range(axis.pixel_count)
    ]


@given(axes(), st.integers(0, 199))
def test_cell_to_pixel_returns_first_pixel_of_cell(axis, pixel):
    cell = axis.pixel_to_cell(pixel)
    assert (
        axis.pixel_to_cell(axis.cell_to_pixel(cell) - 1)
        < cell
        == axis.pixel_to_cell(axis.cell_to_pixel(cell))
    )


@given(axes(), st.integers(0, 3))
def test_block_range_covers_canvas(axis, margin):
    shift = Camera(axis, axis).shift
    first, count = axis.compute_block_range(shift, margin)
    texels = axis.compute_view_texels(first, count, shift).tolist()
    blocks = [first + index for index in range(count)]
    if axis.size:
        block_count = count_blocks(axis.size, shift)
        assert 0 <= first < block_count
        assert 1 <= count <= block_count
        blocks = [block % block_count for block in blocks]
    for pixel in np.flatnonzero(~axis.compute_outside_mask()).tolist():
        assert texels[pixel] >= 0
        assert blocks[texels[pixel]] == axis.wrap_cell(axis.pixel_to_cell(pixel)) >> shift


@given(axes())
def test_every_block_covers_at_least_one_pixel(axis):
    assert (np.diff(axis.compute_pixel_cells() >> Camera(axis, axis).shift) <= 1).all()


@given(sizes, scales, st.floats(0, 7), st.integers(0, 199))
def test_zoom_preserves_cell_under_cursor(size, initial_scale, exponent, pixel):
    axis = Axis(size, True, 200).centre_on(Fraction(size), initial_scale)
    zoomed_axis = axis.anchor_at(axis.pixel_to_position(pixel), pixel, quantize_scale(2**exponent))
    assert zoomed_axis.pixel_to_cell(pixel) == axis.pixel_to_cell(pixel)


@given(st.integers(1, 40), st.integers(1, 9), st.integers(-99, 99), st.data())
def test_spans_cover_cell_range_in_every_periodic_copy(size, scale, start, data):
    axis, length = Axis(size, True, 120, Fraction(scale), 17), data.draw(st.integers(1, size))
    covered_mask = np.zeros(axis.pixel_count, bool)
    for first, stop in axis.compute_spans(start, length):
        covered_mask[max(0, first) : stop] = True
    assert (covered_mask == (axis.compute_pattern_texels(start, length, 0) >= 0)).all()


def test_duplicate_mask_leaves_one_copy_of_each_cell():
    axis = Axis(10, True, 100, Fraction(2), 33)
    cells = axis.compute_pixel_cells()
    assert sorted(cells[~axis.select_duplicates(cells)] % 10) == sorted(2 * list(range(10)))


def test_selection_box_is_clamped_to_grid():
    torus, plane = (Camera.from_tiling(Tiling(10, 6, wraps), 50, 50) for wraps in (True, False))
    assert torus.compute_box_between((8, 1), (40, -1)) == Box(8, 5, 10, 3)
    assert plane.compute_box_between((8, 1), (40, -1)) == Box(8, 0, 2, 2)


def create_navigator(tiling):
    navigator = Navigator()
    navigator.resize_canvas(900, 600)
    navigator.set_tiling(tiling)
    return navigator


def test_zoom_is_animated_and_ends_at_integer_scale():
    navigator = create_navigator(Tiling(84, 54, True))
    navigator.zoom_view(0.5, (100, 100))
    assert not navigator.is_moving
    navigator.zoom_view(1.5, (100, 100))
    observed_scales = [navigator.camera.scale]
    while navigator.is_moving:
        navigator.advance_animation(1 / 60)
        observed_scales.append(navigator.camera.scale)
    assert observed_scales == sorted(observed_scales)
    assert (observed_scales[0], observed_scales[-1], len(observed_scales) > 4) == (10, 16, True)


def test_resize_refits_view_unless_it_was_panned():
    navigator = create_navigator(Tiling(84, 54, True))
    navigator.resize_canvas(450, 300)
    assert (navigator.camera.scale, navigator.camera.compute_visible_box()[2:]) == (5, (84, 54))
    navigator.pan_view(5, 0)
    navigator.resize_canvas(900, 600)
    assert (navigator.camera.scale, math.floor(navigator.camera.x.centre)) == (5, 43)


def test_pan_is_clamped_to_plane():
    navigator = create_navigator(Tiling(84, 54))
    navigator.pan_view(10**6, -(10**6))
    assert navigator.camera.centre == (84, 0)


@pytest.mark.parametrize("tiling", [Tiling(), Tiling(2**62, 2**62, True)])
def test_zoom_reaches_whole_universe_and_returns_to_same_distant_cell(tiling):
    navigator, cell, point = create_navigator(tiling), (2**62 - 3, 2**61 + 1), (450, 300)
    navigator.go_to_cell(cell, 8)
    scale = navigator.camera.scale
    navigator.zoom_view(-200, point)
    navigator.advance_animation(10)
    assert navigator.camera.compute_visible_box()[2:] == navigator.camera.bounds[2:]
    while navigator.camera.scale < scale:
        navigator.zoom_view(1, point)
        navigator.advance_animation(10)
    assert navigator.camera.point_to_cell(point) == cell


@pytest.mark.parametrize(
    "box", [PLANE_BOX, Box(-(2**62), 2**62 - 2, 3, 3), Box(-7, -(10**15), 10**15, 9)]
)
def test_fit_shows_any_box_of_infinite_plane(box):
    navigator = create_navigator(Tiling())
    navigator.fit_box(box)
    assert navigator.camera.compute_visible_box().compute_margin(box) >= 0
    [(left, top, right, bottom)] = navigator.camera.project_box(box)
    assert max(right - left, bottom - top) >= 48


@given(st.integers(700, 2**62))
def test_fitted_blocks_are_whole_quarter_pixels_and_fill_most_of_canvas(size):
    camera = create_navigator(Tiling(size, size, True)).camera
    assert 4 * camera.scale * 2**camera.shift in (4, 5, 6, 7)
    assert 0.79 * 600 < size * camera.scale <= 600
