import platformdirs
import pytest

from gpulife.history import patches


@pytest.fixture
def scratch_files(tmp_path, monkeypatch):
    """The scratch files created so far. Patches over 2 kB spill to disk and stay there."""
    files, create_file = [], patches.tempfile.TemporaryFile

    def create_tracked_file(**arguments):
        files.append(create_file(**arguments))
        return files[-1]

    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(patches.tempfile, "TemporaryFile", create_tracked_file)
    monkeypatch.setattr(patches, "MAX_MEMORY_BYTES", 2048)
    monkeypatch.setattr("gpulife.formats.seekable_input._MAX_IN_MEMORY_BYTES", 0)
    return files


@pytest.fixture
def log_path(tmp_path):
    return tmp_path / "run.jsonl"
