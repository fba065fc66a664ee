"""The decoder of runs of cells: the body of an RLE or MCell file, or the rows of a plaintext file.

The first pass validates and measures the text, and retains the tiles up to a size limit.
A larger pattern is decoded again on every read, so it is never in memory alongside its universe.
A sparse pattern is read into a quadtree, with no work for each of its tile rows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from string import ascii_uppercase, digits

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import FileError, PatternError
from gpulife.formats import rle_kernels
from gpulife.formats.parsed_pattern import MAX_COORDINATE, ParsedPattern, create_line_error
from gpulife.formats.seekable_input import Chunk
from gpulife.geometry import TILE_SIZE, Box, ceil_div
from gpulife.pattern import Pattern
from gpulife.pattern.builder import HALF_WORD_BITS, PatternBuilder
from gpulife.pattern.tile_rows import IntArray, LazyRaster, TileRow
from gpulife.raster import Raster, count_planes
from gpulife.system.memory import require_memory

DEAD, LIVE = rle_kernels.STATE_BASE, rle_kernels.STATE_BASE + 1
STATE_LETTERS = ascii_uppercase[:24]

_MAX_RESIDENT_BYTES = 1 << 26
_MIN_TREE_POPULATION = 1 << 10
"""Fewer cells are painted in less time than the quadtree's kernels take to load."""
_BUFFER_ENTRIES = rle_kernels.MAX_LIVE_RUN // HALF_WORD_BITS + 2

_HalfWords = tuple[IntArray, IntArray, IntArray]
"""The arguments of `PatternBuilder.paint_half_words`."""


def create_code_table(extra_codes: Mapping[str, int], prefixes: str | None = None) -> bytes:
    """Return a bytes.translate table. A key of `extra_codes` lists characters that share a code.

    If `prefixes` is not None, A to X are states 1 to 24 and prefixes[i] adds 24 * (i + 1).
    """
    codes = {digit: int(digit) for digit in digits}
    codes |= {" \t\n": rle_kernels.SKIP, "$": rle_kernels.ROW_END}
    if prefixes is not None:
        codes |= {letter: LIVE + index for index, letter in enumerate(STATE_LETTERS)}
        codes |= {letter: rle_kernels.PREFIX_BASE + index for index, letter in enumerate(prefixes)}
    code_table = bytearray([rle_kernels.ILLEGAL]) * 256
    for characters, code in (codes | dict(extra_codes)).items():
        for character in characters:
            code_table[ord(character)] = code
    return bytes(code_table)


def decode_runs(
    iter_chunks: Callable[[], Iterable[Chunk]],
    text_length: int,
    code_table: bytes,
    state_count: int,
    min_size: tuple[int, int] = (0, 0),
) -> ParsedPattern:
    """Decode the text, of about `text_length` characters, that each call of `iter_chunks` gives."""
    first_pass = _Decoder(text_length, code_table, state_count)
    builder = PatternBuilder(count_planes(state_count))
    sparse_batches: list[_HalfWords] = []
    sparse_bytes = 0
    for ys, half_indices, bits in first_pass.iter_half_words(iter_chunks()):
        if _is_sparse(first_pass.cursor):
            sparse_batches.append((ys.copy(), half_indices.copy(), bits.copy()))
            sparse_bytes += ys.nbytes + half_indices.nbytes + bits.nbytes
        else:
            builder.paint_half_words(ys, half_indices, bits)
        first_pass.is_retaining = builder.total_bytes + sparse_bytes <= _MAX_RESIDENT_BYTES
    left, top, right, bottom, max_state, population = first_pass.cursor[rle_kernels.LEFT :].tolist()
    width, height = max(right, min_size[0]), max(bottom, min_size[1])
    plane_count = count_planes(max_state + 1)
    min_bytes = plane_count * population // 8

    def redecode_half_words() -> Iterator[_HalfWords]:
        error = FileError("the file changed while it was in use")
        decoder = _Decoder(text_length, code_table, max_state + 1)
        cursor = decoder.cursor
        for half_words in decoder.iter_half_words(iter_chunks()):
            if cursor[rle_kernels.RIGHT] > right or cursor[rle_kernels.BOTTOM] > bottom:
                raise error
            yield half_words
        if not np.array_equal(cursor, first_pass.cursor):
            raise error

    def redecode_tile_rows() -> Iterator[TileRow]:
        builder = PatternBuilder(plane_count, min(TILE_SIZE, height))
        for ys, half_indices, bits in redecode_half_words():
            builder.paint_half_words(ys, half_indices, bits)
            yield from builder.pop_tile_rows(stop_y=int(ys[-1]))
        yield from builder.pop_tile_rows()

    cells: Raster
    if first_pass.is_retaining and not sparse_batches:
        cells = Pattern.from_tile_rows(width, height, builder.pop_tile_rows())
    elif _is_sparse(first_pass.cursor):
        require_memory(min_bytes, f"a pattern of {width}x{height} cells")
        has_all_batches = first_pass.is_retaining and not builder.total_bytes
        batches = sparse_batches if has_all_batches else redecode_half_words()
        cells = _build_tree_raster(batches, width, height, plane_count)
    else:
        cells = LazyRaster(width, height, plane_count, redecode_tile_rows)
    live_box = Box(left, top, right - left, bottom - top) if population else None
    x, y = first_pass.cursor[[rle_kernels.X, rle_kernels.Y]].tolist()
    return ParsedPattern(cells, live_box, max_state, min_bytes, listed_row_count=y + (x > 0))


def _is_sparse(cursor: IntArray) -> bool:
    """Return whether the bounding box has more tiles than live cells: a tree is then smaller."""
    left, top, right, bottom, _, population = cursor[rle_kernels.LEFT :].tolist()
    tile_count = ceil_div(right - left, TILE_SIZE) * ceil_div(bottom - top, TILE_SIZE)
    return bool(_MIN_TREE_POPULATION <= population < tile_count)


def _build_tree_raster(
    batches: Iterable[_HalfWords], width: int, height: int, plane_count: int
) -> Raster:
    # Imported here because they load Numba.
    from gpulife.quadtree.rasters import TreeRaster, build_tree_from_half_words
    from gpulife.quadtree.store import NodeStore

    tree = build_tree_from_half_words(NodeStore(plane_count), max(width, height), batches)
    return TreeRaster(tree, width, height)


class _Decoder:
    """The state of one pass over the text."""

    def __init__(self, text_length: int, code_table: bytes, state_count: int) -> None:
        self._text_length, self._code_table = text_length, code_table
        self._state_count = state_count
        self.cursor = rle_kernels.create_cursor()
        self.is_retaining = True
        """Writable. If it is False, the rest of the text is only validated and measured."""

    def iter_half_words(self, chunks: Iterable[Chunk]) -> Iterator[_HalfWords]:
        """Yield non-empty batches, each valid only until the next one is requested."""
        ys, half_indices = np.empty((2, _BUFFER_ENTRIES), np.int64)
        bits = np.zeros((count_planes(self._state_count), _BUFFER_ENTRIES), np.int64)
        for chunk, counts, codes in self._tokenize_chunks(chunks):
            iteration_count = self._text_length
            if iteration_count <= rle_kernels.JIT_THRESHOLD:
                live_counts = counts[(codes > DEAD) & (codes < rle_kernels.ROW_END)]
                iteration_count += int(live_counts.sum(dtype=float)) // HALF_WORD_BITS
            expand_runs = rle_kernels.select_loop(rle_kernels.expand_runs, iteration_count)
            status, run_index = rle_kernels.OUTPUT_FULL, 0
            while status == rle_kernels.OUTPUT_FULL:
                status, run_index, stop = expand_runs(
                    counts, codes, run_index, self._state_count, self.cursor, ys, half_indices, bits
                )
                if stop:
                    yield ys[:stop], half_indices[:stop], bits[:, :stop]
                bits[:, :stop] = 0
                if not self.is_retaining:
                    ys = ys[:0]
            if status == rle_kernels.FINISHED:
                break
            if status != rle_kernels.NEEDS_INPUT:
                raise self._create_error(status, chunk, run_index)

    def _tokenize_chunks(
        self, chunks: Iterable[Chunk]
    ) -> Iterator[tuple[Chunk, IntArray, NDArray[np.uint8]]]:
        tokenize = rle_kernels.select_loop(rle_kernels.tokenize_runs, self._text_length)
        counts, codes = np.empty(0, np.int64), np.empty(0, np.uint8)
        chunk, partial_count = Chunk(1, ""), 0
        for chunk in chunks:
            text = chunk.text.encode("ascii", "replace")
            if len(text) > len(codes):
                counts, codes = np.empty(len(text), np.int64), np.empty(len(text), np.uint8)
            stop, partial_count = tokenize(text, self._code_table, partial_count, counts, codes)
            yield chunk, counts[:stop], codes[:stop]
        if partial_count or self.cursor[rle_kernels.PREFIX_OFFSET]:
            line_number = chunk.find_line_number(len(chunk.text.rstrip()))
            raise create_line_error(
                line_number, "the text ends in the middle of a run: it is truncated"
            )

    def _create_error(self, status: int, chunk: Chunk, run_index: int) -> PatternError:
        text = chunk.text.encode("ascii", "replace")
        codes = np.frombuffer(text.translate(self._code_table), np.uint8)
        is_letter = (codes >= rle_kernels.STATE_BASE) & (codes != rle_kernels.SKIP)
        index = int(np.flatnonzero(is_letter)[run_index])
        letter = chunk.text[index]
        if status == rle_kernels.INVALID_STATE:
            cause = f"{letter!r} is not a state of the rule, which has {self._state_count} states"
        elif status == rle_kernels.INVALID_CHARACTER:
            cause = f"unexpected {letter!r} in the cell data"
        elif status == rle_kernels.RUN_TOO_LONG:
            cause = f"a run of live cells exceeds the limit of {rle_kernels.MAX_LIVE_RUN:,} cells"
        else:
            cause = f"a run makes the pattern's size exceed the limit of {MAX_COORDINATE:,} cells"
        return create_line_error(chunk.find_line_number(index), cause)
