"""Parsing a column of offsets into a recording, or of absolute times, as seconds."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from emocue.core.errors import warn
from emocue.readers.dates import SECONDS_PER_DAY, parse_datetimes
from emocue.readers.document import quote_text
from emocue.readers.numbers import detect_decimal_separator, parse_number

OFFSET = r"\d{1,4}[:;]\d\d[:;]\d\d[:;]\d\d|\d{1,4}:\d\d?(?::\d\d?)?(?:[.,]\d{1,9})?"
"""A pattern for an offset: an SMPTE timecode, or optional hours, minutes and seconds."""
_FRAMES_PER_SECOND = 30
"""Assumed for a timecode, which does not state its frame rate."""
_MIN_UNIX_SECONDS = 1e8
"""No recording lasts three years, so a larger number is a Unix time."""
_SERIAL_DATE_RANGE = (30_000, 60_000)
"""The spreadsheet serial numbers of the years 1982 to 2064."""
_MAX_CELL_LENGTH = 64
_OFFSET = re.compile(OFFSET)
_DURATION = re.compile(
    r"(?:pt)?(?:(\d{1,4}) ?h(?:rs?|ours?)? ?)?(?:(\d{1,5}) ?m(?:ins?|inutes?)? ?)?"
    r"(?:(\d{1,9}(?:[.,]\d+)?) ?(m?)s(?:ecs?|econds?)?)?"
)
_NUMBER = re.compile(r"[-+]?[\d.,][\d.,'’ ]*(?:[eE][-+]?\d+)?")


@dataclass(frozen=True, slots=True)
class Times:
    """A parsed column of times."""

    seconds: list[float | None]
    """None for a cell that is not a time."""
    is_absolute: bool
    """Whether they are dates or times of day, of which only the differences are meaningful."""

    def to_offsets(self) -> list[float | None]:
        """Return the seconds, with absolute times counted from the earliest."""
        return subtract_earliest(self.seconds) if self.is_absolute else self.seconds


def parse_offset(text: str) -> float:
    """Return the seconds of a `text` that matches OFFSET or is a number."""
    parts = text.replace(",", ".").replace(";", ":").split(":")
    seconds = 0.0
    for part in parts[:3]:
        seconds = seconds * 60 + float(part)
    return round(seconds + (int(parts[3]) / _FRAMES_PER_SECOND if len(parts) > 3 else 0), 6)


def parse_duration(text: str) -> float | None:
    """Return the seconds of a `text` with units, such as "1m 23.5s" or "PT1M23.5S", or None."""
    match = _DURATION.fullmatch(text.lower())
    if not match or not any(match.groups()):
        return None
    hours, minutes, seconds = (parse_offset(part or "0") for part in match.groups()[:3])
    return hours * 3600 + minutes * 60 + seconds / (1000 if match[4] else 1)


def parse_times(cells: Sequence[str], location: str, units: Sequence[float] = (1.0,)) -> Times:
    """Parse a column of times as a whole, since one cell can determine the format of the others.

    Args:
        cells: Offsets, dates, times of day or Unix times.
        location: The input's name, for warnings.
        units: The seconds per unit of a bare number, repeated cyclically over `cells`.
    """
    # NFKC converts the full-width digits and punctuation of CJK keyboards.
    cells = [unicodedata.normalize("NFKC", c) if len(c) < _MAX_CELL_LENGTH else "" for c in cells]
    seconds = _parse_offsets(cells, location, units)
    valid = [value for value in seconds if value is not None]
    if 2 * len(valid) < sum(map(bool, cells)):
        timestamps = parse_datetimes(cells, location)
        if sum(value is not None for value in timestamps) > len(valid):
            return Times(timestamps, is_absolute=True)
    if valid and min(valid) > _MIN_UNIX_SECONDS:
        scale = next((10**n for n in (0, 3, 6) if min(valid) < 10 ** (11 + n)), 10**9)
        return Times([None if s is None else s / scale for s in seconds], is_absolute=True)
    return Times(seconds, is_absolute=False)


def convert_serial_dates(times: Times, location: str) -> Times:
    """Convert `times` if they are spreadsheet serial dates, with a warning naming `location`."""
    valid = [value for value in times.seconds if value is not None]
    low, high = _SERIAL_DATE_RANGE
    if times.is_absolute or not valid or not all(low < value < high for value in valid):
        return times
    warn(
        f"{location}: times such as {valid[0]:g} were read as a spreadsheet's dates. If they are "
        "seconds, name the column 'start'."
    )
    return Times([value and value * SECONDS_PER_DAY for value in times.seconds], is_absolute=True)


def subtract_earliest(seconds: Sequence[float | None]) -> list[float | None]:
    """Return absolute `seconds` as offsets from their minimum."""
    origin = min((value for value in seconds if value is not None), default=0.0)
    return [None if value is None else round(value - origin, 3) for value in seconds]


def _parse_offsets(
    cells: Sequence[str], location: str, units: Sequence[float]
) -> list[float | None]:
    numeric = list(filter(_NUMBER.fullmatch, cells))
    separator = detect_decimal_separator(numeric)
    if separator is None:
        separator = "." if min(units) < 1 else ","
        example = next(cell for cell in numeric if "," in cell)
        warn(
            f"{location}: the comma in {quote_text(example)} may separate decimals or thousands; "
            f"it was read as {parse_number(example, separator):g}. If that is wrong, write the "
            "times without commas."
        )
    return [
        _parse_cell(cell, separator, unit) if cell else None
        for cell, unit in zip(cells, cycle(units))
    ]


def _parse_cell(cell: str, separator: str, unit: float) -> float | None:
    if _NUMBER.fullmatch(cell):
        try:
            value = parse_number(cell, separator)
        except ValueError:
            return None
        return (value if unit == 1 else round(value * unit, 6)) if abs(value) < 1e20 else None
    return parse_offset(cell) if _OFFSET.fullmatch(cell) else parse_duration(cell)
