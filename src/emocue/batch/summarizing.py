"""The implementation of `emocue summarize`."""

import tempfile
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from emocue import readers
from emocue.analysis.grouping import build_unknown_column_error, find_column, parse_group_columns
from emocue.analysis.periods import PERIOD_FORMATS
from emocue.analysis.saved_results import RecordSource, iterate_jsonl, open_saved_result
from emocue.analysis.summary import summarize_records
from emocue.batch.predicting import predict_files
from emocue.core.errors import EmocueWarning, InputError, record_warnings
from emocue.core.prediction import Notice
from emocue.core.progress import Progress, ignore_progress
from emocue.pipeline.inputs import discover_inputs, warn_skipped
from emocue.pipeline.options import PredictKeywords
from emocue.pipeline.summary import GroupSummary
from emocue.readers.inputs import list_directory
from emocue.writers.rows import FIELDS, TRAILING_FIELDS

if TYPE_CHECKING:
    from emocue.pipeline.model import Model

_RESULT_COLUMNS = (
    *FIELDS,
    *TRAILING_FIELDS,
    "source",
    "split",
    "media",
    "turn",
    "language",
    "model",
)


def summarize_files(
    inputs: Iterable[str | Path] | str | Path,
    *,
    by: str | Sequence[str] = "conversation",
    speaker: str | None = None,
    model: Model | str | Path | None = None,
    ray: str | None = None,
    progress: Progress = ignore_progress,
    **options: Unpack[PredictKeywords],
) -> GroupSummary:
    """Summarise saved results, and label and summarise transcripts and recordings.

    Args:
        inputs: Files and directories. The results in a directory are read only if it has no
            transcript or recording, so that no conversation is counted twice.
        by: The grouping columns, as for `Result.summarize`.
        speaker: Count only this speaker's turns.
        model: A model, or what `emocue.load` takes. It is not loaded for saved results.
        ray: The address of a Ray cluster that labels the inputs.
        progress: Called with a task's name, the amount done and the total.
        **options: As for `Model.predict`.

    Returns:
        The summary. Its `notices` list the inputs that were left out.
    """
    by = parse_group_columns(by)
    paths = [Path(p).expanduser() for p in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    saved, unlabelled, notices = _partition_inputs(paths)
    tables = list(saved.values())
    sources = [Path(table.name) for table in tables]
    with tempfile.TemporaryDirectory() as directory:
        if unlabelled:
            files = [call.path for call in discover_inputs(unlabelled).calls]
            sources += files
            if not tables:
                _check_columns(files, by, options.get("columns"))
            spool = Path(directory, "rows.jsonl")
            with spool.open("w", encoding="utf-8", errors="backslashreplace") as stream:
                run = predict_files(
                    unlabelled,
                    stream,
                    format="jsonl",
                    model=model,
                    ray=ray,
                    progress=progress,
                    **options,
                )
            notices += run.notices
            if not (spool.stat().st_size or tables) and run.failures:
                raise InputError(" ".join(map(str, run.failures[:3])))
            tables.append(RecordSource(str(files[0]), partial(iterate_jsonl, spool)))
        with record_warnings() as messages:
            table = summarize_records(tables, by, speaker)
    notices += (Notice("warning", message) for message in messages)
    return GroupSummary(table, tuple(notices), tuple(sources))


def _partition_inputs(
    paths: Sequence[Path],
) -> tuple[dict[Path, RecordSource], list[Path], list[Notice]]:
    """Return the saved results by resolved path, the paths to label, and what was left out."""
    saved: dict[Path, RecordSource] = {}
    unlabelled, notices = [], []
    for path in paths:
        is_directory = path.is_dir()
        listing = list_directory(path) if is_directory and not _has_calls(path) else None
        candidates = listing.files if listing else [] if is_directory else [path]
        tables = {file: table for file in candidates if (table := open_saved_result(file))}
        _check_distinct_names(tables)
        saved |= {file.resolve(): table for file, table in tables.items()}
        if not tables:
            unlabelled.append(path)
        elif listing:
            others = {file: "is not a result table" for file in candidates if file not in tables}
            skipped = [f"{file} {why}." for file, why in sorted((listing.skipped | others).items())]
            warn_skipped(skipped)
            notices += [Notice("error", message) for message in listing.errors]
            notices += [Notice("skipped", message) for message in skipped]
    return saved, unlabelled, notices


def _check_distinct_names(files: Iterable[Path]) -> None:
    first_files: dict[Path, Path] = {}
    for file in files:
        if (first := first_files.setdefault(file.with_suffix(""), file)) != file:
            raise InputError(
                f"{first} and {file} may be one result in two formats, whose rows would be counted "
                "twice. Name the files to summarise instead of their directory."
            )


def _has_calls(directory: Path) -> bool:
    try:
        return bool(discover_inputs([directory]).calls)
    except InputError:
        return False


def _check_columns(files: Sequence[Path], by: Sequence[str], columns: Any) -> None:
    """Refuse a grouping column that no input has, before the model runs."""
    known = dict.fromkeys(_RESULT_COLUMNS)
    names = [n for n in by if n.partition(":")[0].lower() not in PERIOD_FORMATS]
    for file in files:
        names = [n.removeprefix("input_") for n in names if not find_column(known, n)]
        if not names or not file.is_file():  # A stream can be read only once.
            return
        if not readers.is_recording(file):
            try:
                with warnings.catch_warnings(action="ignore", category=EmocueWarning):
                    conversations = readers.read(file, columns=columns)
            except InputError:
                return  # The run reports it.
            known |= {name: None for c in conversations for u in c.utterances for name in u.extra}
    if missing := [name for name in names if not find_column(known, name)]:
        raise build_unknown_column_error(missing[0], known)
