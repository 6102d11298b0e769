"""Formatting rows of text as aligned columns."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len


def align_columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield each row with its first cell left-aligned and the others right-aligned, unwrapped."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        yield "   ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:], strict=True)])
