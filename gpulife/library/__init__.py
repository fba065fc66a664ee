"""The built-in patterns, and the user's pattern directory."""

from gpulife.library.catalogue import CatalogueEntry, load_catalogue, pattern_named
from gpulife.library.user import get_user_directory, list_user_files

__all__ = [
    "CatalogueEntry",
    "get_user_directory",
    "list_user_files",
    "load_catalogue",
    "pattern_named",
]
