"""The arguments of a universe and of a run, with their defaults and validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpulife.backends.base import BackendConfig
from gpulife.backends.registry import check_backend_support
from gpulife.errors import ArgumentError, PatternError
from gpulife.files import Source, check_save_path, open_source
from gpulife.files.source import resolve_surface
from gpulife.library import pattern_named
from gpulife.rules import BoundedTopology, InfinitePlane, InfiniteStrip, Rule, Surface, parse_rule
from gpulife.runner.outputs import OutputConfig, check_output_paths
from gpulife.system.file_identity import is_same_entry
from gpulife.universe import Universe
from gpulife.validation import validate_fill_arguments

DEFAULT_SOUP_SIZE = (4096, 4096)
DEMO_SIZE = (16384, 16384)
DEMO_DENSITY = 0.35
DEMO_SEED = 1


@dataclass(frozen=True)
class UniverseConfig:
    """The initial state for `view` and `run`: a file, a built-in pattern, a soup or the demo."""

    source_name: str | None = None
    size: tuple[int, int] | None = None
    rule: str | None = None
    soup_density: float | None = None
    seed: int | None = None
    engine: str = "auto"
    threads: int | None = None
    backend: str = "auto"
    memory_limit: int | None = None

    def validate(self) -> None:
        """Raise for invalid arguments, without creating the universe."""
        if self.source_name is not None and self.soup_density is not None:
            raise ArgumentError(f"pass either a SOURCE ({self.source_name}) or --soup, not both")
        if self.source_name is not None and self.seed is not None:
            raise ArgumentError(f"--seed applies only to a soup, got SOURCE {self.source_name}")
        validate_fill_arguments(self.soup_density or 0, self.seed)
        self.resolve_rule()

    @cached_property
    def source(self) -> Source | None:
        """The file `source_name`, or else the built-in pattern of that name. None for a soup."""
        name = self.source_name
        if name is None:
            return None
        if not name:
            raise ArgumentError("SOURCE must not be an empty string")
        path = Path(name)
        if name == "-" or (path.exists() and not path.is_dir()):
            return open_source(name)
        try:
            return Source.from_pattern(pattern_named(name))
        except PatternError as error:
            if path.suffix or path.name != name or path.is_dir():
                return open_source(name)
            raise PatternError(f"file {name} does not exist, and {error}") from None

    @cached_property
    def soup_seed(self) -> int | None:
        """The effective seed, which is random if `soup_density` is set and `seed` is not."""
        if self.source_name is not None or self.soup_density == 0:
            return None
        is_default_demo = self.soup_density is None and self.seed is None
        return validate_fill_arguments(0, DEMO_SEED if is_default_demo else self.seed)

    def resolve_rule(self) -> Rule:
        source = self.source
        if self.rule is not None:
            return parse_rule(self.rule)[0]
        return source.rule if source else Rule()

    def select_surface(self) -> BoundedTopology | None:
        """Return the surface, or None for the infinite plane."""
        rule_surface = parse_rule(self.rule)[1] if self.rule else None
        surface = resolve_surface(self.size, rule_surface, self.source)
        if isinstance(surface, InfiniteStrip) and not self.source:
            raise ArgumentError(
                f"a soup cannot fill the infinite {surface.name} {surface}: pass a SOURCE"
            )
        if surface or self.source:
            return surface
        return Surface(*(DEMO_SIZE if self.soup_density is None else DEFAULT_SOUP_SIZE), wraps=True)

    def check_support(self) -> None:
        """Raise the engine and size errors that `create_universe()` would, without allocating."""
        surface, rule = self.select_surface(), self.resolve_rule()
        config = BackendConfig(self.backend, self.engine, memory_limit=self.memory_limit)
        check_backend_support(config, surface or InfinitePlane(), rule)
        if self.source:
            self.source.check_compatibility(self.size, self.rule)

    def check_save_formats(self, paths: Sequence[Path], cells_only: bool = False) -> None:
        """Raise FileError if the format of one of `paths` is unknown or cannot store the rule."""
        rule, surface = self.resolve_rule(), self.select_surface()
        has_border = surface is not None and not surface.wraps
        for path in paths:
            check_save_path(path, Universe(1, 1, rule, "cpu", wraps=not has_border), cells_only)

    def create_universe(self, generation_count: int | None = None) -> Universe:
        """Return the initial state. `generation_count` helps "auto" to choose a soup's engine."""
        if self.source:
            return self.source.create_universe(
                self.size,
                self.rule,
                self.engine,
                self.threads,
                self.backend,
                memory_limit=self.memory_limit,
            )
        surface = self.select_surface()
        assert surface
        universe = Universe(
            *surface[:2],
            self.rule or Rule(),
            self.engine,
            threads=self.threads,
            backend=self.backend,
            expected_generations=generation_count,
            memory_limit=self.memory_limit,
        )
        density = DEMO_DENSITY if self.soup_density is None else self.soup_density
        universe.randomize(density, self.soup_seed)
        return universe


@dataclass(frozen=True)
class RunConfig:
    initial_state: UniverseConfig
    generation_count: int | None = None
    """Generations to step. If None, the remainder of a checkpoint's run, or else the default."""
    cell_paths: Sequence[Path] = ()
    """The files for the final cells."""
    cells_only: bool = False
    checkpoint: Path | None = None
    checkpoint_seconds: float = 600
    until_stable: bool = False
    outputs: OutputConfig = field(default_factory=OutputConfig)
    force: bool = False

    def validate(self) -> None:
        """Raise for invalid arguments, without creating the universe."""
        self.outputs.validate()
        state = self.initial_state
        check_output_paths(
            self.save_paths, self.outputs, self.force, self.checkpoint, state.source_name
        )
        state.validate()
        state.check_save_formats(self.cell_paths, self.cells_only)
        topology = state.select_surface() or InfinitePlane()
        if "density" in (self.outputs.columns or ()) and not isinstance(topology, Surface):
            raise ArgumentError(
                f"the {topology.name} has no density: --columns density needs --size"
            )

    @property
    def save_paths(self) -> list[Path]:
        """`cell_paths`, without a snapshot that the final checkpoint writes anyway."""
        return [
            path
            for path in self.cell_paths
            if not (self._is_checkpoint(path) and path.suffix.lower() == ".gpulife")
        ]

    @cached_property
    def starts_from_checkpoint(self) -> bool:
        name = self.initial_state.source_name
        return name is not None and Path(name).is_file() and self._is_checkpoint(Path(name))

    def _is_checkpoint(self, path: Path) -> bool:
        return self.checkpoint is not None and is_same_entry(path, self.checkpoint)
