"""The pool gives the results of one thread, however its threads are scheduled."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gpulife import Universe
from gpulife.engines import thread_pool
from tests.support.engines import compute_soup_digest


@pytest.fixture
def pool(monkeypatch):
    """Return a new pool of 8 threads, which is more than the test machine may have cores."""
    monkeypatch.setattr(thread_pool, "MAX_THREAD_COUNT", 8)
    pool = thread_pool.ThreadPool()
    monkeypatch.setattr(thread_pool, "get_pool", lambda: pool)
    return pool


def list_populations(threads):
    universe = Universe(4096, 4096, engine="cpu", threads=threads, skip_settled=False)
    universe.randomize(seed=1)
    populations = []
    for index in range(600):
        universe.step(1)
        populations.append(universe.population)
        # Threads are spinning, about to block or blocked when the next job starts.
        time.sleep(index % 3 * 5e-5)
    return populations, universe.digest()


def test_many_short_jobs_match_one_thread(pool):
    assert list_populations(8) == list_populations(1)


def test_job_does_not_wait_for_threads_that_never_run(pool, monkeypatch):
    unstarted_threads = []
    monkeypatch.setattr(threading.Thread, "start", lambda thread: unstarted_threads.append(thread))
    assert compute_soup_digest(100, threads=8) == compute_soup_digest(100, threads=1)
    assert len(unstarted_threads) == 7


def test_job_runs_when_thread_limit_is_reached(pool, monkeypatch):
    def refuse_start(_thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse_start)
    assert compute_soup_digest(100, threads=8) == compute_soup_digest(100, threads=1)


@pytest.mark.skipif(sys.platform != "linux", reason="psutil needs a native thread id")
def test_idle_threads_sleep(pool):
    compute_soup_digest(100, threads=8)
    threads = [thread for thread in threading.enumerate() if thread.name == "gpulife-pool"]
    assert len(threads) >= 7
    deadline = time.monotonic() + 60
    while any(psutil.Process(thread.native_id).status() != "sleeping" for thread in threads):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_concurrent_callers_agree(pool):
    with ThreadPoolExecutor(4) as executor:
        digests = set(executor.map(compute_soup_digest, [500] * 4, [8, 2, 3, 8]))
    assert digests == {compute_soup_digest(500, threads=1)}


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_step_in_forked_child_matches_parent():
    expected = compute_soup_digest(100, threads=2)
    # The child must not inherit the lock of a job in progress.
    with thread_pool.get_pool().lock, multiprocessing.get_context("fork").Pool(1) as processes:
        assert processes.apply_async(compute_soup_digest, [100, 2]).get(100) == expected


def test_process_exits_with_its_environment_unchanged():
    program = """
import os
environment = dict(os.environ)
from tests.support.engines import compute_soup_digest
compute_soup_digest(100, threads=2)
assert os.environ == environment
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=200)
