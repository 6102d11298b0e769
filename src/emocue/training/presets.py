"""Choosing a run's settings: a preset or defaults that suit the data, then the user's own."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emocue import networks
from emocue.core.conversation import Corpus
from emocue.core.errors import SettingsError
from emocue.core.settings import Settings, validate_settings
from emocue.training.features import needs_text_encoder
from emocue.training.start import get_fixed_settings

_PRESETS = tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))
PRESETS = tuple(name for name in _PRESETS if not name.startswith("_"))
LONG_DIALOGUE_TURNS = 20
"""From this mean length on, GraphSmile gets a wider context."""
MAX_TUNED_DROPOUT = 0.3


def resolve_settings(
    corpus: Corpus, preset: str | None = None, settings: Mapping[str, Any] | None = None
) -> Settings:
    """Return the complete, validated settings of a run.

    Args:
        corpus: The data, from which defaults are derived if there is no preset.
        preset: One of `PRESETS`.
        settings: Values that override the preset's or the defaults.
    """
    values = {**get_preset_values(preset), **(settings or {})}
    values |= get_fixed_settings(validate_settings(values))
    if preset is None:
        values = {**_derive_defaults(corpus, validate_settings(values)), **values}
    resolved = validate_settings(values)
    networks.check_network_name(resolved.network)
    if not getattr(resolved, f"{resolved.task}_weight"):
        raise SettingsError(
            f"The main task is {resolved.task}, but {resolved.task}_weight is 0. "
            "Give it a weight, or set another task."
        )
    if not resolved.epochs and not resolved.start:
        raise SettingsError(
            "With epochs=0 nothing is learnt. Raise it, or name a model in `start`."
        )
    return resolved


def get_preset_values(name: str | None) -> dict[str, Any]:
    """Return the values of the preset `name`, with those that it extends."""
    if name is None:
        return {}
    if not isinstance(name, str) or name not in _PRESETS:
        raise SettingsError(f"Unknown preset '{name}'. The presets are {', '.join(PRESETS)}.")
    values = dict(_PRESETS[name])
    return {**get_preset_values(values.pop("extends", None)), **values}


def _derive_defaults(corpus: Corpus, requested: Settings) -> dict[str, Any]:
    """Choose defaults from the size of the training split and the length of its conversations."""
    conversations = corpus.train
    utterance_count = max(sum(map(len, conversations)), 1)
    length = utterance_count / max(len(conversations), 1)
    tuned = requested.tune and needs_text_encoder(conversations, requested)

    # A step sees about the same number of utterances however long the dialogues are.
    rows_per_step = min(64 if tuned else 128, max(utterance_count / 16, 16))
    steps = max(utterance_count / max(rows_per_step, length), 1)
    values: dict[str, Any] = {
        "tune": tuned,
        "encoder_context": tuned and requested.network != "utterance",
        "batch_size": max(round(rows_per_step / length), 1),
        "clip_norm": 1.0,
        "modality_dropout": 0.2,
        "label_smoothing": 0.05,
    }
    if tuned:
        values |= {
            "epochs": min(max(round(400 / steps), 4), 12),
            "schedule": "linear",
            "encoder_dropout": 0.1,
        }
    else:
        values |= {"epochs": 100, "patience": max(round(600 / steps), 8), "averaging": 0.98}
        values |= {"dropout": 0.4, "skip": False, "learning_rate": 1e-3}
    if requested.start:
        values |= {"learning_rate": 3e-4, "encoder_learning_rate": 3e-4}
    if length >= LONG_DIALOGUE_TURNS:
        values |= {"past": 6, "future": 6, "depth": 4, "segment": 10}
    elif length > 1 or requested.extra_data or requested.teacher_data:
        values |= {"past": 2, "future": 2}
    else:  # Single utterances have no context or shifts to train on.
        values |= {
            "past": 0,
            "future": 0,
            "depth": 1,
            "shift_weight": 0.0,
            "encoder_context": False,
        }
    if (table := f"_default-{requested.network}") in _PRESETS:
        values |= get_preset_values(table)
        if tuned:
            values["dropout"] = min(values["dropout"], MAX_TUNED_DROPOUT)
    return values
