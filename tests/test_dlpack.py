"""Arrays to and from other libraries. A NumPy view over device memory stands for CuPy."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from gpulife import Universe, dlpack
from gpulife.errors import ArgumentError, PatternError
from gpulife.rules import Rule
from tests.support.engines import generate_random_states
from tests.support.fake_gpu import open_device, use_gpu_or_fake_driver

RULE = Rule("345/2/5")
STATES = generate_random_states(203, 70, RULE, 1)


@pytest.fixture
def driver():
    with use_gpu_or_fake_driver("cupy") as fake_driver:
        yield fake_driver or SimpleNamespace(transfer_bytes=0)


def upload_array(array):
    (buffer := open_device().allocate_buffer(array.nbytes)).upload(array)
    return dlpack.DeviceArray(buffer, array.shape, array.dtype, 0)


def test_numpy_reads_states():
    universe = Universe.from_array(STATES, RULE, "cpu")
    for array in np.asarray(universe), np.from_dlpack(universe):
        np.testing.assert_array_equal(array, STATES, strict=True)
    assert np.asarray(universe, float).dtype == float
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(universe, copy=False)
    with pytest.raises(BufferError, match="copy=False"):
        np.from_dlpack(universe, copy=False)


def test_array_with_only_dlpack_is_accepted():
    array = SimpleNamespace(__dlpack__=STATES.__dlpack__, __dlpack_device__=lambda: (1, 0))
    np.testing.assert_array_equal(Universe.from_array(array, RULE, "cpu"), STATES)


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_capsule_describes_and_owns_device_memory(driver, max_version):
    array = upload_array(np.zeros((3, 5), np.float32))
    buffer, capsule = weakref.ref(array.buffer), array.__dlpack__(max_version=max_version)
    del array
    tensor = dlpack._locate_tensor(capsule)[0]
    assert (tensor.data, tensor.device[:], tensor.shape[:2]) == (buffer().pointer, [2, 0], [3, 5])
    assert (tensor.type_code, tensor.type_bits) == (2, 32)
    del capsule
    gc.collect()
    assert buffer() is None


def test_round_trips_stay_on_device(driver):
    def copy_twice():
        copy = Universe.from_array(source, RULE, "cupy")
        soup.randomize(copy.compute_density_map(1, on_device=True), 1)
        return copy

    source, soup = Universe.from_array(STATES, RULE, "cupy"), Universe(203, 70, engine="cupy")
    copy_twice()  # The self-tests transfer cells.
    start_bytes = driver.transfer_bytes
    copy = copy_twice()
    assert driver.transfer_bytes - start_bytes <= 32
    assert source.__dlpack_device__() == (2, 0)
    np.testing.assert_array_equal(np.from_dlpack(copy, device="cpu"), STATES)
    np.testing.assert_array_equal(soup, STATES > 0)
    expected = Universe.from_array(STATES, RULE, "cpu")
    copy.step()
    expected.step()
    assert copy.digest() == expected.digest()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_auto_selects_device_of_array(driver, dtype):
    universe = Universe.from_array(upload_array(((STATES > 0) * 255).astype(dtype)))
    assert universe.engine in ("cuda", "cupy") and universe.soup is None
    np.testing.assert_array_equal(universe, STATES > 0)


def test_device_map_equals_host_map(driver):
    universe, expected = (Universe(203, 70, engine=engine) for engine in ("cupy", "cpu"))
    densities = np.random.default_rng(1).random((4, 9), np.float32)
    universe.randomize(upload_array(densities), 3)
    expected.randomize(densities, 3)
    actual = np.from_dlpack(universe.compute_density_map(5, on_device=True), device="cpu")
    np.testing.assert_array_equal(actual, expected.compute_density_map(5, on_device=True))


def test_invalid_device_arrays_are_refused(driver):
    with pytest.raises(PatternError, match="must be below 2"):
        Universe.from_array(upload_array(STATES), engine="cupy")
    universe = Universe.from_array(np.eye(8), engine="cupy")
    with pytest.raises(ArgumentError, match=r"from 0 to 1, got -0\.5"):
        universe.randomize(upload_array(np.array([[0.5, -0.5]], np.float32)))
    assert universe.population == 8
    with pytest.raises(BufferError, match="dl_device"):
        universe.__dlpack__(dl_device=(2, 1))
