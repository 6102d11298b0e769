"""An evaluation for the terminal, as an HTML page or as JSON."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from emocue.core.arguments import validate_path
from emocue.writers.files import check_output_path, open_output
from emocue.writers.formatting import format_single_line
from emocue.writers.palette import assign_css_classes, assign_styles

if TYPE_CHECKING:
    from rich.table import Table

    from emocue.evaluation.scores import Evaluation, Scores

SUFFIXES = (".html", ".json")


class _Metric(NamedTuple):
    name: str
    value: str
    note: str = ""


def show(evaluation: Evaluation, stream: TextIO) -> None:
    """Print the metrics, class scores, confusion matrices and notes of `evaluation` to `stream`."""
    from rich.console import Console

    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    for task, scores, metrics in _list_tasks(evaluation):
        console.print(task, style="bold underline")
        for name, value, note in metrics:
            console.print(f"  {name:<26}{value:>7}  {note}".rstrip())
        class_rows = [
            [name, *(f"{x:.1f}" for x in (c.precision, c.recall, c.f1)), f"{c.support:,}"]
            for name, c in scores.classes.items()
        ]
        confusion_rows = [
            [name, *map(str, row)]
            for name, row in zip(scores.classes, scores.confusion, strict=True)
        ]
        for table in (
            _build_table(["class", "precision", "recall", "F1", "rows"], class_rows),
            _build_table(["true \\ predicted", *scores.classes], confusion_rows),
        ):
            console.print()
            # At the terminal's width, rich would truncate the digits of a wide matrix.
            unbounded = console.options.update_width(10**6)
            table.width = console.measure(table, options=unbounded).maximum
            console.print(table, crop=False)
        console.print()
    for note in evaluation.notes:
        console.print(f"Note: {format_single_line(note)}", style="yellow", soft_wrap=True)


def render(evaluation: Evaluation, *, title: str = "Evaluation") -> str:
    """Return a page with the metrics, confusion matrices, reliability plots and mistakes.

    Args:
        evaluation: The result of `emocue.evaluate`.
        title: The page's heading.
    """
    from emocue.writers.pages import load_template

    palette = assign_styles(evaluation.emotion.classes)
    return load_template("evaluation.html").render(
        title=title,
        evaluation=evaluation,
        tasks=_list_tasks(evaluation),
        palette=palette,
        styles=assign_css_classes(palette),
    )


def save(
    evaluation: Evaluation,
    path: str | Path,
    *,
    overwrite: bool = False,
    sources: Collection[Path] = (),
) -> None:
    """Write an evaluation atomically.

    Args:
        evaluation: The result of `emocue.evaluate`.
        path: An .html file for the page, or a .json file for `evaluation.to_dict()`.
        overwrite: Also replace a file that is not an unedited result.
        sources: The data files, which are never replaced and limit the output's permissions.
    """
    path = validate_path("path", path)
    check_target(path, sources, overwrite)
    is_page = path.suffix.lower() == ".html"
    text = render(evaluation) if is_page else json.dumps(evaluation.to_dict(), indent=2)
    with open_output(path, "utf-8", overwrite, sources) as stream:
        stream.write(f"{text}\n")


def check_target(path: Path, inputs: Iterable[Path], overwrite: bool = False) -> None:
    """Raise OutputError if `save` would refuse `path`, given the `inputs` and `overwrite`."""
    check_output_path(path, inputs, overwrite, SUFFIXES)


def _list_tasks(evaluation: Evaluation) -> Iterator[tuple[str, Scores, list[_Metric]]]:
    emotion, sentiment = evaluation.emotion, evaluation.sentiment
    if emotion.count:
        extra = [_Metric("Micro F1 without neutral", f"{emotion.micro_f1_without_neutral:.1f}")]
        if calibration := evaluation.calibration:
            extra.append(_Metric("Calibration error", f"{calibration.error:.3f}"))
        yield "Emotion", emotion, _list_metrics(emotion, extra)
    if sentiment.count:
        extra = []
        if evaluation.shift_f1 is not None:
            extra.append(_Metric("Shift F1", f"{evaluation.shift_f1:.1f}"))
        if calibration := evaluation.shift_calibration:
            extra.append(_Metric("Shift calibration error", f"{calibration.error:.3f}"))
        yield "Sentiment", sentiment, _list_metrics(sentiment, extra)


def _list_metrics(scores: Scores, extra_metrics: Sequence[_Metric]) -> list[_Metric]:
    interval = "95% interval {:.1f} to {:.1f}".format(*scores.interval) if scores.interval else ""
    return [
        _Metric("Weighted F1", f"{scores.weighted_f1:.1f}", interval),
        _Metric("Accuracy", f"{scores.accuracy:.1f}"),
        _Metric("Macro F1", f"{scores.macro_f1:.1f}"),
        *extra_metrics,
        _Metric("Labelled rows", f"{scores.count:,}"),
    ]


def _build_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for index, title in enumerate(map(format_single_line, header)):
        table.add_column(title, justify="right" if index else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(format_single_line, row))
    return table
