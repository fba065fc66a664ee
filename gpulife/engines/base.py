"""The interface that every engine implements.

An engine owns two buffers of packed cells on its device: the front buffer holds the current
generation, and the back buffer receives the next. Both start zeroed. Callers validate the
arguments, and call an engine from one thread at a time, though not always the same thread.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import TILE_SIZE, Box, Grid, Viewport
from gpulife.raster import DeviceImage, Packed, ViewImage
from gpulife.rules import Rule

QUADRANT_SIZE = TILE_SIZE // 2
"""The side of a quadrant in cells."""

ACTIVE_PASS_COUNT = 2
"""The number of passes for which a change keeps the tiles near it active."""

TileRuns = NDArray[np.int64]
"""Disjoint runs of tiles, one to a row of the array: tile row, first tile column, tile count.

There is at least one run, they are in row-major order, and none crosses the edge of the grid.
A result with one entry a tile lists the tiles in the same order.
"""

QuadrantMasks = NDArray[np.uint8]
"""For each tile, a bit for each quadrant: 1 top left, 2 top right, 4 and 8 below those."""

TileCounts = NDArray[np.uint16]

DeviceKind = Literal["discrete", "integrated", "software"]
"""Only a discrete GPU has memory of its own. A software device is a driver that runs on the CPU."""


def compute_tile_reach(rule: Rule) -> int:
    """Return a limit on the distance in cells that a change travels in `step_tiles`."""
    return max(QUADRANT_SIZE, rule.radius)


def list_all_runs(grid: Grid) -> TileRuns:
    """Return one run for each tile row of `grid`."""
    runs = np.zeros((grid.tile_row_count, 3), np.int64)
    runs[:, 0] = np.arange(grid.tile_row_count)
    runs[:, 2] = grid.word_count
    return runs


class TileCosts(NamedTuple):
    """The cost model of `step_tiles`, in the cell updates that `step` does in the same time."""

    per_call: float
    per_tile: float
    """Paid for each tile and once more for each run, independent of the generation count."""
    per_tile_generation: float
    dense_pass_overhead: float = 0
    """The memory traffic of one pass of `step`, in generations."""
    min_dense_generation: float = 0
    """One generation of `step` costs at least this on any grid, because launches take time."""


class Engine(ABC):
    name: ClassVar[str]

    pass_depth: int = 32
    """Steps of a multiple of this many generations run at the engine's full rate."""

    tile_depths: tuple[int, ...]
    """The generation counts that `step_tiles` accepts: odd, ascending, from 1 to at most 31."""

    tile_costs: TileCosts

    min_sync_interval: ClassVar[int] = 1
    """The scheduler waits for a result from the device at most once in this many generations."""

    def __init__(self, grid: Grid, rule: Rule, threads: int | None = None) -> None:
        self.check_support(grid, rule)
        self.grid = grid
        self.rule = rule
        self.threads = threads

    @classmethod  # noqa: B027
    def check_support(cls, grid: Grid, rule: Rule) -> None:
        """Raise GpulifeError if the kernels cannot run `rule` on `grid`, whatever the memory."""

    @classmethod
    @abstractmethod
    def get_device_name(cls) -> str:
        """Return the hardware's name. Raise EngineError, with a remedy, if there is none."""

    @classmethod
    @abstractmethod
    def get_free_bytes(cls) -> int:
        """Return the device memory available to a new engine."""

    @classmethod
    def compute_required_bytes(cls, grid: Grid) -> int:
        """Return the device memory that an engine for `grid` allocates."""
        return 2 * grid.packed_bytes

    @classmethod
    def get_max_packed_bytes(cls) -> int | None:
        """Return the limit on one engine's `Grid.packed_bytes`, or None if there is none."""
        return None

    def set_rule(self, rule: Rule) -> None:
        """Switch to `rule`, which has the same plane count and radius."""
        self.rule = rule

    def prepare_kernels(self, generations: int, include_tiles: bool) -> None:  # noqa: B027
        """Compile the kernels of `step(generations)`, and of `step_tiles` if `include_tiles`."""

    def synchronize(self) -> None:  # noqa: B027
        """Block until the device has finished all queued work."""

    @abstractmethod
    def step(self, generations: int) -> None:
        """Advance every cell by `generations` >= 1.

        The back buffer then holds the generation before, or at radius 1 is undefined.
        """

    @abstractmethod
    def step_tiles(self, generations: int, runs: TileRuns) -> QuadrantMasks:
        """Write the tiles of `runs`, `generations` later, to the back buffer, and nothing else.

        Return each tile's changed quadrants: those in which a cell differs between the generation
        before the one written and the generation after it.

        Above radius 1, a generation more would double the cost. `generations` is then 1, a
        quadrant is changed if it differs from the cells that it overwrites, and tiles near `runs`
        may be written too.
        """

    @abstractmethod
    def swap_buffers(self) -> None: ...

    @abstractmethod
    def clear_buffers(self) -> None: ...

    @abstractmethod
    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        """Return a host copy of a block that lies within the grid."""

    @abstractmethod
    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        """Overwrite a block that lies within the grid. `cells` need not be contiguous."""

    @abstractmethod
    def count_tiles(self, runs: TileRuns) -> TileCounts:
        """Return the number of non-zero cells in each tile of `runs`."""

    @abstractmethod
    def compute_digest_sums(self, runs: TileRuns, first_row: int) -> tuple[int, int]:
        """Return the sums modulo 2**64 of `compute_digest_terms` over the non-zero words of `runs`.

        Row y is hashed as row first_row + y, so that the sums of a universe's partitions add up.
        """

    @abstractmethod
    def render_view(self, viewport: Viewport, counts: TileCounts | None = None) -> ViewImage:
        """Return one byte per block: the state at shift 0, else ceil(255 * population / 4**shift).

        `counts`, indexed [tile row, tile column], is a hint: a tile with count 0 is empty.
        """

    def render_device_view(self, viewport: Viewport) -> DeviceImage | None:
        """Return the image of `render_view` in GPU memory, or None on a host engine."""
        return None


class DeviceTileSet(Protocol):
    """A set of active tiles in device memory, which passes update without waiting for the host."""

    def mark_tiles(self, columns: tuple[int, int], rows: tuple[int, int], pass_count: int) -> None:
        """Activate a rectangle of tiles, given as (start, stop) ranges that may wrap."""

    def run_passes(self, depth: int, pass_count: int) -> None:
        """Step the active tiles, swap the buffers and activate around changes, repeatedly."""

    def count_last_pass(self) -> int:
        """Wait for the last pass, and return its tile count plus its run count."""


class DeviceEngine(Engine):
    """An engine across a bus. It fills, copies and reduces on its device, and returns scalars.

    Any method may raise KernelError, before it changes a cell.
    """

    min_sync_interval = 256

    update_rate: float
    """The cell updates per second of a long step: measured if `is_tuned`, otherwise estimated."""

    is_tuned: bool

    has_device_specific_estimate = True
    """Whether an estimated `update_rate` is from this device's properties, not only its kind."""

    @classmethod
    @abstractmethod
    def count_devices(cls) -> int: ...

    @classmethod
    @abstractmethod
    def select_device(cls, device_index: int) -> type[Self]:
        """Return this engine on another device. The default is device 0."""

    @classmethod
    @abstractmethod
    def get_driver_version(cls) -> str: ...

    @classmethod
    def get_device_kind(cls) -> DeviceKind:
        return "discrete"

    @abstractmethod
    def measure_update_rate(self) -> float:
        """Return the rate of long steps, from the cache or else timed on a scratch soup."""

    @abstractmethod
    def tune_kernels(self) -> None:
        """Time several kernel configurations, then adopt and cache the fastest. Takes seconds."""

    @abstractmethod
    def create_tile_set(self) -> DeviceTileSet: ...

    @abstractmethod
    def fill_box(self, box: Box, density: float, seed: int, first_row: int) -> None:
        """Overwrite `box`, within the grid, with a soup in which row y is row `first_row` + y."""

    @abstractmethod
    def copy_rows(self, source: Self, source_top: int, top: int, row_count: int) -> None:
        """Copy rows between front buffers. `source` is another engine of this class and width."""

    @abstractmethod
    def count_population(self) -> int: ...

    @abstractmethod
    def compute_digest_sums(self, runs: TileRuns | None, first_row: int) -> tuple[int, int]:
        """See `Engine.compute_digest_sums`. None selects the whole grid."""

    @abstractmethod
    def compute_bounding_box(self) -> Box | None: ...

    @abstractmethod
    def read_projections(self) -> tuple[Packed, Packed]:
        """Return a bit for each column, and a bit for each row: whether it has a non-zero cell."""
