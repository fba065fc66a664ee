"""Samples of a run, and two cheap proofs from them that no generation has repeated so far."""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpulife.backends.measurements import is_grid_backend
from gpulife.engines.hashing import mix_bits
from gpulife.errors import SizeError
from gpulife.geometry import TILE_SIZE, Box
from gpulife.raster import Packed
from gpulife.rules.background import is_background_live
from gpulife.rules.topology import span_finite_axes
from gpulife.universe.editing import EditableUniverse

_WINDOW_WORDS = 2
_WINDOW_SIDE = _WINDOW_WORDS * TILE_SIZE
_MAX_CENTRE_SIDE = 16 * _WINDOW_SIDE
_MAX_WINDOW_ATTEMPTS = 3
_ASH_PERIOD = 6
_ROW_WEIGHTS = mix_bits(np.arange(1, _WINDOW_SIDE + 1, dtype=np.uint64)) | np.uint64(1)
_MAX_ESCAPE_INTERVALS = 64
"""This suffices for spaceships faster than c/64."""


class Sample(NamedTuple):
    """Hashes of one generation. Checkpoints store all fields but the last, in this order."""

    generation: int
    digest: str
    checksum: int | None
    box: Box | None
    """The bounding box on the infinite plane."""
    window_hashes: Packed | None = None
    """Of each square window at the centre of a grid."""


def compute_state_digest(universe: EditableUniverse) -> str:
    # The plane's cells are a difference from the background, which may alternate.
    is_inverted = not universe.surface and is_background_live(universe.rule, universe.generation)
    return universe.digest() + "~" * is_inverted


def compute_checksum(universe: EditableUniverse) -> int | None:
    """Return a weak hash from the cached counts, or None where a digest costs no more."""
    if not is_grid_backend(backend := universe.backend):
        return None if universe.surface else universe.population
    row_count = backend.grid.tile_row_count
    if (population := universe.population) < row_count * backend.grid.word_count:
        return population
    # Gliders among ash leave the population constant.
    return zlib.crc32(backend.count_tiles(range(row_count)).tobytes())


def take_sample(universe: EditableUniverse) -> Sample:
    centre = _locate_centre(universe)
    return Sample(
        universe.generation,
        compute_state_digest(universe),
        compute_checksum(universe),
        None if universe.surface else universe.bounding_box(),
        _hash_windows(universe, centre) if centre else None,
    )


def compute_max_interval(samples: Sequence[Sample]) -> int:
    return max((b.generation - a.generation for a, b in pairwise(samples)), default=0)


def _locate_centre(universe: EditableUniverse) -> Box | None:
    """Return the windows at the centre of a dense grid: up to half of each side."""
    if not is_grid_backend(backend := universe.backend):
        return None
    sides = backend.grid.width, backend.grid.height
    width, height = (
        min(_MAX_CENTRE_SIDE, side // 2 // _WINDOW_SIDE * _WINDOW_SIDE) for side in sides
    )
    x, y = (
        (side - length) // 2 // TILE_SIZE * TILE_SIZE
        for side, length in zip(sides, (width, height), strict=True)
    )
    return Box(x, y, width, height) if width and height else None


def _read_windows(universe: EditableUniverse, box: Box) -> Packed:
    """Return the words of `box`, indexed [plane, window row, row, window column, word]."""
    backend = universe.backend
    assert is_grid_backend(backend)
    cells = backend.read_box(box)
    return cells.reshape(len(cells), -1, _WINDOW_SIDE, box.width // _WINDOW_SIDE, _WINDOW_WORDS)


def _hash_windows(universe: EditableUniverse, box: Box) -> Packed:
    """Return a weak hash of each window. A collision only makes the proof fail."""
    cells = _read_windows(universe, box)
    rows = cells.reshape(*cells.shape[:3], -1)
    hashes: Packed = mix_bits(np.einsum("pyrx,r->yx", rows, _ROW_WEIGHTS))
    return hashes[:, ::2] + 3 * hashes[:, 1::2]


def _copy_light_cone(
    universe: EditableUniverse, box: Box, generations: int
) -> tuple[EditableUniverse, Box]:
    """Return a universe with the future of `box`, and the position of `box` in it."""
    cone = box.align_outwards(TILE_SIZE, generations * universe.rule.radius)
    grid = universe.get_default_box()
    if grid.compute_margin(cone) < 0 or 2 * cone.width * cone.height > grid.width * grid.height:
        raise SizeError("the light cone is not much smaller than the grid")
    probe = EditableUniverse(
        *cone[2:], universe.rule, universe.engine, threads=1, skip_settled=False
    )
    probe.stamp(universe.get_region(cone), 0, 0)
    return probe, box.translate(-cone.x, -cone.y)


def _iter_active_windows(universe: EditableUniverse, centre: Box) -> Iterator[tuple[int, int]]:
    """Yield the row and column of a few windows that are likely to keep changing."""
    # In a young soup any window will do, and ranking them costs more than trying one.
    yield centre.height // _WINDOW_SIDE // 2, centre.width // _WINDOW_SIDE // 2
    probe, box = _copy_light_cone(universe, centre, _ASH_PERIOD)
    cells = _read_windows(probe, box)
    probe.step(_ASH_PERIOD)
    activity = np.bitwise_count(cells ^ _read_windows(probe, box)).sum((0, 2)).sum(2)
    for index in np.argsort(activity, None)[::-1][:_MAX_WINDOW_ATTEMPTS].tolist():
        if activity.item(index):
            yield divmod(index, activity.shape[1])


def has_new_window(universe: EditableUniverse, samples: Sequence[Sample]) -> bool:
    """Return whether some window differs from every sample for one more interval.

    It steps only copies of the light cones of the most active windows.
    """
    histories = [sample.window_hashes for sample in samples if sample.window_hashes is not None]
    if not (centre := _locate_centre(universe)) or len(histories) < len(samples):
        return False
    interval = compute_max_interval(samples)
    with suppress(SizeError):
        for row, column in _iter_active_windows(universe, centre):
            x, y = centre.x + column * _WINDOW_SIDE, centre.y + row * _WINDOW_SIDE
            probe, box = _copy_light_cone(universe, Box(x, y, _WINDOW_SIDE, _WINDOW_SIDE), interval)
            hashes = {history.item(row, column) for history in histories}
            for _ in range(interval - 1):
                probe.step()
                if _hash_windows(probe, box).item() in hashes:
                    break
            else:
                return True
    return False


def detect_escape(
    universe: EditableUniverse,
    samples: Sequence[Sample],
    step: Callable[[int], None],
    timeout: float,
) -> bool:
    """Step the infinite plane. Return whether a cell gets where no sampled interval can have been.

    After a repeat, every generation equals one that lies between two samples.
    """
    boxes = [
        first.box.align_outwards(1, (second.generation - first.generation) * universe.rule.radius)
        for first, second in pairwise(samples)
        if first.box
    ]
    if not boxes:
        return False
    # On a tube, a cell that crosses the seam does not escape.
    envelope = span_finite_axes(reduce(Box.include_box, boxes), universe.topology)
    deadline = time.perf_counter() + timeout
    with suppress(SizeError):
        for _ in range(_MAX_ESCAPE_INTERVALS):
            step(compute_max_interval(samples))
            if (box := universe.bounding_box()) and envelope.compute_margin(box) < 0:
                return True
            if time.perf_counter() > deadline:
                break
    return False
