"""An Excel workbook, in which text is never a formula."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from rustpy_xlsxwriter import Format, write_worksheet

from emocue.writers.files import FormatLimitError
from emocue.writers.formatting import MIN_CONFIDENCE, escape_surrogates
from emocue.writers.rows import Cell, Group, open_flat_table

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
_REMEDY = "Write .csv or .jsonl instead."
_COLUMN_WIDTHS = {"text": 70, "most_negative_text": 70, "source": 24, "speaker": 16}


def write(groups: Iterable[Group], stream: BinaryIO, output_directory: Path | None) -> None:
    """Write the result rows, with low confidences highlighted for review.

    The parameters are those of `writers.Format.write`.
    """
    highlight = Format().set_background_color("#ffe9a8")
    # Excel compares an empty cell as 0, and a confidence is always greater.
    rule = {"type": "cell", "criteria": "between", "min": 1e-6, "max": MIN_CONFIDENCE - 1e-6}
    with open_flat_table(_limit_groups(groups), output_directory) as (header, rows):
        rules = {"confidence": rule | {"format": highlight}}
        write_table(header, rows, stream, sheet_name="emotions", conditional_formats=rules)


def write_table(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], stream: BinaryIO, **options: Any
) -> None:
    """Write one worksheet with a frozen, filterable header.

    Args:
        header: The column names.
        rows: The cells.
        stream: The destination.
        **options: Further arguments of `rustpy_xlsxwriter.write_worksheet`.
    """
    if len(header) > MAX_COLUMNS:
        raise FormatLimitError(f"Excel holds {MAX_COLUMNS:,} columns, and this has more. {_REMEDY}")
    names = [_validate_text(name, 1, name) for name in header]
    rows = iter(rows)
    # The library takes the header from the first record, so an empty table needs a blank one.
    rows = chain([next(rows, [None] * len(names))], rows)
    try:
        write_worksheet(
            (_build_record(names, row, number) for number, row in enumerate(rows, start=2)),
            getattr(stream, "name", stream),  # Given a stream, it buffers the whole file.
            bold_headers=True,
            freeze_row=1,
            autofilter=True,
            column_widths=[_COLUMN_WIDTHS.get(n, min(max(len(n) + 4, 11), 40)) for n in names],
            **options,
        )
    except BaseException as error:
        # The library panics if its temporary file cannot grow. The class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise OSError(f"the temporary directory may be full ({error})") from error
        raise


def check_row_count(row_count: int) -> None:
    """Raise FormatLimitError if a worksheet cannot hold a header and `row_count` rows."""
    if row_count >= MAX_ROWS:
        raise FormatLimitError(
            f"Excel holds {MAX_ROWS:,} rows, the header included, and this has more. {_REMEDY}"
        )


def _limit_groups(groups: Iterable[Group]) -> Iterator[Group]:
    row_count = 0
    for group in groups:
        row_count += sum(len(prediction.turns) for prediction in group)
        check_row_count(row_count)
        yield group


def _build_record(names: Sequence[str], row: Sequence[Cell], row_number: int) -> dict[str, Cell]:
    record = dict(zip(names, row, strict=True))
    for name, cell in record.items():
        if type(cell) is str and not (cell.isascii() and len(cell) <= MAX_CELL_CHARACTERS):
            record[name] = _validate_text(cell, row_number, name)
    return record


def _validate_text(text: str, row_number: int, column: str) -> str:
    length = len(text)
    if not text.isascii():
        text = escape_surrogates(text)
        length = len(text.encode("utf-16-le")) // 2  # Excel counts UTF-16 code units.
    if length > MAX_CELL_CHARACTERS:
        raise FormatLimitError(
            f"row {row_number:,}, column {column[:40]!r}: an Excel cell holds "
            f"{MAX_CELL_CHARACTERS:,} characters, and this has {length:,}. {_REMEDY}"
        )
    return text
