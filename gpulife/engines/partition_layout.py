"""The division of a grid's rows among several engines. Every boundary is between two tile rows."""

from dataclasses import replace
from typing import NamedTuple

from gpulife.errors import SizeError
from gpulife.geometry import TILE_SIZE, WORD_BITS, Grid, ceil_div, round_up

_MIN_DEEP_PARTITION_HEIGHT = 1024
_MIN_DEEP_HALO_HEIGHT, _MAX_HALO_HEIGHT = 128, 320


class PartitionLayout(NamedTuple):
    """`halo_height` is a multiple of TILE_SIZE, and at most the height of any partition."""

    grid: Grid
    partition_count: int
    halo_height: int
    radius: int = 1
    """The rule's. Each generation consumes this many rows of a halo."""

    def get_rows(self, index: int) -> range:
        count, full_tile_rows = self.partition_count, self.grid.height // TILE_SIZE
        start, stop = (full_tile_rows * i // count * TILE_SIZE for i in (index, index + 1))
        return range(start, self.grid.height if index == count - 1 else stop)

    def get_neighbour(self, index: int, direction: int) -> int | None:
        """Return the partition above (`direction` -1) or below (1), or None if there is none."""
        count = self.partition_count
        if count == 1 or not (self.grid.wraps or 0 <= index + direction < count):
            return None
        return (index + direction) % count

    def get_engine_grid(self, index: int) -> Grid:
        """Return the grid that holds partition `index` and its halos."""
        height = len(self.get_rows(index))
        if self.get_neighbour(index, 1) is not None:
            height = round_up(height, TILE_SIZE) + self.halo_height
        if self.get_neighbour(index, -1) is not None:
            height += self.halo_height
        return replace(self.grid, height=height)

    def get_max_engine_grid(self) -> Grid:
        """Return a grid that is at least as high as that of any partition."""
        if self.partition_count == 1:
            return self.grid
        tile_row_count = ceil_div(self.grid.height // TILE_SIZE, self.partition_count)
        return replace(
            self.grid,
            height=tile_row_count * TILE_SIZE + _count_extra_rows(self.grid, self.halo_height),
        )


def plan_partitions(
    grid: Grid, device_count: int, max_bytes: int | None = None, radius: int = 1
) -> PartitionLayout:
    """Return the fewest partitions of at most `max_bytes`, equally many for each device.

    A grid with too few rows for a halo on each device leaves some devices unused.
    """
    min_halo_height = round_up(radius, TILE_SIZE)
    max_count = max(1, grid.height // min_halo_height)
    layout = _create_layout(grid, min(device_count, max_count), _MAX_HALO_HEIGHT, radius)
    if max_bytes is None or layout.get_max_engine_grid().packed_bytes <= max_bytes:
        return layout
    max_height = max_bytes // replace(grid, height=1).packed_bytes
    halo_height = max(min_halo_height, _select_halo_height(max_height))
    tile_row_count = (max_height - _count_extra_rows(grid, halo_height)) // TILE_SIZE
    # An even division may nearly halve a partition, and none may be lower than a halo.
    min_partition_height = 2 * min_halo_height - TILE_SIZE
    if tile_row_count * TILE_SIZE < min_partition_height:
        min_height = min(
            grid.height, min_partition_height + _count_extra_rows(grid, min_halo_height)
        )
        max_width = max_bytes // Grid(1, min_height, grid.plane_count).packed_bytes * WORD_BITS
        raise SizeError(
            f"width must be at most {max_width} for {min_height} rows to fit one GPU buffer of "
            f"{max_bytes:,} bytes, got {grid.width}: use the cpu engine"
        )
    count = round_up(ceil_div(grid.height // TILE_SIZE, tile_row_count), device_count)
    return _create_layout(grid, min(count, max_count), halo_height, radius)


def _create_layout(
    grid: Grid, partition_count: int, max_halo_height: int, radius: int
) -> PartitionLayout:
    halo_height = min(max_halo_height, _select_halo_height(grid.height // partition_count))
    return PartitionLayout(
        grid, partition_count, max(halo_height, round_up(radius, TILE_SIZE)), radius
    )


def _select_halo_height(partition_height: int) -> int:
    if partition_height < _MIN_DEEP_PARTITION_HEIGHT:
        return TILE_SIZE
    # Deep halos need few exchanges. At 1/64 of the height each, 3% of the work is redundant.
    height = partition_height // 64 // TILE_SIZE * TILE_SIZE
    return min(_MAX_HALO_HEIGHT, max(_MIN_DEEP_HALO_HEIGHT, height))


def _count_extra_rows(grid: Grid, halo_height: int) -> int:
    """Return the rows of two halos, and of the partial tile row in the last partition."""
    return 2 * halo_height + round_up(grid.height % TILE_SIZE, TILE_SIZE)
