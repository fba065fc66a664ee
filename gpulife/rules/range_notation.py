"""Parses the three notations of Larger than Life. All of these are Bosco's rule:

MCell    R5,C0,M1,S34..58,B34..45,NM     M1: counts include the centre
Evans    5,34,45,34,58                   range, birth limits, survival limits; includes the centre
HROT     R5,C2,S33-57,B34-45             lists of counts, which exclude the centre
"""

import re
from collections.abc import Iterable

from gpulife.errors import RuleError
from gpulife.rules.family import Family, parse_state_count
from gpulife.rules.neighbourhoods import CENTRE, MOORE, NEIGHBOURHOOD_INDICES, VON_NEUMANN
from gpulife.rules.range_family import MAX_RADIUS, RangeFamily, Shape
from gpulife.rules.table_family import TableFamily

_UNSUPPORTED_SHAPES = {
    "2": "Euclidean",
    "B": "checkerboard",
    "D": "aligned checkerboard",
    "+": "cross",
    "X": "saltire",
    "*": "star",
    "#": "hash",
    "H": "hexagonal",
    "A": "asterisk",
    "3": "tripod",
    "L": "triangular",
    "W": "weighted",
    "G": "Gaussian",
    "@": "custom",
}

_EVANS = re.compile(",".join(["([0-9]+)"] * 5))
_PREFIX, _SUFFIX = "R(?P<radius>[0-9]+),C(?P<states>[0-9]+),", "(?:,N(?P<shape>.+))?"
_LIMITS, _TERM = r"[0-9]+\.\.[0-9]+", "[0-9]+(?:-[0-9]+)?"
_LIST = f"(?:{_TERM}(?:,{_TERM})*)?"
_MCELL = re.compile(f"{_PREFIX}M(?P<centre>[01]),S(?P<S>{_LIMITS}),B(?P<B>{_LIMITS}){_SUFFIX}")
_HROT = re.compile(f"{_PREFIX}S(?P<S>{_LIST}),B(?P<B>{_LIST}){_SUFFIX}")


def parse_range_rulestring(text: str) -> Family | None:
    """Return None if `text` is in none of the notations. Range 1 gives a `TableFamily`."""
    compact = "".join(text.upper().split())
    if match := _EVANS.fullmatch(compact):
        compact = "R{0},C0,M1,S{3}..{4},B{1}..{2},NM".format(*match.groups())
    if not re.match("R[0-9]+,", compact):
        return None
    if not (match := _MCELL.fullmatch(compact) or _HROT.fullmatch(compact)):
        raise RuleError(
            "expected a Larger than Life rulestring such as R5,C0,M1,S34..58,B34..45,NM "
            "or R5,C2,S33-57,B34-45"
        )
    radius, shape = int(match["radius"]), _parse_shape(match["shape"] or Shape.MOORE)
    if not 1 <= radius <= MAX_RADIUS:
        raise RuleError(f"the range must be from 1 to {MAX_RADIUS}, got {radius}")
    state_count = parse_state_count(match["states"]) if int(match["states"]) > 1 else 2
    centre_count, cell_count = int(match.groupdict().get("centre", 0)), shape.count_cells(radius)
    survival, birth = (_parse_counts(match[key], cell_count - 1 + centre_count) for key in "SB")

    rulestring = f"R{radius},C{state_count if state_count > 2 else 0},"
    if match.re is _MCELL:
        limits = (f"{counts.start}..{counts[-1]}" for [counts] in (survival, birth))
        rulestring += "M{},S{},B{},N{}".format(centre_count, *limits, shape)
    else:
        rulestring += f"S{_format_counts(survival)},B{_format_counts(birth)}"
        rulestring += f",N{shape}" * (shape is not Shape.MOORE)
    # Counts that cannot occur are dropped, so that equivalent rules are equal.
    birth = _shift_counts(birth, 0, range(cell_count))
    survival = _shift_counts(survival, 1 - centre_count, range(1, cell_count + 1))
    family = RangeFamily(radius, shape, birth, survival, state_count, rulestring)
    return family if radius > 1 else _convert_to_table(family)


def _parse_shape(text: str) -> Shape:
    if text in Shape:
        return Shape(text)
    if name := _UNSUPPORTED_SHAPES.get(text[0]):
        raise RuleError(f"the {name} neighbourhood (N{text[0]}) is not supported; use NM, NN or NC")
    raise RuleError("the neighbourhood must be NM (Moore), NN (von Neumann) or NC (circular)")


def _parse_counts(text: str, max_count: int) -> tuple[range, ...]:
    """Return the union of the terms in `text`, such as "2,5-7" or "5..7"."""
    terms = re.findall(r"([0-9]+)(?:[-.]+([0-9]+))?", text)
    ranges: list[range] = []
    for low, high in sorted((int(low), int(high or low)) for low, high in terms):
        if low > high:
            raise RuleError(f"the limits of a count must be ascending, got {low} and {high}")
        if high > max_count:
            raise RuleError(f"a neighbour count must be at most {max_count}, got {high}")
        if ranges and low <= ranges[-1].stop:
            ranges[-1] = range(ranges[-1].start, max(ranges[-1].stop, high + 1))
        else:
            ranges.append(range(low, high + 1))
    return tuple(ranges)


def _format_counts(ranges: Iterable[range]) -> str:
    return ",".join(f"{counts.start}" + f"-{counts[-1]}" * (len(counts) > 1) for counts in ranges)


def _shift_counts(ranges: Iterable[range], shift: int, limits: range) -> tuple[range, ...]:
    shifted_ranges = (
        range(max(counts.start + shift, limits.start), min(counts.stop + shift, limits.stop))
        for counts in ranges
    )
    return tuple(filter(None, shifted_ranges))


def _convert_to_table(family: RangeFamily) -> TableFamily:
    mask = CENTRE | (VON_NEUMANN if family.shape is Shape.VON_NEUMANN else MOORE)
    truth_table = sum(
        1 << index
        for index in NEIGHBOURHOOD_INDICES
        for counts in (family.survival_counts if index & CENTRE else family.birth_counts)
        if (index & mask).bit_count() in counts
    )
    return TableFamily(truth_table, family.state_count)
