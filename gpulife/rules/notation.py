"""The presets, and the conversion between rulestrings and (truth table, state count)."""

import base64
import re
from contextlib import suppress
from functools import lru_cache

from gpulife.errors import RuleError
from gpulife.rules.family import parse_state_count
from gpulife.rules.neighbourhoods import (
    HEXAGONAL,
    LIVE_CENTRE_SET,
    MOORE,
    NEIGHBOURHOOD_INDICES,
    VON_NEUMANN,
    compute_hensel_classes,
    select_by_count,
)

PRESETS: dict[str, str] = {
    "Life": "B3/S23",
    "LifeHistory": "LifeHistory",
    "HighLife": "B36/S23",
    "Day & Night": "B3678/S34678",
    "Seeds": "B2/S",
    "Life without Death": "B3/S012345678",
    "2x2": "B36/S125",
    "34 Life": "B34/S34",
    "Amoeba": "B357/S1358",
    "Anneal": "B4678/S35678",
    "AntiLife": "B0123478/S01234678",
    "Coral": "B3/S45678",
    "Diamoeba": "B35678/S5678",
    "DryLife": "B37/S23",
    "LongLife": "B345/S5",
    "Maze": "B3/S12345",
    "Mazectric": "B3/S1234",
    "Morley": "B368/S245",
    "Pedestrian Life": "B38/S23",
    "Replicator": "B1357/S1357",
    "Serviettes": "B234/S",
    "Just Friends": "B2-a/S12",
    "tlife": "B3/S2-i34q",
    "Brian's Brain": "/2/3",
    "Star Wars": "345/2/4",
    "Bloomerang": "234/34678/24",
    "Fireworks": "2/13/21",
    "Frogs": "12/34/3",
    "Lava": "12345/45678/8",
    "Sticks": "3456/2/6",
    "Bosco's Rule": "R5,C0,M1,S34..58,B34..45,NM",
    "Bugsmovie": "R10,C0,M1,S123..212,B123..170,NM",
    "Globe": "R8,C0,M0,S163..223,B74..252,NM",
    "Majority": "R4,C0,M1,S41..81,B41..81,NM",
    "ModernArt": "R10,C255,M1,S2..3,B3..3,NM",
    "Waffle": "R7,C0,M1,S100..200,B75..170,NM",
}
"""Rulestrings by display name."""

_ALIASES = {
    "Bosco": "Bosco's Rule",
    "Bugs": "Bosco's Rule",
    "Conway": "Life",
    "Conway's Life": "Life",
    "Game of Life": "Life",
    "Conway's Game of Life": "Life",
    "DayNight": "Day & Night",
    "Move": "Morley",
    "Persian Rug": "Serviettes",
}

_UNSUPPORTED_FAMILIES = {
    r"w\d+": "Wolfram's one-dimensional rules",
    r"m\d+(,\d+){15}|.*margolus.*": "Margolus rules",
    r"b\d*/?s\d*l[ev]?": "rules for triangular grids",
    r"[0-9/]+/[0-9]+(history|super)": "History and Super rules with more than two states",
    r".+investigator": "Investigator rules",
}

_MARKER_STATE_COUNTS = {"history": 7, "super": 26}
_MARKER_SUFFIX = re.compile(r"(?is)(.+?)[\s_-]?(history|super)\s*")

_NEIGHBOUR_MASKS = {"": MOORE, "v": VON_NEUMANN, "h": HEXAGONAL}
# MAP string length -> the cells that form its index, numbered in row-major order from NW.
_MAP_CELLS = {86: tuple(range(9)), 22: (0, 1, 3, 4, 5, 7, 8), 6: (1, 3, 4, 5, 7)}
_MAP_NEIGHBOUR_MASKS = {86: MOORE, 22: HEXAGONAL, 6: VON_NEUMANN}
# Golly 3.3 orders a hexagonal MAP's rows bottom-up, unless a state count follows it.
_HEXAGONAL_CELLS_BOTTOM_UP = (7, 8, 3, 4, 5, 0, 1)
_TERMS = r"(?:[0-9]-?[aceijknqrtwyz]*)*"
_BIRTH_SURVIVAL_PATTERNS = (
    rf"b(?P<birth>{_TERMS})(?:(?:/s?|s)(?P<survival>{_TERMS}))?",
    rf"s(?P<survival>{_TERMS})(?:(?:/b?|b)(?P<birth>{_TERMS}))?",
    rf"(?P<survival>{_TERMS})/b?(?P<birth>{_TERMS})",
    rf"(?P<birth>{_TERMS})/s(?P<survival>{_TERMS})",
)
_RULESTRING_TEMPLATES = (
    r"{}(?:/[cg]?(?P<states>[0-9]+))?(?P<suffix>[vh]?)",
    r"{}(?P<suffix>[vh])/[cg]?(?P<states>[0-9]+)",
    r"g(?P<states>[0-9]+)/?{}(?P<suffix>[vh]?)",
)


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s'’_-]", "", name.casefold().replace("&", "and"))


_RULESTRINGS_BY_NAME = {_normalize_name(name): text for name, text in PRESETS.items()} | {
    _normalize_name(alias): PRESETS[name] for alias, name in _ALIASES.items()
}


def resolve_preset(text: str) -> str:
    """Return the rulestring of the preset that `text` names, or else `text`."""
    return _RULESTRINGS_BY_NAME.get(_normalize_name(text), text)


def split_marker_suffix(rulestring: str) -> tuple[str, str] | None:
    """Return the two-state rulestring and the lowercase suffix of a History or Super rule."""
    if match := _MARKER_SUFFIX.fullmatch(rulestring):
        # A rule table may have such a name too, and a MAP string may end in these letters.
        with suppress(RuleError):
            if parse_rulestring(match[1])[1] == 2:
                return match[1], match[2].lower()
    return None


def count_marker_states(text: str) -> int:
    """Return the state count of a History or Super file, whose odd states are live; else 0."""
    parts = split_marker_suffix(text.partition(":")[0])
    return _MARKER_STATE_COUNTS[parts[1]] if parts else 0


def parse_rulestring(text: str) -> tuple[int, int]:
    """Return (truth_table, state_count) for a rulestring or a preset name."""
    return _parse_notation(text, _HEXAGONAL_CELLS_BOTTOM_UP)[:2]


def parse_history_base(text: str) -> tuple[int, int]:
    """Return (truth_table, neighbour_mask) for the rulestring before a History suffix."""
    truth_table, _, neighbour_mask = _parse_notation(text, _MAP_CELLS[22])
    return truth_table, neighbour_mask


def _parse_notation(text: str, hexagonal_cells: tuple[int, ...]) -> tuple[int, int, int]:
    """Return (truth_table, state_count, neighbour_mask). See `_parse_map`."""
    compact = "".join(resolve_preset(text).split())
    if compact[:3].lower() == "map":
        return _parse_map(compact[3:], hexagonal_cells)
    compact = compact.lower().replace("_", "/")
    for template in _RULESTRING_TEMPLATES:
        for pattern in _BIRTH_SURVIVAL_PATTERNS:
            if match := re.fullmatch(template.format(pattern), compact):
                neighbour_mask = _NEIGHBOUR_MASKS[match["suffix"]]
                birth = _parse_terms(match["birth"] or "", neighbour_mask)
                survival = _parse_terms(match["survival"] or "", neighbour_mask)
                truth_table = birth & ~LIVE_CENTRE_SET | survival & LIVE_CENTRE_SET
                return truth_table, parse_state_count(match["states"]), neighbour_mask
    for pattern, family in _UNSUPPORTED_FAMILIES.items():
        if re.fullmatch(pattern, compact):
            raise RuleError(f"{family} are not supported")
    raise RuleError(
        "expected a rulestring such as B3/S23, B2-a/S12, 345/2/4 or R5,C2,S33-57,B34-45, or a name "
        "such as HighLife; rule tables (Golly's .rule files) are not supported"
    )


def _parse_terms(terms: str, neighbour_mask: int) -> int:
    """Return the set of neighbourhood indices that `terms`, such as "2-a3", select."""
    index_set, max_count = 0, neighbour_mask.bit_count()
    for digit, minus, letters in re.findall(r"([0-9])(-?)([a-z]*)", terms):
        count = int(digit)
        if minus and terms.count(digit) > 1:
            raise RuleError(f"{count}-{letters} is ambiguous when {count} repeats; write it once")
        if count > max_count:
            raise RuleError(f"a neighbour count must be at most {max_count}, got {count}")
        if (minus or letters) and neighbour_mask != MOORE:
            raise RuleError("Hensel letters cannot be combined with V or H")
        subset = 0
        for letter in letters:
            if letter not in compute_hensel_classes(count):
                raise RuleError(f"Hensel notation has no {count}{letter}")
            subset |= compute_hensel_classes(count)[letter]
        if minus or not letters:
            subset = select_by_count(count, neighbour_mask) & ~subset
        index_set |= subset
    return index_set


def _compute_map_index(neighbourhood_index: int, cells: tuple[int, ...]) -> int:
    """Return the position of the bit for `neighbourhood_index` in a MAP string over `cells`."""
    return sum((neighbourhood_index >> 8 - cell & 1) << bit for bit, cell in enumerate(cells[::-1]))


def _parse_map(text: str, hexagonal_cells: tuple[int, ...]) -> tuple[int, int, int]:
    """`hexagonal_cells` is the order of the cells for 22 digits with no state count."""
    # A slash is also a base64 digit, so only the length shows where the state count begins.
    for length, cells in _MAP_CELLS.items():
        if match := re.fullmatch(rf"([A-Za-z0-9+/]{{{length}}})(?:==)?(?:/([0-9]{{1,9}}))?", text):
            if length == 22 and match[2] is None:
                cells = hexagonal_cells
            bits = "".join(f"{byte:08b}" for byte in base64.b64decode(match[1] + "=="))
            table = sum(int(bits[_compute_map_index(i, cells)]) << i for i in NEIGHBOURHOOD_INDICES)
            return table, parse_state_count(match[2]), _MAP_NEIGHBOUR_MASKS[length]
    raise RuleError("MAP must be followed by 86, 22 or 6 base64 digits")


@lru_cache(maxsize=256)
def format_rulestring(truth_table: int, state_count: int) -> str:
    """Return the canonical rulestring: counts if they suffice, else Hensel letters, else MAP."""
    candidates = []
    for suffix, neighbour_mask in _NEIGHBOUR_MASKS.items():
        birth = _format_terms(truth_table, ~LIVE_CENTRE_SET, neighbour_mask)
        survival = _format_terms(truth_table, LIVE_CENTRE_SET, neighbour_mask)
        text = f"B{birth}/S{survival}" if state_count == 2 else f"{survival}/{birth}/{state_count}"
        candidates.append(text + suffix.upper())
    candidates.sort(key=lambda text: text != text.upper())
    # The 22-digit MAP is never written, because its cell order is ambiguous.
    state_suffix = "" if state_count == 2 else f"/{state_count}"
    candidates += [_format_map(truth_table, length) + state_suffix for length in (6, 86)]
    return next(text for text in candidates if parse_rulestring(text) == (truth_table, state_count))


@lru_cache(maxsize=256)
def format_history_rulestring(truth_table: int, neighbour_mask: int) -> str:
    """Return the canonical rulestring, in a notation that has the neighbourhood of the mask."""
    suffix = next(key for key, mask in _NEIGHBOUR_MASKS.items() if mask == neighbour_mask)
    birth = _format_terms(truth_table, ~LIVE_CENTRE_SET, neighbour_mask)
    survival = _format_terms(truth_table, LIVE_CENTRE_SET, neighbour_mask)
    text = f"B{birth}/S{survival}{suffix.upper()}"
    if parse_history_base(text)[0] != truth_table:
        length = next(key for key, mask in _MAP_NEIGHBOUR_MASKS.items() if mask == neighbour_mask)
        text = _format_map(truth_table, length)
    return ("Life" if text == PRESETS["Life"] else text) + "History"


def _format_terms(truth_table: int, centre_set: int, neighbour_mask: int) -> str:
    off_set = centre_set & ~truth_table
    terms = ""
    for count in range(neighbour_mask.bit_count() + 1):
        if not select_by_count(count, neighbour_mask) & off_set:
            terms += str(count)
        elif neighbour_mask == MOORE:
            classes = compute_hensel_classes(count)
            included = "".join(letter for letter in classes if not classes[letter] & off_set)
            excluded = "".join(letter for letter in classes if letter not in included)
            if included:
                terms += str(count) + min(included, "-" + excluded, key=len)
    return terms


def _format_map(truth_table: int, length: int) -> str:
    cells = _MAP_CELLS[length]
    outputs = {_compute_map_index(i, cells): truth_table >> i & 1 for i in NEIGHBOURHOOD_INDICES}
    bits = "".join(str(outputs[index]) for index in sorted(outputs))
    return "MAP" + base64.b64encode(int(bits, 2).to_bytes(len(bits) // 8)).decode().rstrip("=")
