"""The implementation of `emocue predict`.

The model's modules are imported late, so that an invalid argument is reported at once.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, Unpack

from emocue import readers, writers
from emocue.batch.target import check_output
from emocue.core import arguments
from emocue.core.errors import InputError, SettingsError
from emocue.core.prediction import Notice
from emocue.core.progress import Progress, ignore_progress
from emocue.pipeline.inputs import IS_RESULT, discover_inputs
from emocue.pipeline.options import PredictKeywords, PredictOptions

if TYPE_CHECKING:
    from emocue.pipeline.model import Model


@dataclass(frozen=True, slots=True)
class Summary:
    """The outcome of `predict_files`.

    Attributes:
        inputs: The number of calls, and of directories that cannot be read.
        reused: How many of them were taken from the journal of an interrupted run.
        failures: An error for each input, or group of its conversations, that has no labels.
        failed_inputs: The number of inputs that have a failure.
        notices: The failures, the skipped files and the warnings, as a report lists them.
        output: The file that was written, if any.
    """

    inputs: int
    reused: int = 0
    failures: tuple[InputError, ...] = ()
    failed_inputs: int = 0
    notices: tuple[Notice, ...] = ()
    output: Path | None = None


def predict_files(
    inputs: Iterable[str | Path] | str | Path,
    output: str | Path | TextIO,
    *,
    format: str | None = None,
    model: Model | str | Path | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    progress: Progress = ignore_progress,
    **options: Unpack[PredictKeywords],
) -> Summary:
    """Label files and directories into one file or stream.

    Of several inputs, the valid ones are written and the others are listed in the summary. The
    error of a single input is raised. If a run of several inputs into a file is interrupted, the
    same call resumes it.

    Args:
        inputs: Transcripts, recordings and directories of them.
        output: A path, whose suffix selects the format, or a text stream.
        format: The format for a stream; by default, "table".
        model: A model, or what `emocue.load` takes.
        overwrite: Also replace an `output` that is not an unedited result of emocue.
        ray: The address of a Ray cluster that does the work.
        progress: Called with a task's name, the amount done and the total.
        **options: As for `Model.predict`.
    """
    arguments.FUNCTION.check(progress=progress)
    arguments.TEXT.check_optional(format=format, ray=ray)
    predict_options = PredictOptions.from_keywords(options)
    discovery = discover_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    per_input_files = [*filter(None, [predict_options.media]), *predict_options.features.values()]
    if per_input_files and len(discovery.calls) > 1:
        raise SettingsError("`media` and `features` apply to one input. Give one input a run.")

    target = Path(output).expanduser() if isinstance(output, str | Path) else output
    other_inputs = [Path(path) for path in (*per_input_files, predict_options.rttm) if path]
    if isinstance(target, Path):
        files = (path for path in discovery.candidates if discovery.skipped.get(path) != IS_RESULT)
        check_output(target, format, [*files, *other_inputs], overwrite)
        discovery.skipped = {
            path: reason
            for path, reason in discovery.skipped.items()
            if os.path.realpath(path) != os.path.realpath(target)
        }
    else:
        writers.check_format(format or "table")
    for call in discovery.calls if len(discovery.calls) == 1 else ():
        if str(call) != "-" and not (os.path.exists(call.path) or readers.is_recording(call.path)):  # noqa: PTH110
            readers.read(call.path)  # Raises the reader's error before a model is loaded.

    from emocue.batch.run import Run
    from emocue.pipeline.model import coerce_model
    from emocue.pipeline.stages import Pipeline

    run = Run(discovery, Pipeline(coerce_model(model).router, predict_options), ray, progress)
    if isinstance(target, Path):
        written = run.save_results(target, overwrite)
    else:
        run.dump_results(target, format or "table")
        written = None
    return Summary(
        inputs=len(discovery.calls) + len(discovery.errors),
        reused=run.reused_count,
        failures=tuple(run.failures),
        failed_inputs=run.failed_count,
        notices=tuple(run.list_notices()),
        output=written,
    )
