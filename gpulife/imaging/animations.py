"""A streaming writer for animated GIFs."""

from typing import TYPE_CHECKING, Any, BinaryIO, Self

from gpulife.errors import ArgumentError
from gpulife.geometry import BoxLike
from gpulife.imaging.palettes import DEFAULT_PALETTE, Palette, resolve_palette
from gpulife.imaging.pictures import Viewable, render_picture

if TYPE_CHECKING:
    from PIL.Image import Image

_TRAILER = b";"


class GifWriter:
    """A context manager that writes each frame to `stream` as `render_picture` renders it.

    With the `state` of an earlier writer, it continues that writer's output.
    """

    def __init__(
        self,
        stream: BinaryIO,
        box: BoxLike | None = None,
        size: int = 512,
        palette: Palette | str = DEFAULT_PALETTE,
        frames_per_second: float = 20,
        state: Any = None,
    ) -> None:
        # Browsers lengthen any frame delay below 20 ms.
        if not 0.01 <= frames_per_second <= 50:
            raise ArgumentError(f"frames_per_second must be 0.01 to 50, got {frames_per_second}")
        self._stream = stream
        self._render_arguments = box, size, resolve_palette(palette)
        self._frame_delay_ms = 10 * round(100 / frames_per_second)
        self._header_fields: tuple[list[int], list[int] | None] | None = state

    def add_sample(self, universe: Viewable) -> None:
        self.add_frame(render_picture(universe, *self._render_arguments))

    def add_frame(self, frame: "Image") -> None:
        """Write `frame`, an indexed image with the size of every other frame."""
        from PIL import GifImagePlugin

        if self._header_fields is None:
            self._header_fields = list(frame.size), frame.getpalette()
            header, _ = GifImagePlugin.getheader(frame, info={"loop": 0, "optimize": False})
            self._stream.writelines(header)
        size, global_colours = self._header_fields
        if frame.size != tuple(size):
            raise ArgumentError(
                f"every GIF frame must have size {tuple(size)}, got {frame.size}; "
                "on the infinite plane, pass a box"
            )
        has_local_colours = frame.getpalette() != global_colours
        self._stream.writelines(
            GifImagePlugin.getdata(
                frame, duration=self._frame_delay_ms, include_color_table=has_local_colours
            )
        )

    def get_state(self) -> Any:
        """Return a JSON-serializable value for the constructor's `state`."""
        return self._header_fields

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_exception: object) -> None:
        if self._header_fields:
            self._stream.write(_TRAILER)
        elif not error_type:
            raise ArgumentError("a GIF needs at least one frame")
