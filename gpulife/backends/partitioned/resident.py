"""Partitions that all stay in this process: in several buffers of a GPU, or on several GPUs."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpulife.backends.base import Backend, BackendConfig
from gpulife.backends.dense.factory import create_dense_backend
from gpulife.backends.partitioned.backend import PartitionedBackend, Request
from gpulife.backends.partitioned.partition import Partition, PartitionStatus
from gpulife.engines.base import Engine
from gpulife.engines.partition_layout import PartitionLayout
from gpulife.engines.registry import plan_engines
from gpulife.geometry import Grid
from gpulife.rules import Rule


class ResidentBackend(PartitionedBackend):
    """Each device, given as its engine class, holds an equal number of consecutive partitions."""

    def __init__(
        self,
        config: BackendConfig,
        layout: PartitionLayout,
        rule: Rule,
        devices: Sequence[type[Engine]],
        first_row: int = 0,
    ) -> None:
        def create_partition(index: int, device: type[Engine]) -> Partition:
            return Partition(
                layout,
                index,
                lambda grid, row: create_dense_backend(device, config, rule, grid, first_row + row),
            )

        count = layout.partition_count
        self._devices = [devices[index * len(devices) // count] for index in range(count)]
        self.partitions = [create_partition(*item) for item in enumerate(self._devices)]
        self.engine_name = devices[0].name
        super().__init__(config, layout, rule)

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid, rule: Rule) -> None:
        plan_engines(config.engine, grid, rule)

    def _send_requests(self, requests: Mapping[int, Request]) -> list[Any]:
        results = dict.fromkeys(requests)

        def run_requests(device: type[Engine] | None = None) -> None:
            for index, (name, *arguments) in requests.items():
                if device in (None, self._devices[index]):
                    results[index] = getattr(self.partitions[index], name)(*arguments)

        devices = {self._devices[index] for index in requests if requests[index][0] == "step"}
        if len(devices) > 1:
            # A step may wait for its device, which must not delay the launches on the others.
            with ThreadPoolExecutor(len(devices)) as executor:
                list(executor.map(run_requests, devices))
        else:
            run_requests()
        return list(results.values())

    def _exchange_halos(self, directions: Mapping[int, list[int]]) -> list[PartitionStatus]:
        for index, partition_directions in directions.items():
            partition = self.partitions[index]
            for direction in partition_directions:
                partition.copy_halo(direction, self.partitions[partition.neighbours[direction]])
        return [self.partitions[index].finish_exchange(directions[index]) for index in directions]

    def copy_from(self, source: Backend) -> None:
        source = source.delegate
        if not (isinstance(source, ResidentBackend) and source.layout == self.layout):
            super().copy_from(source)
            return
        source._check_consistency()
        self._record_edit(self._indices)
        for target, partition in zip(self.partitions, source.partitions, strict=True):
            target.backend.copy_from(partition.backend)
