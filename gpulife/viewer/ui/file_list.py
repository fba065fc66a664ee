"""The list of files in a file dialog. Native dialogs on Linux need programs that may be absent."""

import os
from pathlib import Path

from imgui_bundle import imgui
from imgui_bundle.immapp import icons_fontawesome_6 as icons

from gpulife.viewer.model.dialogs import FileDialog
from gpulife.viewer.ui import style
from gpulife.viewer.ui.widgets import draw_text


class FileList:
    def __init__(self) -> None:
        self._directory: Path | None = None
        self._entries: list[tuple[bool, str]] = []
        """(is_file, name) pairs."""
        self._error_message = ""

    def draw_entries(self, dialog: FileDialog, height: int) -> bool:
        """List the directory of `dialog.path`. Return whether a file was double-clicked."""
        path, is_submitted = dialog.path, False
        directory, name = (path, "") if dialog.is_directory_text else (path.parent, path.name)
        draw_text(str(directory), style.MUTED_TEXT, 0)
        imgui.push_style_color(imgui.Col_.child_bg, style.to_vec4(style.PANEL))
        imgui.begin_child("files", (0, height), imgui.ChildFlags_.always_use_window_padding)
        if directory != self._directory:
            self._scan_directory(directory)
            imgui.set_scroll_y(0)
        clipper = imgui.ListClipper()
        clipper.begin(len(self._entries))
        while clipper.step():
            for index in range(clipper.display_start, clipper.display_end):
                is_file, entry = self._entries[index]
                flags = imgui.SelectableFlags_.allow_double_click
                if imgui.selectable(f"##{index}", is_file and entry == name, flags)[0]:
                    is_double_click = imgui.is_mouse_double_clicked(0)
                    if is_file:
                        # The first of the two clicks may have been in the previous directory.
                        is_submitted = is_double_click and entry == name
                        dialog.set_path(directory, entry)
                    elif not is_double_click:
                        target = Path(os.path.normpath(directory / entry))
                        dialog.set_path(target, name if dialog.default_suffix else "")
                imgui.same_line(spacing=0)
                icon = icons.ICON_FA_FILE if is_file else icons.ICON_FA_FOLDER
                draw_text(icon, style.MUTED_TEXT if is_file else style.ACCENT)
                imgui.same_line(2.5 * imgui.get_font_size())
                draw_text(entry)
        draw_text(self._error_message, style.MUTED_TEXT, 0)
        imgui.end_child()
        imgui.pop_style_color()
        return is_submitted

    def _scan_directory(self, directory: Path) -> None:
        self._directory, self._entries, self._error_message = directory, [(False, "..")], ""
        try:
            with os.scandir(directory) as scan:
                entries = [(not item.is_dir(), item.name) for item in scan if item.name[0] != "."]
        except OSError as error:
            self._error_message = error.strerror or str(error)
        else:
            self._entries += sorted(entries, key=lambda entry: (entry[0], entry[1].casefold()))
