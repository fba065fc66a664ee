"""Actions, undo and reset, the action log and its replay."""

from gpulife.history.actions import (
    Action,
    Batch,
    Clear,
    Fill,
    SetRule,
    Stamp,
    Step,
    Stroke,
    Toggle,
)
from gpulife.history.log import ActionLog
from gpulife.history.transforms import Transform
from gpulife.history.undo_entries import Budget
from gpulife.history.undo_stack import History
from gpulife.history.verification import Divergence, Mismatch, Replay, replay

__all__ = [
    "Action",
    "ActionLog",
    "Batch",
    "Budget",
    "Clear",
    "Divergence",
    "Fill",
    "History",
    "Mismatch",
    "Replay",
    "SetRule",
    "Stamp",
    "Step",
    "Stroke",
    "Toggle",
    "Transform",
    "replay",
]
