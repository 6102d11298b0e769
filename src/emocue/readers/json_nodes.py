"""Accessing parsed JSON that may not have the expected shape."""

import json
from typing import Any

from emocue.readers.times import parse_duration

type Node = dict[str, Any]
_MAX_SECONDS = 1e12


class ShapeError(Exception):
    """JSON lacks its format's structure. The message is a clause that can follow "but"."""


def get_path(node: Any, *path: str | int) -> Any:
    """Return the value at a `path` of keys and indexes below `node`, or None."""
    for step in path:
        if isinstance(step, int):
            node = node[step] if isinstance(node, list) and step < len(node) else None
        else:
            node = node.get(step) if isinstance(node, dict) else None
    return node


def get_objects(node: Any, *path: str | int) -> list[Node]:
    """Return the list of objects at `path` below `node`; an empty list if it is absent."""
    items = get_path(node, *path) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ShapeError(f"'{path[-1] if path else 'it'}' is not a list of objects")
    return items


def get_text(node: Any, *keys: str) -> str:
    """Return the string under the first of `keys` that `node` has, or raise ShapeError."""
    for key in keys if isinstance(node, dict) else ():
        if isinstance(text := node.get(key), str):
            return text
    raise ShapeError(f"an entry has no '{keys[-1]}' text")


def get_label(node: Any, key: str) -> str | None:
    """Return the string or number under `key` in `node` as stripped text, or None."""
    value = node.get(key) if isinstance(node, dict) else None
    if isinstance(value, str):
        return value.strip() or None
    return format_value(value) if type(value) in (int, float) else None


def parse_seconds(value: Any, units_per_second: int = 1) -> float | None:
    """Convert a time to seconds.

    Args:
        value: None, a number, a duration such as "1.5s" or "PT1.5S", or a protobuf Duration.
        units_per_second: The resolution of a number.
    """
    if value is None:
        return None
    try:
        if isinstance(value, str) and value[-1:] == "s" and value[-2:-1].isdigit():
            value, units_per_second = value[:-1], 1
        elif isinstance(value, dict):
            value = float(value.get("seconds", 0)) + float(value.get("nanos", 0)) / 1e9
        if abs(seconds := float(value) / units_per_second) < _MAX_SECONDS:
            return seconds
    except TypeError, ValueError, OverflowError:
        if isinstance(value, str) and (duration := parse_duration(value)) is not None:
            return duration
    raise ShapeError(f"the time {str(value)[:40]!r} is not a number")


def join_text_parts(content: Any) -> str:
    """Return the text of a message's `content`, whose parts may include images or tool calls."""
    if isinstance(content, dict):
        return join_text_parts(content.get("text", content.get("parts", content.get("content"))))
    if isinstance(content, list):
        # Bare strings among the parts are one text with formatted spans, as Telegram writes it.
        separator = "" if any(isinstance(part, str) for part in content) else "\n"
        parts = (part for part in content if get_path(part, "type") != "tool_result")
        return separator.join(filter(None, map(join_text_parts, parts)))
    return format_value(content)


def format_value(value: Any) -> str:
    """Return a JSON `value` as the text of a table cell."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) or type(value) is int:
        return repr(value).removesuffix(".0")
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
