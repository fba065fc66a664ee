"""The interface that every backend implements.

A box may wrap around the edges, and is no larger than the grid. Callers validate the arguments.
"""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

from gpulife.geometry import Box, Grid, Viewport
from gpulife.raster import DeviceImage, Raster, ViewImage
from gpulife.rules import Rule

StampMode = Literal["or", "xor", "replace"]

SOUP_BYTES_PER_CELL = 0.2
"""In a quadtree, for each plane."""


class BackendConfig(NamedTuple):
    """The options that decide how a universe is computed, and never its cells."""

    backend: str = "auto"
    engine: str = "auto"
    threads: int | None = None
    skip_settled: bool = True
    expected_generations: int | None = None
    node_rank: int = 0
    """The index of this process among those of its job on this machine."""
    memory_limit: int | None = None
    """The bytes to use on the engine's device; on the CPU, in total."""


class Backend(ABC):
    """Holds the cells of `grid`, or of the infinite plane if that is None."""

    engine_name: str

    can_skip_periods = False
    """Whether a `PeriodFinder` may speed up its long steps."""

    compile_seconds = 0.0
    """The time that steps have spent on compiling kernels for a change of algorithm."""

    def __init__(self, config: BackendConfig, grid: Grid | None, rule: Rule) -> None:
        self.config, self.grid, self.rule = config, grid, rule

    @classmethod
    def create(cls, config: BackendConfig, grid: Any, rule: Rule) -> "Backend":
        """Return an empty backend, which may be of a simpler class if that suffices."""
        return cls(config, grid, rule)

    @classmethod
    @abstractmethod
    def check_support(cls, config: BackendConfig, grid: Any, rule: Rule) -> None:
        """Raise GpulifeError unless this backend can run `rule` on `grid` with `config`."""

    @property
    @abstractmethod
    def pass_depth(self) -> int:
        """`Engine.pass_depth` of the active engine."""

    @property
    def active_cell_count(self) -> int | None:
        """See `Universe.active_cell_count`."""
        return None

    @property
    def delegate(self) -> "Backend":
        """The backend that holds the cells now: this one, unless it only forwards."""
        return self

    @abstractmethod
    def advance(self, max_generations: int, step_length: int) -> int:
        """Run one short batch of up to `max_generations` generations, and return its length.

        `step_length` is the generation count of the whole step, for the cost model. HashLife
        returns 0 while a long jump is under way.
        """

    def set_generation(self, generation: int) -> None:  # noqa: B027
        """Note a jump of the counter, whose parity is the background of a B0 rule on the plane."""

    @abstractmethod
    def prepare_kernels(self, generations: int) -> None: ...

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def clear_cells(self) -> None: ...

    @abstractmethod
    def set_rule(self, rule: Rule) -> None:
        """Switch to `rule`, which has the same plane count."""

    @abstractmethod
    def count_population(self) -> int:
        """Return the number of non-zero cells, which includes the marks of a History rule."""

    @abstractmethod
    def compute_bounding_box(self, across_seam: bool) -> Box | None: ...

    @abstractmethod
    def compute_digest_sums(self) -> tuple[int, int]: ...

    @abstractmethod
    def render_view(self, viewport: Viewport) -> ViewImage: ...

    def render_device_view(self, viewport: Viewport) -> DeviceImage | None:
        return None

    @abstractmethod
    def get_region(self, box: Box) -> Raster:
        """Return the cells of `box`, which are valid until the next step or edit."""

    @abstractmethod
    def stamp_raster(self, box: Box, raster: Raster, mode: StampMode) -> None:
        """Write `raster`, which has the size of `box` and any plane count."""

    @abstractmethod
    def fill_box(self, box: Box, density: float, seed: int) -> None: ...

    @abstractmethod
    def erase_box(self, box: Box) -> None: ...

    @abstractmethod
    def copy_from(self, source: "Backend") -> None:
        """Copy the cells of `source`, which has the same size, into this empty backend."""
