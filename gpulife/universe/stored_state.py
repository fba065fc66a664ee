"""A generation of a universe, stored so that the universe can return to it."""

from typing import NamedTuple

from gpulife.errors import FileError
from gpulife.pattern import Pattern
from gpulife.pattern.spool import Spool
from gpulife.pattern.tile_rows import LazyRaster, iter_tile_rows
from gpulife.raster import CompressedRaster, Raster
from gpulife.system.memory import get_free_memory
from gpulife.system.signals import DeferredInterrupt
from gpulife.universe.core import Soup
from gpulife.universe.editing import EditableUniverse

_MAX_FREE_MEMORY_FRACTION = 1 / 8
"""A larger state goes to a temporary file."""


class StoredState(NamedTuple):
    generation: int
    cells: Raster | Soup
    position: tuple[int, int] = 0, 0

    @classmethod
    def capture(cls, universe: EditableUniverse) -> "StoredState":
        if universe.surface and universe.soup:
            return cls(universe.generation, universe.soup)
        cells = universe.get_region()
        if not isinstance(cells, CompressedRaster):  # A quadtree is immutable.
            byte_count = cells.width * cells.height * cells.plane_count // 8
            max_bytes = get_free_memory() * _MAX_FREE_MEMORY_FRACTION
            is_resident = byte_count < max_bytes and universe.memory_limit is None
            cells = Pattern.from_raster(cells) if is_resident else _spool_raster(cells)
        return cls(universe.generation, cells, universe.get_default_box()[:2])

    def restore(self, universe: EditableUniverse) -> None:
        with DeferredInterrupt():
            universe.clear()
            universe.generation = self.generation
            if isinstance(self.cells, Soup):
                universe.randomize(*self.cells)
            else:
                universe.stamp(self.cells, *self.position)


def _spool_raster(cells: Raster) -> Raster:
    spool = Spool()
    try:
        spool.add_tile_rows(iter_tile_rows(cells))
    except OSError as error:
        raise FileError(f"cannot store a generation in a temporary file: {error}") from error
    return LazyRaster(cells.width, cells.height, cells.plane_count, spool.iter_tile_rows)
