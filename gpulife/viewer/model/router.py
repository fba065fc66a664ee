"""Dispatches input events, in order, to the widgets or to the canvas.

One event can determine the target of the next: a click focuses a text field, and Ctrl+V makes the
next click a stamp. The next event is deferred until that effect has happened, so the result does
not depend on the speed of the input or of the machine.
"""

import time
from collections import deque
from itertools import chain
from typing import Protocol

from gpulife.viewer.model.camera import Point
from gpulife.viewer.model.commands import COMMANDS
from gpulife.viewer.model.commands.editing import has_transform_target
from gpulife.viewer.model.controller import ViewerController
from gpulife.viewer.model.events import (
    CloseEvent,
    Event,
    FileDropEvent,
    KeyEvent,
    MouseButtonEvent,
    MouseMoveEvent,
    TextEvent,
    WheelEvent,
)
from gpulife.viewer.model.navigation import ARROW_DIRECTIONS

CLICK_DELAY_FRAMES = 2
FOCUS_DELAY_FRAMES = 4
"""Frames that the widgets need to open a dialog and focus its text field."""
INPUT_BLOCK_TIMEOUT = 20.0
"""Seconds after which a task no longer blocks input."""


class WidgetLayer(Protocol):
    @property
    def captures_keyboard(self) -> bool: ...

    @property
    def has_pending_input(self) -> bool: ...

    def window_to_canvas(self, point: Point) -> Point: ...

    def captures_point(self, point: Point) -> bool: ...

    def feed_event(self, event: Event) -> None: ...


class InputRouter:
    def __init__(
        self, controller: ViewerController, widgets: WidgetLayer, events: deque[Event]
    ) -> None:
        self._controller, self._widgets, self._events = controller, widgets, events
        self._pointer = controller.pointer
        self._window_point: Point | None = None
        self._widget_buttons: set[str] = set()
        """The mouse buttons that were pressed on a widget and are still down."""
        self._delay_frames = 0

    @property
    def is_waiting_for_ui(self) -> bool:
        """Whether the widgets need more frames to process their input."""
        return self._delay_frames > 0

    def record_frame(self) -> None:
        if self._delay_frames and not self._widgets.has_pending_input:
            self._delay_frames -= 1

    def dispatch_events(self) -> bool:
        """Dispatch events up to the first deferred one. Return whether any was dispatched."""
        controller, has_dispatched = self._controller, False
        dialogs, browser = controller.dialogs, controller.pattern_browser
        while self._events:
            if self._should_defer(event := self._events[0]):
                if not self._is_stale_repeat(event):
                    self._dispatch_stop_key()
                    break
                self._events.popleft()
                continue
            previous_dialog, previous_overlays = dialogs.current, controller.overlay_visibility
            self._handle_event(self._events.popleft())
            if dialogs.current is not previous_dialog or browser.is_focus_requested:
                self._delay_frames = FOCUS_DELAY_FRAMES
            elif controller.overlay_visibility != previous_overlays:
                self._delay_frames = max(1, self._delay_frames)
            has_dispatched = True
        self.update_pointer()
        return has_dispatched

    def update_pointer(self) -> None:
        point, widgets = self._window_point, self._widgets
        is_captured = bool(self._widget_buttons) or point is None or widgets.captures_point(point)
        if point and (self._pointer.is_dragging or not is_captured):
            self._pointer.move_to(widgets.window_to_canvas(point))
        else:
            self._pointer.move_to(None)

    def _should_defer(self, event: Event) -> bool:
        is_key_release = isinstance(event, KeyEvent) and not event.is_down
        if is_key_release or isinstance(event, MouseMoveEvent | CloseEvent):
            return False
        if self.is_waiting_for_ui and not isinstance(event, WheelEvent):
            return True
        cutoff_time, tasks = time.perf_counter() - INPUT_BLOCK_TIMEOUT, self._controller.tasks
        blockers = [t for t in tasks.pending if t.blocks_input and t.submit_time > cutoff_time]
        # The widgets stay responsive during a long load.
        if blockers == [self._controller.documents.last_load_task]:
            return self._needs_universe(event)
        return bool(blockers)

    def _dispatch_stop_key(self) -> None:
        """Let a deferred Esc stop a long step, because the blocking task is queued behind that."""
        stop_key = KeyEvent("Esc", is_down=True)
        if (
            stop_key in self._events
            and self._controller.simulation.stoppable_tasks.stop_if_overdue()
        ):
            self._events.remove(stop_key)

    def _is_stale_repeat(self, event: Event) -> bool:
        """Return whether `event` would repeat a command after its key has been released."""
        is_repeat = isinstance(event, KeyEvent) and event.is_repeat
        return is_repeat and not self._widgets.captures_keyboard

    def _needs_universe(self, event: Event) -> bool:
        if isinstance(event, MouseButtonEvent | WheelEvent):
            return self._pointer.point is not None
        is_exempt = isinstance(event, KeyEvent) and event.chord in ("F1", "Ctrl+Q")
        return not (is_exempt or self._widgets.captures_keyboard)

    def _handle_event(self, event: Event) -> None:
        controller, pointer = self._controller, self._pointer
        match event:
            case MouseMoveEvent(point):
                if point or not (pointer.is_dragging or self._widget_buttons):
                    self._window_point = point
                    self._widgets.feed_event(event)
                    self.update_pointer()
                    # Some widgets accept a click only if they were hovered in the previous frame.
                    if point and pointer.point is None:
                        self._delay_frames = max(1, self._delay_frames)
            case MouseButtonEvent():
                self._handle_button(event)
            case WheelEvent(notch_count):
                if pointer.point:
                    controller.navigator.zoom_view(notch_count, pointer.point)
                else:
                    self._widgets.feed_event(event)
            case KeyEvent():
                self._handle_key(event)
            case TextEvent(character):
                if self._widgets.captures_keyboard:
                    self._widgets.feed_event(event)
                elif not character.isalpha():
                    self._execute_shortcut(character)
            case FileDropEvent(path):
                controller.dialogs.close_dialog()
                controller.documents.open_file(path)
            case CloseEvent():
                controller.documents.request_quit()

    def _handle_button(self, event: MouseButtonEvent) -> None:
        pointer, widgets, buttons = self._pointer, self._widgets, self._widget_buttons
        self.update_pointer()
        targets_widget = pointer.point is None if event.is_down else event.name in buttons
        # A click on the canvas must also remove the focus from a text field.
        if targets_widget or not event.is_down or widgets.captures_keyboard:
            widgets.feed_event(event)
        if targets_widget:
            (buttons.add if event.is_down else buttons.discard)(event.name)
            self._delay_frames = CLICK_DELAY_FRAMES if event.is_down else FOCUS_DELAY_FRAMES
        elif event.is_down:
            pointer.press_button(event.name, event.shift, event.control)
            # Suspend the run now, or it could step between two segments of a fast stroke.
            self._controller.update_worker()
            self._delay_frames = CLICK_DELAY_FRAMES * widgets.captures_keyboard
        else:
            pointer.release_button(event.name)

    def _handle_key(self, event: KeyEvent) -> None:
        navigator = self._controller.navigator
        if not event.is_down:
            navigator.release_arrow(event.name)
        elif self._widgets.captures_keyboard and event.chord != "Ctrl+Q":
            self._widgets.feed_event(event)
            if event.name in ("Enter", "Esc", "Tab") or event.control:
                self._delay_frames = FOCUS_DELAY_FRAMES
        elif event.name in ARROW_DIRECTIONS and (
            event.shift or not has_transform_target(self._controller)
        ):
            navigator.press_arrow(event.name)
        else:
            self._execute_shortcut(event.chord, event.is_repeat)
            # The key's letter must not be typed into a dialog that the key has opened.
            following = self._events[0] if self._events else None
            if isinstance(following, TextEvent) and following.character.isalpha():
                self._events.popleft()

    def _execute_shortcut(self, chord: str, is_repeat: bool = False) -> None:
        controller = self._controller
        commands = [command for command in COMMANDS.values() if chord in command.keys]
        # `is_enabled` may lag the queued tasks, so it only chooses between commands.
        enabled = (c for c in commands if not c.is_enabled or c.is_enabled(controller))
        command, is_busy = next(chain(enabled, commands), None), bool(controller.tasks.pending)
        # Auto-repeat must not queue tasks faster than they complete.
        if command and (not is_repeat or (command.is_repeatable and not is_busy)):
            command.execute(controller)
