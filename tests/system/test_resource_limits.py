"""Memory and CPU limits, read from simulated cgroup file systems."""

import os
import threading
from types import SimpleNamespace

import numba
import psutil
import pytest

from gpulife.engines.parallel import get_thread_count
from gpulife.formats.parallel_map import map_in_threads
from gpulife.system import cpu_limits, memory
from gpulife.system.cpu_limits import CpuLimits, compute_cpu_share, get_cpu_count

HOST_FREE_BYTES, HOST_CPU_COUNT = 10**6, 16
V1_NO_LIMIT = 9223372036854771712


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    """Return a function that simulates a host with the given membership and cgroup files."""

    def create_files(membership, files):
        for name, text in {**files, "../membership": membership}.items():
            path = tmp_path / "cgroup" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is not None:
                path.write_text(f"{text}\n")

    for module in (memory, cpu_limits):
        monkeypatch.setattr(module, "CGROUP_ROOT", tmp_path / "cgroup")
        monkeypatch.setattr(module, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    host_memory = SimpleNamespace(available=HOST_FREE_BYTES)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host_memory)
    monkeypatch.setattr(cpu_limits, "_get_affinity", lambda: frozenset(range(HOST_CPU_COUNT)))
    return create_files


def create_v1_memory(path, limit, hierarchical_limit=None):
    return {
        f"memory/{path}/memory.limit_in_bytes": limit,
        f"memory/{path}/memory.stat": "rss 1\ntotal_cache 3000\ntotal_rss 900\ntotal_shmem 100\n"
        f"hierarchical_memory_limit {hierarchical_limit or limit}",
    }


def create_v2_memory(path, limit):
    return {f"{path}/memory.max": limit, f"{path}/memory.stat": "anon 900\nfile 3000\nshmem 100"}


def create_v1_quota(path, quota):
    return {f"cpu/{path}/cpu.cfs_quota_us": quota, f"cpu/{path}/cpu.cfs_period_us": 1000}


MEMORY_CASES = {
    "no_cgroups": (None, {}, HOST_FREE_BYTES),
    "v1_no_limit": ("4:memory:/a", create_v1_memory("a", V1_NO_LIMIT), HOST_FREE_BYTES),
    "v1_hybrid": ("4:memory:/a\n1:cpu:/b\n0::/c", create_v1_memory("a", 5000), 4000),
    "v1_container": ("4:memory:/docker/id", create_v1_memory(".", 5000), 4000),
    "v1_unmounted_ancestor": ("4:memory:/pod/id", create_v1_memory(".", V1_NO_LIMIT, 5000), 4000),
    "v1_no_statistics": ("4:memory:/", {"memory/memory.limit_in_bytes": 5000}, 5000),
    "v2_no_limit": ("0::/a", create_v2_memory("a", "max"), HOST_FREE_BYTES),
    "v2_ancestor": ("0::/a/b", create_v2_memory("a", 5000) | create_v2_memory("a/b", 9000), 4000),
    "v2_cgroup_namespace": ("0::/", create_v2_memory(".", 5000), 4000),
    "v2_colon_in_path": ("0::/a:b", create_v2_memory("a:b", 5000), 4000),
    "v2_usage_above_limit": ("0::/a", create_v2_memory("a", 500), 0),
}
QUOTA_CASES = {
    "no_cgroups": (None, {}, HOST_CPU_COUNT),
    "v1_no_quota": ("2:cpu,cpuacct:/a", create_v1_quota("a", -1), HOST_CPU_COUNT),
    "v1_hybrid": ("3:cpuset:/b\n2:cpuacct,cpu:/a\n0::/", create_v1_quota("a", 3000), 3),
    "v1_ancestor": ("2:cpu:/a/b", create_v1_quota("a", 3000) | create_v1_quota("a/b", -1), 3),
    "v1_container": ("2:cpu:/docker/id", create_v1_quota(".", 3000), 3),
    "v1_child_in_container": (
        "2:cpu:/docker/id/job",
        create_v1_quota(".", 8000) | create_v1_quota("job", 3000),
        3,
    ),
    "v2_no_quota": ("0::/a", {"a/cpu.max": "max 1000"}, HOST_CPU_COUNT),
    "v2_ancestor": ("0::/a/b", {"a/cpu.max": "3000 1000", "a/b/cpu.max": "5000 1000"}, 3),
    "v2_sibling": ("0::/a", {"a/cpu.max": "max 1000", "b/cpu.max": "1000 1000"}, HOST_CPU_COUNT),
    "v2_container": ("0::/system.slice/docker-id.scope", {"cpu.max": "3000 1000"}, 3),
    "v2_fraction_rounds_up": ("0::/", {"cpu.max": "1500 1000"}, 2),
    "v2_less_than_one_cpu": ("0::/", {"cpu.max": "100 1000"}, 1),
    "v2_above_affinity": ("0::/", {"cpu.max": "99000 1000"}, HOST_CPU_COUNT),
}


@pytest.mark.parametrize("case", MEMORY_CASES)
def test_free_memory_is_minimum_of_host_and_cgroups(create_cgroups, case):
    membership, files, expected_bytes = MEMORY_CASES[case]
    create_cgroups(membership, files)
    assert memory.get_free_memory() == expected_bytes


@pytest.mark.parametrize("case", QUOTA_CASES)
def test_cpu_count_is_minimum_of_affinity_and_quotas(create_cgroups, case):
    membership, files, expected_count = QUOTA_CASES[case]
    create_cgroups(membership, files)
    assert get_cpu_count() == expected_count


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs sched_setaffinity")
def test_default_thread_count_follows_affinity():
    affinity = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(affinity)])
    try:
        assert get_thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, affinity)


def test_quota_limits_only_the_default_thread_count(create_cgroups):
    create_cgroups("0::/", {"cpu.max": "1000 1000"})
    assert get_thread_count(None) == 1
    assert get_thread_count(2) == min(2, numba.config.NUMBA_NUM_THREADS)


def test_quota_limits_threads_and_read_ahead_of_map(create_cgroups):
    create_cgroups("0::/", {"cpu.max": "1000 1000"})
    items = iter(range(20))
    thread_ids = map_in_threads(lambda _: threading.get_ident(), items, lambda _: 1 << 30)
    first_id = next(thread_ids)
    assert next(items) == 2
    assert set(thread_ids) == {first_id}


@pytest.mark.parametrize(
    ("ranks", "expected_shares"),
    [
        pytest.param([(range(12), {})] * 3, [4, 4, 4], id="shared_affinity"),
        pytest.param([(range(2), {})] * 3, [1, 1, 1], id="oversubscribed"),
        pytest.param([(range(6), {}), (range(6, 8), {})], [6, 2], id="disjoint_affinities"),
        pytest.param([(range(8), {})] * 2 + [(range(8, 16), {})], [4, 4, 8], id="socket_binding"),
        pytest.param([(range(64), {1: 6})] * 2, [3, 3], id="shared_quota"),
        pytest.param([(range(64), {1: 6}), (range(64), {2: 4})], [6, 4], id="separate_quotas"),
        pytest.param([(range(64), {1: 8, 2: 2}), (range(64), {1: 8})], [2, 4], id="nested_quotas"),
    ],
)
def test_ranks_divide_the_cpus_and_quotas_that_they_share(ranks, expected_shares):
    node_limits = [CpuLimits(frozenset(cpus), quotas) for cpus, quotas in ranks]
    assert [compute_cpu_share(limits, node_limits) for limits in node_limits] == expected_shares
