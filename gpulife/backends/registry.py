"""The table of backends. Each is imported on first use, because most of them load Numba."""

from pkgutil import resolve_name

from gpulife.backends.base import Backend, BackendConfig
from gpulife.errors import EngineError, SizeError
from gpulife.geometry import Grid, is_power_of_two
from gpulife.rules import InfiniteStrip, Rule, Surface, Topology
from gpulife.rules.topology import requires_suffix

MAX_UNUSED_BYTES = 1 << 26

_BACKENDS = {
    "dense": "gpulife.backends.auto.backend:AutoBackend",
    "transposed": "gpulife.backends.transposed:TransposedBackend",
    "hashlife": "gpulife.backends.hashlife.backend:HashLifeBackend",
    "adaptive": "gpulife.backends.adaptive.backend:AdaptiveBackend",
    "strip": "gpulife.backends.adaptive.strip:StripBackend",
    "joined": "gpulife.backends.joined:JoinedBackend",
    "mpi": "gpulife.backends.partitioned.mpi:MpiBackend",
}


def check_backend_support(config: BackendConfig, topology: Topology, rule: Rule) -> None:
    """Raise GpulifeError unless `config` can run `rule` on `topology`. It allocates nothing."""
    if isinstance(topology, InfiniteStrip):
        resolve_name(_BACKENDS["strip"]).check_strip(topology, rule)
    grid = _create_grid(topology, rule)
    _select_backend_class(config, topology, rule).check_support(config, grid, rule)


def create_backend(config: BackendConfig, topology: Topology, rule: Rule) -> Backend:
    """Return an empty backend for `rule` on `topology`."""
    backend_class = _select_backend_class(config, topology, rule)
    if isinstance(topology, InfiniteStrip):
        return backend_class.create(config, topology, rule)
    backend = backend_class.create(config, _create_grid(topology, rule), rule)
    if any(topology.join):
        backend = resolve_name(_BACKENDS["joined"])(backend, topology.join)
    return backend


def _create_grid(topology: Topology, rule: Rule) -> Grid | None:
    if not isinstance(topology, Surface):
        return None
    return Grid(topology.width, topology.height, rule.plane_count, topology.wraps)


def _select_backend_class(config: BackendConfig, topology: Topology, rule: Rule) -> type[Backend]:
    grid = _create_grid(topology, rule)
    if config.backend == "mpi":
        if grid is None:
            raise SizeError(f"MPI cannot partition the {topology.name}: pass a size (--size)")
        return _load_backend_class("mpi")
    if config.backend != "auto":
        raise EngineError(f"unknown backend {config.backend!r}: choose auto or mpi")
    if config.engine == "hashlife":
        if requires_suffix(topology):
            raise SizeError(
                f"hashlife cannot run on the {topology.name} {topology}: use the engine auto"
            )
        return _load_backend_class("hashlife")
    if grid is None:
        return _load_backend_class("strip" if isinstance(topology, InfiniteStrip) else "adaptive")
    dense_class = _load_backend_class("transposed" if _is_tall_and_narrow(grid) else "dense")
    fits_quadtree = (
        grid.wraps and not any(topology.join) and is_power_of_two(grid.width * grid.height)
    )
    if config.engine == "auto" and fits_quadtree and rule.has_table:
        try:
            dense_class.check_support(config._replace(memory_limit=None), grid, rule)
        except SizeError:
            return _load_backend_class("hashlife")
    return dense_class


def _is_tall_and_narrow(grid: Grid) -> bool:
    """Return whether the unused bits of each row's last word would exceed the memory budget."""
    unused_bytes = grid.packed_bytes - grid.plane_count * grid.width * grid.height // 8
    return unused_bytes > max(MAX_UNUSED_BYTES, grid.packed_bytes // 32)


def _load_backend_class(name: str) -> type[Backend]:
    backend_class: type[Backend] = resolve_name(_BACKENDS[name])
    return backend_class
