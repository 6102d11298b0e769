"""From scores to labels that do not contradict each other."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emocue.core.conversation import Conversation
from emocue.core.labels import SENTIMENTS, Labels
from emocue.core.prediction import Prediction, Turn
from emocue.inference.batching import Flags, Floats, Integers
from emocue.inference.config import ModelConfig

Doubles = NDArray[np.float64]
_MIN_PROBABILITY = 1e-7


class TurnScores(NamedTuple):
    """The final probabilities of a conversation, with a row for each utterance."""

    present: Mapping[str, Flags]
    """By modality. An utterance that has none is not labelled."""
    emotion: Doubles
    sentiment: Doubles
    shift: Doubles
    without: Mapping[str, Doubles]
    """`emotion` without a modality or the context; NaN where that does not apply."""


def compute_log(probabilities: Floats | Doubles) -> Doubles:
    """Return finite logarithms, also where `probabilities` are zero."""
    return np.asarray(np.log(probabilities.astype(np.float64).clip(_MIN_PROBABILITY)))


def compute_log_odds(probabilities: Floats) -> Doubles:
    return compute_log(probabilities) - compute_log(1 - probabilities)


def softmax(logits: Doubles) -> Doubles:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def calibrate_emotions(emotion: Floats, config: ModelConfig) -> Doubles:
    """Apply the bias and temperature of `config` to the network's `emotion` probabilities."""
    bias = [config.calibration.bias.get(name, 0.0) for name in config.labels]
    return softmax((compute_log(emotion) + bias) / config.calibration.temperature)


def calibrate_shifts(shift: Floats, config: ModelConfig) -> Doubles:
    """Apply the Platt scaling of `config` to the network's `shift` probabilities."""
    log_odds = config.calibration.shift_scale * compute_log_odds(shift)
    return np.asarray(1 / (1 + np.exp(-log_odds - config.calibration.shift_bias)))


def decode_prediction(
    conversation: Conversation, scores: TurnScores, config: ModelConfig
) -> Prediction:
    """Build the turns of a conversation.

    Args:
        conversation: The utterances that `scores` describe.
        scores: Their calibrated and fused probabilities.
        config: The model's labels and main task.
    """
    names = tuple(config.labels)
    emotions, sentiments = (
        indices.tolist()
        for indices in select_consistent_labels(scores.emotion, scores.sentiment, config)
    )
    valences = scores.sentiment[:, 2] - scores.sentiment[:, 0]
    turns, previous = [], None
    for row, utterance in enumerate(conversation.utterances):
        modalities = tuple(name for name, flags in scores.present.items() if flags[row])
        if not modalities:
            turns.append(Turn(conversation.id, row, utterance))
            continue
        probabilities = dict(zip(names, scores.emotion[row].tolist(), strict=True))
        turns.append(
            Turn(
                conversation.id,
                row,
                utterance,
                emotion=names[emotions[row]],
                confidence=probabilities[names[emotions[row]]],
                sentiment=SENTIMENTS[sentiments[row]],
                shift=None if previous is None else sentiments[row] != sentiments[previous],
                shift_probability=None if previous is None else float(scores.shift[row]),
                modalities=modalities,
                probabilities=probabilities,
                valence=float(valences[row]),
                without={
                    name: dict(zip(names, values[row].tolist(), strict=True))
                    for name, values in scores.without.items()
                    if not np.isnan(values[row, 0])
                },
            )
        )
        previous = row
    return Prediction(conversation, tuple(turns), names)


def select_consistent_labels(
    emotion: Doubles | Floats, sentiment: Doubles | Floats, config: ModelConfig
) -> tuple[Integers, Integers]:
    """Return emotion and sentiment indices. The main task decides, and the other agrees with it.

    Args:
        emotion: `[turns, emotions]` probabilities.
        sentiment: `[turns, 3]` probabilities.
        config: The model's labels and main task.
    """
    compatible = np.array(Labels(config.labels).build_compatibility_matrix())
    if config.settings.task == "emotion":
        emotions = emotion.argmax(1)
        sentiments = np.where(compatible[emotions], sentiment, -1).argmax(1)
    else:
        sentiments = np.where(compatible.any(0), sentiment, -1).argmax(1)
        emotions = np.where(compatible.T[sentiments], emotion, -1).argmax(1)
    return emotions, sentiments
