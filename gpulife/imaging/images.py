"""Converts views to colour images."""

import io
from typing import TYPE_CHECKING

import numpy as np

from gpulife.imaging.palettes import DEFAULT_PALETTE, PALETTES, Palette
from gpulife.imaging.views import Scale, View, render_raster_view
from gpulife.raster import Raster

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_ZOOM = 24
NOTEBOOK_SIZE = 512
_MIN_GRID_ZOOM = 6
_GRID_COLOUR_INDEX = 255


def colorize_view(
    view: View, scale: Scale, state_count: int, palette: Palette, has_marks: bool = False
) -> "Image":
    """Return an indexed image, with grid lines at high zoom. `view` does not affect its palette."""
    from PIL.Image import fromarray

    if scale.shift:
        colours = palette.compute_density_colours()
    else:
        colours = palette.compute_state_colours(state_count, has_marks)
    pixels = scale.enlarge_view(view)
    if scale.zoom >= _MIN_GRID_ZOOM:
        # Grid lines need a colour index, so states 254 and 255, of similar colour, share one.
        pixels = np.minimum(pixels, _GRID_COLOUR_INDEX - 1)
        pixels[:: scale.zoom] = pixels[:, :: scale.zoom] = _GRID_COLOUR_INDEX
        colours[_GRID_COLOUR_INDEX] = palette.grid
    image = fromarray(pixels)
    image.putpalette(colours.tobytes())
    return image


def encode_png(image: "Image") -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


def render_raster_png(raster: Raster, state_count: int, has_marks: bool = False) -> bytes:
    scale = Scale.fit_size(raster.width, raster.height, NOTEBOOK_SIZE, MAX_ZOOM)
    view = render_raster_view(raster, scale)
    return encode_png(colorize_view(view, scale, state_count, PALETTES[DEFAULT_PALETTE], has_marks))
