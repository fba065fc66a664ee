"""Prepares a view for the cell shader: uploads it, and reduces and shades it if zoomed out."""

import moderngl
import numpy as np

from gpulife.geometry import Grid, Viewport, count_blocks
from gpulife.imaging.shading import SHADING_SHIFT, Shading
from gpulife.viewer.rendering.textures import DynamicTexture, ShaderPass, TextureUploader
from gpulife.viewer.simulation.frame_state import DetailView, FrameState

MAX_REDUCTION_SHIFT = 6
"""llvmpipe ends a shader after 65,535 loop iterations."""


class ViewLayer:
    """The textures of one view. Each method does its work only if its input has changed."""

    def __init__(self, context: moderngl.Context, uploader: TextureUploader) -> None:
        self.viewport = Viewport(0, 0, 1, 1, 0)
        """The blocks of `texture`."""
        self._context, self._uploader = context, uploader
        self._source, self._reduced = DynamicTexture(context), DynamicTexture(context)
        self._densities = DynamicTexture(context, dtype="f4")
        self._shading_texture = DynamicTexture(context, 2)
        self._reduce_pass = ShaderPass(context, "reduce")
        self.texture = self._source.texture
        self._grid: Grid | None = None
        self._view: DetailView | None = None
        self._shading: Shading | None = None
        self._uploaded_shading: Shading | None = None
        self._is_shading_stale = True
        self._load_count = 0

    def set_view(self, view: DetailView, grid: Grid | None, min_shift: int) -> None:
        """Load `view`, reduced to `min_shift`: sampling it would skip blocks and show noise."""
        shift = max(view.viewport.shift, min_shift)
        if view is self._view and shift == self.viewport.shift:
            return
        if view is not self._view:
            self._uploader.upload_image(view.image, self._source)
        self._view, self.viewport, self.texture = view, view.viewport, self._source.texture
        self._grid, self._is_shading_stale = grid, True
        if not shift:
            # Its activity would be out of date at the next zoom out.
            self._shading = None
        elif shift > view.viewport.shift:
            self.viewport = self._reduce_texture(shift, self._reduced, 1 / 255)
            self.texture = self._reduced.texture

    def compute_shading(self, frame: FrameState) -> Shading:
        """Return the shading of the view. Only a sixteenth of its texels leave the GPU."""
        if self._view and self._is_shading_stale:
            viewport = self._reduce_texture(self.viewport.shift + SHADING_SHIFT, self._densities, 0)
            densities = self._densities.read_array(*viewport[2:4], np.float32)
            is_running = frame.generation_rate is not None
            self._shading = Shading.create(
                densities,
                viewport,
                self._view.generation,
                self._grid,
                is_running,
                self._shading if self._load_count == frame.load_count else None,
                frame.summary.shading,
            )
            self._is_shading_stale, self._load_count = False, frame.load_count
        assert self._shading
        return self._shading

    def upload_shading(self, shading: Shading) -> dict[str, object]:
        """Return the uniforms that apply `shading`, which covers the view."""
        if shading is not self._uploaded_shading:
            # The repeated edge keeps linear filtering from reading the rest of the texture.
            texels = np.pad(shading.encode_texels(), ((0, 1), (0, 1), (0, 0)), "edge")
            self._shading_texture.write_array(texels)
            self._uploaded_shading = shading
        texture, view, coarse = self._shading_texture.texture, self.viewport, shading.viewport
        scales = [2.0 ** (view.shift - coarse.shift) / side for side in texture.size]
        offsets = [
            ((view[axis] << view.shift) - (coarse[axis] << coarse.shift)) / (side << coarse.shift)
            for axis, side in enumerate(texture.size)
        ]
        seam = self._locate_seam(1 << max(0, coarse.shift - view.shift))
        return {"shading": texture, "shading_transform": (*scales, *offsets), "seam": seam}

    def _locate_seam(self, factor: int) -> tuple[int, int, int, int]:
        """Return the seam's x and y in texels, and the padding that aligns each to `factor`.

        On an axis that crosses no seam, these are the view's size and 0.
        """
        grid, view = self._grid, self.viewport
        positions, paddings = [view.column_count, view.row_count], [0, 0]
        for axis, size in enumerate((grid.width, grid.height) if grid else ()):
            block_count = count_blocks(size, view.shift)
            if 0 < block_count - view[axis] < positions[axis]:
                positions[axis], paddings[axis] = block_count - view[axis], -block_count % factor
        return positions[0], positions[1], paddings[0], paddings[1]

    def _reduce_texture(self, shift: int, output: DynamicTexture, min_value: float) -> Viewport:
        source, factor = self.viewport, 1 << shift - self.viewport.shift
        seam = self._locate_seam(factor)
        target = source._replace(
            column_count=source.column_count + seam[2], row_count=source.row_count + seam[3]
        ).coarsen(shift)
        with output.bind_target(target.column_count, target.row_count):
            self._reduce_pass.draw_quad(
                image=self.texture,
                image_size=source[2:4],
                phase=(source.left % factor, source.top % factor),
                seam=seam,
                factor=factor,
                has_states=source.shift == 0,
                min_value=min_value,
            )
        return target
