"""Removing the rows that are not turns: units below the header, and totals at the end."""

import re
from collections.abc import Mapping
from dataclasses import replace

from emocue.core.errors import warn
from emocue.readers.document import quote_text
from emocue.readers.tables import columns
from emocue.readers.tables.grid import Table

_EMPTY_CELLS = ("", "-", "–", "—")
_UNIT = re.compile(r"[-–—%]|h?h:mm|\(\D*\)|\[\D*\]")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|average|mean|count):?", re.IGNORECASE)


def strip_margins(table: Table, indexes: Mapping[str, int]) -> Table:
    """Return the table without rows of units and totals. A row with text or media is kept.

    Args:
        table: The table.
        indexes: The column index of each field.
    """
    first, stop, header = 0, len(table.rows), table.header
    if stop > 1 and _is_unit_row(table.rows[0], indexes):
        warn(f"{table.format_location(0)}: this row was read as the columns' units, not as a turn.")
        first, header = 1, _append_units(table, indexes)
    while stop - first > 1 and (label := _find_total_label(table, stop - 1, indexes)):
        stop -= 1
        warn(
            f"{table.format_location(stop)}: the row {quote_text(label)} has no text, and was "
            "skipped."
        )
    kept = slice(first, stop)
    return replace(table, header=header, rows=table.rows[kept], numbers=table.numbers[kept])


def _is_unit_row(row: list[str], indexes: Mapping[str, int]) -> bool:
    cells = [cell.strip() for cell in row]
    return (
        all(
            cells[i] in _EMPTY_CELLS
            for field, i in indexes.items()
            if field not in ("start", "end")
        )
        and any(_UNIT.fullmatch(cell) or columns.is_time_unit(cell) for cell in cells)
        and not any(re.search(r"\d", cell) for cell in cells)
    )


def _append_units(table: Table, indexes: Mapping[str, int]) -> list[str]:
    """Return the header with each time unit in its column's name, where it scales the numbers."""
    header = table.header.copy()
    for index in (indexes[field] for field in ("start", "end") if field in indexes):
        unit = table.rows[0][index]
        if columns.is_time_unit(unit):
            header[index] += f" ({columns.normalize_name(unit)})"
    return header


def _find_total_label(table: Table, row: int, indexes: Mapping[str, int]) -> str | None:
    """Return the word that marks a row of totals, unless it is also a speaker or an id above."""
    cells = [cell.strip() for cell in table.rows[row]]
    if any(cells[indexes[f]] not in _EMPTY_CELLS for f in ("text", "media") if f in indexes):
        return None
    index = next((i for i, cell in enumerate(cells) if cell), 0)
    is_total = _TOTAL.fullmatch(cells[index]) and table.get_column(index).count(cells[index]) == 1
    return cells[index] if is_total else None
