"""A universe's backend, rule, topology and generation, and the steps that advance it."""

import hashlib
import time
from numbers import Real
from typing import NamedTuple

import numpy as np

from gpulife.backends.base import Backend, BackendConfig
from gpulife.backends.measurements import count_population
from gpulife.backends.period_finder import PeriodFinder
from gpulife.backends.registry import create_backend
from gpulife.errors import ArgumentError, RuleError, SizeError
from gpulife.geometry import PLANE_BOX, Box, BoxLike
from gpulife.pattern.states import convert_states
from gpulife.pattern.tile_rows import map_cells
from gpulife.raster import (
    Raster,
    mask_states_at_least,
)
from gpulife.rules import (
    BoundedTopology,
    InfinitePlane,
    InfiniteStrip,
    Rule,
    Surface,
    Topology,
    parse_rule,
)
from gpulife.rules.topology import describe_topology, span_finite_axes, wrap_box
from gpulife.system.signals import DeferredInterrupt
from gpulife.validation import require_int, require_size


class Soup(NamedTuple):
    """The arguments of `Universe.randomize`."""

    density: float
    seed: int


EMPTY_SOUP = Soup(0.0, 0)


class UniverseCore:
    def __init__(
        self,
        width: int | None = None,
        height: int | None = None,
        rule: Rule | str = "B3/S23",
        engine: str = "auto",
        *,
        threads: int | None = None,
        wraps: bool | None = None,
        skip_settled: bool = True,
        backend: str = "auto",
        expected_generations: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        if memory_limit is not None:
            memory_limit = require_int(memory_limit, "memory_limit", 1)
        if threads is not None:
            threads = require_int(threads, "threads", 1)
        if expected_generations is not None:
            expected_generations = require_int(expected_generations, "expected_generations", 0)
        rule, self._topology = _resolve_topology(rule, width, height, wraps)
        self._surface = self._topology if isinstance(self._topology, Surface) else None
        self._generation = 0
        self.name: str | None = None
        self.author: str | None = None
        self.comments: tuple[str, ...] = ()
        self._soup: Soup | None = EMPTY_SOUP
        self._period_finder = PeriodFinder()
        config = BackendConfig(
            backend, engine, threads, skip_settled, expected_generations, memory_limit=memory_limit
        )
        self._backend = self._create_backend(config, rule)

    def _create_backend(self, config: BackendConfig, rule: Rule) -> Backend:
        backend = create_backend(config, self._topology, rule)
        backend.set_generation(self._generation)
        return backend

    @property
    def backend(self) -> Backend:
        """For this package's use."""
        return self._backend

    @property
    def surface(self) -> Surface | None:
        """The topology if it is finite along both axes, and otherwise None."""
        return self._surface

    @property
    def topology(self) -> Topology:
        """Its `str` is Golly's rule suffix, which is empty for the infinite plane."""
        return self._topology

    @property
    def width(self) -> int | None:
        return self.topology.width

    @property
    def height(self) -> int | None:
        return self.topology.height

    @property
    def generation(self) -> int:
        """The generation counter, which is writable."""
        return self._generation

    @generation.setter
    def generation(self, generation: int) -> None:
        generation = require_int(generation, "generation", 0)
        self._backend.set_generation(generation)
        self._generation = generation
        self._period_finder.reset()

    @property
    def wraps(self) -> bool:
        return self.topology.wraps

    @property
    def engine(self) -> str:
        """The name of the active engine."""
        return self._backend.engine_name

    @property
    def requested_engine(self) -> str:
        """The `engine` argument, which may be "auto"."""
        return self._backend.config.engine

    @property
    def active_cell_count(self) -> int | None:
        """An estimate of the cells computed in a generation. None for HashLife."""
        return self._backend.active_cell_count

    @property
    def pass_depth(self) -> int:
        """Steps of a multiple of this many generations run at the active engine's full rate."""
        return self._backend.pass_depth

    @property
    def compile_seconds(self) -> float:
        """The time that steps have spent on compiling kernels for a change of algorithm."""
        return self._backend.compile_seconds

    @property
    def threads(self) -> int | None:
        return self._backend.config.threads

    @property
    def memory_limit(self) -> int | None:
        return self._backend.config.memory_limit

    @property
    def rule(self) -> Rule:
        """Writable. Live cells stay live; other states that the new rule lacks become 0."""
        return self._backend.rule

    @rule.setter
    def rule(self, rule: Rule | str) -> None:
        rule, topology = _parse_rule_argument(rule)
        if topology and topology != self._topology:
            raise RuleError(
                f"rule suffix {topology} conflicts with the {describe_topology(self._topology)}"
            )
        if rule == self.rule:
            return
        self._period_finder.reset()
        has_same_layout = (rule.plane_count, rule.radius) == (
            self.rule.plane_count,
            self.rule.radius,
        )
        if has_same_layout and rule.has_states_of(self.rule):
            self._backend.set_rule(rule)
            return
        backend, box = self._create_backend(self._backend.config, rule), self.get_default_box()
        valid_cells = map_cells(
            convert_states(self._backend.get_region(box), self.rule, rule),
            lambda cells: cells & ~mask_states_at_least(cells, rule.state_count),
        )
        backend.stamp_raster(box, valid_cells, "or")
        self._backend = backend

    @property
    def population(self) -> int:
        """The number of cells whose state is not 0 or, under a History rule, is odd."""
        return count_population(self._backend)

    @property
    def soup(self) -> Soup | None:
        """The `randomize` arguments that reproduce the cells, or None after a step or an edit.

        A new or cleared universe is a soup of density 0.
        """
        return self._soup

    def digest(self) -> str:
        """Return a hash of the size and the cells only, as 32 hexadecimal digits."""
        values = (self.width or 0, self.height or 0, *self._backend.compute_digest_sums())
        message = b"".join(value.to_bytes(8, "little") for value in values)
        return hashlib.blake2b(message, digest_size=16).hexdigest()

    def bounding_box(self, across_seam: bool = False) -> Box | None:
        """Return the smallest box that contains all non-zero cells, or None if there are none.

        With `across_seam`, the box wraps around the edge of a plain torus if that makes it smaller.
        """
        return self._backend.compute_bounding_box(across_seam and self.wraps)

    def get_default_box(self) -> Box:
        """Return the whole grid or, with an infinite axis, the bounding box (0x0 if empty)."""
        if self._surface:
            return Box(0, 0, *self._surface[:2])
        return self.bounding_box() or Box(0, 0, 0, 0)

    def step(self, generations: int = 1, max_seconds: float | None = None) -> None:
        """Advance by `generations`. After Ctrl-C, the cells are consistent with `generation`.

        With `max_seconds`, return soon after that time, wherever `generation` has got to. HashLife
        may not have advanced it yet; stepping towards the same target continues its work.
        Without it, a GPU steps asynchronously; every method that reads cells synchronizes first.
        """
        step_length = remaining = require_int(generations, "generations", 0)
        if max_seconds is not None and not isinstance(max_seconds, Real):
            raise ArgumentError(f"max_seconds must be a number or None, got {max_seconds!r}")
        deadline = None if max_seconds is None else time.perf_counter() + max_seconds
        backend = self._backend
        while remaining:
            self._soup = None
            with DeferredInterrupt():
                completed = self._period_finder.advance(backend, remaining, step_length)
                self._generation += completed
            remaining -= completed
            if deadline is not None:
                backend.synchronize()
                if time.perf_counter() >= deadline:
                    break

    def prepare(self, generations: int = 1024) -> None:
        """Compile the kernels for steps of up to `generations`, so that timings exclude it."""
        generations = require_int(generations, "generations")
        self._period_finder.plan_steps(generations)
        self._backend.prepare_kernels(generations)

    def wait(self) -> None:
        """Block until the device has finished all queued steps."""
        self._backend.synchronize()

    def get_region(self, box: BoxLike | None = None) -> Raster:
        """Return the cells of `box`, for stamping or streaming before the next step or edit."""
        return self._backend.get_region(self._resolve_box(box))

    def _resolve_box(
        self, box: BoxLike | None, name: str = "box", error_class: type[Exception] = ArgumentError
    ) -> Box:
        """Return `box`, validated and after `wrap_box`. `name` is for messages."""
        if box is None:
            return self.get_default_box()
        if np.array(box, object).shape != (4,):
            raise ArgumentError(f"box must be (x, y, width, height), got {box!r}")
        x, y = require_int(box[0], "x"), require_int(box[1], "y")
        width = require_int(box[2], f"{name} width", 1)
        height = require_int(box[3], f"{name} height", 1)
        topology = self._topology
        box = wrap_box(Box(x, y, width, height), topology)
        bounds = span_finite_axes(box, topology)
        if width > bounds.width or height > bounds.height:
            container = (
                f"{bounds.width}x{bounds.height} universe"
                if self._surface
                else describe_topology(topology)
            )
            raise error_class(f"a {width}x{height} {name} does not fit in a {container}")
        if not topology.wraps and bounds.compute_margin(box) < 0:
            container = describe_topology(topology)
            raise error_class(f"a {width}x{height} {name} at ({x}, {y}) is outside the {container}")
        if not self._surface and PLANE_BOX.compute_margin(box) < 0:
            raise error_class(
                f"x and y must be in [-2**62, 2**62], got a {width}x{height} {name} at {x, y}"
            )
        return box


def _parse_rule_argument(rule: Rule | str) -> tuple[Rule, BoundedTopology | None]:
    return parse_rule(rule) if isinstance(rule, str) else (Rule(rule), None)


def _resolve_topology(
    rule: Rule | str, width: int | None, height: int | None, wraps: bool | None
) -> tuple[Rule, Topology]:
    """Return the rule and the topology. A suffix such as :T64,64 must match the other arguments."""
    rule, topology = _parse_rule_argument(rule)
    size: tuple[int | None, int | None] = width, height
    has_size = width is not None or height is not None
    if has_size and not isinstance(topology, InfiniteStrip):
        size = grid_size = require_size(width, height)
        if topology is None:
            return rule, Surface(*grid_size, wraps is None or bool(wraps))
    if topology is None:
        if wraps:
            raise SizeError("wraps=True needs a width and a height")
        return rule, InfinitePlane()
    if (has_size and size != topology[:2]) or wraps not in (None, topology.wraps):
        raise RuleError(f"rule suffix {topology} conflicts with {width=}, {height=}, {wraps=}")
    return rule, topology
