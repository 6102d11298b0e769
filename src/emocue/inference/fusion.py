"""Late fusion: the evidence of the voice and face classifiers updates the network's probabilities.

Each classifier in turn smooths the probabilities, multiplies them by its bounded odds, and
renormalizes them. It does so among the emotions that it has learnt, and so leaves the probability
of any other emotion unchanged.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from emocue.core.conversation import Conversation
from emocue.core.errors import ModelError
from emocue.core.labels import Labels
from emocue.inference.batching import Flags, Floats, Integers, number_speakers
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.config import ClassifierFusion, ModelConfig
from emocue.inference.decoding import Doubles, compute_log, softmax

FUSION_ORDER = ("visual", "audio")
"""The last prevails in a conflict: the voice is the speaker's, and the face may not be."""


class MediaClassifier(NamedTuple):
    """A classifier of one encoder's feature rows."""

    emotions: Sequence[str]
    compute_log_odds: Callable[[Floats, Integers], Floats]
    """Maps a conversation's rows and speakers to `[turns, emotions]` log-odds against neutral."""


class Evidence(NamedTuple):
    """One classifier's output for a conversation, in terms of the model's emotions."""

    present: Flags
    """`[utterances]`"""
    is_learnt: Flags
    """`[emotions]`"""
    log_odds: Doubles
    """`[present utterances, learnt emotions]`"""


def get_head_key(modality: str, emotion: str) -> str:
    """Return the name in a checkpoint's weights of the row that `train` fitted for an emotion."""
    return f"fusion.{modality}.{emotion}"


def build_head_inputs(
    conversation: Conversation, modality: str, classifier: MediaClassifier, use_context: bool = True
) -> Floats:
    """Return `[present utterances, 1 + emotions + width]`: one, the log-odds and the feature row.

    Args:
        conversation: Holds the classifier's feature rows.
        modality: Their key in its `features`.
        classifier: The classifier of those rows.
        use_context: Whether a turn is compared with the same speaker's other turns.
    """
    features = conversation.features[modality]
    rows = features.values[features.present]
    speakers = number_speakers(u.speaker for u in conversation.utterances)[features.present]
    log_odds = classifier.compute_log_odds(rows, speakers if use_context else np.arange(len(rows)))
    return np.hstack([np.ones((len(rows), 1), np.float32), log_odds, rows], dtype=np.float32)


def get_head(
    checkpoint: Checkpoint, modality: str, classifier: MediaClassifier, width: int
) -> dict[str, Floats]:
    """Return the row of `width` weights that maps head inputs to each emotion's log-odds.

    These are the checkpoint's adapted rows if it has any, and otherwise rows that select the
    log-odds of the classifier's emotion of the same name.
    """
    emotions, weights = checkpoint.config.labels, checkpoint.weights
    head = {e: weights[key] for e in emotions if (key := get_head_key(modality, e)) in weights}
    if any(row.shape != (width,) for row in head.values()):
        raise ModelError(
            f"'{checkpoint.name}' was adapted with another version of the {modality} classifier. "
            "Train it again."
        )
    identity = np.eye(len(classifier.emotions), width, k=1, dtype=np.float32)
    bundled = dict(zip(classifier.emotions, identity, strict=True))
    return head or {emotion: bundled[emotion] for emotion in emotions if emotion in bundled}


def compute_evidence(
    conversation: Conversation,
    checkpoint: Checkpoint,
    classifiers: Mapping[str, MediaClassifier],
    use_context: bool = True,
) -> dict[str, Evidence]:
    """Run each classifier for which the conversation has rows.

    Args:
        conversation: A conversation whose media has been encoded.
        checkpoint: The model's emotions and adapted heads.
        classifiers: The classifier of each modality to use.
        use_context: See `build_head_inputs`.
    """
    config, evidence = checkpoint.config, {}
    for modality, classifier in classifiers.items():
        features = conversation.features.get(modality)
        if features and config.is_classifier_input(modality, features) and features.present.any():
            inputs = build_head_inputs(conversation, modality, classifier, use_context)
            head = get_head(checkpoint, modality, classifier, inputs.shape[1])
            if len(head) > 1:
                is_learnt = np.array([emotion in head for emotion in config.labels])
                log_odds = inputs.astype(np.float64) @ np.stack(list(head.values()), axis=1)
                evidence[modality] = Evidence(features.present, is_learnt, log_odds)
    return evidence


def get_prior(config: ModelConfig) -> Doubles:
    """Return the `[emotions]` probabilities of a turn that the network cannot read."""
    frequencies = np.array([config.fusion.prior.get(emotion, 1.0) for emotion in config.labels])
    return np.asarray(frequencies / frequencies.sum())


def fuse_emotions(
    probabilities: Doubles, evidence: Mapping[str, Evidence], config: ModelConfig
) -> Doubles:
    """Return the updated `[utterances, emotions]` probabilities.

    Args:
        probabilities: The network's calibrated probabilities, or the prior where it has none.
        evidence: The result of `compute_evidence`, or a part of it.
        config: The parameters of the fusion.
    """
    fused = probabilities.copy()
    for modality in (modality for modality in FUSION_ORDER if modality in evidence):
        present, is_learnt, log_odds = evidence[modality]
        emotions = np.array(list(config.labels))[is_learnt].tolist()
        cells = np.ix_(present, is_learnt)
        fused[cells] = _apply_log_odds(
            fused[cells], log_odds, emotions, config.fusion.classifiers[modality]
        )
    return fused


def derive_sentiments(emotion: Doubles, sentiment: Doubles, config: ModelConfig) -> Doubles:
    """Return the `[turns, 3]` sentiment probabilities that fused emotions imply.

    Args:
        emotion: `[turns, emotions]` fused probabilities.
        sentiment: The network's own. They divide an emotion that has several, such as surprise.
        config: The sentiments of each emotion.
    """
    compatible = np.array(Labels(config.labels).build_compatibility_matrix())
    conditional = compatible * (sentiment[:, None] + 1e-9)  # [turns, emotions, sentiments]
    conditional /= conditional.sum(2, keepdims=True)
    return np.asarray(np.einsum("te,tes->ts", emotion, conditional))


def _apply_log_odds(
    probabilities: Doubles, log_odds: Doubles, emotions: Sequence[str], fusion: ClassifierFusion
) -> Doubles:
    is_neutral = np.array(emotions) == "neutral"
    shift = fusion.weight * log_odds + [fusion.bias.get(emotion, 0.0) for emotion in emotions]
    if is_neutral.any():  # The bounds are relative to it.
        shift -= shift[:, is_neutral]
        if fusion.max_log_odds is not None:  # Clipping would tie the strongest emotions.
            shift -= (shift.max(1, keepdims=True) - fusion.max_log_odds).clip(0)
        shift = np.where(is_neutral, 0, shift.clip(fusion.min_log_odds))
    spread = probabilities * np.where(is_neutral, fusion.neutral_smoothing, fusion.smoothing)
    smoothed = probabilities - spread + spread.mean(1, keepdims=True)
    return np.asarray(softmax(compute_log(smoothed) + shift) * probabilities.sum(1, keepdims=True))
