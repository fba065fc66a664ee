"""Every use of Numba's private APIs, chiefly to store compiled functions in gpulife's disk cache.

Numba's `cache=True` raises on an unwritable directory, a truncated file or a full disk. It also
ignores changes to the helpers and constants that a function takes from other files.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import llvmlite
import numba
from numba.core import caching, ccallback, codegen, compiler, event, registry, serialize, sigutils

from gpulife.system import disk_cache

NO_REFERENCE_COUNTING = {"_nrt": False}
"""The compiler option for functions that allocate no arrays."""

_NAMESPACE = "kernels"
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Computed on import, so that it describes the loaded code even if the package is upgraded later.
_VERSION_HASH = hashlib.sha256(
    f"{disk_cache.hash_sources(_PACKAGE_DIRECTORY)} {numba.__version__} {llvmlite.__version__} "
    f"{sys.version}".encode()
).digest()


def jit_with_cache(function: Callable[..., Any], **options: Any) -> Any:
    """Return `numba.njit(**options)(function)`, cached on disk."""
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = _FunctionCache(function, options)
    # The hook searches every installed package for extensions. A real compilation does so anyway.
    dispatcher._compilation_chain_init_hook = lambda: None
    return dispatcher


def compile_cfunc_with_cache(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Return `numba.cfunc(signature, **options)(function)`, cached on disk."""
    cfunc: Any = ccallback.CFunc(function, sigutils.normalize_signature(signature), {}, options)
    cfunc._cache = _FunctionCache(function, options)
    cfunc.compile()
    return cfunc


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """LLVM IR that is optimized and turned into machine code only as part of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # There is no machine code whose environment pointer could be set.
        return SimpleNamespace(set_env=lambda *_: None)


class LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    """The `pipeline_class` of a function that Python never calls. It halves the compile time."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def get_numba_target() -> tuple[str, str, str]:
    """Return the LLVM triple, CPU name and feature list for which Numba compiles."""
    triple, cpu, features = registry.cpu_target.target_context.codegen().magic_tuple()
    return triple, cpu, features


def emit_overload_call(context: Any, builder: Any, overload: Any, arguments: list[Any]) -> None:
    """Emit a call to a compiled `overload` from hand-written IR, ignoring its result and errors."""
    context.add_linking_libs([overload.library])
    context.call_internal_no_propagate(builder, overload.fndesc, overload.signature, arguments)


class _FunctionCache(caching.NullCache):  # type: ignore[misc]
    """The version is in the value, not the key, so that an upgrade overwrites the old entries."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._name = f"{_PACKAGE_DIRECTORY} {function.__module__}.{function.__qualname__}"
        self._counts_references = options.get("_nrt", True)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # This imports most of Numba, but machine code needs only the reference counting from it.
        if self._counts_references:
            target_context.refresh()
        entry = disk_cache.load_entry(_NAMESPACE, self._compute_key(signature))
        if entry is None or not entry.startswith(_VERSION_HASH):
            return None
        return compiler.CompileResult._rebuild(
            target_context, *pickle.loads(entry.removeprefix(_VERSION_HASH))
        )

    def save_overload(self, signature: Any, result: Any) -> None:
        # Dynamic globals are addresses, which are valid only in this process.
        if not result.library.has_dynamic_globals:
            entry = _VERSION_HASH + serialize.dumps(result._reduce())
            disk_cache.store_entry(_NAMESPACE, self._compute_key(signature), entry)

    def _compute_key(self, signature: Any) -> str:
        type_names = [str(type_) for type_ in sigutils.normalize_signature(signature)[0]]
        return f"{self._name} {type_names} {get_numba_target()}"


def time_compiler(callback: Callable[[float], None]) -> AbstractContextManager[Any]:
    """Return a context that passes `callback` its seconds of compiling or loading, if any."""
    timer: AbstractContextManager[Any] = event.install_timer("numba:compiler_lock", callback)
    return timer


@contextmanager
def report_compilation() -> Iterator[None]:
    """Within it, `time_compiler` and `watch_compiler` see a compilation, as if it were Numba's."""
    with event.trigger_event("numba:compiler_lock"), event.trigger_event("numba:compile"):
        yield


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[bool], None]) -> None:
        self._callback = callback

    def on_start(self, _event: Any) -> None:
        self._callback(True)

    def on_end(self, _event: Any) -> None:
        self._callback(False)


def watch_compiler(callback: Callable[[bool], None]) -> AbstractContextManager[Any]:
    """Return a context that passes `callback` True before each compilation, and False after."""
    context: AbstractContextManager[Any]
    context = event.install_listener("numba:compile", _CompileListener(callback))
    return context
