"""Deriving the day, week or month of a result row from its date."""

import logging
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import cache, lru_cache

from emocue.analysis.saved_results import Record, RecordSource
from emocue.core.errors import InputError
from emocue.readers.dates import parse_datetimes

logger = logging.getLogger(__name__)

PERIOD_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
"""Weeks are ISO 8601 weeks, which start on Monday."""
_DATE_COLUMNS = (
    *("timestamp", "datetime", "sentat", "date", "createdat", "created", "inputstart"),
    *("starttime", "starttimestamp", "startedat", "startsat", "time", "ts", "day"),
)
_ISO_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
_TIME_OF_DAY = re.compile(r"[\sT,]*(?<!\d)\d\d?:\d\d.*")
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3}){0,3}(?:\.\d*)?")
"""In seconds, milliseconds, microseconds or nanoseconds."""


def build_period_getter(
    table: RecordSource, sample: Record, period: str, column: str | None
) -> Callable[[Record], str | None]:
    """Return a function from a row to its period, which is None for a row without a date.

    Args:
        table: All rows. They are scanned once more only if a date is not in ISO 8601 format.
        sample: A row, whose columns are searched for dates.
        period: A key of `PERIOD_FORMATS`.
        column: The column of dates. By default it is detected, and a date in the conversation's
            id or the file's name is the last resort.
    """
    columns = [column] if column else _find_date_columns(table.name, sample, period)
    logger.debug("The %s of %s is derived from the columns %s", period, table.name, columns)

    @cache
    def parse_local_dates(name: str) -> dict[str, date | None]:
        """Whether the day or the month comes first is decided for the whole column."""
        cells = (str(record.get(name) or "") for record in table.iterate_records())
        days = list(
            dict.fromkeys(_TIME_OF_DAY.sub("", c) for c in cells if not _UNIX_TIME.match(c))
        )
        timestamps = parse_datetimes(days, f"{table.name}, column {name!r}")
        return {
            day: None if timestamp is None else datetime.fromtimestamp(timestamp, UTC).date()
            for day, timestamp in zip(days, timestamps, strict=True)
        }

    def parse_date(name: str, cell: str) -> date | None:
        if _ISO_DATE.match(cell):
            return _parse_iso_date(cell[:10])
        if match := _UNIX_TIME.fullmatch(cell):
            return datetime.fromtimestamp(int(match[1]), UTC).date()
        day = _TIME_OF_DAY.sub("", cell)
        return parse_local_dates(name).get(day) if day else None

    def get_period(record: Record) -> str | None:
        for name in columns:
            if (cell := record.get(name)) and (day := parse_date(name, str(cell))):
                return _format_period(day, period)
        if column:
            return None
        match = _ISO_DATE.search(f"{record.get('conversation')} {record.get('source')}")
        return _format_period(day, period) if match and (day := _parse_iso_date(match[0])) else None

    return get_period


def _find_date_columns(source: str, sample: Record, period: str) -> Sequence[str]:
    names = {"".join(filter(str.isalnum, column.casefold())): column for column in sample}
    usual = [names[name] for name in _DATE_COLUMNS if name in names]
    others = [
        column
        for column, cell in sample.items()
        if column not in (*usual, "text", "conversation", "source", "media")
        and _ISO_DATE.match(str(cell))
    ]
    if len(others) > 1 and not any(sample[column] for column in usual):
        raise InputError(
            f"{source} has dates in the columns {', '.join(map(repr, others))}. "
            f'Select one, as in `by="{period}:{others[0]}"`.'
        )
    return usual + others[: len(others) == 1]


@lru_cache(maxsize=4096)
def _parse_iso_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _format_period(day: date, period: str) -> str:
    return day.strftime(PERIOD_FORMATS[period])
