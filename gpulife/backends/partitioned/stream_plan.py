"""Sizes the streamed partitions of a grid for the memory of the host and of the devices."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from gpulife.backends.partitioned.host_store import HostStore
from gpulife.backends.partitioned.partition import TESTED_GENERATIONS
from gpulife.engines.base import DeviceEngine, Engine
from gpulife.engines.partition_layout import PartitionLayout
from gpulife.engines.registry import compute_reserved_bytes, find_max_side, get_available_bytes
from gpulife.errors import SizeError
from gpulife.geometry import TILE_SIZE, Grid, ceil_div, round_up
from gpulife.rules import Rule
from gpulife.system.memory import format_size

MAX_CPU_HALO_HEIGHT, MAX_GPU_HALO_HEIGHT = 256, 2048
"""A visit of this many generations takes far longer than its copies, on the fastest device."""
_WINDOW_HALO_RATIO = 32
"""A window this many times as high as a halo does 6% of redundant work."""
_MIN_EFFICIENT_WINDOW_BYTES = 32 << 20
_WORKERS_PER_GPU = 2
"""One steps while the other transfers."""
_CPU_BUFFER_FRACTION, _GPU_BUFFER_FRACTION, _BASE_BUFFER_BYTES = 0.08, 0.5, 200 * 10**6
"""The host memory for buffers: a fraction of the cells, plus a constant."""


class StreamPlan(NamedTuple):
    layout: PartitionLayout
    worker_classes: list[type[Engine]]

    @property
    def window_grid(self) -> Grid:
        """The grid of each worker. Its last tile row is as high as the universe's."""
        grid = self.layout.get_max_engine_grid()
        return replace(grid, height=grid.height - -self.layout.grid.height % TILE_SIZE)


class _Budget:
    """Tests window heights against the memory that is free now."""

    def __init__(
        self, devices: list[type[Engine]], memory_limit: int | None, radius: int = 1
    ) -> None:
        self.min_halo_height = round_up(TESTED_GENERATIONS * radius, TILE_SIZE)
        self.device = devices[0]
        self.is_gpu = issubclass(self.device, DeviceEngine)
        self.worker_classes = devices * (_WORKERS_PER_GPU if self.is_gpu else 1)
        self.max_halo_height = MAX_GPU_HALO_HEIGHT if self.is_gpu else MAX_CPU_HALO_HEIGHT
        self.host_bytes = get_available_bytes(HostStore, None if self.is_gpu else memory_limit)
        self.device_bytes = min(get_available_bytes(device, memory_limit) for device in devices)
        self.max_packed_bytes = min(device.get_max_packed_bytes() or 2**64 for device in devices)
        self._shares_memory = not (
            issubclass(self.device, DeviceEngine) and self.device.get_device_kind() == "discrete"
        )

    def select_halo_height(self, window_height: int) -> int:
        height = min(self.max_halo_height, round_up(window_height // _WINDOW_HALO_RATIO, TILE_SIZE))
        return max(self.min_halo_height, height)

    def get_min_window(self, grid: Grid) -> Grid:
        # An even division may nearly halve a partition, and none may be lower than a halo.
        return replace(grid, height=4 * self.min_halo_height - TILE_SIZE + grid.height % TILE_SIZE)

    def compute_device_bytes(self, window: Grid) -> int:
        compute_bytes = self.device.compute_required_bytes
        if not self.is_gpu:
            return compute_bytes(window)
        reserved_bytes = compute_reserved_bytes(self.device)
        return _WORKERS_PER_GPU * (compute_bytes(window) - reserved_bytes) + reserved_bytes

    def compute_buffer_bytes(self, window: Grid) -> int:
        """Return the host memory that a sweep needs beside the cells."""
        worker_count = len(self.worker_classes)
        row_count = (2 * worker_count + 2) * self.select_halo_height(window.height)
        row_count += self.is_gpu * worker_count * window.height
        byte_count = replace(window, height=row_count).packed_bytes
        return byte_count + self._shares_memory * self.compute_device_bytes(window)

    def fits_window(self, window: Grid, max_buffer_bytes: float) -> bool:
        return (
            window.packed_bytes <= self.max_packed_bytes
            and self.compute_device_bytes(window) <= self.device_bytes
            and self.compute_buffer_bytes(window) <= max_buffer_bytes
        )

    def fits_grid(self, grid: Grid) -> bool:
        spare_bytes = self.host_bytes - HostStore.compute_required_bytes(grid)
        return self.fits_window(self.get_min_window(grid), spare_bytes)


def compute_max_streamed_side(devices: list[type[Engine]]) -> int:
    """Return the side of the largest square grid that can be streamed through `devices`."""
    return find_max_side(_Budget(devices, None).fits_grid, 1)


def plan_streaming(
    devices: list[type[Engine]],
    grid: Grid,
    rule: Rule,
    memory_limit: int | None,
    is_allocated: bool = False,
) -> StreamPlan:
    """Return the plan, or raise SizeError.

    With `is_allocated`, the cells are already in host memory.
    """
    budget = _Budget(devices, memory_limit, rule.radius)
    if grid.height < 2 * budget.min_halo_height:
        raise SizeError(f"streaming needs a height of at least {2 * budget.min_halo_height}")
    window, tile_row_count = budget.get_min_window(grid), grid.height // TILE_SIZE
    store_bytes = HostStore.compute_required_bytes(grid)
    spare_bytes = budget.host_bytes - store_bytes
    if is_allocated:
        # Untouched pages still count as free, so the rest of the free memory may be theirs.
        min_bytes = max(store_bytes // 10, budget.compute_buffer_bytes(window))
        spare_bytes = max(spare_bytes, min(HostStore.get_free_bytes(), min_bytes))
    if not budget.fits_window(window, spare_bytes):
        raise SizeError(_describe_shortage(budget, grid, spare_bytes))

    fraction = _GPU_BUFFER_FRACTION if budget.is_gpu else _CPU_BUFFER_FRACTION
    free_bytes = HostStore.get_free_bytes() - store_bytes * (not is_allocated)
    buffer_bytes = min(spare_bytes, fraction * store_bytes + _BASE_BUFFER_BYTES, free_bytes / 2)
    max_height = max(
        2 * _WINDOW_HALO_RATIO * budget.max_halo_height,
        _MIN_EFFICIENT_WINDOW_BYTES // replace(grid, height=1).packed_bytes,
    )
    heights = range(window.height, max_height + TILE_SIZE, TILE_SIZE)
    index = bisect_left(
        heights,
        True,
        1,
        key=lambda h: not budget.fits_window(replace(grid, height=h), buffer_bytes),
    )
    halo_height = budget.select_halo_height(height := heights[index - 1])
    count = max(2, ceil_div(tile_row_count, (height - 2 * halo_height) // TILE_SIZE))
    halo_height = min(halo_height, budget.select_halo_height(grid.height // count))
    plan = StreamPlan(PartitionLayout(grid, count, halo_height, rule.radius), budget.worker_classes)
    for device in devices:
        device.check_support(plan.window_grid, rule)
    return plan


def _describe_shortage(budget: _Budget, grid: Grid, spare_bytes: int) -> str:
    window, side = budget.get_min_window(grid), find_max_side(budget.fits_grid, grid.plane_count)
    if (buffer_bytes := budget.compute_buffer_bytes(window)) <= spare_bytes:
        if window.packed_bytes > budget.max_packed_bytes:
            return f"streaming needs {window.height} rows in one buffer"
        reserved_bytes = compute_reserved_bytes(budget.device)
        device_bytes = budget.compute_device_bytes(window) - reserved_bytes
        return f"streaming needs {format_size(device_bytes)} for buffers of {window.height} rows"
    required_bytes = HostStore.compute_required_bytes(grid) + buffer_bytes
    return (
        f"streaming needs {format_size(required_bytes)} of host memory and has "
        f"{format_size(budget.host_bytes)}, enough for {side}x{side}"
    )
