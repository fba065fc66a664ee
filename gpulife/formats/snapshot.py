"""The .gpulife format: a header, independently compressed records, and an end record.

docs/snapshots.md specifies the layout. Files of every earlier version must remain readable.
"""

import hashlib
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import zstandard
from numpy.typing import NDArray

from gpulife.errors import FileError
from gpulife.formats.parallel_map import map_in_threads
from gpulife.formats.parsed_pattern import ParsedPattern
from gpulife.formats.seekable_input import SeekableInput
from gpulife.formats.snapshot_header import (
    MAX_JSON_BYTES,
    Header,
    Layout,
    create_corruption_error,
    format_header,
    parse_header,
)
from gpulife.geometry import TILE_SIZE, Box, count_words
from gpulife.pattern.tile_rows import LazyRaster, TileRow, iter_tile_rows
from gpulife.raster import CompressedRaster, Raster, compute_last_word_mask
from gpulife.rules import InfinitePlane, Surface
from gpulife.system.memory import require_memory

if TYPE_CHECKING:
    from gpulife.quadtree.rasters import TreeRaster
    from gpulife.quadtree.tree import NodeTable

__all__ = ["MAGIC", "VERSION", "Header", "Snapshot", "encode_snapshot"]

MAGIC = b"\x89GPULIFE"
VERSION = 3
_VERSION_WITHOUT_SUFFIX = 2
"""Written whenever it suffices, so that earlier readers open the file."""
MAX_RECORD_TILES = 4096
"""Also the most nodes or leaves in a record."""

_LEAF_LEVEL, _LEAF_ROWS = 5, 32
_FILE_PREFIX = struct.Struct("<8sII")
_RECORD_FIELDS = struct.Struct("<4sQIII")
_CRC = struct.Struct("<I")
_RECORD_HEADER_BYTES = _RECORD_FIELDS.size + _CRC.size
_TILES_TAG, _NODES_TAG, _END_TAG = b"BAND", b"NODE", b"LAST"
# Soups have few repeated strings, so a minimal match search is faster and compresses as well.
_ZSTD_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6)


class _RecordHeader(NamedTuple):
    offset: int
    tag: bytes
    y: int
    """For a node record, the level."""
    item_count: int
    payload_length: int
    payload_crc: int


def _encode_tile_records(raster: Raster) -> Iterator[bytes]:
    def encode_tile_row(tile_row: TileRow) -> bytes:
        row_count = min(TILE_SIZE, raster.height - tile_row.y)
        if tile_row.cells.shape[1] != row_count:
            tile_row = tile_row.expand_columns(tile_row.columns, row_count)
        column_deltas = np.diff(tile_row.columns, prepend=0).astype("<u8")
        words = np.concatenate([column_deltas, tile_row.cells.ravel()], dtype="<u8")
        return _encode_record(_TILES_TAG, tile_row.y, len(column_deltas), _compress(words.data))

    tile_rows = iter_tile_rows(raster, MAX_RECORD_TILES)
    return map_in_threads(encode_tile_row, tile_rows, lambda tile_row: tile_row.cells.nbytes)


def _encode_node_records(table: "NodeTable") -> Iterator[bytes]:
    def encode_squares(part: tuple[int, NDArray[np.uint32]]) -> bytes:
        level, squares = part
        payload = _compress(np.ascontiguousarray(squares, "<u4").data)
        return _encode_record(_NODES_TAG, level, len(squares), payload)

    parts = (
        (level, squares[start : start + MAX_RECORD_TILES])
        for level, squares in enumerate([table.leaves, *table.levels], _LEAF_LEVEL)
        for start in range(0, len(squares), MAX_RECORD_TILES)
    )
    return map_in_threads(encode_squares, parts, lambda part: part[1].nbytes)


def _compress(data: memoryview) -> bytes:
    return zstandard.ZstdCompressor(compression_params=_ZSTD_PARAMETERS).compress(data)


def encode_snapshot(header: Header, cells: Raster) -> Iterator[bytes]:
    """Yield a complete file. `cells` must match `header.surface` and `header.rule.plane_count`."""
    surface = header.surface
    width, height = surface[:2] if isinstance(surface, Surface) else (cells.width, cells.height)
    if isinstance(cells, CompressedRaster):
        tree = cast("TreeRaster", cells).tree
        layout = Layout(width, height, (tree.x, tree.y, tree.level))
        records = _encode_node_records(tree.to_table())
    else:
        layout, records = Layout(width, height), _encode_tile_records(cells)
    text = format_header(header, layout)
    version = VERSION if header.suffix else _VERSION_WITHOUT_SUFFIX
    header_bytes = _append_crc(_FILE_PREFIX.pack(MAGIC, version, len(text)) + text)
    headers_hash = hashlib.sha256(header_bytes)
    yield header_bytes
    for record in records:
        headers_hash.update(record[:_RECORD_HEADER_BYTES])
        yield record
    yield _encode_record(_END_TAG, 0, 0, headers_hash.digest())


def _encode_record(tag: bytes, y: int, item_count: int, payload: bytes) -> bytes:
    fields = _RECORD_FIELDS.pack(tag, y, item_count, len(payload), zlib.crc32(payload))
    return _append_crc(fields) + payload


def _append_crc(data: bytes) -> bytes:
    return data + _CRC.pack(zlib.crc32(data))


class Snapshot:
    """An open snapshot. The constructor reads only the header; records are read on demand."""

    def __init__(self, source: SeekableInput) -> None:
        self._source = source
        magic, version, json_length = _FILE_PREFIX.unpack(self._read_exact(0, _FILE_PREFIX.size))
        if magic != MAGIC or json_length > MAX_JSON_BYTES:
            raise create_corruption_error("it does not start with a valid header")
        self._header_bytes = self._read_with_crc(0, _FILE_PREFIX.size + json_length)
        if not 1 <= version <= VERSION:
            raise FileError(f"the snapshot has format version {version}; it needs a newer gpulife")
        self.version: int = version
        self.header, self._layout = parse_header(self._header_bytes[_FILE_PREFIX.size : -_CRC.size])
        self.rulestring = f"{self.header.rule}{self.header.surface or ''}"
        self.generation = self.header.generation

    def to_parsed_pattern(self) -> ParsedPattern:
        """Read a tree now, as a TreeRaster. Tiles are read whenever the cells are."""
        header, (width, height, root) = self.header, self._layout
        cells: Raster = LazyRaster(width, height, header.rule.plane_count, self._iter_tile_rows)
        (x, y), topology = header.position, header.surface or InfinitePlane()
        return ParsedPattern(
            self._read_tree(*root) if root else cells,
            Box(0, 0, width, height) if width and height else None,
            rulestring=self.rulestring,
            position=(x - (topology.width or 0) // 2, y - (topology.height or 0) // 2),
            generation=header.generation,
            metadata=header.metadata,
            has_absolute_states=isinstance(topology, Surface),
        )

    def _read_tree(self, x: int, y: int, root_level: int) -> "TreeRaster":
        # Imported here because it loads Numba.
        from gpulife.quadtree.rasters import restore_raster

        (width, height, _), records = self._layout, list(self._iter_records())
        leaf_shape = self.header.rule.plane_count, _LEAF_ROWS
        shapes = [leaf_shape, *[(4,)] * (root_level - _LEAF_LEVEL)]
        parts = [[np.zeros((0, *shape), np.uint32)] for shape in shapes]

        def count_bytes(record: _RecordHeader) -> int:
            item_count = min(record.item_count, MAX_RECORD_TILES)
            return 4 * item_count * math.prod(shapes[record.y - _LEAF_LEVEL])

        require_memory(2 * sum(map(count_bytes, records)), "the snapshot's quadtree")
        for record in records:
            words = np.frombuffer(self._decompress_payload(record, count_bytes(record)), "<u4")
            parts[record.y - _LEAF_LEVEL].append(words.reshape(-1, *shapes[record.y - _LEAF_LEVEL]))
        leaves, *levels = squares = [np.concatenate(part) for part in parts]
        for level, (children, nodes) in enumerate(pairwise(squares), _LEAF_LEVEL + 1):
            if nodes.max(initial=0) > len(children):
                raise create_corruption_error(f"a node of level {level} has an undefined child")
        if len(levels[-1]) != bool(records):
            raise create_corruption_error(f"its tree has {len(levels[-1])} roots")
        cells = restore_raster(leaves, levels, *((x, y) if records else (0, 0)), width, height)
        live_box = cells.tree.summarize().box
        if live_box and Box(0, 0, width, height).compute_margin(live_box) < 0:
            raise create_corruption_error(f"its tree has cells outside {width}x{height}")
        return cells

    def _iter_tile_rows(self) -> Iterator[TileRow]:
        tile_bytes, previous_tile = self.header.rule.plane_count * TILE_SIZE * 8, (0, -1)
        for tile_row in map_in_threads(
            self._decode_record, self._iter_records(), lambda record: record.item_count * tile_bytes
        ):
            if (tile_row.y, tile_row.columns[0]) <= previous_tile:
                raise create_corruption_error(f"the record for row {tile_row.y} is out of order")
            previous_tile = tile_row.y, tile_row.columns[-1]
            yield tile_row

    def verify_record_headers(self) -> None:
        """Raise FileError if the file is truncated or a record is missing. No cells are read."""
        for _ in self._iter_records():
            pass

    def _iter_records(self) -> Iterator[_RecordHeader]:
        headers_hash, offset = hashlib.sha256(self._header_bytes), len(self._header_bytes)
        _, height, root = self._layout
        tag, valid_ys = _TILES_TAG, range(0, height, TILE_SIZE)
        if root:
            tag, valid_ys = _NODES_TAG, range(_LEAF_LEVEL, root[2] + 1)
        while True:
            data = self._read_with_crc(offset, _RECORD_FIELDS.size)
            record = _RecordHeader(offset, *_RECORD_FIELDS.unpack_from(data))
            if record.tag == _END_TAG:
                break
            if record.tag != tag or record.y not in valid_ys:
                raise create_corruption_error(f"the record at byte {offset} has a bad tag or y")
            headers_hash.update(data)
            yield record
            offset += _RECORD_HEADER_BYTES + record.payload_length
        if self._read_payload(record) != headers_hash.digest():
            raise create_corruption_error("its records do not match the hash in the end record")
        if offset + _RECORD_HEADER_BYTES + record.payload_length != self._source.size:
            raise create_corruption_error("there is data after the end record")

    def _decode_record(self, record: _RecordHeader) -> TileRow:
        (width, height, _), tile_count = self._layout, record.item_count
        shape = self.header.rule.plane_count, min(TILE_SIZE, height - record.y), tile_count
        expected_bytes = 8 * tile_count * (1 + shape[0] * shape[1])
        error = create_corruption_error(f"the record at byte {record.offset} has invalid tiles")
        words = np.frombuffer(self._decompress_payload(record, expected_bytes), "<u8")
        columns, cells = np.cumsum(words[:tile_count]), words[tile_count:].reshape(shape)
        last_column = count_words(width) - 1
        if columns[-1] > last_column or (columns[1:] <= columns[:-1]).any():
            raise error
        if columns[-1] == last_column and (cells[:, :, -1] & ~compute_last_word_mask(width)).any():
            raise error
        return TileRow(record.y, columns.astype(np.int64), cells)

    def _decompress_payload(self, record: _RecordHeader, expected_bytes: int) -> bytes:
        payload = self._read_payload(record)
        with suppress(zstandard.ZstdError):
            has_valid_count = 0 < record.item_count <= MAX_RECORD_TILES
            if has_valid_count and zstandard.frame_content_size(payload) == expected_bytes:
                return zstandard.decompress(payload)
        raise create_corruption_error(f"the record at byte {record.offset} has an invalid payload")

    def _read_payload(self, record: _RecordHeader) -> bytes:
        payload = self._read_exact(record.offset + _RECORD_HEADER_BYTES, record.payload_length)
        if zlib.crc32(payload) != record.payload_crc:
            raise create_corruption_error(f"the record at byte {record.offset} fails its checksum")
        return payload

    def _read_with_crc(self, offset: int, length: int) -> bytes:
        data = self._read_exact(offset, length + _CRC.size)
        if data != _append_crc(data[:length]):
            raise create_corruption_error(f"checksum mismatch in bytes {offset}-{offset + length}")
        return data

    def _read_exact(self, offset: int, length: int) -> bytes:
        if offset + length <= self._source.size:
            data = self._source.read(offset, length)
            if len(data) == length:
                return data
        raise create_corruption_error("it is truncated")
