"""The features of a text encoder that is not tuned, computed once."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from emocue.core.conversation import Conversation, Corpus, Features
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.progress import Progress, ignore_progress
from emocue.core.settings import Settings
from emocue.inference.batching import (
    Example,
    Floats,
    collate_examples,
    group_by_size,
    number_speakers,
)
from emocue.infra import cache, hub
from emocue.infra.fingerprints import fingerprint_path
from emocue.training.features import needs_text_encoder

_BATCH_UTTERANCES = 1024


def freeze_text(corpus: Corpus, settings: Settings, progress: Progress = ignore_progress) -> Corpus:
    """Attach the text features, if the encoder is not tuned, so that runs can share them.

    Args:
        corpus: The corpus to encode.
        settings: The settings of the runs, which name the encoder.
        progress: Called with a task's name, the amount done and the total.
    """
    return replace(
        corpus, conversations=attach_frozen_text(corpus.conversations, settings, progress)
    )


def attach_frozen_text(
    conversations: Sequence[Conversation], settings: Settings, progress: Progress
) -> tuple[Conversation, ...]:
    """Return `conversations` with text features. See `freeze_text` for the parameters."""
    if settings.tune or not needs_text_encoder(conversations, settings):
        return tuple(conversations)
    encoded = list(conversations)
    # Batch composition affects rounding, so each split is encoded separately.
    for split in dict.fromkeys(c.split for c in conversations):
        indexes = [index for index, c in enumerate(conversations) if c.split == split]
        members = [conversations[index] for index in indexes]
        values = _load_or_encode(members, settings, progress)
        rows = np.split(values, np.cumsum([len(member) for member in members])[:-1])
        for index, member, matrix in zip(indexes, members, rows, strict=True):
            text = Features(
                matrix, _build_example(member).present["text"], encoder=settings.encoder
            )
            encoded[index] = replace(member, features={**member.features, "text": text})
    return tuple(encoded)


def attach_model_text(
    encoder: EncoderSpec | None,
    conversations: Sequence[Conversation],
    settings: Settings,
    progress: Progress,
) -> tuple[Conversation, ...]:
    """Attach the text features of an existing model's encoder, unless that is tuned.

    Args:
        encoder: The model's text encoder. None, for a model of precomputed features, adds nothing.
        conversations: The conversations to encode.
        settings: The run's settings, whose matrix encoder is ignored.
        progress: Called with a task's name, the amount done and the total.
    """
    if encoder is None:
        return tuple(conversations)
    pinned = {"encoder": encoder.name, "encoder_revision": encoder.revision}
    return attach_frozen_text(conversations, settings.model_copy(update=pinned), progress)


def serialize_text(conversation: Conversation) -> bytes:
    """Return the speakers and texts of `conversation`, which determine its text features."""
    return json.dumps([(u.speaker, u.text) for u in conversation.utterances]).encode()


def _load_or_encode(
    conversations: Sequence[Conversation], settings: Settings, progress: Progress
) -> Floats:
    directory = hub.locate_model(settings.encoder, settings.encoder_revision)

    def iterate_cache_key() -> Iterator[bytes]:
        options = (settings.encoder_context, settings.window_tokens, settings.precision)
        yield repr((str(directory), fingerprint_path(directory), options)).encode()
        yield from map(serialize_text, conversations)

    return cache.get_or_compute(
        "text",
        iterate_cache_key(),
        lambda: _encode_conversations(conversations, directory, settings, progress),
    )


def _encode_conversations(
    conversations: Sequence[Conversation], directory: Path, settings: Settings, progress: Progress
) -> Floats:
    import torch

    from emocue.torch_backend import hardware
    from emocue.torch_backend.text_encoder import TextEncoder

    encoder = TextEncoder(directory, settings).to(hardware.get_device())
    if hardware.use_bf16(settings.precision, hardware.get_device()):
        encoder.cast_frozen(torch.bfloat16)
    parts, done = [], 0
    for group in group_by_size(conversations, len, _BATCH_UTTERANCES):
        packed = collate_examples(
            [_build_example(conversation) for conversation in group], encoder.windower
        )
        with torch.no_grad():
            parts.append(encoder(packed.windows, len(packed)).cpu().numpy())
        progress("Encoding text", done := done + len(group), len(conversations))
    return np.concatenate(parts)


def _build_example(conversation: Conversation) -> Example:
    texts = [utterance.text for utterance in conversation.utterances]
    speakers = number_speakers(utterance.speaker for utterance in conversation.utterances)
    present = np.array([bool(text.strip()) for text in texts], dtype=bool)
    return Example(np.arange(len(texts)), texts, speakers, {}, {"text": present})
