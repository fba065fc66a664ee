"""Compressed temporary storage for tile rows, so that loading needs no second copy in memory."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from threading import Lock

import numpy as np
import zstandard

from gpulife.pattern.builder import PatternBuilder
from gpulife.pattern.tile_rows import IntArray, TileRow, merge_tile_rows

_MAX_IN_MEMORY_BYTES = 1 << 24
_MAX_RESIDENT_BYTES = 1 << 26


class Spool:
    """Accepts tile rows in any order, and yields them sorted by y, merging those with equal y."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = Lock()
        self._records_by_y: dict[int, list[tuple[int, int, tuple[int, ...]]]] = {}
        self._file_size = 0

    def add_tile_rows(self, tile_rows: Iterable[TileRow]) -> None:
        compressor = zstandard.ZstdCompressor(level=1)
        for y, columns, cells in tile_rows:
            data = compressor.compress(columns.tobytes() + cells.tobytes())
            self._file.seek(self._file_size)
            self._records_by_y.setdefault(y, []).append((self._file_size, len(data), cells.shape))
            self._file_size += self._file.write(data)

    def iter_tile_rows(self) -> Iterator[TileRow]:
        for y, records in sorted(self._records_by_y.items()):
            yield merge_tile_rows([self._read_record(y, *record) for record in records])

    def _read_record(self, y: int, offset: int, length: int, shape: tuple[int, ...]) -> TileRow:
        with self._lock:
            self._file.seek(offset)
            words = np.frombuffer(zstandard.decompress(self._file.read(length)), np.uint64)
        return TileRow(y, words[: shape[2]].view(np.int64), words[shape[2] :].reshape(shape))


class SpoolingBuilder:
    """Collects live cells in any order, in bounded memory."""

    def __init__(self) -> None:
        self._builder, self._spool = PatternBuilder(plane_count=1), Spool()

    def paint_cells(self, xs: IntArray, ys: IntArray) -> None:
        self._builder.paint_cells(xs, ys)
        if self._builder.resident_bytes > _MAX_RESIDENT_BYTES:
            self._spool.add_tile_rows(self._builder.pop_tile_rows())

    def finish_spool(self) -> Spool:
        self._spool.add_tile_rows(self._builder.pop_tile_rows())
        return self._spool
