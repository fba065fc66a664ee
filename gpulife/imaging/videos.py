"""MP4 and WebM output, in two stages: frames become packets, and the packets become a file.

A list of packets, unlike a container, stays valid when it is cut after any flush and continued.
"""

import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

from gpulife.errors import ArgumentError, FileError
from gpulife.geometry import PLANE_BOX, Box
from gpulife.imaging.themes import Theme
from gpulife.imaging.video_camera import VideoCamera, ViewSource
from gpulife.imaging.video_frames import FrameRenderer

if TYPE_CHECKING:
    import av

DEFAULT_FRAME_SIZE, DEFAULT_FRAME_RATE = (1280, 720), 30
MIN_FRAME_SIDE, MAX_FRAME_SIDE, MAX_FRAME_RATE = 16, 4096, 120

_KEYFRAME_SECONDS = 4
_MAX_BITS_PER_PIXEL = 0.6
"""A soup is noise, which would take several bits per pixel at a constant quality."""
_PACKET_HEADER = struct.Struct("<I?")
"""The length of a packet, and whether it is a keyframe. Stored beside checkpoints."""
_CODEC_NAMES = {"mp4": ("h264", "libx264"), "webm": ("vp9", "libvpx-vp9")}
"""The codec and its encoder, for each container."""


class VideoFormat(NamedTuple):
    container: str
    width: int
    height: int
    frame_rate: int

    @classmethod
    def create(cls, path: Path, size: tuple[int, int] | None, frame_rate: int | None) -> Self:
        """Return the format for the suffix of `path`, or raise if it cannot be written."""
        container = path.suffix.lower().removeprefix(".")
        width, height = size or DEFAULT_FRAME_SIZE
        if container not in _CODEC_NAMES:
            raise FileError(f"cannot write {path}: the suffix of a video must be .mp4 or .webm")
        # Players require 4:2:0 chroma, which is subsampled in blocks of 2x2 pixels.
        if any(
            side not in range(MIN_FRAME_SIDE, MAX_FRAME_SIDE + 1, 2) for side in (width, height)
        ):
            raise ArgumentError(
                f"each side of a video must be an even number from {MIN_FRAME_SIDE} to "
                f"{MAX_FRAME_SIDE} pixels, got {width}x{height}"
            )
        if not find_spec("av"):
            raise FileError(
                f"cannot write {path}: a video needs PyAV, which the extra gpulife[video] installs"
            )
        return cls(container, width, height, frame_rate or DEFAULT_FRAME_RATE)


class VideoEncoder:
    """A context manager that writes one packet to `stream` for each sample.

    `box` is the cells to show, or None to follow the pattern on the infinite plane. With the
    `state` of an earlier encoder, it continues that encoder's packets and camera.
    """

    def __init__(
        self,
        stream: BinaryIO,
        video_format: VideoFormat,
        box: Box | None,
        theme: Theme,
        zoom_frame_count: int = 0,
        state: Any = None,
    ) -> None:
        self._stream, self._format, self._box = stream, video_format, box
        self._zoom_frame_count = zoom_frame_count
        self._renderer = FrameRenderer(video_format[1:3], box or PLANE_BOX, theme)
        self._camera = VideoCamera(**state) if state else None
        self._codec: av.VideoCodecContext | None = None

    def add_sample(self, universe: ViewSource) -> None:
        import av

        if not self._camera:
            self._camera = VideoCamera.create(universe, self._box, self._zoom_frame_count)
        pose = self._camera.advance_frame(universe, self._box, self._format[1:3])
        frame = av.VideoFrame.from_image(self._renderer.render_frame(universe, pose))
        frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
        frame.pts = self._camera.frame_index
        self._codec = self._codec or _create_codec(self._format)
        self._write_packets(self._codec.encode(frame))

    def get_state(self) -> Any:
        """Flush the packets of every sample, and return a JSON-serializable `state`."""
        self._flush_codec()
        return self._camera and dict(vars(self._camera))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._flush_codec()

    def _flush_codec(self) -> None:
        codec, self._codec = self._codec, None
        if codec:
            self._write_packets(codec.encode(None))

    def _write_packets(self, packets: Iterable["av.Packet[Any]"]) -> None:
        for packet in packets:
            self._stream.write(_PACKET_HEADER.pack(packet.size, packet.is_keyframe) + bytes(packet))


def _create_codec(video_format: VideoFormat) -> "av.VideoCodecContext":
    import av

    container, width, height, frame_rate = video_format
    max_bit_rate = str(round(_MAX_BITS_PER_PIXEL * max(width * height, 640 * 360) * frame_rate))
    codec = av.CodecContext.create(_CODEC_NAMES[container][1], "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
    codec.framerate, codec.time_base = Fraction(frame_rate), Fraction(1, frame_rate)
    # Without B-frames, a packet's index is its timestamp.
    codec.gop_size, codec.max_b_frames = _KEYFRAME_SECONDS * frame_rate, 0
    codec.options = {
        "colorspace": "bt709",
        "color_primaries": "bt709",
        "color_trc": "iec61966-2-1",
        "color_range": "tv",
    }
    if container == "mp4":
        codec.options.update(
            {"crf": "18", "preset": "veryfast", "maxrate": max_bit_rate, "bufsize": max_bit_rate}
        )
    else:
        codec.options.update(
            {"crf": "24", "b": max_bit_rate, "deadline": "realtime", "cpu-used": "6"}
        )
    return codec


def mux_packets(packet_file: IO[bytes], stream: BinaryIO, video_format: VideoFormat) -> None:
    """Write the output of a `VideoEncoder`, in `packet_file`, to `stream` as a video file."""
    import av

    container, width, height, frame_rate = video_format
    options = {"fflags": "bitexact"}
    if container == "mp4" and stream.seekable():
        # A browser starts playing sooner if the index comes first. This bounds its size.
        frame_count = sum(1 for _ in _read_packets(packet_file))
        options["moov_size"] = str(4096 + 32 * frame_count)
    elif container == "mp4":
        options["movflags"] = "frag_keyframe+delay_moov"
    with av.open(stream, "w", container, container_options=options) as output:
        track = output.add_mux_stream(
            _CODEC_NAMES[container][0], frame_rate, width=width, height=height
        )
        for index, (data, is_keyframe) in enumerate(_read_packets(packet_file)):
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe = track, is_keyframe
            packet.time_base, packet.duration = Fraction(1, frame_rate), 1
            packet.pts = packet.dts = index
            output.mux(packet)


def _read_packets(file: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    file.seek(0)
    while header := file.read(_PACKET_HEADER.size):
        length, is_keyframe = _PACKET_HEADER.unpack(header)
        yield file.read(length), is_keyframe
