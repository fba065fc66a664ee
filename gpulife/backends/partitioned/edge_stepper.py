"""Computes a partition's edges one exchange early, so that they travel while the partition steps.

    a strip, at generation t        k generations later
    halo         (H rows)           invalid
    edge         (H rows)           the neighbour's next halo
    more interior (H rows)          invalid

A second engine on the same GPU holds the upper strip and the lower one.
"""

from dataclasses import replace

from gpulife.backends.dense.device import DeviceBackend
from gpulife.backends.partitioned.partition import Partition, compute_exchange_interval
from gpulife.engines.base import DeviceEngine
from gpulife.engines.staging import create_staging
from gpulife.raster import Packed

EXCHANGE_SECONDS_PER_CELL = 2.8e-10
"""Assumed for each cell of one halo: both directions, over the bus twice and between processes."""
_STRIP_HALO_COUNT = 3


class EdgeStepper:
    def __init__(self, partition: Partition, source: DeviceEngine) -> None:
        self._partition, self._halo_height = partition, partition.halo_height
        height = 2 * _STRIP_HALO_COUNT * self._halo_height
        self._engine = type(source)(replace(source.grid, height=height), source.rule)
        self._staging = create_staging(self._engine)

    @staticmethod
    def find_source_engine(partition: Partition) -> DeviceEngine | None:
        """Return the engine of `partition`, if its strips cost less than an exchange would."""
        backend, halo_height = partition.backend.delegate, partition.halo_height
        if not isinstance(backend, DeviceBackend) or partition.interior.height < 2 * halo_height:
            return None
        update_count = (
            2 * _STRIP_HALO_COUNT * compute_exchange_interval(halo_height, backend.rule.radius)
        )
        is_cheaper = update_count / backend.engine.update_rate < EXCHANGE_SECONDS_PER_CELL
        return backend.engine if is_cheaper else None

    def is_compatible(self, source: DeviceEngine) -> bool:
        return type(source) is type(self._engine) and source.rule == self._engine.rule

    def _get_edge_rows(self, direction: int) -> range:
        top = (_STRIP_HALO_COUNT * (direction > 0) + 1) * self._halo_height
        return range(top, top + self._halo_height)

    def step_edges(self, source: DeviceEngine) -> None:
        """Advance copies of the edges by one exchange interval. The halos must be fresh."""
        height = self._halo_height
        for direction in self._partition.neighbours:
            source_top = self._partition.get_edge_box(direction).y
            top = self._get_edge_rows(direction).start
            for offset in -height, 0, height:
                row = (source_top + offset) % source.grid.height
                self._engine.copy_rows(source, row, top + offset, height)
        self._engine.step(compute_exchange_interval(height, source.rule.radius))
        self._engine.synchronize()

    def read_edge(self, direction: int) -> Packed:
        """Return a result of `step_edges`. Another thread may step the partition meanwhile."""
        self._staging.download_rows(rows := self._get_edge_rows(direction))
        return self._staging.cells[:, rows.start : rows.stop]

    def get_receive_buffer(self, direction: int) -> Packed:
        """Return staging memory for a halo, from which the upload is fastest."""
        top = self._get_edge_rows(direction).stop
        return self._staging.cells[:, top : top + self._halo_height]
