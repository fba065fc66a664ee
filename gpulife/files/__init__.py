"""Loading and saving universes and patterns."""

from gpulife.files.saving import SAVE_SUFFIXES, check_save_path, save, save_picture, save_snapshot
from gpulife.files.source import Source, load, load_pattern, open_source
from gpulife.system.atomic_write import check_writable, open_atomic

__all__ = [
    "SAVE_SUFFIXES",
    "Source",
    "check_save_path",
    "check_writable",
    "load",
    "load_pattern",
    "open_atomic",
    "open_source",
    "save",
    "save_picture",
    "save_snapshot",
]
