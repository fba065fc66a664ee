"""Finds the periodic clusters of a chunk, by stepping a copy of it on the CPU engine."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.chunks import HALO, Chunk
from gpulife.analysis.object_kernels import LINK_DISTANCE, MAX_PERIOD, RADIUS, WORKSPACE_SIZE
from gpulife.analysis.scan_kernel import (
    KNOWN_PERIODIC,
    RECORD_FIELD_COUNT,
    SLOT_COUNT,
    STOP,
    scan_chunk,
)
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.geometry import WORD_BITS, Box, Grid
from gpulife.raster import Packed, crop_columns
from gpulife.rules import Rule

HORIZONS = (2, 4, 12, 32, MAX_PERIOD)
"""Longer ones are tried first: they unite the parts of an object, such as a shuttle's blocks.
Shorter ones then separate a spaceship from what it will pass or hit."""
_COMMON_PERIODS = (2, 6, 30)
_SPARK_GENERATION = 120
"""A multiple of the common periods. Cells that are dead by then may be a spaceship's sparks."""
_SPARK_DISTANCE = 4


class ChunkResult(NamedTuple):
    origin: tuple[int, int]
    """The universe's coordinates of the point from which those of the records are measured."""
    scans: list[tuple[NDArray[np.int64], NDArray[np.int32]]]
    """The records and the cell pool of each `scan_chunk`."""
    unsettled_cell_count: int
    unsettled_box: Box | None
    unsettled_example: Box | None


class ChunkScanner:
    """For one thread. `border` is the box of a bounded plane."""

    def __init__(self, shape: tuple[int, int], rule: Rule, border: Box | None) -> None:
        self._shape, self._table, self._border = shape, rule.table, border
        grid = Grid(shape[1] * WORD_BITS, shape[0], wraps=False)
        self._engine = CpuEngine(grid, rule, threads=1)
        self._engine.prepare_kernels(1, include_tiles=False)
        self._envelopes = np.empty((len(HORIZONS), *shape), np.uint64)
        # Sized for the worst case. Only the pages that a scan writes take memory.
        cell_count = grid.width * grid.height
        self._buffers = (
            np.zeros(WORKSPACE_SIZE, np.int32),
            np.empty((cell_count, 2), np.uint64),
            np.empty(SLOT_COUNT, np.int64),
            np.empty((cell_count // (RADIUS + 1) ** 2, RECORD_FIELD_COUNT), np.int64),
            np.empty(cell_count, np.int32),
        )

    def scan_chunk(self, chunk: Chunk) -> ChunkResult:
        x, y, width, height = chunk.interior
        origin, cells, scans = (x - HALO, y - HALO), chunk.cells.copy(), []
        *_, records, pool = self._buffers
        for horizon, envelope, bounds in self._iter_passes(chunk.cells, origin):
            envelope[:LINK_DISTANCE] = envelope[-LINK_DISTANCE:] = envelope[:, [0, -1]] = 0
            interior = HALO, HALO, width, height
            count = scan_chunk(
                cells, envelope, bounds, interior, horizon, self._table, self._buffers
            )
            if count:
                scans.append((records[:count].copy(), pool[: records[count - 1, STOP]].copy()))
            remainder = crop_columns(cells[HALO : HALO + height], HALO, width)
            if not remainder.any():
                return ChunkResult(origin, scans, 0, None, None)
        rows = np.flatnonzero(remainder.any(axis=1))
        top, bottom = int(rows[0]), int(rows[-1])
        left, right = _find_bit_range(np.bitwise_or.reduce(remainder, axis=0))
        box = Box(x + left, y + top, right - left + 1, bottom - top + 1)
        example = Box(x + _find_bit_range(remainder[top])[0], y + top, 1, 1)
        return ChunkResult(origin, scans, int(np.bitwise_count(remainder).sum()), box, example)

    def _iter_passes(
        self, cells: Packed, origin: tuple[int, int]
    ) -> Iterator[tuple[int, Packed, Packed]]:
        """Yield the horizon, envelope and bounds of each `scan_chunk`.

        Each component lies within one of the previous pass, so adjacent chunks always agree on it.
        """
        inside_mask, wall = self._create_border_masks(origin)
        envelopes: list[tuple[int, Packed]] = []
        envelope = cells if wall is None else cells | wall
        for generation, current in self._iter_generations(cells, inside_mask):
            envelope = np.bitwise_or(envelope, current, out=self._envelopes[len(envelopes)])
            if generation in _COMMON_PERIODS and self._is_repeated(cells, current, generation):
                envelopes.append((KNOWN_PERIODIC, envelope))
                break
            if generation in HORIZONS:
                envelopes.append((generation, envelope))
            if generation == _SPARK_GENERATION:
                sparks = _dilate_cells(cells & ~current, _SPARK_DISTANCE)
        else:
            # A spark behind a spaceship may never come near the rest again, but is part of it.
            sparks = sparks if inside_mask is None else sparks & inside_mask
            envelopes.append((MAX_PERIOD, envelope | sparks))
        for horizon, envelope in reversed(envelopes):
            yield horizon, envelope, envelope[:0]
        # Last, take apart clusters that were too large, such as a puffer's line of blinkers.
        envelope = cells.copy()
        for _, current in islice(self._iter_generations(cells, inside_mask), HORIZONS[0]):
            envelope |= current if inside_mask is None else current & inside_mask
        yield HORIZONS[0], envelope, envelope.copy()

    def _iter_generations(
        self, cells: Packed, inside_mask: Packed | None
    ) -> Iterator[tuple[int, Packed]]:
        """Yield each generation, with the births that a border prevents."""
        engine, (height, word_count) = self._engine, self._shape
        engine.write_words(0, 0, cells[np.newaxis])
        for generation in range(1, MAX_PERIOD + 1):
            engine.step(1)
            current = engine.front_buffer[0, :height, :word_count]
            yield generation, current
            if inside_mask is not None:
                current &= inside_mask

    def _is_repeated(self, initial: Packed, current: Packed, generation: int) -> bool:
        """Return whether the cells are equal wherever the cut edges have had no effect yet."""
        margin = RADIUS * generation
        difference = np.bitwise_or.reduce((initial ^ current)[margin:-margin], axis=0)
        return not crop_columns(difference, margin, len(difference) * WORD_BITS - 2 * margin).any()

    def _create_border_masks(self, origin: tuple[int, int]) -> tuple[Packed | None, Packed | None]:
        """Return the cells inside the border, and a wall that links to any cell beyond it.

        The wall makes a cluster too large to count if the border prevents one of its births.
        """
        chunk_box = Box(*origin, self._shape[1] * WORD_BITS, self._shape[0])
        if not self._border or self._border.compute_margin(chunk_box) >= 0:
            return None, None
        masks = []
        for margin in (0, LINK_DISTANCE):
            x, y, width, height = self._border.align_outwards(1, margin)
            left, top = x - origin[0], y - origin[1]
            row = np.zeros(chunk_box.width, np.bool_)
            row[max(0, left) : left + width] = True
            masks.append(np.zeros(self._shape, np.uint64))
            masks[-1][max(0, top) : top + height] = np.packbits(row, bitorder="little").view("u8")
        return masks[0], ~masks[1]


def _find_bit_range(words: Packed) -> tuple[int, int]:
    """Return the indices of the first and last set bits of a row."""
    bits = int.from_bytes(words.tobytes(), "little")
    return (bits & -bits).bit_length() - 1, bits.bit_length() - 1


def _dilate_cells(cells: Packed, distance: int) -> Packed:
    width = cells.shape[1] * WORD_BITS
    for _ in range(distance):
        cells |= crop_columns(cells, 1, width) | crop_columns(cells, -1, width)
        cells[1:-1] |= cells[2:] | cells[:-2]
    return cells
