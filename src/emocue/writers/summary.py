"""A summary table for the terminal, as a file of rows, or as a page with trends."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import IO, Any, TextIO

from emocue import writers
from emocue.analysis.summary import SummaryTable
from emocue.core.prediction import Notice
from emocue.writers.files import check_output_path, open_output
from emocue.writers.formatting import format_time

FORMATS = {
    name: writers.FORMATS[name] for name in ("table", "csv", "jsonl", "xlsx", "parquet", "html")
}
MAX_KEY_WIDTH = 36
MAX_TEXT_CHARACTERS = 160
"""The terminal truncates the most negative turn to this length."""


def save(
    table: SummaryTable,
    path: Path,
    *,
    notices: Sequence[Notice] = (),
    overwrite: bool = False,
    sources: Collection[Path] = (),
) -> None:
    """Write a summary atomically.

    Args:
        table: The summary.
        path: The output file, whose suffix names one of `FORMATS`.
        notices: The run's errors and warnings, which the page lists.
        overwrite: Also replace a file that is not an unedited result.
        sources: The input files, which are never replaced and limit the output's permissions.
    """
    check_target(path, sources, overwrite)
    name = path.suffix.lower().removeprefix(".")
    with open_output(path, FORMATS[name].encoding, overwrite, sources) as stream:
        _write_summary(table, stream, name, notices)


def dump(
    table: SummaryTable, stream: TextIO, format: str, *, notices: Sequence[Notice] = ()
) -> None:
    """Write a summary to a text stream.

    Args:
        table: The summary.
        stream: The destination.
        format: The name of a text format in `FORMATS`.
        notices: As for `save`.
    """
    writers.check_format(format, FORMATS)
    _write_summary(table, stream, format.lower(), notices)


def check_target(path: Path, inputs: Iterable[Path], overwrite: bool = False) -> None:
    """Raise an error if `save` would refuse `path`, given the `inputs` and `overwrite`."""
    check_output_path(path, inputs, overwrite, [f.suffix for f in FORMATS.values() if f.suffix])
    writers.check_target(path, (), overwrite=True)


def _write_summary(
    table: SummaryTable, stream: IO[Any], format: str, notices: Sequence[Notice]
) -> None:
    header, rows = list(table.column_types), table.iterate_rows()
    match format:
        case "table":
            _print_table(table, stream)
        case "html":
            from emocue.writers.summary_page import render_page

            stream.write(render_page(table, notices))
        case "xlsx":
            from emocue.writers import xlsx

            xlsx.check_row_count(len(table.groups))
            xlsx.write_table(header, rows, stream, sheet_name="summary")  # type: ignore[arg-type]
        case "parquet":
            types = list(table.column_types.values())
            FORMATS[format].import_writer().write_table(header, rows, stream, types)
        case _:
            FORMATS[format].import_writer().write_table(header, rows, stream)


def _print_table(table: SummaryTable, stream: Any) -> None:
    from emocue.writers.terminal import Terminal, build_column, sanitize_text

    groups = [group for _, group in table.groups]
    columns = [
        build_column(
            sanitize_text(name),
            [sanitize_text(key[index] or "-") for key, _ in table.groups],
            "bold",
            MAX_KEY_WIDTH,
        )
        for index, name in enumerate(table.key_columns)
    ]
    numbers: dict[str, tuple[str, Sequence[float | None]]] = {
        "turns": (",", [group.turn_count for group in groups]),
        "negative": (".0%", [group.compute_share("negative") for group in groups]),
        "positive": (".0%", [group.compute_share("positive") for group in groups]),
        "valence": ("+z.2f", [group.mean_valence for group in groups]),
        "opening": ("+z.2f", [group.opening_valence for group in groups]),
        "closing": ("+z.2f", [group.closing_valence for group in groups]),
    }
    for title, (specification, values) in numbers.items():
        cells = ["" if v is None else format(v, specification).rjust(len(title)) for v in values]
        columns.append(build_column(title, cells))
    texts = []
    for turn in (group.most_negative for group in groups):
        time = f"[{format_time(turn.start)}] " if turn and turn.start else ""
        text = time + sanitize_text(turn.text) if turn else ""
        texts.append(text[:MAX_TEXT_CHARACTERS] + "..." * (len(text) > MAX_TEXT_CHARACTERS))
    Terminal(stream).write_table(
        columns, "most negative turn", texts, [""] * len(texts), ("opening", "valence", "positive")
    )
