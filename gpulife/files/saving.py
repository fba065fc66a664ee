"""Saving a universe in the format selected by the path's suffix."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpulife.errors import ArgumentError, FileError, SizeError
from gpulife.files import encoders
from gpulife.files.encoders import Format, estimate_snapshot_size
from gpulife.files.source import Source
from gpulife.formats import png
from gpulife.formats.parsed_pattern import MAX_COORDINATE, MAX_GENERATION, MAX_GENERATION_DIGITS
from gpulife.formats.pattern_rle import encode_pattern
from gpulife.geometry import BoxLike
from gpulife.imaging.palettes import DEFAULT_PALETTE, Palette
from gpulife.imaging.pictures import DEFAULT_SIZE, get_picture_format, render_picture
from gpulife.pattern import Pattern
from gpulife.raster import CompressedRaster
from gpulife.rules import Rule
from gpulife.rules.background import BORDER_MISMATCH_MESSAGE, has_border_mismatch
from gpulife.system.atomic_write import PathLike, check_writable, open_atomic, write_blocks
from gpulife.universe import Universe

__all__ = [
    "SAVE_SUFFIXES",
    "check_save_path",
    "estimate_snapshot_size",
    "save",
    "save_picture",
    "save_snapshot",
]

_FORMATS = {
    ".rle": encoders.RLE,
    ".gpulife": encoders.SNAPSHOT,
    ".mc": encoders.MACROCELL,
    ".cells": encoders.PLAINTEXT,
    ".lif": encoders.LIFE,
    ".life": encoders.LIFE,
    ".npy": encoders.NPY,
    ".png": encoders.PNG,
}

SAVE_SUFFIXES = tuple(_FORMATS)
"""The suffixes that `save` accepts."""

_MAX_EXPANDED_TILES = 1 << 28
"""More would take hours to expand from a tree, even if their file is small."""
_TREE_REMEDY = "use .mc or .gpulife"


def save(universe: Universe | Pattern, path: PathLike, cells_only: bool = False) -> None:
    """Write the exact cells as .rle, .mc, .gpulife, .cells, .lif (Life 1.06), .npy or .png.

    Only the first three store the rule; the others require `cells_only` for any rule but Life.
    An existing file is replaced atomically.
    """
    if isinstance(universe, Pattern):
        pattern = universe
        file_format = _FORMATS.get(Path(path).suffix.lower())
        if file_format is encoders.RLE:
            write_blocks(path, encode_pattern(pattern))
            return
        universe = _create_universe(pattern, file_format in (encoders.NPY, encoders.PNG))
        cells_only |= file_format is encoders.NPY and not pattern.rule
    file_format = _select_format(path, universe, cells_only)
    # The other estimates are rough, and an overestimate must not discard a finished run.
    if not file_format.stores_rule or (
        file_format is encoders.RLE and isinstance(universe.get_region(), CompressedRaster)
    ):
        _check_disk_space(path, universe, file_format)
    try:
        write_blocks(path, file_format.encode(universe))
    except SizeError as error:
        if file_format is encoders.SNAPSHOT:
            raise
        remedy = "use .gpulife" if file_format.stores_tree else _TREE_REMEDY
        raise FileError(f"cannot write {path}: {error}; {remedy}") from None


def _create_universe(pattern: Pattern, is_array: bool) -> Universe:
    """Return `pattern` as `load` would place it or, if `is_array`, in a grid of its own size."""
    if not (is_array and pattern.width and pattern.height):
        return Source.from_pattern(pattern).create_universe()
    # An array stores no rule, so any that has the states will do.
    rule = pattern.rule or Rule(f"23/3/{1 << pattern.plane_count}")
    universe = Universe(pattern.width, pattern.height, rule, "cpu")
    universe.stamp(pattern, 0, 0)
    return universe


def save_snapshot(
    universe: Universe, path: PathLike, notes: Mapping[str, Any] | None = None
) -> None:
    """Write a snapshot under any suffix. `notes` is stored as JSON and read by `Source.notes`."""
    write_blocks(path, encoders.encode_snapshot(universe, notes))


def save_picture(
    universe: Universe,
    path: PathLike,
    box: BoxLike | None = None,
    size: int = DEFAULT_SIZE,
    palette: Palette | str = DEFAULT_PALETTE,
) -> None:
    """Write an image of `box`, at most `size` pixels per side, as .png, .jpg, .gif or .bmp."""
    image_format, image = get_picture_format(path), render_picture(universe, box, size, palette)
    with open_atomic(path) as stream:
        image = image.convert("RGB") if image_format == "JPEG" else image
        image.save(stream, image_format, quality=95)


def check_save_path(path: PathLike, universe: Universe, cells_only: bool = False) -> None:
    """Raise FileError if `save` would fail. The file size is estimated from the current cells."""
    _check_disk_space(path, universe, _select_format(path, universe, cells_only))


def _check_disk_space(path: PathLike, universe: Universe, file_format: Format) -> None:
    check_writable(path)
    try:
        check_writable(path, file_format.estimate_size(universe))
    except FileError as error:
        if file_format.stores_tree:
            raise
        raise FileError(f"{error}; {_TREE_REMEDY}") from None


def _select_format(path: PathLike, universe: Universe, cells_only: bool) -> Format:
    """Return the format for the suffix of `path`, or raise if it cannot represent `universe`."""
    if not isinstance(universe, Universe):
        raise ArgumentError(
            "save(universe, path): universe must be a Universe or a Pattern, "
            f"got {type(universe).__name__}"
        )
    suffix = Path(path).suffix
    if not (file_format := _FORMATS.get(suffix.lower())):
        reason = f"unsupported suffix {suffix}" if suffix else "the path has no suffix"
        raise FileError(f"cannot write {path}: {reason}; use one of {', '.join(SAVE_SUFFIXES)}")
    cause = None if cells_only else _find_rule_loss(universe, file_format)
    if cause := cause or _find_exceeded_limit(universe, file_format):
        raise FileError(f"cannot write {path}: {cause}")
    return file_format


def _find_rule_loss(universe: Universe, file_format: Format) -> str | None:
    """Return the cause and the remedy if the file would not evolve as `universe` does."""
    rule, override = universe.rule, "or pass cells_only=True (--cells-only)"
    if file_format in (encoders.RLE, encoders.MACROCELL):
        if universe.surface and has_border_mismatch(rule, universe.wraps):
            return f"{BORDER_MISMATCH_MESSAGE}; use .gpulife, {override}"
    elif not file_format.stores_rule and rule != Rule():
        loses_states = rule.state_count > 2 and not file_format.stores_states
        lost = f"the rule {rule}{' and its states' if loses_states else ''}"
        return f"this format would lose {lost}; use .rle, .mc or .gpulife, {override}"
    return None


def _find_exceeded_limit(universe: Universe, file_format: Format) -> str | None:
    """Return the cause and the remedy if `universe` is too large for `file_format`."""
    if file_format in (encoders.RLE, encoders.MACROCELL) and universe.generation > MAX_GENERATION:
        return f"this format's generation has at most {MAX_GENERATION_DIGITS} digits; use .gpulife"
    if file_format.stores_tree:
        return None
    _, _, width, height = universe.get_default_box()
    if file_format is encoders.PNG and width * height > png.MAX_PIXELS:
        limit = f"a PNG stores at most {png.MAX_PIXELS:,} cells"
        return f"{limit}, got {width}x{height}; {_TREE_REMEDY}"
    cells = universe.get_region()
    if file_format is encoders.RLE and isinstance(cells, CompressedRaster):
        cells = encoders.extract_golly_cells(universe)[0]
        if max(cells.width, cells.height) > MAX_COORDINATE:
            limit = f"RLE stores at most {MAX_COORDINATE:,} cells a side"
            return f"{limit}, got {cells.width}x{cells.height}; {_TREE_REMEDY}"
    if isinstance(cells, CompressedRaster) and cells.count_tiles() > _MAX_EXPANDED_TILES:
        limit = f"this format lists at most {_MAX_EXPANDED_TILES:,} non-empty tiles of 64x64 cells"
        return f"{limit}, got at least {cells.count_tiles():,}; {_TREE_REMEDY}"
    return None
