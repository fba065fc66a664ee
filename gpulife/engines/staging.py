"""Host memory through which whole rows enter and leave an engine's front buffer."""

from typing import Protocol, runtime_checkable

import numpy as np

from gpulife.engines.base import Engine
from gpulife.engines.host import HostEngine
from gpulife.raster import Packed


class Staging(Protocol):
    """A transfer blocks only its caller, so other engines may step meanwhile.

    The engine must be synchronized before each transfer.
    """

    @property
    def cells(self) -> Packed:
        """An array with the shape of the engine's grid, valid until the next step."""

    def upload_rows(self, rows: range) -> None: ...

    def download_rows(self, rows: range) -> None: ...


@runtime_checkable
class _HasPinnedStaging(Protocol):
    def create_pinned_staging(self) -> Staging: ...


class _DirectStaging:
    """The front buffer itself."""

    def __init__(self, engine: HostEngine) -> None:
        self._engine = engine

    @property
    def cells(self) -> Packed:
        return self._engine.front_buffer[:, :, : self._engine.grid.word_count]

    def upload_rows(self, rows: range) -> None:
        pass

    def download_rows(self, rows: range) -> None:
        pass


class _PageableStaging:
    def __init__(self, engine: Engine) -> None:
        self._engine, grid = engine, engine.grid
        self.cells = np.zeros((grid.plane_count, grid.height, grid.word_count), np.uint64)

    def upload_rows(self, rows: range) -> None:
        self._engine.write_words(rows.start, 0, self.cells[:, rows.start : rows.stop])

    def download_rows(self, rows: range) -> None:
        cells = self._engine.read_words(rows.start, len(rows), 0, self._engine.grid.word_count)
        self.cells[:, rows.start : rows.stop] = cells


def create_staging(engine: Engine) -> Staging:
    if isinstance(engine, HostEngine):
        return _DirectStaging(engine)
    if isinstance(engine, _HasPinnedStaging):
        return engine.create_pinned_staging()
    return _PageableStaging(engine)
