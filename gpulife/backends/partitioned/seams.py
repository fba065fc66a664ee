"""Decides which halos to exchange. Seam i lies between partition i and the partition below it."""

from collections.abc import Iterable, Sequence

from gpulife.backends.partitioned.partition import compute_exchange_interval
from gpulife.engines.partition_layout import PartitionLayout


class SeamTracker:
    """Counts, for each seam, the generations for which both of its halos remain deep enough."""

    def __init__(self, layout: PartitionLayout) -> None:
        self._partition_count = layout.partition_count
        self.exchange_interval = compute_exchange_interval(layout.halo_height, layout.radius)
        self._valid_generations = {
            index: 0
            for index in range(layout.partition_count)
            if layout.get_neighbour(index, 1) is not None
        }

    @property
    def is_fresh(self) -> bool:
        """Whether no halo has aged since its exchange."""
        return not self.list_expiring_seams(self.exchange_interval)

    def list_expiring_seams(self, generations: int) -> list[int]:
        return [seam for seam, count in self._valid_generations.items() if count < generations]

    def list_directions(self, seams: Iterable[int]) -> dict[int, list[int]]:
        """Return, for each partition at one of `seams`, the directions in which they lie."""
        directions: dict[int, list[int]] = {}
        for seam in seams:
            directions.setdefault(seam, []).append(1)
            directions.setdefault((seam + 1) % self._partition_count, []).append(-1)
        return directions

    def invalidate_seams(self, seams: Iterable[int]) -> None:
        for seam in seams:
            if seam % self._partition_count in self._valid_generations:
                self._valid_generations[seam % self._partition_count] = 0

    def record_exchange(self, seams: Iterable[int]) -> None:
        self._valid_generations |= dict.fromkeys(seams, self.exchange_interval)

    def record_step(self, generations: int, is_settled: Sequence[bool]) -> None:
        """Age the halos. Fresh ones between two settled partitions stay fresh."""
        for seam, count in self._valid_generations.items():
            is_quiet = is_settled[seam] and is_settled[(seam + 1) % self._partition_count]
            if not is_quiet or count < self.exchange_interval:
                self._valid_generations[seam] -= generations
