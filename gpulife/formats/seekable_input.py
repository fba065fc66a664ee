"""Random access to the decompressed bytes of a file or pipe, for parsers that reread them."""

import codecs
import io
import os
import re
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

import numpy as np

from gpulife.errors import FileError
from gpulife.formats.compression import DECOMPRESSORS

HEAD_LENGTH = 1 << 20
"""The leading comments of a file must end within this many characters."""

CHUNK_SIZE = 1 << 18

_MAX_IN_MEMORY_BYTES = 1 << 24


class Chunk(NamedTuple):
    line_number: int
    """The line on which `text` begins."""
    text: str

    def find_line_number(self, index: int) -> int:
        return self.line_number + self.text.count("\n", 0, index)


class SeekableInput:
    """Takes ownership of `stream`. Input that is small, compressed or not seekable is copied."""

    def __init__(self, stream: IO[bytes], is_file: bool = True) -> None:
        try:
            if not stream.seekable():
                with stream as pipe:
                    stream = spool_stream(pipe)
            elif (size := _measure_stream(stream)) <= _MAX_IN_MEMORY_BYTES:
                with stream as file:
                    stream = io.BytesIO(file.read(size))
            for magic, iter_blocks in DECOMPRESSORS.items():
                is_compressed = stream.read(len(magic)) == magic
                stream.seek(0)
                if is_compressed:
                    with stream as compressed:
                        stream = _spool_blocks(iter_blocks(compressed))
        finally:
            weakref.finalize(self, stream.close)
        self._stream = stream
        self._lock = Lock()
        self._path: Path | None = None
        self._file_version: tuple[int, ...] = ()
        self.size = _measure_stream(stream)
        self.is_file = is_file
        """False for pasted text and strings, which need no final line end."""

    @classmethod
    def from_data(cls, data: bytes | str) -> "SeekableInput":
        data_bytes = data.encode(errors="replace") if isinstance(data, str) else data
        return cls(io.BytesIO(data_bytes), is_file=False)

    @classmethod
    def from_path(cls, path: Path) -> "SeekableInput":
        """Open `path` only during each read: Windows cannot replace a file that is open."""
        with path.open("rb") as file:
            file_version = _get_file_version(file)
            source = cls(file)
            if source._stream is file:
                source._path, source._file_version = path.absolute(), file_version
        return source

    def read(self, offset: int, byte_count: int) -> bytes:
        if self._path:
            return self._read_file(self._path, offset, byte_count)
        with self._lock:
            self._stream.seek(offset)
            return self._stream.read(byte_count)

    def _read_file(self, path: Path, offset: int, byte_count: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read(byte_count)
            if _get_file_version(file) != self._file_version:
                raise FileError("the file changed while it was in use")
        return data

    def open_stream(self) -> io.BufferedReader:
        """Return a stream with an independent position, initially 0."""
        return io.BufferedReader(_RawReader(self))

    @cached_property
    def is_utf_8(self) -> bool:
        """Whether the first `HEAD_LENGTH` bytes are valid UTF-8. NUL indicates UTF-16 or binary."""
        try:
            return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(
                self.read(0, HEAD_LENGTH)
            )
        except UnicodeDecodeError:
            return False

    @cached_property
    def head(self) -> str:
        """The first `HEAD_LENGTH` characters of the text."""
        return _normalize_spaces(self._open_text().read(HEAD_LENGTH))

    @cached_property
    def preamble(self) -> str:
        """The leading blank lines and comments. A comment starts with # or !."""
        match = re.match(r"(?:\s*+[!#].*)*(?:[ \t]*\n)*", self.head)
        assert match
        return match[0]

    def iter_chunks(self, start: int = 0, align_to_lines: bool = True) -> Iterator[Chunk]:
        """Yield the text from index `start` of `head`, with line endings normalized to LF."""
        stream = self._open_text()
        line_number = 1 + stream.read(start).count("\n")
        while text := stream.read(CHUNK_SIZE):
            if align_to_lines:
                text += stream.readline()
            yield Chunk(line_number, _normalize_spaces(text))
            line_number += int(
                np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
            )

    def _open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open_stream(), "utf-8-sig", "replace")


def find_tag_values(text: str, tag: str) -> list[str]:
    """Return the rest of each line of `text` that starts with the regular expression `tag`."""
    return [value.strip() for value in re.findall(rf"(?mi)^[ \t]*{tag}(.*)", text)]


def find_first_tag_value(text: str, tag: str) -> str | None:
    return next(iter(find_tag_values(text, tag)), None)


def _normalize_spaces(text: str) -> str:
    """Replace no-break spaces (from web pages) and Ctrl-Z (DOS end of file) with spaces."""
    return text.replace("\xa0", " ").replace("\x1a", " ")


def _get_file_version(file: IO[bytes]) -> tuple[int, ...]:
    """Return values that change when the file is modified or its path is given to another."""
    status = os.fstat(file.fileno())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class _RawReader(io.RawIOBase):
    def __init__(self, source: SeekableInput) -> None:
        self._source = source
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._source.size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(self._offset, len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


def _measure_stream(stream: IO[bytes]) -> int:
    """Return the size of `stream` in bytes, and rewind it."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return size


def _spool_blocks(blocks: Iterator[bytes]) -> IO[bytes]:
    file = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES)  # noqa: SIM115
    try:
        for block in blocks:
            file.write(block)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return file


def spool_stream(stream: IO[bytes]) -> IO[bytes]:
    """Return a seekable copy of the rest of `stream`: in memory or, if large, a temporary file."""
    return _spool_blocks(iter(lambda: stream.read(CHUNK_SIZE), b""))
