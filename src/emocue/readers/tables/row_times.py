"""The start and end times of a table's rows, and the order of the rows in time."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from emocue.core.errors import InputError, warn
from emocue.readers.document import quote_text
from emocue.readers.numbers import MISSING_VALUES, parse_optional_number
from emocue.readers.tables import columns
from emocue.readers.tables.grid import Table
from emocue.readers.times import convert_serial_dates, parse_times, subtract_earliest

logger = logging.getLogger(__name__)

_FIELDS = ("start", "end")
_MAX_SECONDS_PER_WORD = 20
"""Numbers that imply slower speech than this are milliseconds, as in Whisper's TSV."""
_MAX_OFFSET_MILLISECONDS = 1e8
"""A larger number is a Unix time."""
_SAMPLE_ROWS = 200


@dataclass(frozen=True, slots=True)
class RowTimes:
    """Offsets in seconds, for each row."""

    starts: list[float | None]
    ends: list[float | None]
    is_absolute: bool = False
    """Whether the cells were dates, which are now counted from each conversation's start."""
    is_lossless: bool = True
    """Whether the offsets have all the information that the cells had."""


def parse_row_times(
    table: Table,
    indexes: Mapping[str, int],
    groups: Collection[list[int]],
    selected: Collection[str],
    is_result: bool = False,
) -> RowTimes:
    """Parse the time columns of a table.

    Args:
        table: The table.
        indexes: The column index of each field.
        groups: The row indexes of each conversation.
        selected: The fields whose columns the caller selected. An invalid cell there is an error.
        is_result: Whether emocue wrote the table, whose times are then known to be seconds.
    """
    count = len(table.rows)
    names = {field: table.header[indexes[field]] for field in _FIELDS if field in indexes}
    if not names:
        return RowTimes([None] * count, [None] * count)
    starts, ends = (table.get_column(indexes[f]) if f in names else [""] * count for f in _FIELDS)
    header = list(map(columns.normalize_name, table.header))
    if columns.normalize_name(names.get("start", "")) == "time" and "date" in header:
        days = table.get_column(header.index("date"))
        starts = [time and f"{day} {time}" for day, time in zip(days, starts, strict=True)]

    units = [columns.get_time_unit(names.get(field, "")) for field in _FIELDS]
    texts = table.get_column(indexes["text"]) if "text" in indexes else []
    default_unit = units[0] or units[1] or (1.0 if is_result else _infer_unit(starts, ends, texts))
    # Both columns are parsed together, so that they follow the same conventions.
    cells = [cell for pair in zip(starts, ends, strict=True) for cell in pair]
    times = parse_times(cells, table.name, [unit or default_unit for unit in units])
    if columns.is_date_column(next(iter(names.values()))):
        times = convert_serial_dates(times, table.name)
    seconds = times.seconds
    invalid = [
        i
        for i, cell in enumerate(cells)
        if seconds[i] is None and cell.lower() not in MISSING_VALUES
    ]
    if invalid:
        field = _FIELDS[invalid[0] % 2]
        problem = (
            f"{table.format_location(invalid[0] // 2)}: {quote_text(cells[invalid[0]])} in the "
            f"column {quote_text(names[field])} is not a time. Write seconds (83.5), a clock time "
            "(1:23.5) or a date (2024-01-31 09:30)."
        )
        if field in selected:
            raise InputError(problem)
        if not columns.is_tentative(names[field], field) or any(s is not None for s in seconds):
            warn(f"{problem} Invalid times ({len(invalid):,}) are left empty.")
    for rows in groups if times.is_absolute else ():
        own = [2 * row + side for row in rows for side in (0, 1)]
        for index, value in zip(own, subtract_earliest([seconds[i] for i in own]), strict=True):
            seconds[index] = value
    is_lossless = not invalid and not times.is_absolute
    return RowTimes(seconds[::2], seconds[1::2], times.is_absolute, is_lossless)


def sort_groups(groups: Collection[list[int]], times: RowTimes, name: str) -> None:
    """Put the row indexes of each conversation in time order, in place.

    Dates always decide the order. Offsets only reverse a table that is descending throughout,
    since corpora such as MELD have rows in the right order whose offsets are wrong.

    Args:
        groups: The row indexes of each conversation.
        times: The times of all rows.
        name: The table's name, for the log.
    """
    starts = [start or 0.0 for start in times.starts]
    timed = ([row for row in rows if times.starts[row] is not None] for rows in groups)
    steps = [starts[b] - starts[a] for rows in timed for a, b in pairwise(rows)]
    decrease_count, increase_count = sum(s < 0 for s in steps), sum(s > 0 for s in steps)
    is_descending = decrease_count > 1 and not increase_count
    if not decrease_count or not (times.is_absolute or is_descending):
        return
    logger.info("%s: the rows are not in time order, and are read in time order", name)
    for rows in groups:
        if decrease_count > increase_count:
            rows.reverse()  # Rows with equal times are in descending order too.
        for previous, row in pairwise(rows):
            if times.starts[row] is None:
                starts[row] = starts[previous]
        rows.sort(key=starts.__getitem__)


def _infer_unit(starts: Sequence[str], ends: Sequence[str], texts: Sequence[str]) -> float:
    """Return the seconds per unit of bare numbers in columns whose names give no unit."""
    rates = []
    for start, end, text in zip(starts[:_SAMPLE_ROWS], ends, texts, strict=False):
        first, last = parse_optional_number(start), parse_optional_number(end)
        if text and first is not None and last is not None and last < _MAX_OFFSET_MILLISECONDS:
            rates.append((last - first) / len(text.split()))
    return 0.001 if rates and median(rates) > _MAX_SECONDS_PER_WORD else 1.0
