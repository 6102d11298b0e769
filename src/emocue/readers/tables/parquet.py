"""Parquet tables."""

import io
import os
from datetime import timedelta
from typing import Any

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, require_extra
from emocue.core.progress import Progress
from emocue.readers import limits
from emocue.readers.document import Document
from emocue.readers.tables import json_records, records
from emocue.readers.tables.grid import Table

SUFFIXES = (".parquet",)
_BATCH_ROWS = 256
"""Small, so that a repeated dictionary value counts against the limit before memory fills."""
_PANDAS_INDEX_PREFIX = "__index_level_"


def can_parse(document: Document) -> bool:
    return (
        document.data.startswith(b"PAR1\x15") or document.data[:4] == document.data[-4:] == b"PAR1"
    )


def parse_document(document: Document) -> list[Conversation]:
    table = parse_table(document)
    return records.build_conversations(table, document) if table.rows else []


def parse_table(document: Document) -> Table:
    """Return the rows of `document`. A column of message lists is read as JSON logs are."""
    require_extra("parquet", "arro3")
    from emocue.infra.processes import WorkerCrashError, run_isolated

    try:
        # On some damaged files the Rust decoder aborts its process, which must not be the caller's.
        header, rows = run_isolated(_decode_rows, document.data, document.name)
    except WorkerCrashError as error:
        raise _build_damage_error(document.name) from error
    values = (dict(zip(header, row, strict=True)) for row in rows)
    return json_records.build_table(enumerate(values, 1), document, "row")


def _decode_rows(data: bytes, name: str, _: Progress) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Return the header and the rows. Runs in a child process."""
    from arro3.io import read_parquet

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # A panic prints a backtrace.
    rows: list[tuple[Any, ...]] = []
    total_bytes = 0
    try:
        reader = read_parquet(io.BytesIO(data), batch_size=_BATCH_ROWS)
        header = [n for n in reader.schema.names if not n.startswith(_PANDAS_INDEX_PREFIX)]
        for batch in reader:
            limits.check_bytes(total_bytes := total_bytes + batch.nbytes, f"{name}, unpacked,")
            limits.check_cells((len(rows) + batch.num_rows) * len(header), name)
            columns = (map(_convert_value, batch.column(column).to_pylist()) for column in header)
            rows += zip(*columns, strict=True)
    except InputError, KeyboardInterrupt, MemoryError:
        raise
    except BaseException as error:  # A panic in Rust is not an Exception.
        raise _build_damage_error(name) from error
    return header, rows


def _build_damage_error(name: str) -> InputError:
    return InputError(
        f"{name} is a damaged or truncated Parquet file, or too large for the memory that is "
        "available. Copy or export it again."
    )


def _convert_value(value: object) -> object:
    """Return a value as the type that JSON would give it."""
    if isinstance(value, float):
        return None if value != value else value
    if isinstance(value, str | int | list | dict | None):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.total_seconds() if isinstance(value, timedelta) else str(value)
