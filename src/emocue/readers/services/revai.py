"""Rev and Rev AI: monologues of words and punctuation marks."""

from typing import Any
from unicodedata import category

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

NAME = "Rev AI"


def can_parse(root: Any) -> bool:
    return get_path(root, "monologues") is not None


def parse_utterances(root: Any) -> list[Utterance]:
    tracks = []
    for monologue in get_objects(root, "monologues"):
        number = get_label(monologue, "speaker")
        name = get_label(monologue.get("speaker_info"), "display_name")
        speaker = name or get_label(monologue, "speaker_name") or (number and f"Speaker {number}")
        elements = [_parse_element(node, speaker) for node in get_objects(monologue, "elements")]
        tracks.append(attach_punctuation(item for item in elements if item[0].text))
    return interleave_tracks(tracks)


def _parse_element(element: Node, speaker: str | None) -> tuple[Fragment, bool]:
    start = parse_seconds(element.get("ts", element.get("timestamp")))
    end = parse_seconds(element.get("end_ts", element.get("end_timestamp")))
    text = get_text(element, "value").strip()
    return Fragment(text, start, end, speaker), all(category(c)[0] == "P" for c in text)
