import platformdirs
import pytest

from gpulife.rules.compiler import compile_rule


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """An empty user cache directory."""
    directory = tmp_path / "cache"
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: directory)
    compile_rule.cache_clear()
    return directory
