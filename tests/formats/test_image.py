import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from gpulife.errors import PatternError
from gpulife.formats import parse_pattern
from gpulife.pattern import Pattern
from tests.support.cells import create_soup_array

STATES = create_soup_array(70, 66)


def parse_image(image, image_format="PNG", **options):
    image.save(stream := io.BytesIO(), image_format, **options)
    return parse_pattern(stream.getvalue())


def create_image(dead, live, dtype=np.uint8):
    return Image.fromarray(np.array([dead, live], dtype)[STATES])


@pytest.mark.parametrize(
    "image_format", ["BMP", "GIF", "JPEG", "PPM", "TGA", "TIFF", "WEBP", "XBM"]
)
def test_pillow_formats_are_parsed(image_format):
    image = create_image(255, 0).convert("1" if image_format == "XBM" else "L")
    assert parse_image(image, image_format, quality=95) == Pattern.from_array(STATES)


def test_plain_pbm_is_an_image_and_not_a_matrix():
    assert parse_pattern("P1\n3 2\n0 1 0\n1 1 0\n") == Pattern.from_array([[0, 1, 0], [1, 1, 0]])


@pytest.mark.parametrize(
    ("dead", "live"),
    [
        (128, 127),
        ((250, 250, 200), (0, 0, 200)),
        ((255, 255, 255), (0, 255, 0)),
        (100, 0),
        ((0, 0, 0, 100), (0, 0, 0, 200)),
        ((255, 255, 255, 0), (255, 255, 255, 255)),
        ((0, 0, 0, 0), (255, 255, 0, 255)),
    ],
)
def test_darker_or_only_opaque_pixels_are_live(dead, live):
    assert parse_image(create_image(dead, live)) == Pattern.from_array(STATES)


@pytest.mark.parametrize(
    ("dead", "live", "dtype"), [(40_000, 300, np.uint16), (0.9, 0.2, np.float32), (1, 0, np.int32)]
)
def test_deep_image_is_scaled_to_its_range(dead, live, dtype):
    assert parse_image(create_image(dead, live, dtype), "TIFF") == Pattern.from_array(STATES)


@pytest.mark.parametrize(
    ("colour", "population"), [("white", 0), ("black", 4), ((0, 0, 0, 0), 0), ("navy", 4)]
)
def test_uniform_image(colour, population):
    assert parse_image(Image.new("RGBA", (2, 2), colour)).population == population


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    pattern = parse_image(create_image(255, 0), "JPEG", quality=95, exif=exif)
    assert pattern == Pattern.from_array(STATES).rotated()


def test_truncated_image_is_rejected():
    create_image(255, 0).save(stream := io.BytesIO(), "BMP")
    with pytest.raises(PatternError, match="corrupt"):
        parse_pattern(stream.getvalue()[:-200])
