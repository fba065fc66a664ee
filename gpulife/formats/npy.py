"""NumPy's .npy: the state of every cell, indexed [y, x]."""

import io
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from gpulife.errors import PatternError
from gpulife.formats.parsed_pattern import ParsedPattern
from gpulife.formats.seekable_input import SeekableInput
from gpulife.geometry import TILE_SIZE, count_words
from gpulife.pattern.pattern import validate_states
from gpulife.pattern.spool import Spool
from gpulife.pattern.tile_rows import (
    LazyRaster,
    TileRow,
    compute_live_box,
    iter_dense_tile_rows,
    iter_tile_rows,
)
from gpulife.pattern.transforms import transpose_tiles
from gpulife.raster import Raster, States, count_planes, pack_states, unpack_states
from gpulife.system.memory import require_memory

MAGIC = npy.MAGIC_PREFIX

_BATCH_CELLS = 1 << 22
_TRANSPOSE_BATCH_BYTES = 1 << 24


def parse_npy(source: SeekableInput) -> ParsedPattern:
    stream = source.open_stream()
    try:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_column_major, dtype = read_header(stream)
    except (ValueError, SyntaxError, TokenError) as error:
        raise PatternError(f"the .npy header is corrupt: {error}") from None
    if shape == (0, 0):  # An empty infinite plane.
        return ParsedPattern(LazyRaster(0, 0, 1, tuple), None, has_absolute_states=True)
    if len(shape) != 2 or min(shape) < 1:
        raise PatternError(f"the cell array must have 2 non-zero dimensions, got shape {shape}")
    validate_states(np.zeros(0, dtype))
    height, width = shape[::-1] if is_column_major else shape
    data_offset, row_bytes = stream.tell(), width * dtype.itemsize
    if source.size < data_offset + height * row_bytes:
        raise PatternError(f"the file, of {source.size:,} bytes, is too short for shape {shape}")

    def read_rows(start: int, stop: int) -> Iterator[States]:
        batch_rows = max(1, _BATCH_CELLS // width)
        for y in range(start, stop, batch_rows):
            data = source.read(data_offset + y * row_bytes, min(batch_rows, stop - y) * row_bytes)
            yield validate_states(np.frombuffer(data, dtype).reshape(-1, width))

    max_state, is_mask = 0, True
    for states in read_rows(0, height):
        max_state = max(max_state, batch_max := int(states.max()))
        # Adding 1 wraps 255 to 0, so a batch of only 0 and 255 has no sum above 1.
        is_mask = is_mask and batch_max in (0, 255) and int((states + np.uint8(1)).max()) <= 1
    plane_count = count_planes(max_state + 1)

    def read_tile_rows() -> Iterator[TileRow]:
        for y in range(0, height, TILE_SIZE):
            stop = min(height, y + TILE_SIZE)
            batches = [pack_states(states, plane_count) for states in read_rows(y, stop)]
            yield TileRow(y, np.arange(count_words(width)), np.concatenate(batches, axis=1))

    cells: Raster = LazyRaster(width, height, plane_count, read_tile_rows)
    if is_column_major:
        cells = _transpose_raster(cells)
    return ParsedPattern(
        cells,
        compute_live_box(iter_tile_rows(cells)),
        max_state,
        has_absolute_states=True,
        is_mask=is_mask,
    )


def _transpose_raster(raster: Raster) -> Raster:
    spool, batch, batch_bytes = Spool(), [], 0
    for tile_row in iter_tile_rows(raster):
        batch.append(tile_row)
        batch_bytes += tile_row.cells.nbytes
        if batch_bytes > _TRANSPOSE_BATCH_BYTES:
            spool.add_tile_rows(transpose_tiles(batch))
            batch, batch_bytes = [], 0
    spool.add_tile_rows(transpose_tiles(batch))
    return LazyRaster(raster.height, raster.width, raster.plane_count, spool.iter_tile_rows)


def encode_npy(raster: Raster) -> Iterator[bytes]:
    header = io.BytesIO()
    shape = raster.height, raster.width
    npy.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    yield header.getvalue()
    for states in iter_row_batches(raster):
        yield states.tobytes()


def iter_row_batches(raster: Raster) -> Iterator[States]:
    """Yield the unpacked rows of `raster`, in batches of up to `_BATCH_CELLS` cells or one row."""
    batch_rows = max(1, _BATCH_CELLS // max(1, raster.width))
    packed_rows = raster.plane_count * min(TILE_SIZE, raster.height)
    require_memory(raster.width * (1 + packed_rows // 8), f"a row of {raster.width:,} cells")
    for _, _, cells in iter_dense_tile_rows(raster):
        for row in range(0, cells.shape[1], batch_rows):
            yield unpack_states(cells[:, row : row + batch_rows], raster.width)
