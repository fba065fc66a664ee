"""The Pattern class."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpulife.errors import ArgumentError, PatternError
from gpulife.geometry import TILE_SIZE, Box
from gpulife.imaging.images import render_raster_png
from gpulife.pattern.tile_rows import (
    TileRow,
    compute_live_box,
    convert_to_blocks,
    iter_tile_rows,
    translate_tiles,
)
from gpulife.pattern.transforms import (
    flip_tiles_horizontally,
    flip_tiles_vertically,
    transpose_tiles,
)
from gpulife.raster import (
    CompressedRaster,
    PackedBlock,
    Raster,
    States,
    count_planes,
    pack_states,
    unpack_raster,
)
from gpulife.rules import BoundedTopology, Rule
from gpulife.system.memory import require_memory


def validate_states(values: NDArray[np.generic]) -> States:
    """Return `values` as uint8. Raise PatternError if the conversion would change any of them."""
    if values.dtype.kind not in "biuf":
        raise PatternError(f"cell states must be numbers, got dtype {values.dtype}")
    with np.errstate(invalid="ignore"):
        states = values.astype(np.uint8, copy=False)
    if values.dtype not in (np.uint8, np.bool_) and (is_invalid := states != values).any():
        raise PatternError(f"cell states must be integers in [0, 255], got {values[is_invalid][0]}")
    return states


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """An immutable rectangle of cells, with the metadata from its file.

    Equality compares the size and the cells, and ignores the metadata.
    """

    width: int
    height: int
    plane_count: int
    """The number of bit planes that the highest state needs."""
    tile_rows: tuple[TileRow, ...]
    rule: Rule | None = None
    surface: BoundedTopology | None = None
    position: tuple[int, int] | None = None
    """The top-left cell, in Golly's coordinates."""
    generation: int | None = None
    name: str | None = None
    comments: tuple[str, ...] = ()
    author: str | None = None

    @classmethod
    def from_array(cls, states: ArrayLike) -> "Pattern":
        """Create a pattern from `states`, indexed [y, x]."""
        try:
            values = np.asarray(states)
        except ValueError:
            raise PatternError("the rows of the cell array differ in length") from None
        if values.ndim != 2:
            raise PatternError(f"the cell array must have 2 dimensions, got shape {values.shape}")
        height, width = values.shape

        def pack_tile_rows() -> Iterator[TileRow]:
            for y in range(0, height if width else 0, TILE_SIZE):
                rows = validate_states(values[y : y + TILE_SIZE])
                cells = pack_states(rows, count_planes(int(rows.max()) + 1))
                yield TileRow(y, np.arange(cells.shape[2]), cells).drop_empty_tiles()

        return cls.from_tile_rows(width, height, pack_tile_rows())

    @classmethod
    def from_text(cls, text: str | bytes) -> "Pattern":
        """Parse RLE, rows of `.` and `O`, an apgcode, or any other format that files may have."""
        if not isinstance(text, str | bytes):
            raise ArgumentError(f"text must be a str or bytes, got {type(text).__name__}")
        # By name, because the formats import this module.
        pattern: Pattern = resolve_name("gpulife.formats:parse_pattern")(text)
        return pattern

    def to_rle(self, rule: Rule | str | None = None) -> str:
        """Return RLE with the size and the metadata. `rule` replaces the pattern's, or Life."""
        encode = resolve_name("gpulife.formats.pattern_rle:encode_pattern")
        return b"".join(encode(self, rule)).decode()

    @classmethod
    def from_raster(cls, raster: Raster) -> "Pattern":
        if isinstance(raster, CompressedRaster):
            byte_count = raster.count_tiles() * raster.plane_count * TILE_SIZE * 8
            require_memory(byte_count, f"a pattern of {raster.width}x{raster.height} cells")
        return cls.from_tile_rows(raster.width, raster.height, iter_tile_rows(raster))

    @classmethod
    def from_tile_rows(cls, width: int, height: int, tile_rows: Iterable[TileRow]) -> "Pattern":
        """Take ownership of `tile_rows`, which have no empty tile but may differ in plane count."""
        occupied, total_bytes, plane_count = [], 0, 1
        for tile_row in tile_rows:
            if len(tile_row.columns):
                occupied.append(tile_row)
                while tile_row.cells[plane_count:].any():
                    plane_count += 1
                total_bytes += tile_row.cells.nbytes
                # A check at each power of two ensures that the total can double once more.
                if total_bytes.bit_length() > (total_bytes - tile_row.cells.nbytes).bit_length():
                    require_memory(total_bytes, f"a pattern of {width}x{height} cells")
        for index, (y, columns, cells) in enumerate(occupied):
            shape = plane_count, min(TILE_SIZE, height - y), len(columns)
            if cells.shape != shape:
                overlap = cells[:plane_count, : shape[1]]
                cells = np.zeros(shape, np.uint64)
                cells[: overlap.shape[0], : overlap.shape[1]] = overlap
            columns.flags.writeable = cells.flags.writeable = False
            occupied[index] = TileRow(y, columns, cells)
        return cls(width, height, plane_count, tuple(occupied))

    def iter_blocks(self) -> Iterator[PackedBlock]:
        return convert_to_blocks(self.tile_rows, self.height)

    def to_array(self) -> States:
        """Return the cell states, indexed [y, x]."""
        require_memory(self.width * self.height, f"an array of {self.width}x{self.height} cells")
        return unpack_raster(self)

    @cached_property
    def population(self) -> int:
        """The number of cells whose state is not 0 or, under a History rule, is odd."""
        is_odd_live = self.rule and self.rule.has_marks
        masks = (row.cells[0] if is_odd_live else row.compute_live_mask() for row in self.tile_rows)
        return sum(int(np.bitwise_count(mask).sum()) for mask in masks)

    def bounding_box(self) -> Box | None:
        return compute_live_box(self.tile_rows)

    def trimmed(self) -> "Pattern":
        """Return the pattern cropped to its bounding box, with `position` offset to match."""
        x, y, width, height = self.bounding_box() or Box(0, 0, 0, 0)
        if (width, height) == (self.width, self.height):
            return self
        position = self.position and (self.position[0] + x, self.position[1] + y)
        trimmed = self._replace_cells(width, height, translate_tiles(self.tile_rows, -x, -y))
        return replace(trimmed, position=position)

    def flipped_horizontally(self) -> "Pattern":
        """Return the pattern with left and right swapped."""
        tile_rows = flip_tiles_horizontally(self.tile_rows, self.width)
        return self._replace_cells(self.width, self.height, tile_rows)

    def flipped_vertically(self) -> "Pattern":
        """Return the pattern with top and bottom swapped."""
        tile_rows = flip_tiles_vertically(self.tile_rows, self.height)
        return self._replace_cells(self.width, self.height, tile_rows)

    def transposed(self) -> "Pattern":
        """Return the pattern with x and y swapped."""
        return self._replace_cells(self.height, self.width, transpose_tiles(self.tile_rows))

    def rotated(self, quarter_turns: int = 1) -> "Pattern":
        """Return the pattern rotated clockwise by `quarter_turns` × 90 degrees."""
        match quarter_turns % 4:
            case 0:
                return self
            case 1:
                return self.flipped_vertically().transposed()
            case 2:
                return self.flipped_horizontally().flipped_vertically()
            case 3:
                return self.transposed().flipped_vertically()
        raise ArgumentError(f"quarter_turns must be an integer, got {quarter_turns!r}")

    def _replace_cells(self, width: int, height: int, tile_rows: Iterable[TileRow]) -> "Pattern":
        cells = Pattern.from_tile_rows(width, height, tile_rows)
        return replace(self, width=width, height=height, tile_rows=cells.tile_rows, position=None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pattern):
            return NotImplemented
        return self._compute_layout_key() == other._compute_layout_key() and all(
            np.array_equal(row.columns, other_row.columns)
            and np.array_equal(row.cells, other_row.cells)
            for row, other_row in zip(self.tile_rows, other.tile_rows, strict=True)
        )

    def __hash__(self) -> int:
        # Equality ignores the rule, on which `population` depends.
        bit_count = sum(int(np.bitwise_count(row.cells).sum()) for row in self.tile_rows)
        return hash((self._compute_layout_key(), bit_count))

    def _compute_layout_key(self) -> tuple[int, ...]:
        return self.width, self.height, *(tile_row.y for tile_row in self.tile_rows)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, including an older one with the keys of `new_names`."""
        new_names = {"planes": "plane_count", "bands": "tile_rows"}
        vars(self).update({new_names.get(name, name): value for name, value in state.items()})

    def _repr_png_(self) -> bytes:
        """Return a PNG image for IPython's rich display."""
        if self.rule:
            return render_raster_png(self, self.rule.state_count, self.rule.has_marks)
        return render_raster_png(self, 1 << self.plane_count)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        rule = f", {self.rule}" if self.rule else ""
        return f"<Pattern{name}: {self.width}x{self.height}, population {self.population}{rule}>"
