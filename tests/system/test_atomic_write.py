import errno
import os
import stat
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from gpulife.errors import FileError
from gpulife.files import check_writable, open_atomic
from gpulife.system import atomic_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="requires POSIX modes, links and FIFOs")


def write_atomic(path, data):
    with open_atomic(path) as stream:
        stream.write(data)


def test_interrupted_write_preserves_old_file(tmp_path):
    write_atomic(path := tmp_path / "out", b"old")
    with pytest.raises(KeyboardInterrupt), open_atomic(path) as stream:
        stream.write(b"partial")
        stream.flush()
        assert path.read_bytes() == b"old"
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_file_is_synced_before_rename_and_directory_after(tmp_path, monkeypatch):
    path, fsync_calls = tmp_path / "out", []

    def record_fsync(descriptor):
        status = os.fstat(descriptor)
        fsync_calls.append((stat.S_ISDIR(status.st_mode) or status.st_size, path.exists()))

    monkeypatch.setattr(os, "fsync", record_fsync)
    write_atomic(path, b"data")
    assert fsync_calls == [(4, False), (True, True)]


def test_mode_and_symlink_are_preserved(tmp_path):
    (regular_file := tmp_path / "regular").touch()
    (link := tmp_path / "link").symlink_to(target := tmp_path / ("[long]" * 42))
    write_atomic(link, b"old")
    assert target.stat().st_mode == regular_file.stat().st_mode
    target.chmod(0o640)
    write_atomic(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o640)


def test_fifo_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_writable(pipe, 10**18)
    writer = threading.Thread(target=write_atomic, args=[pipe, b"data"])
    writer.start()
    assert pipe.read_bytes() == b"data"
    writer.join()
    assert pipe.is_fifo()


def test_unwritable_path_raises_file_error(tmp_path, monkeypatch):
    (path := tmp_path / "out").touch()
    with pytest.raises(FileError, match="it is a directory"):
        check_writable(tmp_path)
    with pytest.raises(FileError, match="Not a directory"):
        check_writable(path / "inner")
    # Root bypasses file modes, so mock the access check.
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(FileError, match="read-only"):
        write_atomic(path, b"new")


def test_only_orphaned_temporary_file_is_removed(tmp_path):
    path = tmp_path / "out"
    script = (
        "import sys; from gpulife.files import open_atomic\n"
        "with open_atomic(sys.argv[1]): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as child:
        child.stdout.readline()
        write_atomic(path, b"one")
        assert len(list(tmp_path.iterdir())) == 2
        child.kill()
    write_atomic(path, b"two")
    assert list(tmp_path.iterdir()) == [path]


def test_live_temporary_file_survives_clean_up_before_lock_and_before_rename(tmp_path, monkeypatch):
    path, try_lock, replace = tmp_path / "out", atomic_write.try_lock, os.replace

    def clean_up_and_lock(file):
        monkeypatch.setattr(atomic_write, "try_lock", try_lock)
        check_writable(path)
        return try_lock(file)

    monkeypatch.setattr(atomic_write, "try_lock", clean_up_and_lock)
    monkeypatch.setattr(os, "replace", lambda *paths: check_writable(path) or replace(*paths))
    write_atomic(path, b"data")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"data")


def test_unlocked_file_of_earlier_release_or_other_target_is_kept(tmp_path):
    name = "n" * 60
    other_paths = [
        tmp_path / f".{name[:48]}.999999999.0123abcd.gpulife-draft",
        tmp_path / f".{name}2.0123456789abcdef.gpulife-draft",
    ]
    for path in [*other_paths, tmp_path / f".{name}.0123456789abcdef.gpulife-draft"]:
        path.touch()
    check_writable(tmp_path / name)
    assert set(tmp_path.iterdir()) == set(other_paths)


@pytest.mark.parametrize(
    ("file_system", "options", "is_kept"),
    [
        ("nfs4", "rw,local_lock=none", False),
        ("nfs", "rw,nolock,local_lock=all", True),
        ("lustre", "rw,localflock", True),
        ("fuse.sshfs", "rw", True),
    ],
)
def test_temporary_file_is_kept_where_locks_are_node_local(
    file_system, options, is_kept, tmp_path, monkeypatch
):
    mounts = [
        SimpleNamespace(mountpoint=str(tmp_path), fstype=file_system, opts=options),
        SimpleNamespace(mountpoint="/", fstype="ext4", opts="rw"),
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    (temporary_path := tmp_path / ".out.0123456789abcdef.gpulife-draft").touch()
    write_atomic(tmp_path / "out", b"data")
    assert temporary_path.exists() == is_kept


def test_without_locks_concurrent_writers_both_succeed(tmp_path, monkeypatch):
    def raise_no_locks(*_arguments, **_options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("filelock.lock_descriptor", raise_no_locks)
    with open_atomic(path := tmp_path / "out") as stream:
        write_atomic(path, b"first")
        stream.write(b"second")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"second")
