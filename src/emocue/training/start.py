"""The model that a run starts from, and what the new model inherits from it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from emocue.core.errors import SettingsError
from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.inference.checkpoint import Checkpoint, Weights, locate_checkpoint, read_checkpoint

logger = logging.getLogger(__name__)


def get_fixed_settings(requested: Settings) -> dict[str, Any]:
    """Return the structural settings of `requested.start`, or raise if one is contradicted."""
    if not requested.start:
        return {}
    name = requested.start[0]
    fixed = read_checkpoint(locate_checkpoint(name)).config.settings.get_structural_values()
    for key, value in fixed.items():
        if key in requested.model_fields_set and getattr(requested, key) != value:
            raise SettingsError(
                f"The model '{name}' has {key}={value!r}, which a run that starts from it "
                f"cannot change. Omit {key}, or train from scratch."
            )
    return fixed


def read_start_checkpoint(names: Sequence[str]) -> Checkpoint:
    """Return the mean of the models `names`, which must share their initial weights."""
    first, *others = models = [read_checkpoint(locate_checkpoint(name)) for name in names]
    for other in others:
        if _describe_origin(other) != _describe_origin(first):
            raise SettingsError(
                f"The weights of '{first.name}' and '{other.name}' cannot be averaged. Train them "
                "with the same labels, inputs and network, and the same initial_seed or start."
            )
    weights = {
        name: np.mean([m.weights[name] for m in models], axis=0, dtype=float).astype(values.dtype)
        for name, values in first.weights.items()
        if name != "seen"
    }
    seen = np.unique(np.concatenate([model.weights["seen"] for model in models]))
    return replace(first, weights=weights | {"seen": seen})


def merge_labels(start: Checkpoint, labels: Labels, keep_labels: bool | None) -> Labels:
    """Add the starting model's emotions to the data's, unless those are a scheme of their own.

    Args:
        start: The model to adapt.
        labels: The labels of the new data.
        keep_labels: Overrides the decision. By default the data has its own scheme when `start`
            lacks more than half of its emotions, not counting neutral, which most schemes share.
    """
    if keep_labels is None:
        emotions = set(labels.emotions) - {"neutral"}
        keep_labels = 2 * len(emotions & start.config.labels.keys()) >= len(emotions)
    logger.info("The starting model's emotions are %s.", "kept" if keep_labels else "replaced")
    if not keep_labels:
        return labels
    return Labels(dict(sorted({**start.config.labels, **labels.polarities}.items())))


def inherit_weights(start: Checkpoint, labels: Labels) -> Weights:
    """Return the weights of `start`, with an emotion head for `labels`.

    A new emotion's row is the mean of the rows of the emotions with its sentiment.
    """
    old = start.config.labels
    mixture = np.array(
        [
            [name == other if name in old else set(allowed) >= set(old[other]) for other in old]
            for name, allowed in labels.polarities.items()
        ],
        dtype=np.float32,
    )
    mixture /= np.maximum(mixture.sum(1, keepdims=True), 1)
    return {
        name: mixture @ values if name.startswith("network.heads.emotion.") else values
        for name, values in start.weights.items()
    }


def _describe_origin(model: Checkpoint) -> tuple[object, ...]:
    config, settings = model.config, model.config.settings
    return (
        settings.get_structural_values(),
        config.labels,
        config.modalities,
        settings.start or settings.weights_seed,
    )
