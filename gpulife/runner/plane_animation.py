"""The animation of a run on the infinite plane, which covers the extent of all its frames.

That extent is known only at the end, so each frame is first stored as a view of its own bounding
box. Blocks are aligned to the origin, so a view at any coarser scale is a sum of that one's.
"""

import struct
import zlib
from collections.abc import Iterator
from functools import reduce
from itertools import count
from typing import IO, Any, BinaryIO, Self

import numpy as np

from gpulife.geometry import Box, Viewport
from gpulife.imaging.animations import GifWriter
from gpulife.imaging.images import MAX_ZOOM, colorize_view
from gpulife.imaging.palettes import resolve_palette
from gpulife.imaging.views import Scale
from gpulife.raster import ViewImage
from gpulife.rules import Rule
from gpulife.universe import Universe

GIF_SIZE = 512

_FRAME_HEADER = struct.Struct("<qqQQI")
"""The bounding box, and the length of the zlib stream of its view. Stored beside checkpoints."""


def _fit_viewport(box: Box) -> Viewport:
    """Return the finest viewport that contains `box` within `GIF_SIZE` blocks per side."""
    for shift in count():
        left, top, width, height = (value >> shift for value in box.align_outwards(1 << shift))
        if max(width, height) <= GIF_SIZE:
            break
    return Viewport(left, top, width, height, shift)


class FrameEncoder:
    """Writes one frame to `stream` for each sample. Like `GifWriter`, but it has no state."""

    def __init__(self, stream: BinaryIO, state: Any = None) -> None:
        self._stream = stream

    def add_sample(self, universe: Universe) -> None:
        box = universe.bounding_box()
        data = zlib.compress(universe.render_view(_fit_viewport(box)).tobytes(), 1) if box else b""
        self._stream.write(_FRAME_HEADER.pack(*(box or (0, 0, 0, 0)), len(data)) + data)

    def get_state(self) -> None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        pass


def draw_animation(frame_file: IO[bytes], stream: BinaryIO, rule: Rule, palette: str) -> None:
    """Write the output of a `FrameEncoder`, in `frame_file`, to `stream` as a GIF."""
    boxes = [box for box, _ in _read_frames(frame_file) if box.width]
    viewport = _fit_viewport(reduce(Box.include_box, boxes or [Box(0, 0, 1, 1)]))
    _, _, column_count, row_count, shift = viewport
    scale = Scale.fit_size(column_count << shift, row_count << shift, GIF_SIZE, MAX_ZOOM)
    colours = resolve_palette(palette)
    with GifWriter(stream) as writer:
        for box, data in _read_frames(frame_file):
            view = _resample_frame(box, data, viewport)
            writer.add_frame(colorize_view(view, scale, rule.state_count, colours, rule.has_marks))


def _read_frames(file: IO[bytes]) -> Iterator[tuple[Box, bytes]]:
    file.seek(0)
    while header := file.read(_FRAME_HEADER.size):
        *box, length = _FRAME_HEADER.unpack(header)
        yield Box(*box), file.read(length)


def _resample_frame(box: Box, data: bytes, viewport: Viewport) -> ViewImage:
    """Return the frame of `box` as a view of `viewport`, which contains `box`."""
    image = np.zeros((viewport.row_count, viewport.column_count), np.uint8)
    if not box.width:
        return image
    left, top, column_count, row_count, shift = _fit_viewport(box)
    view = np.frombuffer(zlib.decompress(data), np.uint8).reshape(row_count, column_count)
    if reduction := viewport.shift - shift:
        sums = view if shift else (view > 0) * 255
        for axis, start in enumerate((top, left)):
            blocks = np.arange(start, start + sums.shape[axis]) >> reduction
            sums = np.add.reduceat(sums, np.unique(blocks, return_index=True)[1], axis, np.int64)
        view = np.ceil(np.ldexp(sums, -2 * reduction)).astype(np.uint8)
    x, y = (left >> reduction) - viewport.left, (top >> reduction) - viewport.top
    image[y : y + len(view), x : x + view.shape[1]] = view
    return image
