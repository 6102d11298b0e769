"""Streaming the rows of a saved result table."""

import csv
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

from emocue.core.errors import InputError, require_extra
from emocue.readers import limits
from emocue.readers.table_files import read_table
from emocue.readers.tables.results import is_result_header, unescape_formula
from emocue.text.charset import decode_text

logger = logging.getLogger(__name__)

Record = Mapping[str, Any]
"""One result row by column name: text from CSV and workbooks, typed values from the others."""

BLOCK_BYTES = 1 << 20
_DELIMITERS = {".csv": ",;\t", ".tsv": "\t"}
_TABLE_SUFFIXES = (*_DELIMITERS, ".jsonl", ".parquet", ".xlsx")


@dataclass(frozen=True, slots=True)
class RecordSource:
    """Result rows that can be iterated more than once.

    Attributes:
        name: The source of the rows that have no `source` column, also used in messages.
        iterate_records: Returns a new iterator over the rows.
    """

    name: str
    iterate_records: Callable[[], Iterator[Record]]

    def build_error(self, row: int, cause: object) -> InputError:
        """Return the error for the zero-based `row` below the header, with its `cause`."""
        return InputError(f"{self.name}, data row {row + 1}: {cause}.")


def get_source(record: Record) -> str | None:
    """Return the input file of `record`. A `source` column that is not first is the user's."""
    return str(record["source"] or "") if next(iter(record)) == "source" else None


def open_saved_result(path: Path) -> RecordSource | None:
    """Return the rows of `path` if it is a result table, edited or not, and otherwise None.

    CSV, JSON Lines and Parquet are streamed. A workbook is read whole.
    """
    suffix = path.suffix.lower()
    if suffix not in _TABLE_SUFFIXES or not path.is_file():
        return None
    stream_records = _STREAMING_READERS.get(suffix)
    try:
        if stream_records and is_result_header(_read_header(path)):
            logger.info("%s is a saved result, which is streamed", path)
            return RecordSource(str(path), partial(stream_records, path))
    except OSError, ValueError, TypeError, RecursionError, csv.Error:
        pass  # The general reader accepts more layouts, and reports the cause if it fails too.
    try:
        table = read_table(path)
    except InputError:
        return None
    if not is_result_header(table.header):
        return None
    logger.info("%s is a saved result, which is read whole", path)
    rows = [list(map(unescape_formula, row)) for row in table.rows] if table.is_csv else table.rows
    return RecordSource(str(path), lambda: (dict(zip(table.header, r, strict=True)) for r in rows))


def _read_header(path: Path) -> Sequence[str]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return list(next(_iterate_parquet(path), ()))
    with path.open("rb") as file:
        line = file.readline(BLOCK_BYTES).decode("utf-8-sig", "replace")
    if suffix == ".jsonl":
        return list(dict(json.loads(line)))
    return next(csv.reader([line], delimiter=max(_DELIMITERS[suffix], key=line.count)))


def _iterate_lines(path: Path) -> Iterator[str]:
    """Yield each line with its line break. Only LF and CR break lines."""
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            block += file.readline(limits.MAX_BYTES)
            yield from StringIO(decode_text(block, str(path)), newline="")


def _iterate_csv(path: Path) -> Iterator[Record]:
    lines = _iterate_lines(path)
    first_line = next(lines)
    delimiter = max(_DELIMITERS[path.suffix.lower()], key=first_line.count)
    header = list(map(unescape_formula, next(csv.reader([first_line], delimiter=delimiter))))
    csv.field_size_limit(limits.MAX_BYTES)
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    try:
        for row in reader:
            if len(row) != len(header) and any(row):
                raise csv.Error(f"it has {len(row)} cells, and the header has {len(header)}")
            # Concatenated files repeat the header.
            if any(row) and not (row[-1] == header[-1] and row[1:] == header[1:]):
                cells = [unescape_formula(cell) if "'" in cell else cell for cell in row]
                yield dict(zip(header, cells, strict=True))
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num + 1}: the row is not valid CSV: {error}."
        ) from error


def iterate_jsonl(path: Path) -> Iterator[Record]:
    """Yield the objects in the JSON Lines file `path`."""
    decode = json.JSONDecoder().decode
    for line_number, line in enumerate(_iterate_lines(path), start=1):
        try:
            record = {} if line.isspace() else decode(line)
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line_number}: the line is not a JSON object.")
        if record:
            yield record


def _iterate_parquet(path: Path) -> Iterator[Record]:
    require_extra("parquet", "arro3")
    from arro3.io import read_parquet

    try:
        for batch in read_parquet(path):
            columns = [column.to_pylist() for column in batch.columns]
            header = batch.column_names
            yield from (dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True))
    except Exception as error:  # The library has no exception class of its own.
        raise InputError(f"{path} is not a valid Parquet file: {error}.") from error


_STREAMING_READERS = {
    ".csv": _iterate_csv,
    ".tsv": _iterate_csv,
    ".jsonl": iterate_jsonl,
    ".parquet": _iterate_parquet,
}
