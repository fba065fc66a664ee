"""The CPUs that this process may use, given its affinity and the quotas of its cgroups."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from gpulife.geometry import ceil_div
from gpulife.system.cgroups import CGROUP_MEMBERSHIP, CGROUP_ROOT, list_cgroups, read_attribute

_WINDOWS_GROUP_SIZE = 64
"""On Windows, an affinity mask describes one processor group, of at most this many CPUs."""


class CpuLimits(NamedTuple):
    affinity: frozenset[int]
    quotas: dict[int, int]
    """Maps the inode of each enclosing cgroup that has a quota to that quota, in whole CPUs."""


def get_cpu_limits() -> CpuLimits:
    return CpuLimits(_get_affinity(), _read_quotas(CGROUP_ROOT, CGROUP_MEMBERSHIP))


def get_cpu_count() -> int:
    """Return the number of threads that this process can run at once."""
    affinity, quotas = get_cpu_limits()
    return min([len(affinity), *quotas.values()])


def compute_cpu_share(limits: CpuLimits, node_limits: Sequence[CpuLimits]) -> int:
    """Return the thread count of a process with `limits`, one of the processes in `node_limits`.

    Each CPU and each quota is divided equally among the processes that share it.
    """
    cpu_users = Counter(cpu for process in node_limits for cpu in process.affinity)
    cgroup_users = Counter(cgroup for process in node_limits for cgroup in process.quotas)
    affinity_share = int(sum(Fraction(1, cpu_users[cpu]) for cpu in limits.affinity))
    quota_shares = [quota // cgroup_users[cgroup] for cgroup, quota in limits.quotas.items()]
    return max(1, min([affinity_share, *quota_shares]))


def _get_affinity() -> frozenset[int]:
    if sys.platform == "linux":
        return frozenset(os.sched_getaffinity(0))
    cpu_count = os.cpu_count() or 1
    if sys.platform == "win32" and cpu_count <= _WINDOWS_GROUP_SIZE:
        return frozenset(psutil.Process().cpu_affinity())
    return frozenset(range(cpu_count))


@cache
def _read_quotas(root: Path, membership: Path) -> dict[int, int]:
    quotas = {}
    for cgroup in list_cgroups("cpu", root, membership):
        quota, period = read_attribute(cgroup / "cpu.max").split() or (
            read_attribute(cgroup / "cpu.cfs_quota_us"),
            read_attribute(cgroup / "cpu.cfs_period_us"),
        )
        # No quota is "max" in v2 and -1 in v1.
        if quota.isdigit():
            quotas[cgroup.stat().st_ino] = ceil_div(int(quota), int(period))
    return quotas
