"""Checking a conversation against a model's modalities, and standardising its features."""

import hashlib
import re
from collections.abc import Collection, Iterable

import numpy as np

from emocue.core.conversation import Conversation, Features
from emocue.core.errors import InputError
from emocue.inference.batching import Example, Floats, number_speakers
from emocue.inference.checkpoint import Checkpoint, Weights
from emocue.inference.config import Modality, ModelConfig
from emocue.inference.prosody import normalise_prosody

MAX_STANDARD_SCORE = 6
"""Standardised values are clipped here, so that one outlier cannot decide a label."""
MIN_FINGERPRINT_WORDS = 8
"""Shorter conversations recur by chance, so they are no sign of overlap with training data."""


def build_example(
    conversation: Conversation, checkpoint: Checkpoint, modalities: Collection[str] | None = None
) -> Example:
    """Build the network's input. Rows for a fused classifier are no part of it.

    Args:
        conversation: The utterances and their features.
        checkpoint: The network's modalities and their scaling.
        modalities: The modalities to use; by default, all.
    """
    config, count = checkpoint.config, len(conversation)
    texts = [utterance.text for utterance in conversation.utterances]
    features, present = {}, {}
    for name, modality in config.modalities.items():
        used = modalities is None or name in modalities
        supplied = conversation.features.get(name)
        if used and supplied and not config.is_classifier_input(name, supplied):
            values = get_feature_matrix(conversation, name, config)
            features[name] = standardise_features(values, name, checkpoint.weights)
            present[name] = supplied.present
        elif name == "text" and modality.encoder and not supplied:
            present[name] = np.array([used and bool(text.strip()) for text in texts], dtype=bool)
        else:
            features[name] = np.broadcast_to(
                np.float32(0), (count, get_input_width(checkpoint, name))
            )
            present[name] = np.zeros(count, dtype=bool)

    rows = np.flatnonzero(np.any(list(present.values()), axis=0))
    selection = rows if len(rows) < count else slice(None)
    return Example(
        rows,
        [texts[row] for row in rows],
        number_speakers(conversation.utterances[row].speaker for row in rows),
        {name: values[selection] for name, values in features.items()},
        {name: flags[selection] for name, flags in present.items()},
    )


def get_feature_matrix(conversation: Conversation, name: str, config: ModelConfig) -> Floats:
    """Return the rows of the modality `name` in the column order of `config`, NaN where absent."""
    features, modality = conversation.features[name], config.modalities[name]
    if name == "text" and config.tuned:
        raise InputError(
            "This model reads the words with its own tuned encoder, so it cannot take precomputed "
            "text features. Leave them out, or train a model on them."
        )
    values = _align_columns(features, name, modality)
    if not features.present.all():
        values = np.where(features.present[:, None], values, np.float32("nan"))
    if modality.encoder and modality.encoder.name == "prosody":
        return normalise_prosody(
            values, number_speakers(u.speaker for u in conversation.utterances)
        )
    return values


def _align_columns(features: Features, name: str, modality: Modality) -> Floats:
    width = features.values.shape[1]
    if features.columns and modality.columns and features.columns != modality.columns:
        indices = {column.strip().casefold(): i for i, column in enumerate(features.columns)}
        expected = [column.strip().casefold() for column in modality.columns]
        if missing := [column for column in expected if column not in indices]:
            raise InputError(
                f"The {name} features ({width} columns) lack {len(missing)} of the "
                f"{modality.width} columns that the model was trained on: "
                f"{', '.join(missing[:8])}. Give those columns, or train a model on yours."
            )
        return features.values[:, [indices[column] for column in expected]]
    if width != modality.width:
        raise InputError(
            f"The {name} features are {width} wide, but the model was trained on a width of "
            f"{modality.width}. Give features made in the same way, or train a model on yours."
        )
    return features.values


def get_input_width(checkpoint: Checkpoint, name: str) -> int:
    """Return the width of the modality `name` at the input of the network of `checkpoint`."""
    scaling = checkpoint.weights.get(f"scaling.{name}")
    return checkpoint.config.modalities[name].width if scaling is None else scaling.shape[1]


def fit_scaling(matrices: Iterable[Floats]) -> Floats:
    """Return `[2, width]`: each column's mean and standard deviation in `matrices`, without NaN."""
    count, total, squares = np.zeros((3, 1))
    for values in matrices:
        count = count + np.isfinite(values).sum(0)
        total = total + np.nansum(values, 0, dtype=np.float64)
        squares = squares + np.nansum(np.square(values, dtype=np.float64), 0)
    mean = total / np.maximum(count, 1)
    deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    # The network has learnt nothing about a constant column, so it is scaled to zero.
    deviation[deviation <= 1e-6 * np.abs(mean)] = np.inf
    return np.stack([mean, deviation]).astype(np.float32)


def standardise_features(values: Floats, name: str, weights: Weights) -> Floats:
    """Scale `values` by the statistics of modality `name` in `weights`, if any. NaN becomes 0."""
    if f"scaling.{name}" not in weights:
        return values
    mean, deviation = weights[f"scaling.{name}"]
    scaled: Floats = values - mean
    scaled /= deviation
    scaled[np.isnan(scaled)] = 0
    return scaled.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE, out=scaled)


def fingerprint_conversation(conversation: Conversation) -> int | None:
    """Return a 63-bit hash of the content of `conversation`, or None if it is too short."""
    words = re.findall(r"\w+", " ".join(u.text for u in conversation.utterances).casefold())
    if len(words) >= MIN_FINGERPRINT_WORDS:
        content = " ".join(words).encode()
    elif words or not conversation.features:
        return None
    else:
        content = conversation.features[min(conversation.features)].values.tobytes()
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 1


def count_seen(conversations: Iterable[Conversation], checkpoint: Checkpoint) -> int:
    """Return how many of `conversations` the model `checkpoint` was trained on."""
    seen = set(checkpoint.weights["seen"].tolist())
    return sum(fingerprint_conversation(conversation) in seen for conversation in conversations)
