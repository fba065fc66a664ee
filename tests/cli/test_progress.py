"""The progress bar of a run."""

from gpulife.cli.progress import ProgressBar
from gpulife.system.progress import publish_progress


def test_bar_shows_progress_within_step():
    display = ProgressBar(0, 10).display
    with publish_progress(lambda: "sweep: 2 of 9"), display.console.capture() as capture:
        display.console.print(display.get_renderable(), width=100)
    assert "sweep: 2 of 9" in capture.get()
