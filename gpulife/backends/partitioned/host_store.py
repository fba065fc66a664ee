"""The one copy of a streamed universe's cells."""

from gpulife.engines.cpu.engine import CpuEngine
from gpulife.errors import EngineError
from gpulife.geometry import Grid
from gpulife.raster import Packed

_BYTES_PER_TILE = 5
"""The tile counts, and their temporary copy."""


class HostStore(CpuEngine):
    """The cpu engine without a back buffer: it reads, writes and reduces, but cannot step."""

    _cells: Packed | None

    @classmethod
    def compute_required_bytes(cls, grid: Grid) -> int:
        count_bytes = _BYTES_PER_TILE * grid.word_count * grid.tile_row_count
        return super().compute_required_bytes(grid) // 2 + count_bytes

    def clear_buffers(self) -> None:
        self.front_buffer = self._allocate_buffer()

    def discard_cells(self, reason: str) -> None:
        """Make every access raise EngineError, until `clear_buffers`."""
        self._failure, self._cells = reason, None

    @property
    def front_buffer(self) -> Packed:
        if self._cells is None:
            raise EngineError(self._failure)
        return self._cells

    @front_buffer.setter
    def front_buffer(self, cells: Packed) -> None:
        self._cells = cells
