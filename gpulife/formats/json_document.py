"""JSON that contains objects or strings. Nested arrays of numbers are streamed by `table`."""

import json
import re
import reprlib
from typing import Any

from gpulife.errors import PatternError
from gpulife.formats.metadata import Metadata
from gpulife.formats.seekable_input import SeekableInput
from gpulife.rules import Rule
from gpulife.system.memory import require_memory

_MEMORY_BYTES_PER_CHARACTER = 30
_RULE_KEYS = "rule", "rulestring", "rules"
_COUNT_KEYS = ("birth", "births", "born"), ("survival", "survivals", "survive", "survives")
_OTHER_LIST_KEYS = {"comments", *_COUNT_KEYS[0], *_COUNT_KEYS[1]}


def is_json_document(body: str) -> bool:
    return bool(re.match(r'\s*+[\[{]\s*+(?:[\[{]\s*+)?"', body))


def convert_json(source: SeekableInput) -> tuple[str, str | None, Metadata]:
    """Return the cells as a table or as plaintext, the rulestring and the metadata."""
    require_memory(source.size * _MEMORY_BYTES_PER_CHARACTER, "parsing the JSON document")
    try:
        document = json.loads("".join(text for _, text in source.iter_chunks()))
    except (ValueError, RecursionError) as error:
        raise PatternError(f"the JSON is invalid: {error}") from None
    fields = document if isinstance(document, dict) else {"cells": document}
    fields = {key.lower(): value for key, value in fields.items()}
    cell_keys = [
        key for key, value in fields.items() if key not in _OTHER_LIST_KEYS and _is_cell_list(value)
    ]
    if len(cell_keys) != 1:
        raise PatternError(
            f"the JSON must contain one array of rows or of cells, got {cell_keys[:5] or 'none'}"
        )

    def get_text(key: str) -> str | None:
        return None if fields.get(key) is None else str(fields[key])

    comments = fields.get("comments") or fields.get("description") or []
    lines = tuple(map(str, comments if isinstance(comments, list) else [comments]))
    metadata = Metadata(get_text("name"), get_text("author"), lines)
    return _format_cells(fields[cell_keys[0]]), _find_rulestring(fields), metadata


def _find_rulestring(fields: dict[str, Any]) -> str | None:
    """Return the rule in a string, or in neighbour counts at the top level or under "rule"."""
    rule = next((fields[key] for key in _RULE_KEYS if fields.get(key) not in (None, "")), None)
    if isinstance(rule, dict):
        return _format_counts({key.lower(): value for key, value in rule.items()}) or str(rule)
    rulestring = _format_counts(fields)
    if rule is None:
        return rulestring
    if rulestring and Rule(str(rule).partition(":")[0]) != Rule(rulestring):
        raise PatternError(f"the JSON specifies two rules, {rule} and {rulestring}; delete one")
    return str(rule)


def _format_counts(fields: dict[str, Any]) -> str | None:
    """Return the rulestring for fields such as {"birth": [3], "survival": [2, 3]}, if any."""
    keys = [next((key for key in names if key in fields), None) for names in _COUNT_KEYS]
    if not any(keys):
        return None
    if not all(keys):
        raise PatternError("the JSON must have both of 'birth' and 'survival', or neither")
    counts = []
    for key in filter(None, keys):
        value = fields[key]
        items = list(map(str, value)) if isinstance(value, list) else list(str(value))
        if not set(items) <= set("012345678"):
            raise PatternError(
                f"{key!r} must list neighbour counts from 0 to 8, got {reprlib.repr(value)}"
            )
        counts.append("".join(sorted(set(items))))
    state_count = fields.get("states", 2)
    return "B{}/S{}".format(*counts) + ("" if state_count == 2 else f"/{state_count}")


def _is_cell_list(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, list | dict | str) for item in value)


def _format_cells(items: list[Any]) -> str:
    if all(isinstance(item, str) for item in items):
        return "\n".join(items)
    if all(isinstance(item, dict) for item in items):
        rows = [list(items[0]), *([item.get(key) for key in items[0]] for item in items)]
        return "\n".join(",".join(map(str, row)) for row in rows)
    return json.dumps(items).replace('"', "")
