"""Finding a pattern in other text: a forum post, an email or a Markdown document."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from gpulife.errors import PatternError
from gpulife.formats import table
from gpulife.formats.apgcode import is_apgcode
from gpulife.formats.metadata import parse_rule_comment
from gpulife.formats.seekable_input import Chunk

_QUOTE_PREFIX = re.compile(r"(?m)^[ \t]*+(?:> ?)++")
_CODE_DELIMITER = re.compile(
    r"(?mi)(?P<comment>^[ \t]*+(?:#(?![#.]*+[`\[<])|!(?![`\[<])).*)"
    r"|^[ \t]*+(?:`{3,}+|~{3,}+)[ \t]*+[\w+-]*+[ \t]*+$|`++"
    r"|\[/?code(?:=\w*+)?\]|(?:</?(?:pre|code)\b[^<>\n]*+>)++"
)
_HEADER = r"x[ \t]*+=[ \t]*+[0-9]++[ \t,]++y[ \t]*+=[ \t]*+[0-9]++"
# Within a sentence, only the rule distinguishes a header from a pair of coordinates.
_RLE = re.compile(
    rf"(?mi)^[ \t]*+#.*|(?P<rle>(?:^[ \t]*+{_HEADER}|\b{_HEADER}(?=[ \t,]++rule))(?:#.*|[^!])*+!?)"
)
_HORIZONTAL_RULE = re.compile(r"([-_*.#])\1*")
# A row with a typing error or a missing value must cause an error, and not be skipped as prose.
_ROW_FRAGMENT = re.compile(
    r"(?i)^(?:[#!.]|[ox*]{2}|\W*+(?:true|false|nan|inf)\b|\d++[\s,;]++\d)"
    r"|[,;\t]-?\d[\d.]*+(?:[,;\t]|$)|\d \d$"
)
_COMMENT_MARKERS = "#!/%;"
_MAX_SEGMENTS = 10_000


def extract_pattern_text(text: str, is_pattern: Callable[[str], bool]) -> str | None:
    """Return the only pattern in `text`, after enough blank lines to preserve line numbers.

    RLE with a header takes precedence over code blocks, and those over lines between prose.
    """
    segments = _split_at_code_delimiters(_QUOTE_PREFIX.sub("", text))
    if len(segments) > _MAX_SEGMENTS:
        return None
    # A reply may quote the same RLE.
    rle_blocks = (block for segment in segments for block in _iter_rle_blocks(segment))
    blocks = sorted({tuple(block.text.split()): block for block in rle_blocks}.values())
    blocks = blocks or _select_blocks(segments[1::2], is_pattern)
    if not blocks:
        paragraphs = [
            block
            for segment in segments
            for block in _iter_non_prose_blocks(segment)
            if not _HORIZONTAL_RULE.fullmatch(block.text.strip())
        ]
        blocks = _select_blocks(paragraphs, is_pattern)
        # One line of symbols or numbers in prose is more likely not a pattern.
        if len(blocks) == 1 and not re.search(r"\S\s*\n\s*\S|[$_\]]", blocks[0].text):
            return None
    if not blocks:
        return None
    first_line_number, pattern_text = blocks[0]
    if len(blocks) > 1:
        raise PatternError(
            f"the text contains several patterns, at lines {first_line_number} and "
            f"{blocks[1].line_number}; keep only one"
        )
    lines = text.split("\n")
    del lines[first_line_number - 1 : first_line_number + pattern_text.count("\n")]
    # Retain a line such as "Rule: B36/S23" from the surrounding text, as a comment.
    comments = (f"!{line.strip().lstrip(_COMMENT_MARKERS)}" for line in lines)
    rule_comments = (
        [] if "rule" in pattern_text.lower() else [*filter(parse_rule_comment, comments)]
    )
    padding = [""] * (first_line_number - 1 - len(rule_comments))
    return "\n".join([*rule_comments, *padding, pattern_text])


def _split_at_code_delimiters(text: str) -> list[Chunk]:
    """Return the text between delimiters. The segments with odd indices are code."""
    segments, start, line_number = [], 0, 1
    for match in _CODE_DELIMITER.finditer(text):
        if not match["comment"]:
            segments.append(Chunk(line_number, text[start : match.start()]))
            line_number += text.count("\n", start, match.end())
            start = match.end()
    return [*segments, Chunk(line_number, text[start:])]


def _iter_rle_blocks(segment: Chunk) -> Iterator[Chunk]:
    """Yield each RLE with a header, including the comment lines directly above it."""
    line_number, text = segment
    block_start = previous_start = 0
    previous_end = -2
    for match in _RLE.finditer(text):
        if match.start() != previous_end + 1:
            block_start = match.start()
        previous_end = match.end()
        if match["rle"]:
            line_number += text.count("\n", previous_start, block_start)
            yield Chunk(line_number, text[block_start : match.end()])
            previous_start, previous_end = block_start, -2


def _iter_non_prose_blocks(segment: Chunk) -> Iterator[Chunk]:
    lines = segment.text.split("\n")

    def is_header(index: int) -> bool:
        return index + 1 < len(lines) and table.has_header(lines[index], lines[index + 1])

    def is_prose(index: int) -> bool:
        # A spreadsheet exports a blank row above the header as a line of delimiters.
        if not lines[index].strip(",; \t"):
            return is_header(index + 1)
        return _is_prose(lines[index].strip()) and not is_header(index)

    for is_prose_group, group in groupby(range(len(lines)), is_prose):
        if not is_prose_group:
            indices = list(group)
            block_lines = lines[indices[0] : indices[-1] + 1]
            yield Chunk(segment.line_number + indices[0], "\n".join(block_lines))


def _is_prose(line: str) -> bool:
    """Return whether `line` consists mostly of words, so that it is not a mistyped row."""
    if is_apgcode(line) or _ROW_FRAGMENT.search(line):
        return False
    letter_count = sum(character.isalpha() and character not in "oxbOXB" for character in line)
    return letter_count >= max(2, len(line) / 3)


def _select_blocks(blocks: list[Chunk], is_pattern: Callable[[str], bool]) -> list[Chunk]:
    """Return those of `blocks` that are in a pattern format, without leading blank lines."""
    selected = []
    for block in blocks:
        if block.text.strip() and is_pattern(block.text):
            text = block.text.lstrip("\n")
            selected.append(Chunk(block.line_number + len(block.text) - len(text), text))
    return selected
