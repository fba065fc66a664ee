"""Reads the pattern browser's files, without expanding a quadtree that is too large to place."""

from pathlib import Path

from gpulife.errors import FileError, GpulifeError, SizeError
from gpulife.formats.detect import parse_input
from gpulife.formats.parsed_pattern import ParsedPattern
from gpulife.formats.seekable_input import SeekableInput
from gpulife.formats.snapshot import MAGIC, Snapshot
from gpulife.geometry import TILE_SIZE
from gpulife.pattern import Pattern
from gpulife.raster import CompressedRaster

MAX_EXPANDED_BYTES = 256 << 20
"""The limit on the tiles of a quadtree: a Pattern stores each repeated square separately."""


def parse_cells(source: SeekableInput) -> ParsedPattern:
    """Parse any format. Unlike those of a Pattern, the cells are lazy or compressed."""
    is_snapshot = source.read(0, len(MAGIC)) == MAGIC
    return Snapshot(source).to_parsed_pattern() if is_snapshot else parse_input(source)


def load_pattern_to_place(path: Path) -> Pattern:
    try:
        parsed = parse_cells(SeekableInput.from_path(path))
        if isinstance(cells := parsed.cells, CompressedRaster):
            byte_count = cells.count_tiles() * cells.plane_count * TILE_SIZE**2 // 8
            if byte_count > MAX_EXPANDED_BYTES:
                raise SizeError(
                    f"the pattern is too large to place, because it expands to more than "
                    f"{MAX_EXPANDED_BYTES >> 20} MiB: open it as the universe instead"
                )
        return parsed.to_pattern()
    except GpulifeError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error
