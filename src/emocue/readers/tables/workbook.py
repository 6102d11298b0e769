"""Excel workbooks."""

import datetime
import io
from dataclasses import dataclass
from typing import Any

from emocue.core.conversation import Conversation
from emocue.core.errors import EmocueError, InputError, warn
from emocue.readers import limits
from emocue.readers.archives import Archive, is_archive
from emocue.readers.document import Document, quote_text
from emocue.readers.tables import columns, grid, records, sheet_xml

SUFFIXES = (".xlsx", ".xlsm")


@dataclass(frozen=True, slots=True)
class _Sheet:
    rows: list[grid.Row]
    merged_ranges: list[tuple[tuple[int, int], tuple[int, int]]]
    """The first and last zero-based (row, column) of each merged cell."""


def can_parse(document: Document) -> bool:
    return is_archive(document) and sheet_xml.WORKBOOK_MEMBER in Archive(document).sizes


def parse_document(document: Document) -> list[Conversation]:
    return records.build_conversations(parse_table(document), document)


def parse_table(document: Document) -> grid.Table:
    """Return the visible cells of the first sheet with a text column, or else with any cell."""
    try:
        archive = Archive(document)
        sheet_xml.check_unpacked_size(archive, document.name)
        sheets = _read_sheets(document)
        candidates = [name for name, sheet in sheets.items() if _has_content(sheet, document)]
        if (name := next(iter(candidates or sheets), None)) is None:
            return grid.build_table(document.name, [], document.columns, "row")
        hidden = sheet_xml.find_hidden_cells(archive, name, document.name)
    except EmocueError, KeyboardInterrupt, MemoryError:
        raise
    except BaseException as error:  # A panic in calamine's Rust is not an Exception.
        raise InputError(
            f"{document.name} is a damaged .xlsx workbook. Save it again as .xlsx or CSV."
        ) from error
    if len(candidates) > 1:
        warn(
            f"{document.name}: only the sheet {quote_text(name)} was read, not "
            f"{', '.join(map(quote_text, candidates[1:]))}. Save each sheet as a file of its own."
        )
    location = f"{document.name}, sheet {quote_text(name)}" if len(sheets) > 1 else document.name
    _fill_merged_cells(sheets[name], document)
    rows = _remove_hidden_cells(sheets[name].rows, hidden, document, location)
    return grid.build_table(location, rows, document.columns, "row")


def _read_sheets(document: Document) -> dict[str, _Sheet]:
    """Return the visible worksheets that have a filled cell."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(document.data))
    sheets = {
        sheet.name: _convert_sheet(book.get_sheet_by_name(sheet.name, load_merged_cells=True))
        for sheet in book.sheets_metadata
        if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    }
    return {name: sheet for name, sheet in sheets.items() if sheet.rows}


def _convert_sheet(sheet: Any) -> _Sheet:
    rows = (
        [cell if isinstance(cell, str) else _format_cell(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    )
    return _Sheet(list(filter(grid.is_filled, enumerate(rows, 1))), sheet.merged_cell_ranges or [])


def _format_cell(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # As Excel displays it, but with every digit of a long id.
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.timedelta):
        return _format_cell(cell.total_seconds())
    return str(cell)


def _get_header(rows: list[grid.Row], document: Document) -> grid.Row:
    top = rows[: grid.HEADER_SEARCH_ROWS]
    return top[grid.find_header(top, document.columns)]


def _has_content(sheet: _Sheet, document: Document) -> bool:
    _, header = _get_header(sheet.rows, document)
    return grid.has_content_field(grid.find_fields(header, document.columns))


def _fill_merged_cells(sheet: _Sheet, document: Document) -> None:
    """Copy a merged cell to each of its rows, except in the text column: it was said once."""
    header_number, header = _get_header(sheet.rows, document)
    rows = dict(sheet.rows)
    cell_count = 0
    for (first, column), (last, _) in sheet.merged_ranges:
        if first < header_number or column >= len(header) or first + 1 not in rows:
            continue
        if "text" not in grid.find_fields([header[column]], document.columns):
            numbers = range(first + 2, min(last + 1, sheet.rows[-1][0]) + 1)
            limits.check_cells(cell_count := cell_count + len(numbers), document.name)
            for number in filter(rows.__contains__, numbers):
                rows[number][column] = rows[first + 1][column]


def _remove_hidden_cells(
    rows: list[grid.Row], hidden: sheet_xml.HiddenCells, document: Document, location: str
) -> list[grid.Row]:
    """Drop hidden rows, and hidden columns that the caller did not select, with a warning."""
    _, header = _get_header(rows, document)
    selected = set(map(columns.normalize_name, document.columns.values()))
    hidden_indexes = {
        number - 1
        for numbers in hidden.column_ranges
        for number in range(max(numbers.start, 1), min(numbers.stop, len(header) + 1))
        if columns.normalize_name(header[number - 1]) not in selected
    }
    visible = [row for row in rows if row[0] not in hidden.rows]
    column_count = sum(any(cells[i].strip() for _, cells in rows) for i in hidden_indexes)
    if len(visible) < len(rows) or column_count:
        warn(
            f"{location}: hidden rows ({len(rows) - len(visible):,}) and hidden columns "
            f"({column_count:,}) were skipped. Unhide them, or clear the filter, to read them."
        )
    if not hidden_indexes:
        return visible
    return [
        (n, [c for i, c in enumerate(cells) if i not in hidden_indexes]) for n, cells in visible
    ]
