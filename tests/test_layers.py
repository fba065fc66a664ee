"""Each layer imports only from earlier layers, and the core imports no heavy library."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import gpulife

LAYERS = [
    *(
        "errors",
        "geometry",
        "edges",
        "raster",
        "validation",
        "dlpack",
        "system",
        "shaders",
        "rules",
        "imaging",
    ),
    *("pattern", "engines", "quadtree", "formats", "library"),
    *(
        "backends",
        "backends.dense",
        "backends.partitioned",
        "backends.auto",
        "backends.transposed",
        "backends.seam_patches",
        "backends.joined",
        "backends.partitioned.mpi",
        "backends.hashlife",
        "backends.adaptive",
        "backends.registry",
    ),
    *("universe", "analysis", "files", "history", "runner"),
    *("viewer.simulation", "viewer.model", "viewer.rendering", "viewer.ui", "viewer"),
    *("bench", "cli", "__init__", "__main__"),
]
ROOT = Path(gpulife.__file__).parent


def list_imports(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return names


def collect_imports():
    """Return (module, imported name) pairs. Modules are named relative to the package."""
    return [
        (".".join(path.relative_to(ROOT).with_suffix("").parts), name)
        for path in ROOT.rglob("*.py")
        for name in list_imports(path)
    ]


def is_within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def get_layer_index(module):
    return LAYERS.index(max((layer for layer in LAYERS if is_within(module, layer)), key=len))


def test_modules_import_only_from_earlier_layers():
    violations = [
        (module, name)
        for module, name in collect_imports()
        if name.startswith("gpulife.")
        and get_layer_index(name.removeprefix("gpulife.")) > get_layer_index(module)
    ]
    assert not violations


@pytest.mark.parametrize(
    ("libraries", "allowed_modules"),
    [
        (["numba.core"], ["system.numba_internals"]),
        (["glfw"], ["viewer.window"]),
        (["imgui_bundle"], ["viewer.ui", "viewer.window"]),
        (["moderngl"], ["viewer.rendering", "viewer.ui", "viewer.window"]),
        (["cuda", "cupy", "cupyx"], ["engines.gpu.cuda"]),
        (["av"], ["imaging.videos"]),
        (["wgpu"], ["engines.gpu.wgpu"]),
        (["mpi4py"], ["backends.partitioned.mpi"]),
    ],
)
def test_library_is_confined_to_its_modules(libraries, allowed_modules):
    importers = {module for module, name in collect_imports() if is_within(name, *libraries)}
    assert importers
    assert not {module for module in importers if not is_within(module, *allowed_modules)}


@pytest.mark.parametrize(
    ("program", "forbidden"),
    [
        ("import gpulife", "numba llvmlite PIL"),
        (
            "from gpulife.cli import app; app(['--help'], standalone_mode=False)",
            "numba llvmlite PIL",
        ),
        ("import gpulife.runner.run; gpulife.Universe(9, 9, engine='cpu').step()", "PIL"),
    ],
)
def test_heavy_libraries_are_imported_lazily(program, forbidden):
    program += "; import sys; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    heavy = {"cupy", "cuda.bindings.driver", "glfw", "moderngl", "imgui_bundle", "mpi4py", "wgpu"}
    heavy |= {"av", "matplotlib"}
    assert not set(output.decode().split()) & (heavy | set(forbidden.split()))
