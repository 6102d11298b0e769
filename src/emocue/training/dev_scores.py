"""The dev figures that select a checkpoint."""

from collections.abc import Sequence

import numpy as np

from emocue.core.errors import warn
from emocue.evaluation.metrics import compute_weighted_f1
from emocue.inference.checkpoint import Epoch
from emocue.inference.config import ModelConfig
from emocue.inference.decoding import compute_log, select_consistent_labels
from emocue.inference.runtime import Scores
from emocue.networks.batch import IGNORE
from emocue.training.examples import TrainingExample


def compute_dev_figures(
    scores: Sequence[Scores], examples: Sequence[TrainingExample], config: ModelConfig
) -> Epoch:
    """Compute each task's weighted F1, and the log loss of the emotions.

    Args:
        scores: The network's output for each example.
        examples: The labelled dev examples.
        config: The model's labels and main task.
    """
    emotion = np.concatenate([own.emotion for own in scores])
    sentiment = np.concatenate([own.sentiment for own in scores])
    targets = [
        np.concatenate([example.emotion for example in examples]),
        np.concatenate([example.sentiment for example in examples]),
    ]
    predictions = select_consistent_labels(emotion, sentiment, config)
    figures = {}
    for task, target, predicted in zip(("emotion", "sentiment"), targets, predictions, strict=True):
        labelled = target != IGNORE
        names = (list(map(str, labels[labelled])) for labels in (target, predicted))
        figures[f"dev_{task}"] = round(compute_weighted_f1(*names), 3)
    labelled = targets[0] != IGNORE
    loss = -compute_log(emotion[labelled, targets[0][labelled]]).mean()
    return figures | {"dev_loss": round(float(loss), 4)}


def warn_if_constant(scores: Sequence[Scores], examples: Sequence[TrainingExample]) -> None:
    """Warn of a model that predicts one class, whose dev score is high on imbalanced data.

    Args:
        scores: The network's output for each example.
        examples: The labelled dev examples.
    """
    predicted = np.concatenate([own.emotion.argmax(1) for own in scores])
    target = np.concatenate([example.emotion for example in examples])
    if np.ptp(predicted) == 0 and np.ptp(target[target != IGNORE]) > 0:
        warn(
            "The model gives every dev turn the same emotion, so it may have learnt nothing. "
            "Label more turns, adapt the base model, raise epochs or lower the learning rates."
        )
