"""The stepping and tuning of every GPU engine. A subclass provides the device and the compiler."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import ClassVar, Self

import numpy as np

from gpulife.engines.base import DeviceEngine, QuadrantMasks, TileRuns
from gpulife.engines.gpu import autotune, live_reader, self_test, tile_kernels
from gpulife.engines.gpu.cells import GpuCells
from gpulife.engines.gpu.columns import StepArguments
from gpulife.engines.gpu.device import LoadedKernel
from gpulife.engines.gpu.ir import THREADS_PER_BLOCK, WARP_SIZE, Kernel
from gpulife.engines.gpu.kernel_cache import load_verified_kernel
from gpulife.engines.gpu.launch_config import KernelConfigs, compute_launch_geometry, count_warps
from gpulife.engines.gpu.range_edges import estimate_instruction_count
from gpulife.engines.gpu.range_kernel import RANGE_CONFIGS, generate_range_kernel
from gpulife.engines.gpu.step_kernel import (
    HALF_TILE_HEIGHT,
    KernelConfig,
    generate_step_kernel,
)
from gpulife.engines.gpu.tile_set import GpuTileSet, list_buffer_sizes
from gpulife.errors import SizeError
from gpulife.geometry import (
    WORD_BITS,
    Grid,
    round_up,
)
from gpulife.rules import Rule
from gpulife.rules.compiler import compile_rule
from gpulife.rules.range_family import RangeFamily

MAX_HEIGHT = 2**31
"""Kernels hold row indices, including those of the halo, in 32 bits."""

_LIFE_INSTRUCTION_COUNT = 10

_RESERVED_BYTES = 64 << 20
"""For kernel code, run tables and view images."""


class GpuEngine(GpuCells):
    max_width: ClassVar[int]
    has_wide_atomics: ClassVar[bool] = True
    """Whether both halves of the result of `fetch_and_add` are from one instant."""

    def __init__(self, grid: Grid, rule: Rule, threads: int | None = None) -> None:
        super().__init__(grid, rule, threads)
        self._step_arguments = StepArguments(
            front_buffer=0,
            back_buffer=0,
            width=grid.width,
            height=grid.height,
            word_count=grid.word_count,
            plane_bytes=grid.packed_bytes // grid.plane_count,
            repeat_mask=sum(1 << bit for bit in range(0, WORD_BITS, grid.width)),
            opaque_one=1,
            row_block_height=HALF_TILE_HEIGHT,
            run_table=0,
            warp_count=0,
            changed_quadrants=0,
        )
        self.set_rule(rule)
        self.clear_buffers()

    @classmethod
    def check_support(cls, grid: Grid, rule: Rule) -> None:
        max_width = min(cls.max_width, live_reader.MAX_WIDTH) if rule.radius > 1 else cls.max_width
        if grid.width > max_width or grid.height > MAX_HEIGHT:
            raise SizeError(
                f"size must be at most {max_width}x{MAX_HEIGHT} on a GPU, "
                f"got {grid.width}x{grid.height}: use the cpu engine"
            )
        if (max_bytes := cls.get_max_packed_bytes()) and grid.packed_bytes > max_bytes:
            raise SizeError(
                f"one buffer of the {cls.name} engine holds at most {max_bytes:,} bytes, "
                f"got {grid.packed_bytes:,} for {grid.width}x{grid.height} cells"
            )

    @abstractmethod
    def compile_kernel(self, kernel: Kernel) -> LoadedKernel: ...

    @abstractmethod
    def get_version_key(self) -> str:
        """Return text that changes with the driver, the compiler and the kernels' source."""

    @abstractmethod
    def estimate_update_rate(self) -> float: ...

    @abstractmethod
    def list_depths(self) -> list[int]:
        """Return the generation counts per launch that tuning compares."""

    @abstractmethod
    def select_configs(self, depth: int | None = None) -> KernelConfigs:
        """Return the step kernels for `depth`, or for the depth that is estimated to be best."""

    @abstractmethod
    def list_variants(self, config: KernelConfig) -> Iterable[KernelConfig]:
        """Return the other ways to generate `config` that tuning compares."""

    @classmethod
    @cache
    def select_device(cls, device_index: int) -> type[Self]:
        return type(cls.__name__, (cls,), {"device_index": device_index}) if device_index else cls

    @classmethod
    def get_device_name(cls) -> str:
        return cls.open_device().name

    @classmethod
    def get_driver_version(cls) -> str:
        return cls.open_device().driver_version

    @classmethod
    def get_free_bytes(cls) -> int:
        return cls.open_device().get_free_bytes()

    @classmethod
    def compute_required_bytes(cls, grid: Grid) -> int:
        # Per tile: 2 bytes of results, and 2 for the population sums of a zoomed-out view.
        scratch_bytes = 4 * grid.word_count * grid.tile_row_count + sum(list_buffer_sizes(grid))
        return 2 * grid.packed_bytes + scratch_bytes + _RESERVED_BYTES

    def set_rule(self, rule: Rule) -> None:
        super().set_rule(rule)
        is_range_rule = isinstance(rule.family, RangeFamily)
        # The rate of a rule with no circuit is estimated relative to Life's.
        self.circuit = compile_rule(Rule() if is_range_rule else rule, 3)
        self._tuning_key = f"{self.device.name} {rule} {self.grid.wraps} {self.get_version_key()}"
        tuning = autotune.load_tuning(self._tuning_key)
        self.is_tuned = tuning is not None
        self._apply_tuning(tuning or self._estimate_tuning())

    def _estimate_tuning(self) -> autotune.Tuning:
        family, rate = self.rule.family, self.estimate_update_rate()
        if not isinstance(family, RangeFamily):
            return autotune.estimate_tuning(self.select_configs(), rate)
        rate *= _LIFE_INSTRUCTION_COUNT / estimate_instruction_count(family)
        return autotune.estimate_tuning(RANGE_CONFIGS, rate, family.radius)

    def measure_update_rate(self) -> float:
        if self.is_tuned:
            return self.update_rate
        return autotune.measure_untuned_rate(self._tuning_key, self._create_scratch_engine)

    def _create_scratch_engine(self, side: int) -> Self:
        return type(self)(replace(self.grid, width=side, height=side), self.rule)

    def tune_kernels(self) -> None:
        if self.kernel_configs is RANGE_CONFIGS:
            # This kernel has no variants, so only its rate is unknown.
            with suppress(SizeError):
                rate = self.measure_update_rate()
                self._apply_tuning(autotune.estimate_tuning(RANGE_CONFIGS, rate, self.rule.radius))
            self.is_tuned = True
            return
        self.is_tuned = True  # Even without free memory for a scratch engine, so as not to retry.
        # Another engine, such as that of another partition, may have tuned since `set_rule`.
        if tuning := autotune.load_tuning(self._tuning_key):
            self._apply_tuning(tuning)
            return
        is_software = self.get_device_kind() == "software"
        for side in autotune.SCRATCH_SIDES[-1 if is_software else 0 :]:
            with suppress(SizeError):
                tuning = autotune.measure_tuning(self._create_scratch_engine(side))
                autotune.store_tuning(self._tuning_key, tuning)
                self._apply_tuning(tuning)
                return

    def _apply_tuning(self, tuning: autotune.Tuning) -> None:
        self.kernel_configs, self.update_rate, self.tile_costs = tuning
        self.tile_depths = tuple(config.generations for config in self.kernel_configs.tiled)
        min_depth = DeviceEngine.pass_depth if self.rule.radius == 1 else 1
        self.pass_depth = round_up(min_depth, self.kernel_configs.dense[0].generations)

    def prepare_kernels(self, generations: int, include_tiles: bool) -> None:
        # A long step is divided into batches, whose remainders may need any shallower kernel.
        for config in self.kernel_configs.dense + self.kernel_configs.tiled * include_tiles:
            if config.generations <= generations:
                self._load_step_kernel(config)
        if include_tiles:
            self.load_kernel(tile_kernels.get_collect_generator(self.has_wide_atomics))
            self.load_kernel(tile_kernels.generate_mark_neighbours_kernel)

    def step(self, generations: int) -> None:
        plan = []
        for config in self.kernel_configs.dense:
            pass_count, generations = divmod(generations, config.generations)
            if pass_count:
                self._load_step_kernel(config)  # A failure must precede the first launch.
                plan.append((config, pass_count))
        for config, pass_count in plan:
            self.run_dense_passes(config, pass_count)

    def run_dense_passes(self, config: KernelConfig, pass_count: int) -> None:
        kernel = self._load_step_kernel(config)
        height, warp_count = compute_launch_geometry(
            self.grid, config, kernel.resident_warp_count, self.rule.radius
        )
        constants = self._step_arguments._replace(row_block_height=height)[2:]
        for _ in range(pass_count):
            kernel.launch(warp_count * WARP_SIZE, (*self._get_buffer_pointers(), *constants))
            self.swap_buffers()

    def step_tiles(self, generations: int, runs: TileRuns) -> QuadrantMasks:
        table_pointer, tile_count = self._upload_runs(runs)
        half_masks = np.empty((tile_count, 2), np.uint8)
        results = self.reserve_scratch("results", half_masks.nbytes)
        self.bind_tile_kernel(generations, table_pointer, results.pointer, tile_count, len(runs))()
        results.download(half_masks)
        return half_masks[:, 0] | half_masks[:, 1] << np.uint8(2)

    def bind_tile_kernel(
        self, depth: int, run_table: int, results: int, max_tile_count: int, max_run_count: int
    ) -> Callable[[], None]:
        """Return a function that launches a pass over the runs at the address `run_table`."""
        config = self.kernel_configs.tiled[self.tile_depths.index(depth)]
        kernel = self._load_step_kernel(config)
        slot_count = max_tile_count + config.halo_slot_count * max_run_count
        max_warp_count = 2 * count_warps(slot_count, config)
        warp_count = round_up(
            min(max_warp_count, kernel.resident_warp_count), THREADS_PER_BLOCK // WARP_SIZE
        )
        constants = self._step_arguments._replace(
            run_table=run_table, warp_count=warp_count, changed_quadrants=results
        )[2:]
        return lambda: kernel.launch(
            warp_count * WARP_SIZE, (*self._get_buffer_pointers(), *constants)
        )

    def create_tile_set(self) -> GpuTileSet:
        return GpuTileSet(self)

    def load_kernel(self, generate_kernel: Callable[[], Kernel]) -> LoadedKernel:
        """Return a rule-independent kernel, which is compiled and tested on its first use."""
        run_self_test = partial(self_test.verify_kernel, generate_kernel, self)
        return load_verified_kernel(self, generate_kernel, generate_kernel, run_self_test)

    def _load_step_kernel(self, config: KernelConfig) -> LoadedKernel:
        # The row limit changes the launch geometry but not the code.
        key = rule, wraps, config = self.rule, self.grid.wraps, _remove_row_limit(config)
        return load_verified_kernel(
            self,
            key,
            partial(_generate_rule_kernel, rule, wraps, config),
            partial(self_test.verify_step, type(self), rule, wraps, config),
        )


def _generate_rule_kernel(rule: Rule, wraps: bool, config: KernelConfig) -> Kernel:
    if isinstance(rule.family, RangeFamily):
        return generate_range_kernel(rule.family, wraps, config.is_tiled)
    return generate_step_kernel(compile_rule(rule, config.fan_in), wraps, config)


@cache
def _remove_row_limit(config: KernelConfig) -> KernelConfig:
    return replace(config, max_rows_per_lane=None)
