import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from gpulife import Universe
from gpulife.errors import ArgumentError
from gpulife.imaging.animations import GifWriter
from gpulife.imaging.pictures import render_picture


@pytest.mark.parametrize("size", [20, 60, 400])
def test_gif_is_streamed_and_contains_every_frame(size):
    universe, stream = Universe(60, 40, "345/2/4", "cpu"), io.BytesIO()
    expected, stream_offsets = [], []
    with GifWriter(stream, size=size, palette="paper", frames_per_second=10) as gif:
        for frame_index in range(6):
            if frame_index == 1:
                universe.randomize(0.3, 1)
            if frame_index == 3:
                universe.rule = "345/2/8"
            universe.step()
            gif.add_sample(universe)
            stream_offsets.append(stream.tell())
            expected.append(
                np.asarray(render_picture(universe, None, size, "paper").convert("RGB"))
            )
    assert (np.diff(stream_offsets) > 0).all()
    image = Image.open(stream)
    assert (image.info["loop"], image.info["duration"]) == (0, 100)
    frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]
    np.testing.assert_array_equal(frames, expected)


def test_gif_rejects_invalid_frame_rate_count_and_size():
    with pytest.raises(ArgumentError, match=r"frames_per_second must be 0\.01 to 50, got 0"):
        GifWriter(io.BytesIO(), frames_per_second=0)
    with pytest.raises(ArgumentError, match="at least one frame"), GifWriter(io.BytesIO()):
        pass
    with GifWriter(io.BytesIO()) as gif:
        gif.add_sample(Universe(8, 8, engine="cpu"))
        with pytest.raises(ArgumentError, match="every GIF frame must have size"):
            gif.add_sample(Universe(8, 9, engine="cpu"))
