"""The contents of the benchmark's dialog: its progress, and then one bar for each device."""

from imgui_bundle import imgui

from gpulife.viewer.model.benchmark import BenchmarkResult
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import draw_button, draw_text, em_to_pixels

_MIN_BAR_FRACTION = 0.005
"""A CPU may have less than a pixel's share of a GPU's rate."""


def draw_benchmark(controller: ViewerController) -> None:
    benchmark = controller.benchmark
    result = benchmark.result
    if benchmark.is_running:
        description, fraction = benchmark.progress
        draw_text(f"{description}…")
        _draw_bar(fraction, is_highlighted=False)
        draw_text("The universe is paused until this finishes.", style.MUTED_TEXT, 0)
    elif result:
        _draw_result(result)
    else:
        draw_text(benchmark.error_message, style.ERROR, 0)
    imgui.spacing()
    if draw_button("Cancel" if benchmark.is_running else "Close", em_to_pixels(7), True):
        controller.dialogs.close_dialog()
    if result:
        imgui.same_line()
        if draw_button("Copy as Markdown"):
            controller.clipboard.write_clipboard(result.markdown)
            controller.notices.show_notice("Copied the benchmark's result")


def _draw_result(result: BenchmarkResult) -> None:
    draw_text(result.answer, style.ACCENT if result.is_valid else style.ERROR, 0)
    max_rate = max(bar.rate for bar in result.bars)
    for bar in result.bars:
        imgui.spacing()
        draw_text(bar.label, wrap_width=0)
        _draw_bar(bar.rate and max(_MIN_BAR_FRACTION, bar.rate / max_rate), bar.rate == max_rate)
        draw_text(bar.caption, style.MUTED_TEXT, 0)
    imgui.spacing()
    draw_text(result.notes, style.MUTED_TEXT, 0)


def _draw_bar(fraction: float, is_highlighted: bool) -> None:
    colour = style.ACCENT if is_highlighted else style.MUTED_TEXT
    imgui.push_style_color(imgui.Col_.plot_histogram, style.to_vec4(colour))
    imgui.progress_bar(fraction, (-1, em_to_pixels(1)), "")
    imgui.pop_style_color()
