"""What calamine does not report about a workbook: its unpacked size, and its hidden cells."""

import posixpath
import re
from dataclasses import dataclass

from emocue.core.errors import InputError
from emocue.readers import limits
from emocue.readers.archives import Archive
from emocue.readers.xml_events import iterate_xml

WORKBOOK_MEMBER = "xl/workbook.xml"
_RELATIONSHIPS_MEMBER = "xl/_rels/workbook.xml.rels"
_OPEN_TAG = rb"<(?:\w+:)?%s(?=[^<>]*?\s%s)[^<>]*+(?<!/)>"
_FILLED_CELL = re.compile(_OPEN_TAG % (b"c", rb"r\s*=\s*[\"']([A-Za-z]+)(\d{1,18})"))
_FILLED_ROW = re.compile(_OPEN_TAG % (b"row", rb"r\s*=\s*[\"'](\d{1,18})"))
_UNADDRESSED_CELL = re.compile(rb"<(?:\w+:)?c(?![^<>]*?\sr\s*=)[\s>]")
_SHARED_CELL = re.compile(
    _OPEN_TAG % (b"c", rb"t\s*=\s*[\"']s[\"']") + rb"\s*<(?:\w+:)?v>(\d{1,18})"
)
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_ROW_OR_COLUMN = re.compile(rb"<(?:\w+:)?(row|col)((?:\s[^<>]*)?)>")
_ATTRIBUTE = re.compile(rb"\s(r|min|max|hidden)\s*=\s*[\"'](\w{1,9})")
_MAX_SPARSE_CELLS = 3_000_000
"""The cell range that a nearly empty sheet may span. calamine allocates every cell in it."""


@dataclass(frozen=True, slots=True)
class HiddenCells:
    """The hidden parts of a sheet, numbered from 1."""

    rows: set[int]
    column_ranges: list[range]


def check_unpacked_size(archive: Archive, name: str) -> None:
    """Reject a workbook that is small only while it is compressed, before calamine unpacks it.

    Args:
        archive: The workbook.
        name: The input's name, for error messages.
    """
    archive.check_size(archive.sizes)
    shared = [member for member in archive.sizes if member.lower().endswith("sharedstrings.xml")]
    strings = _SHARED_STRING.split(archive.read_member(shared[0])) if shared else []
    lengths = dict(enumerate(map(len, strings[1:])))
    cell_count = text_bytes = 0
    for member in archive.sizes:
        if b"sheetData" in (xml := archive.read_member(member)):
            limits.check_cells(cell_count := cell_count + _count_cells(xml, name), name)
            text_bytes += sum(lengths.get(int(index), 0) for index in _SHARED_CELL.findall(xml))
            archive.check_size([], text_bytes)


def find_hidden_cells(archive: Archive, sheet: str, name: str) -> HiddenCells:
    """Return the rows and columns that are hidden, by the user or by a filter.

    Args:
        archive: The workbook.
        sheet: The sheet's name.
        name: The input's name, for error messages.
    """

    def find_attributes(member: str, key: str, value: str) -> dict[str, str]:
        events = iterate_xml(archive.read_member(member), name)
        return next(a for event, _, a in events if event == "start" and a.get(key) == value)

    relationship = find_attributes(WORKBOOK_MEMBER, "name", sheet)["id"]
    target = find_attributes(_RELATIONSHIPS_MEMBER, "Id", relationship)["Target"]
    xml = archive.read_member(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
    hidden = HiddenCells(set(), [])
    row_number = 0
    for tag in _ROW_OR_COLUMN.finditer(xml if b"hidden" in xml else b""):
        attributes = dict(_ATTRIBUTE.findall(tag[2]))
        is_hidden = attributes.get(b"hidden") in (b"1", b"true")
        if tag[1] == b"row":
            row_number = int(attributes.get(b"r", row_number + 1))
            hidden.rows.update([row_number] if is_hidden else [])
        elif is_hidden:
            hidden.column_ranges.append(range(int(attributes[b"min"]), int(attributes[b"max"]) + 1))
    return hidden


def _count_cells(sheet: bytes, name: str) -> int:
    """Return the size of the range from A1 to the last filled row and column."""
    letters, height, filled_count = set(), 0, 0
    for cell in _FILLED_CELL.finditer(sheet):
        letters.add(cell[1].upper())
        height, filled_count = max(height, int(cell[2])), filled_count + 1
    last = max(letters, key=lambda column: (len(column), column), default=b"")[:8]
    width = sum(26**i * (letter - 64) for i, letter in enumerate(reversed(last)))
    if _UNADDRESSED_CELL.search(sheet):  # A cell without an address follows the previous cell.
        counts = [len(_UNADDRESSED_CELL.findall(row)) for row in sheet.split(b"row>")]
        height = max([height, len(counts), *map(int, _FILLED_ROW.findall(sheet))])
        width, filled_count = width + max(counts), filled_count + sum(counts)
    if height * width > max(_MAX_SPARSE_CELLS, 100 * filled_count):
        raise InputError(
            f"{name} has a sheet whose cells reach row {height:,} and column {width:,}, though "
            "nearly all are empty. Clear the cells outside the table, or save it as CSV."
        )
    return height * width
