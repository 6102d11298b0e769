"""NIST's segment time marks: `recording channel speaker start end <labels> words`."""

import re
from collections import defaultdict
from dataclasses import replace

from emocue.core.conversation import Conversation, Utterance
from emocue.readers import limits
from emocue.readers.document import Document, quote_text

SUFFIXES = (".stm",)
_SECONDS = r"(\d{1,9}(?:\.\d*)?)"
_SEGMENT = re.compile(rf"(\S+)\s+\S+\s+(\S+)\s+{_SECONDS}\s+{_SECONDS}(?:\s+<\S*>)?(?:\s+(.*))?")
_NO_SPEECH = {"inter_segment_gap", "excluded_region", "ignore_time_segment_in_scoring"}


def can_parse(document: Document) -> bool:
    lines = [line for line in document.head if not line.startswith(";;")]
    has_colon_prefix = any(line.split(maxsplit=1)[0].endswith(":") for line in lines)
    return bool(lines) and not has_colon_prefix and all(map(_SEGMENT.fullmatch, lines[:20]))


def parse_document(document: Document) -> list[Conversation]:
    recordings: dict[str, list[Utterance]] = defaultdict(list)
    for number, raw in document.iterate_lines():
        if not (line := raw.strip()) or line.startswith(";;"):
            continue
        if not (segment := _SEGMENT.fullmatch(line)):
            raise document.build_error(
                number,
                f"{quote_text(line)} is not an STM segment. Write 'recording channel speaker "
                "start end words', with the times in seconds.",
            )
        recording, speaker, start, end, text = segment.groups("")
        if _NO_SPEECH.isdisjoint((speaker.lower(), text.lower())):
            recordings[recording].append(Utterance(text, speaker, float(start), float(end)))
            limits.check_utterances(len(recordings[recording]), document.name)

    conversations, first = [], 0
    for name, utterances in recordings.items():
        # The format lists the channels consecutively.
        utterances.sort(key=lambda utterance: utterance.start or 0)
        numbered = tuple(replace(u, row=row) for row, u in enumerate(utterances, first))
        first += len(numbered)
        name = name if len(recordings) > 1 else document.stem
        conversations.append(Conversation(name, numbered, source=document.path))
    return conversations
