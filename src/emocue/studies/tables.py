"""A study's results as tables of numbers, independent of the output format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from emocue.evaluation.scores import Scores
from emocue.studies.results import DEV, TASKS, Row, Run, StudyResult
from emocue.studies.statistics import Summary, compute_paired_p, summarise_values


@dataclass(frozen=True, slots=True)
class Reference:
    """A cell that refers to footnotes. A format without footnotes shows `text` instead."""

    label: str
    text: str


type Cell = Summary | Reference | float | str | None


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    cells: Sequence[Cell]
    format: str = ".2f"


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    note: str
    columns: Sequence[Column]
    """The first holds the variants' names."""
    is_detail: bool = False
    footnotes: Sequence[str] = ()


def build_tables(result: StudyResult) -> Iterator[Table]:
    """Yield the tables of `result`: each task's scores, those by class, and the cost."""
    main_task = result.get_main_task(result.rows[0])
    tasks = [
        task
        for task in sorted(TASKS, key=lambda task: task != main_task)
        if any(result.scores(row, result.main_evaluation, task) for row in result.rows)
    ]
    yield from (_build_main_table(result, task) for task in tasks)
    for task in tasks:
        yield _build_class_table(result, task, "f1", "F1")
        yield _build_class_table(result, task, "recall", "recall")
    yield _build_cost_table(result)


def get_weighted_f1(result: StudyResult, row: Row, evaluation: str, task: str) -> dict[int, float]:
    """Return the weighted F1 by seed. The arguments are those of `StudyResult.scores`."""
    return {seed: s.weighted_f1 for seed, s in result.scores(row, evaluation, task).items()}


def _build_name_column(result: StudyResult) -> Column:
    return Column("Variant", [row.variant.name for row in result.rows])


def _build_score_column(
    result: StudyResult,
    task: str,
    evaluation: str,
    title: str,
    get_metric: Callable[[Scores], float | None] = attrgetter("weighted_f1"),
) -> Column:
    scores = (result.scores(row, evaluation, task).values() for row in result.rows)
    return Column(title, [summarise_values(map(get_metric, seeds)) for seeds in scores])


def _build_run_column(
    result: StudyResult, title: str, get_value: Callable[[Run], float | None], format: str = ".2f"
) -> Column:
    """Average over each seed's folds, then summarise over the seeds."""

    def summarise_row(row: Row) -> Summary | None:
        seeds = (summarise_values(map(get_value, runs)) for runs in result.group_runs(row).values())
        return summarise_values(seed.mean for seed in seeds if seed)

    return Column(title, list(map(summarise_row, result.rows)), format)


def _build_warning_column(result: StudyResult, task: str) -> tuple[Column, list[str]]:
    """Return the column and its footnotes."""
    numbers: dict[str, int] = {}
    cells: list[Cell] = []
    for row in result.rows:
        labels, texts = [], []
        for message, count in result.count_warnings(row, task).items():
            share = f"{count} of {len(row.runs)} runs"
            labels.append(f"({numbers.setdefault(message, len(numbers) + 1)}) in {share}")
            texts.append(f"In {share}: {message}")
        cells.append(Reference("; ".join(labels), " ".join(texts)) if labels else None)
    return Column("Warnings", cells), [f"({number}) {text}" for text, number in numbers.items()]


def _build_main_table(result: StudyResult, task: str) -> Table:
    main, build_column = result.main_evaluation, partial(_build_score_column, result, task)
    seed_counts = [len(result.group_runs(row)) for row in result.rows]
    columns = [_build_name_column(result), Column("Seeds", seed_counts, "d")]
    if main != DEV:
        columns.append(build_column(DEV, "Dev WF1"))
    columns.append(build_column(main, f"{main.capitalize()} accuracy", attrgetter("accuracy")))
    columns.append(build_column(main, f"{main.capitalize()} WF1"))
    warnings, footnotes = _build_warning_column(result, task)
    if footnotes:
        columns.append(warnings)
    selected_by = " or ".join(sorted({result.get_main_task(row) for row in result.rows}))
    note = (
        f"Mean ± deviation over seeds, in percent, at the epoch whose {selected_by} was best on "
        "dev. WF1 is weighted F1."
    )
    if main == DEV:
        note += " Dev selected the epoch, so these scores are biased upward; test was not scored."
    if result.fold_count > 1:
        note += f" Test pools the held-out turns of {result.fold_count} folds by {result.fold_by}."

    if result.baseline:
        f1 = {row.variant.name: get_weighted_f1(result, row, main, task) for row in result.rows}
        p_values = [compute_paired_p(scores, f1[result.baseline]) for scores in f1.values()]
        columns.append(Column("p", p_values, ".2g"))
        note += (
            f" p is from a two-sided t-test of {main} WF1 against {result.baseline}, paired by "
            "seed and not corrected for the number of variants."
        )
    extras = (name for name in result.evaluations if name not in (DEV, "test"))
    columns += (build_column(name, f"WF1 {name}") for name in extras)
    if result.best_test_epoch:

        def get_best_f1(run: Run) -> float | None:
            return run.result.best_epoch_f1[run.keys["test"]].get(task)

        columns.append(_build_run_column(result, "Best-test-epoch WF1", get_best_f1))
        note += " The best-test-epoch score is selected on test, so it is biased upward."
    return Table(task.capitalize(), note, columns, footnotes=footnotes)


def _build_class_table(result: StudyResult, task: str, metric: str, title: str) -> Table:
    main = result.main_evaluation
    build_column = partial(_build_score_column, result, task, main)
    runs = [s for row in result.rows for s in result.scores(row, main, task).values()]
    classes = dict.fromkeys(name for s in runs for name, c in s.classes.items() if c.support)

    def get_class_metric(name: str, scores: Scores) -> float:
        return float(getattr(scores.classes[name], metric)) if name in scores.classes else 0.0

    columns = [_build_name_column(result)]
    columns += (build_column(name, partial(get_class_metric, name)) for name in classes)
    if metric == "f1":
        columns.append(build_column("Macro", lambda s: s.macro_f1))
        columns.append(build_column("Micro without neutral", lambda s: s.micro_f1_without_neutral))
    note = f"On {main}, in percent."
    if metric == "recall":
        note += " Papers call a class's recall its accuracy."
    return Table(f"{task.capitalize()} {title} by class", note, columns, is_detail=True)


def _build_cost_table(result: StudyResult) -> Table:
    build_column = partial(_build_run_column, result)
    columns = [
        _build_name_column(result),
        build_column("Epochs", lambda run: len(run.result.history), ".1f"),
        build_column("Seconds an epoch", lambda run: run.result.seconds / len(run.result.history)),
        build_column("Seconds", lambda run: run.result.seconds, ".1f"),
        build_column("Peak MB", lambda run: run.result.peak_mb, ".0f"),
        build_column("GPU peak MB", lambda run: run.result.gpu_peak_mb, ".0f"),
    ]
    note = (
        "Training with its set-up and its scoring of dev. Memory is the peak of the run's own "
        "process, torch and the data included."
    )
    return Table("Cost", note, [column for column in columns if any(column.cells)])
