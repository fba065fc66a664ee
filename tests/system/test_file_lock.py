import subprocess
import sys
from pathlib import Path

import pytest

from gpulife.errors import FileError
from gpulife.system import file_lock
from gpulife.system.file_lock import FileLock


@pytest.mark.parametrize("name", ["run.gpulife", "é" * 127])
def test_lock_excludes_other_processes_until_its_holder_is_killed(tmp_path, name):
    script = (
        "import pathlib, sys; from gpulife.system.file_lock import FileLock\n"
        "with FileLock(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / name], **pipes) as child:
        child.stdout.readline()
        with pytest.raises(FileError, match="is locked"):
            FileLock(tmp_path / name)
        FileLock(tmp_path / f"{name[:-1]}x").release()
        child.kill()
    FileLock(tmp_path / name).release()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows deletes no open file")
def test_lock_file_deleted_between_open_and_lock_is_not_used(tmp_path, monkeypatch):
    first_lock, try_lock = FileLock(tmp_path / "out"), file_lock.try_lock
    monkeypatch.setattr(file_lock, "try_lock", lambda file: first_lock.release() or try_lock(file))
    with FileLock(tmp_path / "out"), pytest.raises(FileError, match="is locked"):
        FileLock(tmp_path / "out")


@pytest.mark.skipif(sys.platform == "win32", reason="requires /dev/null")
def test_device_can_be_shared():
    with FileLock(Path("/dev/null")), FileLock(Path("/dev/null")):
        assert not list(Path("/dev").glob("*.gpulife-lock"))
