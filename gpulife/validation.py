"""Argument checks, and the parsers of the numbers and sizes that users type."""

import operator
import re
import reprlib
import secrets
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, pairwise
from numbers import Real
from typing import Any, SupportsIndex

from gpulife.errors import ArgumentError, SizeError
from gpulife.geometry import MAX_PLANE_COORDINATE

MAX_INTEGER = 10**100
"""The default limit of a typed integer. Its square still converts to a float."""
MAX_SIDE = MAX_PLANE_COORDINATE
"""The limit of a typed side or coordinate."""

_MAX_TEXT_LENGTH = 200
_MAX_EXPONENT = 1000
_DIGITS = r"(?:[1-9]\d{0,2}(?:[, ]\d{3})+|\d+(?:_\d+)*)"
_NUMBER = re.compile(
    rf"""(?P<sign>[+-]?)\s*(?:
        (?P<base>[1-9]\d*)\s*(?:\^|\*\*)\s*(?P<power>[+-]?\d+)
        | (?P<mantissa>{_DIGITS}(?:\.\d*)?|\.\d+)(?:[eE](?P<exponent>[+-]?\d+))?
    )""",
    re.VERBOSE,
)


def require_int(value: SupportsIndex, name: str, minimum: int | None = None) -> int:
    """Return `value` as an int of at least `minimum`. `name` is the parameter, for messages."""
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, got {value!r}") from None
    if minimum is not None and number < minimum:
        raise ArgumentError(f"{name} must be at least {minimum}, got {number}")
    return number


def require_size(width: Any, height: Any) -> tuple[int, int]:
    """Return `width` and `height` as positive ints."""
    width, height = require_int(width, "width"), require_int(height, "height")
    if width < 1 or height < 1:
        raise SizeError(f"size must be at least 1x1, got {width}x{height}")
    return width, height


def validate_fill_arguments(density: float, seed: int | None) -> int:
    """Check the arguments of a random fill. Return `seed`, or a random one if it is None."""
    if not (isinstance(density, Real) and 0 <= density <= 1):
        raise ArgumentError(f"density must be a number from 0 to 1, got {density!r}")
    return secrets.randbits(32) if seed is None else require_seed(seed, "seed")


def require_seed(value: SupportsIndex, name: str) -> int:
    if (seed := require_int(value, name, 0)) >= 2**64:
        raise ArgumentError(f"{name} must be below 2**64, got {seed}")
    return seed


def parse_number(text: str, name: str, expected: str) -> Fraction:
    """Return the exact value of `text`, such as "0.5", "1,000,000", "1e9" or "2^30".

    For messages, `name` is the option or field, and `expected` describes its valid values.
    """
    match = len(text) <= _MAX_TEXT_LENGTH and _NUMBER.fullmatch(text.strip())
    if not match:
        raise _create_error(name, expected, text)
    # Clamping bounds the cost; the result is still past every limit, or rounds to 0.
    exponent = int(match["power"] or match["exponent"] or 0)
    exponent = max(-_MAX_EXPONENT, min(exponent, _MAX_EXPONENT))
    mantissa = Fraction(re.sub("[, _]", "", match["mantissa"] or "1"))
    value = mantissa * Fraction(match["base"] or 10) ** exponent
    return -value if match["sign"] == "-" else value


def parse_integer(
    text: str, name: str, minimum: int = -MAX_INTEGER, maximum: int = MAX_INTEGER
) -> int:
    """Return the integer in `text`, which must be in [`minimum`, `maximum`]."""
    expected = "an integer, such as 1000, 1,000,000, 1e9 or 2^30"
    value = parse_number(text, name, expected)
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text := text.strip()):
        raise ArgumentError(
            f"{name} {text} is ambiguous: the period may be a decimal point or a thousands "
            f"separator; write an integer without it, such as {text.replace('.', '')}"
        )
    if value.denominator != 1:
        raise _create_error(name, expected, text)
    _check_range(value, name, text, minimum, maximum)
    return int(value)


def parse_seconds(text: str, name: str) -> float:
    seconds = parse_number(text, name, "a number of seconds, such as 600 or 0.5")
    _check_range(seconds, name, text, 0, MAX_INTEGER)
    return float(seconds)


def parse_byte_count(text: str, name: str) -> int:
    """Return the bytes in `text`, such as "8GB", "1.5 GiB", "500M" or "8e9", rounded down."""
    expected = "a number of bytes, such as 8GB, 1.5GiB, 500MB or 8e9"
    match = re.fullmatch(r"(?is)(.*?)(?:([kmgtp])(i?))?b?", text.strip())
    if not (match and _is_number(match[1])):
        raise _create_error(name, expected, text)
    number, prefix, binary_marker = match.groups()
    unit = (1024 if binary_marker else 1000) ** ("kmgtp".index(prefix.lower()) + 1 if prefix else 0)
    value = parse_number(number, name, expected) * unit
    _check_range(value, f"{name} in bytes", text, 1, MAX_INTEGER)
    return int(value)


def parse_fraction(text: str, name: str) -> float:
    """Return the value of `text`, a number such as "0.5" or a percentage such as "50%"."""
    expected, number = "from 0 to 1 or from 0% to 100%, such as 0.5 or 50%", text.strip()
    with suppress(ArgumentError, OverflowError):
        divisor = 100 if number.endswith("%") else 1
        return float(parse_number(number.removesuffix("%"), name, expected) / divisor)
    raise _create_error(name, expected, text)


def parse_size(text: str, name: str = "size") -> tuple[int, int]:
    """Return (width, height) from `text` such as "1920x1080", or "4096" for a square."""
    sides = re.split(r"[xX×]|(?<!\*)\*(?!\*)", text)
    if len(sides) > 2 or not all(map(_is_number, sides)):
        expected = "WIDTHxHEIGHT, such as 1920x1080, or one side, such as 4096, 1e5 or 2^16"
        raise SizeError(*_create_error(name, expected, text).args)
    try:
        width, height = (parse_integer(sides[index], name, maximum=MAX_SIDE) for index in (0, -1))
    except ArgumentError as error:
        raise SizeError(*error.args) from None
    if min(width, height) < 1:
        raise SizeError(*_create_error(name, "at least 1x1", text).args)
    # "640,480" may be a width and a height; "500,000" and "262,144" are sides.
    if re.fullmatch(r"\d{3},[1-9]\d\d", text := text.strip()) and width % 1024:
        raise SizeError(
            f"{name} {text} is ambiguous: write {text.replace(',', 'x')}, or {width} for a square"
        )
    return width, height


def split_numbers(text: str, count: int, name: str, expected: str, ignored: str) -> list[str]:
    """Split `text` into `count` numbers at whitespace, commas, semicolons and `ignored`.

    A comma between digits may instead separate thousands, if only one reading has `count` numbers.
    """
    fields = "".join(" " if char in ignored else char for char in text[:_MAX_TEXT_LENGTH])
    fields = re.sub(r"\s*[,;]\s+|\s*;|\s+,?", ";", fields.strip())
    commas = [match.start() for match in re.finditer(",", fields)]
    split_count = count - 1 - fields.count(";")
    readings = []
    # Up to MAX_SIDE, a number has at most 6 commas. This bounds the combinations.
    if split_count >= 0 and len(commas) < 7 * count and len(text) <= _MAX_TEXT_LENGTH:
        for indices in combinations(commas, split_count):
            bounds = pairwise((-1, *indices, len(fields)))
            numbers = ";".join(fields[start + 1 : end] for start, end in bounds).split(";")
            # Where some commas separate thousands, "000" is a group of digits, not a number.
            has_group = split_count < len(commas) and any(re.match(r"0\d", n) for n in numbers)
            if all(map(_is_number, numbers)) and not has_group:
                readings.append(numbers)
    if not readings:
        raise _create_error(name, expected, text)
    if len(readings) > 1:
        first, second = (" ".join(numbers) for numbers in readings[:2])
        raise ArgumentError(f"{name} {text.strip()} is ambiguous: write {first!r} or {second!r}")
    return readings[0]


def _is_number(text: str) -> bool:
    return len(text) <= _MAX_TEXT_LENGTH and bool(_NUMBER.fullmatch(text.strip()))


def _check_range(value: Fraction, name: str, text: str, minimum: int, maximum: int) -> None:
    if not minimum <= value <= maximum:
        relation, limit = ("at least", minimum) if value < minimum else ("at most", maximum)
        digits = re.sub("^(-?)1(0{9,})$", lambda match: f"{match[1]}1e{len(match[2])}", str(limit))
        raise _create_error(name, f"{relation} {digits}", text)


def _create_error(name: str, expected: str, text: str) -> ArgumentError:
    return ArgumentError(f"{name} must be {expected}, got {reprlib.repr(text)}")
