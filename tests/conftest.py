import os
import signal
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

from gpulife.engines import registry
from tests.support.engines import require_wgpu

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may depend on whether Golly is installed.
os.environ["GPULIFE_GOLLY_PATTERNS"] = ""


@pytest.fixture(scope="session", autouse=True)
def isolate_preferences(tmp_path_factory):
    """Keep every subprocess that opens a window away from the user's preferences."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(params=registry.ENGINE_NAMES)
def engine_name(request):
    """Yield each engine's name. Without a GPU, CUDA runs on a fake driver and wgpu on Mesa's."""
    device = nullcontext()
    if request.param == "wgpu":
        require_wgpu()
    elif request.param in registry.GPU_ENGINES:
        from tests.support.fake_gpu import use_gpu_or_fake_driver

        device = use_gpu_or_fake_driver(request.param)
    with device:
        yield request.param
