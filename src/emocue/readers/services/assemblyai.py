"""AssemblyAI: words timed in milliseconds, with speakers or channels."""

from collections import defaultdict
from typing import Any

from emocue.core.conversation import Utterance
from emocue.readers.json_nodes import (
    Node,
    ShapeError,
    get_label,
    get_objects,
    get_path,
    get_text,
    parse_seconds,
)
from emocue.text.segmentation import Fragment, interleave_tracks

NAME = "AssemblyAI"
_GROUP_KEYS = ("utterances", "sentences", "paragraphs")


def can_parse(root: Any) -> bool:
    if isinstance(root, dict) and "audio_url" in root and "status" in root:
        return True
    groups = [root, get_path(root, 0), *(get_path(root, key, 0) for key in _GROUP_KEYS)]
    return any(
        isinstance(word := get_path(group, "words", 0), dict)
        and {"text", "confidence"} <= word.keys()
        and all(isinstance(word.get(key), int) for key in ("start", "end"))
        for group in groups
    )


def parse_utterances(root: Any) -> list[Utterance]:
    if get_path(root, "status") not in (None, "completed"):
        raise ShapeError(f"its status is {str(root['status'])[:40]!r}, not 'completed'")
    channels: dict[str | None, list[Fragment]] = defaultdict(list)
    for group in _get_groups(root):
        group_channel, group_speaker = get_label(group, "channel"), get_label(group, "speaker")
        for word in get_objects(group, "words") or [group]:
            channel = get_label(word, "channel") or group_channel
            speaker = get_label(word, "speaker") or group_speaker
            start, end = (
                parse_seconds(word.get("start"), 1000),
                parse_seconds(word.get("end"), 1000),
            )
            if channel and speaker in (None, channel):
                speaker = f"Channel {channel}"
            channels[channel].append(Fragment(get_text(word, "text"), start, end, speaker))
    return interleave_tracks(channels.values())


def _get_groups(root: Any) -> list[Node]:
    """Return the objects that hold the words: the utterances, or else the whole transcript."""
    if isinstance(root, list):
        return get_objects(root)
    return next(filter(None, (get_objects(root, key) for key in _GROUP_KEYS)), [root])
