"""Plaintext (.cells): one line per row, with one symbol for dead cells and another for live."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpulife.errors import PatternError
from gpulife.formats import rle_kernels
from gpulife.formats.metadata import (
    Metadata,
    declares_absolute_states,
    extract_rule,
    find_comment_lines,
    format_plaintext_comments,
    parse_metadata,
)
from gpulife.formats.npy import iter_row_batches
from gpulife.formats.parsed_pattern import ParsedPattern, create_line_error
from gpulife.formats.rle_decoder import DEAD, LIVE, create_code_table, decode_runs
from gpulife.formats.seekable_input import Chunk, SeekableInput
from gpulife.raster import Raster

_DEAD_SYMBOLS = ".-_·□◻⬜░○0"
"""In order of precedence. With another of these and no live symbol, 0 is live."""
_LIVE_SYMBOL_GROUPS = "Oo*", "Xx", *"#1@+█▓■◼⬛●•"
"""The symbols of one group may be mixed."""
_SYMBOLS = _DEAD_SYMBOLS + "".join(_LIVE_SYMBOL_GROUPS)

_ROW = re.compile(rf"[{re.escape(_SYMBOLS)} \t]+")
_HASH_ROW = re.compile(rf"(?m)^[ \t]*+#[#{re.escape(_DEAD_SYMBOLS)} \t]*+$")
_COMMENT = re.compile(r"(?m)^[ \t]*+[!#].*\n?")
_CODE_TABLE = create_code_table({".": DEAD, "Oo*": LIVE, "\n": rle_kernels.ROW_END})
_SPACE_AMBIGUITY = "could be {} or dead cells; write '.' for dead"


@dataclass(frozen=True)
class _Syntax:
    dead: str
    live: str

    @cached_property
    def symbol(self) -> str:
        """A regular expression for one cell."""
        return f"[{re.escape(self.dead + self.live)}]"

    @cached_property
    def comment_start(self) -> str:
        """A regular expression. If '#' is live, it starts a comment only before other text."""
        return rf"(?:!|#(?!(?:{self.symbol}|[ \t])*+$))" if self.live == "#" else "[!#]"

    def strip_comments(self, text: str) -> str:
        if "!" not in text and "#" not in text:
            return text
        return re.sub(rf"(?m)^[ \t]*+{self.comment_start}.*\n?", "", text)

    def normalize_rows(self, text: str) -> str:
        """Return the rows of `text` in the symbols of `_CODE_TABLE`, without spaces."""
        text = self.strip_comments(text).replace(" ", "").replace("\t", "").replace(self.dead, ".")
        for symbol in self.live:
            text = text.replace(symbol, "O")
        return text


def is_plaintext(preamble: str, first_line: str) -> bool:
    """Return whether the text has rows of cells. `preamble` may contain rows that start with #."""
    return bool(_ROW.fullmatch(first_line) if first_line else _HASH_ROW.search(preamble))


def parse_plaintext(source: SeekableInput) -> ParsedPattern:
    syntax = _detect_syntax(source)
    preamble = re.match(rf"(?m)(?:\s*+{syntax.comment_start}.*)*(?:[ \t]*\n)*", source.head)
    assert preamble
    start, comment_lines = preamble.end(), find_comment_lines(source.head)
    if syntax.live == "#":
        comment_lines = [line for line in comment_lines if re.match(syntax.comment_start, line)]
        if any(line[0] == "#" for line in comment_lines):
            _check_first_hash_row(source.head, start, syntax)
    size = _validate_rows(source.iter_chunks(start), syntax)

    def iter_cell_chunks() -> Iterator[Chunk]:
        for line_number, text in source.iter_chunks(start):
            yield Chunk(line_number, syntax.normalize_rows(text))

    rulestring, comment_lines = extract_rule(comment_lines)
    return replace(
        decode_runs(iter_cell_chunks, source.size, _CODE_TABLE, 2, size),
        rulestring=rulestring,
        metadata=parse_metadata(comment_lines),
        has_absolute_states=declares_absolute_states(comment_lines),
    )


def _detect_syntax(source: SeekableInput) -> _Syntax:
    """Select the symbols from the first rows. '#' is live unless another live symbol occurs."""
    rows = ""
    for _, text in source.iter_chunks():
        text = _COMMENT.sub("", text) if "!" in text or "#" in text else text
        rows += "".join(sorted((s for s in _SYMBOLS if s in text and s not in rows), key=text.find))
        if rows.strip(_DEAD_SYMBOLS) and any(symbol in rows for symbol in _DEAD_SYMBOLS):
            break
    groups = [group for symbol in rows for group in _LIVE_SYMBOL_GROUPS if symbol in group]
    live = groups[0] if groups else "#"
    if live == "#":
        rows += "".join(_HASH_ROW.findall(source.head))
    dead = next((symbol for symbol in _DEAD_SYMBOLS if symbol in rows), "")
    if not groups and "0" in rows and dead != "0":
        return _Syntax(dead, "0")
    other_symbols = [symbol for symbol in rows if symbol not in live and not symbol.isspace()]
    if other_symbols and (not dead or (dead == "0" and "O" in rows)):
        symbol = next(symbol for symbol in rows if symbol in live)
        raise PatternError(
            f"either {symbol!r} or {other_symbols[0]!r} could be live; write '.' for dead"
        )
    return _Syntax(dead or ".", live)


def _check_first_hash_row(head: str, start: int, syntax: _Syntax) -> None:
    """Reject a line of only '#' beside '#' comments, unless it is as wide as the other rows."""
    first_line, _, rest = head[start:].partition("\n")
    if first_line.strip("# \t"):
        return
    widths = set(map(len, syntax.normalize_rows(rest).split()))
    precedes_comment = rest.lstrip()[:1] == "#" and re.match(
        f"(?m){syntax.comment_start}", rest.lstrip()
    )
    if precedes_comment or (len(widths) < 2 and widths != {first_line.count("#")}):
        raise create_line_error(
            Chunk(1, head).find_line_number(start),
            f"{first_line.strip()[:40]!r} could be a comment or a row of cells; "
            "start comments with '!'",
        )


def _validate_rows(chunks: Iterator[Chunk], syntax: _Syntax) -> tuple[int, int]:
    """Return the (width, height) of `chunks`. Raise PatternError for invalid or ambiguous rows."""
    symbol, row_start = syntax.symbol, rf"(?m)^([ \t]*+)(?!{syntax.comment_start})"
    width = height = line_count = 0
    indent, misaligned_line, has_dead_cells = None, None, False
    spaced_line: int | None = None
    is_spaced: bool | None = None
    for chunk in chunks:
        if is_spaced is None and (
            match := re.search(rf"{row_start}{symbol}([ \t]*+){symbol}", chunk.text)
        ):
            is_spaced = bool(match[2])
            spaced_line = chunk.find_line_number(match.start()) if is_spaced else None
        cells = rf"(?:{symbol}[ \t]++)*+{symbol}?+" if is_spaced else rf"{symbol}*+"
        if match := re.search(rf"{row_start}{cells}(?![ \t]*$)(.)", chunk.text):
            raise create_line_error(
                chunk.find_line_number(match.start()),
                f"unexpected {match[2]!r} in a row of {'spaced ' * bool(is_spaced)}cells; "
                f"write {syntax.dead!r} for dead, {syntax.live[0]!r} for live",
            )
        checks_indent = not (has_dead_cells or misaligned_line)
        for match in re.finditer(row_start + symbol, chunk.text) if checks_indent else ():
            indent = match[1] if indent is None else indent
            if match[1] != indent:
                misaligned_line = chunk.find_line_number(match.start())
                break
        text = syntax.normalize_rows(chunk.text)
        has_dead_cells = has_dead_cells or "." in text
        if text.strip():
            width = max(width, *map(len, text.split()))
            height = line_count + text.rstrip().count("\n") + 1
        line_count += text.count("\n")
    if misaligned_line and not has_dead_cells:
        cause = f"leading spaces {_SPACE_AMBIGUITY.format('indentation')}"
        raise create_line_error(misaligned_line, cause)
    if spaced_line and not has_dead_cells:
        raise create_line_error(spaced_line, f"spaces {_SPACE_AMBIGUITY.format('separators')}")
    return width, height


def encode_plaintext(
    raster: Raster, metadata: Metadata, has_absolute_states: bool
) -> Iterator[bytes]:
    yield format_plaintext_comments(metadata, has_absolute_states)
    characters = np.frombuffer(b".O", np.uint8)
    for states in iter_row_batches(raster):
        yield np.pad(characters[states], ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes()
    if not raster.height:
        yield b".\n"
