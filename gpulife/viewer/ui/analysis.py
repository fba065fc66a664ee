"""The panel's Analysis tab: the results of Identify and Census."""

from functools import partial

from imgui_bundle import imgui

from gpulife.formats.apgcode import decode_apgcode
from gpulife.imaging.views import View, render_thumbnail
from gpulife.viewer.model.analysis import CensusReport, CensusRow, IdentifyReport
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.formatting import format_count
from gpulife.viewer.ui import style
from gpulife.viewer.ui.backend import TextureCache
from gpulife.viewer.ui.widgets import (
    compute_column_width,
    draw_button,
    draw_command_button,
    draw_text,
    draw_thumbnail,
    draw_tooltip,
    elide_text,
    em_to_pixels,
)

_THUMBNAIL_SIZE = 2.8
"""In em."""
_MAX_NAME_LENGTH, _MAX_TEXT_LENGTH = 26, 240
_INTRODUCTION = (
    "Identify classifies the selection, or else the whole pattern. Census counts the objects in "
    "the universe. Neither changes any cell."
)


def draw_analysis_tab(controller: ViewerController, textures: TextureCache) -> None:
    analyzer, width = controller.analyzer, compute_column_width(2)
    draw_command_button(controller, "Identify", width=width)
    imgui.same_line()
    draw_command_button(controller, "Census", width=width)
    imgui.begin_child("analysis")
    if analyzer.is_tab_requested:
        analyzer.is_tab_requested = False
        imgui.set_scroll_y(0)
    if analyzer.label:
        if draw_button("Cancel###Cancel analysis"):
            analyzer.cancel_analysis()
        imgui.same_line()
        draw_text(f"{analyzer.label}…", style.MUTED_TEXT)
    elif not (analyzer.identification or analyzer.census):
        draw_text(_INTRODUCTION, style.MUTED_TEXT, 0)
    if analyzer.identification:
        _draw_identification(controller, analyzer.identification)
    if analyzer.census:
        _draw_census(controller, analyzer.census, textures)
    imgui.end_child()


def _draw_identification(controller: ViewerController, report: IdentifyReport) -> None:
    generation = format_count(report.generation, 9)
    imgui.separator_text(f"The {report.subject} at generation {generation}")
    draw_text(elide_text(report.description, _MAX_TEXT_LENGTH), wrap_width=0)
    if imgui.small_button("Copy###Copy identification"):
        controller.clipboard.write_clipboard(report.description)


def _draw_census(
    controller: ViewerController, report: CensusReport, textures: TextureCache
) -> None:
    imgui.separator_text(f"Census at generation {format_count(report.generation, 9)}")
    draw_text(f"Objects: {format_count(report.object_count)}, kinds: {len(report.rows):,}")
    if report.unsettled_cell_count:
        text = f"Unsettled cells, not counted: {format_count(report.unsettled_cell_count)}"
        draw_text(text, style.WARNING, 0)
        draw_tooltip("They belong to no periodic object. Run further, and repeat the census.")
    if imgui.small_button("Copy###Copy census"):
        lines = (f"{row.apgcode}\t{row.name or ''}\t{row.object_count}\n" for row in report.rows)
        controller.clipboard.write_clipboard("".join(lines))
    if report.unsettled_example:
        imgui.same_line()
        if imgui.small_button("Show unsettled cells"):
            controller.analyzer.show_example(report.unsettled_example)
    clipper = imgui.ListClipper()
    clipper.begin(
        len(report.rows), em_to_pixels(_THUMBNAIL_SIZE) + imgui.get_style().item_spacing.y
    )
    while clipper.step():
        for row in report.rows[clipper.display_start : clipper.display_end]:
            _draw_census_row(controller, row, report.object_count, textures)


def _draw_census_row(
    controller: ViewerController, row: CensusRow, total_count: int, textures: TextureCache
) -> None:
    size, position = em_to_pixels(_THUMBNAIL_SIZE), imgui.get_cursor_screen_pos()
    right = position.x + imgui.get_content_region_avail().x - em_to_pixels(0.3)
    if imgui.selectable(f"##{row.apgcode}", False, 0, (0, size))[0]:
        controller.analyzer.show_example(row.example)
    draw_tooltip(f"{elide_text(row.apgcode, _MAX_TEXT_LENGTH)}\nClick to go to an example.")
    render_view = partial(_render_object, row.apgcode, size)
    draw_thumbnail(textures, row.apgcode, render_view, controller.settings.theme, position, size)
    share, left = (
        _format_share(row.object_count / total_count),
        position.x + size + em_to_pixels(0.6),
    )
    for x, y, text, colour in (
        (left, 0.2, elide_text(row.name or row.apgcode, _MAX_NAME_LENGTH), style.TEXT),
        (left, 1.5, format_count(row.object_count), style.MUTED_TEXT),
        (right - imgui.calc_text_size(share).x, 1.5, share, style.MUTED_TEXT),
    ):
        point = x, position.y + em_to_pixels(y)
        imgui.get_window_draw_list().add_text(point, style.pack_colour(colour), text)


def _render_object(apgcode: str, size: int) -> View:
    return render_thumbnail(decode_apgcode(apgcode), size)


def _format_share(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 1e-4 else f"1 in {format_count(round(1 / share), 9)}"
