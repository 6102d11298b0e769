"""IBM Watson Speech to Text: words with times, and speakers that are joined by start time."""

from typing import Any

from emocue.core.conversation import Utterance
from emocue.readers.json_nodes import get_label, get_objects, get_path, parse_seconds
from emocue.readers.services.channels import interleave_channels
from emocue.text.segmentation import Fragment

NAME = "IBM Watson"


def can_parse(root: Any) -> bool:
    return get_path(root, "results", 0, "alternatives", 0, "timestamps") is not None


def parse_utterances(root: Any) -> list[Utterance]:
    speakers = {
        parse_seconds(label.get("from")): get_label(label, "speaker")
        for label in get_objects(root, "speaker_labels")
    }
    fragments = []
    for result in get_objects(root, "results"):
        words = get_path(result, "alternatives", 0, "timestamps")
        for word in words if isinstance(words, list) else ():
            text, start = get_path(word, 0), parse_seconds(get_path(word, 1))
            if isinstance(text, str) and text != "%HESITATION":
                end = parse_seconds(get_path(word, 2))
                fragments.append(Fragment(text, start, end, speakers.get(start)))
    return interleave_channels({None: fragments})
