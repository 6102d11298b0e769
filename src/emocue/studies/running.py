"""Running a study's pending runs, and writing its report."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

from emocue.core.conversation import Conversation, Features
from emocue.core.errors import EmocueError, OutputError, require_extra
from emocue.core.progress import Progress, ignore_progress
from emocue.infra.cluster import connect_workers
from emocue.infra.processes import Workers, run_isolated
from emocue.studies.plan import Plan, plan_study
from emocue.studies.report import write_report
from emocue.studies.results import DEV, Row, Run, RunResult, StudyResult, write_result
from emocue.studies.study import Study
from emocue.studies.trial import Trial, TrialData, run_trial
from emocue.training.features import needs_text_encoder
from emocue.training.frozen import attach_frozen_text, serialize_text

_PRELOAD = ("emocue.studies.trial", "emocue.training.fitting", "torch._dynamo")
"""An optimiser imports `torch._dynamo` when it is first used, which takes seconds."""
_get_encoder_settings = attrgetter(
    "encoder", "encoder_revision", "encoder_context", "window_tokens", "precision"
)
"""The settings on which a frozen text encoder's output depends."""


def run_study(
    study: Study,
    output: str | Path,
    *,
    ray: str | None = None,
    progress: Progress = ignore_progress,
) -> list[StudyResult]:
    """Train the runs that `output` lacks, and write tables and plots there for each corpus.

    A run that fails is listed in `StudyResult.failures`, and the others continue. Each run has its
    own process, so a script must call this under `if __name__ == "__main__":`.

    Args:
        study: From `read_study`.
        output: The directory for runs and reports.
        ray: The address of a Ray cluster, whose workers then train several runs at once.
        progress: Called with a task's name, the amount done and the total.
    """
    require_extra("study", "matplotlib", "scipy", *["sklearn"] * study.tsne)
    output = Path(output).expanduser()
    plans = [plan_study(study, data, output) for data in study.data]
    try:
        (output / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{output}: cannot be written: {error.strerror}.") from error

    names = [plan.corpus_name for plan in plans]
    results = []
    with connect_workers(ray) as workers:
        for number, (name, plan) in enumerate(zip(names, plans, strict=True), start=1):
            label = name if names.count(name) == 1 else f"{name}-{number}"
            results.append(_execute_plan(study, plan, label, output, workers, progress))
            write_report(results[-1], confusion=study.confusion, tsne=study.tsne)
    return results


def _execute_plan(
    study: Study, plan: Plan, label: str, output: Path, workers: Workers, progress: Progress
) -> StudyResult:
    results = {
        trial.directory: trial.previous
        for trials in plan.trials.values()
        for trial in trials
        if trial.previous and trial.is_finished
    }
    pending, failures = plan.list_pending(), []
    if pending:
        progress(f"Runs on {label}", 0, len(pending))
    for done, (trial, result) in enumerate(_run_trials(pending, plan, workers, progress), start=1):
        if isinstance(result, RunResult):
            write_result(result, trial.directory)
            results[trial.directory] = result
        else:
            failures.append(f"{trial.name}: {result}")
        progress(f"Runs on {label}", done, len(pending))

    rows = []
    for variant in plan.variants:
        trials = plan.trials[variant.name]
        runs = (
            Run(
                trial.settings.seed,
                trial.fold,
                trial.directory,
                trial.keys,
                results[trial.directory],
            )
            for trial in trials
            if trial.directory in results
        )
        rows.append(Row(variant, trials[0].settings.task, tuple(runs)))
    evaluations = (DEV, *plan.folds[0].evaluation_sets)
    return StudyResult(
        title=f"{study.title or study.name}: {label}",
        rows=tuple(rows),
        evaluations=evaluations,
        baseline=study.baseline,
        best_test_epoch=study.best_test_epoch and "test" in evaluations,
        directory=output / f"{study.name}-{label}",
        fold_count=len(plan.folds),
        fold_by=study.fold_by,
        trained_count=len(pending) - len(failures),
        failures=tuple(failures),
    )


def _run_trials(
    trials: Sequence[Trial], plan: Plan, workers: Workers, progress: Progress
) -> Iterator[tuple[Trial, RunResult | EmocueError]]:
    """Runs with the same frozen text encoder share one pass of it."""
    groups: dict[tuple[object, ...], list[Trial]] = defaultdict(list)
    for trial in trials:
        settings, corpus = trial.settings, plan.folds[trial.fold].corpus
        frozen = not settings.tune and needs_text_encoder(corpus.conversations, settings)
        groups[_get_encoder_settings(settings) if frozen else ()].append(trial)
    get_name = attrgetter("name")
    for encoder_settings, group in groups.items():
        folds: Sequence[TrialData] | EmocueError = plan.folds
        if encoder_settings:
            encode = partial(_try_isolated, _encode_folds, plan.folds)
            (folds,) = workers.map(encode, group[:1], progress, get_name)
        if isinstance(folds, EmocueError):
            yield from ((trial, folds) for trial in group)
        else:
            results = workers.map(partial(_try_trial, folds), group, progress, get_name)
            yield from zip(group, results, strict=True)


def _encode_folds(trial: Trial, folds: Sequence[TrialData], progress: Progress) -> list[TrialData]:
    """Attach the frozen text features. A conversation that recurs is encoded once."""
    encoded: dict[bytes, Features | None] = {}

    def attach_text(conversations: Sequence[Conversation]) -> tuple[Conversation, ...]:
        if not needs_text_encoder(conversations, trial.settings):
            return tuple(conversations)
        missing = [c for c in conversations if serialize_text(c) not in encoded]
        for one in attach_frozen_text(missing, trial.settings, progress) if missing else ():
            encoded[serialize_text(one)] = one.features.get("text")
        return tuple(
            replace(c, features={**c.features, "text": text})
            if (text := encoded[serialize_text(c)])
            else c
            for c in conversations
        )

    def attach_fold_text(data: TrialData) -> TrialData:
        corpus = replace(data.corpus, conversations=attach_text(data.corpus.conversations))
        sets = data.evaluation_sets.items()
        return TrialData(
            corpus,
            {name: replace(s, conversations=attach_text(s.conversations)) for name, s in sets},
        )

    return list(map(attach_fold_text, folds))


def _try_isolated[T](
    job: Callable[..., T], data: object, trial: Trial, progress: Progress
) -> T | EmocueError:
    try:
        return run_isolated(job, trial, data, progress=progress, name="Training", preload=_PRELOAD)
    except EmocueError as error:
        return error


def _try_trial(
    folds: Sequence[TrialData], trial: Trial, progress: Progress
) -> RunResult | EmocueError:
    return _try_isolated(run_trial, folds[trial.fold], trial, progress)
