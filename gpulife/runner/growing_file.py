"""An append-only output whose durable prefix a resumed run can verify and continue."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from gpulife.system.atomic_write import open_atomic, translate_write_errors
from gpulife.system.file_identity import is_open_at, is_special_file

_BLOCK_BYTES = 1 << 20


class FilePrefix(NamedTuple):
    byte_count: int
    sha256: str

    def is_in_file(self, path: Path) -> bool:
        digest = hashlib.sha256()
        with suppress(OSError):
            if path.is_file():
                for block in self.read_blocks(path):
                    digest.update(block)
        return digest.hexdigest() == self.sha256

    def read_blocks(self, path: Path) -> Iterator[bytes]:
        if self.byte_count:
            with path.open("rb") as file:
                yield from _read_blocks(file, self.byte_count)


class GrowingFile:
    """A context manager that replaces `path` atomically at the first `commit`, or else on exit.

    After a commit it appends in place, so the cost of a checkpoint does not grow with the file.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._resources = path, ExitStack()
        self._stream = self._resources.enter_context(open_atomic(path))
        self._byte_count, self._digest = 0, hashlib.sha256()
        self._is_in_place = False

    def append_blocks(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self._stream.write(block)
            if self._is_in_place:
                self._stream.flush()  # A killed process then leaves no partial row or frame.
            self._byte_count += len(block)
            self._digest.update(block)

    def commit(self) -> FilePrefix | None:
        """Make the contents so far durable at `path`. Return None if it is a pipe or device."""
        if is_special_file(self._path):
            return None
        if self._is_in_place and is_open_at(self._stream, self._path):
            os.fsync(self._stream.fileno())
        elif self._byte_count:
            self._restore_if_displaced()
            self._resources.close()
            self._resources.enter_context(translate_write_errors(self._path))
            self._stream = self._resources.enter_context(self._path.open("r+b"))
            self._stream.seek(self._byte_count)
            self._is_in_place = True
        return FilePrefix(self._byte_count, self._digest.hexdigest())

    def _restore_if_displaced(self) -> None:
        """Copy the contents back to `path` if another program has moved or deleted the file."""
        if self._is_in_place and not is_open_at(self._stream, self._path):
            self._stream.seek(0)
            with open_atomic(self._path) as stream:
                stream.writelines(_read_blocks(self._stream, self._byte_count))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if not exception[0]:
            with self._resources:
                if self._is_in_place:
                    self.commit()
            return
        should_truncate = self._is_in_place and is_open_at(self._stream, self._path)
        try:
            self._resources.__exit__(*exception)
        finally:
            if should_truncate:
                with suppress(OSError):
                    os.truncate(self._path, self._byte_count)  # Removes a partial block.


def _read_blocks(file: BinaryIO, byte_count: int) -> Iterator[bytes]:
    while block := file.read(min(byte_count, _BLOCK_BYTES)):
        byte_count -= len(block)
        yield block
