"""Parquet, with the columns of the CSV format and their types."""

from collections.abc import Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import BinaryIO

from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import write_parquet

from emocue.writers.formatting import escape_surrogates
from emocue.writers.rows import Cell, Group, open_flat_table

BATCH_ROWS = 4096
ROW_GROUP_ROWS = 65_536
"""The writer buffers one row group in memory."""
_TYPES = {
    bool: DataType.bool(),
    int: DataType.int64(),
    float: DataType.float64(),
    str: DataType.string(),
}


def write(groups: Iterable[Group], stream: BinaryIO, output_directory: Path | None) -> None:
    """Write the result rows. The parameters are those of `writers.Format.write`."""
    column_types: dict[str, type] = {}
    with open_flat_table(groups, output_directory, column_types) as (header, rows):
        write_table(header, rows, stream, [column_types[name] for name in header])


def write_table(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], stream: BinaryIO, types: Sequence[type]
) -> None:
    """Write a table in row groups of bounded size.

    Args:
        header: The column names.
        rows: The cells. None is null.
        stream: The destination.
        types: The type of each column: bool, int, float or str.
    """
    columns = zip(map(escape_surrogates, header), types, strict=True)
    schema = Schema([Field(name, _TYPES[kind]) for name, kind in columns])
    batches = (
        RecordBatch(
            list(map(_build_array, zip(*batch, strict=True), types, strict=True)), schema=schema
        )
        for batch in batched(rows, BATCH_ROWS, strict=False)
    )
    reader = RecordBatchReader.from_batches(schema, batches)
    try:
        write_parquet(reader, stream, compression="snappy", max_row_group_size=ROW_GROUP_ROWS)
    except Exception as error:
        if "External:" in str(error):  # The library wraps the stream's error in a plain Exception.
            raise OSError(str(error)) from error
        raise


def _build_array(cells: Sequence[Cell], kind: type) -> Array:
    if kind is str:
        cells = [None if cell is None else escape_surrogates(str(cell)) for cell in cells]
    return Array(cells, _TYPES[kind])
