"""The results of a run, stored as one JSON file, and of a study."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from emocue.core.errors import warn
from emocue.evaluation.metrics import pool_scores
from emocue.evaluation.scores import Scores
from emocue.infra.atomic import write_atomically
from emocue.studies.study import Variant

TASKS = ("emotion", "sentiment")
DEV = "dev"
"""The name and the key of the dev scores. A run's own key already covers its dev split."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Projection(_Record):
    """t-SNE coordinates of the same utterances before and after the network."""

    labels: list[str]
    before: list[tuple[float, float]]
    after: list[tuple[float, float]]


class RunResult(_Record):
    """The mappings are keyed by evaluation set, so that studies that share a run can add to it."""

    settings: dict[str, Any]
    history: list[dict[str, float]]
    seconds: float
    """Of training, including the scoring of dev and no other."""
    peak_mb: float | None
    gpu_peak_mb: float | None
    warnings: list[str] = []
    """Those that training gave."""
    scores: dict[str, dict[str, Scores]] = {}
    """The dev-selected model's, for each task that the set has labels for."""
    best_epoch_f1: dict[str, dict[str, float]] = {}
    """For each task, the highest weighted F1 that any epoch reached on the set."""
    projections: dict[str, Projection] = {}

    def merge_previous(self, previous: RunResult | None) -> RunResult:
        """Add the measurements of `previous`, unless retraining gave a different model."""
        if previous is None or previous.scores[DEV] != self.scores[DEV]:
            return self
        parts = ("scores", "best_epoch_f1", "projections")
        return self.model_copy(update={p: getattr(previous, p) | getattr(self, p) for p in parts})


def read_result(directory: Path) -> RunResult | None:
    """Return the result in the run's `directory`, if it has a valid one."""
    file = directory / "result.json"
    if not file.is_file():
        return None
    try:
        return RunResult.model_validate_json(file.read_bytes())
    except ValidationError, OSError:
        warn(f"{file} cannot be read, so that run is trained again.")
        return None


def write_result(result: RunResult, directory: Path) -> None:
    """Write `result` into the run's `directory`."""
    with write_atomically(directory / "result.json") as temporary:
        temporary.write_text(result.model_dump_json(), encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Run:
    seed: int
    fold: int
    directory: Path
    keys: Mapping[str, str]
    """The key of each evaluation set, by name."""
    result: RunResult

    def get_scores(self, evaluation: str, task: str) -> Scores | None:
        """Return the scores of `task` on the set named `evaluation`, if it has such labels."""
        return self.result.scores.get(self.keys[evaluation], {}).get(task)


@dataclass(frozen=True, slots=True)
class Row:
    variant: Variant
    task: str
    """The task by which its epochs were selected."""
    runs: tuple[Run, ...]


@dataclass(frozen=True, slots=True)
class StudyResult:
    """A study's results on one corpus."""

    title: str
    rows: tuple[Row, ...]
    evaluations: tuple[str, ...]
    """The names of the sets: dev, test if it was scored, and the extra evaluations."""
    baseline: str | None
    best_test_epoch: bool
    directory: Path
    """The directory of its tables and plots."""
    fold_count: int = 1
    fold_by: str = "conversation"
    trained_count: int = 0
    """The number of runs that were not reused."""
    failures: tuple[str, ...] = ()

    @property
    def main_evaluation(self) -> str:
        return "test" if "test" in self.evaluations else DEV

    def group_runs(self, row: Row) -> dict[int, list[Run]]:
        """Return the runs of `row` by seed, without the seeds of which a fold failed."""
        groups = defaultdict(list)
        for run in row.runs:
            groups[run.seed].append(run)
        return {seed: runs for seed, runs in groups.items() if len(runs) == self.fold_count}

    def scores(self, row: Row, evaluation: str, task: str) -> dict[int, Scores]:
        """Return the scores by seed. A seed's folds are pooled, so each turn counts once.

        Args:
            row: One of `rows`.
            evaluation: One of `evaluations`.
            task: "emotion" or "sentiment".
        """
        return {
            seed: pool_scores(parts)
            for seed, runs in self.group_runs(row).items()
            if (parts := [scores for run in runs if (scores := run.get_scores(evaluation, task))])
        }

    def get_main_task(self, row: Row) -> str:
        """Return the task of `row`, or sentiment if the data has only sentiment labels."""
        has_scores = any(run.get_scores(self.main_evaluation, row.task) for run in row.runs)
        return row.task if has_scores or not row.runs else "sentiment"

    def list_warnings(self, run: Run, task: str) -> list[str]:
        """Return the training warnings of `run`, and one if it predicts one class for `task`."""
        messages = list(run.result.warnings)
        scores = run.get_scores(self.main_evaluation, task)
        if scores and len(scores.classes) > 1:
            predicted = [name for name, one in scores.classes.items() if one.predicted]
            if len(predicted) == 1:
                messages.append(
                    f"The model predicts '{predicted[0]}' for every {self.main_evaluation} turn, "
                    "so its score only reflects the share of that class."
                )
        return messages

    def count_warnings(self, row: Row, task: str) -> Counter[str]:
        """Return how many runs of `row` have each warning of `list_warnings` for `task`."""
        return Counter(message for run in row.runs for message in self.list_warnings(run, task))
