"""Renders a universe, or a box of it, as an image."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gpulife.errors import FileError
from gpulife.geometry import BoxLike, Viewport
from gpulife.imaging.images import MAX_ZOOM, NOTEBOOK_SIZE, colorize_view, encode_png
from gpulife.imaging.palettes import DEFAULT_PALETTE, Palette, resolve_palette
from gpulife.imaging.views import Scale, View, render_raster_view
from gpulife.raster import Raster
from gpulife.rules import Rule, Surface

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_SIZE = 1024
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".gif": "GIF", ".bmp": "BMP"}


class Viewable(Protocol):
    """The part of `Universe` that `render_picture` reads."""

    @property
    def rule(self) -> Rule: ...

    @property
    def surface(self) -> Surface | None: ...

    def get_region(self, box: BoxLike | None = None) -> Raster: ...

    def render_view(self, viewport: Viewport) -> View: ...


def render_picture(
    universe: Viewable,
    box: BoxLike | None = None,
    size: int = DEFAULT_SIZE,
    palette: Palette | str = DEFAULT_PALETTE,
) -> "Image":
    """Return `box` in at most `size` pixels per side, magnified, or reduced by a power of two.

    The default box is the whole grid, or the infinite plane's bounding box.
    """
    palette, region = resolve_palette(palette), universe.get_region(box)
    scale = Scale.fit_size(region.width, region.height, size, MAX_ZOOM)
    if box is None and universe.surface:
        view = universe.render_view(scale.create_viewport(region.width, region.height))
    else:
        # `render_view` aligns blocks to the universe, but these must be aligned to `box`.
        view = render_raster_view(region, scale)
    return colorize_view(view, scale, universe.rule.state_count, palette, universe.rule.has_marks)


def render_notebook_png(universe: Viewable) -> bytes:
    return encode_png(render_picture(universe, size=NOTEBOOK_SIZE))


def get_picture_format(path: str | os.PathLike[str]) -> str:
    """Return the Pillow format named by the suffix of `path`, or raise FileError."""
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise FileError(f"cannot write {path}: the suffix must be one of {', '.join(_FORMATS)}")
    return _FORMATS[suffix]
