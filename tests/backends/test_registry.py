import pytest

from gpulife.backends.base import BackendConfig
from gpulife.backends.dense.backend import DenseBackend
from gpulife.backends.registry import check_backend_support, create_backend
from gpulife.errors import EngineError, SizeError
from gpulife.geometry import Grid
from gpulife.rules import Rule, Surface

CPU_CONFIG = BackendConfig(engine="cpu")


def test_default_backend_is_dense_and_empty():
    backend = create_backend(CPU_CONFIG, Surface(70, 9, True), Rule())
    assert isinstance(backend, DenseBackend)
    assert (backend.grid, backend.count_population()) == (Grid(70, 9), 0)


@pytest.mark.parametrize("function", [check_backend_support, create_backend])
@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("sparse", "unknown backend 'sparse': choose auto or mpi"), ("mpi", "inside join_mpi_job")],
)
def test_unavailable_backend_raises_engine_error(function, name, expected_message):
    with pytest.raises(EngineError, match=expected_message):
        function(BackendConfig(name), Surface(8, 8, True), Rule())


def test_support_check_rejects_grid_larger_than_free_memory():
    check_backend_support(CPU_CONFIG, Surface(8, 8, True), Rule())
    with pytest.raises(SizeError, match=r"100000000x100000000 universe needs .* GB"):
        check_backend_support(CPU_CONFIG, Surface(10**8, 10**8, True), Rule())
