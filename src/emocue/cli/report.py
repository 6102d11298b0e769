"""emocue report"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emocue.cli import options
from emocue.cli.console import open_standard_output
from emocue.core.errors import InputError, record_warnings


def report(
    table: Annotated[
        Path,
        Argument(metavar="RESULT_TABLE", help="A saved .csv, .xlsx, .jsonl or .parquet result."),
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="OUT", help="A file in any format that predict writes."),
    ] = None,
    format: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="Without -o: table (default), csv, jsonl, vtt."),
    ] = None,
    least_certain: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Keep only the N turns with the lowest confidence."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Convert a saved or corrected result to any output format, without running a model."""
    from emocue import writers
    from emocue.analysis.restoring import restore_predictions, select_least_certain
    from emocue.analysis.saved_results import open_saved_result
    from emocue.batch.target import check_output
    from emocue.core.prediction import Notice
    from emocue.readers.table_files import read_table

    if output:
        check_output(output, format, [table], overwrite)
    else:
        writers.check_format(format or "table")
    with record_warnings() as messages:
        if (saved := open_saved_result(table)) is None:
            if not table.is_file():
                read_table(table)  # Raises the error that names the cause.
            raise InputError(
                f"{table} is not a result table. Write one with: emocue predict INPUT -o OUT.csv"
            )
        groups = restore_predictions(saved)
    if least_certain:
        groups = select_least_certain(groups, least_certain)
    notices = [Notice("warning", message) for message in messages]
    if output:
        writers.save(groups, output, notices=notices, overwrite=overwrite, sources=[table])
    else:
        writers.dump(groups, open_standard_output(format), format or "table", notices=notices)
