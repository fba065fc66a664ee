"""The host memory that this process may still allocate."""

from collections.abc import Iterator

import psutil

from gpulife.errors import SizeError
from gpulife.system.cgroups import CGROUP_MEMBERSHIP, CGROUP_ROOT, list_cgroups, read_attribute

_MAX_UNCHECKED_BYTES = 1 << 24
# The v2 and v1 fields of memory.stat for memory that the kernel cannot simply reclaim.
_USAGE_FIELDS = ("anon", "shmem", "total_rss", "total_shmem")


def get_free_memory() -> int:
    """Return the free bytes of the machine or, if fewer, of an enclosing control group."""
    return min([psutil.virtual_memory().available, *_iter_cgroup_free_bytes()])


def format_gigabytes(byte_count: int) -> str:
    return f"{byte_count / 1e9:{',.1f' if byte_count < 10**18 else '.1e'}} GB"


def format_size(byte_count: int) -> str:
    return format_gigabytes(byte_count) if byte_count >= 10**9 else f"{byte_count:,} bytes"


def require_memory(byte_count: int, purpose: str) -> None:
    """Raise SizeError if `byte_count` exceeds half the free memory. `purpose` names the object."""
    if byte_count > _MAX_UNCHECKED_BYTES and byte_count > (free_bytes := get_free_memory()) // 2:
        raise SizeError(
            f"{purpose} needs at least {format_gigabytes(byte_count)}; "
            f"the limit is half of the {format_gigabytes(free_bytes)} of free memory"
        )


def _iter_cgroup_free_bytes() -> Iterator[int]:
    """Yield the headroom of each enclosing cgroup. psutil ignores Docker's and Slurm's limits."""
    for cgroup in list_cgroups("memory", CGROUP_ROOT, CGROUP_MEMBERSHIP):
        statistics = dict(map(str.split, read_attribute(cgroup / "memory.stat").splitlines()))
        limit = (
            read_attribute(cgroup / "memory.max")
            # In v1, this field includes the limits of ancestors that a container does not mount.
            or statistics.get("hierarchical_memory_limit")
            or read_attribute(cgroup / "memory.limit_in_bytes")
        )
        # No limit is "max" in v2 and about 2**63 in v1.
        if limit.isdigit():
            yield max(0, int(limit) - sum(int(statistics.get(name, 0)) for name in _USAGE_FIELDS))
