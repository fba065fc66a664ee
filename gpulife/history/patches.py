"""Patches: copies of rectangular regions, in memory if small and on disk if large."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gpulife.backends.base import StampMode
from gpulife.errors import FileError
from gpulife.formats import snapshot
from gpulife.formats.seekable_input import SeekableInput
from gpulife.geometry import TILE_SIZE, Box, count_words
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import TileRow, iter_tile_rows
from gpulife.raster import CompressedRaster, Raster
from gpulife.rules import Surface
from gpulife.system.disk_cache import get_cache_directory
from gpulife.universe import Universe

MAX_MEMORY_BYTES = 16 << 20
"""A larger patch is spilled to disk."""
OBJECT_BYTES = 400
"""The approximate Python overhead of one change or tile row."""
MIN_DISK_BYTES = 128 << 20
"""The minimum budgeted size of a disk patch. It bounds the number of open files."""
_MAX_EXPANDED_TILES = 16
"""A part of a quadtree with more tiles is stored as its nodes."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A change that writes the cells of `box`."""

    box: Box
    load_cells: Callable[[], Raster]
    memory_bytes: int
    disk_bytes: int = 0
    mode: StampMode = "replace"

    def apply_to(self, universe: Universe) -> None:
        universe.stamp(self.load_cells(), self.box.x, self.box.y, self.mode)


def count_tile_row_bytes(tile_rows: Iterable[TileRow]) -> int:
    return sum(row.cells.nbytes + row.columns.nbytes + OBJECT_BYTES for row in tile_rows)


def compute_max_packed_bytes(universe: Universe, box: Box) -> int:
    """Return an upper bound on the packed size of `box`, with at most one tile per live cell."""
    nonzero_count = universe.backend.count_population()
    word_count = min(box.height * count_words(box.width), nonzero_count * TILE_SIZE)
    return 8 * universe.rule.plane_count * word_count


def capture_patch(universe: Universe, box: Box) -> Patch:
    return create_patch(universe, box, universe.get_region(box))


def create_empty_patch(box: Box) -> Patch:
    return Patch(box, lambda: Pattern.from_tile_rows(box.width, box.height, ()), OBJECT_BYTES)


def create_patch(universe: Universe, box: Box, cells: Raster) -> Patch:
    """Return a patch with a copy of `cells`, whose population is at most that of `universe`."""
    if isinstance(cells, CompressedRaster) and cells.count_tiles() > _MAX_EXPANDED_TILES:
        # The region itself would keep its nodes in the universe's store, outside any budget.
        data = b"".join(encode_snapshot(universe, box, cells))
        if len(data) > MAX_MEMORY_BYTES:
            return _spill_patch(box, [data], len(data))
        return _create_snapshot_patch(box, SeekableInput.from_data(data), is_in_memory=True)
    tile_rows, memory_bytes = [], OBJECT_BYTES
    for tile_row in iter_tile_rows(cells):
        tile_rows.append(tile_row)
        memory_bytes += count_tile_row_bytes([tile_row])
        if memory_bytes > MAX_MEMORY_BYTES:
            tile_rows.clear()
            required_bytes = compute_max_packed_bytes(universe, box)
            return _spill_patch(box, encode_snapshot(universe, box, cells), required_bytes)
    pattern = Pattern.from_tile_rows(box.width, box.height, tile_rows)
    return Patch(box, lambda: pattern, memory_bytes)


def encode_snapshot(universe: Universe, box: Box, cells: Raster) -> Iterator[bytes]:
    surface = universe.surface and Surface(box.width, box.height, universe.wraps)
    header = snapshot.Header(universe.rule, surface, position=box[:2])
    return snapshot.encode_snapshot(header, cells)


def create_scratch_file(required_bytes: int = 0) -> IO[bytes]:
    """Return a file that is deleted on close or exit. Raise OSError if the disk is too full.

    The cache directory is preferred, because the temporary directory is often backed by memory.
    """
    directory = Path(tempfile.gettempdir())
    with suppress(OSError):
        (cache_directory := get_cache_directory()).mkdir(parents=True, exist_ok=True)
        if os.access(cache_directory, os.W_OK):
            directory = cache_directory
    if required_bytes > (free_bytes := shutil.disk_usage(directory).free):
        raise OSError(
            f"{directory} has {free_bytes / 1e6:,.0f} MB free, "
            f"and {required_bytes / 1e6:,.0f} MB is required"
        )
    return tempfile.TemporaryFile(dir=directory)


def _spill_patch(box: Box, blocks: Iterable[bytes], required_bytes: int) -> Patch:
    try:
        with ExitStack() as cleanup:
            file = cleanup.enter_context(create_scratch_file(required_bytes))
            file.writelines(blocks)
            source = SeekableInput(file)
            cleanup.pop_all()
    except OSError as error:
        raise FileError(f"cannot store the cells on disk for undo and reset: {error}") from error
    # SeekableInput reads a small file into memory, and closes it.
    return _create_snapshot_patch(box, source, is_in_memory=file.closed)


def _create_snapshot_patch(box: Box, source: SeekableInput, is_in_memory: bool) -> Patch:
    def load_cells() -> Raster:
        return snapshot.Snapshot(source).to_parsed_pattern().cells

    if is_in_memory:
        return Patch(box, load_cells, source.size)
    return Patch(box, load_cells, OBJECT_BYTES, max(source.size, MIN_DISK_BYTES))
