"""The result type of every parser, and the helpers that parsers share."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gpulife.errors import PatternError, RuleError, SizeError
from gpulife.formats.metadata import Metadata
from gpulife.geometry import Box
from gpulife.pattern import Pattern
from gpulife.pattern.spool import Spool
from gpulife.pattern.states import convert_states
from gpulife.pattern.tile_rows import (
    LazyRaster,
    compute_live_box,
    find_max_state,
    map_cells,
    reduce_to_two_states,
    translate_tiles,
)
from gpulife.raster import Packed, Raster, mask_states_at_least
from gpulife.rules import BoundedTopology, Rule, count_marker_states, parse_rule
from gpulife.rules.history_family import BOUNDARY_STATE
from gpulife.rules.topology import parse_suffix
from gpulife.system.memory import require_memory

MAX_COORDINATE = 10**15
"""The limit on the width and height of run-length encoded cells, and on a table's coordinates."""
MAX_GENERATION_DIGITS = 4000
"""The limit on a generation in decimal. Python converts at most 4300 digits."""
MAX_GENERATION = 10**MAX_GENERATION_DIGITS - 1

_logger = logging.getLogger("gpulife")


@dataclass(frozen=True)
class ParsedPattern:
    """A validated file with known dimensions. `cells` may decode it lazily."""

    cells: Raster
    live_box: Box | None
    """A box within `cells` that contains every live cell; None if there is no live cell."""
    max_state: int = 1
    min_bytes: int = 0
    """A lower bound on the size of the non-empty tiles."""
    declared_size: tuple[int, int] = (0, 0)
    """The size in the header. As in Golly, pasting uses it and loading ignores it."""
    rulestring: str | None = None
    """The rule and its surface suffix, unparsed."""
    position: tuple[int, int] | None = None
    generation: int | None = None
    metadata: Metadata = field(default_factory=Metadata)
    has_absolute_states: bool = False
    """False if, as in Golly, the file lists the cells that differ from the background."""
    is_mask: bool = False
    """True for an array of only 0 and 255, where 255 means live unless the rule has that state."""
    listed_row_count: int = 0
    """The number of rows in run-length encoded text, including trailing dead rows."""

    @classmethod
    def from_pattern(cls, pattern: Pattern) -> "ParsedPattern":
        rulestring = None
        if pattern.rule or pattern.surface:
            suffix = pattern.surface.suffix if pattern.surface else ""
            rulestring = f"{pattern.rule or Rule()}{suffix}"
        return cls(
            pattern,
            pattern.bounding_box(),
            find_max_state(pattern.tile_rows),
            rulestring=rulestring,
            position=pattern.position,
            generation=pattern.generation,
            metadata=Metadata(pattern.name, pattern.author, pattern.comments),
        )

    @classmethod
    def from_spool(cls, spool: Spool) -> "ParsedPattern":
        """Return the two-state cells in `spool`, which are at Golly's coordinates."""
        live_box = compute_live_box(spool.iter_tile_rows())
        x, y, width, height = live_box or Box(0, 0, 0, 0)
        cells = LazyRaster(
            width, height, 1, lambda: translate_tiles(spool.iter_tile_rows(), -x, -y)
        )
        return cls(cells, live_box and Box(0, 0, width, height), position=(x, y))

    def remove_super_states(self) -> "ParsedPattern":
        """Under a Super rule, replace the states that History lacks. Live cells stay live."""
        if not (state_count := count_marker_states(self.rulestring or "")):
            return self
        if self.max_state >= state_count:
            raise PatternError(
                f"the pattern has cells in state {self.max_state}, "
                f"but the rule {self.rulestring} has only states 0 to {state_count - 1}"
            )
        if self.max_state <= BOUNDARY_STATE:
            return self
        _logger.warning(
            "gpulife: %s runs with the 7 states of History, which drops the marks in states 7 "
            "to 25: the odd ones become 1 (live), and the even ones 0",
            self.rulestring,
        )
        cells = map_cells(self.cells, _remove_super_marks)
        return replace(self, cells=cells, max_state=BOUNDARY_STATE)

    def resolve_states(self, rule: Rule | None) -> "ParsedPattern":
        """Return the pattern with the states that it has under `rule`.

        See `is_mask`. If only one of `rule` and the file's has marks, only live cells remain.
        """
        if self.is_mask and not (rule and rule.state_count > self.max_state):
            return replace(self, cells=reduce_to_two_states(self.cells), max_state=1)
        if not (rule and self.rulestring and self.max_state > 1):
            return self
        cells = convert_states(self.cells, _find_state_rule(self.rulestring), rule)
        return self if cells is self.cells else replace(self, cells=cells, max_state=1)

    def check_states(self, rule: Rule) -> None:
        if self.max_state >= rule.state_count:
            raise PatternError(
                f"the pattern has cells in state {self.max_state}, "
                f"but the rule {rule} has only states 0 to {rule.state_count - 1}"
            )

    def to_pattern(self) -> Pattern:
        rule, surface = parse_rule(self.rulestring) if self.rulestring else (None, None)
        if rule:
            self.check_states(rule)
        purpose = f"a pattern of {self.cells.width}x{self.cells.height} cells"
        require_memory(self.min_bytes, purpose)
        try:
            pattern = Pattern.from_raster(self.resolve_states(rule).cells)
        except MemoryError:
            raise SizeError(f"{purpose} does not fit in memory") from None
        return replace(
            pattern,
            rule=rule,
            surface=surface,
            position=self.position,
            generation=self.generation,
            **self.metadata._asdict(),
        )


def _find_state_rule(rulestring: str) -> Rule | None:
    """Return a rule whose live states are those of `rulestring`, or None if they are unknown."""
    with suppress(RuleError):
        is_marked = count_marker_states(rulestring)
        return Rule("LifeHistory" if is_marked else rulestring.partition(":")[0])
    return None


def _remove_super_marks(cells: Packed) -> Packed:
    history_cells = cells[:3].copy()
    history_cells[1:] &= ~mask_states_at_least(cells, BOUNDARY_STATE + 1)
    return history_cells


def count_allowed_states(rulestring: str | None) -> int:
    """Return the state count of `rulestring`, or 256 if it is unsupported, which fails later."""
    if rulestring is None:
        return 2
    with suppress(RuleError):
        if not count_marker_states(rulestring):
            return Rule(rulestring.partition(":")[0]).state_count
    return 256


def parse_surface(rulestring: str | None) -> BoundedTopology | None:
    """Return the surface in the suffix of `rulestring`, even if the rule is unsupported."""
    return parse_suffix((rulestring or "").partition(":")[2])


def parse_generation(digits: str) -> int:
    if not (digits.isascii() and digits.isdigit()):
        raise PatternError(f"the generation must consist of digits only, got {digits[:40]!r}")
    if len(digits) > MAX_GENERATION_DIGITS:
        raise PatternError(
            f"the generation must have at most {MAX_GENERATION_DIGITS} digits, got {len(digits)}"
        )
    return int(digits)


def create_line_error(line_number: int, cause: str) -> PatternError:
    return PatternError(f"line {line_number}: {cause}")
