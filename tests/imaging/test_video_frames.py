from itertools import pairwise

import numpy as np
import pytest

from gpulife import Universe, pattern_named
from gpulife.geometry import PLANE_BOX, Box
from gpulife.imaging.themes import THEMES
from gpulife.imaging.video_camera import ZOOM_START_CELLS, VideoCamera
from gpulife.imaging.video_frames import FrameRenderer

FRAME_SIZE, THEME = (120, 90), THEMES[0]


def iter_frames(universe, box, frame_count, zoom_frame_count=0):
    camera = VideoCamera.create(universe, box, zoom_frame_count)
    renderer = FrameRenderer(FRAME_SIZE, box or PLANE_BOX, THEME)
    for _ in range(frame_count):
        pose = camera.advance_frame(universe, box, FRAME_SIZE)
        yield pose, np.asarray(renderer.render_frame(universe, pose))


def test_zoom_keeps_off_centre_pattern_in_view_and_ends_on_whole_grid():
    universe = Universe(3001, 1003)
    universe.stamp(pattern_named("block"), 100, 900)
    poses, frames = zip(*iter_frames(universe, universe.get_default_box(), 41, 40), strict=True)
    assert poses[0].scale == FRAME_SIZE[1] / ZOOM_START_CELLS
    assert poses[-1] == ((1500.5, 501.5), pytest.approx(120 / 3001))
    assert all(first.scale >= second.scale for first, second in pairwise(poses))
    assert all(frame.max() > max(THEME.palette.background) + 10 for frame in frames)
    assert tuple(frames[-1][0, 60]) == THEME.outside_colour
    assert tuple(frames[-1][45, 60]) == THEME.palette.background


def test_region_crosses_the_seam():
    universe, box = Universe(40, 30), Box(-7, 11, 40, 30)
    universe.randomize(0.4, 1)
    [(_, frame)] = iter_frames(universe, box, 1)
    expected = THEME.palette.compute_state_colours(2)[universe.to_array(box)]
    assert np.array_equal(frame, expected.repeat(3, 0).repeat(3, 1))


def test_camera_follows_pattern_far_from_origin():
    near, far = Universe(), Universe()
    near.stamp(pattern_named("glider"), 0, 0)
    far.stamp(pattern_named("glider"), 2**61, -(2**61))
    frame_pairs = zip(iter_frames(near, None, 12), iter_frames(far, None, 12), strict=True)
    for index, ((pose, near_frame), (_, far_frame)) in enumerate(frame_pairs):
        assert np.array_equal(near_frame, far_frame)
        x, y, _, _ = near.bounding_box()
        assert max(abs(x - pose.centre[0]), abs(y - pose.centre[1])) * pose.scale < 45
        for universe in (near, far):
            universe.step(10**index)


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 1), (None, None)])
def test_thin_or_empty_universe_is_rendered(size):
    universe = Universe(*size)
    box = universe.get_default_box() if universe.surface else None
    for _, frame in iter_frames(universe, box, 5, 4):
        assert THEME.palette.background in map(tuple, frame.reshape(-1, 3))
