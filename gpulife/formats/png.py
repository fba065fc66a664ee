"""Writing PNG, one pixel per cell: black is live and white is dead."""

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from gpulife.geometry import ceil_div
from gpulife.pattern.tile_rows import iter_dense_tile_rows
from gpulife.pattern.transforms import reverse_bits
from gpulife.raster import Raster

MAGIC = b"\x89PNG\r\n\x1a\n"
MAX_PIXELS = 1 << 28
"""Pillow decodes the entire image in memory, at 1 byte per pixel, or 4 for colour."""


def encode_png(raster: Raster) -> Iterator[bytes]:
    """Yield `raster` as a 1-bit PNG. Pillow cannot stream, and would need a byte per cell."""
    header = struct.pack(">IIBBBBB", raster.width, raster.height, 1, 0, 0, 0, 0)
    yield MAGIC + _encode_chunk(b"IHDR", header)
    compressor = zlib.compressobj(level=1)
    for tile_row in iter_dense_tile_rows(raster):
        cell_bytes = tile_row.compute_live_mask().view(np.uint8)[:, : ceil_div(raster.width, 8)]
        # A scanline starts with its filter type, 0 for none. The leftmost pixel is the highest bit.
        scanlines = np.pad(~reverse_bits(cell_bytes), ((0, 0), (1, 0)))
        if data := compressor.compress(scanlines.tobytes()):
            yield _encode_chunk(b"IDAT", data)
    yield _encode_chunk(b"IDAT", compressor.flush()) + _encode_chunk(b"IEND", b"")


def _encode_chunk(tag: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))
