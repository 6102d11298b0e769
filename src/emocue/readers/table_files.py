"""Reading the cells of any table, for uses other than a transcript."""

from pathlib import Path

from emocue.readers import json_files, unsupported
from emocue.readers.document import Document
from emocue.readers.tables import delimited, parquet, workbook
from emocue.readers.tables.grid import Table


def read_table(path: str | Path) -> Table:
    """Read the workbook, Parquet, JSON or delimited file at `path`."""
    document = Document.open(path)
    for module in (workbook, parquet):
        if module.can_parse(document):
            table: Table = module.parse_table(document)
            return table
    unsupported.reject_binary_file(document)
    is_json = json_files.can_parse(document)
    return json_files.parse_table(document) if is_json else delimited.parse_table(document)


def read_rows(path: str | Path) -> tuple[list[str], list[list[str]]]:
    """Return the header of the table at `path`, and its filled rows as text."""
    table = read_table(path)
    return table.header, table.rows
