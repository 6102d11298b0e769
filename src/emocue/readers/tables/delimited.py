"""CSV, TSV and other delimited text."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from emocue.core.conversation import Conversation
from emocue.readers import limits
from emocue.readers.document import Document
from emocue.readers.tables import grid, records

SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_SEPARATORS = "\t,;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?(?:\r\n?|\n)')
_SPEAKER_PREFIX = re.compile(r"[^\t,;|:]+: ")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True, slots=True)
class _Dialect:
    separator: str
    fields: set[str]
    width: int
    regularity: float
    """The share of the rows that are as wide as the header."""
    has_initial_spaces: bool
    is_prose: bool
    """Whether the supposed header is a line of `Name: text` with commas."""


class _QuoteError(Exception):
    """Its argument is the line number of the row that has an unclosed quote."""


def can_parse(document: Document) -> bool:
    if all(map(_SPEAKER_PREFIX.match, document.head)):
        return False
    dialect = _detect_dialect(document)
    has_content = grid.has_content_field(dialect.fields)
    if dialect.is_prose:
        return False
    if document.suffix in SUFFIXES:
        return has_content or dialect.width > 1
    if dialect.width == 1:
        return document.head[0].lower() in ("text", "utterance") or bool(document.columns)
    return len(dialect.fields) > 1 or (has_content and dialect.regularity > 0.5)


def parse_document(document: Document) -> list[Conversation]:
    return records.build_conversations(parse_table(document), document)


def parse_table(document: Document) -> grid.Table:
    """Return the cells of `document`, in the dialect that fits it best."""
    limits.check_lines(document.text, document.name)
    dialect = _detect_dialect(document)
    lines = _iterate_lines(document.text, dialect.separator, document.name)
    rows = _parse_rows(lines, dialect.separator, dialect.has_initial_spaces, strict=True)
    try:
        table = grid.build_table(document.name, rows, document.columns, "line")
        if dialect.separator != "\t" or not any(_spans_rows(row) for row in table.rows):
            return table
    except _QuoteError as error:
        if dialect.separator != "\t":
            raise document.build_error(
                error.args[0],
                "a cell opens a double quote that does not close at the cell's end. Close it, "
                'and write a quote inside a quoted cell twice ("").',
            ) from error
    # Many programs write TSV without quoting, so that a quote is an ordinary character.
    unquoted = ((number, line.split("\t")) for number, line in document.iterate_lines())
    return grid.build_table(document.name, unquoted, document.columns, "line")


def _spans_rows(cells: list[str]) -> bool:
    """Return whether a quoted TSV row is several whole rows, joined by a quotation in the text."""
    text = "\t".join(cells)
    if "\n" not in text or len(cells) < 2:
        return False
    return all(line.count("\t") == len(cells) - 1 for line in text.split("\n") if line.strip("\r"))


def _iterate_lines(text: str, separator: str, name: str) -> Iterator[str]:
    """Yield the lines with their endings, which may be inside a cell."""
    if hint := _EXCEL_HINT.match(text):
        yield "\n"
    for match in _LINE.finditer(text, hint.end() if hint else 0):
        if len(line := match[0]) > limits.MAX_CELLS:
            limits.check_cells(line.count(separator), name)
        yield line


def _parse_rows(
    lines: Iterator[str], separator: str, skips_spaces: bool = False, *, strict: bool = False
) -> Iterator[grid.Row]:
    csv.field_size_limit(limits.MAX_BYTES)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=skips_spaces, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(number) from error


def _detect_dialect(document: Document) -> _Dialect:
    hint = _EXCEL_HINT.match(document.sample)
    separators = hint[1] if hint and hint[1] in _SEPARATORS + ": " else _SEPARATORS
    present = [separator for separator in separators[1:] if separator in document.sample]
    return max(
        (_measure_dialect(document, separator) for separator in (separators[0], *present)),
        key=lambda d: (len(d.fields), d.regularity * bool(d.fields or d.width > 1), d.width),
    )


def _measure_dialect(document: Document, separator: str) -> _Dialect:
    lines = _iterate_lines(document.sample.lstrip("\r\n"), separator, document.name)
    top = list(
        islice(filter(grid.is_filled, _parse_rows(lines, separator)), grid.HEADER_SEARCH_ROWS)
    )
    if len(top) > 2 and len(document.sample) < len(document.text):
        top.pop()  # The sample may end within it.
    if not top:
        return _Dialect(separator, set(), 0, 0.0, False, True)
    header, *body = (cells for _, cells in top[grid.find_header(top, document.columns) :])
    regularity = (1 + sum(len(cells) == len(header) for cells in body)) / (1 + len(body))
    fields = grid.find_fields(header, document.columns)
    has_spaces = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    is_prose = len(fields) < 2 and re.search(r".:\s", header[0]) is not None
    return _Dialect(separator, fields, len(header), regularity, has_spaces, is_prose)
