"""Draws the open dialog."""

from imgui_bundle import imgui

from gpulife.errors import GpulifeError, RuleError
from gpulife.geometry import Grid, is_power_of_two
from gpulife.imaging.palettes import Colour
from gpulife.rules import Surface
from gpulife.rules.topology import describe_topology
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.dialogs import (
    INFINITE_SIZE,
    SURFACE_SUFFIXES,
    BenchmarkDialog,
    Dialog,
    FileDialog,
    HelpDialog,
    InfoDialog,
    InputDialog,
    NewUniverseDialog,
    TextDialog,
    UnsavedChangesDialog,
)
from gpulife.viewer.model.formatting import format_si
from gpulife.viewer.ui import style
from gpulife.viewer.ui.benchmark import draw_benchmark
from gpulife.viewer.ui.file_list import FileList
from gpulife.viewer.ui.help import draw_shortcuts
from gpulife.viewer.ui.widgets import (
    UNDECORATED_FLAGS,
    compute_column_width,
    draw_button,
    draw_text,
    em_to_pixels,
    sanitize_text,
)

_PRESET_SIZES = (INFINITE_SIZE, "84x54", "512", "4096", "16384", "65536", "131072")
_WIDTHS = {
    HelpDialog: 76,
    InfoDialog: 46,
    BenchmarkDialog: 46,
    FileDialog: 38,
    NewUniverseDialog: 36,
}
"""In em."""


class DialogRenderer:
    def __init__(self, controller: ViewerController) -> None:
        self._controller = controller
        self._open_dialog: Dialog | None = None
        self._needs_focus = False
        self._file_list = FileList()

    def draw_dialog(self, size: tuple[int, int]) -> None:
        dialogs = self._controller.dialogs
        dialog = dialogs.current
        if dialog is not self._open_dialog:
            self._open_dialog, self._needs_focus, self._file_list = dialog, True, FileList()
            if dialog:
                imgui.open_popup("dialog")
        width = min(
            size[0] - em_to_pixels(1),
            em_to_pixels(_WIDTHS.get(type(dialog), 27)),
        )
        imgui.set_next_window_pos((size[0] / 2, size[1] / 2), pivot=(0.5, 0.5))
        imgui.set_next_window_size_constraints((width, 0), (width, size[1] - em_to_pixels(1)))
        imgui.push_style_var(imgui.StyleVar_.window_padding, (em_to_pixels(1.2), em_to_pixels(1)))
        no_focus_flags = imgui.WindowFlags_.no_focus_on_appearing | imgui.WindowFlags_.no_nav
        flags = UNDECORATED_FLAGS & ~no_focus_flags | imgui.WindowFlags_.always_auto_resize
        is_open = imgui.begin_popup_modal("dialog", flags=flags)[0]
        imgui.pop_style_var()
        if not is_open:
            return
        match dialog:
            case TextDialog():
                self._draw_text_dialog(dialog)
            case FileDialog():
                self._draw_file_dialog(dialog, size[1])
            case UnsavedChangesDialog():
                self._draw_unsaved_dialog(dialog)
            case NewUniverseDialog():
                self._draw_new_dialog(dialog)
            case InfoDialog():
                self._draw_info_dialog(dialog, size[1])
            case BenchmarkDialog():
                _draw_heading("Compare GPU and CPU")
                draw_benchmark(self._controller)
            case HelpDialog():
                _draw_heading("Keys and mouse")
                draw_shortcuts(size[1] - em_to_pixels(8.5))
                self._draw_close_button()
        if imgui.is_key_pressed(imgui.Key.escape):
            dialogs.close_dialog()
        if dialogs.current is None:
            self._open_dialog = None
            imgui.close_current_popup()
        imgui.end_popup()

    def _draw_field(self, dialog: InputDialog, hint: str) -> bool:
        """Draw the text field of `dialog`, and return whether Enter was pressed."""
        if self._needs_focus:
            imgui.set_keyboard_focus_here()
            self._needs_focus = False
        imgui.set_next_item_width(-1)
        flags, text = imgui.InputTextFlags_.auto_select_all, sanitize_text(dialog.text)
        has_changed, new_text = imgui.input_text_with_hint("##Input", hint, text, flags)
        if has_changed:
            dialog.set_text(new_text)
        return imgui.is_key_pressed(imgui.Key.enter)

    def _draw_footer(self, dialog: InputDialog, caption: str, is_submitted: bool) -> None:
        if dialog.error_message:
            draw_text(dialog.error_message, style.ERROR, 0)
        imgui.spacing()
        is_submitted |= draw_button(f"{caption}###Confirm", em_to_pixels(7), is_selected=True)
        imgui.same_line()
        if draw_button("Cancel", em_to_pixels(7)):
            self._controller.dialogs.close_dialog()
        elif is_submitted and not self._controller.dialogs.submit_dialog(dialog):
            self._needs_focus = True

    def _draw_text_dialog(self, dialog: TextDialog) -> None:
        _draw_heading(dialog.title)
        is_submitted = self._draw_field(dialog, dialog.hint)
        self._draw_footer(dialog, "OK", is_submitted)

    def _draw_file_dialog(self, dialog: FileDialog, window_height: int) -> None:
        _draw_heading(dialog.title)
        is_submitted = self._file_list.draw_entries(
            dialog, min(em_to_pixels(18), window_height - em_to_pixels(17))
        )
        is_submitted |= self._draw_field(dialog, "File name or path")
        if dialog.hint:
            draw_text(dialog.hint, style.MUTED_TEXT, 0)
        self._draw_footer(dialog, "Save" if dialog.default_suffix else "Open", is_submitted)

    def _draw_unsaved_dialog(self, dialog: UnsavedChangesDialog) -> None:
        controller = self._controller
        _draw_heading("Save changes?")
        draw_text(f"Unsaved edits will be lost on {dialog.operation}.", wrap_width=0)
        imgui.spacing()
        width = compute_column_width(3)
        is_clicked = draw_button("Save…  (Enter)###Confirm", width, True)
        if is_clicked or imgui.is_key_pressed(imgui.Key.enter):
            controller.documents.show_save_dialog(dialog.on_proceed)
        imgui.same_line()
        if draw_button("Discard  (D)###Discard", width) or imgui.is_key_pressed(imgui.Key.d):
            controller.dialogs.close_dialog()
            dialog.on_proceed()
        imgui.same_line()
        if draw_button("Cancel  (Esc)###Cancel", width):
            controller.dialogs.close_dialog()

    def _draw_new_dialog(self, dialog: NewUniverseDialog) -> None:
        frame, density = self._controller.simulation.frame, self._controller.settings.fill_density
        _draw_heading("New universe")
        is_submitted = self._draw_field(
            dialog, "1920x1080, 4096 for a square, or a suffix such as :K30*+1,20"
        )
        width = compute_column_width(len(_PRESET_SIZES))
        for size in _PRESET_SIZES:
            if draw_button(size, width):
                dialog.set_text(size)
            imgui.same_line()
        imgui.new_line()
        _draw_surface_choices(dialog)
        imgui.begin_disabled(not dialog.can_fill)
        _, dialog.is_soup = imgui.checkbox(f"Fill at random ({density:.0%})", dialog.is_soup)
        imgui.end_disabled()
        draw_text(*_describe_memory(dialog, frame.rule.plane_count if frame else 1), wrap_width=0)
        self._draw_footer(dialog, "Create", is_submitted)

    def _draw_info_dialog(self, dialog: InfoDialog, window_height: int) -> None:
        _draw_heading(dialog.title)
        if text := sanitize_text(dialog.text):
            size = -1, min(em_to_pixels(24), window_height - em_to_pixels(8.5))
            flags = imgui.InputTextFlags_.read_only | imgui.InputTextFlags_.word_wrap
            # Comments often contain tables and diagrams.
            imgui.push_font(style.get_monospace_font(), 0)
            imgui.push_style_color(imgui.Col_.frame_bg, style.to_vec4(style.PANEL))
            imgui.input_text_multiline("##Info", text, size, flags)
            imgui.pop_style_color()
            imgui.pop_font()
        else:
            draw_text("This pattern has no name, author or comments.", style.MUTED_TEXT)
        self._draw_close_button()
        imgui.same_line()
        if draw_button("Copy all", em_to_pixels(7), is_enabled=bool(text)):
            self._controller.clipboard.write_clipboard(text)

    def _draw_close_button(self) -> None:
        imgui.spacing()
        is_clicked = draw_button("Close", em_to_pixels(7), is_selected=True)
        if is_clicked or any(map(imgui.is_key_pressed, (imgui.Key.f1, imgui.Key.enter))):
            self._controller.dialogs.close_dialog()


def _draw_heading(title: str) -> None:
    imgui.push_font(None, style.FONT_PIXELS * 1.25)
    draw_text(title, wrap_width=0)
    imgui.pop_font()
    imgui.spacing()


def _draw_surface_choices(dialog: NewUniverseDialog) -> None:
    selected_name = None if dialog.is_infinite or dialog.has_suffix else dialog.surface_name
    names = list(SURFACE_SUFFIXES)
    imgui.spacing()
    # The last row holds the tubes and strips.
    for row in (names[:3], names[3:6], names[6:]):
        width = compute_column_width(len(row))
        for name in row:
            if draw_button(name, width, is_selected=name == selected_name):
                dialog.select_surface(name)
            imgui.same_line()
        imgui.new_line()
    if selected_name == "Shifted torus":
        imgui.set_next_item_width(em_to_pixels(9))
        _, dialog.shift = imgui.input_int("Shift across the bottom edge", dialog.shift)


def _describe_memory(dialog: NewUniverseDialog, plane_count: int) -> tuple[str, Colour]:
    try:
        topology = dialog.parse_topology()
    except RuleError as rule_error:
        return str(rule_error), style.MUTED_TEXT
    except GpulifeError:
        return "Enter a width and a height.", style.MUTED_TEXT
    if not isinstance(topology, Surface):
        return f"An empty {describe_topology(topology)}.", style.MUTED_TEXT
    width, height, wraps, join = topology
    text = f"{format_si(width * height)} cells"
    if dialog.memory_info is None:
        return text, style.MUTED_TEXT
    compute_required_bytes, free_bytes = dialog.memory_info
    grid = Grid(width, height, plane_count, wraps)
    if (required_bytes := compute_required_bytes(grid)) <= free_bytes:
        text += f" take {format_si(required_bytes, 'B')} of the {format_si(free_bytes, 'B')} free."
    elif error := dialog.find_size_error(topology):
        return error, style.ERROR
    elif error is not None:
        text += f" do not fit twice in {format_si(free_bytes, 'B')}, so they are streamed"
        can_use_hashlife = wraps and not any(join) and is_power_of_two(width * height)
        text += ", or held by hashlife if they are sparse." if can_use_hashlife else "."
    return text, style.MUTED_TEXT
