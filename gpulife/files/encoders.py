"""Each output format's view of a universe: its encoder, and the size of its file."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.formats import life, npy, plaintext, png, rle, snapshot
from gpulife.formats.metadata import Metadata
from gpulife.geometry import Box
from gpulife.pattern import Pattern
from gpulife.pattern.states import remove_marks
from gpulife.pattern.tile_rows import (
    crop_raster,
    invert_raster,
    measure_raster,
    reduce_to_two_states,
)
from gpulife.raster import CompressedRaster, Packed, Raster
from gpulife.rules import BoundedTopology, InfinitePlane
from gpulife.rules.background import has_background, is_background_live
from gpulife.universe import Universe

_LEAF_INTERIOR = np.uint64(0x7FFFFFFF_7FFFFFFF)
"""A tree's word holds two rows of 32 cells. These cells have a right neighbour in their row."""


def _get_metadata(universe: Universe) -> Metadata:
    """Return the writable attributes as text, so that no value of theirs can fail a save."""
    name, author = (str(text) if text else None for text in (universe.name, universe.author))
    comments = universe.comments or ()
    return Metadata(
        name, author, tuple(map(str, [comments] if isinstance(comments, str) else comments))
    )


def _get_bounds(universe: Universe) -> BoundedTopology | None:
    return None if isinstance(topology := universe.topology, InfinitePlane) else topology


def _extract_cells(universe: Universe, inverts: bool = False) -> tuple[Raster, tuple[int, int]]:
    """Return the cropped live cells, or dead cells if `inverts`, and their position in Golly."""
    if inverts:
        inverted = invert_raster(universe.get_region())
        box = measure_raster(inverted)
        cells = box and crop_raster(inverted, box)
    else:
        box = universe.bounding_box()
        cells = box and universe.get_region(box)
    if box is None or cells is None:
        return Pattern.from_tile_rows(0, 0, ()), (0, 0)
    return cells, (box.x - (universe.width or 0) // 2, box.y - (universe.height or 0) // 2)


def _extract_unmarked_cells(universe: Universe) -> tuple[Raster, tuple[int, int]]:
    """Return `_extract_cells` for a two-state format, in which a dead cell's mark is dead."""
    cells, (x, y) = _extract_cells(universe)
    if not universe.rule.has_marks:
        return cells, (x, y)
    cells = remove_marks(cells, universe.rule)
    if not (box := measure_raster(cells)):
        return Pattern.from_tile_rows(0, 0, ()), (0, 0)
    return crop_raster(cells, box), (x + box.x, y + box.y)


def extract_golly_cells(universe: Universe) -> tuple[Raster, tuple[int, int]]:
    """Return the cells that differ from the background, which the infinite plane already holds."""
    inverts = bool(universe.surface) and is_background_live(universe.rule, universe.generation)
    return _extract_cells(universe, inverts)


def _has_absolute_b0_states(universe: Universe) -> bool:
    """With no rule or generation in a file, such states would be misread as differences."""
    return bool(universe.surface) and has_background(universe.rule)


def _encode_for_golly(
    encode: Callable[..., Iterator[bytes]], universe: Universe
) -> Iterator[bytes]:
    cells, position = extract_golly_cells(universe)
    metadata = _get_metadata(universe)
    return encode(
        cells, universe.rule, _get_bounds(universe), position, universe.generation, metadata
    )


def _encode_rle(universe: Universe) -> Iterator[bytes]:
    return _encode_for_golly(rle.encode_rle, universe)


def _encode_macrocell(universe: Universe) -> Iterator[bytes]:
    # Imported here because it loads Numba.
    from gpulife.formats.macrocell import encode_macrocell

    return _encode_for_golly(encode_macrocell, universe)


def encode_snapshot(universe: Universe, notes: Mapping[str, Any] | None = None) -> Iterator[bytes]:
    header = snapshot.Header(
        universe.rule,
        _get_bounds(universe),
        universe.generation,
        notes or {},
        _get_metadata(universe),
        universe.get_default_box()[:2],
    )
    return snapshot.encode_snapshot(header, universe.get_region())


def _encode_plaintext(universe: Universe) -> Iterator[bytes]:
    cells = reduce_to_two_states(_extract_unmarked_cells(universe)[0])
    metadata = _get_metadata(universe)
    return plaintext.encode_plaintext(cells, metadata, _has_absolute_b0_states(universe))


def _encode_life(universe: Universe) -> Iterator[bytes]:
    return life.encode_life(*_extract_unmarked_cells(universe), _has_absolute_b0_states(universe))


def _encode_npy(universe: Universe) -> Iterator[bytes]:
    return npy.encode_npy(universe.get_region())


def _encode_png(universe: Universe) -> Iterator[bytes]:
    cells = remove_marks(universe.get_region(), universe.rule)
    # A PNG has at least one pixel.
    return png.encode_png(cells if cells.width else Pattern.from_tile_rows(1, 1, ()))


def count_cells(universe: Universe) -> int:
    _, _, width, height = universe.get_default_box()
    return width * height


def _count_minority_cells(universe: Universe) -> int:
    """Return the smaller of the zero and non-zero counts, which determines compressed size."""
    nonzero_count = universe.backend.count_population()
    return min(nonzero_count, count_cells(universe) - nonzero_count)


def estimate_snapshot_size(universe: Universe) -> int:
    if isinstance(cells := universe.get_region(), CompressedRaster):
        return cells.list_distinct_cells().nbytes // 4
    return min(
        count_cells(universe) * universe.rule.plane_count // 8, _count_minority_cells(universe)
    )


def _estimate_macrocell_size(universe: Universe) -> int:
    if isinstance(universe.get_region(), CompressedRaster):
        return estimate_snapshot_size(universe)
    return _estimate_rle_size(universe)


def count_min_runs(cells: CompressedRaster) -> int:
    """Return a lower bound on the number of runs, and so of bytes, in the RLE of `cells`."""

    def count_edges(leaves: Packed) -> NDArray[np.integer]:
        edges = np.bitwise_or.reduce(leaves ^ leaves >> np.uint64(1), axis=0) & _LEAF_INTERIOR
        edge_counts: NDArray[np.integer] = np.bitwise_count(edges).sum(axis=1)
        return edge_counts

    return cells.sum_distinct_cells(count_edges)


def _estimate_rle_size(universe: Universe) -> int:
    if isinstance(cells := universe.get_region(), CompressedRaster):
        return count_min_runs(cells)
    return _count_minority_cells(universe) * 3 // 2


def _estimate_plaintext_size(universe: Universe) -> int:
    _, _, width, height = universe.bounding_box() or Box(0, 0, 0, 0)
    return (width + 1) * height


def _estimate_life_size(universe: Universe) -> int:
    _, _, width, height = universe.get_default_box()
    return universe.population * len(f"{width // 4} -{height // 4}\n")


class Format(NamedTuple):
    encode: Callable[[Universe], Iterator[bytes]]
    estimate_size: Callable[[Universe], int]
    """Returns a byte count."""
    stores_rule: bool = False
    stores_states: bool = False
    stores_tree: bool = False
    """Whether a quadtree is written without expansion."""


RLE = Format(_encode_rle, _estimate_rle_size, True, True)
MACROCELL = Format(_encode_macrocell, _estimate_macrocell_size, True, True, True)
SNAPSHOT = Format(encode_snapshot, estimate_snapshot_size, True, True, True)
PLAINTEXT = Format(_encode_plaintext, _estimate_plaintext_size)
LIFE = Format(_encode_life, _estimate_life_size)
NPY = Format(_encode_npy, count_cells, stores_states=True)
PNG = Format(_encode_png, estimate_snapshot_size)
