"""Atomic file replacement: a crash or a full disk leaves either the old file or the new one."""

import errno
import glob
import os
import secrets
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from gpulife.errors import FileError, GpulifeError
from gpulife.system.file_identity import find_descriptor, is_special_file
from gpulife.system.file_lock import (
    MAX_LOCK_ATTEMPTS,
    abbreviate_name,
    delete_locked_file,
    has_node_local_locks,
    try_lock,
)

PathLike = str | os.PathLike[str]

_WRITEBACK_BYTES = 1 << 23
_TEMPORARY_SUFFIX = ".gpulife-draft"
_TOKEN_LENGTH = 16
_RENAME_GRACE_SECONDS = 60
"""On Windows, a finished temporary file is unlocked until its rename, so a recent one is kept."""


@contextmanager
def open_atomic(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary stream whose contents durably replace `path` unless the block raises.

    A symbolic link is followed and an existing file's mode is preserved. A pipe, device or
    descriptor is written directly. An OSError is raised as FileError.
    """
    with translate_write_errors(path):
        target = _resolve_target(path)
        if is_special_file(target):
            with open_in_place(target) as stream:
                yield stream
            return
        with _open_temporary_file(target) as (temporary_path, stream):
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            _rename_open_file(stream, temporary_path, target)
        _sync_directory(target.parent)


def open_in_place(path: Path) -> BinaryIO:
    """Open `path` for writing. A descriptor such as /dev/stdout keeps its offset and contents."""
    descriptor = find_descriptor(path) if path.exists() else None
    return path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")


def write_blocks(path: PathLike, blocks: Iterable[bytes]) -> None:
    """Write `blocks` to `path` atomically, overlapping writeback with their production."""
    with open_atomic(path) as stream:
        offset = dirty_bytes = 0
        for block in blocks:
            dirty_bytes += stream.write(block)
            if dirty_bytes >= _WRITEBACK_BYTES and hasattr(os, "posix_fadvise"):
                # On Linux, POSIX_FADV_DONTNEED starts asynchronous writeback of the range.
                with suppress(OSError):
                    os.posix_fadvise(stream.fileno(), offset, dirty_bytes, os.POSIX_FADV_DONTNEED)
                offset, dirty_bytes = offset + dirty_bytes, 0


def check_writable(path: PathLike, required_bytes: int = 0) -> None:
    """Raise FileError unless `required_bytes` can be written to `path`, which is not modified."""
    with translate_write_errors(path):
        target = _resolve_target(path)
        if is_special_file(target):
            return
        with _open_temporary_file(target):
            free_bytes = shutil.disk_usage(target.parent).free
    if required_bytes > free_bytes:
        raise FileError(
            f"cannot write {path}: it needs about {required_bytes / 1e6:,.0f} MB, "
            f"and the disk has {free_bytes / 1e6:,.0f} MB free"
        )


@contextmanager
def translate_write_errors(path: PathLike) -> Iterator[None]:
    """Raise an OSError as a FileError that names `path`, with the OSError as its cause."""
    try:
        yield
    except GpulifeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def _resolve_target(path: PathLike) -> Path:
    target = Path(path)
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(target.stat().st_mode):
            raise OSError(errno.EISDIR, "it is a directory")
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "the file is read-only")
        if is_special_file(target):
            return target
    target = target.resolve()
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, f"there is no directory {target.parent}")
    return target


@contextmanager
def _open_temporary_file(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield a new, locked sibling file of `target`, and delete it on exit unless it was renamed."""
    prefix = f".{abbreviate_name(target.name)}."
    _remove_orphaned_files(target.parent, prefix)
    for attempt in count(1):
        path = target.with_name(prefix + secrets.token_hex(_TOKEN_LENGTH // 2) + _TEMPORARY_SUFFIX)
        try:
            with path.open("xb") as stream:
                # Until it is locked, another writer's clean-up may take the file for an orphan.
                with suppress(OSError):
                    if not (try_lock(stream) and path.exists()) and attempt < MAX_LOCK_ATTEMPTS:
                        continue
                # `target` may not exist, and some file systems do not support modes.
                with suppress(OSError):
                    shutil.copymode(target, path)
                yield path, stream
                return
        finally:
            path.unlink(missing_ok=True)


def _rename_open_file(stream: BinaryIO, path: Path, target: Path) -> None:
    """Rename `path` to `target`, if possible before closing `stream` releases its lock."""
    try:
        path.replace(target)
    except OSError:
        # Windows renames no open file. The modification time starts `_RENAME_GRACE_SECONDS`.
        with suppress(OSError):
            os.utime(path)
        stream.close()
        path.replace(target)


def _remove_orphaned_files(directory: Path, prefix: str) -> None:
    """Delete the temporary files of killed processes, which could otherwise fill the disk.

    A file is an orphan only if it can be locked, so none is deleted where locks are unreliable.
    """
    for path in directory.glob(
        glob.escape(prefix) + "[0-9a-f]" * _TOKEN_LENGTH + _TEMPORARY_SUFFIX
    ):
        with suppress(OSError):
            is_recent = (
                os.name == "nt" and time.time() < path.stat().st_mtime + _RENAME_GRACE_SECONDS
            )
            if not (is_recent or has_node_local_locks(directory)):
                with path.open("r+b") as file:
                    if try_lock(file):
                        delete_locked_file(file, path)


def _sync_directory(directory: Path) -> None:
    """Make a rename in `directory` durable, if the platform supports fsync on a directory."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
