"""The 512 configurations of a 3×3 neighbourhood, and their classes in rule notations.

The bits of a neighbourhood index, from high to low, are NW N NE, W centre E, SW S SE.
A set of indices, such as a rule's truth table, is a 512-bit int.
"""

from functools import cache

NEIGHBOURHOOD_INDICES = range(512)
CENTRE = 0b000_010_000
MOORE = 0b111_101_111
VON_NEUMANN = 0b010_101_010
HEXAGONAL = 0b110_101_011

# One index for each Hensel letter, by neighbour count. Counts 5 to 7 use the letter of the
# complement, which has 3 to 1 live neighbours.
_HENSEL_REPRESENTATIVES = {
    1: {"c": 0o100, "e": 0o200},
    2: {"a": 0o003, "c": 0o005, "e": 0o012, "i": 0o050, "k": 0o041, "n": 0o104},
    3: {"a": 0o013, "c": 0o105, "e": 0o052, "i": 0o007, "j": 0o016}
    | {"k": 0o142, "n": 0o015, "q": 0o106, "r": 0o051, "y": 0o141},
    4: {"a": 0o017, "c": 0o505, "e": 0o252, "i": 0o055, "j": 0o152, "k": 0o143, "n": 0o107}
    | {"q": 0o146, "r": 0o053, "t": 0o151, "w": 0o116, "y": 0o145, "z": 0o154},
}

LEFT_RIGHT = (2, 1, 0, 5, 4, 3, 8, 7, 6)
TOP_BOTTOM = (6, 7, 8, 3, 4, 5, 0, 1, 2)
_DIAGONAL = (0, 3, 6, 1, 4, 7, 2, 5, 8)


def _permute_bits(index: int, permutation: tuple[int, ...]) -> int:
    return sum((index >> old & 1) << new for new, old in enumerate(permutation))


def is_invariant(truth_table: int, reflection: tuple[int, ...]) -> bool:
    return all(
        truth_table >> index & 1 == truth_table >> _permute_bits(index, reflection) & 1
        for index in NEIGHBOURHOOD_INDICES
    )


@cache
def select_by_count(live_count: int, mask: int) -> int:
    """Return the set of indices in which exactly `live_count` of the cells in `mask` are live."""
    return sum(1 << i for i in NEIGHBOURHOOD_INDICES if (i & mask).bit_count() == live_count)


LIVE_CENTRE_SET = select_by_count(1, CENTRE)


@cache
def compute_hensel_classes(live_count: int) -> dict[str, int]:
    """Return the set of indices for each letter of `live_count`, in alphabetical order."""
    classes = {}
    for letter, index in _HENSEL_REPRESENTATIVES.get(min(live_count, 8 - live_count), {}).items():
        orbit = {index if live_count <= 4 else index ^ MOORE}
        for reflection in (LEFT_RIGHT, TOP_BOTTOM, _DIAGONAL):
            orbit |= {_permute_bits(i, reflection) for i in orbit}
        classes[letter] = sum(1 << i | 1 << (i | CENTRE) for i in orbit)
    return classes
