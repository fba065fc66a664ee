"""Tables of numbers, delimited or in brackets: a matrix of cells, or a list of coordinates."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import PatternError
from gpulife.formats import life, plaintext
from gpulife.formats.metadata import extract_rule, find_comment_lines, parse_metadata
from gpulife.formats.parsed_pattern import MAX_COORDINATE, ParsedPattern, create_line_error
from gpulife.formats.seekable_input import Chunk, SeekableInput
from gpulife.pattern.spool import SpoolingBuilder
from gpulife.pattern.tile_rows import LazyRaster, compute_live_box

_DELIMITERS = ",;|:\t"
_DELIMITER_TABLE = str.maketrans(dict.fromkeys(_DELIMITERS, " "))
_NUMBER = r"(?:[-+]?[0-9]++(?:\.[0-9]*+)?(?:e[-+]?[0-9]++)?|true|false)"
_NUMBER_ROW = re.compile(rf'(?i)[\s",;|:]*+(?:{_NUMBER}(?:[\s",;|:]++|$))*+')
_BRACKETED_START = re.compile(rf"(?i)\s*+(?:[\[({{]\s*+){{1,2}}{_NUMBER}[\s,;\])}}]")
_BRACKET_TABLE = str.maketrans("[({,\n])};", "     \n\n\n\n")
_COLUMN_NAMES = {
    "x": r"(?:\w+[_ ])?x(?:[_ ].*|pos|coord\w*)?|col(?:umn)?s?(?:[_ ].*)?",
    "y": r"(?:\w+[_ ])?y(?:[_ ].*|pos|coord\w*)?|rows?(?:[_ ].*)?",
    "state": r"state|value|(?:is_?)?a?live",
    "index": r"|id|index",
}
_SPREADSHEET_ERROR = re.compile(
    r"(?im)^[ \t]*#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)[ \t]*[,;|\t].*"
)
"""A row that starts like a comment, because its first field is the result of a failed formula."""
_LIVE_VALUES = 1, 255
_SAMPLE_LENGTH = 1 << 16

_Values = NDArray[np.float64]


class _Batch(NamedTuple):
    values: _Values
    """Indexed [row, column]. An empty field is NaN."""
    labels: list[str]
    """The location of each row, for error messages."""

    def require_valid(self, is_valid: NDArray[np.bool_], expectation: str) -> None:
        """Raise PatternError for the first value for which `is_valid` is false."""
        if not is_valid.all():
            row, column = np.argwhere(~is_valid)[0]
            value = self.values[row, column]
            actual = "an empty field" if np.isnan(value) else f"{value:g}"
            raise PatternError(f"{self.labels[row]}: expected {expectation}, got {actual}")


def is_table(body: str) -> bool:
    """Return whether `body`, the text after the leading comments, starts with a table."""
    if _BRACKETED_START.match(body):
        return True
    first_line, _, rest = body.partition("\n")
    if _NUMBER_ROW.fullmatch(first_line):
        # Digits with no separator are the symbols of a plaintext row.
        return bool(re.search(r'(?i)[,;|:]|[0-9e."][ \t]+["0-9tf+-]|\.[0-9]+e', body))
    return has_header(first_line, rest.lstrip("\n").partition("\n")[0])


def has_header(line: str, next_line: str) -> bool:
    """Return whether `line` names the columns of `next_line`, a row of numbers."""
    # Skipping a header such as "row,col" above an invalid row would transpose the pattern.
    names = line.lower().replace('"', "").translate(_DELIMITER_TABLE).split()
    if len(names) <= 3 and _has_coordinates(names[:2]):
        return True
    if _NUMBER_ROW.fullmatch(line) or not _NUMBER_ROW.fullmatch(next_line):
        return False
    if not next_line.strip(_DELIMITERS):
        return False
    delimiter = _detect_delimiter(next_line)
    names = line.split(delimiter)
    return len(names) == len(next_line.split(delimiter)) > 1 and all(
        re.search(r"[^\W\d]|^\W*$", name) for name in names
    )


def parse_table(source: SeekableInput) -> ParsedPattern:
    if match := _SPREADSHEET_ERROR.search(source.preamble):
        line_number = source.preamble.count("\n", 0, match.start()) + 1
        raise create_line_error(line_number, f"expected numbers, got {match[0].strip()[:40]!r}")
    start, comment_lines = len(source.preamble), find_comment_lines(source.head)
    sample = source.head[start : start + _SAMPLE_LENGTH]
    first_line = source.head[start:].partition("\n")[0]
    names: list[str] = []
    if _BRACKETED_START.match(sample):
        batches = _iter_batches(_iter_bracketed_rows(source, start), None, "row")
    else:
        has_names = not _NUMBER_ROW.fullmatch(first_line)
        delimiter = _detect_delimiter(sample[len(first_line) * has_names :])
        names = _split_names(first_line, delimiter)
        if has_names or _is_numbered_header(names):
            start += len(first_line) + 1
            if has_names and extract_rule([f"#{first_line}"])[0]:
                comment_lines, names = [*comment_lines, f"#{first_line}"], []
        else:
            # np.savetxt writes its header as a comment.
            last_comment = source.preamble.rstrip().rpartition("\n")[2].lstrip(" \t#!")
            comment_names = re.findall(r"\w+", last_comment.lower())
            is_header = len(comment_names) == len(names) and _has_coordinates(comment_names)
            names = comment_names if is_header else []
        batches = _iter_batches(source.iter_chunks(start), delimiter, "line")
    is_life_106 = life.COORDINATES.fullmatch(first_line.strip())
    if is_life_106 and names in ([], ["x", "y"]) and not _has_repeated_mask_rows(sample, names):
        _check_no_size_line(sample, source.preamble.count("\n") + 1)
        return life.parse_life(source)
    parsed = _parse_batches(batches, names)
    rulestring, comment_lines = extract_rule(comment_lines)
    return replace(parsed, rulestring=rulestring, metadata=parse_metadata(comment_lines))


def _check_no_size_line(sample: str, line_number: int) -> None:
    """Reject two numbers above rows of cells, which `parse_life` would paint as one more cell."""
    first_line, _, rest = sample.partition("\n")
    next_line = rest.strip().partition("\n")[0].strip()
    if plaintext.is_plaintext("", next_line) and not life.COORDINATES.fullmatch(next_line):
        raise create_line_error(
            line_number,
            f"{first_line.strip()[:40]!r} could be a cell's coordinates or the size of the rows "
            "below it; if it is their size, delete it",
        )


def _has_repeated_mask_rows(sample: str, names: list[str]) -> bool:
    """Return whether two-column `sample` is a matrix: as coordinates, it would repeat a cell."""
    rows = [tuple(re.findall(r"[^\s,]+", line)) for _, line in _list_rows(Chunk(1, sample), None)]
    values = set(chain.from_iterable(rows[:-1] if len(sample) == _SAMPLE_LENGTH else rows))
    is_mask = any(values <= {"0", str(live)} for live in _LIVE_VALUES)
    return not names and is_mask and len(set(rows)) < len(rows)


def _detect_delimiter(text: str) -> str | None:
    """Return the delimiter of the rows in `text`, or None for spaces."""
    rows = "".join(line.strip() for _, line in _list_rows(Chunk(1, text), None))
    return next((delimiter for delimiter in _DELIMITERS if delimiter in rows), None)


def _split_names(line: str, delimiter: str | None) -> list[str]:
    return [name.strip(" \t\"'") for name in line.lower().split(delimiter)]


def _is_numbered_header(names: list[str]) -> bool:
    """Return whether `names` are the default of pandas: 0, 1, 2 and so on, after any index."""
    numbers = names[1:] if names[:1] == [""] else names
    return len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]


def _classify_column(name: str) -> str | None:
    return next((kind for kind, names in _COLUMN_NAMES.items() if re.fullmatch(names, name)), None)


def _has_coordinates(names: list[str]) -> bool:
    return {"x", "y"} <= set(map(_classify_column, names))


def _iter_bracketed_rows(source: SeekableInput, start: int) -> Iterator[Chunk]:
    """Yield the text with one line for each innermost list. JSON may have no line breaks."""
    remainder, depth, row_number = "", 0, 1
    for _, text in source.iter_chunks(start, align_to_lines=False):
        depth += sum(map(text.count, "[({")) - sum(map(text.count, "])}"))
        *rows, remainder = (remainder + text.translate(_BRACKET_TABLE)).split("\n")
        rows = [row for row in rows if row.strip()]
        yield Chunk(row_number, "\n".join(rows))
        row_number += len(rows)
    if depth:
        raise PatternError("the brackets are unbalanced: the text may be truncated")
    if remainder.strip():
        raise PatternError(f"unexpected {remainder.strip()[:40]!r} after the last bracket")


def _list_rows(chunk: Chunk, delimiter: str | None) -> list[tuple[int, str]]:
    """Return the number and the text of each line that is neither blank nor a comment."""
    blanks = " " if delimiter == "\t" else " \t"
    lines = enumerate(chunk.text.split("\n"), chunk.line_number)
    return [
        (number, line)
        for number, line in lines
        if line.lstrip(blanks)[:1] not in "#!" or _SPREADSHEET_ERROR.match(line)
    ]


def _iter_batches(chunks: Iterable[Chunk], delimiter: str | None, unit: str) -> Iterator[_Batch]:
    column_count = None
    for line_number, text in chunks:
        text = text.lower().replace("true", "1").replace("false", "0").replace('"', "")
        if not (rows := _list_rows(Chunk(line_number, text), delimiter)):
            continue
        column_count = column_count or len(rows[0][1].split(delimiter))
        values = _parse_rows([line for _, line in rows], delimiter, column_count)
        if values is None:
            number, line = next(
                row for row in rows if _parse_rows([row[1]], delimiter, column_count) is None
            )
            raise PatternError(
                f"{unit} {number}: expected {column_count} numbers, got {line.strip()[:40]!r}"
            )
        yield _Batch(values, [f"{unit} {number}" for number, _ in rows])


def _parse_rows(lines: list[str], delimiter: str | None, column_count: int) -> _Values | None:
    """Return the numbers in `lines`, or None unless each line has `column_count` of them."""
    # Spreadsheets leave the fields of dead cells empty. Filling them in is the slow path.
    filled_lines = (
        (delimiter or " ").join(field.strip() or "nan" for field in line.split(delimiter))
        for line in lines
    )
    for candidate in lines, filled_lines:
        with suppress(ValueError):
            values = np.loadtxt(candidate, delimiter=delimiter, comments=None, ndmin=2)
            return values if values.shape == (len(lines), column_count) else None
    return None


def _parse_batches(batches: Iterator[_Batch], names: list[str]) -> ParsedPattern:
    leading_batches, row_count = [], 0
    # Of 5 rows of two binary values, two are equal.
    while row_count < 5 and (batch := next(batches, None)):
        leading_batches.append(batch)
        row_count += len(batch.values)
    if not leading_batches:
        raise PatternError("there is no pattern: the table has no rows")
    values = np.concatenate([batch.values for batch in leading_batches])
    all_batches = chain(leading_batches, batches)
    if names and len(names) != values.shape[1]:
        raise PatternError(f"the header has {len(names)} columns, the rows {values.shape[1]}")
    if _has_coordinates(names):
        return _parse_coordinates(all_batches, names)
    if values.shape[1] != 2:
        has_index = bool(names) and _classify_column(names[0]) == "index"
        return _parse_matrix(all_batches, first_column=int(has_index))
    if not any(np.isin(np.nan_to_num(values), (0, live)).all() for live in _LIVE_VALUES):
        if names:
            raise PatternError(
                f"the columns {names[0][:40]!r} and {names[1][:40]!r} could be x, y or row, "
                "column; write the header 'x,y' or 'row,col'"
            )
        return _parse_coordinates(all_batches, ["x", "y"])
    if len(np.unique(values, axis=0)) == len(values) and not np.isnan(values).any():
        raise PatternError(
            "the table could be a matrix with 2 columns or a list of coordinates; "
            "add a column of zeros to a matrix, or write coordinates under the header 'x,y'"
        )
    return _parse_matrix(all_batches, first_column=0)


def _parse_matrix(batches: Iterable[_Batch], first_column: int) -> ParsedPattern:
    builder, width, height, live_value = SpoolingBuilder(), 0, 0, 0.0
    for batch in batches:
        batch = batch._replace(values=batch.values[:, first_column:])
        ys, xs = np.nonzero(is_live := (batch.values != 0) & ~np.isnan(batch.values))
        if len(ys) and not live_value:
            live_value = 255 if batch.values[ys[0], xs[0]] == 255 else 1
        batch.require_valid(
            ~is_live | (batch.values == live_value),
            "a matrix of 0 and 1 or of 0 and 255, or coordinates under a header such as 'x,y'",
        )
        builder.paint_cells(xs, ys + height)
        width, height = is_live.shape[1], height + len(is_live)
    spool = builder.finish_spool()
    cells = LazyRaster(width, height, 1, spool.iter_tile_rows)
    return ParsedPattern(cells, compute_live_box(spool.iter_tile_rows()), has_absolute_states=True)


def _parse_coordinates(batches: Iterable[_Batch], names: list[str]) -> ParsedPattern:
    kinds = [_classify_column(name) for name in names]
    for index, kind in enumerate(kinds):
        if kind is None or (kind != "index" and kind in kinds[:index]):
            raise PatternError(
                f"unexpected column {names[index][:40]!r}; use x, y and optionally state"
            )
    builder = SpoolingBuilder()
    for batch in batches:
        is_blank = np.isnan(batch.values).all(axis=1, keepdims=True)
        points = batch.values[:, [kinds.index("x"), kinds.index("y")]]
        is_integer = (points == np.round(points)) & (np.abs(points) < MAX_COORDINATE)
        batch._replace(values=points).require_valid(is_integer | is_blank, "integer coordinates")
        is_live = ~is_blank
        if "state" in kinds:
            states = batch.values[:, [kinds.index("state")]]
            is_binary = np.isin(states, (0, 1))
            batch._replace(values=states).require_valid(is_binary | is_blank, "the state 0 or 1")
            is_live = states == 1
        builder.paint_cells(*points[is_live[:, 0]].astype(np.int64).T)
    return ParsedPattern.from_spool(builder.finish_spool())
