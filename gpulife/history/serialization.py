"""Conversion between actions and log records (docs/replay.md). Old versions stay readable."""

import reprlib
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from gpulife.errors import ArgumentError
from gpulife.formats import format_rle, parse_pattern
from gpulife.geometry import Box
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
from gpulife.history.transforms import Transform
from gpulife.rules import Rule

LOG_FORMAT = "gpulife-log"
LOG_VERSION = 3
"""Increment it with each new record type, so that an older reader asks for an upgrade."""

Record = dict[str, Any]

_TYPE_NAMES = {
    int: "an integer",
    Real: "a number",
    bool: "true or false",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def encode_action(action: Action) -> Record:
    match action:
        case Step(generations):
            return {"do": "step", "generations": generations}
        case Toggle(x, y):
            return {"do": "toggle", "x": x, "y": y}
        case Stroke(points, state):
            return {"do": "stroke", "points": points, "state": state}
        case Stamp(pattern, x, y, mode):
            # The RLE's rule only conveys the maximum state count to the parser.
            rle = format_rle(pattern, f"23/3/{2**pattern.plane_count}")
            record = {"do": "stamp", "rle": rle, "x": x, "y": y, "mode": mode}
            # The pattern's own rule says which of several states are live.
            has_rule = pattern.rule and pattern.plane_count > 1
            return record | ({"rule": str(pattern.rule)} if has_rule else {})
        case Fill(box, density, seed):
            return {"do": "fill", "box": box, "density": density, "seed": seed}
        case Clear():
            return {"do": "clear"}
        case SetRule(rule):
            return {"do": "rule", "rule": str(rule)}
        case Batch(actions):
            return {"do": "batch", "actions": [encode_action(child) for child in actions]}


def decode_action(record: Any) -> Action:
    if not isinstance(record, dict):
        raise ArgumentError(f"an action must be a JSON object, got {reprlib.repr(record)}")
    get = partial(get_field, record)
    match name := get("do", str):
        case "step":
            return Step(get("generations", int))
        case "toggle":
            return Toggle(get("x", int), get("y", int))
        case "stroke":
            points = [_require_ints(point, 'each of "points"', 2) for point in get("points", list)]
            return Stroke(points, get("state", int))
        case "stamp":
            rule = Rule(get("rule", str)) if "rule" in record else None
            pattern = replace(parse_pattern(get("rle", str)), rule=rule)
            return Stamp(pattern, get("x", int), get("y", int), get("mode", str))
        case "fill":
            box = _require_ints(get("box", list), '"box"', 4)
            return Fill(box, get("density", Real), get("seed", int))
        case "clear":
            return Clear()
        case "rule":
            return SetRule(get("rule", str))
        case "batch":
            return Batch([decode_action(child) for child in get("actions", list)])
    raise ArgumentError(f'"do" must name an action, got {reprlib.repr(name)}')


def decode_transform(record: Record) -> tuple[Box, Transform]:
    get = partial(get_field, record)
    box = Box(*_require_ints(get("box", list), '"box"', 4))
    return box, Transform(get("operation", str), get("dx", int), get("dy", int))


def get_field(record: Record, name: str, expected_type: type) -> Any:
    """Return `record[name]`, or raise an ArgumentError that names the field."""
    if not isinstance(value := record.get(name), expected_type):
        actual = f"got {reprlib.repr(value)}" if name in record else "but it is missing"
        raise ArgumentError(f'"{name}" must be {_TYPE_NAMES[expected_type]}, {actual}')
    return value


def _require_ints(value: Any, name: str, count: int) -> Any:
    if not (isinstance(value, list) and list(map(type, value)) == [int] * count):
        raise ArgumentError(f"{name} must be a list of {count} integers, got {reprlib.repr(value)}")
    return value
