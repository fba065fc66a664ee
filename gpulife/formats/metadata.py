"""The comment lines of text formats: a pattern's name, author, comments and rule."""

import json
import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from gpulife.errors import PatternError, RuleError
from gpulife.formats.seekable_input import HEAD_LENGTH
from gpulife.rules import Rule

ABSOLUTE_STATES_COMMENT = "gpulife: absolute states"
"""Marks a file that lists the live cells, also under a B0 rule."""
DEFAULT_COMMENT = "Written by gpulife"
"""The first line of a plaintext file with no metadata: Golly detects the format by its '!'."""

_MAX_LINE_LENGTH = 4000
"""Golly parses whatever follows the first 20,000 bytes of a comment line as cells."""
_MAX_TEXT_BYTES = HEAD_LENGTH - (1 << 14)
_TAG_BYTES = 8

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*+([!#].*)")
_DIRECTIVE = re.compile(r"(?i)#(?:CXRLE|Life[ \t]*1\.0|FRAMES|(?:[PR]|RULE|G)(?![a-z]))")
_NAME_TAG = re.compile(r"(?i)#N\b|[!#][ \t]*Name:")
_AUTHOR_TAG = re.compile(r"(?i)#O\b|[!#][ \t]*Author:")
# "!#C " escapes a plaintext comment that would otherwise be parsed as a field.
_COMMENT_TAG = re.compile(r"(?i)(?:!#C(?= |$)|#[CD]\b|[!#]) ?")
_RULE_LINE = re.compile(
    r"(?i)(?:!|#[CDR]\b|#)[ \t]*+(?:(?P<key>rule(?:s|string)?\b[ \t]*+(?P<colon>[:=])?)[ \t]*+)?"
    r"(?P<value>.{1,200})"
)
_BIRTH_SURVIVAL = re.compile(
    r"(?i)\b(?:b[0-9][-\w]*/?s|s(?:[0-9][-\w]*)?/b[0-9])[-\w/]*(?::\S*\w)?"
)
_LIFE_DESCRIPTION = re.compile(r"(?i)standard|normal|default|classic|conway\S*")

_logger = logging.getLogger("gpulife")


class Metadata(NamedTuple):
    name: str | None = None
    author: str | None = None
    comments: tuple[str, ...] = ()


def find_comment_lines(text: str) -> list[str]:
    """Return the lines of `text` that start with # or !, without surrounding whitespace."""
    if "#" not in text and "!" not in text:
        return []
    return [line.rstrip() for line in _COMMENT_LINE.findall(text)]


def parse_metadata(lines: Iterable[str]) -> Metadata:
    """Parse comment `lines` in the syntax of any format. A line with no tag is a comment."""
    name, authors, comments = None, [], []
    for line in lines:
        if match := _NAME_TAG.match(line):
            value = line[match.end() :].strip()
            if name and value:
                comments.append(value)
            name = name or value or None
        elif match := _AUTHOR_TAG.match(line):
            authors.append(line[match.end() :].strip())
        elif not _DIRECTIVE.match(line) and line not in _GENERATED_LINES:
            match = _COMMENT_TAG.match(line)
            comments.append(line[match.end() :] if match else line)
    return Metadata(name, "\n".join(filter(None, authors)) or None, tuple(comments))


_ABSOLUTE_STATES_LINES = {f"!{ABSOLUTE_STATES_COMMENT}", f"#D {ABSOLUTE_STATES_COMMENT}"}
_GENERATED_LINES = {f"!{DEFAULT_COMMENT}", *_ABSOLUTE_STATES_LINES}


def declares_absolute_states(lines: Iterable[str]) -> bool:
    return not _ABSOLUTE_STATES_LINES.isdisjoint(lines)


def extract_rule(lines: list[str]) -> tuple[str | None, list[str]]:
    """Return the rulestring that comment `lines` specify, if any, and the other lines."""
    rulestrings, other_lines = {}, []
    for line in lines:
        if rulestring := parse_rule_comment(line):
            rulestrings[_try_parse_rule(rulestring) or rulestring] = rulestring
        else:
            other_lines.append(line)
    if len(rulestrings) > 1:
        first, second, *_ = rulestrings.values()
        raise PatternError(f"the comments specify two rules, {first} and {second}; delete one")
    return next(iter(rulestrings.values()), None), other_lines


def parse_rule_comment(line: str) -> str | None:
    """Return the rulestring in a line such as '!Rule: B36/S23', or None if the line is prose."""
    if not (match := _RULE_LINE.fullmatch(line)):
        return None
    value = match["value"].rstrip(".").strip("\"'")
    if not match["key"]:
        is_rulestring = _BIRTH_SURVIVAL.fullmatch(value) or re.match(r"(?i)#r\s+\S*/", line)
        return value if is_rulestring and _try_parse_rule(value) else None
    # The rule may be followed by a remark: "23/36 (HighLife)".
    for candidate in value, re.split(r" ?\(|[,;] | - ", value)[0]:
        if len(candidate) > 1 and _try_parse_rule(candidate):
            return candidate
    if not match["colon"]:
        return None
    if rulestring := _BIRTH_SURVIVAL.search(value):
        return rulestring[0]
    # A single word names an unsupported rule, which must not run as Life.
    return None if " " in value or _LIFE_DESCRIPTION.fullmatch(value) else value


def _try_parse_rule(text: str) -> Rule | None:
    try:
        return Rule(text.partition(":")[0])
    except RuleError:
        return None


def format_tagged_comments(metadata: Metadata) -> bytes:
    names, authors, comments = _split_fields(metadata)
    tagged_fields = ("#N", names), ("#O", authors), ("#C", comments)
    return _encode_lines(f"{tag} {line}" for tag, lines in tagged_fields for line in lines)


def format_plaintext_comments(metadata: Metadata, has_absolute_states: bool) -> bytes:
    names, authors, comments = _split_fields(metadata)
    lines = [f"!Name: {name}" for name in names] + [f"!Author: {author}" for author in authors]
    for comment in comments:
        line = f"! {comment}" if comment.startswith(" ") else f"!{comment}"
        is_comment = parse_metadata([line]).comments == (comment,) and not parse_rule_comment(line)
        lines.append(line if is_comment else f"!#C {comment}")
    if has_absolute_states:
        lines.append(f"!{ABSOLUTE_STATES_COMMENT}")
    return _encode_lines(lines or [f"!{DEFAULT_COMMENT}"])


def _split_fields(metadata: Metadata) -> tuple[list[str], list[str], list[str]]:
    """Return the lines of the name, of the author and of the comments."""
    name, author, comments = metadata
    lines = tuple(line for comment in comments for line in _split_lines(comment) or [""])
    name, author, lines = truncate_metadata(Metadata(name, author, lines), _MAX_TEXT_BYTES)
    return _split_lines(" ".join((name or "").splitlines())), _split_lines(author or ""), [*lines]


def _split_lines(text: str) -> list[str]:
    return [
        line[start : start + _MAX_LINE_LENGTH].rstrip()
        for line in text.splitlines()
        for start in range(0, len(line) or 1, _MAX_LINE_LENGTH)
    ]


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line.rstrip()}\n" for line in lines).encode(errors="replace")


def truncate_metadata(metadata: Metadata, max_bytes: int) -> Metadata:
    """Return the part of `metadata` that fits in `max_bytes`, as JSON or as tagged lines.

    A header over its format's limit could not be read back, and an error would lose the cells.
    """
    retained: list[str | None] = []
    for text in metadata.name, metadata.author, *metadata.comments:
        max_bytes -= len(json.dumps(text)) + _TAG_BYTES * (1 + text.count("\n")) if text else 5
        if max_bytes < 0:
            _logger.warning("gpulife: the comments exceed the format's limit and were truncated")
            name, author, *_ = *retained, None, None
            return Metadata(name, author, metadata.comments[: max(0, len(retained) - 2)])
        retained.append(text)
    return metadata
