"""Digests that change whenever a run's result could."""

import json
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

from emocue.core.conversation import Conversation
from emocue.core.settings import Settings
from emocue.inference.checkpoint import locate_checkpoint
from emocue.infra.fingerprints import fingerprint_path, hash_chunks

KEY_LENGTH = 16


def compute_key(*parts: object) -> str:
    """Return a short digest of the JSON values `parts`."""
    return hash_chunks([json.dumps(parts, sort_keys=True, default=str).encode()])[:KEY_LENGTH]


def hash_conversations(conversations: Iterable[Conversation]) -> str:
    """Hash `conversations` by content, so that a moved table keeps its digest."""
    return hash_chunks(chunk for one in conversations for chunk in _serialise_conversation(one))


def _serialise_conversation(conversation: Conversation) -> Iterator[bytes]:
    yield ascii((conversation.split, len(conversation))).encode()
    for u in conversation.utterances:
        clip = u.media
        media = clip and (
            clip.path.name,
            fingerprint_path(clip.path),
            clip.start,
            clip.end,
            clip.channel,
        )
        yield ascii((u.text, u.speaker, u.emotion, u.sentiment, media)).encode()
    for name, features in sorted(conversation.features.items()):
        yield ascii((name, features.values.shape, features.columns)).encode()
        yield features.values.tobytes() + features.present.tobytes()


def hash_settings(settings: Settings) -> str:
    """Hash `settings` without the seed, with the files that they name and emocue's version."""
    models = [locate_checkpoint(name) for name in (*settings.start, *settings.teachers)]
    names = (
        settings.encoder,
        settings.audio_encoder,
        settings.visual_encoder,
        *settings.extra_data,
        *settings.teacher_data,
    )
    paths = [*models, *(Path(name).expanduser() for name in names if name)]
    values = settings.model_dump(mode="json", exclude={"seed"})
    return compute_key(values, list(map(fingerprint_path, paths)), version("emocue"))
