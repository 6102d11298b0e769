"""Checks of an input against a model, which run before its runtime is loaded."""

from collections.abc import Collection, Sequence

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, SettingsError
from emocue.inference.config import ModelConfig


def select_modalities(
    config: ModelConfig, requested: str | Collection[str] | None
) -> tuple[str, ...]:
    """Return the modalities to use, in the model's order.

    Args:
        config: The model.
        requested: Names, or one string of comma-separated names. None selects all.
    """
    available = config.input_modalities
    if requested is None:
        return available
    parts = requested.split(",") if isinstance(requested, str) else requested
    names = {name.strip().lower() for name in parts}
    if not names or not names.issubset(available):
        raise SettingsError(
            f"`modalities` must be among this model's ({', '.join(available)}), "
            f"not '{','.join(sorted(names))}'."
        )
    return tuple(name for name in available if name in names)


def check_features(modalities: Collection[str], config: ModelConfig) -> None:
    """Raise SettingsError unless the model takes precomputed features for all `modalities`."""
    if unknown := set(modalities) - config.modalities.keys():
        raise SettingsError(
            f"This model has no {min(unknown)} input for `features`, only "
            f"{', '.join(config.modalities)}. Omit those features, or train a model on them."
        )


def check_modalities(
    conversations: Sequence[Conversation], config: ModelConfig, modalities: Collection[str]
) -> None:
    """Raise InputError if the conversations have none of `modalities`. Blank turns are accepted."""
    present = {name for conversation in conversations for name in conversation.features}
    has_text = any(u.text.strip() for c in conversations for u in c.utterances)
    if config.text_encoder and has_text:
        present.add("text")
    uses_text = bool(config.text_encoder) and "text" in modalities
    if not present.intersection(modalities) and (present or has_text or not uses_text):
        raise InputError(
            f"{conversations[0].source or 'The input'} has nothing for this model to read: it "
            f"needs {' or '.join(modalities)} features like those that it was trained on. "
            f'Give them with `features={{"{next(iter(modalities))}": "FILE"}}`.'
        )
