"""Comma-separated values that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from emocue.writers.rows import Cell, Group, open_flat_table

# Leading apostrophes are escaped too, so that removing one always restores the text.
# A negative number is not a formula, and must stay a number in the input's columns.
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)'*[=+\-@\t\r]")
_FORMULA_STARTS = tuple("'=+-@\t\r")


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write the result rows. The parameters are those of `writers.Format.write`."""
    with open_flat_table(groups, output_directory) as (header, rows):
        write_table(header, rows, stream)


def write_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], stream: TextIO) -> None:
    """Write `header` and `rows` to `stream`, with formulas escaped and lowercase booleans."""
    writer = csv.writer(stream)
    writer.writerow(map(escape_formula, header))
    writer.writerows(
        [cell if type(cell) is float else _format_cell(cell) for cell in row] for row in rows
    )


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and _FORMULA.match(text) else text


def _format_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return escape_formula(cell)
    return str(cell).lower() if isinstance(cell, bool) else cell
