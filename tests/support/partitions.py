"""Forces small universes into partitions."""

from gpulife.geometry import Grid


def limit_buffer(patch, engine_class, width, row_count, plane_count=1):
    """Limit the partitions of `engine_class` to `row_count` rows. Self-tests may exceed that."""
    max_bytes = Grid(width, row_count, plane_count).packed_bytes
    patch.setattr(engine_class, "get_max_packed_bytes", classmethod(lambda _: max_bytes))
    patch.setattr(engine_class, "check_support", classmethod(lambda *_: None))


def list_engines(universe):
    return [partition.backend.engine for partition in universe._backend.delegate.partitions]
