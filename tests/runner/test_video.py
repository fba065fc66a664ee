"""--video, checked by decoding its frames."""

import os
from pathlib import Path

import av
import numpy as np
import pytest

from gpulife import Universe
from gpulife.imaging import videos
from gpulife.imaging.palettes import PALETTES
from gpulife.imaging.video_frames import FrameRenderer
from tests.support.command import invoke_cli, run_and_get_summary

SOUP = ("--soup", 0.4, "--seed", 1, "--size", "48x32")
SIZE = ("--video-size", "144x96")
CHECKPOINT = ("--checkpoint", "run.gpulife")


def decode_frames(path):
    with av.open(path) as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def assert_frames_show_soup(frames, generations):
    universe = Universe(48, 32)
    universe.randomize(0.4, 1)
    for frame, generation in zip(frames, generations, strict=True):
        universe.step(generation - universe.generation)
        assert np.array_equal(frame[1::3, 1::3, 1] > 128, universe.to_array())


@pytest.mark.parametrize(("name", "codec_name"), [("v.mp4", "h264"), ("v.WEBM", "vp9")])
def test_video_has_one_frame_per_sample(name, codec_name):
    run_and_get_summary(*SOUP, "-g", 22, "--every", 4, "--video", name, *SIZE, "--fps", 10)
    assert list(Path().iterdir()) == [Path(name)]
    assert_frames_show_soup(decode_frames(name), [0, 4, 8, 12, 16, 20, 22])
    with av.open(name) as container:
        stream = container.streams.video[0]
        assert (stream.cctx.codec.name, stream.cctx.format.name) == (codec_name, "yuv420p")
        assert container.duration == pytest.approx(700_000, abs=2000)


def test_mp4_has_index_first_and_theme_colours():
    options = ("--video", "v.mp4", "--video-size", 240, "--theme", "ember")
    run_and_get_summary("block", "--size", 30, "-g", 1, *options)
    data, frame = Path("v.mp4").read_bytes(), decode_frames("v.mp4")[0]
    assert data.index(b"moov") < data.index(b"mdat")
    assert np.allclose(frame[4, 4], PALETTES["ember"].background, atol=4)
    assert np.allclose(frame[116, 116], PALETTES["ember"].live, atol=16)


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_mp4_is_written_to_pipe():
    read_descriptor, write_descriptor = os.pipe()
    Path("v.mp4").symlink_to(f"/dev/fd/{write_descriptor}")
    run_and_get_summary(*SOUP, "-g", 2, "--video", "v.mp4", *SIZE)
    os.close(write_descriptor)
    with os.fdopen(read_descriptor, "rb") as pipe:
        Path("copy.mp4").write_bytes(pipe.read())
    assert_frames_show_soup(decode_frames("copy.mp4"), range(3))


@pytest.mark.parametrize("name", ["v.mp4", "v.webm"])
def test_video_covers_several_resumes(name, interrupt_run, crash_run):
    command = (*SOUP, "-g", 60, "--every", 5, "--video", name, *SIZE, *CHECKPOINT)
    interrupt_run(15, *command)
    assert_frames_show_soup(decode_frames(name), range(0, 16, 5))
    crash_run(30, *command, "--checkpoint-every", 0)
    assert len(decode_frames(name)) == 4
    for _ in range(2):
        run_and_get_summary("run.gpulife", *CHECKPOINT, "--video", name)
        assert_frames_show_soup(decode_frames(name), range(0, 61, 5))


def test_resumed_camera_continues_zoom(interrupt_run, monkeypatch):
    poses, render_frame = [], FrameRenderer.render_frame

    def record_pose(renderer, universe, pose):
        poses.append(pose)
        return render_frame(renderer, universe, pose)

    monkeypatch.setattr(FrameRenderer, "render_frame", record_pose)
    command = ("r-pentomino", "-g", 600, "--every", 50, "--video", "v.mp4", *SIZE)
    run_and_get_summary(*command, "--zoom")
    interrupt_run(300, *command, "--zoom", *CHECKPOINT)
    run_and_get_summary(*command, *CHECKPOINT)
    assert poses[:13] == poses[13:]
    assert poses[12].scale < 1 < poses[0].scale


def test_resume_with_other_size_keeps_frames_of_crashed_run(crash_run):
    command = (*SOUP, "-g", 40, "--every", 5, "--video", "v.mp4", *CHECKPOINT)
    crash_run(20, *command, *SIZE, "--checkpoint-every", 0)
    run_and_get_summary(*command, "--video-size", 32)
    assert_frames_show_soup(decode_frames("v.1.mp4"), range(0, 16, 5))
    assert decode_frames("v.mp4").shape == (6, 32, 32, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--video", "v.avi"), ".mp4 or .webm"),
        (("--video", "v.mp4", "--video-size", "101x100"), "even number"),
        (("--video", "v.mp4", "--video-size", 8192), "to 4096"),
        (("--video", "v.mp4", "--fps", 0), "--fps must be at least 1"),
        (("--video", "v.mp4", "--csv", "v.mp4"), "two outputs"),
        (("--video", "missing/v.mp4"), "no directory"),
        (("--zoom",), "require --video"),
    ],
)
def test_invalid_options_are_rejected(arguments, message):
    result = invoke_cli("run", "glider", *arguments)
    assert result.exit_status
    assert message in result.stderr
    assert not list(Path().iterdir())


def test_source_is_not_replaced():
    Path("v.mp4").write_text("x = 1, y = 1\no!")
    assert "both SOURCE and an output" in invoke_cli("run", "v.mp4", "--video", "v.mp4").stderr


def test_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(videos, "find_spec", lambda name: None)
    assert "gpulife[video]" in invoke_cli("run", "glider", "--video", "v.mp4").stderr
