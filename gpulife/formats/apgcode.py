"""Apgcodes, such as xq4_153: a prefix for the kind of object, then extended Wechsler format.

The cells are in strips of 5 rows. Each of 0-9 and a-v is one column of a strip, with its top cell
in the lowest bit. w and x are 2 and 3 empty columns, y and a base-36 digit n are 4 + n, and z
starts the next strip.
"""

import re
import string
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gpulife.errors import PatternError
from gpulife.pattern import Pattern
from gpulife.pattern.builder import PatternBuilder
from gpulife.rules import Rule

_APGCODE = re.compile(
    r"(?:https?://\S+/object/)?"
    r"(?P<code>x(?P<kind>[spq])(?P<number>[0-9]{1,15})_(?P<cells>[0-9a-z_]+))(?:/(?P<rule>\S+))?",
    re.IGNORECASE | re.ASCII,
)
_STRIP_HEIGHT = 5
_DIGITS = string.digits + string.ascii_lowercase
_GAP_WIDTHS = {"w": 2, "x": 3, "y": 4}


def is_apgcode(text: str) -> bool:
    """Return whether `text` is an apgcode, optionally with '/rule' or as a Catagolue URL."""
    return bool(_APGCODE.fullmatch(text.strip()))


def decode_apgcode(text: str) -> Pattern:
    """Return the two-state object that `text` encodes. `is_apgcode(text)` must be true."""
    match = _APGCODE.fullmatch(text.strip())
    assert match
    code, cells = match["code"].lower(), match["cells"].lower()

    def create_error(cause: str) -> PatternError:
        return PatternError(f"the apgcode {code[:40]} {cause}")

    if "_" in cells:
        raise create_error("has several layers; only two-state apgcodes are supported")
    columns, x, y = [], 0, 0
    for token in re.findall("y?.", cells):
        if token == "y":
            raise create_error("is truncated: a digit must follow its last 'y'")
        if token == "z":
            x, y = 0, y + _STRIP_HEIGHT
        elif token[0] in _GAP_WIDTHS:
            x += _GAP_WIDTHS[token[0]] + int(token[1:] or "0", 36)
        else:
            columns.append((x, y, int(token, 32)))
            x += 1
    xs, ys, bits = np.array(columns, np.int64).reshape(-1, 3).T
    indices, rows = np.nonzero(bits[:, np.newaxis] >> np.arange(_STRIP_HEIGHT) & 1)
    if match["kind"].lower() == "s" and len(indices) != int(match["number"]):
        raise create_error(f"has {len(indices)} cells, but its prefix specifies {match['number']}")
    builder = PatternBuilder(plane_count=1)
    builder.paint_cells(xs[indices], ys[indices] + rows)
    width = int(xs.max(initial=0)) + 1
    pattern = Pattern.from_tile_rows(width, y + _STRIP_HEIGHT, builder.pop_tile_rows()).trimmed()
    return replace(pattern, name=code, rule=Rule(match["rule"]) if match["rule"] else None)


def encode_cells(cells: Iterable[tuple[int, int]]) -> str:
    """Return the extended Wechsler format of (x, y) cells whose smallest x and y are 0."""
    strips: dict[int, dict[int, int]] = {}
    for x, y in cells:
        columns = strips.setdefault(y // _STRIP_HEIGHT, {})
        columns[x] = columns.get(x, 0) | 1 << y % _STRIP_HEIGHT
    return "z".join(_encode_strip(strips.get(index, {})) for index in range(max(strips) + 1))


def _encode_strip(columns: dict[int, int]) -> str:
    text, next_x, max_gap = "", 0, _GAP_WIDTHS["y"] + len(_DIGITS) - 1
    for x in sorted(columns):
        full_count, gap = divmod(x - next_x, max_gap)
        text += "yz" * full_count + (
            ("", "0", "w", "x")[gap] if gap < 4 else "y" + _DIGITS[gap - 4]
        )
        text += _DIGITS[columns[x]]
        next_x = x + 1
    return text
