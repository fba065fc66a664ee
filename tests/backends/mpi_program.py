"""The programs that test_mpi.py runs on several ranks, for checks that the CLI cannot make."""

import sys
from itertools import count, product
from unittest import mock

import pytest

from gpulife import Universe, pattern_named
from gpulife.backends.dense.backend import DenseBackend
from gpulife.backends.dense.host import HostBackend
from gpulife.backends.partitioned import edge_stepper
from gpulife.backends.partitioned.mpi import RpcServer, join_mpi_job
from gpulife.backends.partitioned.mpi_halos import HaloExchanger
from gpulife.cli import main
from gpulife.engines import registry
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.errors import SizeError
from gpulife.geometry import Viewport, count_blocks
from gpulife.runner import loop
from gpulife.system.mpi_launcher import get_rank_and_count
from tests.support.fake_gpu import use_gpu_or_fake_driver

RULES = ["B3/S23", "B0123478/S01234678", "B0124/S3", "B2/S34H", "B13/S012V", "B2-a/S12", "345/2/4"]


def iter_observations(universe, is_soup, step_lengths=(1, 2, 77, 130)):
    if is_soup:
        universe.randomize(0.4, seed=3)
    else:
        for y in (0, universe.height // 3 - 9, universe.height // 2 - 9, universe.height - 9):
            universe.stamp(pattern_named("gosper-gun"), 100, y)
    for generations in step_lengths:
        universe.step(generations)
        yield universe.population, universe.digest(), universe.bounding_box()
        yield universe.bounding_box(across_seam=True)
    for shift in 3, 7:
        extent = (count_blocks(side, shift) for side in (universe.width, universe.height))
        yield universe.render_view(Viewport(0, 0, *extent, shift)).tobytes()
    yield universe.to_pattern()


def compare_backends():
    cases = [(rule, (130, 203), wraps, True) for rule, wraps in product(RULES, (True, False))]
    for size, wraps in product([(70, 1), (9, 7), (70, 128), (9, 191)], (True, False)):
        cases.append(("B34/S234", size, wraps, True))
    for rule in "R5,C3,S10-57,B24-45", "R70,C0,S0-5000,B2000-4000,NN":
        cases += [(rule, (130, 403), wraps, True) for wraps in (True, False)]
    cases += [("B3/S23:C130,403", (130, 403), True, True)]
    cases += [("B3/S23", (8000, 9001), wraps, False) for wraps in (True, False)]
    with join_mpi_job():
        for rule, size, wraps, is_soup in cases:
            universes = (
                Universe(*size, rule, "cpu", wraps=wraps, threads=1, backend=backend)
                for backend in ("mpi", "auto")
            )
            actual, expected = (
                list(iter_observations(universe, is_soup)) for universe in universes
            )
            assert actual == expected, (rule, size, wraps)
    print("all results match")


def compare_partitioned_ranks():
    """Each rank's rows exceed one buffer, so it partitions or streams them."""
    cases = list(product((True, False), repeat=2))

    def observe(wraps, is_soup, backend, **options):
        universe = Universe(
            200, 1403, engine="cpu", wraps=wraps, threads=1, backend=backend, **options
        )
        return list(iter_observations(universe, is_soup))

    expected = [observe(*case, "auto") for case in cases]
    limit = mock.patch.object(CpuEngine, "get_max_packed_bytes", lambda: 320 * 32)
    with limit, join_mpi_job() as client:
        assert [observe(*case, "mpi") for case in cases] == expected
        # Two copies of a rank's rows and halos take over 50,000 bytes, so it streams them.
        assert observe(*cases[0], "mpi", memory_limit=50_000) == expected[0]
        # Each rank alone could hold two copies, but the node cannot.
        client.call(dict.fromkeys(range(2), ("limit_free_bytes", 100_000)))
        assert observe(*cases[0], "mpi") == expected[0]
        client.call(dict.fromkeys(range(2), ("limit_free_bytes", 60_000)))
        with pytest.raises(SizeError, match="2 ranks share this node's memory"):
            observe(*cases[0], "mpi")
    print("all results match")


def compare_coexisting_universes():
    """A rule change that alters the plane count holds two backends, as two universes do."""
    with join_mpi_job() as client:
        actual, expected = (
            list(iter_rule_change_observations(backend)) for backend in ("mpi", "auto")
        )
        assert actual == expected
        universe = Universe(70, 200, engine="cpu", backend="mpi")
        assert universe.bounding_box(across_seam=True) is None
        universe.fill((-3, -2, 7, 5), 1)
        assert universe.bounding_box(across_seam=True) == (67, 198, 7, 5)
        assert client.call(dict.fromkeys(range(3), ("count_partitions",))) == [1, 1, 1]
    print("all results match")


def iter_rule_change_observations(backend):
    universes = [Universe(130, height, engine="cpu", backend=backend) for height in (203, 2)]
    for universe in universes:
        universe.randomize(0.4, seed=3)
    for rule, universe in product(["345/2/4", "23/3/3", "B3/S23"], universes):
        universe.rule = rule
        universe.step(9)
        yield universe.to_pattern()


def compare_gpu_ranks():
    """Run 3 ranks on a node with 2 GPUs."""
    with (
        use_gpu_or_fake_driver("cupy") as fake_driver,
        mock.patch.object(registry, "has_nvidia_driver"),
        mock.patch.object(edge_stepper, "EXCHANGE_SECONDS_PER_CELL", 1),
    ):
        if fake_driver:
            fake_driver.device_count = 2
        with join_mpi_job() as client:
            universes = (
                Universe(70, 200, engine="cupy", backend="mpi"),
                Universe(70, 200, engine="cpu"),
            )
            actual, expected = (
                list(iter_observations(universe, is_soup=True, step_lengths=(1, 20)))
                for universe in universes
            )
            assert actual == expected
            if fake_driver:
                assert client.call(dict.fromkeys(range(3), ("get_device_index",))) == [0, 1, 0]
            replace_halos = HaloExchanger.replace_halos
            with mock.patch.object(
                HaloExchanger, "replace_halos", autospec=True, side_effect=replace_halos
            ) as exchange:
                compare_overlapped_exchanges()
            assert [call.args[2] for call in exchange.call_args_list] == [False, True, False]
    print("all results match")


def compare_overlapped_exchanges():
    """Halos that travel during a step equal the ordinary ones, and an edit discards them."""

    def iter_digests(universe):
        universe.randomize(0.4, seed=3)
        for generations in 30, 28:
            universe.step(generations)
            yield universe.digest()
            universe.fill((0, 120, 9, 16), 1)

    actual, expected = (
        list(iter_digests(Universe(64, 390, skip_settled=False, **options)))
        for options in ({"engine": "cupy", "backend": "mpi"}, {"engine": "cpu"})
    )
    assert actual == expected


def get_device_index(server):
    [partition] = server.partitions.values()
    return partition.backend.engine.device.ordinal


def limit_free_bytes(_server, byte_count):
    CpuEngine.get_free_bytes = staticmethod(lambda: byte_count)
    CpuEngine.get_max_packed_bytes = staticmethod(lambda: None)


RpcServer.limit_free_bytes = limit_free_bytes
RpcServer.get_device_index = get_device_index
RpcServer.count_partitions = lambda server: len(server.partitions)


def run_with_read_failure():
    """Run the CLI, with `view_words` failing on rank 1 from its fifth call of `advance`."""
    advance, call_counter = DenseBackend.advance, count()
    loop.STEP_BATCH_SECONDS = 0  # A checkpoint follows every halo exchange, however fast.

    def advance_and_inject_failure(backend, *arguments):
        if next(call_counter) == 4:
            HostBackend.view_words = raise_memory_error
        return advance(backend, *arguments)

    def raise_memory_error(*_arguments):
        raise MemoryError("injected")

    if get_rank_and_count()[0] == 1:
        DenseBackend.advance = advance_and_inject_failure
    main(sys.argv[2:])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
