"""The definition of a command."""

from collections.abc import Callable
from typing import NamedTuple

from gpulife.viewer.model.controller import ViewerController

Handler = Callable[[ViewerController], object]
Predicate = Callable[[ViewerController], bool]


class Command(NamedTuple):
    name: str
    keys: tuple[str, ...]
    """May be empty."""
    execute: Handler
    is_repeatable: bool = False
    """Whether keyboard auto-repeat executes it."""
    is_enabled: Predicate | None = None
    """None if it is always enabled."""
    is_checked: Predicate | None = None
    """None if it has no check mark."""
