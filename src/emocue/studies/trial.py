"""One run of a study: a function of picklable arguments."""

import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emocue.core.conversation import MODALITIES, Corpus
from emocue.core.errors import EmocueError, record_warnings, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.core.settings import Settings
from emocue.evaluation.scores import Scores
from emocue.inference.checkpoint import save_checkpoint
from emocue.inference.runtime import CachingRuntime
from emocue.infra import cache
from emocue.pipeline.evaluation import evaluate
from emocue.pipeline.model import Model, load
from emocue.studies.evaluation_sets import EvaluationSet
from emocue.studies.results import DEV, TASKS, Projection, RunResult
from emocue.training import train
from emocue.training.splits import split_train_dev

MIN_TSNE_POINTS, MAX_TSNE_POINTS = 4, 3000


@dataclass(frozen=True, slots=True)
class TrialData:
    """Where the text encoder is frozen, the conversations must hold its features."""

    corpus: Corpus
    """The train and dev splits."""
    evaluation_sets: Mapping[str, EvaluationSet]


@dataclass(frozen=True, slots=True)
class Trial:
    """A run, and the measurements that the study requires of it."""

    name: str
    settings: Settings
    directory: Path
    keys: Mapping[str, str]
    """The key of each evaluation set, by name."""
    fold: int = 0
    keep_model: bool = False
    best_epoch_on: str | None = None
    """The name of the evaluation set to score after every epoch."""
    project_on: str | None = None
    """The name of the evaluation set to project with t-SNE."""
    previous: RunResult | None = None
    """The result of the same run in an earlier study."""

    @property
    def model_directory(self) -> Path:
        return self.directory / "model"

    @property
    def needs_training(self) -> bool:
        """A saved model gives every measurement except those of its other epochs."""
        if self.previous is None or not self.model_directory.is_dir():
            return True
        return self._is_missing(self.best_epoch_on, self.previous.best_epoch_f1)

    @property
    def is_finished(self) -> bool:
        return (
            self.previous is not None
            and self.previous.scores.keys() >= set(self.keys.values())
            and not self._is_missing(self.best_epoch_on, self.previous.best_epoch_f1)
            and not self._is_missing(self.project_on, self.previous.projections)
            and (self.model_directory.is_dir() or not self.keep_model)
        )

    def _is_missing(self, name: str | None, measured: Mapping[str, object]) -> bool:
        return name is not None and self.keys[name] not in measured


def run_trial(trial: Trial, data: TrialData, progress: Progress = ignore_progress) -> RunResult:
    """Train a model, or load the saved one, and score it. Memory figures are the process's peak.

    Args:
        trial: The run.
        data: Its training data and evaluation sets.
        progress: Receives the progress of training.
    """
    dev = split_train_dev(data.corpus, trial.settings.dev_fraction)[1]
    sets = {DEV: EvaluationSet(dev, None, DEV), **data.evaluation_sets}
    if trial.previous and not trial.needs_training:
        model, result = load(trial.model_directory), trial.previous
    else:
        monitored = sets.get(trial.best_epoch_on or "")
        model, result = _train_model(trial, data.corpus, monitored, progress)
    if model.checkpoint.config.tuned and any(one.modalities for one in sets.values()):
        model = Model(model.checkpoint, CachingRuntime(model.runtime))
    scores = {}
    for name, evaluation_set in sets.items():
        try:
            scores[evaluation_set.key] = _score_model(model, evaluation_set)
        except EmocueError as error:
            if name in (DEV, "test"):
                raise
            # A failed extra evaluation must not discard the training.
            warn(f"{trial.name}: the evaluation '{name}' is left out. {error}")
    measured: dict[str, object] = {"scores": scores}
    if trial.project_on:
        projected = sets[trial.project_on]
        measured["projections"] = {projected.key: _project_embeddings(model, projected)}
    return result.model_copy(update=measured).merge_previous(trial.previous)


@dataclass(slots=True)
class _EpochMonitor:
    evaluation_set: EvaluationSet
    best: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    seconds: float = 0.0

    def __call__(self, model: Model) -> None:
        start_time = time.perf_counter()
        for task, scores in _score_model(model, self.evaluation_set).items():
            self.best[task] = max(self.best[task], scores.weighted_f1)
        self.seconds += time.perf_counter() - start_time


def _train_model(
    trial: Trial, corpus: Corpus, monitored: EvaluationSet | None, progress: Progress
) -> tuple[Model, RunResult]:
    monitor = _EpochMonitor(monitored) if monitored else None
    settings = trial.settings.model_dump()
    start_time = time.perf_counter()
    with record_warnings() as messages:
        model = train(corpus, settings=settings, progress=progress, after_epoch=monitor)
    result = RunResult(
        settings=trial.settings.model_dump(mode="json"),
        history=[dict(epoch) for epoch in model.history],
        seconds=time.perf_counter() - start_time - (monitor.seconds if monitor else 0),
        peak_mb=_get_peak_mb(),
        gpu_peak_mb=_get_gpu_peak_mb(),
        warnings=list(messages),
        best_epoch_f1={monitor.evaluation_set.key: dict(monitor.best)} if monitor else {},
    )
    if trial.keep_model or trial.model_directory.is_dir():
        save_checkpoint(model.checkpoint, trial.model_directory, overwrite=True)
    return model, result


def _get_peak_mb() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _get_gpu_peak_mb() -> float | None:
    import torch

    return torch.cuda.max_memory_allocated() / 1e6 if torch.cuda.is_initialized() else None


def _score_model(model: Model, evaluation_set: EvaluationSet) -> dict[str, Scores]:
    """The set's modalities are an upper bound: a variant may lack some of them, or all."""
    modalities = [
        name for name in model.modalities if name in (evaluation_set.modalities or MODALITIES)
    ]
    if not modalities:
        return {}
    evaluation = evaluate(model, evaluation_set.conversations, modalities=modalities)
    return {task: scores for task in TASKS if (scores := getattr(evaluation, task)).count}


def _project_embeddings(model: Model, evaluation_set: EvaluationSet) -> Projection:
    from sklearn.manifold import TSNE

    store = cache.get_directory("features")
    conversations = model.prepare_inputs(
        list(evaluation_set.conversations), model.modalities, store
    )
    # `embed` has a row for each turn that the model can label.
    turns = [t for p in model.predict_conversations(conversations) for t in p.turns if t.emotion]
    labels = [turn.utterance.emotion or turn.utterance.sentiment or "" for turn in turns]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels))[:MAX_TSNE_POINTS]
    if len(rows) < MIN_TSNE_POINTS:
        return Projection(labels=[], before=[], after=[])
    tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), init="random", random_state=0)
    before, after = (
        tsne.fit_transform(values[rows]).astype(float).round(2).tolist()
        for values in model.embed(conversations, store=store)
    )
    return Projection(labels=[labels[row] for row in rows], before=before, after=after)
