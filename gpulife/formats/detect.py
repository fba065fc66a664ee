"""Detection of a pattern's format from its content."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace

from gpulife.errors import PatternError
from gpulife.formats import life, mcell, npy, plaintext, rle, table
from gpulife.formats.apgcode import decode_apgcode, is_apgcode
from gpulife.formats.embedded import extract_pattern_text
from gpulife.formats.json_document import convert_json, is_json_document
from gpulife.formats.metadata import extract_rule, find_comment_lines, parse_metadata
from gpulife.formats.parsed_pattern import ParsedPattern, create_line_error
from gpulife.formats.seekable_input import HEAD_LENGTH, Chunk, SeekableInput, find_tag_values
from gpulife.geometry import Box
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import crop_raster

Parser = Callable[[SeekableInput], ParsedPattern]

_SAMPLE_LENGTH = 1 << 16
# Netpbm, XBM, XPM and EPS images can be valid UTF-8.
_TEXT_IMAGE_MAGIC = re.compile(r"P[1-6]\s|\s*#define\s|/\* XPM \*/|%!PS")
_ROW_WITH_LIVE_CELLS = re.compile(r"(?m)^[ \t]*+(?=.*[#*Oo])(?:[#.*Oo \t]++|[0-9bo$]++!?[ \t]*+)$")
_ENCODING_MESSAGE = "the text is not UTF-8; save it as UTF-8 text"

_logger = logging.getLogger("gpulife")


def parse_pattern(data: bytes | str) -> Pattern:
    """Parse `data`, such as clipboard text, in any supported format."""
    parsed = parse_input(SeekableInput.from_data(data))
    cells, (width, height) = parsed.cells, parsed.declared_size
    box = Box(0, 0, max(cells.width, width), max(cells.height, height))
    return replace(parsed, cells=crop_raster(cells, box)).to_pattern()


def parse_input(source: SeekableInput) -> ParsedPattern:
    if source.read(0, len(npy.MAGIC)) == npy.MAGIC:
        return npy.parse_npy(source)
    if not source.is_utf_8 or _TEXT_IMAGE_MAGIC.match(source.head):
        # Imported here because it loads Pillow.
        from gpulife.formats.image import parse_image

        if parsed := parse_image(source):
            return parsed
    try:
        parsed = _parse_text(source)
    except PatternError as error:
        if source.is_utf_8:
            raise
        if "\0" in source.head:
            raise PatternError(
                f"the input is in no supported binary format, and {_ENCODING_MESSAGE}"
            ) from None
        raise PatternError(f"{error}; {_ENCODING_MESSAGE}") from None
    if not source.is_utf_8:
        _logger.warning("gpulife: the text is not UTF-8; some characters of its comments are lost")
    return parsed.remove_super_states()


def _parse_text(source: SeekableInput) -> ParsedPattern:
    try:
        return _parse_bare_text(source)
    except PatternError:
        if len(source.head) == HEAD_LENGTH or _select_tagged_parser(source):
            raise
        text = extract_pattern_text(
            source.head, lambda block: bool(_select_parser(SeekableInput.from_data(block)))
        )
        if text is None:
            raise
    embedded = SeekableInput.from_data(text)
    parsed = _parse_bare_text(embedded)
    if not parsed.live_box and not _select_tagged_parser(embedded):
        raise PatternError("there is no pattern: the rows within the text have no live cells")
    return parsed


def _parse_bare_text(source: SeekableInput) -> ParsedPattern:
    """Parse text that consists of a pattern and its comments."""
    if parser := _select_parser(source):
        parsed = parser(source)
        if not parsed.live_box:
            _check_no_rows_were_ignored(source)
        return parsed
    if first_line := _get_body(source).strip().partition("\n")[0].strip():
        raise create_line_error(
            source.preamble.count("\n") + 1,
            f"{first_line[:40]!r} does not start a pattern in any supported format (RLE, "
            "plaintext, Life 1.05 or 1.06, macrocell, MCell, apgcode, a table, an image or .npy)",
        )
    if len(source.head) == HEAD_LENGTH:
        raise PatternError(f"there are no cells in the first {HEAD_LENGTH:,} characters")
    raise PatternError("there is no pattern: the text is empty or contains only comments")


def _get_body(source: SeekableInput) -> str:
    """Return the start of the text after the leading comments."""
    return source.head[len(source.preamble) :][:_SAMPLE_LENGTH]


def _select_tagged_parser(source: SeekableInput) -> Parser | None:
    """Return the parser of the format that the text declares in a header, if any."""
    body = _get_body(source).strip()
    if body[:4].upper() == "[M2]":
        # Imported here because it loads Numba.
        from gpulife.formats.macrocell import parse_macrocell

        return parse_macrocell
    if rle.has_header(body):
        return rle.parse_rle
    if not body and len(source.head) == HEAD_LENGTH:
        return None
    if find_tag_values(source.preamble, "#MCell"):
        return mcell.parse_mcell
    return life.parse_life if find_tag_values(source.preamble, r"#Life[ \t]*1\.0[56]") else None


def _select_parser(source: SeekableInput) -> Parser | None:
    if parser := _select_tagged_parser(source):
        return parser
    body = _get_body(source)
    first_line = body.strip().partition("\n")[0].strip()
    if _is_headerless_rle(re.sub(r"(?m)^[ \t]*[#!].+", "", body.strip())):
        return rle.parse_rle
    if is_apgcode(first_line):
        return _parse_apgcode
    if is_json_document(body):
        return _parse_json
    if table.is_table(body):
        return table.parse_table
    if re.fullmatch(r"[.Oo*]+", first_line) and find_tag_values(
        source.preamble, r"#(?:P(?![a-z])|R(?:ULE)?[ \t]*[BS0-9]*/)"
    ):
        return life.parse_life
    # A lone "x" or "#" is what remains of RLE that is truncated in its first word.
    if (body.strip() or source.preamble.strip()).lower() in ("x", "#"):
        return None
    if plaintext.is_plaintext(source.preamble, first_line):
        return plaintext.parse_plaintext
    return None


def _is_headerless_rle(body: str) -> bool:
    """Return whether `body` is RLE. To exclude prose, require a run count, '$' or a final '!'."""
    if re.match(r"(?=[0-9.$\s]*A)[0-9.A\s]*\$", body):
        return True
    runs, terminator, trailer = body.lower().partition("!")
    prefix = re.match(r"[0-9bo$\s]*", runs)
    assert prefix
    if "o" not in prefix[0]:
        return False
    if "$" in prefix[0] or (prefix[0] == runs and re.search("[0-9][bo]", runs)):
        return True
    return bool(terminator) and prefix[0] == runs and "\n" not in runs and not trailer.strip()


def _parse_apgcode(source: SeekableInput) -> ParsedPattern:
    code = source.head[len(source.preamble) :]
    if len(source.head) == HEAD_LENGTH or not is_apgcode(code):
        raise PatternError(f"expected one apgcode of under {HEAD_LENGTH:,} characters")
    parsed = ParsedPattern.from_pattern(decode_apgcode(code))
    rulestring, comment_lines = extract_rule(find_comment_lines(source.preamble))
    metadata = parse_metadata(comment_lines)
    return replace(
        parsed,
        rulestring=parsed.rulestring or rulestring,
        metadata=metadata._replace(name=metadata.name or parsed.metadata.name),
    )


def _parse_json(source: SeekableInput) -> ParsedPattern:
    text, rulestring, metadata = convert_json(source)
    parsed = _parse_bare_text(SeekableInput.from_data(text))
    return replace(parsed, rulestring=rulestring or parsed.rulestring, metadata=metadata)


def _check_no_rows_were_ignored(source: SeekableInput) -> None:
    """For a pattern with no live cell, raise PatternError if a line looks like live cells."""
    start = len(source.preamble) if rle.has_header(_get_body(source)) else 0
    if match := _ROW_WITH_LIVE_CELLS.search(source.head, start):
        raise create_line_error(
            Chunk(1, source.head).find_line_number(match.start()),
            f"{match[0].strip()[:40]!r} looks like a row of cells, but in this format it is a "
            "comment, and the pattern would be empty",
        )
