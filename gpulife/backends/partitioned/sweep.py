"""One sweep: each partition visits a worker's engine for k generations, and is written back.

    host store             window of a worker
    | partition i - 1 | -> upper halo     A partition is overwritten in place. Its neighbours
    | partition i     | -> interior       need its old edges, so those rows are saved until
    | partition i + 1 | -> lower halo     the neighbours have been written back too.

Until then a visit changes nothing, so another worker can repeat it.
"""

import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.dense.backend import DenseBackend
from gpulife.backends.partitioned.partition import TESTED_GENERATIONS
from gpulife.engines.partition_layout import PartitionLayout
from gpulife.engines.staging import create_staging
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, count_blocks
from gpulife.raster import Packed

TileRowMask = NDArray[np.bool_]

_COPY_CHUNK_BYTES = 4 << 20
_FIRST_TEST_TILE_COUNT, _TEST_GROWTH = 4, 8
_MIN_SCHEDULED_GENERATIONS = 64
"""A shorter visit would not repay the search for its active tiles."""


def get_tile_rows(rows: range) -> slice:
    return slice(rows.start // TILE_SIZE, count_blocks(rows.stop, TILE_SHIFT))


class Worker:
    """An engine that holds one window. Workers on one device share a `device_lock`."""

    def __init__(self, backend: DenseBackend[Any], device_lock: threading.Lock) -> None:
        self.backend, self.device_lock = backend, device_lock
        self.staging = create_staging(backend.engine)
        backend.synchronize()

    def test_tile_rows(self, first_tile_row: int, is_changing: TileRowMask) -> None:
        """Clear `is_changing` for each tile row whose tiles are all still or of period 2."""
        indices, word_count = np.flatnonzero(is_changing), self.backend.grid.word_count
        start, stop = 0, _FIRST_TEST_TILE_COUNT
        # A tile's test costs tens of generations, so a row is tested up to its first change.
        while start < word_count and len(indices):
            runs = np.full((len(indices), 3), (0, start, min(stop, word_count) - start), np.int64)
            runs[:, 0] = first_tile_row + indices
            masks = self.backend.engine.step_tiles(1, runs)
            indices = indices[~masks.reshape(len(indices), -1).any(axis=1)]
            start, stop = stop, stop * _TEST_GROWTH
        is_changing[indices] = False

    def step(self, generations: int) -> None:
        """Step cells that were written to the engine without the scheduler's knowledge."""
        backend, remaining = self.backend, generations
        if generations < _MIN_SCHEDULED_GENERATIONS:
            backend.engine.step(generations)
        else:
            backend.scheduler.activate_all()
            while remaining:
                remaining -= backend.advance(remaining, generations)
        backend.synchronize()


class Sweep:
    """Advances the partitions `indices` of `cells`. Several threads may call `run_visits`.

    Unless `is_changing` is None, a visit clears its tile rows that had settled before the step.
    """

    def __init__(
        self,
        cells: Packed,
        layout: PartitionLayout,
        indices: list[int],
        generations: int,
        is_changing: TileRowMask | None,
        copy_pool: Executor,
    ) -> None:
        self._cells, self._layout = cells[:, :, : layout.grid.word_count], layout
        self._generations, self._is_changing, self._copy_pool = generations, is_changing, copy_pool
        # The test of a partial last tile row reads up to a tile's height of the halo.
        depth = max(generations * layout.radius, TILE_SIZE + TESTED_GENERATIONS * layout.radius)
        self._halo_depth = min(layout.halo_height, depth)
        self._queue = deque(indices)
        self._saved_halos: dict[int, dict[int, Packed]] = {index: {} for index in indices}
        """For each partition that has not been written back, by direction."""
        self._lock = threading.Lock()
        self._visit_count, self.completed_count = len(indices), 0
        self.is_corrupt = False

    def describe_progress(self) -> str:
        return f"sweep: {self.completed_count} of {self._visit_count} partitions"

    def run_visits(self, worker: Worker) -> None:
        """Visit partitions until none is left. A visit that fails returns to the queue."""
        while True:
            with self._lock:
                if not self._queue:
                    return
                index = self._queue.popleft()
            try:
                result = self._step_partition(worker, index)
            except BaseException:
                self._queue.appendleft(index)
                raise
            try:
                self._write_partition(index, result)
            except BaseException:
                self.is_corrupt = True
                raise

    def _save_halo(self, index: int, direction: int) -> Packed:
        """Return the old rows beside partition `index`. Call it with the lock."""
        halos = self._saved_halos[index]
        if direction not in halos:
            rows, depth = self._layout.get_rows(index), self._halo_depth
            top = (rows.stop if direction > 0 else rows.start - depth) % self._layout.grid.height
            halos[direction] = self._cells[:, top : top + depth].copy()
        return halos[direction]

    def _list_directions(self, index: int) -> list[int]:
        return [d for d in (-1, 1) if self._layout.get_neighbour(index, d) is not None]

    def _step_partition(self, worker: Worker, index: int) -> Packed:
        """Return the partition's new cells, in the worker's staging memory."""
        rows, staging = self._layout.get_rows(index), worker.staging
        with self._lock:
            halos = {d: self._save_halo(index, d) for d in self._list_directions(index)}
        # The edge of a plane must be the edge of the window.
        top = self._layout.halo_height * (-1 in halos)
        if 1 not in halos:
            top = worker.backend.grid.height - len(rows)
        interior, depth = range(top, top + len(rows)), self._halo_depth
        bounds = (
            top - depth * (-1 in halos),
            top,
            interior.stop,
            interior.stop + depth * (1 in halos),
        )
        sources = halos.get(-1), self._cells[:, rows.start : rows.stop], halos.get(1)
        self._copy_cells(
            (staging.cells[:, start:stop], source)
            for (start, stop), source in zip(pairwise(bounds), sources, strict=True)
            if source is not None
        )
        staging.upload_rows(range(bounds[0], bounds[-1]))
        with worker.device_lock:
            generations = self._generations
            if self._is_changing is not None:
                if self._layout.radius > 1:
                    # The test then compares with the back buffer, which must hold this generation.
                    worker.step(1)
                    generations -= 1
                worker.test_tile_rows(top // TILE_SIZE, self._is_changing[get_tile_rows(rows)])
            if generations:
                worker.step(generations)
        staging.download_rows(interior)
        return staging.cells[:, interior.start : interior.stop]

    def _write_partition(self, index: int, cells: Packed) -> None:
        with self._lock:
            for direction in -1, 1:
                neighbour = self._layout.get_neighbour(index, direction)
                if neighbour is not None and neighbour in self._saved_halos:
                    self._save_halo(neighbour, -direction)
            del self._saved_halos[index]
        rows = self._layout.get_rows(index)
        self._copy_cells([(self._cells[:, rows.start : rows.stop], cells)])
        with self._lock:
            self.completed_count += 1

    def _copy_cells(self, pairs: Iterable[tuple[Packed, Packed]]) -> None:
        """Copy each (target, source) on several threads, because one cannot saturate memory."""
        row_count = max(1, _COPY_CHUNK_BYTES // self._cells[:, 0].nbytes)
        futures = [
            self._copy_pool.submit(
                np.copyto, target[:, y : y + row_count], source[:, y : y + row_count]
            )
            for target, source in pairs
            for y in range(0, target.shape[1], row_count)
        ]
        for future in futures:
            future.result()
