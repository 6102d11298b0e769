"""Whisper, WhisperX, whisper.cpp, the transformers pipeline, and the OpenAI and ElevenLabs APIs."""

import re
from collections.abc import Iterator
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
from emocue.readers.services.alignment import align_words
from emocue.text.segmentation import Fragment, iterate_sentences

NAME = "Whisper"
_LIST_KEYS = ("segments", "speakers", "chunks", "transcription", "word_segments", "words")
"""The keys under which these programs list their segments or, without those, their words."""
_SPEAKER_TAG = re.compile(r"\((speaker (?:\d+|\?))\)\s*")
"""whisper.cpp's diarization label."""


def can_parse(root: Any) -> bool:
    return _find_list_key(root) is not None or get_path(root, "segments") == []


def parse_utterances(root: Any) -> Iterator[Utterance]:
    key = _find_list_key(root) or "segments"
    if key == "words" and isinstance(root.get("text"), str):  # Only the text is punctuated.
        words = _parse_words(root)
        aligned = align_words(Fragment(root["text"]), words)
        return iterate_sentences(aligned if len(aligned) > 1 else words)
    return iterate_sentences(
        fragment
        for segment in get_objects(root, key)
        for fragment in align_words(_parse_fragment(segment), _parse_words(segment))
    )


def _find_list_key(root: Any) -> str | None:
    for key in _LIST_KEYS:
        first = get_path(root, key, 0)
        has_text = get_path(first, "text") is not None or get_path(first, "word") is not None
        if has_text and not first.keys().isdisjoint(("start", "timestamp", "offsets")):
            return key
    return None


def _parse_words(node: Node) -> list[Fragment]:
    return [word for word in map(_parse_fragment, get_objects(node, "words")) if word.text]


def _parse_fragment(node: Node) -> Fragment:
    if "offsets" in node:
        start, end = (parse_seconds(get_path(node, "offsets", key), 1000) for key in ("from", "to"))
    elif "timestamp" in node:
        start, end = (parse_seconds(get_path(node, "timestamp", index)) for index in (0, 1))
    else:
        start, end = parse_seconds(node.get("start")), parse_seconds(node.get("end"))
    text = get_text(node, "word", "text").strip()
    speaker = get_label(node, "speaker") or get_label(node, "speaker_id")
    if text[:1] == "(" and (tag := _SPEAKER_TAG.match(text)):
        text, speaker = text[tag.end() :], None if "?" in tag[1] else tag[1]
    return Fragment(text, start, end, speaker)
