"""The side panel: the run's statistics, and the tabs."""

from imgui_bundle import imgui

from gpulife.imaging.themes import THEMES
from gpulife.rules import PRESETS
from gpulife.viewer.model.camera import Rectangle
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.engine_selector import get_engine_choice
from gpulife.viewer.model.formatting import format_count, format_si, format_speed, get_preset_names
from gpulife.viewer.model.simulation_client import SPEEDS
from gpulife.viewer.simulation.frame_state import FrameState
from gpulife.viewer.ui import style
from gpulife.viewer.ui.analysis import draw_analysis_tab
from gpulife.viewer.ui.backend import TextureCache
from gpulife.viewer.ui.library import draw_library_tab
from gpulife.viewer.ui.population_plot import draw_population_plot
from gpulife.viewer.ui.widgets import (
    compute_column_width,
    draw_button,
    draw_command_button,
    draw_slider,
    draw_text,
    draw_tooltip,
    elide_text,
    em_to_pixels,
    open_docked_window,
)

_MAX_TOOLTIP_DIGITS = 200


def draw_panel(controller: ViewerController, area: Rectangle, textures: TextureCache) -> None:
    frame = controller.simulation.frame
    if frame is None:
        return
    with open_docked_window("panel", area):
        _draw_statistics(frame, shows_plot=area[3] - area[1] > em_to_pixels(32))
        _draw_speed_controls(controller)
        imgui.spacing()
        imgui.begin_tab_bar("tabs")
        flags = imgui.TabItemFlags_.set_selected * controller.pattern_browser.is_focus_requested
        if imgui.begin_tab_item("Patterns", flags=flags)[0]:
            draw_library_tab(controller, textures)
            imgui.end_tab_item()
        for name, draw_tab in (("Universe", _draw_universe_tab), ("View", _draw_view_tab)):
            if imgui.begin_tab_item(name)[0]:
                imgui.begin_child(name)
                draw_tab(controller, frame)
                imgui.end_child()
                imgui.end_tab_item()
        flags = imgui.TabItemFlags_.set_selected * controller.analyzer.is_tab_requested
        if imgui.begin_tab_item("Analysis", flags=flags)[0]:
            draw_analysis_tab(controller, textures)
            imgui.end_tab_item()
        imgui.end_tab_bar()


def _draw_statistics(frame: FrameState, shows_plot: bool) -> None:
    for name, number in (("Generation", frame.generation), ("Population", frame.population)):
        top, text = imgui.get_cursor_pos_y(), format_count(number)
        imgui.set_cursor_pos_y(top + em_to_pixels(0.25))
        draw_text(name, style.MUTED_TEXT)
        imgui.push_font(None, style.FONT_PIXELS * (1.4 if len(text) < 18 else 1))
        right = imgui.get_cursor_pos_x() + imgui.get_content_region_avail().x
        imgui.set_cursor_pos((right - imgui.calc_text_size(text).x, top))
        draw_text(text)
        imgui.pop_font()
        draw_tooltip(format_count(number, _MAX_TOOLTIP_DIGITS))
    if shows_plot:
        draw_population_plot(frame.population_history)
    rate = frame.generation_rate
    parts = ["Paused" if rate is None else "Running", frame.engine]
    if rate:
        parts[0] = (format_count(round(rate), 9) if rate >= 9.95 else f"{rate:.1f}") + " gen/s"
        if frame.active_cell_count:
            parts[1] = f"{format_si(rate * frame.active_cell_count)} cells/s"
    draw_text("   ·   ".join(parts), style.MUTED_TEXT)


def _draw_speed_controls(controller: ViewerController) -> None:
    run, speed = controller.worker.active_run, controller.worker.speed
    caption = format_speed(speed)
    if run and run.target_generation is not None:
        caption = f"Running to {format_count(run.target_generation, 12)}"
    index = draw_slider("Speed", SPEEDS.index(speed), 0, len(SPEEDS) - 1, caption)
    draw_tooltip("Speed  (- and +)")
    if SPEEDS[index] != speed:
        controller.worker.set_speed(SPEEDS[index])
    width, step_size = compute_column_width(2), format_count(controller.simulation.step_size, 7)
    draw_command_button(controller, "Step size", f"Step size {step_size}", width)
    imgui.same_line()
    draw_command_button(controller, "Run to generation", "Run to…", width)


def _draw_universe_tab(controller: ViewerController, frame: FrameState) -> None:
    imgui.separator_text("Rule")
    half_width = compute_column_width(2)
    imgui.set_next_item_width(half_width)
    preset_name = get_preset_names().get(frame.rule, "Presets")
    free_height = imgui.get_content_region_avail().y - imgui.get_frame_height()
    imgui.set_next_window_size_constraints(
        (0, 0), (imgui.FLT_MAX, max(free_height, em_to_pixels(11)))
    )
    if imgui.begin_combo("##Presets", preset_name):
        for name, rulestring in PRESETS.items():
            if imgui.selectable(name, name == preset_name)[0]:
                controller.simulation.set_rule(rulestring)
            imgui.same_line(em_to_pixels(10))
            draw_text(rulestring, style.MUTED_TEXT)
        if imgui.is_key_pressed(imgui.Key.escape):
            imgui.close_current_popup()
        imgui.end_combo()
    imgui.same_line()
    draw_command_button(controller, "Change the rule", elide_text(str(frame.rule), 15), half_width)

    imgui.separator_text("Cells")
    percent = round(100 * controller.settings.fill_density)
    percent = draw_slider("Density", percent, 1, 100, f"Density {percent}%")
    controller.settings.fill_density = percent / 100
    draw_command_button(
        controller, "Random fill", "Fill selection" if controller.selection.box else "", half_width
    )
    imgui.same_line()
    draw_command_button(controller, "Clear the universe", "Clear all", half_width)
    draw_command_button(controller, "Copy", "Copy as RLE", half_width)
    imgui.same_line()
    draw_command_button(controller, "New universe", "New universe…", half_width)

    imgui.separator_text("Engine")
    engines, button_width = controller.engines, compute_column_width(3)
    for index, name in enumerate(engines.unavailable_reasons):
        if index % 3:
            imgui.same_line()
        reason = engines.find_unavailable_reason(name, frame)
        is_selected = name == get_engine_choice(frame)
        if draw_button(name, button_width, is_selected, reason is None) and not is_selected:
            controller.simulation.switch_engine(name)
        draw_tooltip(reason or f"Switch to the {name} engine  (Ctrl+E)")
    if len(engines.unavailable_reasons) % 3:
        imgui.same_line()
    draw_command_button(controller, "Compare GPU and CPU", "GPU vs CPU…", -1)

    imgui.separator_text("Digest")
    controller.settings.shows_digest = True
    if frame.digest:
        if draw_button(f"{frame.digest}###Digest", -1):
            controller.clipboard.write_clipboard(frame.digest)
            controller.notices.show_notice("Copied the digest")
        draw_tooltip("A hash of the cells that is identical on every engine. Click to copy it.")
    else:
        draw_text("Shown while paused", style.MUTED_TEXT)


def _draw_view_tab(controller: ViewerController, _frame: FrameState) -> None:
    imgui.separator_text("Theme")
    settings, width = controller.settings, compute_column_width(3)
    for index, theme in enumerate(THEMES):
        if index % 3:
            imgui.same_line()
        if draw_button(theme.name.capitalize(), width, theme is settings.theme):
            settings.theme = theme
        if theme.glow_palette:
            draw_tooltip("Highlights recently changed cells")
    imgui.separator_text("Show")
    _, settings.shows_grid = imgui.checkbox("Grid lines", settings.shows_grid)
    _, settings.shows_minimap = imgui.checkbox("Minimap, when zoomed in", settings.shows_minimap)
