"""Device images are uploaded with or without CUDA-OpenGL interop."""

from types import SimpleNamespace

import numpy as np
import pytest

from gpulife.errors import EngineError
from gpulife.viewer.rendering.textures import TextureUploader

PIXELS = np.ones((2, 3), np.uint8)


@pytest.mark.parametrize("interop", ["available", "unavailable", "failing"])
def test_upload_falls_back_to_host_only_if_interop_fails(monkeypatch, interop):
    upload_paths = []

    def upload_image(_image, _texture):
        if interop == "failing":
            raise EngineError("upload failed")
        upload_paths.append("device")

    interop_buffer = (
        None if interop == "unavailable" else SimpleNamespace(upload_image=upload_image)
    )
    monkeypatch.setattr(
        "gpulife.viewer.rendering.cuda_interop.CudaInteropBuffer.try_create",
        lambda *_: interop_buffer,
    )
    image = SimpleNamespace(shape=PIXELS.shape, device=0, to_host=lambda: PIXELS)
    texture = SimpleNamespace(
        ensure_size=lambda *_: None, write_array=lambda _: upload_paths.append("host")
    )
    uploader = TextureUploader(None)
    uploader.upload_image(image, texture)
    uploader.upload_image(image, texture)
    assert upload_paths == 2 * ["device" if interop == "available" else "host"]
    assert uploader.is_interop_enabled == (interop == "available")
