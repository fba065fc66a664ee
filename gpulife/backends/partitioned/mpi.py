"""The MPI transport of the partitioned backend: remote procedure calls from rank 0.

Rank 0 runs the ordinary command on a `Universe` whose backend is partitioned. The other ranks only
serve requests, and exit on a request of None. A request is the name of an `RpcServer` method and
its arguments. Rank 0 holds a partition too, and calls its server directly. Halos travel directly
between neighbouring ranks.

Every request gets exactly one response, a result or an exception, so an error cannot deadlock.
"""

import os
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, ClassVar, NoReturn

from gpulife.backends.auto.backend import AutoBackend
from gpulife.backends.auto.placement import create_on_engine
from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.host import HostBackend
from gpulife.backends.grid import GridBackend
from gpulife.backends.partitioned.backend import PartitionedBackend, Request
from gpulife.backends.partitioned.mpi_halos import HaloExchanger, wait_for_message
from gpulife.backends.partitioned.partition import Partition, PartitionStatus
from gpulife.engines.partition_layout import PartitionLayout, plan_partitions
from gpulife.engines.registry import GPU_ENGINES, check_memory
from gpulife.errors import EngineError, GpulifeError, SizeError
from gpulife.geometry import Grid
from gpulife.rules import Rule
from gpulife.system.cpu_limits import compute_cpu_share, get_cpu_limits
from gpulife.system.mpi_launcher import get_rank_and_count
from gpulife.system.signals import STOP_SIGNALS, DeferredInterrupt

_REQUEST_TAG, _RESPONSE_TAG = range(2)

_backend_ids = count()
_released_backend_ids: list[int] = []
"""Sent before the next request, because a finalizer may run in the middle of another."""


def _receive_message(world: Any, source: int, tag: int) -> Any:
    wait_for_message(world, source, tag)
    return world.recv(source=source, tag=tag)


class RpcServer:
    """Executes the requests to one rank. It holds a partition for each `backend_id`."""

    def __init__(self, mpi: Any) -> None:
        self.partitions: dict[int, Partition] = {}
        self._exchangers: dict[int, HaloExchanger] = {}
        self._mpi, self._world = mpi, mpi.COMM_WORLD
        node = self._world.Split_type(mpi.COMM_TYPE_SHARED)
        self._node_rank_count = node.size
        cpu_limits = get_cpu_limits()
        self._cpu_share = compute_cpu_share(cpu_limits, node.allgather(cpu_limits))
        self._node_rank = node.rank

    def create_partition(
        self, backend_id: int, layout: PartitionLayout, rule: Rule, config: BackendConfig
    ) -> str:
        """Return the new partition's engine name."""
        config = config._replace(
            node_rank=self._node_rank, threads=config.threads or self._cpu_share
        )
        partition = Partition(layout, self._world.rank, partial(self._create_backend, config, rule))
        self.partitions[backend_id] = partition
        self._exchangers[backend_id] = HaloExchanger(self._mpi, partition)
        return partition.backend.engine_name

    def _create_backend(
        self, config: BackendConfig, rule: Rule, grid: Grid, first_row: int
    ) -> GridBackend:
        backend = AutoBackend.create(config, grid, rule, first_row)
        if isinstance(backend, AutoBackend):
            # The ranks wait for one another, so all start on their GPUs.
            backend.move_to_gpu()
        if not isinstance(host_backend := backend.delegate, HostBackend):
            return backend
        # Untouched pages count as free memory, so check the total of all ranks on the node.
        rank_count, engine_name = self._node_rank_count, backend.engine_name
        try:
            if engine_name in GPU_ENGINES:
                node_grid = replace(grid, height=grid.height * rank_count)
                check_memory([type(host_backend.engine)], node_grid)
                return backend
            share = host_backend.engine.get_free_bytes() // rank_count
            config = config._replace(memory_limit=min(share, config.memory_limit or share))
            return create_on_engine(engine_name, config, grid, rule, first_row)
        except SizeError as error:
            raise SizeError(f"{rank_count} ranks share this node's memory: {error}") from None

    def release_partition(self, backend_id: int) -> None:
        self.partitions.pop(backend_id, None)
        self._exchangers.pop(backend_id, None)

    def call_partition(self, backend_id: int, method_name: str, *arguments: Any) -> Any:
        return getattr(self.partitions[backend_id], method_name)(*arguments)

    def exchange_halos(
        self, backend_id: int, directions: list[int], uses_prefetch: bool
    ) -> PartitionStatus:
        self._exchangers[backend_id].replace_halos(directions, uses_prefetch)
        return self.partitions[backend_id].finish_exchange(directions)

    def step_edges(self, backend_id: int) -> bool:
        return self._exchangers[backend_id].step_edges()

    def start_prefetch(self, backend_id: int) -> None:
        self._exchangers[backend_id].start_prefetch()

    def handle_request(self, request: Request) -> Any:
        """Return the result of `request`, or a GpulifeError for rank 0 to raise."""
        method: Callable[..., Any] = getattr(self, request[0])
        try:
            return method(*request[1:])
        except GpulifeError as error:
            return type(error)(f"rank {self._world.rank}: {error}")
        except Exception as error:
            cause = traceback.format_exception_only(error)[-1].strip()
            return EngineError(f"rank {self._world.rank} failed with {cause}")


class RpcClient:
    """Sends requests from rank 0 to any rank, itself included."""

    def __init__(self, world: Any, local_server: RpcServer) -> None:
        self._world, self._local_server = world, local_server
        self.rank_count: int = world.size

    def call(self, requests: Mapping[int, Request]) -> list[Any]:
        """Run `requests` concurrently. Return their results in order, or raise the first error."""
        with DeferredInterrupt():
            for rank, request in requests.items():
                if rank:
                    self._world.send(request, rank, _REQUEST_TAG)
            responses = {
                rank: _receive_message(self._world, rank, _RESPONSE_TAG)
                if rank
                else self._local_server.handle_request(request)
                for rank, request in sorted(requests.items())
            }
        for response in responses.values():
            if isinstance(response, GpulifeError):
                raise response
        return [responses[rank] for rank in requests]


class MpiBackend(PartitionedBackend):
    """One partition for each rank. It is available on rank 0, inside `join_mpi_job`.

    Several may share the client, as the old and the new backend do during a rule change.
    """

    client: ClassVar[RpcClient | None] = None

    def __init__(self, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        self._client, self._backend_id = self._require_client(), next(_backend_ids)
        weakref.finalize(self, _released_backend_ids.append, self._backend_id)
        layout = plan_partitions(grid, self._client.rank_count, radius=rule.radius)
        requests = dict.fromkeys(range(layout.partition_count), (layout, rule, config))
        self.engine_name = "+".join(dict.fromkeys(self._call_ranks("create_partition", requests)))
        self._may_prefetch, self._should_prefetch = True, False
        self._prefetch_age: int | None = None
        """The generations since the ranks began to send their next halos, if those are valid."""
        super().__init__(config, layout, rule)

    def _call_ranks(self, method_name: str, arguments: Mapping[int, Request]) -> list[Any]:
        """Call an `RpcServer` method, with this backend's id as the first argument."""
        while _released_backend_ids:
            request = "release_partition", _released_backend_ids.pop()
            self._client.call(dict.fromkeys(range(self._client.rank_count), request))
        return self._client.call(
            {rank: (method_name, self._backend_id, *rest) for rank, rest in arguments.items()}
        )

    def _send_requests(self, requests: Mapping[int, Request]) -> list[Any]:
        return self._call_ranks("call_partition", requests)

    def advance(self, max_generations: int, step_length: int) -> int:
        interval = self._seams.exchange_interval
        # Between short steps, an edit or a query may make each prefetch useless.
        self._should_prefetch = self._may_prefetch and step_length >= interval
        if self._prefetch_age is not None and self._prefetch_age < interval:
            max_generations = min(max_generations, interval - self._prefetch_age)
        generations = super().advance(max_generations, step_length)
        if self._prefetch_age is not None:
            self._prefetch_age += generations
        return generations

    def _record_edit(self, indices: Iterable[int]) -> None:
        self._prefetch_age = None
        super()._record_edit(indices)

    def _exchange_halos(self, directions: Mapping[int, list[int]]) -> list[PartitionStatus]:
        uses_prefetch = self._prefetch_age == self._seams.exchange_interval
        self._prefetch_age = None
        return self._call_ranks(
            "exchange_halos", {rank: (directions[rank], uses_prefetch) for rank in directions}
        )

    def _refresh_halos(self, seams: list[int]) -> None:
        super()._refresh_halos(seams)
        is_active = not all(status.is_settled for status in self._statuses)
        if seams and self._should_prefetch and self._seams.is_fresh and is_active:
            requests = dict.fromkeys(self._indices, ())
            self._may_prefetch = all(self._call_ranks("step_edges", requests))
            if self._may_prefetch:
                self._call_ranks("start_prefetch", requests)
                self._prefetch_age = 0

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        # Each rank checks its engine when it creates its partition.
        cls._require_client()

    @classmethod
    def _require_client(cls) -> RpcClient:
        if cls.client is None:
            raise EngineError("the mpi backend is available only inside join_mpi_job()")
        return cls.client


@contextmanager
def join_mpi_job() -> Iterator[RpcClient]:
    """Yield the client on rank 0. Other ranks serve requests until that block ends, then exit."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        _abort_job(
            "--mpi needs mpi4py and an MPI library: install the extra `mpi`, and the `mpich` "
            f"package if the machine has no MPI ({str(error).splitlines()[0]})"
        )
    world, launcher_rank_count = MPI.COMM_WORLD, get_rank_and_count()[1]
    if world.size < launcher_rank_count:
        _abort_job(
            f"the launcher started {launcher_rank_count} ranks but mpi4py reports {world.size}: "
            "use the mpiexec of the MPI library that mpi4py loads"
        )
    server = RpcServer(MPI)
    if world.rank:
        _serve_requests(world, server)
    MpiBackend.client = RpcClient(world, server)
    try:
        yield MpiBackend.client
    finally:
        MpiBackend.client = None
        for rank in range(1, world.size):
            world.send(None, rank, _REQUEST_TAG)


def _abort_job(message: str) -> NoReturn:
    """Terminate the job without MPI, since other ranks may be blocked in MPI initialization."""
    rank, rank_count = get_rank_and_count()
    if rank_count == 1:
        raise EngineError(message)
    os.write(2, f"gpulife: rank {rank}: {message}\n".encode())
    # Some launchers terminate a job only when a signal kills a rank.
    signal.raise_signal(signal.SIGTERM)
    sys.exit(1)


def _serve_requests(world: Any, server: RpcServer) -> None:
    # Launchers forward these signals to every rank, but rank 0 decides when to stop.
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    try:
        while (request := _receive_message(world, 0, _REQUEST_TAG)) is not None:
            world.send(server.handle_request(request), 0, _RESPONSE_TAG)
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
        world.Abort(1)
    sys.exit(0)
