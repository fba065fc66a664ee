"""Renders the cells and the pattern previews on the canvas."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import moderngl
import numpy as np

from gpulife.imaging.shading import Shading
from gpulife.imaging.themes import Theme, compute_grid_opacity, normalize_colour
from gpulife.viewer.model.camera import Camera, Rectangle
from gpulife.viewer.model.placement import Preview
from gpulife.viewer.rendering.index_maps import (
    DUPLICATE,
    OUTSIDE,
    SEAM,
    TEXEL_SHIFT,
    IndexMaps,
    compute_blank_maps,
    compute_lattice_table,
    compute_pattern_maps,
    compute_view_maps,
)
from gpulife.viewer.rendering.textures import (
    DynamicTexture,
    GlowBuffer,
    ShaderPass,
    TextureUploader,
)
from gpulife.viewer.rendering.view_layer import MAX_REDUCTION_SHIFT, ViewLayer
from gpulife.viewer.simulation.frame_state import DetailView, FrameState

MAX_PLACEHOLDER_SCALE = 48
"""Pixels per block. A coarser view would flash a flat colour until the requested one arrives."""
MAX_PATCH_SHIFT = 2
"""After zooming out by more levels, the overview replaces the last view, a small patch."""


class Scene(NamedTuple):
    frame: FrameState
    camera: Camera
    theme: Theme
    previews: list[Preview]
    shows_grid: bool
    content_scale: float
    canvas: Rectangle
    framebuffer_size: tuple[int, int]


_get_colour_table = lru_cache(maxsize=8)(Theme.compute_colour_table)


class CanvasRenderer:
    def __init__(self, context: moderngl.Context) -> None:
        self.uploader = TextureUploader(context)
        self._context = context
        self._get_pass = cache(lambda *defines: ShaderPass(context, "cells", *defines))
        self._index_map = DynamicTexture(context, dtype="i4")
        self._lattice_table = DynamicTexture(context, 4, "i4")
        self._colour_table = DynamicTexture(context, 4)
        self._scratch_texture = DynamicTexture(context)
        self._detail_layer = ViewLayer(context, self.uploader)
        self._overview_layer = ViewLayer(context, self.uploader)
        self._glow_buffer = GlowBuffer(context)

    def draw_scene(self, scene: Scene) -> None:
        frame, camera = scene.frame, scene.camera
        overview, detail = frame.summary.overview, frame.detail
        has_overview = _is_drawable(overview, camera, MAX_REDUCTION_SHIFT)
        max_reduction = MAX_PATCH_SHIFT if has_overview else MAX_REDUCTION_SHIFT
        index_maps = None
        if detail and _is_drawable(detail, camera, max_reduction):
            self._detail_layer.set_view(detail, frame.tiling.covering_grid, camera.shift)
            index_maps = compute_view_maps(camera, self._detail_layer.viewport)
        if not (index_maps and index_maps.is_complete):
            # The overview covers only the pattern, or only one copy of the grid.
            if camera.is_infinite or frame.tiling.is_joined or not has_overview:
                self._draw_background(scene)
            if has_overview:
                self._draw_overview(scene)
        if detail and index_maps:
            self._draw_detail(scene, detail, index_maps)
        for preview in scene.previews:
            self._draw_preview(preview, scene)

    def _draw_background(self, scene: Scene) -> None:
        image = self._scratch_texture.write_array(np.zeros((1, 1), np.uint8))
        self._draw_states(scene, image, compute_blank_maps(scene.camera))

    def _draw_overview(self, scene: Scene) -> None:
        layer, summary = self._overview_layer, scene.frame.summary
        layer.set_view(summary.overview, scene.frame.tiling.covering_grid, scene.camera.shift)
        index_maps = compute_view_maps(scene.camera, layer.viewport)
        if layer.viewport.shift:
            self._draw_densities(scene, layer, index_maps, summary.shading)
        else:
            self._draw_states(scene, layer.texture, index_maps)

    def _draw_detail(self, scene: Scene, detail: DetailView, index_maps: IndexMaps) -> None:
        layer = self._detail_layer
        if scene.theme.glow_palette and not layer.viewport.shift:
            image = self._glow_buffer.update_texture(
                detail, layer.texture, scene.frame.tiling.covering_grid
            )
            self._draw_states(scene, image, index_maps, "GLOW")
            return
        self._glow_buffer.reset_history()
        if layer.viewport.shift:
            self._draw_densities(scene, layer, index_maps, layer.compute_shading(scene.frame))
        else:
            self._draw_states(scene, layer.texture, index_maps)

    def _draw_states(
        self, scene: Scene, image: moderngl.Texture, index_maps: IndexMaps, *defines: str
    ) -> None:
        rule = scene.frame.rule
        colours = _get_colour_table(scene.theme, False, rule.state_count, rule.has_marks)
        if transform := _find_texel_transform(scene, index_maps):
            defines = *defines, "LINEAR"
        self._draw_layer(scene, image, index_maps, colours, *defines, texel_transform=transform)

    def _draw_densities(
        self, scene: Scene, layer: ViewLayer, index_maps: IndexMaps, shading: Shading
    ) -> None:
        colours, uniforms = scene.theme.tone_table, layer.upload_shading(shading)
        block_pixels = scene.camera.scale * 2**layer.viewport.shift
        defines = ["DENSITIES"] if block_pixels.is_integer() else ["DENSITIES", "FILTERED"]
        self._draw_layer(scene, layer.texture, index_maps, colours, *defines, **uniforms)

    def _draw_preview(self, preview: Preview, scene: Scene) -> None:
        shift, mask = preview.floating_pattern.get_mipmap(scene.camera.shift)
        colours = np.zeros((1, 2, 4), np.uint8)
        colours[0, 0] = (*scene.theme.palette.background, 200 * (preview.mode == "replace"))
        colours[0, 1] = (*scene.theme.accent, 215)
        image = self._scratch_texture.write_array(mask)
        self._draw_layer(
            scene, image, compute_pattern_maps(scene.camera, preview.box, shift), colours
        )

    def _draw_layer(
        self,
        scene: Scene,
        image: moderngl.Texture,
        index_maps: IndexMaps,
        colours: np.ndarray,
        *defines: str,
        **uniforms: Any,
    ) -> None:
        (left, top, right, bottom), (_, height) = scene.canvas, scene.framebuffer_size
        camera, (x_map, y_map) = scene.camera, index_maps
        xs, ys = np.flatnonzero(x_map >= 0), np.flatnonzero(y_map >= 0)
        if not len(xs) or not len(ys):
            return
        if "LINEAR" not in defines:
            table = np.zeros((2, max(len(x_map), len(y_map))), np.int32)
            table[0, : len(x_map)], table[1, : len(y_map)] = x_map, y_map
            uniforms["index_map"] = self._index_map.write_array(table)
            # OpenGL counts rows from the bottom.
            y_margin = camera.y.origin - camera.covering_camera.y.origin
            uniforms["map_origin"] = left, height - 1 - top + y_margin
        if camera.is_hexagonal:
            defines = *defines, "HEXAGONS" if camera.shows_hexagons else "SHEARED"
            uniforms["lattice"] = self._lattice_table.write_array(compute_lattice_table(camera))
            uniforms["row_step"] = int(camera.y.scale) // 2
        else:
            left, right = left + int(xs[0]), left + int(xs[-1]) + 1
            top, bottom = top + int(ys[0]), top + int(ys[-1]) + 1
        context, palette = self._context, scene.theme.palette
        context.viewport = left, height - bottom, right - left, bottom - top
        is_opaque = index_maps.is_complete and colours[..., 3].min() == 255
        context.enable_only(moderngl.NOTHING if is_opaque else moderngl.BLEND)
        context.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA
        background, grid, live = np.array([palette.background, palette.grid, palette.live]) / 255
        self._get_pass(*defines).draw_quad(
            image=image,
            colour_table=self._colour_table.write_array(colours),
            grid_colour=(*grid, _compute_grid_opacity(scene)),
            background_colour=tuple(background),
            bold_colour=tuple(0.84 * grid + 0.16 * live),
            seam_colour=tuple(0.68 * grid + 0.32 * live),
            outside_colour=normalize_colour(scene.theme.outside_colour),
            **uniforms,
        )


def _is_drawable(view: DetailView, camera: Camera, max_reduction: int) -> bool:
    """Return whether `view` is neither too fine nor too coarse for `camera`."""
    shift = view.viewport.shift
    is_too_coarse = shift and camera.scale * 2**shift > MAX_PLACEHOLDER_SCALE
    return camera.shift <= shift + max_reduction and not is_too_coarse


def _compute_grid_opacity(scene: Scene) -> float:
    logical_scale = float(scene.camera.scale) / scene.content_scale
    return compute_grid_opacity(logical_scale) * scene.shows_grid


def _find_texel_transform(scene: Scene, index_maps: IndexMaps) -> tuple[float, ...] | None:
    """Return the uniform that replaces `index_maps`, if they are linear and draw no lines."""
    camera, scale = scene.camera, int(scene.camera.scale)
    if (
        scale != camera.scale
        or camera.is_hexagonal
        or _compute_grid_opacity(scene)
        or not index_maps.is_complete
        or index_maps.has_flags(SEAM | DUPLICATE | OUTSIDE)
    ):
        return None
    # The position of the canvas in the image, in pixels.
    offsets = []
    for axis, entries in zip((camera.x, camera.y), index_maps, strict=True):
        texels = entries >> TEXEL_SHIFT
        offsets.append(int(texels[0]) * scale + axis.origin % scale)
        if texels[-1] != (offsets[-1] + axis.pixel_count - 1) // scale:
            return None
    (left, top, *_), (_, height) = scene.canvas, scene.framebuffer_size
    return 1 / scale, -1 / scale, (offsets[0] - left) / scale, (offsets[1] + height - top) / scale
