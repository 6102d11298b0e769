"""Azure AI Speech: batch transcription and fast transcription."""

from collections import defaultdict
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

NAME = "Azure AI Speech"
_TICKS_PER_SECOND = 10**7


def can_parse(root: Any) -> bool:
    return isinstance(root, dict) and ("recognizedPhrases" in root or "combinedPhrases" in root)


def parse_utterances(root: Any) -> list[Utterance]:
    channels: dict[str | None, list[Fragment]] = defaultdict(list)
    for phrase in get_objects(root, "recognizedPhrases") or get_objects(root, "phrases"):
        if phrase.get("nBest") or "recognitionStatus" not in phrase:  # Silence has no text.
            text = get_text(get_path(phrase, "nBest", 0) or phrase, "text", "display", "lexical")
            start, duration = _get_seconds(phrase, "offset"), _get_seconds(phrase, "duration")
            end = None if start is None or duration is None else round(start + duration, 6)
            fragment = Fragment(text, start, end, get_label(phrase, "speaker"))
            channels[get_label(phrase, "channel")].append(fragment)
    # A mono recording that was saved as stereo is transcribed once for each channel.
    distinct = {tuple(f.text for f in fragments): name for name, fragments in channels.items()}
    return interleave_channels(
        {name: sorted(channels[name], key=lambda f: f.start or 0) for name in distinct.values()}
    )


def _get_seconds(phrase: Node, key: str) -> float | None:
    if f"{key}InTicks" in phrase:
        return parse_seconds(phrase[f"{key}InTicks"], _TICKS_PER_SECOND)
    return parse_seconds(phrase.get(f"{key}Milliseconds", phrase.get(key)), 1000)
