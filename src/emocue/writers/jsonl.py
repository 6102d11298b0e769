"""JSON Lines: one object for each row."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from emocue.writers.rows import Cell, Group, Record, build_records

_UNICODE_LINE_BREAKS = "\x85\u2028\u2029"
"""Valid in a JSON string, but many readers split lines at them."""


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write the result rows. The parameters are those of `writers.Format.write`."""
    _write_records(build_records(groups, output_directory), stream)


def write_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], stream: TextIO) -> None:
    """Write each of `rows` to `stream`, as an object with the keys in `header`."""
    _write_records((dict(zip(header, row, strict=True)) for row in rows), stream)


def _write_records(records: Iterable[Record], stream: TextIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
    for line in map(encode, records):
        for separator in "" if line.isascii() else _UNICODE_LINE_BREAKS:
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        stream.write(f"{line}\n")
