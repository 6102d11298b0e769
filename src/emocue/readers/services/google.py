"""Google Cloud Speech-to-Text, versions 1 and 2, with camelCase or snake_case keys."""

from collections import defaultdict
from collections.abc import Sequence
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

NAME = "Google Speech-to-Text"
_WORD_FIELDS = {
    **dict.fromkeys(("startTime", "start_time", "startOffset", "start_offset"), "start"),
    **dict.fromkeys(("endTime", "end_time", "endOffset", "end_offset"), "end"),
    **dict.fromkeys(("speakerLabel", "speaker_label"), "label"),
    **dict.fromkeys(("speakerTag", "speaker_tag"), "tag"),
}


def can_parse(root: Any) -> bool:
    results = get_path(_unwrap_response(root), "results")
    return isinstance(results, list) and any(get_path(r, "alternatives") for r in results[:20])


def parse_utterances(root: Any) -> list[Utterance]:
    channels: dict[str | None, list[Node]] = defaultdict(list)
    for result in get_objects(_unwrap_response(root), "results"):
        if get_objects(result, "alternatives"):
            channel = get_label(result, "channelTag") or get_label(result, "channel_tag")
            channels[None if channel == "0" else channel].append(result["alternatives"][0])
    if len(channels) == 2 and None in channels:  # The diarization result has no channel tag.
        untagged = channels.pop(None)
        next(iter(channels.values())).extend(untagged)
    return interleave_channels({name: _parse_channel(nodes) for name, nodes in channels.items()})


def _unwrap_response(root: Any) -> Any:
    """Return the response of a long-running operation, or of a batch with one inline result."""
    root = get_path(root, "response") or root
    files = get_path(root, "results")
    if isinstance(files, dict) and len(files) == 1:
        (file,) = files.values()
        return get_path(file, "inlineResult", "transcript") or get_path(file, "transcript")
    return root


def _parse_channel(alternatives: Sequence[Node]) -> list[Fragment]:
    texts = [get_label(node, "transcript") or "" for node in alternatives]
    words = [list(map(_parse_word, get_objects(node, "words"))) for node in alternatives]
    # With diarization, version 1 repeats every word in its last result, with the speakers.
    if len(words) > 1 and any(word.speaker for word in words[-1]):
        first, repeat = next(filter(None, words)), words[-1]
        if not texts[-1] or (first is not repeat and first[0].start == repeat[0].start is not None):
            return repeat
    return [
        fragment
        for text, own in zip(texts, words, strict=True)
        for fragment in (own or [Fragment(text)])
    ]


def _parse_word(word: Node) -> Fragment:
    fields = {_WORD_FIELDS.get(key): value for key, value in word.items()}
    start, end = parse_seconds(fields.get("start")), parse_seconds(fields.get("end"))
    speaker = get_label(fields, "label") or (
        get_label(fields, "tag") if fields.get("tag") else None
    )
    # Protobuf omits a zero value.
    return Fragment(get_text(word, "word"), 0.0 if start is None and end else start, end, speaker)
