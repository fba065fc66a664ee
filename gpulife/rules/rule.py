"""The `Rule` value type."""

import reprlib
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import RuleError
from gpulife.raster import count_planes
from gpulife.rules.family import Family
from gpulife.rules.history_family import HistoryFamily, parse_history_rulestring
from gpulife.rules.notation import parse_rulestring, resolve_preset
from gpulife.rules.range_notation import parse_range_rulestring
from gpulife.rules.table_family import TableFamily

_MAX_RULESTRING_LENGTH = 1000
SHORT_REPR = reprlib.Repr()
SHORT_REPR.maxstring = 120


@dataclass(frozen=True, init=False, repr=False)
class Rule:
    """A cell's transition function. Two notations of one function give equal rules.

    State 0 is dead and 1 is live. In a Generations rule a live cell that does not survive ages
    through the states from 2 up, in which it does not count as a live neighbour, and then dies.
    In a History rule, the odd states are live and the even states are dead.
    """

    family: Family
    """The parameters, whose class determines which kernels run the rule."""

    def __init__(self, rulestring: "str | Rule" = "B3/S23") -> None:
        family = (
            rulestring.family if isinstance(rulestring, Rule) else _parse_rule_argument(rulestring)
        )
        object.__setattr__(self, "family", family)

    @property
    def state_count(self) -> int:
        return self.family.state_count

    @property
    def plane_count(self) -> int:
        return count_planes(self.state_count)

    @property
    def radius(self) -> int:
        """The range of the neighbourhood: the farthest that a change travels in one generation."""
        return self.family.radius

    @property
    def fills_empty_space(self) -> bool:
        """Whether a dead cell with no live neighbour is born (B0)."""
        return self.family.fills_empty_space

    @property
    def has_marks(self) -> bool:
        """Whether this is a History rule."""
        return isinstance(self.family, HistoryFamily)

    def remove_marks(self) -> "Rule":
        """Return the two-state rule of a History rule's live cells, and any other rule as it is."""
        family = self.family
        return _create_rule(family.live_family) if isinstance(family, HistoryFamily) else self

    def has_states_of(self, other: "Rule") -> bool:
        """Return whether each state of `other` exists in this rule, with the same meaning."""
        is_same_kind = other.state_count == 2 or other.has_marks == self.has_marks
        return is_same_kind and self.state_count >= other.state_count

    def replace_table(self, truth_table: int) -> "Rule":
        """Return the rule with the same states and another `truth_table`."""
        family = replace(self._get_table_family(), truth_table=truth_table)
        if isinstance(self.family, HistoryFamily):
            return _create_rule(replace(self.family, live_family=family))
        return _create_rule(family)

    @property
    def has_table(self) -> bool:
        """Whether `table` exists, and with it the circuit that HashLife needs."""
        return isinstance(self.family, TableFamily | HistoryFamily)

    @property
    def table(self) -> NDArray[np.uint8]:
        """By neighbourhood index, 1 if a dead or live cell is live in the next generation.

        The index's bits, from high to low, are the live bits of NW N NE W centre E SW S SE.
        Raise RuleError unless `has_table`.
        """
        return self._get_table_family().table

    @property
    def truth_table(self) -> int:
        """`table` as an int: bit i is `table[i]`."""
        return self._get_table_family().truth_table

    def _get_table_family(self) -> TableFamily:
        if isinstance(self.family, HistoryFamily):
            return self.family.live_family
        if not isinstance(self.family, TableFamily):
            raise RuleError(f"the {self.family.name} rule {self} has no 3x3 truth table")
        return self.family

    def __getstate__(self) -> dict[str, Any]:
        """Return the pickled state, whose keys are a stored format."""
        if isinstance(self.family, TableFamily):
            return {"members": self.truth_table, "states": self.state_count}
        return {"rulestring": str(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "rulestring" in state:
            vars(self).update(family=_parse_rule_argument(state["rulestring"]))
        else:
            vars(self).update(family=TableFamily(state["members"], state["states"]))

    def __str__(self) -> str:
        return str(self.family)

    def __repr__(self) -> str:
        return f"Rule({str(self)!r})"


def _create_rule(family: Family) -> Rule:
    rule = object.__new__(Rule)
    vars(rule).update(family=family)
    return rule


def _parse_rule_argument(rulestring: object) -> Family:
    try:
        if not isinstance(rulestring, str):
            raise RuleError("rulestring must be a string, such as 'B3/S23'")
        if len(rulestring) > _MAX_RULESTRING_LENGTH:
            raise RuleError(f"rulestring is longer than {_MAX_RULESTRING_LENGTH} characters")
        if ":" in rulestring:
            raise RuleError("a ':' suffix is not allowed here; pass the size separately")
        return (
            parse_range_rulestring(resolve_preset(rulestring))
            or parse_history_rulestring(rulestring)
            or TableFamily(*parse_rulestring(rulestring))
        )
    except RuleError as error:
        raise RuleError(f"cannot use the rule {SHORT_REPR.repr(rulestring)}: {error}") from None


def __getattr__(name: str) -> Any:
    """Resolve the classes that stored pickles name in this module."""
    if name in ("Surface", "InfinitePlane"):
        return getattr(import_module("gpulife.rules.topology"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
