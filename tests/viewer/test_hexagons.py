"""The camera on a hexagonal lattice."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife import Universe
from gpulife.geometry import Box
from gpulife.imaging.tiling import Tiling
from gpulife.rules import Rule
from gpulife.viewer.model.axis import HALF
from gpulife.viewer.model.camera import Camera, quantize_scale
from gpulife.viewer.model.hexagons import compute_line_points, is_hexagonal, project_outlines
from gpulife.viewer.model.navigation import Navigator

NEIGHBOURS = {(-1, -1), (0, -1), (-1, 0), (1, 0), (0, 1), (1, 1)}
WIDTH, HEIGHT = 90, 60

coordinates = st.integers(-99, 99) | st.integers(-(2**61), 2**61)
scales = (st.floats(-3, 7) | st.floats(-50, 0)).map(lambda exponent: quantize_scale(2**exponent))
points = st.tuples(st.integers(0, WIDTH - 1), st.integers(0, HEIGHT - 1))


def create_camera(x=0, y=0, scale=16):
    camera = replace(Camera.from_tiling(Tiling(), WIDTH, HEIGHT), is_hexagonal=True)
    return camera.centre_on((x + HALF, y + HALF), Fraction(scale))


cameras = st.builds(create_camera, coordinates, coordinates, scales)


def test_only_six_neighbour_rules_are_hexagonal():
    rules = "B2/S34H", "/2/3H", "B3/S23", "B2/S013V", "B/S"
    assert [is_hexagonal(Rule(rule)) for rule in rules] == [True, True, False, False, False]


@pytest.mark.parametrize("scale", [4, 11, 16])
def test_cell_touches_exactly_the_neighbours_of_rule(scale):
    universe, x, y = Universe(8, 8, "B1/SH", "reference"), 2**61, -(2**60) - 1
    universe.toggle(4, 4)
    universe.step()
    born = {(i - 4, j - 4) for i, j in product(range(8), repeat=2) if universe.cell(i, j)}
    camera, touched = create_camera(x, y, scale), set()
    for i, j in product(range(33, 57), range(18, 42)):
        if camera.point_to_cell((i, j)) == (x, y):
            adjacent = (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)
            touched |= {(a - x, b - y) for a, b in map(camera.point_to_cell, adjacent)}
    assert touched - {(0, 0)} == born == NEIGHBOURS


@given(cameras, points, points)
def test_pan_moves_every_cell_by_the_same_pixels(camera, start, end):
    moved_camera = camera.pan_by(start[0] - end[0], start[1] - end[1])
    assert moved_camera.point_to_cell(end) == camera.point_to_cell(start)


@given(cameras, points)
def test_viewport_covers_every_pixel(camera, point):
    left, top, column_count, row_count, shift = camera.compute_viewport()
    x, y = camera.point_to_cell(point)
    assert 0 <= (x >> shift) - left < column_count
    assert 0 <= (y >> shift) - top < row_count
    covering = camera.covering_camera
    assert covering.compute_visible_box().compute_margin(Box(x, y, 1, 1)) >= 0


@given(cameras, points, st.integers(1, 128))
def test_zoom_preserves_position_under_cursor(camera, point, scale):
    position = camera.point_to_position(point)
    zoomed_position = camera.anchor_at(position, point, Fraction(scale)).point_to_position(point)
    assert [value // 1 for value in zoomed_position] == [value // 1 for value in position]


@given(st.tuples(st.integers(-30, 30), st.integers(0, 30)))
def test_stroke_against_the_lattice_diagonal_has_no_gaps(end):
    line = compute_line_points(create_camera(), (31, -1), end)
    assert (line[0], line[-1]) == ((31, -1), end)
    assert {(x1 - x0, y1 - y0) for (x0, y0), (x1, y1) in pairwise(line)} <= NEIGHBOURS


@pytest.mark.parametrize("size", [(40, 40), (10, 500), (3000, 3000), (2**40, 2**41)])
def test_fit_shows_whole_parallelogram(size):
    navigator, box = Navigator(), Box(0, 0, *size)
    navigator.resize_canvas(700, 600)
    navigator.set_tiling(Tiling(*size))
    navigator.set_rule(Rule("B2/S34H"))
    [outline] = project_outlines(navigator.camera, box, 9)
    assert all(0 <= x <= 700 and 0 <= y <= 600 for x, y in outline)
    assert not navigator.camera.is_cut_by_shear(box)


def test_shear_cuts_tall_box_at_side_of_canvas():
    camera = create_camera(scale=2)
    assert not camera.is_cut_by_shear(Box(18, 0, 2, 2))
    assert camera.is_cut_by_shear(Box(18, -12, 2, 14))
