"""Deepgram: a list of words for each channel, with optional numbered speakers."""

from typing import Any

from emocue.core.conversation import Utterance
from emocue.readers.json_nodes import (
    Node,
    get_label,
    get_objects,
    get_path,
    get_text,
    parse_seconds,
)
from emocue.readers.services.channels import interleave_channels
from emocue.text.segmentation import Fragment

NAME = "Deepgram"


def can_parse(root: Any) -> bool:
    return get_path(root, "results", "channels") is not None


def parse_utterances(root: Any) -> list[Utterance]:
    channels = get_objects(root, "results", "channels")
    return interleave_channels({str(i): _parse_channel(node) for i, node in enumerate(channels)})


def _parse_channel(channel: Node) -> list[Fragment]:
    best = get_path(channel, "alternatives", 0)
    return [
        Fragment(
            get_text(word, "punctuated_word", "word"),
            parse_seconds(word.get("start")),
            parse_seconds(word.get("end")),
            get_label(word, "speaker"),
        )
        for word in get_objects(best, "words")
    ] or [Fragment(get_text(best, "transcript"))]
