"""A study's plots: sweeps, confusion matrices and t-SNE."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from emocue.evaluation.scores import Scores
from emocue.studies.results import DEV, Projection, Row, StudyResult
from emocue.studies.statistics import Summary, summarise_values
from emocue.studies.study import format_grid_point
from emocue.studies.tables import get_weighted_f1
from emocue.writers.palette import assign_styles

_LOG_RATIO = 100
"""An axis whose largest value is this many times its smallest is drawn on a log scale."""


def save_figures(result: StudyResult, directory: Path, *, confusion: bool, tsne: bool) -> None:
    """Save the plots of `result` in `directory`; `confusion` and `tsne` are as in the study."""
    with rc_context({"text.parse_math": False, "figure.constrained_layout.use": True}):
        for name, figure in _iterate_figures(result, confusion, tsne):
            stem = re.sub(r"\W+", "-", name.lower()).strip("-")[:100]
            figure.savefig(directory / f"{stem}.png", dpi=200)


def _iterate_figures(
    result: StudyResult, confusion: bool, tsne: bool
) -> Iterator[tuple[str, Figure]]:
    for axis in result.rows[0].variant.point:
        values = [row.variant.point[axis] for row in result.rows]
        if len(set(map(str, values))) > 1 and all(type(v) in (int, float) for v in values):
            yield f"sweep {axis}", _plot_sweep(result, axis)
    for number, row in enumerate(result.rows, start=1):
        name, evaluation = row.variant.name, result.main_evaluation
        scores = result.scores(row, evaluation, result.get_main_task(row))
        if confusion and scores:
            title = f"{name}: {evaluation}, {len(scores)} seed{'s' * (len(scores) > 1)}"
            yield f"confusion {number} {name}", _plot_confusion(title, list(scores.values()))
        projections = (run.result.projections.get(run.keys[evaluation]) for run in row.runs)
        if tsne and (projection := next(filter(None, projections), None)) and projection.labels:
            yield f"tsne {number} {name}", _plot_tsne(f"{name}: {evaluation}", projection)


def _format_line_label(row: Row, axis: str) -> str:
    others = {name: value for name, value in row.variant.point.items() if name != axis}
    return ", ".join(filter(None, [row.variant.family, format_grid_point(others)]))


def _plot_sweep(result: StudyResult, axis: str) -> Figure:
    evaluations = list(dict.fromkeys([DEV, result.main_evaluation]))
    values = [row.variant.point[axis] for row in result.rows]
    figure = Figure(figsize=(5 * len(evaluations), 3.8))
    panels = figure.subplots(1, len(evaluations), sharey=True, squeeze=False)[0]
    for evaluation, panel in zip(evaluations, panels, strict=True):
        lines: dict[str, dict[float, Summary]] = defaultdict(dict)
        for value, row in zip(values, result.rows, strict=True):
            if f1 := summarise_values(
                get_weighted_f1(result, row, evaluation, result.get_main_task(row)).values()
            ):
                lines[_format_line_label(row, axis)][value] = f1
        handles = []
        for points in lines.values():
            xs = sorted(points)
            means, errors = [points[x].mean for x in xs], [points[x].deviation or 0 for x in xs]
            handles.append(panel.errorbar(xs, means, errors, marker="o", capsize=3))
        panel.set(
            title=evaluation.capitalize(), xlabel=axis, ylabel="Weighted F1 (mean ± deviation)"
        )
        panel.grid(alpha=0.3)
        if 0 < _LOG_RATIO * min(values) <= max(values):
            panel.set_xscale("log")
            panel.set_xticks(sorted(set(values)), [f"{v:g}" for v in sorted(set(values))])
            panel.minorticks_off()
        elif all(isinstance(value, int) for value in values):
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        if any(lines):
            panel.legend(handles, list(lines))
    figure.suptitle(result.title, wrap=True)
    return figure


def _pool_confusion(runs: Sequence[Scores]) -> tuple[list[str], np.ndarray]:
    """The classes, and [true, predicted] as percentages of each true class over all runs."""
    names = list(dict.fromkeys(name for scores in runs for name in scores.classes))
    counts = np.zeros((len(names), len(names)))
    for scores in runs:
        indexes = [names.index(name) for name in scores.classes]
        counts[np.ix_(indexes, indexes)] += scores.confusion
    return names, 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _plot_confusion(title: str, runs: Sequence[Scores]) -> Figure:
    names, shares = _pool_confusion(runs)
    side = max(4, 1.5 + 0.5 * len(names))
    figure = Figure(figsize=(side, side))
    panel = figure.subplots()
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for (y, x), share in np.ndenumerate(shares):
        colour = "white" if share > 55 else "black"
        panel.text(x, y, f"{share:.0f}", ha="center", va="center", color=colour)
    panel.set_xticks(range(len(names)), names, rotation=45, ha="right")
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel="Predicted (% of the true class)", ylabel="True")
    figure.suptitle(title, wrap=True)
    return figure


def _plot_tsne(title: str, projection: Projection) -> Figure:
    figure = Figure(figsize=(10, 4.6))
    colours = {
        name: style.colour for name, style in assign_styles(sorted(set(projection.labels))).items()
    }
    stages = {"Before the network": projection.before, "After the network": projection.after}
    for panel, (stage, points) in zip(figure.subplots(1, 2), stages.items(), strict=True):
        x, y = np.transpose(points)
        panel.scatter(x, y, s=8, c=[colours[label] for label in projection.labels], linewidths=0)
        panel.set(title=stage, xticks=[], yticks=[])
    handles = [panel.scatter([], [], color=colour) for colour in colours.values()]
    figure.legend(handles, list(colours), loc="outside right center")
    figure.suptitle(title, wrap=True)
    return figure
