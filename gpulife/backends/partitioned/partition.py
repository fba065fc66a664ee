"""Consecutive rows of a universe in a dense backend, between copies of its neighbours' rows.

    halo       the last rows of the partition above     After k generations the outer k rows
    interior   the rows of this partition               of each halo are invalid, so an exchange
    halo       the first rows of the partition below    of k rows allows k generations.

The edges of a plane have no halo. On a torus the upper halo is stored below the lower one, and
reaches the interior by wrapping, so that no row has a negative index in soups and digests.

The outer edge of a halo cuts through still lifes, whose remains would keep its tiles active for
ever. So after an exchange the scheduler retests the halo's tiles, and ignores the outermost row
of quadrants. That row is invalid from the start, which shortens the exchange interval.
Above radius 1, an exchange activates the whole halo instead, and a generation takes r rows.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.dense.device import DeviceBackend
from gpulife.backends.dense.factory import create_dense_backend
from gpulife.backends.grid import GridBackend, Occupancy
from gpulife.engines.base import QUADRANT_SIZE, Engine, TileCounts
from gpulife.engines.partition_layout import PartitionLayout
from gpulife.engines.registry import load_engine_class
from gpulife.errors import KernelError
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, Box, Grid, Viewport, ceil_div, round_up
from gpulife.raster import Packed, ViewImage
from gpulife.rules import Rule

TESTED_GENERATIONS = 2
"""A tile's test looks this far ahead, so it is wrong in this many outer rows of a halo."""
_INVALID_ROW_COUNT = QUADRANT_SIZE + 2 * TESTED_GENERATIONS


def compute_exchange_interval(halo_height: int, radius: int) -> int:
    """Return the generation count for which a fresh halo keeps the interior exact."""
    if radius > 1:
        return halo_height // radius
    interval = halo_height - _INVALID_ROW_COUNT
    return interval // Engine.pass_depth * Engine.pass_depth or interval


class PartitionStatus(NamedTuple):
    is_settled: bool
    active_cell_count: int
    pass_depth: int
    remaining_generations: int = 0
    """Of a step that `error` stopped."""
    error: KernelError | None = None


class Partition:
    """Rows in arguments and results count from the top of the interior, and exclude the halos."""

    def __init__(
        self,
        layout: PartitionLayout,
        index: int,
        create_backend: Callable[[Grid, int], GridBackend],
    ) -> None:
        """`create_backend` receives the grid, and the row of the universe that is its row 0."""
        rows, grid = layout.get_rows(index), layout.get_engine_grid(index)
        self.neighbours = {
            direction: neighbour
            for direction in (-1, 1)
            if (neighbour := layout.get_neighbour(index, direction)) is not None
        }
        self.halo_height = layout.halo_height
        self._top = layout.halo_height if -1 in self.neighbours and not grid.wraps else 0
        self.interior = Box(0, self._top, grid.width, len(rows))
        self._tile_row_count = ceil_div(len(rows), TILE_SIZE)
        self._first_row = rows.start - self._top
        self.backend = create_backend(grid, self._first_row)

    def get_status(self) -> PartitionStatus:
        backend = self.backend
        return PartitionStatus(
            backend.is_settled, backend.active_cell_count or 0, backend.pass_depth
        )

    def step(self, generations: int, step_length: int) -> PartitionStatus:
        try:
            while generations:
                generations -= self.backend.advance(generations, step_length)
        except KernelError as error:
            return self.get_status()._replace(remaining_generations=generations, error=error)
        return self.get_status()

    def step_on_cpu(self, generations: int) -> PartitionStatus:
        """Move the cells to the cpu engine, and step them there."""
        source, engine_class = self.backend, load_engine_class("cpu")
        backend = create_dense_backend(
            engine_class, source.config, source.rule, source.grid, self._first_row
        )
        backend.copy_without_kernels(source)
        self.backend = backend
        return self.step(generations, generations)

    def get_edge_box(self, direction: int) -> Box:
        """Return the rows that the neighbour above (-1) or below (1) holds in its halo."""
        offset = self.interior.height - self.halo_height if direction > 0 else 0
        return self.interior._replace(y=self._top + offset, height=self.halo_height)

    def _get_halo_box(self, direction: int) -> Box:
        """Return the halo, including the padding that ends it at a tile boundary."""
        offset = self.interior.height if direction > 0 else -self.halo_height
        y = (self._top + offset) % self.backend.grid.height
        return self.interior._replace(y=y, height=round_up(y + self.halo_height, TILE_SIZE) - y)

    def view_edge(self, direction: int) -> Packed:
        top, backend = self.get_edge_box(direction).y, self.backend
        return backend.view_words(top, self.halo_height, 0, backend.grid.word_count)

    def write_halo(self, direction: int, cells: Packed) -> None:
        """Replace a halo with the neighbour's `view_edge`."""
        with self.backend.suspend_activation():
            self.backend.write_words(self._get_halo_box(direction).y, 0, cells)

    def copy_halo(self, direction: int, neighbour: "Partition") -> None:
        """Replace a halo with the edge of `neighbour`, on the device if they share one."""
        target, source = self.backend, neighbour.backend
        if not (isinstance(target, DeviceBackend) and (engine := target.find_peer_engine(source))):
            self.write_halo(direction, neighbour.view_edge(-direction))
            return
        source_top, top = neighbour.get_edge_box(-direction).y, self._get_halo_box(direction).y
        target.engine.copy_rows(engine, source_top, top, self.halo_height)

    def finish_exchange(self, directions: Iterable[int]) -> PartitionStatus:
        """Call it after replacing the halos in `directions`, which activates no tile."""
        for direction in directions:
            self._retest_halo(direction)
        return self.get_status()

    def _retest_halo(self, direction: int) -> None:
        box, depth = (
            self._get_halo_box(direction),
            self.halo_height - TESTED_GENERATIONS,
        )
        tile_rows = range(box.y // TILE_SIZE, (box.y + box.height) // TILE_SIZE)
        if direction > 0:
            valid_rows = range((tile_rows.start - 1) * TILE_SIZE, box.y + depth)
        else:
            valid_rows = range(self._top - depth, self._top + TILE_SIZE)
        self.backend.retest_tiles(tile_rows, valid_rows)

    def clear_halos(self, directions: Iterable[int] = (-1, 1)) -> None:
        """The halos must be replaced before the next step."""
        with self.backend.suspend_activation():
            for direction in self.neighbours.keys() & directions:
                self.backend.erase_box(self._get_halo_box(direction))

    def _translate_tile_rows(self, tile_rows: range) -> range:
        offset = self._top // TILE_SIZE
        return range(tile_rows.start + offset, tile_rows.stop + offset)

    # These include a lower halo's rows in a partial last tile row, unless it has been cleared.

    def count_population(self) -> int:
        population = self.backend.count_population()
        interior = self._translate_tile_rows(range(self._tile_row_count))
        for halo in range(interior.start), range(interior.stop, self.backend.grid.tile_row_count):
            if halo and population:
                population -= int(self.backend.count_tiles(halo).sum())
        return population

    def count_tiles(self, tile_rows: range) -> TileCounts:
        return self.backend.count_tiles(self._translate_tile_rows(tile_rows))

    def count_blocks(self, tile_rows: range, shift: int) -> NDArray[np.int64]:
        """Return the population of `tile_rows` in each view block of side 2**shift."""
        counts, side = self.count_tiles(tile_rows), 1 << min(shift, 62) - TILE_SHIFT
        first_tile_row = (self._first_row + self._top) // TILE_SIZE + tile_rows.start
        row_starts = np.arange(-(first_tile_row % side), len(counts), side).clip(0)
        row_sums = np.add.reduceat(counts, row_starts, axis=0, dtype=np.int64)
        return np.add.reduceat(row_sums, np.arange(0, counts.shape[1], side), axis=1)

    def compute_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        return self.backend.compute_row_digest_sums(self._translate_tile_rows(tile_rows))

    def get_occupancy(self, box: Box) -> Occupancy | None:
        occupancy = self.backend.get_occupancy(box.translate(0, self._top))
        rows = slice(self._top // TILE_SIZE, self._top // TILE_SIZE + self._tile_row_count)
        return occupancy and Occupancy(occupancy.tile_rows[rows], occupancy.tiles[rows])

    def render_view(self, viewport: Viewport) -> ViewImage:
        """Requires a shift of at most TILE_SHIFT."""
        top = viewport.top + (self._top >> viewport.shift)
        return self.backend.render_view(viewport._replace(top=top))

    # These require cleared halos.

    def compute_bounding_box(self) -> Box | None:
        box = self.backend.compute_bounding_box(False)
        return box and box.translate(0, -self._top)

    def read_projections(self) -> tuple[Packed, Packed]:
        column_mask, row_mask = self.backend.read_projections()
        return column_mask, row_mask[self._top // TILE_SIZE :][: self._tile_row_count]

    # These do not depend on the halos.

    def read_words(self, rows: range, first_word: int, word_count: int) -> Packed:
        return self.backend.read_words(self._top + rows.start, len(rows), first_word, word_count)

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        self.backend.write_words(self._top + top, first_word, cells)

    def fill_box(self, box: Box, density: float, seed: int) -> None:
        box = box.translate(0, self._top)
        if density:
            self.backend.fill_unwrapped_box(box, density, seed)
        else:
            self.backend.erase_box(box)

    def prepare_kernels(self, generations: int) -> None:
        self.backend.prepare_kernels(generations)

    def synchronize(self) -> None:
        self.backend.synchronize()

    def clear_cells(self) -> None:
        self.backend.clear_cells()

    def set_rule(self, rule: Rule) -> None:
        self.backend.set_rule(rule)
