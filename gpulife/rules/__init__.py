"""Rules: rulestring -> family; and at radius 1, truth table -> circuit of bitwise gates."""

from gpulife.rules.notation import PRESETS, count_marker_states
from gpulife.rules.rule import Rule
from gpulife.rules.topology import (
    BoundedTopology,
    InfinitePlane,
    InfiniteStrip,
    Surface,
    Topology,
    parse_rule,
)

__all__ = [
    "PRESETS",
    "BoundedTopology",
    "InfinitePlane",
    "InfiniteStrip",
    "Rule",
    "Surface",
    "Topology",
    "count_marker_states",
    "parse_rule",
]
