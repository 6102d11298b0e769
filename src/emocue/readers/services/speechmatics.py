"""Speechmatics json-v2: words and punctuation marks, with speakers or channels."""

from collections import defaultdict
from typing import Any

from emocue.core.conversation import Utterance
from emocue.readers.json_nodes import get_label, get_objects, get_path, get_text, parse_seconds
from emocue.readers.services.alignment import attach_punctuation
from emocue.text.segmentation import Fragment, interleave_tracks

NAME = "Speechmatics"
_UNKNOWN_SPEAKER = "UU"


def can_parse(root: Any) -> bool:
    return get_path(root, "results", 0, "alternatives", 0, "content") is not None


def parse_utterances(root: Any) -> list[Utterance]:
    channels: dict[str | None, list[tuple[Fragment, bool]]] = defaultdict(list)
    opening = ""
    for result in get_objects(root, "results"):
        if result.get("type") == "speaker_change":
            continue
        best, channel = get_path(result, "alternatives", 0), get_label(result, "channel")
        text, speaker = get_text(best, "content"), get_label(best, "speaker")
        if result.get("attaches_to") == "next":
            opening += text
            continue
        start, end = (parse_seconds(result.get(key)) for key in ("start_time", "end_time"))
        speaker = channel if speaker in (None, _UNKNOWN_SPEAKER) else speaker
        fragment, opening = Fragment(opening + text, start, end, speaker), ""
        channels[channel].append((fragment, result.get("type") == "punctuation"))
    return interleave_tracks(map(attach_punctuation, channels.values()))
