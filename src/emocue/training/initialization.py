"""The initial checkpoint of a run, from scratch or from a model to adapt."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.conversation import Conversation
from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.config import Fusion, Modality, ModelConfig
from emocue.inference.inputs import fingerprint_conversation, fit_scaling, get_feature_matrix
from emocue.text import language

_MIN_LANGUAGE_SHARE = 0.05
"""The share of conversations above which a language is one of the model's."""
_LANGUAGE_SAMPLE_SIZE = 300


def initialize_checkpoint(
    train: Sequence[Conversation],
    labels: Labels,
    modalities: Mapping[str, Modality],
    settings: Settings,
    start: Checkpoint | None,
) -> Checkpoint:
    """Return a checkpoint with feature scaling and fusion weights, but no network weights.

    Args:
        train: The training conversations, with their features.
        labels: The model's classes.
        modalities: The model's inputs.
        settings: The run's settings.
        start: The model to adapt, whose scaling, fusion and training fingerprints are inherited.
    """
    start_languages = start.config.languages if start else ()
    config = ModelConfig(
        labels=dict(labels.polarities),
        languages=settings.languages
        or tuple(sorted({*_detect_languages(train), *start_languages})),
        modalities=dict(modalities),
        settings=settings,
        fusion=start.config.fusion if start else Fusion(),
    )
    weights: dict[str, NDArray[Any]] = {}
    if start:
        weights |= {
            name: w for name, w in start.weights.items() if name.startswith(("scaling.", "fusion."))
        }
    for name in modalities:
        with_features = [conversation for conversation in train if name in conversation.features]
        if with_features and not start:
            weights[f"scaling.{name}"] = fit_scaling(
                get_feature_matrix(c, name, config) for c in with_features
            )
    weights["seen"] = start.weights["seen"] if start else np.zeros(0, dtype=np.int64)
    return Checkpoint(config, weights)


def _detect_languages(conversations: Sequence[Conversation]) -> list[str]:
    """The concatenated sample is also classified, since one utterance is often too short."""
    sample = conversations[:: len(conversations) // _LANGUAGE_SAMPLE_SIZE + 1]
    counts = Counter(language.detect_language(u.text for u in c.utterances) for c in sample)
    counts[language.detect_language(u.text for c in sample for u in c.utterances)] += len(sample)
    return [
        code for code, count in counts.items() if code and count > _MIN_LANGUAGE_SHARE * len(sample)
    ]


def record_training_data(
    checkpoint: Checkpoint, conversations: Iterable[Conversation]
) -> Checkpoint:
    """Return `checkpoint` with the fingerprints of `conversations` added to its training data's."""
    new = np.array(list(filter(None, map(fingerprint_conversation, conversations))), dtype=np.int64)
    seen = np.union1d(checkpoint.weights["seen"], new)
    return replace(checkpoint, weights={**checkpoint.weights, "seen": seen})
