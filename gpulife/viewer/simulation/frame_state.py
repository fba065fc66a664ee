"""The immutable state that the worker publishes to the window, and its sampling from a universe."""

import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpulife.errors import ArgumentError
from gpulife.geometry import Box, Grid, Viewport, count_blocks
from gpulife.history import History
from gpulife.imaging.shading import Shading, compute_densities, halve_densities
from gpulife.imaging.tiling import Tiling
from gpulife.imaging.views import Scale
from gpulife.raster import DeviceImage, ViewImage, count_live_cells, count_odd_cells
from gpulife.rules import Rule, Topology
from gpulife.rules.topology import covers_grid
from gpulife.universe import Universe
from gpulife.viewer.simulation.pacing import DutyCycleLimiter

MAX_OVERVIEW_BLOCKS = 256
OVERVIEW_MARGIN_DIVISOR = 16
POPULATION_HISTORY_LENGTH = 300
MAX_SPARSE_POPULATION, MAX_SPARSE_MARKERS = 4096, 160
"""Within these limits, a zoomed-out view lists its non-empty blocks, which are drawn enlarged."""


@dataclass(frozen=True, eq=False)
class RenderedView[Pixels: ViewImage | DeviceImage]:
    """The image of one generation in `viewport`."""

    viewport: Viewport
    image: Pixels
    generation: int
    sparse_markers: tuple[Box, ...] = ()

    def is_cell_live(self, cell: tuple[int, int], tiling: Tiling, has_marks: bool) -> bool:
        """Return False also if the image is zoomed out, is on the device or excludes `cell`."""
        left, top, column_count, row_count, shift = self.viewport
        grid = tiling.covering_grid
        x, y = (cell[0] - left) % grid.width, (cell[1] - top) % grid.height
        if shift or x >= column_count or y >= row_count or not isinstance(self.image, np.ndarray):
            return False
        return bool(self.image[y, x] & 1 if has_marks else self.image[y, x])


DetailView = RenderedView[ViewImage | DeviceImage]
"""The view on the canvas. Its image stays in device memory where possible."""


class SampleOptions(NamedTuple):
    """The optional measurements that the window displays."""

    includes_digest: bool = False
    includes_live_box: bool = False
    selection: Box | None = None


class Summary(NamedTuple):
    """The measurements that read the whole universe, and may therefore lag a run."""

    options: SampleOptions
    overview: RenderedView[ViewImage]
    shading: Shading
    """That of `overview`, at half its resolution."""
    extent: Box | None
    """What `overview` covers: the grid, or the bounding box if an axis is infinite."""
    live_box: Box | None
    """The bounding box, across the seam, if `options` includes it."""
    selection_population: int | None
    """The population of `options.selection`."""


@dataclass(frozen=True)
class FrameState:
    """While a large universe runs, `summary` and `population` may lag `generation`."""

    grid: Grid | None
    """None if an axis is infinite."""
    topology: Topology
    rule: Rule
    engine: str
    """The algorithm that is running."""
    requested_engine: str
    generation: int
    generation_rate: float | None
    """Generations per second, or None once a pause has taken effect."""
    can_undo: bool
    can_redo: bool
    can_reset: bool
    detail: DetailView | None
    summary: Summary
    active_cell_count: int | None
    """The cells that a generation computes, without skipped tiles. None for HashLife."""
    population_history: tuple[tuple[int, int], ...]
    """Recent (generation, population) samples."""
    digest: str | None = None
    load_count: int = 0
    """Identifies the universe, so that its views are not compared with another's."""

    @property
    def tiling(self) -> Tiling:
        return Tiling.from_topology(self.topology)

    @property
    def population(self) -> int:
        return self.population_history[-1][1]


class FrameSampler:
    """Builds `frame`, and caches its views until the cells change."""

    def __init__(self, frame_seconds: float) -> None:
        self.frame: FrameState | None = None
        self._detail_limiter = DutyCycleLimiter(0.3, 0.8 * frame_seconds)
        self._summary_limiter = DutyCycleLimiter(0.06, 0)
        self._populations: deque[tuple[int, int]] = deque(maxlen=POPULATION_HISTORY_LENGTH)
        self._detail: DetailView | None = None
        self._summary: Summary | None = None
        self._load_count = 0
        self.options = SampleOptions()
        self.invalidate_views()

    def invalidate_views(self) -> None:
        self._is_detail_stale = self._is_summary_stale = True

    def clear_samples(self) -> None:
        self._populations.clear()
        self._detail = self._summary = None
        self._load_count += 1

    def compute_next_update_time(self, viewport: Viewport | None, is_running: bool) -> float:
        """Return the time at which `update_frame` is next due, which may be infinite."""
        has_moved = viewport not in (None, self._detail and self._detail.viewport)
        if self.frame is None or is_running != (self.frame.generation_rate is not None):
            return -math.inf
        if is_running:
            is_stale = has_moved or self._is_detail_stale
            return self._detail_limiter.next_time if is_stale else math.inf
        is_stale = has_moved or self._is_summary_stale or self.frame.summary.options != self.options
        return -math.inf if is_stale else math.inf

    def update_frame(
        self, history: History, viewport: Viewport | None, on_device: bool, rate: float | None
    ) -> FrameState:
        """Return a new `frame`. If `rate` is None (paused), the summary is never left stale."""
        universe = history.universe
        start_time = time.perf_counter()
        is_summary_due = rate is None or start_time >= self._summary_limiter.next_time
        has_changed = self._is_detail_stale
        options = self.options
        if (
            self._summary is None
            or self._summary.options != options
            or (self._is_summary_stale and is_summary_due)
        ):
            self._record_population(universe)
            self._summary = _compute_summary(universe, options, self._summary, rate is not None)
            self._is_summary_stale = False
            self._summary_limiter.record_interval(start_time, time.perf_counter())
        start_time = time.perf_counter()
        if viewport and (has_changed or not self._detail or self._detail.viewport != viewport):
            self._detail = self._render_detail(universe, viewport, on_device)
        self._is_detail_stale = False
        self._detail_limiter.record_interval(start_time, time.perf_counter())
        self.frame = FrameState(
            get_grid(universe),
            universe.topology,
            universe.rule,
            universe.engine,
            universe.requested_engine,
            universe.generation,
            rate,
            history.can_undo,
            history.can_redo,
            history.can_reset,
            self._detail,
            self._summary,
            universe.active_cell_count,
            tuple(self._populations),
            None if has_changed or self.frame is None else self.frame.digest,
            self._load_count,
        )
        return self.frame

    def add_digest(self, frame: FrameState, universe: Universe) -> FrameState:
        self.frame = replace(frame, digest=universe.digest())
        return self.frame

    def _record_population(self, universe: Universe) -> None:
        while self._populations and self._populations[-1][0] >= universe.generation:
            self._populations.pop()
        self._populations.append((universe.generation, universe.population))

    def _render_detail(self, universe: Universe, viewport: Viewport, on_device: bool) -> DetailView:
        # In a quadtree's view, one block may hold any population, such as the ash of a soup.
        is_sparse = viewport.shift > 0 and (
            universe.engine == "hashlife" or self._populations[-1][1] <= MAX_SPARSE_POPULATION
        )
        tiling = Tiling.from_topology(universe.topology)
        if tiling.is_composed(viewport):
            image = tiling.compose_view(viewport, universe.render_view)
        elif (
            on_device and not is_sparse and (device_image := universe.render_device_view(viewport))
        ):
            return RenderedView(viewport, device_image, universe.generation)
        else:
            image = universe.render_view(viewport)
        markers = _find_sparse_markers(image, viewport, tiling) if is_sparse else ()
        return RenderedView(viewport, image, universe.generation, markers)


def get_grid(universe: Universe) -> Grid | None:
    surface = universe.surface
    return surface and Grid(surface.width, surface.height, universe.rule.plane_count, surface.wraps)


def _compute_summary(
    universe: Universe, options: SampleOptions, previous: Summary | None, is_running: bool
) -> Summary:
    grid, selection = get_grid(universe), options.selection
    tiling = Tiling.from_topology(universe.topology)
    extent = tiling.bounds if grid else universe.bounding_box()
    population = None
    # The selection may belong to the previous universe.
    with suppress(ArgumentError):
        if selection:
            is_everything = covers_grid(selection, universe.topology)
            region = universe.get_region(selection)
            count_cells = count_odd_cells if universe.rule.has_marks else count_live_cells
            population = universe.population if is_everything else count_cells(region)
    overview = _render_overview(universe, tiling, extent or Box(0, 0, 1, 1))
    history = previous.shading if previous else None
    viewport = overview.viewport
    densities, viewport = halve_densities(
        compute_densities(overview.image, viewport.shift), viewport
    )
    return Summary(
        options,
        overview,
        Shading.create(
            densities, viewport, universe.generation, tiling.covering_grid, is_running, history
        ),
        extent,
        universe.bounding_box(across_seam=True) if options.includes_live_box else None,
        population,
    )


def _render_overview(universe: Universe, tiling: Tiling, extent: Box) -> RenderedView[ViewImage]:
    x, y, width, height = extent
    # An infinite axis has a margin, and makes a square that keeps its shape as the pattern grows.
    side = max(tiling.width or width, tiling.height or height)
    side += 2 * (side // OVERVIEW_MARGIN_DIVISOR + 1)
    x, width = (0, tiling.width) if tiling.width else (x - (side - width) // 2, side)
    y, height = (0, tiling.height) if tiling.height else (y - (side - height) // 2, side)
    shift = Scale.fit_size(width, height, MAX_OVERVIEW_BLOCKS, 1).shift
    block_counts = count_blocks(width, shift), count_blocks(height, shift)
    viewport = Viewport(x >> shift, y >> shift, *block_counts, shift)
    return RenderedView(viewport, universe.render_view(viewport), universe.generation)


def _find_sparse_markers(image: ViewImage, viewport: Viewport, tiling: Tiling) -> tuple[Box, ...]:
    if np.count_nonzero(image) > MAX_SPARSE_MARKERS:
        return ()
    left, top, column_count, _, shift = viewport
    positions = (divmod(index, column_count) for index in np.flatnonzero(image).tolist())
    blocks = [(left + x, top + y) for y, x in positions]
    x_count, y_count = (period and count_blocks(period, shift) for period in tiling.periods)
    blocks = [(x % x_count if x_count else x, y % y_count if y_count else y) for x, y in blocks]
    return tuple(Box(x << shift, y << shift, 1 << shift, 1 << shift) for x, y in blocks)
