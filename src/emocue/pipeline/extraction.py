"""The feature extraction stage."""

from collections.abc import Collection
from pathlib import Path

from emocue.core.conversation import Conversation
from emocue.core.progress import Progress, ignore_progress
from emocue.pipeline.backend import Backend
from emocue.pipeline.validation import check_modalities


def extract_features(
    conversations: list[Conversation],
    backend: Backend,
    modalities: Collection[str],
    store: str | Path | None = None,
    progress: Progress = ignore_progress,
) -> list[Conversation]:
    """Return the conversations with the features of their media.

    Args:
        conversations: Conversations whose utterances may have clips.
        backend: The model that will label them, which determines the encoders.
        modalities: The modalities to extract.
        store: A feature store, which caches the features.
        progress: Receives the encoders' progress.

    Raises:
        InputError: If the conversations have none of `modalities`.
    """
    config = backend.config
    if config.media_encoders.keys() & modalities and any(
        u.media for c in conversations for u in c.utterances
    ):
        from emocue.encoders.extraction import extract_model_features

        conversations = extract_model_features(
            conversations,
            config,
            modalities,
            export_directory=backend.export_directory,
            store=Path(store).expanduser() if store else None,
            progress=progress,
        )
    if any(conversations):
        check_modalities(conversations, config, modalities)
    return conversations
