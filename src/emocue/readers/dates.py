"""Parsing dates and times of day in the formats of many locales."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

from emocue.core.errors import warn
from emocue.readers.document import quote_text

SECONDS_PER_DAY = 86_400
_PERIODS = {
    # Each day period, by the first hour of the 12-hour range that it can denote.
    0: """a.m.|vorm.|morgens|vormittags|f.m.|ap.|dop.|de.|ö.ö.|π.μ.|pg|sa|ص
        |上午|早上|凌晨|清晨|午前|오전|새벽
        |da manhã|da madrugada|de la mañana|de la madrugada|in the morning""",
    10: "mittags|中午|del mediodía|meio-dia|noon",
    12: """p.m.|nachm.|nachmittags|abends|e.m.|ip.|odp.|du.|ö.s.|μ.μ.|ptg|ch|م
        |下午|晚上|傍晚|午後|오후|저녁
        |da tarde|da noite|de la tarde|in the afternoon|in the evening""",
    18: "nachts|밤|de la noche|at night",
}
_FIRST_HOURS = {
    re.sub(r"[.\s]", "", name): hour
    for hour, names in _PERIODS.items()
    for name in names.split("|")
}
_PERIOD_NAMES = [name.strip() for names in _PERIODS.values() for name in names.split("|")]
DAY_PERIOD = "(?i:{})(?![^\\W\\d])".format(
    "|".join(
        name.removesuffix(".").replace(".", r"\.?\s?") + r"\.?"
        for name in sorted(_PERIOD_NAMES, key=len, reverse=True)
    )
)
"""A pattern for AM, PM and their translations."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
DATE = (
    r"(?:\d{1,4}[-./年] ?\d\d?[-./月] ?\d{1,4}(?:[.日]| г\.)?"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
)
"""A pattern for a date."""
TIME_OF_DAY = rf"(?:{DAY_PERIOD}\s?)?\d\d?[:.h]\d\d(?:[:.]\d\d)?(?:\s?{DAY_PERIOD})?"
"""A pattern for a time of day."""
_TIME_OF_DAY = re.compile(
    r"(?<![\d.:])(?P<hour>\d\d?)"
    rf"(?:[:h]|\.(?=\d\d(?:\.\d\d)?(?:$|\s?{DAY_PERIOD})))(?P<minute>\d\d)"
    rf"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?\s?(?P<period>{DAY_PERIOD})?"
    r"\s?(?:Z|UTC|GMT|[ECMP][SD]T|CES?T|[BIJ]ST)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_LEADING_PERIOD = re.compile(rf"(?<![^\W\d]){DAY_PERIOD}$")
_ISO_DATETIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_YEAR_LAST = re.compile(r"(\w{3} +\d\d?) (\d\d:\d\d:\d\d(?: \S{3,5})?) (\d{4})$")
"""The format of C's `ctime` and of Twitter: Tue Oct 31 22:10:47 +0000 2017."""
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EPOCH = datetime(1970, 1, 1)


def parse_datetimes(cells: Sequence[str], location: str) -> list[float | None]:
    """Parse dates and times of day as seconds from a common origin; None where a cell is invalid.

    Args:
        cells: The whole column, since one cell can determine the order of day and month.
        location: The input's name, for the warning about an ambiguous order.
    """
    parts = [_split_datetime(cell) for cell in cells]
    days = _parse_dates([day for day, _ in parts if day], location)
    timestamps: list[float | None] = []
    midnight, previous = 0, 0.0
    for day, seconds in parts:
        if day in days:
            midnight = days[day] * SECONDS_PER_DAY
        elif day or seconds is None:
            timestamps.append(None)
            continue
        elif seconds < previous - SECONDS_PER_DAY / 2:
            midnight += SECONDS_PER_DAY
        previous = seconds or 0.0
        timestamps.append(midnight + previous)
    return timestamps


def format_datetime(seconds: float) -> str:
    """Return the ISO 8601 form of `seconds` since 1970."""
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()


def _split_datetime(cell: str) -> tuple[str, float | None]:
    """Return the date as written, and the seconds since its midnight."""
    if not cell:
        return "", None
    if cell[-4:].isdigit() and cell[0].isalpha():
        cell = _YEAR_LAST.sub(r"\1 \3 \2", cell)
    match = _TIME_OF_DAY.search(cell, 10 if _ISO_DATETIME.match(cell) else 0)
    if not match or (hour := int(match["hour"])) > 24 or int(match["minute"]) > 59:
        return cell, None
    day, period = cell[: match.start()].rstrip("T, "), match["period"]
    if not period and not day[-1:].isdigit() and (leading := _LEADING_PERIOD.search(day)):
        day, period = day[: leading.start()].rstrip(", "), leading[0]
    if period and hour <= 12:
        first_hour = _FIRST_HOURS.get(re.sub(r"[.\s]", "", period.lower()), 0)
        hour = (first_hour + (hour - first_hour) % 12) % 24
    seconds = hour * 3600 + int(match["minute"]) * 60.0
    if match["second"]:
        seconds += float(match["second"].replace(",", "."))
    if match["sign"]:
        zone_seconds = int(match["zone_hour"]) * 3600 + int(match["zone_minute"] or 0) * 60
        seconds -= zone_seconds if match["sign"] == "+" else -zone_seconds
    return day, seconds


def _parse_dates(texts: Sequence[str], location: str) -> dict[str, int]:
    """Return each date's day since 1970, in the field order that fits the most dates."""
    distinct = list(dict.fromkeys(texts))
    candidates = {
        order: {text: day for text in distinct if (day := _parse_date(text, order)) is not None}
        for order in _ORDERS
    }
    max_count = max(map(len, candidates.values()))
    candidates = {order: days for order, days in candidates.items() if len(days) == max_count}
    if len(candidates) > 1:
        candidates.pop("ymd", None)  # It is the least likely order for a two-digit year.
    if max_count < 2:
        return next(iter(candidates.values()))

    steps = {order: [b - a for a, b in pairwise(d.values())] for order, d in candidates.items()}
    reversals = {order: sum(step < 0 for step in steps[order]) for order in steps}
    if min(reversals.values()):  # The rows may be in descending order.
        reversals = {order: min(n, max_count - 1 - n) for order, n in reversals.items()}
    best, *others = sorted(steps, key=lambda order: (reversals[order], sum(map(abs, steps[order]))))
    for other in others:
        if steps[other] != steps[best] and not reversals[best] == 0 < reversals[other]:
            example = next(
                t for t in distinct if candidates[best].get(t) != candidates[other].get(t)
            )
            warn(
                f"{location}: dates such as {quote_text(example)} can be read day first or month "
                f"first. They were read {_ORDERS[best]}, which gives the shortest time span. If "
                "that is wrong, so are the times; write the dates as 2024-01-31."
            )
    return candidates[best]


def _parse_date(text: str, order: str) -> int | None:
    digits = re.findall(r"\d+", text)
    months = [word[:3] for word in re.findall(r"[a-z]{3,}", text.lower()) if word[:3] in _MONTHS]
    if months and len(digits) == 2:
        day, year = digits[::-1] if len(digits[0]) == 4 else digits
        month = str(_MONTHS.index(months[0]) + 1)
    elif len(digits) == 3:
        # No locale writes the month first in a date with dots.
        order = "ymd" if len(digits[0]) == 4 else "dmy" if "." in text else order
        year, month, day = (digits[order.index(part)] for part in "ymd")
    else:
        return None
    try:
        full_year = int(year) + (2000 if len(year) == 2 else 0)
        if not 1000 <= full_year < 9999:
            return None
        return date(full_year, int(month), int(day)).toordinal() - _EPOCH.toordinal()
    except ValueError, OverflowError:
        return None
