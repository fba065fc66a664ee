"""A backend that forwards each operation to the partitions, and combines their results.

A subclass decides where the partitions are, and how requests and halos reach them.
"""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.tile_counts import compute_wrapped_box
from gpulife.backends.grid import GridBackend, Occupancy
from gpulife.backends.partitioned.partition import PartitionStatus
from gpulife.backends.partitioned.seams import SeamTracker
from gpulife.backends.step_length import align_step_length
from gpulife.engines.base import TileCounts
from gpulife.engines.partition_layout import PartitionLayout
from gpulife.errors import EngineError, KernelError
from gpulife.geometry import TILE_SHIFT, TILE_SIZE, Box, Viewport, count_blocks, split_at_seam
from gpulife.raster import Packed, ViewImage
from gpulife.rules import Rule
from gpulife.system.signals import DeferredInterrupt

Request = tuple[Any, ...]
"""The name of a method, followed by its arguments."""

MAX_BATCH_CELL_UPDATES = 2**34
"""Ctrl-C is deferred for one batch: this much work, or one pass if that is more."""


class PartitionedBackend(GridBackend):
    def __init__(self, config: BackendConfig, layout: PartitionLayout, rule: Rule) -> None:
        """Call it once the partitions exist."""
        super().__init__(config, layout.grid, rule)
        self.layout, self._indices = layout, range(layout.partition_count)
        self._first_rows = [layout.get_rows(index).start for index in self._indices]
        self._seams = SeamTracker(layout)
        self._kernel_error: KernelError | None = None
        self._fatal_error: str | None = None
        self._statuses: list[PartitionStatus] = self._broadcast_request("get_status")

    @abstractmethod
    def _send_requests(self, requests: Mapping[int, Request]) -> list[Any]:
        """Call a `Partition` method on each index. Return the results in the order of the keys."""

    @abstractmethod
    def _exchange_halos(self, directions: Mapping[int, list[int]]) -> list[PartitionStatus]:
        """Replace each partition's halos in its `directions`. Return the statuses in key order."""

    def _call_partitions(self, requests: Mapping[int, Request]) -> list[Any]:
        self._check_consistency()
        return self._send_requests(requests)

    def _check_consistency(self) -> None:
        if self._fatal_error:
            raise EngineError(self._fatal_error)

    def _broadcast_request(self, *request: Any) -> list[Any]:
        return self._call_partitions(dict.fromkeys(self._indices, request))

    def _split_rows(self, rows: range, shift: int = 0) -> Iterator[tuple[int, range, slice]]:
        """Yield (index, its rows, slice of `rows`) for each partition. Rows are 2**shift high."""
        first_index = bisect_right(self._first_rows, rows.start << shift) - 1
        for index in self._indices[first_index:]:
            top = self._first_rows[index] >> shift
            start = max(rows.start, top)
            stop = min(rows.stop, count_blocks(self.layout.get_rows(index).stop, shift))
            if start >= stop:
                return
            yield (
                index,
                range(start - top, stop - top),
                slice(start - rows.start, stop - rows.start),
            )

    def _split_box(self, box: Box) -> Iterator[tuple[int, Box]]:
        """Yield (index, its box) for each partition in `box`, which does not wrap vertically."""
        for index, rows, _ in self._split_rows(range(box.y, box.y + box.height)):
            yield index, box._replace(y=rows.start, height=len(rows))

    @property
    def pass_depth(self) -> int:
        return max(status.pass_depth for status in self._statuses)

    @property
    def active_cell_count(self) -> int:
        cell_count = sum(status.active_cell_count for status in self._statuses)
        return min(cell_count, self.grid.width * self.grid.height)

    def advance(self, max_generations: int, step_length: int) -> int:
        self._check_consistency()
        if self._kernel_error:
            raise self._kernel_error
        seams, generations = self._seams, max_generations
        if not (seams.is_fresh and all(status.is_settled for status in self._statuses)):
            batch_length = MAX_BATCH_CELL_UPDATES // max(1, self.active_cell_count)
            generations = min(generations, align_step_length(batch_length, self.pass_depth))
            generations = min(generations, seams.exchange_interval)
            self._refresh_halos(seams.list_expiring_seams(generations))
        seams.record_step(generations, [status.is_settled for status in self._statuses])
        try:
            error = self._step_partitions(generations, min(step_length, seams.exchange_interval))
        except BaseException as cause:
            self._fatal_error = f"the cells were lost in a step: {str(cause) or repr(cause)}"
            raise
        if error:
            raise error
        return generations

    def _refresh_halos(self, seams: list[int]) -> None:
        if directions := self._seams.list_directions(seams):
            self._seams.invalidate_seams(seams)
            self._store_statuses(directions, self._exchange_halos(directions))
            self._seams.record_exchange(seams)

    def _store_statuses(self, indices: Iterable[int], statuses: list[PartitionStatus]) -> None:
        for index, status in zip(indices, statuses, strict=True):
            self._statuses[index] = status

    def _step_partitions(self, generations: int, step_length: int) -> KernelError | None:
        """Step every partition, or else step none and return the reason."""
        active = [index for index in self._indices if not self._statuses[index].is_settled]
        # A settled partition only swaps its buffers, and only for an odd count.
        settled = [i for i in self._indices if self._statuses[i].is_settled and generations % 2]
        for indices in active, settled:
            requests: dict[int, Request] = dict.fromkeys(
                indices, ("step", generations, step_length)
            )
            self._store_statuses(requests, self._send_requests(requests))
            remainders = {index: self._statuses[index].remaining_generations for index in indices}
            if errors := [error for index in indices if (error := self._statuses[index].error)]:
                if indices is active and set(remainders.values()) == {generations}:
                    return errors[0]
                # The others cannot go back, so this batch is completed and the next one fails.
                self._kernel_error = errors[0]
                requests = {i: ("step_on_cpu", count) for i, count in remainders.items() if count}
                self._store_statuses(requests, self._send_requests(requests))
        return None

    def _record_edit(self, indices: Iterable[int]) -> None:
        """Call it before changing cells in these partitions. The next exchange updates statuses."""
        for index in indices:
            self._seams.invalidate_seams((index - 1, index))
            cell_count = self.grid.width * len(self.layout.get_rows(index))
            self._statuses[index] = PartitionStatus(
                False, cell_count, self._statuses[index].pass_depth
            )

    def _edit_partitions(self, requests: Mapping[int, Request]) -> None:
        self._record_edit(requests)
        with DeferredInterrupt():
            self._call_partitions(requests)

    def prepare_kernels(self, generations: int) -> None:
        self._broadcast_request("prepare_kernels", generations)

    def synchronize(self) -> None:
        self._broadcast_request("synchronize")

    def clear_cells(self) -> None:
        self._edit_partitions(dict.fromkeys(self._indices, ("clear_cells",)))

    def set_rule(self, rule: Rule) -> None:
        with DeferredInterrupt():
            self._edit_partitions(dict.fromkeys(self._indices, ("set_rule", rule)))
            self.rule = rule

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        self._edit_partitions(
            {
                index: ("write_words", rows.start, first_word, cells[:, part])
                for index, rows, part in self._split_rows(range(top, top + cells.shape[1]))
            }
        )

    def fill_unwrapped_box(self, box: Box, density: float, seed: int) -> None:
        self._edit_partitions(
            {index: ("fill_box", part, density, seed) for index, part in self._split_box(box)}
        )

    def erase_box(self, box: Box) -> None:
        self.fill_box(box, 0, 0)

    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        requests = {
            index: ("read_words", rows, first_word, word_count)
            for index, rows, _ in self._split_rows(range(top, top + row_count))
        }
        return np.concatenate(self._call_partitions(requests), axis=1)

    def _clear_halos(self) -> None:
        self._seams.invalidate_seams(self._indices)
        self._broadcast_request("clear_halos")

    def _isolate_last_tile_row(self) -> None:
        """Clear the one halo that may share a tile row with an interior."""
        if self.grid.wraps and self.grid.height % TILE_SIZE:
            self._seams.invalidate_seams(self._indices[-1:])
            self._call_partitions({self._indices[-1]: ("clear_halos", (1,))})

    def _reduce_tile_rows(self, method_name: str, tile_rows: range) -> list[Any]:
        self._isolate_last_tile_row()
        segments = self._split_rows(tile_rows, TILE_SHIFT)
        return self._call_partitions({index: (method_name, rows) for index, rows, _ in segments})

    def count_population(self) -> int:
        self._isolate_last_tile_row()
        return sum(self._broadcast_request("count_population"))

    def count_tiles(self, tile_rows: range) -> TileCounts:
        return np.concatenate(self._reduce_tile_rows("count_tiles", tile_rows))

    def compute_digest_sums(self) -> tuple[int, int]:
        return self.compute_row_digest_sums(range(self.grid.tile_row_count))

    def compute_row_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        sums = self._reduce_tile_rows("compute_digest_sums", tile_rows)
        low_sums, high_sums = zip(*sums, strict=True)
        return sum(low_sums) % 2**64, sum(high_sums) % 2**64

    def read_projections(self) -> tuple[Packed, Packed]:
        self._clear_halos()
        column_masks, row_masks = zip(*self._broadcast_request("read_projections"), strict=True)
        return np.bitwise_or.reduce(column_masks), np.concatenate(row_masks)

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        if across_seam:
            return compute_wrapped_box(self.grid, *self.read_projections())
        self._clear_halos()
        pairs = zip(self._broadcast_request("compute_bounding_box"), self._first_rows, strict=True)
        boxes = [box.translate(0, first_row) for box, first_row in pairs if box]
        return reduce(Box.include_box, boxes) if boxes else None

    def get_occupancy(self, box: Box) -> Occupancy | None:
        tiles = np.zeros((self.grid.tile_row_count, self.grid.word_count), bool)
        tile_rows = np.zeros(len(tiles), bool)
        for _, top, height in split_at_seam(box.y, box.height, self.grid.height):
            for index, part in self._split_box(box._replace(y=top, height=height)):
                [occupancy] = self._call_partitions({index: ("get_occupancy", part)})
                rows = self.layout.get_rows(index)
                target = slice(rows.start // TILE_SIZE, count_blocks(rows.stop, TILE_SHIFT))
                tile_rows[target], tiles[target] = occupancy or (True, True)
        return Occupancy(tile_rows, tiles)

    def render_view(self, viewport: Viewport) -> ViewImage:
        self._isolate_last_tile_row()
        render_rows = self._render_rows if viewport.shift <= TILE_SHIFT else self._render_counts
        block_row_count = count_blocks(self.grid.height, viewport.shift)
        segments = split_at_seam(viewport.top, viewport.row_count, block_row_count)
        return np.concatenate(
            [render_rows(viewport, range(top, top + count)) for _, top, count in segments]
        )

    def _render_rows(self, viewport: Viewport, block_rows: range) -> ViewImage:
        requests = {
            index: ("render_view", viewport._replace(top=rows.start, row_count=len(rows)))
            for index, rows, _ in self._split_rows(block_rows, viewport.shift)
        }
        return np.concatenate(self._call_partitions(requests))

    def _render_counts(self, viewport: Viewport, block_rows: range) -> ViewImage:
        """Render blocks that are larger than a tile, and so may span several partitions."""
        shift, tile_shift = viewport.shift, viewport.shift - TILE_SHIFT
        stop = min(block_rows.stop << tile_shift, self.grid.tile_row_count)
        segments = [*self._split_rows(range(block_rows.start << tile_shift, stop), TILE_SHIFT)]
        requests = {index: ("count_blocks", rows, shift) for index, rows, _ in segments}
        columns = viewport.left + np.arange(viewport.column_count)
        totals = np.zeros((len(block_rows), len(columns)), np.int64)
        for (_, _, part), counts in zip(segments, self._call_partitions(requests), strict=True):
            totals[part.start >> tile_shift :][: len(counts)] += counts.take(
                columns, 1, mode="wrap"
            )
        return (-(-255 * totals >> min(2 * shift, 63))).astype(np.uint8)
