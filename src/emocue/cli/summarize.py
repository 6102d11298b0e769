"""emocue summarize"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emocue.cli import options
from emocue.cli.console import open_standard_output, print_error, print_message, show_progress


def summarize(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Saved results, transcripts, recordings or directories."),
    ],
    by: Annotated[
        list[str] | None,
        Option(
            "--by",
            metavar="COLUMN,...",
            help="Any columns of the result; day, week and month are derived from dates. "
            "[default: conversation]",
        ),
    ] = None,
    speaker: Annotated[
        str | None, Option("--speaker", metavar="NAME", help="Count only this speaker's turns.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="OUT", help="A .csv, .xlsx, .jsonl, .parquet or .html file."
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="Without -o: table (default), csv, jsonl, html."),
    ] = None,
    overwrite: options.Overwrite = False,
    model: options.ModelName = None,
    sentences: Annotated[
        bool, Option("--sentences", help="Label and count sentences instead of turns.")
    ] = False,
    media: Annotated[
        Path | None, Option(metavar="FILE", help="The recording of a timed transcript.")
    ] = None,
    modalities: options.Modalities = None,
    columns: options.Columns = None,
    speakers: Annotated[
        int | None, Option(metavar="N", min=1, help="The number of speakers in a recording.")
    ] = None,
    whisper: Annotated[
        str | None, Option(metavar="SIZE|NAME", help="The Whisper model that transcribes.")
    ] = None,
    ray: options.Ray = None,
) -> None:
    """Summarise emotions by conversation, speaker or any column, most negative first.

    Saved results are not labelled again.
    """
    from emocue.batch.summarizing import summarize_files
    from emocue.batch.target import check_output
    from emocue.writers import check_format
    from emocue.writers import summary as writer

    if output:
        writer.check_target(output, inputs, overwrite)
        check_output(output, format, inputs, overwrite)
    else:
        check_format(format or "table", writer.FORMATS)
    with show_progress() as progress:
        summary = summarize_files(
            inputs,
            by=",".join(by or ["conversation"]),
            speaker=speaker,
            model=model,
            ray=ray,
            progress=progress,
            sentences=sentences,
            media=media,
            modalities=modalities,
            columns=options.parse_pairs(columns) or None,
            speakers=speakers,
            whisper=whisper,
        )
    failures = [notice.message for notice in summary.notices if notice.kind == "error"]
    if output:
        if failures and output.exists():  # It may summarise the inputs that failed this time.
            output, overwrite = output.with_stem(f"{output.stem}.partial"), False
            print_message(f"warning: Some inputs failed, so the summary is written to {output}.")
        summary.save(output, overwrite=overwrite)
    else:
        stream = open_standard_output(format)
        writer.dump(summary.table, stream, format or "table", notices=summary.notices)
    for failure in failures:
        print_error(failure)
    if failures:
        raise Exit(2)
