"""The topologies of a universe, and Golly's rule suffix that names them."""

import re
from typing import NamedTuple

from gpulife.edges import EdgeJoin
from gpulife.errors import RuleError
from gpulife.geometry import Box
from gpulife.rules.rule import SHORT_REPR, Rule

_SIDE = r"([0-9]{0,19})(\*?)(?:([+-][0-9]{1,19})|[+-])?"
_SUFFIX = re.compile(rf"([tpkcs]){_SIDE}(?:,{_SIDE})?")


class Surface(NamedTuple):
    """A finite grid. If it wraps, it is a torus unless `join` shifts or twists its edges."""

    width: int
    height: int
    wraps: bool
    join: EdgeJoin = EdgeJoin()

    @property
    def name(self) -> str:
        return self.join.name if self.wraps else "plane"

    @property
    def suffix(self) -> str:
        twists_x, twists_y, shift_x, shift_y, is_sphere = self.join
        if is_sphere:
            return f":S{self.width}"
        if twists_x and twists_y:
            return f":C{self.width},{self.height}"
        letter = "K" if twists_x or twists_y else "T" if self.wraps else "P"
        sides = (self.width, twists_x, shift_x), (self.height, twists_y, shift_y)
        return f":{letter}" + ",".join(
            f"{size}{'*' * twists}{f'{shift:+}' if shift else ''}" for size, twists, shift in sides
        )

    def __str__(self) -> str:
        return self.suffix


class InfiniteStrip(NamedTuple):
    """Infinite along the axis whose size is None. If it wraps along the other, it is a tube."""

    width: int | None
    height: int | None
    wraps: bool

    @property
    def join(self) -> EdgeJoin:
        return EdgeJoin()

    @property
    def name(self) -> str:
        return "tube" if self.wraps else "strip"

    @property
    def suffix(self) -> str:
        return f":{'T' if self.wraps else 'P'}{self.width or 0},{self.height or 0}"

    def __str__(self) -> str:
        return self.suffix


class InfinitePlane(NamedTuple):
    """The topology of a universe with no size. Golly's suffix for it is empty."""

    width: None = None
    height: None = None
    wraps: bool = False

    @property
    def join(self) -> EdgeJoin:
        return EdgeJoin()

    @property
    def name(self) -> str:
        return "infinite plane"

    def __str__(self) -> str:
        return ""


BoundedTopology = Surface | InfiniteStrip
"""At least one axis has a size."""
Topology = BoundedTopology | InfinitePlane


def requires_suffix(topology: Topology) -> bool:
    """Return whether `topology` is none of the torus, the plane and the infinite plane."""
    return isinstance(topology, InfiniteStrip) or any(topology.join)


def append_required_suffix(rule: Rule, topology: Topology) -> str:
    """Return the rulestring that, with the size and `wraps`, selects `topology`."""
    return f"{rule}{topology if requires_suffix(topology) else ''}"


def span_finite_axes(box: Box, topology: Topology) -> Box:
    """Return `box` with each finite axis of `topology` in full."""
    if topology.width:
        box = box._replace(x=0, width=topology.width)
    return box._replace(y=0, height=topology.height) if topology.height else box


def wrap_box(box: Box, topology: Topology) -> Box:
    """Return an equivalent box, whose origin is within the finite axes of a torus or a tube."""
    if not topology.wraps or any(topology.join):
        return box
    x = box.x % topology.width if topology.width else box.x
    return box._replace(x=x, y=box.y % topology.height if topology.height else box.y)


def covers_grid(box: Box, topology: Topology) -> bool:
    """Return whether `box` is known to contain each cell of `topology`."""
    # Around a corner of a cross-surface or a sphere, a box contains some cells twice.
    return box[2:] == topology[:2] and (box[:2] == (0, 0) or not any(topology.join))


def describe_topology(topology: Topology) -> str:
    """Return, for example, "30x20 Klein bottle" or "tube of height 20"."""
    width, height, name = topology.width, topology.height, topology.name
    if width and height:
        return f"{width}x{height} {name}"
    if width or height:
        return f"{name} of {'width' if width else 'height'} {width or height}"
    return name


def resize_topology(topology: BoundedTopology, width: int, height: int) -> Surface:
    """Return the surface of that size whose edges are joined as those of `topology` are."""
    join = topology.join
    if join.is_sphere and width != height:
        raise RuleError(f"a sphere's width and height must be equal, got {width}x{height}")
    shift_x = _reduce_shift(join.shift_x, width, join.twists_x)
    shift_y = _reduce_shift(join.shift_y, height, join.twists_y)
    return Surface(width, height, topology.wraps, join._replace(shift_x=shift_x, shift_y=shift_y))


def _reduce_shift(shift: int, size: int, is_twisted: bool) -> int:
    """Return Golly's canonical shift: on a twisted edge, 1 if the size is even and otherwise 0."""
    remainder = abs(shift) % size
    if is_twisted:
        return int(remainder > 0 and size % 2 == 0)
    return remainder if shift > 0 else -remainder


def parse_rule(text: str) -> tuple[Rule, BoundedTopology | None]:
    """Parse a rulestring with an optional suffix such as ':T100,60'. None is the infinite plane."""
    rulestring, _, suffix = text.partition(":")
    return Rule(rulestring), parse_suffix(suffix)


def parse_suffix(text: str) -> BoundedTopology | None:
    """Parse the part of a rulestring after its colon."""
    try:
        return _parse_suffix("".join(text.lower().split())) if text.strip() else None
    except RuleError as error:
        raise RuleError(f"cannot use the surface {SHORT_REPR.repr(':' + text)}: {error}") from None


def _parse_suffix(text: str) -> BoundedTopology | None:
    if not (match := _SUFFIX.fullmatch(text)):
        raise RuleError(
            "expected a torus (:T100,60 or :T100+5,60), a plane (:P100,60), a Klein bottle "
            "(:K100*,60), a cross-surface (:C100,60) or a sphere (:S100)"
        )
    letter, width = match[1], int(match[2] or 0)
    height = int(match[5] or width)
    twists_x, twists_y = bool(match[3]), bool(match[6])
    if letter != "k" and (twists_x or twists_y):
        raise RuleError("only a Klein bottle (:K) takes the * that marks a twist")
    if twists_x and twists_y:
        raise RuleError("a Klein bottle has one * only; twisting both gives a cross-surface (:C)")
    twists_x, twists_y = twists_x or letter == "c", letter in "kc" and not twists_x
    join = EdgeJoin(twists_x, twists_y, int(match[4] or 0), int(match[7] or 0), letter == "s")
    _check_shifts(letter, join)
    if width and height:
        return resize_topology(Surface(width, height, letter != "p", join), width, height)
    if any(join):
        raise RuleError(f"a {join.name} needs a width and a height above 0")
    return InfiniteStrip(width or None, height or None, letter == "t") if width or height else None


def _check_shifts(letter: str, join: EdgeJoin) -> None:
    if not (join.shift_x or join.shift_y):
        return
    if letter not in "tk":
        raise RuleError("only a torus (:T) or a Klein bottle (:K) takes a shift")
    if join.shift_x and join.shift_y:
        raise RuleError("only one of the width and the height can have a shift")
    if letter == "k" and bool(join.shift_x) != join.twists_x:
        raise RuleError("a Klein bottle's shift must follow its *, as in :K30*+1,20")
