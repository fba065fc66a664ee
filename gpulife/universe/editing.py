"""The operations that change a universe's cells without advancing it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from gpulife.backends.array_exchange import fill_from_density_map
from gpulife.backends.base import StampMode
from gpulife.errors import ArgumentError, PatternError, SizeError
from gpulife.geometry import BoxLike
from gpulife.pattern import Pattern
from gpulife.pattern.states import convert_states
from gpulife.raster import (
    PackedBlock,
    Raster,
    count_odd_cells,
    has_state_at_least,
)
from gpulife.rules.topology import covers_grid
from gpulife.universe.core import EMPTY_SOUP, Soup, UniverseCore
from gpulife.validation import validate_fill_arguments


class _SingleCell:
    width = height = plane_count = 1

    def iter_blocks(self) -> Iterator[PackedBlock]:
        yield PackedBlock(0, 0, np.ones((1, 1, 1), np.uint64))


class EditableUniverse(UniverseCore):
    def clear(self) -> None:
        """Set every cell to 0. Like any edit, this does not change `generation`."""
        self._record_edit()
        self._backend.clear_cells()
        self._soup = EMPTY_SOUP

    def randomize(self, density: float | ArrayLike = 0.5, seed: int | None = None) -> int:
        """Replace every cell with a soup. Return `seed`, or the random seed used if it is None.

        `density` may be a 2-D array indexed [y, x], which is stretched over the grid.
        """
        if not (grid := self._backend.grid):
            raise SizeError(f"the {self.topology.name} has no size to randomize: use fill(box)")
        if density is None or np.isscalar(density):
            return self.fill(self.get_default_box(), density, seed)  # type: ignore[arg-type]
        seed = validate_fill_arguments(0, seed)
        self._record_edit()
        fill_from_density_map(self._backend, grid, density, seed)
        return seed

    def fill(self, box: BoxLike, density: float = 0.5, seed: int | None = None) -> int:
        """Apply `randomize` to `box`. Density 0 clears it; density 1 makes every cell live."""
        box, seed = self._resolve_box(box), validate_fill_arguments(density, seed)
        is_whole_grid = covers_grid(box, self.topology)
        self._record_edit()
        if density:
            self._backend.fill_box(box, float(density), seed)
            self._soup = Soup(float(density), seed) if is_whole_grid else None
        elif is_whole_grid:
            self.clear()
        else:
            self._backend.erase_box(box)
        return seed

    def toggle(self, x: int, y: int) -> None:
        """Set cell (x, y) to state 1 if its state is 0 or a dead mark, and otherwise to 0."""
        box = self._resolve_box((x, y, 1, 1))
        is_dead = self.rule.has_marks and not count_odd_cells(self._backend.get_region(box))
        self._record_edit()
        self._backend.stamp_raster(box, _SingleCell(), "or" if is_dead else "xor")

    def stamp(self, pattern: Raster, x: int, y: int, mode: StampMode = "or") -> None:
        """Write `pattern` with its top-left cell at (x, y).

        Mode "or" adds its cells, "xor" toggles them, and "replace" first clears its rectangle.
        If only one of the pattern's rule and this one has marks, only live cells are written.
        """
        if mode not in ("or", "xor", "replace"):
            raise ArgumentError(f"mode must be 'or', 'xor' or 'replace', got {mode!r}")
        if not hasattr(pattern, "iter_blocks"):
            raise PatternError(
                f"pattern must be a Pattern, got {type(pattern).__name__}: create one with "
                "pattern_named, load_pattern or Pattern.from_array"
            )
        if not pattern.width or not pattern.height:
            return
        box = self._resolve_box((x, y, pattern.width, pattern.height), "pattern", PatternError)
        if isinstance(pattern, Pattern):
            pattern = convert_states(pattern, pattern.rule, self.rule)
        state_count = self.rule.state_count
        if has_state_at_least(pattern, state_count):
            raise PatternError(f"pattern states must be below {state_count} under rule {self.rule}")
        self._record_edit()
        self._backend.stamp_raster(box, pattern, mode)

    def _record_edit(self) -> None:
        self._soup = None
        self._period_finder.reset()
