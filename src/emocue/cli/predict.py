"""emocue predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from emocue.cli import options
from emocue.cli.console import open_standard_output, print_error, print_message, show_progress


def predict(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Transcripts, recordings or directories; - is stdin."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .csv, .xlsx, .jsonl, .parquet, .vtt, .html, .eaf, .TextGrid or .svg file.",
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="Without -o: table (default), csv, jsonl, vtt."),
    ] = None,
    model: options.ModelName = None,
    sentences: Annotated[
        bool, Option("--sentences", help="Write a row for each sentence instead of each turn.")
    ] = False,
    overwrite: options.Overwrite = False,
    media: Annotated[
        Path | None, Option(metavar="FILE", help="The recording of a timed transcript.")
    ] = None,
    modalities: options.Modalities = None,
    features: options.Features = None,
    columns: options.Columns = None,
    explain: Annotated[
        bool, Option("--explain", help="Show each label without each modality and its context.")
    ] = False,
    speakers: options.Speakers = None,
    rttm: Annotated[Path | None, Option(metavar="FILE", help="Who speaks when, as RTTM.")] = None,
    speaker_model: options.SpeakerModel = None,
    whisper: options.Whisper = None,
    store: options.Store = None,
    ray: options.Ray = None,
) -> None:
    """Label each turn of transcripts or recordings.

    With several inputs and -o, the same command resumes an interrupted run.
    """
    from emocue.batch import predict_files

    with show_progress() as progress:
        summary = predict_files(
            inputs,
            output or open_standard_output(format),
            format=format,
            model=model,
            overwrite=overwrite,
            ray=ray,
            progress=progress,
            media=media,
            features=options.parse_feature_files(features),
            modalities=modalities,
            columns=options.parse_pairs(columns) or None,
            speakers=speakers,
            rttm=rttm,
            speaker_model=speaker_model,
            whisper=whisper,
            explain=explain,
            sentences=sentences,
            store=store,
        )
    if summary.reused:
        print_message(
            f"{summary.reused} of {summary.inputs} inputs were reused from the interrupted run."
        )
    for failure in summary.failures:
        print_error(failure)
    if summary.failures:
        print_message(
            f"{summary.failed_inputs} of {summary.inputs} inputs could not be labelled completely."
        )
        raise Exit(2)
