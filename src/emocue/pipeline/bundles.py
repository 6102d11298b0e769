"""Running the pipeline on many inputs. Small files are inferred together, to fill the batches."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from emocue.core.errors import InputError, SettingsError, warn
from emocue.core.prediction import Prediction
from emocue.core.progress import Progress
from emocue.infra.cluster import connect_workers
from emocue.infra.processes import capture_warnings
from emocue.pipeline.sources import Source
from emocue.pipeline.stages import Pipeline, PreparedInput
from emocue.readers import is_recording
from emocue.readers.discovery import Call

BUNDLE_BYTES = 1 << 15
"""The transcript size of one bundle: a few hundred utterances, the most that a kill can lose."""
BUNDLE_FILES = 32


@dataclass(frozen=True, slots=True)
class InputOutcome:
    """The result of one input."""

    source: Source
    predictions: tuple[Prediction, ...] = ()
    warnings: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    """Why some of its conversations have no labels."""
    error: InputError | None = None
    """Why the whole input has none."""

    def emit_warnings(self) -> None:
        for message in self.warnings:
            warn(message)


def bundle_sources(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """Group consecutive small transcripts. Any other source is a bundle of one."""
    bundle: list[Source] = []
    total_bytes = 0
    for source in sources:
        size = _measure_size(source)
        if bundle and total_bytes + size > BUNDLE_BYTES:
            yield bundle
            bundle, total_bytes = [], 0
        bundle.append(source)
        total_bytes += size
    if bundle:
        yield bundle


def predict_bundles(
    pipeline: Pipeline, bundles: Iterable[Sequence[Source]], ray: str | None, progress: Progress
) -> Generator[list[InputOutcome]]:
    """Yield the outcomes of each bundle, lazily and in order.

    An InputError becomes part of its input's outcome. Any other error ends the run.

    Args:
        pipeline: The models and options.
        bundles: The inputs, grouped by `bundle_sources`.
        ray: The address of a Ray cluster, or None to run in this process.
        progress: Receives the progress within a bundle.
    """
    if ray is not None:
        if pipeline.options.store:
            raise SettingsError(
                "`store` cannot be combined with `ray`, since several machines cannot safely "
                "share a feature store. Omit one of them."
            )
        bundles = ([_make_picklable(source) for source in bundle] for bundle in bundles)
    with connect_workers(ray) as workers:
        job = partial(_predict_bundle, pipeline)
        yield from workers.map(job, bundles, progress, _describe_bundle)


def _predict_bundle(
    pipeline: Pipeline, bundle: Sequence[Source], progress: Progress
) -> list[InputOutcome]:
    attempts = [_try_preparing(pipeline, source, progress) for source in bundle]
    conversations = [one for prepared, _, _ in attempts for one in prepared.conversations]
    predictions = iter(pipeline.predict_prepared(conversations, progress))
    return [
        InputOutcome(
            source,
            tuple(islice(predictions, len(prepared.conversations))),
            tuple(warnings),
            tuple(prepared.failures),
            error,
        )
        for source, (prepared, warnings, error) in zip(bundle, attempts, strict=True)
    ]


def _try_preparing(
    pipeline: Pipeline, source: Source, progress: Progress
) -> tuple[PreparedInput, list[str], InputError | None]:
    prepared, failure = PreparedInput(), None
    with capture_warnings() as warnings:
        try:
            prepared = pipeline.prepare_source(source, progress)
        except InputError as error:
            failure = InputError(*error.args)  # The traceback would keep the file in memory.
    return prepared, warnings, failure


def _measure_size(source: Source) -> int:
    if not isinstance(source, Call) or source.recording or is_recording(source.path):
        return BUNDLE_BYTES
    try:
        return max(source.path.stat().st_size, BUNDLE_BYTES // BUNDLE_FILES)
    except OSError:
        return BUNDLE_BYTES // BUNDLE_FILES


def _make_picklable(source: Source) -> Source:
    if isinstance(source, Call) and (str(source) == "-" or source.path.is_fifo()):
        raise SettingsError(
            f"{source}: a cluster cannot read a pipe. Save it in a shared directory."
        )
    return list(source) if isinstance(source, Iterator) else source


def _describe_bundle(bundle: Sequence[Source]) -> str:
    first, last = (str(s) if isinstance(s, Call) else "The input" for s in (bundle[0], bundle[-1]))
    return first if first == last else f"{first} to {last}"
