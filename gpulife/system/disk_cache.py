"""A disk cache for compiled artifacts. Any failure is a cache miss, never an error."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from gpulife.system.atomic_write import open_atomic

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def get_cache_directory() -> Path:
    """Return gpulife's directory in the user's cache, which may not exist, or raise OSError."""
    try:
        return platformdirs.user_cache_path("gpulife", appauthor=False)
    except RuntimeError as error:  # The user has no home directory.
        raise OSError(str(error)) from error


@cache
def hash_sources(directory: Path) -> str:
    """Return a hash of the Python files under `directory`, for keys that must change with them."""
    # Skip hidden files: an editor's lock file is a dangling link.
    sources = map(Path.read_bytes, sorted(directory.rglob("[!.]*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def load_entry(namespace: str, key: str) -> bytes | None:
    """Return the value stored under `key`, or None if it is absent, unreadable or corrupt."""
    with suppress(OSError):
        contents = _compute_path(namespace, key).read_bytes()
        value = contents[_CHECKSUM_BYTES:]
        if contents[:_CHECKSUM_BYTES] == hashlib.sha256(value).digest():
            return value
    return None


def store_entry(namespace: str, key: str, value: bytes) -> None:
    """Store `value` under `key` atomically, if the cache directory is writable."""
    with suppress(OSError):
        path = _compute_path(namespace, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(path) as stream:
            stream.write(hashlib.sha256(value).digest() + value)


def _compute_path(namespace: str, key: str) -> Path:
    return get_cache_directory() / namespace / hashlib.sha256(key.encode()).hexdigest()
