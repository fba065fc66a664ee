from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from gpulife import load
from gpulife.imaging.pictures import render_picture
from tests.support.command import run_and_get_summary


def read_frames():
    with Image.open("a.gif") as gif:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]


@pytest.mark.parametrize(
    ("cells", "generation_count", "options", "box"),
    [
        # A glider that flies towards negative coordinates, so no frame contains the first.
        ("3o$o$bo!", 40, (), (-10, -10, 13, 13)),
        ("3o$o$bo!", 4000, (), (-1000, -1000, 1004, 1004)),
        ("3o$o$bo!", 2**62, (), (-(2**60), -(2**60), 2**60 + 2**52, 2**60 + 2**52)),
        ("3o$o$bo!", 40, ("--region", "-7,-20,9,30"), (-7, -20, 9, 30)),
        ("o!", 4, (), (0, 0, 1, 1)),
    ],
)
def test_every_frame_shows_the_extent_of_the_run(cells, generation_count, options, box):
    Path("start.rle").write_text(f"#CXRLE Pos=0,0\n{cells}")
    interval, universe = generation_count // 4, load("start.rle")
    run_and_get_summary(
        "start.rle", "-g", generation_count, "--every", interval, "--gif", "a.gif", *options
    )
    expected_frames = []
    for _ in range(5):
        expected_frames.append(np.array(render_picture(universe, box, 512).convert("RGB")))
        universe.step(interval)
    assert np.array_equal(read_frames(), expected_frames)
