"""A table of text cells below a header, independent of the file format."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import median_low

from emocue.core.errors import InputError
from emocue.readers import limits
from emocue.readers.document import quote_text
from emocue.readers.tables.columns import GROUPING_FIELDS, get_field, normalize_name

type Row = tuple[int, list[str]]
"""A row's line or row number in its file, and its cells."""
HEADER_SEARCH_ROWS = 60
UNNAMED_PREFIX = "unnamed "


@dataclass(frozen=True, slots=True)
class Table:
    """Rows that are all as wide as the header."""

    name: str
    header: list[str]
    rows: list[list[str]]
    numbers: Sequence[int]
    """Each row's number in its file, for messages."""
    unit: str
    """What the numbers count: "line", "row" or "record"."""
    is_csv: bool = False

    def get_column(self, index: int) -> list[str]:
        """Return the stripped cells of the column at `index`."""
        return [row[index].strip() for row in self.rows]

    def format_location(self, row: int) -> str:
        """Return the file and the number of the row at index `row`, for a message."""
        return f"{self.name}, {self.unit} {self.numbers[row]}"


def is_filled(row: Row) -> bool:
    """Return whether `row` has a cell that is not blank."""
    return any(map(str.strip, row[1]))


def find_fields(cells: Sequence[str], columns: Mapping[str, str]) -> set[str]:
    """Return the fields that `cells` would name as a header, given the caller's `columns`."""
    names = set(map(normalize_name, cells)) if columns else set()
    selected = {field for field, column in columns.items() if normalize_name(column) in names}
    return selected | {field for cell in cells if (field := get_field(cell[:60]))}


def has_content_field(fields: set[str]) -> bool:
    """Return whether `fields` are enough to make utterances."""
    return "text" in fields or "media" in fields


def find_header(rows: Sequence[Row], columns: Mapping[str, str]) -> int:
    """Return the header's index among the first filled `rows`, below any titles and comments."""
    widths = [sum(1 for cell in cells if cell.strip()) for _, cells in rows]
    usual_width = median_low(widths[len(widths) // 2 :])
    is_comment = [cells[0].startswith(("# ", "//")) for _, cells in rows]
    first_full = next(
        (i for i, n in enumerate(widths) if n >= usual_width and not is_comment[i]), 0
    )

    best, max_field_count = first_full, 0
    for i, (_, cells) in enumerate(rows):
        if max_field_count and i > first_full:
            break
        fields = find_fields(cells, columns)
        # Below a full row, a single cell such as "message" is data, not a column name.
        is_data = i > first_full and (len(fields) < 2 or any(c.strip().isdigit() for c in cells))
        if has_content_field(fields) and len(fields) > max_field_count and not is_data:
            best, max_field_count = i, len(fields)
    if not max_field_count and first_full and not is_comment[first_full - 1]:
        # A header that pandas wrote has no name for the index column.
        cells = rows[first_full - 1][1]
        if not cells[0].strip() and widths[first_full - 1] == widths[first_full] - 1:
            return first_full - 1
    return best


def build_table(name: str, source: Iterable[Row], columns: Mapping[str, str], unit: str) -> Table:
    """Find the header, and pad every row below it to its width.

    Args:
        name: The table's name, for messages.
        source: All rows of the file.
        columns: The caller's column for each of some fields.
        unit: What the row numbers count.
    """
    filled = filter(is_filled, source)
    top = list(islice(filled, HEADER_SEARCH_ROWS))
    if not top:
        raise InputError(f"{name} is empty: none of its cells is filled. Check the export.")
    limits.check_columns(max(len(cells) for _, cells in top), name)
    header_index = find_header(top, columns)
    titles = top[header_index][1]
    width = len(titles)
    is_one_conversation = GROUPING_FIELDS.isdisjoint(find_fields(titles, columns))

    rows: list[list[str]] = []
    numbers: list[int] = []
    for number, cells in chain(top[header_index + 1 :], filled):
        if cells == titles and width > 1:  # Concatenated tables repeat the header.
            continue
        if len(cells) != width:
            if surplus := "".join(cells[width:]).strip():
                raise InputError(
                    f"{name}, {unit} {number}: there are more cells than the header's {width} "
                    f"(surplus: {quote_text(surplus)}). Put double quotes around a text that "
                    "contains the separator."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        rows.append(cells)
        numbers.append(number)
        limits.check_cells(len(rows) * width, name)
        if is_one_conversation:
            limits.check_utterances(len(rows), name)

    used = [i for i, t in enumerate(titles) if t.strip() or any(row[i].strip() for row in rows)]
    if len(used) < width:
        rows = [[row[i] for i in used] for row in rows]
    header = _number_duplicates(titles[i].strip() or f"{UNNAMED_PREFIX}{i + 1}" for i in used)
    return Table(name, header, rows, numbers, unit, is_csv=unit == "line")


def _number_duplicates(names: Iterable[str]) -> list[str]:
    counts: Counter[str] = Counter()
    distinct = []
    for name in names:
        counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return distinct
