"""Decompression of gzip data and of zip archives that contain one pattern."""

import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from gpulife.errors import FileError, PatternError

MAX_UNCHECKED_BYTES = 1 << 27
MAX_RATIO = 100
"""The limit on the compression ratio, once the output exceeds `MAX_UNCHECKED_BYTES`."""

_BLOCK_SIZE = 1 << 18
_HIDDEN_MEMBER = re.compile(r"(?i)(?:^|/)(?:\.[^/]|__MACOSX/|(?:Thumbs\.db|desktop\.ini)$)|/$")
_PATTERN_MEMBER = re.compile(r"(?i)\.(?:rle|cells|life?|mcl?|npy|gpulife)(?:\.gz)?$")
_AUXILIARY_MEMBER = re.compile(r"(?i)\.(?:lua|py|rule|html?|pdf)$|(?:^|/)(?:readme|licen[cs]e)")


def iter_gzip_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as file:
            yield from _iter_limited_blocks(file.read, stream.tell)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(f"the gzip data is corrupt: {error}") from None


def iter_zip_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the content of the only pattern file in the archive."""
    try:
        with zipfile.ZipFile(stream) as archive:
            name = _select_member(archive.namelist())
            with archive.open(name) as file:
                start = stream.tell()
                yield from _iter_limited_blocks(file.read, lambda: stream.tell() - start)
    except PatternError:
        raise
    # zipfile raises RuntimeError for an encrypted member or an unknown compression method.
    except (
        EOFError,
        RuntimeError,
        ValueError,
        lzma.LZMAError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise FileError(f"cannot extract the zip archive: {error}") from None


DECOMPRESSORS = {b"PK\x03\x04": iter_zip_blocks, b"\x1f\x8b": iter_gzip_blocks}
"""By magic number, in the order to apply them: an archive's member may be gzipped."""


def _select_member(names: list[str]) -> str:
    names = [name for name in names if not _HIDDEN_MEMBER.search(name)]
    candidates = [name for name in names if _PATTERN_MEMBER.search(name)] or [
        name for name in names if not _AUXILIARY_MEMBER.search(name)
    ]
    if not candidates:
        raise PatternError("the zip archive contains no pattern file")
    if len(candidates) > 1:
        raise PatternError(
            f"the zip archive contains {len(candidates)} possible patterns, including "
            f"{candidates[0]!r} and {candidates[1]!r}; extract it and open one of them"
        )
    return candidates[0]


def _iter_limited_blocks(
    read: Callable[[int], bytes], count_input_bytes: Callable[[], int]
) -> Iterator[bytes]:
    output_bytes = 0
    while block := read(_BLOCK_SIZE):
        output_bytes += len(block)
        if output_bytes > max(MAX_UNCHECKED_BYTES, MAX_RATIO * count_input_bytes()):
            raise FileError(
                f"the compressed data expands to over {MAX_UNCHECKED_BYTES >> 20} MB and "
                f"over {MAX_RATIO} times its size; if you trust it, decompress it first"
            )
        yield block
