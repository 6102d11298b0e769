"""One run over the calls of a `Discovery`, with its progress, failures and notices."""

from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

from emocue import writers
from emocue.batch.target import select_partial_output
from emocue.core.errors import InputError, record_warnings
from emocue.core.prediction import Notice, Prediction
from emocue.core.progress import Progress
from emocue.infra.results import record_row_counts
from emocue.pipeline.backend import PROGRESS_TASK
from emocue.pipeline.bundles import InputOutcome, bundle_sources, predict_bundles
from emocue.pipeline.inputs import warn_skipped
from emocue.pipeline.stages import Pipeline
from emocue.readers.discovery import Call, Discovery

type Groups = Iterable[Sequence[Prediction]]


class Run:
    """Labels calls into one output. Several calls share one progress task.

    Args:
        discovery: The calls, and the files that are not labelled.
        pipeline: The models and options.
        ray: The address of a Ray cluster, or None.
        progress: Receives the run's progress.
    """

    def __init__(
        self, discovery: Discovery, pipeline: Pipeline, ray: str | None, progress: Progress
    ) -> None:
        self._discovery, self._pipeline = discovery, pipeline
        self._ray, self._progress = ray, progress
        self._is_single = len(discovery.calls) == 1
        self._done_count = self.reused_count = 0
        self._row_counts: dict[Path, int] = {}
        """The number of labelled rows of each input that was read."""
        self._warnings: Collection[str] = ()
        self.failures = list(map(InputError, discovery.errors))
        self.failed_count = len(discovery.errors)

    def dump_results(self, stream: TextIO, format: str) -> None:
        """Write each bundle's rows to `stream` as soon as they are ready."""
        notices: list[Notice] = []

        def iterate_groups() -> Iterator[Sequence[Prediction]]:
            for bundle in self._predict_calls(self._discovery.calls):
                self._record_outcomes(bundle)
                if stream.isatty():  # The progress bar is removed while rows are printed.
                    self._progress(PROGRESS_TASK, 1, 1)
                yield from (outcome.predictions for outcome in bundle if not outcome.error)
            notices.extend(self.list_notices())

        with self._track_run():
            groups = iterate_groups()
            if (first := next(groups, None)) is not None:
                writers.dump(chain([first], groups), stream, format, notices=notices)

    def save_results(self, output: Path, overwrite: bool) -> Path | None:
        """Label every call, then write the result, so that a kill leaves no partial file.

        Args:
            output: The result file.
            overwrite: Also replace a file that is not an unedited result.

        Returns:
            The file that was written, or None if every input failed.
        """
        calls = self._discovery.calls
        with self._track_run():
            if self._is_single:
                [outcomes] = self._predict_calls(calls)
                self._record_outcomes(outcomes)
                return self._write_file([outcomes[0].predictions], output, overwrite)

            from emocue.batch.journal import open_journal

            with open_journal(output, self._pipeline) as journal:

                def iterate_unfinished() -> Iterator[Call]:
                    for call in calls:
                        if outcome := journal.find_reusable(call):
                            self.reused_count += 1
                            self._record_outcomes([outcome])
                        else:
                            yield call

                with closing(self._predict_calls(iterate_unfinished())) as bundles:
                    for bundle in bundles:
                        # A format's limit is reported now, instead of after the last input.
                        writers.check_conversations(
                            [p for outcome in bundle for p in outcome.predictions], output
                        )
                        journal.add_outcomes(bundle)
                        self._record_outcomes(bundle)
                if not self._row_counts:
                    return None
                self._report_progress(f"writing {output.name}")
                return self._write_file(journal.read_predictions(calls), output, overwrite)

    @contextmanager
    def _track_run(self) -> Iterator[None]:
        warn_skipped(self._discovery.describe_skipped())
        with record_warnings() as self._warnings:
            yield
        if not self._is_single:
            self._progress(PROGRESS_TASK, self._done_count, self._done_count)

    def _write_file(self, groups: Groups, output: Path, overwrite: bool) -> Path:
        notices = self.list_notices()
        path = select_partial_output(output, self._row_counts) if self.failures else output
        writers.save(groups, path, notices=notices, overwrite=overwrite and path == output)
        record_row_counts(path, self._row_counts)
        return path

    def list_notices(self) -> list[Notice]:
        """Return the failures, the skipped files and the warnings so far."""
        return [
            *(Notice("error", str(failure)) for failure in self.failures),
            *(Notice("skipped", message) for message in self._discovery.describe_skipped()),
            *(Notice("warning", message) for message in self._warnings),
        ]

    def _predict_calls(self, calls: Iterable[Call]) -> Generator[list[InputOutcome]]:
        def report_subtask(task: str, done: float, total: float) -> None:
            if task != PROGRESS_TASK and done < total:
                self._report_progress(f"{task[0].lower()}{task[1:]} {done / total:.0%}")

        self._report_progress()
        progress = self._progress if self._is_single else report_subtask
        return predict_bundles(self._pipeline, bundle_sources(calls), self._ray, progress)

    def _record_outcomes(self, outcomes: Sequence[InputOutcome]) -> None:
        for outcome in outcomes:
            assert isinstance(outcome.source, Call)
            outcome.emit_warnings()
            self.failures += map(InputError, outcome.failures)
            self.failed_count += bool(outcome.error or outcome.failures)
            if not outcome.error:
                turns = (turn for prediction in outcome.predictions for turn in prediction.turns)
                self._row_counts[outcome.source.path] = sum(bool(turn.emotion) for turn in turns)
            elif self._is_single:
                raise outcome.error
            else:
                self.failures.append(outcome.error)
        self._done_count += len(outcomes)
        self._report_progress()

    def _report_progress(self, *details: str) -> None:
        """The amount stays below the total, which keeps the bar until the output is written."""
        if not self._is_single:
            done, total = self._done_count, len(self._discovery.calls)
            task = ", ".join([f"{PROGRESS_TASK}: {done} of {total} inputs", *details])
            self._progress(task, min(done, total - 0.001), total)
