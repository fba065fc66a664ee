"""Image textures, and the shader programs in shaders/."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import TYPE_CHECKING, Any

import moderngl
import numpy as np

from gpulife.errors import GpulifeError
from gpulife.geometry import Grid
from gpulife.raster import DeviceImage, ViewImage
from gpulife.viewer.simulation.frame_state import DetailView

if TYPE_CHECKING:
    from gpulife.viewer.rendering.cuda_interop import CudaInteropBuffer

GLOW_DECAY_FACTOR = 0.86
"""The fraction of the glow that remains after each new view."""
_MAX_BLOCK_OFFSET = 1 << 30


class ShaderPass:
    """A fragment shader that is applied to the whole viewport."""

    def __init__(self, context: moderngl.Context, name: str, *defines: str) -> None:
        sources = resources.files("gpulife.shaders")
        version, body = (sources / f"{name}.frag.glsl").read_text("utf-8").split("\n", 1)
        fragment = "\n".join([version, *(f"#define {define}" for define in defines), body])
        self._program = context.program(
            (sources / "fullscreen.vert.glsl").read_text("utf-8"), fragment
        )
        self._vertex_array = context.vertex_array(self._program, [])

    def draw_quad(self, **uniforms: Any) -> None:
        """Draw with `uniforms`, ignoring those that this variant of the shader does not use."""
        texture_units = iter(range(len(uniforms)))
        for name, value in uniforms.items():
            if self._program.get(name, None) is None:
                continue
            if isinstance(value, moderngl.Texture):
                value.use(unit := next(texture_units))
                value = unit
            self._program[name] = value
        self._vertex_array.render(moderngl.TRIANGLE_STRIP, vertices=4)


class DynamicTexture:
    """A texture that grows to fit the array that is written at its origin."""

    def __init__(self, context: moderngl.Context, components: int = 1, dtype: str = "f1") -> None:
        self._context, self._components, self._dtype = context, components, dtype
        self.texture = self._create_texture(1, 1)

    def _create_texture(self, width: int, height: int) -> moderngl.Texture:
        texture = self._context.texture((width, height), self._components, dtype=self._dtype)
        texture.repeat_x = texture.repeat_y = False
        if self._dtype != "f1":
            texture.filter = moderngl.NEAREST, moderngl.NEAREST
        return texture

    def ensure_size(self, row_count: int, column_count: int) -> moderngl.Texture:
        width, height = self.texture.size
        if column_count > width or row_count > height:
            self.texture.release()
            self.texture = self._create_texture(max(column_count, width), max(row_count, height))
        return self.texture

    def write_array(self, values: np.ndarray) -> moderngl.Texture:
        row_count, column_count = values.shape[:2]
        texture = self.ensure_size(row_count, column_count)
        texture.write(np.ascontiguousarray(values), (0, 0, column_count, row_count))
        return texture

    def read_array(self, column_count: int, row_count: int, dtype: type[np.generic]) -> np.ndarray:
        """Return the first component of the texels at the origin."""
        with self.bind_target(column_count, row_count) as target:
            data = target.read(target.viewport, components=1, dtype=self._dtype)
        return np.frombuffer(data, dtype).reshape(row_count, column_count)

    @contextmanager
    def bind_target(self, column_count: int, row_count: int) -> Iterator[moderngl.Framebuffer]:
        """Direct drawing to the texels at the origin."""
        context, previous_target = self._context, self._context.fbo
        target = context.framebuffer([self.ensure_size(row_count, column_count)])
        target.viewport = 0, 0, column_count, row_count
        target.use()
        context.enable_only(moderngl.NOTHING)
        yield target
        previous_target.use()
        target.release()


class TextureUploader:
    """Uploads device images through CUDA-OpenGL interop if possible, or else through the host."""

    def __init__(self, context: moderngl.Context) -> None:
        self.is_interop_enabled = True
        """False once interop has failed or is known to be unavailable."""
        self._context = context
        self._interop_buffer: CudaInteropBuffer | None = None

    def upload_image(self, image: ViewImage | DeviceImage, target: DynamicTexture) -> None:
        if isinstance(image, np.ndarray):
            target.write_array(image)
            return
        if self.is_interop_enabled and self._interop_buffer is None:
            from gpulife.viewer.rendering.cuda_interop import CudaInteropBuffer

            self._interop_buffer = CudaInteropBuffer.try_create(self._context, image.device)
            self.is_interop_enabled = self._interop_buffer is not None
        if self._interop_buffer and self.is_interop_enabled:
            try:
                self._interop_buffer.upload_image(image, target.ensure_size(*image.shape))
                return
            except GpulifeError:
                self.is_interop_enabled = False
        target.write_array(image.to_host())

    def close(self) -> None:
        if self._interop_buffer:
            self._interop_buffer.close()


class GlowBuffer:
    """Tracks how recently each cell changed over a sequence of views at shift 0."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._pass = ShaderPass(context, "glow")
        self._latest, self._previous = DynamicTexture(context, 2), DynamicTexture(context, 2)
        self._last_view: DetailView | None = None

    def reset_history(self) -> None:
        self._last_view = None

    def update_texture(
        self, view: DetailView, texture: moderngl.Texture, grid: Grid
    ) -> moderngl.Texture:
        """Return `texture`, the image of `view`, with its glow. Views wrap at `grid`."""
        if view is self._last_view:
            return self._latest.texture
        previous_view, self._last_view = self._last_view or view, view
        self._latest, self._previous = self._previous, self._latest
        viewport, previous = view.viewport, previous_view.viewport
        is_comparable = previous_view is not view and previous_view.generation <= view.generation
        width, height = grid.width, grid.height
        offset = (
            _wrap_offset(viewport.left - previous.left, previous.column_count, width),
            _wrap_offset(viewport.top - previous.top, previous.row_count, height),
        )
        has_stepped = previous_view.generation != view.generation
        with self._latest.bind_target(viewport.column_count, viewport.row_count):
            self._pass.draw_quad(
                image=texture,
                previous_output=self._previous.texture,
                offset=offset,
                previous_size=previous[2:4] if is_comparable else (0, 0),
                block_counts=(min(width, _MAX_BLOCK_OFFSET), min(height, _MAX_BLOCK_OFFSET)),
                decay_factor=GLOW_DECAY_FACTOR if has_stepped else 1.0,
            )
        return self._latest.texture


def _wrap_offset(distance: int, extent: int, block_count: int) -> int:
    """Return `distance` modulo `block_count` as an int32, negative unless it is below `extent`."""
    distance %= block_count
    return distance if distance < extent else max(distance - block_count, -_MAX_BLOCK_OFFSET)
