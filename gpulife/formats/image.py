"""Images in any format that Pillow decodes, one pixel per cell. As in Golly, black is live."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from gpulife.errors import GpulifeError, PatternError, SizeError
from gpulife.formats import png
from gpulife.formats.parsed_pattern import ParsedPattern
from gpulife.formats.seekable_input import SeekableInput
from gpulife.geometry import TILE_SIZE
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import TileRow
from gpulife.raster import pack_states

_BLOCK_WIDTH = 1 << 15
_MID_GREY = 128
_MIN_CONTRAST = 16
"""A smaller range of brightness could be compression noise."""
_SIZE_REMEDY = "store larger patterns as .rle, .npy or .gpulife"

_Levels = NDArray[np.uint8]


def parse_image(source: SeekableInput) -> ParsedPattern | None:
    """Return the cells of the first frame, or None if Pillow does not identify the format."""
    try:
        # Pillow warns about sizes that are within the limit here, and about invalid EXIF data.
        with warnings.catch_warnings(action="ignore"):
            image = _decode_image(source)
    except UnidentifiedImageError:
        return None
    except (GpulifeError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise SizeError(f"{str(error).partition(',')[0]}; {_SIZE_REMEDY}") from None
    except Exception as error:  # Each of Pillow's plugins raises its own exception types.
        raise PatternError(f"the image is corrupt or cannot be decoded: {error}") from None
    return replace(ParsedPattern.from_pattern(_threshold_image(image)), has_absolute_states=True)


def _decode_image(source: SeekableInput) -> Image.Image:
    # Image.open has a lower pixel limit than the PNG files that gpulife writes.
    is_png = source.read(0, len(png.MAGIC)) == png.MAGIC
    image = (PngImageFile if is_png else Image.open)(source.open_stream())
    max_pixels = png.MAX_PIXELS if image.mode in ("1", "L", "P") else png.MAX_PIXELS // 4
    if image.width * image.height > max_pixels:
        raise SizeError(
            f"the image's size, {image.width}x{image.height}, exceeds the limit of "
            f"{max_pixels:,} pixels; {_SIZE_REMEDY}"
        )
    if is_png:
        # load() stops after the last row, before the checksums.
        PngImageFile(source.open_stream()).verify()
    image.load()
    if not is_png:
        ImageOps.exif_transpose(image, in_place=True)
    return image.getchannel("L") if image.mode == "LAB" else image


def _threshold_image(image: Image.Image) -> Pattern:
    if image.mode == "1" and not image.has_transparency_data:
        return _pack_pixels(image, lambda block: ~np.asarray(block))
    white = _find_white_level(image)

    def compute_brightness(block: Image.Image) -> _Levels:
        if white:
            # Pillow would clamp the values to 255, which makes dark grey white.
            levels: _Levels = (_get_values(block) * (256 / white)).clip(0, 255).astype(np.uint8)
            return levels
        if block.has_transparency_data:
            background = Image.new("RGBA", block.size, "white")
            block = Image.alpha_composite(background, block.convert("RGBA"))
        return np.asarray(block.convert("L"))

    pattern = _pack_pixels(image, lambda block: compute_brightness(block) < _MID_GREY)
    if 0 < pattern.population < image.width * image.height:
        return pattern
    # Mid-grey separates nothing, so the cells differ in opacity or in a narrower range of colours.
    if image.has_transparency_data:
        opaque = _pack_pixels(image, lambda block: _get_alpha(block) >= _MID_GREY)
        if 0 < opaque.population < image.width * image.height:
            return opaque
    ranges = [
        (int(levels.min()), int(levels.max()))
        for y in range(0, image.height, TILE_SIZE)
        for levels in map(compute_brightness, _iter_blocks(image, y))
    ]
    darkest, lightest = int(np.min(ranges)), int(np.max(ranges))
    if darkest == lightest:
        return pattern
    if lightest - darkest < _MIN_CONTRAST:
        raise PatternError(
            f"the image has too little contrast: its brightness is from {darkest} to {lightest} "
            "of 255; make live cells black and dead cells white"
        )
    return _pack_pixels(image, lambda block: compute_brightness(block) < (darkest + lightest) / 2)


def _find_white_level(image: Image.Image) -> float | None:
    """Return the value of white in an integer or float image of over 8 bits; otherwise None."""
    if image.mode[0] not in "IF":
        return None
    max_value = max(
        float(_get_values(block).max())
        for y in range(0, image.height, TILE_SIZE)
        for block in _iter_blocks(image, y)
    )
    return next((level for level in (1, 255, 65535) if max_value <= level), max_value)


def _get_values(block: Image.Image) -> NDArray[np.float64]:
    return np.nan_to_num(np.asarray(block, np.float64))


def _get_alpha(block: Image.Image) -> _Levels:
    return np.asarray(block.convert("RGBA").getchannel("A"))


def _iter_blocks(image: Image.Image, y: int) -> Iterator[Image.Image]:
    """Yield the 64 rows from `y` in blocks, so that conversions need little memory."""
    for x in range(0, image.width, _BLOCK_WIDTH):
        yield image.crop(
            (x, y, min(image.width, x + _BLOCK_WIDTH), min(image.height, y + TILE_SIZE))
        )


def _pack_pixels(
    image: Image.Image, compute_mask: Callable[[Image.Image], NDArray[np.bool_]]
) -> Pattern:
    def pack_tile_rows() -> Iterator[TileRow]:
        for y in range(0, image.height, TILE_SIZE):
            masks = map(compute_mask, _iter_blocks(image, y))
            cells = np.concatenate([pack_states(mask.astype(np.uint8), 1) for mask in masks], 2)
            yield TileRow(y, np.arange(cells.shape[2]), cells).drop_empty_tiles()

    return Pattern.from_tile_rows(image.width, image.height, pack_tile_rows())
