"""The census: how many of each object a universe contains."""

import math
import threading
from collections import Counter
from copy import copy
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.chunks import Chunk, ChunkReader
from gpulife.analysis.marks import copy_live_cells
from gpulife.analysis.objects import ClusterClassifier, require_object_rule, sum_by_key
from gpulife.analysis.scan_kernel import BOTTOM, COUNT, HASH, LEFT, RIGHT, START, STOP, TOP, X, Y
from gpulife.analysis.scanner import ChunkResult, ChunkScanner
from gpulife.engines.parallel import get_thread_count
from gpulife.errors import ArgumentError, RuleError
from gpulife.formats.parallel_map import map_in_threads
from gpulife.geometry import Box
from gpulife.pattern.tile_rows import IntArray
from gpulife.rules.topology import requires_suffix
from gpulife.universe import Universe

_BATCH_CELL_COUNT = 1 << 23

Velocity = tuple[Fraction, Fraction]
"""Cells per generation in x and y."""


def compute_velocity(dx: int, dy: int, period: int) -> Velocity:
    return Fraction(dx, period), Fraction(dy, period)


class VelocityGroup(NamedTuple):
    """All the objects that have one velocity."""

    period: int
    box: Box | None
    """On the infinite plane, it contains them at all times if it moves with them."""


class Census(Counter[str]):
    """The number of objects with each apgcode, and the cells that are in no object."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.generation = self.population = 0
        self.object_cell_count = self.unsettled_cell_count = 0
        self.examples: dict[str, Box] = {}
        """The box of one object with each apgcode. On a torus it may cross the seam."""
        self.unsettled_example: Box | None = None
        """One unsettled cell."""
        self.unsettled_box: Box | None = None
        self.velocity_groups: dict[Velocity, VelocityGroup] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),), vars(self)

    def copy(self) -> Self:
        return copy(self)


def require_census_topology(universe: Universe) -> None:
    if requires_suffix(topology := universe.topology):
        raise RuleError(
            f"cannot take a census on the {topology.name} {topology}: "
            "it needs a plain torus, a plane or the infinite plane"
        )


def compute_census(universe: Universe) -> Census:
    """Count the objects in the current generation of `universe`, which is not changed.

    An object is periodic both alone and, for at least one period, where it is. Every other live
    cell counts as unsettled. Raise RuleError for a rule with B0 or more than two states.
    """
    if not isinstance(universe, Universe):
        raise ArgumentError(f"universe must be a Universe, got {type(universe).__name__}")
    require_object_rule(rule := universe.rule)
    require_census_topology(universe)
    if rule.has_marks:
        return compute_census(copy_live_cells(universe))
    builder = _CensusBuilder(universe)
    if not builder.census.population:
        return builder.census
    reader, thread_state = ChunkReader(universe, builder.census.population), threading.local()
    border = universe.get_default_box() if universe.surface and not universe.wraps else None
    # The first scanner compiles the engine's kernel, before any other thread starts.
    thread_state.scanner = ChunkScanner(reader.shape, rule, border)

    def scan_chunk(chunk: Chunk) -> ChunkResult:
        if not hasattr(thread_state, "scanner"):
            thread_state.scanner = ChunkScanner(reader.shape, rule, border)
        result: ChunkResult = thread_state.scanner.scan_chunk(chunk)
        return result

    thread_count = get_thread_count(universe.threads)
    chunks = reader.iter_chunks()
    for result in map_in_threads(scan_chunk, chunks, lambda item: item.cells.nbytes, thread_count):
        builder.add_result(result)
    builder.classify_batch()
    return builder.census


class _CensusBuilder:
    """Collects records, and classifies each distinct cluster of a batch once."""

    def __init__(self, universe: Universe) -> None:
        self.census = Census()
        self.census.generation, self.census.population = universe.generation, universe.population
        self._surface = universe.surface
        self._classifier = ClusterClassifier(universe.rule)
        self._records: list[IntArray] = []
        self._pools: list[NDArray[np.int32]] = []
        self._pool_size = 0

    def add_result(self, result: ChunkResult) -> None:
        census, (x, y) = self.census, result.origin
        for records, pool in result.scans:
            records[:, [START, STOP]] += self._pool_size
            records[:, [X, LEFT, RIGHT]] += x
            records[:, [Y, TOP, BOTTOM]] += y
            self._records.append(records[records[:, COUNT] > 0])
            self._pools.append(pool)
            self._pool_size += len(pool)
        if self._pool_size > _BATCH_CELL_COUNT:
            self.classify_batch()
        if unsettled_box := result.unsettled_box:
            census.unsettled_cell_count += result.unsettled_cell_count
            census.unsettled_example = census.unsettled_example or result.unsettled_example
            census.unsettled_box = unsettled_box.include_box(census.unsettled_box or unsettled_box)

    def classify_batch(self) -> None:
        if not any(map(len, self._records)):
            return
        census, records, pool = (
            self.census,
            np.concatenate(self._records),
            np.concatenate(self._pools),
        )
        self._records, self._pools, self._pool_size = [], [], 0
        indices, counts = sum_by_key(records[:, HASH], records[:, COUNT])
        clusters = records[indices]
        sizes = clusters[:, STOP] - clusters[:, START]
        starts = np.cumulative_sum(sizes, include_initial=True)
        cells = pool[np.arange(starts[-1]) + np.repeat(clusters[:, START] - starts[:-1], sizes)]
        motions, objects = self._classifier.classify_clusters(cells, starts, counts)
        census.object_cell_count += int(counts @ sizes)
        for apgcode, total, index, relative_box in objects:
            census[apgcode] += total
            box = relative_box.translate(*clusters[index, [X, Y]].tolist())
            if surface := self._surface:
                box = box._replace(x=box.x % surface.width, y=box.y % surface.height)
            census.examples.setdefault(apgcode, box)
        for period, dx, dy in set(map(tuple, motions.tolist())):
            digests = clusters[(motions == (period, dx, dy)).all(axis=1), HASH]
            group = None if self._surface else records[np.isin(records[:, HASH], digests)]
            self._add_motion(period, dx, dy, group)

    def _add_motion(self, period: int, dx: int, dy: int, records: IntArray | None) -> None:
        velocity, box = compute_velocity(dx, dy, period), None
        other = self.census.velocity_groups.get(velocity, VelocityGroup(1, None))
        if records is not None:
            left, top = records[:, [LEFT, TOP]].min(axis=0).tolist()
            right, bottom = records[:, [RIGHT, BOTTOM]].max(axis=0).tolist()
            # Within a period, a spaceship deviates from uniform motion by up to its shift.
            margin = max(abs(dx), abs(dy))
            box = Box(left, top, right - left + 1, bottom - top + 1).align_outwards(1, margin)
            box = box.include_box(other.box or box)
        self.census.velocity_groups[velocity] = VelocityGroup(math.lcm(period, other.period), box)
