"""Locks that the operating system releases when their process ends, also after a crash."""

import errno
import hashlib
import logging
import os
import weakref
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import IO, Self

import psutil

from gpulife.errors import FileError
from gpulife.system.file_identity import is_open_at, is_special_file

MAX_LOCK_ATTEMPTS = 8

_MAX_NAME_BYTES = 200
_NODE_LOCAL_FILE_SYSTEMS = {"fuse", "9p", "vboxsf", "virtiofs"}
_NODE_LOCAL_OPTIONS = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "nobrl"}

_log = logging.getLogger("gpulife")


class FileLock:
    """An exclusive lock on `path`, held until `release`. Raises FileError if it is held already.

    It locks a hidden sibling file, because `path` may be absent, renamed or replaced, and because
    a lock on Windows blocks readers. A pipe or device is not locked.
    """

    def __init__(self, path: Path) -> None:
        self._finalizer = None
        if is_special_file(path):
            return
        lock_path = _compute_lock_path(path)
        try:
            file = _acquire_lock_file(lock_path)
        except OSError as error:
            # The caller's own write reports a missing directory.
            if lock_path.parent.is_dir():
                _log.warning(
                    "gpulife: cannot lock %s (%s); do not use it in two runs at once",
                    path,
                    error.strerror,
                )
            return
        if file is None:
            raise FileError(
                f"{path} is locked by a run, window or ActionLog that is still writing it; "
                "stop that one or use another path"
            )
        self._finalizer = weakref.finalize(self, _release_lock_file, file, lock_path, os.getpid())

    def release(self) -> None:
        if self._finalizer:
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.release()


def check_unlocked(path: Path) -> None:
    """Raise FileError if a FileLock holds `path`."""
    if os.path.lexists(_compute_lock_path(path)):
        FileLock(path).release()


def try_lock(file: IO[bytes]) -> bool:
    """Lock `file` until it is closed, or return False. Raise OSError if locks are unsupported."""
    from filelock import lock_descriptor

    return lock_descriptor(file.fileno(), blocking=False)


def delete_locked_file(file: IO[bytes], path: Path) -> None:
    """Delete `path` and close `file`, so that no other process locks it in between."""
    with file:
        if os.name == "nt":
            # Windows deletes no open file, which also protects the next holder.
            file.close()
        with suppress(OSError):
            path.unlink()


def has_node_local_locks(directory: Path) -> bool:
    """Return whether `directory` is on a mount that may hide other machines' locks."""
    mounts = [m for m in psutil.disk_partitions(all=True) if directory.is_relative_to(m.mountpoint)]
    # Of several mounts on one directory, the last is visible.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return mount is not None and (
        mount.fstype.partition(".")[0] in _NODE_LOCAL_FILE_SYSTEMS
        or not _NODE_LOCAL_OPTIONS.isdisjoint(mount.opts.split(","))
    )


def abbreviate_name(name: str) -> str:
    """Return a unique form of `name` that leaves space for affixes in a 255-byte file name."""
    encoded_name = os.fsencode(name)
    if len(encoded_name) <= _MAX_NAME_BYTES:
        return name
    return f"{name[:32]}.{hashlib.sha256(encoded_name).hexdigest()}"


def _compute_lock_path(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    return target.parent / f".{abbreviate_name(target.name)}.gpulife-lock"


def _acquire_lock_file(lock_path: Path) -> FileIO | None:
    """Return the locked file, or None if another holder has it."""
    for _ in range(MAX_LOCK_ATTEMPTS):
        try:
            file = FileIO(lock_path, "a")
        except PermissionError:
            if not lock_path.exists():
                raise
            file = FileIO(lock_path)  # Another user created it. Only NFS needs write access.
        try:
            if not try_lock(file):
                file.close()
                return None
            # The previous holder may have deleted the file between the open and the lock.
            if is_open_at(file, lock_path):
                return file
        except OSError as error:
            if error.errno != errno.ESTALE:
                delete_locked_file(file, lock_path) if file.writable() else file.close()
                raise
        file.close()
    return None


def _release_lock_file(file: FileIO, lock_path: Path, owner_pid: int) -> None:
    # A forked child shares the lock, and must not delete it under its parent.
    if os.getpid() == owner_pid and is_open_at(file, lock_path):
        delete_locked_file(file, lock_path)
    file.close()
