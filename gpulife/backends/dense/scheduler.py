"""Schedules tile passes that skip empty and settled tiles, with exact results.

A quadrant is changed if it differs from its state two generations later. A change propagates one
cell per generation, so a tile with no changed quadrant within 32 cells has period 1 or 2 throughout
the next pass. Such a tile is inactive, and its two phases are in the engine's two buffers:

    front  s(t)          swap          front  s(t+1) = s(t+k)
    back   s(t+1)    ------------>     back   s(t)   = s(t+k+1)       for any odd k

Tile passes therefore have odd depths. A tile stays active for one pass more than its neighbourhood
requires; that pass writes its second phase.

Above radius 1, every pass is one generation, and compares its result with the back buffer. That
holds the generation before, so a quadrant is again changed unless it has period 1 or 2.

If too many tiles are active, the scheduler steps the whole grid and tracks nothing. It then steps
a small sample of tiles periodically, to estimate whether tracking would be faster again.
"""

from bisect import bisect_right
from typing import Protocol

import numpy as np

from gpulife.backends.step_length import align_step_length
from gpulife.engines.base import ACTIVE_PASS_COUNT, QUADRANT_SIZE, Engine, TileRuns, list_all_runs
from gpulife.geometry import TILE_SIZE, Box, ceil_div, round_up

SAMPLE_RUN_COUNT, SAMPLE_RUN_LENGTH = 24, 6
MAX_SAMPLING_OVERHEAD = 0.005
"""The fraction of the dense stepping time that samples may take."""
MAX_SAMPLE_BACKOFF = 32
"""In passes."""
MAX_BATCH_COST = 4000
"""The cost limit of one dense batch, in units of `TileCosts.per_call`."""


class ActiveTiles(Protocol):
    """The set of active tiles, on the engine's side of the bus, and the passes over it."""

    tile_count: int
    """An estimate: the last known count, plus the tiles of later edits."""

    def prepare_kernels(self, include_passes: bool) -> None: ...

    def mark_box(self, box: Box) -> None:
        """Activate the tiles that an edit of `box` can affect."""

    def unmark_rows(self, tile_rows: range, stepped_runs: TileRuns) -> None:
        """Deactivate `tile_rows`, and note that `stepped_runs` were written to the back buffer."""

    def select_tiles(self) -> int | None:
        """Begin a pass. Return its tiles plus its runs: 0 if all is settled, None if unknown."""

    def run_passes(self, depth: int, max_pass_count: int) -> int:
        """Run the pass that was begun, and possibly more. Return their number."""

    def restart_tracking(self, pass_count: int) -> None:
        """Activate every tile for `pass_count` passes, and run the first, of one generation."""

    def swap_buffers(self) -> None: ...

    def record_dense_step(self) -> None: ...


class TileScheduler:
    """Requires an empty engine, and a notification of every external change to it."""

    def __init__(self, engine: Engine, active_tiles: ActiveTiles, skip_settled: bool) -> None:
        self._engine = engine
        self._active_tiles = active_tiles
        self._skip_settled = skip_settled
        self._area = engine.grid.width * engine.grid.height
        self.is_tracking = self.is_settled = True
        self._generations_until_sample = 0
        self._sample_backoff = 1
        self._rng = np.random.default_rng(0)
        if engine.rule.fills_empty_space or not skip_settled:
            self.activate_all()

    @property
    def active_cell_count(self) -> int:
        tile_area = self._active_tiles.tile_count * TILE_SIZE**2
        return min(tile_area, self._area) if self.is_tracking else self._area

    def activate_box(self, box: Box) -> None:
        self.is_settled = False
        if self.is_tracking:
            self._active_tiles.mark_box(box)

    def activate_all(self) -> None:
        self.is_tracking = self.is_settled = False
        self._sample_backoff = 1
        self._generations_until_sample = min(
            int(self._estimate_sample_cost() / self._area), self._compute_sample_interval()
        )

    def retest_tiles(self, tile_rows: range, valid_rows: range) -> None:
        """Deactivate `tile_rows`, then activate around the changes that lie within `valid_rows`.

        `valid_rows` are cell rows, and may wrap. Errors spread from the rest of `tile_rows`.
        """
        if not self.is_tracking:
            return
        grid = self._engine.grid
        if self._engine.rule.radius > 1:
            # The test would compare with a back buffer that predates the rows.
            self.activate_box(
                Box(0, tile_rows.start * TILE_SIZE, grid.width, len(tile_rows) * TILE_SIZE)
            )
            return
        rows = np.arange(valid_rows.start // TILE_SIZE, ceil_div(valid_rows.stop, TILE_SIZE))
        rows = rows[np.argsort(rows % grid.tile_row_count)]
        runs = list_all_runs(grid)[rows]
        changed_quadrants = self._engine.step_tiles(1, runs).reshape(len(rows), -1)
        self._active_tiles.unmark_rows(tile_rows, runs)
        for row, masks in zip(rows.tolist(), changed_quadrants, strict=True):
            for y, bits in (row * TILE_SIZE, 3), (row * TILE_SIZE + QUADRANT_SIZE, 12):
                columns = np.flatnonzero(masks & bits)
                if len(columns) and y in valid_rows and y + QUADRANT_SIZE - 1 in valid_rows:
                    x, right = int(columns[0]) * TILE_SIZE, int(columns[-1] + 1) * TILE_SIZE
                    self.activate_box(Box(x, y % grid.height, right - x, QUADRANT_SIZE))

    def prepare_kernels(self, generations: int) -> None:
        """Compile the kernels that a step of `generations` may call."""
        call_cost = self._engine.tile_costs.per_call
        dense_generations = min(call_cost / self._area, self._compute_sample_interval())
        include_tiles = self._skip_settled and generations > dense_generations
        self._engine.prepare_kernels(generations, include_tiles)
        self._active_tiles.prepare_kernels(include_tiles)

    def estimate_generation_cost(self, step_length: int) -> float:
        """Return the present cost of one generation, in the units of `TileCosts`.

        It excludes `per_call`, which neither a GPU nor a tuned kernel would save.
        """
        step_length = max(1, step_length)
        overhead = self._engine.tile_costs.dense_pass_overhead
        dense_cost = self._area * (1 + overhead * (step_length == 1))
        if not self.is_tracking:
            return dense_cost
        tile_count, depth = self._active_tiles.tile_count, self._select_depth(step_length)
        pass_cost = self._estimate_pass_cost(tile_count, depth) - self._engine.tile_costs.per_call
        return min(dense_cost, pass_cost / depth)

    def advance(self, max_generations: int, step_length: int) -> int:
        """See `Backend.advance`."""
        engine, active_tiles = self._engine, self._active_tiles
        if self.is_tracking:
            tile_count = active_tiles.select_tiles()
            if tile_count == 0:
                self.is_settled = True
                if max_generations % 2:
                    active_tiles.swap_buffers()
                return max_generations
            if tile_count is None or self._estimate_cost_ratio(tile_count, step_length) < 1:
                self._sample_backoff = max(1, self._sample_backoff - 1)
                depth = self._select_depth(max_generations)
                return depth * active_tiles.run_passes(depth, max_generations // depth)
            self.is_tracking = False
            self._sample_backoff = min(MAX_SAMPLE_BACKOFF, 2 * self._sample_backoff + 2)
            self._generations_until_sample = self._compute_sample_interval()
        elif self._generations_until_sample <= 0:
            self._generations_until_sample = self._compute_sample_interval()
            if self._skip_settled and self._is_tracking_faster(step_length):
                # A comparison with the back buffer is valid only once a pass has written it.
                active_tiles.restart_tracking(1 if engine.rule.radius == 1 else ACTIVE_PASS_COUNT)
                self.is_tracking = True
                return 1
        generations = min(max_generations, self._generations_until_sample)
        if generations > engine.pass_depth:
            # Ctrl-C is deferred for one batch: a fraction of a second, or one pass if longer.
            batch_length = MAX_BATCH_COST * engine.tile_costs.per_call / self._get_dense_cost()
            generations = min(generations, align_step_length(batch_length, engine.pass_depth))
        engine.step(generations)
        active_tiles.record_dense_step()
        self._generations_until_sample -= generations
        return generations

    def _get_dense_cost(self) -> float:
        """Return the cost of one generation of a long dense step."""
        return max(self._area, self._engine.tile_costs.min_dense_generation)

    def _select_depth(self, max_generations: int) -> int:
        depths = self._engine.tile_depths
        return depths[bisect_right(depths, max_generations) - 1]

    def _estimate_cost_ratio(self, tile_count: float, step_length: int) -> float:
        """Return the cost of a pass over `tile_count` tiles, relative to an equal dense pass."""
        depth = self._select_depth(step_length)
        dense_cost = self._area * (depth + self._engine.tile_costs.dense_pass_overhead)
        return self._estimate_pass_cost(tile_count, depth) / dense_cost

    def _estimate_pass_cost(self, tile_count: float, depth: int) -> float:
        costs = self._engine.tile_costs
        return costs.per_call + tile_count * (costs.per_tile + depth * costs.per_tile_generation)

    def _estimate_sample_cost(self) -> float:
        grid = self._engine.grid
        run_count = min(SAMPLE_RUN_COUNT, grid.tile_row_count)
        tile_count = run_count * (min(SAMPLE_RUN_LENGTH, grid.word_count) + 1)
        return self._estimate_pass_cost(tile_count, 1)

    def _compute_sample_interval(self) -> int:
        """Return the generation count until the next sample, a multiple of `pass_depth`."""
        pass_depth = self._engine.pass_depth
        interval = self._estimate_sample_cost() / MAX_SAMPLING_OVERHEAD / self._get_dense_cost()
        min_interval = round_up(self._engine.min_sync_interval, pass_depth)
        interval = max(interval, self._sample_backoff * pass_depth, min_interval)
        return align_step_length(interval, pass_depth)

    def _is_tracking_faster(self, step_length: int) -> bool:
        """Step a random sample of tiles, and extrapolate the cost of tile passes from it."""
        grid = self._engine.grid
        run_count = min(SAMPLE_RUN_COUNT, grid.tile_row_count)
        run_length = min(SAMPLE_RUN_LENGTH, grid.word_count)
        rows = self._rng.choice(grid.tile_row_count, run_count, replace=False)
        columns = self._rng.integers(grid.word_count - run_length + 1, size=run_count)
        runs = np.stack([np.sort(rows), columns, np.full(run_count, run_length)], axis=1)
        changed_count = np.count_nonzero(self._engine.step_tiles(1, runs))
        # A changed tile activates about 3 tiles.
        active_fraction = min(1.0, 3 * (changed_count / (run_count * run_length)))
        active_count = active_fraction * grid.tile_row_count * grid.word_count
        return not changed_count or self._estimate_cost_ratio(active_count, step_length) < 0.7
