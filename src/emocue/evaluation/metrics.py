"""Scoring predictions against the labels that came with the data."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import InputError
from emocue.core.labels import SENTIMENTS, Labels
from emocue.core.prediction import Prediction
from emocue.evaluation.scores import Bin, Calibration, ClassScore, Evaluation, Mistake, Scores

__all__ = ["Evaluation", "Scores", "compute_weighted_f1", "pool_scores", "score"]

BOOTSTRAP_SAMPLES = 1000
CALIBRATION_BINS = 10
MAX_MISTAKES = 20
MAX_UNKNOWN_LABELS = 100
"""A column with more unknown values does not hold labels, and its confusion matrix is huge."""
_MAX_DRAWS_PER_BATCH = 2_000_000

Counts = NDArray[np.float64]
"""[..., 3, classes]: the true positives, true rows and predicted rows of each class."""


class _Row(NamedTuple):
    conversation: int
    truth: str
    predicted: str | None


def compute_weighted_f1(truth: Sequence[str], predicted: Sequence[str]) -> float:
    """Return the F1 of `predicted`, from 0 to 100, with classes weighted by support in `truth`."""
    rows = [_Row(0, *pair) for pair in zip(truth, predicted, strict=True)]
    return _compute_scores(rows, ()).weighted_f1 if rows else 0.0


def pool_scores(parts: Sequence[Scores]) -> Scores:
    """Score the rows of all `parts` together. The result of several parts has no `interval`."""
    if len(parts) == 1:
        return parts[0]
    rows: list[_Row] = []
    for part in parts:
        for (truth, scores), counts in zip(part.classes.items(), part.confusion, strict=True):
            unpredicted_count = scores.support - sum(counts)
            for name, count in zip(
                [*part.classes, None], [*counts, unpredicted_count], strict=True
            ):
                rows += [_Row(0, truth, name)] * count
    return _compute_scores(rows, list(dict.fromkeys(n for part in parts for n in part.classes)))


def score(
    predictions: Sequence[Prediction],
    labels: Labels,
    *,
    notes: Sequence[str] = (),
    model: str | None = None,
    data: str | None = None,
) -> Evaluation:
    """Score the rows that have a label. A labelled row without a prediction counts as wrong.

    Args:
        predictions: Turns whose utterances carry the true labels.
        labels: The model's label set.
        notes: Caveats to list before the computed ones.
        model: The model's name, for display.
        data: The name of the data, for display.
    """
    emotions, sentiments, confidences = [], [], []
    for index, prediction in enumerate(predictions):
        for turn in prediction.turns:
            if truth := turn.utterance.emotion:
                emotions.append(_Row(index, truth, turn.emotion))
                if turn.confidence is not None:
                    confidences.append((turn.confidence, truth == turn.emotion))
            if truth := labels.get_sentiment(turn.utterance):
                sentiments.append(_Row(index, truth, turn.sentiment))
    source = (predictions and predictions[0].conversation.source) or "The data"
    if not emotions and not sentiments:
        raise InputError(
            f"{source}: no row has a label, so there is nothing to score. "
            'Add an "emotion" column, or name it with `columns={"emotion": "NAME"}`.'
        )
    _check_classes(str(source), "emotion", emotions, labels.emotions)
    _check_classes(str(source), "sentiment", sentiments, SENTIMENTS)

    emotion = _compute_scores(emotions, labels.emotions)
    sentiment = _compute_scores(sentiments, SENTIMENTS)
    shifts = list(_iterate_shifts(predictions, labels))
    positive_count = sum(truth + predicted for truth, predicted, _ in shifts)
    true_positive_count = sum(truth and predicted for truth, predicted, _ in shifts)
    return Evaluation(
        conversations=len({row.conversation for row in emotions + sentiments}),
        emotion=emotion,
        sentiment=sentiment,
        shift_f1=200 * true_positive_count / positive_count if positive_count else None,
        calibration=_measure_calibration(confidences),
        shift_calibration=_measure_calibration(
            [(p, truth) for truth, _, p in shifts if p is not None]
        ),
        mistakes=tuple(
            heapq.nlargest(MAX_MISTAKES, _iterate_mistakes(predictions), lambda m: m.confidence)
        ),
        notes=(
            *notes,
            *_describe_class_problems("emotion", emotion, labels.emotions),
            *_describe_class_problems("sentiment", sentiment, SENTIMENTS),
            *_describe_missing_predictions(emotions or sentiments),
        ),
        model=model,
        data=data,
    )


def _check_classes(source: str, task: str, rows: Sequence[_Row], known: Sequence[str]) -> None:
    unknown = {row.truth for row in rows}.difference(known)
    if len(unknown) > MAX_UNKNOWN_LABELS:
        raise InputError(
            f"{source}: the {task} column has {len(unknown):,} values that the model does not "
            f"know, such as {min(unknown)[:40]!r}, which is too many to be labels. Name the "
            f'column of labels with `columns={{"{task}": "NAME"}}`.'
        )


def _compute_scores(rows: Sequence[_Row], order: Sequence[str]) -> Scores:
    if not rows:
        return Scores(0, math.nan, math.nan, math.nan, math.nan, None, {}, ())
    seen = {label for row in rows for label in (row.truth, row.predicted) if label is not None}
    names = [name for name in order if name in seen] + sorted(seen.difference(order))
    size = len(names)
    indexes = {name: index for index, name in enumerate([*names, None])}
    truth = np.array([indexes[row.truth] for row in rows])
    predicted = np.array([indexes[row.predicted] for row in rows])
    _, conversation_indexes = np.unique([row.conversation for row in rows], return_inverse=True)

    counts = np.zeros((conversation_indexes.max() + 1, 3, size + 1))  # Last: no prediction.
    np.add.at(counts[:, 0], (conversation_indexes, truth), truth == predicted)
    np.add.at(counts[:, 1], (conversation_indexes, truth), 1)
    np.add.at(counts[:, 2], (conversation_indexes, predicted), 1)
    counts = counts[..., :size]
    confusion = np.zeros((size, size + 1), dtype=np.int64)
    np.add.at(confusion, (truth, predicted), 1)

    total = counts.sum(axis=0)
    true_positives, support, predicted_counts = total
    precision, recall, f1 = (
        _compute_percentage(true_positives, predicted_counts),
        _compute_percentage(true_positives, support),
        _compute_f1(total),
    )
    emotional = total[:, [name != "neutral" for name in names]].sum(axis=1, keepdims=True)
    return Scores(
        count=len(rows),
        accuracy=float(100 * true_positives.sum() / len(rows)),
        weighted_f1=float(_average_f1_by_support(total)),
        macro_f1=float(f1.mean()),
        micro_f1_without_neutral=float(_compute_f1(emotional)[0]),
        interval=_bootstrap_interval(counts),
        classes={
            name: ClassScore(
                float(precision[c]),
                float(recall[c]),
                float(f1[c]),
                int(support[c]),
                int(predicted_counts[c]),
            )
            for c, name in enumerate(names)
        },
        confusion=tuple(map(tuple, confusion[:, :size].tolist())),
    )


def _compute_percentage(
    part: NDArray[np.float64], total: NDArray[np.float64]
) -> NDArray[np.float64]:
    return 100 * part / np.maximum(total, 1)


def _compute_f1(counts: Counts) -> NDArray[np.float64]:
    return _compute_percentage(2 * counts[..., 0, :], counts[..., 1, :] + counts[..., 2, :])


def _average_f1_by_support(counts: Counts) -> NDArray[np.float64]:
    return np.asarray(np.average(_compute_f1(counts), weights=counts[..., 1, :], axis=-1))


def _bootstrap_interval(counts: Counts) -> tuple[float, float] | None:
    """Resample whole conversations, since the turns of one are not independent."""
    count = len(counts)
    if count < 2:
        return None
    random = np.random.default_rng(0)
    step = max(1, _MAX_DRAWS_PER_BATCH // count)
    f1_samples = []
    for offset in range(0, BOOTSTRAP_SAMPLES, step):
        samples = min(step, BOOTSTRAP_SAMPLES - offset)
        draws = random.integers(count, size=(samples, count)) + count * np.arange(samples)[:, None]
        draw_counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(samples, count)
        f1_samples.append(_average_f1_by_support(np.tensordot(draw_counts, counts, axes=1)))
    low, high = np.percentile(np.concatenate(f1_samples), [2.5, 97.5])
    return float(low), float(high)


def _iterate_shifts(
    predictions: Sequence[Prediction], labels: Labels
) -> Iterator[tuple[bool, bool, float | None]]:
    """Yield the true shift, the predicted one and its probability, where both turns have labels."""
    for prediction in predictions:
        labelled = (turn for turn in prediction.turns if turn.sentiment)
        truths = ((labels.get_sentiment(turn.utterance), turn) for turn in labelled)
        for (previous, _), (current, turn) in pairwise(truths):
            if previous and current and turn.shift is not None:
                yield previous != current, bool(turn.shift), turn.shift_probability


def _measure_calibration(outcomes: Sequence[tuple[float, bool]]) -> Calibration | None:
    if not outcomes:
        return None
    probabilities, events = np.array(outcomes, dtype=np.float64).T
    bin_indexes = np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    bins = []
    for index in np.unique(bin_indexes).tolist():
        mask = bin_indexes == index
        means = float(probabilities[mask].mean()), float(events[mask].mean())
        bins.append(
            Bin(index / CALIBRATION_BINS, (index + 1) / CALIBRATION_BINS, int(mask.sum()), *means)
        )
    error = sum(b.count * abs(b.probability - b.frequency) for b in bins) / len(outcomes)
    return Calibration(error, tuple(bins))


def _iterate_mistakes(predictions: Sequence[Prediction]) -> Iterator[Mistake]:
    for prediction in predictions:
        previous = None
        for turn in prediction.turns:
            truth = turn.utterance.emotion
            if truth and turn.emotion and truth != turn.emotion:
                yield Mistake(
                    conversation=turn.conversation,
                    index=turn.index,
                    speaker=turn.speaker,
                    text=turn.text,
                    previous=previous,
                    truth=truth,
                    predicted=turn.emotion,
                    confidence=float(turn.confidence or 0),
                )
            previous = turn.text


def _describe_class_problems(task: str, scores: Scores, known: Sequence[str]) -> Iterator[str]:
    if not scores.count:
        yield f"The data has no {task} labels, so {task} is not scored."
    support = Counter({name: c.support for name, c in scores.classes.items()})
    if unpredicted := [n for n, c in scores.classes.items() if n in known and not c.predicted]:
        yield f"The model never predicts the {task} {_format_classes(unpredicted, support)}."
    if unknown := [name for name, rows in support.most_common() if rows and name not in known]:
        yield (
            f"The model does not know the {task} {_format_classes(unknown, support)}; "
            f"those rows count as wrong. It knows {', '.join(known)}."
        )


def _describe_missing_predictions(rows: Sequence[_Row]) -> Iterator[str]:
    if count := sum(row.predicted is None for row in rows):
        yield (
            f"{count:,} of {len(rows):,} labelled rows got no prediction, having no words, voice "
            "or face that the model could use; they count as wrong."
        )


def _format_classes(names: Sequence[str], support: Counter[str], max_count: int = 8) -> str:
    shown = [f"{n!r} ({support[n]:,} row{'s' * (support[n] != 1)})" for n in names[:max_count]]
    return ", ".join(shown) + (
        f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    )
