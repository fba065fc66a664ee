"""A backend on one engine, whose cost is proportional to the number of active tiles."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.scheduler import ActiveTiles, TileScheduler
from gpulife.backends.grid import GridBackend
from gpulife.engines.base import Engine
from gpulife.engines.registry import plan_engines
from gpulife.geometry import WORD_BITS, Box, Grid
from gpulife.raster import Packed
from gpulife.rules import Rule


class DenseBackend[EngineType: Engine](GridBackend):
    """Soups and digests treat row y as row `first_row` + y of a larger universe."""

    def __init__(self, config: BackendConfig, engine: EngineType, first_row: int = 0) -> None:
        super().__init__(config, engine.grid, engine.rule)
        self.engine, self.engine_name = engine, engine.name
        self._first_row = first_row
        self._activates_edits = True
        self._reset_tile_state()

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        plan_engines(config.engine, grid, rule)

    @property
    def active_cell_count(self) -> int | None:
        return self.scheduler.active_cell_count

    @property
    def pass_depth(self) -> int:
        return self.engine.pass_depth

    @property
    def is_settled(self) -> bool:
        return self.scheduler.is_settled

    @contextmanager
    def suspend_activation(self) -> Iterator[None]:
        try:
            self._activates_edits = False
            yield
        finally:
            self._activates_edits = True

    def retest_tiles(self, tile_rows: range, valid_rows: range) -> None:
        self.scheduler.retest_tiles(tile_rows, valid_rows)

    def _reset_tile_state(self) -> None:
        # The reference engine must stay independent of the scheduler that it verifies.
        skip_settled = self.config.skip_settled and self.engine_name != "reference"
        self.scheduler = TileScheduler(self.engine, self._create_active_tiles(), skip_settled)

    @abstractmethod
    def _create_active_tiles(self) -> ActiveTiles:
        """Return an empty set for the engine, which is empty too."""

    def advance(self, max_generations: int, step_length: int) -> int:
        return self.scheduler.advance(max_generations, step_length)

    def prepare_kernels(self, generations: int) -> None:
        self.scheduler.prepare_kernels(generations)

    def synchronize(self) -> None:
        self.engine.synchronize()

    def clear_cells(self) -> None:
        self.engine.clear_buffers()
        self._reset_tile_state()

    def set_rule(self, rule: Rule) -> None:
        self.engine.set_rule(rule)
        self.rule = rule
        self.scheduler.activate_all()

    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        return self.engine.read_words(top, row_count, first_word, word_count)

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        self._record_edit(
            Box(first_word * WORD_BITS, top, cells.shape[2] * WORD_BITS, cells.shape[1])
        )
        self.engine.write_words(top, first_word, cells)

    def _record_edit(self, box: Box) -> None:
        """Call it before overwriting `box`."""
        if self._activates_edits:
            self.scheduler.activate_box(box)
