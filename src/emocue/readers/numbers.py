"""Parsing numbers with any locale's decimal and grouping separators."""

import re
from collections.abc import Iterable

MISSING_VALUES = frozenset(
    ["", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null"]
)
"""The lower-case spellings of a missing value in a cell that is not free text."""
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_SPACING = str.maketrans({" ": "", "\xa0": "", "\u202f": "", "'": "", "’": "", "−": "-"})


def detect_decimal_separator(cells: Iterable[str]) -> str | None:
    """Return the decimal separator of `cells`, or None if every comma could group thousands."""
    has_point = has_comma = False
    for cell in cells:
        if "," not in cell:
            has_point = has_point or "." in cell
        elif "." in cell:
            return "," if cell.rfind(",") > cell.rfind(".") else "."
        elif cell.count(",") > 1:
            return "."
        elif not _GROUPED.fullmatch(cell):
            return ","
        else:
            has_comma = True
    return None if has_comma and not has_point else "."


def parse_number(cell: str, separator: str = ".") -> float:
    """Parse `cell` with the decimal `separator`. Raises ValueError if it is not a number."""
    cell = cell.translate(_SPACING)
    if separator == "." or ("," not in cell and not _GROUPED.fullmatch(cell.replace(".", ","))):
        return float(cell.replace(",", ""))
    return float(cell.replace(".", "").replace(",", "."))


def parse_optional_number(cell: str) -> float | None:
    """Parse a `cell` that has no grouping separators. Returns None if it is not a number."""
    try:
        return parse_number(cell.replace(",", "."))
    except ValueError:
        return None
