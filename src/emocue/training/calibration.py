"""Fitting a model's class bias, temperature and shift scaling on the dev split."""

from collections.abc import Sequence

import numpy as np

from emocue.inference.batching import Integers
from emocue.inference.config import Calibration, ModelConfig
from emocue.inference.decoding import Doubles, compute_log, compute_log_odds, softmax
from emocue.inference.runtime import Scores
from emocue.networks.batch import IGNORE
from emocue.training.examples import TrainingExample

_TEMPERATURES = np.geomspace(0.25, 8, 101)
_SHIFT_BIASES = np.linspace(-2, 2, 41)
_BIAS_SCALES = np.arange(-6, 11) / 20
"""The candidate factors of a class's log inverse frequency, whose product is its bias."""
_ARGMAX_TEMPERATURE = 0.1
"""Smooths the argmax in F1, so that a few near ties cannot determine the class bias."""
_PENALTY_NATS = 2.0
"""The L2 penalty, in nats over all of dev, which limits overfitting to a small dev split."""


def fit_calibration(
    scores: Sequence[Scores],
    dev: Sequence[TrainingExample],
    train: Sequence[TrainingExample],
    config: ModelConfig,
) -> Calibration:
    """Return the calibration that fits the dev labels best.

    Args:
        scores: The model's uncalibrated scores for each conversation of `dev`.
        dev: The dev examples.
        train: The training examples, which give the class frequencies.
        config: The model's labels and settings.
    """
    targets = np.concatenate([example.emotion for example in dev])
    logits = compute_log(np.concatenate([each.emotion for each in scores]))[targets != IGNORE]
    targets = targets[targets != IGNORE]
    bias = np.zeros(logits.shape[1])
    if config.settings.favour_rare:
        bias = _fit_class_bias(logits, targets, train)
    temperature = min(
        _TEMPERATURES,
        key=lambda t: (
            _compute_log_loss((logits + bias) / t, targets) + _PENALTY_NATS * np.log(t) ** 2
        ),
    )
    scale, offset = _fit_shifts(scores, dev)
    return Calibration(
        temperature=round(temperature, 4),
        bias={name: round(b, 4) for name, b in zip(config.labels, bias, strict=True) if b},
        shift_scale=round(scale, 4),
        shift_bias=round(offset, 4),
    )


def _fit_class_bias(
    logits: Doubles, targets: Integers, train: Sequence[TrainingExample]
) -> Doubles:
    """Return the rare-class bias that maximizes F1. It can be negative, to cancel a teacher's.

    Dev is small, so its rows are weighted to give each emotion its share of the training labels.
    """
    classes = np.arange(logits.shape[1])
    counts = sum((example.emotion[:, None] == classes).sum(0) for example in train) + np.ones(1)
    one_hot = targets[:, None] == classes
    weighted = one_hot * counts / np.maximum(one_hot.sum(0), 1)  # [rows, classes]
    support = weighted.sum(0)

    def compute_objective(bias: Doubles) -> float:
        """Return weighted F1 plus a quarter of macro F1, which rewards the rare classes."""
        predicted = softmax((logits + bias) / _ARGMAX_TEMPERATURE)
        f1 = 2 * (weighted * predicted).sum(0) / (support + weighted.sum(1) @ predicted + 1e-9)
        return float(np.average(f1, weights=support) + f1[support > 0].mean() / 4)

    biases: list[Doubles] = [scale * np.log(counts.max() / counts) for scale in _BIAS_SCALES]
    return max(biases, key=compute_objective)


def _compute_log_loss(logits: Doubles, targets: Integers) -> float:
    """Return the binary log loss of the confidence as a predictor of a correct label."""
    confidence = softmax(logits).max(1)
    return float(
        -compute_log(np.where(logits.argmax(1) == targets, confidence, 1 - confidence)).sum()
    )


def _fit_shifts(scores: Sequence[Scores], dev: Sequence[TrainingExample]) -> tuple[float, float]:
    """Return Platt scaling's scale and bias, from adjacent rows with known sentiments."""
    before = np.concatenate([example.sentiment[:-1] for example in dev])
    after = np.concatenate([example.sentiment[1:] for example in dev])
    known = (before != IGNORE) & (after != IGNORE)
    log_odds = compute_log_odds(np.concatenate([each.shift[1:] for each in scores]))[known]
    sign = np.where(before != after, -1, 1)[known]

    def compute_loss(parameters: tuple[float, float]) -> float:
        scale, bias = parameters
        log_loss = np.logaddexp(0, sign * (scale * log_odds + bias)).sum()
        return float(log_loss + _PENALTY_NATS * (np.log(scale) ** 2 + bias**2))

    return min(((1 / t, b) for t in _TEMPERATURES[::4] for b in _SHIFT_BIASES), key=compute_loss)
