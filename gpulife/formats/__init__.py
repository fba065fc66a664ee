"""File formats, one module for each. They operate on rasters and do not depend on Universe."""

from gpulife.formats.detect import parse_pattern
from gpulife.formats.rle import format_rle

__all__ = ["format_rle", "parse_pattern"]
