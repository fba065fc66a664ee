import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gpulife import Pattern, Universe
from gpulife.errors import ArgumentError, FileError
from gpulife.files import save_picture
from gpulife.geometry import ceil_div
from gpulife.imaging.palettes import DEFAULT_PALETTE, PALETTES
from gpulife.imaging.pictures import render_picture
from gpulife.imaging.views import Scale, render_raster_view, render_thumbnail
from gpulife.library import load_catalogue, pattern_named

PALETTE = PALETTES[DEFAULT_PALETTE]


def create_soup(width, height, rule="B3/S23"):
    universe = Universe(width, height, rule, "cpu")
    universe.randomize(0.4, 1)
    universe.step(3)
    return universe


def read_rgb_pixels(file):
    with Image.open(file) as image:
        return np.asarray(image.convert("RGB"))


def compute_contrast(first, second):
    """Return the WCAG contrast ratio, approximating sRGB with a gamma of 2.2."""
    weights = (0.2126, 0.7152, 0.0722)
    luminances = [(np.divide(rgb, 255) ** 2.2) @ weights for rgb in (first, second)]
    return (np.maximum(*luminances) + 0.05) / (np.minimum(*luminances) + 0.05)


@pytest.mark.parametrize("palette", PALETTES.values(), ids=PALETTES)
def test_contrast_exceeds_minimum_and_increases_with_density(palette):
    densities = palette.compute_density_colours()
    for colours in (densities, *map(palette.compute_state_colours, (2, 3, 256))):
        assert (colours.shape, colours.dtype) == ((256, 3), np.uint8)
        assert tuple(colours[0]) == palette.background
        assert compute_contrast(colours[1:], palette.background).min() > 2.5
    assert (
        np.diff(compute_contrast(densities[[1, 8, 32, 128, 255]], palette.background)) > 0
    ).all()
    assert len({*map(tuple, palette.compute_state_colours(8)[:8])}) == 8


@given(st.integers(1, 3000), st.integers(1, 200), st.integers(1, 12), st.integers(0, 3000))
def test_densities_match_unpacked_block_counts(width, height, shift, empty_column_count):
    states = np.random.default_rng(width).integers(3, size=(height, width), dtype=np.uint8)
    states[:, :empty_column_count] = 0
    block_size = 1 << shift
    counts = (states > 0).astype(np.int64)
    for axis, length in enumerate(states.shape):
        counts = np.add.reduceat(counts, range(0, length, block_size), axis)
    view = render_raster_view(Pattern.from_array(states), Scale(shift, 1))
    np.testing.assert_array_equal(view, ceil_div(255 * counts, block_size**2))


def test_thumbnail_has_requested_size_and_is_centred():
    for entry in load_catalogue():
        view = render_thumbnail(entry.pattern, 32)
        assert (view.shape, view.dtype, view.any()) == ((32, 32), np.uint8, True)
    glider = pattern_named("glider")
    np.testing.assert_array_equal(render_thumbnail(glider, 7)[2:5, 2:5], 255 * glider.to_array())
    assert not render_thumbnail(Pattern.from_tile_rows(0, 0, ()), 8).any()


def test_thumbnail_of_huge_sparse_pattern_has_one_nonzero_pixel():
    pattern = Pattern.from_tile_rows(10**15, 10**15, pattern_named("glider").tile_rows)
    assert np.count_nonzero(render_thumbnail(pattern, 64)) == 1


def test_small_universe_is_enlarged_with_grid_lines(tmp_path):
    universe = create_soup(84, 54, "345/2/4")
    save_picture(universe, tmp_path / "a.PNG", size=840, palette="Ember")
    pixels, palette = read_rgb_pixels(tmp_path / "a.PNG"), PALETTES["ember"]
    np.testing.assert_array_equal(
        pixels[5::10, 5::10], palette.compute_state_colours(4)[universe.to_array()]
    )
    assert (pixels[::10] == palette.grid).all()


def test_single_glider_is_visible_in_downsampled_universe():
    universe = Universe(40000, 20000, engine="cpu")
    universe.stamp(pattern_named("glider"), 6400, 640)
    pixels = np.asarray(render_picture(universe).convert("RGB"))
    assert pixels.shape == (313, 625, 3)
    assert np.argwhere((pixels != PALETTE.background).any(axis=2)).tolist() == [[10, 100]]


@pytest.mark.parametrize("size", [16, 100, 150, 2000])
def test_wrapping_box_renders_like_universe_with_same_cells(size):
    universe, box = create_soup(300, 200), (251, -33, 150, 90)
    expected = render_picture(Universe.from_array(universe.to_array(box), engine="cpu"), size=size)
    assert render_picture(universe, box, size) == expected
    assert max(expected.size) <= size


@pytest.mark.parametrize(
    ("name", "image_format"), [("a.jpg", "JPEG"), ("a.gif", "GIF"), ("a.bmp", "BMP")]
)
def test_suffix_selects_image_format(tmp_path, name, image_format):
    save_picture(create_soup(30, 20), tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert image.format == image_format


def test_invalid_arguments_raise_and_preserve_existing_file(tmp_path):
    universe, path = create_soup(30, 20), tmp_path / "a.png"
    path.write_bytes(b"old")
    for arguments, message in [
        ({"size": 0}, "from 1 to 8192"),
        ({"palette": "pink"}, "choose night"),
        ({"palette": None}, "unknown palette None"),
        ({"box": (0, 0, 31, 1)}, "does not fit"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            save_picture(universe, path, **arguments)
    assert path.read_bytes() == b"old"
    with pytest.raises(FileError, match=r"suffix must be one of \.png"):
        save_picture(universe, tmp_path / "a.txt")
    with pytest.raises(FileError, match="no directory"):
        save_picture(universe, tmp_path / "absent" / "a.png")


def test_universe_and_pattern_have_same_notebook_png():
    universe = create_soup(32, 16)
    pixels = read_rgb_pixels(io.BytesIO(universe._repr_png_()))
    np.testing.assert_array_equal(
        pixels[8::16, 8::16], PALETTE.compute_state_colours(2)[universe.to_array()]
    )
    assert universe.to_pattern()._repr_png_() == universe._repr_png_()
