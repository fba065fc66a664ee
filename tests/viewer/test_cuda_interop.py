"""Uploads from device memory to a texture, on a GPU or else with the fake driver."""

import sys

import moderngl
import numpy as np
import pytest

from gpulife.engines.gpu.cuda.cupy_compiler import CupyEngine
from gpulife.geometry import Grid, Viewport
from gpulife.rules import Rule
from gpulife.viewer.rendering.cuda_interop import CudaInteropBuffer
from tests.support.fake_gpu import use_gpu_or_fake_driver
from tests.support.tools import require_dependency


@pytest.fixture
def gl_context():
    try:
        backend = {"backend": "egl"} if sys.platform == "linux" else {}
        context = moderngl.create_context(standalone=True, **backend)
    except Exception as error:  # ModernGL raises a plain Exception.
        require_dependency(False, f"headless OpenGL is unavailable: {error}")
    yield context
    context.release()


@pytest.fixture
def fake_driver(gl_context, monkeypatch):
    """Yield None on a real GPU, or else a fake driver that tracks every OpenGL buffer."""
    with use_gpu_or_fake_driver("cupy") as driver:
        if driver:
            create_buffer = gl_context.buffer

            def create_tracked_buffer(**options):
                buffer = create_buffer(**options)
                driver.gl_buffers[buffer.glo] = buffer
                return buffer

            monkeypatch.setattr(gl_context, "buffer", create_tracked_buffer)
            monkeypatch.setattr(driver, "gl_buffers", {})
        yield driver


def test_images_of_any_size_are_uploaded_at_texture_origin(gl_context, fake_driver):
    engine = CupyEngine(Grid(1280, 1000), Rule())
    cells = np.random.default_rng(0).integers(2**64, size=(1, 1000, 20), dtype=np.uint64)
    engine.write_words(0, 0, cells)
    texture = gl_context.texture((1283, 1001), 1)
    interop_buffer = CudaInteropBuffer.try_create(gl_context, 0)
    if interop_buffer is None and fake_driver is None:
        pytest.skip(f"CUDA cannot share memory with {gl_context.info['GL_RENDERER']}")

    # Odd widths detect a wrong row alignment, and the second image exceeds the initial buffer.
    for viewport in (
        Viewport(3, 5, 37, 11, 1),
        Viewport(9, 2, 1201, 900, 0),
        Viewport(0, 0, 1, 3, 4),
    ):
        expected = np.full((1001, 1283), 7, np.uint8)
        texture.write(expected, alignment=1)
        image = engine.render_device_view(viewport)
        interop_buffer.upload_image(image, texture)
        expected[: viewport.row_count, : viewport.column_count] = image.to_host()
        assert image.to_host().any()
        assert texture.read(alignment=1) == expected.tobytes()

    interop_buffer.close()
    assert gl_context.error == "GL_NO_ERROR"
    assert not (fake_driver and fake_driver.registered_buffers)


def test_interop_is_unavailable_for_nonexistent_device(gl_context, fake_driver):
    assert CudaInteropBuffer.try_create(gl_context, 99) is None


def test_interop_is_unavailable_with_non_nvidia_opengl(gl_context):
    if "NVIDIA" in gl_context.info["GL_VENDOR"]:
        pytest.skip("the OpenGL vendor is NVIDIA")
    with use_gpu_or_fake_driver("cupy"):
        assert CudaInteropBuffer.try_create(gl_context, 0) is None
