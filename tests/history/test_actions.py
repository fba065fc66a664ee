import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife import GpulifeError, Universe
from gpulife.history import Fill, SetRule, Stamp, Step, Stroke, Toggle

coordinates = st.integers(-200, 200)
points = st.tuples(coordinates, coordinates)


def render_stroke(stroke, width, height, wraps=True):
    universe = Universe(width, height, engine="cpu", wraps=wraps)
    stroke.apply_to(universe)
    return universe.to_array()


@given(points, points)
def test_stroke_is_contiguous_and_within_half_a_cell_of_its_line(start, end):
    endpoints = np.add([start, end], 200)
    cells = np.argwhere(render_stroke(Stroke(endpoints), 401, 401).T)
    extent = endpoints[1] - endpoints[0]
    major_axis = np.argmax(abs(extent))
    assert sorted(cells[:, major_axis]) == list(
        range(endpoints[:, major_axis].min(), endpoints[:, major_axis].max() + 1)
    )
    cross_products = (cells - endpoints[0]) @ (extent[1], -extent[0])
    assert 2 * abs(cross_products).max() <= abs(extent[major_axis])


@given(st.lists(points, min_size=1, max_size=4))
def test_stroke_wraps_on_torus_and_is_clipped_on_plane(vertices):
    unwrapped = render_stroke(Stroke(np.add(vertices, (210, 250))), 420, 500)
    wrapped = unwrapped.reshape(10, 50, 6, 70).max(axis=(0, 2))
    np.testing.assert_array_equal(render_stroke(Stroke(vertices), 70, 50), wrapped)
    clipped = unwrapped[250:300, 210:280]
    np.testing.assert_array_equal(render_stroke(Stroke(vertices), 70, 50, wraps=False), clipped)


@pytest.mark.parametrize("state", range(4))
def test_self_overlapping_stroke_sets_its_state(state):
    universe = Universe.from_array([[0, 1, 2, 3, 1]] * 2, "345/2/4", "cpu")
    Stroke([(0, 0), (3, 0), (1, 0)], state).apply_to(universe)
    assert universe.to_array().tolist() == [[state] * 4 + [1], [0, 1, 2, 3, 1]]


def test_fill_picks_random_seed_at_construction():
    assert len({Fill((0, 0, 8, 8)).seed for _ in range(4)}) > 1


@pytest.mark.parametrize(
    ("create_action", "message"),
    [
        (lambda: Step(-1), "at least 0"),
        (lambda: Toggle(0.5, 0), "integer"),
        (lambda: Stroke([]), "at least one point"),
        (lambda: Stroke([(0, 0), (10**12, 0)]), "at most"),
        (lambda: Stroke([(10**30, 0)]), r"x and y must be in \[-2\*\*62, 2\*\*62\]"),
        (lambda: Stamp("glider", 0, 0), "must be a Pattern"),
        (lambda: Fill((0, 0, 0, 1)), "at least 1"),
        (lambda: Fill((0, 0, 1, 1), 2), "from 0 to 1"),
        (lambda: SetRule("B9"), "cannot use the rule"),
    ],
)
def test_invalid_arguments_raise_at_construction(create_action, message):
    with pytest.raises(GpulifeError, match=message):
        create_action()
