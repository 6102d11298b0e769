"""Converting JSON records and chatbot logs to a table, however they are nested."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from emocue.core.errors import InputError, warn
from emocue.readers import limits
from emocue.readers.document import Document, quote_text
from emocue.readers.json_nodes import Node, format_value, get_label, join_text_parts
from emocue.readers.tables.columns import GROUPING_FIELDS, get_field, normalize_name
from emocue.readers.tables.grid import Table, find_fields, has_content_field
from emocue.readers.tables.spellings import SPLIT_BY_SPELLING

_LOG_KEYS = (
    "messages",
    "conversations",
    "conversation",
    "turns",
    "utterances",
    "dialogue",
    "dialog",
)
_PREFERRED_KEYS = ("chat_messages", "transcript", "segments", "sentences", "paragraphs", "comments")
"""Among several lists in one object, these hold the turns; the others repeat or summarize them."""
_NON_SPEAKER_ROLES = ("system", "developer", "tool", "function")
_MAX_WRAPPER_DEPTH = 6

type _Cells = dict[str, str]


def build_table(values: Iterator[tuple[int, Any]], document: Document, unit: str = "line") -> Table:
    """Return a table with a row for each turn.

    Args:
        values: The file's top-level values, each after its number.
        document: The file.
        unit: What the numbers count.
    """
    first = list(islice(values, 2))
    walker = _Walker(document)
    if len(first) == 1 and unit == "line":
        return tabulate_records(
            enumerate(walker.walk_value(first[0][1], {}), 1), document, "record"
        )
    records = (
        (number, cells)
        for number, value in chain(first, values)
        for cells in walker.walk_item(value, {}, number, unit)
    )
    return tabulate_records(records, document, unit)


def tabulate_records(records: Iterable[tuple[int, _Cells]], document: Document, unit: str) -> Table:
    """Return numbered `records` as a table whose header is the union of their keys."""
    rows: list[list[str]] = []
    numbers: list[int] = []
    header: dict[str, None] = {}
    is_one_conversation = "conversation" not in document.columns
    for number, cells in records:
        if not cells.keys() <= header.keys():
            header |= dict.fromkeys(cells)
            limits.check_columns(len(header), document.name)
            is_one_conversation &= GROUPING_FIELDS.isdisjoint(map(get_field, cells))
        rows.append([cells.get(name, "") for name in header])
        numbers.append(number)
        limits.check_cells(len(rows) * len(header), document.name)
        if is_one_conversation:
            limits.check_utterances(len(rows), document.name)
    for row in rows:  # Later records may have added columns.
        row += [""] * (len(header) - len(row))
    return Table(document.name, list(header), rows, numbers, unit)


class _Walker:
    """Finds the turns in a JSON tree. A `context` has the conversation and split cells."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._used_ids: set[tuple[str, str]] = set()
        self._log_count = 0

    def walk_value(self, value: Any, context: _Cells) -> Iterator[_Cells]:
        """Yield the turns in a list, or in an object that wraps lists."""
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from self.walk_item(item, context, number, "record")
        elif records := _transpose_columns(value, self._document.columns):
            yield from self.walk_value(records, context)
        elif children := self._find_children(value, _MAX_WRAPPER_DEPTH):
            yield from self._walk_children(children, context)
        else:
            yield from self.walk_item(value, context, 1, "record")

    def walk_item(self, item: Any, context: _Cells, number: int, unit: str) -> Iterator[_Cells]:
        """Yield a list's item if it is a turn, or its turns if it is a conversation."""
        if isinstance(item, list) or self._is_container(item):
            self._log_count += 1
            default = f"{self._document.stem}-{self._log_count}"
            yield from self.walk_value(item, self._describe_log(item, context, default))
        elif not isinstance(item, dict | str):
            raise InputError(
                f"{self._document.name}, {unit} {number}: an utterance must be an object such as "
                '{"speaker": "Ann", "text": "Hello"}. Check that it is the right file.'
            )
        elif (cells := _convert_turn(item)) is not None:
            yield cells | context if context else cells

    def _is_container(self, item: Any) -> bool:
        if not isinstance(item, dict) or not any(isinstance(v, dict | list) for v in item.values()):
            return False
        columns = self._document.columns
        return bool(
            self._find_children(item, _MAX_WRAPPER_DEPTH) or _transpose_columns(item, columns)
        )

    def _is_turn(self, node: Node) -> bool:
        fields = find_fields(
            [k for k, v in node.items() if not isinstance(v, dict | list)], self._document.columns
        )
        if has_content_field(fields) or "role" in node or {"from", "value"} <= node.keys():
            return True
        return {"speaker", "text"} <= find_fields(list(node), self._document.columns) and not any(
            "speaker" in find_fields(list(v[0]), {}) for v in node.values() if _is_object_list(v)
        )

    def _find_children(self, value: Any, depth: int) -> Node:
        """Return the members of an object that hold turns; none if it is a turn itself."""
        if not isinstance(value, dict) or not depth:
            return {}
        for key in _LOG_KEYS:
            if isinstance(value.get(key), list):
                return {key: value[key]}
        if self._is_turn(value) and not _is_object_list(value.get("chat_messages")):
            return {}
        children = {key: child for key, child in value.items() if self._has_turns(child, depth - 1)}
        preferred = next(
            (k for k in _PREFERRED_KEYS for name in children if name.lower() == k), None
        )
        return {k: v for k, v in children.items() if k.lower() == preferred} or children

    def _has_turns(self, value: Any, depth: int) -> bool:
        if isinstance(value, list):
            return bool(value and depth) and self._has_turns(value[0], depth - 1)
        return isinstance(value, dict) and (
            self._is_turn(value) or bool(self._find_children(value, depth))
        )

    def _walk_children(self, children: Node, context: _Cells) -> Iterator[_Cells]:
        """Several lists in one object are conversations or splits, named by their keys."""
        logs = {k: v for k, v in children.items() if isinstance(v, list) or self._is_container(v)}
        lists = [(key, log[0]) for key, log in logs.items() if _is_object_list(log)]
        unlike = [
            key for key, first in lists if _get_text_keys(first) != _get_text_keys(lists[0][1])
        ]
        if unlike:
            warn(
                f"{self._document.name}: the list {quote_text(lists[0][0])} was read as the turns, "
                f"and {quote_text(unlike[0])}, which has other keys, was skipped."
            )
        for key, child in children.items():
            if key not in logs:
                yield from self.walk_item(child, context, 1, "record")
            elif len(logs) - len(unlike) == 1 and key not in unlike:
                yield from self.walk_value(child, context)
            elif key.lower() in SPLIT_BY_SPELLING:
                yield from self.walk_value(child, context | {"split": key})
            elif key not in unlike:
                yield from self.walk_value(child, self._describe_log({"id": key}, context, key))

    def _describe_log(self, log: Any, context: _Cells, default: str) -> _Cells:
        """Return the conversation id and the split that a log gives all its turns."""
        fields = {
            "conversation" if normalize_name(key) in ("id", "uuid") else get_field(key): str(value)
            for key, value in (log.items() if isinstance(log, dict) else ())
            if isinstance(value, str | int) and value != ""
        }
        name, split = (
            fields.get("conversation", default),
            fields.get("split", context.get("split", "")),
        )
        if (name, split) in self._used_ids:
            name = f"{default}-{len(self._used_ids)}" if name == default else default
        self._used_ids.add((name, split))
        return {"conversation": name} | ({"split": split} if split else {})


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _get_text_keys(node: Node) -> set[str]:
    return {key for key in node if get_field(key) == "text"}


def _transpose_columns(value: Any, columns: Mapping[str, str]) -> list[Node]:
    """Return the records of an object that has a list, or a pandas series, for each column."""
    if not isinstance(value, dict) or ("role" in value and isinstance(value["role"], str)):
        return []
    texts = (
        v for key, v in value.items() if "text" in find_fields([key], columns) and key != "words"
    )
    text = next(texts, None)
    if not isinstance(text, dict | list) or (
        isinstance(text, dict) and not all(map(str.isdigit, text))
    ):
        return []
    cells = text.values() if isinstance(text, dict) else text
    if not all(isinstance(cell, str | None) for cell in cells):
        return []
    keys = list(text) if isinstance(text, dict) else range(len(text))
    series = {
        name: column
        for name, column in value.items()
        if type(column) is type(text) and len(column) == len(text)
        if isinstance(column, list) or list(column) == keys
    }
    return [{name: column[key] for name, column in series.items()} for key in keys]


def _convert_turn(turn: Node | str) -> _Cells | None:
    """Return a record's cells, or None for a chatbot's system message or tool call."""
    if isinstance(turn, str):
        return {"text": turn}
    if "from" in turn and "value" in turn:  # ShareGPT's keys
        turn = {{"from": "role", "value": "content"}.get(key, key): v for key, v in turn.items()}
    if "role" in turn and "text" not in turn:
        content = turn.get("content", turn.get("parts"))
        is_tool_use = "tool_calls" in turn or isinstance(content, list)
        is_instruction = str(turn["role"]).lower() in _NON_SPEAKER_ROLES
        if is_instruction or (is_tool_use and not join_text_parts(content)):
            return None
        if "parts" in turn:
            turn = {"role": turn["role"], "content": content}
    return dict(_flatten_turn(turn))


def _flatten_turn(turn: Node) -> Iterator[tuple[str, str]]:
    for key, value in turn.items():
        if not isinstance(value, dict | list):
            yield key, format_value(value)
        elif get_field(key) == "text" and key != "words":
            yield key, join_text_parts(value)
        elif isinstance(value, list):
            yield key, format_value(value)
        elif get_field(key) == "speaker":
            person = value.get("user") if isinstance(value.get("user"), dict) else value
            keys = ("name", "displayName", "display_name", "username", "role", "email", "id")
            yield key, next(filter(None, (get_label(person, name) for name in keys)), "")
        else:
            yield from ((f"{key}.{name}", format_value(inner)) for name, inner in value.items())
