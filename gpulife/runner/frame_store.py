"""The frames of an animation or video whose file is written only when the run ends."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

from gpulife.errors import FileError
from gpulife.history.patches import create_scratch_file
from gpulife.runner.growing_file import FilePrefix, GrowingFile
from gpulife.system.atomic_write import open_atomic, translate_write_errors

FrameConverter = Callable[[IO[bytes], BinaryIO], None]
"""Reads stored frames from its first argument, and writes the output to its second."""

_log = logging.getLogger("gpulife")


def get_frames_path(checkpoint: Path, output_name: str) -> Path:
    checkpoint, suffix = checkpoint.resolve(), {"gif": "frames", "video": "packets"}[output_name]
    return checkpoint.with_name(f"{checkpoint.name}.{suffix}")


class FrameStore:
    """A scratch file of encoded frames, with the interface of `GrowingFile`.

    A copy grows at `copy_path`, beside the checkpoint. If that fails, only a resumed run loses
    the frames.
    """

    def __init__(self, scratch_file: IO[bytes], copy_path: Path | None) -> None:
        self._scratch_file, self._resources = scratch_file, ExitStack()
        self._copy: GrowingFile | None = None
        if copy_path:
            self._copy = self._resources.enter_context(GrowingFile(copy_path))

    def append_blocks(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self._scratch_file.write(block)
            with self._abandon_copy_on_error():
                if self._copy:
                    self._copy.append_blocks([block])

    def commit(self) -> FilePrefix | None:
        with self._abandon_copy_on_error():
            if self._copy:
                return self._copy.commit()
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0]:
            self._resources.__exit__(*exception)
            return
        with self._abandon_copy_on_error():
            self._resources.close()

    @contextmanager
    def _abandon_copy_on_error(self) -> Iterator[None]:
        try:
            with self._resources as resources:
                yield
                self._resources = resources.pop_all()
        except FileError as error:
            self._copy = None
            _log.warning("gpulife: %s; a resumed run will start a new animation", error)


@contextmanager
def open_frame_store(
    path: Path, copy_path: Path | None, convert_frames: FrameConverter
) -> Iterator[FrameStore]:
    """Yield a store whose frames become the file at `path`, unless the block raises."""
    with translate_write_errors(path), create_scratch_file() as scratch_file:
        with FrameStore(scratch_file, copy_path) as store:
            yield store
        with open_atomic(path) as stream:
            convert_frames(scratch_file, stream)
