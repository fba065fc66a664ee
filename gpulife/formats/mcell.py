"""MCell (.mcl): tagged lines. Those that start with #L contain run-length encoded cells."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpulife.formats import rle_kernels
from gpulife.formats.metadata import find_comment_lines, parse_metadata
from gpulife.formats.parsed_pattern import ParsedPattern, count_allowed_states, create_line_error
from gpulife.formats.rle_decoder import DEAD, LIVE, STATE_LETTERS, create_code_table, decode_runs
from gpulife.formats.seekable_input import (
    Chunk,
    SeekableInput,
    find_first_tag_value,
)
from gpulife.geometry import ceil_div
from gpulife.rules import Rule, Surface

_PREFIXES = "abcdefghij"
_MULTISTATE_TABLE = create_code_table({".": DEAD}, _PREFIXES)
# Under a two-state rule, the letters are colours that encode a live cell's age.
_TWO_STATE_TABLE = create_code_table({".": DEAD, STATE_LETTERS: LIVE, _PREFIXES: rle_kernels.SKIP})
_NON_CELL_TEXT = re.compile(r"(?mi)^[ \t]*+#(?:L(?![a-z]{3})|.*)")
_SUPPORTED_GAMES = ("life", "generations", "larger than life")


def parse_mcell(source: SeekableInput) -> ParsedPattern:
    def find_field(tag: str) -> str | None:
        return find_first_tag_value(source.head, rf"#{tag}\b")

    def iter_cell_chunks() -> Iterator[Chunk]:
        for line_number, text in source.iter_chunks():
            yield Chunk(line_number, _NON_CELL_TEXT.sub("", text))

    game, rulestring = find_field("GAME") or "Life", find_field("RULE") or str(Rule())
    if game.lower() not in _SUPPORTED_GAMES:
        # Make the rulestring invalid: some other games' notations would parse as Life-like rules.
        rulestring = f"{rulestring[:60]} ({game})"
    rulestring = find_field("GOLLY") or rulestring
    state_count = count_allowed_states(rulestring)
    code_table = _MULTISTATE_TABLE if state_count > 2 else _TWO_STATE_TABLE
    parsed = decode_runs(iter_cell_chunks, source.size, code_table, state_count)
    position = None
    if board := find_field("BOARD"):
        match = re.fullmatch(r"([0-9]{1,15}) *[xX] *([0-9]{1,15})", board)
        if not match:
            raise create_line_error(
                Chunk(1, source.head).find_line_number(source.head.upper().index("#BOARD")),
                f"expected a board size such as 200x100, got {board[:40]!r}",
            )
        width, height = int(match[1]), int(match[2])
        rulestring += Surface(width, height, wraps=(find_field("WRAP") or "0") != "0").suffix
        if box := parsed.live_box:
            position = _compute_origin(box.width, width), _compute_origin(box.height, height)
    lines = [line for line in find_comment_lines(source.head) if re.match(r"(?i)#[DN]\b", line)]
    return replace(parsed, rulestring=rulestring, position=position, metadata=parse_metadata(lines))


def _compute_origin(pattern_size: int, board_size: int) -> int:
    """Return Golly's coordinate, on one axis, of the first cell of a pattern centred by MCell."""
    return max(0, ceil_div(board_size - pattern_size, 2)) - board_size // 2
