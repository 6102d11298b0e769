"""Amazon Transcribe: words and punctuation marks, with speakers or channels."""

from collections import defaultdict
from collections.abc import Mapping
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
from emocue.readers.services.alignment import attach_punctuation
from emocue.text.segmentation import Fragment, interleave_tracks

NAME = "Amazon Transcribe"


def can_parse(root: Any) -> bool:
    return any(get_path(root, "results", key) is not None for key in ("transcripts", "items"))


def parse_utterances(root: Any) -> list[Utterance]:
    results = root["results"]
    # Older jobs list the speakers separately, to be joined to the words by start time.
    speakers = {
        parse_seconds(item.get("start_time")): get_label(segment, "speaker_label")
        for segment in get_objects(results, "speaker_labels", "segments")
        for item in get_objects(segment, "items")
    }
    channels: dict[str | None, list[Node]] = defaultdict(list)
    for channel in get_objects(results, "channel_labels", "channels"):
        channels[get_label(channel, "channel_label")] += get_objects(channel, "items")
    if not channels:
        name = None
        for item in get_objects(results, "items"):
            channels[name := get_label(item, "channel_label") or name].append(item)
    if not channels:
        transcripts = get_objects(results, "transcripts")
        return interleave_tracks([Fragment(get_text(t, "transcript"))] for t in transcripts)
    if len(channels) > 1:
        speakers = {}  # Two channels can have a word with the same start time.
    return interleave_tracks(
        attach_punctuation(_parse_item(item, speakers, name) for item in items)
        for name, items in channels.items()
    )


def _parse_item(
    item: Node, speakers: Mapping[float | None, str | None], channel: str | None
) -> tuple[Fragment, bool]:
    text = get_text(get_path(item, "alternatives", 0), "content")
    start, end = parse_seconds(item.get("start_time")), parse_seconds(item.get("end_time"))
    speaker = get_label(item, "speaker_label") or speakers.get(start) or channel
    return Fragment(text, start, end, speaker), item.get("type") == "punctuation"
