"""The exchange of halos between neighbouring ranks: at once, or in the background of a step.

Neighbours wait for each other, so a rank takes part in an exchange even if it has failed.
"""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import numpy as np

from gpulife.backends.partitioned.edge_stepper import EdgeStepper
from gpulife.backends.partitioned.partition import Partition
from gpulife.errors import GpulifeError
from gpulife.raster import Packed

MAX_POLL_INTERVAL = 0.002
"""In seconds."""
_EXCHANGE_TAG, _PREFETCH_TAG = 11, 21
"""A message's tag is one of these, plus its direction."""

_prefetch_executor = ThreadPoolExecutor(1)
"""One thread, so that the prefetches of several universes run in the same order on every rank."""


def wait_for_message(world: Any, source: int, tag: int) -> None:
    # A blocking MPI receive busy-waits, which would take a core from the sender.
    start_time = time.monotonic()
    while not world.iprobe(source, tag):
        time.sleep(min(MAX_POLL_INTERVAL, (time.monotonic() - start_time) / 20))


class HaloExchanger:
    def __init__(self, mpi: Any, partition: Partition) -> None:
        self._mpi, self._partition = mpi, partition
        grid = partition.backend.grid
        shape = grid.plane_count, partition.halo_height, grid.word_count
        # Reused, because the page faults of new arrays cost more than the copies.
        self._send_buffers, self._receive_buffers = (
            {direction: np.zeros(shape, np.uint64) for direction in partition.neighbours}
            for _ in range(2)
        )
        self._edge_stepper: EdgeStepper | None = None
        self._prefetch: Future[dict[int, Packed]] | None = None

    def _transfer_edges(
        self,
        directions: Iterable[int],
        tag: int,
        read_edge: Callable[[int], Packed],
        get_buffer: Callable[[int], Packed],
    ) -> dict[int, Packed]:
        """Send each direction's edge, and return the halo that is received from it."""
        world, ranks = self._mpi.COMM_WORLD, self._partition.neighbours
        halos = {direction: get_buffer(direction) for direction in directions}
        edges = {direction: halo[:, :0] for direction, halo in halos.items()}
        try:
            edges = {direction: read_edge(direction) for direction in halos}
        finally:
            requests = [
                world.Isend(plane, ranks[direction], tag + direction)
                for direction, edge in edges.items()
                for plane in edge
            ]
            for direction, halo in halos.items():
                wait_for_message(world, ranks[direction], tag - direction)
                requests += [world.Irecv(part, ranks[direction], tag - direction) for part in halo]
            self._mpi.Request.Waitall(requests)
        return halos

    def _read_edge(self, direction: int) -> Packed:
        self._send_buffers[direction][...] = self._partition.view_edge(direction)
        return self._send_buffers[direction]

    def replace_halos(self, directions: list[int], uses_prefetch: bool) -> None:
        partition, prefetch, self._prefetch = self._partition, self._prefetch, None
        if prefetch:
            wait([prefetch])
        if prefetch and uses_prefetch:
            halos = prefetch.result()
        else:
            halos = self._transfer_edges(
                directions, _EXCHANGE_TAG, self._read_edge, self._receive_buffers.__getitem__
            )
        for direction in directions:
            partition.write_halo(direction, halos[direction])

    def step_edges(self) -> bool:
        """Compute the edges of the next exchange, if that is worthwhile and possible."""
        if self._prefetch:  # This rank had no part in the last exchange.
            wait([self._prefetch])
        source, stepper = EdgeStepper.find_source_engine(self._partition), self._edge_stepper
        self._edge_stepper = None
        if source and self._mpi.Query_thread() == self._mpi.THREAD_MULTIPLE:
            # Without memory for the strips, ordinary exchanges still work.
            with suppress(GpulifeError):
                if not (stepper and stepper.is_compatible(source)):
                    stepper = EdgeStepper(self._partition, source)
                stepper.step_edges(source)
                self._edge_stepper = stepper
        return self._edge_stepper is not None

    def start_prefetch(self) -> None:
        """Call it on all ranks, after `step_edges` has succeeded on all."""
        stepper = self._edge_stepper
        assert stepper
        self._prefetch = _prefetch_executor.submit(
            self._transfer_edges,
            self._partition.neighbours,
            _PREFETCH_TAG,
            stepper.read_edge,
            stepper.get_receive_buffer,
        )
