"""Conway's Game of Life on very large toroidal grids, on the GPU or the CPU."""

# The names load on first use, so that `__main__` handles Ctrl-C before any slow import starts.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpulife.analysis.census import compute_census
    from gpulife.analysis.identification import identify_pattern
    from gpulife.errors import GpulifeError
    from gpulife.files import load, load_pattern, save, save_picture
    from gpulife.library import pattern_named
    from gpulife.pattern import Pattern
    from gpulife.rules import Rule
    from gpulife.universe import Universe
else:
    _MODULE_NAMES = {
        "compute_census": "analysis.census",
        "identify_pattern": "analysis.identification",
        "GpulifeError": "errors",
        **dict.fromkeys(("load", "load_pattern", "save", "save_picture"), "files"),
        "pattern_named": "library",
        "Pattern": "pattern",
        "Rule": "rules",
        "Universe": "universe",
    }

    def __getattr__(name: str) -> object:
        """Import a public name, or a submodule such as `errors`."""
        from importlib import import_module
        from importlib.util import find_spec

        if name in _MODULE_NAMES:
            value = getattr(import_module(f"gpulife.{_MODULE_NAMES[name]}"), name)
            globals()[name] = value
            return value
        if name.isidentifier() and not name.startswith("_") and find_spec(f"gpulife.{name}"):
            return import_module(f"gpulife.{name}")
        raise AttributeError(f"module 'gpulife' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "GpulifeError",
    "Pattern",
    "Rule",
    "Universe",
    "compute_census",
    "identify_pattern",
    "load",
    "load_pattern",
    "pattern_named",
    "save",
    "save_picture",
]
