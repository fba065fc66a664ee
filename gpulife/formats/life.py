"""Life 1.05 (blocks of rows) and Life 1.06 (a list of coordinates)."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpulife.formats.metadata import (
    ABSOLUTE_STATES_COMMENT,
    declares_absolute_states,
    extract_rule,
    find_comment_lines,
    parse_metadata,
)
from gpulife.formats.parsed_pattern import ParsedPattern, create_line_error
from gpulife.formats.seekable_input import Chunk, SeekableInput, find_tag_values
from gpulife.geometry import MAX_PLANE_COORDINATE, TILE_SIZE, WORD_BITS
from gpulife.pattern.spool import SpoolingBuilder
from gpulife.pattern.tile_rows import IntArray, iter_tile_batches
from gpulife.raster import Raster

COORDINATES = re.compile(r"([-+]?[0-9]{1,40})(?:[ \t]+|[ \t]*,[ \t]*)([-+]?[0-9]{1,40})")

_CANONICAL_COORDINATE_LINES = re.compile(r"(?>(?:-?[0-9]{1,18} -?[0-9]{1,18}\n)*)")
_BLOCK_HEADER = re.compile(rf"#[Pp](?:[ \t]*{COORDINATES.pattern})?")
_ROW = re.compile(r"[.*Oo]+")
_BATCH_WORDS = 1 << 12
_BATCH_CELLS = _BATCH_WORDS * WORD_BITS


def parse_life(source: SeekableInput) -> ParsedPattern:
    """Parse either version. As in Golly, each line's syntax decides, not the version header."""
    builder, cursor = SpoolingBuilder(), (0, 0)
    for chunk in source.iter_chunks():
        if _CANONICAL_COORDINATE_LINES.fullmatch(chunk.text):
            coordinates = np.fromstring(chunk.text, np.int64, sep=" ")
            builder.paint_cells(coordinates[::2], coordinates[1::2])
        else:
            cursor = _paint_lines(builder, chunk, *cursor)
    comment_lines = find_comment_lines(source.head)
    if rules := find_tag_values(source.head, r"#R(?:ULE\b[ \t]*[:=]?|(?![a-z]{3}))"):
        rulestring: str | None = rules[-1]
    elif "#N" in map(str.upper, comment_lines):
        rulestring = "B3/S23"
    else:
        rulestring, comment_lines = extract_rule(comment_lines)
    return replace(
        ParsedPattern.from_spool(builder.finish_spool()),
        rulestring=rulestring,
        metadata=parse_metadata(comment_lines),
        has_absolute_states=declares_absolute_states(comment_lines),
    )


def _paint_lines(builder: SpoolingBuilder, chunk: Chunk, x: int, y: int) -> tuple[int, int]:
    """Paint `chunk`. (x, y) is the origin of the current block's next row; return its new value."""
    rows, origins = [], []
    for line_number, line in enumerate(map(str.strip, chunk.text.split("\n")), chunk.line_number):
        if match := COORDINATES.fullmatch(line):
            rows.append("*")
            origins.append(_parse_point(match, line_number))
        elif _ROW.fullmatch(line):
            rows.append(line)
            origins.append((x, y))
            y += 1
        elif match := _BLOCK_HEADER.fullmatch(line):
            x, y = _parse_point(match, line_number) if match[1] else (x, y)
        elif line and (line[0] not in "#!" or re.match(r"#[Pp][^A-Za-z]", line)):
            expected = "a row of '.' and '*', coordinates 'x y' or a block header '#P x y'"
            raise create_line_error(line_number, f"expected {expected}, got {line[:40]!r}")
    _paint_rows(builder, rows, np.array(origins, np.int64))
    return x, y


def _parse_point(match: re.Match[str], line_number: int) -> tuple[int, int]:
    x, y = int(match[1]), int(match[2])
    if max(abs(x), abs(y)) > MAX_PLANE_COORDINATE:
        raise create_line_error(line_number, f"x and y must be in [-2**62, 2**62], got {x} {y}")
    return x, y


def _paint_rows(builder: SpoolingBuilder, rows: list[str], origins: IntArray) -> None:
    """Paint rows[i] at origins[i], in batches: each live cell needs about 100 temporary bytes."""
    row_offsets = np.cumsum([0, *map(len, rows)])
    characters = np.frombuffer("".join(rows).encode(), np.uint8)
    for start in range(0, len(characters), _BATCH_CELLS):
        live_offsets = start + np.flatnonzero(characters[start : start + _BATCH_CELLS] != ord("."))
        row_indices = np.searchsorted(row_offsets, live_offsets, side="right") - 1
        xs, ys = origins[row_indices].T
        builder.paint_cells(xs + live_offsets - row_offsets[row_indices], ys)


def encode_life(
    raster: Raster, position: tuple[int, int], has_absolute_states: bool
) -> Iterator[bytes]:
    """Yield `raster` as Life 1.06, with its top-left cell at `position`."""
    yield b"#Life 1.06\n"
    if has_absolute_states:
        yield f"#D {ABSOLUTE_STATES_COMMENT}\n".encode()
    for tile_batch in iter_tile_batches(raster):
        live_mask = np.bitwise_or.reduce(tile_batch.cells, axis=0)
        live_rows, live_tiles = tile_batch.find_live_words()
        # An offset of 2**63 wraps around, and adding the position wraps it back.
        lefts = tile_batch.columns * WORD_BITS + position[0]
        tops = tile_batch.rows * TILE_SIZE + position[1]
        for start in range(0, len(live_rows), _BATCH_WORDS):
            batch = slice(start, start + _BATCH_WORDS)
            rows, tiles = live_rows[batch], live_tiles[batch]
            bits = np.unpackbits(live_mask[rows, tiles].view(np.uint8), bitorder="little")
            word_indices, bit_indices = np.divmod(np.flatnonzero(bits), WORD_BITS)
            xs = lefts[tiles[word_indices]] + bit_indices
            ys = (tops[tiles] + rows)[word_indices]
            lines = np.hstack([_format_integers(xs, " "), _format_integers(ys, "\n")])
            yield lines.tobytes().replace(b"\0", b"")


def _format_integers(values: IntArray, suffix: str) -> NDArray[np.uint8]:
    """Return a NUL-padded row of characters for each of `values`, formatting duplicates once."""
    unique, inverse = np.unique(values, return_inverse=True)
    strings = np.array([f"{value}{suffix}" for value in unique.tolist()], np.bytes_)
    return strings[inverse].view(np.uint8).reshape(len(values), -1)
