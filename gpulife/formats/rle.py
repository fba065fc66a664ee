"""Golly's extended run-length encoding."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import PatternError, RuleError
from gpulife.formats import rle_kernels
from gpulife.formats.metadata import (
    Metadata,
    extract_rule,
    find_comment_lines,
    format_tagged_comments,
    parse_metadata,
)
from gpulife.formats.parsed_pattern import (
    ParsedPattern,
    count_allowed_states,
    create_line_error,
    parse_generation,
    parse_surface,
)
from gpulife.formats.rle_decoder import DEAD, LIVE, STATE_LETTERS, create_code_table, decode_runs
from gpulife.formats.seekable_input import (
    HEAD_LENGTH,
    Chunk,
    SeekableInput,
    find_first_tag_value,
    find_tag_values,
)
from gpulife.geometry import TILE_SIZE, WORD_BITS
from gpulife.pattern.tile_rows import (
    IntArray,
    TileRow,
    iter_tile_batches,
    merge_unique,
    split_tile_batch,
)
from gpulife.raster import Packed, Raster, TileBatch
from gpulife.rules import BoundedTopology, Rule

_PREFIXES = "pqrstuvwxy"
_MULTISTATE_TABLE = create_code_table({"!": rle_kernels.END, "b.": DEAD, "o": LIVE}, _PREFIXES)
# Some old files mark particular live cells with x, y or z.
_TWO_STATE_TABLE = create_code_table({"!": rle_kernels.END, "b.": DEAD, "oxyz": LIVE}, "")
_CASE_INSENSITIVE_TABLE = create_code_table({"!": rle_kernels.END, "bB": DEAD, "oO": LIVE})

_HEADER = re.compile(
    r" *x *= *(?P<width>-?[0-9]{1,19})[ ,;]*y *= *(?P<height>-?[0-9]{1,19})(?![0-9])[ ,;]*"
    r"(?:(?!r(?:ule)? *=)[a-z]+ *= *[^\s,;]*+[ ,;]*)*+"
    r"(?:(?:rule *[=:]?|r *=) *(?P<rule>[^\n$!]*?(?=[ ,;]*(?:$|#)|[,;] *[a-z]+ *=)|\S+))?"
    r"(?:[ ,;]*[a-z]+ *= *[^\s,;]*)*[ ,;]*",
    re.IGNORECASE | re.MULTILINE,
)
_TERMINATOR = re.compile(r"(?m)^[^#!\n]*+!")
_MAX_HEADER_LENGTH = 2000
_BATCH_WORDS = 1 << 13


class _WordBatch(NamedTuple):
    """Words in reading order. An empty word follows each contiguous range, to end its last run."""

    tops: IntArray
    """The y of each word in the first row of `cells`."""
    columns: IntArray
    cells: Packed


def parse_rle(source: SeekableInput) -> ParsedPattern:
    preamble, size = source.preamble, (0, 0)
    start = len(preamble)
    header_text = source.head[start : start + _MAX_HEADER_LENGTH].replace("\t", " ")
    leading_text = preamble + header_text.partition("!")[0]
    rulestring = find_first_tag_value(leading_text, r"(?:(?-i:#r)[ \t]|#r[ \t]*(?=\S*/))")
    if has_header(header_text):
        header = _HEADER.match(header_text)
        if not header:
            raise create_line_error(
                preamble.count("\n") + 1, "expected a header such as 'x = 3, y = 3, rule = B3/S23'"
            )
        size = max(0, int(header["width"])), max(0, int(header["height"]))
        rulestring, start = header["rule"] or rulestring, start + header.end()
    cell_text = _CellText(source, start)
    comment_lines = find_comment_lines(preamble) + cell_text.find_inner_comments()
    if not rulestring:
        rulestring, comment_lines = extract_rule(comment_lines)
    parsed = _decode_cells(cell_text, source.size, count_allowed_states(rulestring))
    if cell_text.trailer is not None:
        comment_lines += [line.rstrip() for line in cell_text.trailer.strip().splitlines()]
    elif has_header(header_text):
        _check_completeness(source, parsed.listed_row_count, size[1])
    position, generation = _parse_cxrle_lines(preamble)
    return replace(
        parsed,
        declared_size=size,
        rulestring=rulestring,
        position=position or _compute_default_position(rulestring, *size),
        generation=generation,
        metadata=parse_metadata(comment_lines),
    )


def has_header(body: str) -> bool:
    return bool(re.match(r"[ \t]*[xX][ \t]*=", body))


def _check_completeness(source: SeekableInput, row_count: int, declared_row_count: int) -> None:
    """Raise PatternError if RLE with a header and no '!' shows another sign of truncation."""
    last_bytes = source.read(max(0, source.size - _MAX_HEADER_LENGTH), _MAX_HEADER_LENGTH)
    if row_count < declared_row_count:
        evidence = f"only {row_count:,} of its header's {declared_row_count:,} rows"
    elif source.is_file and not last_bytes.rstrip(b" \t\x1a").endswith((b"\n", b"\r")):
        evidence = "no final line end"
    else:
        return
    raise PatternError(
        f"the RLE is truncated: it has no '!' and {evidence}; if it is complete, append '!'"
    )


class _CellText:
    """The text from character `start` of `source`."""

    def __init__(self, source: SeekableInput, start: int) -> None:
        self._source, self._start = source, start
        self.trailer: str | None = None
        """The text after the '!', once `iter_chunks` has reached that."""

    def find_inner_comments(self) -> list[str]:
        """Return the comment lines among the cells in the source's head."""
        text = self._source.head[self._start :]
        terminator = _TERMINATOR.search(text) if "#" in text else None
        lines = find_comment_lines(text[: terminator.start()] if terminator else text)
        return [line for line in lines if line[0] == "#"]

    def iter_chunks(self) -> Iterator[Chunk]:
        """Yield the text without comments."""
        # The file may be a single line, so chunks are not line-aligned and may end in a comment.
        chunks = self._source.iter_chunks(self._start, align_to_lines=False)
        is_in_comment = False
        for line_number, text in chunks:
            cell_text = text = "#" * is_in_comment + text
            if "#" in text:
                is_in_comment = text.rfind("#") > text.rfind("\n")
                cell_text = re.sub("#.*", "", text)
            if "!" in cell_text and (terminator := _TERMINATOR.search(text)):
                trailer = text[terminator.end() :]
                while len(trailer) < HEAD_LENGTH and (chunk := next(chunks, None)):
                    trailer += chunk.text
                self.trailer = trailer
            yield Chunk(line_number, cell_text)


def _decode_cells(cell_text: _CellText, text_length: int, state_count: int) -> ParsedPattern:
    decode = partial(decode_runs, cell_text.iter_chunks, text_length)
    if state_count > 2:
        return decode(_MULTISTATE_TABLE, state_count)
    try:
        return decode(_TWO_STATE_TABLE, state_count)
    except PatternError:
        with suppress(PatternError):
            return decode(_CASE_INSENSITIVE_TABLE, state_count)
        raise


def _parse_cxrle_lines(preamble: str) -> tuple[tuple[int, int] | None, int | None]:
    """Return (position, generation). As in Golly, #CXRLE lines count only before any other line."""
    position = generation = None
    for line_number, line in enumerate(preamble.split("\n"), 1):
        if line.strip() and not find_tag_values(line, "#CXRLE"):
            break
        for key, value in re.findall(r"(?i)\b(pos|gen)\s*=\s*([-+0-9]*(?:\s*,\s*)?\S*)", line):
            if key.lower() == "gen" and re.fullmatch("[0-9]+", value):
                generation = parse_generation(value)
            elif key.lower() == "pos" and re.fullmatch(r"[-+]?\d{1,40}\s*,\s*[-+]?\d{1,40}", value):
                x, y = map(int, value.split(","))
                position = x, y
            else:
                cause = f"expected a field such as Pos=-3,4 or Gen=100, got {key}={value[:40]}"
                raise create_line_error(line_number, cause)
    return position, generation


def _compute_default_position(
    rulestring: str | None, width: int, height: int
) -> tuple[int, int] | None:
    """Centre the header's box on a surface, as Golly does; if empty or too large, use top left."""
    with suppress(RuleError):
        if surface := parse_surface(rulestring):
            if not (
                0 < width <= (surface.width or width) and 0 < height <= (surface.height or height)
            ):
                width, height = surface.width or 0, surface.height or 0
            return -(width // 2), -(height // 2)
    return None


def format_rle(raster: Raster, rule: Rule | str | None = None) -> str:
    """Return `raster` as RLE without position or surface, as Golly writes it to the clipboard."""
    return b"".join(encode_rle(raster, Rule(rule or Rule()))).decode()


def encode_rle(
    raster: Raster,
    rule: Rule,
    surface: BoundedTopology | None = None,
    position: tuple[int, int] | None = None,
    generation: int = 0,
    metadata: Metadata | None = None,
) -> Iterator[bytes]:
    if position:
        generation_field = f" Gen={generation}" if generation else ""
        yield f"#CXRLE Pos={position[0]},{position[1]}{generation_field}\n".encode()
    if metadata:
        # Golly honours the #CXRLE line only before all other comments.
        yield format_tagged_comments(metadata)
    suffix = surface.suffix if surface else ""
    yield f"x = {raster.width}, y = {raster.height}, rule = {rule}{suffix}\n".encode()
    letters = _create_letter_table(is_multistate=rule.state_count > 2 or raster.plane_count > 1)
    y = column = iteration_count = 0
    for tops, columns, words in _iter_word_batches(raster):
        west = words << np.uint64(1)
        west[:, :, 1:] |= words[:, :, :-1] >> np.uint64(WORD_BITS - 1)
        edges = np.bitwise_or.reduce(words ^ west, axis=0)
        row_count = len(edges) if tops[0] == tops[-1] else len(tops)
        max_run_count = int(np.bitwise_count(edges).sum()) + row_count
        iteration_count += 2 * (max_run_count + edges.size)
        counts, symbols = np.empty(max_run_count, np.int64), np.empty(max_run_count, np.int16)
        find_runs = rle_kernels.select_loop(rle_kernels.find_runs, iteration_count)
        cells, edge_bits = words.view(np.int32), edges.view(np.int32)
        run_count, y = find_runs(cells, edge_bits, columns, tops, y, counts, symbols)
        counts, symbols = counts[:run_count], symbols[:run_count]
        if len(columns) * WORD_BITS > rle_kernels.MAX_LIVE_RUN:
            counts, symbols = _split_long_runs(counts, symbols)
        # A run needs at most 19 digits, two letters and a newline.
        text = np.empty(22 * len(counts), np.uint8)
        format_runs = rle_kernels.select_loop(rle_kernels.format_runs, iteration_count)
        length, column = format_runs(counts, symbols, letters, column, text)
        yield text[:length].tobytes()
    yield b"!\n"


def _iter_word_batches(raster: Raster) -> Iterator[_WordBatch]:
    for batch in iter_tile_batches(raster):
        if batch.rows[0] == batch.rows[-1]:
            yield from _split_into_rows(*split_tile_batch(batch))
        else:
            yield _gather_live_words(batch)


def _split_into_rows(tile_row: TileRow) -> Iterator[_WordBatch]:
    columns = merge_unique(tile_row.columns, tile_row.columns + 1)
    batch_rows = max(1, _BATCH_WORDS // len(columns))
    for row in range(0, tile_row.cells.shape[1], batch_rows):
        batch = tile_row._replace(cells=tile_row.cells[:, row : row + batch_rows])
        cells = batch.expand_columns(columns, batch.cells.shape[1]).cells
        yield _WordBatch(np.full(len(columns), tile_row.y + row), columns, cells)


def _gather_live_words(batch: TileBatch) -> _WordBatch:
    """Return the non-empty words of several tile rows as one row, so that gaps cost nothing."""
    rows, tiles = batch.find_live_words()
    ys, columns = batch.rows[tiles] * TILE_SIZE + rows, batch.columns[tiles]
    stops = np.append(np.flatnonzero((np.diff(ys) != 0) | (np.diff(columns) != 1)) + 1, len(ys))
    cells = np.insert(batch.cells[:, rows, tiles], stops, 0, axis=1)
    return _WordBatch(
        np.insert(ys, stops, ys[stops - 1]),
        np.insert(columns, stops, columns[stops - 1] + 1),
        np.ascontiguousarray(cells)[:, np.newaxis],
    )


def _split_long_runs(
    counts: IntArray, symbols: NDArray[np.int16]
) -> tuple[IntArray, NDArray[np.int16]]:
    """Split each live run longer than `MAX_LIVE_RUN`, which the parser would reject."""
    is_live = (symbols > 0) & (symbols < rle_kernels.ROW_END_SYMBOL)
    split_counts = np.where(is_live, (counts - 1) // rle_kernels.MAX_LIVE_RUN, 0)
    insert_indices = np.repeat(np.arange(len(counts)), split_counts)
    remainders = counts - split_counts * rle_kernels.MAX_LIVE_RUN
    return (
        np.insert(remainders, insert_indices, rle_kernels.MAX_LIVE_RUN),
        np.insert(symbols, insert_indices, symbols[insert_indices]),
    )


def _create_letter_table(is_multistate: bool) -> NDArray[np.uint8]:
    pairs = ["\0.", *(prefix + letter for prefix in "\0" + _PREFIXES for letter in STATE_LETTERS)]
    if not is_multistate:
        pairs[:2] = "\0b", "\0o"
    pairs[rle_kernels.ROW_END_SYMBOL :] = ["\0$"]
    return np.frombuffer("".join(pairs).encode(), np.uint8).reshape(-1, 2)
