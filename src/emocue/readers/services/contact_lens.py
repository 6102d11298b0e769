"""Amazon Connect Contact Lens and Transcribe Call Analytics: turns of calls and chats."""

from typing import Any

from emocue.core.conversation import Utterance
from emocue.readers.json_nodes import get_label, get_objects, get_path, get_text, parse_seconds
from emocue.readers.times import parse_times
from emocue.text.segmentation import merge_by_start_time

NAME = "Amazon Connect Contact Lens"


def can_parse(root: Any) -> bool:
    first = get_path(root, "Transcript", 0)
    return isinstance(first, dict) and ("ParticipantId" in first or "ParticipantRole" in first)


def parse_utterances(root: Any) -> list[Utterance]:
    """Return the turns. Their `Sentiment` is a model's output, so it is not read as a label."""
    roles = {
        get_label(node, "ParticipantId"): get_label(node, "ParticipantRole")
        for node in get_objects(root, "Participants")
    }
    turns = [t for t in get_objects(root, "Transcript") if t.get("Type") in (None, "MESSAGE")]
    times = parse_times([get_label(turn, "AbsoluteTime") or "" for turn in turns], NAME)
    utterances = []
    for turn, chat_start in zip(turns, times.to_offsets(), strict=True):
        participant = get_label(turn, "ParticipantId")
        role = get_label(turn, "ParticipantRole") or (participant and roles.get(participant))
        start = parse_seconds(turn.get("BeginOffsetMillis"), 1000)
        end = parse_seconds(turn.get("EndOffsetMillis"), 1000)
        start = chat_start if start is None else start
        utterances.append(Utterance(get_text(turn, "Content"), role or participant, start, end))
    return merge_by_start_time([utterances])
