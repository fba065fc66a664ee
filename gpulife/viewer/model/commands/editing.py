"""The commands that run and edit the universe.

A key that Golly binds must do the same here, or something harmless: see docs/building.md.
"""

from functools import partial

from gpulife.errors import ArgumentError
from gpulife.history import Transform
from gpulife.history.transforms import Operation
from gpulife.rules import parse_rule
from gpulife.validation import parse_integer
from gpulife.viewer.model.commands.base import Command, Handler, Predicate
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.dialogs import TextDialog
from gpulife.viewer.model.navigation import ARROW_DIRECTIONS
from gpulife.viewer.model.pointer import Tool


def parse_generation(text: str, current_generation: int) -> int:
    """Parse an absolute generation such as "1,000" or "1e6", or a relative one such as "-30"."""
    generation = parse_integer(text, "generation")
    if text.lstrip().startswith(("+", "-")):
        generation += current_generation
    if generation < 0:
        raise ArgumentError(f"generation must be at least 0, got {generation:,}")
    return generation


def cancel_current(controller: ViewerController) -> None:
    """Stop a long step, or else end the placement, the error, the analysis or the selection."""
    if controller.simulation.stoppable_tasks.stop_if_overdue():
        return
    if controller.placement.floating_pattern:
        controller.placement.discard_pattern()
    elif not (controller.notices.dismiss_error() or controller.analyzer.cancel_analysis()):
        controller.selection.set_box(None)


def fill_random(controller: ViewerController) -> None:
    """Fill the selection, or else the whole universe."""
    density = controller.settings.fill_density

    def show_seed(seed: int) -> None:
        controller.notices.show_notice(f"Soup of density {density}, seed {seed}")

    if controller.selection.box:
        controller.selection.fill_cells(density)
    else:
        controller.simulation.randomize_universe(density, show_seed)


def show_rule_dialog(controller: ViewerController) -> None:
    frame, hint = controller.simulation.frame, "B36/S23, 345/2/4, Bosco or B3/S23:K30*,20"

    def set_rule(text: str) -> None:
        rule, topology = parse_rule(text)
        # A universe cannot change its topology.
        if topology and frame and topology != frame.topology:
            controller.documents.show_new_dialog(controller.settings.fill_density, topology, rule)
        else:
            controller.simulation.set_rule(text)

    text = str(frame.rule) if frame else ""
    controller.dialogs.open_dialog(TextDialog("Rule", hint, set_rule, text=text))


def show_run_to_dialog(controller: ViewerController) -> None:
    def start_run(text: str) -> None:
        # Parsed here to show errors in the dialog, and again with the worker's generation.
        frame = controller.simulation.frame
        if controller.tasks.pending or not frame:
            parse_integer(text, "generation")
        else:
            parse_generation(text, frame.generation)
        controller.simulation.run_to_generation(partial(parse_generation, text))

    hint = "1000, +500 for 500 more, -30 for 30 back"
    controller.dialogs.open_dialog(TextDialog("Run to generation", hint, start_run))


def show_step_size_dialog(controller: ViewerController) -> None:
    simulation, hint = controller.simulation, "30 for a period-30 gun"
    controller.dialogs.open_dialog(
        TextDialog("Step size", hint, simulation.set_step_size, text=str(simulation.step_size))
    )


def has_transform_target(controller: ViewerController) -> bool:
    return _has_floating_pattern(controller) or _has_selection(controller)


def _has_floating_pattern(controller: ViewerController) -> bool:
    return controller.placement.floating_pattern is not None


def _has_selection(controller: ViewerController) -> bool:
    return controller.selection.box is not None


def _has_frame_value(name: str) -> Predicate:
    return lambda controller: bool(getattr(controller.simulation.frame, name, False))


def _create_transform_command(name: str, keys: tuple[str, ...], operation: Operation) -> Command:
    """Return a command for the floating pattern, or else the selection."""

    def apply_operation(controller: ViewerController) -> None:
        if controller.placement.floating_pattern:
            controller.placement.transform_pattern(operation)
        else:
            controller.selection.transform_cells(Transform(operation))

    return Command(name, keys, apply_operation, operation == "advance", has_transform_target)


def _create_nudge_command(arrow: str) -> Command:
    dx, dy = ARROW_DIRECTIONS[arrow]

    def nudge_cells(controller: ViewerController) -> None:
        if controller.placement.floating_pattern:
            controller.placement.nudge_pattern(dx, dy, controller.pointer.point)
        else:
            controller.selection.transform_cells(Transform("move", dx, dy))

    return Command(f"Move {arrow.lower()}", (arrow,), nudge_cells, True, has_transform_target)


def _create_tool_command(tool: Tool, *keys: str) -> Command:
    return Command(
        tool.capitalize(),
        keys,
        lambda c: c.pointer.set_tool(tool),
        is_checked=lambda c: c.pointer.tool == tool and not _has_floating_pattern(c),
    )


def _create_selection_command(name: str, keys: tuple[str, ...], execute: Handler) -> Command:
    return Command(name, keys, execute, is_enabled=_has_selection)


def _create_placement_command(name: str, keys: tuple[str, ...], execute: Handler) -> Command:
    return Command(name, keys, execute, is_enabled=_has_floating_pattern)


GROUPS: dict[str, tuple[Command, ...]] = {
    "Edit": (
        Command(
            "Undo",
            ("Ctrl+Z", "Z"),
            lambda c: c.simulation.undo_action(c.selection.create_box_follower()),
            True,
            _has_frame_value("can_undo"),
        ),
        Command(
            "Redo",
            ("Ctrl+Y", "Ctrl+Shift+Z", "Shift+Z"),
            lambda c: c.simulation.redo_action(c.selection.create_box_follower()),
            True,
            _has_frame_value("can_redo"),
        ),
        _create_selection_command("Cut", ("Ctrl+X",), lambda c: c.selection.copy_cells(cut=True)),
        Command("Copy", ("Ctrl+C",), lambda c: c.selection.copy_cells()),
        Command("Paste", ("Ctrl+V", "V"), lambda c: c.selection.paste_pattern()),
        _create_tool_command("draw", "D", "F2"),
        _create_tool_command("erase", "E"),
        _create_tool_command("select", "S", "F4"),
        _create_tool_command("pan", "H", "F5"),
        Command("Random fill", ("Ctrl+Shift+K",), fill_random),
        Command(
            "Clear the universe", ("Ctrl+Shift+Delete",), lambda c: c.simulation.clear_universe()
        ),
        Command("Cancel or deselect", ("Esc",), cancel_current),
    ),
    "Selection": (
        Command("Select the pattern", ("Ctrl+A", "A"), lambda c: c.selection.select_pattern()),
        _create_selection_command("Deselect", ("Ctrl+K", "K"), lambda c: c.selection.set_box(None)),
        _create_selection_command(
            "Shrink the selection",
            ("Shift+S",),
            lambda c: c.selection.transform_cells(Transform("shrink")),
        ),
        _create_selection_command(
            "Clear the selection", ("Delete", "Backspace"), lambda c: c.selection.fill_cells(0)
        ),
        _create_selection_command(
            "Clear outside",
            ("Shift+Delete", "Shift+Backspace"),
            lambda c: c.selection.clear_outside(),
        ),
        _create_selection_command(
            "Fill the selection",
            ("Ctrl+5",),
            lambda c: c.selection.fill_cells(c.settings.fill_density),
        ),
        _create_transform_command("Rotate", ("R", ">"), "rotate"),
        _create_transform_command("Rotate back", ("Shift+R", "<"), "rotate_back"),
        _create_transform_command("Flip left to right", ("X",), "flip_x"),
        _create_transform_command("Flip top to bottom", ("Y",), "flip_y"),
        _create_transform_command("Advance the phase", ("Ctrl+Space", "P"), "advance"),
        *map(_create_nudge_command, ARROW_DIRECTIONS),
    ),
    "Pattern": (
        Command("Search the library", ("/",), ViewerController.focus_search),
        Command(
            "Stamp",
            ("Enter",),
            lambda c: c.placement.stamp_pattern(c.pointer.cell),
            is_enabled=lambda c: c.placement.is_nudged,
        ),
        _create_placement_command(
            "Or, xor, replace", ("M", "Shift+M"), lambda c: c.placement.cycle_mode()
        ),
        _create_placement_command(
            "Clear and centre", ("Ctrl+Enter",), lambda c: c.placement.clear_and_centre()
        ),
        Command(
            "Use its rule",
            ("U",),
            lambda c: c.placement.apply_suggested_rule(),
            is_enabled=lambda c: c.placement.suggested_rule is not None,
        ),
        Command("Identify", ("Shift+I",), lambda c: c.analyzer.identify_pattern()),
        Command("Census", ("Shift+C",), lambda c: c.analyzer.compute_census()),
    ),
    "Control": (
        Command("Run or pause", ("Space", "Enter"), lambda c: c.simulation.toggle_running()),
        Command("Step", ("N",), lambda c: c.simulation.step_once(), True),
        Command(
            "Step back",
            ("Shift+N",),
            lambda c: c.simulation.step_back(),
            True,
            _has_frame_value("generation"),
        ),
        Command("Step size", ("J",), show_step_size_dialog),
        Command("Next generation", ("G",), lambda c: c.simulation.step_once(1), True),
        Command(
            "Previous generation",
            ("Shift+G",),
            lambda c: c.simulation.step_back(1),
            True,
            _has_frame_value("generation"),
        ),
        Command("Run to generation", ("Ctrl+J",), show_run_to_dialog),
        Command(
            "Reset",
            ("Ctrl+R",),
            lambda c: c.simulation.reset_run(),
            is_enabled=_has_frame_value("can_reset"),
        ),
        Command("Faster", ("+", "="), lambda c: c.simulation.shift_speed(1), True),
        Command("Slower", ("-", "_"), lambda c: c.simulation.shift_speed(-1), True),
        Command("Change the rule", ("Ctrl+L",), show_rule_dialog),
        Command("Next engine", ("Ctrl+E",), lambda c: c.engines.cycle_engine()),
    ),
}

MOUSE_GESTURES = (
    ("Toggle a cell", "Click"),
    ("Draw", "Drag"),
    ("Erase", "Ctrl+drag"),
    ("Select", "Shift+drag"),
    ("Move the selection", "Drag it with Select"),
    ("Pan", "Right drag, arrows"),
    ("Zoom", "Wheel"),
)
