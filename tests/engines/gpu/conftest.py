import platformdirs
import pytest

from tests.support.fake_gpu import require_engine_class, use_gpu_or_fake_driver


@pytest.fixture
def gpu():
    """The fake driver, or None on a real GPU. Both engines have the same host code."""
    with use_gpu_or_fake_driver("cupy") as driver:
        yield driver


@pytest.fixture
def fake_driver(gpu):
    if gpu is None:
        pytest.skip("this test inspects the fake driver, but a real GPU is present")
    return gpu


@pytest.fixture(params=["cuda", "cupy"])
def compiler(request):
    return require_engine_class(request.param).compiler


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"
