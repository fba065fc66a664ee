"""Older pickles of a `Pattern` refer to `TileRow` by this module and name."""

from gpulife.pattern.tile_rows import TileRow

Band = TileRow
