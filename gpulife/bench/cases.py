"""The benchmark's workloads, and the choice of which engine runs which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from gpulife.bench.targets import Target
from gpulife.library import pattern_named
from gpulife.pattern import Pattern
from gpulife.rules import Rule
from gpulife.universe import Universe

SPARSE_PATTERNS = ("gosper-gun", "acorn", "r-pentomino", "puffer-train")
SUMMARY_SIDES = tuple(2**exponent for exponent in range(8, 21))
"""Every power of two, to locate the size from which a GPU is faster than the CPU."""
DETAIL_SIDES = (256, 1024, 4096, 16384, *(2**exponent for exponent in range(16, 21)))
MAX_SIDE_FRACTION = 0.8
"""A default side is at most this fraction of the largest side that fits in memory."""


@dataclass(frozen=True)
class BenchConfig:
    max_side: int
    sample_count: int
    min_sample_seconds: float
    max_reference_updates: float
    """The reference engine skips any case with more cell updates than this."""
    max_software_updates: float
    """The same limit for a software adapter."""


QUICK_CONFIG = BenchConfig(16384, 3, 0.05, max_reference_updates=1e8, max_software_updates=1e8)
FULL_CONFIG = BenchConfig(2**20, 5, 0.25, max_reference_updates=2e9, max_software_updates=2e9)


@dataclass(frozen=True)
class Case:
    side: int
    is_dense: bool
    """True for a 50% soup with no tiles skipped; false for `SPARSE_PATTERNS` in empty space."""
    is_single_step: bool
    radius: int = 1

    @property
    def generations(self) -> int:
        """The generation count that is confirmed, and that of each sample of a sparse case."""
        if self.is_dense:
            return max(1, (2 if self.is_single_step else 64) // self.radius)
        return 100 if self.is_single_step else 1000

    @property
    def is_in_summary(self) -> bool:
        return self.is_dense and not self.is_single_step

    def iter_sparse_patterns(self) -> Iterator[tuple[Pattern, int, int]]:
        """Yield each pattern with its x and y, the centre of a quarter of the grid."""
        for index, name in enumerate(SPARSE_PATTERNS):
            x, y = ((1 + 2 * half_index) * self.side // 4 for half_index in divmod(index, 2))
            yield pattern_named(name), x, y

    def initialize_cells(self, universe: Universe) -> None:
        if self.is_dense:
            universe.randomize(0.5, seed=1)
            return
        # Unlike `clear`, a fill leaves the pages that the warm-up touched resident.
        if box := universe.bounding_box():
            universe.fill(box, 0)
        for pattern, x, y in self.iter_sparse_patterns():
            universe.stamp(pattern, x, y)


def plan_cases(
    targets: Sequence[Target],
    rule: Rule,
    config: BenchConfig,
    sides: Sequence[int],
    includes_details: bool,
) -> list[tuple[Case, Target]]:
    """Return the pairs that fit in memory and in `config`. Empty `sides` selects the defaults."""

    def is_planned(case: Case, target: Target) -> bool:
        side, update_count = case.side, case.side**2 * case.generations
        if side > target.max_side * (1 if sides else MAX_SIDE_FRACTION):
            return False
        if target.kind == "software":
            # Each other workload would compile more kernels, which is slow on such a driver.
            return case.is_in_summary and update_count <= config.max_software_updates
        is_detail = includes_details and side in (sides or DETAIL_SIDES)
        if target.engine == "reference":
            return is_detail and update_count <= config.max_reference_updates
        return case.is_in_summary or is_detail

    # SPARSE_PATTERNS are valid only under B3/S23.
    dense_flags = (True, False) if rule == Rule() else (True,)
    all_sides = sorted(set(sides)) or [side for side in SUMMARY_SIDES if side <= config.max_side]
    cases = [
        Case(side, is_dense, is_single_step, rule.radius)
        for is_dense, is_single_step, side in product(dense_flags, (False, True), all_sides)
    ]
    return [pair for pair in product(cases, targets) if is_planned(*pair)]
