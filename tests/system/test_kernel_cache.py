"""The disk cache of Numba functions: a failure costs only time, and no entry is ever stale."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import platformdirs
import pytest

import gpulife
from gpulife.system import numba_internals
from gpulife.system.numba_internals import compile_cfunc_with_cache, jit_with_cache

resource = pytest.importorskip("resource")
PACKAGE_DIRECTORY = Path(gpulife.__file__).parent


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"


def triple_value(value):
    return 3 * value


def call_jit(argument=5):
    dispatcher = jit_with_cache(triple_value)
    assert dispatcher(argument) == 3 * argument
    return bool(dispatcher.stats.cache_hits)


def call_cfunc():
    cfunc = compile_cfunc_with_cache(triple_value, "int64(int64)")
    assert cfunc.ctypes(5) == 15
    return bool(cfunc.cache_hits)


@pytest.fixture(params=[call_jit, call_cfunc])
def check_cache_hit(request):
    """Return a function that compiles again, checks the result, and returns whether it hit."""
    return request.param


def test_each_signature_and_target_has_its_own_entry(cache_directory, monkeypatch):
    assert [call_jit(argument) for argument in (5, 0.5, 5, 0.5)] == [False, False, True, True]
    monkeypatch.setattr(numba_internals, "get_numba_target", lambda: ("triple", "other", ""))
    assert not call_jit()


@pytest.mark.parametrize(
    "corrupt_data",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:900] + b"\xcc" * 50 + data[950:]],
    ids=["empty", "truncated", "overwritten"],
)
def test_corrupt_entry_is_replaced(cache_directory, check_cache_hit, corrupt_data):
    check_cache_hit()
    [entry] = (cache_directory / "kernels").iterdir()
    entry.write_bytes(corrupt_data(entry.read_bytes()))
    assert [check_cache_hit(), check_cache_hit()] == [False, True]


def test_failed_write_leaves_no_file(cache_directory, check_cache_hit):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        assert not check_cache_hit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((cache_directory / "kernels").iterdir())


def test_compiles_with_unwritable_cache_directory(cache_directory, check_cache_hit):
    cache_directory.write_text("not a directory")
    assert [check_cache_hit(), check_cache_hit()] == [False, False]


def test_compiles_without_home_directory(check_cache_hit, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert [check_cache_hit(), check_cache_hit()] == [False, False]


def test_other_libraries_keep_the_numba_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert numba.njit(cache=True)(triple_value)(5) == 15
    assert list(tmp_path.rglob("*.nbi"))


def test_no_module_uses_the_numba_cache():
    paths = [path for path in PACKAGE_DIRECTORY.rglob("*.py") if b"cache=True" in path.read_bytes()]
    assert paths == [Path(numba_internals.__file__)]  # Its docstring names the option.


def test_read_only_install_is_cached_until_a_helper_changes(tmp_path):
    package = tmp_path / "gpulife"
    shutil.copytree(PACKAGE_DIRECTORY, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "engines/offset.py").write_text(
        "from gpulife.engines.jit import kernel_helper\n@kernel_helper\ndef get_offset(): return 1"
    )
    (package / "engines/sample.py").write_text(
        "from gpulife.engines.jit import kernel\nfrom gpulife.engines.offset import get_offset\n"
        "@kernel\ndef add_offset(value): return value + get_offset()\n"
        "print(add_offset(10), 'hit' if add_offset.stats.cache_hits else 'miss')"
    )
    # Unlike a file mode, this also stops root from writing.
    (package / "engines/__pycache__").touch()
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run_sample():
        command = [sys.executable, "-m", "gpulife.engines.sample"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [run_sample(), run_sample()] == ["11 miss", "11 hit"]
    helper = package / "engines/offset.py"
    helper.write_text(helper.read_text().replace("return 1", "return 2"))
    assert run_sample() == "12 miss"
    assert len(list(tmp_path.rglob("kernels/*"))) == 1
