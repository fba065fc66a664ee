"""`Universe`, the public class, with its conversions, copies and measurements."""

from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpulife.backends import measurements
from gpulife.backends.array_exchange import (
    export_states,
    find_cuda_engine,
    import_states,
    select_cuda_engine,
)
from gpulife.backends.measurements import DensityMap
from gpulife.dlpack import (
    CPU_DEVICE,
    CUDA_DEVICE_TYPE,
    DeviceArray,
    borrow_cuda_array,
    convert_to_numpy,
    mark_as_copy,
)
from gpulife.errors import ArgumentError, SizeError
from gpulife.geometry import BoxLike, Viewport
from gpulife.pattern import Pattern
from gpulife.pattern.tile_rows import reduce_to_two_states
from gpulife.raster import (
    CompressedRaster,
    DeviceImage,
    States,
    ViewImage,
    unpack_raster,
)
from gpulife.rules import Rule
from gpulife.rules.topology import append_required_suffix, describe_topology
from gpulife.system.memory import require_memory
from gpulife.universe.cycle_search import Cycle, CycleSearch
from gpulife.universe.editing import EditableUniverse
from gpulife.validation import require_int


class Universe(EditableUniverse):
    """Cells under a rule: on a torus, on a plane with a dead border, or on the infinite plane.

    A suffix of `rule`, as in B3/S23:K30*,20, selects one of Golly's other surfaces.

    With a size, cell (0, 0) is at the top left, and coordinates wrap unless `wraps` is False. With
    none, coordinates are Golly's, and under B0 the cells are those that differ from the background.
    x increases rightwards and y downwards. A box is (x, y, width, height); the default box is the
    whole grid, or the infinite plane's bounding box. Use a universe from one thread at a time.

    `engine` is auto, gpu, cuda, cupy, wgpu, cpu, hashlife or reference. A GPU engine may name its
    devices, as in cuda:1, cuda:0,1 or wgpu:all. `threads` limits the CPU cores used.
    `skip_settled=False` computes every cell in every generation, for benchmarks.
    `backend` is auto or, inside `join_mpi_job`, mpi (one engine for each rank).
    `expected_generations` tells "auto" how long the job is, so that it can choose before a fill.
    `memory_limit` is the number of bytes to use on the engine's device; on the CPU, in total.

    `name`, `author` and `comments` are writable, and are kept from `load` to `save`.
    """

    @classmethod
    def from_array(
        cls,
        cells: ArrayLike,
        rule: Rule | str = "B3/S23",
        engine: str = "auto",
        *,
        threads: int | None = None,
        wraps: bool | None = None,
        memory_limit: int | None = None,
    ) -> "Universe":
        """Return a universe with the size and states of `cells`, a 2-D array indexed [y, x].

        In an array of only 0 and 255, 255 means live unless `rule` has that state.
        For an array on a CUDA device, the engine "auto" selects that device.
        """
        create = partial(cls, rule=rule, threads=threads, wraps=wraps, memory_limit=memory_limit)
        if borrowed := borrow_cuda_array(cells):
            if engine == "auto":
                engine = select_cuda_engine(borrowed.device_index) or engine
            universe = create(*borrowed.shape[::-1], engine=engine)
            if import_states(universe.backend, borrowed):
                universe._record_edit()
                return universe
            del universe
        if hasattr(cells, "__dlpack__"):
            cells = convert_to_numpy(cells)
        pattern = Pattern.from_array(cells)
        universe = create(pattern.width, pattern.height, engine=engine)
        is_mask = pattern.plane_count == 8 and np.isin(cells, (0, 255)).all()
        if is_mask and universe.rule.state_count <= 255:
            pattern = Pattern.from_raster(reduce_to_two_states(pattern))
        universe.stamp(pattern, 0, 0)
        return universe

    def cell(self, x: int, y: int) -> int:
        """Return the state of cell (x, y)."""
        return int(self.to_array((x, y, 1, 1))[0, 0])

    def to_pattern(self, box: BoxLike | None = None) -> Pattern:
        """Return a copy of `box` with the rule, and by default the name, author and comments."""
        resolved_box = self._resolve_box(box)
        pattern = replace(
            Pattern.from_raster(self._backend.get_region(resolved_box)), rule=self.rule
        )
        if not self._surface:
            pattern = replace(pattern, position=resolved_box[:2])
        if box is not None:
            return pattern
        return replace(pattern, name=self.name, author=self.author, comments=self.comments)

    def to_array(self, box: BoxLike | None = None) -> States:
        """Return the states of `box` as a uint8 array indexed [y, x]."""
        _, _, width, height = box = self._resolve_box(box)
        if not self._surface or self.engine == "hashlife":
            require_memory(width * height, f"an array of {width}x{height} cells")
        return unpack_raster(self._backend.get_region(box))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("copy=False is impossible: a universe stores its cells as bits")
        return np.asarray(self.to_array(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        engine = find_cuda_engine(self._backend)
        return (CUDA_DEVICE_TYPE, engine.device_index) if engine else CPU_DEVICE

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Export a copy of the states, as `to_array` has them, on `__dlpack_device__`."""
        if copy is False:
            raise BufferError("copy=False is impossible: a universe stores its cells as bits")
        engine = None if dl_device == CPU_DEVICE else find_cuda_engine(self._backend)
        states = export_states(engine) if engine else self.to_array()
        return mark_as_copy(states.__dlpack__(max_version=max_version, dl_device=dl_device))

    def count_differences(self, other: "Universe") -> int:
        """Return the number of cells whose state differs in `other`, which has the same size."""
        if not isinstance(other, Universe):
            raise ArgumentError(f"other must be a Universe, got {type(other).__name__}")
        if (self.width, self.height) != (other.width, other.height):
            raise SizeError(f"the sizes must be equal, got {self!r} and {other!r}")
        return measurements.count_differences(self._backend, other._backend)

    @overload
    def compute_density_map(self, block_size: int, box: BoxLike | None = None) -> DensityMap: ...

    @overload
    def compute_density_map(
        self, block_size: int, box: BoxLike | None = None, *, on_device: bool
    ) -> DensityMap | DeviceArray: ...

    def compute_density_map(
        self, block_size: int, box: BoxLike | None = None, *, on_device: bool = False
    ) -> DensityMap | DeviceArray:
        """Return the population per cell in each square block of `box`, indexed [y, x].

        Blocks start at the top-left cell, and those at the far edges may be smaller. With
        `on_device`, a CUDA engine keeps the whole grid's map in its memory, for `from_dlpack`.
        """
        block_size, box = require_int(block_size, "block_size", 1), self._resolve_box(box)
        block_size = min(block_size, max(1, box.width, box.height))
        is_on_device = (
            on_device and find_cuda_engine(self._backend) and box == self.get_default_box()
        )
        array = is_on_device and measurements.compute_device_density_map(self._backend, block_size)
        return array or measurements.compute_density_map(self._backend, box, block_size)

    def run_until_stable(self, max_generations: int) -> Cycle | None:
        """Step to the first generation that repeats one since this call, and return the cycle.

        Return None, `max_generations` later, if none of those generations repeats.
        """
        end_generation = self.generation + require_int(max_generations, "max_generations", 0)
        self.prepare(max_generations)
        search = CycleSearch(self)
        search.run_to(end_generation)
        cycle = search.cycle
        return cycle if cycle and cycle.first_repeat <= end_generation else None

    def render_view(self, viewport: Viewport) -> ViewImage:
        """Return an image with one byte for each block of `viewport`: see `Engine.render_view`."""
        return self._backend.render_view(viewport)

    def render_device_view(self, viewport: Viewport) -> DeviceImage | None:
        """Return the image of `render_view` in GPU memory, or None if it cannot stay there."""
        return self._backend.render_device_view(viewport)

    def copy(self, engine: str | None = None) -> "Universe":
        """Return an independent copy in this process, on `engine` if specified."""
        duplicate = self._bind_constructor()(engine=engine or self.requested_engine)
        duplicate.generation = self.generation
        duplicate.name, duplicate.author, duplicate.comments = self.name, self.author, self.comments
        duplicate._backend.copy_from(self._backend)
        duplicate._soup = self._soup
        return duplicate

    def _bind_constructor(self) -> partial["Universe"]:
        """Return a constructor of empty universes with this one's topology, rule and options."""
        return partial(
            Universe,
            self.width,
            self.height,
            append_required_suffix(self.rule, self.topology),
            engine=self.requested_engine,
            threads=self.threads,
            wraps=self.wraps,
            skip_settled=self._backend.config.skip_settled,
            memory_limit=self.memory_limit,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Serialize the cells for pickle and copy. Loading creates a new backend."""
        box, metadata = self.get_default_box(), (self.name, self.author, self.comments)
        cells = self._backend.get_region(box)
        cells = cells if isinstance(cells, CompressedRaster) else Pattern.from_raster(cells)
        return self._bind_constructor(), (), (self.generation, cells, box[:2], metadata)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if len(state) == 2:  # An earlier version's, whose pattern holds the metadata.
            state = *state, (0, 0), (state[1].name, state[1].author, state[1].comments)
        self.generation, cells, position, (self.name, self.author, self.comments) = state
        self.stamp(cells, *position)

    def _repr_png_(self) -> bytes:
        """Return the image that a notebook displays."""
        # Imported here because it loads Pillow.
        from gpulife.imaging.pictures import render_notebook_png

        return render_notebook_png(self)

    def __repr__(self) -> str:
        surface = describe_topology(self.topology)
        return (
            f"<Universe {surface}, {self.rule}, generation {self.generation}, engine {self.engine}>"
        )
