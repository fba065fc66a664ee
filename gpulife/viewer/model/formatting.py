"""Text for numbers that may be far too long for their widgets."""

import math
from decimal import Decimal
from functools import cache

from gpulife.geometry import is_power_of_two
from gpulife.rules import PRESETS, Rule, Topology
from gpulife.viewer.simulation.pacing import Speed, StepSize

_MAX_PLAIN_SIDE = 10**9


def format_count(count: int, max_digits: int = 18) -> str:
    """Return `count` exactly if it has at most `max_digits` digits, and else as in 1.235e+21."""
    return f"{count:,}" if count < 10**max_digits else f"{Decimal(count):.3e}"


def format_size(width: int | None, height: int | None) -> str:
    def format_side(side: int | None) -> str:
        if side is None:
            return "∞"
        if side <= _MAX_PLAIN_SIDE:
            return str(side)
        return f"2^{side.bit_length() - 1}" if is_power_of_two(side) else format_count(side, 9)

    return f"{format_side(width)} × {format_side(height)}"


def format_topology(topology: Topology) -> str:
    """Return, for example, "30 × 20 torus" or "30 × 20 Klein bottle (:K30*,20)"."""
    if not (topology.width or topology.height):
        return topology.name
    text = f"{format_size(topology.width, topology.height)} {topology.name}"
    return f"{text} ({topology})" if any(topology.join) else text


@cache
def get_preset_names() -> dict[Rule, str]:
    return {Rule(rulestring): name for name, rulestring in PRESETS.items()}


def format_speed(speed: Speed) -> str:
    if isinstance(speed, StepSize):
        return f"2^{speed.exponent} gen/frame"
    return "Unlimited speed" if speed == math.inf else f"{speed:,.0f} gen/s"


def format_si(number: float, unit: str = "") -> str:
    """Format `number` with three significant digits and an SI prefix on `unit`."""
    prefixes = ["", *"kMGTPE"]
    while number >= 999.5 and len(prefixes) > 1:
        number /= 1000
        prefixes.pop(0)
    return f"{number:.3g} {prefixes[0]}{unit}".strip()
