"""The commands for files, for the view and for help."""

from gpulife.viewer.model.commands.base import Command
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.dialogs import HelpDialog
from gpulife.viewer.model.settings import FlagName


def _show_new_dialog(controller: ViewerController) -> None:
    controller.documents.show_new_dialog(controller.settings.fill_density)


def _has_universe(controller: ViewerController) -> bool:
    return controller.simulation.frame is not None


def _create_toggle(name: str, key: str, flag_name: FlagName) -> Command:
    return Command(
        name,
        (key,),
        lambda c: c.settings.toggle_flag(flag_name),
        is_checked=lambda c: getattr(c.settings, flag_name),
    )


FILE_COMMANDS = (
    Command("New universe", ("Ctrl+N",), _show_new_dialog),
    Command("Open", ("Ctrl+O",), lambda c: c.documents.show_open_dialog()),
    Command("Save", ("Ctrl+S",), lambda c: c.documents.show_save_dialog(), False, _has_universe),
    Command("Screenshot", ("F12",), ViewerController.show_screenshot_dialog),
    Command("Pattern info", ("I", "Ctrl+I"), lambda c: c.documents.show_info_dialog()),
    Command("Quit", ("Ctrl+Q",), lambda c: c.documents.request_quit()),
)
VIEW_COMMANDS = (
    Command("Fit the pattern", ("F", "Ctrl+F"), ViewerController.fit_pattern),
    Command("Fit the universe", ("Shift+F",), ViewerController.fit_universe),
    Command(
        "Auto-fit",
        ("Ctrl+T",),
        ViewerController.toggle_auto_fit,
        is_checked=lambda c: c.auto_fit.is_enabled,
    ),
    Command("Zoom in", ("]",), lambda c: c.navigator.zoom_view(1, c.pointer.point), True),
    Command("Zoom out", ("[",), lambda c: c.navigator.zoom_view(-1, c.pointer.point), True),
    Command("Go to cell", ("Ctrl+G",), ViewerController.show_go_to_dialog),
    Command("Next theme", ("T",), ViewerController.cycle_theme),
    _create_toggle("Grid lines", "L", "shows_grid"),
    _create_toggle("Minimap", "O", "shows_minimap"),
    _create_toggle("Panel", "Tab", "shows_panel"),
    _create_toggle("Full screen", "F11", "is_full_screen"),
)
HELP_COMMANDS = (
    Command("Keys and mouse", ("F1", "?"), lambda c: c.dialogs.open_dialog(HelpDialog())),
    Command("Compare GPU and CPU", (), lambda c: c.benchmark.start_benchmark()),
)
