"""Finding a corpus's modalities and their encoders."""

from collections.abc import Sequence
from pathlib import Path

from emocue.core.conversation import Conversation
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import InputError
from emocue.core.settings import Settings
from emocue.encoders import extraction, registry
from emocue.inference.config import Modality
from emocue.infra import hub


def resolve_text_encoder(settings: Settings) -> EncoderSpec:
    """Return the text encoder of `settings`, with its revision pinned or its path absolute."""
    directory = hub.locate_model(settings.encoder, settings.encoder_revision)
    revision = hub.get_revision(directory)
    is_local = Path(settings.encoder).expanduser().is_dir()
    return EncoderSpec(
        name=str(directory) if is_local else settings.encoder,
        revision=None if is_local else revision,
    )


def needs_text_encoder(conversations: Sequence[Conversation], settings: Settings) -> bool:
    """Return whether `settings` selects text, and `conversations` have no features for it."""
    return (
        "text" in settings.modalities
        and not any("text" in c.features for c in conversations)
        and any(u.text.strip() for c in conversations for u in c.utterances)
    )


def resolve_media_encoders(
    conversations: Sequence[Conversation], settings: Settings
) -> dict[str, EncoderSpec]:
    """Return an encoder for each selected modality that has media and no precomputed features.

    Args:
        conversations: The training conversations.
        settings: The run's settings, which select the modalities and name their encoders.
    """
    names = {"audio": settings.audio_encoder, "visual": settings.visual_encoder}
    selected = [
        modality
        for modality in names
        if modality in settings.modalities
        and not any(modality in c.features for c in conversations)
    ]
    if not selected or not any(u.media for c in conversations for u in c.utterances):
        return {}
    available = extraction.find_available_modalities(conversations)
    return {m: registry.resolve_encoder(m, names[m]) for m in selected if m in available}


def describe_modalities(
    conversations: Sequence[Conversation], settings: Settings, encoders: dict[str, EncoderSpec]
) -> dict[str, Modality]:
    """Return the width, columns and encoder of each selected modality that has data.

    Args:
        conversations: The training conversations, with their features.
        settings: The run's settings.
        encoders: The result of `resolve_media_encoders`.
    """
    modalities: dict[str, Modality] = {}
    for name in settings.modalities:
        candidates = [c.features[name] for c in conversations if name in c.features]
        if first := next((features for features in candidates if features.present.any()), None):
            encoder = encoders.get(name) or registry.match_encoder_by_columns(name, first.columns)
            modalities[name] = Modality(
                width=first.values.shape[1],
                columns=first.columns,
                encoder=resolve_text_encoder(settings)
                if name == "text" and first.encoder
                else encoder,
            )
        elif name == "text" and needs_text_encoder(conversations, settings):
            from emocue.torch_backend.text_encoder import get_encoder_width

            spec = resolve_text_encoder(settings)
            modalities[name] = Modality(width=get_encoder_width(spec), encoder=spec)
    if not modalities:
        raise InputError(
            f"The training data has none of the modalities {', '.join(settings.modalities)}. "
            "Give a text or media column, or pass `features`."
        )
    return modalities
