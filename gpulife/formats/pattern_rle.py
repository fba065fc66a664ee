"""A `Pattern` as RLE, with its dead margins and its metadata."""

from collections.abc import Iterator

from gpulife.errors import PatternError
from gpulife.formats.metadata import Metadata
from gpulife.formats.rle import encode_rle
from gpulife.pattern import Pattern
from gpulife.pattern.states import convert_states
from gpulife.raster import has_state_at_least
from gpulife.rules import Rule, parse_rule


def encode_pattern(pattern: Pattern, rule: Rule | str | None = None) -> Iterator[bytes]:
    """`rule` may end in a surface suffix, which replaces the pattern's surface."""
    rule, surface = parse_rule(str(rule or pattern.rule or Rule()))
    cells = convert_states(pattern, pattern.rule, rule)
    if has_state_at_least(cells, rule.state_count):
        raise PatternError(
            f"pattern states must be below {rule.state_count} under rule {rule}: "
            "use pattern.to_rle(rule) with a rule that has more states"
        )
    surface, position = surface or pattern.surface, pattern.position
    if pattern.generation and not position:
        # The generation shares a line with the position, so write the default position.
        position = (-(pattern.width // 2), -(pattern.height // 2)) if surface else (0, 0)
    metadata = Metadata(pattern.name, pattern.author, pattern.comments)
    return encode_rle(cells, rule, surface, position, pattern.generation or 0, metadata)
