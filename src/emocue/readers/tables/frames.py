"""DataFrames and lists of dicts, which are read by the same rules as table files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol, TypeIs

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError
from emocue.readers.document import Document
from emocue.readers.tables import records
from emocue.readers.tables.grid import Table

DEFAULT_ID = "conversation"
"""The conversation id of turns that have none."""
_POSITION_COLUMN = "emocue row position"
"""Added to each row, so that `Utterance.row` is its position even if the reader drops rows."""


class Frame(Protocol):
    """A pandas or Polars DataFrame, or a PyArrow table."""

    @property
    def columns(self) -> Any: ...


def is_frame(value: object) -> TypeIs[Frame]:
    """Return whether `value` is a DataFrame, without importing a DataFrame library."""
    return hasattr(type(value), "columns")


def wrap_frame(frame: Frame) -> Any:
    """Return a DataFrame as an eager narwhals DataFrame."""
    import narwhals

    try:
        wrapped = narwhals.from_native(frame)  # type: ignore[call-overload]
    except (TypeError, narwhals.exceptions.NarwhalsError) as error:
        raise InputError(f"The {type(frame).__name__} cannot be read: {error}") from error
    return wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped


def read_frame(frame: Frame, columns: Mapping[str, str] | None = None) -> list[Conversation]:
    """Read a DataFrame's rows as conversations. Media paths are relative to the working directory.

    Args:
        frame: One utterance in each row.
        columns: The column for each of some fields, as in {"text": "Body"}.
    """
    wrapped = wrap_frame(frame)
    return _read_rows("The DataFrame", wrapped.columns, wrapped.iter_rows(), columns, True)


def read_records(
    items: Sequence[Mapping[Any, object]], columns: Mapping[str, str] | None = None
) -> list[Conversation]:
    """Read dicts as the rows of a table.

    Args:
        items: One dict for each utterance.
        columns: The key for each of some fields. Dicts often come from a request, so their media
            paths are opened only if this names the `media` key.
    """
    header = list(dict.fromkeys(key for item in items for key in item))
    rows = (map(item.get, header) for item in items)
    return _read_rows("The list", header, rows, columns, "media" in (columns or {}))


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or the NA or NaT of pandas."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def format_cell(value: object) -> str:
    """Return a Python value as the text that a table file would have for it."""
    if is_missing(value):
        return ""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():  # pandas's integers, if one is missing
        value = int(value)
    return str(value)


def _read_rows(
    name: str,
    header: Sequence[object],
    rows: Iterable[Iterable[object]],
    columns: Mapping[str, str] | None,
    opens_media: bool,
) -> list[Conversation]:
    cells = [[*map(format_cell, row), str(position)] for position, row in enumerate(rows)]
    if not cells:
        return []
    table = Table(name, [*map(str, header), _POSITION_COLUMN], cells, range(len(cells)), "row")
    document = Document(DEFAULT_ID, b"", Path(DEFAULT_ID) if opens_media else None, columns or {})
    try:
        conversations = records.build_conversations(table, document)
    except InputError as error:  # Its message may list the columns.
        raise InputError(str(error).replace(f", {_POSITION_COLUMN!r}", "")) from None
    return [
        replace(c, source=None, utterances=tuple(map(_restore_position, c.utterances)))
        for c in conversations
    ]


def _restore_position(utterance: Utterance) -> Utterance:
    extra = dict(utterance.extra)
    return replace(utterance, row=int(extra.pop(_POSITION_COLUMN)), extra=extra)
