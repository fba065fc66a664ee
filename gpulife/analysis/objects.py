"""Objects: the rules that have them, their apgcodes, and the objects of a periodic cluster."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis import object_kernels
from gpulife.analysis.object_kernels import ORIGIN, STARTS, STRIDE, WORKSPACE_SIZE
from gpulife.engines.hashing import GOLDEN_RATIO, mix_bits
from gpulife.errors import RuleError
from gpulife.formats.apgcode import encode_cells
from gpulife.geometry import Box
from gpulife.pattern.tile_rows import IntArray, iter_tile_batches
from gpulife.raster import Raster
from gpulife.rules import Rule
from gpulife.rules.background import has_background

Cells = Sequence[tuple[int, int]]
"""The (x, y) of each live cell."""


def require_object_rule(rule: Rule) -> None:
    """Raise RuleError unless finite patterns under `rule` are objects that have apgcodes."""
    if rule.state_count > 2 and not rule.has_marks:
        raise RuleError(f"objects need a two-state rule, but {rule} has {rule.state_count} states")
    if has_background(rule):
        raise RuleError(
            f"the B0 rule {rule} has no objects, because empty space does not stay empty"
        )
    if not rule.has_table:
        raise RuleError(f"objects need a rule of range 1, but {rule} is a {rule.family.name} rule")


def list_cells(raster: Raster) -> Cells:
    cells: list[tuple[int, int]] = []
    for rows, columns, words in iter_tile_batches(raster):
        ys, tiles = words[0].nonzero()
        indices, xs = np.nonzero(words[0, ys, tiles, np.newaxis] >> np.arange(64, dtype="u8") & 1)
        xs, ys = xs + 64 * columns[tiles[indices]], ys[indices] + 64 * rows[tiles[indices]]
        cells += zip(xs.tolist(), ys.tolist(), strict=True)
    return cells


def _compute_box(cells: Cells) -> Box:
    xs, ys = zip(*cells, strict=True)
    return Box(min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)


@cache
def _list_symmetries(rule: Rule) -> list[tuple[bool, int, int]]:
    """Return each (is_transposed, x_step, y_step) of the square under which `rule` is invariant."""
    table = rule.table
    weights = 1 << np.arange(9)[::-1].reshape(3, 3)
    windows = np.arange(len(table))[:, np.newaxis, np.newaxis] & weights != 0
    symmetries = []
    for is_transposed, x_step, y_step in product((False, True), (1, -1), (1, -1)):
        images = (windows.mT if is_transposed else windows)[:, ::y_step, ::x_step]
        if np.array_equal(table, table[(images * weights).sum(axis=(1, 2))]):
            symmetries.append((is_transposed, x_step, y_step))
    return symmetries


def _encode_image(cells: Cells, is_transposed: bool, x_step: int, y_step: int) -> str:
    xs, ys = list(zip(*cells, strict=True))[:: -1 if is_transposed else 1]
    left, top = min(xs) if x_step > 0 else max(xs), min(ys) if y_step > 0 else max(ys)
    return encode_cells(
        [((x - left) * x_step, (y - top) * y_step) for x, y in zip(xs, ys, strict=True)]
    )


def encode_images(phases: Iterable[Cells], rule: Rule) -> set[str]:
    """Return the encoding of every phase under every symmetry of `rule`."""
    symmetries = _list_symmetries(rule)
    return {_encode_image(cells, *symmetry) for cells in phases for symmetry in symmetries}


def format_apgcode(encodings: set[str], period: int, population: int, is_moving: bool) -> str:
    """Return the apgcode of an object, from `encode_images` of one whole period."""
    prefix = f"xq{period}" if is_moving else f"xp{period}" if period > 1 else f"xs{population}"
    return f"{prefix}_{min(encodings, key=lambda encoding: (len(encoding), encoding))}"


class ObjectClass(NamedTuple):
    """The instances of one object, in one phase and orientation, in a batch of clusters."""

    apgcode: str
    total: int
    cluster_index: int
    box: Box
    """Of an instance in that cluster, relative to the cluster's first cell."""


class ClusterClassifier:
    """Classifies periodic clusters of `object_kernels`. It computes each object's apgcode once."""

    def __init__(self, rule: Rule) -> None:
        self._rule, self._table = rule, rule.table
        self._workspace = np.zeros(WORKSPACE_SIZE, np.int32)
        self._objects: dict[tuple[int, ...], tuple[str, Box]] = {}
        self._apgcodes: dict[str, str] = {}
        table, indices = self._table, np.arange(len(self._table))
        bits = (1 << index for index in range(len(table).bit_length() - 1))
        self._neighbour_mask = sum(bit for bit in bits if (table != table[indices ^ bit]).any())

    def classify_clusters(
        self, cells: NDArray[np.int32], starts: IntArray, counts: IntArray
    ) -> tuple[IntArray, list[ObjectClass]]:
        """Split `counts[i]` instances of each cluster `cells[starts[i]:starts[i + 1]]`.

        Return the (period, dx, dy) of each cluster, and the objects.
        """
        motions, labels = self._split_clusters(cells, starts)
        order = np.argsort(labels * STRIDE**2 + cells)
        labels, sorted_cells = labels[order], cells[order].astype(np.int64)
        bounds = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
        first_cells = sorted_cells[bounds[:-1]]
        sorted_cells += np.repeat(ORIGIN - first_cells, np.diff(bounds))
        terms = mix_bits(sorted_cells.astype(np.uint64) * GOLDEN_RATIO)
        digests = np.add.reduceat(terms, bounds[:-1])
        cluster_indices = np.searchsorted(starts, bounds[:-1], "right") - 1
        objects = []
        for index, total in zip(*sum_by_key(digests, counts[cluster_indices]), strict=True):
            key = tuple(sorted_cells[bounds[index] : bounds[index + 1]].tolist())
            apgcode, box = self._objects.get(key) or self._add_object(key)
            box = box.translate(*_decode_cell(int(first_cells[index])))
            objects.append(ObjectClass(apgcode, int(total), int(cluster_indices[index]), box))
        return np.column_stack([motions[:, 0], *_decode_cell(ORIGIN + motions[:, 1])]), objects

    def classify_object(self, cells: Cells) -> str:
        """Return the apgcode of a periodic object that is within the kernels' limits."""
        indices = sorted(y * STRIDE + x for x, y in cells)
        return self._add_object(tuple(index - indices[0] + ORIGIN for index in indices))[0]

    def _split_clusters(
        self, cells: NDArray[np.int32], starts: IntArray
    ) -> tuple[IntArray, IntArray]:
        motions, labels = np.empty((len(starts) - 1, 2), np.int64), np.empty(len(cells), np.int64)
        object_kernels.split_clusters(
            self._workspace, self._table, self._neighbour_mask, cells, starts, motions, labels
        )
        return motions, labels

    def _add_object(self, cells: tuple[int, ...]) -> tuple[str, Box]:
        motions, _ = self._split_clusters(np.array(cells, np.int32), np.array([0, len(cells)]))
        (period, shift), phases = motions[0].tolist(), []
        for generation in range(period):
            start, stop = self._workspace[STARTS + generation : STARTS + generation + 2]
            phases.append([_decode_cell(cell) for cell in self._workspace[start:stop].tolist()])
        if (encoding := _encode_image(phases[0], False, 1, 1)) not in self._apgcodes:
            encodings = encode_images(phases, self._rule)
            apgcode = format_apgcode(encodings, period, len(cells), bool(shift))
            self._apgcodes |= dict.fromkeys(encodings, apgcode)
        self._objects[cells] = self._apgcodes[encoding], _compute_box(phases[0])
        return self._objects[cells]


def sum_by_key(keys: NDArray[np.integer], counts: IntArray) -> tuple[IntArray, IntArray]:
    """Return the first index of each distinct key, and the sum of its `counts`."""
    _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.zeros(len(indices), np.int64)
    np.add.at(totals, inverse, counts)
    return indices, totals


def _decode_cell[Index: (int, IntArray)](cell: Index) -> tuple[Index, Index]:
    return cell % STRIDE - ORIGIN % STRIDE, cell // STRIDE - ORIGIN // STRIDE
