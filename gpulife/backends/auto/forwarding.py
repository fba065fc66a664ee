"""Forwards every operation to another backend, which may be replaced between operations."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager

from gpulife.backends.base import StampMode
from gpulife.backends.grid import GridBackend, Occupancy
from gpulife.engines.base import TileCounts
from gpulife.geometry import Box, Viewport
from gpulife.raster import DeviceImage, Packed, ViewImage


class ForwardingBackend(GridBackend):
    @abstractmethod
    def _call_backend[T](self, operation: Callable[[GridBackend], T]) -> T:
        """Return the result of `operation` on the backend that holds the cells."""

    @property
    def delegate(self) -> GridBackend:
        return self._backend

    @property
    def active_cell_count(self) -> int | None:
        return self._backend.active_cell_count

    @property
    def pass_depth(self) -> int:
        return self._backend.pass_depth

    @property
    def is_settled(self) -> bool:
        return self._backend.is_settled

    def _set_backend(self, backend: GridBackend) -> None:
        self._backend: GridBackend = backend
        self.engine_name = backend.engine_name

    def synchronize(self) -> None:
        self._call_backend(lambda backend: backend.synchronize())

    def clear_cells(self) -> None:
        self._call_backend(lambda backend: backend.clear_cells())

    def count_population(self) -> int:
        return self._call_backend(lambda backend: backend.count_population())

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        return self._call_backend(lambda backend: backend.compute_bounding_box(across_seam))

    def compute_digest_sums(self) -> tuple[int, int]:
        return self._call_backend(lambda backend: backend.compute_digest_sums())

    def compute_row_digest_sums(self, tile_rows: range) -> tuple[int, int]:
        return self._call_backend(lambda backend: backend.compute_row_digest_sums(tile_rows))

    def count_tiles(self, tile_rows: range) -> TileCounts:
        return self._call_backend(lambda backend: backend.count_tiles(tile_rows))

    def read_projections(self) -> tuple[Packed, Packed]:
        return self._call_backend(lambda backend: backend.read_projections())

    def suspend_activation(self) -> AbstractContextManager[None]:
        return self._backend.suspend_activation()

    def retest_tiles(self, tile_rows: range, valid_rows: range) -> None:
        self._call_backend(lambda backend: backend.retest_tiles(tile_rows, valid_rows))

    def get_occupancy(self, box: Box) -> Occupancy | None:
        return self._call_backend(lambda backend: backend.get_occupancy(box))

    def render_view(self, viewport: Viewport) -> ViewImage:
        return self._call_backend(lambda backend: backend.render_view(viewport))

    def render_device_view(self, viewport: Viewport) -> DeviceImage | None:
        return self._call_backend(lambda backend: backend.render_device_view(viewport))

    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        return self._call_backend(
            lambda backend: backend.read_words(top, row_count, first_word, word_count)
        )

    def view_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        return self._call_backend(
            lambda backend: backend.view_words(top, row_count, first_word, word_count)
        )

    def stamp_unwrapped_box(self, box: Box, source: Packed, column: int, mode: StampMode) -> None:
        self._call_backend(lambda backend: backend.stamp_unwrapped_box(box, source, column, mode))

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        self._call_backend(lambda backend: backend.write_words(top, first_word, cells))

    def erase_box(self, box: Box) -> None:
        self._call_backend(lambda backend: backend.erase_box(box))
