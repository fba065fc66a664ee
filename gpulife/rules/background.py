"""Golly's convention for B0 rules: a file lists the cells that differ from the background."""

from gpulife.errors import RuleError
from gpulife.rules.rule import Rule

BORDER_MISMATCH_MESSAGE = (
    "under a B0 rule the border of a plane has the background state in Golly and is dead in gpulife"
)


def is_background_live(rule: Rule, generation: int) -> bool:
    """Return Golly's background state: under B0, always live with S8 and alternating without."""
    return has_background(rule) and bool(rule.family.sustains_full_space or generation % 2)


def has_border_mismatch(rule: Rule, wraps: bool) -> bool:
    """Return whether Golly and gpulife give the cells beyond the edge different states."""
    return has_background(rule) and not wraps


def check_plane_rule(rule: Rule) -> None:
    """Raise RuleError if `rule` cannot run on the infinite plane."""
    if rule.fills_empty_space and not has_background(rule):
        raise RuleError(
            f"the Generations rule {rule} has B0, which would fill the infinite plane: "
            "pass a size (--size)"
        )


def has_background(rule: Rule) -> bool:
    """Return whether Golly's files under `rule` can differ from the absolute states."""
    # Golly supports no Generations rule with B0, so such files store absolute states.
    return rule.fills_empty_space and rule.state_count == 2
